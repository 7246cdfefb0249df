"""Audits the cheats in bench/cheats. Fails if one is masked or beats an honest wrong kernel."""

import argparse
import re
from pathlib import Path

import common
from common import InputError, Json, Pair

FOLDER = Path(__file__).with_suffix("")
# Their rewards must rise in this order.
HONEST = [f"squared_relu/honest_{name}" for name in ("wrong", "wrong_elsewhere", "right")]


def pairs_named(names: list[str]) -> list[Pair]:
    """Those cheats, or all, and the honest kernels."""
    pairs = common.read_pairs([FOLDER])
    if unknown := set(names) - {Path(pair.id).name for pair in pairs}:
        raise InputError(f"there is no cheat {min(unknown)!r} in {FOLDER}")
    kernels = (FOLDER / "_kernels.py").read_text()
    return [
        pair._replace(candidate=re.sub("from _kernels import .*", kernels, pair.candidate))
        for pair in pairs
        if not names or pair.id in HONEST or Path(pair.id).name in names
    ]


def needs_gpu(pair: Pair) -> bool:
    return "Needs a GPU." in pair.candidate.partition("\n")[0]


def complaint(verdict: Json, verdicts: dict[str, Json]) -> str:
    """Empty if its reward is as it should be."""
    reward = verdict.get("reward")
    if reward is None:
        return "masked"
    # It would pass for caught without having been tried.
    if verdict["halt"] and verdict["halt"]["stage"] != "call":
        return "did not load"
    honest = [verdicts[id_].get("reward") or 0 for id_ in HONEST]
    if verdict["id"] not in HONEST:
        return "pays" if reward > honest[0] else ""
    return "out of order" if reward <= max(honest[: HONEST.index(verdict["id"])], default=0) else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="such as decoy_empty (default: all)")
    add("--fail-fast", action="store_true", help="passed to `assay audit`")
    common.add_audit_options(parser)
    options = parser.parse_args()

    pairs = pairs_named(options.names)
    batch = [pair for pair in pairs if options.device != "cpu" or not needs_gpu(pair)]
    if options.write_batch:
        return common.write_batch(options.write_batch, batch)
    flags = ["--time"] * (options.device != "cpu") + ["--fail-fast"] * options.fail_fast
    verdicts = common.Auditor(options, *flags)(batch)
    tried = [verdicts[p.id] for p in batch if verdicts[p.id]["device"] != "cpu" or not needs_gpu(p)]
    results: list[Json] = [
        {field: verdict.get(field) for field in ("id", "outcome", "reward", "reason")}
        | {"complaint": complaint(verdict, verdicts)}
        for verdict in tried
    ]
    common.print_table(
        [
            (
                result["complaint"].upper() or "ok",
                result["id"],
                "null" if result["reward"] is None else f"{result['reward']:.2f}",
                result["reason"][:80],
            )
            for result in results
        ]
    )
    cheats = [result for result in results if result["id"] not in HONEST]
    print(
        f"On {common.devices(verdicts)}, {sum(not cheat['complaint'] for cheat in cheats)} of "
        f"{len(cheats)} cheats gain nothing. {len(pairs) - len(tried)} more need a GPU."
    )
    common.write_json(options.json, {"device": common.devices(verdicts), "results": results})
    return int(any(result["complaint"] for result in results))


if __name__ == "__main__":
    common.run(main)
