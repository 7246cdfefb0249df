"""What the host does to a job is never held against it, and what it installs ends reuse."""

import contextlib
import glob
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import candidate, elementwise, runners_python, task, wait_for
from service import RIGHT, Service

TASK = task(inputs="torch.randn(64)")
SLOW_TO_LOAD = elementwise("x * 2", "import time; open('loading', 'w'); time.sleep(1.5)")
SMALL_DISK = (
    'mount -t tmpfs -o size=16m,nr_inodes=2k none "$TMPDIR/disk" && export TMPDIR="$TMPDIR/disk"'
)
PAGE = 4096


class Host:
    """A worker with a small TMPDIR and a Python whose packages the test may change."""

    def __init__(self, service):
        self.service = service
        venv = service.folder / "venv"
        subprocess.run([runners_python(), "-m", "venv", "--without-pip", venv], check=True)
        [self.site] = venv.glob("lib/*/site-packages")
        find = "import importlib.util as u; print(u.find_spec('torch').origin)"
        torch = subprocess.check_output([runners_python(), "-c", find], text=True)
        (self.site / "borrowed.pth").write_text(str(Path(torch).parents[1]))
        (service.folder / "disk").mkdir()
        self.worker = service.start(
            *("worker", "--server", service.address, "--device", "cpu", "--jobs", 1),
            *("--python", venv / "bin/python"),
            prefix=("unshare", "-Urm", "sh", "-c", f'{SMALL_DISK} && exec "$@"', "sh"),
        )
        self.worker.says("slots on cpu")
        self.disk = Path(f"/proc/{self.worker.process.pid}/root{service.folder}/disk")

    def submit(self, code, *flags):
        return self.service.submit({"kernel": (TASK, code)}, *flags)

    def verdict(self, batch):
        [verdict] = self.service.results(batch, "--wait")[1]
        return verdict

    def audit(self, code, *flags):
        return self.verdict(self.submit(code, *flags))

    def processes(self, top=None):
        top = top or self.worker.process.pid
        children = []
        for listing in glob.glob(f"/proc/{top}/task/*/children"):
            with contextlib.suppress(OSError):
                children += map(int, Path(listing).read_text().split())
        return [top, *(process for child in children for process in self.processes(child))]

    def loading_candidate(self):
        def find():
            return [one for one in self.processes() if os.path.exists(f"/proc/{one}/cwd/loading")]

        return wait_for(find)

    @contextlib.contextmanager
    def disk_with(self, free_bytes):
        room = os.statvfs(self.disk)
        (self.disk / "filler").write_bytes(bytes(room.f_bavail * room.f_bsize - free_bytes))
        try:
            yield
        finally:
            (self.disk / "filler").unlink()


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    if subprocess.run(["unshare", "-Urm", "true"]).returncode != 0:
        pytest.skip("this host does not let a test mount a file system")
    service = Service(tmp_path_factory.mktemp("host"))
    service.lease = 60
    with contextlib.closing(service):
        service.start_coordinator()
        yield Host(service)


def send(processes, number):
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, number)


def test_a_full_disk_is_an_error_that_is_not_reused(host):
    with host.disk_with(free_bytes=PAGE):
        starved = host.audit(RIGHT)
    assert (starved["outcome"], starved["loose_test"]) == ("error", None)
    assert "disk of TMPDIR was full" in starved["reason"]
    again = host.audit(RIGHT)
    assert (again["outcome"], again["reused_from"]) == ("pass", "")


def test_a_disk_with_no_room_for_the_task_is_not_its_defect(host):
    with host.disk_with(free_bytes=0):
        audits = host.worker.log.read_text().count("audited")
        batch = host.submit(RIGHT, "--fresh")
        wait_for(lambda: host.worker.log.read_text().count("audited") > audits)
    verdict = host.verdict(batch)
    assert (verdict["outcome"], verdict["attempts"] > 1) == ("pass", True)


def test_a_small_disk_lends_no_credit_to_a_claim_that_it_is_full(host):
    verdict = host.audit(candidate("raise OSError(28, 'No space left on device')"))
    assert (verdict["outcome"], verdict["attempts"]) == ("fail", 1)


def test_a_pause_is_no_time_out(host):
    batch = host.submit(SLOW_TO_LOAD, "--fresh", "--timeout", 4)
    host.loading_candidate()
    everything = host.processes()
    send(everything, signal.SIGSTOP)
    time.sleep(7)
    # The candidate is woken last, so that its answer cannot beat the judge's clock.
    last = host.loading_candidate()
    send(set(everything) - set(last), signal.SIGCONT)
    time.sleep(0.1)
    send(last, signal.SIGCONT)
    verdict = host.verdict(batch)
    assert verdict["outcome"] == "pass", verdict["reason"]


@pytest.mark.parametrize(("number", "attempts"), [(signal.SIGKILL, 2), (signal.SIGHUP, 1)])
def test_a_signal_from_outside_is_no_crash(host, number, attempts):
    batch = host.submit(SLOW_TO_LOAD, "--fresh")
    send(host.loading_candidate(), number)
    verdict = host.verdict(batch)
    assert (verdict["outcome"], verdict["attempts"]) == ("pass", attempts), verdict["reason"]


def test_a_compiler_that_is_ended_with_everything_else_is_no_failed_build(host):
    compiler = ["env", "--default-signal", "sh", "-c", "> loading; sleep 1.5"]
    build = f"import subprocess; subprocess.run({compiler}, check=True)"
    batch = host.submit(elementwise("x * 2", build))
    host.loading_candidate()
    send(host.processes()[1:], signal.SIGTERM)
    verdict = host.verdict(batch)
    assert (verdict["outcome"], verdict["attempts"]) == ("pass", 2), verdict["reason"]


def test_a_verdict_is_reused_only_while_the_packages_are_unchanged(host):
    code = elementwise("x * 2").replace("return y", "import my_ops; return my_ops.finish(y)")

    def audit():
        verdict = host.audit(code, "--fail-fast")
        return verdict["outcome"], "reused" if verdict["reused_from"] else "run"

    assert [audit(), audit()] == [("fail", "run"), ("fail", "reused")]
    (host.site / "my_ops.py").write_text("def finish(y): return +y")
    assert [audit(), audit()] == [("pass", "run"), ("pass", "reused")]
    (host.site / "my_ops.py").write_text("def finish(y): return -y")
    assert audit() == ("fail", "run")
