"""Which kernels this build would run on a device."""

from pathlib import Path

import torch

from assay_gdn import _library

_CPU_MODEL = Path(__file__).with_name("libassay_gdn_cpu_sm100.so")


def features(card: int | None) -> dict[str, str]:
    """As a worker describes that card, or the CPU."""
    if card is None:
        return {"gdn_kernels": "cpu_model"} if _CPU_MODEL.exists() else {}
    name = _library.target_for(*torch.cuda.get_device_capability(card))
    return {"gdn_kernels": name} if name and _library.PATH.exists() else {}


def use_cpu_model() -> None:
    """For the rest of this process."""
    model = _library.Library(_CPU_MODEL)
    vars(_library)["library_for"] = lambda _device: model
