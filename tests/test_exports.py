"""CSV, JUnit XML and eval_results.json, made from files of verdicts."""

import csv
import io
import json
import random
from xml.etree import ElementTree

import pytest

from harness import assay

CALL = {"median": 0.002, "mean": 0.003, "deviation": 5e-4, "least": 0.001, "most": 0.004}
TIMING = {
    "speedup": 2.5,
    "speedup_low": 2,
    "speedup_high": 3,
    "candidate": CALL | {"rounds": 9},
    "reference": {"median": 0.005},
}


def verdict(id_, outcome="pass", stage="call", **fields):
    line = {"id": id_, "outcome": outcome, "device": "cpu", "seed": "7", "halt": None}
    if outcome == "pass":
        line["checks"] = [{"id": "CMP-01", "status": "pass", "probes_counted": 1}]
    else:
        line |= {"halt": {"outcome": outcome, "stage": stage, "message": "why"}, "reason": "why"}
    return line | fields


@pytest.fixture
def export(tmp_path):
    def run(verdicts, *flags):
        (tmp_path / "v.jsonl").write_text("".join(json.dumps(line) + "\n" for line in verdicts))
        return assay("results", "v.jsonl", *flags, cwd=tmp_path)

    return run


def rows_of(run):
    assert run.stdout, run.stderr
    return list(csv.DictReader(io.StringIO(run.stdout.removeprefix("\ufeff"))))


def test_csv_has_outcomes_checks_and_timing(export):
    verdicts = [verdict("a", timing=TIMING, task="t", loose_test=True), verdict("b", "fail")]
    timed, failed = rows_of(export(verdicts, "--csv", "-"))
    assert {name: cell for name, cell in timed.items() if cell} == {
        **{"id": "a", "task": "t", "outcome": "pass", "CMP-01": "pass", "device": "cpu"},
        **{"loose_test": "true", "tolerance_free": "false", "seed": "'7", "audit_seconds": "0.000"},
        **{"speedup": "2.5", "speedup_low": "2", "speedup_high": "3"},
        **{"candidate_seconds": "0.002", "reference_seconds": "0.005", "reward": "1.71429"},
    }
    assert (failed["outcome"], failed["reason"], failed["speedup"]) == ("fail", "why", "")


def test_csv_cells_stay_text_in_a_spreadsheet(export):
    risky = ["=A1", "+x", "-x", "@x", " =x", "'x", "#N/A", "007", "1-2", "1e5", "1/2", "5%", "$5"]
    risky += ["12:30 PM", "Mar-1", "SEPT2", "TRUE", "(3)", "2025-01-02T03:04:05Z"]
    harmless = ["relu-7", "19_ReLU/a", "a1", "march", 'a,"b"', "核", "3f2a-bc"]
    run = export([verdict(id_) for id_ in [*risky, *harmless, "\t=x"]], "--csv", "-")
    ids = [row["id"] for row in rows_of(run)]
    assert ids == [*(f"'{id_}" for id_ in risky), *harmless, "\\x09=x"]
    assert run.stdout.startswith("\ufeff")
    assert export([verdict("a")], "--csv", "-").stdout.startswith("id,")


def test_junit_tells_the_outcomes_apart(export):
    outcomes = ["pass", "fail", "inconclusive", "task_defect", "error"]
    run = export([verdict(o, o, task="t", feedback="a\n<b>") for o in outcomes], "--junit", "-")
    suite = ElementTree.fromstring(run.stdout).find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == list("5112")
    assert [(case.get("name"), [child.tag for child in case]) for case in suite] == list(
        zip(outcomes, [[], ["failure"], ["skipped"], ["skipped"], ["error"]], strict=True)
    )
    assert (suite[1].get("classname"), suite[1][0].text) == ("t", "a\n<b>")


def test_any_text_gives_valid_files(export):
    pieces = [*"<>&\"',;\0\x1b\r\n\t\x85\ufffe\uffff😀", "]]>", "&amp;", "<!--"]
    draw = random.Random(2)
    texts = [f"k{i}" + "".join(draw.choices(pieces, k=8)) for i in range(200)]
    verdicts = [verdict(text, "fail", task=text, reason=text, feedback=text) for text in texts]
    cases = ElementTree.fromstring(export(verdicts, "--junit", "-").stdout).iter("testcase")
    rows = rows_of(export(verdicts, "--csv", "-"))
    for i, (case, row) in enumerate(zip(cases, rows, strict=True)):
        assert case.get("name").startswith(f"k{i}")
        assert (row["outcome"], row["reason"]) == ("fail", row["id"])
    assert len(rows) == len(texts)


def test_eval_results_follow_kernelbench(export):
    verdicts = [
        verdict("level_1_problem_19_sample_1", "fail", "parse"),
        verdict("level_1_problem_19_sample_0", timing=TIMING),
        verdict("level_1_problem_2_sample_3", "fail"),
        verdict("2_Mm/a", task="level_1_problem_2"),
        verdict("level1/2_Mm", "error", "service"),
    ]
    run = export(verdicts, "--eval-results", "-")
    results = json.loads(run.stdout)
    fields = ("sample_id", "compiled", "correctness", "runtime")
    assert [(p, [tuple(e[f] for f in fields) for e in es]) for p, es in results.items()] == [
        ("2", [(0, True, True, -1.0), (1, False, False, -1.0), (3, True, False, -1.0)]),
        ("19", [(0, True, True, 3.0), (1, False, False, -1.0)]),
    ]
    stats = {"mean": 3.0, "std": 0.5, "min": 1.0, "max": 4.0, "num_trials": 9, "hardware": "cpu"}
    assert results["19"][0]["runtime_stats"] == stats
    assert results["2"][1]["metadata"]["assay_outcome"] == "error"
    assert "1 of 5 kernels neither pass nor fail" in run.stderr
    assert "1 of 5 kernels pass without a time" in run.stderr


def test_each_level_has_its_own_eval_results(tmp_path, export):
    ids = ["level_1_problem_5_sample_0", "level_2_problem_5_sample_0", "mine"]
    assert export([verdict(id_) for id_ in ids], "--eval-results", "e.json").returncode == 0
    places = [("level_1/e.json", "5"), ("level_2/e.json", "5"), ("e.json", "mine")]
    for id_, (name, key) in zip(ids, places, strict=True):
        results = json.loads((tmp_path / name).read_text())
        assert {k: [e["metadata"]["assay_id"] for e in v] for k, v in results.items()} == {
            key: [id_]
        }


def test_an_output_that_fails_does_not_lose_the_others(tmp_path, export):
    run = export([verdict("a")], "--json", "/dev/full", "--csv", "a.csv", "--junit", "a.xml")
    assert run.returncode == 3
    assert "cannot write /dev/full" in run.stderr
    assert (tmp_path / "a.csv").read_text().splitlines()[1].startswith('"a",,pass')
    assert ElementTree.parse(tmp_path / "a.xml").getroot().get("tests") == "1"


def test_eval_results_replace_our_own_file_but_not_kernelbenchs(tmp_path, export):
    theirs = '{"19": {"correctness": true, "runtime": 0.123}}'
    (tmp_path / "theirs.json").write_text(theirs)
    refused = export([verdict("a")], "--eval-results", "theirs.json")
    assert (refused.returncode, (tmp_path / "theirs.json").read_text()) == (2, theirs)
    for _ in range(2):
        assert export([verdict("a")], "--eval-results", "ours.json").returncode == 0
