"""Rewards and advantages for GRPO and its kin. Copy it, and change it to suit."""

import statistics
from collections.abc import Sequence

from kernel_assay import Verdict


def reward(verdict: Verdict) -> float | None:
    """None masks the sample. Zero would punish the model for a lost worker or a broken task."""
    return verdict.reward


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
