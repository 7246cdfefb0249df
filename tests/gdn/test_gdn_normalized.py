"""Normalised linear attention, whose sums grow with the sequence, against fp64."""

import dataclasses
import itertools
import math
import random

import pytest
import torch
from torch.nn import functional

import assay_gdn
from assay_gdn_check import cases, oracle
from machines import DTYPES, assert_identical

# Rounding the results themselves is all that may be lost.
LIMITS = {torch.float16: 1e-3, torch.bfloat16: 4e-3}


def draw(machine, mean=1, size=1, **options):
    """Features are elu + 1. A state is the usual one with the keys' sum as one more column."""
    case = cases.draw("linear", **{"keys": 16, "values": 8, "dtype": torch.float16} | options)
    inputs, root = case.inputs, case.inputs["q"].shape[-1] ** 0.5
    inputs |= {name: functional.elu(inputs[name] * root) + 1 for name in "qk"}
    inputs["v"] = (inputs["v"] + mean) * size
    if "initial_state" in inputs:
        # As after 100,000 tokens.
        state = functional.pad(inputs["initial_state"] / 8 + mean, (0, 1), value=1)
        inputs["initial_state"] = state * 1e5
        case.d_final_state = functional.pad(case.d_final_state, (0, 1), value=0.1) / 100
    case.d_o = case.d_o * 64
    return case.to(machine.device)


def ours(case, function=assay_gdn.chunk_linear_attn):
    q, k, v, *given = case.inputs.values()
    pair = (given[0][..., :-1], given[0][:, None, :, :, -1]) if given else None
    o, (state, key_sum) = function(
        q, k, v, initial_state=pair, output_final_state=True, cu_seqlens=case.cu_seqlens
    )
    assert (o.dtype, state.dtype, key_sum.dtype) == (q.dtype, torch.float32, torch.float32)
    return o, torch.cat([state, key_sum[:, 0, :, :, None]], -1)


def definition(case):
    q, k, v, *given = case.inputs.values()
    batch, length, heads, _ = v.shape
    q, k = (x.repeat_interleave(heads // x.shape[2], 2).flatten(0, 1) for x in (q, k))
    terms = k[..., None] * functional.pad(v, (0, 1), value=1).flatten(0, 1)[..., None, :]
    offsets = [n * length for n in range(batch + 1)]
    if case.cu_seqlens is not None:
        offsets = case.cu_seqlens.tolist()
    o, finals = torch.zeros_like(v).flatten(0, 1), []
    for n, (start, end) in enumerate(itertools.pairwise(offsets)):
        first = given[0][n] if given else terms.new_zeros(terms.shape[1:])
        sums = (q[start:end, ..., None] * (first + terms[start:end].cumsum(0))).sum(-2)
        o[start:end] = sums[..., :-1] / sums[..., -1:]
        finals.append(first + terms[start:end].sum(0))
    return o.view(v.shape), torch.stack(finals)


def assert_right(case):
    results, expected = case.results(ours), case.results(definition, torch.float64)
    # Early tokens have the largest gradients, and would hide the others' errors.
    for side in (results, expected):
        side |= {f"late {name}": side[name][:, -200:] for name in ("o", "dq", "dk", "dv")}
    errors = oracle.errors(results, expected)
    assert max(errors.values()) <= LIMITS[case.d_o.dtype], errors


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("mean", [0, 1])
def test_a_long_sequence(any_machine, mean, dtype):
    assert_right(draw(any_machine, mean, tokens=4200, keys=128, states=False, dtype=dtype))


def test_large_values(any_machine):
    case = draw(any_machine, size=5000, tokens=300, states=False)
    case.d_o /= 4096
    assert_right(case)


@pytest.mark.parametrize("seed", range(16))
def test_any_batch(any_machine, seed):
    dice = random.Random(seed)
    tokens = dice.choice([127, 128, 129, 256, 1100])
    layout = {"batch": dice.randint(1, 3)}
    if seed % 4:
        places = [0, tokens, dice.randrange(tokens), *range(0, tokens, 128)]
        layout = {"offsets": sorted([3, tokens - 9, *dice.choices(places, k=3)])}
    options = {"heads": dice.randint(1, 2), "group": dice.randint(1, 2), "states": seed % 3 > 0}
    assert_right(draw(any_machine, tokens=tokens, seed=seed, **options, **layout))


@pytest.mark.parametrize("layout", [{"batch": 2}, {"offsets": [0, 0, 0]}])
def test_without_tokens_the_state_stays(any_machine, layout):
    case = draw(any_machine, tokens=0, **layout)
    results = case.results(ours)
    assert torch.equal(results["final_state"], case.inputs["initial_state"])
    assert torch.equal(results["dinitial_state"], case.d_final_state)


def test_nan_stays_in_its_own_sequence(any_machine):
    def middle(results):
        return {name: x[1] if "state" in name else x[0, 140:420] for name, x in results.items()}

    case = draw(any_machine, tokens=600, offsets=[5, 140, 420, 590])
    clean = middle(case.results(ours))
    for name, x in (case.inputs | {"d_o": case.d_o, "d_state": case.d_final_state}).items():
        for place in (0, 2) if "state" in name else ((0, slice(140)), (0, slice(420, None))):
            x[place] = math.nan
    assert_identical(clean, middle(case.results(ours)))


def test_autocast_changes_nothing(any_machine):
    case = draw(any_machine)
    with torch.autocast(any_machine.device, torch.float16):
        inside = ours(case)
    assert all(map(torch.equal, inside, ours(case)))


@pytest.mark.parametrize("offsets", [None, [1, 150, 290]])
def test_torch_compile_traces_it_whole(any_machine, offsets):
    traced = torch.compile(assay_gdn.chunk_linear_attn, backend="aot_eager", fullgraph=True)
    case = draw(any_machine, tokens=300, offsets=offsets)
    assert_identical(case.results(ours), case.results(lambda case: ours(case, traced)))


@pytest.mark.parametrize("offsets", [[0, 50, 40], [0, 30, 131], [-1, 30, 70]])
@pytest.mark.parametrize("model", ["cpu_sm90"], indirect=True)
def test_offsets_that_fall_or_overrun_are_refused(model, offsets):
    with pytest.raises(RuntimeError, match="cu_seqlens must never fall"):
        ours(draw(model, offsets=offsets))


@pytest.mark.gpu
def test_a_graph_replays_on_new_offsets(card):
    case = draw(card, tokens=700, group=2, offsets=[0, 100, 700])
    other = dataclasses.replace(case, cu_seqlens=case.cu_seqlens.new_tensor([2, 533, 690]))
    expected = other.results(ours)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = case.results(ours)
    case.cu_seqlens.copy_(other.cu_seqlens)
    graph.replay()
    assert_identical(expected, results)
