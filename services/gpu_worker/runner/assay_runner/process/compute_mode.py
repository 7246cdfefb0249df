"""Whether a card lets the judge and the candidate use it at the same time."""

import ctypes

_CU_DEVICE_ATTRIBUTE_COMPUTE_MODE = 20
_RESTRICTED_MODES = {2: "PROHIBITED", 3: "EXCLUSIVE_PROCESS"}


def trouble(driver: ctypes.CDLL, card: int) -> str:
    """What is wrong with the card's mode, or nothing. The driver must be initialised."""
    device, mode = ctypes.c_int(), ctypes.c_int()
    driver.cuDeviceGet(ctypes.byref(device), card)
    driver.cuDeviceGetAttribute(ctypes.byref(mode), _CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, device)
    if mode.value not in _RESTRICTED_MODES:
        return ""
    return (
        f"its compute mode is {_RESTRICTED_MODES[mode.value]}, but an audit needs two processes on "
        "the card at once; an administrator can allow that with `nvidia-smi --compute-mode=DEFAULT`"
    )
