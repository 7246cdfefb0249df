"""Head sizes that are padded, or whose keys are taken in parts."""

import random

import pytest
import torch

from assay_gdn_check import alike_keys
from assay_gdn_check.cases import DELTA_MEMBERS, MEMBERS
from machines import DTYPES, assert_close, assert_identical, ours


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("member", MEMBERS)
def test_random_head_sizes(any_machine, member, seed):
    draw = random.Random(f"{member} {seed}")
    keys = draw.randint(17, 128) if seed % 2 else draw.randint(129, 256)
    sizes = {"keys": keys, "values": draw.randint(17, 256), "group": draw.randint(1, 2)}
    offsets = draw.choice([None, [0, 50, 130]])
    case = any_machine.draw(member, offsets=offsets, dtype=draw.choice(DTYPES), seed=seed, **sizes)
    assert all(x.is_contiguous() for name, x in assert_close(case).items() if name[0] != "d")


@pytest.mark.parametrize("member", ["gla", "gdn2"])
@pytest.mark.parametrize(("keys", "values"), [(256, 256), (129, 8)])
def test_the_ends_of_the_range(any_machine, member, keys, values):
    assert_close(any_machine.draw(member, keys=keys, values=values, heads=2, dtype=DTYPES[1]))


def test_heads_of_one_channel(any_machine):
    assert_close(any_machine.draw("gla", keys=1, values=1, heads=2, dtype=DTYPES[1]))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("member", DELTA_MEMBERS)
class TestAWideStateUnderTheDeltaRule:
    @pytest.mark.parametrize("normalize", [False, True])
    def test_packed_and_grouped_in_any_order_of_warps(self, machine, member, dtype, normalize):
        sizes = {"tokens": 300, "group": 2, "keys": 200, "values": 72, "offsets": [3, 3, 200, 290]}
        case = machine.draw(member, normalize=normalize, dtype=dtype, **sizes)
        results = assert_close(case)
        if machine.library:
            machine.schedule(3)
        assert_identical(results, ours(case))

    @pytest.mark.parametrize("strong", [slice(0, 40), slice(200, 256)])
    def test_strong_decay_in_one_part(self, any_machine, member, dtype, strong):
        case = any_machine.draw(member, keys=256, values=32, heads=2, dtype=dtype)
        g = case.inputs["g"]
        g[(..., strong) if g.ndim == 4 else (0, strong)] = -3
        assert_close(case)

    def test_gates_in_16_bits_and_rows_of_zeros(self, any_machine, member, dtype):
        case = any_machine.draw(member, keys=256, values=32, heads=2, dtype=dtype)
        case.inputs["g"] = case.inputs["g"].to(dtype)
        case.inputs["q"][:, 5:40] = case.inputs["k"][:, 20:70] = 0
        assert_close(case)

    @pytest.mark.parametrize("beta", [0.99, 1.9])
    def test_one_key_repeated(self, any_machine, member, dtype, beta):
        case = alike_keys.one_key(member, beta, keys=256, dtype=dtype).to(any_machine.device)
        assert_close(case, 5e-2 if dtype == torch.bfloat16 else 7e-3)
