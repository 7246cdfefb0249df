"""Shrinks a failure, and gives its script the kernel's present source."""

import ast
import dataclasses
import math
import re
from typing import Any

from .._batch import Settings
from .._client import Client
from .._evidence import Counterexample, Finding
from .._verdict import Verdict
from .pair import Sides

_LEAST_PATIENCE_SECONDS = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Replay(Settings):
    replay: dict[str, str]


def counterexample_of(
    verdict: Verdict, client: Client, sides: Sides, settings: Settings
) -> Counterexample | None:
    check, finding = _first_fault_told(verdict)
    changed: dict[str, Any] = {
        "replay": {
            "check": check,
            "probe": finding.probe.name if finding and finding.probe else "",
        },
        "seed": verdict.seed,
        # A seed gives the same probes only on the same kind of device.
        "requirements": dataclasses.replace(settings.requirements, device=verdict.device),
        "time": False,
        "fail_fast": False,
        "labels": {},
    }
    seen = finding.message if finding else verdict.halt.message if verdict.halt else ""
    if not seen:
        return None
    if seen.startswith("timed out: ") and (stages := verdict.stages):
        # As `assay replay` does, it waits only for longer than all the rest of the audit took.
        waited = settings.timeout_seconds
        rest = max(0, stages.compile + stages.candidate + 4 * stages.reference - waited)
        changed["timeout_seconds"] = min(waited, math.ceil(_LEAST_PATIENCE_SECONDS + rest))
    [again] = client.audit([sides.pair], _Replay(**vars(settings) | changed))
    if not (found := again.counterexample):
        return None
    task, candidate = sides.for_a_script()
    script = _assigning(found.script, {"KERNEL_FILE": "", "TASK": task, "CANDIDATE": candidate})
    return dataclasses.replace(found, script=script)


def _first_fault_told(verdict: Verdict) -> tuple[str, Finding | None]:
    """Feedback names only findings that bind, the most telling first, and none after a halt."""
    told = {
        named.start(): (check.id, finding)
        for check in verdict.checks
        for finding in check.findings
        if finding.probe
        and (named := re.search(f" {re.escape(finding.probe.name)}[ :]", verdict.feedback))
    }
    return told[min(told)] if told else ("", None)


def _assigning(script: str, values: dict[str, str]) -> str:
    lines = script.split("\n")
    for node in reversed(ast.parse(script).body):
        if isinstance(node, ast.Assign) and (name := ast.unparse(node.targets[0])) in values:
            lines[node.lineno - 1 : node.end_lineno] = [f"{name} = {values[name]!r}"]
    return "\n".join(lines)
