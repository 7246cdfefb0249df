"""The training example and the benchmark, as far as they run without a card."""

import argparse
import importlib.util
import json
import math
import os
import subprocess
import sys

import pytest

from gdn_parts import errors, layer, speed, suites
from harness import ASSAY, ROOT
from manual import commands

RECALL = ROOT / "kernels/gdn/examples/recall.py"
FIELDS = ("forward", "backward", "peak_bytes", "error")
LIKE_FLAS_TESTS = """
import os, pytest, torch
from fla import ops
from assay_gdn_check import back_ends, cases

@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_chunk(dtype):
    if "{0}" == "cpu":
        back_ends.use_cpu_model()
    if dtype == torch.float16:
        cases.draw("gdn", dtype=dtype, device="{0}").call(ops)

def test_chunk_spoilt():
    assert os.environ["FLA_ASSAY_GDN"] == "0"

def test_chunk_never_right():
    assert False
"""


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
    found = speed.misses(member, shape, *sides)
    assert len(found) == len(missed)
    assert all(part in text for part, text in zip(missed, found, strict=True))


def test_a_wrong_peer_excuses_no_error():
    sides = (dict(zip(FIELDS, side, strict=True)) for side in ((1, 1, 1, 0.5), (9, 9, 9, 0.9)))
    assert "error" in speed.misses("gdn", (4, 4096, 16), *sides)[0]


@pytest.mark.parametrize(("error", "missed"), [(5e-3, 0), (9e-3, 1), (math.inf, 1)])
def test_without_the_peer_our_error_is_still_judged(error, missed):
    ours = dict(zip(FIELDS, (1, 1, 1, error), strict=True))
    assert len(speed.misses("gdn", (4, 4096, 16), ours, speed.UNMEASURED)) == missed


def test_the_errors_on_hard_inputs_are_given_for_each():
    command = [sys.executable, ROOT / "bench/gdn.py", "--parts", "errors", "--members", "gdn"]
    run = subprocess.run([*command, "--seeds", "1", "--alone"], capture_output=True, text=True)
    sizes = [float(row.split()[2]) for row in run.stdout.splitlines()[4:]]
    assert (run.returncode, len(sizes)) == (0, 9), run.stderr
    assert all(1e-3 < size < 5e-2 for size in sizes)


@pytest.mark.parametrize(("member", "alone"), [("gla", True), ("gdn", False)])
def test_errors_that_cannot_be_judged_do_not_pass(monkeypatch, member, alone):
    monkeypatch.setattr(errors.torch.cuda, "is_available", lambda: False)
    with pytest.raises(errors.common.InputError):
        errors.judge(argparse.Namespace(members=[member], alone=alone))


@pytest.mark.parametrize(
    ("ours", "flas", "missed"),
    [(0.01, 0.02, 0), (0.01, math.inf, 0), (0.02, 0.01, 1), (0.06, 0.3, 1), (math.inf, 0.01, 2)],
)
def test_an_error_must_be_under_the_limit_and_flas(ours, flas, missed):
    assert len(errors.misses({"o": 0.001, "dk": ours}, {"o": 0.9, "dk": flas})) == missed


@pytest.mark.parametrize(
    ("losses", "is_ours", "missed"),
    [([1, 0.501], True, 0), ([1, 0.5], False, 1), ([1, 0.6], True, 1), ([1, math.nan], True, 2)],
)
def test_the_layer_must_learn_on_our_kernels_as_on_flas(losses, is_ours, missed):
    assert len(layer.misses(layer.Run([1, 0.5], 1, False), layer.Run(losses, 1, is_ours))) == missed


def test_flas_tests_are_counted_by_whose_kernels_passed_them(any_machine, tmp_path):
    pytest.importorskip("fla")
    (tmp_path / "tests/ops").mkdir(parents=True)
    (tmp_path / "tests/ops/test_kda.py").touch()
    (tmp_path / "tests/ops/test_gdn.py").write_text(LIKE_FLAS_TESTS.format(any_machine.device))
    assert suites.flas_tests(argparse.Namespace(fla_tests=tmp_path)) == [
        "tests/ops/test_gdn.py::test_chunk_spoilt passes only without us",
        "under 90% of those in half precision are ours",
    ]
