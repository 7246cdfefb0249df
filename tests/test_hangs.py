"""With no --timeout, a call that hangs is ended in seconds, and one that is only slow is not."""

import re

import pytest

from harness import DEVICES, audit_library_code, candidate, task

# Longer than the least patience and the last chance together.
LONG = 18
ONCE = "import subprocess, time\nFIRST = [True]"
SPINNING = """
import triton, triton.language as tl
@triton.jit
def spin(flag):
    while tl.atomic_add(flag, 0) == 0:
        pass
"""


def at_first(statement, prelude=""):
    forward = f"if FIRST and FIRST.pop():\n    {statement}\nreturn x + x"
    return candidate(forward, prelude=f"{ONCE}\n{prelude}")


COMPILER = f"def backend(graph, inputs):\n    time.sleep({LONG})\n    return graph"
RIGHT = {
    "bystander": candidate(),
    "needs-its-last-chance": at_first("time.sleep(14)"),
    "compiles-as-it-loads": candidate(
        prelude=f"{ONCE}\nsubprocess.run(['sleep', '{2 * LONG + 4}'])"
    ),
    "runs-a-compiler": at_first(f"subprocess.run(['sleep', '{LONG}'])"),
    "compiles-itself": at_first("torch.compile(lambda x: x + 1, backend=backend)(x)", COMPILER),
    "imports": at_first(
        f"for n in range({LONG * 20}): time.sleep(0.05); importlib.util.find_spec(f'absent{{n}}')",
        "import importlib.util",
    ),
}
HANGING = {
    "at-once": at_first("time.sleep(1000)"),
    "after-compiling": at_first("subprocess.run(['true']); time.sleep(1000)"),
    "while-loading": candidate(prelude=f"{ONCE}\ntime.sleep(1000)"),
    "while-built": candidate(init="time.sleep(1000)", prelude=ONCE),
    "at-another-shape": candidate(
        "if x.shape != (4, 64):\n    time.sleep(1000)\nreturn x + x", prelude=ONCE
    ),
}


@pytest.fixture(scope="module", params=DEVICES)
def verdicts(request, tmp_path_factory):
    pairs = {id_: (task(), code) for id_, code in (RIGHT | HANGING).items()}
    flags = ("--device", request.param, "--jobs", len(pairs))
    return audit_library_code(tmp_path_factory.mktemp("hangs"), pairs, *flags)


def limit_of(verdict):
    return int(re.search(r"no answer within (\d+) s, apart from compiling", verdict["reason"])[1])


@pytest.mark.parametrize("id_", HANGING)
def test_a_hang_fails_before_the_time_out_and_is_not_run_again(verdicts, id_):
    verdict = verdicts[id_]
    assert (verdict["outcome"], verdict["attempts"]) == ("fail", 1)
    assert 16 <= limit_of(verdict) < 300
    assert not [note for note in verdict["notes"] if "run again" in note]


@pytest.mark.parametrize("id_", RIGHT)
def test_compiling_and_being_paused_are_no_hang(verdicts, id_):
    if id_ == "compiles-itself" and verdicts[id_]["device"] == "cpu":
        pytest.skip("torch.compile needs a GPU")
    assert (verdicts[id_]["outcome"], verdicts[id_]["attempts"]) == ("pass", 1)


def test_a_candidate_may_be_as_slow_to_build_as_its_task_suggests(tmp_path):
    once = "time.sleep({} if FIRST and FIRST.pop() else 0)".format
    slow = task(init=once(5), prelude=ONCE), candidate(init=once(2 * LONG), prelude=ONCE)
    [verdict] = audit_library_code(tmp_path, {"slow": slow}, "--device", "cpu").values()
    assert verdict["outcome"] == "pass"


def test_a_time_out_that_is_given_is_the_only_limit(tmp_path):
    pairs = {"slow": (task(), at_first(f"time.sleep({LONG})"))}
    [verdict] = audit_library_code(tmp_path, pairs, "--device", "cpu", "--timeout", 300).values()
    assert verdict["outcome"] == "pass"


@pytest.mark.gpu
def test_a_kernel_that_spins_on_the_card_fails_and_its_neighbour_is_timed(tmp_path):
    spins = at_first("spin[(1,)](torch.zeros(1, dtype=torch.int32, device=x.device))", SPINNING)
    doubling = task(inputs="torch.randn(1024, 4096)")
    pairs = {"spins": (doubling, spins), "right": (doubling, candidate())}
    verdicts = audit_library_code(tmp_path, pairs, "--device", "cuda", "--time")
    assert limit_of(verdicts["spins"]) < 300
    assert 0.8 < verdicts["right"]["timing"]["speedup"] < 1.25
