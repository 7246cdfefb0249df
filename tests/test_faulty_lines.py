"""Feedback quotes the line of the candidate that an exception comes from."""

import importlib
import shutil
import subprocess
import types

import pytest

from harness import DEVICES, RUNNER, audit_library_code, candidate, elementwise, task

BACKWARD = """
    class Twice(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x + x
        @staticmethod
        def backward(ctx, gradient):
            return gradient * absent
"""
KERNEL_HELPER = "@triton.jit\ndef helper(x):\n    return x + tl.arange(0, 1000)\n"
IN_FORWARD = candidate("y = x.view(7, 13)\nreturn y")

# Each candidate, and its faulty line.
CASES = {
    "kernel": (
        elementwise("x").replace("arange(0, BLOCK)", "arange(0, 1000)"),
        "i = tl.program_id(0) * BLOCK + tl.arange(0, 1000)",
    ),
    "kernels-helper": (elementwise("helper(x)", KERNEL_HELPER), "return x + tl.arange(0, 1000)"),
    "tritons-own-helper": (
        elementwise("tl.sum(x, 3)"),
        "tl.store(target + i, tl.sum(x, 3), mask=i < count)",
    ),
    "forward": (IN_FORWARD, "y = x.view(7, 13)"),
    "reply": (
        f"<think>\n{candidate()}</think>\nSo:\n```python\n{IN_FORWARD}```",
        "y = x.view(7, 13)",
    ),
    "top-level": (candidate(prelude="BLOCK = 1024 // (32 - 32)"), "BLOCK = 1024 // (32 - 32)"),
    "constructor": (
        candidate(init="self.layer = torch.nn.Linear(-1, 4)"),
        "self.layer = torch.nn.Linear(-1, 4)",
    ),
    "helper": (candidate("return pick(x)", prelude="def pick(x):\n    return x[9]"), "return x[9]"),
    "several-lines": (candidate("return x.view(\n    7,\n    13,\n)"), "return x.view( 7, 13, )"),
    "condition": (candidate("if x:\n    return x"), "if x:"),
    "syntax": (candidate("return x +* x"), "return x +* x"),
    "long-message": (candidate("raise ValueError('é' * 9999)"), "raise ValueError('é' * 9999)"),
    "backward": (
        candidate("return Twice.apply(x)", prelude=BACKWARD),
        "return gradient * absent",
    ),
    "later-probe": (
        candidate("assert x.isfinite().all() and x.abs().max() < 100\nreturn x + x"),
        "assert x.isfinite().all() and x.abs().max() < 100",
    ),
}
CUDA_LINE = r'y[0] = TWICE(absent["\n"[0]]);'
CUDA = f"#define TWICE(x) (2 * (x))\n__global__ void k(float* y) {{\n  {CUDA_LINE}\n}}\n"
BUILDS = f"""
    from torch.utils.cpp_extension import load_inline
    load_inline("k", "", {CUDA!r}, no_implicit_headers=True)
"""


@pytest.fixture(scope="module", params=DEVICES)
def verdicts(request, tmp_path_factory):
    pairs = {id_: (task(), code) for id_, (code, _) in CASES.items()}
    pairs |= {"no-class": (task(), "import torch"), "task": (task("return x[9]"), candidate())}
    return audit_library_code(tmp_path_factory.mktemp("lines"), pairs, "--device", request.param)


@pytest.mark.parametrize("id_", CASES)
def test_feedback_quotes_the_faulty_line(verdicts, id_):
    assert f"In the line: {CASES[id_][1]}" in verdicts[id_]["feedback"].splitlines()


def test_feedback_quotes_no_line_of_ours_or_of_the_task(verdicts):
    (only_line,) = verdicts["no-class"]["feedback"].splitlines()
    assert only_line.endswith("NameError: the code defines no ModelNew")
    assert verdicts["task"]["outcome"] == "task_defect"
    assert "x[9]" not in verdicts["task"]["feedback"]


@pytest.mark.gpu
def test_feedback_quotes_the_line_that_nvcc_refuses(tmp_path):
    pairs = {"nvcc": (task(), candidate(prelude=BUILDS))}
    verdict = audit_library_code(tmp_path, pairs, "--device", "cuda")["nvcc"]
    assert verdict["feedback"].endswith(f"In the line: {CUDA_LINE}")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
@pytest.mark.parametrize(
    ("before", "quoted"), [("", CUDA_LINE), ("int added_by_pytorch = absent;\n", "")]
)
def test_only_a_cuda_files_own_line_is_quoted(tmp_path, monkeypatch, before, quoted):
    """An audit builds nothing without a card, so nvcc is run here as PyTorch would run it."""

    def load_inline(name, cpp, cuda, **options):
        (tmp_path / "cuda.cu").write_text(f"#include <cuda.h>\n{before}{cuda[0]}")
        run = subprocess.run(["nvcc", "-ptx", tmp_path / "cuda.cu"], capture_output=True, text=True)
        raise RuntimeError(f"Error building extension: [1/2] nvcc\n{run.stderr}")

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(RUNNER.parent)
    monkeypatch.setattr("torch.utils.cpp_extension.load_inline", load_inline)
    source, whole_file, faulty_line = (
        importlib.import_module(f"assay_runner.{name}")
        for name in ("source", "languages.cuda.whole_file", "faulty_line")
    )
    plain_task = types.SimpleNamespace(forward=lambda x: x)
    code = whole_file.as_python(CUDA + "PYBIND11_MODULE(k, m) {}\n", "", "Model", plain_task)
    with pytest.raises(RuntimeError, match="absent") as raised:
        exec(source.compile_module(code, source.CANDIDATE), {})
    assert faulty_line.quote(raised.value, raised.tb) == quoted
