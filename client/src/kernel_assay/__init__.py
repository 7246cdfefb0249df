"""Audits generated GPU kernels on a Kernel Assay service."""

from ._async_client import AsyncClient
from ._batch import Batch, Pair, Policy, Requirements, Settings
from ._client import Client
from ._errors import (
    AccessDeniedError,
    AssayError,
    DeadlineError,
    InputError,
    NoRoomError,
    NotFoundError,
    ServiceError,
    UnavailableError,
    UnsupportedError,
)
from ._finding import Finding, Kind, Launch, Mismatch, Probe, Rounding, Severity, TensorType
from ._verdict import (
    CallTime,
    Check,
    Environment,
    Halt,
    Outcome,
    Stage,
    Stages,
    Status,
    Timing,
    Verdict,
)

__all__ = [
    "AccessDeniedError",
    "AssayError",
    "AsyncClient",
    "Batch",
    "CallTime",
    "Check",
    "Client",
    "DeadlineError",
    "Environment",
    "Finding",
    "Halt",
    "InputError",
    "Kind",
    "Launch",
    "Mismatch",
    "NoRoomError",
    "NotFoundError",
    "Outcome",
    "Pair",
    "Policy",
    "Probe",
    "Requirements",
    "Rounding",
    "ServiceError",
    "Settings",
    "Severity",
    "Stage",
    "Stages",
    "Status",
    "TensorType",
    "Timing",
    "UnavailableError",
    "UnsupportedError",
    "Verdict",
]
