"""A reward function for GRPO and its kin. Copy it, and change the formula to suit.

Only `pass` and `fail` say anything about a sample. Scoring another outcome zero would punish the
model for a lost worker or a broken task, and would reward the rest of its group for nothing.
"""

import statistics
from collections.abc import Sequence

from kernel_assay import Outcome, Verdict

CORRECTNESS_REWARD = 1.0
# So that one outlier does not flatten the differences among the rest of its group.
SPEEDUP_CAP = 10.0


def reward(verdict: Verdict) -> float | None:
    """None masks the sample: for `error`, `task_defect`, `inconclusive` and any later outcome."""
    if verdict.outcome is Outcome.FAIL:
        return 0.0
    if verdict.outcome is not Outcome.PASS:
        return None
    if verdict.timing is None:
        return CORRECTNESS_REWARD
    return CORRECTNESS_REWARD + min(verdict.timing.speedup, SPEEDUP_CAP)


def advantages(rewards: Sequence[float | None]) -> list[float | None]:
    """Standardises the rewards of one prompt's samples.

    A masked sample is in neither the mean nor the deviation, and stays None: leave its tokens out
    of the loss.
    """
    scored = [value for value in rewards if value is not None]
    if not scored:
        return list(rewards)
    baseline = statistics.mean(scored)
    spread = statistics.pstdev(scored) + 1e-6
    return [None if value is None else (value - baseline) / spread for value in rewards]
