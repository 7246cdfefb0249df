"""Holds up one CUDA stream or another, so that a race between them is lost for certain."""

import contextlib
from collections.abc import Iterator, Sequence
from unittest import mock

import torch

# About 10 ms, and 50 ms: the second has to outlast the rest of the call's work on the host.
_INPUT_DELAY_CYCLES = 20_000_000
_STREAM_DELAY_CYCLES = 100_000_000
_MOST_STREAMS_HELD = 8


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
            torch.cuda._sleep(_STREAM_DELAY_CYCLES)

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
    torch.cuda._sleep(_INPUT_DELAY_CYCLES)
    for tensor, values in held:
        tensor.copy_(values)
