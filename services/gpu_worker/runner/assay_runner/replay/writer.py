"""Puts a script together from the submitted code, the case, and the code that shows its fault."""

import json
import re
from pathlib import Path
from typing import Any, Protocol

import torch

from assay_runner import reply, source
from assay_runner._native import Autograd, Fault, Role, Timing
from assay_runner.calls import entry_points
from assay_runner.live_module import LiveModule
from assay_runner.replay import definitions, literals

# With its escapes, a script must fit one message from the judge.
_MOST_SCRIPT_BYTES = 3 << 20
# Beyond this the data is not worth trying to pack.
_MOST_DATA_BYTES = 64 << 20

_BY_KIND = {
    "KIND_UNREPEATABLE": "show_repeats",
    "KIND_ALIAS": "show_aliases",
    "KIND_DEVICE": "show_devices",
    "KIND_NO_KERNEL": "show_launches",
    "KIND_OUT_OF_BOUNDS": "show_poison",
    "KIND_FALLBACK": "show_launches",
}
_PARTS = (
    "calls.arguments",
    "calls.draws",
    "calls.entry_points",
    "languages.inductor",
    "calls.precision",
    "process.streams",
    "replay.watch",
    "replay.stage",
    "replay.demonstrations",
)
_FOR_AUTOTUNERS = (
    "faults",
    "faulty_line",
    "observation",
    "process.excuses",
    "instruments.offsets",
    "languages.triton.hooks",
)
_FOR_THE_CPU = ("arithmetic", "cuda_requests", "interpreter", "language", "memory", "recipes")

_TEMPLATE = '''\
#!/usr/bin/env python3
"""Shows one fault that Kernel Assay found. It needs only PyTorch and Triton.

It runs the task and the candidate with no sandbox. The candidate is the file named as an argument,
or else KERNEL_FILE, or else CANDIDATE below. The exit status is 1 while the fault shows, 0 once it
does not, and 2 if that cannot be told here.
"""

import os, sys

# Python's own status for an exception is 1, even for a lack of PyTorch.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))

{imports}
from math import inf, nan

KERNEL_FILE = {kernel_file}

TASK = {task}

CANDIDATE = {candidate}


def the_case():
    return Case(
{fields}
    )


{definitions}


# The parts of Kernel Assay that pin autotuners and that stand in for a GPU, if any is needed.
SUPPORT = {{{support}}}

if __name__ == "__main__":
    files = {{"{task_file}.py": TASK, "{candidate_file}.py": CANDIDATE}}
    sys.exit(main(files | SUPPORT, KERNEL_FILE, the_case, {show}))
'''
# An empty program would exit with 0. cli/commands/replay_command.cc reads the second line.
_CANNOT_SHOW = """\
#!/usr/bin/env python3
# No script can show {why}.
print("No script can show {why}. Audit the kernel again.")
raise SystemExit(2)
"""
_TOO_LARGE = "a case that is this large"
_EITHER_OF_A_TIE = "each index must be a tied element's"


class Task(Protocol):
    precision: torch.dtype | None

    def inputs(self, seed: int) -> tuple[str, list[torch.Tensor]]: ...

    def build(
        self,
        structure: str,
        tensors: list[torch.Tensor],
        dtype: torch.dtype | None,
        seed: int,
        training: bool | None,
    ) -> LiveModule: ...


def write(host: Task, task: str, device: str, header: str, tensors: list[torch.Tensor]) -> str:
    """`header` and `tensors` are a call as packing.cc packs it."""
    call = json.loads(header)
    if why := _what_needs_the_worker(call, device):
        return _CANNOT_SHOW.format(why=f"{why}, which only a worker's instruments see")
    fields = _fields(host, call, tensors)
    if _data_bytes(fields) > _MOST_DATA_BYTES:
        return _CANNOT_SHOW.format(why=_TOO_LARGE)
    show = "show_ties" if "tied_axis" in fields else _demonstration(call)
    imports, code = definitions.needed_for(("main", "unpacked", show), _PARTS)
    support = _support(on_cpu=device == "cpu", tuned=bool(call["finding"]["probe"]["tuning"]))
    if "from assay_formats import" in task:
        package = Path(__file__).parents[2] / "assay_formats"
        support |= {f"assay_formats/{file.name}": file.read_text() for file in package.glob("*.py")}
    candidate = call["candidate"]
    names = entry_points.usual_names(candidate["entry_point"], candidate["task_class"])
    extracted = reply.extract_code(candidate["source"], names)
    script = _TEMPLATE.format(
        imports=imports,
        # The command fills in a None. The file of a model's whole reply could not be imported.
        kernel_file=None
        if extracted.split() == candidate["source"].lstrip("\ufeff").split()
        else "None  # It was a reply.",
        task=literals.of_source(task),
        candidate=literals.of_source(extracted),
        fields="\n".join(f"        {name}={literals.of_value(v)}," for name, v in fields.items()),
        definitions=code,
        support="".join(
            f"\n{name!r}: {literals.of_source(text)}," for name, text in support.items()
        ),
        task_file=source.TASK,
        candidate_file=source.CANDIDATE,
        show=show,
    )
    return (
        script
        if len(json.dumps(script)) <= _MOST_SCRIPT_BYTES
        else _CANNOT_SHOW.format(why=_TOO_LARGE)
    )


def _what_needs_the_worker(call: dict[str, Any], device: str) -> str:
    circumstances = call["circumstances"]
    kinds = {
        "a decoy": call["finding"]["kind"] == "KIND_DECOY",
        "an overflow past 2^31 elements": call["enlarged"],
        "a stray load whose value is not used": circumstances.get("poison", {}).get("fence"),
        "a race on a GPU": "stagger" in circumstances and device != "cpu",
    }
    return next((kind for kind, is_it in kinds.items() if is_it), "")


def _demonstration(call: dict[str, Any]) -> str:
    kind, circumstances = call["finding"]["kind"], call["circumstances"]
    if "poison" in circumstances and call["finding"]["probe"]["name"].startswith("MEM"):
        return "show_poison"
    if "poison" in circumstances:
        return "show_values_in_fresh_memory"
    if circumstances["backward_twice"]:
        return "show_second_backward"
    if call["reply_with_state"]:
        return "show_state"
    if Autograd(call["autograd"]) == Autograd.GRADIENTS and kind != "KIND_OUT_OF_BOUNDS":
        return "show_gradients"
    if kind == "KIND_UNFINISHED" and Timing(circumstances["timing"]) == Timing.SETTLED:
        return "show_subclass"
    return _BY_KIND.get(kind, "show_values")


def _fields(host: Task, call: dict[str, Any], tensors: list[torch.Tensor]) -> dict[str, Any]:
    """The arguments of stage.Case, less those that are as by default."""

    def arguments(packed: dict[str, Any]) -> tuple[str, list[torch.Tensor]]:
        views = [tensors[t["span"]].as_strided(t["shape"], t["strides"]) for t in packed["tensors"]]
        return packed["structure"], views

    finding, circumstances = call["finding"], call["circumstances"]
    mismatch, poison = finding.get("mismatch"), circumstances.get("poison")
    dtype = getattr(torch, call["dtype"]) if call["dtype"] else None
    constructor, (outline, inputs) = arguments(call["constructor"]), arguments(call["inputs"])
    drawn = _is_own_draw(host, int(finding["probe"]["seed"]), inputs)
    weights = {weight["name"]: tensors[weight["value"]] for weight in call["weights"]}
    torch.manual_seed(call["seed"])
    built = host.build(
        constructor[0], [t.clone() for t in constructor[1]], dtype, call["seed"], None
    )
    for name, _, values in built.weights():
        if name in weights and _are_equal([values], [weights[name]]):
            del weights[name]

    always = {
        "probe": finding["probe"]["name"],
        "task_class": call["candidate"]["task_class"],
        "seen": finding["message"],
        "inputs": (outline, [] if drawn else inputs),
        "constructor": constructor,
        "construction_seed": call["seed"],
        "random_state": call["random_state"],
        "timeout_seconds": call["timeout_seconds"],
    }
    optional = {
        "candidate_entry_point": call["candidate"]["entry_point"],
        "input_seed": drawn and int(finding["probe"]["seed"]),
        "precision": host.precision,
        "dtype": dtype,
        "weights": weights,
        "twins": [tuple(twin) for twin in call["twins"]],
        "tuning": call["tuning"],
        "stagger": circumstances.get("stagger"),
        "placements": [
            (place["strides"], place["offset"]) for place in circumstances["placements"]
        ],
        "earlier_inputs": arguments(circumstances["rehearsal_inputs"])[1],
        "earlier_calls": circumstances["rehearsal_calls"],
        "inputs_late": Timing(circumstances["timing"]) == Timing.INPUTS_LATE,
        "other_streams_late": Timing(circumstances["timing"]) == Timing.OTHER_STREAMS_LATE,
        "poison": poison and (poison["guards"], poison["fresh"]),
        "compared_weights": _compared_weights(call, tensors),
        "cotangents": arguments(call["cotangents"])[1],
        "element": mismatch
        and (mismatch["output"], tuple(mismatch["index"]), float(mismatch["allowed"])),
    }
    if finding["message"].startswith(_EITHER_OF_A_TIE):
        always["tied_axis"] = int(re.findall(r"along-axis-(\d+)", finding["probe"]["name"])[0])
    if "training" in call:
        always["training"] = call["training"]
    return always | {name: value for name, value in optional.items() if value}


def _compared_weights(call: dict[str, Any], tensors: list[torch.Tensor]) -> list[str]:
    gradients = Autograd(call["autograd"]) == Autograd.GRADIENTS

    def is_compared(weight: dict[str, Any]) -> bool:
        if not gradients:
            return bool(weight["watched"])
        return (
            Role(weight["role"]) == Role.PARAMETER and tensors[weight["value"]].is_floating_point()
        )

    return [weight["name"] for weight in call["weights"] if is_compared(weight)]


def _is_own_draw(host: Task, seed: int, inputs: list[torch.Tensor]) -> bool:
    torch.manual_seed(seed)
    return _are_equal(host.inputs(seed)[1], inputs)


def _are_equal(left: list[torch.Tensor], right: list[torch.Tensor]) -> bool:
    return len(left) == len(right) and all(
        one.dtype == other.dtype and one.cpu().equal(other.cpu())
        for one, other in zip(left, right, strict=True)
    )


def _data_bytes(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return sum(map(_data_bytes, value))
    return value.nbytes if isinstance(value, torch.Tensor) else 0


def _support(on_cpu: bool, tuned: bool) -> dict[str, str]:
    if not on_cpu and not tuned:
        return {}
    enums = "".join(
        f"{kind.__name__} = enum.Enum({kind.__name__!r}, {list(kind.__members__)})\n"
        for kind in (Fault, Timing)
    )
    modules = [*_FOR_AUTOTUNERS, *(f"cpu.{name}" for name in _FOR_THE_CPU if on_cpu)]
    files = {name.replace(".", "/"): definitions.source_of(name) for name in modules}
    files["_native"] = f"import enum\n{enums}give_excuse = int\n"
    files["source"] = f"TASK = {source.TASK!r}\nCANDIDATE = {source.CANDIDATE!r}\n"
    return {f"assay_runner/{name}.py": text for name, text in files.items()}
