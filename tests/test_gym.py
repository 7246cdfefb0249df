"""KernelGYM's routes, asked as its clients ask. Workers are scripted, but for the last test's."""

import http.client
import json
import random
import ssl
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from dashboard.scripted import Scripted, evidence, halted
from harness import assay, candidate, elementwise, task, wait_for
from service import RIGHT, SLOW

JSON = {"Content-Type": "application/json"}
TIMED = {"speedup": 2, "candidate": {"median": 0.001}, "reference": {"median": 0.002}}
OURS = halted("error", stage="STAGE_SERVICE")


class Gym:
    def __init__(self, service, prefix="", authority=None):
        self.url = urllib.parse.urlsplit(service.coordinator.says(r"routes on (\S+)")[1])
        self.prefix, self.authority = prefix, authority

    def ask(self, method, path, body=None, headers=JSON):
        if self.authority:
            trust = ssl.create_default_context(cafile=self.authority)
            link = http.client.HTTPSConnection(self.url.netloc, timeout=120, context=trust)
        else:
            link = http.client.HTTPConnection(self.url.netloc, timeout=120)
        try:
            text = json.dumps(body) if isinstance(body, dict) else body
            link.request(method, self.prefix + path, text, headers)
            answer = link.getresponse()
            self.headers = answer.headers
            return answer.status, json.load(answer)
        finally:
            link.close()

    def get(self, path):
        status, answer = self.ask("GET", path)
        assert status == 200, answer
        return answer

    def post(self, id_, **fields):
        """As Dr. Kernel's client, which then polls."""
        return self.ask("POST", "/evaluate", request(id_, detect_decoy_kernel=True, **fields))

    def result(self, id_):
        wait_for(lambda: self.get(f"/status/{id_}")["status"] != "processing", 300)
        return self.get(f"/results/{id_}")


def request(id_, **fields):
    return {"task_id": id_, "reference_code": task(), "kernel_code": RIGHT} | fields


def lease(scripted):
    return scripted.call("Lease", worker="scripted", abilities={"name": "cpu"}).job


def with_run02(**fields):
    found = evidence()
    found["checks"].append({"id": "RUN-02", "status": "STATUS_PASS", **fields})
    return found


@pytest.fixture
def scripted(unstarted):
    unstarted.lease = 600
    unstarted.start_coordinator("--gym", "127.0.0.1:0")
    with Scripted(unstarted) as scripted:
        yield scripted


@pytest.fixture
def gym(scripted):
    return Gym(scripted.service)


def test_each_ending_has_its_status_and_only_a_pass_has_a_speedup(scripted, gym):
    calling = halted("fail", "raised KeyError", stage="STAGE_CALL")
    # The evidence; then status, compiled, correctness, decoy_kernel and error_code.
    endings = {
        "right": (evidence(), "completed", True, True, False, None),
        "loose": (evidence("EXC-01"), "completed", True, False, False, "CORRECTNESS"),
        "decoy": (
            evidence("CMP-01", kind="KIND_DECOY"),
            "completed",
            True,
            False,
            True,
            "CORRECTNESS",
        ),
        "raises": (calling, "completed", True, False, False, "RUNTIME"),
        "crashes": (
            evidence("CMP-01", kind="KIND_CRASH") | calling,
            "failed",
            False,
            False,
            False,
            "RUNTIME",
        ),
        "hangs": (
            evidence("CMP-01", kind="KIND_TIMEOUT") | calling,
            "failed",
            False,
            False,
            False,
            "TIMEOUT",
        ),
        "no_load": (
            halted("fail", "no colon", stage="STAGE_PARSE"),
            "failed",
            False,
            False,
            False,
            "COMPILATION",
        ),
        "defect": (
            halted("task_defect", stage="STAGE_TASK"),
            "failed",
            False,
            False,
            False,
            "VALIDATION",
        ),
    }
    for id_ in endings:
        assert gym.post(id_)[0] == 200
    assert gym.get("/status/right")["status"] == "processing"
    assert gym.ask("GET", "/results/right") == (404, {"detail": "the task has no result yet"})
    scripted.judge({id_: found | {"timing": TIMED} for id_, (found, *_) in endings.items()})

    for id_, (_, *expected, code) in endings.items():
        result, status = gym.get(f"/results/{id_}"), gym.get(f"/status/{id_}")
        told = [result[name] for name in ("status", "compiled", "correctness", "decoy_kernel")]
        assert (told, result["error_code"]) == (expected, code and f"{code}_ERROR"), id_
        times = [result[name] for name in ("speedup", "kernel_runtime", "reference_runtime")]
        assert times == ([2, 1, 2] if id_ == "right" else [0, -1, -1])
        [verdict] = scripted.service.results(result["metadata"]["assay_batch"])[1]
        feedback = status["error_message"] or result["metadata"]["assay_feedback"]
        assert (status["status"], feedback) == (result["status"], verdict["feedback"])
        assert str(verdict["seed"]) not in json.dumps(result)


def test_coverage_is_the_profiles_and_only_the_cpu_has_a_stand_in(scripted, gym):
    profile = {"own_kernels": 2, "kernels": 5, "seconds": 0.004}
    card = {"device": "H100"}
    found = {
        "profile": with_run02(own_time_share=0.25, own_answer_share=1, profile=profile) | card,
        "answer": with_run02(own_answer_share=0.5),
        "none": with_run02(own_answer_share=1) | card,
    }
    for id_ in found:
        gym.post(id_)
    scripted.judge(found)
    names = ["coverage_basis", "num_custom_kernels", "num_total_kernels"]
    names += ["custom_kernel_cuda_time_in_profiling_us", "total_kernel_run_time_in_profiling_us"]
    assert [[gym.result(id_)["metadata"][name] for name in names] for id_ in found] == [
        ["profile", 2, 5, 1000, 4000],
        ["answer", 0.5, 1, 0.5, 1],
        ["none", 0, 0, 0, 0],
    ]


def test_the_request_and_the_url_set_up_the_audit(unstarted):
    unstarted.start_coordinator("--gym", "127.0.0.1:0", "--gym-policy", "strict")
    gym = Gym(unstarted, "/run=a%20b/model=14B//")
    gym.post("k", timeout=45, priority="low", entry_point="Net", is_valid=True, unknown=[{}])
    with Scripted(unstarted) as scripted:
        job = lease(scripted)
    assert (job.pair.reference, job.pair.candidate, job.pair.entry_point) == (task(), RIGHT, "Net")
    assert dict(job.settings.labels) == {"run": "a b/validation", "model": "14B"}
    settings = job.settings
    assert (settings.timeout_seconds, settings.priority, settings.time) == (45, -1, True)
    assert settings.policy.refusals_bind


def test_an_id_is_audited_once_unless_that_is_forced_and_outlasts_a_kill(scripted, gym):
    with ThreadPoolExecutor(8) as pool:
        posts = pool.map(lambda n: gym.post("k", kernel_code=RIGHT + "#" * n)[0], range(8))
        assert set(posts) == {200}
    service = scripted.service
    assert service.status()["queued"] == 1
    service.coordinator.kill()
    service.start_coordinator("--gym", "127.0.0.1:0")
    gym = Gym(service)
    assert gym.get("/status/k")["status"] == "processing"
    with Scripted(service) as worker:
        worker.judge({"k": evidence("CMP-01")})
        assert gym.post("k", kernel_code="another kernel")[1]["correctness"] is False
        assert gym.post("k", force_refresh=True)[1]["status"] == "processing"
        worker.judge({"k": evidence()})
    assert gym.result("k")["correctness"] is True


@pytest.mark.parametrize(
    ("unjudged", "attempts", "at_last"),
    [(OURS, 3, ("failed", False)), (evidence() | {"timing_error": True}, 1, ("completed", True))],
    ids=["error", "timing"],
)
def test_what_was_not_judged_is_tried_again(scripted, gym, unjudged, attempts, at_last):
    gym.post("lucky")
    scripted.judge({"lucky": unjudged}, attempts)
    assert gym.get("/status/lucky")["status"] == "processing"
    scripted.judge({"lucky": evidence()})
    assert gym.result("lucky")["correctness"] is True

    gym.post("never")
    for _ in range(3):
        assert gym.get("/status/never")["status"] == "processing"
        scripted.judge({"never": unjudged}, attempts)
    result = gym.result("never")
    assert (result["status"], result["correctness"]) == at_last
    assert result["metadata"]["assay_reward"] is None


def test_other_clients_get_their_results_in_the_answer(scripted, gym):
    many = {"batch_id": "b", "tasks": [request("a"), request("b")]}
    with ThreadPoolExecutor() as pool:
        one = pool.submit(gym.ask, "POST", "/evaluate", request("é /?"))
        both = pool.submit(gym.ask, "POST", "/evaluate/batch", many)
        wait_for(lambda: gym.get("/health")["queue_status"]["pending"] == 3)
        assert [one.done(), both.done()] == [False, False]
        scripted.judge({"é /?": evidence(), "a": halted("fail"), "b": evidence()})
    assert one.result() == (200, gym.get("/results/%C3%A9%20%2F%3F"))
    told = both.result()[1]
    assert told["results"] == [gym.get("/results/a"), gym.get("/results/b")]
    assert [told[f"{name}_tasks"] for name in ("total", "completed", "failed")] == [2, 1, 1]


def test_a_cancelled_task_fails_and_is_not_tried_again(gym):
    gym.post("k")
    assert [gym.ask("DELETE", f"/tasks/{id_}")[0] for id_ in ("k", "k", "other")] == [200, 404, 404]
    assert "cancelled" in gym.result("k")["error_message"]
    health = gym.get("/health")
    assert (health["status"], health["queue_status"]["pending"]) == ("healthy", 0)


def test_a_malformed_request_gets_400_and_queues_nothing(scripted, gym):
    bad = [
        ("{", "not JSON"),
        (b'{"task_id": "\xff"}', "UTF-8"),
        ("[]", "JSON object"),
        ("[" * 100_000, "too many values"),
        (" " * (9 << 20), "at most 8388608 bytes"),
        (request("k") | {"task_id": None}, "task_id must be a string"),
        (request("é" * 101), "task_id must have 1 to 100"),
        (request("k", kernel_code="  pass" + " " * 9), "kernel_code must have"),
        (request("k", reference_code="#" * 100_001), "reference_code must have"),
        (request("k", timeout=9), "timeout must be an integer from 10"),
        (request("k", num_perf_trials=1.5), "num_perf_trials"),
        (request("k", priority="urgent"), "priority must be"),
        (request("k", reference_backend="torch_compile"), "reference_backend must be"),
        (request("k", is_valid=[]), "is_valid must be"),
        (request("k", entry_point="M" * 300), "entry_point"),
    ]
    asked = [("/evaluate", body, JSON, cause) for body, cause in bad]
    asked += [
        ("/evaluate/batch", {"batch_id": "b", "tasks": [request("k"), {}]}, JSON, "task 2: "),
        ("/evaluate/batch", {"batch_id": "b", "tasks": [request("k")] * 101}, JSON, "1 to 100"),
        ("/run=%FF/evaluate", request("k"), JSON, "not UTF-8"),
        ("/step=/evaluate", request("k"), JSON, "has no value"),
        # What a web page could make the owner's browser send.
        ("/evaluate", request("k"), {"Content-Type": "text/plain"}, "Content-Type"),
        ("/evaluate", request("k"), JSON | {"Host": "rebound.example"}, "localhost"),
    ]
    for path, body, headers, cause in asked:
        status, answer = gym.ask("POST", path, body, headers)
        assert (status, gym.headers["X-Error-Code"]) == (400, "VALIDATION_ERROR"), cause
        assert cause in answer["message"]
        assert set(answer) == {"error", "message", "error_code", "task_id", "timestamp"}
    assert [gym.ask("GET", path)[0] for path in ("/", "/status/k", "/evaluate")] == [404, 404, 405]
    assert scripted.service.status()["queued"] == 0


def test_no_text_of_a_models_is_refused(scripted, gym):
    draw = random.Random(1)
    letters = ["\ud83d", "\ude00", "\\", "u", "\\ud83d", "\0", "é", "\U0001f600", '"']
    for number in range(30):
        text = "# " * 10 + "".join(draw.choices(letters, k=12))
        assert gym.post(str(number), kernel_code=text)[0] == 200
        expected = json.loads(json.dumps(text)).encode(errors="replace").decode()
        assert lease(scripted).pair.candidate == expected
    for text in ("", "é" * 100_001):
        assert gym.post(f"of {len(text)}", kernel_code=text)[0] == 200
        assert lease(scripted).pair.candidate.startswith("raise ValueError('kernel_code must")
    assert gym.post("longest", kernel_code="é" * 100_000)[0] == 200
    assert lease(scripted).pair.candidate == "é" * 100_000


def test_a_full_queue_says_to_come_back(unstarted):
    unstarted.start_coordinator("--gym", "127.0.0.1:0", "--max-queued", 1)
    assert [Gym(unstarted).post(id_)[0] for id_ in "aba"] == [200, 503, 200]


def test_a_token_travels_in_the_url_and_is_never_logged(unstarted):
    flags = unstarted.certify("127.0.0.1")
    roles = {"ann": "submit,read", "bob": "submit,read", "reader": "read", "worker": "work"}
    tokens = {
        name: unstarted.grant(name, held)[-1].read_text().strip() for name, held in roles.items()
    }
    unstarted.start_coordinator("--gym", "127.0.0.1:0", *flags)
    gyms = {
        name: Gym(unstarted, f"/{token}", unstarted.certificate)
        for name, token in (tokens | {"nobody": "", "guess": "assay_0"}).items()
    }
    assert {name: gym.post(name)[0] for name, gym in gyms.items()} == {
        **{"ann": 200, "bob": 200, "reader": 403, "worker": 403, "nobody": 401, "guess": 401}
    }
    assert [gyms[name].ask("GET", "/status/ann")[0] for name in ("ann", "bob")] == [200, 404]
    assert gyms["bob"].ask("DELETE", "/tasks/ann")[0] == 404
    header = {"Authorization": f"Bearer {tokens['ann']}"}
    assert gyms["nobody"].ask("GET", "/status/ann", headers=header)[0] == 200

    trust = grpc.ssl_channel_credentials(unstarted.certificate.read_bytes())
    channel = grpc.secure_channel(unstarted.address, trust, [("grpc.enable_http_proxy", 0)])
    with Scripted(unstarted, channel, tokens["worker"]) as worker:
        worker.judge({"ann": evidence(), "bob": evidence()})
    told = [gyms["ann"].result("ann"), gyms["ann"].post(""), gyms["ann"].ask("GET", "/x/y")]
    assert told[0]["correctness"]
    assert sorted(unstarted.query("SELECT user FROM batches")) == [("ann",), ("bob",)]
    assert tokens["ann"] not in json.dumps(told) + unstarted.coordinator.log.read_text()


def test_it_is_guarded_as_the_other_ports_are(tmp_path):
    flags = ("--db", tmp_path / "db", "--listen", "127.0.0.1:0", "--gym", "0.0.0.0:0")
    run = assay("coordinator", *flags)
    assert (run.returncode, "not a loopback address" in run.stderr) == (2, True)


def test_real_audits_outlast_a_killed_worker(unstarted):
    unstarted.start_coordinator("--gym", "127.0.0.1:0")
    gym, doomed = Gym(unstarted), unstarted.start_worker()
    drops_nan = elementwise("tl.where(x == x, x * 2, 0.0)")
    for id_, kernel in {"slow": SLOW, "decoy": candidate(), "drops_nan": drops_nan}.items():
        gym.post(id_, kernel_code=kernel)
    unstarted.wait_for_a_running_job()
    doomed.kill()
    unstarted.start_worker()
    slow, decoy, loose = map(gym.result, ("slow", "decoy", "drops_nan"))
    assert [one["correctness"] for one in (slow, decoy, loose)] == [True, False, False]
    assert [one["decoy_kernel"] for one in (slow, decoy, loose)] == [False, True, False]
    assert slow["metadata"]["custom_kernel_cuda_time_in_profiling_us"] > 0.9
    assert "EXC-01" in loose["error_message"]
