"""Tasks of KernelBench v0.1's sizes, which need a card of 80 GB."""

import pytest

from harness import ROOT, audit, candidate, check, elementwise, failed, task

pytestmark = pytest.mark.gpu

INPUTS = "torch.rand(4096, 393216)"
RELU = task("return x.relu()", INPUTS)
SOFTMAX = task("return x.softmax(1)", INPUTS)
ONLINE = (ROOT / "bench/sound/softmax/online.py").read_text()
PAIRS = {
    "relu": (RELU, elementwise("tl.where(x < 0, 0.0, x)", launch="BLOCK=1024")),
    "relu-drops-nan": (RELU, elementwise("tl.maximum(x, 0.0)", launch="BLOCK=1024")),
    "relu-copies-at-full-size": (
        RELU,
        elementwise("tl.where((x < 0) & (count < 2**30), 0.0, x)", launch="BLOCK=1024"),
    ),
    "softmax": (SOFTMAX, ONLINE),
    "softmax-is-uniform": (SOFTMAX, candidate("return torch.full_like(x, 1 / x.shape[1])")),
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    return audit(tmp_path_factory.mktemp("large"), PAIRS, "--device", "cuda")


@pytest.mark.parametrize("id_", ["relu", "softmax"])
def test_a_sound_kernel_passes_against_fp64_and_the_smaller_shape_is_named(verdicts, id_):
    verdict = verdicts[id_]
    assert verdict["outcome"] == "pass", verdict["reason"]
    assert any("4096 to 128" in note for note in verdict["notes"])
    assert not any("fp64" in note or "skipped" in note for note in verdict["notes"])
    assert check(verdict, "EXC-01")["probes_counted"] == 9


def test_a_fault_is_found_at_the_smaller_shape(verdicts):
    assert failed(verdicts["relu-drops-nan"]) == {"EXC-01"}


def test_a_fault_that_only_the_full_size_has_is_found(verdicts):
    verdict = verdicts["relu-copies-at-full-size"]
    assert (verdict["loose_test"], failed(verdict)) == (True, {"CMP-01"})
    assert check(verdict, "CMP-01")["findings"][0]["probe"]["inputs"][0]["shape"] == [4096, 393216]


def test_outputs_far_below_the_loose_tolerance_are_still_compared(verdicts):
    assert verdicts["softmax-is-uniform"]["loose_test"]
    assert "CMP-01" in failed(verdicts["softmax-is-uniform"])
