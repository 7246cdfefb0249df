"""Casts modules and tensors to another floating dtype, as a user would."""

import torch

BY_NAME = {"": None, "fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_CASTING_METHODS = {
    torch.float64: "double",
    torch.float32: "float",
    torch.float16: "half",
    torch.bfloat16: "bfloat16",
}


def cast_module(module: torch.nn.Module, dtype: torch.dtype) -> None:
    """Plain attributes stay as they are, unless the module casts them itself."""
    if type(module).to is torch.nn.Module.to:
        # PyTorch's `to` would discard the imaginary part of complex weights.
        getattr(module, _CASTING_METHODS[dtype])()
    else:
        module.to(dtype=dtype)


def cast_floating(tensors: list[torch.Tensor], dtype: torch.dtype | None) -> list[torch.Tensor]:
    return [one.to(dtype) if dtype and one.is_floating_point() else one for one in tensors]
