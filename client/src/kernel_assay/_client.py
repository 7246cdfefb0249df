"""The blocking client."""

import os
from collections.abc import Generator, Iterable, Mapping

from . import _operations
from ._batch import Batch, Pair, Policy, Settings
from ._connection import Connection
from ._endpoint import Endpoint
from ._errand import Errand
from ._verdict import Verdict


class Client:
    """Talks to one coordinator. Threads may share it.

    A method's `deadline_seconds` count from its call and cover every retry. Unless it says
    otherwise, it raises DeadlineError when they have passed, and the batch goes on.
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
        return _operations.audit(self._connection, errand, list(pairs), settings)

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
        return _operations.submit(
            self._connection, self._errand(deadline_seconds), pairs, settings, key
        )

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
        return _operations.stream(
            self._connection, self._errand(deadline_seconds), batch_id, policy
        )

    def results(
        self,
        batch_id: str,
        *,
        policy: Policy | None = None,
        deadline_seconds: float | None = None,
    ) -> list[Verdict]:
        """Waits for all that `stream` would yield, and returns it in the order of the pairs."""
        return _operations.results(
            self._connection, self._errand(deadline_seconds), batch_id, policy
        )

    def cancel(self, batch_id: str, *, deadline_seconds: float | None = None) -> int:
        """Gives each pair that has no verdict one that says `cancelled`, and returns how many."""
        return _operations.cancel(self._connection, self._errand(deadline_seconds), batch_id)

    def batches(
        self,
        labels: Mapping[str, str] | None = None,
        *,
        limit: int = 100,
        deadline_seconds: float | None = None,
    ) -> list[Batch]:
        """Lists the batches that have all of these labels, newest first."""
        return _operations.batches(self._connection, self._errand(deadline_seconds), labels, limit)

    def close(self) -> None:
        """Ends the calls in progress. Their batches go on."""
        self._connection.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _errand(self, deadline_seconds: float | None) -> Errand:
        return Errand(deadline_seconds)
