"""Trains a small model of each member on associative recall, through our kernels and the reference.

A sequence lists keys with their values, and then the keys again in another order. The answers lie a
chunk after the list, so they are learnt only through the state and its gradient. Both runs start
from the same weights and see the same batches.
"""

import argparse
import functools
import json
import math
import statistics
import sys
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

import assay_gdn
from assay_gdn_check import back_ends, cases, oracle

SYMBOLS = 64
PAIRS = 32
WIDTH = 64
LAST_STEPS = 20
# Of the loss at chance.
MOST_GAP = 0.02
MOST_LOSS = 0.1


def draw_batch(size: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    def orders(count: int) -> Tensor:
        return torch.rand(size, count, generator=generator).argsort()

    keys = orders(SYMBOLS)[:, :PAIRS]
    values = torch.randint(SYMBOLS, (size, PAIRS), generator=generator)
    asked = orders(PAIRS)
    listed = torch.stack([keys, SYMBOLS + values], -1).flatten(1)
    return torch.cat([listed, keys.gather(1, asked)], 1), values.gather(1, asked)


class Model(nn.Module):
    def __init__(self, member: str, run: cases.Run) -> None:
        super().__init__()
        self.member, self.run = member, run
        self.embed = nn.Embedding(2 * SYMBOLS, WIDTH)
        axes = dict.fromkeys("qkv", "K") | cases.MEMBERS[member].gates
        # Each sees a token and the one before, which ties a value to its key.
        self.project = nn.ModuleDict(
            {name: nn.Linear(2 * WIDTH, WIDTH if axis else 1) for name, axis in axes.items()}
        )
        self.read = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, SYMBOLS))

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embed(tokens)
        x = torch.cat([x, functional.pad(x, (0, 0, 1, -1))], -1)
        inputs = {}
        for name, layer in self.project.items():
            y = layer(x)
            y = y if y.shape[-1] == 1 else y[:, :, None]
            if name == "g":
                inputs[name] = functional.logsigmoid(y + 5)
            elif name in ("q", "k"):
                inputs[name] = functional.normalize(y, dim=-1).bfloat16()
            else:
                inputs[name] = (y if name == "v" else y.sigmoid()).bfloat16()
        o, _ = self.run(cases.Case(self.member, inputs, x, None, None, normalize=False))
        logits: Tensor = self.read(o[:, -PAIRS:, 0].float())
        return logits


def train(member: str, run: cases.Run, options: argparse.Namespace) -> list[float]:
    torch.manual_seed(options.seed)
    model = Model(member, run).to(options.device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    generator = torch.Generator().manual_seed(options.seed)
    losses = []
    for _ in range(options.steps):
        tokens, answers = (x.to(options.device) for x in draw_batch(options.batch, generator))
        loss = functional.cross_entropy(model(tokens).flatten(0, 1), answers.flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def complaint(ours: float, theirs: float) -> str:
    """About the final losses. Two runs that both learnt nothing would agree too."""
    chance = math.log(SYMBOLS)
    if not abs(ours - theirs) <= MOST_GAP * chance:
        return "APART"
    return "NOT LEARNT" if ours > MOST_LOSS * chance else ""


def plot(curves: dict[str, dict[str, list[float]]], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5.5), layout="constrained")
    grid = figure.subplots(2, 3, sharex=True, sharey=True, squeeze=False)
    for axes, (member, runs) in zip(grid.flat, curves.items(), strict=False):
        axes.plot(runs["reference"], color="0.7", linewidth=3, label="fp32 reference")
        axes.plot(runs["kernels"], color="tab:blue", linewidth=1, label="bf16 kernels")
        axes.set(title=member, yscale="log")
    grid[0, 0].legend()
    figure.suptitle(title)
    figure.supxlabel("Step")
    figure.supylabel("Cross-entropy")
    figure.savefig(path, dpi=90)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--members", nargs="+", choices=cases.MEMBERS, default=list(cases.MEMBERS))
    add(
        "--device", choices=["cuda", "cpu"], default="cuda", help="cpu takes the model of Blackwell"
    )
    add("--steps", type=int, default=300)
    add("--batch", type=int, default=8)
    add("--seed", type=int, default=1)
    add("--plot", type=Path, metavar="FILE", help="needs matplotlib")
    add("--json", type=Path, metavar="FILE", help="write every loss")
    options = parser.parse_args()
    if min(options.steps, options.batch) < 1:
        parser.error("--steps and --batch must be positive")
    if options.device == "cpu":
        back_ends.use_cpu_model()
        where = "Blackwell's back end, on the CPU model"
    elif torch.cuda.is_available():
        where = torch.cuda.get_device_name()
    else:
        parser.error("there is no CUDA device")

    runs: dict[str, cases.Run] = {
        "kernels": lambda case: case.call(assay_gdn),
        "reference": functools.partial(oracle.run_reference, oracle.references().chunked),
    }
    curves = {}
    complaints = []
    print(f"The mean loss of the last {LAST_STEPS} steps; {where}")
    for member in options.members:
        curves[member] = {name: train(member, run, options) for name, run in runs.items()}
        ours, theirs = (statistics.fmean(curves[member][name][-LAST_STEPS:]) for name in runs)
        complaints.append(complaint(ours, theirs))
        print(f"{member:7} {ours:.4f}, the reference {theirs:.4f}", complaints[-1])
    if options.json:
        options.json.write_text(json.dumps(curves))
    if options.plot:
        plot(curves, where, options.plot)
    return int(any(complaints))


if __name__ == "__main__":
    sys.exit(main())
