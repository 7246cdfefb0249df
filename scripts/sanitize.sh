#!/usr/bin/env bash
# Builds the command and both daemons with ASan and UBSan, and runs their tests.
#
# Usage: scripts/sanitize.sh [BUILD]    (a finished ordinary build, whose runner is borrowed)
set -euo pipefail
cd "$(dirname "$0")/.."
ordinary=$(realpath "${1:-build}")
build=$ordinary/sanitize

# Each target is compiled as one file, so that gRPC's templates are instrumented once.
cmake -S . -B "$build" -G Ninja --log-level=WARNING -DASSAY_BUILD_RUNNER=OFF \
  -DASSAY_UNITY_SIZE=1000 -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
  -DCMAKE_CXX_FLAGS='-g1 -fsanitize=address,undefined -fno-sanitize-recover=all'
tests=(cli common coordinator ipc sandbox worker)
cmake --build "$build" --parallel "$(nproc)" --target assay "${tests[@]/%/_test}"
ln -sfn "$ordinary/lib" "$build/lib"

# Not 1, which the command gives for a kernel that fails.
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
for test in "${tests[@]}"; do
  "$(find "$build/services" -type f -name "${test}_test")" --gtest_brief=1
done
scripts/end_to_end.sh "$build" tests/test_{access,faults,operations,service,worker_probes}.py \
  tests/dashboard/test_dashboard_figures.py
