"""Results that lack verdicts say so in every format, and no command calls them green."""

import csv
import io
import json
import random
import re
import shutil
import signal
from xml.etree import ElementTree

import pytest

from harness import ROOT, assay, read_lines, task, wait_for, write_batch
from service import UNPARSABLE

CHECKS = [{"id": "CMP-01", "status": "pass", "probes_counted": 1}]


def save(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def passes(folder, ids):
    """As --json writes them."""
    plain = save(folder / "plain", ({"id": i, "outcome": "pass", "checks": CHECKS} for i in ids))
    run = assay("results", plain, "--json", "-")
    assert run.returncode == 0, run.stderr
    return [json.loads(line) for line in run.stdout.splitlines()]


def assert_says_so(source, words):
    def output(*arguments):
        run = assay(*arguments)
        assert run.returncode == 1, run.stderr
        return run.stdout

    assert f"Incomplete: {words}" in output("results", *source)
    for form in ("text", "markdown"):
        assert f"Incomplete: {words}" in output("report", *source, "--format", form)
    assert json.loads(output("report", *source, "--format", "json"))["incomplete"]
    page = output("report", *source, "--format", "html")
    saved = json.loads(re.search('id="saved">(.*?)</script>', page)[1])
    assert words in saved["batch"]["batch"]["shortfall"]
    assert ElementTree.fromstring(output("results", *source, "--junit", "-")).get("errors") != "0"
    rows = csv.DictReader(io.StringIO(output("results", *source, "--csv", "-")))
    assert list(rows)[-1]["outcome"] == "error"
    assert words in assay("results", *source, "--eval-results", "-").stderr


def test_a_file_that_is_cut_at_a_lines_end(tmp_path):
    lines = passes(tmp_path, "abc")
    full, cut = save(tmp_path / "full", lines), save(tmp_path / "cut", lines[:1])
    words = "2 of 3 kernels have no verdict in the file"
    assert_says_so([cut], words)
    [entry] = json.loads(assay("results", cut, "--eval-results", "-").stdout)["a"]
    assert entry["metadata"]["assay_incomplete"] == words
    assert words in assay("show", cut, "c").stderr
    assay("results", cut, "--json", tmp_path / "again")
    assert read_lines(tmp_path / "again") == lines[:1]
    for sides in ((full, cut), (cut, full), (cut, cut), (cut, cut, "--rates")):
        run = assay("diff", *sides, "--format", "json")
        assert (run.returncode, json.loads(run.stdout)["incomplete"]) == (1, True)
    assert assay("diff", cut, full).stdout.startswith("Incomplete results")
    assert assay("diff", full, full).returncode == assay("report", full).returncode == 0


def test_joined_and_filtered_files_count_what_each_batch_lacks(tmp_path):
    batches = [passes(tmp_path, ids) for ids in ("abc", "def", "gh")]
    draw = random.Random(1)
    for count in (8, 8, 7, 6, 5, 4, 3, 2, 1):
        lines = draw.sample([line for batch in batches for line in batch], count)
        total = sum(len(batch) for batch in batches if any(line in lines for line in batch))
        run = assay("report", save(tmp_path / "some", lines), "--format", "json")
        assert (run.returncode, json.loads(run.stdout)["kernels"]) == (total > count, total)
    on_purpose = [{k: v for k, v in line.items() if k != "part_of"} for line in batches[0][:2]]
    assert assay("results", save(tmp_path / "some", on_purpose + batches[1])).returncode == 0


@pytest.mark.parametrize("part_of", [3, {"batch": "b"}, {"batch": "b", "kernels": -1}])
def test_a_damaged_count_is_refused(tmp_path, part_of):
    run = assay("results", save(tmp_path / "v", [{"id": 1, "outcome": "pass", "part_of": part_of}]))
    assert (run.returncode, 'v:1: the field "part_of' in run.stderr) == (2, True)


def test_a_batch_that_still_runs_and_one_that_was_cancelled(service):
    batch = service.submit({id_: (task(), UNPARSABLE) for id_ in "ab"})
    source = [batch, "--server", service.address]
    assert_says_so(source, "2 of 2 kernels have no verdict yet")
    [error] = ElementTree.fromstring(assay("results", *source, "--junit", "-").stdout).iter("error")
    assert "2 of 2 kernels have no verdict" in error.get("message")
    assert service.run("diff", batch, batch).returncode == 2
    service.run("cancel", batch)
    service.results(batch)
    for stored in (source, [service.folder / "results.jsonl"]):
        assert_says_so(stored, "2 of 2 kernels were cancelled")
    assert service.run("diff", batch, batch).returncode == 1


def test_an_interrupt_cancels_only_a_batch_that_the_command_submitted(unstarted):
    service = unstarted
    shutil.copy(ROOT / "tests/data/databases/version-5.db", service.database)
    service.start_coordinator()
    pairs = write_batch(service.folder / "pairs.jsonl", {"a": (task(), UNPARSABLE)})
    [(finished,)] = service.query("SELECT name FROM batches WHERE finished = total")
    failing = service.results(finished)[1][1]["id"]

    def cancellations():
        return service.query("SELECT cancelled_at NOT NULL FROM batches WHERE total ORDER BY id")

    def is_cancelled_after(number, *command, once=None):
        before = len(cancellations())
        running = service.start(*command, "--server", service.address)
        running.says(once) if once else wait_for(lambda: len(cancellations()) > before)
        running.process.send_signal(number)
        assert running.process.wait(60) == 128 + number
        return cancellations()[-1] == (1,)

    assert is_cancelled_after(signal.SIGINT, "audit", pairs)
    assert is_cancelled_after(signal.SIGTERM, "audit", pairs)
    assert is_cancelled_after(signal.SIGINT, "gdn-check")
    assert is_cancelled_after(signal.SIGINT, "replay", finished, failing, "--output", "-")
    batch = service.submit({"a": (task(), UNPARSABLE)})
    assert not is_cancelled_after(signal.SIGINT, "results", batch, "--wait", once="0/1 kernels")
