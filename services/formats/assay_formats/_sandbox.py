"""What formats share in the sandboxes."""

from __future__ import annotations

import importlib
import math
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

# The runner takes the code in folders of these names for submitted code.
TASK_FOLDER = "assay_task"
CANDIDATE_FOLDER = "assay_candidate"


def write_files(files: dict[str, str], folder_name: str) -> Path:
    """The folder lies beside the file of the module that has its name."""
    folder = Path(getattr(sys.modules.get(folder_name), "__file__", "text")).absolute()
    folder = folder.with_name(folder_name)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def import_file(files: dict[str, str], name: str, folder_name: str) -> ModuleType:
    """The files may import each other. They run anew, since a judge loads its task for each job."""
    folder = str(write_files(files, folder_name))
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    for file in files:
        if file.endswith(".py"):
            sys.modules.pop(_module_name(file), None)
    importlib.invalidate_caches()
    return importlib.import_module(_module_name(name))


def finiteness(drawn: torch.Tensor) -> dict[str, object]:
    """The fields of a contract that allow NaN and the infinities only where the task draws them."""
    packed = "float4" in str(drawn.dtype)  # It has no such values, and cannot be cast.
    if packed or bool((drawn.float() if drawn.itemsize == 1 else drawn).isfinite().all()):
        return {"finite": True}
    return {"finite": False, "domain": "as_drawn"}


def as_drawn(value: object) -> dict[str, object]:
    """Fixes a number. Other values have no fields, since the runner never varies them."""
    return {"domain": "as_drawn"} if isinstance(value, int | float) and math.isfinite(value) else {}


def unsupported(cause: str) -> Exception:
    """Says that this machine cannot run the code, which may be right."""
    from assay_runner.faults import UnsupportedError

    return UnsupportedError(cause)


def lacking(what: str) -> Exception:
    """The same for something to install or to send, which earns a candidate no masked reward."""
    from assay_runner.faults import LACKS

    return unsupported(LACKS + what)


def _module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
