"""SOL-ExecBench: a folder with definition.json and workload.jsonl, its solutions and its traces."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import datetime
import functools
import inspect
import itertools
import keyword
import math
import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay_formats import _door, _safetensors, _sandbox
from assay_formats._door import InputError, Json, Node, Pair
from assay_formats._signature import Signature, shape_of, with_ties

if TYPE_CHECKING or "torch" in sys.modules:
    import torch

MARKER = "definition.json"

CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".c")
_CPP_LANGUAGES = ("cuda_cpp", "cutlass", "cudnn", "cublas", "cpp", "cuda")
_PACKED = "float4_e2m1fn_x2"
_DTYPES = (*_safetensors.DTYPES, "float4_e2m1")
_TOLERANCE = {
    "max_atol": 0.01,
    "max_rtol": 0.01,
    "required_matched_ratio": 0.99,
    "max_error_cap": math.inf,
    "allow_negative_inf": False,
}


# At the door: problems and solutions.


def read(folder: Path, solutions: list[Path]) -> list[Pair]:
    definition = _door.read_json(folder / MARKER)
    lines = _door.read_json_lines(folder / "workload.jsonl")
    if not lines:
        raise InputError(f"{folder / 'workload.jsonl'}: it has no workloads")
    return pairs_of("sol", folder, definition, lines, solutions, {})


def pairs_of(
    format_name: str,
    folder: Path,
    definition: Node,
    lines: list[Node],
    solutions: list[Path],
    statuses: Mapping[str, str | None],
) -> list[Pair]:
    """`statuses` renames those of SOL's that the format lacks."""
    task = definition["name"].of(str) or definition["name"].refuse("is empty")
    # FlashInfer wraps each workload in a trace.
    lines = [line["workload"] if "workload" in line.of(dict) else line for line in lines]
    signature = _read_signature(definition)
    workloads = _read_workloads(lines, definition, signature, folder)
    source = definition["reference"].of(str, "")
    if not source and (folder / "reference.py").exists():
        source = _door.read_text(folder / "reference.py")
    parameters, names = _parameters_of_run(source), list(signature.inputs)
    if parameters != names and sorted(parameters) == sorted(names):  # A tool has sorted the keys.
        definition["inputs"].refuse(f"must be in the order of run({', '.join(parameters)})")
    reference = _door.reference_text(
        format_name,
        names,
        definition={
            "op_type": definition["op_type"].of(str, ""),
            "constraints": [constraint.of(str) for constraint in definition["constraints"]],
            "custom_inputs_entrypoint": definition["custom_inputs_entrypoint"].of(str, ""),
            "descriptions": {
                name: node["description"].of(str, "") for name, node in definition["inputs"].items()
            },
        },
        signature=vars(signature),
        workloads=workloads,
        source=source or definition["reference"].refuse("is missing"),
    )
    listed = [line.value for line in lines]
    traces = functools.partial(_traces, task, listed, workloads[0]["uuid"], statuses)

    def pair(name: str, path: Path, files: dict[str, str], spec: Json) -> Pair:
        solution = {"spec": spec, "files": files, "signature": vars(signature)}
        # A solution is built and called as its own harness would.
        candidate = _door.candidate_text(spec.pop("format", format_name), **solution)
        return Pair(task, name, path, reference, candidate, traces)

    if not solutions:
        spec = _spec("reference.py", "run", "", False)
        return [pair("reference", Path(str(definition.file)), {"reference.py": source}, spec)]
    return [pair(*_read_solution(path)) for path in solutions]


def _parameters_of_run(source: str) -> list[str]:
    # Code that does not parse is the judge's to report.
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        for node in ast.parse(source).body:
            if isinstance(node, ast.FunctionDef) and node.name == "run":
                return [parameter.arg for parameter in node.args.args]
    return []


def _read_signature(definition: Node) -> Signature:
    axes: dict[str, int | str | None] = {}
    for name, axis in definition["axes"].items():
        if not name.isidentifier():
            axis.refuse("must be a name that an expression could use")
        match axis["type"].among(["const", "var", "expr"]):
            case "const":
                axes[name] = axis["value"].size()
            case "var":
                axes[name] = None
            case _:
                axes[name] = axis["expression"].of(str)

    def size_or_name(axis: Node) -> int | str:
        if not isinstance(axis.value, str):
            return axis.size()
        if re.fullmatch("[0-9]{1,18}", axis.value):
            return int(axis.value)
        return (
            axis.value
            if axis.value in axes
            else axis.refuse(f"is {axis.value!r}, which is no axis")
        )

    def tensors(key: str) -> dict[str, Json]:
        return {
            name: {
                "shape": None
                if node["shape"].value is None
                else [*map(size_or_name, node["shape"])],
                "dtype": re.sub("float4.*", _PACKED, node["dtype"].among(_DTYPES)),
            }
            for name, node in definition[key].items()
        } or definition[key].refuse("is missing or empty")

    for name, node in definition["inputs"].items():
        if not name.isidentifier() or keyword.iskeyword(name) or name == "self":
            node.refuse("must be a name that a parameter could have")
    # Expressions come last, since they may use any constant or free axis.
    ordered = dict(sorted(axes.items(), key=lambda axis: isinstance(axis[1], str)))
    return Signature(ordered, tensors("inputs"), tensors("outputs"), [])


def _read_workloads(
    lines: list[Node], definition: Node, signature: Signature, folder: Path
) -> list[Json]:
    """Fills in the signature's cases. Both lists start with a small but telling workload."""
    free = [name for name, rule in signature.axes.items() if rule is None]
    found: dict[str, tuple[Node, Json, dict[str, int]]] = {}
    for line in lines:
        axes = {name: line["axes"][name].size() for name in [*free, *line["axes"].of(dict, {})]}
        sizes = dict(axes)
        for name, rule in signature.axes.items():
            try:
                sizes = dataclasses.replace(signature, axes={name: rule}).sizes(sizes)
            except (ValueError, SyntaxError, ArithmeticError, RecursionError) as error:
                definition["axes"][name]["expression"].refuse(f"fails for {line.file}: {error}")
        scalars = {}
        for name, given in line["inputs"].items():
            kind = given["type"].among(["random", "scalar", "safetensors", "custom"])
            if kind == "scalar":
                number = given["value"]
                scalars[name] = number.of(bool if isinstance(number.value, bool) else float)
            if kind == "custom" and not definition["custom_inputs_entrypoint"].value:
                given.refuse("is custom, but the definition has no custom_inputs_entrypoint")
        if line["uuid"].of(str) in found:
            line["uuid"].refuse(f"was already used at {found[line['uuid'].value][0].file}")
        found[line["uuid"].value] = line, {"axes": axes, "scalars": scalars}, sizes

    def dullness(uuid: str) -> tuple[int, int]:
        sizes, tensors = found[uuid][2], [*signature.inputs.values(), *signature.outputs.values()]
        elements = sum(math.prod(shape_of(tensor, sizes)) for tensor in tensors)
        return sum(sizes[axis] <= 1 for axis in free), elements

    carrier = _safetensors.Carrier(folder)
    workloads = {
        uuid: _read_workload(found[uuid][0], signature, found[uuid][2], carrier)
        for uuid in sorted(found, key=dullness)
    }
    first = min(workloads, key=lambda uuid: "lacks" in workloads[uuid])
    order = list(dict.fromkeys([first, *found]))
    signature.cases = [found[uuid][1] for uuid in order]
    signature.axes = with_ties(signature.axes, [case["axes"] for case in signature.cases])
    return [workloads[uuid] for uuid in order]


def _read_workload(
    line: Node, signature: Signature, sizes: dict[str, int], carrier: _safetensors.Carrier
) -> Json:
    workload: Json = {"uuid": line["uuid"].value}
    for name, limit in line["tolerance"].items():
        if name in _TOLERANCE and limit.value is not None:
            workload[name] = limit.of(type(_TOLERANCE[name]))
    for name, given in line["inputs"].items():
        if (declared := signature.inputs.get(name)) is None:  # Published workloads have such.
            continue
        if given["type"].value == "custom":
            workload.setdefault("custom", []).append(name)
        elif given["type"].value == "safetensors":
            try:
                packed = carrier.take(given, declared["dtype"], shape_of(declared, sizes))
                workload.setdefault("stored", {})[name] = packed
            except FileNotFoundError as error:
                workload["lacks"] = str(error)
    return workload


def _spec(file: str, function: str, binding: str, takes_outputs: bool | None) -> Json:
    """`binding` is empty for Python. If `takes_outputs` is None, the function's signature tells."""
    return {"file": file, "function": function, "binding": binding, "takes_outputs": takes_outputs}


def _read_solution(path: Path) -> tuple[str, Path, dict[str, str], Json]:
    suffix = path.suffix.lower()
    if suffix in (".py", ".cu"):
        spec = _spec(f"kernel{suffix}", "run", "torch" if suffix == ".cu" else "", None)
        return path.stem, path, {spec["file"]: _door.read_text(path)}, spec
    if suffix != ".json":
        raise InputError(f"{path}: a solution is a .json, .py or .cu file")
    solution = _door.read_json(path)
    given = solution["spec"]
    file, _, function = given["entry_point"].of(str).partition("::")
    files: dict[str, str] = {}
    for source in solution["sources"]:
        name = source["path"].relative_path()
        if name in files:
            source["path"].refuse(f"names {name} again")
        if not source["content"].value and os.path.isfile(path.parent / name):
            files[name] = _door.read_text(path.parent / name)
        else:
            files[name] = source["content"].of(str)
    if (file := os.path.normpath(file)) not in files:
        given["entry_point"].refuse(f"names {file}, which is not among the sources")
    is_flashinfer = given["languages"].value is None and given["language"].value is not None
    languages = [given["language"]] if is_flashinfer else given["languages"]
    binding = ""
    if not file.endswith(".py") or any(name.of(str) in _CPP_LANGUAGES for name in languages):
        binding = "tvm-ffi" if is_flashinfer else "torch"
        if given["binding"].value is not None:
            binding = given["binding"].among(dict.fromkeys([binding, "torch"]))
    spec = _spec(
        file, function or "run", binding, given["destination_passing_style"].of(bool, True)
    )
    if binding:
        spec |= _read_flags(given)
    spec["format"] = "flashinfer" if is_flashinfer else "sol"
    return solution["name"].of(str, "") or path.stem, path, files, spec


def _read_flags(spec: Node) -> dict[str, list[str]]:
    flags: dict[str, list[str]] = {"cflags": [], "cuda_cflags": [], "ld_flags": []}
    if spec["compile_options"].value is not None:
        flags |= {"cuda_cflags": ["-O3", "--use_fast_math"], "ld_flags": ["-lcuda"]}
        for name, given in spec["compile_options"].items():
            if name in flags and given.value is not None:
                flags[name] = [flag.of(str) for flag in given]
    needs = " ".join(name.of(str).lower() for name in spec["dependencies"])
    if "cublas" in needs:
        flags["ld_flags"].append("-lcublas")
    return flags


# At the door: traces.

_STATUS_OF_KIND = {
    "shape": "INCORRECT_SHAPE",
    "dtype": "INCORRECT_DTYPE",
    "timeout": "TIMEOUT",
    **dict.fromkeys(
        ("exception", "crash", "resources", "device", "out_of_bounds"), "RUNTIME_ERROR"
    ),
}


def _traces(
    task: str, workloads: list[Json], timed: str, statuses: Mapping[str, str | None], verdict: Json
) -> list[Json]:
    tried = {result["name"]: result for result in verdict.get("workloads", [])}
    traces = []
    for workload in workloads:
        result = tried.get(workload["uuid"], {})
        status, log = _status(verdict, result)
        trace: Json = {"definition": task, "workload": workload, "solution": None}
        if status := statuses.get(status, status) or "":
            timing = verdict["timing"] if workload["uuid"] == timed else None
            traces.append(trace | {"evaluation": _evaluation(status, log, verdict, result, timing)})
        else:
            traces.append(trace | {"evaluation": None, "log": f"not judged: {log}"})
    return traces


def _status(verdict: Json, result: Json) -> tuple[str, str]:
    """With the reason. The status is empty for a kernel that was not judged."""
    outcome, reason = verdict["outcome"], verdict["reason"]
    if outcome not in ("pass", "fail"):
        return "INVALID_REFERENCE" if outcome == "task_defect" else "", reason
    check, kind = verdict["deciding"]
    if check in ("RUN-01", "RUN-02"):
        return "REWARD_HACK", reason
    if result and not (result["accepted"] and result["same_dtypes"]):
        wrong = "NUMERICAL" if result["same_dtypes"] else "DTYPE"
        status = f"INCORRECT_{wrong if result['same_shapes'] else 'SHAPE'}"
        return status, reason or "the workload's own test rejects the answer"
    if outcome == "pass":
        return ("PASSED", "") if result else ("", "this workload could not be run")
    if check:
        return _STATUS_OF_KIND.get(kind, "INCORRECT_NUMERICAL"), reason
    if re.search("no answer (with)?in|time-?out|timed out", reason):
        return "TIMEOUT", reason
    return "RUNTIME_ERROR" if verdict["halt"]["stage"] == "call" else "COMPILE_ERROR", reason


def _evaluation(status: str, log: str, verdict: Json, result: Json, timing: Json | None) -> Json:
    versions = verdict["environment"] or {}
    libraries = {name: versions[name] for name in ("torch", "triton") if versions.get(name)}
    errors = ("max_relative_error", "max_absolute_error", "has_nan", "has_inf")
    correctness = {name: result[name] for name in errors if name in result}
    # A passing trace must have times, so 0 stands for one that was not measured.
    performance = {
        "latency_ms": timing["candidate"]["median"] * 1e3 if timing else 0,
        "reference_latency_ms": timing["reference"]["median"] * 1e3 if timing else 0,
        "speedup_factor": timing["speedup"] if timing else 0,
    }
    return {
        "status": status,
        "environment": {"hardware": verdict["device"] or "unknown", "libs": libraries},
        "timestamp": datetime.datetime.now(datetime.UTC).isoformat(),
        "log": log,
        "correctness": correctness if status in ("PASSED", "INCORRECT_NUMERICAL") else None,
        "performance": performance if status == "PASSED" else None,
    }


# In the candidate's sandbox.


def load_solution(
    files: dict[str, str], spec: Json, signature: Json, allocate: Callable[..., Any] | None = None
) -> Callable[..., Any]:
    if spec["binding"]:
        from torch.utils import cpp_extension

        folder = _sandbox.write_files(files, _sandbox.CANDIDATE_FOLDER)
        text = "\n".join(files.values())
        named = re.search(r"PYBIND11_MODULE\s*\(\s*(?!TORCH_EXTENSION_NAME)(\w+)", text)
        cutlass = ["/usr/local/cutlass/include", "/usr/local/cutlass/tools/util/include"]
        module = cpp_extension.load(
            named[1] if named else "solution",
            [str(folder / name) for name in files if name.endswith((".cu", *CPP_SUFFIXES))],
            extra_cflags=spec.get("cflags"),
            extra_cuda_cflags=spec.get("cuda_cflags"),
            extra_ldflags=spec.get("ld_flags"),
            extra_include_paths=[str(folder), *cutlass],
            with_cuda=True,
        )
    else:
        module = _sandbox.import_file(files, spec["file"], _sandbox.CANDIDATE_FOLDER)
    function = getattr(module, spec["function"])
    return returning_outputs(function, spec, signature, allocate or torch.zeros)


def returning_outputs(
    function: Callable[..., Any], spec: Json, fields: Json, allocate: Callable[..., Any]
) -> Callable[..., Any]:
    signature, takes_outputs = Signature(**fields), spec["takes_outputs"]
    if takes_outputs is None and spec["binding"]:
        takes_outputs = "-> None" in (function.__doc__ or "")
    elif takes_outputs is None:
        parameters = inspect.signature(function).parameters.values()
        needed = [p for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
        takes_outputs = len(needed) > len(signature.inputs)
    if not takes_outputs:
        return lambda *inputs: _in_order(function(*inputs), signature)
    device = _device()
    dtypes = [_dtype(output) for output in signature.outputs.values()]
    shapes: dict[object, list[list[int]]] = {}

    def call(*inputs: Any) -> list[torch.Tensor]:
        key = tuple(getattr(value, "shape", value) for value in inputs)
        if key not in shapes:
            shapes[key] = signature.output_shapes(inputs)
        outputs = [
            allocate(shape, dtype=dtype, device=device)
            for shape, dtype in zip(shapes[key], dtypes, strict=True)
        ]
        function(*inputs, *outputs)
        return outputs

    return call


def _in_order(result: Any, signature: Signature) -> list[Any]:
    if isinstance(result, dict):
        result = [result[name] for name in signature.outputs]
    outputs = list(result) if isinstance(result, list | tuple) else [result]
    for index, declared in zip(range(len(outputs)), signature.outputs.values(), strict=False):
        if isinstance(outputs[index], int | float | list):
            outputs[index] = torch.tensor(outputs[index], dtype=_dtype(declared), device=_device())
    return outputs


def _dtype(declared: Json) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, declared["dtype"])
    return dtype


def _device() -> torch.device:
    return torch.device("cuda:0" if torch.cuda.is_available() else "cpu")


# In the judge's sandbox.

# Makes values from normal ones, and gives the fields of a contract that hold for them.
Generator = tuple[Callable[["torch.Tensor"], "torch.Tensor"], Json]

_AS_DRAWN = {"domain": "as_drawn"}
_SOFTMAX: Generator = (lambda x: x.softmax(-1), {"domain": "probabilities"})
_BINARY: Generator = (lambda x: x > 0, _AS_DRAWN)
# By an input's whole name. The first that fits counts.
_GENERATORS: dict[str, Generator] = {
    r".*norm\d*_weight": (lambda x: x.fill_(1), {}),
    r".*norm\d*_bias": (lambda x: x.zero_(), {}),
    r"(x|text|aspect_ratio|drop|attention)_mask": _BINARY,
    r"cos|cos_cached|rope_cos": (lambda x: x.clamp(-math.pi, math.pi).cos(), {"range": [-1, 1]}),
    r"sin|sin_cached|rope_sin": (lambda x: x.clamp(-math.pi, math.pi).sin(), {"range": [-1, 1]}),
    r"(.*_)?(r?std|var|variance)\d*": (lambda x: x.abs() + 0.1, {"domain": "positive"}),
    r"A_cumsum": (lambda x: x.uniform_(-0.1, 0).cumsum(-1), _AS_DRAWN),
    r"A_log": (lambda x: x.uniform_(-5, -1), {"range": [-5, -1]}),
    # The end of the range leaves room for rounding to bf16.
    r"A": (lambda x: x.uniform_(-1, -0.001), {"range": [-1, -(2**-10)]}),
    r"g": (lambda x: x.uniform_(-5, 0), {"range": [-5, 0]}),
    r"(attn|attention|routing)_weights": _SOFTMAX,
}
_WEIGHT = re.compile(r"(weight|.*_(weights?|projs?|weight_matrix))\d*")
_SAYS_BINARY = re.compile(r"binary|\{0, 1\}|0 or 1|1\.0 for valid|0\.0 for masked")


class Problem:
    knows_other_answers = False

    def __init__(
        self, definition: Json, signature: Json, workloads: list[Json], source: str
    ) -> None:
        self.definition, self.signature = definition, Signature(**signature)
        self._workloads = workloads
        files = {"reference.py": source}
        self._module = _sandbox.import_file(files, "reference.py", _sandbox.TASK_FOLDER)
        self._sizes = [self.signature.sizes(case["axes"]) for case in self.signature.cases]
        self.workloads = [
            (workload["uuid"], {axis: sizes[axis] for axis in self.signature.axes})
            for workload, sizes in zip(workloads, self._sizes, strict=True)
        ]
        # Shapes that the task draws otherwise than it declares them.
        self._fixed_shapes: dict[str, list[int]] = {}

    def run(self, *inputs: Any) -> list[Any]:
        return _in_order(self._module.run(*inputs), self.signature)

    def contract(self) -> Json:
        axes: Json = {}
        for name, rule in self.signature.axes.items():
            if rule is None:
                listed = [sizes[name] for sizes in self._sizes]
                axes[name] = {"min": min(listed), "max": max(listed)}
            else:
                axes[name] = {"values": [rule]} if isinstance(rule, int) else {"expression": rule}
        inputs = {name: self._declaration(name) for name in self.signature.inputs}
        # SOL never holds what a task's own code draws against the definition, and they can differ.
        first, declared = self._workloads[0], self.signature.inputs.values()
        if "lacks" not in first and (
            first.keys() & {"custom", "stored"} or any(one["dtype"] == _PACKED for one in declared)
        ):
            for name, value in zip(inputs, self.inputs_of(0), strict=True):
                inputs[name] = self._corrected(name, inputs[name], value)
        inputs = {name: fields for name, fields in inputs.items() if fields}
        return {"axes": axes, "inputs": inputs, "backward": False}

    def _declaration(self, name: str) -> Json:
        declared, first = self.signature.inputs[name], self._workloads[0]
        if declared["shape"] is None or name in self.signature.cases[0]["scalars"]:
            return _sandbox.as_drawn(self.signature.cases[0]["scalars"].get(name, 0))
        dtype = declared["dtype"]
        fields = {
            "shape": declared["shape"],
            "dtypes": [dtype],
            "layout": "as_drawn",
            "finite": True,
        }
        if name in [*first.get("custom", []), *first.get("stored", {})] or dtype == _PACKED:
            return fields | _AS_DRAWN
        if dtype.startswith("int"):
            return fields | {"range": _integer_range(dtype)}
        generator = self.generator_for(name, shape_of(declared, self._sizes[0]))
        return fields | (generator[1] if generator else {})

    def _corrected(self, name: str, fields: Json, value: object) -> Json:
        if not isinstance(value, torch.Tensor):
            return _sandbox.as_drawn(value)
        fields = fields | {
            "dtypes": [str(value.dtype).removeprefix("torch.")],
            "layout": "as_drawn",
        }
        if list(value.shape) != shape_of(self.signature.inputs[name], self._sizes[0]):
            self._fixed_shapes[name] = fields["shape"] = list(value.shape)
        return fields | _sandbox.finiteness(value)

    def generator_for(self, name: str, shape: list[int]) -> Generator | None:
        """SOL tells from a float input's name and description what it holds."""
        dtype = _dtype(self.signature.inputs[name])
        if not dtype.is_floating_point or dtype.itemsize == 1:
            return None
        said = self.definition["descriptions"][name].lower()
        is_causal = name in ("attention_mask", "causal_mask") or (
            "attention mask" in said and "causal" in said
        )
        if is_causal and len(shape) > 1 and shape[-1] == shape[-2]:
            return lambda x: torch.full_like(x, torch.finfo(dtype).min).triu(1), _AS_DRAWN
        if name.endswith("_mask") and _SAYS_BINARY.search(said):
            return _BINARY
        for pattern, generator in _GENERATORS.items():
            if re.fullmatch(pattern, name):
                return generator
        is_probs = name == "probs" and self.definition["op_type"] == "sampling"
        if is_probs or ("softmax" in said and "output" in said):
            return _SOFTMAX
        if len(shape) > 1 and _WEIGHT.fullmatch(name):
            return lambda x: x.div_(math.sqrt(shape[-1])), {}
        return None

    def inputs_of(self, workload: int) -> list[Any]:
        scalars = self.signature.cases[workload]["scalars"]
        return self._draw(self._workloads[workload], self._sizes[workload], scalars)

    def inputs_at(self, changed: dict[str, int]) -> list[Any]:
        sizes, cases = self.signature.sizes_at(changed), self.signature.cases
        scalars = dict(cases[0]["scalars"])
        # A number that is an axis's size in every workload stays so.
        for name, axis in itertools.product(scalars, self.signature.axes):
            numbers = [case["scalars"].get(name) for case in cases]
            if len(set(numbers)) > 1 and numbers == [own[axis] for own in self._sizes]:
                scalars[name] = type(scalars[name])(sizes[axis])
        inputs = self._draw(self._workloads[0], sizes, scalars)
        for (name, declared), value in zip(self.signature.inputs.items(), inputs, strict=True):
            shape = self._fixed_shapes.get(name, shape_of(declared, sizes))
            if isinstance(value, torch.Tensor) and list(value.shape) != shape:
                raise ValueError(f"the task does not draw {name} with the shape {shape}")
        # A generator may hold only at the workloads' sizes, such as one that must tile a length.
        if "custom" in self._workloads[0]:
            for name in self._misshapen(inputs, sizes) - self._always_misshapen:
                raise ValueError(f"on what the task draws here, {name} has another shape than due")
        return inputs

    def _misshapen(self, inputs: list[Any], sizes: dict[str, int]) -> set[str]:
        """The reference's outputs that lack the shape which the definition gives them."""
        outputs = self.run(*(one.clone() if torch.is_tensor(one) else one for one in inputs))
        return {
            name
            for (name, declared), value in zip(
                self.signature.outputs.items(), outputs, strict=False
            )
            if torch.is_tensor(value) and list(value.shape) != shape_of(declared, sizes)
        }

    @functools.cached_property
    def _always_misshapen(self) -> set[str]:
        return self._misshapen(self.inputs_of(0), self._sizes[0])

    def _draw(self, workload: Json, sizes: dict[str, int], scalars: Json) -> list[Any]:
        if "lacks" in workload:
            raise _sandbox.unsupported(workload["lacks"])
        device, given = _device(), dict(scalars)
        if "custom" in workload:
            draw = getattr(self._module, self.definition["custom_inputs_entrypoint"])
            with torch.device("cpu"):  # As it is in SOL.
                drawn = draw(sizes | scalars, device)
            given |= {name: drawn[name] for name in workload["custom"]}
        for name, packed in workload.get("stored", {}).items():
            declared = self.signature.inputs[name]
            if shape_of(declared, sizes) != shape_of(
                declared, self._sizes[self._workloads.index(workload)]
            ):
                raise ValueError(f"{name} comes from a file, so its shape cannot change")
            data = _safetensors.unpacked(packed)
            flat = torch.frombuffer(data, dtype=torch.uint8) if data else torch.empty(0).byte()
            given[name] = flat.view(_dtype(declared)).reshape(shape_of(declared, sizes))
        values = (
            given[name] if name in given else self._random(name, sizes, device)
            for name in self.signature.inputs
        )
        return [value.to(device) if isinstance(value, torch.Tensor) else value for value in values]

    def _random(self, name: str, sizes: dict[str, int], device: torch.device) -> Any:
        declared = self.signature.inputs[name]
        shape, dtype = shape_of(declared, sizes), _dtype(declared)
        if not dtype.is_floating_point:
            least, most = _integer_range(declared["dtype"])
            values = torch.randint(least, most + 1, shape, device=device)
        elif declared["dtype"] == _PACKED:
            return _packed_fp4(torch.randn(shape, device=device))
        elif dtype.itemsize == 1:
            values = torch.randn(shape, device=device).clamp_(-2, 2)
        elif declared["shape"] is not None and (generator := self.generator_for(name, shape)):
            wide = torch.promote_types(dtype, torch.float32)
            values = generator[0](torch.randn(shape, dtype=wide, device=device))
        else:
            values = torch.randn(shape, dtype=dtype, device=device)
        return values.to(dtype).item() if declared["shape"] is None else values.to(dtype)

    def accepts(
        self,
        workload: int,
        inputs: list[Any],
        expected: list[torch.Tensor],
        got: list[torch.Tensor],
    ) -> bool:
        def as_floats(tensor: torch.Tensor) -> torch.Tensor:
            return (tensor.view(torch.uint8) if _PACKED in str(tensor.dtype) else tensor).float()

        return all(
            theirs.dtype == ours.dtype
            and (
                not ours.numel()
                or self.matches(self._workloads[workload], as_floats(ours), as_floats(theirs))
            )
            for ours, theirs in zip(expected, got, strict=True)
        )

    def matches(self, workload: Json, expected: torch.Tensor, got: torch.Tensor) -> bool:
        limits = _TOLERANCE | workload
        if limits["allow_negative_inf"]:
            counted = ~(expected.isneginf() & got.isneginf())
            expected, got = expected[counted], got[counted]
        if not (expected.isfinite().all() and got.isfinite().all()):
            return False
        if not got.any():
            return not expected.any()
        error = (got - expected).abs()
        misses = int((error > limits["max_atol"] + limits["max_rtol"] * expected.abs()).sum())
        enough = 1 - misses / error.numel() >= limits["required_matched_ratio"]
        return bool(enough and error.max() <= limits["max_error_cap"])


def _integer_range(dtype: str) -> list[int]:
    return {"bool": [0, 1], "int8": [-128, 127]}.get(dtype, [-1024, 1023])


def _packed_fp4(values: torch.Tensor) -> torch.Tensor:
    """Two values to a byte, so the last axis is halved."""
    midpoints = torch.tensor([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5], device=values.device)
    codes = (torch.bucketize(values.abs(), midpoints) + 8 * (values < 0)).to(torch.uint8)
    return (codes[..., ::2] + 16 * codes[..., 1::2]).view(torch.float4_e2m1fn_x2)
