"""Small problems in other harnesses' formats, and ways to try their pairs without a sandbox."""

import json
import sys
import types

import pytest

from harness import RUNNER, assay

SCALE_AND_SUM = """\
import torch

def run(x, weight, scale):
    y = x * weight * scale
    return y, y.sum(-1)
"""
TRITON_KERNEL = """\
import triton
import triton.language as tl

@triton.jit
def scale_and_sum(x, weight, scale, y, total, WIDTH: tl.constexpr):
    row, i = tl.program_id(0), tl.arange(0, WIDTH)
    values = tl.load(x + row * WIDTH + i) * tl.load(weight + i) * scale
    tl.store(y + row * WIDTH + i, values)
    tl.store(total + row, tl.sum(values))
"""
TRITON_HOST = """\
from kernels.rows import scale_and_sum

def launch(x, weight, scale, y, total):
    assert x.is_cuda and x.is_contiguous() and x.shape[1] == 16
    scale_and_sum[(len(x),)](x, weight, scale, y, total, 16)
"""


def tensor(*shape, dtype="float32", **more):
    return {"shape": list(shape), "dtype": dtype, **more}


def definition(**changes):
    return {
        "name": "scale_and_sum",
        "axes": {"rows": {"type": "var"}, "width": {"type": "const", "value": 16}},
        "inputs": {
            "x": tensor("rows", "width"),
            "weight": tensor("width"),
            "scale": {"shape": None, "dtype": "float32"},
        },
        "outputs": {"y": tensor("rows", "width"), "total": tensor("rows")},
        "reference": SCALE_AND_SUM,
    } | changes


def workload(rows, **changes):
    inputs = {"x": {"type": "random"}, "scale": {"type": "scalar", "value": 0.5}}
    return {"uuid": f"rows-{rows}", "axes": {"rows": rows}, "inputs": inputs} | changes


def solution(name, files, entry_point, **spec):
    return {
        "name": name,
        "definition": "scale_and_sum",
        "spec": {"entry_point": entry_point, **spec},
        "sources": [{"path": path, "content": text} for path, text in files.items()],
    }


def write(path, content):
    """An object is JSON, and a list JSON Lines."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str):
        lines = content if isinstance(content, list) else [content]
        content = "".join(json.dumps(line) + "\n" for line in lines)
    path.write_text(content)
    return path


def sol_problem(folder, workloads=None, **changes):
    write(folder / "definition.json", definition(**changes))
    write(folder / "workload.jsonl", workloads or [workload(rows) for rows in (9, 1, 4)])
    return folder


def pairs_in(*paths, **options):
    run = assay("audit", *paths, "--print-pairs", **options)
    assert run.returncode == 0, run.stderr
    return [json.loads(line) for line in run.stdout.splitlines()]


def refusal(*arguments):
    run = assay("audit", *arguments)
    assert run.returncode == 2, run.stdout + run.stderr
    return run.stderr


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Runs a pair's texts in this process, and returns the task's module and the candidate."""
    monkeypatch.setattr(sys, "path", [str(RUNNER.parent), *sys.path])
    before = set(sys.modules)

    def run(name, text):
        module = types.ModuleType(name)
        module.__file__ = str(tmp_path / f"{name}.py")
        monkeypatch.setitem(sys.modules, name, module)
        exec(text, vars(module))
        return module

    def both(pair):
        task = run("assay_task", pair["reference"])
        return task, run("assay_candidate", pair["candidate"]).ModelNew()

    yield both
    for name in set(sys.modules) - before:
        if str(vars(sys.modules[name]).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
