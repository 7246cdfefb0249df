"""A coordinator and one worker, for the figures of a service that is already running."""

import argparse
import collections
import contextlib
import json
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import common
from common import Json, Pair, ServiceError

_START_SECONDS = 600
# Long enough for the worker to get its spare sandboxes ready.
_IDLE_SECONDS = 2.0
_READINGS = 10


class Service:
    def __init__(self, assay: str, folder: Path, worker: int) -> None:
        self._assay, self._folder, self._worker = assay, folder, worker

    def audit(self, pairs: list[Pair]) -> list[Json]:
        batch, results = self._folder / "batch.jsonl", self._folder / "results.jsonl"
        common.write_lines(batch, (pair._asdict() for pair in pairs))
        command = [self._assay, "audit", str(batch), "--fresh", "--json", str(results)]
        run = subprocess.run([*command, *_server(self._folder)], capture_output=True, text=True)
        if run.returncode > 1:
            raise ServiceError(f"assay ended with status {run.returncode}: {run.stdout[-2000:]}")
        return list(common.read_results(results, pairs, ("outcome", "stages")).values())

    def resident_bytes(self) -> int:
        """Of the worker and of its template, which is its only child."""
        tasks = Path(f"/proc/{self._worker}/task")
        children = [id_ for file in tasks.glob("*/children") for id_ in file.read_text().split()]
        statuses = (Path(f"/proc/{id_}/status").read_text() for id_ in (self._worker, *children))
        return sum(int(text.split("VmRSS:")[1].split()[0]) << 10 for text in statuses)


def _server(folder: Path) -> list[str]:
    return ["--server", f"unix:{folder}/socket"]


@contextlib.contextmanager
def running(options: argparse.Namespace) -> Iterator[Service]:
    assay = common.assay_command(options.assay)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        log = stack.enter_context((folder / "log").open("w"))

        def start(*arguments: str) -> subprocess.Popen[bytes]:
            process = stack.enter_context(subprocess.Popen([assay, *arguments], stderr=log))
            stack.callback(process.send_signal, signal.SIGINT)
            return process

        start("coordinator", "--db", f"{folder}/assay.db", "--listen", _server(folder)[1])
        flags = [
            f"--{name}={value}"
            for name in ("device", "jobs", "python")
            if (value := getattr(options, name))
        ]
        worker = start("worker", *_server(folder), *flags)
        deadline = time.monotonic() + _START_SECONDS
        while not _has_worker(assay, folder):
            if worker.poll() is not None or time.monotonic() > deadline:
                raise ServiceError(f"the worker did not start: {(folder / 'log').read_text()}")
            time.sleep(0.2)
        yield Service(assay, folder, worker.pid)


def _has_worker(assay: str, folder: Path) -> bool:
    run = subprocess.run(
        [assay, "status", "--format", "json", *_server(folder)], capture_output=True
    )
    return run.returncode == 0 and bool(json.loads(run.stdout)["workers"])


def latency(service: Service, pairs: list[Pair], count: int) -> Json:
    """From starting `assay audit --server` for one kernel until it ends, with the worker idle."""
    service.audit(pairs[:1])
    runs = []
    for number in range(count):
        time.sleep(_IDLE_SECONDS)
        started = time.monotonic()
        (verdict,) = service.audit([pairs[number % len(pairs)]])
        runs.append(
            {
                "seconds": time.monotonic() - started,
                "id": verdict["id"],
                "outcome": verdict["outcome"],
                "stages": verdict["stages"],
            }
        )
    return {"median": statistics.median(run["seconds"] for run in runs), "runs": runs}


def memory(service: Service, pairs: list[Pair], count: int) -> Iterator[Json]:
    """Resident bytes after each tenth of so many jobs, with the outcomes and the time so far."""
    jobs = [pairs[number % len(pairs)]._replace(id=str(number)) for number in range(count)]
    started, done = time.monotonic(), 0
    outcomes: collections.Counter[str] = collections.Counter()
    for part in range(1, _READINGS + 1):
        if (end := count * part // _READINGS) > done:
            outcomes.update(verdict["outcome"] for verdict in service.audit(jobs[done:end]))
            yield {
                "jobs": end,
                "bytes": service.resident_bytes(),
                "seconds": time.monotonic() - started,
                "outcomes": dict(outcomes),
            }
            done = end
