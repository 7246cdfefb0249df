"""The asyncio client.

It runs the blocking operations on threads. Unlike a `grpc.aio` channel it is then tied to no event
loop, and encoding a batch or decoding its verdicts does not hold up the loop.
"""

import asyncio
import concurrent.futures
import functools
import os
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Concatenate, ParamSpec, TypeVar

from ._batch import Policy
from ._client import Client, OnErrand
from ._connection import Connection
from ._endpoint import Endpoint
from ._errand import Errand
from ._verdict import Verdict

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _awaitable(
    method: Callable[Concatenate[Client, _Arguments], _Result],
) -> Callable[Concatenate["AsyncClient", _Arguments], Coroutine[Any, Any, _Result]]:
    async def call(self: "AsyncClient", /, *given: Any, **named: Any) -> _Result:
        errand = Errand(named.get("deadline_seconds"))
        client = OnErrand(self._connection, errand)
        return await on_a_thread(errand, lambda: method(client, *given, **named))

    return functools.update_wrapper(call, method)


class AsyncClient:
    """`Client` for asyncio. Tasks and event loops may share it.

    Cancelling a task does to its call what an interrupt does to one of `Client`'s.
    """

    def __init__(
        self,
        address: str,
        *,
        token: str | None = None,
        tls_ca: str | os.PathLike[str] | None = None,
        patience_seconds: float = 300,
    ) -> None:
        """See `Client`."""
        self._connection = Connection(Endpoint(address, token, tls_ca), patience_seconds)

    audit = _awaitable(Client.audit)
    submit = _awaitable(Client.submit)
    results = _awaitable(Client.results)
    cancel = _awaitable(Client.cancel)
    batches = _awaitable(Client.batches)

    def stream(
        self,
        batch_id: str,
        *,
        policy: Policy | None = None,
        deadline_seconds: float | None = None,
    ) -> AsyncGenerator[Verdict, None]:
        """See `Client.stream`."""
        errand = Errand(deadline_seconds)
        return _relay(errand, OnErrand(self._connection, errand).stream(batch_id, policy=policy))

    async def close(self) -> None:
        """See `Client.close`."""
        await on_a_thread(Errand(None), self._connection.close)

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


async def _relay(
    errand: Errand, verdicts: Generator[Verdict, None, None]
) -> AsyncGenerator[Verdict, None]:
    try:
        while verdict := await on_a_thread(errand, lambda: next(verdicts, None)):
            yield verdict
    finally:
        errand.stop()


async def on_a_thread(errand: Errand, work: Callable[[], _Result]) -> _Result:
    """The loop's executor has few threads, and calls that wait for minutes would take them all."""
    done: concurrent.futures.Future[_Result] = concurrent.futures.Future()

    def run() -> None:
        try:
            done.set_result(work())
        except BaseException as error:
            done.set_exception(error)

    outcome = asyncio.wrap_future(done)
    threading.Thread(target=run, name="kernel_assay", daemon=True).start()
    try:
        await asyncio.wait([outcome])
    except asyncio.CancelledError:
        errand.stop()
        outcome.add_done_callback(asyncio.Future.exception)  # Or the loop would log it as lost.
        # An audit cancels its batch as it ends, for which the client must still be open.
        await asyncio.wait([outcome])
        raise
    return outcome.result()
