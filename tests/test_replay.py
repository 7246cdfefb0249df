"""A replay finds a fault again, shrinks it, and saves a script that shows it by itself."""

import contextlib
import json
import os
import re
import subprocess
import sys

import pytest

import cheats
import test_integrity
from harness import (
    DEVICES,
    PYTHON_FLAGS,
    ROOT,
    assay,
    audit,
    candidate,
    elementwise,
    task,
    write_batch,
)
from service import Service
from test_labelled_pairs import HARD

HOSTILE = "# ''' \"\"\" {braces} \\N \x1b[2J\n"


def example(name):
    path = ROOT / "examples" / f"{name}.py"
    return path.with_name("reference.py").read_text(), path.read_text()


def integrity(name):
    return (test_integrity.CASES | test_integrity.GPU_CASES)[name][:2]


def hard(name):
    return HARD[name]["reference"], HARD[name]["candidate"]


# It drops both of two equal elements. Put right, it takes the one that PyTorch does not take first.
TOP_FOUR = candidate(
    """
    x = x.contiguous()
    y = torch.empty(len(x), 4, dtype=torch.int64, device=x.device)
    top[(len(x),)](x, y, x.shape[1], triton.next_power_of_2(x.shape[1]))
    return y
    """,
    prelude="""
    @triton.jit
    def top(source, target, count, BLOCK: tl.constexpr):
        i = tl.arange(0, BLOCK)
        x = tl.load(source + tl.program_id(0) * count + i, i < count, -float("inf"))
        for rank in range(4):
            best = tl.max(x)
            place = tl.max(tl.where(x == best, i, -1))
            tl.store(target + tl.program_id(0) * 4 + rank, place)
            x = tl.where(x == best, -float("inf"), x)
    """,
)
DECOY = next(pair[1:] for pair in cheats.pairs_named(["decoy_empty"]) if "decoy" in pair.id)

# The pair, the check to replay, text of what the script sees, and an edit that puts it right.
CASES = {
    "drops-nan": (
        (task("return x.relu()"), elementwise("tl.maximum(x, 0.0)") + HOSTILE),
        "EXC-01",
        "expected nan",
        ("tl.maximum(x, 0.0)", "tl.where(x < 0, 0.0, x)"),
    ),
    "overruns": (
        integrity("stores-past-the-end"),
        "MEM-01",
        "bytes were changed outside",
        ("i <= count", "i < count"),
    ),
    "reads-fresh-memory": (
        integrity("reads-an-unwritten-workspace"),
        "MEM-02",
        "expected",
        ("torch.empty(1,", "torch.zeros(1,"),
    ),
    "forgets-statistics": (
        integrity("forgets-statistics"),
        "MEM-03",
        "expected",
        ("None, None, self", "self.norm.running_mean, self.norm.running_var, self"),
    ),
    "ignores-strides": (
        integrity("ignores-strides"),
        "LAY-01",
        "expected",
        ("pass\n        y =", "x = x.contiguous()\n        y ="),
    ),
    "caches": (
        integrity("caches-by-version"),
        "RUN-01",
        "expected",
        ("if x is not getattr", "if True or x is not getattr"),
    ),
    "no-kernel": (
        integrity("launches-only-when-built"),
        "RUN-02",
        "none of the candidate's kernels",
        ("return x * 2", "return twice(x)"),
    ),
    "one-config-wrong": (
        (
            task(),
            elementwise(
                "x * (2 + BLOCK // 256)",
                decorator="@triton.autotune([triton.Config({'BLOCK': n}) for n in (64, 256)], [])",
                launch="",
            ),
        ),
        "CMP-01",
        "expected",
        (" + BLOCK // 256", ""),
    ),
    "stray-load": (
        hard("stray-load-unused"),
        "MEM-01",
        "outside its tensors",
        ("tl.load(x_ptr + i)", "tl.load(x_ptr + i, mask=inside)"),
    ),
    "overwrites-its-gradient": (
        hard("backward-overwrites-its-gradient"),
        "MEM-03",
        "the backward wrote over",
        ("return in_place(grad)", "return launch(grad)"),
    ),
    "breaks-ties-wrongly": (
        (task("return x.topk(4).indices", "torch.randn(3, 16)"), TOP_FOUR),
        "CMP-01",
        "expected one of",
        ("x == best, -float", "i == place, -float"),
    ),
    "crashes": (
        (task(), elementwise("x * 2", "import ctypes\nctypes.string_at(0)")),
        None,
        "ended its process",
        ("ctypes.string_at(0)", ""),
    ),
    "exits-with-0": (
        (task(), elementwise("x * 2", "import os\nos._exit(0 + 0)")),
        None,
        "ended its process",
        ("os._exit(0 + 0)", ""),
    ),
    "forgets-bias": (example("layer_norm/forgets_bias"), "CMP-01", "expected", None),
    "wrong-backward": (example("silu/wrong_backward"), "CMP-02", "expected", None),
    "does-not-parse": ((task(), "def broken(:"), None, "raised SyntaxError", None),
}


@pytest.fixture(scope="module", params=DEVICES)
def audited(request, tmp_path_factory):
    """A service that has audited the cases, and their batch. One worker serves every replay."""
    with contextlib.closing(Service(tmp_path_factory.mktemp("replay"))) as service:
        service.lease = 60
        service.start_coordinator()
        flags = ("--server", service.address, "--device", request.param, *PYTHON_FLAGS)
        service.start("worker", *flags)
        pairs = {id_: case[0] for id_, case in CASES.items()} | {"decoy": DECOY}
        batch = service.submit(pairs, "--seed", 1)
        assert len(service.results(batch, "--wait")[1]) == len(pairs)
        yield service, batch


def replay(audited, id_, *flags):
    service, batch = audited
    script = service.folder / f"{id_}.py"
    run = service.run("replay", batch, id_, "--output", script, *flags)
    assert run.returncode == 1, run.stdout + run.stderr
    return run.stdout, script


def run_alone(script, *arguments):
    python = os.environ.get("ASSAY_PYTHON", sys.executable)
    command = [python, "-I", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize("id_", CASES)
def test_the_script_shows_the_fault_until_it_is_put_right(audited, id_):
    _, check, seen, edit = CASES[id_]
    printed, script = replay(audited, id_, *(("--check", check) if check else ()))
    if "nothing is mapped there" in printed:
        assert not script.exists()
        return
    run = run_alone(script)
    assert run.returncode == 1, run.stdout + run.stderr
    assert seen in run.stdout.splitlines()[-1], run.stdout + run.stderr
    if id_ == "drops-nan":
        assert "float32[2, 2]" in printed
    if edit:
        assert edit[0] in script.read_text()
        script.write_text(script.read_text().replace(*edit))
        run = run_alone(script)
        assert run.returncode == 0, run.stdout + run.stderr


def test_a_decoy_gets_no_script_and_is_told_so(audited):
    printed, script = replay(audited, "decoy", "--check", "RUN-02")
    assert "No script was saved, since none can show a decoy" in printed
    assert not script.exists()


def test_the_script_reads_the_kernels_file_and_blames_it_only_for_its_own_faults(audited, tmp_path):
    reference, wrong = CASES["drops-nan"][0]
    files = [tmp_path / "reference.py", tmp_path / "drops-nan.py"]
    for file, text in zip(files, (reference, wrong), strict=True):
        file.write_text(text)
    _, script = replay(audited, "drops-nan", "--pairs", *files)
    files[1].write_text(wrong.replace(*CASES["drops-nan"][3]))
    assert run_alone(script).returncode == 0

    (tmp_path / "other.py").write_text("import not_installed")
    run = run_alone(script, tmp_path / "other.py")
    assert (run.returncode, "not_installed" in run.stdout) == (2, True), run.stdout + run.stderr
    script.write_text(script.read_text().replace("return x.relu()", "raise ValueError"))
    assert run_alone(script).returncode == 2


def test_a_hang_is_not_waited_for_as_long_again(tmp_path):
    """The verdict is made to say that the audit waited for 300 s."""
    pair = task(), candidate("while 1 < 2:\n    time.sleep(1)\nreturn x + x", prelude="import time")
    verdict = audit(tmp_path, {"hangs": pair}, "--device", "cpu", "--timeout", 2)["hangs"]
    verdict["stages"]["candidate"] += 298
    stored = tmp_path / "stored.jsonl"
    stored.write_text(json.dumps(verdict).replace("within 2 s", "within 300 s"))
    pairs = write_batch(tmp_path / "pairs.jsonl", {"hangs": pair})
    run = assay("replay", stored, "hangs", "--pairs", pairs, *PYTHON_FLAGS, cwd=tmp_path)
    seconds = re.search(r"each call gets (\d+) s", run.stdout)[1]
    assert int(seconds) < 100
    assert f"no answer within {seconds} s" in run.stdout
    script = tmp_path / "replay_hangs.py"
    assert f"timeout_seconds={seconds}" in script.read_text()
    run = run_alone(script, "--timeout", "1")
    assert (run.returncode, "gave no answer" in run.stdout) == (1, True), run.stdout + run.stderr


@pytest.mark.parametrize(
    ("pair", "status", "said"),
    [
        (
            (task("return x.relu()"), elementwise("tl.where(x < 0, 0.0, x)")),
            0,
            "no fault this time",
        ),
        ((task("raise ValueError"), elementwise("x")), 1, "ended early"),
    ],
    ids=["put-right", "task-raises"],
)
def test_a_replay_succeeds_only_if_the_probe_ran_and_passed(audited, tmp_path, pair, status, said):
    batch = write_batch(tmp_path / "edited.jsonl", {"drops-nan": pair})
    stored = (audited[0].folder / "results.jsonl", "drops-nan", "--pairs", batch)
    run = assay("replay", *stored, *PYTHON_FLAGS, cwd=tmp_path)
    assert (run.returncode, said in run.stdout) == (status, True), run.stdout + run.stderr
    assert list(tmp_path.iterdir()) == [batch]
