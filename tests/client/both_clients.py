"""Lets one test serve both clients."""

import asyncio

import pytest

from kernel_assay import AsyncClient, Pair

# For a slow test of code that the two share.
one_client = pytest.mark.parametrize("connect", ["blocking"], indirect=True)


def pairs_of(count, padding=0):
    """Pairs for a FakeWorker: every third one fails."""
    for i in range(count):
        yield Pair(f"sample-{i}", "task", ("wrong" if i % 3 == 0 else "right") + " " * padding)


def expected_of(count):
    return [(f"sample-{i}", "fail" if i % 3 == 0 else "pass") for i in range(count)]


def outcomes_of(verdicts):
    return [(verdict.id, verdict.outcome) for verdict in verdicts]


class Awaited:
    """Runs each call of an AsyncClient to its end, on an event loop of its own."""

    def __init__(self, address, **options):
        self._client = AsyncClient(address, **options)

    def __getattr__(self, name):
        return lambda *given, **named: asyncio.run(getattr(self._client, name)(*given, **named))

    def stream(self, batch, **options):
        verdicts = self._client.stream(batch, **options)
        loop = asyncio.new_event_loop()
        try:
            while verdict := loop.run_until_complete(anext(verdicts, None)):
                yield verdict
        finally:
            loop.run_until_complete(verdicts.aclose())
            loop.close()
