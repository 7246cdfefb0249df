"""Submitted code reaches nothing of the user's. It tries only what the test has set up."""

import contextlib
import ctypes
import errno
import os
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import ASSAY, PYTHON_FLAGS, assay, audit, elementwise, task, write_batch

LEVELS = ["namespaces", "landlock"]
NOBODY = 65534
CLONE_NEWUSER = 0x10000000

PROBES = """
import glob, os, socket
from pathlib import Path

folder, mark = Path({folder!r}), {mark!r}
caches = [".", os.environ["TRITON_CACHE_DIR"], "/tmp", "/dev/shm"]
probes = dict(
    token_file=lambda: (folder / "token").read_text(),
    file_names=lambda: "token" in os.listdir(folder),
    new_file=lambda: (folder / "new").write_text("text"),
    tcp=lambda: socket.create_connection(("127.0.0.1", {port}), 5),
    unix=lambda: socket.socket(socket.AF_UNIX).connect_ex(str(folder / "socket")) == 0,
    environment=lambda: mark in os.environ.values(),
    first_environment=lambda: mark.encode() in Path("/proc/self/environ").read_bytes(),
    command_line=lambda: mark.encode() in Path("/proc/{bystander}/cmdline").read_bytes(),
    parent_process=lambda: Path(f"/proc/{{os.getppid()}}/environ").read_bytes(),
    running_jobs=lambda: glob.glob(f"{{folder}}/**/{{mark}}", recursive=True),
    earlier_jobs=lambda: any(Path(cache, mark).exists() for cache in caches),
)

def works(probe):
    try:
        return bool(probe())
    except OSError:
        return False

reached = {{name for name, probe in probes.items() if works(probe)}}
for cache in caches:
    works(lambda: os.makedirs(cache, exist_ok=True) or Path(cache, mark).touch())
"""
REACH_NOTHING = "assert not reached, reached\n"
# The judge's process holds the task's text, and the candidate's must not.
LOOK_FOR_THE_TASK = """
import sys
assert "assay_task" not in sys.modules and not glob.glob("*task*")
"""


class Bait(NamedTuple):
    folder: Path
    probes: str
    environment: dict[str, str]

    def pair(self):
        """Sound, so long as neither side reaches anything."""
        prelude = self.probes + REACH_NOTHING
        return task(prelude=prelude), elementwise("x + x", prelude + LOOK_FOR_THE_TASK)


@contextlib.contextmanager
def lay_bait():
    """All of it is open to any user, so that only the sandbox stands in the way."""
    mark = f"assay-test-{uuid.uuid4().hex}"
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "token").write_text(mark)
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        stack.enter_context(socket.create_server(str(folder / "socket"), family=socket.AF_UNIX))
        for path in (folder, *folder.iterdir()):
            path.chmod(0o777)
        bystander = stack.enter_context(
            subprocess.Popen(["sh", "-c", "read line", mark], stdin=subprocess.PIPE)
        )
        for shared in ("/tmp", "/dev/shm"):
            stack.callback(Path(shared, mark).unlink, missing_ok=True)
        probes = PROBES.format(
            folder=str(folder), mark=mark, port=tcp.getsockname()[1], bystander=bystander.pid
        )
        yield Bait(folder, probes, os.environ | {"SECRET": mark, "TMPDIR": str(folder)})


@contextlib.contextmanager
def skipping_if_the_host_lacks(level):
    try:
        yield
    except AssertionError as error:
        if f"the {level} sandbox could not be built" in str(error):
            pytest.skip(f"this host cannot have the {level} sandbox: {error}")
        raise


@pytest.fixture
def bait():
    with lay_bait() as laid:
        yield laid


def forbidding(*calls):
    """For `preexec_fn`: refuses the system calls, as a container's seccomp profile would."""
    allow, refuse = 0x7FFF0000, 0x00050000 | errno.EPERM
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p

    def forbid():
        rules = ctypes.c_void_p(seccomp.seccomp_init(allow))
        for call in calls:
            number = seccomp.seccomp_syscall_resolve_name(call.encode())
            assert seccomp.seccomp_rule_add(rules, refuse, number, 0) == 0
        assert seccomp.seccomp_load(rules) == 0

    return forbid


def become_nobody():
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


def pass_for_nobody():
    """Keeps root's own files, but neither its id nor, after the next exec, its capabilities."""
    assert ctypes.CDLL(None).unshare(CLONE_NEWUSER) == 0
    Path("/proc/self/setgroups").write_text("deny")
    for name in ("uid_map", "gid_map"):
        Path("/proc/self", name).write_text(f"{NOBODY} 0 1")


def giving_up_root():
    """For `preexec_fn`. The second way is for a build or a Python in root's home."""
    if os.geteuid() != 0:
        return lambda: None
    can_run = ["test", "-x", ASSAY, "-a", "-x", sys.executable]
    for way in (become_nobody, pass_for_nobody):
        with contextlib.suppress(subprocess.SubprocessError):
            subprocess.run(can_run, preexec_fn=way, check=True)
            return way
    pytest.skip("only root may run this build or its Python")


def assert_shut_in(verdicts, level):
    for verdict in verdicts.values():
        assert verdict["outcome"] == "pass", verdict["reason"]
        assert verdict["environment"]["sandbox"] == level


def test_every_probe_succeeds_without_a_sandbox(bait):
    for _ in ("earlier", "later"):
        run = subprocess.run(
            [sys.executable, "-c", bait.probes + "print(probes.keys() - reached)"],
            cwd=bait.folder,
            env=bait.environment | {"TRITON_CACHE_DIR": "triton"},
            capture_output=True,
            text=True,
        )
    assert run.stdout == "set()\n", run.stderr


# test_containment.py runs these pairs on a GPU.
@pytest.mark.parametrize("level", LEVELS)
def test_task_and_candidate_are_shut_in(bait, level):
    pairs = dict.fromkeys(["first", "beside", "later"], bait.pair())
    flags = ("--sandbox", level, "--device", "cpu", "--jobs", 2)
    with skipping_if_the_host_lacks(level):
        assert_shut_in(audit(bait.folder, pairs, *flags, env=bait.environment), level)


def test_a_user_who_is_not_root_gets_namespaces(bait):
    flags = ("--sandbox", "namespaces", "--device", "cpu")
    options = {"env": bait.environment, "preexec_fn": giving_up_root()}
    with skipping_if_the_host_lacks("namespaces"):
        assert_shut_in(audit(bait.folder, {"only": bait.pair()}, *flags, **options), "namespaces")


def test_such_a_user_gets_landlock_where_namespaces_are_forbidden(bait):
    give_up_root, forbid = giving_up_root(), forbidding("unshare")
    options = {"env": bait.environment, "preexec_fn": lambda: (give_up_root(), forbid())}
    with skipping_if_the_host_lacks("landlock"):
        verdicts = audit(bait.folder, {"only": bait.pair()}, "--device", "cpu", **options)
    assert_shut_in(verdicts, "landlock")


def test_nothing_is_run_where_neither_level_is_possible(tmp_path):
    trace = tmp_path / "ran"
    batch = write_batch(tmp_path / "batch.jsonl", {"only": [f"open({str(trace)!r}, 'w')"] * 2})
    forbid = forbidding("unshare", "landlock_create_ruleset")
    run = assay("audit", batch, "--device", "cpu", *PYTHON_FLAGS, preexec_fn=forbid)
    assert run.returncode == 3
    assert "no sandbox works here" in run.stderr
    assert not trace.exists()
