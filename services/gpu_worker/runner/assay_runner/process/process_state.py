"""Tells whether a task has changed what the next run of its code would meet in this process."""

import builtins

import torch

_NAMESPACES = (builtins, torch, torch.nn, torch.nn.functional, torch.nn.Module, torch.Tensor)


def libraries_may_use_tf32() -> bool:
    try:
        return bool(torch.backends.cuda.matmul.allow_tf32 or torch.backends.cudnn.allow_tf32)
    except RuntimeError:  # These raise once `fp32_precision` has been set to differ from them.
        return True


def _settings() -> tuple[object, ...]:
    return (
        torch.get_default_dtype(),
        torch.get_default_device(),
        torch.are_deterministic_algorithms_enabled(),
        torch.backends.cudnn.enabled,
        torch.backends.cudnn.benchmark,
        torch.backends.cudnn.deterministic,
        libraries_may_use_tf32(),
    )


class Snapshot:
    def __init__(self) -> None:
        self._settings = _settings()
        self._members = [(space, dict(vars(space))) for space in _NAMESPACES]

    def still_holds(self) -> bool:
        """New names do not count, since PyTorch imports parts of itself on demand."""
        return _settings() == self._settings and all(
            vars(space).get(name) is member
            for space, members in self._members
            for name, member in members.items()
        )
