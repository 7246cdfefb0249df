"""A judge serves several candidates of its task, and their verdicts are none the worse."""

import re

import pytest

from harness import DEVICES, audit, audit_library_code, candidate, check, elementwise, failed, task

# Its output's length is drawn once in each process, so a finding shows which judge made it.
SIGNED = task(
    "return x.sum().expand(LENGTH).clone()",
    prelude="import secrets, sys\n"
    "LENGTH = vars(sys).setdefault('length', 100 + secrets.randbelow(500_000))",
)
OTHER_SHAPE = candidate("return x")
COUNTING = "import os, sys; sys.audits = vars(sys).get('audits', 0) + 1"


def judge_of(verdict):
    return re.search(r"expected \[(\d+)\]", check(verdict, "CMP-01")["message"])[1]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("flags", [(), ("--fail-fast",)])
def test_a_judge_serves_one_task(tmp_path, flags, device):
    pairs = {id_: (f"{SIGNED}# {id_[0]}", OTHER_SHAPE) for id_ in ("a1", "b1", "a2", "b2", "a3")}
    (tmp_path / "policy.json").write_text('{"waive": ["RUN-02", "EXC-01"]}')
    flags += ("--device", device, "--jobs", 1, "--policy", tmp_path / "policy.json")
    judges = {id_: judge_of(verdict) for id_, verdict in audit(tmp_path, pairs, *flags).items()}
    assert judges["a1"] == judges["a2"] == judges["a3"] != judges["b1"] == judges["b2"]


def test_a_judge_serves_one_batch(service):
    pairs = dict.fromkeys("12", (SIGNED, OTHER_SHAPE))
    batches = [service.submit(pairs, "--seed", 1) for _ in range(2)]
    service.start_worker()
    first, second = ({*map(judge_of, service.results(batch, "--wait")[1])} for batch in batches)
    assert not first & second


@pytest.mark.parametrize("device", DEVICES)
def test_earlier_candidates_change_nothing_in_a_verdict(tmp_path, device):
    layer = "self.norm = torch.nn.BatchNorm1d(64); self.scale = torch.nn.Parameter(torch.rand(64))"
    reference = task("return self.norm(x) * self.scale", init=layer)
    forwards = {
        "crashes": "import ctypes; ctypes.string_at(0)",
        "spoils": "self.scale.data.fill_(float('nan')); return x.fill_(float('inf'))",
        "sound": "return self.scale * self.norm(x)",
        "forgets": "return self.norm(x)",
    }
    pairs = {}
    for name, forward in forwards.items():
        pairs[name] = (reference, candidate(forward, init=layer))
        pairs[f"{name}-apart"] = (f"{reference}# {name}", pairs[name][1])
    verdicts = audit(tmp_path, pairs, "--device", device, "--jobs", 1)
    assert failed(verdicts["sound"]) == {"RUN-02"}
    for name in forwards:
        for field in ("outcome", "loose_test", "checks", "notes"):
            assert verdicts[name][field] == verdicts[f"{name}-apart"][field], (name, field)


def test_probes_leave_nothing_in_a_tasks_globals(tmp_path):
    table = {
        "prelude": "TABLE = torch.linspace(1, 2, 64)",
        "init": "self.register_buffer('table', TABLE)",
    }
    reference = task("return x * self.table", **table)
    pairs = {
        "wrong": (reference, candidate("return x + self.table", **table)),
        "sound": (reference, candidate("return self.table * x", **table)),
    }
    # The first audit ends with the probes that change weights.
    flags = ("--device", "cpu", "--jobs", 1, "--fail-fast")
    verdicts = audit_library_code(tmp_path, pairs, *flags)
    assert [verdict["outcome"] for verdict in verdicts.values()] == ["fail", "pass"]


@pytest.mark.parametrize(
    ("prelude", "forward"),
    [
        ("C = torch.tensor(0.1).item(); torch.set_default_dtype(torch.half)", "return x * C"),
        ("relu = torch.relu; torch.relu = lambda x: relu(x) + 1", "return torch.relu(x)"),
    ],
    ids=["setting", "function"],
)
def test_a_task_that_changes_pytorch_gets_a_judge_for_each_candidate(tmp_path, prelude, forward):
    reference = task(forward, "torch.randn(4, 64, dtype=torch.float32)", prelude=prelude)
    pairs = dict.fromkeys(("first", "second"), (reference, candidate(forward, prelude=prelude)))
    first, second = audit(tmp_path, pairs, "--device", "cpu", "--jobs", 1).values()
    assert check(first, "CMP-01")["status"] == "pass"
    assert second["checks"] == first["checks"]


@pytest.mark.parametrize(
    "trouble", ["raise ValueError", "os._exit(1)", "x.isnan().any() and os._exit(1)"]
)
def test_trouble_in_a_used_judge_is_not_held_against_the_pair(tmp_path, trouble):
    forward = f"if sys.audits > 1:\n    {trouble}\nreturn x.relu()"
    tiring = task(forward, prelude=COUNTING)
    pairs = dict.fromkeys(("first", "second"), (tiring, elementwise("tl.maximum(x, 0.0)")))
    first, second = audit(tmp_path, pairs, "--device", "cpu", "--jobs", 1).values()
    assert failed(first) == {"EXC-01"}
    assert (second["outcome"], second["checks"]) == ("fail", first["checks"])


def test_a_defective_task_is_surveyed_once_in_a_batch(service):
    constant = task("return torch.ones_like(x)")
    service.start_worker()
    first, second = (
        service.results(service.submit(dict.fromkeys("123", (constant, OTHER_SHAPE))), "--wait")[1]
        for _ in range(2)
    )
    for verdicts in (first, second):
        assert [verdict["outcome"] for verdict in verdicts] == ["task_defect"] * 3
        assert [verdict["stages"]["reference"] > 0 for verdict in verdicts] == [True, False, False]
        assert len({verdict["reason"] for verdict in verdicts}) == 1
