"""Real audits, and the code of docs/training.md."""

import subprocess
import sys

import pytest

from harness import PYTHON_FLAGS, ROOT, task
from kernel_assay import Client, Kind, Outcome, Pair, Stage
from kernel_assay.trl import KernelReward
from manual import blocks, commands
from service import RIGHT, Service

# test_client_trainers.py and test_client_ray.py run the sections before it.
[PAGE_CODE] = blocks("training", "python", "One step")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Started by the page's first two commands, on free ports."""
    service = Service(tmp_path_factory.mktemp("audits"))
    places = {"service.db": service.database, "127.0.0.1:7420": service.address}
    places["127.0.0.1:7421"] = "127.0.0.1:0"
    coordinator, worker = (
        [places.get(word, word) for word in line.removesuffix("&").split()[1:]]
        for line in commands("training")[:2]
    )
    try:
        service.start(*coordinator, "--listen", service.address).says("listening on")
        service.start(*worker, "--device", "cpu", "--jobs", 1, *PYTHON_FLAGS).says("slots on cpu")
        yield service
    finally:
        service.close()


def test_odd_rollouts_get_the_verdicts_that_they_deserve(service):
    rollouts = [RIGHT + "# \ud83d", RIGHT + "\ud83d", RIGHT + "#" * (4 << 20), RIGHT + "\0", ""]
    with Client(service.address) as client:
        right, *wrong = client.audit(Pair(str(i), task(), text) for i, text in enumerate(rollouts))
    assert (right.outcome, right.loose_test, right.timing) == (Outcome.PASS, True, None)
    assert [verdict.outcome for verdict in wrong] == [Outcome.FAIL] * 4
    assert wrong[0].halt.stage is Stage.PARSE
    assert "and the limit is 4194304" in wrong[1].reason


def test_no_reply_fails_a_step_or_earns_a_mask(service):
    replies = ["", " \n", "\0", "\ud83d", "x" * (5 << 20), "I cannot.", "```python\n```", "<think>"]
    replies += ["(" * 10**5, "-" * 10**5 + "1", "import os; os._exit(0)", "raise MemoryError"]
    rewards = KernelReward(service.address)(replies, reference=[task()] * len(replies))
    assert rewards == [0] * len(replies)


def test_the_page_runs_as_written(service, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(PAGE_CODE.replace("127.0.0.1:7420", service.address), names)

    sound, drops_nan = names["verdicts"]
    assert (sound.outcome, drops_nan.outcome) == (Outcome.PASS, Outcome.FAIL)
    assert Kind.NON_FINITE in {found.kind for check in drops_nan.checks for found in check.findings}
    assert names["rewards"][0] >= 1
    assert names["rewards"][1] == 0.5
    assert "EXC-01" in capsys.readouterr().out


def test_the_page_is_well_typed(tmp_path):
    (tmp_path / "page.py").write_text(PAGE_CODE)
    check = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "page.py"],
        cwd=tmp_path,
        env={"MYPYPATH": f"{ROOT / 'client/src'}:{ROOT / 'client/examples'}"},
        capture_output=True,
        text=True,
    )
    assert check.returncode == 0, check.stdout
