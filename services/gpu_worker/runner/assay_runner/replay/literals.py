"""Python source for values. Whatever text they hold stays text."""

import ast
import base64
import zlib

import torch

# Larger tensors are packed.
_MOST_ELEMENTS_SPELT = 64


def of_source(code: str) -> str:
    """As it was written, where quotes allow that."""
    for quotes in ("'''", '"""'):
        literal = f"r{quotes}{code}{quotes}"
        if quotes in code or not code.replace("\n", "").replace("\t", "").isprintable():
            continue
        try:
            if ast.literal_eval(literal) == code:
                return literal
        except SyntaxError:
            continue
    return repr(code)


def of_value(value: object) -> str:
    """It may use the names `torch`, `unpacked`, `nan` and `inf`."""
    match value:
        case torch.Tensor():
            return _of_tensor(value.detach())
        case list():
            return f"[{', '.join(map(of_value, value))}]"
        case tuple():
            return f"({', '.join(map(of_value, value))}{',' * (len(value) == 1)})"
        case dict():
            return f"{{{', '.join(f'{key!r}: {of_value(item)}' for key, item in value.items())}}}"
    return repr(value)


def _of_tensor(tensor: torch.Tensor) -> str:
    shape = list(tensor.shape)
    if not tensor.is_contiguous():
        reach = sum((size - 1) * step for size, step in zip(shape, tensor.stride(), strict=True))
        span = _of_tensor(tensor.as_strided((reach + 1,), (1,)))
        return f"{span}.as_strided({shape}, {list(tensor.stride())})"
    if tensor.numel() == 0:
        return f"torch.empty({shape}, dtype={tensor.dtype})"
    if tensor.numel() <= _MOST_ELEMENTS_SPELT and not tensor.is_complex():
        return f"torch.tensor({tensor.tolist()!r}, dtype={tensor.dtype})"
    data = tensor.cpu().flatten().view(torch.uint8).numpy().tobytes()
    return (
        f"unpacked({tensor.dtype}, {shape}, {base64.b85encode(zlib.compress(data, 1)).decode()!r})"
    )
