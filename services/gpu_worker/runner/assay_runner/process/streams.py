"""Holds up one CUDA stream or another, so that a race between them is lost for certain."""

import contextlib
import ctypes
from collections.abc import Iterator, Sequence
from unittest import mock

import torch

# The second has to outlast the rest of the call's work on the host.
_INPUT_DELAY_MICROSECONDS = 10_000
_STREAM_DELAY_MICROSECONDS = 50_000
_MOST_STREAMS_HELD = 8


def _hold_up_current_stream(microseconds: int) -> None:
    """With a function that sleeps on the host.

    `torch.cuda._sleep` counts one multiprocessor's cycles. On a shared card it may be resumed on
    another, and then spins for minutes.
    """
    launch = ctypes.CDLL("libcuda.so.1").cuLaunchHostFunc
    launch.argtypes = [ctypes.c_void_p] * 3
    sleep = ctypes.cast(ctypes.CDLL(None).usleep, ctypes.c_void_p)
    if status := launch(torch.cuda.current_stream().cuda_stream, sleep, microseconds):
        raise RuntimeError(f"CUDA error {status} when a stream was to be held up")


@contextlib.contextmanager
def others_held_up() -> Iterator[None]:
    """Each stream but the caller's waits a while when it is first made current."""
    set_stream = torch.cuda.set_stream
    met = [torch.cuda.current_stream()]

    def set_and_hold(stream: torch.cuda.Stream | None) -> None:
        if stream is None:
            return
        set_stream(stream)
        if stream not in met and len(met) <= _MOST_STREAMS_HELD:
            met.append(stream)
            _hold_up_current_stream(_STREAM_DELAY_MICROSECONDS)

    with mock.patch.object(torch.cuda, "set_stream", set_and_hold):
        yield


def write_late(tensors: Sequence[torch.Tensor]) -> None:
    """The floating tensors hold zeros until the caller's stream has waited a while."""
    held = [
        (tensor, tensor.clone())
        for tensor in tensors
        if tensor.is_floating_point() and 0 not in tensor.stride()
    ]
    for tensor, _ in held:
        tensor.zero_()
    torch.cuda.synchronize()
    _hold_up_current_stream(_INPUT_DELAY_MICROSECONDS)
    for tensor, values in held:
        tensor.copy_(values)
