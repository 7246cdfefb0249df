"""Each page in a browser."""

import os
import re
import subprocess

import pytest
from selenium.webdriver.common.keys import Keys

from harness import ASSAY, ROOT
from scripted import evidence, halted, site_of

ROWS = ".grid .kernel a"
MIXED = {
    "sound": evidence(),
    "Drops NaN": evidence("EXC-01"),
    "overruns": evidence("MEM-01", "CMP-01", loose=False, message="beyond the end"),
    "defective": halted("task_defect"),
}


def test_a_real_audit_is_walked_from_the_overview_to_its_counterexample(service, browser):
    folder = ROOT / "examples/relu"
    task = (folder / "reference.py").read_text()
    kernel = (folder / "drops_nan.py").read_text()
    batch = service.submit({"relu/drops_nan": (task, kernel)}, "--seed", 1)
    # Now with its port named, which the pages' commands can then give.
    service.coordinator.interrupt()
    service.start_coordinator()
    browser.open(site_of(service), f"assay worker --server {service.address}")
    browser.click(batch)
    browser.sees("No verdicts yet")

    service.start_worker()
    [verdict] = service.results(batch, "--wait")[1]
    browser.click("Missed by the loose test", "a.tile")
    browser.click("EXC-01", "a.check-row")
    browser.click("relu/drops_nan", ROWS)

    browser.sees("Counterexample EXC-01")
    message = browser.texts(".card > .finding .message")[0]
    assert "expected nan" in message
    assert verdict["reason"].endswith(message)
    assert browser.texts(".source") == [task, kernel]
    assert len(browser.texts("details.check")) == len(verdict["checks"])
    assert browser.find(".card > .finding .area .box").is_displayed()
    assert "The tensor is [8, 512]" in browser.texts("figcaption")[0]
    replay = subprocess.run(
        ["bash", "-c", browser.texts(".replay code")[0]],
        cwd=service.folder,
        env=os.environ | {"PATH": f"{ASSAY.parent}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert replay.returncode == 1, replay.stderr
    assert "expected nan" in replay.stdout


def test_a_kernels_page_shows_its_contract_and_what_was_inferred(scripted, browser):
    contract = {"axes": {"T": {"min": 16}, "T2": {"max": 9}}, "tf32": False}
    verdict = evidence() | {"contract": contract, "inferred": ["axes.T"]}
    browser.open(scripted.url("kernel", batch=scripted.batch({"a": verdict}), id="a"), "Contract")
    assert browser.texts(".card td") == [
        *("axes.T.min", "16", "inferred"),
        *("axes.T2.max", "9", "declared"),
        *("tf32", "false", "declared"),
    ]


def test_a_link_may_name_the_latest_batch(scripted, browser):
    mine = scripted.batch({"a": evidence()}, "--label", "system=mine")
    newest = scripted.batch({"b": evidence()})
    browser.open(scripted.url("batch", batch="latest"), newest)
    browser.open(scripted.url("batch", batch="latest", label="system=mine"), mine)
    assert browser.texts(ROWS) == ["a"]


def test_a_comparison_of_no_named_batches_takes_the_newest_with_the_label(scripted, browser):
    old, _, new, _ = (
        scripted.batch({"a": evidence()}, "--label", f"system={system}")
        for system in ("mine", "theirs", "mine", "theirs")
    )
    browser.open(scripted.url("compare", label="system=mine"), "No regression")
    assert browser.texts(".halves a.id") == [old, new]


def test_each_empty_page_says_what_to_do(scripted, browser):
    browser.open(scripted.site, "No batches yet")
    assert [command.split()[1] for command in browser.texts(".command code")] == [
        "submit",
        "worker",
    ]
    browser.click("Trends")
    browser.sees("--label system=mine")
    browser.click("Compare")
    browser.sees("Nothing to compare yet")
    browser.open(scripted.url("trends", label="system=none"), "No finished batch has this label")
    browser.open(scripted.url("batch", batch="gone"), "it may have been pruned")
    browser.open(scripted.url("kernel", batch="gone", id="x"), "Not found")
    browser.open(scripted.url("constructor"), "There is no such page")
    browser.open(scripted.url("trends", label="system"), "A label is NAME=VALUE")


def test_the_overview_shows_the_queue_and_puts_ailing_cards_first(scripted, browser):
    scripted.submit("abcd")
    scripted.judge(dict.fromkeys("abcd", evidence()), 1)
    scripted.call("Lease", worker="scripted", abilities={"name": "cpu"})
    result = {"member": "kda", "outcome": "OUTCOME_PASS", "fp16_error": 4.2e-4, "finished_at": 1}
    card = {"name": "H200", "slots": 8, "gdn_back_end": "sm_90a", "gdn_results": [result]}
    scripted.call("Heartbeat", worker="a-sound", devices=[card])
    scripted.call("Heartbeat", worker="z-sick", devices=[{"name": "B200", "trouble": "bad ECC"}])

    browser.open(scripted.site, "25% done")
    queued, running, _, ready = browser.texts(".tile .value")
    assert (queued, running, ready) == ("2", "1", "2")
    assert browser.find(".columns").get_attribute("aria-label").startswith("1 verdict since")
    assert "1 worker needs attention" in browser.texts(".notices")[0]
    sick, sound, _ = browser.texts(".worker")
    assert re.search("z-sick.*out of service.*bad ECC", sick)
    assert re.search("H200.*healthy.*kda.*pass4.2e-4", sound)


def test_older_batches_are_a_page_away(scripted, browser):
    batches = [scripted.submit("a") for _ in range(13)]
    browser.open(scripted.site, batches[-1])
    assert browser.texts("td a.id") == batches[:0:-1]
    browser.click("Older")
    browser.until("td a.id", batches[:1])


def test_a_batch_fills_in_while_the_reader_types(scripted, browser):
    batch = scripted.submit(MIXED)
    scripted.judge(MIXED, 1)
    browser.open(scripted.url("batch", batch=batch), "1 of 4")
    browser.press("/", "o")
    scripted.judge(MIXED, 3)
    browser.sees("4 of 4 · finished")
    browser.press("verr")
    browser.until(ROWS, ["overruns"])
    assert browser.texts(".versus strong") == ["2", "1"]
    assert browser.texts(".grid .cell .unseen") == ["fail", "pass", "fail"]


@pytest.mark.parametrize("saved", [False, True], ids=["served", "saved"])
def test_filters_are_in_the_address(scripted, browser, saved):
    many = MIXED | {f"sound-{n}": evidence() for n in range(101)}
    batch = scripted.batch(many)
    url = scripted.url("batch", batch=batch)
    if saved:
        file = scripted.service.folder / "report.html"
        file.write_text(scripted.service.run("report", batch, "--format", "html").stdout)
        url = url.replace(scripted.site, file.as_uri())
    browser.open(url, "105 matches")
    for query, ids in {
        "show=fail": ["Drops NaN", "overruns"],
        "show=missed": ["Drops NaN"],
        "check=MEM-01": ["overruns"],
        "q=dROPS+n": ["Drops NaN"],
        "check=MEM-01&show=missed": [],
        "q=BEYOND": ["overruns"],
        "check=XXX-01": [],
        "offset=103": ["sound-99", "sound-100"],
    }.items():
        browser.driver.get(f"{url}&{query}")
        browser.until(ROWS, ids)
    browser.click("Previous")
    browser.until(ROWS, lambda ids: ids[-1] == "sound-98")


def test_the_keyboard_alone_reaches_a_checks_evidence(scripted, browser):
    def tab_to(text):
        for _ in range(40):
            browser.press(Keys.TAB)
            if text in browser.focus():
                return browser.press(Keys.ENTER)
        pytest.fail(f"the keyboard never came to {text}")

    batch = scripted.batch(MIXED)
    browser.open(scripted.site, batch)
    tab_to(batch)
    browser.sees("Failures by check")
    tab_to("overruns")
    browser.sees("Counterexample")
    tab_to("MEM-01 staying in bounds")
    assert browser.texts("details[open] .message") == ["beyond the end"]


def test_a_cell_of_the_grid_opens_that_check(scripted, browser):
    browser.open(scripted.url("batch", batch=scripted.batch(MIXED)), "overruns")
    browser.click("", ".cell a[title='EXC-01: fail']")
    browser.until("details[open] summary .id", ["EXC-01"])


def test_trends_lead_to_the_difference_between_two_nights(scripted, browser):
    label = ("--label", "system=mine")
    scripted.batch({"a": evidence(), "b": evidence(), "c": evidence("MEM-01")}, *label)
    scripted.batch({"a": evidence("CMP-01")}, "--label", "system=other")
    night = {"a": evidence("EXC-01"), "b": evidence("EXC-01"), "c": evidence(), "d": evidence()}
    scripted.batch(night, *label)
    scripted.submit("a", *label)

    browser.open(scripted.url("trends"), "2 finished batches")
    assert browser.driver.current_url.endswith("label=system%3Dmine")
    assert browser.texts("td strong") == ["50%", "66.7%"]
    assert browser.texts(".heat") == ["0", "50", "33", "0"]
    browser.click("Compare", "td a")
    browser.sees("2 newly failing, 1 fixed, 1 added")
    assert browser.texts(".change") == ["a", "b", "c", "d"]
    browser.click("By rates")
    browser.sees("Corrected p")
    browser.driver.back()
    browser.click("b", ".change a")
    browser.sees("Counterexample EXC-01")


def test_a_page_stays_while_the_coordinator_is_away(scripted, browser):
    service = scripted.service
    batch = scripted.submit("a")
    browser.open(scripted.site, batch)
    service.coordinator.interrupt()
    browser.sees("Connection lost", "[role=status]")
    browser.sees(batch)
    http = scripted.site.split("/")[2]
    service.start(
        "coordinator", "--db", service.database, "--listen", "127.0.0.1:0", "--http", http
    )
    browser.until("[role=status]", ["Live"])


def test_the_theme_changes_and_is_remembered(scripted, browser):
    def background():
        return browser.run("return getComputedStyle(document.body).backgroundColor")

    browser.open(scripted.site, "Overview")
    before = background()
    browser.click("Theme", "button")
    after = background()
    browser.open(scripted.site, "Overview")
    assert background() == after != before
