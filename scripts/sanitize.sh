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
cmake --build "$build" --parallel "$(nproc)" --target assay unit_tests
rm -rf "$build/lib" # It has only the formats.
ln -s "$ordinary/lib" "$build/lib"

# Not 1, which the command gives for a kernel that fails.
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
ctest --test-dir "$build" --parallel $((2 * $(nproc))) --output-on-failure --progress
scripts/end_to_end.sh "$build" @scripts/sanitized_tests.txt
