#!/usr/bin/env bash
# Tests the installed Python package on the oldest protobuf that it allows, and on the oldest grpcio
# that it allows and that has a wheel for this Python. Only Python 3.10 reaches grpcio's floor.
#
# Usage: scripts/oldest_client.sh [PYTHON]    (after a build; the default is .venv's)
set -euo pipefail
cd "$(dirname "$0")/.."
python=${1:-.venv/bin/python}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

floor() { grep -oP "\"$1>=\K[0-9.]+" client/pyproject.toml; }
case $("$python" -c 'import sys; print(sys.version_info.minor)') in
  10) grpcio=$(floor grpcio) ;;
  11) grpcio=1.49.1 ;;
  12) grpcio=1.59.0 ;;
  *) grpcio=1.66.2 ;;
esac

"$python" -m venv "$folder"
"$folder/bin/pip" install --quiet --only-binary grpcio,protobuf ./client \
  "grpcio==$grpcio" "protobuf==$(floor protobuf)" "$(grep ^pytest== scripts/requirements-dev.txt)"
# What is left out needs PyTorch or a build's tools, and runs in `make test`.
"$folder/bin/pytest" tests/client -o pythonpath=client/examples -W ignore::DeprecationWarning \
  --ignore tests/client/test_client_audits.py --ignore tests/client/test_client_package.py \
  --ignore tests/client/test_client_functions.py --ignore tests/client/test_client_replay.py \
  --ignore tests/client/test_client_sent_files.py
