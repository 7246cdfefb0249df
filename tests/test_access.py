"""TLS, tokens and roles, and gRPC's standard services, seen by clients that are not ours."""

import os
import subprocess
import urllib.error

import grpc
import pytest
from google.protobuf import descriptor_pool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from harness import ASSAY, assay, task
from scraping import fetch
from service import UNPARSABLE

ROLES = ("submit", "read", "work", "admin")
ALLOWED = {
    "SubmitBatch": {"submit"},
    "StreamResults": {"read"},
    "GetKernel": {"read"},
    "ListBatches": {"read"},
    "GetStatus": {"read"},
    "CancelBatch": {"submit", "admin"},
    "PruneBatches": {"admin"},
    "Lease": {"work"},
    "Heartbeat": {"work"},
    "Report": {"work"},
    "Release": {"work"},
}
PAIRS = {"a": (task(), UNPARSABLE)}


@pytest.fixture
def guarded(unstarted):
    flags = unstarted.certify("127.0.0.1")
    unstarted.holders = {role: unstarted.grant(role, role) for role in ROLES}
    unstarted.start_coordinator(*flags)
    return unstarted


@pytest.fixture
def channel(guarded):
    trust = grpc.ssl_channel_credentials(guarded.certificate.read_bytes())
    with grpc.secure_channel(guarded.address, trust, [("grpc.enable_http_proxy", 0)]) as opened:
        yield opened


def token_of(service, name):
    return (service.folder / f"{name}.token").read_text().strip()


def code_of(channel, method, token):
    """Sends one empty message, which is the same on the wire for every kind of call."""
    call = channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
    responses = call(iter([b""]), metadata=[("authorization", f"Bearer {token}")] if token else [])
    try:
        list(responses)
    except grpc.RpcError as error:
        return error.code()
    return grpc.StatusCode.OK


def test_every_method_that_reflection_lists_needs_its_role(guarded, channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    pool = descriptor_pool.DescriptorPool(database)
    services = [name for name in database.get_services() if not name.startswith("grpc.")]
    methods = [method for name in services for method in pool.FindServiceByName(name).methods]
    assert {method.name for method in methods} == set(ALLOWED)

    for method in methods:
        for token in (None, "assay_unknown"):
            assert code_of(channel, method, token) == grpc.StatusCode.UNAUTHENTICATED, method.name
        codes = {role: code_of(channel, method, token_of(guarded, role)) for role in ROLES}
        admitted = {r for r, code in codes.items() if code != grpc.StatusCode.PERMISSION_DENIED}
        assert admitted == ALLOWED[method.name], method.name
        assert grpc.StatusCode.UNAUTHENTICATED not in codes.values()


def test_health_needs_no_token(channel):
    for name in ("", "assay.v1.AuditService", "assay.v1.WorkerService"):
        request = health_pb2.HealthCheckRequest(service=name)
        answer = health_pb2_grpc.HealthStub(channel).Check(request)
        assert answer.status == health_pb2.HealthCheckResponse.SERVING, name


def test_http_has_the_same_tls_and_roles(guarded):
    site = guarded.coordinator.says(r"metrics on (https://\S+)/metrics")[1]

    def status(url, role=None):
        return fetch(url, guarded.certificate, role and guarded.folder / f"{role}.token")[0]

    assert [status(f"{site}/metrics", role) for role in (None, *ROLES)] == [401, 403, 200, 403, 403]
    assert status(f"{site}/healthz") == 200
    with pytest.raises((ConnectionError, urllib.error.URLError)):
        status(site.replace("https", "http") + "/metrics", "read")


def test_a_batch_belongs_to_its_token(guarded):
    guarded.credentials = guarded.grant("nightly", "submit,read")
    waiting = guarded.submit(PAIRS, "--device", "cuda")
    assert guarded.status()["batches"][0]["user"] == "nightly"
    guarded.credentials = guarded.holders["submit"]
    refused = guarded.run("cancel", waiting)
    assert (refused.returncode, "another user's" in refused.stderr) == (2, True)
    guarded.credentials = guarded.holders["admin"]
    assert guarded.run("cancel", waiting).returncode == 0


def test_cancelling_the_latest_batch_never_takes_another_users(guarded):
    batches = {}
    for name, roles in (("plain", "submit"), ("boss", "submit,admin"), ("trainer", "submit")):
        guarded.holders[name] = guarded.credentials = guarded.grant(name, roles)
        batches[name] = guarded.submit(PAIRS, "--label", "run=first")
    for name, words in (("plain", ["latest"]), ("boss", ["--label", "run=first"])):
        guarded.credentials = guarded.holders[name]
        assert guarded.run("cancel", *words).stdout.endswith(f"of batch {batches[name]}.\n")
    guarded.credentials = guarded.holders["admin"]
    assert "no such batch of yours" in guarded.run("cancel", "latest").stderr
    guarded.credentials = guarded.holders["read"]
    assert [batch["batch_id"] for batch in guarded.status()["batches"]] == [batches["trainer"]]


def test_a_token_cannot_go_ahead_of_others_unless_it_is_allowed(guarded):
    def submit(name, *limits):
        guarded.credentials = guarded.grant(name, "submit,read", *limits)
        run = guarded.try_submit({name: PAIRS["a"]}, "--priority", 50)
        return run.stdout.splitlines()[-1], run.stderr

    last, warning = submit("plain")
    assert "its priority is 0, the highest that the token of plain allows" in warning
    assert "its priority is 10," in submit("favoured", "--max-priority", 10)[1]
    assert "priority" not in submit("trusted", "--max-priority", 50)[1]
    guarded.start_worker(*guarded.holders["work"])
    guarded.results(last, "--wait")
    order = "SELECT kernel_id FROM verdicts JOIN jobs ON jobs.id = job ORDER BY verdicts.id"
    assert guarded.query(order) == [("trusted",), ("favoured",), ("plain",)]


def test_a_token_fills_only_its_own_share_of_the_queue(guarded):
    def pairs(count):
        return {str(number): PAIRS["a"] for number in range(count)}

    small = guarded.credentials = guarded.grant("small", "submit,read", "--max-queued", 3)
    assert "may queue at most 3 pairs" in guarded.try_submit(pairs(4)).stderr
    waiting = guarded.submit(pairs(2))
    refused = guarded.try_submit(pairs(2))
    assert (refused.returncode, "the queue is full for small" in refused.stderr) == (3, True)

    guarded.credentials = guarded.holders["submit"]
    guarded.submit(pairs(5))
    guarded.credentials = small
    guarded.run("cancel", waiting)
    guarded.submit(pairs(3))


@pytest.mark.parametrize("limit", ["--max-queued=0", "--max-priority=101", "--max-priority=high"])
def test_a_token_with_a_limit_that_is_out_of_range_is_not_made(tmp_path, limit):
    run = assay("token", "me", "--roles", "submit", "--tokens", tmp_path / "tokens", limit)
    assert (run.returncode, "neither max-priority=N" in run.stderr) == (2, True)
    assert not (tmp_path / "tokens").exists()


def test_each_token_has_keys_of_its_own(guarded):
    batches = []
    for name in ("first", "second", "first"):
        guarded.credentials = guarded.grant(name, "submit")
        batches.append(guarded.submit(PAIRS, "--key", "nightly", "--priority", 1))
    assert batches[0] == batches[2] != batches[1]


def test_a_batch_goes_through_until_the_token_of_its_stream_and_worker_is_withdrawn(guarded):
    guarded.credentials = guarded.grant("leaving", "submit,read,work")
    batch = guarded.submit(PAIRS, "--device", "cuda")
    worker = guarded.start_worker()
    reader = guarded.start(
        "results", batch, "--wait", "--server", guarded.address, *guarded.credentials
    )
    assert guarded.results(guarded.submit(PAIRS), "--wait")[1][0]["outcome"] == "fail"
    assert reader.process.poll() is None

    tokens = guarded.folder / "tokens"
    whole = tokens.read_text()
    tokens.write_text("half a line")
    worker.says("cannot read its tokens")  # It waits that out.
    tokens.write_text(whole.replace("leaving", "# leaving"))

    for daemon in (worker, reader):
        assert daemon.process.wait(60) == 2
        assert "does not know this token" in daemon.log.read_text()


def test_credentials_come_from_the_environment_and_a_stranger_is_not_trusted(guarded):
    def status(**variables):
        return assay("status", "--server", guarded.address, env=os.environ | variables)

    authority, token = str(guarded.certificate), token_of(guarded, "read")
    assert status(ASSAY_TLS_CA=authority, ASSAY_TOKEN=token).returncode == 0
    assert "needs a token" in status(ASSAY_TLS_CA=authority).stderr
    assert "one word" in status(ASSAY_TLS_CA=authority, ASSAY_TOKEN="two\nlines").stderr

    guarded.certify("127.0.0.1")  # The file now holds a certificate that the coordinator lacks.
    run = status(ASSAY_TLS_CA=authority, ASSAY_TOKEN=token)
    assert (run.returncode, "--tls-ca" in run.stderr) == (3, True)


def test_a_key_that_is_not_the_certificates_is_refused(unstarted):
    key = unstarted.certify("127.0.0.1")[3].rename(unstarted.folder / "earlier.pem")
    flags = (*unstarted.certify("127.0.0.1")[:3], key, "--listen", "127.0.0.1:0")
    run = assay("coordinator", "--db", unstarted.database, *flags)
    assert (run.returncode, f"with the key {key}" in run.stderr) == (2, True)


@pytest.mark.parametrize("flag", ["--listen", "--http"])
def test_another_address_needs_both_tls_and_tokens(unstarted, flag):
    flags = unstarted.certify("127.0.0.1")
    unstarted.grant("someone", "read")
    for partial in ((), flags[:4], flags[4:]):
        run = assay("coordinator", "--db", unstarted.database, flag, "0.0.0.0:0", *partial)
        assert (run.returncode, "--allow-unauthenticated" in run.stderr) == (2, True)
    assert not unstarted.database.exists()


def test_a_token_that_is_printed_to_a_file_is_its_owners_alone(tmp_path):
    command = 'umask 022; "$0" token me --roles read --tokens tokens > me.token'
    subprocess.run(["sh", "-c", command, ASSAY], cwd=tmp_path, check=True)
    assert (tmp_path / "me.token").stat().st_mode & 0o777 == 0o600
