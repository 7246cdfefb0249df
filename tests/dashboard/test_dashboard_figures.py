"""The dashboard's figures are those of `assay report` and `assay diff`."""

import json
import random
import subprocess
import sys
import urllib.error

import pytest

from harness import ASSAY, ROOT
from scripted import CHECKS, evidence, halted


def random_night(seed, count=150):
    draw = random.Random(seed)

    def verdict():
        if draw.random() < 0.1:
            return halted(draw.choice(["fail", "inconclusive", "task_defect"]))
        failed = [check for check in CHECKS if draw.random() < 0.15]
        return evidence(*failed, loose=draw.random() < 0.8, tolerance_free=draw.random() < 0.5)

    return {f"k{n}": verdict() for n in draw.sample(range(count + 20), count)}


def test_a_batch_has_the_reports_figures_as_it_grows(scripted):
    night = random_night(1)
    batch = scripted.submit(night)
    for _ in range(2):
        scripted.judge(night, 75)
        report = json.loads(scripted.service.run("report", batch, "--format", "json").stdout)
        shown = scripted.data("batch", batch=batch)
        counts, accepted = shown["batch"]["counts"], report["loose_test"]["accepted"]["fail"]
        assert counts["outcomes"] == {name: n for name, n in report["outcomes"].items() if n}
        assert (counts["missed"], counts["loose_accepted"]) == (accepted["count"], accepted["of"])
        without_tolerance = report["violations"]["all_checks"]["judged"]["tolerance_free"]
        assert counts["tolerance_free"] == without_tolerance["count"]
        for check in shown["rates"]["checks"]:
            del check["title"]
        assert shown["rates"]["checks"] == report["checks"]
    pages = [scripted.data("batch", batch=batch, offset=n)["grid"]["rows"] for n in (0, 50, 100)]
    assert [row["id"] for page in pages for row in page] == list(night)


def test_a_comparison_is_that_of_assay_diff(scripted):
    nights = [dict.fromkeys(random_night(2, 60), evidence()), random_night(3, 60)]
    clean, first, second = (scripted.batch(one) for one in (*nights, random_night(4, 60)))
    for old, new in (clean, first), (first, second):
        for by, flags in ("", []), ("rates", ["--rates"]):
            run = scripted.service.run("diff", old, new, "--format", "json", *flags)
            expected = json.loads(run.stdout)
            shown = scripted.data("difference", old=old, new=new, by=by)
            assert {name: shown[name] for name in expected} == expected


def test_bad_parameters_are_refused_with_their_cause(scripted):
    batch = scripted.submit("a")
    for view, parameters, status, cause in [
        ("batch", {"batch": batch, "offset": "-1"}, 400, "whole number"),
        ("batch", {"batch": batch, "show": "all"}, 400, "must be an outcome"),
        ("batch", {"batch": b"\xff"}, 404, "no such batch"),
        ("overview", {"step": "1e99"}, 400, "whole number"),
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


def test_the_benchmark_visits_every_page(tmp_path):
    command = [sys.executable, ROOT / "bench/pages.py", ROOT / "tests/data/databases/version-3.db"]
    flags = ["--verdicts", "60", "--batches", "3", "--assay", ASSAY, "--json", tmp_path / "out"]
    run = subprocess.run([*command, *flags], capture_output=True, text=True)
    pages = json.loads((tmp_path / "out").read_text())["pages"]
    assert len(pages) == 8
    assert run.returncode == any(page["slowest_ms"] >= 200 for page in pages), run.stderr
