"""Calls a task's `get_inputs` and `get_init_inputs`."""

import contextlib
import inspect
import random
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from assay_runner.calls.arguments import Keywords


def seed_python_generators(seed: int) -> None:
    """libverify seeds PyTorch's own."""
    random.seed(seed)
    np.random.seed(seed % 2**32)


def constructor_arguments(draw: Callable[[], Any], task: Callable[..., Any]) -> list[Any]:
    values = _listed(draw)
    if _is_args_and_kwargs(values) and _takes(task, *values[0], **values[1]):
        return [*values[0], Keywords(values[1])]
    return values


def drawn_inputs(draw: Callable[[], Any], task: Any, device: str, seed: int) -> list[Any]:
    """They are made on the device if the task allows it: a CPU takes seconds for each GiB."""
    try:
        with contextlib.nullcontext() if device == "cpu" else torch.device(device):
            values = _listed(draw)
    except (RuntimeError, TypeError) as error:
        if device == "cpu" or isinstance(error, torch.OutOfMemoryError):
            raise
        torch.manual_seed(seed)
        seed_python_generators(seed)
        values = _listed(draw)
    if not _is_args_and_kwargs(values):
        return values
    # A forward may really take a list and a dictionary.
    forward = task.forward
    by_name = bool(values[1]) or not _takes(forward, None, *values)
    if by_name and _takes(forward, None, *values[0], **values[1]):
        return [*values[0], Keywords(values[1])]
    return values


def _listed(draw: Callable[[], Any]) -> list[Any]:
    values = draw()
    if not isinstance(values, list | tuple):
        raise TypeError(f"{draw.__name__}() returned a {type(values).__name__}, not a list")
    return list(values)


def _is_args_and_kwargs(values: list[Any]) -> bool:
    match values:
        case [list() | tuple(), Mapping() as keywords]:
            return all(isinstance(name, str) for name in keywords)
    return False


def _takes(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    return True
