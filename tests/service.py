"""A coordinator and its workers as separate processes."""

import contextlib
import glob
import json
import re
import socket
import sqlite3
import subprocess

import scraping
from harness import PYTHON_FLAGS, Daemon, assay, elementwise, read_lines, wait_for, write_batch

RIGHT = elementwise("x * 2")
SLOW = elementwise("x * 2", "import time; time.sleep(4)")
# The quickest verdict.
UNPARSABLE = "def ("


class Service:
    """`prefix` starts each command but the workers', and `credentials` are each client's flags."""

    def __init__(self, folder):
        self.folder = folder
        self.database = folder / "assay.db"
        self.daemons = []
        # Bound but not listening, so that nothing is given the port while a coordinator is down.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.address = "{}:{}".format(*self._reservation.getsockname())
        self.lease = 3
        self.prefix = ()
        self.credentials = ()

    def start(self, *arguments, prefix=()):
        log = self.folder / f"{len(self.daemons)}.log"
        self.daemons.append(Daemon(log, *arguments, prefix=prefix))
        return self.daemons[-1]

    def start_coordinator(self, *flags):
        self.coordinator = self.start(
            *("coordinator", "--db", self.database, "--lease", self.lease),
            *("--listen", self.address, "--http", "127.0.0.1:0", *flags),
            prefix=self.prefix,
        )
        self.address = self.coordinator.says(r"listening on (\S+)")[1]

    def start_worker(self, *credentials, prefix=()):
        flags = ("--device", "cpu", "--jobs", 1, *PYTHON_FLAGS, *(credentials or self.credentials))
        return self.start("worker", "--server", self.address, *flags, prefix=prefix)

    def run(self, *arguments):
        return assay(*arguments, "--server", self.address, *self.credentials, prefix=self.prefix)

    def try_submit(self, pairs, *flags):
        return self.run("submit", write_batch(self.folder / "batch.jsonl", pairs), *flags)

    def submit(self, pairs, *flags):
        run = self.try_submit(pairs, *flags)
        assert run.returncode == 0, run.stderr
        return run.stdout.splitlines()[-1]

    def results(self, batch, *flags):
        path = self.folder / "results.jsonl"
        path.unlink(missing_ok=True)
        return self.run("results", batch, "--json", path, *flags).returncode, read_lines(path)

    def status(self):
        return json.loads(self.run("status", "--format", "json").stdout)

    def query(self, sql):
        with contextlib.closing(sqlite3.connect(f"file:{self.database}?mode=ro", uri=True)) as db:
            return db.execute(sql).fetchall()

    def wait_for_a_running_job(self):
        wait_for(lambda: glob.glob("assay-*/*/*candidate.py", root_dir=self.folder))

    def metrics(self):
        url = self.coordinator.says(r"metrics on (\S+)")[1]
        text = scraping.read(url)
        return {name: float(value) for name, value in re.findall(r"(?m)^(assay\S+) (\S+)", text)}

    def certify(self, *addresses):
        """Makes a certificate for these IP addresses, and returns the coordinator's flags."""
        self.certificate, key = self.folder / "certificate.pem", self.folder / "key.pem"
        names = ",".join(f"IP:{address}" for address in addresses)
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        options = ["-subj", "/CN=assay", "-addext", f"subjectAltName={names}"]
        files = ["-keyout", key, "-out", self.certificate]
        subprocess.run([*command.split(), *options, *files], check=True, capture_output=True)
        return "--tls-cert", self.certificate, "--tls-key", key, "--tokens", self.folder / "tokens"

    def grant(self, name, roles, *limits):
        """Makes a token, and returns its holder's flags."""
        run = assay("token", name, "--roles", roles, "--tokens", self.folder / "tokens", *limits)
        assert run.returncode == 0, run.stderr
        (self.folder / f"{name}.token").write_text(run.stdout)
        return "--tls-ca", self.certificate, "--token-file", self.folder / f"{name}.token"

    def close(self):
        """Lets each daemon end in order, which is when a sanitizer looks for leaks."""
        self._reservation.close()
        for daemon in reversed(self.daemons):
            daemon.interrupt()
        for daemon in self.daemons:
            log = daemon.log.read_text()
            assert not re.search("Sanitizer|runtime error:", log), log
