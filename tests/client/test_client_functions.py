"""kernel_assay.audit and the pytest plug-in, on one private worker but for the page's example."""

import ctypes
import dataclasses
import enum
import functools
import importlib
import linecache
import os
import re
import subprocess
import sys
import threading
import typing
from os import environ
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl

import kernel_assay
from harness import ASSAY, ROOT, _shared_server, wait_for
from kernel_assay import Client, InputError, Outcome, Policy, Requirements, Settings, Verdict
from kernel_assay._functions import private_service

pytest_plugins = ["pytester"]

ON_CPU = Settings(seed=1, requirements=Requirements(device="cpu"))
# For kernels in plain PyTorch, which are quick.
PLAIN = dataclasses.replace(ON_CPU, policy=Policy(waive=["RUN-02"]))
audit = functools.partial(kernel_assay.audit, settings=PLAIN)
BLOCK, UNIT = tl.constexpr(64), 1


@pytest.fixture(autouse=True)
def _built_command(monkeypatch):
    monkeypatch.setenv("ASSAY_COMMAND", str(ASSAY))


def draw():
    return torch.randn(3, 8)


def twice(x):
    return x * 2


def failed(verdict):
    return {check.id for check in verdict.checks if check.status == "fail"}


def test_the_pages_example_runs_and_its_worker_ends_with_a_killed_caller(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/audit.md").read_text(), re.S)[1]
    (tmp_path / "example.py").write_text(f"{example}import os; os.kill(os.getpid(), 9)\n")
    (scratch := tmp_path / "scratch").mkdir()
    variables = {"PYTHONPATH": str(ROOT / "client/src"), "TMPDIR": str(scratch)}
    command = [sys.executable, "-u", tmp_path / "example.py"]
    run = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert run.stdout.startswith("relu: FAIL\n  The kernel failed.\n  EXC-01"), run.stderr
    wait_for(lambda: not list(scratch.glob("assay-tmp.*")), seconds=30)


def test_a_triton_kernel_passes_under_a_contract_in_the_references_names():
    @triton.jit
    def product(x, factor, SCALE: tl.constexpr = UNIT):
        return x * factor * SCALE

    @triton.autotune([triton.Config({}, num_warps=1)], key=["n"])
    @triton.heuristics({"ONE": lambda given: 1})
    @triton.jit(do_not_specialize=["n"])
    def scale_kernel(x, y, n, factor, ONE: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(y + i, product(tl.load(x + i, i < n), factor * ONE), i < n)

    def scale(x, *, factor):
        assert x.is_cuda
        y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
        scale_kernel[(triton.cdiv(x.numel(), 64),)](x.contiguous(), y, x.numel(), factor)
        return y

    declared = {"dtypes": [torch.float32], "range": [-4, 4]}
    verdict = kernel_assay.audit(
        scale,
        reference=lambda data, factor: data * factor,
        inputs=lambda: ([draw().clamp(-4, 4)], {"factor": 0.5}),
        contract={"inputs": {"data": declared, "factor": {"values": [0.5, 2.0]}}},
        settings=ON_CPU,
    )
    assert verdict, verdict
    assert verdict.contract["inputs"]["data"]["range"] == [-4, 4]
    assert verdict.contract["inputs"]["factor"]["values"] == [0.5, 2]


def test_values_and_definitions_arrive_as_they_are(monkeypatch):
    monkeypatch.setenv("CALLERS_SECRET", "secret")

    class Sign(enum.IntEnum):
        PLUS = 1

        def __init__(self, value):
            self.factor = value

    class Point(typing.NamedTuple):
        a: int
        b: int = 0

    @dataclasses.dataclass(frozen=True)
    class Options:
        sign: Sign
        points: list = dataclasses.field(default_factory=lambda: [Point(0)])
        checked: dataclasses.InitVar[bool] = False
        nothing: typing.ClassVar[int] = 0

        def __post_init__(self, checked):
            assert not checked or self.nothing == 0

        @property
        def one(self):
            return self.__hidden()

        def __hidden(self):
            return self.sign.factor + self.points[0].b

    @functools.cache
    def count(n):
        return n and 1 + count(n - 1)

    calls, options, zero = 0, Options(Sign.PLUS), torch.tensor(0.0)
    _wrong, add, _two, one = (lambda a, b: a - b), (lambda a, b: a + b), (lambda: 2), (lambda: 1)

    @torch.no_grad()
    def kernel(x, steps, given=options):
        nonlocal calls
        calls += 1
        assert given == Options(Sign(one()), checked=True)
        assert "CALLERS_SECRET" not in environ
        return add(x, x) * (given.one + count(steps) - steps + int(zero))

    verdict = audit(functools.partial(kernel, steps=3), twice, lambda: {"x": draw()})
    assert verdict, verdict
    assert (verdict.id, calls) == ("kernel", 0)


@pytest.mark.parametrize(("slope", "wrong"), [(2, set()), (3, {"CMP-02"})])
def test_an_autograd_functions_backward_is_checked(slope, wrong):
    class Twice(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, factor):
            return x * factor

        @staticmethod
        def backward(ctx, gradient):
            return gradient * slope, None

    verdict = audit(functools.partial(Twice, factor=2), twice, lambda: {"x": draw()})
    assert (bool(verdict), failed(verdict) - {"RUN-02"}) == (not wrong, wrong), verdict


class Affine(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) - self.shift * self.bias


@pytest.mark.parametrize(("shift", "outcome"), [(0, "pass"), (1, "fail")])
def test_a_module_gets_the_references_weights(shift, outcome):
    kernel = Affine(8, 1024)
    kernel.shift = shift
    contract = {"inputs": {"input": {"dtypes": ["float32"], "finite": True}}}
    verdict = audit(kernel, torch.nn.Linear(8, 1024), draw, contract)
    assert verdict.outcome == outcome, verdict


@pytest.fixture
def project(tmp_path, monkeypatch):
    files = {
        ".env": "secret",
        "notes.txt": "secret",
        "answers.py": "def reference(x):\n    return x * 2\n",
        "own/.env": "secret",
        "own/.git/config": "secret",
        "own-1.dist-info/METADATA": "Name: own\nVersion: 1\n",
        "own/__init__.py": "from importlib.metadata import version\nfrom .ops import kernel\n"
        "assert version('own') == '1'\n",
        "own/ops.py": "import helper\ndef kernel(x):\n    return x * helper.FACTOR\n",
        "own/table.bin": "data",
        "own/_compiled.so": "",
        "logs/run.json": "secret",
        "logs/plot.py": "",
        "helper.py": "import logs\nFACTOR = 2\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "own/link.txt").symlink_to(tmp_path / "notes.txt")
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in ("own", "own.ops", "helper", "logs", "answers"):
        sys.modules.pop(name, None)


def test_a_package_is_seen_as_it_is_now_and_nothing_beside_it(project):
    own, answers = map(importlib.import_module, ("own", "answers"))

    def looking_round(x):
        folder = Path(own.__file__).parent
        assert {*os.listdir(folder)} - {"__pycache__", "__init__.py", "ops.py"} == {
            "table.bin",
            "_compiled.so",
        }
        assert not list(folder.parent.rglob("run.json"))
        assert not any(map(readable, names))
        for place in (folder.parent, Path(own.__file__).resolve().parents[1]):
            assert not (place / "answers.py").exists()
        sources = "".join(file.read_text() for file in folder.parent.rglob("*.py"))
        assert not re.search(r"def d[r]aw", sources)
        return own.kernel(x)

    def readable(name):
        try:
            return bool((project / name).read_text())
        except OSError:
            return False

    names = [".env", "notes.txt", "answers.py", "own/.env"]
    verdict = audit(looking_round, answers.reference, draw)
    assert verdict, verdict

    (project / "helper.py").write_text("FACTOR = None\n")
    feedback = audit(own.kernel, answers.reference, draw).feedback
    assert "In the line: return x * helper.FACTOR" in feedback


def test_a_client_gets_the_sources_and_is_told_what_stayed_behind(project):
    own = importlib.import_module("own")
    with Client(_shared_server(())) as client:
        verdict = audit(own.kernel, twice, draw, client=client)
        assert verdict, verdict

        def reading(x):
            return x * len(Path(own.__file__).with_name("table.bin").read_text())

        def compiled(x):
            from own import _compiled

            return _compiled.run(x)

        for kernel, file in ((reading, "table.bin"), (compiled, "_compiled")):
            verdict = audit(kernel, twice, draw, client=client)
            assert (verdict.outcome, bool(verdict)) == ("inconclusive", False)
            assert f"{file} was not sent" in verdict.reason


def test_a_cells_faulty_line_is_quoted_from_inside_its_triton_kernel(monkeypatch):
    cell = (
        "@triton.jit\ndef odd(x):\n    tl.store(x + tl.arange(0, 3), 0)\n"
        "def launch(x):\n    odd[(1,)](x)\n"
    )
    # As IPython keeps it.
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, cell.splitlines(True), "<cell>"))
    scope = {"__name__": "__main__", "triton": triton, "tl": tl}
    exec(compile(cell, "<cell>", "exec"), scope)
    feedback = audit(scope["launch"], twice, draw).feedback
    assert "In the line: tl.store(x + tl.arange(0, 3), 0)" in feedback


LOCK, POINTER, LAYER = threading.Lock(), ctypes.pointer(ctypes.c_int()), torch.nn.Linear(8, 8)
TRANSPOSED, THIS_FILE = LAYER.weight.detach().t(), sys.modules[__name__]


def large_reference():
    table = torch.randn(1 << 20)
    return lambda x: x * table[0]


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        ({"inputs": [1]}, "inputs must be something to call, not a list"),
        ({"contract": "x"}, "contract must be a dict"),
        ({"client": "host:1"}, "client must be a Client"),
        ({"kernel": eval("lambda x: x")}, "the kernel: Python has kept no source of <lambda>"),
        ({"kernel": lambda x: LOCK}, "the kernel: .* cannot be sent.*lock"),
        ({"kernel": lambda x: POINTER}, "the kernel: .* cannot be sent.*pointers"),
        ({"kernel": lambda x: THIS_FILE.twice(x)}, "cannot import a script, a file of tests"),
        ({"kernel": lambda x: x @ TRANSPOSED, "reference": LAYER}, "weight .* without its module"),
        ({"settings": Settings(requirements="cpu")}, "requirements must be a Requirements"),
        ({"reference": large_reference()}, "the limit is 4194304; the largest part is the tensors"),
    ],
)
def test_what_cannot_be_sent_is_named(changed, complaint):
    with pytest.raises(InputError, match=complaint):
        audit(**{"kernel": twice, "reference": twice, "inputs": draw} | changed)


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("", "there is no `assay` command beside"),
        ("absent", "ASSAY_COMMAND is absent, which is not a program"),
        ("/bin/false", "the private worker has ended: 1"),
    ],
)
def test_a_missing_command_gets_one_sentence(monkeypatch, tmp_path, command, complaint):
    monkeypatch.setattr(private_service, "_by_device", {})
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("ASSAY_COMMAND", command)
    with pytest.raises(kernel_assay.ServiceError, match=complaint):
        audit(twice, twice, draw)


def test_the_plug_in_passes_only_a_pass_and_shows_the_shrunk_case(pytester):
    pytester.makepyfile(
        """
        import pytest, torch, triton
        from kernel_assay import Policy, Requirements, Settings

        plain = Settings(policy=Policy(waive=["RUN-02"]), requirements=Requirements(device="cpu"))
        task = dict(reference=lambda x: x + 0, inputs=lambda: torch.randn(16, 64), settings=plain)

        def test_right(assay):
            assert assay(lambda x: x * 1, **task).seed == 7

        def test_wrong(assay):
            assay(lambda x: x.nan_to_num(), **task)

        @pytest.mark.xfail(raises=AssertionError)
        def test_undecided(assay):
            assay(lambda x: __import__("absent"), **task)

        @triton.jit
        def nothing(x):
            pass

        def test_decoy(assay):
            strict = Settings(requirements=plain.requirements, fail_fast=True)
            decoy = lambda x: (nothing[(1,)](x), x.exp())[1]
            assay(decoy, torch.exp, task["inputs"], settings=strict)
        """
    )
    result = pytester.runpytest_inprocess("-p", "kernel_assay._pytest_plugin", "--assay-seed=7")
    result.assert_outcomes(passed=1, failed=3)
    assert len(re.findall("(?m)^E +Replay that case", result.stdout.str())) == 1
    result.stdout.re_match_lines(
        [
            r"E +Smallest case found: EXC-01/\S+ on float32\[2, 2\]",
            "E +Repeat it with --assay-seed=7",
            "E +Failed: The kernel was not judged",
            "E +.*RUN-02",
        ]
    )


def test_users_text_stays_text_when_a_verdict_is_shown():
    text = "<img src=x onerror=alert(1)>\x1b[2J"
    counts = {"probes_counted": 1, "probes_skipped": 0, "findings": ()}
    shares = {"own_time_share": None, "own_answer_share": None, "profile": None}
    check = kernel_assay.Check(
        id=text, status=kernel_assay.Status.FAIL, message=text, **counts, **shares
    )
    verdict = Verdict(id=text, outcome=Outcome.FAIL, feedback=text, notes=(text,), checks=(check,))
    assert str(verdict).count(r"<img src=x onerror=alert(1)>\x1b[2J") == 3
    assert verdict._repr_html_().count("&lt;img") == 5
    assert "<img" not in verdict._repr_html_()
