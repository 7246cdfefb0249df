"""Reward functions for verl, which loads them from pkg://kernel_assay.verl. It is not imported."""

import asyncio
import collections
import dataclasses
import functools
import itertools
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ._async_client import on_a_thread
from ._batch import Pair, Policy, Requirements, RewardWeights, Settings
from ._client import Client, OnErrand
from ._errand import Errand
from ._errors import InputError
from ._rewards import (
    FOR_TRAINING,
    Baselines,
    audit_step,
    client_for,
    is_held_out,
    log,
    pair_of,
    rates_of,
    run_of,
)
from ._verdict import Verdict

__all__ = ["compute_score", "compute_scores"]

# verl logs only warnings, and has no way for a reward function to report a training metric.
log.setLevel(log.level or logging.INFO)

# Ray lets an actor have no more calls open, so the rest of a step would never come.
_MOST_OPEN_CALLS = 1000
_QUIET_SECONDS = 1.0
_QUIET_SECONDS_IN_A_STEP = 30.0
_PARTS_OF_SETTINGS = {"policy": Policy, "requirements": Requirements, "reward": RewardWeights}

_Score = dict[str, float]
_batches_sent: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)


async def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: str,
    extra_info: Mapping[str, Any] | None = None,
    **reward_kwargs: Any,
) -> _Score:
    """For the managers that score one sample a call. Calls wait for each other, and share a batch.

    `ground_truth` is the task's source. docs/training.md has the `reward_kwargs`.
    """
    options, row = _options_from(reward_kwargs), extra_info or {}
    size = 0 if is_held_out(row) else options.prompts * options.rollouts
    step = _step(asyncio.get_running_loop(), options, run_of(options.run, row), _step_of(row), size)
    return await step.score(pair_of(ground_truth, options.prefix + solution_str, row))


def compute_scores(
    data_sources: Sequence[str],
    solution_strs: Sequence[str],
    ground_truths: Sequence[str],
    extra_infos: Sequence[Mapping[str, Any] | None],
    **reward_kwargs: Any,
) -> list[_Score]:
    """For the manager `batch`, which passes a whole step."""
    options, rows = _options_from(reward_kwargs), [row or {} for row in extra_infos]
    samples = zip(ground_truths, solution_strs, rows, strict=True)
    pairs = [pair_of(task, options.prefix + reply, row) for task, reply, row in samples]
    first = rows[0] if rows else {}
    verdicts = options.audit(options.client, pairs, run_of(options.run, first), _step_of(first))
    return _scores(verdicts, Baselines())


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options:
    client: Client
    settings: Settings
    run: str = "verl"
    prompts: int = 0
    rollouts: int = 1
    prefix: str = ""
    deadline_seconds: float | None = None

    def audit(self, client: Client, pairs: list[Pair], run: str, step: int | None) -> list[Verdict]:
        step = next(_batches_sent[run]) if step is None else step
        return audit_step(client, pairs, self.settings, str(run), step, self.deadline_seconds)


def _options_from(reward_kwargs: dict[str, Any]) -> _Options:
    # verl adds these where there is a reward model too.
    reward_kwargs.pop("reward_router_address", None)
    reward_kwargs.pop("reward_model_tokenizer", None)
    return _options_in(json.dumps(reward_kwargs, sort_keys=True, default=_from_omegaconf))


def _from_omegaconf(node: Any) -> object:
    return dict(node) if isinstance(node, Mapping) else list(node)


@functools.cache
def _options_in(text: str) -> _Options:
    """Made once, since it may start a service."""
    given = json.loads(text)
    server, on_ray = given.pop("server", None), given.pop("ray", None)
    if server and on_ray is not None:
        raise InputError("reward_kwargs has both server and ray")
    try:
        settings = _overlaid(FOR_TRAINING, given.pop("settings", None) or {})
        options = _Options(client=client_for(server), settings=settings, **given)
    except TypeError as error:
        raise InputError(f"in reward_kwargs: {error}") from None
    if on_ray is None:
        return options
    from .ray import start

    return dataclasses.replace(options, client=start(**on_ray).client())


def _overlaid(defaults: Any, given: Mapping[str, Any]) -> Any:
    fields = dict(given)
    for name, kind in _PARTS_OF_SETTINGS.items():
        if name in fields:
            if not isinstance(fields[name], Mapping):
                raise TypeError(f"{name} takes the fields of {kind.__name__}, not {fields[name]!r}")
            fields[name] = _overlaid(kind(), fields[name])
    return dataclasses.replace(defaults, **fields)


def _step_of(row: Mapping[str, Any]) -> int | None:
    """verl's rollout server notes how many updates its weights have had."""
    step = row.get("global_steps")
    return None if step is None else int(step)


def _scores(verdicts: list[Verdict], baselines: Baselines) -> list[_Score]:
    return [
        {"score": score, "acc": (rates := rates_of([verdict])).pop("pass"), **rates}
        for verdict, score in zip(verdicts, baselines.fill_masks(verdicts), strict=True)
    ]


class _Step:
    """Gathers samples until it has `size` of them, or no more come."""

    def __init__(self, options: _Options, run: str, number: int | None, size: int) -> None:
        self._options, self._run, self._number, self._size = options, run, number, size
        self._baselines = Baselines()
        self._arrived = 0
        self._pairs: list[Pair] = []
        self._full = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._batch: asyncio.Task[list[_Score]] | None = None

    async def score(self, pair: Pair) -> _Score:
        if not self._pairs:
            self._batch = asyncio.create_task(self._audit(self._pairs, self._full, self._batch))
        assert self._batch
        place = len(self._pairs)
        self._pairs.append(pair)
        self._arrived += 1
        if self._timer:
            self._timer.cancel()
        if self._size and self._arrived % self._size == 0:
            self._end()
        else:
            quiet = _QUIET_SECONDS_IN_A_STEP if self._size else _QUIET_SECONDS
            self._timer = asyncio.get_running_loop().call_later(quiet, self._end)
            if len(self._pairs) == _MOST_OPEN_CALLS:
                self._send()
        # One caller that gives up must not end the others' batch.
        return (await asyncio.shield(self._batch))[place]

    def _end(self) -> None:
        if not self._pairs:
            return
        # Under a step's own number, the count goes on, so that its last sample need not wait.
        if self._number is None:
            self._arrived = 0
        self._send()

    def _send(self) -> None:
        self._full.set()
        self._pairs, self._full = [], asyncio.Event()

    async def _audit(
        self, pairs: list[Pair], full: asyncio.Event, earlier: asyncio.Task[list[_Score]] | None
    ) -> list[_Score]:
        await full.wait()
        errand = Errand(self._options.deadline_seconds)
        client = OnErrand(self._options.client._connection, errand)
        verdicts = await on_a_thread(
            errand, lambda: self._options.audit(client, pairs, self._run, self._number)
        )
        if self._number is None:  # The batch before may be another step's.
            return _scores(verdicts, Baselines())
        if earlier:  # It may have the rest of a masked sample's group.
            await asyncio.wait([earlier])
        return _scores(verdicts, self._baselines)


# Steps overlap where generation runs ahead of training.
@functools.lru_cache(maxsize=64)
def _step(loop: object, options: _Options, run: str, number: int | None, size: int) -> _Step:
    return _Step(options, run, number, size)
