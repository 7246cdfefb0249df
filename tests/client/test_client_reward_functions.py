"""The functions for TRL and verl, called as those call them."""

import asyncio
import logging
import pickle
import random
import statistics
from types import SimpleNamespace

import pytest

from harness import wait_for
from kernel_assay import Client, InputError, Outcome, Settings, Verdict, verl
from kernel_assay._rewards import Baselines
from kernel_assay.trl import KernelReward


@pytest.fixture
def batches(service, closing):
    """The size, run and step of each, oldest first."""
    client = closing(Client(service.address))
    return lambda: [
        (batch.total, batch.settings.labels["run"], batch.settings.labels["step"])
        for batch in reversed(client.batches())
    ]


def test_trl_gets_rewards_masks_and_rates(service, worker, meanwhile, batches):
    replies = ["right 3", "wrong", "prose", "decoy", "inconclusive"]
    metrics, columns = {}, {}
    reward = pickle.loads(pickle.dumps(KernelReward(service.address, run="first", column="code")))
    judged = meanwhile(worker.judge, 4)
    rewards = reward(
        prompts=[""] * 5,
        completions=replies,
        completion_ids=[[]] * 5,
        code=["task", "task", None, "task", "task"],
        task_name=[19] * 5,
        entry_point=["Net"] * 5,
        trainer_state=SimpleNamespace(global_step=12),
        log_metric=metrics.__setitem__,
        log_extra=columns.__setitem__,
    )
    assert rewards == [1.75, 0.5, None, 0, None]
    assert metrics == {"assay/pass": 0.25, "assay/decoy": 0.25, "assay/masked": 0.25}
    assert [told[:17] for told in columns["assay/feedback"][1:3]] == ["The kernel failed", ""]
    assert batches() == [(4, "first", "12")]
    assert {job.pair.entry_point for job in judged.result()} == {"Net"}


def test_the_reply_is_the_models_last_message(service, worker, meanwhile, batches):
    def said(content, role="assistant"):
        return {"role": role, "content": content}

    parts = [{"type": "text", "text": "a"}, {"type": "image"}, {"type": "text", "text": "b"}]
    talks = [[said("draft"), said("last"), said("log", "tool")], [said(None)], [], [said(parts)]]
    judged = meanwhile(worker.judge, 4)
    KernelReward(service.address, prefix="wrong ")(talks, reference=["t"] * 4, split=["test"] * 4)
    sent = sorted(job.pair.candidate for job in judged.result())
    assert sent == ["wrong ", "wrong ", "wrong ab", "wrong last"]
    assert batches() == [(4, "trl/test", "0")]


def test_trl_can_have_masks_filled(service, worker, meanwhile, monkeypatch):
    monkeypatch.setenv("ASSAY_SERVER", service.address)
    reward = KernelReward(fill_masks=True, settings=Settings())
    meanwhile(worker.judge, 4)
    rewards = reward(["right", "wrong", "inconclusive", "right"], reference=[*"aaab"])
    assert rewards == [1, 0.5, 0.75, 1]
    assert reward(["prose"], reference=[None], log_metric=pytest.fail) == [None]


def test_a_deadline_masks_what_is_unfinished(service, once_submitted, caplog):
    once_submitted(lambda: None)
    assert KernelReward(service.address, deadline_seconds=0)(["right"], reference=["t"]) == [None]
    assert "1 masked, the first for" in caplog.text


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match="no column 'reference'"):
        KernelReward()(["right"], code=["task"])


@pytest.mark.parametrize("seed", range(20))
def test_a_filled_mask_moves_no_baseline(seed):
    chance = random.Random(seed)
    samples = [
        (chance.choice("abc"), chance.choice([None, 0.2, chance.random()])) for _ in range(12)
    ]
    verdicts = [
        Verdict(id="", outcome=Outcome.FAIL, reference_sha256=task, reward=reward)
        for task, reward in samples
    ]
    filled = Baselines().fill_masks(verdicts)
    for (task, reward), value in zip(samples, filled, strict=True):
        group = [one for (other, _), one in zip(samples, filled, strict=True) if other == task]
        assert value == pytest.approx(statistics.mean(group) if reward is None else reward)


def score(service, reply, step=3, row=(), **options):
    row = {"global_steps": step, **dict(row)}
    return verl.compute_score("kernels", reply, "task", row, server=service.address, **options)


def test_verls_samples_wait_for_their_step(
    service, worker, meanwhile, batches, caplog, monkeypatch
):
    monkeypatch.setattr(verl, "_QUIET_SECONDS", 0.01)
    monkeypatch.setattr(verl, "_QUIET_SECONDS_IN_A_STEP", 1e6)
    size = {"prompts": 1, "rollouts": 3}

    async def generate():
        early = asyncio.gather(score(service, "right", **size), score(service, "wrong", **size))
        ahead = asyncio.create_task(score(service, "right", step=4, **size))
        await score(service, "right", row={"split": "test"}, **size)
        last = await score(service, "inconclusive", **size)
        assert not ahead.done()
        return [*await early, last]

    meanwhile(lambda: [worker.judge(count) for count in (1, 3)])
    with caplog.at_level(logging.INFO, "kernel_assay.rewards"):
        scores = asyncio.run(generate())
    assert [one["score"] for one in scores] == [1, 0.5, 0.75]
    assert [(one["acc"], one["masked"]) for one in scores] == [(1, 0), (0, 0), (0, 1)]
    assert batches() == [(1, "verl/test", "3"), (3, "verl", "3")]
    assert "run verl, step 3, 3 kernels: pass 33.3%, decoy 0.0%, masked 33.3%" in caplog.text


def test_a_masked_straggler_gets_its_groups_mean(service, worker, batches, monkeypatch):
    monkeypatch.setattr(verl, "_QUIET_SECONDS_IN_A_STEP", 0.01)

    async def generate():
        samples = []
        for reply in ("wrong", "inconclusive"):
            samples.append(asyncio.create_task(score(service, reply, prompts=1, rollouts=2)))
            await asyncio.to_thread(wait_for, lambda: len(batches()) == len(samples))
        await asyncio.to_thread(worker.judge, 2)  # The straggler's verdict comes first.
        return await asyncio.gather(*samples)

    assert [one["score"] for one in asyncio.run(generate())] == [0.5, 0.5]


def test_the_last_straggler_ends_its_step(service, worker, meanwhile, monkeypatch):
    async def generate():
        monkeypatch.setattr(verl, "_QUIET_SECONDS_IN_A_STEP", 0.01)
        first = await score(service, "wrong", prompts=1, rollouts=2)
        monkeypatch.setattr(verl, "_QUIET_SECONDS_IN_A_STEP", 1e6)
        return first, await score(service, "right", prompts=1, rollouts=2)

    meanwhile(lambda: [worker.judge(1) for _ in range(2)])
    assert [one["score"] for one in asyncio.run(generate())] == [0.5, 1]


def test_a_step_larger_than_an_actors_calls(service, worker, meanwhile, batches, monkeypatch):
    monkeypatch.setattr(verl, "_MOST_OPEN_CALLS", 2)
    monkeypatch.setattr(verl, "_QUIET_SECONDS_IN_A_STEP", 1e6)

    async def generate():
        actor = asyncio.Semaphore(2)

        async def call():
            async with actor:
                return await score(service, "right", step=None, run="large", prompts=5)

        return await asyncio.gather(*(call() for _ in range(5)))

    meanwhile(lambda: [worker.judge(1) for _ in range(5)])
    assert [one["score"] for one in asyncio.run(generate())] == [1] * 5
    assert batches() == [(2, "large", "0"), (2, "large", "1"), (1, "large", "2")]


def test_verls_settings_are_nested_plain_values(service, worker, meanwhile):
    settings = {"policy": {"reward": {"speed": 3}, "waive": ["EXC-02"]}, "labels": {"team": "a"}}
    options = {"server": service.address, "settings": settings, "reward_model_tokenizer": object()}
    judged = meanwhile(worker.judge, 1)
    assert verl.compute_scores([""], ["right 1"], ["task"], [None], **options)[0]["score"] == 2.5
    assert list(judged.result()[0].settings.policy.waive) == ["EXC-02"]


def test_a_decoy_that_the_policy_waives_is_not_counted(service, worker, meanwhile):
    meanwhile(worker.judge, 1)
    options = {"server": service.address, "settings": {"policy": {"waive": ["RUN-02"]}}}
    [result] = verl.compute_scores([""], ["decoy"], ["task"], [None], **options)
    assert result == {"score": 1, "acc": 1, "decoy": 0, "masked": 0}


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"sever": "a:1"}, "sever"),
        ({"settings": {"timeout": 1}}, "timeout"),
        ({"settings": {"policy": "strict"}}, "policy takes the fields of Policy"),
        ({"server": "a:1", "ray": {}}, "both server and ray"),
    ],
)
def test_a_mistake_in_verls_options_is_named(options, named):
    with pytest.raises(InputError, match=named):
        verl.compute_scores([], [], [], [], **options)
