"""What an audit found. verdict.proto describes each field.

Each enum's UNKNOWN stands for a value that a later release has added.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import auto

from ._batch import Policy
from ._finding import Finding
from ._values import FrozenLabels, Name


class Outcome(Name):
    """Only PASS and FAIL say anything about the candidate."""

    PASS = auto()
    FAIL = auto()
    """The candidate's fault. Includes syntax errors, crashes and time-outs."""
    INCONCLUSIVE = auto()
    """The evidence neither clears nor convicts the candidate."""
    TASK_DEFECT = auto()
    """The reference's fault."""
    ERROR = auto()
    """The service's fault, or the batch was cancelled."""
    UNKNOWN = auto()


class Status(Name):
    PASS = auto()
    FAIL = auto()
    REFUSED = auto()
    NOT_APPLICABLE = auto()
    INCONCLUSIVE = auto()
    UNKNOWN = auto()


class Stage(Name):
    TASK = auto()
    PARSE = auto()
    LOAD = auto()
    BUILD = auto()
    CALL = auto()
    SERVICE = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, kw_only=True)
class Check:
    """The result of one check. Its status does not depend on the policy."""

    id: str
    status: Status
    message: str
    probes_counted: int
    probes_skipped: int
    findings: tuple[Finding, ...]
    own_time_share: float | None


@dataclass(frozen=True, kw_only=True)
class Halt:
    """Why an audit ended early."""

    outcome: Outcome
    stage: Stage
    message: str
    last_output: str


@dataclass(frozen=True, kw_only=True)
class Environment:
    """The software that judged a pair."""

    verifier: str
    torch: str
    triton: str
    sandbox: str
    driver: str
    cublas_tf32: bool
    cudnn_tf32: bool
    build: str
    nvcc: str
    packages: str = ""


@dataclass(frozen=True, kw_only=True)
class CallTime:
    """The seconds that one call takes, over rounds of many calls each."""

    median: float
    mean: float
    deviation: float
    least: float
    most: float
    rounds: int
    calls_a_round: int


@dataclass(frozen=True, kw_only=True)
class Timing:
    speedup: float
    """The reference's median time over the candidate's."""
    speedup_low: float
    """The lower quartile of that ratio among the rounds."""
    speedup_high: float
    """Its upper quartile."""
    candidate: CallTime
    reference: CallTime


@dataclass(frozen=True, kw_only=True)
class Stages:
    """Where the time of an audit went, in seconds."""

    queue: float
    start: float
    compile: float
    reference: float
    candidate: float
    probes: float
    timing: float


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Everything known about one pair. The defaults are for tests of a reward function."""

    id: str
    outcome: Outcome
    position: int = 0
    """The pair's place in its batch, from 0."""
    reason: str = ""
    """One line that says why the outcome is not PASS."""
    feedback: str = field(default="", repr=False)
    """A few lines on what to put right, for a generator's next prompt."""
    timing: Timing | None = None
    """None unless it was asked for, the kernel passed, and it could be measured."""
    cancelled: bool = False
    loose_test: bool | None = None
    """Whether five of the task's own draws were within 1e-2, or None if that could not be tried."""
    tolerance_free: bool = False
    """Whether a binding failure is one that no tolerance could excuse."""
    checks: tuple[Check, ...] = field(default=(), repr=False)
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
