"""Makes a sandbox's CUDA context."""

import ctypes

import torch

_CU_CTX_SCHED_YIELD = 2


def make(device: str, yielding: bool) -> None:
    """The driver spins while it waits for the card. A yielding one lets other jobs use the core."""
    if yielding:
        # If either call fails, so does PyTorch's below, with a better message.
        driver = ctypes.CDLL("libcuda.so.1")
        driver.cuInit(0)
        driver.cuDevicePrimaryCtxSetFlags_v2(0, _CU_CTX_SCHED_YIELD)
    torch.cuda._cached_device_count = 1  # Or NVML is started just to count.
    torch.zeros(1, device=device)
