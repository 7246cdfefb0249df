"""What the runner knows of each way to write a kernel. Each module here has one Language.

The driver sees every launch, so a language without a module still gets every check on a GPU.
Those that pip adds are imported only in a sandbox, whose own HOME and TMPDIR then get their caches.
"""

import ast
import functools
import importlib
import importlib.util
import os
import pkgutil
import shutil
import traceback
from types import TracebackType
from typing import Any


class Language:
    # Among a device's features. One that a worker may lack is in coordinator/schedule/needs.cc too.
    name = ""
    # What its kernels import, and what pip calls that.
    module = ""
    package = ""
    needs_gpu = False
    needs_nvcc = False
    needs_ninja = False

    def install(self) -> None:
        """Once, in the process that sandboxes are forked from. It must not initialise CUDA."""

    def open(self, on_gpu: bool, timed: bool) -> None:
        """Once in each sandbox. Timed code must run as it would for its user."""

    def as_python(self, candidate: str, reference: str, name: str, task: Any) -> str:
        """Wraps a candidate that is not Python. `name` is that of `task` in the reference."""
        return candidate

    def before_loading(self, code: str) -> None:
        """Before the top level of a task or a candidate runs."""

    def hook(self) -> None:
        """Once, before the first code that is written in it is loaded."""

    def compiles_each_shape(self, code: str) -> bool:
        """Of code that is written in it."""
        return False

    def forget_tuning(self) -> None:
        """The next call is to use another of each autotuner's configurations."""

    def ptx_of(self, function: int, symbol: str) -> list[str]:
        """Each module that may be the one that holds a launched kernel, by the driver's handle."""
        return []

    def is_generated(self, kernel: str, code: str) -> bool:
        """Whether a launched kernel was written for the code as it ran, and so is not its own."""
        return False

    def lack(self) -> str:
        """Why this sandbox cannot run it, or nothing."""
        wanted = {
            "a GPU": self.needs_gpu and not os.environ["CUDA_VISIBLE_DEVICES"],
            "nvcc": self.needs_nvcc and "CUDA_HOME" not in os.environ,
            "`pip install ninja`": self.needs_ninja and not shutil.which("ninja"),
            f"`pip install '{self.package}'`": self.module and not _is_installed(self.module),
        }
        missing = " and ".join(what for what, is_missing in wanted.items() if is_missing)
        return missing and f"{self.name}, which needs a worker with {missing}"

    def owns(self, module: object) -> bool:
        return bool(self.module) and f"{module}.".startswith(f"{self.module}.")


@functools.cache
def known() -> list[Language]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return [language() for language in Language.__subclasses__()]


def named(name: str) -> Language:
    return next(language for language in known() if language.name == name)


def features() -> dict[str, str]:
    """As a worker describes a device."""
    return {one.name: one.package for one in known() if one.name and not one.lack()}


def imported_by(code: str) -> list[Language]:
    """At its top level. An import under `try` or `if` may well be optional."""
    try:
        statements = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    modules = [
        f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for node in statements
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    return [language for language in known() if any(map(language.owns, modules))]


def lack_behind(error: BaseException, trace: TracebackType | None) -> str:
    """The language whose absence caused the error, or nothing."""
    frames = [frame for frame, _ in traceback.walk_tb(trace)]
    for language in known():
        inside = [frame for frame in frames if language.owns(frame.f_globals.get("__name__"))]
        is_sought = isinstance(error, ModuleNotFoundError) and language.owns(error.name)
        if (inside or is_sought) and (lack := language.lack()):
            return lack
        places = {(frame.f_globals["__name__"], frame.f_code.co_name) for frame in inside}
        if (language.module, "<module>") in places:
            return (
                f"{language.name}, since its {language.package} fails on import; install a release "
                f"that suits its PyTorch ({error})"
            )
    return ""


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ImportError:  # Of its parent.
        return False
