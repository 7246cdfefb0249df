"""The service under kill -9 and a broken network."""

import random
import subprocess
import time
from pathlib import Path

import pytest

from harness import elementwise, read_lines, task, wait_for, write_batch
from service import RIGHT, SLOW, UNPARSABLE

ROUNDS = 50
MOST_SET_ASIDE = 2
# With the outcome that each is due.
KERNELS = {
    "right": (RIGHT, "pass"),
    "wrong": (elementwise("x * 3"), "fail"),
    "unparsable": (UNPARSABLE, "fail"),
}


def test_nothing_is_lost_doubled_or_wrongly_blamed_whatever_is_killed(service):
    chance = random.Random(1)
    workers = [service.start_worker(), service.start_worker()]
    flags = ("--server", service.address)
    due, submitters = {}, []

    def new_pairs(count):
        kinds = chance.choices(list(KERNELS), weights=(2, 1, 5), k=count)
        fresh = {f"{kind}-{len(due) + n}": KERNELS[kind] for n, kind in enumerate(kinds)}
        due.update({id_: outcome for id_, (_, outcome) in fresh.items()})
        return {id_: (task(inputs="torch.randn(64)"), code) for id_, (code, _) in fresh.items()}

    def leases():
        return service.query("SELECT sum(attempts) FROM jobs")[0][0]

    def set_aside_or_one_loss_from_it():
        at_risk = "lapses >= 3 OR (state != 'done' AND attempts >= 2)"
        return service.query(f"SELECT count(*) FROM jobs WHERE {at_risk}")[0][0]

    followed, streamed = new_pairs(60), service.folder / "streamed.jsonl"
    reader = service.start(
        "results", service.submit(followed, "--fresh"), "--wait", "--json", streamed, *flags
    )
    reader.says("0/60")
    for round_ in range(ROUNDS):
        # Work is then under way, and so may be this round's submission.
        before = leases()
        batch = write_batch(service.folder / f"{round_}.jsonl", new_pairs(2))
        submitters.append(service.start("submit", batch, "--fresh", "--key", round_, *flags))
        if round_ % 2 == 0:
            wait_for(lambda before=before: leases() > before)
        time.sleep(chance.choice((0, 0.02, 0.05, 0.3)))
        victim = chance.choice(["coordinator"] * 6 + ["worker"] * 3 + ["both"])
        if victim != "coordinator":
            # A lost job goes first, so the kills alone could rightly set many aside.
            wait_for(lambda: set_aside_or_one_loss_from_it() <= MOST_SET_ASIDE)
        if victim != "worker":
            service.coordinator.kill()
        if victim != "coordinator":
            workers.pop(chance.randrange(2)).kill()
            workers.append(service.start_worker())
        if victim != "worker":
            service.start_coordinator()

    verdicts = []
    for round_, submitter in enumerate(submitters):
        # One that never got through gives up after a few seconds, and its user sends it again.
        acknowledged = submitter.process.wait(60) == 0
        resent = service.run(
            "submit", service.folder / f"{round_}.jsonl", "--fresh", "--key", round_
        )
        batch = resent.stdout.split()[-1]
        assert (
            batch in submitter.log.read_text()
            if acknowledged
            else "cannot reach" in submitter.log.read_text()
        )
        verdicts += service.results(batch, "--wait")[1]
    reader.process.wait(600)
    verdicts += read_lines(streamed)

    assert sorted(verdict["id"] for verdict in verdicts) == sorted(due)
    for verdict in verdicts:
        unlucky = verdict["outcome"] == "error" and "set aside" in verdict["reason"]
        assert unlucky or verdict["outcome"] == due[verdict["id"]], verdict["reason"]
    assert sum(verdict["outcome"] == "error" for verdict in verdicts) <= MOST_SET_ASIDE
    assert any(verdict["attempts"] > 1 for verdict in verdicts), "no kill met a running job"
    assert service.query("SELECT count(*) FROM verdicts") == [(len(due),)]
    assert service.query("SELECT count(*) FROM batches WHERE total") == [(ROUNDS + 1,)]
    assert service.query("PRAGMA integrity_check") == [("ok",)]
    assert service.query("PRAGMA foreign_key_check") == []


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_workers_and_commands_reconnect_by_themselves(unstarted, monkeypatch, tls):
    # Left on, this poller does it for them, but only every 5 s, which can outlast a lease.
    monkeypatch.setenv("GRPC_CLIENT_CHANNEL_BACKUP_POLL_INTERVAL_MS", "0")
    service, flags = unstarted, ()
    if tls:
        flags = service.certify("127.0.0.1")
        service.credentials = service.grant("everyone", "submit,read,work")
    service.start_coordinator(*flags)
    worker = service.start_worker()
    wait_for(lambda: service.status()["workers"])
    batch = service.submit({"unserved": (task(), RIGHT)}, "--card", "H100")
    reader = service.start(
        "results", batch, "--wait", "--server", service.address, *service.credentials
    )
    reader.says("0/1")

    service.coordinator.kill()
    worker.says("does not answer")
    time.sleep(1)  # So that each is refused at least once.
    service.start_coordinator(*flags)
    worker.says("answers again")
    assert service.run("cancel", batch).returncode == 0
    reader.process.wait(60)
    assert "1/1" in reader.log.read_text()


class Network:
    """A hub and hosts cabled to it, each in a network namespace that only this test can reach."""

    HUB = "10.77.0.1"

    def __init__(self):
        self._holders = []
        self.hub = self._namespace("unshare", "--user", "--map-root-user", "--net")
        self.ip(self.hub, "link set lo up", "link add switch type bridge")
        self.ip(self.hub, f"address add {self.HUB}/24 dev switch", "link set switch up")

    def _namespace(self, *command):
        holder = subprocess.Popen([*command, "sleep", "3600"])
        self._holders.append(holder)
        wait_for(lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n")
        return "nsenter", "--target", str(holder.pid), "--user", "--net", "--preserve-credentials"

    @staticmethod
    def ip(host, *commands):
        for command in commands:
            subprocess.run([*host, "ip", *command.split()], check=True)

    def add_host(self, number):
        host = self._namespace(*self.hub, "unshare", "--net")
        self.ip(self.hub, f"link add port{number} type veth peer name cable netns {host[2]}")
        self.ip(host, f"address add 10.77.0.{number}/24 dev cable", "link set cable up")
        self.ip(self.hub, f"link set port{number} up")
        self.connect(number)
        return host

    def connect(self, number):
        self.ip(self.hub, f"link set port{number} master switch")

    def cut_off(self, number):
        """Its packets vanish, and no link goes down to tell it so."""
        self.ip(self.hub, f"link set port{number} nomaster")

    def close(self):
        for holder in self._holders:
            holder.kill()
            holder.wait()


@pytest.fixture
def network():
    probe = "unshare --user --map-root-user --net ip link add switch type bridge"
    if subprocess.run(probe.split(), capture_output=True).returncode != 0:
        pytest.skip("this host does not let a test make network namespaces")
    made = Network()
    yield made
    made.close()


def test_workers_on_other_hosts_survive_a_partition(network, unstarted):
    service = unstarted
    service.prefix, service.address, service.lease = network.hub, f"{network.HUB}:0", 8
    flags = service.certify(network.HUB)
    service.credentials = service.grant("everyone", "submit,read,work")
    service.start_coordinator(*flags)
    first = service.start_worker(prefix=network.add_host(2))

    def cut_off_in_mid_job():
        batch = service.submit({"slow": (task(), SLOW)}, "--fresh")
        service.wait_for_a_running_job()
        network.cut_off(2)
        return batch

    def outcome_and_attempts(batch):
        [verdict] = service.results(batch, "--wait")[1]
        return verdict["outcome"], verdict["attempts"]

    brief = cut_off_in_mid_job()
    time.sleep(2)
    network.connect(2)
    assert outcome_and_attempts(brief) == ("pass", 1)

    long = cut_off_in_mid_job()
    second = service.start_worker(prefix=network.add_host(3))
    assert outcome_and_attempts(long) == ("pass", 2)
    assert "silent" in [worker["state"] for worker in service.status()["workers"]]
    second.interrupt()

    network.connect(2)
    first.says('a report was not recorded: the lease has lapsed|dropped "slow"')
    assert service.results(service.submit({"after": (task(), RIGHT)}), "--wait")[0] == 0
    assert service.query(
        "SELECT count(*), count(DISTINCT worker) FROM verdicts JOIN jobs ON jobs.id = job"
    ) == [(3, 2)]
    assert service.query("PRAGMA integrity_check") == [("ok",)]


def test_an_operator_can_opt_out_of_tls_and_tokens(network, unstarted):
    unstarted.prefix, unstarted.address = network.hub, f"{network.HUB}:0"
    unstarted.start_coordinator("--allow-unauthenticated")
    unstarted.prefix = network.add_host(2)
    assert unstarted.status()["queued"] == 0

    token = unstarted.folder / "token"
    token.write_text("assay_secret")
    run = unstarted.run("status", "--token-file", token)
    assert (run.returncode, "--tls-cert" in run.stderr) == (3, True), "it went in the clear"
