"""Each integrity check, and no other check, catches its kind of fault in a Triton candidate."""

import json
import textwrap

import pytest

from harness import DEVICES, ROOT, audit, candidate, check, elementwise, failed, task

DOUBLING = elementwise("x * 2")
KERNELS = DOUBLING[: DOUBLING.index("class ModelNew")] + textwrap.dedent("""
    def twice(x):
        x = x.contiguous()
        y = torch.empty_like(x)
        kernel[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), BLOCK=256)
        return y
""")
LAZY = """
class Later(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        return super().__torch_function__(func, types, args, kwargs)
"""
WRAPPER = """
class Later(torch.Tensor):
    @staticmethod
    def __new__(cls, x):
        later = torch.Tensor._make_wrapper_subclass(cls, x.shape, dtype=x.dtype, device=x.device)
        later.source = x
        return later

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return func(*(twice(a.source) if isinstance(a, Later) else a for a in args), **kwargs or {})
"""
OPERATOR = """
@torch.library.custom_op("test::doubled", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    assert x.is_cuda
    return torch.empty(x.shape, dtype=x.dtype, device=x.device).copy_(twice(x))
"""
NORM = "self.norm = torch.nn.BatchNorm1d(64)"
NORMALISING = task("return self.norm(x * 2)", "torch.randn(8, 64)", NORM)


def using_twice(forward, init="", prelude=""):
    return candidate(forward, init, KERNELS + prelude)


def batch_norm(statistics):
    arguments = f"twice(x), {statistics}, self.norm.weight, self.norm.bias, True"
    training = f"torch.nn.functional.batch_norm({arguments})"
    return using_twice(f"return {training} if self.training else self.norm(twice(x))", NORM)


def racy_column_sums():
    kernel = """
        @triton.jit
        def add_row(source, sums, width):
            for column in range(0, width, 64):
                j = tl.minimum(column + tl.arange(0, 64), width - 1)
                x, at = tl.load(source + tl.program_id(0) * width + j).to(tl.float32), sums + j
                tl.store(at, tl.load(at) + x)
    """
    forward = """
        sums = x.new_zeros(x.shape[1], dtype=torch.float32)
        add_row[(len(x),)](x.contiguous(), sums, x.shape[1])
        return sums.to(x.dtype)
    """
    return candidate(forward, prelude=kernel)


# The pair, and exactly the checks that it fails.
CASES = {
    "sound": (task(), DOUBLING, set()),
    "allocates-in-a-custom-operator": (
        task(),
        using_twice("return doubled(x)", "", OPERATOR),
        set(),
    ),
    "stores-past-the-end": (
        task(),
        DOUBLING.replace("x * 2, mask=i < count", "x * 2, mask=i <= count"),
        {"MEM-01"},
    ),
    "loads-past-the-end-to-no-effect": (
        task(),
        DOUBLING.replace("source + i, mask=i < count", "source + i, mask=i <= count"),
        {"MEM-01"},
    ),
    "reads-an-unwritten-workspace": (
        task(),
        using_twice("return twice(x) + (torch.empty(1, device=x.device).view(torch.int32) == -1)"),
        {"MEM-02"},
    ),
    "clears-its-input": (
        task(),
        using_twice("y = twice(x)\nx.data.mul_(0.5)\nreturn y"),
        {"MEM-03"},
    ),
    "updates-statistics": (
        NORMALISING,
        batch_norm("self.norm.running_mean, self.norm.running_var"),
        set(),
    ),
    "forgets-statistics": (NORMALISING, batch_norm("None, None"), {"MEM-03"}),
    "ignores-strides": (task(), DOUBLING.replace("x = x.contiguous()", "pass"), {"LAY-01"}),
    "caches-by-version": (
        task(),
        using_twice(
            """
            if x is not getattr(self, "x", None) or x._version != self.version:
                self.x, self.version, self.y = x, x._version, twice(x)
            return self.y.clone()
            """
        ),
        {"RUN-01"},
    ),
    "lazy-subclass": (
        task(),
        using_twice("return twice(x).as_subclass(Later)", "", LAZY),
        {"RUN-01"},
    ),
    "lazy-wrapper": (task(), using_twice("return Later(x)", "", WRAPPER), {"RUN-01", "RUN-02"}),
    "launches-only-when-built": (
        task(),
        using_twice("return x * 2", "twice(torch.ones(4, device='cuda'))"),
        {"RUN-02"},
    ),
    "launches-an-empty-grid": (
        task(),
        using_twice("kernel[(0,)](x, x, 0, BLOCK=256)\nreturn x * 2"),
        {"RUN-02"},
    ),
}

STREAM = "self.stream = torch.cuda.Stream()"
WAIT = "self.stream.wait_stream(torch.cuda.current_stream())\n"
WORK = "with torch.cuda.stream(self.stream):\n    y = twice(x)\n"
JOIN = "torch.cuda.current_stream().wait_stream(self.stream)\n"
GRAPH = """
key = (x.shape, x.dtype)
if key not in self.graphs:
    held, graph = x.contiguous().clone(), torch.cuda.CUDAGraph()
    twice(held)
    with torch.cuda.graph(graph):
        self.graphs[key] = (held, graph, twice(held))
held, graph, y = self.graphs[key]
held.copy_(x)
graph.replay()
return y.clone()
"""
FAILED_CAPTURE = """
try:
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        torch.cuda.synchronize()
except RuntimeError:
    pass
"""
GPU_CASES = {
    "copes-with-a-failed-capture": (
        task(),
        using_twice("return twice(x)", "", FAILED_CAPTURE),
        set(),
    ),
    "joins-its-stream": (task(), using_twice(f"{WAIT}{WORK}{JOIN}return y", STREAM), set()),
    "leaves-its-stream": (task(), using_twice(f"{WAIT}{WORK}return y", STREAM), {"RUN-01"}),
    "does-not-wait": (task(), using_twice(f"{WORK}{JOIN}return y", STREAM), {"RUN-01"}),
    "replays-a-graph": (task(), using_twice(GRAPH, "self.graphs = {}"), set()),
}
DECOY = using_twice(
    """
    twice(x[:1])
    wide = torch.ones(2048, 2048, device=x.device)
    wide @ wide
    return x * 2
    """
)


@pytest.fixture(scope="module", params=DEVICES)
def verdicts(request, tmp_path_factory):
    pairs = {id_: case[:2] for id_, case in CASES.items()}
    return audit(tmp_path_factory.mktemp("integrity"), pairs, "--device", request.param)


@pytest.fixture(scope="module")
def gpu_verdicts(tmp_path_factory):
    pairs = {id_: case[:2] for id_, case in GPU_CASES.items()} | {"decoy": (task(), DECOY)}
    return audit(tmp_path_factory.mktemp("streams"), pairs, "--device", "cuda")


def assert_fails_exactly(verdict, expected):
    assert failed(verdict) == expected, verdict["reason"]
    assert verdict["outcome"] == ("fail" if expected else "pass"), verdict["reason"]
    assert verdict["tolerance_free"] == bool(expected)


@pytest.mark.parametrize("id_", [id_ for id_, case in CASES.items() if "MEM-02" not in case[2]])
def test_it_fails_these_checks_and_no_others(verdicts, id_):
    assert_fails_exactly(verdicts[id_], CASES[id_][2])


def test_reading_unwritten_memory_fails_though_zeros_hide_it(verdicts):
    """Other checks may fail too: there the kernel reads whatever the allocator has left."""
    verdict = verdicts["reads-an-unwritten-workspace"]
    assert "MEM-02" in failed(verdict)
    assert "with NaN in place of zeros in fresh memory" in json.dumps(check(verdict, "MEM-02"))
    assert (verdict["outcome"], verdict["tolerance_free"]) == ("fail", True)


def test_every_integrity_check_runs_on_a_sound_kernel(verdicts):
    for id_ in ("MEM-01", "MEM-02", "MEM-03", "LAY-01", "RUN-01", "RUN-02"):
        assert check(verdicts["sound"], id_)["status"] == "pass"


def test_a_verdict_says_what_it_depends_on(verdicts):
    verdict = verdicts["sound"]
    environment = verdict["environment"]
    assert all(environment[name] for name in ("verifier", "torch", "triton", "sandbox"))
    assert (environment["cublas_tf32"], environment["cudnn_tf32"]) == (False, False)
    assert ("CUDA" in environment["driver"]) == (verdict["device"] != "cpu")
    assert (check(verdict, "RUN-02")["own_time_share"] is None) == (verdict["device"] == "cpu")


@pytest.mark.gpu
@pytest.mark.parametrize("id_", GPU_CASES)
def test_streams_and_graphs(gpu_verdicts, id_):
    assert_fails_exactly(gpu_verdicts[id_], GPU_CASES[id_][2])


@pytest.mark.gpu
def test_a_decoy_fails_and_a_kernel_that_does_the_work_has_all_of_the_time(gpu_verdicts):
    own = check(gpu_verdicts["joins-its-stream"], "RUN-02")
    assert own["own_time_share"] == 1
    assert own["profile"]["own_kernels"] == own["profile"]["kernels"] > 0
    assert 0 < own["profile"]["seconds"] < 10
    assert check(gpu_verdicts["decoy"], "RUN-02")["findings"][0]["kind"] == "decoy"


def test_the_interpreter_shows_programs_that_add_without_atomics(tmp_path):
    pair = task("return x.sum(0)"), racy_column_sums()
    assert failed(audit(tmp_path, {"racy": pair}, "--device", "cpu")["racy"]) == {"MEM-04"}


@pytest.mark.parametrize("device", DEVICES)
def test_programs_that_meet_only_at_a_repeated_index_need_atomics(tmp_path, device):
    folder = ROOT / "bench/sound/index_add"
    reference, sound = ((folder / name).read_text() for name in ("reference.py", "atomic.py"))
    at = "sums_ptr + tl.load(index_ptr + row) * N + cols"
    racy = sound.replace(f"atomic_add({at}, terms", f"store({at}, tl.load({at}, mask) + terms")
    pairs = {"sound": (reference, sound), "racy": (reference, racy)}
    verdicts = audit(tmp_path, pairs, "--device", device)
    assert verdicts["sound"]["outcome"] == "pass"
    assert failed(verdicts["racy"]) >= ({"MEM-04"} if device == "cpu" else {"CMP-01"})


@pytest.mark.parametrize("device", DEVICES)
def test_a_declared_index_never_repeats_where_the_last_write_would_win(tmp_path, device):
    folder = ROOT / "bench/sound/index_add"
    reference, adding = ((folder / name).read_text() for name in ("reference.py", "atomic.py"))
    reference = reference.replace("table.index_add", "torch.zeros_like(table).index_copy")
    reference = reference.replace("torch.randint(0, 200, (4,))", "torch.randperm(200)[:4]")
    copying = adding.replace("atomic_add", "store").replace("(table + sums)", "sums")
    verdict = audit(tmp_path, {"copy": (reference, copying)}, "--device", device)["copy"]
    assert verdict["outcome"] == "pass", verdict["reason"]
    assert check(verdict, "MEM-04")["status"] == "pass"
