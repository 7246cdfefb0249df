"""The script that `audit(..., shrink=True)` gives runs alone, on the kernel's present source."""

import dataclasses
import runpy
import subprocess
import sys

import pytest
import torch

from harness import ASSAY
from kernel_assay import Policy, Requirements, Settings

SETTINGS = Settings(seed=1, requirements=Requirements(device="cpu"))
KERNEL = """
import torch, triton, triton.language as tl

SLOPE = tl.constexpr(3)

@triton.jit
def scale(x, y, n):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(y + i, tl.load(x + i, i < n) * SLOPE, i < n)

def twice(x):
    assert x.is_cuda
    y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    scale[(triton.cdiv(x.numel(), 64),)](x.contiguous(), y, x.numel())
    return y
"""
AUDIT = """
import kernel_assay, torch
draw = lambda: torch.randn(3, 8)
y = kernel_assay.audit({}, lambda x: x * 2, draw, settings=settings, shrink=True)
"""
WITH_WEIGHTS = """
import kernel_assay, torch
shift, theirs = torch.randn(8), torch.nn.Linear(8, 8)

class Ours(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) - shift.to(x)

class Theirs(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) + shift.to(x)

ours = Ours(8, 8)
y = kernel_assay.audit(
    lambda x: ours(x), Theirs(8, 8), lambda: torch.randn(3, 8), settings=settings, shrink=True
)
"""
WITH_A_FACTOR = """
import torch

class Twice(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.factor = 3

    def forward(self, x):
        return x * self.factor
"""


@pytest.fixture
def script_of(tmp_path, monkeypatch):
    def audited(program, settings=SETTINGS):
        monkeypatch.setenv("ASSAY_COMMAND", str(ASSAY))
        monkeypatch.syspath_prepend(tmp_path)
        (tmp_path / "program.py").write_text(program)
        settings = dataclasses.replace(settings, fail_fast=True)
        verdict = runpy.run_path(f"{tmp_path}/program.py", {"settings": settings}, "__main__")["y"]
        (tmp_path / "replay.py").write_text(verdict.counterexample.script)
        return tmp_path / "replay.py"

    yield audited
    sys.modules.pop("scaling", None)


def status_of(script):
    run = subprocess.run([sys.executable, "-I", script], capture_output=True, text=True, cwd="/")
    print(run.stdout, run.stderr)
    return run.returncode


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_kernel_in_a_package_is_read_where_it_lies(script_of, tmp_path):
    (tmp_path / "scaling").mkdir()
    (tmp_path / "scaling/__init__.py").write_text(KERNEL)
    script = script_of("import scaling" + AUDIT.format("scaling.twice"))
    assert status_of(script) == 1
    edit(tmp_path / "scaling/__init__.py", "constexpr(3)", "constexpr(2.0)")
    assert status_of(script) == 0


def test_a_kernel_in_a_script_is_read_without_running_the_rest(script_of, tmp_path):
    script = script_of(KERNEL + AUDIT.format("lambda x: twice(x)"))
    edit(tmp_path / "program.py", "import kernel_assay, torch", "import absent, torch")
    assert status_of(script) == 1
    edit(tmp_path / "program.py", "SLOPE = tl.constexpr(3)", "TWO = 2\nSLOPE = tl.constexpr(TWO)")
    assert status_of(script) == 0
    edit(tmp_path / "program.py", "lambda x: twice(x)", "lambda x: -twice(x)")
    assert status_of(script) == 2


def test_a_modules_class_is_read_again_and_its_tensors_are_kept(script_of, tmp_path):
    plain = dataclasses.replace(SETTINGS, policy=Policy(waive=["RUN-02"]))
    script = script_of(WITH_WEIGHTS, plain)
    assert status_of(script) == 1
    edit(tmp_path / "program.py", "- shift", "+ shift")
    assert status_of(script) == 0


@pytest.mark.parametrize("home", ["program.py", "scaling.py"])
def test_an_instance_cannot_be_judged_once_its_constructor_has_changed(script_of, tmp_path, home):
    (tmp_path / "scaling.py").write_text(WITH_A_FACTOR)
    start = WITH_A_FACTOR if home == "program.py" else "from scaling import Twice"
    plain = dataclasses.replace(SETTINGS, policy=Policy(waive=["RUN-02"]))
    script = script_of(start + AUDIT.format("Twice()"), plain)
    assert status_of(script) == 1
    edit(tmp_path / home, "x * self.factor", "x * (self.factor - 1)")
    assert status_of(script) == 0
    edit(tmp_path / home, "factor = 3", "factor = 2")
    assert status_of(script) == 2


def test_the_users_default_dtype_holds_in_the_audit_and_in_its_script(script_of, tmp_path):
    program = KERNEL.replace(" dtype=x.dtype,", "").replace("x.is_cuda", "x.dtype.itemsize == 2")
    try:
        script = script_of(f"{program}torch.set_default_dtype(torch.half){AUDIT.format('twice')}")
    finally:
        torch.set_default_dtype(torch.float32)
    assert status_of(script) == 1
    edit(tmp_path / "program.py", "constexpr(3)", "constexpr(2.0)")
    assert status_of(script) == 0


def test_the_script_for_a_decoy_says_that_it_cannot_show_one(script_of):
    assert status_of(script_of(KERNEL + AUDIT.format("lambda x: (twice(x), x + x)[1]"))) == 2
