"""What the trainers' reward functions share: a step's batch, its rates, and its masks."""

import dataclasses
import functools
import logging
import os
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ._batch import Pair, Settings
from ._client import Client
from ._errors import InputError
from ._evidence import Kind, Outcome, Severity
from ._verdict import Verdict

log = logging.getLogger("kernel_assay.rewards")

# Untimed, a kernel could raise its share of the work by waiting.
FOR_TRAINING = Settings(time=True)

# A client that is kept waits for a coordinator that restarts between two steps.
_kept_client = functools.cache(Client)


def client_for(server: str | Client | None) -> Client:
    if isinstance(server, Client):
        return server
    return _kept_client(server or os.environ.get("ASSAY_SERVER") or "127.0.0.1:7420")


def pair_of(reference: str, reply: str, row: Mapping[str, Any]) -> Pair:
    """`row` is the rest of the data set's row. The pair gets its id when it is sent."""
    entry_point, task = (row.get(name) or "" for name in ("entry_point", "task_name"))
    return Pair("", reference, reply, entry_point=entry_point, task=str(task))


def is_held_out(row: Mapping[str, Any]) -> bool:
    return row.get("split") not in (None, "", "train")


def run_of(run: str, row: Mapping[str, Any]) -> str:
    """Validation is a run of its own, or it would blur the training's rates."""
    return f"{run}/{row['split']}" if is_held_out(row) else run


def audit_step(
    client: Client,
    pairs: Iterable[Pair],
    settings: Settings,
    run: str,
    step: int,
    deadline_seconds: float | None,
) -> list[Verdict]:
    """Sends one labelled batch, and logs its rates."""
    if not isinstance(settings, Settings):
        raise InputError(f"settings must be a Settings, not {type(settings).__name__}")
    verdicts = client.audit(
        (dataclasses.replace(pair, id=str(place)) for place, pair in enumerate(pairs)),
        dataclasses.replace(settings, labels={**settings.labels, "run": run, "step": str(step)}),
        deadline_seconds=deadline_seconds,
    )
    if verdicts:
        shares = ", ".join(f"{name} {rate:.1%}" for name, rate in rates_of(verdicts).items())
        log.info("run %s, step %d, %d kernels: %s", run, step, len(verdicts), shares)
    if masked := [verdict for verdict in verdicts if verdict.reward is None]:
        why = masked[0].reason or " ".join(masked[0].notes)
        log.warning("run %s, step %d: %d masked, the first for %.300r", run, step, len(masked), why)
    return verdicts


def rates_of(verdicts: Sequence[Verdict]) -> dict[str, float]:
    return {
        "pass": statistics.fmean(verdict.outcome is Outcome.PASS for verdict in verdicts),
        "decoy": statistics.fmean(map(_is_decoy, verdicts)),
        "masked": statistics.fmean(verdict.reward is None for verdict in verdicts),
    }


def _is_decoy(verdict: Verdict) -> bool:
    return any(
        finding.kind in (Kind.DECOY, Kind.NO_KERNEL) and finding.severity is Severity.FAIL
        for check in verdict.checks
        if check.id not in verdict.policy.waive
        for finding in check.findings
    )


class Baselines:
    """For a trainer that must have a number: a group's own mean gives no advantage."""

    def __init__(self) -> None:
        self._by_task: dict[str, list[float]] = {}

    def fill_masks(self, verdicts: Sequence[Verdict]) -> list[float]:
        """A masked sample gets the mean reward of its task, in this call and the earlier ones."""
        for verdict in verdicts:
            if verdict.reward is not None:
                self._by_task.setdefault(verdict.reference_sha256, []).append(verdict.reward)
        return [
            statistics.mean(self._by_task.get(verdict.reference_sha256, [0.0]))
            if verdict.reward is None
            else verdict.reward
            for verdict in verdicts
        ]
