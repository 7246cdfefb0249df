#!/usr/bin/env bash
# Runs the end-to-end tests that need no GPU, two files at a time.
#
# Usage: scripts/end_to_end.sh BUILD [PYTEST_ARGUMENT...]
set -euo pipefail
ASSAY_BUILD=$(realpath "$1")
export ASSAY_BUILD
cd "$(dirname "$0")/.."

# A file's tests share its audits, so they stay together. Each audit takes a slot for every core, so
# more than two at a time would only bring kernels nearer their time limits.
exec .venv/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 15 "${@:2}"
