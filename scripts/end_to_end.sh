#!/usr/bin/env bash
# Runs the end-to-end tests that need no GPU, three files at a time.
#
# Usage: scripts/end_to_end.sh BUILD [PYTEST_ARGUMENT...]
set -euo pipefail
ASSAY_BUILD=$(realpath "$1")
export ASSAY_BUILD
cd "$(dirname "$0")/.."

# A file's tests share its audits, so they stay together. Many wait for a lease or a time-out. But
# each audit takes a slot for every core, so more would bring kernels nearer their time limits.
exec .venv/bin/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder --durations 15 "${@:2}"
