"""The objects through which the C++ runner reaches a task or a candidate."""

import contextlib
import math
import os
import re
import sys
from types import CodeType, ModuleType
from typing import Any

import torch

from assay_runner import observation, source, triton_hooks
from assay_runner._native import Timing
from assay_runner.arguments import flatten, unflatten
from assay_runner.cpu import cuda_requests, interpreter
from assay_runner.live_module import LiveModule, seed_python_generators
from assay_runner.observation import Observation
from assay_runner.replay import writer

_IDLE_BYTES_KEPT = 2 << 30


class _Host:
    _module_name: str
    _entry_point: str
    _text: str
    _code: CodeType
    _module: ModuleType

    def __init__(self, on_gpu: bool) -> None:
        self._device = "cuda:0" if on_gpu else "cpu"
        self._timeout_seconds = math.inf

    def open_device(self) -> str:
        if self._device == "cpu":
            cuda_requests.serve_with_cpu()
            interpreter.install()
        else:
            torch.zeros(1, device=self._device)
            os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())
        return self._device

    def parse(self, text: str, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        self._text = source.extract_code(text, self._entry_point)
        self._code = source.compile_module(self._text, self._module_name)

    def load(self) -> None:
        # Tensors made at the top level are then the same on both sides.
        torch.manual_seed(0)
        seed_python_generators(0)
        self._module = source.run_module(self._code, self._module_name)
        self._member(self._entry_point)

    def build(
        self, structure: str, tensors: list[torch.Tensor], dtype: torch.dtype | None, seed: int
    ) -> LiveModule:
        seed_python_generators(seed)
        module = self._member(self._entry_point)(*unflatten(structure, tensors))
        if not isinstance(module, torch.nn.Module):
            raise TypeError(f"{self._entry_point} is not a torch.nn.Module")
        return LiveModule(module, self._device, dtype)

    def begin_call(self, tuning: int, timing: Timing, guard_byte: int | None) -> None:
        if tuning != observation.current().tuning_index:
            triton_hooks.forget_choices()
        seen = Observation(tuning, timing, timeout_seconds=self._timeout_seconds)
        if guard_byte is not None:
            seen.stray_byte = guard_byte
        observation.begin(seen)

    def end_call(self) -> Observation:
        if self._device != "cpu":
            _give_back_idle_memory()
        seen = observation.current()
        seen.asked_for_tf32 |= self._device != "cpu" and _libraries_may_use_tf32()
        return seen

    def is_generated(self, kernel: str) -> bool:
        """Whether torch.compile wrote it. Its output is the module's own once pasted there."""
        return (
            kernel.startswith("triton_")
            and "torch._inductor.compile_fx" in sys.modules
            and not re.search(rf"\bdef\s+{re.escape(kernel)}\b", self._text)
        )

    def _member(self, name: str) -> Any:
        if not hasattr(self._module, name):
            raise NameError(f"the code defines no {name}")
        return getattr(self._module, name)


class CandidateHost(_Host):
    _module_name = source.CANDIDATE
    _entry_point = "ModelNew"


class TaskHost(_Host):
    _module_name = source.TASK
    _entry_point = "Model"

    def constructor_arguments(self, seed: int) -> tuple[str, list[torch.Tensor]]:
        return self._draw("get_init_inputs", seed)

    def inputs(self, seed: int) -> tuple[str, list[torch.Tensor]]:
        structure, tensors = self._draw("get_inputs", seed)
        return structure, [tensor.to(self._device) for tensor in tensors]

    def write_script(self, header: str, tensors: list[torch.Tensor]) -> str:
        return writer.write(self, self._text, self._device, header, tensors)

    def _draw(self, function: str, seed: int) -> tuple[str, list[torch.Tensor]]:
        seed_python_generators(seed)
        values = self._member(function)()
        if not isinstance(values, list | tuple):
            raise TypeError(f"{function}() returned a {type(values).__name__}, not a list")
        return flatten(values)


def _give_back_idle_memory() -> None:
    """Other jobs share the card, and PyTorch would keep all that the largest probe needed."""
    if torch.cuda.memory_reserved() - torch.cuda.memory_allocated() > _IDLE_BYTES_KEPT:
        with contextlib.suppress(RuntimeError):  # A lost context has been reported already.
            torch.cuda.empty_cache()


def _libraries_may_use_tf32() -> bool:
    try:
        return bool(torch.backends.cuda.matmul.allow_tf32 or torch.backends.cudnn.allow_tf32)
    except RuntimeError:  # These raise once `fp32_precision` has been set to differ from them.
        return True
