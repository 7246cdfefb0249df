"""A library's lack of device memory is known for one, whatever the class of its exception."""

import json
import subprocess

from harness import RUNNER, runners_python

PROGRAM = """
import json, sys
from unittest import mock
sys.modules["assay_runner._native"] = native = mock.Mock()  # It is built for one PyTorch.
from assay_runner import faults
print(json.dumps([
    faults.describe(eval(error), None)[0] is native.Fault.OUT_OF_MEMORY
    for error in json.load(sys.stdin)
]))
"""
IS_A_SHORTAGE = {
    "MemoryError('Out of memory allocating 4,096 bytes (allocated so far: 0 bytes).')": True,
    "RuntimeError('cudaErrorMemoryAllocation: out of memory')": True,
    "Exception('CUDA_ERROR_OUT_OF_MEMORY (error code: 2)')": True,
    "RuntimeError('Triton Error [CUDA]: out of memory')": True,
    "RuntimeError('CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`')": True,
    "MemoryError()": False,
    "RuntimeError('CUDA error: an illegal memory access was encountered')": False,
}


def test_a_shortage_on_the_card_is_told_from_other_errors():
    run = subprocess.run(
        [runners_python(), "-c", PROGRAM],
        input=json.dumps(list(IS_A_SHORTAGE)),
        cwd=RUNNER.parent,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert dict(zip(IS_A_SHORTAGE, json.loads(run.stdout), strict=True)) == IS_A_SHORTAGE
