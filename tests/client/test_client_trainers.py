"""The real TRL and verl, and KernelBench's call, as docs/training.md shows them."""

import shlex
import statistics

import pytest

from harness import ROOT, candidate, task
from kernel_assay import Client, ServiceError
from kernel_assay._functions.private_service import private_service
from service import UNPARSABLE, Service
from trainers import example, needs_trainers, run_program

pytestmark = needs_trainers


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("trainers"))
    service.lease = 300
    try:
        service.start_coordinator()
        service.start_worker()
        yield service
    finally:
        service.close()


def test_grpo_learns_from_real_audits(real, tmp_path):
    sound = (ROOT / "examples/relu/sound.py").read_text()
    replies = [f"Here it is.\n```python\n{sound}```", candidate("return x.relu()"), "No idea."]
    code = example("TRL").replace("127.0.0.1:7420", real.address)
    logs = run_program(
        "train_with_trl", {"code": code, "folder": str(tmp_path), "replies": replies}
    )

    with Client(real.address) as client:
        for step, logged in enumerate(logs):
            [batch] = client.batches({"run": "first", "step": str(step)})
            verdicts = client.results(batch.batch_id)
            assert len(verdicts) == 4
            assert logged["reward"] == pytest.approx(statistics.mean(v.reward for v in verdicts))
            assert logged["assay/pass"] == statistics.mean(v.outcome == "pass" for v in verdicts)
    assert [logged["assay/masked"] for logged in logs] == [0, 0]
    for name in ("assay/pass", "assay/decoy", "grad_norm"):
        assert max(logged[name] for logged in logs) > 0, name


def test_verls_managers_load_and_call_it(service, worker, meanwhile, tmp_path):
    command = example("verl").replace("127.0.0.1:7420", service.address).replace("\\\n", "")
    overrides = ["data.train_batch_size=2", "actor_rollout_ref.rollout.n=3"]
    overrides += ["trainer.experiment_name=first", f"actor_rollout_ref.model.path={tmp_path}"]
    replies = ["right 3", "decoy", "inconclusive", *["task_defect"] * 3]
    given = {"folder": str(tmp_path), "replies": replies, "tasks": ["a"] * 3 + ["b"] * 3}
    judged = meanwhile(lambda: [worker.judge(6) for _ in range(2)])
    told = run_program(
        "score_with_verl", given | {"overrides": overrides + shlex.split(command)[4:]}
    )

    scores = [result["reward_score"] for result in told["results"]]
    assert scores == told["whole"] == [1.75, 0, 0.875, 0, 0, 0]
    assert told["advantages"] == pytest.approx([1, -1, 0, 0, 0, 0], abs=1e-4)
    assert told["results"][1]["reward_extra_info"] == {
        "score": 0,
        "acc": 0,
        "decoy": 1,
        "masked": 0,
    }
    settings = judged.result()[0][0].settings
    assert (settings.timeout_seconds, settings.time) == (60, True)
    with Client(service.address) as client:
        assert [batch.total for batch in client.batches({"run": "first", "step": "7"})] == [6, 6]


def test_kernelbenchs_call_on_a_private_worker():
    checked = task("assert x.dtype != torch.float32 or x.numel() != 256; return x * 2")
    calls = [
        ([task(), UNPARSABLE], {}),
        ([task(), candidate("raise KeyError('lost')")], {}),
        ([checked, candidate()], {}),
        ([checked, candidate()], {"precision": "bf16"}),
    ]
    results = run_program("call_as_kernelbench", {"code": example("KernelBench"), "calls": calls})
    drops_nan, unparsable, raises, defective, cast = results
    assert [result["correctness"] for result in results] == [False] * 5
    assert [result["compiled"] for result in results[:3]] == [True, False, True]
    assert "on float16[8, 512]" in drops_nan["metadata"]["correctness_issue"]
    assert "SyntaxError" in unparsable["metadata"]["compilation_error"]
    assert "KeyError" in raises["metadata"]["runtime_error"]
    assert [one["metadata"]["assay_outcome"] for one in (defective, cast)] == [
        "task_defect",
        "fail",
    ]


def test_kernelbenchs_times_and_failures(service, worker, meanwhile):
    calls = [
        (["task", "right 4", 7, 5, 100, True], {"precision": "torch.bfloat16", "device": "cpu"}),
        (["task", "right 20"], {"measure_performance": True}),
        (["task", "right 20"], {}),
        (["task", "unmeasured"], {"measure_performance": True}),
        (["task", "right"], {"precision": "torch.int8"}),
        (["task", "right"], {"device": "mps"}),
    ]
    judged = meanwhile(lambda: [worker.judge(1)[0].settings for _ in range(4)])
    fast, suspect, untimed, unjudged, *refusals = run_program(
        "call_as_kernelbench", {"code": "", "calls": calls}, ASSAY_SERVER=service.address
    )
    assert (fast["correctness"], fast["runtime"], fast["ref_runtime"]) == (True, 0.5, 2)
    assert set(fast["runtime_stats"]) == {"mean", "std", "min", "max", "num_trials", "hardware"}
    assert ["excessive_speedup" in one["metadata"] for one in (fast, suspect)] == [False, True]
    assert (untimed["correctness"], untimed["runtime"], untimed["runtime_stats"]) == (True, -1, {})
    assert unjudged is None
    assert [refusal.split()[0] for refusal in refusals] == ["precision", "device"]
    first, second, *_ = judged.result()
    assert (first.seed, first.precision, first.requirements.device) == (7, "bf16", "cpu")
    assert (second.seed, second.precision) == (42, "fp32")


@pytest.mark.parametrize(("seen", "chosen"), [(None, "1"), ("5,7", "7"), ("5", "")])
def test_a_private_worker_sees_only_its_card(tmp_path, monkeypatch, seen, chosen):
    (command := tmp_path / "assay").write_text('#!/bin/sh\necho "[$CUDA_VISIBLE_DEVICES] $*" >&2')
    command.chmod(0o700)
    monkeypatch.setenv("ASSAY_COMMAND", str(command))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if seen:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", seen)
    with pytest.raises(ServiceError, match=rf"\[{chosen}\] .*--device cuda(?!:)"):
        private_service("cuda:1").__enter__()
