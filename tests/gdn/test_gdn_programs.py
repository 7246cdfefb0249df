"""The training example and the benchmark, as far as they run without a card."""

import importlib.util
import json
import math
import os
import subprocess
import sys

import pytest

from harness import ASSAY, ROOT
from manual import commands

RECALL = ROOT / "kernels/gdn/examples/recall.py"
FIELDS = ("forward", "backward", "peak_bytes", "error")


def load(path):
    spec = importlib.util.spec_from_file_location(f"program_{path.stem}", path)
    program = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(program)
    return program


def test_training_through_the_kernels_follows_the_reference(tmp_path):
    variable, _python, script = commands("gdn")[2].split()
    name, folder = variable.split("=build/")
    command = [sys.executable, ROOT / script, "--device", "cpu"]
    options = ["--steps", "6", "--batch", "2", "--json", tmp_path / "losses"]
    environment = os.environ | {name: str(ASSAY.parent.parent / folder)}
    environment["OMP_NUM_THREADS"] = "1"
    command += [*options, "--plot", tmp_path / "p.png"]
    run = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    assert (run.returncode, run.stdout.count("NOT LEARNT")) == (1, 6)
    assert (tmp_path / "p.png").exists()
    curves = json.loads((tmp_path / "losses").read_text())
    assert len(curves) == 6
    for runs in curves.values():
        assert runs["kernels"] != runs["reference"]
        assert runs["kernels"] == pytest.approx(runs["reference"], rel=0.02)


@pytest.mark.parametrize(
    ("ours", "theirs", "complaint"),
    [(0.07, 0.06, ""), (0.2, 0.06, "APART"), (math.nan, 0.06, "APART"), (4.1, 4.1, "NOT LEARNT")],
)
def test_a_run_must_both_learn_and_stay_close(ours, theirs, complaint):
    assert load(RECALL).complaint(ours, theirs) == complaint


@pytest.mark.parametrize(
    ("member", "shape", "ours", "missed"),
    [
        ("kda", (4, 4096, 16), (1, 2.2, 125, 5e-3), []),
        ("kda", (4, 4096, 16), (1, 2.3, 125, 5e-3), ["under 4.5x"]),
        ("kda", (2, 2048, 8), (1, 9, 100, 9e-3), []),
        ("gdn", (1, 32768, 16), (1, 3.4, 126, 5e-3), ["under 3x", "memory"]),
        ("ssd", (4, 4096, 16), (3, 1, 100, 5e-3), ["forward is no faster"]),
        ("gla", (4, 4096, 16), (1, 1, 100, 1.1e-2), ["error"]),
        ("gdn", (1, 32768, 2, 4), (1.9, 7, 200, 5e-3), []),
        ("gdn", (1, 32768, 2, 4), (1.9, 8, 100, 9e-3), ["together are under 1.3x", "error"]),
    ],
)
def test_the_benchmark_names_each_target_that_is_missed(member, shape, ours, missed):
    sides = (dict(zip(FIELDS, side, strict=True)) for side in (ours, (2, 10, 100, 1e-2)))
    found = load(ROOT / "bench/gdn.py").misses(member, shape, *sides)
    assert len(found) == len(missed)
    assert all(part in text for part, text in zip(missed, found, strict=True))


def test_a_wrong_peer_excuses_no_error():
    sides = (dict(zip(FIELDS, side, strict=True)) for side in ((1, 1, 1, 0.5), (9, 9, 9, 0.9)))
    assert "error" in load(ROOT / "bench/gdn.py").misses("gdn", (4, 4096, 16), *sides)[0]


@pytest.mark.parametrize(("error", "missed"), [(5e-3, 0), (9e-3, 1), (math.inf, 1)])
def test_without_the_peer_our_error_is_still_judged(error, missed):
    bench = load(ROOT / "bench/gdn.py")
    ours = dict(zip(FIELDS, (1, 1, 1, error), strict=True))
    assert len(bench.misses("gdn", (4, 4096, 16), ours, bench.UNMEASURED)) == missed


def test_the_errors_on_alike_keys_are_given_for_each_input():
    command = [sys.executable, ROOT / "bench/gdn_errors.py", "--members", "gdn", "--seeds", "1"]
    run = subprocess.run([*command, "--alone"], capture_output=True, text=True)
    errors = [float(row.split()[3]) for row in run.stdout.splitlines()[2:]]
    assert (run.returncode, len(errors)) == (0, 4), run.stderr
    assert all(1e-3 < error < 5e-2 for error in errors)
