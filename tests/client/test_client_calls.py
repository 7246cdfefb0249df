"""Both clients against a real coordinator."""

import dataclasses
import hashlib

import pytest

from both_clients import Awaited, expected_of, one_client, outcomes_of, pairs_of
from harness import wait_for
from kernel_assay import (
    AssayError,
    Client,
    DeadlineError,
    InputError,
    NoRoomError,
    NotFoundError,
    Outcome,
    Pair,
    Policy,
    Requirements,
    RewardWeights,
    Settings,
)
from stand_ins import FakeWorker

FOUR_MIB = 4 << 20


def test_256_pairs_stream_as_they_finish_and_come_back_in_order(service, worker, connect):
    client = connect(service.address)
    batch = client.submit(pairs_of(256, padding=80_000))  # More than one message holds.
    verdicts = client.stream(batch)
    streamed, judged = [], []
    for count in (1, 55, 200):
        judged += [job.pair.id for job in reversed(worker.judge(count))]
        streamed += [next(verdicts) for _ in range(count)]
    assert next(verdicts, None) is None
    assert [verdict.id for verdict in streamed] == judged

    in_order = connect(service.address).results(batch)
    assert outcomes_of(in_order) == expected_of(256)
    assert all(in_order[verdict.position] == verdict for verdict in streamed)


def test_threads_share_a_client(service, worker, connect, meanwhile):
    client = connect(service.address)
    audits = {count: meanwhile(client.audit, pairs_of(count)) for count in range(8)}
    worker.judge(sum(audits))
    for count, audit in audits.items():
        assert outcomes_of(audit.result(60)) == expected_of(count)


def test_every_setting_and_field_reaches_the_worker_and_the_listing(service, worker, connect):
    settings = Settings(
        seed=2**64 - 1,
        timeout_seconds=7.5,
        policy=Policy(refusals_bind=True, own_inputs_only=True, allow_tf32=True, waive=["EXC-02"]),
        priority=-3,
        requirements=Requirements(device="cpu"),
        time=True,
        labels={"system": "größe", "step": "7"},
        fail_fast=True,
        fresh=True,
        precision="fp16",
    )
    pair = Pair("ü", "task", "right 2.5", entry_point="Net", candidate_entry_point="f", task="t")
    client = connect(service.address)
    batch = client.submit([pair], settings)
    [job] = worker.judge(1)
    assert {name: getattr(job.pair, name) for name in vars(pair)} == vars(pair) | {"contract": ""}

    [verdict], [listed] = client.results(batch), client.batches()
    assert (listed.batch_id, listed.settings, listed.finished) == (batch, settings, 1)
    assert (verdict.seed, verdict.policy) == (settings.seed, settings.policy)
    assert (verdict.labels, verdict.task, verdict.timing.speedup) == (settings.labels, "t", 2.5)
    assert verdict.candidate_sha256 == hashlib.sha256(b"right 2.5").hexdigest()


def test_batches_are_listed_by_label_across_pages(service, closing):
    client = closing(Client(service.address))
    ids = [
        client.submit(pairs_of(1), Settings(labels={"run": "b" if i == 50 else "a"}))
        for i in range(103)
    ][::-1]

    def listed(by, *labels, **limit):
        return [batch.batch_id for batch in by.batches(*labels, **limit)]

    for by in (client, closing(Awaited(service.address))):
        assert listed(by) == ids[:100]
        assert listed(by, limit=101) == ids[:101]
        assert listed(by, {"run": "a"}, limit=500) == ids[:52] + ids[53:]
        assert listed(by, {"run": "c"}) == listed(by, limit=0) == []


def test_a_key_makes_a_resend_harmless(service, connect):
    labels = [(f"name-{i}", str(i)) for i in range(20)]
    batches = {
        connect(service.address).submit(pairs_of(3), Settings(labels=dict(order)), key="step-1")
        for order in (labels, labels[::-1], labels[7:] + labels[:7])
    }
    assert len(batches) == 1
    client = connect(service.address)
    with pytest.raises(InputError, match="the key was used"):
        client.submit(pairs_of(4), key="step-1")
    assert client.submit(pairs_of(3)) != client.submit(pairs_of(3))


def test_a_contract_reaches_the_worker_as_json(service, worker, connect):
    contract = {"inputs": {"x": {"shape": ["B", 3], "range": [0, float("inf")]}}}
    connect(service.address).submit([Pair("a", "task", "right", contract=contract)])
    [job] = worker.judge(1)
    assert job.pair.contract == '{"inputs": {"x": {"shape": ["B", 3], "range": [0, "Infinity"]}}}'


def test_another_policy_decides_again(service, worker, connect):
    client = connect(service.address)
    batch = client.submit(pairs_of(1), Settings(policy=Policy(waive=["EXC-01"])))
    worker.judge(1)
    assert client.results(batch)[0].outcome is Outcome.PASS
    assert client.results(batch, policy=Policy())[0].outcome is Outcome.FAIL
    assert next(client.stream(batch, policy=Policy())).outcome is Outcome.FAIL
    reweighed = Policy(reward=RewardWeights(wrong_elsewhere=0.25))
    [verdict] = client.results(batch, policy=reweighed)
    assert (client.results(batch)[0].reward, verdict.reward, verdict.policy) == (1, 0.25, reweighed)
    with pytest.raises(InputError, match=r"reward\.speed must be"):
        client.results(batch, policy=Policy(reward=RewardWeights(speed=-1)))


def test_a_deadline_leaves_the_batch_alone_and_cancel_ends_it(service, worker, connect):
    client = connect(service.address)
    batch = client.submit(pairs_of(3))
    worker.judge(1)
    for seconds in (0.2, 0, -1):
        with pytest.raises(DeadlineError):
            client.results(batch, deadline_seconds=seconds)
    with pytest.raises(TimeoutError):
        list(client.stream(batch, deadline_seconds=0.2))

    assert [client.cancel(batch), client.cancel(batch)] == [2, 0]
    for seconds in (1e30, float("inf")):
        verdicts = client.results(batch, deadline_seconds=seconds)
        assert [(v.outcome, v.cancelled) for v in verdicts] == [
            ("fail", False),
            *[("error", True)] * 2,
        ]


def test_an_audit_cancels_its_stragglers_at_the_deadline(service, worker, connect, once_submitted):
    once_submitted(lambda: worker.judge(2))
    verdicts = connect(service.address).audit(pairs_of(4), deadline_seconds=0.3)
    assert outcomes_of(verdicts) == [*expected_of(2), ("sample-2", "error"), ("sample-3", "error")]
    assert [verdict.cancelled for verdict in verdicts] == [False, False, True, True]


@one_client
def test_no_candidate_makes_a_submission_fail(service, worker, connect):
    largest = "right " + "é" * (FOUR_MIB // 2 - 3)
    texts = ["right # \ud83d and \udcff, é😀", largest, largest + "x", "right " * FOUR_MIB]
    connect(service.address).submit(Pair(str(i), "r" * FOUR_MIB, t) for i, t in enumerate(texts))
    sent = [job.pair.candidate for job in worker.judge(4)]
    assert sent[0] == "right # ? and ?, é😀"
    assert sent[1] == largest
    for text, size in zip(sent[2:], (FOUR_MIB + 1, 6 * FOUR_MIB), strict=True):
        with pytest.raises(ValueError, match=f"has {size} bytes, and the limit is {FOUR_MIB}"):
            exec(text)


def test_a_subclass_of_pair_may_hold_more(service, worker, connect):
    rollout = dataclasses.make_dataclass("Rollout", ["tokens"], bases=(Pair,), frozen=True)
    connect(service.address).submit([rollout("a", "task", "right", [1, 2])])
    assert worker.judge(1)[0].pair.candidate == "right"


def test_bad_input_is_named_and_queues_nothing(service, connect):
    client = connect(service.address)
    good = Pair("a", "task", "right")
    for change, cause in [
        ({"id": "a"}, "pairs 1 and 2 have the same id"),
        ({"id": ""}, "pair 2: .*empty"),
        ({"id": 7}, "pair 2: id must be a str, not int"),
        ({"id": "\ud800"}, "pair 2: id cannot be"),
        ({"id": "x" * (17 << 20)}, "over its limit"),
        ({"candidate": None}, "pair 2: candidate must be a str, not NoneType"),
        ({"reference": "\ud800"}, "pair 2: reference cannot be"),
        ({"reference": "x" * (FOUR_MIB + 1)}, "pair 2: reference has 4194305 bytes"),
        ({"contract": "{}"}, "pair 2: contract must be a dict, not str"),
        ({"contract": {"modes": {"eval"}}}, "pair 2: contract cannot be written as JSON"),
        ({"contract": {"rounds_to": "x" * 65536}}, 'pair 2: "contract" has 65553 bytes'),
    ]:
        with pytest.raises(InputError, match=cause):
            client.submit([good, dataclasses.replace(good, **{"id": "b"} | change)])
    for settings, cause in [
        (Settings(seed=-1), "seed cannot be -1"),
        (Settings(priority=101), "priority must be from"),
        (Settings(timeout_seconds=float("nan")), "time-out"),
        (Settings(policy="strict"), "policy cannot be 'strict'"),
        (Settings(policy=Policy(reward=RewardWeights(wrong=2))), "reward.wrong must be"),
        (Settings(labels={"step": 7}), "labels cannot be"),
        ({"seed": 1}, "must be a Settings"),
    ]:
        with pytest.raises(InputError, match=cause):
            client.submit([good], settings)
    with pytest.raises(InputError, match="pair 1: it must be a Pair, not tuple"):
        client.submit([("a", "task", "right")])
    with pytest.raises(InputError, match="no pairs"):
        client.submit([])
    with pytest.raises(InputError, match="key cannot be"):
        client.submit([good], key=7)
    with pytest.raises(InputError, match="NaN"):
        client.submit([good], deadline_seconds=float("nan"))
    with pytest.raises(InputError, match="list of checks"):
        Policy(waive="EXC-01")
    with pytest.raises(ZeroDivisionError):
        client.submit(Pair(str(1 / i), "task", "right") for i in (1, 0))
    assert service.status()["batches"] == []


def test_an_unknown_batch_is_not_found(service, connect):
    client = connect(service.address)
    for call in (client.results, client.cancel, lambda batch: list(client.stream(batch))):
        with pytest.raises(NotFoundError, match="no such batch"):
            call("0123")


def test_latest_is_the_newest_batch(service, connect):
    client = connect(service.address)
    with pytest.raises(NotFoundError, match="no batches"):
        client.results("latest")
    client.submit(pairs_of(1))
    client.submit(pairs_of(3))
    assert client.cancel("latest") == 3
    assert len(client.results("latest")) == len(list(client.stream("latest"))) == 3


def test_a_batch_that_no_worker_suits_is_logged(service, connect, caplog):
    needs = Settings(requirements=Requirements(device="cuda", memory_bytes=1 << 30))
    batch = connect(service.address).submit(pairs_of(1), needs)
    assert caplog.messages == [f"batch {batch}: {service.status()['batches'][0]['warning']}"]


def test_a_full_queue_is_waited_for(unstarted, connect, meanwhile, caplog):
    unstarted.start_coordinator("--max-queued", 2)
    client = connect(unstarted.address)
    client.submit(pairs_of(2))
    with pytest.raises(NoRoomError):
        connect(unstarted.address, patience_seconds=0.3).submit(pairs_of(2))

    caplog.clear()
    waiting = meanwhile(client.submit, pairs_of(2))
    wait_for(lambda: "no room" in caplog.text)
    FakeWorker(unstarted.address).judge(2)
    assert client.cancel(waiting.result(60)) == 2


def test_closing_a_client_ends_its_calls(service, worker, connect):
    client = connect(service.address)
    verdicts = client.stream(client.submit(pairs_of(2)))
    worker.judge(1)
    next(verdicts)
    client.close()
    for call in (lambda: next(verdicts), client.batches):
        with pytest.raises(AssayError, match="the client is closed"):
            call()
