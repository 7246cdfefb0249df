"""What an audit found. verdict.proto describes each field."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ._batch import Policy
from ._display import as_html, as_text
from ._evidence import Check, Counterexample, Environment, Halt, Outcome, Stages, Timing, Workload
from ._values import FrozenLabels


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Everything known about one pair. The defaults are for tests of a reward function."""

    id: str
    outcome: Outcome
    reward: float | None = None
    """None only if something outside the candidate's control kept it from being judged."""
    position: int = 0
    """The pair's place in its batch, from 0."""
    reason: str = ""
    """One line that says why the outcome is not PASS."""
    feedback: str = field(default="", repr=False)
    """A few lines on what to put right, for a generator's next prompt."""
    timing: Timing | None = None
    """None unless it was asked for, the kernel passed, and it could be measured."""
    least_speedup: float | None = None
    """In place of `timing`, for a kernel too quick to measure."""
    timing_error: bool = False
    """There is no `timing` because the service failed while it measured."""
    cancelled: bool = False
    loose_test: bool | None = None
    """Whether five of the task's own draws were within 1e-2, or None if that could not be tried."""
    tolerance_free: bool = False
    """Whether a binding failure is one that no tolerance could excuse."""
    checks: tuple[Check, ...] = field(default=(), repr=False)
    counterexample: Counterexample | None = field(default=None, repr=False)
    """The failing case made small, if `audit` was asked to shrink it and it failed again."""
    halt: Halt | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()
    """Limits of this audit, such as why there is no timing."""
    device: str = ""
    environment: Environment | None = field(default=None, repr=False)
    policy: Policy = field(default=Policy(), repr=False)
    seed: int = 0
    seconds: float = 0
    stages: Stages | None = field(default=None, repr=False)
    attempts: int = 0
    task: str = ""
    labels: Mapping[str, str] = field(default_factory=FrozenLabels)
    reference_sha256: str = field(default="", repr=False)
    candidate_sha256: str = field(default="", repr=False)
    precision: str = ""
    reused_from: str = ""
    """The batch whose verdict on the same pair this repeats, or empty if the pair was run."""
    contract: dict[str, Any] | None = field(default=None, repr=False, hash=False)
    """What the probes were drawn from, as a task would declare it."""
    inferred: tuple[str, ...] = field(default=(), repr=False)
    """The fields of `contract` that the task did not declare, such as "inputs.x.layout"."""
    workloads: tuple[Workload, ...] = field(default=(), repr=False)
    """The loose test on each of the task's own cases, if it lists any."""

    def __str__(self) -> str:
        return as_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(as_text(self))

    def _repr_html_(self) -> str:
        return as_html(self)
