"""Makes RPCs, and repeats those that may yet succeed."""

import contextlib
import logging
import math
import random
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import grpc

from . import _errors
from ._endpoint import Endpoint
from ._errand import Errand
from ._protocol import MESSAGES, Message

log = logging.getLogger("kernel_assay")

# A wrong address should be told quickly, but a coordinator that has answered may be restarting.
_FIRST_CONTACT_SECONDS = 5.0
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 2.0
# gRPC reconnects unseen, so the server is greeted again after this long, or after a failure.
_TRUST_SECONDS = 1.0
_HEALTH_CHECK = "/grpc.health.v1.Health/Check"

_OUTAGES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
_REFUSALS: dict[grpc.StatusCode, type[_errors.AssayError]] = {
    grpc.StatusCode.INVALID_ARGUMENT: _errors.InputError,
    grpc.StatusCode.ALREADY_EXISTS: _errors.InputError,
    grpc.StatusCode.UNAUTHENTICATED: _errors.AccessDeniedError,
    grpc.StatusCode.PERMISSION_DENIED: _errors.AccessDeniedError,
    grpc.StatusCode.NOT_FOUND: _errors.NotFoundError,
}


class Connection:
    """Safe to share among threads. gRPC starts with the first RPC, so one may fork until then."""

    def __init__(self, endpoint: Endpoint, patience_seconds: float) -> None:
        if not patience_seconds >= 0:
            raise _errors.InputError("patience_seconds must be 0 or more")
        self.address = endpoint.address
        self._endpoint = endpoint
        self._patience_seconds = patience_seconds
        self._has_answered = False
        self._trusted_until = -math.inf
        self._lock = threading.Lock()
        self._channel: grpc.Channel | None = None
        self._closed = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._channel is not None:
                self._channel.close()

    def call(self, errand: Errand, method: str, request: Message | Sequence[Message]) -> Message:
        """For a method with one response. Sending the request twice must be harmless."""
        trouble = _Trouble()
        while True:
            self._greet(errand, trouble)
            rpc = self._start(errand, method, request)
            with errand.watching(rpc):
                if rpc.code() == grpc.StatusCode.OK:
                    return rpc.result()
            self._wait_or_raise(errand, rpc, trouble)

    def stream_results(self, errand: Errand, request: Message) -> Generator[Message, None, None]:
        """Each time that the stream breaks, it goes on after the last message."""
        trouble = _Trouble()
        while True:
            self._greet(errand, trouble)
            rpc = self._start(errand, "StreamResults", request)
            try:
                with errand.watching(rpc):
                    for response in rpc:
                        trouble.since = None
                        if response.HasField("verdict"):
                            trouble = _Trouble()
                        request.after_cursor = response.cursor
                        yield response
                return
            except grpc.RpcError as broken:
                # Its cycle through this frame would keep RPCs until Python exits, when freeing one
                # can wait for ever on a lock that gRPC's thread died with.
                broken.__traceback__ = None
            self._wait_or_raise(errand, rpc, trouble)

    def _greet(self, errand: Errand, trouble: "_Trouble") -> None:
        """Connects with an empty call, and only then checks whose the port is.

        A port that was free during the check could be taken before the call.
        """
        while time.monotonic() >= self._trusted_until:
            with self._open_channel() as channel:
                check: Any = channel.unary_unary(_HEALTH_CHECK)
                greeting = check.future(b"", errand.seconds_left())
            with errand.watching(greeting):
                code = greeting.code()
            if code in (*_OUTAGES, grpc.StatusCode.DEADLINE_EXCEEDED):
                self._wait_or_raise(errand, greeting, trouble)
                continue
            self._has_answered = True
            with self._lock:
                if time.monotonic() >= self._trusted_until:
                    self._endpoint.require_trusted_server()
                    self._trusted_until = time.monotonic() + _TRUST_SECONDS

    def _start(self, errand: Errand, method: str, request: Message | Sequence[Message]) -> Any:
        errand.check()
        signature = (
            f"/assay.v1.AuditService/{method}",
            MESSAGES[f"assay.v1.{method}Request"].SerializeToString,
            MESSAGES[f"assay.v1.{method}Response"].FromString,
        )
        limits = (errand.seconds_left(), self._endpoint.metadata)
        with self._open_channel() as channel:
            if method == "SubmitBatch":
                return channel.stream_unary(*signature).future(iter(request), *limits)
            if method == "StreamResults":
                return channel.unary_stream(*signature)(request, *limits)
            return channel.unary_unary(*signature).future(request, *limits)

    @contextlib.contextmanager
    def _open_channel(self) -> Iterator[grpc.Channel]:
        """It stays open until the block is left."""
        with self._lock:
            if self._closed:
                raise _errors.AssayError("the client is closed")
            if self._channel is None:
                self._channel = self._endpoint.open_channel()
            yield self._channel

    def _pause_and_reconnect(self, errand: Errand, seconds: float) -> None:
        """Unless a call waits, older grpcio takes only one step of a reconnection every 5 s."""
        with self._open_channel() as channel:
            check: Any = channel.unary_unary(_HEALTH_CHECK)
            waiting = check.future(b"", wait_for_ready=True)
        with errand.watching(waiting):
            errand.pause(seconds)

    def _wait_or_raise(self, errand: Errand, failed: grpc.Call, trouble: "_Trouble") -> None:
        errand.check()
        if self._closed:
            raise _errors.AssayError("the client is closed")
        code = failed.code()
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            raise errand.late()
        self._trusted_until = -math.inf
        error = self._error_for(code, failed.details())
        if not isinstance(error, _errors.UnavailableError | _errors.NoRoomError):
            raise error

        patience = self._patience_seconds
        if not self._has_answered:
            patience = min(patience, _FIRST_CONTACT_SECONDS)
        if trouble.since is None:
            trouble.since = time.monotonic()
        if time.monotonic() - trouble.since >= patience:
            raise error
        if trouble.pause == _FIRST_PAUSE_SECONDS:
            log.warning("%s; trying again for up to %g s", error, patience)
        self._pause_and_reconnect(errand, trouble.pause * random.SystemRandom().uniform(0.5, 1))
        trouble.pause = min(2 * trouble.pause, _LONGEST_PAUSE_SECONDS)

    def _error_for(self, code: grpc.StatusCode, details: str) -> _errors.AssayError:
        coordinator = f"the coordinator at {self.address}"
        if code in _REFUSALS:
            return _REFUSALS[code](details)
        if code in _OUTAGES:
            advice = self._endpoint.advice
            return _errors.UnavailableError(f"cannot reach {coordinator} ({advice}): {details}")
        if code == grpc.StatusCode.RESOURCE_EXHAUSTED:
            return _errors.NoRoomError(f"{coordinator} has no room: {details}")
        if code == grpc.StatusCode.UNIMPLEMENTED:
            return _errors.UnsupportedError(f"{coordinator} lacks the call")
        return _errors.ServiceError(f"{coordinator} failed with {code.name}: {details}")


class _Trouble:
    """One run of failures."""

    since: float | None = None
    pause = _FIRST_PAUSE_SECONDS
