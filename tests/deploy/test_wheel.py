"""The wheels, packed as `make wheels` packs them, but from this build. Nothing is fetched.

So the compiler and the libraries are this host's, and there is one Python and one PyTorch.
check_wheels.py tests those that `make wheels` wrote.
"""

import importlib.metadata
import json
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from wheel_user import EXAMPLE, INSTALL, User

from deploying import VERSION, attempt, run
from harness import ASSAY, ROOT, runners_python

BUILD = ASSAY.parent.parent


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    for project in ("client", "local"):
        command = (sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder)
        run("env", f"ASSAY_BUILDS={BUILD}", *command, cwd=ROOT / project)
    return folder


@pytest.fixture(scope="module")
def user(tmp_path_factory, wheels):
    user = User(tmp_path_factory.mktemp("a user"), runners_python(), wheels)
    ask = "import site; print(*site.getsitepackages(), sep='\\n')"
    borrowed = (run(python, "-c", ask) for python in (runners_python(), sys.executable))
    (user.site / "borrowed.pth").write_text("".join(borrowed))
    user.install(INSTALL, PIP_NO_INDEX="1")
    return user


def test_the_readmes_example_runs_as_written(user):
    assert len([line for line in EXAMPLE.splitlines() if line]) <= 10
    user.assert_the_example_finds_its_fault()


def test_the_command_runs_kernels_under_the_environments_python(user):
    files = ("relu/reference.py", "relu/sound.py")
    ran = user.attempt("assay", "audit", *files, "--device", "cpu", "--jobs", 1, "--json", "-")
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout)["outcome"] == "pass"


@pytest.mark.parametrize(("extra", "more"), [("", set()), ("local", {"kernel-assay-local"})])
def test_without_the_extra_it_is_the_light_client(wheels, extra, more):
    [client] = importlib.metadata.distributions(path=[*map(str, wheels.glob("kernel_assay-*"))])
    needs = map(Requirement, client.requires)
    names = {one.name for one in needs if not one.marker or one.marker.evaluate({"extra": extra})}
    assert names - {"grpcio", "protobuf"} == more


def test_nothing_that_the_user_has_can_be_replaced():
    project = tomllib.loads((ROOT / "local/pyproject.toml").read_text())["project"]
    assert project["version"] == VERSION
    assert all(name.isalpha() for name in project["dependencies"])
    assert not {"torch", "triton"} & set(project["dependencies"])


@pytest.mark.parametrize("version", ["2.8.0+cu128", "3.0.0", "2.11.0a0+nv25.12"])
def test_another_pytorch_gets_one_sentence(user, version):
    stand_in = user.site / "torch.py"
    stand_in.write_text(f"__version__ = {version!r}")
    try:
        ran = user.attempt("assay", "audit", "relu", "--device", "cpu")
    finally:
        stand_in.unlink()
    has = re.escape(f"{user.bin / 'python'}") + rf"[\d.]* has {re.escape(version)}"
    [said] = [line for line in ran.stderr.splitlines() if "0/5 kernels" not in line]
    assert re.fullmatch(rf"assay: .* built for PyTorch 2\.\d+, but {has}", said)
    assert ran.returncode == 3


def test_no_function_is_newer_than_the_wheels_glibc():
    def versioned(binary):
        listed = subprocess.check_output(["objdump", "-T", binary], text=True)
        return {
            (name, int(minor)) for minor, name in re.findall(r"GLIBC_2\.(\d+)\S* +(\w+)", listed)
        }

    glibc = re.findall(r"lib[cm]\.so\.6 => (\S+)", run("ldd", ASSAY))
    old = {name for library in glibc for name, minor in versioned(library) if minor <= 28}
    binaries = [ASSAY, *Path(BUILD).glob("lib/assay/assay_runner/_native/*/*.so")]
    assert len(binaries) > 1
    new = {name for one in binaries for name, minor in versioned(one) if minor > 28} - old
    # Older headers put something else in the place of these.
    from_headers = (
        r"[fl]?stat(at)?(64)?|mknod|__libc_single_threaded|pthread_\w+_clock\w+|__isoc23_\w+"
    )
    assert [name for name in new if not re.fullmatch(from_headers, name)] == []


def test_a_wheel_is_refused_for_what_it_needs_of_the_host_but_not_for_what_it_carries(wheels):
    [wheel] = wheels.glob("kernel_assay_local-*")
    ran = attempt(sys.executable, ROOT / "scripts/check_manylinux.py", wheel)
    assert ran.returncode == 1
    assert "assay needs GLIBC_2.34 of libc.so.6" in ran.stderr
    assert not re.search(r"(?m)GLIBC_2\.2\.5|^assay needs (GLIBCXX|lib)", ran.stderr)


def test_a_wheel_is_refused_if_it_looks_for_libraries_outside_itself(tmp_path):
    library, wheel = tmp_path / "empty.so", tmp_path / "empty.whl"
    run("cc", "-shared", "-xc", "/dev/null", "-Wl,-rpath,$ORIGIN/lib:/builder/lib", "-o", library)
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.write(library, library.name)
    ran = attempt(sys.executable, ROOT / "scripts/check_manylinux.py", wheel)
    assert ran.stderr.splitlines()[1:] == ["empty.so needs the folder /builder/lib"]
