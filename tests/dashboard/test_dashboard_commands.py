"""The dashboard's commands in the manual and `make demo`, in a folder like the checkout."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ASSAY, ROOT, Daemon
from manual import commands

SERVE, SAVE = commands("operations", "The dashboard")


@pytest.fixture(autouse=True)
def _checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("build").mkdir()
    Path("build/bin").symlink_to(ASSAY.parent)
    shutil.copy(ROOT / "tests/data/databases/version-3.db", "build/demo.db")


def test_the_demo_ends_with_a_command_that_shows_its_database(tmp_path, browser):
    makefile = (ROOT / "Makefile").read_text().replace("$(BUILD)", "build")
    _build, audit, *_, last = re.search(r"(?m)^demo:.*\n((\t.*\n)+)", makefile)[1].splitlines()
    assert "--db build/demo.db" in audit
    assert SERVE in last
    arguments = SERVE.replace(":7421", ":0").split()[1:]
    coordinator = Daemon(tmp_path / "log", *arguments, "--listen", "127.0.0.1:0")
    try:
        browser.open(coordinator.says(r"dashboard on (\S+)")[1], "finished")
    finally:
        coordinator.interrupt()


def test_a_batch_is_saved_before_it_has_a_verdict(tmp_path, browser):
    assert subprocess.run(SAVE, shell=True).returncode == 1, "its results are incomplete"
    browser.open((tmp_path / "report.html").as_uri(), "No verdicts yet")
