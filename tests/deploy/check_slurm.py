"""Runs the Slurm script under a Slurm of one node, whose cards are only names. It needs root."""

import contextlib
import os
import re
import socket
from datetime import datetime

import pytest

from deploying import attempt, commands_under, credentials, free_ports, make_secrets, run, running
from harness import ASSAY, PYTHON_FLAGS, ROOT, elementwise, task, wait_for

SETTINGS = """
ClusterName=check
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=131072 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture(scope="module", autouse=True)
def slurm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    host = socket.gethostname().split(".")[0]
    settings = SETTINGS.format(host=host, folder=folder, ports=free_ports(2))
    (folder / "slurm.conf").write_text(settings)
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
    run("mungekey", "--create", "--keyfile", folder / "munge.key")
    names = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
    files = [f"--{flag}={folder}/munge.{suffix}" for flag, suffix in names.items()]
    with contextlib.ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setenv(
            "SLURM_CONF", f"{folder}/slurm.conf"
        )
        # Forced, since only root can enter the folder.
        stack.enter_context(running(folder / "munged.log", "munged", "-F", "--force", *files))
        wait_for((folder / "munge.socket").exists)
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(running(folder / f"{daemon}.log", daemon, "-D"))
        wait_for(lambda: attempt("sinfo", "-h", "-o", "%T").stdout.strip() == "idle")
        yield


class Allocation:
    def __init__(self, log, sbatch_flags, worker_flags):
        self.log = log
        script = ROOT / "deploy/slurm/assay-worker.sbatch"
        command = ("sbatch", "--parsable", "--output", log, *sbatch_flags, script, *worker_flags)
        self.id = run(*command, env=os.environ | {"ASSAY": str(ASSAY)}).strip()

    def facts(self):
        return dict(re.findall(r"(\w+)=(\S*)", run("scontrol", "show", "job", self.id)))

    def end(self):
        ends = ("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT")
        wait_for(lambda: self.facts()["JobState"] in ends, seconds=600)
        return self.facts()


@pytest.fixture
def lend(unstarted, tmp_path):
    secrets = make_secrets(tmp_path / "secrets")
    unstarted.lease = 60
    unstarted.start_coordinator(
        *("--tls-cert", secrets / "tls.crt", "--tls-key", secrets / "tls.key"),
        *("--tokens", secrets / "tokens.txt"),
    )
    unstarted.credentials = credentials(secrets, "nightly")
    allocations = []

    def submit(*sbatch_flags, device=("--device", "cpu", "--jobs", 1)):
        flags = ("--server", unstarted.address, *credentials(secrets, "worker"), *PYTHON_FLAGS)
        allocations.append(Allocation(tmp_path / "job.log", sbatch_flags, (*flags, *device)))
        return allocations[-1]

    yield submit
    for allocation in allocations:
        attempt("scancel", allocation.id)
        allocation.end()


def sleepers(count, seconds):
    prelude = "import time; time.sleep({})  # {}"
    return {
        f"k{i}": (task(), elementwise("x * 2", prelude.format(seconds, i))) for i in range(count)
    }


def test_it_audits_and_drains_before_the_time_limit(lend, unstarted):
    batch = unstarted.submit(sleepers(100, 5))
    job = lend("--time=4", "--signal=URG@120")
    ended = job.end()
    log = job.log.read_text()
    print(log, ended["RunTime"])
    assert (ended["JobState"], ended["ExitCode"]) == ("COMPLETED", "0:0")
    start, end = (datetime.fromisoformat(ended[key]) for key in ("StartTime", "EndTime"))
    assert (end - start).total_seconds() < 240

    before, after = log.split("Draining before the time limit")
    assert "audited" in before
    assert after.count("audited") == 1
    assert "dropped" not in log
    outcomes = [verdict["outcome"] for verdict in unstarted.results(batch)[1]]
    assert outcomes == ["pass"] * log.count("audited")


def test_a_cancelled_allocation_gives_its_job_back_and_blames_nobody(lend, unstarted, tmp_path):
    batch = unstarted.submit(sleepers(1, 200))
    job = lend(f"--export=ALL,TMPDIR={tmp_path}")
    unstarted.wait_for_a_running_job()
    run("scancel", job.id)
    assert job.end()["JobState"] == "CANCELLED"
    assert 'dropped "k0"' in job.log.read_text()
    assert unstarted.results(batch)[1] == []
    assert unstarted.query("SELECT lease, attempts FROM jobs") == [(None, 0)]


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="this machine has a GPU")
def test_an_allocation_whose_cards_do_not_work_is_given_up(lend):
    job = lend(device=())
    assert job.end()["JobState"] == "FAILED"
    assert "GPU" in job.log.read_text()


def test_the_manuals_command_starts_one_worker_with_every_card(tmp_path):
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    stand_in = tmp_path / "assay"
    stand_in.write_text('#!/bin/sh\necho "cards $CUDA_VISIBLE_DEVICES: $*"\n')
    stand_in.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SBATCH_WAIT": "1"}
    run("bash", "-ec", commands_under("Slurm")[0], cwd=tmp_path, env=environment)
    (log,) = tmp_path.glob("slurm-*.out")
    (line,) = log.read_text().splitlines()
    assert line.startswith("cards 0,1: worker --device cuda --server assay.example.org:7420 ")
