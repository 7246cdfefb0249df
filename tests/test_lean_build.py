"""Builds real extensions, in C++ alone, through the runner's wrappers and lean headers."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import RUNNER, runners_python

PROGRAM = """
import json, sys, torch
from torch.utils import cpp_extension

sys.path.insert(0, sys.argv[1])
from assay_runner.languages.cuda import extensions

real = cpp_extension._write_ninja_file_and_build_library

def noted(**options):
    builds.append("lean" if options["extra_include_paths"] else "usual")
    if builds[-1] == "lean" and compiles is None:
        return
    if builds[-1] == "usual" or not compiles:
        raise RuntimeError("main.cpp: error: redefinition of all, which ends the build here")
    real(**options | {"extra_cflags": [*options["extra_cflags"], "-save-temps"]})

cpp_extension._write_ninja_file_and_build_library = noted
extensions.install()
results, own = {}, cpp_extension._TORCH_PATH
for name, (compiles, arguments) in json.load(sys.stdin).items():
    builds = []
    cpp_extension._TORCH_PATH = sys.argv[2] if "use_pch" in arguments else own
    try:
        extension = cpp_extension.load_inline(name, **{"functions": ["f"]} | arguments)
        answer = extension.f(torch.ones(2)).tolist()
    except Exception as error:
        answer = str(error)
    results[name] = [builds, answer]
print(json.dumps(results))
"""

COMPILED = {
    "common": """
        torch::Tensor operators(torch::Tensor x) {
          auto y = torch::zeros({TORCH_VERSION_MAJOR}, x.options());
          at::add_out(y, x, torch::full_like(x, 2));
          return torch::relu_(y) * x.sum();
        }
        torch::Tensor f(torch::Tensor x) {
          const std::vector<int64_t> shape = at::infer_size(x.sizes(), {1});
          TORCH_CHECK(x.sizes() == shape, "not ", shape, " but ", x.sizes(), x.device());
          const c10::OptionalDeviceGuard guard(device_of(x));
          auto y = torch::stack({x, x}).sum(0).contiguous();
          AT_DISPATCH_FLOATING_TYPES(y.scalar_type(), "f", [&] {
            for (int index = 0; index < 2; ++index) y.accessor<scalar_t, 1>()[index] += index;
          });
          return y + operators(x);
        }""",
    "lists": """torch::Tensor f(torch::Tensor x) {
          return torch::cat({x, x}).slice(0, 2) + x.index({x > 0}) + c10::IValue(x).toTensor();
        }""",
}
# Only the compiler's error counts, so these are spared the bindings and their headers.
UNBOUND = {"functions": None, "no_implicit_headers": True}
FAILING = {
    "lacks_a_header": "#include <ATen/ATen.h>\nvoid f(at::Tensor x) { at::native::relu(x); }",
    "undeclared": "int f(int x) { return declared_nowhere(x); }",
    "redefined": "int f(int x) { return x; }\nint f(int x) { return -x; }",
}
WITH_LISTS = {
    "cat": "auto f(torch::Tensor x) { return torch::cat({x, x}); }",
    "index": "auto f(torch::Tensor x) { return x.index({x > 0}); }",
    "ivalue": "auto f(torch::Tensor x) { return c10::IValue(x).toTensor(); }",
}
INCLUDE = "#include <torch/extension.h>\n"


def cuda(code, **arguments):
    return {"cpp_sources": "", "cuda_sources": code} | arguments


# load_inline's arguments, and the headers that they get.
CHOICES = {
    "macro_after": (cuda(f"// N\n{INCLUDE}#define N 256\n{INCLUDE}"), "lean"),
    "macro_before": (cuda(f"#define N 256\n{INCLUDE}"), "usual"),
    "macro_in_a_flag": (cuda(INCLUDE, extra_cuda_cflags=["-O3 -DN=256"]), "usual"),
    "harmless_flags": (cuda(INCLUDE, extra_cuda_cflags=["-O3", "--use_fast_math"]), "lean"),
    "directive_before": (cuda(f"using namespace std;\n{INCLUDE}"), "usual"),
    "own_header": (cuda(f'#include "sizes.h"\n{INCLUDE}'), "usual"),
    "front_end": (cuda("auto f(torch::Tensor x) { return torch::special::erf(x); }"), "usual"),
    "omitted_function": (cuda(f"{INCLUDE}constexpr int pipe = 2;"), "usual"),
    "omitted_type": (cuda(f"{INCLUDE}struct function_traits {{}};"), "usual"),
    "omitted_macro": (cuda(f"{INCLUDE}enum {{ METH_O }};"), "usual"),
    "asks_about_a_macro": (cuda(f"{INCLUDE}#ifdef PY_VERSION\n#endif"), "usual"),
    "hidden_in_a_namespace": (cuda(f"{INCLUDE}struct Library {{}};"), "lean"),
    "namespace_opened": (cuda(f"{INCLUDE}using namespace torch;\nstruct Library {{}};"), "usual"),
    "precompiled": (cuda("// Asks for it.", use_pch=True), "lean"),
    "not_precompiled": (cuda("// Does not.", use_pch=False), "lean"),
    "first_name": (cuda("// Any name serves."), "lean"),
    "second_name": (cuda("// Any name serves."), None),
    "wrong_name": (cuda("PYBIND11_MODULE(right_name, m) {}"), "lean"),
    "right_name": (cuda("PYBIND11_MODULE(right_name, m) {}"), "lean"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It also stands for PyTorch's own, with a header that the host's user has precompiled."""
    folder = tmp_path_factory.mktemp("extensions")
    (folder / "include/torch").mkdir(parents=True)
    (folder / "include/torch/extension.h.gch").write_text("the host's")
    return folder


@pytest.fixture(scope="module")
def results(folder):
    jobs = {name: (True, {"cpp_sources": code}) for name, code in COMPILED.items()}
    jobs |= {name: (True, {"cpp_sources": code} | UNBOUND) for name, code in FAILING.items()}
    jobs |= {name: (False, {"cpp_sources": code}) for name, code in WITH_LISTS.items()}
    jobs |= {name: (False, arguments) for name, (arguments, _) in CHOICES.items()}
    # Its lean build is taken to succeed.
    jobs["clashes"] = (None, cuda(f"{INCLUDE}constexpr int pipe = 3;"))
    python = runners_python()
    environment = {
        "TORCH_EXTENSIONS_DIR": str(folder),
        "PATH": f"{Path(python).parent}:{os.environ['PATH']}",
        "CUDA_VISIBLE_DEVICES": "0",
        "CUDA_HOME": str(folder),
    }
    command = [python, "-IB", "-c", PROGRAM, RUNNER.parent, folder]
    return json.loads(
        subprocess.check_output(
            command, input=json.dumps(jobs), text=True, env=os.environ | environment
        )
    )


def reads_ivalue(folder):
    return b"ATen/core/ivalue.h" in (folder / "main.ii").read_bytes()


def test_what_is_common_in_extensions_is_there_and_needs_no_lists(results, folder):
    assert results["common"] == [["lean"], [8.0, 9.0]]
    assert not reads_ivalue(folder / "common")


def test_lists_are_there_for_code_that_uses_them(results, folder):
    assert results["lists"] == [["lean"], [3.0, 3.0]]
    assert reads_ivalue(folder / "lists")
    for name in WITH_LISTS:
        assert results[name][0] == ["lean"]
        assert "ivalue.h" in (folder / name / "lean_headers/ATen/ATen.h").read_text()


def test_the_usual_headers_get_a_try_unless_they_cannot_help(results):
    assert results["lacks_a_header"][0] == ["lean", "usual"]
    assert results["undeclared"][0] == results["redefined"][0] == ["lean"]


@pytest.mark.parametrize("name", CHOICES)
def test_lean_headers_serve_only_code_to_which_they_mean_the_same(results, name):
    headers = CHOICES[name][1]
    assert results[name][0][-1:] == ([headers] if headers else []), results[name][1]


def test_a_lean_build_that_succeeds_is_dropped_if_it_may_mean_something_else(results):
    assert results["clashes"][0] == ["lean", "usual"]


def test_pytorchs_own_folder_is_left_alone(results, folder):
    left = {path.name: path.read_text() for path in (folder / "include/torch").iterdir()}
    assert left == {"extension.h.gch": "the host's"}
