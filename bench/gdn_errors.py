"""Gives the GDN kernels' largest errors in bf16 where keys are alike, beside those of fla.

Without a card the kernels run on their CPU model, alone. It exits with 1 if an error reaches the
limit or is above fla's.
"""

import argparse
import functools
import itertools
from types import ModuleType

import torch

import common
import gdn

# Only the import above puts these on the path.
# isort: split
import assay_gdn
from assay_gdn_check import alike_keys, back_ends, cases, oracle

_LIMIT = 5e-2
_BETAS = 0.99, 1.9


def largest_errors(draws: list[cases.Case], packages: list[ModuleType]) -> list[tuple[float, str]]:
    """For each package, with the name of the output or gradient that has it."""
    largest = [(0.0, "")] * len(packages)
    for case in draws:
        truth = oracle.quick_truth(case)
        for place, package in enumerate(packages):
            results = case.results(functools.partial(cases.Case.call, package=package))
            errors = oracle.errors(results, truth)
            largest[place] = max(largest[place], *((size, name) for name, size in errors.items()))
    return largest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--members", nargs="+", choices=cases.DELTA_MEMBERS, default=cases.DELTA_MEMBERS)
    add("--seeds", type=common.positive, default=20, metavar="N", help="draws of each input")
    add("--alone", action="store_true", help="without fla")
    add("--time-refused", action="store_true", help="as for gdn.py")
    options = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu":
        back_ends.use_cpu_model()
    has_peer = device == "cuda" and not options.alone

    rows = [["Member", "Keys", "beta", "Ours", *["fla"] * has_peer]]
    missed = False
    kinds = alike_keys.one_key, alike_keys.correlated_keys
    for member, kind, beta in itertools.product(options.members, kinds, _BETAS):
        peers = [gdn.fla_for(member, options.time_refused)] if has_peer else []
        draws = [kind(member, beta, seed=seed).to(device) for seed in range(options.seeds)]
        largest = largest_errors(draws, [assay_gdn, *peers])
        ours, *others = (size for size, _ in largest)
        missed |= ours >= _LIMIT or any(ours > other for other in others)
        cells = (f"{size:.1e} {name}" for size, name in largest)
        rows.append([member, kind.__name__, str(beta), *cells])
    print(torch.cuda.get_device_name() if device == "cuda" else "The CPU model")
    common.print_table(rows)
    return int(missed)


if __name__ == "__main__":
    common.run(main)
