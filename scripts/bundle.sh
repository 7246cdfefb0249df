#!/usr/bin/env bash
# Packs a build for a GPU host that has PyTorch and Triton but no gRPC, and tests it there.
#
#   scripts/bundle.sh pack [BUILD]       writes dist/assay-bundle.tar.gz
#   assay-bundle/bundle.sh test [ARG...] on the host, runs the GPU tests; arguments go to pytest
#
# The host's python3 (or $PYTHON) must have the build's Python and PyTorch versions, and pytest.
set -euo pipefail

# Every host has these, and its own must be used: the driver and PyTorch are linked against them.
host_libraries='/(ld-linux[^/]*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so[^/]*)$'

# carry_libraries FOLDER PATH_FROM_BINARY BINARY PATTERN: puts the matching dependencies in FOLDER.
carry_libraries() {
  local folder=$1 relative=$2 binary=$3 pattern=$4 library
  mkdir -p "$folder"
  ldd "$binary" | awk '$2 == "=>" && $3 ~ /^\// { print $3 }' | grep -E "$pattern" |
    grep -vE "$host_libraries" | while read -r library; do
    cp --dereference "$library" "$folder"
    patchelf --set-rpath '$ORIGIN' "$folder/$(basename "$library")"
  done
  strip "$binary"
  patchelf --set-rpath "\$ORIGIN/$relative" "$binary"
}

pack() {
  local build
  build=$(realpath "${1:-build}")
  cd "$(dirname "$0")/.."
  local bundle=$build/assay-bundle
  local runner=$bundle/lib/assay/assay_runner
  rm -rf "$bundle"
  mkdir -p "$bundle/bin" dist
  cp "$build/bin/assay" "$bundle/bin"
  cp -r "$build/lib" bench examples tests docs LICENSE README.md pyproject.toml scripts/bundle.sh \
    "$bundle"
  cp -r kernels/gdn/examples "$bundle/gdn_examples"
  rm "$runner/built_with_python"
  # The models for a CPU need Boost, and a GPU host has no use for them.
  rm -f "$bundle"/lib/assay/assay_gdn_check/libassay_gdn_cpu_*.so
  # pytest imports every test file, and these need packages that the host may lack.
  rm -r "$bundle"/tests/{client,dashboard,deploy,deploying.py}
  rm "$bundle"/tests/{test_access.py,test_monitoring.py,test_reuse.py}

  carry_libraries "$bundle/lib/assay/libraries" ../lib/assay/libraries "$bundle/bin/assay" .
  # PyTorch's own libraries are the host's, and are loaded before the extension.
  for module in "$runner"/_native/*/*.so; do
    carry_libraries "$runner/libraries" ../../libraries "$module" '/lib(seccomp|sodium)\.'
  done

  tar -czf dist/assay-bundle.tar.gz --exclude=__pycache__ -C "$build" assay-bundle
  echo "Wrote dist/assay-bundle.tar.gz ($(du -h dist/assay-bundle.tar.gz | cut -f1))"
}

run_tests() {
  cd "$(dirname "$0")"
  local python=${PYTHON:-python3}
  ASSAY_BUILD=$PWD ASSAY_PYTHON=$python exec "$python" -m pytest -p no:cacheprovider -m gpu "$@"
}

case ${1:-} in
  pack) pack "${@:2}" ;;
  test) run_tests "${@:2}" ;;
  *)
    sed -n '2,7s/^# \?//p' "$0" >&2
    exit 2
    ;;
esac
