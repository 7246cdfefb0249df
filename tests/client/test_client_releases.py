"""Coordinators of later releases, and ones that misbehave."""

import grpc
import pytest

from kernel_assay import (
    Kind,
    Outcome,
    Rounding,
    ServiceError,
    Severity,
    Stage,
    Status,
    UnsupportedError,
)
from stand_ins import ScriptedCoordinator
from wire import MESSAGES


def test_a_later_coordinator_may_add_fields_and_values(connect, closing):
    finding = {"severity": 90, "kind": 91, "rounding": 92}
    response = MESSAGES["StreamResultsResponse"](
        total=1,
        verdict={
            "id": "a",
            "outcome": 93,
            "halt": {"stage": 94},
            "checks": [{"id": "NEW-01", "status": 95, "findings": [finding]}],
        },
    )
    field_1000 = b"\xc2\x3e\x03new"
    for message in (response, response.verdict, response.verdict.checks[0]):
        message.MergeFromString(field_1000)
    encoded = response.SerializeToString()
    assert encoded.count(field_1000) == 3
    coordinator = closing(ScriptedCoordinator(StreamResults=lambda requests, context: [encoded]))

    [verdict] = connect(coordinator.address).results("b")
    [check] = verdict.checks
    [found] = check.findings
    read = verdict.outcome, verdict.halt.stage, check.status, found.severity, found.kind
    kinds = Outcome, Stage, Status, Severity, Kind, Rounding
    for value, kind in zip((*read, found.rounding), kinds, strict=True):
        assert value is kind.UNKNOWN
    assert (verdict.id, check.id) == ("a", "NEW-01")


def test_a_stream_that_is_turned_away_resumes_at_its_cursor(connect, closing):
    cursors = []

    def stream(requests, context):
        cursors.append(after := requests[0].after_cursor)
        yield {"cursor": after, "total": 3}
        yield {"verdict": {"id": str(after)}, "position": after, "cursor": after + 1, "total": 3}
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "too many calls are waiting")

    client = connect(closing(ScriptedCoordinator(StreamResults=stream)).address)
    assert [verdict.id for verdict in client.stream("b")] == ["0", "1", "2"]
    assert cursors == [0, 1, 2]


def test_a_failure_a_missing_call_or_a_short_stream_is_an_error(connect, closing):
    coordinator = ScriptedCoordinator(
        CancelBatch=lambda requests, context: context.abort(grpc.StatusCode.INTERNAL, "disk I/O"),
        StreamResults=lambda requests, context: [{"verdict": {"id": "a"}, "total": 2}],
    )
    client = connect(closing(coordinator).address)
    with pytest.raises(ServiceError, match="INTERNAL: disk I/O"):
        client.cancel("b")
    with pytest.raises(ServiceError, match="verdicts missing"):
        client.results("b")
    with pytest.raises(UnsupportedError):
        client.batches()
