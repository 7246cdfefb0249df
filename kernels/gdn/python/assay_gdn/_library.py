"""Calls the CUDA library, whose side of this is src/problem.h."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import c_bool, c_float, c_int32, c_int64, c_void_p
from pathlib import Path

import torch

CHUNK = 64
MOST_KEY_CHANNELS = 256
# The kernels take more only under the delta rule.
PART_CHANNELS = 128
FACTORS = MOST_KEY_CHANNELS + 4
TOKEN_VALUES = 6 * CHUNK + MOST_KEY_CHANNELS // 32 + 4
PATH = Path(__file__).with_name("libassay_gdn.so")


class _Array(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("is_wide", c_bool))


def _all(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class Problem(ctypes.Structure):
    _fields_ = (
        *_all(c_int32, "tokens sequences slots length"),
        *_all(c_int32, "key_heads value_heads group key_dim value_dim spans first_key"),
        *_all(c_float, "scale"),
        *_all(c_bool, "is_half channel_decay channel_gates normalize summarizes"),
        *_all(_Array, "offsets"),
        *_all(c_void_p, "q k v"),
        *_all(_Array, "g b w"),
        *_all(c_void_p, "initial_state o final_state factors scores inverses operands"),
        *_all(c_void_p, "token_values states u transitions summaries"),
        *_all(c_void_p, "d_o d_final_state d_q d_k d_v"),
        *_all(_Array, "d_g d_b d_w"),
        *_all(c_void_p, "d_initial_state d_states d_q_parts d_k_parts peaks loss_scales stream"),
        *_all(c_int32, "device multiprocessors stagger"),
    )


class Activation(ctypes.Structure):
    _fields_ = (
        *_all(c_int64, "elements"),
        *_all(c_int32, "width head_width threads"),
        *_all(c_float, "bound"),
        *_all(c_bool, "is_bounded is_half"),
        *_all(_Array, "raw"),
        *_all(c_void_p, "log_rate bias gate d_raw d_log_rate d_bias stream"),
        *_all(c_int32, "device"),
    )


ARRAYS = frozenset(field[0] for field in Problem._fields_ if field[1] is _Array)


class Library:
    def __init__(self, path: Path) -> None:
        self.handle = ctypes.CDLL(str(path))
        self.handle.AssayGdnRun.argtypes = [ctypes.POINTER(Problem), c_bool]
        self.handle.AssayGdnActivate.argtypes = [ctypes.POINTER(Activation)]
        self.handle.AssayGdnRun.restype = self.handle.AssayGdnActivate.restype = ctypes.c_char_p
        self.handle.AssayGdnStructureBytes.restype = ctypes.c_size_t
        if self.handle.AssayGdnStructureBytes() != sum(map(ctypes.sizeof, (Problem, Activation))):
            raise RuntimeError(f"{path} is from another version of assay_gdn")

    def run(self, problem: Problem, *, backward: bool) -> None:
        _launch(self.handle.AssayGdnRun, problem, backward)

    def activate(self, activation: Activation) -> None:
        _launch(self.handle.AssayGdnActivate, activation)


def _launch(entry: Callable[..., bytes | None], call: Problem | Activation, *flags: bool) -> None:
    """On the device's current stream."""
    if call.device >= 0:
        # The public way to it makes a Stream, which takes as long as a launch.
        call.stream = torch._C._cuda_getCurrentRawStream(call.device)
    if error := entry(call, *flags):
        raise RuntimeError(f"assay_gdn: {error.decode()}")


@functools.cache
def targets() -> list[str]:
    """What the library was compiled for, which depends on nvcc's version, or would be by 12.9."""
    if not PATH.exists():
        return ["sm_90a", "sm_100f"]
    ask = Library(PATH).handle.AssayGdnTargets
    ask.restype = ctypes.c_char_p
    return str(ask(), "ascii").split(",")


def target_for(major: int, minor: int) -> str | None:
    """The target whose code runs on a card of this compute capability."""
    suitable = {f"sm_{major}{minor}a"}
    # 10.1, which CUDA 13 calls 11.0, is a family of its own.
    if (major, minor) != (10, 1):
        suitable.add(f"sm_{major}0f")
    return next((target for target in targets() if target in suitable), None)


def back_end(device: torch.device) -> str:
    if device.type != "cuda":
        raise ValueError(f"assay_gdn runs on CUDA devices, and the tensors are on {device}")
    major, minor = torch.cuda.get_device_capability(device)
    if target := target_for(major, minor):
        return target
    raise RuntimeError(
        f"assay_gdn has kernels for {' and '.join(targets())}, and "
        f"{torch.cuda.get_device_name(device)} is sm_{major}{minor}"
    )


def multiprocessors(device: torch.device) -> int:
    if device.type != "cuda":
        return 1
    count: int = torch.cuda.get_device_properties(device).multi_processor_count
    return count


@functools.cache
def library_for(device: torch.device) -> Library:
    back_end(device)
    if not PATH.exists():
        raise RuntimeError("assay_gdn was built without nvcc; add it, `make clean` and `make`")
    return Library(PATH)
