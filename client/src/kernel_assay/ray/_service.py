"""Starts a coordinator and its workers as actors."""

import contextlib
import dataclasses
import os
import socket
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from .._client import Client
from .._errand import Errand
from .._errors import DeadlineError, InputError, ServiceError
from .._protocol import new_message
from ._credentials import new_certificate, new_token
from ._daemon import Daemon

_POLL_SECONDS = 0.2
_ENDING_SECONDS = 30
# A worker's own default would count all of the node's cores and memory for each of its cards.
_JOBS = {"cuda": 4, "cpu": 1}

# Ray ends an actor to which nobody has a handle, and a caller may keep only a client.
_running: dict[str, tuple["Service", tempfile.TemporaryDirectory[str]]] = {}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Service:
    """It can be passed to the job's tasks and actors, and holds the secret that admits them."""

    address: str
    token: str = dataclasses.field(repr=False)
    """Has the roles `submit` and `read`."""
    certificate: str = dataclasses.field(repr=False)
    """In PEM."""
    coordinator: Any
    """Its actor."""
    workers: tuple[Any, ...]
    """Their actors."""

    def client(self, *, patience_seconds: float = 300) -> Client:
        with tempfile.NamedTemporaryFile("w") as authority:
            print(self.certificate, file=authority, flush=True)
            return Client(
                self.address,
                token=self.token,
                tls_ca=authority.name,
                patience_seconds=patience_seconds,
            )

    def stop(self) -> None:
        """Ends it before the job ends."""
        for worker in self.workers:
            ray.kill(worker)
        ray.wait([self.coordinator.end.remote()], timeout=_ENDING_SECONDS)
        ray.kill(self.coordinator)
        if kept := _running.pop(self.address, None):
            kept[1].cleanup()

    def __enter__(self) -> "Service":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def start(
    workers: int | None = None,
    *,
    device: str = "cuda",
    db: str | os.PathLike[str] | None = None,
    coordinator_flags: Sequence[str] = (),
    worker_flags: Sequence[str] = (),
    jobs: int | None = None,
    deadline_seconds: float = 600,
) -> Service:
    """Starts a coordinator on this node and workers on any, and returns once one is ready.

    Args:
        workers: Each takes one card and one core. By default one for each card that is free.
        device: "cuda", or "cpu" for workers without a card, of which the default is one.
        db: The coordinator's file, on this node's own disk. By default a temporary one.
        coordinator_flags: More flags for `assay coordinator`.
        worker_flags: More flags for `assay worker`.
        jobs: Kernels that each worker audits at once. By default 4, or 1 on the CPU.
        deadline_seconds: How long Ray and the first worker may take.
    """
    if not ray.is_initialized():
        raise InputError("call ray.init() first")
    if device not in _JOBS:
        raise InputError(f"device must be 'cuda' or 'cpu', not {device!r}")
    if isinstance(coordinator_flags, str) or isinstance(worker_flags, str):
        raise InputError("flags are a list of words, such as ['--sandbox', 'landlock']")
    if workers is None:
        workers = 1 if device == "cpu" else int(ray.available_resources().get("GPU", 0))
        if not workers:
            raise InputError("Ray has no free GPU; give a number of workers, or device='cpu'")
    if workers < 1:
        raise InputError("workers must be 1 or more")
    errand = Errand(deadline_seconds)

    host = ray.util.get_node_ip_address()
    address = _free_address(host)
    certificate, key = new_certificate(host)
    token, trainers_line = new_token("trainer", "submit,read")
    workers_token, workers_line = new_token("workers", "work")
    folder = tempfile.TemporaryDirectory(prefix="kernel_assay.", ignore_cleanup_errors=True)
    database = Path(db or Path(folder.name, "assay.db")).absolute()

    actor = ray.remote(max_restarts=-1)(Daemon)
    # A replacement must find the same file, and serve the same address.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    coordinator = actor.options(num_cpus=0, scheduling_strategy=here).remote(
        ["coordinator", f"--db={database}", f"--listen={address}", *map(str, coordinator_flags)],
        {"--tls-cert": certificate, "--tls-key": key, "--tokens": trainers_line + workers_line},
    )
    flags = [f"--server={address}", f"--device={device}", f"--jobs={jobs or _JOBS[device]}"]
    worker = (
        ["worker", *flags, *map(str, worker_flags)],
        {"--tls-ca": certificate, "--token-file": workers_token},
    )
    placed = actor.options(num_cpus=1, num_gpus=int(device == "cuda"))
    service = Service(
        address=address,
        token=token,
        certificate=certificate,
        coordinator=coordinator,
        workers=tuple(placed.remote(*worker) for _ in range(workers)),
    )
    _running[address] = service, folder
    try:
        _await_a_worker(service, errand)
    except BaseException:
        service.stop()
        raise
    return service


def _free_address(host: str) -> str:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, 0), family=family) as listener:
        port = listener.getsockname()[1]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _await_a_worker(service: Service, errand: Errand) -> None:
    """A worker that fails is no cause to give up, until each of them has."""
    failures = dict.fromkeys([service.coordinator, *service.workers], "")
    asked: dict[Any, Any] = {}
    while not _has_a_worker(service):
        asked |= {actor.failure.remote(): actor for actor in failures.keys() - asked.values()}
        for answer in ray.wait(list(asked), num_returns=len(asked), timeout=_POLL_SECONDS)[0]:
            actor = asked.pop(answer)
            try:
                failures[actor] = ray.get(answer)
            except ray.exceptions.RayActorError as error:
                failures[actor] = str(error)
        of_coordinator, *of_workers = failures.values()
        if of_coordinator or all(of_workers):
            raise ServiceError(of_coordinator or of_workers[0])
        try:
            errand.check()
        except DeadlineError:
            advice = "see whether `ray status` has a free core and card for one"
            raise DeadlineError(f"no worker was ready in time; {advice}") from None
        time.sleep(_POLL_SECONDS)


def _has_a_worker(service: Service) -> bool:
    with (
        service.client(patience_seconds=0) as client,
        contextlib.suppress(ServiceError, TimeoutError),
    ):
        status = client._connection.call(Errand(5), "GetStatus", new_message("GetStatusRequest"))
        return bool(status.workers)
    return False
