"""assay gdn-check: alone, through a service, and by a worker's own choice."""

import shutil
import subprocess

import pytest
import torch

from assay_gdn_check import tasks
from harness import ASSAY, DEVICES, PYTHON_FLAGS, assay, read_lines, wait_for
from manual import commands

CHECK = (*commands("gdn")[1].split()[1:], "--seed", 1, *PYTHON_FLAGS)


@pytest.fixture(scope="module", params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory, device):
    results = tmp_path_factory.mktemp("check") / "verdicts"
    members = ["linear", "gdn"] if device == "cpu" else []
    run = assay(*CHECK, *members, "--device", device, "--json", results)
    assert run.returncode == 0, run.stdout + run.stderr
    return read_lines(results)


def test_the_kernels_pass_the_oracle_and_the_gates(verdicts, device):
    assert len(verdicts) == (2 if device == "cpu" else 6)
    for verdict in verdicts:
        result = verdict["gdn"]
        assert (result["member"], result["outcome"]) == (verdict["id"], "pass")
        assert result["back_end"].startswith("cpu_model" if device == "cpu" else "sm_")
        assert 0 < result["fp16_error"] < result["bf16_error"] < 8e-3
        probes = {check["id"]: check["probes_counted"] for check in verdict["checks"]}
        assert min(probes["CMP-01"], probes["CMP-02"], probes["MEM-02"]) > 0


def test_inputs_are_the_same_whatever_the_default_device():
    def drawn(device):
        torch.manual_seed(1)
        with torch.device(device):
            return tasks.inputs("gdn2")()

    assert all(map(torch.equal, drawn("cpu"), drawn("meta")))


@pytest.fixture
def copied(tmp_path):
    for part in ("bin", "lib"):
        shutil.copytree(ASSAY.parent.parent / part, tmp_path / part)
    return tmp_path


def check_with(build, device):
    command = [build / "bin/assay", *map(str, CHECK), "kda", "--device", device]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def test_a_build_whose_backward_is_slightly_wrong_fails(copied, device):
    operators = copied / "lib/assay/assay_gdn/_operators.py"
    sound = operators.read_text()
    operators.write_text(sound.replace("        ctx.scale,\n", "        ctx.scale * 1.02,\n"))
    assert operators.read_text() != sound
    run = check_with(copied, device)
    assert run.returncode == 1
    assert "the gradient of input" in run.stdout
    assert "from the oracle, and the limit is 0.005" in run.stdout


def test_a_build_without_the_kernels_is_an_error_and_no_pass(copied):
    (copied / "lib/assay/assay_gdn_check/libassay_gdn_cpu_sm100.so").unlink()
    run = check_with(copied, "cpu")
    assert run.returncode == 3
    assert "this build has no GDN kernels for cpu" in run.stdout


def test_without_a_card_the_model_must_be_asked_for(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    run = assay(*CHECK)
    assert run.returncode in (2, 3)
    assert "GPU" in run.stderr


def test_a_job_for_blackwell_waits_and_says_so_while_another_is_run(service):
    service.start_worker().says("1 slots")
    waiting = service.start("gdn-check", "--card", "blackwell", "--server", service.address)
    waiting.says("For now, no worker")

    run = service.run("gdn-check", "ssd", "--device", "cpu")
    assert run.returncode == 0, run.stdout + run.stderr
    (batch,) = service.status()["batches"]
    assert batch["queued"] == 6
    assert batch["warning"] == "no worker has a device that meets its requirements"
    wait_for(lambda: "GDN on cpu_model: ssd pass" in service.run("status").stdout)


def test_a_workers_own_check_is_stored_and_exported(service, verdicts, device):
    flags = ("--device", device, "--gdn-check-every", 1, *PYTHON_FLAGS)
    service.start("worker", "--server", service.address, *flags).says("GDN check of linear")
    stored = "SELECT member, outcome, back_end, bf16_error, device FROM gdn_results"
    wait_for(lambda: service.query(stored))
    member, outcome, back_end, error, card = service.query(stored)[0]
    assert (member, outcome) == ("linear", "pass")
    assert card == service.status()["workers"][0]["devices"][0]["name"]
    series = f'assay_gdn_oracle_error{{back_end="{back_end}",dtype="bf16",member="linear"}}'
    wait_for(lambda: service.metrics().get(series) == pytest.approx(error))

    # The worker drew a seed of its own.
    (seeded,) = (verdict["gdn"] for verdict in verdicts if verdict["id"] == "linear")
    assert 0 < abs(error / seeded["bf16_error"] - 1) < 0.1
