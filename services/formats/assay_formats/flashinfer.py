"""FlashInfer-Bench: a data set with definitions/, workloads/ and solutions/. The rest is SOL's."""

from __future__ import annotations

import collections
import contextlib
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay_formats import _door, _sandbox, sol
from assay_formats._door import InputError, Json, Pair

if TYPE_CHECKING or "torch" in sys.modules:
    import torch

MARKER = "definitions workloads"

# It has no status for a broken reference, so that kernel is left without an evaluation.
_STATUSES = {"REWARD_HACK": "RUNTIME_ERROR", "INVALID_REFERENCE": None}
_MATCHED_RATIOS = {"moe": 0.95}


def read(folder: Path, solutions: list[Path]) -> list[Pair]:
    """Each solution names its definition. Without any, those of the data set are taken."""
    files = sorted(folder.glob("definitions/**/*.json"))
    definitions = {(found := _door.read_json(path))["name"].of(str): found for path in files}
    lines = collections.defaultdict(list)
    for path in sorted(folder.glob("workloads/**/*.jsonl")):
        for line in _door.read_json_lines(path):
            lines[line["definition"].of(str)].append(line)
    names = [name for name in definitions if name in lines]
    if not names:
        raise InputError(f"{folder}: it has no definition with workloads")
    chosen = collections.defaultdict(list)
    for path in solutions or sorted(folder.glob("solutions/**/*.json")):
        if path.suffix.lower() == ".json":
            named = _door.read_json(path)["definition"]
            if named.of(str) not in names:
                named.refuse(
                    f"is {named.value!r}, which has no definition or workloads in {folder}"
                )
            chosen[named.value].append(path)
        elif len(names) == 1:
            chosen[names[0]].append(path)
        else:
            raise InputError(f"{path}: only a solution's JSON says which definition it is for")
    pairs = []
    for name in list(chosen) or names:
        pairs += sol.pairs_of(
            "flashinfer", folder, definitions[name], lines[name], chosen[name], _STATUSES
        )
    return pairs


def load_solution(files: dict[str, str], spec: Json, signature: Json) -> Callable[..., Any]:
    if spec["binding"] != "tvm-ffi":
        return sol.load_solution(files, spec, signature, allocate=torch.empty)
    try:
        ffi, builder = map(importlib.import_module, ("tvm_ffi", "tvm_ffi.cpp"))
    except ImportError:
        raise _sandbox.lacking("tvm_ffi, which needs a worker with apache-tvm-ffi") from None
    if not torch.cuda.is_available():
        raise _sandbox.lacking("cuda, which needs a worker with a GPU")
    folder = _sandbox.write_files(files, _sandbox.CANDIDATE_FOLDER)
    library = builder.build(
        name="solution",
        cpp_files=[str(folder / name) for name in files if name.endswith(sol.CPP_SUFFIXES)],
        cuda_files=[str(folder / name) for name in files if name.endswith(".cu")],
        extra_include_paths=[str(folder)],
        extra_ldflags=spec["ld_flags"],
    )
    function = getattr(ffi.load_module(library), spec["function"])
    return sol.returning_outputs(function, spec, signature, torch.empty)


class Problem(sol.Problem):
    def generator_for(self, name: str, shape: list[int]) -> sol.Generator | None:
        return None

    def inputs_of(self, workload: int) -> list[Any]:
        if self.definition["op_type"] == "sampling":
            raise _sandbox.unsupported("a sampler's answers are random, and cannot be compared")
        return super().inputs_of(workload)

    def inputs_at(self, changed: dict[str, int]) -> list[Any]:
        inputs = super().inputs_at(changed)
        names = self.signature.sizes_at(changed) | dict(
            zip(self.signature.inputs, inputs, strict=True)
        )
        for constraint in self.definition["constraints"]:
            # Only their syntax is ever checked, so some name things that do not exist.
            with contextlib.suppress(NameError, SyntaxError, AttributeError, TypeError):
                if not eval(constraint, {"torch": torch, **names}):
                    raise ValueError(f"the definition demands {constraint}")
        return inputs

    def matches(self, workload: Json, expected: torch.Tensor, got: torch.Tensor) -> bool:
        error = (got - expected).abs()
        misses = (error > 0.01) & (error > 0.01 * (expected.abs() + 1e-8))
        needed = _MATCHED_RATIOS.get(self.definition["op_type"], 1)
        return bool(got.isfinite().all()) and 1 - int(misses.sum()) / got.numel() >= needed
