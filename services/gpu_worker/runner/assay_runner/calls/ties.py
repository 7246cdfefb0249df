"""Makes a reference's sorts choose otherwise, wherever PyTorch leaves the choice open."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# Another way to compute the keys could order any that are this near otherwise.
_NEAR_IN_ULPS = 4
# Of each function's arguments after the keys: the names, and whether the largest come first.
_SORTS = {
    "topk": (("k", "dim", "largest"), True),
    "sort": (("dim", "descending"), False),
    "argsort": (("dim", "descending"), False),
}


class Otherwise(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        if name not in _SORTS or not args or args[0].dim() == 0 or (kwargs or {}).get("stable"):
            return result
        names, descending = _SORTS[name]
        given = dict(zip(names, args[1:], strict=False)) | (kwargs or {})
        indices = result if name == "argsort" else result.indices
        indices.copy_(
            _others(args[0], indices, given.get("dim", -1), given.get(names[-1], descending))
        )
        return result


def _others(keys: torch.Tensor, chosen: torch.Tensor, dim: int, descending: bool) -> torch.Tensor:
    """At each rank whose key a neighbouring rank has too, another index than the chosen one."""
    values, order = keys.movedim(dim, -1).sort(descending=descending)
    tied = values[..., 1:] == values[..., :-1]
    if keys.is_floating_point():
        limits = torch.finfo(keys.dtype)
        tied = values[..., 1:].isclose(
            values[..., :-1], _NEAR_IN_ULPS * limits.eps, limits.tiny, True
        )
    others = order.clone()
    others[..., 1:] = torch.where(tied, order[..., :-1], others[..., 1:])
    others[..., :-1] = torch.where(tied, order[..., 1:], others[..., :-1])
    count = chosen.shape[dim]
    others, order = (indices[..., :count].movedim(-1, dim) for indices in (others, order))
    return torch.where(others == chosen, order, others)
