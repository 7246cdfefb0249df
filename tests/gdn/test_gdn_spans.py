"""Sequences that are cut into spans, to be scanned side by side."""

import pytest
import torch

import assay_gdn
from assay_gdn import _library, _plans
from assay_gdn._inputs import Inputs
from assay_gdn_check import alike_keys, cases, oracle
from assay_gdn_check.cases import DELTA_MEMBERS, MEMBERS
from machines import DTYPES, assert_close, assert_identical, ours
from test_gdn_hard_inputs import ALIKE_KEYS_LIMIT, NEAR_2_LIMIT


def remembering(case):
    """So that every span's start matters to the end, and one head never decays."""
    if "g" in case.inputs:
        case.inputs["g"] /= 16
        case.inputs["g"][:, :, 1:] = 0
    for name in {"beta", "b"} & set(case.inputs):
        case.inputs[name] /= 4
    return case


# Without the delta rule, only more than four spans have a chain.
@pytest.mark.parametrize(
    ("member", "spans"), [*((member, 4) for member in MEMBERS), ("ssd", 5), ("gla", 5)]
)
def test_each_member_under_any_schedule(machine, cut_into, member, spans):
    cut_into(spans)
    case = remembering(machine.draw(member, tokens=300, keys=96, values=72))
    results = assert_close(case)
    machine.schedule(3)
    assert_identical(results, ours(case))


@pytest.mark.parametrize(("member", "spans"), [*((member, 3) for member in MEMBERS), ("gla", 5)])
def test_packed_sequences_leave_some_spans_empty(any_machine, cut_into, member, spans):
    cut_into(spans)
    shape = {"tokens": 420, "offsets": [2, 70, 70, 410], "group": 2, "keys": 40, "values": 24}
    case = remembering(any_machine.draw(member, dtype=torch.float16, **shape))
    case.d_o *= 1000
    case.d_final_state *= 1000
    results = assert_close(case)
    assert torch.equal(results["final_state"][1], case.inputs["initial_state"][1])


@pytest.mark.parametrize("member", ["ssd", "gdn"])
def test_spans_of_more_chunks_than_stages(any_machine, cut_into, member):
    cut_into(3)
    case = any_machine.draw(member, tokens=1400, keys=64, values=32, states=False)
    assert_close(remembering(case))


@pytest.mark.parametrize("beta", [0.99, 1.9])
@pytest.mark.parametrize("member", DELTA_MEMBERS)
def test_one_key_repeated_with_no_decay(any_machine, cut_into, member, beta):
    cut_into(4)
    case = alike_keys.one_key(member, beta).to(any_machine.device)
    assert_close(case, (NEAR_2_LIMIT if beta == 1.9 else ALIKE_KEYS_LIMIT)[torch.bfloat16])


@pytest.mark.parametrize(
    ("shape", "spans"),
    [
        ((1, 32768, 4), 16),
        ((1, 32768, 16), 4),
        ((1, 32768, 1), 32),
        ((1, 2048, 1), 4),
        ((1, 8192, 32), 1),
        ((1, 1024, 1), 1),
        ((0, 4096, 1), 1),
    ],
)
def test_only_long_sequences_that_leave_room_are_cut(monkeypatch, shape, spans):
    monkeypatch.setattr(_library, "multiprocessors", lambda device: 132)
    x = torch.empty(*shape, 128, device="meta")
    assert _plans.spans_for(Inputs(x, x, x, *[None] * 5)) == spans


def test_more_tokens_than_the_kernels_can_count_are_refused():
    x = torch.empty(2, 2**29 + 1, 1, 8, device="meta", dtype=torch.bfloat16)
    with pytest.raises(ValueError, match="over 2\\^30 tokens"):
        assay_gdn.chunk_simple_gla(x, x, x)


def test_torch_compile_is_not_tied_to_one_count_of_spans(any_machine, monkeypatch):
    monkeypatch.setattr(_library, "multiprocessors", lambda device: 132)
    monkeypatch.setattr(_plans, "LEAST_SPAN", 1)
    monkeypatch.setattr(_plans, "KNOWN", {})
    traced = torch.compile(assay_gdn.chunk_gdn, backend="aot_eager", fullgraph=True, dynamic=True)
    for tokens, stance in ((190, "default"), (300, "fail_on_recompile")):
        case = any_machine.draw("gdn", tokens=tokens, keys=32, values=16, normalize=False)
        with torch.compiler.set_stance(stance):
            results = case.results(lambda case: traced(**case.inputs, output_final_state=True))
        assert_identical(ours(case), results)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("member", MEMBERS)
def test_a_long_sequence_is_as_exact_as_uncut_and_replays(cut_into, member, dtype):
    case = remembering(cases.draw(member, tokens=16000, group=2, dtype=dtype, device="cuda"))
    results = assert_close(case)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = case.results(lambda case: case.call(assay_gdn))
    graph.replay()
    assert_identical(results, replayed)
    cut_into(1)
    uncut = {name: x.double() for name, x in ours(case).items()}
    assert 0 < max(oracle.errors(results, uncut).values()) < oracle.LIMITS[dtype]
