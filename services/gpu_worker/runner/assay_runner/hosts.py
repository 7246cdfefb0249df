"""The objects through which the C++ runner reaches submitted code."""

import abc
import math
from collections.abc import Callable
from types import CodeType, ModuleType

import torch

from assay_runner import languages, observation, reply, source
from assay_runner._native import Timing, note_own_launch
from assay_runner.calls import draws, entry_points, precision
from assay_runner.calls.arguments import call_with, unflatten
from assay_runner.cpu import cuda_requests
from assay_runner.faults import LACKS
from assay_runner.instruments import twins
from assay_runner.live_module import LiveModule
from assay_runner.observation import Observation
from assay_runner.process import (
    cuda_context,
    excuses,
    memory_limit,
    process_state,
    shared_pool,
    warm_up,
)


class Host(abc.ABC):
    _module_name: str
    _text: str
    _code: CodeType
    _module: ModuleType
    # The class or function that is called.
    _entry_point: str

    def __init__(self, on_gpu: bool, is_idle: Callable[[], bool], on_the_clock: bool) -> None:
        self._device = "cuda:0" if on_gpu else "cpu"
        self._on_the_clock = on_the_clock
        self._is_idle = is_idle
        self._timeout_seconds = math.inf
        self._named = self.task_class = ""
        self._hooked: set[languages.Language] = set()
        # The dtype that the batch casts everything to, which is then the task's own.
        self.precision: torch.dtype | None = None

    def open_device(self) -> str:
        if self._device == "cpu":
            cuda_requests.serve_with_cpu()
        else:
            # Another card's job could keep a yielded core for longer than a timed round's calls.
            cuda_context.make(self._device, yielding=not self._on_the_clock)
        for language in languages.known():
            language.open(self._device != "cpu", self._is_timed())
        return self._device

    def warm_up(self) -> None:
        if not self._is_idle():
            return
        for step in warm_up.steps(self._device, for_judge=self._module_name == source.TASK):
            step()
            if not self._is_idle():
                break

    def parse(
        self, text: str, named: str, task_class: str, cast_to: str, timeout_seconds: float
    ) -> None:
        self.precision = precision.BY_NAME[cast_to]
        self._named, self.task_class, self._timeout_seconds = named, task_class, timeout_seconds
        self._text = reply.extract_code(text, self._likely_names())
        self._code = source.compile_module(self._text, self._module_name)

    def load(self) -> str:
        """Returns a note for the verdict, or nothing."""
        for language in languages.known():
            language.before_loading(self._text)
        for language in languages.imported_by(self._text):
            if lack := language.lack():
                observation.give_up(LACKS + lack)
            if language not in self._hooked:
                self._hooked.add(language)
                language.hook()
        # Tensors made at the top level are then the same on both sides.
        torch.manual_seed(0)
        draws.seed_python_generators(0)
        self._module = source.run_module(self._code, self._module_name)
        self._entry_point = self._find_entry_point()
        expected = self._likely_names()[0]
        if self._entry_point == expected:
            return ""
        return f"the candidate defines no {expected}, so its {self._entry_point} was used"

    def build(
        self,
        structure: str,
        tensors: list[torch.Tensor],
        dtype: torch.dtype | None,
        seed: int,
        training: bool | None,
    ) -> LiveModule:
        draws.seed_python_generators(seed)
        constructor = entry_points.constructor_of(self._module, self._entry_point)
        module = call_with(constructor, unflatten(structure, tensors))
        if not isinstance(module, torch.nn.Module):
            raise TypeError(f"{self._entry_point} is not a torch.nn.Module")
        if training is not None:
            module.train(training)
        return LiveModule(module, self._device, dtype or self.precision)

    def allocate_from_shared_pool(self, wanted: bool) -> None:
        shared_pool.want(wanted)

    def begin_call(
        self, tuning: int, timing: Timing, guard_byte: int | None, stagger: int, other_ties: bool
    ) -> None:
        if tuning != observation.current().tuning_index:
            for language in languages.known():
                language.forget_tuning()
        seen = Observation(tuning, timing, stagger=stagger, timeout_seconds=self._timeout_seconds)
        seen.other_ties, seen.before_interpreting = other_ties, note_own_launch
        if guard_byte is not None:
            seen.stray_byte = guard_byte
        observation.begin(seen)

    def end_call(self) -> Observation:
        seen = observation.current()
        seen.asked_for_tf32 |= self._device != "cpu" and process_state.libraries_may_use_tf32()
        return seen

    arm_twins = staticmethod(twins.arm)
    twins_ran = staticmethod(twins.ran)

    def is_generated(self, kernel: str) -> bool:
        return any(language.is_generated(kernel, self._text) for language in languages.known())

    def _is_timed(self) -> bool:
        return False

    @abc.abstractmethod
    def _likely_names(self) -> list[str]: ...

    @abc.abstractmethod
    def _find_entry_point(self) -> str: ...


class CandidateHost(Host):
    _module_name = source.CANDIDATE

    def __init__(self, on_gpu: bool, is_idle: Callable[[], bool], mode: str) -> None:
        """`mode` is a CandidateMode of judge_protocol.h."""
        self._mode = mode
        super().__init__(on_gpu, is_idle, on_the_clock=self._is_timed())
        excuses.install()
        if self._is_timed():
            torch.backends.cudnn.deterministic = False

    limit_memory = staticmethod(memory_limit.set_to)

    def keeps_to_one_stream(self) -> bool:
        return self._mode == "one_stream"

    def _is_timed(self) -> bool:
        return self._mode.startswith("timed")

    def _likely_names(self) -> list[str]:
        return entry_points.usual_names(self._named, self.task_class)

    def _find_entry_point(self) -> str:
        return entry_points.candidate_in(self._module, self._named, self.task_class)
