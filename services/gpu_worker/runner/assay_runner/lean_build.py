"""Builds an extension against only the PyTorch headers that it uses.

The code stays as it is, and a build that fails for any reason that the shorter headers may explain
is made again in the usual way.
"""

import contextlib
import functools
import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from assay_runner import lean_headers

_FLAG = "-DAT_PER_OPERATOR_HEADERS"
_NEEDS_ALL = re.compile(
    r"\btorch::(?:nn|autograd|jit|fft|special)\b|<torch/script\.h>|TORCH_LIBRARY"
)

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
        lean_headers.write(folder, texts)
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
