"""The threshold sweep: adds errors of rising size to sound kernels, and finds where gates trip."""

import argparse
import importlib.util
import math
import statistics
from collections.abc import Sequence
from pathlib import Path

import common
from common import InputError, Json, Pair

GATES = ("CMP-01", "CMP-02", "CMP-03", "ORD-01", "ORD-03", "PRC-01", "PRC-02", "EXC-02")
LOOSE = "loose test"
# It applies only if values on normal inputs pass, so it needs an error that spares those.
SUBNORMAL_GATE = "EXC-02"
SIZES = [float(f"{digit}e{power}") for power in range(-8, 0) for digit in (1, 3)][:-1]
# The most that one rounding can err, relative to the value.
ROUNDING = {"fp32": 2.0**-24, "TF32, fp16": 2.0**-11, "bf16": 2.0**-8}


def error_size(text: str) -> float:
    size = float(text)
    if not 0 < size <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most 1")
    return size


def id_with_error(id_: str, size: float, only_on_subnormals: bool) -> str:
    return f"{id_}@{size!r}" + ("-on-subnormals" if only_on_subnormals else "")


def with_error(pair: Pair, size: float, only_on_subnormals: bool) -> Pair:
    injection = Path(__file__).with_name("injection.py").read_text()
    # Not a subclass, which would break a `super(ModelNew, self)` in the candidate.
    wrap = f"with_injected_error(ModelNew.forward, {size!r}, {only_on_subnormals})"
    code = f"{common.code_of(pair)}\n\n{injection}\n\nModelNew.forward = {wrap}\n"
    return Pair(id_with_error(pair.id, size, only_on_subnormals), pair.reference, code)


def variants(pairs: Sequence[Pair], sizes: Sequence[float], gates: Sequence[str]) -> list[Pair]:
    series = [False, True] if SUBNORMAL_GATE in gates else [False]
    return [with_error(pair, size, kind) for pair in pairs for kind in series for size in sizes]


def status_of(verdict: Json, gate: str) -> str:
    if gate == LOOSE:
        return {True: "pass", False: "fail", None: "not_applicable"}[verdict["loose_test"]]
    statuses = {check["id"]: check["status"] for check in verdict["checks"]}
    return str(statuses.get(gate, "not_applicable"))


def thresholds(sizes: Sequence[float], statuses: Sequence[str]) -> Json:
    """The largest size up to which all pass, and the smallest from which all fail."""
    passing = next((i for i, s in enumerate(statuses) if s != "pass"), len(sizes))
    failing = next((i for i, s in enumerate(reversed(statuses)) if s != "fail"), len(sizes))
    return {
        "passes_to": sizes[passing - 1] if passing else None,
        "inconclusive_at": [x for x, s in zip(sizes, statuses, strict=True) if s == "inconclusive"],
        "fails_from": sizes[-failing] if failing else None,
        "statuses": list(statuses),
    }


def analyse(
    ids: Sequence[str], sizes: Sequence[float], gates: Sequence[str], verdicts: dict[str, Json]
) -> Json:
    """For each gate, the thresholds of each kernel that passes it without an error."""
    return {
        gate: {
            id_: thresholds(
                sizes,
                [
                    status_of(verdicts[id_with_error(id_, size, gate == SUBNORMAL_GATE)], gate)
                    for size in sizes
                ],
            )
            for id_ in ids
            if status_of(verdicts[id_], gate) == "pass"
        }
        for gate in (*gates, LOOSE)
    }


def spread(sizes: Sequence[float]) -> str:
    def show(size: float) -> str:
        return "none" if size in (0, math.inf) else f"{size:.1e}".replace(".0e", "e")

    if not sizes:
        return "-"
    middle, low, high = map(show, (statistics.median_low(sizes), min(sizes), max(sizes)))
    return middle if low == high else f"{middle} ({low} to {high})"


def show(result: Json) -> None:
    print(f"Threshold sweep of {len(result['kernels'])} kernels on {result['device']}")
    print("Errors are shares of the output's largest magnitude: the kernels' median (and range).\n")
    rows: list[Sequence[object]] = [
        ("Gate", "Kernels", "Passes up to", "Inconclusive from", "Fails from")
    ]
    for gate, by_kernel in result["gates"].items():
        kernels = by_kernel.values()
        passes = spread([kernel["passes_to"] or 0 for kernel in kernels])
        doubts = spread([k["inconclusive_at"][0] for k in kernels if k["inconclusive_at"]])
        fails = spread([kernel["fails_from"] or math.inf for kernel in kernels])
        rows.append((gate, len(kernels), passes, doubts, fails))
    common.print_table(rows)
    levels = "; ".join(f"{name} {level:.1e}" for name, level in result["rounding"].items())
    print(f"\nOne honest rounding errs by up to: {levels}")


def main() -> int:
    parser = common.new_parser(__doc__, sampled="kernels")
    add = parser.add_argument
    add("--plot", type=common.writable, metavar="FILE", help="draw the result, as .png or .svg")
    add("--sizes", nargs="+", type=error_size, default=SIZES, help="default: 1e-8 3e-8 ... 1e-1")
    add("--gates", nargs="+", choices=GATES, default=GATES, help="EXC-02 doubles the batch")
    options = parser.parse_args()
    if options.plot and options.plot.suffix not in (".png", ".svg"):
        raise InputError(f"{options.plot}: the plot's name must end in .png or .svg")
    if options.plot and not importlib.util.find_spec("matplotlib"):
        raise InputError("--plot needs matplotlib")
    sizes = sorted(set(options.sizes))
    pairs = common.sample(common.read_pairs(options.paths), options.sample, options.seed)
    if options.write_batch:
        batch = pairs + variants(pairs, sizes, options.gates)
        return common.write_batch(options.write_batch, batch)

    audit = common.Auditor(options)
    verdicts = audit(pairs)
    passing, left_out = common.keep_passing(pairs, verdicts)
    pairs = [pair for pair in pairs if pair.id in passing]
    verdicts |= audit(variants(pairs, sizes, options.gates))
    ids = [pair.id for pair in pairs]
    result = {
        "device": common.devices(verdicts),
        "kernels": ids,
        "left_out": left_out,
        "sizes": sizes,
        "rounding": ROUNDING,
        "gates": analyse(ids, sizes, options.gates, verdicts),
    }
    show(result)
    common.write_json(options.json, result)
    if options.plot:
        import sweep_plot

        sweep_plot.draw(result, options.plot)
    return 0


if __name__ == "__main__":
    common.run(main)
