"""The oracle against arithmetic by hand and finite differences, and the chunked form against it."""

import dataclasses
import functools
import math

import pytest
import torch

from assay_gdn_check import cases, oracle


def run(name, case):
    return oracle.run_reference(getattr(oracle.references(), name), case)


def test_two_tokens_by_hand():
    def tokens(*rows):
        return torch.tensor(rows, dtype=torch.float64)[None, :, None]

    q, k, v = tokens([1, 1], [2, 1]), tokens([1, 0], [1, 1]), tokens([4], [3])
    g, b, w = tokens([0, 0], [math.log(0.5), 0]), tokens([1, 1], [0.5, 1]), tokens([0.5], [2])
    first = torch.tensor([[[[1.0], [2.0]]]])
    # S = (1, 2) + (1, 0) (2 - 1) = (2, 2). Then (1, 2) + (1, 1) (6 - 2.5) = (4.5, 5.5).
    o, state = oracle.references().oracle(q, k, v, g, b, w, first, [], 0.5, False)
    assert o.flatten().tolist() == pytest.approx([2, 7.25])
    assert state.flatten().tolist() == pytest.approx([4.5, 5.5])


@pytest.mark.parametrize("member", cases.MEMBERS)
def test_the_oracles_gradients_match_finite_differences(member):
    case = cases.draw(member, tokens=6, group=2, keys=3, values=2, offsets=[0, 2, 2, 5])

    def outputs(*inputs):
        named = dict(zip(case.inputs, inputs, strict=True))
        return run("oracle", dataclasses.replace(case, inputs=named))

    assert torch.autograd.gradcheck(
        outputs, [x.double().requires_grad_() for x in case.inputs.values()]
    )


@pytest.mark.parametrize("member", cases.MEMBERS)
@pytest.mark.parametrize("layout", [{"batch": 2}, {"offsets": [3, 70, 70, 140]}])
def test_the_chunked_form_is_the_recurrence(member, layout):
    case = cases.draw(member, tokens=150, heads=2, group=2, keys=8, values=16, **layout)
    chunked = case.results(functools.partial(run, "chunked"), torch.float64)
    assert max(oracle.errors(chunked, oracle.truth(case)).values()) < 1e-12


def test_a_packed_sequence_is_as_it_would_be_alone():
    packed = cases.draw("gdn2", tokens=12, keys=4, values=4, offsets=[1, 4, 10])
    inputs = {name: x[:, 4:10] for name, x in packed.inputs.items()}
    inputs["initial_state"] = packed.inputs["initial_state"][1:]
    o, states = run("oracle", packed)
    alone = run("oracle", dataclasses.replace(packed, inputs=inputs, cu_seqlens=None))
    torch.testing.assert_close((o[:, 4:10], states[1:]), alone)
    assert not o[:, [0, 10, 11]].any()


def test_an_error_is_infinite_for_nan_and_for_anything_in_place_of_zeros():
    one, zero = torch.ones(4, dtype=torch.float64), torch.zeros(4, dtype=torch.float64)
    results = {"nan": one * math.nan, "some": one, "none": zero, "half": one * 1.5}
    expected = {"nan": one, "some": zero, "none": zero, "half": one}
    assert list(oracle.errors(results, expected).values()) == [math.inf, math.inf, 0, 0.5]
