"""A card that admits one process passes a self-test, but can audit nothing."""

import ctypes
import runpy
import subprocess
from pathlib import Path

import pytest

from harness import RUNNER, runners_python

# Built against the real header, so that the numbers are NVIDIA's and not ours.
DRIVER = """
#include <cuda.h>
static const int modes[] = {CU_COMPUTEMODE_DEFAULT, CU_COMPUTEMODE_EXCLUSIVE_PROCESS,
                            CU_COMPUTEMODE_PROHIBITED};
CUresult cuDeviceGet(CUdevice* device, int card) { *device = card + 10; return CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE ? modes[device - 10] : 0;
  return CUDA_SUCCESS;
}
"""


@pytest.fixture
def driver(tmp_path):
    find = "import importlib.util as u; print(u.find_spec('triton').origin)"
    triton = Path(subprocess.check_output([runners_python(), "-c", find], text=True)).parent
    library = tmp_path / "driver.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-I", triton / "backends/nvidia/include"]
    subprocess.run([*command, "-o", library], input=DRIVER, text=True, check=True)
    return ctypes.CDLL(library)


def test_only_the_default_mode_will_do(driver):
    trouble = runpy.run_path(RUNNER / "process/compute_mode.py")["trouble"]
    assert trouble(driver, 0) == ""
    assert "EXCLUSIVE_PROCESS" in trouble(driver, 1)
    assert "--compute-mode=DEFAULT" in trouble(driver, 1)
    assert "PROHIBITED" in trouble(driver, 2)
