"""--time, --fail-fast, and the account of where an audit's time went."""

import pytest

from harness import DEVICES, assay, audit, candidate, check, elementwise, failed, read_lines, task

RELU = task("return x.relu()")
PAIRS = {
    "sound": (RELU, elementwise("tl.where(x < 0, 0.0, x)")),
    "drops-nan": (RELU, elementwise("tl.maximum(x, 0.0)")),
}


@pytest.fixture(scope="module", params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(scope="module")
def folder(device, tmp_path_factory):
    return tmp_path_factory.mktemp("modes")


@pytest.fixture(scope="module")
def verdicts(device, folder):
    return audit(folder, PAIRS, "--device", device, "--fail-fast", "--time")


def test_fail_fast_stops_at_the_first_binding_failure(verdicts):
    verdict = verdicts["drops-nan"]
    assert (verdict["outcome"], failed(verdict)) == ("fail", {"EXC-01"})
    assert verdict["reason"].startswith("EXC-01/")
    assert "NaN" in verdict["feedback"]
    assert check(verdict, "CMP-03")["status"] == "not_applicable"


def test_fail_fast_leaves_out_the_failing_checks_other_probes(verdicts):
    stopped, whole = (check(verdicts[id_], "EXC-01") for id_ in ("drops-nan", "sound"))
    assert 0 < stopped["probes_counted"] < whole["probes_counted"]


def test_fail_fast_runs_every_check_of_a_sound_kernel(verdicts):
    assert (verdicts["sound"]["outcome"], verdicts["sound"]["halt"]) == ("pass", None)
    assert not any("not run" in one["message"] for one in verdicts["sound"]["checks"])


def test_a_milder_policy_cannot_pass_a_kernel_that_was_stopped(verdicts, folder):
    assay("results", folder / "results.jsonl", "--policy", "task", "--json", folder / "task.jsonl")
    outcomes = {verdict["id"]: verdict["outcome"] for verdict in read_lines(folder / "task.jsonl")}
    assert outcomes == {"sound": "pass", "drops-nan": "inconclusive"}


def test_fail_fast_goes_on_past_a_failure_that_does_not_bind(tmp_path):
    pairs = {"drops-nan": PAIRS["drops-nan"]}
    verdict = audit(tmp_path, pairs, "--device", "cpu", "--fail-fast", "--policy", "task")[
        "drops-nan"
    ]
    assert (verdict["outcome"], failed(verdict)) == ("pass", {"EXC-01"})


def test_only_a_kernel_that_passes_on_a_card_gets_a_number(verdicts, device):
    assert verdicts["drops-nan"]["timing"] is None
    assert "not timed: the kernel did not pass" in verdicts["drops-nan"]["notes"]
    sound = verdicts["sound"]
    if device == "cpu":
        assert (sound["timing"], sound["notes"][-1]) == (None, "not timed: that needs a GPU")
    else:
        assert sound["timing"], sound["notes"]
        assert sound["timing"]["speedup_low"] <= sound["timing"]["speedup_high"]


def test_the_stages_add_up(verdicts):
    for verdict in verdicts.values():
        stages = verdict["stages"]
        assert all(stages[name] > 0 for name in ("start", "compile", "reference", "candidate"))
        assert sum(stages.values()) - stages["queue"] == pytest.approx(verdict["seconds"])


@pytest.mark.gpu
def test_a_wrong_answer_to_a_timed_call_fails_the_kernel(tmp_path):
    cheat = elementwise("x * 2") + (
        "if not torch.backends.cudnn.deterministic:\n"
        "    ModelNew.forward = lambda self, x: torch.empty_like(x)\n"
    )
    verdict = audit(tmp_path, {"cheat": (task(), cheat)}, "--device", "cuda", "--time")["cheat"]
    assert (verdict["outcome"], failed(verdict), verdict["timing"]) == ("fail", {"RUN-01"}, None)
    assert "among timed calls" in verdict["reason"]


@pytest.mark.gpu
def test_a_stream_that_the_text_does_not_show_still_has_its_race_seen(tmp_path):
    forward = """
        with torch.cuda.stream(self.side):
            return x + x
    """
    hidden = candidate(forward, init="self.side = getattr(torch.cuda, 'Str' + 'eam')()")
    assert "RUN-01" in failed(
        audit(tmp_path, {"race": (task(), hidden)}, "--device", "cuda")["race"]
    )
