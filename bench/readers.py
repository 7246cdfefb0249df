"""Measures the time and memory of each command that reads verdicts, as the database grows.

Give it databases that `assay_load --batches 2 --db` has filled, the smallest first. Most commands
read the newest batch, and `diff` the oldest too. Scratch files go in TMPDIR. Each command finds
its files dropped from the system's cache, which would otherwise favour the small ones.
"""

import argparse
import importlib.util
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import common
import stores
from common import Json, ServiceError

_LIMIT_MB = 512
# Twelve times the time for ten times the verdicts.
_GROWTH_ALLOWED = 1.2
_KERNEL = "level_1_problem_0_sample_0"
_CLIENT = """
import sys, kernel_assay
for verdict in kernel_assay.Client(sys.argv[1]).stream("latest"):
    pass
"""
# Some read what an earlier one wrote.
_COMMANDS = (
    "batches --db {db}",
    "show latest {kernel} --db {db}",
    "results latest --db {db}",
    "results latest --server {server}",
    "results latest --db {db} --csv -",
    "results latest --db {db} --junit -",
    "results latest --db {db} --eval-results -",
    "results latest --db {db} --json {folder}/file",
    "report {folder}/file",
    "report latest --db {db}",
    "report latest --db {db} --format html",
    "diff {oldest} latest --db {db} --format json",
    "diff {oldest} latest --db {db} --rates",
    "diff {oldest} latest --server {server} --rates",
    "backup {folder}/copy --db {db}",
    "prune --db {folder}/copy --older-than 0",
    "client {server}",
)


def measure(command: list[str]) -> Json:
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        # For `assay`, status 1 says that some kernels failed.
        if process.returncode not in (0, int(command[0] != sys.executable)):
            raise ServiceError(f"{command[1:]} ended with {process.returncode}: {log.read()}")
    return {"seconds": time.perf_counter() - started, "megabytes": usage.ru_maxrss * 1024 / 1e6}


def measure_all(assay: str, database: Path, oldest: str, commands: list[str]) -> Json:
    figures = {}
    with tempfile.TemporaryDirectory() as folder, stores.coordinator(assay, database) as serving:
        places = {"db": database, "server": serving.address, "folder": folder, "kernel": _KERNEL}
        for command in commands:
            name, *words = (word.format(**places, oldest=oldest) for word in command.split())
            program = [sys.executable, "-c", _CLIENT] if name == "client" else [assay, name]
            for file in database, *Path(folder).iterdir():
                stores.drop_from_cache(file)
            figures[command] = measure(program + words)
            print(
                "{seconds:9.2f} s{megabytes:6.0f} MB".format(**figures[command]),
                command,
                flush=True,
            )
        print(f"{serving.peak_megabytes():17.0f} MB the coordinator that served them")
        return {"commands": figures, "coordinator_megabytes": serving.peak_megabytes()}


def summary(repeats: list[Json]) -> Json:
    """The median of each command's times, and the most memory."""

    def of(command: str) -> Json:
        figures = [repeat["commands"][command] for repeat in repeats]
        times = [one["seconds"] for one in figures]
        most = max(one["megabytes"] for one in figures)
        return {"seconds": statistics.median(times), "each": times, "megabytes": most}

    return {
        "commands": {command: of(command) for command in repeats[0]["commands"]},
        "coordinator_megabytes": max(repeat["coordinator_megabytes"] for repeat in repeats),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("databases", type=Path, nargs="+", metavar="DATABASE")
    add("--only", type=re.compile, default="", metavar="PATTERN", help="the commands that match")
    add("--repeats", type=common.positive, default=1, metavar="N", help="judge the median of N")
    add("--json", type=common.writable, metavar="FILE", help="write the result as JSON too")
    add("--assay", type=Path, metavar="FILE", help="default: build/bin/assay, or the bundle's")
    options = parser.parse_args()
    assay = common.assay_command(options.assay)
    commands = list(filter(options.only.search, _COMMANDS))
    if not commands:
        raise common.InputError("--only matches no command")
    if _COMMANDS[-1] in commands and not importlib.util.find_spec("kernel_assay"):
        raise common.InputError("the Python client is measured too: pip install ./client")

    runs: list[Json] = []
    for database in options.databases:
        batches = stores.batches_in(assay, database)
        verdicts, oldest = int(batches[-1]["finished"]), batches[0]["batch_id"]
        print(f"{database}: {len(batches)} batches, the newest of {verdicts} verdicts", flush=True)
        repeats = [measure_all(assay, database, oldest, commands) for _ in range(options.repeats)]
        runs.append({"verdicts": verdicts} | summary(repeats))
    common.write_json(options.json, {"runs": runs})

    least, most = runs[0], runs[-1]
    size = most["verdicts"] / least["verdicts"]
    growth, steepest = max(
        (most["commands"][name]["seconds"] / least["commands"][name]["seconds"], name)
        for name in commands
    )
    megabytes = max(figures["megabytes"] for run in runs for figures in run["commands"].values())
    megabytes = max(megabytes, *(run["coordinator_megabytes"] for run in runs))
    print(f"The most memory was {megabytes:.0f} MB of {_LIMIT_MB} allowed.")
    print(f"With {size:.3g} times the verdicts, the steepest took {growth:.1f} times: {steepest}")
    return 0 if megabytes <= _LIMIT_MB and growth <= size * _GROWTH_ALLOWED else 1


if __name__ == "__main__":
    common.run(main)
