"""KernelBench's `eval_kernel_against_ref`, decided by an audit. Needs the extra `kernelbench`."""

import dataclasses
import os
import re
import sys
from typing import Any

from pydantic import BaseModel

from ._batch import Pair, Settings
from ._client import Client
from ._connection import log
from ._errors import InputError
from ._evidence import CallTime, Outcome, Stage
from ._functions.private_service import private_service
from ._rewards import client_for
from ._verdict import Verdict

__all__ = ["KernelExecResult", "eval_kernel_against_ref"]

_PRECISIONS = {"torch.float32": "fp32", "torch.float16": "fp16", "torch.bfloat16": "bf16"}
_MILLISECONDS = 1000


class KernelExecResult(BaseModel):  # type: ignore[misc]
    """Has the fields of KernelBench's class. Times are in milliseconds, and -1 if not measured."""

    compiled: bool = False
    correctness: bool = False
    metadata: dict[str, Any] = {}
    runtime: float = -1.0
    runtime_stats: dict[str, Any] = {}
    ref_runtime: float = -1.0
    ref_runtime_stats: dict[str, Any] = {}


def eval_kernel_against_ref(
    original_model_src: str,
    custom_model_src: str,
    seed_num: int | None = 42,
    num_correct_trials: int = 1,
    num_perf_trials: int = 10,
    measure_performance: bool = False,
    timing_method: str = "cuda_event",
    verbose: bool = False,
    build_dir: str | os.PathLike[str] | None = None,
    device: object = None,
    backend: str = "cuda",
    precision: object = "fp32",
    check_for_excessive_speedup: bool = True,
    excessive_speedup_threshold: float = 10,
    *,
    server: str | Client | None = None,
    settings: Settings = Settings(),
) -> KernelExecResult | None:
    """Returns None, KernelBench's "try again", if the service failed on the kernel.

    The audit chooses its own probes, timing and build folder, and finds the kernel's language. So
    the numbers of trials, `timing_method`, `build_dir` and `backend` have no effect.

    Args:
        seed_num: None draws one.
        device: A card's index or a `torch.device`. A service chooses among its own cards.
        precision: A `torch.dtype`, or "fp32", "fp16" or "bf16".
        server: By default $ASSAY_SERVER. Without one, this process starts a worker and keeps it.
        settings: For the rest, such as the policy and the time-out.
    """
    cast = _PRECISIONS.get(str(precision), str(precision))
    if cast not in _PRECISIONS.values():
        raise InputError(f"precision must be one of {', '.join(_PRECISIONS)}, not {precision}")
    place = f"cuda:{device}" if isinstance(device, int) else str(device or "auto")
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", place):
        raise InputError(f"device must be a CUDA device or the CPU, not {device}")
    pair = Pair("kernel", original_model_src, custom_model_src)
    settings = dataclasses.replace(
        settings, seed=seed_num, time=bool(measure_performance), precision=cast
    )
    verdict = _audit(pair, settings, place, server or os.environ.get("ASSAY_SERVER"))
    if verbose:
        print(verdict)
    if verdict.outcome is Outcome.ERROR or verdict.timing_error:
        log.warning("the kernel was not judged: %r", verdict.reason or " ".join(verdict.notes))
        return None

    fields = _fields_of(verdict)
    fields["metadata"]["device"] = place
    speedup = verdict.timing.speedup if verdict.timing else verdict.least_speedup or 0
    if check_for_excessive_speedup and speedup > excessive_speedup_threshold:
        fields["metadata"]["excessive_speedup"] = True
    if measure_performance and verdict.outcome is Outcome.PASS and not verdict.timing:
        log.warning("the kernel has no runtime, so fast_p counts it as slow: %s", verdict.notes)
    # Where KernelBench is in use, the result is of its very class.
    kind = getattr(sys.modules.get("kernelbench.eval"), "KernelExecResult", KernelExecResult)
    return kind(**fields)


def _audit(pair: Pair, settings: Settings, place: str, server: str | Client | None) -> Verdict:
    if not server:
        with private_service(place) as (client, _):
            return client.audit([pair], settings)[0]
    if place != "auto" and not settings.requirements.device:
        wanted = dataclasses.replace(settings.requirements, device=place.partition(":")[0])
        settings = dataclasses.replace(settings, requirements=wanted)
    return client_for(server).audit([pair], settings)[0]


def _fields_of(verdict: Verdict) -> dict[str, Any]:
    """They agree with what `assay audit --eval-results` writes."""
    halt = verdict.halt
    compiled = (
        not halt
        or halt.stage in (Stage.BUILD, Stage.CALL)
        or any(check.probes_counted for check in verdict.checks)
    )
    metadata = {
        "hardware": verdict.device,
        "assay_outcome": str(verdict.outcome),
        "assay_reason": verdict.reason,
        "assay_feedback": verdict.feedback,
        "assay_reward": verdict.reward,
    }
    if verdict.outcome is Outcome.FAIL:
        if halt and halt.outcome is Outcome.FAIL:
            metadata["runtime_error" if compiled else "compilation_error"] = verdict.feedback
        else:
            metadata["correctness_issue"] = verdict.feedback
    correct = verdict.outcome is Outcome.PASS
    fields = {"compiled": compiled, "correctness": correct, "metadata": metadata}
    if timing := verdict.timing:
        for name, time in (("runtime", timing.candidate), ("ref_runtime", timing.reference)):
            fields[name] = time.mean * _MILLISECONDS
            fields[f"{name}_stats"] = _statistics(time) | {"hardware": verdict.device}
    return fields


def _statistics(time: CallTime) -> dict[str, Any]:
    seconds = {"mean": time.mean, "std": time.deviation, "min": time.least, "max": time.most}
    return {name: value * _MILLISECONDS for name, value in seconds.items()} | {
        "num_trials": time.rounds
    }
