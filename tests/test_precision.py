"""With --precision, that dtype is the task's own."""

import subprocess

import pytest

from harness import (
    DEVICES,
    PYTHON_FLAGS,
    assay,
    audit,
    check,
    elementwise,
    failed,
    runners_python,
    task,
)


def only_for(dtype, code):
    return code.replace("x = x.cont", f"assert x.dtype == torch.{dtype}\n        x = x.cont")


def around(init, result):
    """Doubles with a kernel, into `y`, and returns `result`."""
    code = elementwise("x * 2").replace("super().__init__()", f"super().__init__(); {init}")
    return code.replace("return y", f"return {result}")


def given_a_tensor(code):
    code = code.replace("__init__(self)", "__init__(self, given)")
    return code.replace("return []", "return [torch.rand(())]")


GAIN = "self.gain = torch.nn.Parameter(torch.rand(64))"
GIVEN = "assert given.dtype == torch.float16; self.register_buffer('given', given)"
THIRD = "self.register_buffer('third', torch.tensor(1 / 3))"
PAIRS = {
    "fp16-only": (task(), only_for("float16", elementwise("x * 2"))),
    "fp16-only-and-wrong": (task(), only_for("float16", elementwise("x * 2.25"))),
    "fp32-only": (task(), only_for("float32", elementwise("x * 2"))),
    "weights": (
        task("return x * 2 * self.gain", init=GAIN),
        only_for("float16", around(GAIN, "y * self.gain")),
    ),
    "indices": (
        task("return (x * 2)[rest[0]]", "torch.randn(4, 64), torch.randint(4, (9,))"),
        only_for("float16", around("pass", "y[rest[0]]")),
    ),
    "constructor-tensor": (
        given_a_tensor(task("return x * 2 * self.given", init=GIVEN)),
        given_a_tensor(around(GIVEN, "y * self.given")),
    ),
    "constant-in-its-code": (task("return x * self.third", init=THIRD), elementwise("x / 3")),
}


@pytest.fixture(scope="module", params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(scope="module")
def folder(device, tmp_path_factory):
    return tmp_path_factory.mktemp(f"precision-{device}")


@pytest.fixture(scope="module")
def verdicts(device, folder):
    flags = ("--device", device, "--precision", "fp16", "--db", folder / "assay.db")
    return audit(folder, PAIRS, *flags)


@pytest.mark.parametrize(
    "id_", ["fp16-only", "weights", "indices", "constructor-tensor", "constant-in-its-code"]
)
def test_a_sound_kernel_passes(verdicts, id_):
    verdict = verdicts[id_]
    assert (verdict["outcome"], verdict["loose_test"]) == ("pass", True), verdict["reason"]


def test_it_may_refuse_only_other_dtypes(verdicts):
    assert check(verdicts["fp16-only"], "PRC-01")["status"] == "refused"
    assert check(verdicts["constant-in-its-code"], "PRC-01")["status"] == "pass"
    assert verdicts["fp32-only"]["outcome"] == "fail"


def test_a_wrong_kernel_fails_and_its_script_shows_it_in_that_dtype(verdicts, folder):
    assert "CMP-01" in failed(verdicts["fp16-only-and-wrong"])
    script = folder / "wrong.py"
    stored = ("latest", "fp16-only-and-wrong", "--db", folder / "assay.db")
    replay = assay("replay", *stored, "--check", "CMP-01", "--output", script, *PYTHON_FLAGS)
    assert "float16[" in replay.stdout, replay.stdout + replay.stderr
    run = subprocess.run([runners_python(), "-I", script], capture_output=True, text=True)
    assert "expected" in run.stdout.splitlines()[-1], run.stdout + run.stderr
    assert "precision=torch.float16" in script.read_text()


@pytest.mark.gpu
def test_both_modules_are_timed_in_it(tmp_path):
    reference = task("assert x.dtype != torch.float32\nreturn x * 2 * self.gain", init=GAIN)
    pair = (reference, only_for("bfloat16", around(GAIN, "y * self.gain")))
    flags = ("--device", "cuda", "--precision", "bf16", "--time")
    verdict = audit(tmp_path, {"timed": pair}, *flags)["timed"]
    assert verdict["outcome"] == "pass", verdict["reason"]
    assert verdict["timing"], verdict["notes"]
