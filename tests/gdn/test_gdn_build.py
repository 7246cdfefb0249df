"""The machine code of both back ends, and the package as pip builds it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import triton

from assay_gdn import _library
from harness import ASSAY, ROOT
from manual import commands

pytestmark = pytest.mark.skipif(not _library.PATH.exists(), reason="the build had no nvcc")

TOOLS = Path(triton.__file__).parent / "backends/nvidia/bin"
# Each of 16 variants has a scan in each direction, its gradients, its chunks' products and its
# forward's summaries. The eight without the delta rule have the backward's summaries too. Four
# more are wide, and have no summaries.
MULTIPLYING = r"Scan|Summaries|DecayGradients|Prepare"
ONE_GROUP = r"PrepareHeadDecay|HeadDecayGradients\w+Li1ELb|ChannelDecayGradients\w+Li1ELb"


def by_kernel(option, architecture):
    command = [TOOLS / "cuobjdump", option, "-arch", architecture, _library.PATH]
    environment = os.environ | {"NVDISASM_PATH": str(TOOLS)}
    text = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    names_and_texts = re.split(r"Function(?: :)? (\w+)", text.stdout)[1:]
    return dict(zip(names_and_texts[::2], names_and_texts[1::2], strict=True))


@pytest.mark.parametrize(("architecture", "mma"), [("sm_90a", "HGMMA"), ("sm_100a", "UTCHMMA")])
def test_every_product_is_on_the_chips_tensor_cores_and_nothing_is_atomic(architecture, mma):
    kernels = by_kernel("-sass", architecture)
    multiplying = {name for name in kernels if re.search(MULTIPLYING, name)}
    assert len(multiplying) == 5 * 16 + 8 + 4 * 4
    assert {name for name, code in kernels.items() if f" {mma}" in code} == multiplying
    # Allocating tensor memory uses atomics on shared memory.
    assert [
        name for name, code in kernels.items() if re.search(r" (HMMA|ATOMG?|REDG?)\.", code)
    ] == []


@pytest.mark.parametrize("architecture", ["sm_90a", "sm_100a"])
def test_every_kernel_fits_a_multiprocessor(architecture):
    """Dynamic shared memory and tensor memory are checked when the kernels are compiled."""
    kernels = by_kernel("-res-usage", architecture)
    assert len(kernels) > 4 * 16
    for name, usage in kernels.items():
        used = {key: int(count) for key, count in re.findall(r"(REG|STACK|SHARED):(\d+)", usage)}
        threads = 128 if re.search(ONE_GROUP, name) else 256
        assert used["REG"] <= min(255, 65536 // threads), name
        # The kilobyte that the driver keeps.
        assert used["SHARED"] <= 1024, name
        assert used["STACK"] <= 256, name


def test_the_library_names_the_targets_that_it_holds():
    """A cubin keeps the options that ptxas was given."""
    held = set(re.findall(rb"-arch (sm_\w+)", _library.PATH.read_bytes()))
    assert {target.decode() for target in held} == set(_library.targets())
    version = subprocess.run(["nvcc", "--version"], capture_output=True, text=True).stdout
    assert _library.target_for(10, 3) == (None if "release 12.8" in version else "sm_100f")


# Stands before nvcc. The build under test has spent minutes on the same units, so nvcc only reads
# its options and finds the headers, and that build's object is linked.
REUSE_UNIT = """
import shutil, subprocess, sys
built, *command = sys.argv[1:]
subprocess.run(["-M" if word == "-MD" else word for word in command if word != "-c"], check=True)
print(*command, file=open(sys.argv[0] + ".log", "a"))
unit = command[command.index("-o") + 1]
shutil.copyfile(f"{built}/{unit}", unit)
"""


def test_pip_installs_the_package_without_the_service(tmp_path):
    (tmp_path / "reuse").write_text(REUSE_UNIT)
    launcher = f"{sys.executable};{tmp_path / 'reuse'};{ASSAY.parent.parent / 'kernels/gdn'}"
    reusing = f"--config-settings=cmake.define.CMAKE_CUDA_COMPILER_LAUNCHER={launcher}"
    *install, folder = commands("gdn")[0].split()
    source = shutil.copytree(ROOT / folder, tmp_path / "gdn")
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
    pip = [sys.executable, "-m", *install, "--quiet", reusing, *offline]
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True)
    assert {path.name.split("-")[0] for path in (tmp_path / "site").iterdir()} == {"assay_gdn"}
    asked = re.findall(r",code=(\w+)", (tmp_path / "reuse.log").read_text())
    assert set(asked) == set(_library.targets())
    use = f"from assay_gdn import _library; assert _library.targets() == {_library.targets()}"
    use += "; _library.Library(_library.PATH)"
    subprocess.run([sys.executable, "-c", use], cwd=tmp_path / "site", check=True)
