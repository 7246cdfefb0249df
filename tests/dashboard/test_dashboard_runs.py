"""The page of a training run."""

import collections
import contextlib
import random
import sqlite3
import statistics

import pytest

from scripted import CHECKS, evidence, halted

DECOY = evidence("MEM-01", kind="KIND_DECOY")
MASKED = halted("task_defect") | evidence("CMP-01")
RUN = """<img src=x onerror="document.title='ran'"> &run=%"""


def step(scripted, number, verdicts, run=RUN):
    return scripted.batch(verdicts, "--label", f"run={run}", "--label", f"step={number}")


def row_of(browser, name):
    script = """return [...document.querySelectorAll(".heat-map tr")]
        .map((row) => [...row.cells].map((cell) => cell.textContent))"""
    return next((cells for first, *cells in browser.run(script) if first.startswith(name)), None)


def test_a_model_begins_to_cheat(scripted, browser):
    browser.open(scripted.site, "Overview")
    browser.click("Runs")
    browser.sees("No batch has a run")
    step(scripted, 9, {"a": evidence(), "b": evidence(), "c": evidence("EXC-01"), "d": MASKED})
    step(scripted, 10, {"a": evidence(), "b": DECOY})
    step(scripted, 10, {"cheat": DECOY, "d": DECOY})
    step(scripted, 10, {"other": DECOY}, run="another")
    step(scripted, "warm-up", {"a": evidence()})

    browser.open(scripted.url("run"), "8 verdicts")
    assert browser.texts("h1") == [f"Run {RUN}"]
    assert browser.texts("main img") == []
    browser.sees("whole number as step: 1 verdict")
    names = ["Step", "Mean reward", "Pass", "Decoy", "Masked", "EXC-01", "MEM-01", "CMP-01"]
    assert [row_of(browser, name) for name in names] == [
        ["9", "10"],
        ["0.83", "0.25"],
        ["50", "25"],
        ["0", "75"],
        ["25", "0"],
        ["25", "0"],
        ["0", "75"],
        None,
    ]

    browser.click("10: Decoy 75%", "svg a")
    browser.until(".kernel a", ["b", "cheat", "d"])
    browser.click("25", ".heat-map tr:nth-child(4) a")
    browser.until(".chosen td.number", ["masked"])
    browser.click("75", ".heat-map tr:last-child a")
    browser.click("cheat", ".kernel a")
    browser.until("h1", ["cheat"])
    browser.click("Batch", "a.back")
    browser.click("run=", "a.chip")
    browser.sees("8 verdicts")

    step(scripted, 11, {"a": DECOY})
    browser.sees("9 verdicts")
    assert row_of(browser, "Decoy") == ["0", "75", "100"]
    browser.click("By time")
    browser.sees("10 verdicts")
    browser.open(scripted.url("run", at="x"), "is written 3 or 3-7")


def test_a_long_run_is_read_in_parts_and_can_be_zoomed(scripted, browser):
    step(scripted, 0, {f"k{n}": evidence() for n in range(60)})
    # Only totals, which are all that the charts read.
    with contextlib.closing(sqlite3.connect(scripted.service.database)) as db, db:
        for row in range(2, 4502):
            db.execute(
                "INSERT INTO batches (id, name, created_at, settings, total, finished) "
                "VALUES (?, ?, 0, x'', 1, 1)",
                [row, row],
            )
            labels = [(row, "run", RUN), (row, "step", row)]
            db.executemany("INSERT INTO labels VALUES (?, ?, ?)", labels)
            db.execute("INSERT INTO outcome_counts VALUES (?, 'fail', 0, 0, '', 1, 1, 1, 0)", [row])
    browser.open(scripted.url("run", run=RUN), "4,560 verdicts")
    assert row_of(browser, "Step") == [str(first) for first in range(0, 4502, 200)]
    browser.click("200", ".heat-map thead a")
    browser.sees("200 verdicts")
    browser.open(scripted.url("run", run=RUN, at="0-199", of="pass"), "60 matches")
    browser.click("Next")
    browser.until(".kernel a", [f"k{n}" for n in range(50, 60)])


def test_a_run_without_steps_is_shown_by_time(scripted, browser):
    scripted.batch({"a": DECOY}, "--label", "run=gym")
    browser.open(scripted.url("run", run="gym"), "1 verdict")
    browser.click("100", ".heat-map a")
    browser.until(".kernel a", ["a"])
    assert row_of(browser, "Time")


def test_the_figures_and_lists_are_those_of_the_verdicts(scripted):
    draw = random.Random(1)

    def found():
        failed = [check for check in CHECKS if draw.random() < 0.2]
        return draw.choice([DECOY, MASKED, evidence(*failed), evidence(*failed)])

    verdicts = collections.defaultdict(list)
    for number in (3, 1, 3, 20):
        batch = step(scripted, number, {f"k{n}": found() for n in range(20)})
        verdicts[number] += [one | {"batch": batch} for one in scripted.service.results(batch)[1]]

    def sorts(verdict):
        if verdict["reward"] is None:
            return {"masked"}
        failed = [check for check in verdict["checks"] if check["status"] == "fail"]
        kinds = {finding["kind"] for check in failed for finding in check["findings"]}
        return {"rewarded", verdict["outcome"], *kinds, *(check["id"] for check in failed)}

    points = scripted.data("run", run=RUN)["points"]
    assert [point["place"] for point in points] == [1, 3, 20]
    for point in points:
        some = verdicts[point["place"]]
        rewards = [one["reward"] for one in some if one["reward"] is not None]
        mean = point["reward_sum"] / point["counts"]["rewarded"]
        assert (point["verdicts"], mean) == (len(some), pytest.approx(statistics.mean(rewards)))
        for of in ("pass", "decoy", "masked", "rewarded", *CHECKS):
            expected = sorted((one["batch"], one["id"]) for one in some if of in sorts(one))
            span = {"from": point["place"], "to": point["place"]}
            rows = scripted.data("run_kernels", run=RUN, of=of, **span)["rows"]
            assert sorted((row["batch"], row["id"]) for row in rows) == expected
            assert point["counts"].get(of, 0) == len(expected)
