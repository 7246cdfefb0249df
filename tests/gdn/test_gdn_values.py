"""Every output and gradient against the oracle, on ordinary inputs."""

import random

import pytest
import torch

from assay_gdn import _library, _plans
from assay_gdn_check.cases import MEMBERS
from machines import DTYPES, assert_close, assert_identical, ours

SHAPES = {
    "128": {"batch": 2},
    "64": {"keys": 64, "values": 64},
    "96 by 192": {"keys": 96, "values": 192},
    "grouped": {"heads": 2, "group": 2, "tokens": 70, "values": 64},
    "bare": {"states": False, "normalize": False, "keys": 64},
}


@pytest.mark.parametrize("member", MEMBERS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_each_member(machine, member, dtype, shape):
    assert_close(machine.draw(member, dtype=dtype, **SHAPES[shape]))


@pytest.mark.parametrize("seed", range(24))
def test_any_batch(machine, seed):
    dice = random.Random(seed)
    tokens = dice.choice([17, 63, 64, 65, 128, 191, 257])
    layout = {"batch": dice.randint(1, 2)}
    if dice.random() < 0.6:
        layout = {"offsets": sorted([0, 16, *dice.choices(range(tokens + 1), k=3)])}
    case = machine.draw(
        list(MEMBERS)[seed % len(MEMBERS)],
        tokens=tokens,
        group=dice.choice([1, 1, 3]),
        keys=8 * dice.randint(2, 16),
        values=8 * dice.randint(2, 26),
        states=dice.random() < 0.7,
        normalize=dice.random() < 0.7,
        dtype=torch.float16,
        seed=seed,
        **layout,
    )
    # The other dtype that each may have.
    for name, dtype in (("g", torch.float16), ("beta", torch.float32)):
        if name in case.inputs and dice.random() < 0.5:
            case.inputs[name] = case.inputs[name].to(dtype)
    if case.cu_seqlens is not None and dice.random() < 0.5:
        case.cu_seqlens = case.cu_seqlens.int()
    assert_close(case)


@pytest.mark.parametrize("member", MEMBERS)
@pytest.mark.parametrize("tokens", [0, 1])
def test_the_shortest_sequences(any_machine, member, tokens):
    assert_close(any_machine.draw(member, tokens=tokens, heads=4, keys=64, dtype=torch.float16))


@pytest.mark.parametrize("member", MEMBERS)
@pytest.mark.parametrize("keys", [64, 128])
def test_no_schedule_changes_a_bit(model, member, keys):
    case = model.draw(member, tokens=260, keys=keys, values=192, dtype=torch.float16)
    first = ours(case)
    for schedule in (1, 2, 3):
        model.schedule(schedule)
        assert_identical(first, ours(case))


@pytest.mark.parametrize("member", ["ssd", "gdn", "gdn2"])
@pytest.mark.parametrize(("keys", "values"), [(64, 72), (128, 64), (128, 136)])
def test_the_count_of_multiprocessors_changes_no_bit(model, monkeypatch, member, keys, values):
    """A block takes the gradients of many chunks in turn, and passes over the empty ones."""
    shape = {"tokens": 200, "heads": 2, "group": 2, "offsets": [64, 70, 70, 199]}
    case = model.draw(member, keys=keys, values=values, **shape)
    first = assert_close(case)
    monkeypatch.setattr(_library, "multiprocessors", lambda device: 3)
    monkeypatch.setattr(_plans, "KNOWN", {})
    model.schedule(3)
    assert_identical(first, ours(case))
