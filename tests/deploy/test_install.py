"""`cmake --install`, used from outside the checkout and after it has been moved."""

import json
import shutil
import sys

import pytest

from deploying import attempt, run
from harness import ASSAY, ROOT


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", ASSAY.parent.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_it_audits_its_examples(prefix, tmp_path):
    relu = prefix / "share/assay/examples/relu"
    (tmp_path / "relu").mkdir()
    for name in ("reference.py", "sound.py", "drops_nan.py"):
        shutil.copy(relu / name, tmp_path / "relu")
    flags = ("--device", "cpu", "--seed", 1, "--json", "-")
    lines = run(prefix / "bin/assay", "audit", "relu", *flags, cwd=tmp_path, status=1).splitlines()
    outcomes = {row["id"].split("/")[-1]: row["outcome"] for row in map(json.loads, lines)}
    assert outcomes == {"sound": "pass", "drops_nan": "fail"}


def test_it_has_every_python_file_of_the_build(prefix):
    def modules(top):
        return {path.relative_to(top) for path in top.glob("lib/assay/**/*.py")}

    assert modules(prefix) == modules(ASSAY.parent.parent)


def test_no_library_is_sought_where_it_was_built(prefix):
    binaries = [prefix / "bin/assay", *prefix.glob("lib/**/*.so")]
    assert len(binaries) > 2
    for binary in binaries:
        assert "PATH)" not in run("readelf", "--dynamic", binary), binary
    for file in prefix.glob("lib/cmake/*/*"):
        assert str(ROOT) not in file.read_text(), file


def configure(prefix, build, *flags):
    source = prefix / "share/assay/libverify-example"
    return attempt("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", *flags)


def test_another_project_links_libverify(prefix, tmp_path):
    configured = configure(prefix, tmp_path)
    assert configured.returncode == 0, configured.stderr
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "audit_relu").splitlines() == ["clamp:", "select: EXC-01"]


@pytest.fixture
def bare_python(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare")
    return tmp_path / "bare/bin/python"


def test_libverify_says_which_pytorch_it_needs(prefix, tmp_path, bare_python):
    configured = configure(prefix, tmp_path / "build", f"-DPython_EXECUTABLE={bare_python}")
    assert configured.returncode != 0
    assert "libverify was built for PyTorch" in " ".join(configured.stderr.split())


def test_a_python_that_cannot_run_kernels_is_not_recorded(prefix, bare_python):
    record = prefix / "lib/assay/assay_runner/built_with_python"
    before = record.read_text()
    for python, reason in (("/no/python", "cannot run"), (bare_python, "assay-setup-python: ")):
        refused = attempt(prefix / "bin/assay-setup-python", "--use", python)
        assert refused.returncode == 2
        assert reason in refused.stderr
    assert record.read_text() == before


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
@pytest.mark.parametrize("unit", ["assay-coordinator.service", "assay-worker.service"])
def test_systemd_finds_nothing_wrong_with(unit, prefix, tmp_path):
    # systemd looks for a command only in the system's folders.
    text = (prefix / "lib/systemd/system" / unit).read_text()
    (tmp_path / unit).write_text(text.replace("ExecStart=assay", f'ExecStart="{prefix}/bin/assay"'))
    verified = attempt("systemd-analyze", "verify", tmp_path / unit)
    assert verified.returncode == 0, verified.stderr
    # A misspelt setting is only a warning.
    assert unit not in verified.stderr
