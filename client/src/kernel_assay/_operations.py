"""What the two clients do. Each function blocks until it is done or its errand is stopped."""

import contextlib
from collections.abc import Generator, Iterable, Mapping

from ._batch import Batch, Pair, Policy, Settings
from ._connection import Connection, log
from ._errand import Errand
from ._errors import AssayError, DeadlineError, InputError, ServiceError
from ._protocol import from_message, new_message
from ._submission import Submission
from ._verdict import Verdict

# For cancelling a batch after a deadline or an interrupt.
_GRACE_SECONDS = 5.0
_READING_SECONDS_A_VERDICT = 0.02
_BATCHES_A_PAGE = 100


def submit(
    connection: Connection,
    errand: Errand,
    pairs: Iterable[Pair],
    settings: Settings,
    key: str | None,
) -> str:
    submission = Submission(pairs, settings, key)
    response = connection.call(errand, "SubmitBatch", submission.parts)
    if response.warning:
        log.warning("batch %s: %s", response.batch_id, response.warning)
    return str(response.batch_id)


def stream(
    connection: Connection, errand: Errand, batch_id: str, policy: Policy | None
) -> Generator[Verdict, None, None]:
    seen: set[int] = set()
    # A coordinator that was restored from a backup numbers its verdicts anew, and may put some
    # behind the cursor. A second reading finds those.
    for _ in range(2):
        request = new_message("StreamResultsRequest", batch_id=batch_id, wait=True, policy=policy)
        with contextlib.closing(connection.stream_results(errand, request)) as responses:
            for response in responses:
                if response.HasField("verdict") and response.position not in seen:
                    seen.add(response.position)
                    yield from_message(Verdict, response.verdict, position=response.position)
                if len(seen) == response.total:
                    return
    raise ServiceError(f"the coordinator ended batch {batch_id} with verdicts missing")


def results(
    connection: Connection, errand: Errand, batch_id: str, policy: Policy | None
) -> list[Verdict]:
    with contextlib.closing(stream(connection, errand, batch_id, policy)) as verdicts:
        return sorted(verdicts, key=lambda verdict: verdict.position)


def cancel(connection: Connection, errand: Errand, batch_id: str) -> int:
    request = new_message("CancelBatchRequest", batch_id=batch_id)
    return int(connection.call(errand, "CancelBatch", request).cancelled)


def audit(
    connection: Connection, errand: Errand, pairs: list[Pair], settings: Settings
) -> list[Verdict]:
    if not pairs:
        return []
    batch_id = submit(connection, errand, pairs, settings, key=None)
    try:
        with contextlib.suppress(DeadlineError):
            return results(connection, errand, batch_id, policy=None)
        cancel(connection, Errand(_GRACE_SECONDS), batch_id)
        errand.extend(_GRACE_SECONDS + len(pairs) * _READING_SECONDS_A_VERDICT)
        return results(connection, errand, batch_id, policy=None)
    except DeadlineError:
        raise DeadlineError(
            f"the deadline has passed, and the coordinator does not answer about batch {batch_id}"
        ) from None
    except BaseException:
        # The caller never had the batch's id, so nobody would read the rest.
        try:
            cancel(connection, Errand(_GRACE_SECONDS), batch_id)
        except AssayError as error:
            log.warning("batch %s could not be cancelled: %s", batch_id, error)
        raise


def batches(
    connection: Connection, errand: Errand, labels: Mapping[str, str] | None, limit: int
) -> list[Batch]:
    if limit < 0:
        raise InputError("limit must be 0 or more")
    found: list[Batch] = []
    while (wanted := min(limit - len(found), _BATCHES_A_PAGE)) > 0:
        request = new_message(
            "ListBatchesRequest",
            labels=labels,
            before_batch_id=found[-1].batch_id if found else "",
            limit=wanted,
        )
        page = connection.call(errand, "ListBatches", request).batches
        found += (from_message(Batch, batch) for batch in page)
        if len(page) < wanted:
            break
    return found
