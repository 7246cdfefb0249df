"""Builds an extension against only the PyTorch headers that it uses.

The code stays as it is. It is built in the usual way unless lean_check finds that the shorter
headers mean the same to it, and again so if it fails for any reason that they may explain.
"""

import contextlib
import functools
import re
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

from assay_runner.languages.cuda import lean_check, lean_headers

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
        options["verbose"] = False  # Otherwise PyTorch leaves the log out of its exception.
        texts = {Path(name): Path(name).read_text(errors="replace") for name in options["sources"]}
        if not _may_be_lean(texts, options):
            return build(**options)
        folder = Path(options["build_directory"], "lean_headers")
        lean_headers.write(folder, texts)
        lean = {
            "extra_include_paths": [str(folder)],
            "extra_cflags": [*options["extra_cflags"], lean_headers.FLAG],
            "extra_cuda_cflags": [*options["extra_cuda_cflags"], lean_headers.FLAG],
        }
        bindings_failed = False
        # The check takes seconds and is seldom against the build, so they run side by side.
        with ThreadPoolExecutor() as threads:
            means_the_same = threads.submit(_means_the_same, texts, folder)
            try:
                with _one_file_at_a_time():
                    build(**options | lean)
                if means_the_same.result():
                    return None
            except RuntimeError as error:
                if means_the_same.result() and _fails_with_any_headers(str(error)):
                    raise
                bindings_failed = bool(_BINDINGS_FAILED.search(str(error)))
        with _one_file_at_a_time() if bindings_failed else contextlib.nullcontext():
            return build(**options)

    return lean_then_usual


def _may_be_lean(texts: dict[Path, str], options: dict[str, Any]) -> bool:
    flags = [*options["extra_cflags"], *options["extra_cuda_cflags"]]
    return (
        not options["extra_include_paths"]
        and not any(map(_NEEDS_ALL.search, texts.values()))
        and lean_check.leaves_headers_alone(texts.values(), flags)
    )


def _means_the_same(texts: dict[Path, str], folder: Path) -> bool:
    try:
        return not lean_check.uses_omitted_name(texts, folder)
    except (OSError, subprocess.CalledProcessError):
        return False  # The usual build says what is wrong with the compiler.


def _one_file_at_a_time() -> contextlib.AbstractContextManager[Any]:
    """The bindings come first, and if they fail nvcc is not waited for."""
    # Not by MAX_JOBS: to restore the environment would empty it under the check's compiler.
    return mock.patch("torch.utils.cpp_extension._get_num_workers", return_value=1)


def _fails_with_any_headers(log: str) -> bool:
    # Later errors may only follow from the first, as a variable does from its missing type.
    first_error = log.partition(" error: ")[2]
    if _CONFLICT.match(first_error) or "multiple definition of `PyInit_" in log:
        return True
    undeclared = _UNDECLARED.match(first_error)
    return undeclared is not None and not lean_check.is_in_usual_headers(undeclared[1])
