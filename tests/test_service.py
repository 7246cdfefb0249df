"""A coordinator and workers as separate processes."""

import collections
import hashlib
import os
import signal
import time
from pathlib import Path

import pytest

from harness import assay, candidate, elementwise, task, wait_for, write_batch
from service import RIGHT, SLOW


def test_two_workers_leave_each_verdict_in_sqlite_once(service):
    for worker in [service.start_worker(), service.start_worker()]:
        worker.says("1 slots on cpu")
    pairs = {f"right-{n}": (task(), RIGHT) for n in range(5)}
    pairs |= {f"wrong-{n}": (task(), candidate("return x.abs() * 2")) for n in range(3)}
    expected = {id_: "pass" if id_.startswith("right") else "fail" for id_ in pairs}

    status, verdicts = service.results(service.submit(pairs, "--fresh"), "--wait")

    assert status == 1
    assert [(verdict["id"], verdict["outcome"]) for verdict in verdicts] == list(expected.items())
    rows = service.query(
        "SELECT kernel_id, outcome, worker FROM verdicts JOIN jobs ON jobs.id = job"
    )
    assert sorted(row[:2] for row in rows) == sorted(expected.items())
    assert len({row[2] for row in rows}) == 2
    rewards = sum(verdict["reward"] for verdict in verdicts)
    assert service.query("SELECT sum(reward) FROM verdicts") == [(pytest.approx(rewards),)]
    metrics = service.metrics()
    for outcome, count in collections.Counter(expected.values()).items():
        assert metrics[f'assay_verdicts_total{{outcome="{outcome}"}}'] == count
    assert metrics['assay_check_results_total{check="CMP-01",status="fail"}'] == 3


def test_a_killed_workers_job_goes_to_another(service):
    first = service.start_worker()
    batch = service.submit({"slow": (task(), SLOW)})
    service.wait_for_a_running_job()
    first.kill()
    service.start_worker()

    status, [verdict] = service.results(batch, "--wait")

    assert (status, verdict["outcome"], verdict["attempts"]) == (0, "pass", 2)
    assert service.metrics()["assay_lapsed_leases_total"] == 1


def test_a_job_outlasts_the_coordinator_and_a_worker_drains(service):
    worker = service.start_worker()
    batch = service.submit({"slow": (task(), SLOW), "next": (task(), RIGHT)})
    service.wait_for_a_running_job()
    service.coordinator.kill()
    service.start_coordinator()
    worker.process.send_signal(signal.SIGTERM)

    assert worker.process.wait(120) == 0
    status, verdicts = service.results(batch)
    assert status == 1
    assert [(v["id"], v["outcome"], v["attempts"]) for v in verdicts] == [("slow", "pass", 1)]
    assert not list(service.folder.glob("assay-*"))


def test_a_worker_drains_though_sigterm_reaches_all_of_its_processes(service):
    def family_of(pid):
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        children = [int(word) for path in lists for word in path.read_text().split()]
        return [pid, *(member for child in children for member in family_of(child))]

    worker = service.start_worker()
    batch = service.submit({"slow": (task(), SLOW)})
    service.wait_for_a_running_job()
    family = family_of(worker.process.pid)
    if len(family) == 1:
        pytest.skip("this kernel does not list a process's children")
    for pid in family:
        os.kill(pid, signal.SIGTERM)
    assert worker.process.wait(120) == 0
    assert [(v["outcome"], v["attempts"]) for v in service.results(batch)[1]] == [("pass", 1)]


def test_an_interrupted_worker_gives_its_job_back_at_no_cost(service):
    first = service.start_worker()
    batch = service.submit({"slow": (task(), SLOW)})
    service.wait_for_a_running_job()
    first.process.send_signal(signal.SIGINT)
    assert first.process.wait(60) == 0
    assert service.status()["queued"] == 1

    service.start_worker()
    assert service.results(batch, "--wait")[1][0]["attempts"] == 1


def test_a_coordinator_that_stalls_does_not_blame_its_workers(service):
    service.start_worker()
    batch = service.submit({"slow": (task(), SLOW)})
    service.wait_for_a_running_job()
    service.coordinator.process.send_signal(signal.SIGSTOP)
    time.sleep(service.lease + 1)
    service.coordinator.process.send_signal(signal.SIGCONT)
    assert service.results(batch, "--wait")[1][0]["attempts"] == 1


def test_a_killed_workers_folder_is_cleared_by_the_next(service):
    first = service.start_worker()
    first.says("1 slots on cpu")
    first.kill()
    [left] = service.folder.glob("assay-*")
    service.start_worker()
    wait_for(lambda: not left.exists())


def test_stored_findings_are_judged_again_under_another_policy(service):
    service.start_worker()
    pairs = {
        "drops-nan": (task(), elementwise("tl.where(x == x, x * 2, 0.0)")),
        "fp32-only": (
            task(),
            RIGHT.replace("x = x.con", "assert x.dtype == torch.float32; x = x.con"),
        ),
    }
    batch = service.submit(pairs)
    every_check = [check["id"] for check in service.results(batch, "--wait")[1][0]["checks"]]
    lenient = service.folder / "policy.json"
    lenient.write_text(f'{{"waive": {every_check}}}'.replace("'", '"'))

    for policy, outcomes in {
        "contract": ["fail", "pass"],
        "strict": ["fail", "fail"],
        "task": ["pass", "pass"],
        lenient: ["pass", "pass"],
    }.items():
        status, verdicts = service.results(batch, "--policy", policy)
        assert [verdict["outcome"] for verdict in verdicts] == outcomes
        assert status == int("fail" in outcomes)


def test_a_key_makes_resending_harmless(service):
    pairs = {"a": (task(), RIGHT)}
    assert service.submit(pairs, "--key", "k") == service.submit(pairs, "--key", "k")
    other = write_batch(service.folder / "other.jsonl", {"b": pairs["a"]})
    run = assay("submit", other, "--server", service.address, "--key", "k")
    assert (run.returncode, "other pairs" in run.stderr) == (2, True)
    assert service.query("SELECT count(*) FROM jobs") == [(1,)]


def test_a_batch_larger_than_one_message_arrives_whole(service):
    candidates = [f"{n}" + "#" * (3 << 20) for n in range(8)]
    service.submit({str(n): (task(), candidate) for n, candidate in enumerate(candidates)})
    assert service.query(
        "SELECT sha256 FROM jobs JOIN sources ON sources.id = candidate ORDER BY position"
    ) == [(hashlib.sha256(candidate.encode()).digest(),) for candidate in candidates]


def test_bad_input_queues_nothing(service):
    batch = write_batch(service.folder / "batch.jsonl", {"a": (task(), RIGHT)})
    batch.write_text(batch.read_text() + '{"id": "b", "reference": ""}\n')
    run = assay("submit", batch, "--server", service.address)
    assert run.returncode == 2
    assert f'{batch}:2: the field "candidate" is missing' in run.stderr
    assert service.query("SELECT * FROM batches") == []
    assert assay("results", "no-such-batch", "--server", service.address).returncode == 2


def test_a_second_coordinator_shares_neither_file_nor_port(service):
    same_file = assay("coordinator", "--db", service.database, "--listen", "127.0.0.1:0")
    assert (same_file.returncode, "in use" in same_file.stderr) == (2, True)
    same_port = assay(
        "coordinator", "--db", service.folder / "other.db", "--listen", service.address
    )
    assert (same_port.returncode, "cannot listen" in same_port.stderr) == (2, True)


def test_a_coordinator_that_is_gone_is_the_services_failure(service):
    service.coordinator.kill()
    run = assay("results", "any", "--server", service.address)
    assert (run.returncode, "cannot reach the coordinator" in run.stderr) == (3, True)
