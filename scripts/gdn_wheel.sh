#!/usr/bin/env bash
# Writes to dist/ a manylinux_2_28 wheel of the GDN kernels, which installs without nvcc. The
# compilers are conda-forge's, through micromamba.
#
# Usage: [WHEEL_CUDA=13.0] scripts/gdn_wheel.sh
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v micromamba >/dev/null; then
  echo "The wheels need micromamba on PATH, for a compiler that targets glibc 2.28." >&2
  exit 1
fi
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
micromamba create --quiet --yes --prefix "$work/tools" --override-channels -c conda-forge \
  python=3.12 pip wheel patchelf gxx_impl_linux-64=12 sysroot_linux-64=2.28 \
  "cuda-version=${WHEEL_CUDA:-13.0}" cuda-nvcc-impl cuda-cudart-static
export PATH=$work/tools/bin:$PATH CXX=x86_64-conda-linux-gnu-g++
export CUDAHOSTCXX=$CXX CUDACXX=$work/tools/bin/nvcc

# The wheel holds the CUDA runtime, so it takes that licence too.
cp -r kernels/gdn "$work/source"
runtime=$(grep -ohP '"extracted_package_dir": "\K[^"]+' "$work"/tools/conda-meta/cuda-cudart-static_*)
cp "$runtime/info/licenses/LICENSE" "$work/source/LICENSE.cudart"

pip wheel --quiet --no-deps --wheel-dir "$work/built" "$work/source"
wheel unpack --dest "$work/unpacked" "$work"/built/*.whl
# This compiler adds its own folder, where anyone could later put a library.
patchelf --remove-rpath "$work"/unpacked/*/assay_gdn/*.so
mkdir "$work/packed"
wheel pack --dest-dir "$work/packed" "$work"/unpacked/*
python scripts/check_manylinux.py "$work"/packed/*.whl
wheel tags --remove --platform-tag manylinux_2_28_x86_64 "$work"/packed/*.whl
install -D --mode 644 --target-directory dist "$work"/packed/*.whl
