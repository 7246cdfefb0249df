"""Where a coordinator is and how it is reached, by the same rules as the `assay` command."""

import ipaddress
import os
import re
import ssl
from pathlib import Path

import grpc

from ._errors import AccessDeniedError, InputError
from ._socket_owners import users_serving
from ._submission import MAX_MESSAGE_BYTES

_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    # The coordinator sends GOAWAY to clients that ping more than twice as often.
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    # gRPC's own backoff grows to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2_000),
)


class Endpoint:
    """Uses TLS if an authority is named, or if a token would otherwise leave this machine."""

    def __init__(
        self, address: str, token: str | None, tls_ca: str | os.PathLike[str] | None
    ) -> None:
        self.address = address
        host = _host_of(address)
        token = (os.environ.get("ASSAY_TOKEN", "") if token is None else token).strip()
        if not re.fullmatch("[!-~]*", token):
            raise InputError("a token is one word of ASCII, as `assay token` prints it")
        self.metadata = (("authorization", f"Bearer {token}"),) if token else ()

        authority = os.environ.get("ASSAY_TLS_CA") if tls_ca is None else tls_ca
        self.uses_tls = bool(authority or (token and not _is_local(host)))
        # Left to itself, gRPC would trust the authorities in its wheel and not the system's.
        authority = authority or ssl.get_default_verify_paths().cafile
        self.roots = _read_certificates(Path(authority)) if self.uses_tls and authority else None
        self.advice = (
            f"check that it runs with --tls-cert, that the certificate names {host}, "
            "and that tls_ca or ASSAY_TLS_CA names its authority"
            if self.uses_tls
            else "check that it runs; if it uses TLS, name its authority in tls_ca or ASSAY_TLS_CA"
        )

    def require_trusted_server(self) -> None:
        """Anyone can take a free loopback port, and would get our sources."""
        if self.metadata or self.uses_tls:
            return
        for host in _loopback_hosts_of(self.address):
            for user in users_serving(host, int(self.address.rpartition(":")[2])):
                if user in (os.geteuid(), 0):
                    continue
                login = _login_of(user)
                if os.environ.get("ASSAY_SERVER_USER") not in (login, str(user)):
                    raise AccessDeniedError(
                        f"{self.address} belongs to the user {login}; start your own coordinator "
                        f"on another port, or set ASSAY_SERVER_USER={login} if you mean to use "
                        "theirs"
                    )

    def open_channel(self) -> grpc.Channel:
        if not self.uses_tls:
            return grpc.insecure_channel(self.address, _CHANNEL_OPTIONS)
        trust = grpc.ssl_channel_credentials(self.roots)
        return grpc.secure_channel(self.address, trust, _CHANNEL_OPTIONS)


def _host_of(address: str) -> str:
    if address.startswith("unix:"):
        return "localhost"
    parts = re.fullmatch("([^/]+):([0-9]{1,5})", address)
    if not parts or int(parts[2]) > 65535:
        raise InputError(f"the address {address!r} is not HOST:PORT, such as 127.0.0.1:7420")
    return parts[1]


def _is_local(host: str) -> bool:
    try:
        return ipaddress.IPv4Address(host).is_loopback
    except ValueError:
        return host in ("localhost", "[::1]")


def _loopback_hosts_of(address: str) -> tuple[str, ...]:
    host = _host_of(address)
    if address.startswith("unix:") or not _is_local(host):
        return ()
    return ("127.0.0.1", "::1") if host == "localhost" else (host.strip("[]"),)


def _login_of(user: int) -> str:
    import pwd  # Windows lacks it, and never comes here.

    try:
        return pwd.getpwuid(user).pw_name
    except KeyError:
        return str(user)


def _read_certificates(path: Path) -> bytes:
    try:
        pem = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if "CERTIFICATE-----" not in pem:
        raise InputError(f"{path} holds no CERTIFICATE in PEM form")
    return pem.encode()
