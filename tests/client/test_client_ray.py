"""A service on a real Ray cluster, in namespaces that have only loopback and end with the test."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ASSAY
from trainers import example, needs_trainers, run_program

pytestmark = needs_trainers

ALONE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
ALONE += ["sh", "-c", 'ip link set lo up && "$@"', "sh"]
# Ray only counts its cards, and the workers that it gives one use the CPU.
WITHOUT_CARDS = f'#!/bin/bash\nexec {ASSAY} "${{@/--device=cuda/--device=cpu}}"\n'


@pytest.fixture(scope="module")
def told():
    if subprocess.run([*ALONE, "true"], capture_output=True).returncode != 0:
        pytest.skip("this host does not let a test make namespaces")
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory() as home:
        # Without this file, Ray asks the clouds' metadata addresses even with its statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        (command := Path(home, "assay")).write_text(WITHOUT_CARDS)
        command.chmod(0o700)
        return run_program(
            "run_on_ray",
            {"code": example("Ray")},
            ALONE,
            HOME=home,
            TMPDIR=home,
            ASSAY_COMMAND=str(command),
            RAY_USAGE_STATS_ENABLED="0",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Keeps it on loopback, on any system.
        )


def test_the_page_runs_and_a_task_can_use_the_service(told):
    assert (told["node"], told["page"], told["passed"]) == ("127.0.0.1", "pass", 1)


def test_a_batch_is_finished_though_both_actors_are_killed(told):
    assert told["lost"] == {"outcomes": ["pass", "pass", "fail"], "kept": 0, "running": 2}


def test_only_the_job_is_admitted(told):
    kinds = [refusal.partition(":")[0] for refusal in told["strangers"]]
    assert kinds == ["UnavailableError", "AccessDeniedError", "AccessDeniedError"]
    assert told["shown"] == [False, False]


def test_stopping_removes_the_temporary_database(told):
    assert told["left"] == []


def test_a_worker_that_cannot_start_says_why(told):
    assert told["broken"].startswith("ServiceError: the worker on ")
    assert "there is no Python at /absent" in told["broken"]


def test_each_free_card_has_a_worker_until_the_job_is_killed(told):
    assert told["cards"] == ["", "0", "1"]


def test_verls_reward_can_start_its_own_service(told):
    assert told["verl"] == [{"score": 0, "acc": 0, "decoy": 0, "masked": 0}]
