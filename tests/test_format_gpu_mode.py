"""GPU MODE's problems and submissions."""

import subprocess
import sys

import pytest
import torch

from harness import DEVICES, PYTHON_FLAGS, assay, failed, read_lines
from problems import load, pairs_in, refusal, write  # noqa: F401

TASK = """\
files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: utils.py, source: ../utils.py}
  - {name: reference.py, source: reference.py}
  - {name: eval.py, source: ../lost_eval.py}
lang: py
config: {main: eval.py}
tests:
  - {size: 1, seed: 7}
  - {size: 40, seed: 8}
benchmarks:
  - {size: 100, seed: 9}
"""
UTILS = """\
import torch

def matching(reference):
    return lambda data, output: (torch.allclose(reference(data), output, atol=1e-3), "")
"""
REFERENCE = """\
import torch
from utils import matching

def generate_input(size, seed):
    generator = torch.Generator(device="cuda")
    generator.manual_seed(seed)
    x = torch.empty(size, device="cuda").normal_(generator=generator)
    return x, {"factor": 3, "out": torch.empty_like(x)}

def ref_kernel(data):
    x, more = data
    more["out"][...] = x * more["factor"]
    return more["out"]

check_implementation = matching(ref_kernel)
"""
# Either sign is right. Like some published checkers, it returns only its complaint.
OWN_CHECKER = """
def check_implementation(data, output):
    return "" if torch.allclose(ref_kernel(data).abs(), output.abs()) else "another magnitude"
"""
SUBMISSION = """\
import triton
import triton.language as tl
import utils

@triton.jit
def scale(x, out, factor, size):
    i = tl.arange(0, 128)
    tl.store(out + i, tl.load(x + i, mask=i < size) * factor, mask=i < size)

def custom_kernel(data):
    x, more = data
    assert x.is_cuda
    scale[(1,)](x, more["out"], more["factor"], len(x))
    return more["out"]
"""


def problem(folder, reference=REFERENCE, task=TASK):
    write(folder.parent / "utils.py", UTILS)
    write(folder / "reference.py", reference)
    write(folder / "submission.py", SUBMISSION)
    return write(folder / "task.yml", task).parent


def test_the_contract_marks_buffers_and_each_draw_is_another(tmp_path, load):  # noqa: F811
    (pair,) = pairs_in(problem(tmp_path / "triple", REFERENCE.replace("cuda", "cpu")))
    assert (pair["id"], pair["task"]) == ("triple/submission", "triple")
    task, _ = load(pair)
    plain = {"dtypes": ["float32"], "layout": "as_drawn"}
    assert task.CONTRACT["inputs"] == {
        "data[0]": plain | {"finite": True},
        "data[1]['factor']": {"domain": "as_drawn"},
        "data[1]['out']": plain | {"output": True},
    }
    assert [name for name, _ in task.__problem__.workloads] == ["test.1", "test.0", "benchmark.0"]
    assert not task.__problem__.knows_other_answers

    def draw(seed):
        torch.manual_seed(seed)
        return task.get_inputs()[0][0].tolist()

    assert draw(1) == draw(1) != draw(2)


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (TASK + "multi_gpu: true\n", "several GPUs"),
        (TASK + "tests: [\n", "not valid YAML"),
        (TASK.replace("../utils.py", "lost.py"), '"files[1].source" names'),
        (TASK.replace("name: utils.py", "name: ../utils.py"), '"files[1].name"'),
        (TASK.replace("size: 40", "size: 2024-01-01"), '"tests[1].size"'),
        (TASK.partition("tests:")[0], '"tests" lists no case'),
        ("", "it is empty"),
    ],
)
def test_a_bad_task_is_named_with_its_key(tmp_path, task, words):
    message = refusal(problem(tmp_path / "p", task=task))
    assert "task.yml: " in message
    assert words in message


def test_it_has_no_traces(tmp_path):
    assert "has no traces" in refusal(problem(tmp_path / "p"), "--traces", tmp_path / "t.jsonl")


def test_a_missing_pyyaml_is_named(tmp_path):
    write(tmp_path / "hidden/yaml.py", "raise ModuleNotFoundError")
    run = assay("audit", problem(tmp_path / "p"), env={"PYTHONPATH": str(tmp_path / "hidden")})
    assert run.returncode == 2
    assert "pip install PyYAML" in run.stderr


@pytest.mark.parametrize("device", DEVICES)
def test_submissions_are_judged_by_the_problems_checker(tmp_path, device):
    negated = write(tmp_path / "negated.py", SUBMISSION.replace("* factor", "* -factor"))
    plain = problem(tmp_path / "plain")
    paths = (plain, plain / "submission.py", negated)
    paths += (problem(tmp_path / "own", REFERENCE + OWN_CHECKER), negated)
    results = tmp_path / "results.jsonl"
    flags = ("--device", device, *PYTHON_FLAGS)
    run = assay("audit", *paths, "--seed", 1, "--json", results, *flags)
    assert run.returncode == 1, run.stdout + run.stderr
    right, wrong, other = read_lines(results)
    assert right["outcome"] == "pass", right["reason"]
    assert (wrong["outcome"], wrong["loose_test"]) == ("fail", False)
    assert other["loose_test"]
    assert not failed(other)

    script = tmp_path / "replay.py"
    assay("replay", results, wrong["id"], "--pairs", plain, negated, "--output", script, *flags)
    shown = subprocess.run([sys.executable, script], capture_output=True, text=True, cwd=plain)
    assert shown.returncode == 1
    assert "raised" not in shown.stdout, shown.stderr
    assert "Now: " in shown.stdout, shown.stderr
