"""Importing this makes our kernels a back end of fla 0.6, which keeps the calls that we refuse.

fla lets a back end take `chunk_gated_delta_rule` and `chunk_kda`. FLA_ASSAY_GDN=0 turns ours off.
"""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from fla import ops
from fla.backends import BaseBackend, register

import assay_gdn
from assay_gdn import _library, _options


class _BackEnd(BaseBackend):  # type: ignore[misc]
    backend_type = "assay_gdn"
    env_var = "FLA_ASSAY_GDN"
    # Ahead of FlashQLA's, which is on whenever it is installed.
    priority = 2


def _refusal(given: dict[str, Any]) -> str | None:
    """fla takes an exception, such as for a card that we have no kernels for, as a refusal too."""
    q, k, v = (given[name] for name in "qkv")
    _library.library_for(q.device)
    if q.dtype not in (torch.bfloat16, torch.float16) or not q.dtype == k.dtype == v.dtype:
        return "q, k and v must all be bf16 or fp16"
    if q.shape[-1] > _library.MOST_KEY_CHANNELS:
        return f"K is over {_library.MOST_KEY_CHANNELS}"
    if given.get("return_intermediate_states"):
        return "it does not return intermediate states"
    if getattr(given.get("cp_context"), "pre_num_ranks_dev", None) is not None:
        return "the cp_context is for CUDA graphs"
    if unknown := given.get("kwargs", {}).keys() - _options.KEYWORDS:
        return f"it does not know {', '.join(sorted(unknown))}"
    return None


def _offer(function: Callable[..., Any]) -> None:
    signature = inspect.signature(function)

    def verify(*args: Any, **kwargs: Any) -> tuple[bool, str | None]:
        refusal = _refusal(signature.bind(*args, **kwargs).arguments)
        return refusal is None, refusal

    register(getattr(ops, function.__name__), backend=_BackEnd, verifier=verify)(function)


_offer(assay_gdn.chunk_gated_delta_rule)
_offer(assay_gdn.chunk_kda)
