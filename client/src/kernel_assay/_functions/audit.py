"""Audits a function, an autograd.Function or a module."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

from .._batch import Pair, Requirements, Settings
from .._client import Client
from .._errors import InputError
from .._evidence import Outcome
from .._verdict import Verdict
from .pair import pair_of
from .private_service import private_service


class _Verdict(Verdict):
    __repr__ = Verdict.__str__

    def __bool__(self) -> bool:
        """Or `assert audit(...)` could never fail."""
        return self.outcome is Outcome.PASS


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Replay(Settings):
    replay: dict[str, str]


def audit(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    inputs: Callable[[], Any],
    contract: Mapping[str, Any] | None = None,
    *,
    settings: Settings = Settings(),
    client: Client | None = None,
    shrink: bool = False,
) -> Verdict:
    """Holds `kernel` against `reference` in sandboxes. The verdict is true only if it is a pass.

    Args:
        kernel: A function, an autograd.Function, or a module or its class.
        reference: Likewise. Its parameters name the contract's inputs.
        inputs: Draws one call's arguments: a tensor, a tuple or list, or a dict of keywords.
        contract: What the kernel may assume, as a task's CONTRACT says it.
        settings: As for a batch.
        client: Its service does the work. By default this process starts a worker, and keeps it.
        shrink: After a failure, fills in `Verdict.counterexample`.
    """
    if not isinstance(settings, Settings):
        raise InputError(f"settings must be a Settings, not {type(settings).__name__}")
    if not isinstance(settings.requirements, Requirements):
        raise InputError(f"requirements must be a Requirements, not {settings.requirements!r}")
    if not isinstance(client, Client | None):
        raise InputError(f"client must be a Client, not {type(client).__name__}")
    if client:
        return _judge(client, pair_of(kernel, reference, inputs, contract, None), settings, shrink)
    device = {"": "auto", "cpu": "cpu"}.get(settings.requirements.device, "cuda")
    # No other worker will come. And the texts only point to some files, which may have changed.
    settings = dataclasses.replace(settings, requirements=Requirements(), fresh=True)
    with private_service(device) as (client, shelf):
        return _judge(client, pair_of(kernel, reference, inputs, contract, shelf), settings, shrink)


def _judge(client: Client, pair: Pair, settings: Settings, shrink: bool) -> Verdict:
    [verdict] = client.audit([pair], settings)
    fields = vars(verdict)
    if shrink and verdict.outcome is Outcome.FAIL and (replay := _first_fault_told(verdict)):
        # A seed gives the same probes only on the same kind of device.
        changed: dict[str, Any] = {
            "seed": verdict.seed,
            "time": False,
            "fail_fast": False,
            "labels": {},
        }
        changed["requirements"] = dataclasses.replace(settings.requirements, device=verdict.device)
        [again] = client.audit([pair], _Replay(**vars(settings) | changed, replay=replay))
        fields = fields | {"counterexample": again.counterexample}
    return _Verdict(**fields)


def _first_fault_told(verdict: Verdict) -> dict[str, str] | None:
    """Feedback names only findings that bind, the most telling first."""
    told = {
        named.start(): {"check": check.id, "probe": finding.probe.name}
        for check in verdict.checks
        for finding in check.findings
        if finding.probe
        and (named := re.search(f" {re.escape(finding.probe.name)}[ :]", verdict.feedback))
    }
    return told[min(told)] if told else None
