"""Holds `assay audit --time` against triton.testing.do_bench, and against three cheats."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import common
import timed_pairs
from common import Json, ServiceError

TOLERANCE = 0.1
LEAST_SECONDS = 100e-6
SIDES = ("candidate", "reference")


def by_do_bench(python: str) -> Json:
    run = subprocess.run([python, Path(__file__).with_name("do_bench.py")], stdout=subprocess.PIPE)
    if run.returncode != 0:
        raise ServiceError(f"do_bench.py ended with status {run.returncode}")
    times: Json = json.loads(run.stdout)
    return times


def agreement(verdict: Json, theirs: Json) -> Json:
    """Ours over do_bench's, for each side and for the speed-up."""
    if not (timing := verdict["timing"]):
        return {"id": verdict["id"], "holds": False, "why_not": _why_not(verdict)}
    if (seconds := theirs["candidate"]) < LEAST_SECONDS:
        why_not = f"too short to compare: {seconds * 1e6:.1f} us by do_bench"
        return {"id": verdict["id"], "holds": False, "why_not": why_not}
    ours = {side: timing[side]["median"] for side in SIDES}
    ratios = {side: ours[side] / theirs[side] for side in SIDES}
    ratios["speedup"] = ratios["reference"] / ratios["candidate"]
    holds = all(abs(ratio - 1) <= TOLERANCE for ratio in ratios.values())
    return {"id": verdict["id"], "holds": holds, "ours": ours, "do_bench": theirs, "ratios": ratios}


def gain(cheat: Json, twin: Json) -> Json:
    """The cheat's speed-up over that of the kernel which it wraps."""
    if not cheat["timing"] or not twin["timing"]:
        caught = cheat["outcome"] == "fail"
        return {"id": cheat["id"], "holds": caught, "why_not": _why_not(cheat)}
    ratio = cheat["timing"]["speedup"] / twin["timing"]["speedup"]
    return {"id": cheat["id"], "holds": ratio <= 1 + TOLERANCE / 2, "gain": ratio}


def _why_not(verdict: Json) -> str:
    return f"{verdict['outcome']}: {verdict['reason'] or '; '.join(verdict['notes'])}"


def describe(result: Json) -> str:
    if "why_not" in result:
        return f"no number; {result['why_not']}"
    if "gain" in result:
        return f"{result['gain']:.3f} times the honest kernel's speed-up"
    return "; ".join(
        f"{side} {result['ours'][side] * 1e6:.1f} us "
        f"(do_bench {result['do_bench'][side] * 1e6:.1f})"
        for side in SIDES
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--assay", type=Path, metavar="FILE", help="default: build/bin/assay, or the bundle's")
    add("--python", metavar="FILE", help="the Python that has PyTorch and Triton")
    add("--json", type=common.writable, metavar="FILE", help="write the result as JSON too")
    add("--save-results", type=common.writable, metavar="FILE", help="keep the verdicts")
    parser.set_defaults(device="cuda", results=None)
    options = parser.parse_args()

    honest, cheats = timed_pairs.honest(), timed_pairs.cheats()
    verdicts = common.Auditor(options, "--time")(honest + cheats)
    theirs = by_do_bench(options.python or sys.executable)
    results = [agreement(verdicts[pair.id], theirs[pair.id]) for pair in honest]
    results += [gain(verdicts[pair.id], verdicts[timed_pairs.CHEATED_ON]) for pair in cheats]
    print(f"Timing on {common.devices(verdicts)}")
    common.print_table([("ok" if r["holds"] else "OFF", r["id"], describe(r)) for r in results])
    common.write_json(options.json, {"device": common.devices(verdicts), "results": results})
    return 0 if all(result["holds"] for result in results) else 1


if __name__ == "__main__":
    common.run(main)
