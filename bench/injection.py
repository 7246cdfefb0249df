"""Adds an error of a known size to a module's results. The sweep appends this text to a candidate,
so it binds as few names as it can."""

import typing as _typing

import torch


def with_injected_error(
    forward: _typing.Callable[..., _typing.Any], size: float, only_on_subnormals: bool
) -> _typing.Callable[..., _typing.Any]:
    def is_floating(value: object) -> bool:
        return isinstance(value, torch.Tensor) and value.is_floating_point() and value.numel() > 0

    def holds_subnormals(value: _typing.Any) -> bool:
        if isinstance(value, list | tuple):
            return any(map(holds_subnormals, value))
        return is_floating(value) and bool(
            ((value != 0) & (value.abs() < torch.finfo(value.dtype).tiny)).any()
        )

    def perturbed(tensor: torch.Tensor) -> torch.Tensor:
        values = tensor.detach().double()
        magnitudes = values.nan_to_num(0.0, 0.0, 0.0).abs()
        rows = (
            magnitudes.amax(tuple(range(1, values.dim())), True) if values.dim() > 1 else magnitudes
        )
        # A faint row is judged on its own scale.
        scale = torch.where(rows < rows.max() / 256, rows, rows.max())
        # The signs follow from the position alone, so that every call and layout gets the same.
        positions = torch.arange(values.numel(), device=values.device).view(values.shape)
        error = (positions * 40503 % 65521 % 2 * 2 - 1) * (size * scale)
        error = torch.where((values + error).abs() > torch.finfo(tensor.dtype).max, -error, error)
        return (tensor.double() + error).to(tensor.dtype)

    def injected(output: _typing.Any) -> _typing.Any:
        if isinstance(output, dict):
            return {key: injected(value) for key, value in output.items()}
        if isinstance(output, list | tuple):
            return (list if isinstance(output, list) else tuple)(map(injected, output))
        if not is_floating(output):
            return output
        result = perturbed(output)
        if result.requires_grad:
            result.register_hook(perturbed)
        return result

    def wrapper(*args: _typing.Any, **kwargs: _typing.Any) -> _typing.Any:
        applies = not only_on_subnormals or holds_subnormals([*args, *kwargs.values()])
        output = forward(*args, **kwargs)
        return injected(output) if applies else output

    return wrapper
