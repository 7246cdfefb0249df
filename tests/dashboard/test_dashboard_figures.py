"""The dashboard's figures are those of `assay report` and `assay diff`."""

import json
import operator
import random
import re
import shutil
import urllib.error

import pytest

from harness import ROOT
from scripted import CHECKS, Scripted, evidence, halted


def random_night(seed, count=150):
    draw = random.Random(seed)

    def verdict():
        if draw.random() < 0.1:
            early = halted(draw.choice(["fail", "inconclusive", "task_defect"]))
            return early | draw.choice([{}, evidence("CMP-01")])
        failed = [check for check in CHECKS if draw.random() < 0.15]
        return evidence(*failed, loose=draw.random() < 0.8, tolerance_free=draw.random() < 0.5)

    return {f"k{n}": verdict() for n in draw.sample(range(count + 20), count)}


def assert_as_reported(scripted, batch):
    report = json.loads(scripted.service.run("report", batch, "--format", "json").stdout)
    counts = scripted.data("batch", batch=batch)["batch"]["counts"]
    accepted = report["loose_test"]["accepted"]["fail"]
    assert counts["outcomes"] == {name: n for name, n in report["outcomes"].items() if n}
    assert (counts["missed"], counts["loose_accepted"]) == (accepted["count"], accepted["of"])
    without_tolerance = report["violations"]["all_checks"]["judged"]["tolerance_free"]
    assert counts["tolerance_free"] == without_tolerance["count"]
    figures = operator.itemgetter("count", "of", "low", "high")
    rates = {check["id"]: check["rate"]["judged"] for check in report["checks"]}
    expected = {id_: figures(rate) for id_, rate in rates.items() if rate["of"]}
    assert {check["id"]: figures(check) for check in counts["checks"]} == expected != {}
    page = scripted.service.run("report", batch, "--format", "html").stdout
    saved = json.loads(re.search('id="saved">(.*?)</script>', page)[1])
    assert saved["batch"]["batch"]["counts"] == counts


def assert_as_diffed(scripted, old, new):
    for by, flags in ("", []), ("rates", ["--rates"]):
        run = scripted.service.run("diff", old, new, "--format", "json", *flags)
        expected = json.loads(run.stdout)
        shown = scripted.data("difference", old=old, new=new, by=by)
        assert {name: shown[name] for name in expected} == expected


def test_a_batch_has_the_reports_figures_as_it_grows_and_when_it_is_cancelled(scripted):
    night = random_night(1)
    batch = scripted.submit(night)
    for _ in range(2):
        scripted.judge(night, 70)
        assert_as_reported(scripted, batch)
    scripted.service.run("cancel", batch)
    assert_as_reported(scripted, batch)
    pages = [scripted.data("batch", batch=batch, offset=n)["grid"]["rows"] for n in (0, 50, 100)]
    assert [row["id"] for page in pages for row in page] == list(night)
    for hours in (1, 24, 168):
        assert sum(scripted.data("overview", hours=hours)["throughput"]["counts"]) == 140


@pytest.mark.parametrize(
    "stored", sorted(ROOT.glob("tests/data/databases/*.db")), ids=lambda path: path.stem
)
def test_verdicts_of_earlier_releases_are_counted(unstarted, stored):
    shutil.copy(stored, unstarted.database)
    unstarted.start_coordinator()
    [(batch,)] = unstarted.query("SELECT name FROM batches WHERE client_key = 'finished'")
    with Scripted(unstarted) as scripted:
        assert_as_reported(scripted, batch)
        assert sum(scripted.data("overview", hours=10**6)["throughput"]["counts"]) == 2
        grid = scripted.data("batch", batch=batch, show="fail", q="Drops")["grid"]
        assert [row["id"] for row in grid["rows"]] == ["drops-nan"]
        assert_as_diffed(scripted, batch, batch)
        kernel = scripted.data("kernel", batch=batch, id="drops-nan")
        assert kernel["replay"] == f"assay replay {batch} drops-nan --db {unstarted.database}"


def test_a_replay_is_sent_to_the_service_only_if_it_has_a_worker(unstarted):
    shutil.copy(ROOT / "tests/data/databases/version-3.db", unstarted.database)
    unstarted.start_coordinator()
    # Now with its port named, which the pages' commands can then give.
    unstarted.coordinator.interrupt()
    unstarted.start_coordinator()
    [(batch,)] = unstarted.query("SELECT name FROM batches WHERE client_key = 'finished'")
    with Scripted(unstarted) as scripted:

        def offered():
            return scripted.data("kernel", batch=batch, id="drops-nan")["replay"].split()[-2:]

        assert offered() == ["--db", str(unstarted.database)]
        by_hand = unstarted.start("replay", batch, "drops-nan", "--server", unstarted.address)
        by_hand.says("The replay waits, since no worker")
        scripted.call("Heartbeat", worker="scripted")
        assert offered() == ["--server", unstarted.address]


def test_a_comparison_is_that_of_assay_diff(scripted):
    nights = [dict.fromkeys(random_night(2, 60), evidence()), random_night(3, 60)]
    clean, first, second = (scripted.batch(one) for one in (*nights, random_night(4, 60)))
    for old, new in (clean, first), (first, second):
        assert_as_diffed(scripted, old, new)


def test_bad_parameters_are_refused_with_their_cause(scripted):
    batch = scripted.submit("a")
    for view, parameters, status, cause in [
        ("batch", {"batch": batch, "offset": "-1"}, 400, "whole number"),
        ("batch", {"batch": batch, "show": "all"}, 400, "must be an outcome"),
        ("batch", {"batch": b"\xff"}, 404, "no such batch"),
        ("overview", {"hours": "1e99"}, 400, "whole number"),
        ("difference", {"old": batch, "new": batch}, 400, "only 0 of its 1 verdicts"),
        ("nothing", {}, 404, "no such view"),
    ]:
        with pytest.raises(urllib.error.HTTPError, match=str(status)) as refusal:
            scripted.data(view, **parameters)
        assert cause in refusal.value.read().decode()


def test_a_pruned_batch_is_not_served_from_memory(scripted):
    batch = scripted.batch({"a": evidence()})
    assert scripted.data("batch", batch=batch)["grid"]["matches"] == 1
    scripted.service.run("prune", "--older-than", 0)
    with pytest.raises(urllib.error.HTTPError, match="404"):
        scripted.data("batch", batch=batch)
    for table in "outcome_counts", "check_counts", "outlines":
        assert scripted.service.query(f"SELECT batch FROM {table}") == []
