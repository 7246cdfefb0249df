"""Audits a function, an autograd.Function or a module."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from .._batch import Requirements, Settings
from .._client import Client
from .._errors import InputError
from .._evidence import Outcome
from .._verdict import Verdict
from .pair import Sides
from .private_service import private_service
from .replay import counterexample_of


class _Verdict(Verdict):
    __repr__ = Verdict.__str__

    def __bool__(self) -> bool:
        """Or `assert audit(...)` could never fail."""
        return self.outcome is Outcome.PASS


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
        shrink: After a failure, fills in `Verdict.counterexample`, with a script to replay it.
    """
    if not isinstance(settings, Settings):
        raise InputError(f"settings must be a Settings, not {type(settings).__name__}")
    if not isinstance(settings.requirements, Requirements):
        raise InputError(f"requirements must be a Requirements, not {settings.requirements!r}")
    if not isinstance(client, Client | None):
        raise InputError(f"client must be a Client, not {type(client).__name__}")
    if client:
        return _judge(client, Sides(kernel, reference, inputs, contract, None), settings, shrink)
    device = {"": "auto", "cpu": "cpu"}.get(settings.requirements.device, "cuda")
    # No other worker will come. And the texts only point to some files, which may have changed.
    settings = dataclasses.replace(settings, requirements=Requirements(), fresh=True)
    with private_service(device) as (client, shelf):
        return _judge(client, Sides(kernel, reference, inputs, contract, shelf), settings, shrink)


def _judge(client: Client, sides: Sides, settings: Settings, shrink: bool) -> Verdict:
    [verdict] = client.audit([sides.pair], settings)
    fields = vars(verdict)
    if shrink and verdict.outcome is Outcome.FAIL:
        fields = fields | {"counterexample": counterexample_of(verdict, client, sides, settings)}
    return _Verdict(**fields)
