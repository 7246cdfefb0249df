"""What the runner knows of each way to write a kernel. Each module here has one Language.

The driver sees every launch, so a language without a module still gets every check on a GPU.
"""

import functools
import importlib
import pkgutil
from typing import Any


class Language:
    def install(self) -> None:
        """Once, in the process that sandboxes are forked from. It must not initialise CUDA."""

    def open(self, on_gpu: bool, timed: bool) -> None:
        """Once in each sandbox. Timed code must run as it would for its user."""

    def as_python(self, candidate: str, reference: str, name: str, task: Any) -> str:
        """Wraps a candidate that is not Python. `name` is that of `task` in the reference."""
        return candidate

    def before_loading(self, code: str) -> None:
        """Before the top level of a task or a candidate runs."""

    def forget_tuning(self) -> None:
        """The next call is to use another of each autotuner's configurations."""

    def ptx_of(self, function: int, symbol: str) -> list[str]:
        """Each module that may be the one that holds a launched kernel, by the driver's handle."""
        return []

    def is_generated(self, kernel: str, code: str) -> bool:
        """Whether a launched kernel was written for the code as it ran, and so is not its own."""
        return False


@functools.cache
def known() -> list[Language]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return [language() for language in Language.__subclasses__()]
