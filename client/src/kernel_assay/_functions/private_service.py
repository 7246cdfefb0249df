"""The coordinator and worker that a process keeps for itself."""

import atexit
import contextlib
import importlib.util
import os
import shutil
import site
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from .._client import Client
from .._errand import Errand
from .._errors import ServiceError, UnavailableError
from .._protocol import new_message
from .packages import site_folders

_POLL_SECONDS = 0.05

_lock = threading.Lock()
_by_device: dict[str, "_Service"] = {}


@contextlib.contextmanager
def private_service(device: str) -> Iterator[tuple[Client, Path]]:
    """With a new folder that its sandboxes can read. The device may be one card, as "cuda:1"."""
    with _lock:
        if device not in _by_device or _by_device[device].process.poll() is not None:
            _by_device[device] = _Service(device)
        service = _by_device[device]
    try:
        # No channel stays open between audits, where the caller may fork.
        with Client(service.address, token="", tls_ca="", patience_seconds=0) as client:
            _await_worker(client)
            with tempfile.TemporaryDirectory(dir=service.shelf) as folder:
                yield client, Path(folder)
    except UnavailableError:
        raise service.failure() from None


class _Service:
    def __init__(self, device: str) -> None:
        device, _, card = device.partition(":")
        command = [find_assay(), "serve-parent", "--python", sys.executable, "--jobs", "1"]
        # The worker's Python runs in isolated mode, which sees only the interpreter's own.
        others = (one for one in site_folders() if one not in site.getsitepackages())
        command += ["--device", device, *(f"--library={folder}" for folder in others)]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - It lasts as long as the process.
        # In a session of its own, it outlasts the Ctrl-C that ends one audit.
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            env=_seeing_only(int(card)) if card else None,
            start_new_session=True,
        )
        assert self.process.stdout
        with self.process.stdout as said:
            socket, self.shelf = (os.fsdecode(said.readline()).rstrip("\n") for _ in range(2))
        if not self.shelf:
            raise self.failure()
        # Gives the socket a short path, however deep its folder is.
        folder = os.open(Path(socket).parent, os.O_PATH)
        self.address = f"unix:/proc/self/fd/{folder}/{Path(socket).name}"

    def let_go(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def end(self) -> None:
        self.let_go()
        self.process.wait()

    def failure(self) -> ServiceError:
        self.end()
        self._log.seek(0)
        cause = self._log.read().decode(errors="replace").strip()
        return ServiceError(f"the private worker has ended: {cause or self.process.returncode}")


def _seeing_only(card: int) -> dict[str, str]:
    """As PyTorch does, it counts among the cards that this process sees."""
    seen = os.environ.get("CUDA_VISIBLE_DEVICES")
    chosen = str(card) if seen is None else "".join(seen.split(",")[card : card + 1])
    return os.environ | {"CUDA_VISIBLE_DEVICES": chosen}


def _await_worker(client: Client) -> None:
    """A batch that came first would be warned that there is none."""
    request = new_message("GetStatusRequest")
    while not client._connection.call(Errand(None), "GetStatus", request).workers:
        time.sleep(_POLL_SECONDS)


def find_assay() -> str:
    if named := os.environ.get("ASSAY_COMMAND"):
        if found := shutil.which(named):
            return found
        raise ServiceError(f"ASSAY_COMMAND is {named}, which is not a program")
    if (local := importlib.util.find_spec("kernel_assay_local")) and local.origin:
        return str(Path(local.origin).parent / "bin/assay")
    if found := shutil.which("assay", path=Path(sys.executable).parent) or shutil.which("assay"):
        return found
    raise ServiceError(
        f"there is no `assay` command beside {sys.executable} or on PATH; install "
        "kernel-assay[local], name one in ASSAY_COMMAND, or pass a Client as client="
    )


@atexit.register
def _end_all() -> None:
    for service in _by_device.values():
        service.end()


def _forget_in_child() -> None:
    """Its copy of the pipe would keep the parent's service alive."""
    while _by_device:
        _by_device.popitem()[1].let_go()


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_forget_in_child)
