#!/usr/bin/env bash
# Checks formatting, lints and types. Changes no file.
#
# Usage: scripts/lint.sh PYTHON    (the Python that has PyTorch and Triton)
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1

find bench kernels libverify proto services -regex '.*\.\(cc\|h\|cuh\|proto\)' -print0 |
  xargs -0 clang-format --dry-run --Werror
.venv/bin/ruff format --check
.venv/bin/ruff check
.venv/bin/mypy --python-executable "$python"
(cd client && ../.venv/bin/mypy)

# clang-tidy spends most of its time in LibTorch's and gRPC's headers, so it reads each target as
# one file.
cmake -S . -B build/lint -G Ninja --log-level=WARNING -DPython_EXECUTABLE="$python" \
  -DASSAY_UNITY_SIZE=1 -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
cmake --build build/lint --target generated_sources
linter=(clang-tidy)
# From version 22 it passes over system headers, which makes it several times as fast.
if command -v clang-tidy-22 >/dev/null; then
  linter=(clang-tidy-22 "--extra-arg=--warning-suppression-mappings=$PWD/scripts/not_our_warnings.txt")
fi
tidy() {
  xargs -0 -n 1 -P "$(nproc)" "${linter[@]}" -p build/lint --config-file=.clang-tidy --quiet "$@"
}
find build/lint/{bench,libverify,services} -name 'unity_*.cxx' -print0 | tidy
# The kernels are read as the CPU models build them. Device code cannot call std::array's members.
find build/lint/kernels -name 'unity_*.cxx' -print0 | tidy --checks=-modernize-avoid-c-arrays
