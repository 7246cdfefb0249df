"""Runs the Compose file on the CPU, under podman, with the images that check_images.py built.

It needs root, docker-compose, and the file's ports free. Grafana is not started.
"""

import json
import urllib.parse

import pytest

from deploying import attempt, credentials, make_secrets, run, running
from harness import ASSAY, ROOT, task, wait_for, write_batch
from scraping import text_if_up
from service import RIGHT

FILES = ("-f", ROOT / "docker/compose.yaml", "-f", ROOT / "docker/compose.cpu.yaml")
COMPOSE = ("docker-compose", "--project-name=assay-check", *FILES)


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compose")
    secrets = make_secrets(folder / "secrets", "coordinator")
    engine = f"unix://{folder}/podman.socket"
    with (
        pytest.MonkeyPatch.context() as environment,
        running(folder / "podman.log", "podman", "system", "service", "--time=0", engine),
    ):
        environment.setenv("DOCKER_HOST", engine)
        environment.setenv("ASSAY_SECRETS", str(secrets))
        wait_for((folder / "podman.socket").exists)
        try:
            run(*COMPOSE, "up", "--detach", "--no-build", "coordinator", "worker", "prometheus")
            yield secrets
        finally:
            (folder / "services.log").write_text(attempt(*COMPOSE, "logs").stdout)
            run(*COMPOSE, "down", "--volumes", "--timeout=30")


def test_only_the_plain_file_asks_for_cards():
    for files, cards in ((FILES[:2], 1), (FILES, 0)):
        services = json.loads(run("docker-compose", *files, "config", "--format=json"))["services"]
        reserved = services["worker"]["deploy"]["resources"].get("reservations", {})
        assert len(reserved.get("devices", [])) == cards


def query(expression):
    text = text_if_up(f"http://127.0.0.1:9090/api/v1/query?query={urllib.parse.quote(expression)}")
    return [sample["value"][1] for sample in json.loads(text)["data"]["result"]] if text else []


def test_it_audits_is_scraped_and_keeps_its_verdicts(secrets, tmp_path):
    def answers():
        return text_if_up("https://127.0.0.1:7421/healthz", secrets / "ca.crt")

    service = ("--server", "127.0.0.1:7420", *credentials(secrets, "nightly"))
    batch = write_batch(tmp_path / "batch.jsonl", {"double": (task(), RIGHT)})
    wait_for(answers)
    name = run(ASSAY, "submit", batch, *service).splitlines()[-1]
    run(ASSAY, "results", name, "--wait", *service, timeout=600)
    wait_for(lambda: query("up") == ["1", "1"])
    wait_for(lambda: query('assay_verdicts_total{outcome="pass"}') == ["1"])

    config = json.loads(run(*COMPOSE, "config", "--format=json"))
    run(*COMPOSE, "exec", "-T", "worker", *config["services"]["worker"]["healthcheck"]["test"][1:])

    run(*COMPOSE, "up", "--detach", "--no-build", "--no-deps", "--force-recreate", "coordinator")
    wait_for(answers)
    run(ASSAY, "results", name, *service)


@pytest.mark.usefixtures("secrets")
@pytest.mark.parametrize("service", ["coordinator", "worker", "prometheus"])
def test_it_has_no_privilege(service):
    lines = run(*COMPOSE, "exec", "-T", service, "cat", "/proc/1/status").splitlines()
    status = {line.split(":")[0]: line.split()[1:] for line in lines}
    assert "0" not in status["Uid"]
    assert (int(status["CapBnd"][0], 16), status["NoNewPrivs"]) == (0, ["1"])


@pytest.mark.usefixtures("secrets")
def test_only_the_worker_lacks_a_route_out():
    for service, expected in (("coordinator", True), ("worker", False)):
        routes = run(*COMPOSE, "exec", "-T", service, "cat", "/proc/net/route").splitlines()
        assert any(route.split()[1] == "00000000" for route in routes) == expected
