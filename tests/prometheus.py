"""A real Prometheus, which runs the files of deploy/prometheus against a test's service."""

import json
import re
import subprocess
import time
import urllib.parse

from harness import ROOT, wait_for
from scraping import fetch

FILES = ROOT / "deploy/prometheus"


def promtool(*arguments, **options):
    run = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr


class Prometheus:
    """`changes` maps text of prometheus.yml to what replaces it. No alert waits before it fires."""

    def __init__(self, folder, changes):
        self.config, rules = folder / "prometheus.yml", folder / "alerts.yml"
        rules.write_text(re.sub(r"(?m)^ +for: .*\n", "", (FILES / "alerts.yml").read_text()))
        config = (FILES / "prometheus.yml").read_text()
        for old, new in (changes | {"/etc/prometheus/alerts.yml": rules, "15s": "1s"}).items():
            assert old in config
            config = config.replace(old, str(new))
        self.config.write_text(config)
        self.moment = None
        self.log = folder / "prometheus.log"
        flags = [f"--config.file={self.config}", f"--storage.tsdb.path={folder / 'series'}"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["prometheus", *flags, "--web.listen-address=127.0.0.1:0"], stderr=log
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _says(self, pattern):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(pattern, self.log.read_text())

    def ask(self, path, **parameters):
        wait_for(lambda: self._says("ready to receive web requests"))
        address = wait_for(lambda: self._says(r'"Listening on".* address=(\S+)'))[1]
        url = f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        status, text = fetch(url)
        assert status == 200, f"{parameters}: {text}"
        return json.loads(text)["data"]

    def stop_the_clock_when(self, *conditions):
        """Later queries are about that moment, so that a scrape lost to load cannot change them."""

        def hold():
            self.moment = time.time() - 3  # No scrape that old is still under way.
            return all(map(self.series, conditions))

        wait_for(hold)

    def series(self, query):
        return self.ask("query", query=query, time=self.moment)["result"]

    def values(self, query):
        return [float(series["value"][1]) for series in self.series(query)]
