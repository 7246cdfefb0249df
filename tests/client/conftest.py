import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT
from stand_ins import FakeWorker
from wire import compile_protocol

# What a build of the package does, so that these tests can run on its source.
compile_protocol(ROOT / "client/src/kernel_assay/protocol.binpb", "audit_service.proto")


@pytest.fixture(autouse=True)
def _no_credentials(monkeypatch):
    for name in {"ASSAY_TOKEN", "ASSAY_TLS_CA", "ASSAY_SERVER_USER"} & set(os.environ):
        monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _no_endless_wait():
    """The client waits for verdicts for ever, so a fault would otherwise hang the suite."""
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("waited in vain"))
    signal.alarm(600)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


@pytest.fixture
def closing(request):
    """Closes its argument when the test ends."""

    def close_later(thing):
        request.addfinalizer(thing.close)
        return thing

    return close_later


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request, closing):
    """Makes each kind of client, and gives both the blocking one's interface."""
    from both_clients import Awaited
    from kernel_assay import Client

    kind = Client if request.param == "blocking" else Awaited
    return lambda address, **options: closing(kind(address, **options))


@pytest.fixture
def service(unstarted):
    unstarted.lease = 300  # A FakeWorker sends no heartbeats.
    unstarted.start_coordinator()
    return unstarted


@pytest.fixture
def worker(service):
    return FakeWorker(service.address)


@pytest.fixture
def meanwhile():
    """Starts a function on another thread, and returns its future."""
    pool = ThreadPoolExecutor(16)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture
def once_submitted(monkeypatch):
    """Lets an audit submit its batch however slow the machine is, and then calls a function."""
    from kernel_assay._client import Client, OnErrand
    from kernel_assay._errand import Errand

    def arrange(action):
        def submit_and_act(client, *given, **named):
            batch = Client.submit(OnErrand(client._connection, Errand(None)), *given, **named)
            action()
            return batch

        monkeypatch.setattr(OnErrand, "submit", submit_and_act)

    return arrange
