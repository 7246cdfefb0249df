"""What `assay worker --http` says through a worker's life."""

import re
import signal

import pytest

from harness import candidate, task, wait_for
from scraping import fetch
from service import RIGHT

HANGS = candidate(prelude="import time; time.sleep(600)")


class Probed:
    def __init__(self, service):
        self.daemon = service.start_worker("--http", "127.0.0.1:0")
        self.site = self.daemon.says(r"metrics on (\S+)/metrics")[1]

    def wait_until(self, status, reason):
        wait_for(lambda: fetch(f"{self.site}/readyz") == (status, reason + "\n"))
        assert fetch(f"{self.site}/healthz") == (200, "ok\n")

    def shows(self, sample):
        wait_for(lambda: f"assay_worker_{sample}" in fetch(f"{self.site}/metrics")[1].splitlines())


def test_a_worker_is_ready_only_while_it_would_take_a_job(service):
    service.coordinator.kill()
    worker = Probed(service)
    worker.wait_until(503, "the coordinator does not answer")
    worker.shows("connected 0")
    service.start_coordinator()
    worker.wait_until(200, "ok")
    worker.shows("connected 1")

    batch = service.submit({"hangs": (task(), HANGS)})
    worker.shows('jobs{device="0"} 1')
    service.run("cancel", batch)
    worker.shows('attempts_total{device="0",result="lost"} 1')
    worker.shows('jobs{device="0"} 0')

    service.submit({"hangs": (task(), HANGS)})
    worker.shows('jobs{device="0"} 1')
    worker.daemon.process.send_signal(signal.SIGTERM)
    worker.wait_until(503, "the worker is draining")
    worker.shows('state{state="draining"} 1')
    worker.daemon.process.send_signal(signal.SIGTERM)
    worker.daemon.process.wait(60)
    assert "dropped" in worker.daemon.log.read_text()


def test_a_worker_whose_device_fails_is_alive_but_not_ready(service):
    worker = Probed(service)
    worker.wait_until(200, "ok")
    [folder] = service.folder.glob("assay-*")
    folder.rename(service.folder / "hidden")  # No sandbox can be built now.
    service.submit({"right": (task(), RIGHT)})
    worker.wait_until(503, "no device passes its self-test")
    worker.shows('device_healthy{device="0"} 0')
    worker.shows('device_outages_total{device="0"} 1')
    worker.shows('attempts_total{device="0",result="error"} 1')


@pytest.mark.parametrize("address", ["7422", "127.0.0.1:70000", "127.0.0.1:", "unix:metrics"])
def test_an_address_that_is_not_a_host_and_port_is_refused(unstarted, address):
    run = unstarted.run("worker", "--http", address)
    assert run.returncode == 2
    assert "HOST:PORT" in run.stderr


def test_a_port_in_use_is_refused(service):
    address = service.coordinator.says(r"metrics on http://(\S+)/metrics")[1]
    run = service.run("worker", "--http", address)
    assert run.returncode == 2
    assert re.search(f"{address}.*in use", run.stderr)
