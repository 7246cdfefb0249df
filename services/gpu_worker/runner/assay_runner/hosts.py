"""The objects through which the C++ runner reaches a task or a candidate."""

import abc
import gc
import math
import os
import re
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

import torch

from assay_runner import (
    cuda_context,
    cuda_file,
    draws,
    entry_points,
    inductor_names,
    observation,
    precision,
    process_state,
    reply,
    shared_pool,
    source,
    triton_hooks,
    triton_launcher,
    warm_up,
)
from assay_runner._native import Timing
from assay_runner.arguments import call_with, flatten, unflatten
from assay_runner.cpu import cuda_requests, interpreter
from assay_runner.live_module import LiveModule
from assay_runner.observation import Observation
from assay_runner.replay import writer


class _Host(abc.ABC):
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
        # The dtype that the batch casts everything to, which is then the task's own.
        self.precision: torch.dtype | None = None

    def open_device(self) -> str:
        if self._device == "cpu":
            cuda_requests.serve_with_cpu()
            interpreter.install()
        else:
            # Another card's job could keep a yielded core for longer than a timed round's calls.
            cuda_context.make(self._device, yielding=not self._on_the_clock)
            os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())
            if not self._is_timed():
                triton_launcher.install()
                triton_hooks.compile_side_by_side()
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
        inductor_names.restore_for(self._text)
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
        self, structure: str, tensors: list[torch.Tensor], dtype: torch.dtype | None, seed: int
    ) -> LiveModule:
        draws.seed_python_generators(seed)
        constructor = entry_points.constructor_of(self._module, self._entry_point)
        module = call_with(constructor, unflatten(structure, tensors))
        if not isinstance(module, torch.nn.Module):
            raise TypeError(f"{self._entry_point} is not a torch.nn.Module")
        return LiveModule(module, self._device, dtype or self.precision)

    def allocate_from_shared_pool(self, wanted: bool) -> None:
        shared_pool.want(wanted)

    def begin_call(self, tuning: int, timing: Timing, guard_byte: int | None) -> None:
        if tuning != observation.current().tuning_index:
            triton_hooks.forget_choices()
        seen = Observation(tuning, timing, timeout_seconds=self._timeout_seconds)
        if guard_byte is not None:
            seen.stray_byte = guard_byte
        observation.begin(seen)

    def end_call(self) -> Observation:
        seen = observation.current()
        seen.asked_for_tf32 |= self._device != "cpu" and process_state.libraries_may_use_tf32()
        return seen

    def is_generated(self, kernel: str) -> bool:
        """Whether torch.compile wrote it. Its output is the module's own once pasted there."""
        return (
            kernel.startswith("triton_")
            and "torch._inductor.compile_fx" in sys.modules
            and not re.search(rf"\bdef\s+{re.escape(kernel)}\b", self._text)
        )

    def _is_timed(self) -> bool:
        return False

    @abc.abstractmethod
    def _likely_names(self) -> list[str]: ...

    @abc.abstractmethod
    def _find_entry_point(self) -> str: ...


class CandidateHost(_Host):
    _module_name = source.CANDIDATE

    def __init__(self, on_gpu: bool, is_idle: Callable[[], bool], mode: str) -> None:
        """`mode` is a CandidateMode of judge_protocol.h."""
        self._mode = mode
        super().__init__(on_gpu, is_idle, on_the_clock=self._is_timed())
        if self._is_timed():
            triton_hooks.tune_for_speed()
            torch.backends.cudnn.deterministic = False

    def keeps_to_one_stream(self) -> bool:
        return self._mode == "one_stream"

    def _is_timed(self) -> bool:
        return self._mode.startswith("timed")

    def _likely_names(self) -> list[str]:
        return entry_points.usual_names(self._named, self.task_class)

    def _find_entry_point(self) -> str:
        return entry_points.candidate_in(self._module, self._named, self.task_class)


class TaskHost(_Host):
    _module_name = source.TASK
    _untouched: process_state.Snapshot | None = None

    def load(self) -> str:
        """Each job gets new globals, since probes write to tensors that may be among them."""
        if self._untouched is None:
            self._untouched = process_state.Snapshot()
        elif self._untouched.still_holds():
            del self._module, sys.modules[self._module_name]
            gc.collect()
        else:
            # The daemon then takes a new judge.
            raise RuntimeError("an earlier run of the task changed PyTorch or its settings")
        return super().load()

    def keeps_to_one_stream(self) -> bool:
        return "stream" not in self._text.lower()

    def as_python(self, candidate: str) -> str:
        return cuda_file.as_python(candidate, self._text, self.task_class, self._task())

    def constructor_arguments(self, seed: int) -> tuple[str, list[torch.Tensor]]:
        draws.seed_python_generators(seed)
        draw = entry_points.member(self._module, "get_init_inputs")
        structure, tensors = flatten(draws.constructor_arguments(draw, self._task()))
        return structure, precision.cast_floating(tensors, self.precision)

    def inputs(self, seed: int) -> tuple[str, list[torch.Tensor]]:
        draws.seed_python_generators(seed)
        draw = entry_points.member(self._module, "get_inputs")
        structure, tensors = flatten(draws.drawn_inputs(draw, self._task(), self._device, seed))
        moved = [tensor.to(self._device) for tensor in tensors]
        return structure, precision.cast_floating(moved, self.precision)

    def write_script(self, header: str, tensors: list[torch.Tensor]) -> str:
        return writer.write(self, self._text, self._device, header, tensors)

    def _task(self) -> Any:
        return entry_points.member(self._module, self.task_class)

    def _likely_names(self) -> list[str]:
        return [self._named or "Model"]

    def _find_entry_point(self) -> str:
        self.task_class = entry_points.task_class_in(self._module, self._named)
        return self.task_class
