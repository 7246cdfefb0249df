"""Writes shorter copies of the few PyTorch headers that bring in most of the others.

Nearly all of a small extension's build goes on parsing some three thousand operators, the whole C++
front end and the interpreter's values. Only whole declarations are left out, never a definition
alone, so code that needs one fails to compile, and not later when it is loaded.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import torch

FLAG = "-DAT_PER_OPERATOR_HEADERS"
USUAL_FOLDER = Path(torch.__file__).parent / "include"

_OPERATOR = re.compile(r"^#include <ATen/ops/(\w+)\.h>\n", re.MULTILINE)
_FACTORY = re.compile(r"^inline at::Tensor (\w+)\([^\n]*\{\n(?:  [^\n]*\n)+\}\n", re.MULTILINE)
_VARIANT = re.compile(r"(_symint)?(_outf?|_)?$")
# What the hand-written parts of the shortened headers call.
_ALWAYS_USED = frozenset(("from_blob", "std", "std_mean", "tensor", "var", "var_mean"))
# Without the first two, an `#if` would take its other branch in silence. The third has overloads.
_KEPT_OF_ALL = ("ATen/Config", "torch/version", "math", "torch/cuda", "torch/types")
_USES_PYTHON = re.compile(r"pybind11|PYBIND11|\bpy::|\bPy[A-Z_]")
_BINDINGS = "#include <torch/csrc/Exceptions.h>\n#include <torch/csrc/utils/pybind.h>\n"

# ATen's lists hold IValues, whose header is half of what is left to parse.
_NAMES_LISTS = re.compile(r"\bIValue\b|ListRef\b|\b(?:List|Dict)\s*<|\bindexing\b|_wrap_dim")
_BRINGS_LISTS = re.compile(
    r"^#include <ATen/(?:core/(?:ivalue|jit_type|IListRef)|TensorIndexing|NamedTensorUtils)\.h>\n"
    r"|^inline [^\n]*ITensorListRef[^\n]*\{\n(?:  [^\n]*\n)+\}\n",
    re.MULTILINE,
)
_HEADERS_WITH_LISTS = ("ATen/ATen.h", "ATen/DeviceGuard.h", "torch/csrc/autograd/variable.h")
_CAME_WITH_LISTS = "#include <c10/util/Logging.h>\n#include <ATen/ExpandUtils.h>\n"


def write(folder: Path, sources: dict[Path, str]) -> None:
    used = _ALWAYS_USED | _operators_found(r"\w+", sources.values())
    factories = "torch/csrc/autograd/generated/variable_factories.h"
    headers = {
        "ATen/Functions.h": _with_only(used, "ATen/Functions.h"),
        "ATen/NativeFunctions.h": "",
        factories: _with_only(used, factories),
        "torch/all.h": "".join(f"#include <{name}.h>\n" for name in _KEPT_OF_ALL),
        "torch/library.h": "",
        "torch/python.h": _BINDINGS
        if cuda_has_bindings(sources)
        else f"#ifndef __CUDACC__\n{_BINDINGS}#endif\n",
    }
    with_lists = _uses_lists("\n".join(sources.values()))
    for name in _HEADERS_WITH_LISTS:
        text = (USUAL_FOLDER / name).read_text()
        headers[name] = text if with_lists else _BRINGS_LISTS.sub("", text)
    headers["ATen/ATen.h"] += _CAME_WITH_LISTS
    for name, text in headers.items():
        path = folder / name
        # Written again, it would make a new process build everything again.
        if not path.exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


def cuda_has_bindings(sources: dict[Path, str]) -> bool:
    return any(_USES_PYTHON.search(text) for path, text in sources.items() if path.suffix == ".cu")


def _operators_found(pattern: str, texts: Iterable[str]) -> set[str]:
    words = {word for text in texts for word in re.findall(pattern, text)}
    return words | {_VARIANT.sub("", word, count=1) for word in words}


def _with_only(operators: frozenset[str], header: str) -> str:
    def keep_if_used(found: re.Match[str]) -> str:
        return found[0] if found[1].removesuffix("_symint") in operators else ""

    return _FACTORY.sub(
        keep_if_used, _OPERATOR.sub(keep_if_used, (USUAL_FOLDER / header).read_text())
    )


def _uses_lists(source: str) -> bool:
    called = _operators_found(r"\b(\w+)\s*\(", [source])
    schemas = (USUAL_FOLDER / "ATen/ops").glob("*_ops.h")
    texts = [
        source,
        *(one.read_text() for one in schemas if one.stem.removesuffix("_ops") in called),
    ]
    return any(map(_NAMES_LISTS.search, texts))
