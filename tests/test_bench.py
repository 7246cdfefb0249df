"""The commands under bench/, and the kernels that they use."""

import ast
import json
import math
import os
import random
import subprocess
import sys
import textwrap

import pytest
import torch

import common
import mutation
import sweep
from common import Pair
from harness import ASSAY, PYTHON_FLAGS, ROOT, candidate, elementwise, read_lines, task, write_batch
from injection import with_injected_error

SOUND = common.read_pairs([common.SOUND])


def bench(command, *arguments):
    line = [sys.executable, ROOT / f"bench/{command}.py", *arguments, "--assay", ASSAY]
    return subprocess.run(
        list(map(str, line + PYTHON_FLAGS)), capture_output=True, text=True, timeout=1800
    )


def result_of(folder, command, *arguments, status=0):
    run = bench(command, *arguments, "--json", folder / "result.json")
    assert run.returncode == status, run.stdout + run.stderr
    return json.loads((folder / "result.json").read_text())


def verdict(id_, outcome="pass", loose_test=True, halt=None, checks=()):
    fields = {"outcome": outcome, "loose_test": loose_test, "halt": halt, "checks": list(checks)}
    return {"id": id_, "device": "cpu", "reason": ""} | fields


def stored(path, records):
    common.write_lines(path, records)
    return path


def test_the_sound_kernels_pass_on_the_cpu_and_cuda_is_not_counted(tmp_path):
    saved = tmp_path / "verdicts.jsonl"
    result = result_of(tmp_path, "control", "--device", "cpu", "--save-results", saved, status=1)
    others = {k["id"]: k["result"] for k in result["kernels"] if k["result"] != "pass"}
    assert others == dict.fromkeys(["rms_norm/cuda", "softmax/cuda"], "could not run")
    assert result["passed"] == len(SOUND) - 2
    assert result_of(tmp_path, "control", "--results", saved, "--allow-unrun") == result


@pytest.mark.gpu
def test_the_sound_kernels_pass_on_the_gpu(tmp_path):
    assert result_of(tmp_path, "control", "--device", "cuda")["passed"] == len(SOUND)


@pytest.mark.parametrize("outcome", ["fail", "inconclusive", "error", "task_defect"])
def test_the_control_fails_on_any_other_outcome(tmp_path, outcome):
    verdicts = [verdict(SOUND[0].id, outcome)] + [verdict(pair.id) for pair in SOUND[1:]]
    results = stored(tmp_path / "verdicts.jsonl", verdicts)
    result = result_of(tmp_path, "control", "--results", results, "--allow-unrun", status=1)
    assert result["kernels"][0]["result"] == outcome


PAIR = '{"id": 1, "reference": "", "candidate": ""}\n'


@pytest.mark.parametrize(
    ("text", "command", "flags", "message"),
    [
        (None, "control", [], "No such file"),
        ("", "control", [], "holds no pairs"),
        ("{", "sweep", [], "batch.jsonl:1: not valid JSON"),
        ('{"id": "a"}', "mutation", [], '"reference" is missing'),
        (PAIR * 2, "control", [], "already used"),
        (PAIR, "control", ["--sample", 0], "not a positive"),
        (PAIR, "control", ["--results", os.devnull], "no result for 1 of 1"),
        (PAIR, "control", ["--policy", "no-such-policy"], "assay refused"),
        (PAIR, "mutation", [], "kernel to mutate"),
        (PAIR, "sweep", ["--plot", "plot.txt"], ".png or .svg"),
        (PAIR, "agreement", ["--peer", ROOT], "not a KernelBench checkout"),
    ],
)
def test_bad_input_is_explained(tmp_path, text, command, flags, message):
    if text is not None:
        (tmp_path / "batch.jsonl").write_text(text)
    run = bench(command, tmp_path / "batch.jsonl", *flags)
    assert run.returncode == 2
    assert message in run.stderr


def test_a_sample_follows_its_seed():
    pairs = [Pair(str(number), "", "") for number in range(100)]
    first, again, other = (common.sample(pairs, 9, seed) for seed in (1, 1, 2))
    assert first == again != other
    assert len(set(first)) == 9
    assert common.sample(pairs, 1000, 1) == pairs


def test_wilsons_interval_ends_where_the_score_test_rejects():
    assert common.share(81, 263)["interval"] == pytest.approx([0.2553, 0.3662], abs=1e-4)
    assert common.share(0, 20)["interval"] == pytest.approx([0, 0.1611], abs=1e-4)
    assert common.share(0, 0)["share"] is None
    draw = random.Random(1)
    for _ in range(200):
        total = draw.randint(2, 1000)
        count = draw.randint(1, total - 1)
        low, high = (
            (count / total - end) / math.sqrt(end * (1 - end) / total)
            for end in common.share(count, total)["interval"]
        )
        assert (low, high) == pytest.approx((1.96, -1.96), abs=1e-3)


def identity(x):
    return x


@pytest.mark.parametrize("seed", range(10))
def test_an_injected_error_has_its_size_and_spares_what_is_not_finite(seed):
    draw = random.Random(seed)
    size = 10 ** draw.uniform(-5, -1)
    x = torch.randn(7, 33, generator=torch.Generator().manual_seed(seed))
    x *= 10 ** draw.uniform(-20, 20)
    x[0, :3] = torch.tensor([math.nan, math.inf, -math.inf])
    forward = with_injected_error(identity, size, False)
    y = forward(x)
    errors = (y - x)[x.isfinite()] / x[x.isfinite()].abs().max()
    assert errors.abs().tolist() == pytest.approx([size] * len(errors), rel=0.02)
    assert errors.min() < 0 < errors.max()
    exactly = {"rtol": 0, "atol": 0, "equal_nan": True}
    torch.testing.assert_close(y[0, :3], x[0, :3], **exactly)
    torch.testing.assert_close(forward(x.t().contiguous().t()), y, **exactly)


def test_injection_keeps_dtypes_and_indices_and_never_overflows():
    values, indices = torch.full([8], 65504.0, dtype=torch.float16), torch.arange(8)
    got = with_injected_error(identity, 0.1, False)((values, indices))
    assert got[0].dtype == torch.float16
    assert (got[0] < values).all()
    assert got[1] is indices


def test_injection_reaches_gradients():
    x = torch.ones(16, dtype=torch.float64, requires_grad=True)
    with_injected_error(identity, 0.01, False)(x).sum().backward()
    assert (x.grad - 1).abs().tolist() == pytest.approx([0.01] * 16)


def test_injection_can_spare_normal_inputs():
    forward = with_injected_error(identity, 0.1, True)
    normal, subnormal = torch.tensor([0.0, 1.0]), torch.tensor([1e-39, 1.0])
    assert torch.equal(forward(normal), normal)
    assert not torch.equal(forward(subnormal), subnormal)


def test_thresholds_do_not_hide_a_gate_that_wavers():
    found = sweep.thresholds(range(1, 7), ["pass", "inconclusive", "fail", "pass", "fail", "fail"])
    assert (found["passes_to"], found["inconclusive_at"], found["fails_from"]) == (1, [2], 5)
    assert sweep.thresholds([1], ["pass"])["fails_from"] is None
    assert sweep.thresholds([1], ["fail"])["passes_to"] is None


def test_the_sweep_finds_errors_that_the_loose_test_accepts(tmp_path):
    reply = "Here it is:\n```python\n" + elementwise("x * 2") + "```\n"
    pairs = {"twice": (task(), reply), "wrong": (task(), "not Python")}
    plot = tmp_path / "plot.svg"
    flags = ["--device", "cpu", "--sizes", 1e-8, 3e-4, "--plot", plot]
    result = result_of(tmp_path, "sweep", write_batch(tmp_path / "batch.jsonl", pairs), *flags)
    assert [kernel["id"] for kernel in result["left_out"]] == ["wrong"]
    for gate in ("CMP-01", "ORD-01", "EXC-02"):
        assert result["gates"][gate]["twice"]["statuses"] == ["pass", "fail"]
    assert result["gates"]["loose test"]["twice"]["passes_to"] == 3e-4
    assert result["gates"]["CMP-02"] == {}
    assert "EXC-02" in plot.read_text()


@pytest.fixture(scope="module")
def mutants():
    return mutation.make_mutants(SOUND, ["triton"])


def test_the_sound_kernels_give_600_distinct_mutants_of_every_kind(mutants):
    trees = {ast.dump(ast.parse(mutant.pair.candidate)) for mutant in mutants}
    assert len(trees) == len({mutant.pair.id for mutant in mutants}) == len(mutants) >= 600
    assert trees.isdisjoint(ast.dump(ast.parse(pair.candidate)) for pair in SOUND)
    assert {mutant.operator for mutant in mutants} == set(mutation.OPERATORS)
    assert all(mutant.diff().count("@@ -") == 1 for mutant in mutants)


def test_mutants_can_be_chosen_by_kernel_and_operator(tmp_path, mutants):
    batch = tmp_path / "batch.jsonl"
    flags = ["--operators", "decoy", "index", "--write-batch", batch]
    assert bench("mutation", common.SOUND / "argmax", *flags).returncode == 0
    chosen = [m for m in mutants if m.original.id == "argmax/first" and m.operator in flags]
    assert len(chosen) == 2
    assert [pair["id"] for pair in read_lines(batch)[1:]] == [m.pair.id for m in chosen]


def test_a_sample_of_mutants_follows_its_seed(mutants):
    first, again, other = (mutation.make_mutants(SOUND, ["triton"], 9, seed) for seed in (1, 1, 2))
    assert first == again != other
    assert len(set(first) & set(mutants)) == 9


TRITON = """
@triton.jit
def unused(p):
    tl.store(p, 7.0)

@triton.jit
def k(p, q, n, step, B: tl.constexpr):
    é = tl.zeros([B], tl.float32)
    for s in range(n):
        i = s + tl.arange(0, B)
        é += tl.load(p + i * step, i < n, 0.0).to(tl.float32)
    tl.store(q + i, tl.dot(é, é, allow_tf32=False) - 0.5 * é, mask=i < 9)

def launch(x, y, n):
    assert n % 2 == 0
    k[(triton.cdiv(n, 64), (n + 7 - 1) // 7)](x.contiguous(), y, n, x.stride(0), B=64)
"""
CUDA = '''
SOURCE = """
template <typename T> __global__ void k(const T* x, T* y, int n, int stride) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;  // 3.0 + 4.0
  if (i < n) y[i] = fmaxf(x[i * stride], 0.5f);
  __syncthreads();
  for (int step = 8; step > 0; step /= 2) y[0] = -INFINITY;
  for (int j = 0; j != 8; j += 2) y[j] = 0;
}
int blocks(int n) { return (n + 256 - 1) / 256; }
"""
'''
EDGES = """
@triton.autotune([triton.Config({"B": 32}), triton.Config({"B": 128})], key=[])
@triton.jit
def k(p, q, n, skip, B: tl.constexpr):
    x = tl.load(p + i, i < n, -float("inf")) - tl.load(p + i + 1)
    tl.atomic_add(q + tl.min(tl.where(best, i, n)), tl.sqrt(x) / tl.maximum(n, 1))
    tl.store(q, tl.where(i != skip, x, 0.0))

@triton.jit
def back(p, q):
    tl.store(q, 3.0)

class F(torch.autograd.Function):
    def backward(ctx, dy):
        dx = torch.empty_like(saved)
        back[(1,)](dy, dx)

class ModelNew:
    def __init__(self, width, gain):
        self.gain = gain

    def forward(self, x):
        sums = torch.zeros(4)
        out = torch.empty_like(x)
        k[(1,)](x, out, triton.next_power_of_2(n), self.training)
        return out
"""
TASK = """
class Model:
    def forward(self, x):
        return x * self.gain

def get_init_inputs():
    return [8, 0.25]
"""


def mutants_of(code, reference=TASK):
    return mutation.make_mutants([Pair("k", reference, code)], list(mutation.LANGUAGES))


@pytest.mark.parametrize(
    ("code", "operator", "before", "after"),
    [
        (TRITON, "mask", ", i < n, 0.0)", ")"),
        (TRITON, "mask", ", mask=i < 9", ""),
        (TRITON, "mask", "n, 0.0", "n, 1.0"),
        (TRITON, "bound", "i < n", "i <= n"),
        (TRITON, "bound", "range(n)", "range(n - 1)"),
        (TRITON, "bound", "triton.cdiv(n, 64)", "n // 64"),
        (TRITON, "bound", "(n + 7 - 1) // 7", "n // 7"),
        (TRITON, "stride", "i * step", "i * 1"),
        (TRITON, "stride", "x.contiguous()", "x"),
        (TRITON, "constant", "0.5", "1.0"),
        (TRITON, "operator", "0.5 * é", "(0.5 + é)"),
        (TRITON, "operator", "é +=", "é ="),
        (TRITON, "accumulator", ").to(tl.float32)", ")"),
        (TRITON, "accumulator", "False", "True"),
        (CUDA, "mask", "i < n", "true"),
        (CUDA, "bound", "i < n", "i <= n"),
        (CUDA, "bound", "n + 256 - 1", "n"),
        (CUDA, "stride", "i * stride", "i * 1"),
        (CUDA, "constant", "0.5f", "1.0f"),
        (CUDA, "operator", "fmaxf", "fminf"),
        (CUDA, "race", "__syncthreads()", ""),
        (CUDA, "extreme", "-INFINITY", "0.0f"),
        (EDGES, "guard", "tl.maximum(n, 1)", "(n)"),
        (EDGES, "extreme", '-float("inf")', "-1e9"),
        (EDGES, "extreme", "sqrt(x)", "sqrt(x + 1e-12)"),
        (EDGES, "index", "i != skip", "i == i"),
        (EDGES, "index", "min(tl.where(best, i, n", "max(tl.where(best, i, -1"),
        (EDGES, "unwritten", "torch.zeros", "torch.empty"),
        (EDGES, "unwritten", "tl.where(i != skip, x, 0.0)", "x, i != skip"),
        (EDGES, "unwritten", "tl.store(q, 3.0)", "pass"),
        (EDGES, "race", "torch.empty_like(x)", "x = x.clone()"),
        (EDGES, "configuration", "i < n", "i < (n - n % 2 if B == 128 else n)"),
        (EDGES, "argument", "= gain", "= 0.25"),
        (EDGES, "argument", "self.training", "True"),
        (EDGES, "argument", "triton.next_power_of_2(n)", "64"),
        (EDGES, "backward", "3.0", "6.0"),
        (EDGES, "overwrite", "torch.empty_like(saved)", "saved"),
        (EDGES, "overwrite", "torch.empty_like(saved)", "dy.contiguous()"),
        (EDGES, "decoy", "return out", "out\n        return x * self.gain"),
    ],
    ids=lambda value: {TRITON: "triton", CUDA: "cuda", EDGES: "edges"}.get(value),
)
def test_each_kind_of_fault_is_seeded(code, operator, before, after):
    seeded = {mutant.pair.candidate: mutant.operator for mutant in mutants_of(code)}
    assert seeded.get(code.replace(before, after)) == operator


@pytest.mark.parametrize("lacking", ["self.other", "F2.relu(x)"])
def test_no_decoy_is_made_that_would_only_raise(lacking):
    made = mutants_of(EDGES, TASK.replace("self.gain", lacking))
    assert made
    assert "decoy" not in {mutant.operator for mutant in made}


def test_an_accumulator_is_rounded_where_it_is_updated():
    rounded = "é = (é + tl.load(p + i * step, i < n, 0.0).to(tl.float32)).to(tl.float16).to(tl."
    assert any(rounded in mutant.pair.candidate for mutant in mutants_of(TRITON))


@pytest.mark.parametrize(
    ("code", "spared"),
    [
        (TRITON, ["tl.store(p, 7.0)", "assert n % 2 == 0", "B=64", "tl.arange(0, B)"]),
        (CUDA, ["<typename T>", "const T* x", "// 3.0 + 4.0", "step > 0", "j += 2"]),
    ],
    ids=["triton", "cuda"],
)
def test_what_cannot_change_a_value_is_spared(code, spared):
    assert all(text in mutant.pair.candidate for mutant in mutants_of(code) for text in spared)


def test_only_a_failure_is_a_catch_and_only_of_a_kernel_that_passed(tmp_path):
    batch = write_batch(tmp_path / "in.jsonl", {"good": ("", TRITON), "bad": ("", TRITON)})
    assert bench("mutation", batch, "--write-batch", tmp_path / "out.jsonl").returncode == 0
    ids = [pair["id"] for pair in read_lines(tmp_path / "out.jsonl")]
    good = [id_ for id_ in ids if id_.startswith("good@")]
    late_hang = {"id": "CMP-03", "status": "fail", "findings": [{"probe": {"name": "CMP-03/a"}}]}
    verdicts = {id_: verdict(id_, "fail") for id_ in ids} | {
        "good": verdict("good"),
        good[0]: verdict(good[0], "pass"),
        good[1]: verdict(good[1], "inconclusive", None),
        good[2]: verdict(good[2], "fail", False, {"outcome": "fail"}),
        good[3]: verdict(good[3], "fail", False, {"outcome": "fail"}, [late_hang]),
        good[4]: verdict(good[4], "fail", False, {"outcome": "inconclusive"}),
    }
    results = stored(tmp_path / "verdicts.jsonl", verdicts.values())
    result = result_of(tmp_path, "mutation", batch, "--results", results)
    assert result["all"] == {
        "caught": common.share(len(good) - 2, len(good)),
        "caught_by_loose_test": common.share(3, len(good)),
        "never_answered": 1,
    }
    assert [survivor["id"] for survivor in result["survivors"]] == good[:2]
    assert all("\n+" in survivor["diff"] for survivor in result["survivors"])
    assert [kernel["id"] for kernel in result["left_out"]] == ["bad"]


# It has the peer's interface and runs on the CPU.
MOCK_PEER = """
    import torch
    from no_such_package.records import Record

    class Result(Record):
        metadata = {}

    def get_tolerance_for_precision(precision):
        return 1e-9

    def run_and_check_correctness(reference, candidate, draw, trials):
        tolerance = get_tolerance_for_precision(torch.float32)
        draws = [draw() for _ in range(trials)]
        close = (reference(*x).allclose(candidate(*x), tolerance, tolerance) for x in draws)
        return Result(correctness=all(close))

    def eval_kernel_against_ref(reference, candidate, num_correct_trials, **_):
        assert num_correct_trials == 5
        names = {}
        exec(reference + candidate, names)
        modules = names["Model"](), names["ModelNew"]()
        result = run_and_check_correctness(*modules, names["get_inputs"], num_correct_trials)
        if "CLEAN_UP_FAILS" in names:
            raise RuntimeError("in the clean-up")
        return result
"""


def test_agreement_counts_only_pairs_that_both_sides_judged(tmp_path):
    package = tmp_path / "peer/src/kernelbench"
    package.mkdir(parents=True)
    (package / "eval.py").write_text(textwrap.dedent(MOCK_PEER))
    pairs = {
        "within-tolerance": (task(), candidate("return x * 2.001")),
        "wrong": (task(), candidate("return x", prelude="CLEAN_UP_FAILS = True")),
        "disputed": (task(), candidate("return x")),
        "not-by-us": (task(), candidate()),
        "task-raises": (task("raise ValueError"), candidate()),
        "hangs": (task(), candidate("import time; time.sleep(600)")),
        "dies": (task(), candidate("import os; os._exit(7)")),
        "imports-it": (task(), candidate(prelude="import no_such_package")),
    }
    ours = dict.fromkeys(pairs, False) | {"within-tolerance": True, "disputed": True}
    verdicts = [verdict(id_, loose_test=ok) for id_, ok in (ours | {"not-by-us": None}).items()]
    flags = [write_batch(tmp_path / "batch.jsonl", pairs), "--timeout", 4, "--jobs", 2]
    flags += ["--results", stored(tmp_path / "verdicts.jsonl", verdicts)]
    answers = tmp_path / "answers.jsonl"
    result = result_of(
        tmp_path, "agreement", *flags, "--peer", tmp_path / "peer", "--save-peer-results", answers
    )
    assert result["agreement"] == common.share(2, 3)
    assert result["table"] == {
        "both_accept": 1,
        "only_ours_accepts": 1,
        "only_peer_accepts": 0,
        "both_reject": 1,
    }
    assert [row["id"] for row in result["disagreements"]] == ["disputed"]
    why = {row["id"]: row["peer_detail"] for row in result["unjudged"]}
    assert why == {
        "not-by-us": "",
        "task-raises": "the peer could not run the task: ValueError:",
        "hangs": "timed out",
        "dies": "its process ended with status 7",
        "imports-it": "the peer raised ModuleNotFoundError: No module named 'no_such_package'",
    }
    assert "no_such_package" in result["stand_ins"]
    assert result_of(tmp_path, "agreement", *flags, "--peer-results", answers) == result
