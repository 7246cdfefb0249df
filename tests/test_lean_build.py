"""Builds real extensions, in C++ alone, through the runner's lean headers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import RUNNER, runners_python

PROGRAM = """
import json, sys, torch
from torch.utils import cpp_extension

sys.path.insert(0, sys.argv[1])
from assay_runner import lean_build

real, builds = cpp_extension._write_ninja_file_and_build_library, []

def noted(**options):
    builds.append("lean" if options["extra_include_paths"] else "usual")
    if builds[-1] == "usual":
        raise RuntimeError("error: the usual build takes too long for a test")
    real(**options)

cpp_extension._write_ninja_file_and_build_library = lean_build.first(noted)
try:
    extension = cpp_extension.load_inline(
        "tried", sys.argv[2], functions=["f"], extra_cflags=["-save-temps"]
    )
    answer = extension.f(torch.ones(2)).tolist()
except RuntimeError as error:
    answer = str(error)
print(json.dumps([builds, answer]))
"""


def build(folder, code):
    python = runners_python()
    path = f"{Path(python).parent}:{os.environ['PATH']}"
    run = subprocess.run(
        [python, "-IB", "-c", PROGRAM, RUNNER.parent, code],
        env=os.environ | {"TORCH_EXTENSIONS_DIR": str(folder), "PATH": path},
        stdout=subprocess.PIPE,
        stderr=sys.stderr,
        check=True,
    )
    return json.loads(run.stdout)


def reads_ivalue(folder):
    return b"ATen/core/ivalue.h" in (folder / "tried/main.ii").read_bytes()


def test_the_operators_that_the_code_names_are_there(tmp_path):
    code = """torch::Tensor f(torch::Tensor x) {
      auto y = torch::zeros({TORCH_VERSION_MAJOR}, x.options());
      at::add_out(y, x, torch::full_like(x, 2));
      return torch::relu_(y) * x.sum();
    }"""
    assert build(tmp_path, code) == [["lean"], [6.0, 6.0]]
    assert not reads_ivalue(tmp_path)


def test_what_is_common_in_extensions_needs_no_lists(tmp_path):
    code = """torch::Tensor f(torch::Tensor x) {
      const std::vector<int64_t> shape = at::infer_size(x.sizes(), {1});
      TORCH_CHECK(x.sizes() == shape, "not ", shape, " but ", x.sizes(), x.device());
      const c10::OptionalDeviceGuard guard(device_of(x));
      auto y = torch::stack({x, x}).sum(0).contiguous();
      AT_DISPATCH_FLOATING_TYPES(y.scalar_type(), "f", [&] {
        for (int index = 0; index < 2; ++index) y.accessor<scalar_t, 1>()[index] += index;
      });
      return y;
    }"""
    assert build(tmp_path, code) == [["lean"], [2.0, 3.0]]
    assert not reads_ivalue(tmp_path)


@pytest.mark.parametrize(
    "result",
    ["torch::cat({x, x}).slice(0, 2)", "x.index({x > 0})", "c10::IValue(x).toTensor()"],
)
def test_lists_are_there_for_code_that_uses_them(tmp_path, result):
    code = f"torch::Tensor f(torch::Tensor x) {{ return {result}; }}"
    assert build(tmp_path, code) == [["lean"], [1.0, 1.0]]
    assert reads_ivalue(tmp_path)


@pytest.mark.parametrize(
    ("code", "builds"),
    [
        (
            "auto f(torch::Tensor x) { at::TensorIteratorConfig mine; mine.build(); return x; }",
            ["lean", "usual"],
        ),
        ("torch::Tensor f(torch::Tensor x) { return torch::special::erf(x); }", ["usual"]),
        ("torch::Tensor f(torch::Tensor x) { return declared_nowhere(x); }", ["lean"]),
        ("int f(int x) { return x; }\nint f(int x) { return -x; }", ["lean"]),
    ],
)
def test_the_usual_headers_get_a_try_unless_they_cannot_help(tmp_path, code, builds):
    assert build(tmp_path, code)[0] == builds
