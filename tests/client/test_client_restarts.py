"""A coordinator that goes away in the middle of a call."""

import dataclasses
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import kernel_assay
from both_clients import expected_of, one_client, outcomes_of, pairs_of
from harness import assay, wait_for
from kernel_assay import DeadlineError, UnavailableError, _client, _connection
from stand_ins import StallingLink

WAITS_FOR_ONE_VERDICT = """
import sys
from kernel_assay import Client, Pair
with Client(sys.argv[1], patience_seconds=30) as client:
    batch = client.submit([Pair("a", "task", "right")])
    print(batch, flush=True)
    print(*(verdict.id for verdict in client.stream(batch)))
"""


def restart(service, how="kill"):
    getattr(service.coordinator, how)()
    service.start_coordinator()


@pytest.mark.parametrize(
    ("connect", "how"), [("blocking", "kill"), ("asyncio", "interrupt")], indirect=["connect"]
)
def test_a_stream_gives_each_verdict_once(service, worker, connect, how):
    client = connect(service.address)
    verdicts = client.stream(client.submit(pairs_of(256)))
    taken = []
    for judged, wanted in ((100, 40), (100, 160), (56, 1)):
        worker.judge(judged)
        taken += [next(verdicts) for _ in range(wanted)]
        restart(service, how)
    taken += verdicts
    assert outcomes_of(sorted(taken, key=lambda verdict: verdict.position)) == expected_of(256)


@one_client
@pytest.mark.parametrize(
    ("last_heard", "deliver", "padding", "stored"),
    [
        pytest.param(200, False, 20_000, "SELECT 1 FROM jobs", id="in the upload"),
        pytest.param(255, True, 0, "SELECT 1 FROM batches WHERE total", id="before its answer"),
    ],
)
def test_a_submission_is_queued_once(
    service, worker, connect, closing, meanwhile, monkeypatch, last_heard, deliver, padding, stored
):
    # A new client has to know that the coordinator was there.
    monkeypatch.setattr(_connection, "_FIRST_CONTACT_SECONDS", 0)
    link = closing(StallingLink(service.address, b"the last word", deliver))
    pairs = list(pairs_of(256, padding))
    pairs[last_heard] = dataclasses.replace(pairs[last_heard], reference="the last word")
    audit = meanwhile(connect(link.address).audit, pairs)
    wait_for(lambda: link.stalled.is_set() and service.query(stored))
    assert service.query("SELECT total FROM batches") == [(256 if deliver else None,)]

    restart(service)
    wait_for(lambda: audit.done() or service.query("SELECT 1 FROM batches WHERE total"))
    assert not audit.done(), audit.result()
    worker.judge(256)
    assert outcomes_of(audit.result(60)) == expected_of(256)
    assert service.query("SELECT total FROM batches WHERE total") == [(256,)]


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_a_client_reconnects_by_itself(unstarted, tls):
    # Left on, this poller does it for the client, but only every 5 s. gRPC reads the setting once.
    environment = os.environ | {"GRPC_CLIENT_CHANNEL_BACKUP_POLL_INTERVAL_MS": "0"}
    service, flags = unstarted, ()
    if tls:
        flags = service.certify("127.0.0.1")
        service.credentials = service.grant("trainer", "submit,read")
        environment["ASSAY_TOKEN"] = service.credentials[-1].read_text()
        environment["ASSAY_TLS_CA"] = str(service.certificate)
    service.start_coordinator(*flags)
    with subprocess.Popen(
        [sys.executable, "-c", WAITS_FOR_ONE_VERDICT, service.address],
        cwd=Path(kernel_assay.__file__).parent.parent,
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
    ) as trainer:
        try:
            batch = trainer.stdout.readline().strip()
            service.coordinator.kill()
            time.sleep(1)  # So that it is refused at least once.
            service.start_coordinator(*flags)
            assert service.run("cancel", batch).returncode == 0
            assert trainer.communicate(timeout=60)[0] == "a\n"
        finally:
            trainer.kill()


def test_a_coordinator_restored_from_a_backup_neither_repeats_nor_skips(service, worker, connect):
    client = connect(service.address)
    verdicts = client.stream(client.submit(pairs_of(6)))
    backup = service.folder / "backup.db"
    assert assay("backup", backup, "--db", service.database).returncode == 0
    worker.judge(3)
    taken = [next(verdicts) for _ in range(3)]

    service.database = backup
    restart(service)
    worker.judge(6)
    taken += verdicts
    assert sorted(outcomes_of(taken)) == expected_of(6)


def test_patience_and_the_deadline_bound_the_wait(service, connect, monkeypatch, caplog):
    patient, hasty = connect(service.address), connect(service.address, patience_seconds=0.3)
    batch = patient.submit(pairs_of(1))
    hasty.submit(pairs_of(1))
    service.coordinator.kill()
    caplog.clear()

    monkeypatch.setattr(_connection, "_FIRST_CONTACT_SECONDS", 0.1)
    with pytest.raises(DeadlineError):
        patient.results(batch, deadline_seconds=1)
    assert ["trying again for up to 300 s" in message for message in caplog.messages] == [True]
    for client in (hasty, connect(service.address)):
        with pytest.raises(UnavailableError, match=f"cannot reach .* {service.address}"):
            client.results(batch, deadline_seconds=60)


def test_an_audit_that_cannot_cancel_at_its_deadline_names_its_batch(
    service, connect, once_submitted, monkeypatch
):
    monkeypatch.setattr(_client, "_GRACE_SECONDS", 0.2)
    once_submitted(service.coordinator.kill)
    with pytest.raises(DeadlineError) as raised:
        connect(service.address).audit(pairs_of(1), deadline_seconds=0.3)
    [(batch,)] = service.query("SELECT name FROM batches")
    assert batch in str(raised.value)
