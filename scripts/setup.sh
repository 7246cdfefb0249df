#!/usr/bin/env bash
# Installs what is missing on Debian 12 or Ubuntu 24.04: distribution packages, and a virtual
# environment in .venv. Given a Python that has PyTorch and Triton, it leaves those two out.
#
# ONLY_FOR_AUDITS=1 leaves out the tools of the tests, the lints and the benchmarks. WITH_TRAINERS=1
# adds TRL, verl, Ray, the MCP SDK, Liger and fla, without which the tests that use them are skipped.
# ONLY_PACKAGES=1 makes no virtual environment.
#
# Usage: [MORE_PACKAGES="NAME..."] [ONLY_FOR_AUDITS=1] [WITH_TRAINERS=1] scripts/setup.sh [PYTHON]
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(
  ca-certificates ccache cmake dpkg-dev file g++ git iproute2 make
  ninja-build openssl patchelf pkg-config python3-dev python3-venv unzip
  libboost-context-dev libboost-dev libcli11-dev libcsv-dev libgmock-dev libgrpc++-dev
  libgtest-dev libprotobuf-dev libpugixml-dev libre2-dev libseccomp-dev libsodium-dev libspdlog-dev
  libsqlite3-dev libsqlitecpp-dev libssl-dev libyaml-cpp-dev libzstd-dev
  nlohmann-json3-dev prometheus-cpp-dev protobuf-compiler protobuf-compiler-grpc zlib1g-dev
)
[[ ${ONLY_FOR_AUDITS:-} ]] || packages+=(clang-format clang-tidy)
read -ra more_packages <<<"${MORE_PACKAGES:-}"
packages+=("${more_packages[@]}")

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. The build needs: ${packages[*]}" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# 3.12 comes first because a bundle runs only under the version that it was built with, and GPU
# hosts mostly have that one.
find_python() {
  local python
  for python in python3.12 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.12*/bin/python3 /usr/bin/python3 python3; do
    if "$python" -c 'import ensurepip, os, sys, sysconfig
sys.exit(sys.version_info < (3, 11) or not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  echo "No Python 3.11 or later with its headers was found." >&2
  return 1
}

install_requirements() {
  local stamp=.venv/installed-$(basename "$1")
  cmp -s "$1" "$stamp" && return
  if [[ ! -x .venv/bin/pip ]]; then
    local python
    python=$(find_python)
    "$python" -m venv .venv
  fi
  echo "Installing $1 in .venv"
  .venv/bin/pip install --quiet --no-compile --requirement "$1"
  # A sandbox cannot write byte code, and pip would write it on one core. As pip does, this passes
  # over files that are meant for another Python.
  .venv/bin/python -m compileall -qq -j 0 -x '/tests/' .venv/lib || true
  cp "$1" "$stamp"
}

# Only for its headers, which a test holds our tensor-core layouts against.
install_cutlass() {
  [[ -d .venv/cutlass ]] ||
    .venv/bin/pip install --quiet --no-deps --target .venv/cutlass nvidia-cutlass==4.2.0.0
}

# The tests' trainers get an environment of their own, which borrows .venv's PyTorch and can change
# nothing there. verl's own list of needs is mostly for training on GPUs.
install_trainers() {
  local list=scripts/requirements-trainers.txt folder=.venv/trainers
  cmp -s $list $folder/installed && return
  echo "Installing $list in $folder"
  .venv/bin/python -m venv --clear --without-pip $folder
  realpath .venv/lib/python*/site-packages >"$(echo $folder/lib/python*/site-packages)/base.pth"
  $folder/bin/python -m pip install --quiet --no-compile --requirement $list
  $folder/bin/python -m pip install --quiet --no-compile --no-deps verl==0.9.1
  cp $list $folder/installed
}

install_packages
[[ ! ${ONLY_PACKAGES:-} ]] || exit 0
if [[ ! ${ONLY_FOR_AUDITS:-} ]]; then
  install_requirements scripts/requirements-dev.txt
  install_cutlass
fi
if (($# == 0)); then
  install_requirements scripts/requirements-runner.txt
  [[ ! ${WITH_TRAINERS:-} ]] || install_trainers
  [[ ! ${WITH_TRAINERS:-} ]] ||
    .venv/bin/pip install --quiet --no-deps --requirement scripts/requirements-operators.txt
elif ! "$1" -I -c 'import numpy, setuptools, torch, triton'; then
  echo "$1 must have NumPy, setuptools, PyTorch and Triton, outside the user's site-packages." >&2
  exit 1
fi
