"""Loads a twin of each launched kernel, whose blocks and warps can be held back."""

import contextlib
import ctypes
import functools
from typing import Any

import torch

from assay_runner import languages, observation
from assay_runner.instruments import offsets, stagger

# Of CUfunction_attribute.
_STATIC_SHARED_BYTES = 1
_MOST_DYNAMIC_SHARED_BYTES = 8

_Words = ctypes.c_uint32 * stagger.SWITCH_WORDS
# The address of each loaded module's switch.
_switches: list[ctypes.c_uint64] = []


def arm(functions: dict[int, str]) -> dict[int, int]:
    """The twins of those kernels whose PTX is known and loads, set for the call in progress."""
    with observation.compiling():
        twins = {function: _twin_of(function, symbol) for function, symbol in functions.items()}
    torch.cuda.synchronize()
    words = _Words(observation.current().stagger)
    for switch in _switches:
        _call("cuMemcpyHtoD_v2", switch, words, ctypes.c_size_t(ctypes.sizeof(words)))
    torch.cuda.synchronize()
    return {function: twin for function, twin in twins.items() if twin}


def ran() -> bool:
    torch.cuda.synchronize()
    words = _Words()
    for switch in _switches:
        _call("cuMemcpyDtoH_v2", words, switch, ctypes.c_size_t(ctypes.sizeof(words)))
        if words[-1]:
            return True
    return False


def _call(name: str, *arguments: object) -> None:
    if status := getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments):
        raise RuntimeError(f"CUDA error {status} from {name}")


@functools.cache
def _twin_of(function: int, symbol: str) -> int | None:
    for language in languages.known():
        for ptx in language.ptx_of(function, symbol):
            if offsets.are_narrow(ptx):
                observation.current().narrow_offsets = symbol
            # It may be for another card, or newer than the driver.
            with contextlib.suppress(RuntimeError):
                return _function_in(_loaded(ptx), symbol)
    return None


@functools.cache
def _loaded(ptx: str) -> ctypes.c_void_p:
    module, switch = ctypes.c_void_p(), ctypes.c_uint64()
    _call("cuModuleLoadData", ctypes.byref(module), stagger.rewritten(ptx).encode())
    _call("cuModuleGetGlobal_v2", ctypes.byref(switch), None, module, stagger.SWITCH.encode())
    _switches.append(switch)
    return module


def _function_in(module: ctypes.c_void_p, symbol: str) -> int | None:
    function, static = ctypes.c_void_p(), ctypes.c_int()
    card: Any = torch.cuda.get_device_properties()
    _call("cuModuleGetFunction", ctypes.byref(function), module, symbol.encode())
    _call("cuFuncGetAttribute", ctypes.byref(static), _STATIC_SHARED_BYTES, function)
    spare = card.shared_memory_per_block_optin - static.value
    _call("cuFuncSetAttribute", function, _MOST_DYNAMIC_SHARED_BYTES, spare)
    return function.value
