"""A worker that reports whatever a test tells it to, and the evidence for that."""

import json
import urllib.parse

import grpc

import scraping
from client.wire import MESSAGES

CHECKS = ["CMP-01", "EXC-01", "MEM-01"]


def evidence(*failed, loose=True, message="it is off", **finding):
    def check(id_):
        probe = {"name": f"{id_}/probe"}
        found = {"severity": "SEVERITY_FAIL", "message": message, "probe": probe} | finding
        findings = [found] if id_ in failed else []
        status = "STATUS_FAIL" if findings else "STATUS_PASS"
        return {"id": id_, "status": status, "probes_counted": 5, "findings": findings}

    return {"device": "cpu", "loose_test": loose, "checks": [check(id_) for id_ in CHECKS]}


def halted(outcome, message="it stopped", **halt):
    return {"halt": {"outcome": f"OUTCOME_{outcome.upper()}", "message": message, **halt}}


def site_of(service):
    return service.coordinator.says(r"dashboard on (\S+)")[1]


class Scripted:
    def __init__(self, service, channel=None, token=None):
        self.service, self.site = service, site_of(service)
        options = [("grpc.enable_http_proxy", 0)]
        self.channel = channel or grpc.insecure_channel(service.address, options)
        self.metadata = [("authorization", f"Bearer {token}")] if token else []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()

    def call(self, method, **fields):
        request = MESSAGES[f"{method}Request"](**fields).SerializeToString()
        call = self.channel.unary_unary(f"/assay.v1.WorkerService/{method}")
        return MESSAGES[f"{method}Response"].FromString(call(request, 60, self.metadata))

    def submit(self, ids, *flags, source="# source"):
        pairs = {id_: (f"{source} of the task", f"{source} of {id_!a}") for id_ in ids}
        return self.service.submit(pairs, *flags)

    def judge(self, verdicts, count=None):
        for _ in range(count or len(verdicts)):
            job = self.call("Lease", worker="scripted", abilities={"name": "cpu"}).job
            self.call("Report", lease=job.lease, verdict=verdicts[job.pair.id])

    def batch(self, verdicts, *flags, **options):
        batch = self.submit(verdicts, *flags, **options)
        self.judge(verdicts)
        return batch

    def url(self, page, **parameters):
        return f"{self.site}#/{page}?{urllib.parse.urlencode(parameters)}"

    def data(self, view, headers=None, **parameters):
        """The last answer, when nothing is pending any more."""
        url = f"{self.site}internal/{view}?{urllib.parse.urlencode(parameters)}"
        while True:
            answer = json.loads(scraping.read(url, headers=headers or {}))
            if not answer.get("pending"):
                return answer
