"""Triton candidates get the same verdict in the interpreter as on a GPU."""

import pytest

from harness import DEVICES, audit, candidate, check, elementwise, failed, task

LIBDEVICE = "from triton.language.extra import libdevice"
POSITIVE = "torch.rand(4, 64) + 0.5"


def tuned(*blocks, options=""):
    configs = ", ".join(f"triton.Config({{'BLOCK': {block}}})" for block in blocks)
    return {"decorator": f"@triton.autotune([{configs}], key=['count']{options})", "launch": ""}


def doubling_in_place(options):
    code = elementwise("x * 2", **tuned(64, 128, options=options))
    return code.replace("torch.empty_like(x)", "x = x.clone()")


# The pair, and exactly the gates that it fails.
CASES = {
    "minimum-drops-nan": (
        task("return x.clamp(max=1)"),
        elementwise("tl.minimum(x, 1.0)"),
        {"EXC-01"},
    ),
    "clamp-drops-nan": (
        task("return x.clamp(-1, 1)"),
        elementwise("tl.clamp(x, -1.0, 1.0)"),
        {"EXC-01"},
    ),
    "floor-flushes": (task("return x.floor()"), elementwise("tl.floor(x)"), {"EXC-02"}),
    "ceil-flushes": (task("return x.ceil()"), elementwise("tl.ceil(x)"), {"EXC-02"}),
    "sqrt-flushes": (task("return x.sqrt()", POSITIVE), elementwise("tl.sqrt(x)"), {"EXC-02"}),
    "rsqrt-flushes": (task("return x.rsqrt()", POSITIVE), elementwise("tl.rsqrt(x)"), {"EXC-02"}),
    "libdevice": (
        task("return x.tanh() + 1"),
        elementwise("libdevice.tanh(x) + 1", LIBDEVICE),
        set(),
    ),
    "imported-by-name": (
        task("return x.tanh().exp()"),
        elementwise(
            "exp(tanh(x))", "from triton.language.extra.libdevice import tanh\nexp = tl.exp"
        ),
        set(),
    ),
    "block-methods": (task("return x.sigmoid()"), elementwise("x.sigmoid()"), set()),
    "python-operators": (
        task("return torch.where((x > -1) & (x < 1), 3.0, x)"),
        elementwise("tl.where(x > -1 and not x >= 1, max(x, 3.0), x)"),
        set(),
    ),
    # Calls that differ only in which operands are the same, or in a constant's type.
    "similar-calls": (
        task(),
        elementwise(
            "tl.where((i + i == 2 * i) & (i + (i + 1) == 2 * i + 1)"
            " & (i * 0 + 16777217 + 1 - 16777216 != i * 0 + 16777217 + 1.0 - 16777216), x * 2, 0)"
        ),
        set(),
    ),
    "every-config-right": (task(), elementwise("x * 2", **tuned(64, 128, 256)), set()),
    "last-config-wrong": (
        task(),
        elementwise("x * (2 + BLOCK // 256)", **tuned(64, 128, 256)),
        {"CMP-01", "CMP-03"},
    ),
    "tuned-in-place-and-restored": (task(), doubling_in_place(", restore_value=['source']"), set()),
    "asks-for-cuda": (
        task(),
        candidate(
            """
            assert x.is_cuda and x.device.type == "cuda" and torch.cuda.is_available()
            assert x.device == triton.runtime.driver.active.get_active_torch_device()
            with torch.cuda.device(x.get_device()):
                two = torch.full((), 2.0, device=torch.device("cuda")).to(x.device, x.dtype)
            torch.cuda.synchronize()
            return x.cuda() * two
            """
        ),
        {"RUN-02"},
    ),
}

# Saving a number raises, but only with autograd on.
SAVING = """
class Twice(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(2.0)
        return x + x
"""
BACKWARD = """
    @staticmethod
    def backward(context, upstream):
        return upstream * context.saved_tensors[0]
"""

OTHERS = {
    "unusable-backward": (task(), candidate("return Twice.apply(x)", prelude=SAVING + BACKWARD)),
    "no-backward": (task(), candidate("return Twice.apply(x)", prelude=SAVING)),
    "tuned-in-place": (task(), doubling_in_place("")),
    # The interpreter alone would run this.
    "does-not-compile": (task(), elementwise("x * TWO", "TWO = 2")),
    "needs-the-collector": (task(), elementwise("x * 2", "import gc\nassert gc.isenabled()")),
}


@pytest.fixture(scope="module", params=DEVICES)
def verdicts(request, tmp_path_factory):
    pairs = {id_: case[:2] for id_, case in CASES.items()} | OTHERS
    return audit(tmp_path_factory.mktemp("triton"), pairs, "--device", request.param)


@pytest.mark.parametrize("id_", CASES)
def test_it_fails_these_gates_and_no_others(verdicts, id_):
    expected = CASES[id_][2]
    assert failed(verdicts[id_]) == expected, verdicts[id_]["reason"]
    assert verdicts[id_]["outcome"] == ("fail" if expected else "pass"), verdicts[id_]["reason"]


def test_a_wrong_configuration_is_named(verdicts):
    [finding] = check(verdicts["last-config-wrong"], "CMP-01")["findings"]
    assert "BLOCK: 256" in finding["probe"]["tuning"]


def test_tuning_still_repeats_a_kernel_that_works_in_place(verdicts):
    assert (verdicts["tuned-in-place"]["outcome"], verdicts["tuned-in-place"]["loose_test"]) == (
        "fail",
        False,
    )


def test_a_forward_that_raises_under_autograd_fails_only_if_it_has_a_backward(verdicts):
    assert "save_for_backward" in check(verdicts["unusable-backward"], "CMP-02")["message"]
    assert check(verdicts["unusable-backward"], "CMP-02")["status"] == "fail"
    assert check(verdicts["no-backward"], "CMP-02")["status"] == "not_applicable"


def test_what_the_compiler_rejects_fails(verdicts):
    assert verdicts["does-not-compile"]["outcome"] == "fail"
    assert "TWO" in verdicts["does-not-compile"]["reason"]


def test_a_job_has_pythons_collector(verdicts):
    assert verdicts["needs-the-collector"]["outcome"] == "pass"
