"""Writes live objects as a pair in KernelBench's form."""

import base64
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from .._batch import Pair
from .._errors import InputError
from .._submission import MAX_SOURCE_BYTES
from .packages import InPlace, Sent, Shelved, site_folders
from .pickler import Pickler
from .present import PresentPickler

_LONGEST_ID = 60
_TASK = "Model, get_inputs, CONTRACT = _functions.task(bundle)\nget_init_inputs = list\n"
_CANDIDATE = "ModelNew = _functions.candidate(bundle)\n"
# The runner looks for these in a text, and cannot see into the archive.
_TELLING = re.compile(
    rb"[Ss]tream|def triton_\w+|from \S+\.triton_heuristics import"
    rb"|T\.dynamic|T\.symbolic|static_shapes=False|from_dlpack|mark_\w+_dynamic"
)
_ONLY_A_COPY = "Part of the kernel has no file, as in a notebook, so that part is the audit's copy."


class Sides:
    """An audit's two sides. Without a `shelf` they are for a service on another machine."""

    def __init__(
        self,
        kernel: Callable[..., Any],
        reference: Callable[..., Any],
        inputs: Callable[[], Any],
        contract: Mapping[str, Any] | None,
        shelf: Path | None,
    ) -> None:
        for name, value in (("kernel", kernel), ("reference", reference), ("inputs", inputs)):
            if not callable(value):
                raise InputError(f"{name} must be something to call, not a {type(value).__name__}")
        if not isinstance(contract, Mapping | None):
            raise InputError(f"contract must be a dict, not {type(contract).__name__}")
        self._kernel, self._task = kernel, (reference, inputs, dict(contract or {}))
        self._of_kernel, self._of_task = of_kernel, of_task = [
            Pickler(Shelved(shelf, is_kernel=one) if shelf else Sent(is_kernel=one))
            for one in (True, False)
        ]
        candidate = _bounded_text("the kernel", (kernel,), of_kernel)
        text = _bounded_text("the reference or inputs", self._task, of_task)
        weights = (weight for module in of_task.modules for weight in module.parameters(False))
        if not of_kernel.modules and _addresses(of_kernel.tensors) & _addresses(weights):
            raise InputError(
                "the kernel holds a weight of the reference's without its module, and would not "
                "see the audit change it; read it from the module in each call, as in "
                "`layer.weight`"
            )
        self.pair = Pair(_name_of(kernel)[:_LONGEST_ID], text + _TASK, candidate + _CANDIDATE)

    def for_a_script(self) -> tuple[str, str]:
        """The task and the candidate. They name this machine's files, and are never sent."""
        of_task, of_kernel = (
            Pickler(InPlace(self._of_task.packages)),
            PresentPickler(self._of_kernel),
        )
        folders = [os.path.abspath(folder) for folder in sys.path if folder not in site_folders()]
        task = f"import sys\nsys.path += {folders!r}\n" + _text(self._task, of_task) + _TASK
        candidate = _text((self._kernel,), of_kernel) + _CANDIDATE
        if of_kernel.has_copies:
            candidate = f"print({_ONLY_A_COPY!r})\n{candidate}"
        return task, candidate


def _addresses(tensors: Iterable[Any]) -> set[int]:
    return {one.data_ptr() for one in tensors if str(one.layout) == "torch.strided"} - {0}


def _text(value: tuple[Any, ...], pickler: Pickler) -> str:
    packages = pickler.packages
    packages.files[".pickle"] = pickler.pickled(value)
    arguments = (base64.b64encode(packages.archive()), packages.links, packages.left)
    linked = (Path(path) for path in packages.links.values() if path.endswith(".py"))
    sources = (*packages.files.values(), *map(Path.read_bytes, linked))
    words = sorted({word for source in sources for word in _TELLING.findall(source)})
    imports = "".join(f"import {language}\n" for language in sorted(packages.languages))
    # What both sides make depends on it.
    if (torch := sys.modules.get("torch")) and torch.get_default_dtype() != torch.float32:
        imports += f"import torch\ntorch.set_default_dtype({torch.get_default_dtype()})\n"
    return (
        f"# Its files mention {words}.\n{imports}from assay_formats import _functions\n\n"
        f"bundle = _functions.Bundle(__name__, *{arguments!r})\n"
    )


def _bounded_text(side: str, value: tuple[Any, ...], pickler: Pickler) -> str:
    try:
        text = _text(value, pickler)
    except (InputError, OSError) as error:
        raise InputError(f"{side}: {error}") from error
    if (size := len(text.encode()) + len(_TASK)) > MAX_SOURCE_BYTES:
        files = pickler.packages.files
        largest = max(files, key=lambda name: len(files[name]))
        raise InputError(
            f"{side}: with all that it uses it has {size} bytes, and the limit is "
            f"{MAX_SOURCE_BYTES}; the largest part is "
            + ("the tensors and other values" if largest == ".pickle" else largest)
        )
    return text


def _name_of(kernel: Any) -> str:
    kernel = getattr(kernel, "func", None) or getattr(kernel, "_init_fn", kernel)
    if isinstance(getattr(kernel, "__self__", None), type):
        kernel = kernel.__self__
    return str(getattr(kernel, "__name__", type(kernel).__name__))
