#!/usr/bin/env bash
# Fuzzes the judge's reader of candidate messages on one core, under ASan and UBSan, then prints its
# coverage. The corpus and any failing input stay in build/fuzz; `build/fuzz/reply_fuzzer FILE` runs
# one input again.
#
# Usage: scripts/fuzz.sh [SECONDS]    (600 by default; 0 only builds)
# PYTHON names the Python that has PyTorch and Triton, and BUILD the build folder.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-600}
python=${PYTHON:-.venv/bin/python}
out=${BUILD:-build}/fuzz

fail() {
  echo "$1" >&2
  exit 2
}

[[ $seconds =~ ^[0-9]+$ ]] || fail "Usage: scripts/fuzz.sh [SECONDS]"

if command -v dpkg-query >/dev/null; then
  missing=()
  for package in ccache clang libclang-rt-dev llvm nlohmann-json3-dev; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} == 0)) || fail "Fuzzing needs: apt-get install ${missing[*]}"
fi

folder_of() {
  "$python" -I -c "from importlib.util import find_spec
print(find_spec('$1').submodule_search_locations[0])" 2>/dev/null ||
    fail "$python has no $1. Run \`make setup\`, or set PYTHON."
}
torch=$(folder_of torch)
triton=$(folder_of triton)

worker=services/gpu_worker
reader=("$worker"/{wire/channel,wire/tensors/{packing,tensor_pipe},judge/remote/remote_kernel}.cc)
harness=("$worker"/{wire/tensors/{cuda_driver,shared_window},judge/remote/reply_fuzzer}.cc
  libverify/src/{tensors/device,execute/local_kernel}.cc)
instrument=(-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -fprofile-instr-generate)

# compile NAME FLAG... <SOURCES. They make one unit, so LibTorch's headers are read only once.
compile() {
  sed 's/.*/#include "&"/' >"$out/$1.cc"
  ccache clang++ -std=c++20 -gline-tables-only -DNDEBUG -DAT_PER_OPERATOR_HEADERS \
    -D_GLIBCXX_ASSERTIONS -I. -Iservices -Ilibverify/{include,src} \
    -I"${BUILD:-build}/generated" -isystem "$torch/include" \
    -isystem "$triton/backends/nvidia/include" "${@:2}" -c "$out/$1.cc" -o "$out/$1.o"
}

mkdir -p "$out/corpus"
# Only our own branches guide the search, or the corpus fills with ways to upset the JSON lexer.
printf 'src:*\nfun:*assay*\n' >"$out/guides.txt"
printf '%s\n' "${reader[@]}" | compile reader -O1 "${instrument[@]}" -fcoverage-mapping \
  -fsanitize-coverage-allowlist="$out/guides.txt"
# The linker drops what is not called, and with it the need for the rest of libverify.
printf '%s\n' "${harness[@]}" | compile harness -ffunction-sections -fdata-sections
# The reader comes first, so that its instrumented copies of inline functions are the ones kept.
clang++ "${instrument[@]}" "$out"/{reader,harness}.o -o "$out/reply_fuzzer" -Wl,--gc-sections \
  -L"$torch/lib" -Wl,-rpath,"$torch/lib" -ltorch_cpu -lc10
((10#$seconds > 0)) || exit 0

# The largest allocation that a small input may cause is a frame of 4 MiB.
OMP_NUM_THREADS=1 UBSAN_OPTIONS=print_stacktrace=1 LLVM_PROFILE_FILE=$out/run.profraw \
  "$out/reply_fuzzer" "$out/corpus" --seeds="$out/corpus" -artifact_prefix="$out/" \
  -max_total_time="$seconds" -max_len=16384 -timeout=10 -malloc_limit_mb=32 -print_final_stats=1

llvm-profdata merge "$out/run.profraw" -o "$out/run.profdata"
llvm-cov report "$out/reply_fuzzer" -instr-profile="$out/run.profdata" "${reader[@]}"
