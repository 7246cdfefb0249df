"""The wheels that `make wheels` wrote, each PyTorch in a fresh environment of about 6 GB.

WHEEL_TORCHES chooses the releases. The install from git compiles the checkout's last commit.
"""

import json
import os
import re
import shutil
import sys

import pytest
from wheel_user import EXAMPLE, INSTALL, User

from deploying import PACKAGES
from harness import ROOT

TORCHES = os.environ.get("WHEEL_TORCHES", "2.9 2.16").split()
TIMED = """
import time
for seed in 1, 2:
    began = time.monotonic()
    kernel_assay.audit(relu, reference=torch.relu, inputs=lambda: torch.randn(4, 100))
    print(f"call {seed}: {time.monotonic() - began:.1f} s")
"""


@pytest.fixture
def user(tmp_path, torch):
    user = User(tmp_path, sys.executable, PACKAGES)
    user.install(f"pip install torch=={torch}.*")
    before = set(user.install("pip freeze").splitlines())
    yield user
    assert before <= set(user.install("pip freeze").splitlines())
    shutil.rmtree(tmp_path / "venv")


@pytest.mark.parametrize("torch", TORCHES)
def test_the_wheel_audits(user):
    user.install(INSTALL)
    user.assert_the_example_finds_its_fault()
    ran = user.attempt("assay", "audit", "relu", "--device", "cpu", "--json", "-")
    outcomes = {row["id"]: row["outcome"] for row in map(json.loads, ran.stdout.splitlines())}
    assert [name for name, outcome in outcomes.items() if outcome != "fail"] == ["relu/sound"]
    assert outcomes["relu/sound"] == "pass"
    (user.folder / "timed.py").write_text(EXAMPLE.rpartition("print(")[0] + TIMED)
    print(user.attempt("python", "timed.py").stdout)


@pytest.mark.parametrize("torch", TORCHES[-1:])
def test_an_install_from_git_audits(user):
    page = (ROOT / "docs/deployment.md").read_text()
    [line] = re.findall(r"(?m)^pip install .*subdirectory=local.*", page)
    user.install(line, REPOSITORY=f"file://{ROOT}")
    user.assert_the_example_finds_its_fault()


def test_the_gdn_kernels_install_and_load_with_no_compiler(tmp_path):
    user = User(tmp_path, sys.executable, PACKAGES)
    [line] = re.findall(r"pip install dist/[^`]*", (ROOT / "docs/gdn.md").read_text())
    user.install(f"{line} --no-deps")
    library = user.site / "assay_gdn/libassay_gdn.so"
    ran = user.attempt("python", "-c", f"import ctypes; ctypes.CDLL('{library}')")
    assert ran.returncode == 0, ran.stderr
