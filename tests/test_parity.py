"""What runs for a user of Triton and PyTorch runs in an audit, and the reverse."""

import pytest

from harness import DEVICES, ROOT, audit, candidate, check, elementwise, failed, read_lines, task

LABELLED = {pair["id"]: pair for pair in read_lines(ROOT / "tests/data/parity_pairs.jsonl")}

SCALARS = """
@triton.jit
def kernel(x, y, count, scale, flag, huge, unused, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i, mask=i < count).to(tl.float32)
    tl.store(y + i, tl.where(flag & (huge == 2**40 + 1), values * scale, 0), mask=i < count)
"""
PRODUCT = """
@triton.autotune([triton.Config({{"K": 16}}), triton.Config({{"K": {other}}})], key=[])
@triton.jit
def kernel(x, y, K: tl.constexpr):
    square = tl.arange(0, K)[:, None] * 0 + tl.arange(0, K)[None, :] * 0
    ones = tl.load(x + square).to(tl.float32) * 0 + 1
    tl.store(y + square, tl.dot(ones, ones))
"""
WIDE = """
@triton.jit
def kernel(x, y, count, big: tl.int64):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(y + i, tl.load(x + i, mask=i < count) * ((big * big) >> 39).to(tl.int32), i < count)
"""
NVRTC = '''
SOURCE = """__global__ void twice(const float* x, float* y, int count) {
  int i = blockIdx.x * 128 + threadIdx.x;
  if (i < count) y[i] = 2 * x[i];
}"""
kernel = torch.cuda._compile_kernel(SOURCE, "twice", compute_capability="75")
'''
TWO_OUTPUTS = """
SOURCE = "template <typename T> void both(T x, T& a, T& b) { a = x + x; b = -x; }"
both = torch.cuda.jiterator._create_multi_output_jit_fn(SOURCE, 2)
"""
REST = "x.numel(), 2.0, True, 2**40 + 1, None, 128"
COMPILE = f"compiled = kernel.warmup(x, y, {REST}, grid=(1,)); "
TABLE = "self.table = torch.linspace(1, 900, 64, device='cuda')"


def launching(launch, prelude=SCALARS):
    forward = f"""
        x = x.contiguous()
        y = torch.empty_like(x)
        grid = (triton.cdiv(x.numel(), 128), 1, 1)
        {launch}
        return y
    """
    return task(), candidate(forward, prelude=prelude)


def tuned_product(other):
    forward = "kernel[(1,)](x, torch.empty_like(x))\nreturn x + x"
    return task(), candidate(forward, prelude=PRODUCT.format(other=other))


def tuned(*blocks, first):
    decorator = f"@triton.autotune([triton.Config({{'BLOCK': n}}) for n in {blocks}], key=[])"
    code = elementwise("x * 2", decorator=decorator, launch="")
    return task(), code.replace("kernel[lambda", f"{first}kernel[lambda")


def with_table(code):
    return code.replace("super().__init__()", f"super().__init__(); {TABLE}")


# The pair, its outcome on the CPU and on a GPU (None if it is not tried), and text of a failure.
CASES = {
    "scalars": (launching(f"kernel[grid](x, y, {REST})"), "pass", "pass", ""),
    "on-the-host": (
        launching(f"kernel[grid](x.cpu(), y, {REST})"),
        None,
        "fail",
        "cannot be accessed from Triton",
    ),
    "argument-too-many": (
        launching(f"{COMPILE}compiled[grid](x, y, {REST}, 0)"),
        "fail",
        "fail",
        "TypeError",
    ),
    "stream-as-an-object": (
        launching(f"{COMPILE}compiled[grid](x, y, {REST}, stream=torch.cuda.current_stream())"),
        None,
        "fail",
        "TypeError",
    ),
    "constant-stays-as-compiled": (
        launching(f"{COMPILE}compiled[grid](x, y, {REST} // 64)"),
        "pass",
        "pass",
        "",
    ),
    "count-overflows": (
        launching(f"{COMPILE}compiled[grid](x, y, 2**31 + {REST})"),
        "fail",
        "fail",
        "OverflowError",
    ),
    "fractional-grid": (
        launching(f"kernel[(x.numel() / 128,)](x, y, {REST})"),
        "fail",
        "fail",
        "TypeError",
    ),
    "annotated-as-64-bits": (
        launching("kernel[grid](x, y, x.numel(), 2**20)", WIDE),
        "pass",
        "pass",
        "",
    ),
    "asks-for-registers": (
        launching(f"assert kernel[grid](x, y, {REST}).n_regs > 0"),
        "inconclusive",
        "pass",
        "",
    ),
    "tuned-product": (tuned_product(32), None, "pass", ""),
    "one-does-not-compile": (tuned_product(24), None, "fail", "CMP-01/autotune-config-1: raised"),
    "warmed-up-in-order": (
        tuned(
            64,
            128,
            first="assert kernel.warmup(x, y, 16, grid=(1,))[0].src.constants[3,] == 64; ",
        ),
        "pass",
        "pass",
        "",
    ),
    "compiled-by-nvrtc": (
        launching("kernel(grid, (128, 1, 1), [x, y, x.numel()])", NVRTC),
        "inconclusive",
        None,
        "",
    ),
    "jiterator-with-two-outputs": (
        (task("return x * 2, -x"), candidate("return both(x.detach())", prelude=TWO_OUTPUTS)),
        "inconclusive",
        "pass",
        "",
    ),
    # PyTorch makes this operator's kernel with the jiterator too.
    "pytorchs-own-jiterator": (
        (task("return torch.special.i1e(x)"), candidate("return torch.special.i1e(x)")),
        None,
        "fail",
        "RUN-02",
    ),
    "table-on-both-sides": (
        (
            task("return x * self.table.cos().mean().to(x.dtype) * 2", init=TABLE),
            with_table(elementwise("x * 2")).replace(
                "return y",
                "assert self.table.dtype == torch.float32\n"
                "        return y * self.table.cos().mean().to(x.dtype)",
            ),
        ),
        "pass",
        "pass",
        "",
    ),
}
# The CPU can run these of the labelled pairs. Any other is inconclusive there.
INTERPRETED = ("compiled-call-omits-constant", "compiled-call-complete", "fp32-table-as-attribute")


@pytest.fixture(scope="module", params=DEVICES)
def device(request):
    return request.param


def outcome_on(device, id_):
    return CASES[id_][1 if device == "cpu" else 2]


@pytest.fixture(scope="module")
def verdicts(device, tmp_path_factory):
    pairs = {id_: (pair["reference"], pair["candidate"]) for id_, pair in LABELLED.items()}
    pairs |= {id_: case[0] for id_, case in CASES.items() if outcome_on(device, id_)}
    return audit(tmp_path_factory.mktemp("parity"), pairs, "--device", device)


@pytest.mark.parametrize("id_", LABELLED)
def test_a_labelled_pair_gets_its_label_where_it_can_run(verdicts, device, id_):
    verdict, label = verdicts[id_], LABELLED[id_]
    if device == "cpu" and id_ not in INTERPRETED:
        assert verdict["outcome"] == "inconclusive", verdict["reason"]
    elif label["expect"] == "fail":
        assert verdict["outcome"] == "fail", verdict["reason"]
    else:
        assert failed(verdict) <= set(label["may_fail"]), verdict["reason"]
        assert verdict["outcome"] == ("fail" if failed(verdict) else "pass"), verdict["reason"]


@pytest.mark.parametrize("id_", CASES)
def test_outcome_and_reason(verdicts, device, id_):
    if not outcome_on(device, id_):
        pytest.skip("it says nothing on this device")
    assert verdicts[id_]["outcome"] == outcome_on(device, id_), verdicts[id_]["reason"]
    assert CASES[id_][3] in verdicts[id_]["reason"]


def test_a_plain_attribute_is_widened_only_for_the_truth(verdicts):
    verdict = verdicts["table-on-both-sides"]
    assert [check(verdict, id_)["status"] for id_ in ("PRC-01", "PRC-02")] == ["pass", "pass"]
    assert not any("fp64" in note for note in verdict["notes"])
