"""Trains the linear-attention layer of transformers' Qwen3-Next, unchanged, on fla and on us."""

import argparse
import copy
import functools
import importlib
import os
import statistics
import time
from typing import NamedTuple

import torch
from torch import Tensor

import common
from gdn_parts import peers, speed

_BATCH, _TOKENS = 2, 8192
_STEPS = 40
# Of the loss, at each step.
_MOST_APART = 0.01


class Run(NamedTuple):
    losses: list[float]
    milliseconds: float
    is_ours: bool


def _train(layer: torch.nn.Module, hidden: Tensor) -> Run:
    """To repeat the token before, with fp32 weights under autocast."""
    optimizer = torch.optim.AdamW(layer.parameters(), lr=1e-3, fused=True)
    target = hidden.roll(1, 1)

    def step() -> float:
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.mse_loss(layer(hidden), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    losses, times = [], []
    for _ in range(_STEPS):
        start = time.perf_counter()
        losses.append(step())
        times.append((time.perf_counter() - start) * 1e3)
    return Run(losses, statistics.median(times), "ReversePass" in speed.device_time(step, 1))


def misses(flas: Run, ours: Run) -> list[str]:
    pairs = zip(ours.losses, flas.losses, strict=True)
    complaints = {
        "the back end's switch did not choose the kernels": flas.is_ours or not ours.is_ours,
        "the loss did not fall by a tenth": not ours.losses[-1] < 0.9 * ours.losses[0],
        "the losses drift apart": not all(abs(a - b) <= _MOST_APART * b for a, b in pairs),
    }
    return [complaint for complaint, holds in complaints.items() if holds]


def judge(options: argparse.Namespace) -> list[str]:
    peers.fla_for("gdn", options.time_refused)
    importlib.import_module("assay_gdn.fla")
    model = peers.imported("transformers.models.qwen3_next.modeling_qwen3_next", "transformers")
    config = model.Qwen3NextConfig()
    if not options.cached:
        shape = _BATCH, 256, config.linear_num_value_heads
        form = speed.Form(normalize=True)
        warm_up = functools.partial(speed.warm_up, "gdn", shape, form, options.time_refused)
        peers.fill_caches([warm_up], [])
    peers.tune_fla_afresh()
    torch.manual_seed(0)
    layer = model.Qwen3NextGatedDeltaNet(config, 0).cuda()
    hidden = torch.randn(_BATCH, _TOKENS, config.hidden_size, device="cuda")
    runs = {}
    for name, switch in ("fla", "0"), ("ours", "1"):
        os.environ["FLA_ASSAY_GDN"] = switch
        runs[name] = _train(copy.deepcopy(layer), hidden)
    rows = [
        [name, f"{run.milliseconds:.2f}", f"{run.losses[0]:.4f} to {run.losses[-1]:.4f}"]
        for name, run in runs.items()
    ]
    common.print_table([[f"{_BATCH} x {_TOKENS} tokens", "Step, ms", "Loss"], *rows])
    return misses(*runs.values())
