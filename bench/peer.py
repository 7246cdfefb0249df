"""Runs KernelBench's own evaluation on each pair of a batch, in a process of its own.

`ask` starts this under the Python that has PyTorch. There is no sandbox.
It is written for ScalingIntelligence/KernelBench at 423217d, which the manual's figures used.
"""

import argparse
import contextlib
import importlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import common
from common import InputError, Json, Pair, ServiceError

TOLERANCE = 1e-2
TRIALS = 5
FIELDS = ("accepted", "detail", "stand_ins")
# As in its own script for a batch.
_TIMED_TRIALS = 100
_FUNCTIONS = ("eval_kernel_against_ref", "run_and_check_correctness", "get_tolerance_for_precision")
_NEVER_STOOD_IN = ("kernelbench", "numpy", "torch", "triton")
_EXPLANATIONS = ("compilation_error", "runtime_error", "correctness_issue", "max_difference")


def ask(
    pairs: Sequence[Pair],
    options: argparse.Namespace,
    keep_in: Path | None = None,
    timed: bool = False,
) -> dict[str, Json]:
    source = _source_in(options.peer)
    with tempfile.TemporaryDirectory() as folder:
        batch = Path(folder, "batch.jsonl")
        answers = keep_in or Path(folder, "answers.jsonl")
        common.write_lines(batch, (pair._asdict() for pair in pairs))
        jobs = options.jobs or min(16, len(os.sched_getaffinity(0)))
        command = [options.python or sys.executable, __file__, source, batch, answers]
        command += ["--jobs", jobs, "--timeout", options.timeout or 300, "--seed", options.seed]
        command += ["--time"] * timed
        print(f"Running {len(pairs)} pairs through the peer, with no sandbox", file=sys.stderr)
        status = subprocess.run(list(map(str, command))).returncode
        if status != 0:
            raise (InputError if status == 2 else ServiceError)("the peer's run did not finish")
        return common.read_results(answers, pairs, FIELDS)


def _source_in(location: Path) -> Path:
    for folder in (location / "src", location):
        if (folder / "kernelbench/eval.py").is_file():
            return folder
    raise InputError(f"{location}: not a KernelBench checkout; it has no src/kernelbench/eval.py")


class _StandIn:
    """Can be called or subclassed, and keeps its keywords as a record would."""

    def __init__(self, *_args: Any, **fields: Any) -> None:
        vars(self).update(fields)


class _StandInPackage(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _StandIn


def import_peer() -> tuple[Any, list[str]]:
    """The peer's eval module, and the missing packages that had to be stood in for to import it."""
    missing: list[str] = []
    while True:
        try:
            peer = importlib.import_module("kernelbench.eval")
            break
        except ModuleNotFoundError as error:
            name = error.name
            if not name or name in missing or name.partition(".")[0] in _NEVER_STOOD_IN:
                raise
            missing.append(name)
            sys.modules[name] = _StandInPackage(name)
            sys.modules[name].__path__ = []
    for name in missing:  # Submitted code must not find them.
        del sys.modules[name]
    for function in _FUNCTIONS:
        if not hasattr(peer, function):
            raise ImportError(f"its eval module has no {function}")
    return peer, missing


def evaluate(pair: Pair, options: argparse.Namespace) -> Json:
    """`accepted` is None where the peer gave no verdict on the candidate."""
    try:
        peer, stand_ins = import_peer()
    except Exception as error:
        return {"unusable": _describe(error)}
    # It has no option for this, and asks 1e-4 of fp32.
    peer.get_tolerance_for_precision = lambda _precision: TOLERANCE

    check = peer.run_and_check_correctness
    result: Any = None
    failure = ""

    # The caller would blame the candidate for what the task raises here, and loses the verdict if
    # its clean-up meets a dead CUDA context.
    def watched(*args: Any, **kwargs: Any) -> Any:
        nonlocal result, failure
        try:
            result = check(*args, **kwargs)
        except Exception as error:
            failure = f"the peer could not run the task: {_describe(error)}"
            raise
        return result

    peer.run_and_check_correctness = watched
    code = common.code_of(pair)
    try:
        result = peer.eval_kernel_against_ref(
            pair.reference,
            code,
            seed_num=options.seed,
            num_correct_trials=TRIALS,
            num_perf_trials=_TIMED_TRIALS,
            measure_performance=options.time,
            backend="triton" if re.search(r"\b(import|from) +triton\b", code) else "cuda",
        )
    except Exception as error:
        if result is None:
            failure = failure or f"the peer raised {_describe(error)}"
    if failure or result is None:
        return {"accepted": None, "detail": failure or "no answer", "stand_ins": stand_ins}
    details = (f"{key}: {result.metadata[key]}" for key in _EXPLANATIONS if key in result.metadata)
    detail = _one_line("; ".join(details))
    return {"accepted": bool(result.correctness), "detail": detail, "stand_ins": stand_ins}


def evaluate_all(pairs: list[Pair], options: argparse.Namespace) -> Generator[Json, None, None]:
    waiting = list(enumerate(pairs))[::-1]
    running: dict[int, tuple[Pair, Path, float]] = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ.setdefault("TRITON_CACHE_DIR", f"{scratch}/triton")
        try:
            while waiting or running:
                while waiting and len(running) < options.jobs:
                    number, pair = waiting.pop()
                    folder = Path(scratch, str(number))
                    folder.mkdir()
                    pid = os.fork() or _be_child(pair, folder, options)
                    running[pid] = (pair, folder, time.monotonic() + options.timeout)
                time.sleep(0.02)
                for pid, (pair, folder, deadline) in list(running.items()):
                    ended = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                    if not ended and time.monotonic() < deadline:
                        continue
                    status = _end(pid)
                    del running[pid]
                    why = f"its process ended with status {status}" if ended else "timed out"
                    record: Json = {"accepted": None, "detail": why, "stand_ins": []}
                    with contextlib.suppress(OSError, ValueError):
                        record = json.loads((folder / "answer.json").read_text())
                    yield {"id": pair.id} | record
        finally:
            for pid in running:
                _end(pid)


def _be_child(pair: Pair, folder: Path, options: argparse.Namespace) -> NoReturn:
    status = 1
    try:
        os.setpgid(0, 0)
        os.chdir(folder)
        # Many candidates give their extensions the same name.
        os.environ["TORCH_EXTENSIONS_DIR"] = os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in range(3):
            os.dup2(nowhere, descriptor)
        (folder / "answer.json").write_text(json.dumps(evaluate(pair, options)))
        status = 0
    finally:
        os._exit(status)


def _end(pid: int) -> int:
    """Kills a child and the compilers that it started."""
    os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _warm_up() -> None:
    """Does once what every child would. Importing the peer would initialise CUDA, so it waits."""
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")  # Contexts then open faster.
    try:
        importlib.import_module("torch")
    except ImportError:
        raise InputError(f"{sys.executable} has no PyTorch; name another with --python") from None
    with contextlib.suppress(ImportError, AttributeError):
        importlib.import_module("triton.runtime.cache").triton_key()


def _describe(error: Exception) -> str:
    return _one_line(f"{type(error).__name__}: {error}")


def _one_line(text: str) -> str:
    return " ".join(text.split())[:300]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder that holds kernelbench/")
    parser.add_argument("batch", type=Path)
    parser.add_argument("answers", type=Path)
    for name in ("--jobs", "--timeout", "--seed"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--time", action="store_true")
    options = parser.parse_args()
    pairs = common.read_pairs([options.batch])
    _warm_up()
    sys.path.insert(0, str(options.source.resolve()))
    # The children are in groups of their own, so they would outlive a plain SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    records = evaluate_all(pairs, options)
    with options.answers.open("w") as answers, contextlib.closing(records):
        for record in records:
            if "unusable" in record:
                raise InputError(f"cannot import the peer: {record['unusable']}")
            print(json.dumps(record), file=answers, flush=True)
    return 0


if __name__ == "__main__":
    common.run(main)
