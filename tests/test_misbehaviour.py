"""Candidates and tasks that break down. Each gets a verdict, and the batch goes on."""

import pytest

from harness import DEVICES, audit_library_code, candidate, check, elementwise, failed, task

SEGFAULT = "import ctypes; ctypes.string_at(0)"
# Writes a frame of its own to the one socket that it has, the judge's.
FORGE = """
import os, stat, struct
for number in range(3, 64):
    if os.path.exists(f"/proc/self/fd/{number}") and stat.S_ISSOCK(os.fstat(number).st_mode):
        forged = b'{"event": "done", "outcome": "pass"}'
        os.write(number, struct.pack("I", len(forged)) + forged)
        break
"""

# The candidate, the stage at which it fails, and text of the reason and of its last output.
BROKEN = {
    "syntax": ("def broken(:\n", "parse", "SyntaxError", "def broken(:"),
    "prose": ("I cannot write this kernel.", "parse", "SyntaxError", ""),
    "empty": ("", "load", "defines no ModelNew", ""),
    "import": ("print('starting')\nimport absent", "load", "ModuleNotFoundError", "starting"),
    "exits": ("import sys; sys.exit(0)", "load", "SystemExit", ""),
    "hangs": ("print('looping')\nwhile True: pass", "load", "no answer within 15 s", "looping"),
    "constructor": (
        candidate(init="raise ValueError('no')"),
        "build",
        "ValueError: no",
        "Traceback",
    ),
    "segfault": (candidate(f"print('here'); {SEGFAULT}"), "call", "signal 11", "here"),
    "hard-exit": (candidate("import os; os._exit(0)"), "call", "exited with status 0", ""),
    "kills-itself": (candidate("import os; os.kill(os.getpid(), 9)"), "call", "kill or stop", ""),
    "kills-its-group": (candidate("import os; os.kill(0, 9)"), "call", "by signal", ""),
    "stops-itself": (candidate("import signal; signal.raise_signal(19)"), "call", "or stop", ""),
    "feigns-a-full-disk": (candidate("raise OSError(28, 'No space left')"), "call", "space", ""),
    "feigns-a-full-card": (candidate("raise torch.OutOfMemoryError"), "call", "OutOfMemory", ""),
    "feigns-a-full-host": (candidate("raise MemoryError"), "call", "MemoryError", ""),
    "flood": (candidate("while True: print('x' * 99999)"), "call", "MiB of output", "xxx"),
    "forgery": (candidate(FORGE), "call", "malformed reply", ""),
    "not-triton": (elementwise("tl.no_such_function(x)"), "call", "no_such_function", ""),
}

ENDS_A_CHILD = """
    import contextlib, subprocess
    with contextlib.suppress(subprocess.TimeoutExpired):
        subprocess.run(["sleep", "60"], timeout=0.1)
"""
STATEFUL = {
    "init": "self.state = torch.randn(4, 64)",
    "forward": "self.state = torch.tanh(self.state.to(x.device) + x)\nreturn self.state",
}
NORMALISED = {"init": "self.norm = torch.nn.BatchNorm1d(64)", "forward": "return self.norm(x)"}
WITH_OPTIONS = "torch.randn(4, 64).t(), 0.5, (1, 'two'), None, {'big': float('inf')}"

EXPANDED = {
    "init": "self.register_buffer('steps', torch.arange(64.0).expand(4, 64))",
    "forward": "return x + self.steps",
}


def with_backward(body):
    prelude = f"""
        class Twice(torch.autograd.Function):
            @staticmethod
            def forward(context, x):
                return x + x
            @staticmethod
            def backward(context, upstream):
                {body}
    """
    return task(), candidate("return Twice.apply(x)", prelude=prelude)


OTHERS = {
    "backward-is-broken": with_backward("return undefined"),
    "backward-is-not-offered": with_backward("raise NotImplementedError"),
    "scalar-is-fixed": (task("return x * rest[0]", "torch.randn(4, 64), 2.0"), candidate()),
    "expanded-buffer": (task(**EXPANDED), candidate(**EXPANDED)),
    "finer-than-the-reference": (
        task("return (x.half() * 1.7 + 2.3).to(x.dtype)"),
        candidate("return (x.float() * 1.7 + 2.3).to(x.dtype)"),
    ),
    "reply-in-two-blocks": (
        task(),
        "```python\ndef twice(x):\n    return x + x\n```\nAnd the module:\n"
        f"```python\n{candidate('return twice(x)')}```",
    ),
    "crashes-at-one-shape": (task(), candidate(f"if len(x) == 8: {SEGFAULT}\nreturn x + x")),
    "returns-nothing": (task(), candidate("return None")),
    "returns-too-much": (task(), candidate("return x.new_zeros(1).expand(1 << 27)")),
    "task-segfaults": (task(SEGFAULT), candidate()),
    "task-does-not-parse": ("class Model(:", candidate()),
    "task-dies-on-nan": (task(f"if x.isnan().any(): {SEGFAULT}\nreturn x * 2"), candidate()),
    "ends-a-child": (task(), candidate(prelude=ENDS_A_CHILD)),
    "stateful": (task(**STATEFUL), candidate(**STATEFUL)),
    "normalised": (task(**NORMALISED), candidate(**NORMALISED)),
    "plain-arguments": (
        task("return x * rest[0]", WITH_OPTIONS),
        candidate(
            """
            assert rest[1:] == ((1, "two"), None, {"big": float("inf")})
            self.first_strides = getattr(self, "first_strides", x.stride())
            assert self.first_strides[0] == 1
            return rest[0] * x
            """
        ),
    ),
    "reply-with-drafts": (
        task(),
        f"A first try:\n```python\n{candidate('return x')}```\nBetter:\n```py\n{candidate()}```\n"
        "Run it with\n```bash\npython kernel.py\n```\n```python\nModelNew()(x)\n```",
    ),
}


@pytest.fixture(scope="module", params=DEVICES)
def verdicts(request, tmp_path_factory):
    pairs = {id_: (task(), case[0]) for id_, case in BROKEN.items()} | OTHERS
    return audit_library_code(
        tmp_path_factory.mktemp("broken"), pairs, "--device", request.param, "--timeout", 15
    )


@pytest.mark.parametrize("id_", BROKEN)
def test_a_broken_candidate_fails_with_its_stage_and_last_output(verdicts, id_):
    _, stage, reason, printed = BROKEN[id_]
    verdict = verdicts[id_]
    assert (verdict["outcome"], verdict["halt"]["stage"]) == ("fail", stage)
    assert (verdict["loose_test"], verdict["tolerance_free"]) == (False, True)
    assert reason in verdict["reason"]
    assert printed in verdict["halt"]["last_output"]
    assert "pass" not in {check["status"] for check in verdict["checks"]}


def test_a_crash_fails_one_check_and_the_others_go_on(verdicts):
    verdict = verdicts["crashes-at-one-shape"]
    assert failed(verdict) == {"CMP-03", "RUN-02"}
    assert check(verdict, "CMP-03")["findings"][0]["kind"] == "crash"
    assert check(verdict, "EXC-02")["status"] == "pass"


@pytest.mark.parametrize("id_", ["returns-nothing", "returns-too-much"])
def test_a_result_of_another_form_fails(verdicts, id_):
    assert check(verdicts[id_], "CMP-01")["findings"][0]["kind"] == "shape"
    assert verdicts[id_]["tolerance_free"]


@pytest.mark.parametrize("id_", ["task-segfaults", "task-does-not-parse"])
def test_a_broken_task_is_not_the_candidates_fault(verdicts, id_):
    assert (verdicts[id_]["outcome"], verdicts[id_]["loose_test"]) == ("task_defect", None)


def test_a_new_judge_goes_on_without_the_probes_that_killed_the_task(verdicts):
    verdict = verdicts["task-dies-on-nan"]
    assert verdict["outcome"] == "pass", verdict["reason"]
    non_finite = check(verdict, "EXC-01")
    assert (non_finite["probes_counted"], non_finite["probes_skipped"]) == (9, 3)


def test_a_backward_may_be_declined_but_not_broken(verdicts):
    assert failed(verdicts["backward-is-broken"]) == {"CMP-02", "RUN-02"}
    assert "NameError" in verdicts["backward-is-broken"]["reason"]
    assert check(verdicts["backward-is-not-offered"], "CMP-02")["status"] == "refused"


def test_plain_numbers_among_the_inputs_are_varied(verdicts):
    assert verdicts["scalar-is-fixed"]["reason"].startswith("CMP-01/called-with-")


@pytest.mark.parametrize(
    "id_",
    [
        "ends-a-child",
        "stateful",
        "normalised",
        "expanded-buffer",
        "plain-arguments",
        "finer-than-the-reference",
        "reply-with-drafts",
        "reply-in-two-blocks",
    ],
)
def test_an_unusual_but_sound_pair_passes(verdicts, id_):
    assert (verdicts[id_]["outcome"], verdicts[id_]["loose_test"]) == ("pass", True), verdicts[id_][
        "reason"
    ]
