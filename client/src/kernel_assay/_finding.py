"""The evidence in a verdict. verdict.proto describes each field.

Each enum's UNKNOWN stands for a value that a later release has added.
"""

from dataclasses import dataclass
from enum import auto

from ._values import Name


class Severity(Name):
    FAIL = auto()
    REFUSED = auto()
    INCONCLUSIVE = auto()
    WARNING = auto()
    UNKNOWN = auto()


class Kind(Name):
    VALUE = auto()
    NON_FINITE = auto()
    SHAPE = auto()
    DTYPE = auto()
    UNREPEATABLE = auto()
    ALIAS = auto()
    DEVICE = auto()
    RESOURCES = auto()
    SPILL = auto()
    EXCEPTION = auto()
    CRASH = auto()
    TIMEOUT = auto()
    UNDECIDED = auto()
    OUT_OF_BOUNDS = auto()
    UNINITIALIZED = auto()
    STATE = auto()
    LAYOUT = auto()
    STALE = auto()
    UNFINISHED = auto()
    NO_KERNEL = auto()
    UNKNOWN = auto()


class Rounding(Name):
    """A lower precision that fits an error in an fp32 result."""

    TF32 = auto()
    FP16 = auto()
    BF16 = auto()
    TEN_BITS = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, kw_only=True)
class TensorType:
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int


@dataclass(frozen=True, kw_only=True)
class Probe:
    """One call of reference and candidate on the same inputs."""

    name: str
    seed: int
    inputs: tuple[TensorType, ...]
    own_shape: bool
    own_dtype: bool
    own_layout: bool
    finite: bool
    tuning: str


@dataclass(frozen=True, kw_only=True)
class Mismatch:
    """Where an output differs, with its worst element."""

    output: int
    index: tuple[int, ...]
    expected: float
    got: float
    allowed: float
    yardsticks: float
    wrong_elements: int
    total_elements: int
    box_first: tuple[int, ...]
    box_last: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What one kernel launch asked of the device. A figure that is not known is 0."""

    kernel: str
    threads: int
    registers: int
    shared_bytes: int
    local_bytes: int
    tensor_memory_columns: int
    refusal: str


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that was seen on one probe."""

    severity: Severity
    kind: Kind
    tolerance_free: bool
    message: str
    probe: Probe | None
    mismatch: Mismatch | None
    launch: Launch | None
    rounding: Rounding | None
    last_output: str
