"""client/examples/reward.py."""

import random

import pytest

from kernel_assay import Outcome, Verdict
from reward import advantages, reward


def test_the_reward_is_the_verdicts_whatever_the_outcome():
    for value in (None, 0.0, 0.2):
        assert reward(Verdict(id="a", outcome=Outcome.INCONCLUSIVE, reward=value)) == value


def test_advantages_are_standardised():
    assert advantages([0, None, 3]) == pytest.approx([-1, None, 1], abs=1e-5)


def test_a_group_with_nothing_to_compare_teaches_nothing():
    assert advantages([None, None]) == [None, None]
    assert advantages([None, 2.0]) == [None, 0]
    assert advantages([1.1, None, 1.1, 1.1]) == [0, None, 0, 0]
    assert advantages([]) == []


@pytest.mark.parametrize("seed", range(20))
def test_masked_samples_change_no_other_advantage(seed):
    chance = random.Random(seed)
    group = [chance.choice([None, 0.0, 1 + chance.random()]) for _ in range(16)]
    found = advantages(group)
    assert [value is None for value in found] == [value is None for value in group]
    alone = advantages([value for value in group if value is not None])
    assert [value for value in found if value is not None] == alone
