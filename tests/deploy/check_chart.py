"""Gives the Helm chart to a real kube-apiserver, and runs its pods' commands on this machine.

It needs helm, kubectl, kube-apiserver and etcd. ASSAY_CRDS may name a folder with KEDA's and the
Prometheus Operator's resource definitions, without which their resources are not checked.
"""

import base64
import contextlib
import json
import os
import re
from pathlib import Path

import pytest

from deploying import attempt, commands_under, free_ports, make_secrets, run, running
from harness import ASSAY, PYTHON_FLAGS, ROOT, task, wait_for, write_batch
from scraping import text_if_up
from service import RIGHT, UNPARSABLE

CHART = ROOT / "deploy/helm/kernel-assay"
NIGHTLY = {"enabled": True, "system": "my gen: #1", "volume": {"emptyDir": {}}}


def values(settings):
    return [f"--set-json={key}={json.dumps(value)}" for key, value in settings.items()]


def write_kubeconfig(folder, port):
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "keys/ca.crt"}
    token = (folder / "keys/admin.token").read_text().strip()
    (folder / "users.csv").write_text(f"{token},check,check,system:masters\n")
    config = {
        "clusters": [{"name": "check", "cluster": server}],
        "users": [{"name": "check", "user": {"token": token}}],
        "contexts": [{"name": "check", "context": {"cluster": "check", "user": "check"}}],
        "current-context": "check",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    return str(folder / "kubeconfig")


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    keys = make_secrets(folder / "keys")
    client, peer, port = free_ports(3)
    etcd = f"""etcd --data-dir={folder}/etcd --listen-peer-urls=http://127.0.0.1:{peer}
        --listen-client-urls=http://127.0.0.1:{client}
        --advertise-client-urls=http://127.0.0.1:{client}"""
    apiserver = f"""kube-apiserver --etcd-servers=http://127.0.0.1:{client} --secure-port={port}
        --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
        --tls-cert-file={keys}/tls.crt --tls-private-key-file={keys}/tls.key
        --token-auth-file={folder}/users.csv --authorization-mode=RBAC
        --service-account-issuer=check --service-account-key-file={keys}/tls.crt
        --service-account-signing-key-file={keys}/tls.key --service-cluster-ip-range=10.96.0.0/24"""
    with contextlib.ExitStack() as stack:
        environment = stack.enter_context(pytest.MonkeyPatch.context())
        environment.setenv("KUBECONFIG", write_kubeconfig(folder, port))
        environment.setenv("KUBECACHEDIR", str(folder / "cache"))
        stack.enter_context(running(folder / "etcd.log", *etcd.split()))
        server = stack.enter_context(running(folder / "apiserver.log", *apiserver.split()))

        def serves():
            assert server.poll() is None, (folder / "apiserver.log").read_text()
            return attempt("kubectl", "get", "namespace", "default").returncode == 0

        wait_for(serves, 300)
        run(
            "kubectl", "label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted"
        )
        yield


def submit(settings):
    """A pod that falls short of the restricted security standard is refused too."""
    rendered = run("helm", "template", "trial", CHART, *values(settings))
    flags = ("--dry-run=server", "--validate=strict", "--warnings-as-errors", "-o", "json")
    return attempt("kubectl", "apply", *flags, "-f", "-", input=rendered)


def accepted(settings):
    answer = submit(settings)
    assert answer.returncode == 0, answer.stderr
    items = json.loads(answer.stdout)["items"]
    return {(item["kind"], item["metadata"]["name"]): item["spec"] for item in items}


def test_helm_lint_passes():
    everything = {
        "nightly": NIGHTLY,
        "prometheus.monitors": True,
        "workers.autoscaling.enabled": True,
    }
    for settings in ({}, everything):
        run("helm", "lint", "--strict", CHART, *values(settings))


def test_the_nightly_job_takes_its_claim_read_only():
    claim = {"persistentVolumeClaim": {"claimName": "kernels"}}
    job = accepted({"nightly": NIGHTLY | {"volume": claim}})["CronJob", "trial-nightly"]
    volume = job["jobTemplate"]["spec"]["template"]["spec"]["volumes"][-1]
    assert volume["persistentVolumeClaim"] == {"claimName": "kernels", "readOnly": True}


def test_the_server_refuses_what_is_wrong():
    assert "schedule" in submit({"nightly": NIGHTLY | {"schedule": "at night"}}).stderr
    on_the_host = submit({"nightly": NIGHTLY | {"volume": {"hostPath": {"path": "/srv"}}}})
    assert on_the_host.returncode != 0
    assert "PodSecurity" in on_the_host.stderr


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"workers.replica": 2}, "replica"),
        ({"pools.Big": {}}, "Big"),
        ({"nightly.enabled": True}, "nightly.volume"),
        ({"nightly": NIGHTLY | {"system": ""}}, "nightly.system"),
        ({"workers.autoscaling": {"enabled": True, "minReplicas": 9}}, "more minReplicas"),
    ],
)
def test_bad_values_are_named(settings, reason):
    refused = attempt("helm", "template", "trial", CHART, *values(settings))
    assert refused.returncode != 0
    assert reason in refused.stderr


def test_a_pool_has_the_common_settings_but_for_its_own():
    cpu = {"device": "cpu", "resources": {"limits": {"memory": "8Gi"}}, "tolerations": []}
    made = accepted({"pools.cpu": cpu, "workers.replicas": 3})
    pools = {name: spec for (kind, name), spec in made.items() if kind == "Deployment"}
    seen = {
        name.removeprefix("trial-worker-"): (
            spec["replicas"],
            spec["template"]["spec"]["containers"][0]["resources"]["limits"].get("nvidia.com/gpu"),
            spec["template"]["spec"].get("nodeSelector"),
        )
        for name, spec in pools.items()
    }
    assert seen == {
        "default": (3, "1", None),
        "blackwell": (0, "1", {"nvidia.com/gpu.compute.major": "10"}),
        "cpu": (3, None, None),
    }


def test_empty_lists_of_peers_open_nothing():
    made = accepted({f"networkPolicy.{peers}": [] for peers in ("clients", "monitoring", "dns")})
    policies = {name: spec for (kind, name), spec in made.items() if kind == "NetworkPolicy"}
    allowed = {
        (name, way, peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"], port["port"])
        for name, spec in policies.items()
        for rules, way in (("ingress", "from"), ("egress", "to"))
        for rule in spec.get(rules, [])
        for peer in rule[way]
        for port in rule["ports"]
    }
    assert allowed == {
        ("trial-coordinator", "from", "worker", 7420),
        ("trial-coordinator", "from", "nightly", 7420),
        ("trial-worker", "to", "coordinator", 7420),
        ("trial-nightly", "to", "coordinator", 7420),
    }


@pytest.mark.skipif("ASSAY_CRDS" not in os.environ, reason="needs ASSAY_CRDS")
def test_scalers_and_monitors_fit_their_definitions():
    run("kubectl", "create", "-f", os.environ["ASSAY_CRDS"])
    run("kubectl", "wait", "--for=condition=Established", "crd", "--all")
    scaled = {"enabled": True, "maxReplicas": 2}
    made = accepted({"prometheus.monitors": True, "pools.blackwell.autoscaling": scaled})
    assert {"ServiceMonitor", "PodMonitor"} <= {kind for kind, _ in made}
    (scaler,) = (spec for (kind, _), spec in made.items() if kind == "ScaledObject")
    assert (scaler["minReplicaCount"], scaler["maxReplicaCount"]) == (0, 2)
    assert ("Deployment", scaler["scaleTargetRef"]["name"]) in made


def stored(kind, name):
    return json.loads(run("kubectl", "get", kind, name, "--namespace=assay", "-o", "json"))


class Pod:
    """A stored pod's command, with its mounts in a folder and its ports on loopback."""

    def __init__(self, template, folder, ports):
        (self.container,) = template["spec"]["containers"]
        self.folder, self.ports = folder, ports
        volumes = {volume["name"]: volume for volume in template["spec"]["volumes"]}
        self.mounts = {
            mount["mountPath"]: mount["name"] for mount in self.container["volumeMounts"]
        }
        for name in self.mounts.values():
            (folder / name).mkdir(parents=True)
            for source in volumes.get(name, {}).get("projected", {}).get("sources", []):
                data = stored("secret", source["secret"]["name"])["data"]
                for item in source["secret"]["items"]:
                    (folder / name / item["path"]).write_bytes(base64.b64decode(data[item["key"]]))

    def local(self, text):
        text = re.sub("|".join(self.mounts), lambda at: f"{self.folder}/{self.mounts[at[0]]}", text)
        address = r"(?:0\.0\.0\.0|assay-coordinator):(\d+)"
        return re.sub(address, lambda at: f"127.0.0.1:{self.ports[int(at[1])]}", text)

    def command(self):
        return [*self.container.get("command", [ASSAY]), *map(self.local, self.container["args"])]

    def passes_its_probes(self, authority):
        numbers = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        probes = (self.container[f"{kind}Probe"] for kind in ("startup", "liveness", "readiness"))
        return all(
            text_if_up(
                f"{get['scheme']}://127.0.0.1:{self.ports[numbers[get['port']]]}{get['path']}",
                authority,
            )
            for get in (probe["httpGet"] for probe in probes)
        )

    def run_as_job(self, job):
        given = {entry["name"]: entry.get("value", job) for entry in self.container["env"]}
        environment = {name: self.local(value) for name, value in given.items()}
        path = f"{ASSAY.parent}:{os.environ['PATH']}"
        return attempt(*self.command(), env=environment | {"PATH": path})


def test_the_manuals_release_audits_at_night_and_finds_a_regression(tmp_path):
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    run("bash", "-ec", commands_under("Kubernetes")[0], cwd=tmp_path)
    changes = {"nightly": NIGHTLY, "workers.device": "cpu", "workers.jobs": 1}
    run("helm", "upgrade", "assay", CHART, "--namespace=assay", *values(changes))
    ports = dict(zip((7420, 7421, 7422), free_ports(3), strict=True))
    specs = {
        "coordinator": stored("statefulset", "assay-coordinator")["spec"],
        "worker": stored("deployment", "assay-worker-default")["spec"],
        "nightly": stored("cronjob", "assay-nightly")["spec"]["jobTemplate"]["spec"],
    }
    coordinator, worker, nightly = (
        Pod(spec["template"], tmp_path / name, ports) for name, spec in specs.items()
    )
    assert sorted(os.listdir(tmp_path / "worker/secrets")) == ["ca.crt", "worker.token"]
    with (
        running(tmp_path / "coordinator.log", *coordinator.command()),
        running(tmp_path / "worker.log", *worker.command(), *PYTHON_FLAGS),
    ):
        for pod in (coordinator, worker):
            wait_for(lambda pod=pod: pod.passes_its_probes(tmp_path / "secrets/ca.crt"), 300)
        kernels = Path(nightly.local("/kernels/tonight.jsonl"))
        assert nightly.run_as_job("nothing to audit").returncode == 2

        write_batch(kernels, {"double": (task(), RIGHT)})
        first = nightly.run_as_job("first")
        assert first.returncode == 0, first.stdout + first.stderr

        write_batch(kernels, {"double": (task(), UNPARSABLE)})
        # The second pod of a Job must not compare the night with itself.
        for _ in range(2):
            second = nightly.run_as_job("second")
            assert second.returncode == 1, second.stdout + second.stderr
            assert "1 kernel newly fails" in second.stdout
