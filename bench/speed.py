"""Times Kernel Assay beside the paper's verifier, and measures a warm worker."""

import argparse
import collections
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import common
import warm_worker
from common import InputError, Json, Pair, ServiceError

STAGES = ("start", "compile", "reference", "candidate", "probes")
SLOWEST_LISTED = 5
# Both sides load these, and whichever ran first would otherwise read them from a cold disk.
_SHARED_PACKAGES = ("torch", "triton", "nvidia")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--batch",
        action="append",
        nargs="+",
        default=[],
        metavar=("PATH", "N"),
        help="time this batch, or N of its pairs drawn at random; repeat it for others",
    )
    add("--peer", type=Path, metavar="FOLDER", help="a checkout of lethe, to time it too")
    add("--peer-jobs", type=common.positive, default=len(os.sched_getaffinity(0)), metavar="N")
    add("--peer-timeout", type=common.positive, default=300, metavar="SECONDS")
    add("--latency", type=common.positive, metavar="N", help="send N kernels one at a time")
    add("--memory", type=common.positive, metavar="N", help="watch a worker over N jobs")
    add(
        "--small",
        type=Path,
        default=common.ROOT / "examples",
        metavar="PATH",
        help="the kernels for those two (default: examples)",
    )
    add("--seed", type=int, default=1, help="of the samples and the batches' audits (default: 1)")
    add("--json", type=common.writable, metavar="FILE", help="write the result as JSON too")
    add("--assay", type=Path, metavar="FILE", help="default: build/bin/assay, or the bundle's")
    add("--device", choices=["cpu", "cuda"], default="cuda")
    add("--jobs", type=common.positive, metavar="N")
    add("--python", metavar="FILE", help="the Python that has PyTorch and Triton")
    parser.set_defaults(results=None, save_results=None)
    options = parser.parse_args()
    if not (options.batch or options.latency or options.memory):
        parser.error("give --batch, --latency or --memory")
    return options


def read_batch(words: list[str], seed: int) -> list[Pair]:
    path, *count = words
    if len(count) > 1 or (count and not (count[0].isdecimal() and int(count[0]))):
        raise InputError(f"--batch {' '.join(words)}: give a path, and at most a positive number")
    return common.sample(common.read_pairs([Path(path)]), int(count[0]) if count else None, seed)


def warm_the_disk_cache() -> None:
    for package in _SHARED_PACKAGES:
        spec = importlib.util.find_spec(package)
        for folder in (spec and spec.submodule_search_locations) or ():
            for file in Path(folder).rglob("*"):
                if file.is_file():
                    with file.open("rb") as source, open(os.devnull, "wb") as sink:
                        os.sendfile(sink.fileno(), source.fileno(), 0, file.stat().st_size)


def time_ours(pairs: list[Pair], options: argparse.Namespace) -> Json:
    started = time.monotonic()
    verdicts = common.Auditor(options)(pairs)
    seconds = time.monotonic() - started
    return {
        "seconds": seconds,
        "device": common.devices(verdicts),
        "outcomes": collections.Counter(verdict["outcome"] for verdict in verdicts.values()),
        "stages": {stage: sum(v["stages"][stage] for v in verdicts.values()) for stage in STAGES},
        "verdicts": list(verdicts.values()),
    }


def time_peer(pairs: list[Pair], options: argparse.Namespace) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        batch = Path(folder, "batch.jsonl")
        common.write_lines(batch, (pair._asdict() for pair in pairs))
        command = [options.python or sys.executable, Path(__file__).with_name("paper_verifier.py")]
        command += [options.peer.resolve(), batch, f"--device={options.device}"]
        command += [f"--jobs={options.peer_jobs}", f"--timeout={options.peer_timeout}"]
        started = time.monotonic()
        run = subprocess.run(command, stdout=subprocess.PIPE, cwd=folder)
        seconds = time.monotonic() - started
    if run.returncode != 0:
        raise ServiceError(f"the peer ended with status {run.returncode}")
    answers = json.loads(run.stdout)
    outcomes = collections.Counter(answer["status"] for answer in answers)
    return {"seconds": seconds, "jobs": options.peer_jobs, "outcomes": outcomes, "answers": answers}


def show_batch(result: Json) -> None:
    def counts(side: Json) -> str:
        return ", ".join(f"{count} {outcome}" for outcome, count in side["outcomes"].most_common())

    ours, peer = result["ours"], result["peer"]
    print(f"{result['batch']}: {len(ours['verdicts'])} pairs on {ours['device']}")
    rows = [("Kernel Assay", f"{ours['seconds']:.1f} s", counts(ours))]
    if peer:
        rows.append(
            (f"The peer, {peer['jobs']} at a time", f"{peer['seconds']:.1f} s", counts(peer))
        )
        rows.append(("Its time over ours", f"{peer['seconds'] / ours['seconds']:.2f}", ""))
    total = sum(ours["stages"].values())
    rows += [
        (f"Stage {name}", f"{spent:.0f} s", f"{spent / total:.0%} of the jobs' time")
        for name, spent in ours["stages"].items()
    ]
    slowest = sorted(ours["verdicts"], key=lambda verdict: -verdict["seconds"])[:SLOWEST_LISTED]
    rows += [("Slow", f"{verdict['seconds']:.1f} s", verdict["id"]) for verdict in slowest]
    common.print_table(rows)


def measure_worker(options: argparse.Namespace) -> Json:
    small = common.read_pairs([options.small])
    result = {}
    with warm_worker.running(options) as service:
        if options.latency:
            latency = result["latency"] = warm_worker.latency(service, small, options.latency)
            seconds = [run["seconds"] for run in latency["runs"]]
            print(f"Latency of {len(seconds)} kernels: median {latency['median']:.2f} s", end=", ")
            print(f"from {min(seconds):.2f} to {max(seconds):.2f} s")
        if options.memory:
            print("Resident memory of the worker and its template")
            result["memory"] = {"readings": []}
            for at in warm_worker.memory(service, small, options.memory):
                result["memory"]["readings"].append(at)
                size = f"{at['bytes'] / 2**20:.1f} MiB"
                print(f"  {at['jobs']} jobs in {at['seconds']:.0f} s: {size}", flush=True)
    return result


def main() -> int:
    options = parse_options()
    batches = [(words[0], read_batch(words, options.seed)) for words in options.batch]
    if options.peer and not (options.peer / "src/lethe").is_dir():
        raise InputError(f"{options.peer} is not a checkout of lethe")
    if batches:
        warm_the_disk_cache()
    result: Json = {"batches": []}
    for path, pairs in batches:
        ours = time_ours(pairs, options)
        peer = options.peer and time_peer(pairs, options)
        result["batches"].append({"batch": path, "ours": ours, "peer": peer})
        show_batch(result["batches"][-1])
        common.write_json(options.json, result)
    if options.latency or options.memory:
        common.write_json(options.json, result | measure_worker(options))
    return 0


if __name__ == "__main__":
    common.run(main)
