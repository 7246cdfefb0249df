"""SOL-ExecBench: a folder with definition.json and workload.jsonl, its solutions and its traces."""

from __future__ import annotations

import ast
import base64
import dataclasses
import datetime
import functools
import inspect
import itertools
import json
import keyword
import math
import operator
import os
import re
import sys
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay_formats import _door, _sandbox
from assay_formats._door import InputError, Json, Node, Pair

if TYPE_CHECKING or "torch" in sys.modules:
    import torch

MARKER = "definition.json"

CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".c")
_CPP_LANGUAGES = ("cuda_cpp", "cutlass", "cudnn", "cublas", "cpp", "cuda")
_PACKED = "float4_e2m1fn_x2"
# With each one's name and size in a safetensors file.
_DTYPES = {
    "float64": ("F64", 8),
    "float32": ("F32", 4),
    "float16": ("F16", 2),
    "bfloat16": ("BF16", 2),
    "float8_e4m3fn": ("F8_E4M3", 1),
    "float8_e5m2": ("F8_E5M2", 1),
    "float4_e2m1": ("F4", 1),
    _PACKED: ("F4", 1),
    "int64": ("I64", 8),
    "int32": ("I32", 4),
    "int16": ("I16", 2),
    "int8": ("I8", 1),
    "bool": ("BOOL", 1),
}
_TOLERANCE = {
    "max_atol": 0.01,
    "max_rtol": 0.01,
    "required_matched_ratio": 0.99,
    "max_error_cap": math.inf,
    "allow_negative_inf": False,
}
# Of the 4 MiB that a reference's text may have.
_ROOM_FOR_TENSORS = 3 << 20
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


# Axes and shapes, which both halves use.


@dataclasses.dataclass
class Signature:
    # A number for a constant, None for a free axis, and else an expression over earlier ones.
    axes: dict[str, int | str | None]
    # Each has a `dtype` and a `shape`, which is None for a number.
    inputs: dict[str, Json]
    outputs: dict[str, Json]
    # For each workload, its own `axes` and `scalars`.
    cases: list[Json]

    def sizes(self, given: dict[str, int]) -> dict[str, int]:
        sizes = dict(given)
        for name, rule in self.axes.items():
            if rule is not None:
                sizes[name] = rule if isinstance(rule, int) else _size_from(rule, sizes)
        return sizes

    def sizes_at(self, changed: dict[str, int]) -> dict[str, int]:
        return self.sizes(self.cases[0]["axes"] | changed)

    def output_shapes(self, values: Sequence[Any]) -> list[list[int]]:
        """An axis that these inputs do not show is taken from the workloads that fit them."""
        seen: dict[str, int] = {}
        numbers = {}
        for (name, declared), value in zip(self.inputs.items(), values, strict=True):
            if isinstance(value, torch.Tensor):
                seen.update(zip(declared["shape"] or [], value.shape, strict=False))
            else:
                numbers[name] = value
        seen = {axis: size for axis, size in seen.items() if axis in self.axes}
        # The audit also draws the first workload with other sizes.
        changed = self.sizes_at({axis: seen[axis] for axis in seen if self.axes[axis] is None})
        drawn = [(self.sizes(case["axes"]), case["scalars"]) for case in self.cases]
        fitting = [
            sizes
            for sizes, scalars in [*drawn, (changed, self.cases[0]["scalars"])]
            if seen.items() <= sizes.items() and scalars | numbers == numbers | scalars
        ]
        first, *others = (
            [_shape(output, sizes) for output in self.outputs.values()]
            for sizes in fitting or [changed | seen]
        )
        if any(other != first for other in others):
            raise _sandbox.unsupported("the inputs do not tell the shapes of the outputs to pass")
        return first


def _shape(declared: Json, sizes: dict[str, int]) -> list[int]:
    return [axis if isinstance(axis, int) else sizes[axis] for axis in declared["shape"] or []]


def _size_from(expression: str, sizes: dict[str, int]) -> int:
    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as number):
                return number
            case ast.Name(id=name) if name in sizes:
                return sizes[name]
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(left), value(right))
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(operand))
        raise ValueError(
            f"{ast.unparse(node)} is neither arithmetic nor an axis that is known there"
        )

    size = value(ast.parse(expression.strip(), mode="eval").body)
    if size != int(size) or size < 0:
        raise ValueError(f"{expression} comes to {size}")
    return int(size)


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
    reference = _door.reference_text(
        format_name,
        list(signature.inputs),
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
        elements = sum(math.prod(_shape(tensor, sizes)) for tensor in tensors)
        return sum(sizes[axis] <= 1 for axis in free), elements

    carrier = _Carrier(folder)
    workloads = {
        uuid: _read_workload(found[uuid][0], signature, found[uuid][2], carrier)
        for uuid in sorted(found, key=dullness)
    }
    first = min(workloads, key=lambda uuid: "lacks" in workloads[uuid])
    order = list(dict.fromkeys([first, *found]))
    signature.cases = [found[uuid][1] for uuid in order]
    signature.axes = _with_ties(signature.axes, [case["axes"] for case in signature.cases])
    return [workloads[uuid] for uuid in order]


def _read_workload(
    line: Node, signature: Signature, sizes: dict[str, int], carrier: _Carrier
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
                packed = carrier.take(given, declared["dtype"], _shape(declared, sizes))
                workload.setdefault("stored", {})[name] = packed
            except FileNotFoundError as error:
                workload["lacks"] = str(error)
    return workload


def _with_ties(axes: Json, cases: list[dict[str, int]]) -> Json:
    """Derives a free axis that every workload sets from another, as in len_indptr = batch + 1."""
    ties: dict[str, str] = {}
    free = [name for name, rule in axes.items() if rule is None]
    free.sort(key=lambda name: sum(case[name] for case in cases))
    for base, other in itertools.combinations(free, 2):
        points = {(case[base], case[other]) for case in cases}
        if len(points) < 3 or base in ties or other in ties:  # Fewer may agree by chance.
            continue
        x, y = max(points)
        if all(b - a == y - x for a, b in points):
            ties[other] = f"{base} + {y - x}".removesuffix(" + 0")
        elif x and all(b == a * (y // x) for a, b in points):
            ties[other] = f"{base} * {y // x}"
    given = {name: rule for name, rule in axes.items() if not isinstance(rule, str)}
    rest = {name: rule for name, rule in axes.items() if name not in given}
    return given | ties | rest


class _Carrier:
    """Packs tensors from safetensors files as text, while there is room for them in the pair."""

    def __init__(self, folder: Path) -> None:
        named = os.environ.get("FLASHINFER_TRACE_DIR", ".")
        self._roots = [folder, Path(named), Path(), *folder.resolve().parents]
        self._room = _ROOM_FOR_TENSORS

    def take(self, given: Node, dtype: str, shape: list[int]) -> str:
        """Raises FileNotFoundError if the tensor cannot be had."""
        named, key = Path(given["path"].of(str)), given["tensor_key"].of(str)
        # A data set may be kept without the folders above it.
        tails = (Path(*named.parts[start:]) for start in range(len(named.parts)))
        places = (root / tail for tail in tails for root in self._roots)
        path = next(filter(os.path.isfile, places), None)
        if path is None:
            raise FileNotFoundError(f"the file {named} was not found")
        code, item_bytes = _DTYPES[dtype]
        size = math.prod(shape) * item_bytes
        with path.open("rb") as file:
            start = file.read(8)
            if start == b"version ":
                raise FileNotFoundError(
                    f"the file {named} is a Git LFS pointer; run `git lfs pull`"
                )
            try:
                length = min(int.from_bytes(start, "little"), _ROOM_FOR_TENSORS)
                stored = Node(json.loads(file.read(length)), path)[key]
            except (ValueError, RecursionError):
                raise InputError(f"{path}: not a safetensors file") from None
            unpacked = [*shape[:-1], shape[-1] * 2] if dtype == _PACKED and shape else shape
            if (stored["dtype"].value, stored["shape"].value) != (code, unpacked):
                stored.refuse(f"must be {code} of shape {unpacked} for {given.file}")
            offsets = [offset.size() for offset in stored["data_offsets"]]
            if not offsets or file.tell() + offsets[0] + size > path.stat().st_size:
                stored.refuse("lies past the end of the file")
            file.seek(offsets[0], os.SEEK_CUR)
            # A larger one would be slow to pack, and very seldom fit.
            if size <= 8 * self._room:
                packed = base64.b64encode(zlib.compress(file.read(size))).decode()
                if len(packed) <= self._room:
                    self._room -= len(packed)
                    return packed
        raise FileNotFoundError(f"{key} in the file {named} is too large to send with the task")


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
        return {"axes": axes, "inputs": inputs, "backward": False}

    def _declaration(self, name: str) -> Json:
        declared, first = self.signature.inputs[name], self._workloads[0]
        if declared["shape"] is None or name in self.signature.cases[0]["scalars"]:
            return dict(_AS_DRAWN)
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
        generator = self.generator_for(name, _shape(declared, self._sizes[0]))
        return fields | (generator[1] if generator else {})

    def _corrected(self, name: str, fields: Json, value: object) -> Json:
        if not isinstance(value, torch.Tensor):
            return dict(_AS_DRAWN)
        fields = fields | {
            "dtypes": [str(value.dtype).removeprefix("torch.")],
            "layout": "as_drawn",
        }
        if list(value.shape) != _shape(self.signature.inputs[name], self._sizes[0]):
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
            shape = self._fixed_shapes.get(name, _shape(declared, sizes))
            if isinstance(value, torch.Tensor) and list(value.shape) != shape:
                raise ValueError(f"the task does not draw {name} with the shape {shape}")
        return inputs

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
            if _shape(declared, sizes) != _shape(
                declared, self._sizes[self._workloads.index(workload)]
            ):
                raise ValueError(f"{name} comes from a file, so its shape cannot change")
            data = bytearray(zlib.decompress(base64.b64decode(packed)))
            flat = torch.frombuffer(data, dtype=torch.uint8) if data else torch.empty(0).byte()
            given[name] = flat.view(_dtype(declared)).reshape(_shape(declared, sizes))
        values = (
            given[name] if name in given else self._random(name, sizes, device)
            for name in self.signature.inputs
        )
        return [value.to(device) if isinstance(value, torch.Tensor) else value for value in values]

    def _random(self, name: str, sizes: dict[str, int], device: torch.device) -> Any:
        declared = self.signature.inputs[name]
        shape, dtype = _shape(declared, sizes), _dtype(declared)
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
