"""Gives the kernels' largest errors in bf16 on hard inputs, beside those of fla.

Without a card the kernels run on their CPU model, and need --alone.
"""

import argparse
import functools
import itertools
import math
from collections.abc import Callable
from types import ModuleType

import torch

import assay_gdn
import common
from assay_gdn_check import alike_keys, back_ends, cases, oracle
from gdn_parts import peers

_LIMIT = 5e-2
# By the name of each output and gradient.
Errors = dict[str, float]


def _strong_decay(member: str, seed: int) -> cases.Case:
    case = cases.draw(member, tokens=256, seed=seed)
    case.inputs["g"].uniform_(-20, 0, generator=torch.Generator().manual_seed(seed))
    return case


def _large_gradient(member: str, seed: int) -> cases.Case:
    case = cases.draw(member, tokens=256, seed=seed)
    case.d_o *= 1e20
    return case


_INPUTS: dict[str, Callable[..., cases.Case]] = {
    f"{kind.__name__}_{beta}": functools.partial(kind, beta=beta)
    for kind in (alike_keys.one_key, alike_keys.correlated_keys)
    for beta in (0.99, 1.9)
} | {
    "strong_decay": _strong_decay,
    "large_gradient": _large_gradient,
    "empty_sequence": functools.partial(cases.draw, tokens=200, offsets=[0, 70, 70, 200]),
    "tokens_in_none": functools.partial(cases.draw, tokens=200, offsets=[0, 70, 150]),
    "1900_tokens": functools.partial(cases.draw, tokens=1900),
}


def _largest_errors(member: str, kind: str, options: argparse.Namespace) -> list[Errors]:
    """Ours, and then fla's unless it is left out."""
    torch.set_num_threads(1)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    packages: list[ModuleType] = [assay_gdn]
    if device == "cpu":
        back_ends.use_cpu_model()
    elif not options.alone:
        packages.append(peers.fla_for(member, options.time_refused))
        peers.leave_fla_untuned()
    largest: list[Errors] = [{} for _ in packages]
    for seed in range(options.seeds):
        case = _INPUTS[kind](member, seed=seed).to(device)
        truth = oracle.quick_truth(case)
        for own, package in zip(largest, packages, strict=True):
            results = case.results(functools.partial(cases.Case.call, package=package))
            errors = oracle.errors(results, truth)
            own |= {name: max(size, own.get(name, 0)) for name, size in errors.items()}
    return largest


def misses(ours: Errors, flas: Errors) -> list[str]:
    over = [f"{name} is off by {size:.1e}" for name, size in ours.items() if size >= _LIMIT]
    return over + [
        f"{name} is off by {size:.2e}, and fla's by {flas[name]:.2e}"
        for name, size in ours.items()
        if size > flas.get(name, math.inf)
    ]


def judge(options: argparse.Namespace) -> list[str]:
    members = [member for member in options.members if member in cases.DELTA_MEMBERS]
    if not members:
        raise common.InputError(f"errors are judged for {', '.join(cases.DELTA_MEMBERS)}")
    if not (options.alone or torch.cuda.is_available()):
        raise common.InputError("fla needs a CUDA device; see --alone")
    runs = list(itertools.product(members, _INPUTS))
    with peers.processes(peers.CORES) as pool:
        work = [pool.submit(_largest_errors, member, kind, options) for member, kind in runs]
    rows, missed = [["Member", "Input", "Ours", "fla"]], []
    for (member, kind), done in zip(runs, work, strict=True):
        ours, flas, *_ = *done.result(), {}
        worst = (max(side, key=side.__getitem__, default="") for side in (ours, flas))
        cells = (
            name and f"{side[name]:.1e} {name}"
            for name, side in zip(worst, (ours, flas), strict=True)
        )
        rows.append([member, kind, *cells])
        missed += [f"{member}, {kind}: {miss}" for miss in misses(ours, flas)]
    common.print_table(rows)
    return missed
