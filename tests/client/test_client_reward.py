"""client/examples/reward.py."""

import random

import pytest

from kernel_assay import CallTime, Outcome, Timing, Verdict
from reward import advantages, reward


def passed_with(speedup):
    call = CallTime(median=1, mean=1, deviation=0, least=1, most=1, rounds=1, calls_a_round=1)
    timing = Timing(speedup=speedup, speedup_low=0, speedup_high=99, candidate=call, reference=call)
    return Verdict(id="a", outcome=Outcome.PASS, timing=timing)


def test_only_pass_and_fail_are_scored():
    rewards = {outcome: reward(Verdict(id="a", outcome=outcome)) for outcome in Outcome}
    masked = dict.fromkeys(["error", "task_defect", "inconclusive", "unknown"])
    assert rewards == {"pass": 1, "fail": 0} | masked


def test_a_measured_speedup_adds_to_the_reward_up_to_a_cap():
    assert [reward(passed_with(speedup)) for speedup in (0.25, 2, 500)] == [1.25, 3, 11]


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
