"""The references of reference/, and the distance from them."""

import functools
import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from assay_gdn_check.cases import Case

LIMITS = {torch.float16: 5e-3, torch.bfloat16: 8e-3}


@functools.cache
def references() -> Any:
    torch.ops.load_library(Path(__file__).with_name("libassay_gdn_reference.so"))
    return torch.ops.assay_gdn_reference


def run_reference(operator: Any, case: Case) -> tuple[Tensor, Tensor]:
    inputs = case.inputs
    o, state = operator(
        *(inputs[name] for name in "qkv"),
        inputs.get("g"),
        *(inputs.get(name, inputs.get("beta")) for name in "bw"),
        inputs.get("initial_state"),
        [] if case.cu_seqlens is None else case.cu_seqlens.tolist(),
        inputs["q"].shape[-1] ** -0.5,
        case.normalize,
    )
    return o, state


def truth(case: Case) -> dict[str, Tensor]:
    return case.results(functools.partial(run_reference, references().oracle), torch.float64)


def quick_truth(case: Case) -> dict[str, Tensor]:
    """For a long case it is the chunked form, which the tests hold to the oracle."""
    if case.d_o.shape[1] < 1000:
        return truth(case)
    return case.results(functools.partial(run_reference, references().chunked), torch.float64)


def errors(results: dict[str, Tensor], expected: dict[str, Tensor]) -> dict[str, float]:
    """Each relative RMS error. It is infinite for a NaN, and for anything in place of zeros."""

    def error(name: str) -> float:
        distance = float((results[name].double() - expected[name]).norm())
        size = float(expected[name].norm())
        if distance == 0:
            return 0
        return distance / size if size > 0 and math.isfinite(distance) else math.inf

    return {name: error(name) for name in expected}
