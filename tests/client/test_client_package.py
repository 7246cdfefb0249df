"""The ways to install the package. Nothing is fetched: the build tools are this environment's."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from harness import ROOT

PAGE = (ROOT / "docs/training.md").read_text()
USE = """
import importlib.metadata, sys, kernel_assay
with kernel_assay.Client(sys.argv[1]) as client:
    print(client.cancel(client.submit([kernel_assay.Pair("a", "task", "right")])))
print(kernel_assay.__file__, importlib.metadata.version("kernel-assay"), "torch" in sys.modules)
"""


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    built = shutil.ignore_patterns("*.binpb", "*.pyi", "dist", ".*", "__pycache__")
    for name in ("client", "proto"):
        shutil.copytree(ROOT / name, folder / name, ignore=built)
    shutil.copy(ROOT / ".gitignore", folder)
    return folder


def shell(command, folder, **variables):
    # pip reads the last of these inverted: 0 turns isolation off.
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    environment = os.environ | offline | {"PATH": path, "PIP_NO_CACHE_DIR": "1"} | variables
    subprocess.run(["bash", "-ec", command], cwd=folder, env=environment, check=True)


def command_with(word):
    [line] = [line for line in re.findall(r"(?m)^pip .*", PAGE) if word in line]
    return line


@pytest.mark.parametrize("way", ["git", "wheel", "sdist"])
def test_it_installs_and_works(service, checkout, tmp_path, way):
    commit = "git -c user.name=test -c user.email=test@example.org commit -qm files"
    commands = {
        "git": f"git init -q; git add .; {commit}; cd ..; {command_with('git+')}",
        "wheel": command_with("pip wheel"),
        "sdist": "python -m build -n --sdist -o . client; rm -r client proto; pip install *.tar.gz",
    }
    target = tmp_path / "site"
    shell(commands[way], checkout, PIP_TARGET=str(target), REPOSITORY=f"file://{checkout}")

    run = subprocess.run(
        [sys.executable, "-c", USE, service.address], cwd=target, capture_output=True, text=True
    )
    version = re.search(r'(?m)^version = "(.+)"', (ROOT / "client/pyproject.toml").read_text())[1]
    module = target / "kernel_assay/__init__.py"
    assert run.stdout == f"1\n{module} {version} False\n", run.stderr
    assert (target / "kernel_assay/py.typed").exists()
    stub = (target / "kernel_assay/_evidence.pyi").read_text()
    assert "    findings: tuple[Finding, ...]\n    own_time_share: float | None\n" in stub
    [licence] = target.glob("*.dist-info/licenses/LICENSE")
    assert licence.read_text() == (ROOT / "LICENSE").read_text()
