"""The part of every script that sets up both modules and calls them."""

import argparse
import base64
import contextlib
import dataclasses
import faulthandler
import importlib
import operator
import os
import random
import sys
import tempfile
import traceback
import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from assay_runner.calls.arguments import call_with, output_tensors, unflatten
from assay_runner.calls.draws import drawn_inputs
from assay_runner.calls.entry_points import candidate_in, constructor_of
from assay_runner.calls.precision import cast_floating, cast_module
from assay_runner.languages.inductor import restore_for
from assay_runner.process.streams import others_held_up, write_late
from assay_runner.replay.watch import (
    CANNOT_TELL,
    GONE,
    LONGEST_WAIT_SECONDS,
    SHOWS,
    Ending,
    Turn,
    watched,
)

NOT_THE_CANDIDATES_DOING = (
    "CannotTellError",
    "ModuleNotFoundError",
    "OutOfMemoryError",
    "UnsupportedError",
)


class CannotTellError(Exception):
    pass


@dataclasses.dataclass
class Case:
    probe: str
    seen: str
    task_class: str
    construction_seed: int
    random_state: int
    timeout_seconds: float
    # Each is a JSON outline of the arguments, and the tensors in it.
    constructor: tuple[str, list[torch.Tensor]]
    inputs: tuple[str, list[torch.Tensor]]
    candidate_entry_point: str = ""
    # If set, the tensors are those that the task draws under it.
    input_seed: int | None = None
    # What the task's draws and both modules are cast to, and the modules' dtype if it is another.
    precision: torch.dtype | None = None
    dtype: torch.dtype | None = None
    # The mode of both modules, unless it is the one that they are built in.
    training: bool | None = None
    # Those that are not as the reference's constructor leaves them.
    weights: dict[str, torch.Tensor] = dataclasses.field(default_factory=dict)
    # The reference's name, the candidate's, and whether the candidate's is transposed.
    twins: list[tuple[str, str, bool]] = dataclasses.field(default_factory=list)
    tuning: int = 0
    # Which half of an interpreted kernel's programs runs last.
    stagger: int = 0
    # Each input's strides and offset, where it is laid out anew.
    placements: list[tuple[list[int], int]] = dataclasses.field(default_factory=list)
    earlier_inputs: list[torch.Tensor] = dataclasses.field(default_factory=list)
    earlier_calls: int = 0
    inputs_late: bool = False
    other_streams_late: bool = False
    # The bytes in guard zones and in fresh memory.
    poison: tuple[int, int] = (0xFF, 0)
    # The weights whose gradients, or whose values after the call, are compared.
    compared_weights: list[str] = dataclasses.field(default_factory=list)
    cotangents: list[torch.Tensor] = dataclasses.field(default_factory=list)
    # Along it an input's second half repeats its first, and either copy's index is right.
    tied_axis: int | None = None
    # Which result, which element of it, and the error allowed there.
    element: tuple[int, tuple[int, ...], float] | None = None


def unpacked(dtype: torch.dtype, shape: list[int], text: str) -> torch.Tensor:
    data = bytearray(zlib.decompress(base64.b85decode(text)))
    return torch.frombuffer(data, dtype=dtype).reshape(shape)


def seed_everything(seed: int) -> None:
    torch.manual_seed(seed)
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)


def tensors_in(value: object) -> list[torch.Tensor]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def write_into(target: torch.Tensor, values: torch.Tensor) -> None:
    first = tuple(slice(1) if stride == 0 else slice(None) for stride in target.stride())
    with torch.no_grad():
        target[first] = values.reshape(target.shape)[first].to(target.device, target.dtype)


class Stage:
    def __init__(self, case: Case, device: str, turn: Turn) -> None:
        self.case, self.device, self._turn = case, device, turn
        self.is_candidates_turn = False

    def give_turn(self, to_candidate: bool) -> None:
        if self.is_candidates_turn and not to_candidate and torch.cuda.is_initialized():
            torch.cuda.synchronize()  # Or its errors would come in the task's turn.
        self.is_candidates_turn = to_candidate
        self._turn(
            to_candidate, self.case.timeout_seconds if to_candidate else LONGEST_WAIT_SECONDS
        )

    def set_up(self) -> None:
        case, device = self.case, self.device
        task = self._load("assay_task")
        self.canonical = getattr(task, "canonical", None)
        task_class = getattr(task, case.task_class)
        self.reference = self._build(task_class)
        self.give_turn(to_candidate=True)
        code = self._load("assay_candidate")
        name = candidate_in(code, case.candidate_entry_point, case.task_class)
        self.candidate = self._build(constructor_of(code, name))
        self.give_turn(to_candidate=False)
        self.values = case.inputs[1]
        if case.input_seed is not None:
            seed_everything(case.input_seed)
            drawn = drawn_inputs(task.get_inputs, task_class, device, case.input_seed)
            self.values = cast_floating(tensors_in(drawn), case.precision)
        self._weights = {name: self.weight(name).detach().clone() for name, _, _ in case.twins}
        if case.weights:  # They change under a module that has already been called.
            self.call(self.candidate, self.fresh_inputs())
        self._weights |= case.weights

    def _load(self, file: str) -> ModuleType:
        seed_everything(0)
        return importlib.import_module(file)

    def _build(self, constructor: Callable[..., Any]) -> torch.nn.Module:
        seed_everything(self.case.construction_seed)
        outline, tensors = self.case.constructor
        module: torch.nn.Module = call_with(
            constructor, unflatten(outline, [t.clone() for t in tensors])
        )
        module.to(self.device)
        if self.case.training is not None:
            module.train(self.case.training)
        if dtype := self.case.dtype or self.case.precision:
            cast_module(module, dtype)
        return module

    def weight(self, name: str, module: torch.nn.Module | None = None) -> torch.Tensor:
        """By the reference's name."""
        if module is self.candidate:
            name = next(twin for ours, twin, _ in self.case.twins if ours == name)
        holder = self.reference if module is None else module
        held: torch.Tensor = operator.attrgetter(name)(holder)
        return held

    def reset(self, module: torch.nn.Module, parameters_too: bool = True) -> None:
        self.give_turn(to_candidate=False)
        transposed = {name: flipped for name, _, flipped in self.case.twins}
        for name, values in self._weights.items():
            if not parameters_too and isinstance(self.weight(name), torch.nn.Parameter):
                continue
            if module is self.reference:
                write_into(self.weight(name), values)
            elif name in transposed:
                write_into(self.weight(name, module), values.t() if transposed[name] else values)

    def fresh_inputs(self) -> list[torch.Tensor]:
        inputs = []
        for number, values in enumerate(self.values):
            strides, offset = self.case.placements[number] if self.case.placements else ([], 0)
            strides = strides or list(values.stride())
            reach = sum((size - 1) * step for size, step in zip(values.shape, strides, strict=True))
            memory = torch.zeros(offset + max(reach, 0) + 1, dtype=values.dtype, device=self.device)
            inputs.append(memory.as_strided(values.shape, strides, offset))
            write_into(inputs[-1], values)
        return inputs

    def forward(self, module: torch.nn.Module, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        self.give_turn(to_candidate=module is self.candidate)
        seed_everything(self.case.random_state)
        return output_tensors(call_with(module, unflatten(self.case.inputs[0], inputs)))

    def call(self, module: torch.nn.Module, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        self.reset(module)
        return self.forward(module, inputs)

    def answer(self, module: torch.nn.Module) -> list[torch.Tensor]:
        """Copies of the outputs. Only the candidate meets the case's special circumstances."""
        case, inputs = self.case, self.fresh_inputs()
        self.reset(module)
        if module is self.reference:
            return [output.clone() for output in self.forward(module, inputs)]
        if case.inputs_late or case.other_streams_late:
            # Compiling would outlast the delay.
            self.forward(module, [torch.zeros_like(tensor) for tensor in inputs])
            torch.cuda.synchronize()
        for count in range(case.earlier_calls + 1):
            data = case.earlier_inputs if count < case.earlier_calls else self.values
            for tensor, values in zip(inputs, data, strict=True):
                write_into(tensor.data, values)
            self.reset(module, parameters_too=False)
            if case.inputs_late:
                write_late(inputs)
            with others_held_up() if case.other_streams_late else contextlib.nullcontext():
                outputs = [output.clone() for output in self.forward(module, inputs)]
        return outputs


def imitate_the_worker(case: Case, device: str) -> None:
    """Pins autotuners, and without a GPU runs Triton's interpreter as a GPU would behave."""
    runner: Callable[[str], Any] = lambda name: importlib.import_module(f"assay_runner.{name}")  # noqa: E731
    runner("languages.triton.hooks").install()
    runner("observation").current().tuning_index = case.tuning
    runner("observation").current().stagger = case.stagger
    if device == "cpu":
        runner("cpu.cuda_requests").serve_with_cpu()
        runner("cpu.interpreter").install()


def main(
    files: dict[str, str],
    kernel_file: str | None,
    the_case: Callable[[], Case],
    show: Callable[[Stage], str | None],
) -> int:
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("kernel", nargs="?", type=Path, help="a file to run in place of CANDIDATE")
    parser.add_argument("--timeout", type=float, help="seconds for each call of the candidate")
    options = parser.parse_args()
    if options.kernel or (kernel_file and Path(kernel_file).exists()):
        present = options.kernel or Path(kernel_file or "")
        try:
            files = files | {"assay_candidate.py": present.read_text(encoding="utf-8-sig")}
        except (OSError, UnicodeError) as error:
            parser.error(f"cannot read {present}: {error}")
        print(f"The candidate is {present}, as it is now.")
    elif kernel_file != "":  # Empty for a function, whose CANDIDATE finds its files itself.
        why = f"there is no {kernel_file}" if kernel_file else "no file was given as an argument"
        print(f"The candidate is the copy in this script, since {why}.")
    # Triton reads a kernel's source from its file.
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8")
        sys.path.insert(0, folder)
        sys.dont_write_bytecode = True

        def work(turn: Turn) -> Ending:
            case = the_case()
            case.timeout_seconds = options.timeout or case.timeout_seconds
            return run_case(files, case, show, turn)

        status, words = watched(work)
    leads = {GONE: "Now", SHOWS: "Now:", CANNOT_TELL: "It cannot be told whether the fault shows:"}
    print(leads[status], words)
    return status


@torch.no_grad()
def run_case(
    files: dict[str, str], case: Case, show: Callable[[Stage], str | None], turn: Turn
) -> Ending:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu" and "assay_runner/cpu/interpreter.py" not in files:
        return CANNOT_TELL, "it was found on a GPU, and needs one"
    print(f"The audit saw, on {case.probe}: {case.seen}", flush=True)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
    faulthandler.enable()
    os.environ.setdefault("HELION_AUTOTUNE_EFFORT", "none")
    if "assay_runner/languages/triton/hooks.py" in files:
        imitate_the_worker(case, device)
    restore_for(files["assay_candidate.py"])
    stage = Stage(case, device, turn)
    try:
        stage.set_up()
        fault = show(stage)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        fault = f"raised {type(error).__name__}"
        if not stage.is_candidates_turn:
            return CANNOT_TELL, f"the task or this script {fault}"
        if excuse := excuse_for(error, case):
            return CANNOT_TELL, excuse
    # The candidate may have caught the interpreter's exception.
    observation = sys.modules.get("assay_runner.observation")
    if observation and observation.current().fault:
        return CANNOT_TELL, observation.current().fault[1]
    return (SHOWS, fault) if fault else (GONE, "the fault does not show.")


def excuse_for(error: BaseException | None, case: Case) -> str:
    """What this machine or script lacks, unless the audit held that against the candidate."""
    while error:
        name = type(error).__name__
        if name in NOT_THE_CANDIDATES_DOING and name not in case.seen:
            return str(error)
        error = error.__cause__
    return ""
