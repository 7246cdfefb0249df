"""The training example and the benchmark, as far as they run without a card."""

import importlib.util
import json
import os
import subprocess
import sys

import pytest

from harness import ASSAY, ROOT


def test_training_through_the_kernels_follows_the_reference(tmp_path):
    command = [sys.executable, ROOT / "kernels/gdn/examples/recall.py", "--device", "cpu"]
    options = ["--steps", "6", "--batch", "2", "--json", tmp_path / "losses"]
    environment = os.environ | {"PYTHONPATH": str(ASSAY.parent.parent / "lib/assay")}
    subprocess.run([*command, *options, "--plot", tmp_path / "p.png"], env=environment, check=True)
    curves = json.loads((tmp_path / "losses").read_text())
    assert len(curves) == 6
    for runs in curves.values():
        assert runs["kernels"] != runs["reference"]
        assert runs["kernels"] == pytest.approx(runs["reference"], rel=0.02)


@pytest.mark.parametrize(
    ("member", "shape", "ours", "missed"),
    [
        ("kda", (4, 4096, 16), (1, 4, 125), []),
        ("kda", (4, 4096, 16), (1, 4.1, 125), ["under 2.5x"]),
        ("kda", (2, 2048, 8), (1, 9, 100), []),
        ("gdn", (1, 32768, 16), (1, 7, 126), ["under 1.5x", "memory"]),
        ("ssd", (4, 4096, 16), (3, 9, 100), ["no faster"]),
    ],
)
def test_the_benchmark_names_each_target_that_is_missed(member, shape, ours, missed):
    spec = importlib.util.spec_from_file_location("gdn_bench", ROOT / "bench/gdn.py")
    bench = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(bench)
    fields = ("forward", "backward", "peak_bytes")
    sides = (dict(zip(fields, side, strict=True)) for side in (ours, (2, 10, 100)))
    found = bench.misses(member, shape, *sides)
    assert len(found) == len(missed)
    assert all(part in text for part, text in zip(missed, found, strict=True))
