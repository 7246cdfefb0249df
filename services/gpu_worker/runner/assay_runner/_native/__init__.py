"""Gives way to the extension that was built for this PyTorch, from the folder torch-VERSION.

LibTorch's C++ ABI changes with each minor release, and its stable one has no operator callbacks.
"""

import importlib.machinery
import importlib.util
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import NoReturn

_HERE = Path(__file__).parent


def _refuse(reason: str) -> NoReturn:
    """The daemon passes on this line alone."""
    sys.exit(f"refused: {reason}")


def _load() -> ModuleType:
    if lacking := [
        one for one in ("torch", "triton", "numpy") if not importlib.util.find_spec(one)
    ]:
        _refuse(f"{sys.executable} lacks {' and '.join(lacking)}, which kernels need to run")
    import torch

    # Patch releases share a module. A nightly or a vendor's pre-release needs its own.
    series = re.sub(r"^(\d+\.\d+)\.\d+(\+.*)?$", r"\1", torch.__version__)
    specs = {
        folder.name.removeprefix("torch-"): spec
        for folder in _HERE.glob("torch-*")
        if (spec := importlib.machinery.PathFinder.find_spec(__name__, [str(folder)]))
    }
    if not specs:
        python = "{}.{}".format(*sys.version_info)
        _refuse(f"this Kernel Assay was not built for Python {python}, which {sys.executable} is")
    if series not in specs:
        built = ", ".join(sorted(specs, key=lambda name: [*map(int, re.findall(r"\d+", name))]))
        _refuse(
            f"this Kernel Assay was built for PyTorch {built}, "
            f"but {sys.executable} has {torch.__version__}"
        )
    module = importlib.util.module_from_spec(specs[series])
    specs[series].loader.exec_module(module)
    return module


sys.modules[__name__] = _load()
