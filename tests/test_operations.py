"""Looking after a service: its queue, its disk, its database and its devices."""

import contextlib
import random
import resource
import shutil
import sqlite3

import grpc
import pytest

from client.wire import MESSAGES
from harness import DEVICES, PYTHON_FLAGS, ROOT, assay, read_lines, task, wait_for, write_batch
from service import RIGHT, SLOW, UNPARSABLE

STORED_DATABASES = sorted(ROOT.glob("tests/data/databases/version-*.db"))


def quick_pairs(count, padding=0):
    """`padding` is in bytes that no compression saves."""
    noise = random.Random(0).randbytes
    return {str(n): (task(), f"{UNPARSABLE} {n} {noise(padding).hex()}") for n in range(count)}


def test_a_cancelled_batch_keeps_its_verdicts_and_frees_the_worker(service):
    worker = service.start_worker()
    endless = RIGHT.replace("x = x.con", "__import__('time').sleep(999); x = x.con")
    pairs = quick_pairs(1) | {"running": (task(), endless), "queued": (task(), RIGHT)}
    batch = service.submit(pairs)
    wait_for(lambda: [b for b in service.status()["batches"] if b["queued"] == b["running"] == 1])

    assert service.run("cancel", batch).stdout == "Cancelled 2 kernels.\n"
    assert service.run("cancel", batch).stdout == "Cancelled 0 kernels.\n"
    assert service.run("cancel", "no-such-batch").returncode == 2

    status, verdicts = service.results(batch, "--wait")
    assert status == 1
    assert [(v["outcome"], v["cancelled"]) for v in verdicts] == [("fail", False)] + [
        ("error", True)
    ] * 2
    assert service.metrics()['assay_verdicts_total{outcome="error"}'] == 0
    worker.says('dropped "running"')


def test_one_kernel_passes_a_long_queue_and_one_for_another_card_waits(service):
    service.submit(quick_pairs(10_000))
    for_a_card = service.submit(quick_pairs(1), "--card", "H100", "--priority", 100)
    interactive = service.submit({"now": (task(), UNPARSABLE)})
    service.start_worker()

    service.results(interactive, "--wait")

    assert service.query(
        "SELECT kernel_id FROM verdicts JOIN jobs ON jobs.id = job ORDER BY verdicts.id LIMIT 2"
    ) == [("0",), ("now",)]
    [waiting] = [b for b in service.status()["batches"] if b["batch_id"] == for_a_card]
    assert (waiting["queued"], "requirements" in waiting["warning"]) == (1, True)


def test_a_full_queue_refuses_a_batch_and_says_why(unstarted):
    unstarted.start_coordinator("--max-queued", 3)
    large = unstarted.try_submit(quick_pairs(4))
    unstarted.submit(quick_pairs(3))
    full = unstarted.try_submit(quick_pairs(1))
    assert (full.returncode, "the queue is full" in full.stderr) == (3, True)
    assert (large.returncode, "at most 3 pairs" in large.stderr) == (2, True)
    assert unstarted.query("SELECT count(*) FROM jobs") == [(3,)]


def test_a_full_disk_damages_nothing_and_work_goes_on_once_there_is_room(service):
    def limit_files_to(size):
        limits = (size, resource.RLIM_INFINITY)
        resource.prlimit(service.coordinator.process.pid, resource.RLIMIT_FSIZE, limits)

    worker = service.start_worker()
    batch = service.submit({"slow": (task(), SLOW)})
    service.wait_for_a_running_job()
    limit_files_to(4096)

    refused = service.try_submit(quick_pairs(5))
    assert (refused.returncode, "is full or cannot be written" in refused.stderr) == (3, True)
    worker.says("the coordinator says: the disk")
    assert service.results(batch) == (1, [])

    limit_files_to(resource.RLIM_INFINITY)
    status, [verdict] = service.results(batch, "--wait")
    assert (status, verdict["attempts"]) == (0, 1)
    assert service.query("SELECT count(*) FROM jobs") == [(1,)]
    assert service.query("PRAGMA integrity_check") == [("ok",)]


def test_a_job_leased_with_a_report_goes_back_if_its_worker_has_hung_up(service):
    service.submit(quick_pairs(2))
    ask = {"worker": "impatient", "abilities": {"name": "cpu"}}
    with (
        grpc.insecure_channel(service.address, [("grpc.enable_http_proxy", 0)]) as channel,
        contextlib.closing(sqlite3.connect(service.database)) as database,
    ):

        def call(method, seconds, **fields):
            request = MESSAGES[f"{method}Request"](**fields).SerializeToString()
            return channel.unary_unary(f"/assay.v1.WorkerService/{method}")(request, seconds)

        job = MESSAGES["LeaseResponse"].FromString(call("Lease", 60, **ask)).job
        database.execute("BEGIN IMMEDIATE")  # Holds up the report's write.
        with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
            call("Report", 2, lease=job.lease, verdict={"checks": [{"id": "CMP-01"}]}, next=ask)
        call("Heartbeat", 60, worker="impatient")  # Answered after the call's end has been heard.
    jobs = "SELECT state, attempts, worker FROM jobs ORDER BY state"
    wait_for(lambda: service.query(jobs) == [("done", 1, "impatient"), ("queued", 0, "impatient")])


def test_reports_that_pile_up_behind_a_stalled_disk_are_refused_for_a_while(service):
    verdict = {"checks": [{"id": "CMP-01", "message": "x" * (11 << 20)}]}
    request = MESSAGES["ReportRequest"](lease="lapsed", verdict=verdict).SerializeToString()
    with (
        grpc.insecure_channel(service.address, [("grpc.enable_http_proxy", 0)]) as channel,
        contextlib.closing(sqlite3.connect(service.database)) as database,
    ):
        report = channel.unary_unary("/assay.v1.WorkerService/Report")
        database.execute("BEGIN IMMEDIATE")
        calls = [report.future(request, 60) for _ in range(6)]
        wait_for(lambda: any(call.done() for call in calls))
        database.rollback()
        codes = sorted(call.code().name for call in calls)
        assert codes == ["FAILED_PRECONDITION"] * 5 + ["UNAVAILABLE"]
        assert report.future(request, 60).code().name == "FAILED_PRECONDITION"


def test_a_backup_made_while_it_runs_can_take_its_place(service):
    worker = service.start_worker()
    batch = service.submit(quick_pairs(12))
    wait_for(lambda: service.query("SELECT 1 FROM verdicts"))
    copy = service.folder / "it's a copy.db"
    assert assay("backup", copy, "--db", service.database).returncode == 0
    again = assay("backup", copy, "--db", service.database)
    assert (again.returncode, "exists already" in again.stderr) == (2, True)
    service.coordinator.kill()

    service.database = copy
    assert service.query("SELECT count(*) > 0 FROM verdicts") == [(1,)]
    service.start_coordinator()

    assert [v["id"] for v in service.results(batch, "--wait")[1]] == list(quick_pairs(12))
    assert service.query("PRAGMA integrity_check") == [("ok",)]
    assert worker.process.poll() is None


def test_pruning_removes_only_what_is_finished_and_old(service):
    def finished_batch():
        batch = service.submit(quick_pairs(2))
        service.run("cancel", batch)
        return batch

    unfinished, first = service.submit(quick_pairs(1)), finished_batch()
    assert "0 batches" in service.run("prune", "--older-than", 1).stdout
    assert service.run("prune", "--older-than", "nan").returncode == 2
    assert service.run("prune", "--older-than", 0).stdout == "Removed 1 batch with 2 kernels.\n"
    assert service.run("results", first).returncode == 2

    finished_batch()
    assert "in use" in assay("prune", "--db", service.database, "--older-than", 0).stderr
    service.coordinator.interrupt()
    assert "1 batch" in assay("prune", "--db", service.database, "--older-than", 0).stdout

    service.start_coordinator()
    finished_batch()
    service.coordinator.interrupt()
    service.start_coordinator("--keep-days", 1e-6)
    wait_for(lambda: service.query("SELECT name FROM batches") == [(unfinished,)])


def test_there_is_a_stored_database_of_each_schema_version(service):
    [(newest,)] = service.query("PRAGMA user_version")
    assert {path.stem for path in STORED_DATABASES} == {f"version-{n + 1}" for n in range(newest)}


@pytest.mark.parametrize("stored", STORED_DATABASES, ids=lambda path: path.stem)
def test_a_stored_database_opens_whole_and_its_work_is_finished(unstarted, stored):
    """Each holds a finished batch, and one with a job that is leased and one that is queued."""
    service = unstarted
    shutil.copy(stored, service.database)
    names = dict(service.query("SELECT client_key, name FROM batches"))
    before = service.folder / "before.jsonl"
    assay("results", names["finished"], "--db", service.database, "--json", before)
    assert [verdict["outcome"] for verdict in read_lines(before)] == ["pass", "fail"]
    assert service.database.read_bytes() == stored.read_bytes()
    first = sqlite3.connect(f"file:{min(STORED_DATABASES)}?immutable=1", uri=True)
    with contextlib.closing(first):
        pairs = first.execute(
            "SELECT kernel_id, t.code, k.code FROM jobs JOIN sources t ON t.id = reference "
            "JOIN sources k ON k.id = candidate WHERE batch = 1 ORDER BY position"
        ).fetchall()

    service.start_coordinator()
    service.start_worker()

    assert service.results(names["finished"]) == (1, read_lines(before))
    resent = {id_: pair for id_, *pair in pairs}
    assert service.submit(resent, "--seed", 1, "--key", "finished") == names["finished"]
    verdicts = service.results(names["unfinished"], "--wait")[1]
    assert [(v["id"], v["outcome"], v["attempts"]) for v in verdicts] == [
        ("leased", "pass", 2),
        ("queued", "pass", 1),
    ]
    assert verdicts[0]["policy"]["refusals_bind"]
    assert service.query("PRAGMA integrity_check") == [("ok",)]


def test_a_device_that_fails_its_self_test_is_shown_and_takes_no_job_until_it_passes(service):
    def trouble():
        return service.status()["workers"][0]["devices"][0]["trouble"]

    worker = service.start_worker()
    worker.says("1 slots on cpu")
    [folder] = service.folder.glob("assay-*")
    hidden = folder.rename(service.folder / "hidden")  # No sandbox can be built now.
    batch = service.submit({"right": (task(), RIGHT)})

    worker.says("out of service")
    assert "making a folder" in wait_for(trouble)
    assert "OUT OF SERVICE" in service.run("status").stdout
    wait_for(lambda: service.metrics()['assay_devices{state="out_of_service"}'] == 1)
    wait_for(lambda: service.status()["queued"] == 1)

    hidden.rename(folder)
    status, [verdict] = service.results(batch, "--wait")
    assert (status, verdict["attempts"], trouble()) == (0, 2, "")


def on_a_disk_of(size, folder):
    """A prefix for a command that finds a file system of that size in `folder`."""
    folder.mkdir()
    mount = f'mount -t tmpfs -o size={size} none "$0" && exec "$@"'
    prefix = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", mount, folder)
    if assay("--version", prefix=prefix).returncode != 0:
        pytest.skip("this host does not let a test mount a file system")
    return prefix


def test_a_batch_that_would_fill_the_disk_is_refused_and_the_others_go_on(unstarted):
    service = unstarted
    service.database = service.folder / "disk/assay.db"
    service.prefix = on_a_disk_of("24m", service.database.parent)
    service.start_coordinator()
    service.prefix = ()
    earlier = service.submit(quick_pairs(2))

    refused = service.try_submit(quick_pairs(300, padding=100_000))

    assert (refused.returncode, "is full" in refused.stderr) == (3, True)
    later = service.submit(quick_pairs(2))
    service.start_worker()
    for batch in (earlier, later):
        assert [v["outcome"] for v in service.results(batch, "--wait")[1]] == ["fail"] * 2


def test_a_private_audit_whose_verdicts_fill_the_disk_ends_and_says_why(tmp_path):
    prefix = on_a_disk_of("800k", tmp_path / "disk")
    batch = write_batch(tmp_path / "batch.jsonl", quick_pairs(60))
    flags = ("--db", tmp_path / "disk/assay.db", "--device", "cpu", *PYTHON_FLAGS)
    run = assay("audit", batch, *flags, prefix=prefix)
    assert (run.returncode, "is full or cannot be written" in run.stderr) == (3, True), run.stderr


@pytest.mark.parametrize("device", DEVICES)
def test_the_doctor_runs_real_kernels(device):
    run = assay("doctor", "--device", device, *PYTHON_FLAGS)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "A right Triton kernel: pass" in run.stdout
    assert "A wrong Triton kernel: fail" in run.stdout
    assert ("A right CUDA kernel: pass" in run.stdout) == (device == "cuda")


def test_the_doctor_says_what_to_fix(tmp_path):
    run = assay("doctor", "--python", "/bin/false", "--server", f"unix:{tmp_path}/absent")
    assert run.returncode == 1
    assert run.stdout.count("FAILED") == 2
    assert "--python" in run.stdout
    assert "check that it runs" in run.stdout
