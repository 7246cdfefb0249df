"""Builds an extension against only the PyTorch headers that it uses.

Nearly all of a small extension's build goes on parsing some three thousand operators and the whole
C++ front end. Here the few headers that bring those in are replaced by shorter ones. The code stays
as it is, and a build that fails for any reason that this may explain is made again in the usual
way.
"""

import contextlib
import functools
import os
import re
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from unittest import mock

import torch

_INCLUDE = Path(torch.__file__).parent / "include"
_FLAG = "-DAT_PER_OPERATOR_HEADERS"
_OPERATOR = re.compile(r"^#include <ATen/ops/(\w+)\.h>\n", re.MULTILINE)
_FACTORY = re.compile(r"^inline at::Tensor (\w+)\([^\n]*\{\n(?:  [^\n]*\n)+\}\n", re.MULTILINE)
_VARIANT = re.compile(r"(_symint)?(_outf?|_)?$")
# What the hand-written parts of the shortened headers call.
_ALWAYS_USED = frozenset(("from_blob", "std", "std_mean", "tensor", "var", "var_mean"))
# Without the first two, an `#if` would take its other branch in silence.
_KEPT_OF_ALL = ("ATen/Config", "torch/version", "torch/cuda", "torch/types")
_NEEDS_ALL = re.compile(
    r"\btorch::(?:nn|autograd|jit|fft|special)\b|<torch/script\.h>|TORCH_LIBRARY"
)
_USES_PYTHON = re.compile(r"pybind11|PYBIND11|\bpy::|\bPy[A-Z_]")
_BINDINGS = "#include <torch/csrc/Exceptions.h>\n#include <torch/csrc/utils/pybind.h>\n"

_UNDECLARED = re.compile(r".(\w+). was not declared in this scope")
# More headers cannot settle a conflict between declarations.
_CONFLICT = re.compile(
    r"redefinition of |conflicting declaration |declaration is incompatible with "
    r"|.* has already been defined"
)
_BINDINGS_FAILED = re.compile(r"^FAILED: (\[code=\d+\] )?main\.o", re.MULTILINE)


def first(build: Callable[..., None]) -> Callable[..., None]:
    """Wraps `_write_ninja_file_and_build_library`."""

    @functools.wraps(build)
    def lean_then_usual(**options: Any) -> None:
        texts = {Path(name): Path(name).read_text(errors="replace") for name in options["sources"]}
        if options["extra_include_paths"] or any(map(_NEEDS_ALL.search, texts.values())):
            return build(**options)
        folder = Path(options["build_directory"], "lean_headers")
        _write_headers(folder, texts)
        lean = {
            "extra_include_paths": [str(folder)],
            "extra_cflags": [*options["extra_cflags"], _FLAG],
            "extra_cuda_cflags": [*options["extra_cuda_cflags"], _FLAG],
        }
        try:
            with _one_file_at_a_time():
                return build(**options | lean)
        except RuntimeError as error:
            if _fails_with_any_headers(str(error)):
                raise
            bindings_failed = _BINDINGS_FAILED.search(str(error))
        with _one_file_at_a_time() if bindings_failed else contextlib.nullcontext():
            return build(**options)

    return lean_then_usual


def _one_file_at_a_time() -> contextlib.AbstractContextManager[Any]:
    """The bindings come first, and if they fail nvcc is not waited for."""
    return mock.patch.dict(os.environ, MAX_JOBS="1")


def _write_headers(folder: Path, sources: dict[Path, str]) -> None:
    used = _ALWAYS_USED | _operators_named_in(sources.values())
    python_in_cuda = any(
        _USES_PYTHON.search(text) for path, text in sources.items() if path.suffix == ".cu"
    )
    factories = "torch/csrc/autograd/generated/variable_factories.h"
    headers = {
        "ATen/Functions.h": _with_only(used, "ATen/Functions.h"),
        "ATen/NativeFunctions.h": "",
        factories: _with_only(used, factories),
        "torch/all.h": "".join(f"#include <{name}.h>\n" for name in _KEPT_OF_ALL),
        "torch/library.h": "",
        "torch/python.h": _BINDINGS
        if python_in_cuda
        else f"#ifndef __CUDACC__\n{_BINDINGS}#endif\n",
    }
    for name, text in headers.items():
        path = folder / name
        # Written again, it would make a new process build everything again.
        if not path.exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


def _operators_named_in(texts: Iterable[str]) -> set[str]:
    words = {word for text in texts for word in re.findall(r"\w+", text)}
    return words | {_VARIANT.sub("", word, count=1) for word in words}


def _with_only(operators: frozenset[str], header: str) -> str:
    def keep_if_used(found: re.Match[str]) -> str:
        return found[0] if found[1].removesuffix("_symint") in operators else ""

    return _FACTORY.sub(keep_if_used, _OPERATOR.sub(keep_if_used, (_INCLUDE / header).read_text()))


def _fails_with_any_headers(log: str) -> bool:
    # Later errors may only follow from the first, as a variable does from its missing type.
    first_error = log.partition(" error: ")[2]
    if _CONFLICT.match(first_error) or "multiple definition of `PyInit_" in log:
        return True
    undeclared = _UNDECLARED.match(first_error)
    return undeclared is not None and not _is_in_usual_headers(undeclared[1], log)


def _is_in_usual_headers(name: str, log: str) -> bool:
    words = _words_in_usual_headers(tuple(dict.fromkeys(re.findall(r"-isystem (\S+)", log))))
    return words is None or name in words


@functools.cache
def _words_in_usual_headers(folders: tuple[str, ...]) -> set[str] | None:
    """With the names of macros. None if they cannot be read."""
    paths = [part for folder in folders for part in ("-isystem", folder)]
    result = subprocess.run(
        ["c++", "-std=c++17", "-E", "-dD", "-P", "-x", "c++", *paths, "-"],
        input="#include <torch/extension.h>\n",
        capture_output=True,
        text=True,
        errors="replace",
    )
    return set(re.findall(r"\w+", result.stdout)) if result.returncode == 0 else None
