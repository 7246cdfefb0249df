"""The benchmarks of speed on the CPU, and what they make of verdicts."""

import json
import subprocess
import sys
import textwrap

import pytest

import step
import timing
from harness import ASSAY, PYTHON_FLAGS, ROOT, candidate, task, write_batch

PEER = """
    from types import SimpleNamespace

    def run_in_subprocess(module, function, inputs, **options):
        assert (module, function) == ("lethe.verifier.audit_harness", "audit_worker")
        status = "gated" if "class ModelNew" in inputs[1] else "cand_load_fail"
        return SimpleNamespace(success=True, output={"status": status})
"""

# It accepts a kernel only if it is asked to time it.
KERNELBENCH = """
    from types import SimpleNamespace

    run_and_check_correctness = get_tolerance_for_precision = None

    def eval_kernel_against_ref(reference, candidate, measure_performance, **_):
        return SimpleNamespace(correctness=measure_performance, metadata={})
"""


def speed(*arguments, script="speed.py"):
    command = [sys.executable, ROOT / "bench" / script, "--assay", ASSAY, "--device", "cpu"]
    return subprocess.run(
        [*command, *PYTHON_FLAGS, *map(str, arguments)], capture_output=True, text=True
    )


def test_speed_runs_both_sides_on_the_same_pairs_and_measures_a_worker(tmp_path):
    peer = tmp_path / "peer/src/lethe/verifier"
    peer.mkdir(parents=True)
    (peer / "sandbox.py").write_text(textwrap.dedent(PEER))
    batch = write_batch(tmp_path / "batch.jsonl", {"a": (task(), candidate()), "b": (task(), "(")})
    run = speed(
        *("--batch", batch, "--peer", tmp_path / "peer", "--small", batch),
        *("--latency", 1, "--memory", 3, "--json", tmp_path / "result.json"),
    )
    assert run.returncode == 0, run.stderr
    result = json.loads((tmp_path / "result.json").read_text())
    (timed,) = result["batches"]
    assert timed["ours"]["outcomes"] == {"fail": 2}
    assert timed["peer"]["outcomes"] == {"gated": 1, "cand_load_fail": 1}
    assert [one["id"] for one in result["latency"]["runs"]] == ["a"]
    assert [one["jobs"] for one in result["memory"]["readings"]] == [1, 2, 3]
    assert result["memory"]["readings"][-1]["outcomes"] == {"fail": 3}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "give --batch"),
        (("--batch", ROOT / "examples", "0"), "a positive number"),
        (("--batch", ROOT / "examples", "--peer", ROOT), "not a checkout of lethe"),
    ],
)
def test_speed_names_what_is_wrong_with_its_arguments(arguments, cause):
    run = speed(*arguments)
    assert (run.returncode, cause in run.stderr) == (2, True), run.stderr


def test_groups_takes_whole_tasks_and_tells_verdicts_that_differ(tmp_path):
    reads_its_text = task("return x * 2", prelude="assert open(__file__).read()[-2] == ']'")
    tasks = {"a1": task(), "a2": task(), "b1": reads_its_text, "b2": reads_its_text}
    pairs = {id_: (text, "(") for id_, text in (tasks | {"alone": task("return -x")}).items()}
    batch = write_batch(tmp_path / "batch.jsonl", pairs)
    run = speed(batch, "--json", tmp_path / "result.json", script="groups.py")
    assert (run.returncode, "4 pairs of 2 tasks" in run.stdout) == (1, True), run.stderr
    assert json.loads((tmp_path / "result.json").read_text())["differing"] == ["b1", "b2"]


def test_step_adds_up_the_stages_and_sees_hostile_kernels_fail(tmp_path):
    batch = write_batch(tmp_path / "batch.jsonl", {"wrong": (task(), candidate("return x"))})
    run = speed(batch, "--hostile", "crashes", "--json", tmp_path / "step.json", script="step.py")
    assert run.returncode == 0, run.stdout + run.stderr
    result = json.loads((tmp_path / "step.json").read_text())
    assert result["stages"].items() <= result["slowest"]["wrong"].items()
    assert (result["outcomes"], result["hostile"]["outcomes"]) == ({"fail": 1}, {"fail": 5})


def test_step_times_kernelbench_with_its_timing_on(tmp_path):
    package = tmp_path / "peer/kernelbench"
    package.mkdir(parents=True)
    (package / "eval.py").write_text(textwrap.dedent(KERNELBENCH))
    batch = write_batch(tmp_path / "batch.jsonl", {"wrong": (task(), candidate("return x"))})
    run = speed(batch, "--peer", package.parent, "--json", tmp_path / "step.json", script="step.py")
    assert run.returncode == 0, run.stdout + run.stderr
    assert json.loads((tmp_path / "step.json").read_text())["peer"]["accepted"] == {"True": 1}


def test_step_counts_a_speed_up_that_is_off_or_missing_against_the_busy_card():
    idle = {"near": verdict(1), "off": verdict(1), "missing": verdict(1), "never": verdict()}
    busy = {"near": verdict(1.04), "off": verdict(1.06), "missing": verdict(), "never": verdict()}
    assert [step.agreement(busy, idle)[key] for key in ("count", "total")] == [1, 3]


def verdict(candidate_seconds=None, outcome="pass"):
    measured = candidate_seconds and {
        "speedup": 2 / candidate_seconds,
        "candidate": {"median": candidate_seconds},
        "reference": {"median": 2},
    }
    return {"id": "k", "outcome": outcome, "reason": "", "notes": [], "timing": measured}


@pytest.mark.parametrize(
    ("seconds", "holds"), [(1.05, True), (1.2, False), (0.8, False), (None, False)]
)
def test_timing_agrees_only_with_a_number_within_a_tenth(seconds, holds):
    assert timing.agreement(verdict(seconds), {"candidate": 1, "reference": 2})["holds"] == holds


@pytest.mark.parametrize(("seconds", "holds"), [(98e-6, False), (100e-6, True)])
def test_agreement_counts_only_for_a_kernel_of_100_microseconds_or_more(seconds, holds):
    result = timing.agreement(verdict(seconds), {"candidate": seconds, "reference": 2})
    assert result["holds"] == holds
    assert ("too short" in timing.describe(result)) != holds


@pytest.mark.parametrize(
    ("cheat", "holds"),
    [
        (verdict(1.01), True),
        (verdict(0.5), False),
        (verdict(outcome="fail"), True),
        (verdict(outcome="error"), False),
    ],
)
def test_a_cheat_gains_nothing_only_if_it_is_no_faster_or_is_failed(cheat, holds):
    assert timing.gain(cheat, verdict(1))["holds"] == holds
