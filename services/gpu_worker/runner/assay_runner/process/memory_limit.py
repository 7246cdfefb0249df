"""Keeps a candidate that allocates without end from the memory of other jobs on its card."""

import functools

import torch

from assay_runner import observation
from assay_runner._native import Fault

_share = 1.0


def set_to(share: float) -> None:
    global _share
    _share = share
    _watch()
    torch.cuda.set_per_process_memory_fraction(share)


@functools.cache
def _watch() -> None:
    vars(torch._C)["_cuda_attach_out_of_memory_observer"](_note_refusal)


def _note_refusal(*_: int) -> None:
    """A module that catches the error might have done otherwise with the whole card."""
    seen = observation.current()
    if _share < 1 and not seen.fault:
        seen.fault = Fault.OUT_OF_MEMORY, "it asked for more than its share of the card"
