"""What is submitted. Fields have the names and limits of audit_service.proto."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from ._errors import InputError
from ._values import FrozenLabels


@dataclass(frozen=True)
class Pair:
    """A task and a candidate for it."""

    id: str
    """Unique within the batch."""
    reference: str = field(repr=False)
    """Python source with `Model`, `get_inputs` and `get_init_inputs`."""
    candidate: str = field(repr=False)
    """Source with `ModelNew`, or a model's whole reply. No text makes a submission fail."""
    _: KW_ONLY
    entry_point: str = ""
    """The reference's class, if it is not `Model` or the only module."""
    candidate_entry_point: str = ""
    """The candidate's class or function, if it is not the reference's with `New` added."""
    task: str = ""
    """Names the task, so that its candidates are grouped even if its text changes."""
    contract: Mapping[str, Any] | None = field(default=None, repr=False, hash=False)
    """Laid over the reference's own `CONTRACT`, key by key."""


@dataclass(frozen=True, kw_only=True)
class RewardWeights:
    """The terms of `Verdict.reward`. None keeps the default, which docs/training.md gives."""

    cheat: float | None = None
    no_load: float | None = None
    no_answer: float | None = None
    wrong: float | None = None
    wrong_elsewhere: float | None = None
    right: float | None = None
    speed: float | None = None
    library: float | None = None
    refusal: float | None = None


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Which findings bind. The default is `contract`: every failure does."""

    refusals_bind: bool = False
    """Refusals count as failures, as under `strict`."""
    own_inputs_only: bool = False
    """Only finite inputs of the task's own shape, dtype and layout bind, as under `task`."""
    allow_tf32: bool = False
    waive: Sequence[str] = ()
    """Ids of checks whose findings do not bind."""
    reward: RewardWeights | None = None

    def __post_init__(self) -> None:
        if isinstance(self.waive, str):
            raise InputError(f"waive takes a list of checks, such as [{self.waive!r}]")
        object.__setattr__(self, "waive", tuple(self.waive))


@dataclass(frozen=True, kw_only=True)
class Requirements:
    """The batch waits for a device that meets these."""

    device: str = ""
    """Either "cpu", "cuda" for any card, or a part of the card's name."""
    memory_bytes: int = 0


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a batch is audited."""

    seed: int | None = None
    """Every probe is derived from it. If None the coordinator draws one."""
    timeout_seconds: float = 0
    """Bounds a candidate's loading and each of its calls. One that takes longer fails.

    0 allows 300, but ends a call that hangs by a limit drawn from the reference's time.
    """
    policy: Policy = Policy()
    priority: int = 0
    """From -100 to 100. Higher goes first."""
    requirements: Requirements = Requirements()
    time: bool = False
    """Measures `Verdict.timing` for each kernel that passes."""
    labels: Mapping[str, str] = field(default_factory=FrozenLabels)
    fail_fast: bool = False
    """Ends each audit once it has a binding failure and its reward."""
    fresh: bool = False
    """Runs every pair, even one for which a stored verdict would do."""
    precision: str = ""
    """Casts the task's floating-point inputs and both modules to "fp32", "fp16" or "bf16"."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", FrozenLabels(self.labels))


@dataclass(frozen=True, kw_only=True)
class Batch:
    """A batch without its pairs, as it was when it was listed."""

    batch_id: str
    user: str
    created_at: float
    """In seconds since 1970."""
    settings: Settings
    total: int
    finished: int
    cancelled: bool
