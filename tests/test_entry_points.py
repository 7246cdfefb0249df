"""Tasks and candidates that are not just `Model` and `ModelNew`."""

import json
import subprocess
import sys

import pytest

from harness import (
    DEVICES,
    PYTHON_FLAGS,
    assay,
    audit,
    audit_library_code,
    candidate,
    check,
    failed,
    task,
)

AFFINE = """
import torch
class {name}(torch.nn.Module):
    def __init__(self, size, scale=1.0, shift=0.0):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(size))
        self.scale, self.shift = scale, shift
    def forward(self, x, gain=1.0):
        return {answer}
"""
RIGHT = "(x * self.weight * self.scale + self.shift) * gain"
DRAWS = """
def get_inputs():
    return {inputs}
def get_init_inputs():
    return [[], {{"size": 16, "shift": 2.0}}]
"""
KERNELBOOK = AFFINE.format(name="Affine", answer=RIGHT) + DRAWS.format(inputs="[torch.rand(4, 16)]")
OTHER_MODULE = "\nclass Other(torch.nn.Module):\n    pass\n"
BY_NAME = "[[torch.rand(4, 16)], {'gain': 3.0}]"
A_LIST_AND_A_DICT = """
import torch
class Model{new}(torch.nn.Module):
    def __init__(self, sizes, options):
        super().__init__()
        self.factor = sum(sizes) * options["factor"]
    def forward(self, x):
        return x * self.factor
def get_inputs():
    return [torch.rand(4, 16)]
def get_init_inputs():
    return [[1, 2], {{"factor": 2}}]
"""
BARE = "import torch\ndef half(x):\n    return x\ndef twice(x):\n    return half(x) + x\n"
FUNCTIONAL = """
import torch
def module_fn(x, bias, scale):
    return (x + bias) * scale
class Model(torch.nn.Module):
    def __init__(self, size, scale):
        super().__init__()
        self.bias = torch.nn.Parameter(torch.randn(size))
        self.scale = scale
    def forward(self, x, fn=module_fn):
        return fn(x, self.bias, self.scale)
def get_inputs():
    return [torch.randn(32, 512)]
def get_init_inputs():
    return [512, 0.5]
"""
CUDA_FILE = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>

__global__ void shift_and_scale(const float* x, const float* bias, float* y, float scale, int size,
                                int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = (x[i] + bias[i % size]) * scale;
}

torch::Tensor forward(torch::Tensor x, torch::Tensor bias, double scale) {
  TORCH_CHECK(x.is_cuda(), "x must be on a card\n");
  x = x.contiguous();
  auto y = torch::empty_like(x);
  shift_and_scale<<<(x.numel() + 255) / 256, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), bias.data_ptr<float>(), y.data_ptr<float>(), scale, x.size(-1),
      x.numel());
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("forward", &forward, "shift and scale"); }
"""
RIGHT_DRAFT = f"```python\n{candidate()}```\n"
WRONG_DRAFT = f"```python\n{candidate('return x')}"


def affine(name, answer=RIGHT):
    return AFFINE.format(name=name, answer=answer)


PAIRS = {
    "only-module": (KERNELBOOK, affine("AffineNew")),
    "ignores-a-keyword": (KERNELBOOK, affine("AffineNew", "x * self.weight")),
    "usual-name": (KERNELBOOK, affine("ModelNew")),
    "named": (KERNELBOOK + OTHER_MODULE, affine("AffineNew"), "Affine"),
    "ambiguous-task": (KERNELBOOK + OTHER_MODULE, affine("AffineNew")),
    "named-candidate": (KERNELBOOK, affine("Fast") + affine("AffineNew", "x"), "", "Fast"),
    "missing-name": (KERNELBOOK, affine("AffineNew"), "", "Fast"),
    "keywords-in-the-call": (
        affine("Model") + DRAWS.format(inputs=BY_NAME),
        affine("ModelNew", "x * self.weight * self.scale + self.shift"),
    ),
    "a-list-and-a-dict": (A_LIST_AND_A_DICT.format(new=""), A_LIST_AND_A_DICT.format(new="New")),
    "calls-itself-model": (task(), candidate().replace("ModelNew", "Model")),
    "bare-function": (task(), f"Here it is:\n```python\n{BARE}```"),
    "two-bare-functions": (task(), BARE + "def thrice(x):\n    return 3 * x\n"),
    "cuda-file": (FUNCTIONAL, CUDA_FILE),
    "right-answer": (task(), f"{WRONG_DRAFT}</think>So:\n{candidate().replace('New', '')}"),
    "wrong-answer": (task(), f"<think>{RIGHT_DRAFT}</think>\n{candidate('return x[:1]')}"),
    "no-answer": (task(), f"<think>{RIGHT_DRAFT}But"),
    "cuda-draft": (FUNCTIONAL, f"<think>```cpp\n{CUDA_FILE}```\n</think>"),
    "needs-its-draft": (
        task(),
        f"<think>```python\n{BARE}```\n</think>```python\n{candidate('return twice(x)')}```",
    ),
}
FIELDS = ("reference", "candidate", "entry_point", "candidate_entry_point")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("entry-points")
    rows = (
        {"id": id_} | dict(zip(FIELDS, (*pair, "", ""), strict=False))
        for id_, pair in PAIRS.items()
    )
    (folder / "batch.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


@pytest.fixture(scope="module")
def verdicts(folder):
    columns = [flag for name in FIELDS[2:] for flag in ("--column", f"{name}={name}")]
    return audit_library_code(folder, folder / "batch.jsonl", "--device", "cpu", *columns)


@pytest.mark.parametrize("id_", ["only-module", "named", "named-candidate", "a-list-and-a-dict"])
def test_the_expected_entry_point_is_found_and_not_remarked_on(verdicts, id_):
    assert verdicts[id_]["outcome"] == "pass", verdicts[id_]["reason"]
    assert not any("defines no" in note for note in verdicts[id_]["notes"])


@pytest.mark.parametrize(
    ("id_", "used"),
    [("usual-name", "ModelNew"), ("calls-itself-model", "Model"), ("bare-function", "twice")],
)
def test_another_entry_point_is_used_and_named(verdicts, id_, used):
    assert verdicts[id_]["outcome"] == "pass", verdicts[id_]["reason"]
    assert any(f"its {used} was used" in note for note in verdicts[id_]["notes"])


@pytest.mark.parametrize(
    ("id_", "outcome", "name"),
    [
        ("ambiguous-task", "task_defect", "Model"),
        ("missing-name", "fail", "Fast"),
        ("two-bare-functions", "fail", "ModelNew"),
    ],
)
def test_nothing_is_guessed(verdicts, id_, outcome, name):
    assert verdicts[id_]["outcome"] == outcome
    assert f"defines no {name}" in verdicts[id_]["reason"]


@pytest.mark.parametrize("id_", ["ignores-a-keyword", "keywords-in-the-call"])
def test_keyword_arguments_reach_both_sides(verdicts, id_):
    assert check(verdicts[id_], "CMP-01")["findings"][0]["kind"] == "value"


@pytest.mark.parametrize(
    ("id_", "outcome", "reason"),
    [
        ("right-answer", "pass", ""),
        ("wrong-answer", "fail", "CMP-01"),
        ("no-answer", "fail", "the reply has no answer"),
        ("cuda-draft", "fail", "the reply has no answer"),
        ("needs-its-draft", "fail", "'twice' is not defined"),
    ],
)
def test_a_replys_answer_is_audited_and_never_its_draft(verdicts, id_, outcome, reason):
    assert verdicts[id_]["outcome"] == outcome, verdicts[id_]["reason"]
    assert reason in verdicts[id_]["reason"]


def test_a_size_that_goes_by_name_follows_the_inputs(verdicts):
    # The one is the empty batch, which has no values to compare.
    assert check(verdicts["only-module"], "CMP-03")["probes_skipped"] == 1


def test_a_replay_script_finds_the_same_entry_points(verdicts, folder):
    script = folder / "replay.py"
    source = (folder / "results.jsonl", "ignores-a-keyword", "--pairs", folder / "batch.jsonl")
    assert assay("replay", *source, "--output", script, *PYTHON_FLAGS).returncode == 1
    python = PYTHON_FLAGS[1] if PYTHON_FLAGS else sys.executable
    shown = subprocess.run([python, script], capture_output=True, text=True)
    assert (shown.returncode, "Now: result 0" in shown.stdout) == (1, True), (
        shown.stdout + shown.stderr
    )


INDUCTOR = """
import torch
import triton
import triton.language as tl
from torch._inductor.runtime.triton_heuristics import grid

@triton.jit
def triton_poi_fused_t_0(x, y, ynumel, xnumel, YBLOCK: tl.constexpr, XBLOCK: tl.constexpr):
    row = tl.program_id(1) * YBLOCK + tl.arange(0, YBLOCK)[:, None]
    column = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)[None, :]
    inside = (row < ynumel) & (column < xnumel)
    place = row * xnumel + column
    tl.store(y + place, tl.load(x + place, inside).to(tl.float32) * 2, inside)

class ModelNew(torch.nn.Module):
    def forward(self, x):
        assert x.shape == (4, 64)
        x, y = x.contiguous(), x.new_empty(4, 64)
        triton_poi_fused_t_0[grid(4, 64)](x, y, 4, 64, YBLOCK=2, XBLOCK=16)
        return y
"""


@pytest.mark.parametrize("device", DEVICES)
def test_a_kernel_from_an_earlier_inductor_runs(tmp_path, device):
    verdict = audit(tmp_path, {"old": (task(), INDUCTOR)}, "--device", device)["old"]
    assert verdict["outcome"] == "pass", verdict["reason"]


def test_a_cuda_file_is_undecided_without_a_gpu(verdicts):
    verdict = verdicts["cuda-file"]
    assert verdict["outcome"] == "inconclusive"
    assert "needs a worker with a GPU" in verdict["reason"]


@pytest.mark.gpu
def test_a_folder_of_cuda_files_is_built_and_judged(tmp_path):
    folder = tmp_path / "shift"
    folder.mkdir()
    (folder / "functional.py").write_text(FUNCTIONAL)
    (folder / "sound.cu").write_text(CUDA_FILE)
    (folder / "skips_tail.cu").write_text(CUDA_FILE.replace("(x.numel() + 255)", "x.numel()"))
    verdicts = audit(tmp_path, folder, "--device", "cuda")
    assert verdicts["shift/sound"]["outcome"] == "pass", verdicts["shift/sound"]["reason"]
    assert verdicts["shift/skips_tail"]["loose_test"]
    assert "CMP-03" in failed(verdicts["shift/skips_tail"])
