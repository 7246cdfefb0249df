#!/usr/bin/env bash
# Writes to dist/ the client's wheel, and for each Python a manylinux_2_28 wheel with the command and
# a runner for each PyTorch. The compiler and the libraries are conda-forge's, through micromamba.
#
# Usage: [WHEEL_PYTHONS="3.12 ..."] [WHEEL_TORCHES="2.9 ..."] [JOBS=N] scripts/wheels.sh [BUILD]
set -euo pipefail
cd "$(dirname "$0")/.."

read -ra pythons <<<"${WHEEL_PYTHONS:-3.11 3.12 3.13 3.14}"
read -ra torches <<<"${WHEEL_TORCHES:-2.9 2.10 2.11 2.12 2.13 2.14 2.15 2.16}"
work=$(realpath -m "${1:-build}/wheels")
tools=$work/tools
triple=x86_64-conda-linux-gnu
# Near Debian 12's, which the tests run against. Later builds of SQLite would bring ICU along.
toolchain=(
  gxx_impl_linux-64=12 sysroot_linux-64=2.28 cli11=2.3 libboost-devel=1.82 libgrpc=1.54
  libseccomp libsodium 'libsqlite<3.50' nlohmann_json=3.11 prometheus-cpp pugixml spdlog=1.11
  sqlitecpp yaml-cpp zlib zstd
)

# conda_install NAME ARGUMENT...: makes $work/NAME, unless it was made with those arguments.
conda_install() {
  local folder=$work/$1
  [[ -e $folder/asked && $(<"$folder/asked") == "$*" ]] && return
  rm -rf "$folder"
  micromamba create --quiet --yes --prefix "$folder" --override-channels -c conda-forge "${@:2}"
  echo "$*" >"$folder/asked"
}

# unpack NAME REQUIREMENT PATTERN...: puts those members of a wheel in $work/NAME.
unpack() {
  local folder=$work/$1
  [[ -d $folder ]] && return
  rm -rf "$folder.partial"
  "$tools/bin/pip" download --quiet --no-deps --no-cache-dir --dest "$folder.partial" "$2"
  unzip -q "$folder.partial"/*.whl "${@:3}" -d "$folder.partial"
  rm "$folder.partial"/*.whl
  mv "$folder.partial" "$folder"
}

# build NAME TARGETS SETTING...
build() {
  echo "Building $1"
  PKG_CONFIG_LIBDIR=$work/toolchain/lib/pkgconfig PATH=$work/toolchain/bin:$PATH \
    cmake -S . -B "$work/$1" -G Ninja --log-level=WARNING --no-warn-unused-cli \
    -DCMAKE_C_COMPILER=$triple-gcc -DCMAKE_CXX_COMPILER=$triple-g++ \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_CUDA_COMPILER=NOTFOUND \
    -DCMAKE_CXX_FLAGS="-O1 -isystem $work/linux/$triple/sysroot/usr/include" \
    -DCMAKE_PREFIX_PATH="$work/toolchain" -DCMAKE_BUILD_RPATH="$work/toolchain/lib" \
    -DCMAKE_IGNORE_PREFIX_PATH='/;/usr;/usr/local' -DASSAY_BUILD_TESTS=OFF "${@:3}"
  cmake --build "$work/$1" --parallel "${JOBS:-$(nproc)}" --target $2
}

# The wheels hold code of most of the toolchain's packages, so they take the licences of all.
gather_notices() {
  local record package
  rm -rf "$work/notices"
  mkdir "$work/notices"
  for record in "$work"/toolchain/conda-meta/*.json; do
    package=$(grep -oP '"extracted_package_dir": "\K[^"]+' "$record")
    [[ ! -d $package/info/licenses ]] ||
      cp -r "$package/info/licenses" "$work/notices/$(basename "$record" .json)"
  done
  cp /usr/share/doc/libcsv3/copyright "$work/notices/libcsv"
}

prepare() {
  if ! command -v micromamba >/dev/null; then
    echo "The wheels need micromamba on PATH, for a compiler that targets glibc 2.28." >&2
    exit 1
  fi
  conda_install tools python=3.12 pip wheel
  conda_install toolchain "${toolchain[@]}"
  # conda-forge has no libcsv. The distribution's needs nothing of a later glibc.
  ln -sf /usr/include/csv.h "$work/toolchain/include"
  cp /usr/lib/x86_64-linux-gnu/libcsv.so{,.3} "$work/toolchain/lib"
  gather_notices
  # Landlock and the other calls that the sandbox tries at run time are newer than that glibc.
  conda_install linux --no-deps kernel-headers_linux-64=6.12
  # The runner shares the host's libstdc++ with PyTorch. So, as PyTorch does, it links to the oldest
  # that a host may have, and statically to what came later.
  conda_install oldest --no-deps libstdcxx-ng=7.5
  mkdir -p "$work/oldest/link"
  echo "INPUT($work/oldest/lib/libstdc++.so.6 libstdc++.a)" >"$work/oldest/link/libstdc++.so"
  unpack triton "$(grep ^triton== scripts/requirements-runner.txt)" 'triton/backends/nvidia/include/*'
}

# build_runner TORCH PYTHON. All but the bindings is the same for each Python, and ccache has it.
build_runner() {
  local name
  conda_install "python-$2" "python=$2"
  unpack "torch-$1" "torch==$1.0" 'torch/include/*'
  # Empty libraries stand in for PyTorch's. Those export parts of a later libstdc++ by accident, and
  # the runner would come to rely on that.
  mkdir -p "$work/torch-$1/torch/lib"
  for name in lib{c10,torch_cpu,torch_python}.so; do
    "$work/toolchain/bin/$triple-gcc" -shared -xc /dev/null -Wl,-soname,$name \
      -o "$work/torch-$1/torch/lib/$name"
  done
  build "runner-$1-$2" "_native runner_package" -DASSAY_BUILD_SERVICE=OFF -DASSAY_UNITY_SIZE=40 \
    -DPython_EXECUTABLE="$work/python-$2/bin/python" -DTORCH_VERSION="$1.0" \
    -DTORCH_DIR="$work/torch-$1/torch" -DTRITON_DIR="$work/triton/triton" \
    -DCMAKE_MODULE_LINKER_FLAGS="-L$work/oldest/link -pthread -Wl,--exclude-libs,ALL"
}

pack() {
  local wheel=("$tools/bin/pip" wheel --quiet --no-deps --wheel-dir)
  rm -rf "$work/packed"
  ASSAY_BUILDS=$1 ASSAY_NOTICES=$work/notices "${wheel[@]}" "$work/packed" ./local
  "$tools/bin/python" scripts/check_manylinux.py "$work"/packed/*.whl
  "$tools/bin/wheel" tags --remove --platform-tag manylinux_2_28_x86_64 "$work"/packed/*.whl
  install -D --mode 644 --target-directory dist "$work"/packed/*.whl
}

prepare
build command assay -DASSAY_BUILD_RUNNER=OFF -DASSAY_UNITY_SIZE=40
for python in "${pythons[@]}"; do
  builds=$work/command
  for torch in "${torches[@]}"; do
    build_runner "$torch" "$python"
    builds+=:$work/runner-$torch-$python
  done
  pack "$builds"
done
"$tools/bin/pip" wheel --quiet --no-deps --wheel-dir dist ./client
