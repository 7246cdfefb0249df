"""`assay diff` on files of verdicts."""

import json
import random
import re

import pytest

from harness import assay

OUTCOMES = ("pass", "fail", "inconclusive", "task_defect", "error")
LISTS = ("newly_failing", "fixed", "undecided", "newly_decided", "slower", "added", "removed")


def line(id_, outcome="pass", **fields):
    """With only the fields that every file has."""
    status = "fail" if outcome == "fail" else "pass"
    checks = [{"id": "EXC-01", "status": status, "message": "what was seen"}]
    return {"id": id_, "outcome": outcome, "device": "cpu", "checks": checks} | fields


@pytest.fixture
def run_diff(tmp_path):
    def run(old, new, *flags):
        for name, lines in (("old", old), ("new", new)):
            (tmp_path / name).write_text("".join(json.dumps(one) + "\n" for one in lines))
        return assay("diff", "old", "new", *flags, cwd=tmp_path)

    return run


@pytest.fixture
def diff(run_diff):
    def parsed(old, new, *flags):
        run = run_diff(old, new, *flags, "--format", "json")
        found = json.loads(run.stdout)
        assert run.returncode == found["regressed"]
        return found

    return parsed


def ids(found):
    return {name: [change["id"] for change in found[name]] for name in LISTS if found[name]}


def test_only_a_lost_pass_regresses_and_no_other_change_vanishes(diff, run_diff):
    moves = [(then, now) for then in OUTCOMES for now in OUTCOMES]
    old = [line(f"{then}>{now}", then) for then, now in moves] + [line("gone")]
    new = [line("extra", "fail")] + [line(f"{then}>{now}", now) for then, now in moves]
    found = diff(old, new)
    assert ids(found) == {
        "newly_failing": ["pass>fail"],
        "fixed": ["fail>pass"],
        "undecided": [f"{then}>{now}" for then in OUTCOMES for now in OUTCOMES[2:]],
        "newly_decided": [f"{then}>{now}" for then in OUTCOMES[2:] for now in OUTCOMES[:2]],
        "added": ["extra"],
        "removed": ["gone"],
    }
    [regression] = found["newly_failing"]
    assert (regression["new"]["checks"], regression["edited"]) == (["EXC-01"], None)
    assert regression["new"]["reason"] == "what was seen"
    text = run_diff(old, new).stdout
    assert all(id_ in text for listed in ids(found).values() for id_ in listed)
    assert found["lost_passes"] == 4
    rest = run_diff([one for one in old if one["outcome"] != "pass"], new)
    assert rest.returncode == 0
    assert rest.stdout.startswith("No regression, with 15 of 26 undecided\n")


@pytest.mark.parametrize("now", [*OUTCOMES[2:], None])
def test_passes_that_are_undecided_or_gone_regress_and_are_all_named(run_diff, now):
    old = [line(f"{then}-{n}.", then) for then in ("fail", "pass") for n in range(25)]
    new = [line(one["id"], now) for one in old if now]
    run = run_diff([*old, line("steady")], [*new, line("steady")])
    assert run.returncode == 1
    assert run.stdout.startswith("Regression: 25 kernels that passed are undecided or gone\n")
    assert all(one["id"] in run.stdout for one in old[25:])


def test_a_night_of_errors_is_never_clean_but_the_recovery_is(diff):
    errors = [line("a", "error")]
    assert diff(errors, errors)["regressed"]
    assert not diff(errors, [line("a")])["regressed"]


def test_it_warns_of_the_precision_but_not_of_a_hosts_packages(diff):
    old = line("a", environment={"packages": "1"})
    assert diff([old], [line("a", environment={"packages": "2"})])["differences"] == []
    assert diff([old], [line("a", precision="fp16")])["differences"] == [
        {"what": "precision", "old": "the task's own", "new": "fp16"}
    ]


def test_it_says_which_text_changed(diff):
    texts = {"neither": "aa", "candidate": "ab", "task": "ba", "both": "bb"}
    old = [line(id_, reference_sha256="a", candidate_sha256="a") for id_ in texts]
    new = [line(i, "fail", reference_sha256=r, candidate_sha256=c) for i, (r, c) in texts.items()]
    found = diff(old, new)
    assert [change["edited"] for change in found["newly_failing"]] == list(texts)
    assert "task's text changed: 2" in found["warnings"][0]
    assert "their code did not: 1" in found["warnings"][1]


def test_slower_is_beyond_both_the_threshold_and_the_spread(diff):
    def timed(id_, seconds=1.0, reference=2.0, spread=0.01, **fields):
        speedup = reference / seconds
        quartiles = {"speedup_low": speedup * (1 - spread), "speedup_high": speedup * (1 + spread)}
        timing = {"speedup": speedup, "candidate": {"median": seconds}} | quartiles
        return line(id_, timing=timing, **fields)

    new = [
        timed("slower", 1.11),
        timed("a little", 1.09),
        timed("noisy", 1.3, spread=0.4),
        timed("faster", 0.5),
        timed("busy card", 2, reference=4),
        timed("faster reference", reference=1),
        timed("other card", 2, device="H100"),
        timed("other task", 2, reference_sha256="b"),
        line("not timed"),
    ]
    old = [timed(one["id"], reference_sha256="a") for one in new]
    found = diff(old, new)
    assert (ids(found), found["regressed"]) == ({"slower": ["slower"]}, False)
    assert ids(diff(old, new, "--slower", 5)) == {"slower": ["slower", "a little"]}


def test_it_warns_of_each_difference_that_both_sides_record(diff):
    def failure(version, **fields):
        finding = {"severity": "fail", "message": "m", "probe": {"name": "EXC-01/p"}}
        return line(
            "a",
            "fail",
            reason="EXC-01/p: m",
            checks=[{"id": "EXC-01", "status": "fail", "findings": [finding]}],
            environment=dict.fromkeys(("verifier", "torch", "triton", "build"), version),
            **fields,
        )

    old = failure("1", policy={"waive": ["A", "B"]})
    new = failure("2", policy={}, device="H100", halt={"outcome": "inconclusive"})
    differences = [one["what"] for one in diff([old], [new])["differences"]]
    assert differences == ["verifier", "device", "PyTorch", "Triton", "policy", "fail_fast"]
    assert diff([old], [new], "--rates")["rates"]["checks"] == []
    for alike in (failure("1", policy={"waive": ["B", "A"]}), line("a", "fail")):
        assert diff([old], [alike])["differences"] == []


def sampled(night, **failures_by_task):
    """Ten kernels of each task."""
    return [
        line(f"{night}/{name}/{n}", "fail" if n < failures else "pass", task=name)
        for name, failures in failures_by_task.items()
        for n in range(10)
    ]


def test_rates_name_the_task_and_leave_out_what_cannot_be_compared(diff, run_diff):
    old = sampled(1, relu=0, sum=5)
    new = [*sampled(2, relu=10, sum=5, hard=10), line("lost", "error", task="sum")]
    found = diff(old, new, "--rates")
    assert [(rate["name"], rate["new"], rate["regressed"]) for rate in found["rates"]["tasks"]] == [
        ("relu", {"count": 10, "of": 10}, True),
        ("sum", {"count": 5, "of": 10}, False),
    ]
    # Either task could have had this one deal in 184,756, and tasks have a quarter of alpha.
    assert found["rates"]["tasks"][0]["p"] == pytest.approx(2 * 4 / 184_756)
    assert "one side only: 1 of 3" in found["warnings"][1]
    assert re.search(r"relu +0/10 \(0.0%\) +10/10 .* yes", run_diff(old, new, "--rates").stdout)
    assert not diff(old, new, "--rates", "--alpha", 1e-6)["regressed"]
    assert not diff(old, sampled(2, relu=1, sum=6, hard=10), "--rates")["regressed"]
    assert "--rates" in diff(old, new)["warnings"][1]


def test_rates_without_shared_tasks_say_what_they_assume(diff):
    old, new = sampled(1, easy=0), sampled(2, hard=10)
    apart = diff(old, new, "--rates")
    assert (apart["regressed"], apart["rates"]["overall"]["new"]["of"]) == (False, 1)
    assert "first kernel" in apart["warnings"][0]
    pooled = diff([{"id": one["id"], "outcome": "pass"} for one in old], new, "--rates")
    assert (pooled["regressed"], "one group" in pooled["warnings"][0]) == (True, True)
    assert diff(old, [line("a", "inconclusive")], "--rates")["incomplete"]


@pytest.mark.parametrize("flags", [(), ("--rates",)])
def test_users_text_stays_text_and_markdown_fits_a_comment(run_diff, flags):
    pieces = ["`", "``", "|", "\\", "\n", "\x1b[2J", "@name", "<b>", "[a](b)", "#1", " ", "é"]
    draw = random.Random(1)
    names = ["".join(draw.choices(pieces, k=draw.choice((3, 90)))) + f"@{n}" for n in range(900)]

    def side(outcome, id_name):
        return [
            line(name, outcome, task=name, reason=name, device=id_name, labels={id_name: id_name})
            for name in names
        ]

    old, new = side("pass", names[0]), side("fail", names[1])
    assert "\x1b" not in run_diff(old, new, *flags).stdout
    run = run_diff(old, new, *flags, "--format", "markdown")
    assert (run.returncode, len(run.stdout.encode()) < 65_536) == (1, True)
    assert "more, which --format json lists" in run.stdout
    for table in re.findall(r"(?m)(?:^\|.*\n)+", run.stdout):
        rows = [re.split(r"(?<!\\)\|", row) for row in table.splitlines()]
        assert len({len(row) for row in rows}) == 1
        for cell in (cell for row in rows for cell in row):
            outside = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", cell)
            assert not re.search(r"[`@<\[#\\]", outside), cell


@pytest.mark.parametrize(
    ("new", "flags", "cause"),
    [
        ([], (), "no verdicts"),
        ([line("a"), line("a")], (), "new:2"),
        ([line("a")], ("--policy", "task"), "needs the whole line"),
        ([line("a")], ("--label", "a=b"), "--label"),
        ([line("a")], ("third",), "sources"),
        ([line("a")], ("--alpha", "0.1"), "--rates"),
        ([line("a")], ("--rates", "--alpha", "nan"), "not a number"),
    ],
)
def test_bad_input_names_its_cause(run_diff, new, flags, cause):
    run = run_diff([line("a")], new, *flags)
    assert (run.returncode, cause in run.stderr, run.stdout) == (2, True, ""), run.stderr


@pytest.mark.parametrize("arguments", [("diff",), ("diff", "one"), ("batches",)])
def test_batches_need_a_service_or_a_database(arguments):
    run = assay(*arguments)
    assert (run.returncode, "--db" in run.stderr) == (2, True)


def night(task, passed, failed, undecided=0):
    outcomes = ["pass"] * passed + ["fail"] * failed + ["inconclusive"] * undecided
    return [
        line(f"{task}/{i}", outcome, task=task, reference_sha256="ab")
        for i, outcome in enumerate(outcomes)
    ]


def test_rates_are_among_the_kernels_that_were_decided(diff):
    assert not diff(night("t", 16, 4, 180), night("t", 160, 40), "--rates")["regressed"]
    assert diff(night("t", 80, 20), night("t", 0, 20, 80), "--rates")["regressed"]


def test_a_rise_in_undecided_kernels_regresses_but_noise_does_not(diff):
    found = diff(night("t", 40, 10), night("t", 4, 1, 45), "--rates")
    assert (found["regressed"], found["rates"]["undecided"]["new"]) == (
        True,
        {"count": 45, "of": 50},
    )
    assert not diff(night("t", 40, 8, 2), night("t", 38, 8, 4), "--rates")["regressed"]


def test_rates_take_a_night_that_lost_most_kernels_for_incomplete(diff):
    old = night("t", 8, 0) + night("u", 8, 0)
    assert diff(old, night("t", 7, 0), "--rates")["incomplete"]
    assert not diff(old, night("t", 8, 0), "--rates")["regressed"]


def test_rates_know_a_task_by_its_text_if_its_name_is_new(diff):
    assert diff(night("monday", 12, 0), night("tuesday", 0, 12), "--rates")["regressed"]
