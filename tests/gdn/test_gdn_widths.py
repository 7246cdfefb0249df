"""Head sizes that the kernels do not take as they are."""

import random

import pytest

from assay_gdn_check.cases import DELTA_MEMBERS, MEMBERS
from machines import DTYPES, assert_close


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("member", MEMBERS)
def test_random_head_sizes(any_machine, member, seed):
    draw = random.Random(f"{member} {seed}")
    keys = draw.randint(17, 128) if member in DELTA_MEMBERS or seed % 2 else draw.randint(129, 256)
    sizes = {"keys": keys, "values": draw.randint(17, 256), "group": draw.randint(1, 2)}
    offsets = draw.choice([None, [0, 50, 130]])
    case = any_machine.draw(member, offsets=offsets, dtype=draw.choice(DTYPES), seed=seed, **sizes)
    assert all(x.is_contiguous() for name, x in assert_close(case).items() if name[0] != "d")


@pytest.mark.parametrize(("keys", "values"), [(1, 1), (256, 256), (129, 8)])
def test_the_ends_of_the_range(any_machine, keys, values):
    assert_close(any_machine.draw("gla", keys=keys, values=values, heads=2, dtype=DTYPES[1]))
