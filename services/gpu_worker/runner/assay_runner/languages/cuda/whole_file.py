"""Wraps a candidate that is a whole CUDA file as the Python module that the runner expects."""

import inspect
import re
from typing import Any

from assay_runner import reply

_MODULE = re.compile(r"PYBIND11_MODULE\s*\(\s*(\w+)")
_PYTHON = re.compile(r"^[ \t]*(?:import|from)[ \t]+torch\b", re.MULTILINE)
_FENCED = re.compile(r"^[ \t]*```[^\n]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)

_BUILD = """
import torch
from torch.utils.cpp_extension import load_inline as _load_inline

_extension = _load_inline(
    {name!r}, "", [{code!r}], extra_cuda_cflags=["-O3"], no_implicit_headers=True
)
"""
# The reference holds the weights, and hands them to the function that does the work.
_FOR_A_FUNCTIONAL_TASK = """

class {task}New({task}):
    def forward(self, *args, **kwargs):
        return super().forward(*args, **kwargs, fn=_extension.forward)
"""
_FOR_A_PLAIN_TASK = """

class {task}New(torch.nn.Module):
    def __init__(self, *args, **kwargs):
        super().__init__()

    def forward(self, *args, **kwargs):
        return _extension.forward(*args, **kwargs)
"""


def as_python(candidate: str, reference: str, name: str, task: Any) -> str:
    """Any other candidate is left as it is. `name` is that of `task` in the reference."""
    answer = reply.answer_in(candidate)
    if not _MODULE.search(answer) or _PYTHON.search(answer):
        return candidate
    blocks = [block for block in _FENCED.findall(answer) if _MODULE.search(block)]
    code = (blocks[-1] if blocks else answer).removeprefix("\ufeff")
    module = _MODULE.findall(code)[-1].replace("TORCH_EXTENSION_NAME", "candidate")
    build = _BUILD.format(name=module, code=code)
    if "fn" in inspect.signature(task.forward).parameters:
        return reference + build + _FOR_A_FUNCTIONAL_TASK.format(task=name)
    return build + _FOR_A_PLAIN_TASK.format(task=name)
