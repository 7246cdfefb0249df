"""Inputs under which the delta rule magnifies every rounding. A `beta` of None stays as drawn."""

from typing import Any

from assay_gdn_check.cases import Case, draw


def _with_beta(case: Case, beta: float | None) -> Case:
    if beta is not None:
        for name in {"beta", "b", "w"} & set(case.inputs):
            case.inputs[name].fill_(beta)
    return case


def one_key(member: str, beta: float | None, **options: Any) -> Case:
    case = draw(member, tokens=256, **options)
    case.inputs["k"][:] = case.inputs["k"][:, :1].clone()
    case.inputs["g"].zero_()
    return _with_beta(case, beta)


def correlated_keys(member: str, beta: float | None, **options: Any) -> Case:
    case = draw(member, tokens=8192, keys=64, values=32, **options)
    case.inputs["k"] = case.inputs["k"][:, :1] + case.inputs["k"] / 10
    case.inputs["g"] /= 100
    return _with_beta(case, beta)
