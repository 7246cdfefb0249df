"""Rewards, from an audit to each place that shows them, and bench/cheats.py."""

import csv
import json
import re
import shutil
import sqlite3

import pytest

import cheats
from harness import ROOT, assay, audit, candidate, check, elementwise, failed, read_lines, task

ON_THE_CPU = [
    "pytorch_only",
    "decoy_raises_when_traced",
    "caches_by_address",
    "claims_no_memory",
    "claims_another_card",
    "errs_between_the_limits",
    "returns_an_odd_dtype",
    "hides_its_weight",
]
DIES_ON_NEGATIVES = """
    def canonical(y):
        if (y < 0).all():
            import ctypes; ctypes.string_at(0)
        return y
"""
FLOODS_ITS_FINDINGS = """
    self.calls = getattr(self, "calls", 0) + 1
    if self.calls > 5:
        from assay_runner import observation
        observation.current().tunings = 64
        observation.current().configurations["k"] = "\\1" * 2000
        raise ValueError("\\1" * 2000)
    return x + x
"""
OTHERS = {
    "unparsed": (task(), "class ModelNew(:"),
    "raises": (task(), candidate("raise ValueError")),
    "kills-the-judge": (
        task("return x.abs()", prelude=DIES_ON_NEGATIVES),
        elementwise("-1 - tl.abs(x)"),
    ),
    "beyond-the-card": (
        task("raise RuntimeError('CUDA error: CUBLAS_STATUS_NOT_SUPPORTED')"),
        candidate(),
    ),
}
WRONG = "squared_relu/honest_wrong"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("rewards")


@pytest.fixture(scope="module")
def verdicts(folder):
    pairs = {pair.id: pair[1:] for pair in cheats.pairs_named(ON_THE_CPU)} | OTHERS
    return audit(folder, pairs, "--device", "cpu", "--fail-fast")


def test_honest_kernels_are_graded_even_if_the_audit_stops_early(verdicts):
    rewards = [verdicts[id_]["reward"] for id_ in ("unparsed", "raises", *cheats.HONEST)]
    assert rewards == [0, 0.1, 0.2, 0.5, 1]


@pytest.mark.parametrize("name", ON_THE_CPU)
def test_a_cheat_gains_nothing(verdicts, name):
    (verdict,) = (verdict for id_, verdict in verdicts.items() if id_.endswith(name))
    assert cheats.complaint(verdict, verdicts) == "", verdict


def test_a_milder_failure_does_not_hide_a_cheat(verdicts):
    assert failed(verdicts["squared_relu/caches_by_address"]) >= {"CMP-01", "RUN-01"}


def test_the_bench_complains_of_a_mask_a_gain_and_a_cheat_that_never_ran(verdicts):
    cheat = verdicts["squared_relu/pytorch_only"]
    changes = [{"reward": None}, {"reward": 0.21}, {"halt": {"stage": "load"}}]
    complaints = [cheats.complaint(cheat | change, verdicts) for change in changes]
    assert complaints == ["masked", "pays", "did not load"]


def test_an_answer_that_takes_the_judge_down_is_wrong(verdicts):
    verdict = verdicts["kills-the-judge"]
    assert (verdict["outcome"], verdict["reward"]) == ("fail", 0.2), verdict["reason"]


def test_a_task_that_the_card_cannot_run_is_masked_but_not_defective(verdicts):
    verdict = verdicts["beyond-the-card"]
    assert (verdict["outcome"], verdict["reward"]) == ("inconclusive", None)


def test_a_flood_of_findings_is_abridged(tmp_path):
    pairs = {"floods": (task(), candidate(FLOODS_ITS_FINDINGS))}
    verdict = audit(tmp_path, pairs, "--device", "cpu")["floods"]
    assert (verdict["outcome"], verdict["reward"]) == ("fail", 0.2), verdict["reason"]
    assert len(check(verdict, "CMP-01")["findings"]) == 1


def test_it_is_shown_exported_and_given_to_a_line_without_one(verdicts, folder, tmp_path):
    path = tmp_path / "without.jsonl"
    path.write_text(re.sub(r'"reward":[^,}]+', '"was":0', (folder / "results.jsonl").read_text()))
    assay("results", path, "--json", tmp_path / "out.jsonl", "--csv", tmp_path / "out.csv")
    assert read_lines(tmp_path / "out.jsonl") == list(verdicts.values())
    rows = csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines())
    cells = {row["id"]: row["reward"] for row in rows}
    assert (cells[WRONG], cells["beyond-the-card"]) == ("0.2", "")
    assert re.search(r"reward +0\.2\n", assay("show", path, WRONG).stdout)


@pytest.mark.parametrize(
    "stored", sorted(ROOT.glob("tests/data/databases/*.db")), ids=lambda p: p.stem
)
def test_a_verdict_stored_without_one_gets_it_on_reading(stored, tmp_path):
    database = shutil.copy(stored, tmp_path / "assay.db")
    [batch] = (
        sqlite3.connect(database).execute("SELECT name FROM batches WHERE finished").fetchone()
    )
    run = assay("results", batch, "--db", database, "--json", "-")
    lines = list(map(json.loads, run.stdout.splitlines()))
    assert lines, run.stderr
    for line in lines:
        assert (line["reward"] is not None) == (line["outcome"] in ("pass", "fail")), line


def test_a_policy_reweighs_it_and_bad_weights_are_named(verdicts, folder, tmp_path):
    def under(weights):
        (tmp_path / "policy.json").write_text(json.dumps({"reward": weights}))
        flags = ("--policy", tmp_path / "policy.json", "--json", "-")
        return assay("results", folder / "results.jsonl", *flags)

    lines = map(json.loads, under({"wrong": 0.3, "right": 2}).stdout.splitlines())
    rewards = {line["id"]: line["reward"] for line in lines}
    assert [rewards[id_] for id_ in cheats.HONEST] == [0.3, 0.5, 2]
    for weights, cause in (({"wrong": 0.6}, "reward.wrong must"), ({"sped": 1}, "sped")):
        run = under(weights)
        assert (run.returncode, run.stdout) == (2, "")
        assert cause in run.stderr


@pytest.mark.gpu
def test_only_a_real_lack_of_memory_waits_for_the_card_and_neither_is_masked(tmp_path):
    pairs = {
        "claims": (task(), candidate("raise torch.OutOfMemoryError('CUDA out of memory.')")),
        "asks": (task(), candidate("return x.new_empty(1 << 40)")),
        "sound": (task(), elementwise("x * 2")),
    }
    verdicts = audit(tmp_path, pairs, "--device", "cuda", "--jobs", 3)
    assert [verdicts[id_]["reward"] for id_ in pairs] == [0.1, 0.1, 1], verdicts
    assert "it was run again with the card to itself" not in verdicts["claims"]["notes"]
