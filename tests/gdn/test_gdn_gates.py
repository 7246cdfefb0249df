"""The kernels that make g and beta from raw values."""

import math
import random

import pytest
import torch
from torch.nn import functional

from assay_gdn import _gates
from machines import new_tensors_hold_nan


def formula(g, A_log, dt_bias, bound):
    x = g + dt_bias.view(g.shape[2:])
    rate = A_log.exp().view(-1, *[1] * (g.ndim - 3))
    return (
        -rate * functional.softplus(x, threshold=99)
        if bound is None
        else bound * (rate * x).sigmoid()
    )


def kernels(g, A_log, dt_bias, bound):
    return _gates.log_decay(g, True, {"A_log": A_log, "dt_bias": dt_bias}, bound, needs_a_log=True)


def results(function, inputs, bound, d_gate):
    leaves = [x.detach().requires_grad_() for x in inputs]
    with new_tensors_hold_nan():
        gate = function(*leaves, bound)
        return gate, *torch.autograd.grad(gate, leaves, d_gate.to(gate.dtype))


@pytest.mark.parametrize("seed", range(24))
def test_random_gates_and_their_gradients_follow_the_formula(any_machine, monkeypatch, seed):
    draw, normal = random.Random(seed), torch.Generator().manual_seed(seed)
    monkeypatch.setattr(_gates, "_MOST_THREADS", draw.choice([1, 300, 2**18]))
    shape = [draw.randint(1, most) for most in (3, 50, 5, 70)[: draw.choice([3, 4])]]
    sizes = shape, shape[2:3], [math.prod(shape[2:])], shape
    g, *others, d_gate = (torch.randn(s, generator=normal).to(any_machine.device) for s in sizes)
    dtype = (torch.float32, torch.bfloat16, torch.float16)[seed % 3]
    inputs, bound = [(3 * g).to(dtype).mT.contiguous().mT, *others], draw.choice([None, -5.0])
    found = results(kernels, inputs, bound, d_gate.mT.contiguous().mT)
    expected = results(formula, [x.double() for x in inputs], bound, d_gate)
    for own, truth in zip(found, expected, strict=True):
        limit = max(torch.finfo(own.dtype).eps, 2e-5)
        assert (own - truth).norm() <= limit * truth.norm()


@pytest.mark.parametrize("bound", [None, -5.0])
def test_the_far_ends_keep_their_relative_precision(any_machine, bound):
    g = torch.tensor([-math.inf, -1e4, -60, -17, 0, 17, 60, 1e4, math.inf, math.nan])
    inputs = [x.to(any_machine.device) for x in (g.view(1, -1, 1), torch.zeros(1), torch.zeros(1))]
    expected = formula(*(x.double() for x in inputs), bound).float()
    torch.testing.assert_close(kernels(*inputs, bound), expected, rtol=1e-5, atol=0, equal_nan=True)


@pytest.mark.parametrize("bound", [None, -5.0])
def test_a_compiler_traces_the_same_function(any_machine, bound):
    torch.manual_seed(0)
    *inputs, d_gate = (
        torch.randn(shape, device=any_machine.device)
        for shape in ((2, 9, 3, 8), 3, 24, (2, 9, 3, 8))
    )
    traced = torch.compile(kernels, backend="aot_eager", fullgraph=True)
    both = (results(function, inputs, bound, d_gate) for function in (traced, kernels))
    torch.testing.assert_close(*both, rtol=1e-4, atol=1e-5)


def test_one_rate_for_all_heads_and_a_batch_of_gradients(any_machine):
    torch.manual_seed(0)
    *inputs, d_gates = (
        torch.randn(shape, device=any_machine.device) for shape in ((2, 9, 3), 1, 3, (4, 2, 9, 3))
    )
    leaves = [x.requires_grad_() for x in inputs[:2]]

    def gradients(gate):
        return torch.vmap(lambda d: torch.autograd.grad(gate, leaves, d, retain_graph=True))(
            d_gates
        )

    both = (gradients(function(*inputs, None)) for function in (kernels, formula))
    torch.testing.assert_close(*both, rtol=1e-4, atol=1e-5)


def test_no_tokens_give_no_gates(any_machine):
    assert _gates.strength(torch.empty(1, 0, 2, device=any_machine.device), True, True).shape == (
        1,
        0,
        2,
    )
