"""A coordinator without tokens serves its owner, and its owner's clients trust no other."""

import http.client
import os
import socket
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from client.wire import MESSAGES
from harness import assay, task, wait_for
from service import UNPARSABLE, Service
from users import OWNER, STRANGER, acting_as, command_of, needs_root

pytestmark = needs_root

REFUSAL = "serves only the user who runs it"
PRIVATE = "hush"
PAIRS = {PRIVATE: (task(), UNPARSABLE)}
FILES = ["/", "/app.js", "/app.css", "/icon.svg"]
VIEWS = ["overview", "batch", "kernel", "trend", "choices", "difference"]
METHODS = [
    f"/{service.full_name}/{method.name}"
    for message in ("GetStatusRequest", "LeaseRequest")
    for service in MESSAGES[message].DESCRIPTOR.file.services_by_name.values()
    for method in service.methods
]


@pytest.fixture(scope="module")
def owned(tmp_path_factory):
    """OWNER's coordinator, with one finished batch."""
    service = Service(tmp_path_factory.mktemp("owned"))
    service.address, service.prefix = "127.0.0.1:0", command_of(OWNER)
    try:
        service.start_coordinator()
        service.batch = service.submit(PAIRS, "--label", f"{PRIVATE}={PRIVATE}")
        assert service.run("cancel", service.batch).returncode == 0
        yield service
    finally:
        service.close()


def run_as(user, address, *arguments, server_user=OWNER):
    environment = os.environ | {"ASSAY_SERVER_USER": str(server_user)}
    return assay(*arguments, "--server", address, prefix=command_of(user), env=environment)


def channel_of(user, address):
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    with acting_as(user):
        channel = grpc.insecure_channel(address, options)
        grpc.channel_ready_future(channel).result(60)
    return channel


def is_refused(channel, method):
    try:
        list(channel.stream_stream(method)(iter([b""]), 60))
    except grpc.RpcError as error:
        return error.code() == grpc.StatusCode.PERMISSION_DENIED and REFUSAL in error.details()
    return False


def ask(user, service, path, method="GET"):
    """Returns the status and the text."""
    host, port = service.coordinator.says(r"dashboard on http://(\S+):(\d+)/").groups()
    connection = http.client.HTTPConnection(f"{host}:{port}", timeout=60)
    with acting_as(user):
        connection.sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    with connection.sock:
        connection.sock.connect((host.strip("[]"), int(port)))
        connection.request(method, path)
        with connection.getresponse() as response:
            return response.status, response.read().decode()


def test_another_user_can_neither_submit_nor_read_nor_prune(owned):
    commands = [
        ("submit", owned.folder / "batch.jsonl"),
        ("results", owned.batch),
        ("prune", "--older-than", 0),
    ]
    for command in commands:
        run = run_as(STRANGER, owned.address, *command)
        assert (run.returncode, run.stdout, REFUSAL in run.stderr) == (2, "", True), run.stderr
    assert owned.query("SELECT name FROM batches") == [(owned.batch,)]
    assert [verdict["id"] for verdict in owned.results(owned.batch)[1]] == [PRIVATE]


@pytest.mark.parametrize("user", [OWNER, 0, STRANGER])
def test_every_method_is_for_the_owner_and_root_and_health_for_anyone(owned, user):
    assert len(METHODS) >= 11
    with channel_of(user, owned.address) as channel:
        refused = [method for method in METHODS if is_refused(channel, method)]
        assert refused == (METHODS if user == STRANGER else [])
        request = health_pb2.HealthCheckRequest(service="assay.v1.AuditService")
        answer = health_pb2_grpc.HealthStub(channel).Check(request, 60)
        assert answer.status == health_pb2.HealthCheckResponse.SERVING


def test_the_dashboard_is_for_the_owner_and_root(owned):
    query = f"batch={owned.batch}&old={owned.batch}&new={owned.batch}&id={PRIVATE}"
    requests = [(path, "GET") for path in FILES + [f"/internal/{view}?{query}" for view in VIEWS]]
    requests += [("/internal/session", method) for method in ("POST", "DELETE")]
    for request in requests:
        status, text = ask(STRANGER, owned, *request)
        assert (status, REFUSAL in text) == (403, True), request
        # A cancelled batch cannot be compared.
        served = (200, 400) if "difference" in request[0] else (200,)
        assert all(ask(user, owned, *request)[0] in served for user in (OWNER, 0)), request


def test_metrics_and_health_are_for_anyone_and_hold_nothing_private(owned):
    device = {"name": PRIVATE, "trouble": PRIVATE, "gdn_results": [{"member": PRIVATE}]}
    heartbeat = MESSAGES["HeartbeatRequest"](worker=PRIVATE, devices=[device])
    with channel_of(OWNER, owned.address) as channel:
        channel.unary_unary("/assay.v1.WorkerService/Heartbeat")(heartbeat.SerializeToString(), 60)
    wait_for(lambda: 'state="out_of_service"} 1' in ask(STRANGER, owned, "/metrics")[1])
    text = ask(STRANGER, owned, "/metrics")[1]
    assert "assay_cancelled_total 1" in text
    for private in (PRIVATE, owned.batch, f'"{OWNER}"', str(owned.folder)):
        assert private not in text
    assert ask(STRANGER, owned, "/healthz") == (200, "ok\n")


@pytest.mark.parametrize("address", ["[::1]:0", "localhost:0", "127.0.0.2:0", "unix:socket"])
def test_each_kind_of_local_address_is_guarded(unstarted, address, monkeypatch):
    interfaces = Path("/proc/net/if_inet6")
    if "::" in address and not (interfaces.exists() and " lo" in interfaces.read_text()):
        pytest.skip("needs IPv6")
    monkeypatch.chdir(unstarted.folder)
    http = "127.0.0.1:0" if address.startswith("unix:") else address
    unstarted.coordinator = unstarted.start(
        *("coordinator", "--db", unstarted.database, "--listen", address, "--http", http),
        prefix=command_of(OWNER),
    )
    address = unstarted.coordinator.says(r"listening on (\S+)")[1]
    assert run_as(OWNER, address, "status", server_user="").returncode == 0
    assert REFUSAL in run_as(STRANGER, address, "status").stderr
    assert [ask(user, unstarted, "/")[0] for user in (OWNER, STRANGER)] == [200, 403]


def test_tls_alone_admits_nobody_else(unstarted):
    unstarted.start_coordinator(*unstarted.certify("127.0.0.1")[:4])
    command = ("status", "--tls-ca", unstarted.certificate)
    assert unstarted.run(*command).returncode == 0
    assert REFUSAL in run_as(STRANGER, unstarted.address, *command).stderr


def test_a_coordinator_is_shared_by_the_flag(unstarted):
    unstarted.start_coordinator("--allow-unauthenticated")
    assert run_as(STRANGER, unstarted.address, "status", server_user="").returncode == 0
    assert ask(STRANGER, unstarted, "/internal/overview")[0] == 200


def test_a_coordinator_is_shared_by_tokens(unstarted):
    tokens, token = unstarted.folder / "tokens", unstarted.folder / "token"
    token.write_text(assay("token", "guest", "--roles", "read", "--tokens", tokens).stdout)
    unstarted.address, unstarted.prefix = "127.0.0.1:0", command_of(OWNER)
    unstarted.start_coordinator("--tokens", tokens)
    run = run_as(STRANGER, unstarted.address, "status", "--token-file", token, server_user="")
    assert run.returncode == 0, run.stderr


def test_nothing_is_sent_to_a_port_that_another_user_took(owned, unstarted):
    unstarted.address, unstarted.prefix = "127.0.0.1:0", command_of(STRANGER)
    unstarted.start_coordinator("--allow-unauthenticated")
    port = unstarted.address.split(":")[1]
    for user, host in ((OWNER, "127.0.0.1"), (OWNER, "localhost"), (0, "127.0.0.1")):
        run = run_as(user, f"{host}:{port}", "submit", owned.folder / "batch.jsonl")
        assert (run.returncode, f"ASSAY_SERVER_USER={STRANGER}" in run.stderr) == (2, True)
    assert unstarted.query("SELECT * FROM batches") == []


def test_a_worker_leaves_when_another_user_takes_its_coordinators_port(service):
    worker = service.start_worker()
    wait_for(lambda: service.status()["workers"])
    service.coordinator.interrupt()
    service.database, service.prefix = service.folder / "theirs.db", command_of(STRANGER)
    service.start_coordinator()
    assert worker.process.wait(60) == 2
    assert f"belongs to the user {STRANGER}" in worker.log.read_text()
