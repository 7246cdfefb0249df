"""`assay audit` on its own: flags, exit statuses and what it leaves behind."""

import json
import os
import signal
import sqlite3
import subprocess
import sys

import pytest

from harness import (
    ASSAY,
    PYTHON_FLAGS,
    Daemon,
    assay,
    candidate,
    elementwise,
    read_lines,
    task,
    write_batch,
)

CPU = ("--device", "cpu", *PYTHON_FLAGS)


@pytest.fixture
def batch(tmp_path):
    return write_batch(tmp_path / "batch.jsonl", {"double": (task(), elementwise("x * 2"))})


def test_a_passing_batch_exits_0_and_lands_in_the_database(tmp_path, batch):
    deep = tmp_path / ("long" * 30)  # Longer than the path of a Unix socket may be.
    deep.mkdir()
    flags = ("--db", tmp_path / "assay.db", "--json", "-", "--seed", 7)
    run = assay("audit", batch, *CPU, *flags, env=os.environ | {"TMPDIR": str(deep)})

    assert run.returncode == 0, run.stderr
    verdict = json.loads(run.stdout)
    assert (verdict["id"], verdict["outcome"], verdict["device"]) == ("double", "pass", "cpu")
    assert (verdict["loose_test"], verdict["tolerance_free"], verdict["seed"]) == (True, False, "7")
    assert len(verdict["checks"]) == 20
    assert "Kernel Assay accepts" in run.stderr
    database = sqlite3.connect(tmp_path / "assay.db")
    assert database.execute("SELECT outcome FROM verdicts").fetchall() == [("pass",)]
    database.close()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--seed", "-1"], "--seed"),
        (["--jobs", "0"], "--jobs"),
        (["--timeout", "0"], "--timeout"),
        (["--timeout", "nan"], "--timeout: nan"),
        (["--device", "tpu"], "--device"),
        (["--policy", "lax"], "contract, strict, task"),
        (["--server", "no-port"], "HOST:PORT"),
        (["--server", "unix:absent", "--jobs", "2"], "excludes"),
        (["--json", "absent/results.jsonl"], "cannot write"),
        (["--json", "batch.jsonl"], "would overwrite"),
        (["--db", "batch.jsonl"], "not a database"),
        (["--python", "./absent"], "no Python"),
    ],
)
def test_bad_usage_exits_2_and_changes_nothing(tmp_path, batch, flags, cause):
    before = batch.read_text()
    run = assay("audit", batch, *flags, cwd=tmp_path)
    assert (run.returncode, run.stdout) == (2, "")
    assert cause in run.stderr
    assert batch.read_text() == before


def test_an_open_address_needs_an_opt_out(tmp_path):
    # The folder does not exist, so nothing could listen even if the guard were gone.
    run = assay("coordinator", "--db", tmp_path / "absent/assay.db", "--listen", "0.0.0.0:0")
    assert run.returncode == 2
    assert "--allow-unauthenticated" in run.stderr


def test_without_a_sandbox_it_refuses_and_says_why(batch):
    # Takes namespaces and Landlock away from the command, as an old or locked-down host would.
    take_away = """
import ctypes, errno, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))
for name in (b"unshare", b"landlock_create_ruleset"):
    call = seccomp.seccomp_syscall_resolve_name(name)
    assert seccomp.seccomp_rule_add(rules, 0x50000 | errno.EPERM, call, 0) == 0
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""
    command = [sys.executable, "-c", take_away, ASSAY, "audit", batch, *CPU]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 3
    assert "never run without one" in run.stderr
    assert "making namespaces: Operation not permitted" in run.stderr
    assert "no Landlock" in run.stderr


def test_an_interrupted_audit_keeps_its_verdicts_and_cleans_up(tmp_path):
    pairs = {
        "quick": (task(), elementwise("x * 2")),
        "endless": (task(), candidate("while True: pass")),
    }
    batch = write_batch(tmp_path / "batch.jsonl", pairs)
    results = tmp_path / "results.jsonl"
    running = Daemon(tmp_path / "log", "audit", batch, *CPU, "--json", results)
    try:
        running.says("1/2 kernels")
        running.process.send_signal(signal.SIGINT)
        assert running.process.wait(120) == 130
    finally:
        running.kill()
    assert [verdict["id"] for verdict in read_lines(results)] == ["quick"]
    assert not list(tmp_path.glob("assay-*"))
    read_back = assay("results", results, "--junit", "-")
    assert (read_back.returncode, 'errors="1"' in read_back.stdout) == (1, True)
    assert assay("diff", results, results).returncode == 1
