"""The object through which the judge reaches a task, in KernelBench's form.

A problem in any other format has been wrapped as such a module by assay_formats.
"""

import contextlib
import gc
import itertools
import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from assay_runner import declaration, languages, reply, source
from assay_runner.calls import draws, entry_points, fp64, meanings, precision
from assay_runner.calls.arguments import flatten, output_tensors, unflatten
from assay_runner.hosts import Host
from assay_runner.process import process_state
from assay_runner.replay import writer

Flat = tuple[str, list[torch.Tensor]]


class TaskHost(Host):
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
        for language in languages.known():
            candidate = language.as_python(candidate, self._text, self.task_class, self._task())
        return candidate

    def compiles_each_shape(self, candidate: str) -> bool:
        code = reply.extract_code(candidate, entry_points.usual_names("", self.task_class))
        # Or an unused import would spare a kernel in another language some shapes.
        if re.search(r"\btriton\b|cpp_extension|_compile_kernel|nvrtc|cupy", code):
            return False
        written_in = (one for one in languages.imported_by(code) if not one.lack())
        return any(language.compiles_each_shape(code) for language in written_in)

    def constructor_arguments(self, seed: int) -> Flat:
        draws.seed_python_generators(seed)
        draw = entry_points.member(self._module, "get_init_inputs")
        structure, tensors = flatten(draws.constructor_arguments(draw, self._task()))
        return structure, precision.cast_floating(tensors, self.precision)

    def inputs(self, seed: int) -> Flat:
        return self._drawn(entry_points.member(self._module, "get_inputs"), seed)

    def contract(self, overlay: str) -> str:
        return declaration.contract_in(self._module, overlay)

    def meanings(self, seed: int) -> str:
        built_with = self.constructor_arguments(seed)
        module = self.build(*built_with, None, seed, None)
        seeds = itertools.count(seed)
        found = meanings.of_task(
            lambda: self.inputs(next(seeds)),
            lambda inputs: module.forward(*inputs, seed),
            self._text,
            built_with,
        )
        return json.dumps(found)

    def parameter_names(self) -> tuple[list[str], list[str]]:
        task = self._task()
        return declaration.names_in(task.forward)[1:], declaration.names_in(task)

    evaluate = staticmethod(declaration.evaluate)

    def has_canonical(self) -> bool:
        return callable(getattr(self._module, "canonical", None))

    def canonical(self, outputs: list[torch.Tensor]) -> list[torch.Tensor]:
        is_truth = any(output.dtype == torch.float64 for output in outputs)
        with fp64.throughout() if is_truth else contextlib.nullcontext():
            return output_tensors(self._module.canonical(*map(torch.clone, outputs)))

    def workloads(self) -> Sequence[tuple[str, Mapping[str, int]]]:
        return self._problem().workloads if hasattr(self._module, "__problem__") else []

    def inputs_of(self, seed: int, workload: int) -> Flat:
        return self._drawn(lambda: self._problem().inputs_of(workload), seed)

    def inputs_at(self, seed: int, changed: dict[str, int]) -> Flat:
        return self._drawn(lambda: self._problem().inputs_at(changed), seed)

    def accepts(self, workload: int, structure: str, *tensors: list[torch.Tensor]) -> bool:
        """The inputs, the expected outputs and the candidate's. A checker may write to any."""
        inputs, expected, got = ([one.clone() for one in part] for part in tensors)
        return bool(self._problem().accepts(workload, unflatten(structure, inputs), expected, got))

    def knows_other_answers(self) -> bool:
        return self._problem().knows_other_answers

    def write_script(self, header: str, tensors: list[torch.Tensor]) -> str:
        return writer.write(self, self._text, self._device, header, tensors)

    def _drawn(self, draw: Callable[[], Any], seed: int) -> Flat:
        draws.seed_python_generators(seed)
        structure, tensors = flatten(draws.drawn_inputs(draw, self._task(), self._device, seed))
        moved = [tensor.to(self._device) for tensor in tensors]
        return structure, precision.cast_floating(moved, self.precision)

    def _problem(self) -> declaration.Problem:
        problem: declaration.Problem = self._module.__problem__
        return problem

    def _task(self) -> Any:
        return entry_points.member(self._module, self.task_class)

    def _likely_names(self) -> list[str]:
        return [self._named or "Model"]

    def _find_entry_point(self) -> str:
        self.task_class = entry_points.task_class_in(self._module, self._named)
        return self.task_class
