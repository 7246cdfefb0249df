"""GPU MODE: a folder with task.yml, and submissions that define `custom_kernel`."""

from __future__ import annotations

import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay_formats import _door, _sandbox
from assay_formats._door import InputError, Json, Node, Pair

if TYPE_CHECKING or "torch" in sys.modules:
    import torch

MARKER = "task.yml"

_SUBMISSION = "@SUBMISSION@"
# What memory that nothing has written holds. In every dtype it is a finite number.
_UNWRITTEN_BYTE = 0x45


def read(folder: Path, solutions: list[Path]) -> list[Pair]:
    task = _read_yaml(folder / MARKER)
    if task["multi_gpu"].of(bool, False):
        task["multi_gpu"].refuse("is set, and a problem for several GPUs cannot be audited")
    if task["lang"].value is not None:
        task["lang"].among(["py"])
    files, entry = _read_files(task, folder)
    reference = _door.reference_text("gpu_mode", ["data"], cases=_read_cases(task), files=files)
    pairs = []
    for path in solutions or [folder / "submission.py"]:
        if path.suffix.lower() != ".py":
            raise InputError(f"{path}: a GPU MODE submission is a .py file")
        own = {entry: _door.read_text(path)}
        candidate = _door.candidate_text("gpu_mode", entry=entry, files=own | files)
        name = Path(os.path.abspath(folder)).name
        pairs.append(Pair(name, path.stem, path, reference, candidate))
    return pairs


def _read_yaml(path: Path) -> Node:
    try:
        import yaml
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(name="PyYAML") from error
    try:
        return Node(yaml.safe_load(_door.read_text(path)), path)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML ({' '.join(str(error).split())})") from None


def _read_files(task: Node, folder: Path) -> tuple[dict[str, str], str]:
    """Those that the submission may import, and the name that it has among them."""
    files, entry = {}, "submission.py"
    harness = task["config"]["main"].value if task["config"].value else None
    for file in task["files"]:
        name, source = file["name"].relative_path(), file["source"].of(str)
        if source == _SUBMISSION:
            entry = name
        elif name != harness:
            if not os.path.isfile(folder / source):
                file["source"].refuse(f"names {folder / source}, which is not there")
            files[name] = _door.read_text(folder / source)
    if "reference.py" not in files:
        task["files"].refuse("has no reference.py")
    for name in ("generate_input", "ref_kernel", "check_implementation"):
        if not re.search(rf"\b{name}\b", files["reference.py"]):
            raise InputError(f"{folder / 'reference.py'}: it defines no {name}")
    return files, entry


def _read_cases(task: Node) -> dict[str, Json]:
    """By name. The first is the earliest of the ordinary tests that has the fewest sizes of 1."""
    cases = {}
    for kind in ("test", "benchmark"):
        for index, case in enumerate(task[f"{kind}s"]):
            for _, value in case.items():
                for item in value if isinstance(value.value, list) else [value]:
                    if not isinstance(item.value, str | bool | None):
                        item.of(float)
            cases[f"{kind}.{index}"] = case.of(dict)
    if not cases:
        task["tests"].refuse("lists no case")

    def kind_of(name: str) -> object:
        words = {key: value for key, value in cases[name].items() if isinstance(value, str)}
        return name.partition(".")[0], cases[name].keys(), words

    ordinary = [name for name in cases if kind_of(name) == kind_of(next(iter(cases)))]
    first = min(ordinary, key=lambda name: sum(size == 1 for size in cases[name].values()))
    return {first: cases[first]} | cases


def load_solution(entry: str, files: dict[str, str]) -> Callable[[Any], Any]:
    module = _sandbox.import_file(files, entry, _sandbox.CANDIDATE_FOLDER)
    kernel: Callable[[Any], Any] = module.custom_kernel
    return kernel


class Problem:
    def __init__(self, cases: dict[str, Json], files: dict[str, str]) -> None:
        self._module = _sandbox.import_file(files, "reference.py", _sandbox.TASK_FOLDER)
        self._cases = list(cases.values())
        self.workloads: list[tuple[str, dict[str, int]]] = [(name, {}) for name in cases]
        self.run = self._module.ref_kernel
        checker = self._module.check_implementation
        self.knows_other_answers = inspect.getmodule(checker) is self._module

    def contract(self) -> Json:
        inputs: Json = {}
        for name, part in _parts(self.inputs_of(0)[0], "data"):
            if isinstance(part, torch.Tensor):
                inputs[name] = _declaration(part)
            elif fields := _sandbox.as_drawn(part):
                inputs[name] = fields
        return {"inputs": inputs, "backward": False}

    def inputs_of(self, workload: int) -> list[Any]:
        case = dict(self._cases[workload])
        if "seed" in case:  # As under the leaderboard's secret seed, each draw is another.
            case["seed"] = int(torch.randint(2**30, (), device="cpu"))
        with torch.device("cpu"), _marking_unwritten_memory():
            return [self._module.generate_input(**case)]

    def inputs_at(self, changed: dict[str, int]) -> list[Any]:
        if changed:
            raise ValueError("a GPU MODE problem has no axes")
        return self.inputs_of(0)

    def accepts(
        self,
        workload: int,
        inputs: list[Any],
        expected: list[torch.Tensor],
        got: list[torch.Tensor],
    ) -> bool:
        answers = iter(got)
        # Only the reference knows how the outputs are nested.
        output = _mapped(self.run(_copy_of(inputs[0])), lambda part: _like(part, answers))
        result = self._module.check_implementation(_copy_of(inputs[0]), output)
        # Some checkers return only their complaint.
        return (
            bool(result[0])
            if isinstance(result, tuple)
            else result is True or result in ("", None, [])
        )


def _declaration(tensor: torch.Tensor) -> Json:
    declared: Json = {"dtypes": [str(tensor.dtype).removeprefix("torch.")], "layout": "as_drawn"}
    storage = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())
    if tensor.numel() and bool((storage == _UNWRITTEN_BYTE).all()):
        return declared | {"output": True}
    return declared | _sandbox.finiteness(tensor)


def _marking_unwritten_memory() -> torch.overrides.TorchFunctionMode:
    allocators = (torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty)

    class Marking(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self,
            func: Callable[..., Any],
            types: object,
            args: Sequence[Any] = (),
            kwargs: Json | None = None,
        ) -> Any:
            result = func(*args, **kwargs or {})
            if func in allocators and not result.is_meta:
                result.untyped_storage().fill_(_UNWRITTEN_BYTE)
            return result

    return Marking()


def _parts(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list | tuple):
        yield name, value
        return
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _parts(part, f"{name}[{key!r}]")


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """It goes through the parts in the order in which the runner flattens outputs."""
    if isinstance(value, dict):
        return value | {key: _mapped(value[key], change) for key in sorted(value, key=str)}
    if isinstance(value, list | tuple):
        parts = [_mapped(part, change) for part in value]
        return parts if isinstance(value, list) else tuple(parts)
    return change(value)


def _copy_of(data: Any) -> Any:
    return _mapped(data, lambda part: part.clone() if isinstance(part, torch.Tensor) else part)


def _like(part: object, answers: Iterator[torch.Tensor]) -> object:
    if isinstance(part, torch.Tensor):
        return next(answers)
    return next(answers).item() if isinstance(part, int | float) else part
