"""A reward function for TRL's GRPOTrainer and RLOOTrainer. It does not import TRL."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ._batch import Settings
from ._client import Client
from ._errors import InputError
from ._rewards import FOR_TRAINING, Baselines, audit_step, client_for, pair_of, rates_of, run_of

__all__ = ["KernelReward"]

_Completion = str | Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class KernelReward:
    """Audits each call's completions as one batch, and gives None for those that are masked."""

    server: str | Client | None = None
    """By default $ASSAY_SERVER, or else 127.0.0.1:7420."""
    _: KW_ONLY
    run: str = "trl"
    """The batches' label `run`."""
    settings: Settings = FOR_TRAINING
    column: str = "reference"
    """The data set's column that has the task's source. A row with None there is not scored."""
    prefix: str = ""
    """Put before each reply, such as a "<think>" that the chat template left in the prompt."""
    fill_masks: bool = False
    """Gives a masked sample its task's mean. Beside other reward functions, None counts as 0."""
    deadline_seconds: float | None = None
    """For one call. What is unfinished then is masked."""

    def __call__(
        self,
        completions: Sequence[_Completion],
        *,
        trainer_state: Any = None,
        log_metric: Callable[[str, float], None] | None = None,
        log_extra: Callable[[str, list[str]], None] | None = None,
        **columns: Any,
    ) -> list[float | None]:
        if self.column not in columns:
            raise InputError(
                f"the data set has no column {self.column!r} with each task's source; name one "
                "with column=, and leave remove_unused_columns off"
            )
        names = columns.keys() & {self.column, "entry_point", "task_name", "split"}
        rows = {
            place: {name: columns[name][place] for name in names}
            for place, reference in enumerate(columns[self.column])
            if reference is not None
        }
        pairs = [
            pair_of(row[self.column], self.prefix + _reply_in(completions[place]), row)
            for place, row in rows.items()
        ]
        run = run_of(self.run, next(iter(rows.values()), {}))
        step = trainer_state.global_step if trainer_state else 0
        client = client_for(self.server)
        verdicts = audit_step(client, pairs, self.settings, run, step, self.deadline_seconds)

        places = range(len(completions))
        if log_metric and verdicts:
            for name, rate in rates_of(verdicts).items():
                log_metric(f"assay/{name}", rate)
        if log_extra:
            told = {place: verdict.feedback for place, verdict in zip(rows, verdicts, strict=True)}
            log_extra("assay/feedback", [told.get(place, "") for place in places])
        rewards: Sequence[float | None] = [verdict.reward for verdict in verdicts]
        if self.fill_masks:
            rewards = Baselines().fill_masks(verdicts)
        return list(map(dict(zip(rows, rewards, strict=True)).get, places))


def _reply_in(completion: _Completion) -> str:
    """Of a conversation, the model's last message. Tools' messages are not its answer."""
    if isinstance(completion, str):
        return completion
    said = [one.get("content") for one in completion if one.get("role", "assistant") == "assistant"]
    content = (said and said[-1]) or ""
    return content if isinstance(content, str) else "".join(p.get("text") or "" for p in content)
