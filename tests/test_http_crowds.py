"""Idle, slow and numerous connections to a coordinator's HTTP port."""

import contextlib
import socket
import urllib.parse

import pytest

import scraping

# A quarter of the descriptors.
MOST_CONNECTIONS = 64


@pytest.fixture
def site(unstarted):
    unstarted.prefix = ("prlimit", f"--nofile={4 * MOST_CONNECTIONS}")
    unstarted.start_coordinator()
    return unstarted.coordinator.says(r"dashboard on (\S+)")[1]


@pytest.fixture
def connect(site):
    url = urllib.parse.urlsplit(site)
    with contextlib.ExitStack() as links:

        def send(text):
            link = links.enter_context(socket.create_connection((url.hostname, url.port), 60))
            link.sendall(text)
            return link

        yield send


def start_of_answer(link):
    with contextlib.suppress(ConnectionResetError):
        return link.recv(12)
    return b""


@pytest.mark.parametrize("sent", [b"", b"GET / HT"], ids=["idle", "slow"])
def test_a_crowd_is_closed_on_and_keeps_out_no_scrape(site, connect, sent):
    crowd = [connect(sent) for _ in range(3 * MOST_CONNECTIONS)]
    assert "assay_" in scraping.read(site + "metrics")
    assert {start_of_answer(link) for link in crowd} == {b""}


def test_probes_are_answered_however_many_wait(connect):
    # Enough to spend the lane's burst, after which they queue.
    request = b"GET /healthz HTTP/1.1\r\n\r\n"
    crowd = [connect(b"").makefile("rwb") for _ in range(MOST_CONNECTIONS - 8)]
    for _ in range(24):
        for link in crowd:
            link.write(request)
            link.flush()
        for link in crowd:
            assert link.readline().startswith(b"HTTP/1.1 200")
            while link.readline() != b"ok\n":
                pass
    for link in crowd:
        link.close()


def test_what_is_too_long_or_not_http_is_told_so(connect):
    sent = {
        b"GET / HTTP/1.1\r\nX: " + b"x" * 40_000: b"HTTP/1.1 431",
        b"POST / HTTP/1.1\r\nContent-Length: 9000000\r\n\r\n" + bytes(9_000_000): b"HTTP/1.1 413",
        b"\x16\x03\x01 hello\r\n\r\n": b"HTTP/1.1 400",
    }
    assert [start_of_answer(link) for link in list(map(connect, sent))] == list(sent.values())
