"""Wraps PyTorch's builders of C++ and CUDA extensions."""

import functools
import importlib
import inspect
import os
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch

from assay_runner import lean_build, observation


def install() -> None:
    # The import asks whether CUDA is available, which would initialise it in the template.
    with mock.patch.object(torch.cuda, "is_available", return_value=True):
        builders = importlib.import_module("torch.utils.cpp_extension")
    for name in ("load", "load_inline"):
        setattr(builders, name, _where_possible(getattr(builders, name)))
    setattr(builders, "load_inline", _once_for_each_source(builders.load_inline))  # noqa: B010
    inner = "_write_ninja_file_and_build_library"
    setattr(builders, inner, lean_build.first(getattr(builders, inner)))


def _where_possible(build: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(build)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        if not os.environ["CUDA_VISIBLE_DEVICES"]:
            observation.give_up("a compiled extension needs a worker with a GPU")
        if "CUDA_HOME" not in os.environ:
            observation.give_up("a compiled extension needs a worker with nvcc")
        with observation.compiling():
            return build(*args, **kwargs)

    return guarded


def _once_for_each_source(build: Callable[..., Any]) -> Callable[..., Any]:
    """An audit constructs a module many times, and some build anew, for minutes, each time."""
    results: dict[str, Any] = {}

    @functools.wraps(build)
    def remembered(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(build).bind(*args, **kwargs).arguments
        key = repr([item for item in given.items() if item[0] not in ("name", "build_directory")])
        if key not in results:
            try:
                results[key] = build(*args, **kwargs)
            except Exception as error:
                results[key] = error
        if isinstance(results[key], Exception):
            raise results[key]
        return results[key]

    return remembered
