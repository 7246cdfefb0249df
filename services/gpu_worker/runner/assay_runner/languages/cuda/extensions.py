"""Wraps PyTorch's builders of C++ and CUDA extensions."""

import functools
import importlib
import inspect
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from assay_runner import languages, observation
from assay_runner.faults import LACKS
from assay_runner.languages.cuda import lean_build

_CHANGE_PRECOMPILED_HEADER = (
    "_check_and_build_extension_h_precompiler_headers",
    "remove_extension_h_precompiler_headers",
)
_NAMES_ITS_MODULE = re.compile(r"PYBIND11_MODULE\s*\((?!\s*TORCH_EXTENSION_NAME)|PyInit_")

# Where extensions have been built.
folders: set[Path] = set()


def install() -> None:
    # The import asks whether CUDA is available, which would initialise it in the template.
    with mock.patch.object(torch.cuda, "is_available", return_value=True):
        builders = importlib.import_module("torch.utils.cpp_extension")
    for name in ("load", "load_inline"):
        setattr(builders, name, where_possible(getattr(builders, name)))
    setattr(builders, "load_inline", _once_for_each_source(builders.load_inline))  # noqa: B010
    # With `use_pch` or without, load_inline would change PyTorch's own folder, to no effect but on
    # the speed of later builds.
    for name in _CHANGE_PRECOMPILED_HEADER:
        setattr(builders, name, lambda *_args, **_kwargs: None)
    inner = "_write_ninja_file_and_build_library"
    setattr(builders, inner, _noting_folder(lean_build.first(getattr(builders, inner))))


def _noting_folder(build: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(build)
    def noted(**options: Any) -> None:
        folders.add(Path(options["build_directory"]))
        build(**options)

    return noted


def where_possible(build: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(build)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        if lack := languages.named("cuda").lack():
            observation.give_up(LACKS + lack)
        with observation.compiling():
            return build(*args, **kwargs)

    return guarded


def _once_for_each_source(build: Callable[..., Any]) -> Callable[..., Any]:
    """An audit constructs a module many times, and some build anew, for minutes, each time."""
    results: dict[str, Any] = {}

    @functools.wraps(build)
    def remembered(*args: Any, **kwargs: Any) -> Any:
        key = _what_decides(inspect.signature(build).bind(*args, **kwargs).arguments)
        if key not in results:
            try:
                results[key] = build(*args, **kwargs)
            except RuntimeError as error:
                results[key] = error
        if isinstance(results[key], Exception):
            raise results[key]
        return results[key]

    return remembered


def _what_decides(arguments: dict[str, Any]) -> str:
    """The name and the folder, which may be random, count only where they can fail a build."""
    name, folder = arguments.pop("name"), arguments.pop("build_directory", None)
    rest = repr(arguments)
    any_name_serves = str(name).isidentifier() and not _NAMES_ITS_MODULE.search(rest)
    has_folder = not folder or os.path.isdir(folder)
    tools = [os.environ.get(variable) for variable in ("CC", "CXX", "TORCH_CUDA_ARCH_LIST")]
    return repr((rest, any_name_serves or name, has_folder, tools))
