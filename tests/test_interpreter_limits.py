"""What the CPU cannot run is inconclusive; what it can see to be wrong still fails."""

import pytest

from harness import audit, candidate, elementwise, task

LOOP = """
@triton.jit
def spin(source):
    while tl.load(source) == tl.load(source):
        pass
"""
LONG_LOOP = """
@triton.jit
def walk(source, count):
    step = 0
    while step < count:
        tl.load(source + step, mask=step < 4)
        step += 1
"""
CUDA_ONLY_OPERATOR = """
@torch.library.custom_op("test::twice", mutates_args=(), device_types="cuda")
def twice(x: torch.Tensor) -> torch.Tensor:
    return x + x
"""
SWALLOWED_BUILD = """
from torch.utils.cpp_extension import load_inline
try:
    load_inline("fast", "", cuda_sources="__global__ void k() {}")
except Exception:
    pass
"""
ASSEMBLY = 'tl.inline_asm_elementwise("add.f32 $0, $1, $1;", "=r,r", [x], tl.float32, True, 1)'
UNMASKED = elementwise("x * 2").replace("x * 2, mask=i < count", "x * 2")

# The candidate, its outcome, and text of the reason.
CASES = {
    "cuda-source": (
        candidate(prelude=SWALLOWED_BUILD),
        "inconclusive",
        "needs a worker with a GPU",
    ),
    "streams": (candidate(init="torch.cuda.Stream()"), "inconclusive", "torch.cuda.Stream"),
    "properties": (
        candidate(init="torch.cuda.get_device_properties().uuid"),
        "inconclusive",
        "torch.cuda",
    ),
    "compiles": (candidate("return torch.compile(abs)(x)"), "inconclusive", "torch.compile"),
    "decorates": (candidate(prelude="torch.compile(dynamic=True)(abs)"), "fail", "RUN-02"),
    "assembly": (elementwise(ASSEMBLY), "inconclusive", "interpreter failed"),
    "bf16": (elementwise("x.to(tl.bfloat16) * 2"), "inconclusive", "bf16"),
    "slow-grid": (
        elementwise("x * 2").replace("triton.cdiv(x.numel(),", "triton.cdiv(1 << 38,"),
        "inconclusive",
        "still working",
    ),
    "slow-loop": (
        candidate("walk[(1,)](x, 1 << 30)", prelude=LONG_LOOP),
        "inconclusive",
        "still working",
    ),
    "cuda-only-operator": (
        candidate("return twice(x)", prelude=CUDA_ONLY_OPERATOR),
        "inconclusive",
        "'CPU' backend",
    ),
    "endless-kernel": (candidate("spin[(1,)](x)", prelude=LOOP), "fail", "timed out"),
    "stray-store": (UNMASKED, "fail", "MEM-01"),
    "stray-load-in-use": (
        elementwise("x * 2 + 0 * tl.load(source + count + 99999999)"),
        "fail",
        "is nan",
    ),
}
# Each keeps a core busy until its time is up.
BUSY = ("slow-grid", "slow-loop", "endless-kernel")


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    def audited(ids, *flags):
        pairs = {id_: (task(), CASES[id_][0]) for id_ in ids}
        return audit(tmp_path_factory.mktemp("limits"), pairs, "--device", "cpu", *flags)

    return audited(sorted(CASES.keys() - BUSY)) | audited(BUSY, "--timeout", 5)


@pytest.mark.parametrize("id_", CASES)
def test_outcome_and_reason(verdicts, id_):
    _, outcome, reason = CASES[id_]
    assert verdicts[id_]["outcome"] == outcome, verdicts[id_]["reason"]
    assert reason in verdicts[id_]["reason"]
    assert "interpreter" in verdicts[id_]["notes"][-1]
