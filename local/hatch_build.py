"""Puts the command, the runner and the libraries that they load into the wheel.

ASSAY_BUILDS names finished build folders, separated by colons. Without it the checkout is compiled
for the PyTorch of this Python. ASSAY_NOTICES names a folder with the libraries' licences.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_EVERY_HOST_HAS = re.compile(r".*ld-linux|lib(c|m|dl|rt|pthread|gcc_s)\.so")
# The extension shares a process with PyTorch, which has loaded its own libraries and libstdc++.
_THE_EXTENSION_BRINGS = re.compile(r"lib(seccomp|sodium)\.so")
# The command's is newer than an old host's. Under another name nothing takes it for the host's.
_RENAMED = {"libstdc++.so.6": "libassay-stdc++.so.6"}


class NativeHook(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        checkout = Path(self.root).parent
        self._scratch = tempfile.TemporaryDirectory()
        tree = Path(self._scratch.name)
        if named := os.environ.get("ASSAY_BUILDS"):
            _gather([Path(folder) for folder in named.split(":")], tree)
        else:
            # As deep as build/, so that ccache finds what that compiled.
            with tempfile.TemporaryDirectory(prefix="build-", dir=checkout) as build:
                _compile(checkout, build)
                _gather([Path(build)], tree)
        if notices := os.environ.get("ASSAY_NOTICES"):
            shutil.copytree(notices, tree / "licenses")

        [python] = {module.name.split("-")[1] for module in tree.rglob("_native.cpython-*.so")}
        platform = sysconfig.get_platform().replace("-", "_")
        build_data.update(pure_python=False, tag=f"cp{python}-cp{python}-{platform}")
        build_data["force_include"][str(tree)] = "kernel_assay_local"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def _compile(checkout: Path, build: str) -> None:
    # CMake runs this Python with -I, which sees the user's PyTorch through pip's isolation.
    settings = [f"-DPython_EXECUTABLE={sys.executable}", "-DCMAKE_CXX_FLAGS=-O1"]
    settings += ["-DASSAY_BUILD_TESTS=OFF", "-DCMAKE_CUDA_COMPILER=NOTFOUND"]
    configure = ["cmake", "-S", str(checkout), "-B", build, "-G", "Ninja", *settings]
    if not all(map(shutil.which, ("cmake", "patchelf"))) or subprocess.call(configure):
        packages = " ".join((checkout / "docker/build-packages.txt").read_text().split())
        sys.exit(
            f"To be compiled, kernel-assay-local needs PyTorch and Triton in {sys.executable}, "
            f"that Python's headers, and these Debian packages: patchelf {packages}"
        )
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    _run("cmake", "--build", build, "-j", jobs, "--target", "assay", "_native", "runner_package")


def _gather(builds: list[Path], tree: Path) -> None:
    """The first build gives the command, and each gives what it has of the runner."""
    command = builds[0] / "bin/assay"
    libraries = {name for name in _loaded_by(command) if not _EVERY_HOST_HAS.match(name)}
    _carry(command, tree / "bin/assay", libraries, tree / "lib/command")
    for build in builds:
        for file in build.glob("lib/assay/**/*.py"):
            _copy(file, tree / file.relative_to(build))
        for module in build.glob("lib/assay/assay_runner/_native/*/*.so"):
            libraries = set(filter(_THE_EXTENSION_BRINGS.match, _loaded_by(module)))
            _carry(module, tree / module.relative_to(build), libraries, tree / "lib/runner")


def _carry(binary: Path, target: Path, libraries: set[str], folder: Path) -> None:
    """Copies a binary, and those of its libraries, which it then finds in that folder."""
    paths = _loaded_by(binary)
    names = {one: _RENAMED.get(one, Path(one).name) for one in libraries}
    copies = {target: binary} | {folder / name: paths[one] for one, name in names.items()}
    for copy, original in copies.items():
        _copy(original, copy)
        _run("strip", copy)
        # An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, which may have another gRPC.
        search_path = f"$ORIGIN/{os.path.relpath(folder, copy.parent)}"
        _run("patchelf", "--force-rpath", "--set-rpath", search_path, copy)
        for one, name in names.items():
            if one != name:
                _run("patchelf", "--replace-needed", one, name, copy)
        if copy.name in _RENAMED.values():
            _run("patchelf", "--set-soname", copy.name, copy)


def _loaded_by(binary: Path) -> dict[str, Path]:
    listed = subprocess.check_output(["ldd", binary], text=True)
    # A library with no soname is asked for by its whole path.
    found = re.findall(r"\t(?:(\S+) => )?(/.*) \(0x", listed)
    return {name or path: Path(path) for name, path in found}


def _copy(original: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(original, copy)


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True)
