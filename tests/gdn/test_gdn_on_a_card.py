"""What only a card can show."""

import dataclasses
import os
import shutil
import subprocess
import sys

import pytest
import torch

import assay_gdn
from assay_gdn_check.cases import MEMBERS, draw
from machines import assert_identical, ours

pytestmark = pytest.mark.gpu

SMALL_RUN = """
import torch, assay_gdn
assay_gdn._plans.spans_for = lambda inputs: 3 if inputs.q.dtype == torch.float16 else 1
from assay_gdn_check.cases import MEMBERS, draw
for member in MEMBERS:
    for keys, dtype in ((64, torch.bfloat16), (96, torch.float16)):
        case = draw(member, tokens=300, group=2, keys=keys, values=136, offsets=[1, 270, 270, 299],
                    dtype=dtype, device="cuda")
        case.results(lambda case: case.call(assay_gdn))
torch.cuda.synchronize()
"""


def assert_last_sequence_is_as_alone(case):
    def last(tensors):
        return {name: x[-1:].clone() for name, x in tensors.items()}

    alone = dataclasses.replace(case, inputs=last(case.inputs), d_o=case.d_o[-1:])
    assert_identical(last(ours(case)), ours(alone))


@pytest.mark.parametrize("member", MEMBERS)
def test_results_repeat_on_a_full_card(member):
    case = draw(member, batch=4, tokens=2000, heads=8, group=2, device="cuda")
    first = ours(case)
    for _ in range(5):
        assert_identical(first, ours(case))


@pytest.mark.parametrize("member", ["gdn", "gla"])
def test_over_2_to_the_31_elements(cut_into, member):
    cut_into(1)
    one = draw(member, tokens=4096, heads=16, values=8, states=False, device="cuda")
    inputs = {name: x.bfloat16().repeat_interleave(257, 0) for name, x in one.inputs.items()}
    assert inputs["q"].numel() > 2**31
    # Or an offset that wrapped round could land on equal values.
    inputs["q"][-1].neg_()
    inputs["k"][-1].neg_()
    case = dataclasses.replace(one, inputs=inputs, d_o=one.d_o.repeat_interleave(257, 0))
    del inputs
    assert_last_sequence_is_as_alone(case)
    torch.cuda.empty_cache()


@pytest.mark.parametrize("member", MEMBERS)
def test_over_65535_sequences_times_heads(member):
    shape = {"batch": 4200, "tokens": 3, "heads": 16, "keys": 64, "values": 64}
    assert_last_sequence_is_as_alone(draw(member, states=False, device="cuda", **shape))


@pytest.mark.parametrize("member", MEMBERS)
def test_a_graph_replays_on_new_inputs_and_offsets(member):
    def packed(seed, *offsets):
        shape = {"tokens": 400, "group": 2, "offsets": list(offsets)}
        return draw(member, dtype=torch.float16, device="cuda", seed=seed, **shape)

    case, other = packed(0, 0, 100, 400), packed(1, 0, 333, 390)
    ours(case)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = case.results(lambda case: case.call(assay_gdn))
    for name in case.inputs:
        case.inputs[name].copy_(other.inputs[name])
    for name in ("d_o", "d_final_state", "cu_seqlens"):
        getattr(case, name).copy_(getattr(other, name))
    graph.replay()
    assert_identical(results, ours(other))


def test_work_goes_on_the_callers_stream():
    case = draw("gdn", device="cuda")
    expected, values = ours(case), case.inputs["v"].clone()
    case.inputs["v"].zero_()
    busy = torch.ones(8192, 8192, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(5):
            torch.mm(busy, busy)
        case.inputs["v"].copy_(values)
        results = ours(case)
    torch.cuda.synchronize()
    assert_identical(expected, results)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_finds_nothing(tool):
    sanitizer = shutil.which("compute-sanitizer") or pytest.fail("compute-sanitizer is missing")
    command = [sanitizer, f"--tool={tool}", "--error-exitcode=1", "--kernel-name", "kns=Enter"]
    # Without the cache each tensor has an allocation, and so bounds, of its own.
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    run = subprocess.run(
        [*command, sys.executable, "-c", SMALL_RUN],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr[-4000:]
    assert "SUMMARY: 0 " in run.stdout
