"""A real Prometheus scrapes a coordinator and a worker, for the alerts, dashboard and manual."""

import json
import math
import re
import shutil
import subprocess
import time
from types import SimpleNamespace

import grpc
import pytest
from google.protobuf import descriptor_pool, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from harness import ROOT, elementwise, task, wait_for
from prometheus import FILES, Prometheus, promtool
from scraping import fetch
from service import RIGHT, Service

pytestmark = pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus")

LOSES_NANS = elementwise("tl.where(x == x, x * 2, 0.0)")
PAGE = ROOT / "docs/monitoring.md"
DASHBOARD = ROOT / "deploy/grafana/assay.json"
SELECTOR = r"\b(?:assay_\w+|up\b)(?:\{[^}]*\})?"


def report_gdn_results(service, token_file):
    """As a second worker, since a real check takes minutes on a busy CPU."""
    results = [
        {"member": "gla", "outcome": "OUTCOME_PASS", "fp16_error": 5e-4, "bf16_error": 4e-3},
        {"member": "kda", "outcome": "OUTCOME_FAIL", "fp16_error": 0.25, "bf16_error": 0.5},
    ]
    device = {"name": "cpu", "gdn_results": [r | {"back_end": "cpu_model"} for r in results]}
    trust = grpc.ssl_channel_credentials(service.certificate.read_bytes())
    with grpc.secure_channel(service.address, trust, [("grpc.enable_http_proxy", 0)]) as channel:
        pool = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
        kind = pool.FindMessageTypeByName("assay.v1.HeartbeatRequest")
        request = message_factory.GetMessageClass(kind)(worker="second", devices=[device])
        channel.unary_unary("/assay.v1.WorkerService/Heartbeat")(
            request.SerializeToString(),
            metadata=[("authorization", f"Bearer {token_file.read_text().strip()}")],
        )


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """It has passed one kernel and one GDN member, failed one of each, and has a stranded job."""
    service = Service(tmp_path_factory.mktemp("watched"))
    service.lease = 600  # A lease that lapsed under load would change the counts.
    try:
        flags = service.certify("127.0.0.1")
        service.credentials = service.grant("user", "submit,read")
        token = service.grant("prometheus", "read")[-1]
        for_workers = service.grant("fleet", "work")
        service.start_coordinator(*flags)
        worker = service.start_worker(*for_workers, "--http", "127.0.0.1:0")
        coordinator_at, worker_at = (
            daemon.says(r"metrics on \w+://(\S+)/metrics")[1]
            for daemon in (service.coordinator, worker)
        )
        changes = {
            "coordinator:7421": coordinator_at,
            "worker:7422": worker_at,
            "/run/secrets/ca.pem": service.certificate,
            "/run/secrets/prometheus.token": token,
        }
        with Prometheus(service.folder, changes) as prometheus:
            started = time.time()
            # A rate needs a sample from before the work.
            prometheus.stop_the_clock_when("assay_jobs", "assay_worker_slots")
            service.submit({"stranded": (task(), RIGHT)}, "--device", "cuda")
            service.submit({"right": (task(), RIGHT), "wrong": (task(), LOSES_NANS)})
            report_gdn_results(service, for_workers[-1])
            prometheus.stop_the_clock_when(
                "sum(assay_verdicts_total) == 2 and sum(assay_jobs) == 1",
                "sum(assay_worker_attempts_total) == 2",
                'ALERTS{alertname="AssayGdnCheckFailed", alertstate="firing", member="kda"}',
                'ALERTS{alertname="AssayJobsStranded", alertstate="firing"}',
            )
            yield SimpleNamespace(
                prometheus=prometheus,
                started=started,
                texts=[
                    fetch(f"https://{coordinator_at}/metrics", service.certificate, token)[1],
                    fetch(f"http://{worker_at}/metrics")[1],
                ],
            )
    finally:
        service.close()


def panels():
    return [p for p in json.loads(DASHBOARD.read_text())["panels"] if p["type"] != "row"]


def as_grafana_asks(watched, target):
    """Returns the labels of each series that has a number to draw."""
    query = target["expr"].replace("$__rate_interval", "1h").replace("$__range", "1h")
    if target.get("instant"):
        found = [
            series | {"values": [series["value"]]} for series in watched.prometheus.series(query)
        ]
    else:
        # The last step must fall on the moment, since only the last scrape may have the verdicts.
        end = watched.prometheus.moment
        span = {"start": end - math.ceil(end - watched.started), "end": end, "step": 1}
        found = watched.prometheus.ask("query_range", query=query, **span)["result"]
    return [s["metric"] for s in found if any(math.isfinite(float(v)) for _, v in s["values"])]


def test_promtool_passes_both_daemons_and_the_configuration(watched):
    for text in watched.texts:
        assert "# TYPE assay_" in text
        promtool("check", "metrics", input=text)
    promtool("check", "config", watched.prometheus.config)


def test_prometheus_has_what_happened(watched):
    expected = {
        'assay_jobs{state="queued"}': 1,
        "assay_stranded_jobs": 1,
        "assay_batches": 1,
        "assay_slots": 1,
        'assay_verdicts_total{outcome="pass"}': 1,
        'assay_verdicts_total{outcome="fail"}': 1,
        'assay_loose_test_passes_total{outcome="fail"}': 1,
        'assay_check_results_total{check="EXC-01", status="fail"}': 1,
        'assay_stage_duration_seconds_count{stage="queue"}': 2,
        'assay_workers{state="active"}': 2,
        'assay_gdn_devices{member="gla", outcome="pass"}': 1,
        'assay_gdn_oracle_error{member="gla", dtype="bf16"}': 4e-3,
        'assay_worker_attempts_total{result="reported"}': 2,
        "assay_worker_jobs": 0,
        "assay_worker_device_healthy": 1,
    }
    values = watched.prometheus.values
    assert {query: values(query) for query in expected} == {q: [v] for q, v in expected.items()}
    assert 0 < values("assay_queue_age_seconds")[0] < time.time() - watched.started
    whole = pytest.approx(values("assay_audit_duration_seconds_sum"), rel=0.01)
    assert values('sum(assay_stage_duration_seconds_sum{stage!="queue"})') == whole
    assert values("sum(assay_worker_stage_seconds_total)") == whole


def test_every_grafana_query_returns_numbers_with_the_labels_that_it_shows(watched):
    for panel in panels():
        assert panel["targets"], panel["title"]
        for target in panel["targets"]:
            found = as_grafana_asks(watched, target)
            assert found, target["expr"]
            for selector in re.findall(SELECTOR, target["expr"]):
                assert watched.prometheus.series(selector), selector
            shown = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
            for transformation in panel.get("transformations", []):
                shown |= transformation["options"]["renameByName"].keys() - {"Value"}
            assert any(shown <= labels.keys() for labels in found), target["expr"]


def test_every_alert_evaluates_and_selects_series_that_exist(watched):
    def rules():
        return [r for group in watched.prometheus.ask("rules")["groups"] for r in group["rules"]]

    wait_for(lambda: {rule["health"] for rule in rules()} == {"ok"})
    for rule in rules():
        selectors = re.findall(SELECTOR, rule["query"])
        assert selectors, rule["name"]
        for selector in selectors:
            assert watched.prometheus.series(selector), rule["name"]


def test_the_page_lists_the_metrics_that_are_served_with_their_labels(watched):
    served = {}
    for text in watched.texts:
        for name in re.findall(r"(?m)^# TYPE (\w+)", text):
            labels = re.search(rf"(?m)^{name}(?:_count)?(?:{{(.*)}})? ", text)[1]
            served[name] = set(re.findall(r'(\w+)="', labels or ""))
    # This worker has run no check, and would show one as the coordinator does, but by device.
    for name in ("gdn_devices", "gdn_oracle_error"):
        served[f"assay_worker_{name}"] = served[f"assay_{name}"] | {"device"}
    listed = re.findall(r"`(assay_\w+)(\{.*?\})?`", PAGE.read_text().split("## Alerts")[0])
    assert {name: set(re.findall(r"\w+", labels)) for name, labels in listed} == served


def test_every_alert_is_seen_to_fire_in_a_rule_test_and_is_on_the_page():
    alerts = set(re.findall(r"- alert: (\w+)", (FILES / "alerts.yml").read_text()))
    firing = r"alertname: (\w+)\s+eval_time: \w+\s+exp_alerts:"
    assert set(re.findall(firing, (FILES / "alerts_test.yml").read_text())) == alerts
    assert set(re.findall(r"`(Assay\w+)`", PAGE.read_text())) == alerts


def test_the_pages_promtool_commands_pass_the_rules_and_their_tests():
    commands = re.findall(r"(?m)^promtool .*", PAGE.read_text())
    assert [command.split()[1:3] for command in commands] == [
        ["check", "config"],
        ["check", "rules"],
        ["test", "rules"],
    ]
    for command in commands:
        subprocess.run(command, shell=True, cwd=ROOT, check=True)
