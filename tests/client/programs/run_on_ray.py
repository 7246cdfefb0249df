"""Starts a local Ray cluster with two make-believe cards, and tells how services on it fare."""

import json
import os
import ssl
import subprocess
import sys
from pathlib import Path

import psutil
import ray

import kernel_assay.ray
from harness import task, wait_for
from kernel_assay import AssayError, Client, Pair, Settings
from kernel_assay.verl import compute_scores
from service import RIGHT, SLOW, UNPARSABLE

ANOTHER_JOB = """
import sys, kernel_assay.ray, ray
ray.init(sys.argv[1], log_to_driver=False)
print(kernel_assay.ray.start().address, flush=True)
input()
"""


def daemons(address):
    """The `assay` processes of one service."""
    flags = {f"--server={address}", f"--listen={address}"}
    return [
        one for one in psutil.process_iter(["cmdline"]) if flags & set(one.info["cmdline"] or ())
    ]


def refusal(action):
    try:
        action()
    except AssayError as error:
        return f"{type(error).__name__}: {error}"


def lose_actors(service):
    client = service.client()
    pairs = [Pair(str(i), task(), text) for i, text in enumerate([SLOW, RIGHT, UNPARSABLE])]
    before = {one.pid for one in daemons(service.address)}
    batch = client.submit(pairs, Settings(seed=1))
    wait_for(lambda: list(Path(os.environ["TMPDIR"]).glob("assay-*/*/*candidate.py")))
    for one in daemons(service.address):
        one.parent().kill()
    outcomes = [verdict.outcome for verdict in client.results(batch, deadline_seconds=200)]
    after = {one.pid for one in daemons(service.address)}
    return {"outcomes": outcomes, "kept": len(before & after), "running": len(after)}


def strangers(service):
    authority = Path(os.environ["TMPDIR"], "authority.pem")
    host, port = service.address.split(":")
    authority.write_text(ssl.get_server_certificate((host, int(port))))
    ways = [{}, {"tls_ca": authority}, {"tls_ca": authority, "token": "guess"}]
    return [refusal(Client(service.address, patience_seconds=0, **way).batches) for way in ways]


def kill_a_job(cluster):
    command = [sys.executable, "-c", ANOTHER_JOB, cluster]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        try:
            address = job.stdout.readline().strip()
            wait_for(lambda: len(daemons(address)) == 3)
            cards = sorted(one.environ()["CUDA_VISIBLE_DEVICES"] for one in daemons(address))
        finally:
            job.kill()
    wait_for(lambda: not daemons(address) and ray.available_resources().get("GPU") == 2)
    return cards


given = json.loads(sys.argv[1])
small = {"num_cpus": 2, "num_gpus": 2, "object_store_memory": 80 << 20}
cluster = ray.init("local", include_dashboard=False, log_to_driver=False, **small)
told = {"node": ray.util.get_node_ip_address()}
names = {}
on_the_cpu = "start(device='cpu', coordinator_flags=['--lease', 10])"
exec(given["code"].replace("ray.init()", "").replace("start()", on_the_cpu), names)
with names["service"] as service:
    told["page"] = names["verdict"].outcome
    told["passed"] = ray.get(ray.remote(lambda it: len(it.client().batches())).remote(service))
    told["strangers"] = strangers(service)
    told["shown"] = [service.token in str(one.cmdline()) for one in daemons(service.address)]
    told["lost"] = lose_actors(service)
wait_for(lambda: not daemons(service.address))
told["left"] = [path.name for path in Path(os.environ["TMPDIR"]).glob("kernel_assay.*")]

start = kernel_assay.ray.start
told["broken"] = refusal(lambda: start(device="cpu", worker_flags=["--python=/absent"]))
told["cards"] = kill_a_job(cluster.address_info["gcs_address"])
told["verl"] = compute_scores([""], [UNPARSABLE], [task()], [None], ray={"device": "cpu"})
print("Told:", json.dumps(told))
