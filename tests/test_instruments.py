"""What is read from compiled kernels, and put into them."""

import runpy
import shutil
import subprocess

import pytest

from harness import RUNNER

ARE_NARROW = runpy.run_path(RUNNER / "instruments/offsets.py")["are_narrow"]
REWRITTEN = runpy.run_path(RUNNER / "instruments/stagger.py")["rewritten"]
NVCC = shutil.which("nvcc")


def ptx_of(folder, index_type):
    (folder / "kernel.cu").write_text(f"""
        __global__ void __launch_bounds__(64) reverse(float* x, {index_type} width) {{
          __shared__ float row[64];
          const {index_type} place = blockIdx.x * width + threadIdx.x;
          row[threadIdx.x] = x[place];
          __syncthreads();
          x[place] = row[63 - threadIdx.x];
        }}""")
    subprocess.run([NVCC, "-arch=sm_90", "-ptx", "kernel.cu"], cwd=folder, check=True)
    return (folder / "kernel.ptx").read_text()


@pytest.mark.skipif(not NVCC, reason="needs nvcc")
@pytest.mark.parametrize(("index_type", "narrow"), [("int", True), ("long", False)])
def test_ptx_tells_its_offsets_and_still_assembles_with_delays(tmp_path, index_type, narrow):
    ptx = ptx_of(tmp_path, index_type)
    assert ARE_NARROW(ptx) == narrow
    (tmp_path / "twin.ptx").write_text(REWRITTEN(ptx))
    assert REWRITTEN(ptx).count("nanosleep") == 3
    subprocess.run([NVCC, "-arch=sm_90", "-cubin", "twin.ptx"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("steps", "narrow"),
    [
        (["%at = arith.muli %row, %n : i32"], True),
        (["%0 = arith.muli %row, %n : i32", "%at = arith.extsi %0 : i32 to i64"], True),
        (["%0 = arith.extsi %row : i32 to i64", "%at = arith.muli %0, %n : i64"], False),
        (["%at = arith.addi %row, %n : i32"], False),
    ],
)
def test_an_offset_is_narrow_if_it_is_scaled_before_it_is_widened(steps, narrow):
    lines = ["tt.func", "%row = tt.get_program_id x : i32", *steps, "%p = tt.addptr %x, %at"]
    assert ARE_NARROW("\n".join(lines)) == narrow
