"""The deadline of one of the client's calls, and the means to stop it from another thread."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator

import grpc

from ._errors import DeadlineError, InputError

# gRPC's clock overflows on waits of centuries.
_LONGEST_SECONDS = 1e8


class Stopped(BaseException):
    """What KeyboardInterrupt is to the main thread."""


class Errand:
    """Makes one RPC at a time, and any number in turn."""

    def __init__(self, deadline_seconds: float | None) -> None:
        if deadline_seconds is not None and math.isnan(deadline_seconds):
            raise InputError("deadline_seconds is NaN")
        self._seconds = math.inf if deadline_seconds is None else deadline_seconds
        self._deadline = time.monotonic() + self._seconds
        self._stopped = threading.Event()
        self._rpc: grpc.RpcContext | None = None

    def stop(self) -> None:
        self._stopped.set()
        if (rpc := self._rpc) is not None:
            rpc.cancel()

    def extend(self, seconds: float) -> None:
        """Moves the deadline to so many seconds from now."""
        self._deadline = time.monotonic() + seconds

    def check(self) -> None:
        """Raises if the work should not go on."""
        if self._stopped.is_set():
            raise Stopped
        if time.monotonic() >= self._deadline:
            raise self.late()

    def late(self) -> DeadlineError:
        return DeadlineError(f"the deadline of {self._seconds:g} s has passed")

    def seconds_left(self) -> float | None:
        left = self._deadline - time.monotonic()
        return max(left, 0) if left < _LONGEST_SECONDS else None

    def pause(self, seconds: float) -> None:
        self._stopped.wait(max(min(seconds, self._deadline - time.monotonic()), 0))

    @contextlib.contextmanager
    def watching(self, rpc: grpc.RpcContext) -> Iterator[None]:
        """However the block is left, the RPC is over."""
        self._rpc = rpc
        try:
            self.check()  # `stop` may have come just before.
            yield
        finally:
            self._rpc = None
            rpc.cancel()
