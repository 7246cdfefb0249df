"""Builds real extensions, in C++ alone, through the runner's lean headers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ASSAY

RUNNER = ASSAY.parent.parent / "lib/assay/assay_runner"
PROGRAM = """
import json, runpy, sys, torch
from torch.utils import cpp_extension

real, builds = cpp_extension._write_ninja_file_and_build_library, []

def noted(**options):
    builds.append("lean" if options["extra_include_paths"] else "usual")
    if builds[-1] == "usual":
        raise RuntimeError("error: the usual build takes too long for a test")
    real(**options)

cpp_extension._write_ninja_file_and_build_library = runpy.run_path(sys.argv[1])["first"](noted)
try:
    extension = cpp_extension.load_inline("tried", sys.argv[2], functions=["f"])
    answer = extension.f(torch.ones(2)).tolist()
except RuntimeError as error:
    answer = str(error)
print(json.dumps([builds, answer]))
"""


def build(folder, code):
    python = os.environ.get("ASSAY_PYTHON") or (RUNNER / "built_with_python").read_text().strip()
    path = f"{Path(python).parent}:{os.environ['PATH']}"
    run = subprocess.run(
        [python, "-I", "-c", PROGRAM, RUNNER / "lean_build.py", code],
        env=os.environ | {"TORCH_EXTENSIONS_DIR": str(folder), "PATH": path},
        stdout=subprocess.PIPE,
        stderr=sys.stderr,
        check=True,
    )
    return json.loads(run.stdout)


def test_the_operators_that_the_code_names_are_there(tmp_path):
    code = """torch::Tensor f(torch::Tensor x) {
      auto y = torch::zeros({TORCH_VERSION_MAJOR}, x.options());
      at::add_out(y, x, torch::full_like(x, 2));
      return torch::relu_(y) * x.sum();
    }"""
    assert build(tmp_path, code) == [["lean"], [6.0, 6.0]]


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
