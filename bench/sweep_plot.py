"""Draws the threshold sweep: a band for each gate, split at each size by the kernels' statuses."""

import itertools
import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from common import Json

_COLOURS = {"pass": "#7fb8dc", "inconclusive": "#f5d061", "fail": "#c8501e", "other": "#cccccc"}
_BAND = 0.72


def draw(result: Json, path: Path) -> None:
    gates = {gate: kernels for gate, kernels in result["gates"].items() if kernels}
    sizes = result["sizes"]
    middles = [math.sqrt(low * high) for low, high in itertools.pairwise(sizes)]
    edges = [sizes[0] / 1.8, *middles, sizes[-1] * 1.8]

    figure = Figure(figsize=(9, 1.9 + 0.42 * len(gates)), layout="constrained")
    axes = figure.subplots()
    drawn = set()
    for row, kernels in enumerate(gates.values()):
        for column, (left, right) in enumerate(itertools.pairwise(edges)):
            statuses = [kernel["statuses"][column] for kernel in kernels.values()]
            statuses = [status if status in _COLOURS else "other" for status in statuses]
            drawn.update(statuses)
            top = row - _BAND / 2
            for status, colour in _COLOURS.items():
                height = _BAND * statuses.count(status) / len(statuses)
                axes.barh(top, right - left, height, left, align="edge", color=colour)
                top += height

    axes.set_xscale("log")
    axes.set_xlim(edges[0], edges[-1])
    axes.set_ylim(len(gates) - 0.4, -0.6)
    axes.set_yticks(range(len(gates)), [f"{gate} ({len(k)})" for gate, k in gates.items()])
    axes.set_xlabel("Injected error, as a share of the output's largest magnitude")
    axes.set_ylabel("Gate (kernels)")
    levels = {name: x for name, x in result["rounding"].items() if edges[0] < x < edges[-1]}
    for level in levels.values():
        axes.axvline(level, color="black", linestyle="--", linewidth=1)
    above = axes.secondary_xaxis("top")
    above.set_xticks(list(levels.values()), list(levels))
    above.minorticks_off()
    above.set_xlabel("One honest rounding")
    figure.suptitle(f"Where each gate trips, on {result['device']}")
    legend = [Patch(color=colour, label=name) for name, colour in _COLOURS.items() if name in drawn]
    figure.legend(handles=legend, loc="outside lower center", ncols=len(legend), frameon=False)
    figure.savefig(path, dpi=130)
