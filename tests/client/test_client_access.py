"""Addresses, tokens and TLS."""

import socket

import pytest

from both_clients import expected_of, one_client, outcomes_of, pairs_of
from harness import ROOT, wait_for
from kernel_assay import AccessDeniedError, Client, InputError, Settings, UnavailableError
from kernel_assay._endpoint import Endpoint
from stand_ins import FakeWorker
from users import STRANGER, command_of, needs_root


@pytest.fixture
def guarded(unstarted):
    flags = unstarted.certify("127.0.0.1")
    unstarted.tokens = {}
    for name, roles in {"trainer": "submit,read", "writer": "submit", "fleet": "work"}.items():
        unstarted.tokens[name] = unstarted.grant(name, roles)[-1].read_text()
    unstarted.start_coordinator(*flags)
    return unstarted


def test_credentials_come_from_the_environment(guarded, connect, monkeypatch):
    monkeypatch.setenv("ASSAY_TOKEN", guarded.tokens["trainer"])
    monkeypatch.setenv("ASSAY_TLS_CA", str(guarded.certificate))
    client = connect(guarded.address)
    batch = client.submit(pairs_of(3))
    FakeWorker(guarded.address, guarded.certificate, guarded.tokens["fleet"].strip()).judge(3)
    assert outcomes_of(client.stream(batch)) == expected_of(3)[::-1]
    with pytest.raises(AccessDeniedError, match="does not know this token"):
        connect(guarded.address, token="assay_unknown").results(batch)


def test_a_call_needs_only_its_own_role(guarded, connect):
    writer = connect(guarded.address, token=guarded.tokens["writer"], tls_ca=guarded.certificate)
    batch = writer.submit(pairs_of(2), Settings(time=True, priority=1))
    with pytest.raises(AccessDeniedError, match="read"):
        writer.results(batch)
    assert writer.cancel(batch) == 2


@one_client
def test_a_refusal_in_the_middle_of_an_upload_keeps_its_cause(guarded, connect):
    client = connect(guarded.address, tls_ca=guarded.certificate)
    with pytest.raises(AccessDeniedError, match="needs a token"):
        client.submit(pairs_of(256, padding=80_000))


def test_a_stranger_is_not_trusted(guarded, connect):
    options = {"token": guarded.tokens["trainer"], "patience_seconds": 0}
    with pytest.raises(UnavailableError, match="if it uses TLS"):
        connect(guarded.address, **options).submit(pairs_of(1))
    guarded.certify("127.0.0.1")  # The file now holds a certificate that the coordinator lacks.
    with pytest.raises(UnavailableError, match=r"certificate names 127\.0\.0\.1"):
        connect(guarded.address, tls_ca=guarded.certificate, **options).submit(pairs_of(1))


def test_a_proxy_in_the_environment_is_not_used(service, connect, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_grpc_proxy", "")
        assert connect(service.address).submit(pairs_of(1))


def test_a_unix_socket_serves(unstarted, connect, tmp_path_factory):
    unstarted.address = f"unix:{tmp_path_factory.mktemp('s') / 's'}"
    unstarted.start_coordinator()
    client = connect(unstarted.address)
    assert client.cancel(client.submit(pairs_of(2))) == 2


@needs_root
def test_nothing_is_sent_to_a_port_that_another_user_took(unstarted, connect):
    unstarted.prefix = command_of(STRANGER)
    unstarted.start_coordinator()
    for address in (unstarted.address, unstarted.address.replace("127.0.0.1", "localhost")):
        with pytest.raises(AccessDeniedError, match=f"ASSAY_SERVER_USER={STRANGER}"):
            connect(address).submit(pairs_of(1))
    assert unstarted.query("SELECT * FROM batches") == []


@needs_root
@one_client
def test_a_port_that_changes_hands_is_used_only_by_choice(
    service, connect, meanwhile, monkeypatch, caplog
):
    client = connect(service.address)
    waiting = meanwhile(client.results, client.submit(pairs_of(1)), deadline_seconds=60)
    service.coordinator.kill()
    wait_for(lambda: "trying again" in caplog.text)
    service.prefix = command_of(STRANGER)
    service.start_coordinator()
    with pytest.raises(AccessDeniedError, match=f"belongs to the user {STRANGER}"):
        waiting.result()
    monkeypatch.setenv("ASSAY_SERVER_USER", str(STRANGER))
    assert len(client.batches()) == 1


# An Endpoint connects to nothing.
@pytest.mark.parametrize(
    ("address", "is_local"),
    [
        *[(a, True) for a in ("127.0.0.1:1", "127.9.9.9:1", "localhost:1", "[::1]:1", "unix:s")],
        *[(a, False) for a in ("192.0.2.1:1", "127.0.0.1.invalid:1", "localhost.invalid:1")],
    ],
)
def test_a_token_never_leaves_the_machine_in_the_clear(address, is_local):
    assert Endpoint(address, "secret", None).uses_tls != is_local
    assert not Endpoint(address, None, None).uses_tls


def test_without_an_authority_the_systems_are_trusted(unstarted, monkeypatch):
    unstarted.certify("127.0.0.1")
    monkeypatch.setenv("SSL_CERT_FILE", str(unstarted.certificate))
    assert Endpoint("assay.invalid:1", "secret", None).roots == unstarted.certificate.read_bytes()


def test_what_cannot_be_used_is_refused_at_once(tmp_path):
    for address in ("", "localhost", ":1", "localhost:65536", "http://localhost:1", "localhost:x"):
        with pytest.raises(InputError, match="not HOST:PORT"):
            Client(address)
    for token in ("two words", "two\nlines", "tökén"):
        with pytest.raises(InputError, match="one word") as refusal:
            Client("localhost:1", token=token)
        assert token not in str(refusal.value)
    with pytest.raises(InputError, match="No such file"):
        Client("localhost:1", tls_ca=tmp_path / "missing.pem")
    with pytest.raises(InputError, match="holds no CERTIFICATE"):
        Client("localhost:1", tls_ca=ROOT / "LICENSE")
    with pytest.raises(InputError, match="patience_seconds"):
        Client("localhost:1", patience_seconds=float("nan"))
