"""The blocking client."""

import contextlib
import os
from collections.abc import Generator, Iterable, Mapping

from ._batch import Batch, Pair, Policy, Settings
from ._connection import Connection, log
from ._endpoint import Endpoint
from ._errand import Errand
from ._errors import AssayError, DeadlineError, InputError, NotFoundError, ServiceError
from ._protocol import from_message, new_message
from ._submission import messages_of, user_name
from ._verdict import Verdict

# For cancelling a batch after a deadline or an interrupt.
_GRACE_SECONDS = 5.0
_READING_SECONDS_A_VERDICT = 0.02
_BATCHES_A_PAGE = 100


class Client:
    """Talks to one coordinator. Threads may share it.

    A method's `deadline_seconds` count from its call and cover every retry. Unless it says
    otherwise, it raises DeadlineError when they have passed, and the batch goes on. A `batch_id`
    may be "latest": the newest batch, or for `cancel` your own newest. `batches` finds by labels.
    """

    def __init__(
        self,
        address: str,
        *,
        token: str | None = None,
        tls_ca: str | os.PathLike[str] | None = None,
        patience_seconds: float = 300,
    ) -> None:
        """Connects at the first call.

        Args:
            address: HOST:PORT or unix:PATH.
            token: By default $ASSAY_TOKEN. It never leaves this machine without TLS.
            tls_ca: The PEM file of the coordinator's authority. By default $ASSAY_TLS_CA.
            patience_seconds: How long a call waits for a coordinator that is away or has no room.
                One that has never answered this client gets at most 5 s.
        """
        self._connection = Connection(Endpoint(address, token, tls_ca), patience_seconds)

    def audit(
        self,
        pairs: Iterable[Pair],
        settings: Settings = Settings(),
        *,
        deadline_seconds: float | None = None,
    ) -> list[Verdict]:
        """Submits the pairs and returns a verdict for each, in their order.

        At the deadline it cancels the batch, and the pairs that were not judged have the outcome
        ERROR with `cancelled` set. An interrupt cancels the batch too.
        """
        errand = self._errand(deadline_seconds)
        if not (pairs := list(pairs)):
            return []
        client = OnErrand(self._connection, errand)
        batch_id = client.submit(pairs, settings)
        try:
            with contextlib.suppress(DeadlineError):
                return client.results(batch_id)
            OnErrand(self._connection, Errand(_GRACE_SECONDS)).cancel(batch_id)
            errand.extend(_GRACE_SECONDS + len(pairs) * _READING_SECONDS_A_VERDICT)
            return client.results(batch_id)
        except DeadlineError:
            silence = f"the coordinator does not answer about batch {batch_id}"
            raise DeadlineError(f"the deadline has passed, and {silence}") from None
        except BaseException:
            # The caller never had the batch's id, so nobody would read the rest.
            try:
                OnErrand(self._connection, Errand(_GRACE_SECONDS)).cancel(batch_id)
            except AssayError as error:
                log.warning("batch %s could not be cancelled: %s", batch_id, error)
            raise

    def submit(
        self,
        pairs: Iterable[Pair],
        settings: Settings = Settings(),
        *,
        key: str | None = None,
        deadline_seconds: float | None = None,
    ) -> str:
        """Queues all of the pairs or none, and returns the batch's id once it is on disk.

        Submitting the same pairs and settings under the same `key` again, from any process, returns
        the first batch's id and queues nothing.
        """
        errand = self._errand(deadline_seconds)
        response = self._connection.call(errand, "SubmitBatch", messages_of(pairs, settings, key))
        if response.warning:
            log.warning("batch %s: %s", response.batch_id, response.warning)
        return str(response.batch_id)

    def stream(
        self,
        batch_id: str,
        *,
        policy: Policy | None = None,
        deadline_seconds: float | None = None,
    ) -> Generator[Verdict, None, None]:
        """Yields each of a batch's verdicts once, in the order they were reached.

        Closing or dropping the generator ends the stream, but not the batch. With a `policy`,
        outcomes are decided under it instead of the batch's, and nothing runs again.
        """
        return self._stream(self._errand(deadline_seconds), batch_id, policy)

    def results(
        self,
        batch_id: str,
        *,
        policy: Policy | None = None,
        deadline_seconds: float | None = None,
    ) -> list[Verdict]:
        """Waits for all that `stream` would yield, and returns it in the order of the pairs."""
        verdicts = self._stream(self._errand(deadline_seconds), batch_id, policy)
        with contextlib.closing(verdicts):
            return sorted(verdicts, key=lambda verdict: verdict.position)

    def cancel(self, batch_id: str, *, deadline_seconds: float | None = None) -> int:
        """Gives each pair that has no verdict one that says `cancelled`, and returns how many."""
        errand = self._errand(deadline_seconds)
        request = new_message("CancelBatchRequest", batch_id=batch_id, user=user_name())
        return int(self._connection.call(errand, "CancelBatch", request).cancelled)

    def batches(
        self,
        labels: Mapping[str, str] | None = None,
        *,
        limit: int = 100,
        deadline_seconds: float | None = None,
    ) -> list[Batch]:
        """Lists the batches that have all of these labels, newest first."""
        errand = self._errand(deadline_seconds)
        if limit < 0:
            raise InputError("limit must be 0 or more")
        found: list[Batch] = []
        while (wanted := min(limit - len(found), _BATCHES_A_PAGE)) > 0:
            last = found[-1].batch_id if found else ""
            request = new_message(
                "ListBatchesRequest", labels=labels, before_batch_id=last, limit=wanted
            )
            page = self._connection.call(errand, "ListBatches", request).batches
            found += (from_message(Batch, batch) for batch in page)
            if len(page) < wanted:
                break
        return found

    def close(self) -> None:
        """Ends the calls in progress. Their batches go on."""
        self._connection.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _errand(self, deadline_seconds: float | None) -> Errand:
        return Errand(deadline_seconds)

    def _resolved(self, errand: Errand, batch_id: str) -> str:
        if batch_id != "latest":
            return batch_id
        for newest in OnErrand(self._connection, errand).batches(limit=1):
            return newest.batch_id
        raise NotFoundError("the coordinator has no batches")

    def _stream(
        self, errand: Errand, batch_id: str, policy: Policy | None
    ) -> Generator[Verdict, None, None]:
        batch_id = self._resolved(errand, batch_id)
        seen: set[int] = set()
        # A coordinator that was restored from a backup numbers its verdicts anew, and may put some
        # behind the cursor. A second reading finds those.
        for _ in range(2):
            request = new_message(
                "StreamResultsRequest", batch_id=batch_id, wait=True, policy=policy
            )
            with contextlib.closing(self._connection.stream_results(errand, request)) as responses:
                for response in responses:
                    if response.HasField("verdict") and response.position not in seen:
                        seen.add(response.position)
                        yield from_message(Verdict, response.verdict, position=response.position)
                    if len(seen) == response.total:
                        return
        raise ServiceError(f"the coordinator ended batch {batch_id} with verdicts missing")


class OnErrand(Client):
    """A client whose calls share one deadline, and can be stopped through the errand."""

    def __init__(self, connection: Connection, errand: Errand) -> None:
        self._connection, self._given = connection, errand

    def _errand(self, deadline_seconds: float | None) -> Errand:
        return self._given
