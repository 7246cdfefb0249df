"""Writes live objects as a pair in KernelBench's form."""

import base64
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from .._batch import Pair
from .._errors import InputError
from .._submission import MAX_SOURCE_BYTES
from .packages import Sent, Shelved
from .pickler import Pickler

_LONGEST_ID = 60
_TASK = "Model, get_inputs, CONTRACT = _functions.task(bundle)\nget_init_inputs = list\n"
_CANDIDATE = "ModelNew = _functions.candidate(bundle)\n"
# The runner looks for these in a text, and cannot see into the archive.
_TELLING = re.compile(rb"[Ss]tream|def triton_\w+|from \S+\.triton_heuristics import")


def pair_of(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    inputs: Callable[[], Any],
    contract: Mapping[str, Any] | None,
    shelf: Path | None,
) -> Pair:
    for name, value in (("kernel", kernel), ("reference", reference), ("inputs", inputs)):
        if not callable(value):
            raise InputError(f"{name} must be something to call, not a {type(value).__name__}")
    if not isinstance(contract, Mapping | None):
        raise InputError(f"contract must be a dict, not {type(contract).__name__}")
    of_kernel, of_task = (
        Pickler(Shelved(shelf, is_kernel=one) if shelf else Sent(is_kernel=one))
        for one in (True, False)
    )
    candidate = _text("the kernel", (kernel,), of_kernel)
    text = _text("the reference or inputs", (reference, inputs, dict(contract or {})), of_task)
    weights = (weight for module in of_task.modules for weight in module.parameters(False))
    if not of_kernel.modules and _addresses(of_kernel.tensors) & _addresses(weights):
        raise InputError(
            "the kernel holds a weight of the reference's without its module, and would not see "
            "the audit change it; read it from the module in each call, as in `layer.weight`"
        )
    return Pair(_name_of(kernel)[:_LONGEST_ID], text + _TASK, candidate + _CANDIDATE)


def _addresses(tensors: Iterable[Any]) -> set[int]:
    return {one.data_ptr() for one in tensors if str(one.layout) == "torch.strided"} - {0}


def _text(side: str, value: object, pickler: Pickler) -> str:
    packages = pickler.packages
    try:
        packages.files[".pickle"] = pickler.pickled(value)
        archive = packages.archive()
    except (InputError, OSError) as error:
        raise InputError(f"{side}: {error}") from error
    linked = (Path(path) for path in packages.links.values() if path.endswith(".py"))
    sources = (*packages.files.values(), *map(Path.read_bytes, linked))
    words = sorted({word for source in sources for word in _TELLING.findall(source)})
    arguments = (base64.b64encode(archive), packages.links, packages.left)
    text = (
        f"# Its files mention {words}.\nfrom assay_formats import _functions\n\n"
        f"bundle = _functions.Bundle(__name__, *{arguments!r})\n"
    )
    if (size := len(text.encode()) + len(_TASK)) > MAX_SOURCE_BYTES:
        largest = max(packages.files, key=lambda name: len(packages.files[name]))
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
