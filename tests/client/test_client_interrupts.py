"""Ctrl-C, cancelled tasks, and streams that are left unfinished."""

import asyncio
import gc
import signal
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import grpc
import pytest

import kernel_assay
from both_clients import expected_of, outcomes_of, pairs_of
from harness import wait_for
from kernel_assay import AsyncClient, Client
from kernel_assay._errand import Errand
from stand_ins import ScriptedCoordinator

PROGRAMS = {
    "blocking": "with Client(sys.argv[1]) as client:\n    client.audit(pairs)",
    "asyncio": "async def main():\n"
    "    async with AsyncClient(sys.argv[1]) as client:\n"
    "        await client.audit(pairs)\n"
    "asyncio.run(main())",
}
# A shell's background job inherits SIGINT as ignored.
PRELUDE = """
import asyncio, signal, sys
from kernel_assay import *
signal.signal(signal.SIGINT, signal.default_int_handler)
pairs = [Pair("a", "task", "right")]
"""


def accept(requests, context):
    yield {"batch_id": "b-17"}


@pytest.fixture
def endless(closing):
    """Each stream gives one of two verdicts, and stays open until its client ends it."""
    streams, cancelled = [], []

    def stream(requests, context):
        ended = threading.Event()
        context.add_callback(ended.set)
        streams.append(ended)
        yield {"verdict": {"id": "a"}, "cursor": 1, "total": 2}
        ended.wait()

    def cancel(requests, context):
        cancelled.append(requests[0].batch_id)
        yield {}

    coordinator = ScriptedCoordinator(SubmitBatch=accept, StreamResults=stream, CancelBatch=cancel)
    coordinator.streams, coordinator.cancelled = streams, cancelled
    return closing(coordinator)


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("kind", PROGRAMS)
def test_ctrl_c_ends_an_audit_and_cancels_its_batch(endless, kind):
    program = PRELUDE + PROGRAMS[kind]
    with subprocess.Popen(
        [sys.executable, "-c", program, endless.address],
        cwd=Path(kernel_assay.__file__).parent.parent,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            wait_for(lambda: endless.streams)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
        finally:
            process.kill()
    assert endless.cancelled == ["b-17"]


def test_a_stream_that_broke_leaves_no_rpc_to_the_collector(closing, no_collector, monkeypatch):
    """One that is freed only as Python exits can wait for ever on a lock of gRPC's dead thread."""
    rpcs = []

    def stream(requests, context):
        yield {
            "verdict": {"id": "a"},
            "position": requests[0].after_cursor,
            "cursor": 1,
            "total": 2,
        }
        if not requests[0].after_cursor:
            context.abort(grpc.StatusCode.UNAVAILABLE, "restarting")

    def watch(errand, rpc, watching=Errand.watching):
        rpcs.append(weakref.ref(rpc))
        return watching(errand, rpc)

    monkeypatch.setattr(Errand, "watching", watch)
    with Client(closing(ScriptedCoordinator(StreamResults=stream)).address) as client:
        assert len(client.results("batch")) == 2
    assert len(rpcs) >= 2
    assert not any(rpc() for rpc in rpcs)


def test_leaving_a_loop_ends_its_stream(endless, no_collector):
    with Client(endless.address) as client:
        for _ in client.stream("batch"):
            assert not endless.streams[0].is_set()
            break
        assert endless.streams[0].wait(60)


def test_leaving_an_async_loop_ends_its_stream(endless, no_collector):
    async def main():
        async with AsyncClient(endless.address) as client:
            async for _ in client.stream("batch"):
                break
            assert await asyncio.to_thread(endless.streams[0].wait, 60)

    asyncio.run(main())


def test_many_tasks_wait_at_once_and_cancelling_ends_their_streams(endless, caplog):
    async def drain(verdicts):
        return [verdict async for verdict in verdicts]

    async def main():
        async with AsyncClient(endless.address) as client:
            calls = [client.results("batch") for _ in range(32)]
            calls += [drain(client.stream("batch")) for _ in range(32)]
            tasks = [asyncio.create_task(call) for call in calls]
            await asyncio.to_thread(wait_for, lambda: len(endless.streams) == 64)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            assert all(task.cancelled() for task in tasks)
            assert all(ended.wait(60) for ended in endless.streams)
            assert endless.cancelled == []

    asyncio.run(main())
    gc.collect()
    assert caplog.messages == []


def test_a_task_is_cancelled_while_it_waits_for_the_coordinator(service, caplog):
    async def main():
        async with AsyncClient(service.address, patience_seconds=float("inf")) as client:
            batch = await client.submit(pairs_of(1))
            service.coordinator.kill()
            task = asyncio.create_task(client.results(batch))
            await asyncio.to_thread(wait_for, lambda: "trying again" in caplog.text)
            task.cancel()
            await asyncio.wait([task], timeout=60)
            assert task.cancelled()

    asyncio.run(main())


def test_a_task_for_each_of_256_rollouts(service, worker):
    async def main():
        async with AsyncClient(service.address) as client:
            audits = [client.audit([pair]) for pair in pairs_of(256)]
            return await asyncio.gather(asyncio.to_thread(worker.judge, 256), *audits)

    assert outcomes_of(verdict for [verdict] in asyncio.run(main())[1:]) == expected_of(256)
