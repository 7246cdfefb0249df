"""Times a training step, audited with --fail-fast --time, and shows where its jobs' time went."""

import argparse
import collections
import itertools
import time
from pathlib import Path

import common
import peer
from common import Json, Pair

_STAGES = ("start", "compile", "reference", "candidate", "probes", "timing")
_SLOWEST_SHOWN = 5
_EACH_KIND = 4
_AGREEMENT = 0.05

_HOSTILE = """
import ctypes, time, torch, triton, triton.language as tl

@triton.jit
def spin(flag):
    while tl.atomic_add(flag, 0) == 0:
        pass

def hangs(card):
    spin[(1,)](torch.zeros(1, dtype=torch.int32, device="cuda")) if card else time.sleep(1e6)
    torch.cuda.synchronize()

def crashes(card):
    ctypes.string_at(0)

def hoards(card):
    held = []
    while True:
        held.append(torch.ones(2**28, device="cuda" if card else "cpu"))

class ModelNew(torch.nn.Module):
    def __init__(self, *arguments, **keywords):
        super().__init__()

    def forward(self, *inputs, **keywords):
        {kind}(not inputs[0].is_cpu)
"""
KINDS = ("hangs", "crashes", "hoards")


def with_hostile(pairs: list[Pair], kinds: list[str]) -> list[Pair]:
    """They take the tasks of evenly spaced pairs, and their places too."""
    wanted = list(itertools.product(range(_EACH_KIND), kinds))
    mixed = list(pairs)
    for index, (number, kind) in reversed(list(enumerate(wanted))):
        place = index * len(pairs) // len(wanted)
        code = _HOSTILE.format(kind=kind)
        mixed.insert(place, Pair(f"hostile/{kind}-{number}", pairs[place].reference, code))
    return mixed


def run_step(options: argparse.Namespace, pairs: list[Pair]) -> tuple[float, dict[str, Json]]:
    started = time.monotonic()
    verdicts = common.Auditor(options, "--fail-fast", "--time")(pairs)
    return time.monotonic() - started, verdicts


def time_peer(options: argparse.Namespace, pairs: list[Pair]) -> Json:
    started = time.monotonic()
    answers = peer.ask(pairs, options, timed=True)
    accepted = collections.Counter(str(answer["accepted"]) for answer in answers.values())
    return {"seconds": time.monotonic() - started, "accepted": accepted}


def profile(seconds: float, verdicts: dict[str, Json]) -> Json:
    stages = {name: sum(one["stages"][name] for one in verdicts.values()) for name in _STAGES}
    slowest = sorted(verdicts.values(), key=lambda one: -one["seconds"])[:_SLOWEST_SHOWN]
    return {
        "seconds": seconds,
        "outcomes": collections.Counter(one["outcome"] for one in verdicts.values()),
        "stages": stages,
        "jobs_at_once": sum(stages.values()) / seconds,
        "alone": [id_ for id_, one in verdicts.items() if "to itself" in str(one["notes"])],
        "slowest": {one["id"]: one["stages"] for one in slowest},
    }


def show(found: Json) -> None:
    print("{seconds:.1f} s, with {jobs_at_once:.1f} jobs at once on average".format(**found))
    print(", ".join(f"{count} {outcome}" for outcome, count in found["outcomes"].items()))
    print("Run again alone:", ", ".join(found["alone"]) or "none")
    rows = {"All jobs": found["stages"]} | found["slowest"]
    figures = [(id_, *(f"{row[name]:.1f}" for name in _STAGES)) for id_, row in rows.items()]
    common.print_table([("Seconds", *_STAGES), *figures])


def agreement(busy: dict[str, Json], idle: dict[str, Json]) -> Json:
    """A kernel that was timed only on the idle card counts against it."""
    timed = {id_: one["timing"]["speedup"] for id_, one in idle.items() if one["timing"]}
    near = sum(
        bool(busy[id_]["timing"])
        and abs(busy[id_]["timing"]["speedup"] / speedup - 1) <= _AGREEMENT
        for id_, speedup in timed.items()
    )
    return common.share(near, len(timed))


def main() -> int:
    parser = common.new_parser(__doc__, "pairs")
    add = parser.add_argument
    add("--hostile", nargs="+", choices=KINDS, help=f"repeat it with {_EACH_KIND} more of each")
    add("--idle", type=common.positive, metavar="N", help="time N that passed again, one by one")
    add("--peer", type=Path, metavar="FOLDER", help="time this checkout of KernelBench too")
    options = parser.parse_args()
    if options.write_batch or options.results:
        parser.error("the audits are timed, so they cannot be made elsewhere")
    pairs = common.sample(common.read_pairs(options.paths), options.sample, options.seed)
    seconds, verdicts = run_step(options, pairs)
    result = profile(seconds, verdicts)
    print(f"{len(pairs)} pairs on {common.devices(verdicts)}")
    show(result)
    options.save_results, unexpected = None, []
    if options.peer:
        result["peer"] = time_peer(options, pairs)
        print("KernelBench, with its timing: {seconds:.1f} s".format(**result["peer"]))
    if options.hostile:
        slower, beside = run_step(options, with_hostile(pairs, options.hostile))
        due = dict.fromkeys(beside, "fail") | {id_: one["outcome"] for id_, one in verdicts.items()}
        unexpected = [id_ for id_, one in beside.items() if one["outcome"] != due[id_]]
        result["hostile"] = profile(slower, beside) | {"unexpected": unexpected}
        print(f"With hostile kernels, {slower / seconds:.2f} times as long:")
        show(result["hostile"])
        print("Unexpected outcomes:", ", ".join(unexpected) or "none")
    if options.idle and (passed := [p for p in pairs if verdicts[p.id]["outcome"] == "pass"]):
        options.jobs = 1
        _, idle = run_step(options, common.sample(passed, options.idle, options.seed))
        result["agreement"] = agreement(verdicts, idle)
        print(f"Within {_AGREEMENT:.0%} of an idle card:", common.show_share(result["agreement"]))
    common.write_json(options.json, result)
    return 1 if unexpected else 0


if __name__ == "__main__":
    common.run(main)
