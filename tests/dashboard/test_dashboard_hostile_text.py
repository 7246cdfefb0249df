"""Ids, labels, source and logs stay text, on every page and in a saved report."""

import pytest

from harness import assay
from scripted import evidence, halted

MARKUP = """</script><!--<script><img src=x onerror="document.title='ran'">'`${1}{data}&lt;"""
IDS = [MARKUP, "javascript:alert(1)", "a b+c%20&id=x#y?z/../é", "__proto__", "nul\0\u202eflip\r"]
SHOWN = [*IDS[:-1], "nul⟨U+0000⟩⟨U+202E⟩flip⟨U+000D⟩"]


@pytest.fixture
def batches(scripted):
    wrong = evidence("EXC-01", message=MARKUP, last_output=MARKUP, launch={"kernel": MARKUP})
    wrong |= {"device": MARKUP, "notes": [MARKUP], "environment": {"torch": MARKUP}}
    wrong["checks"].append({"id": MARKUP, "status": "STATUS_PASS", "message": MARKUP})
    verdicts = dict.fromkeys(IDS, wrong) | {IDS[1]: halted("fail", MARKUP, last_output=MARKUP)}
    flags = ("--label", f"system={MARKUP}")
    old = scripted.batch(dict.fromkeys(IDS, evidence()), *flags, source=MARKUP)
    return old, scripted.batch(verdicts, *flags, source=MARKUP)


def assert_only_text(browser):
    browser.sees(MARKUP)
    assert browser.texts("main :is(img, script)") == []
    links = browser.run("return [...document.links].map((link) => link.getAttribute('href'))")
    assert all(link.startswith("#/") for link in links)
    assert browser.driver.title.endswith("Kernel Assay")


def visit_each_kernel(browser):
    assert_only_text(browser)
    for id_, shown in zip(IDS, SHOWN, strict=True):
        browser.until(".kernel a", SHOWN)
        browser.click(shown, ".kernel a")
        browser.until("h1", [shown])
        assert browser.texts(".source") == [f"{MARKUP} of the task\n", f"{MARKUP} of {id_!a}\n"]
        assert MARKUP in browser.texts(".log")
        assert_only_text(browser)
        browser.click("Batch", "a.back")


def test_on_every_page(scripted, browser, batches):
    result = {"member": MARKUP, "outcome": "OUTCOME_FAIL", "reason": MARKUP}
    card = {"name": MARKUP, "trouble": MARKUP, "gdn_back_end": MARKUP, "gdn_results": [result]}
    scripted.call("Heartbeat", worker=MARKUP, devices=[card])
    browser.open(scripted.site, "out of service")
    assert_only_text(browser)
    browser.click(MARKUP, "a.chip")
    browser.sees("2 finished batches")
    assert_only_text(browser)
    browser.click("Compare", "td a")
    browser.until(".change", SHOWN)
    assert_only_text(browser)
    browser.click(batches[1])
    browser.sees("Failures by check")
    visit_each_kernel(browser)
    browser.open(scripted.url("batch", batch=batches[1], q=MARKUP), "5 matches")
    assert browser.find("#search").get_attribute("value") == MARKUP


def test_in_a_saved_report_that_needs_nothing_else(scripted, browser, batches):
    service, file = scripted.service, scripted.service.folder / "report.html"
    service.coordinator.interrupt()
    run = assay("report", batches[1], "--db", service.database, "--format", "html")
    file.write_text(run.stdout)
    browser.open(file.as_uri(), "5 matches")
    visit_each_kernel(browser)
    assert browser.run("return performance.getEntriesByType('resource').length") == 0


def test_a_report_of_a_file_has_evidence_but_no_source(scripted, browser, batches):
    folder = scripted.service.folder
    scripted.service.results(batches[1])
    run = assay("report", folder / "results.jsonl", "--format", "html")
    (folder / "report.html").write_text(run.stdout)
    browser.open((folder / "report.html").as_uri(), "5 matches")
    browser.click(MARKUP, ".kernel a")
    browser.sees("holds no source")
    assert_only_text(browser)


def test_the_browser_itself_refuses_markup(scripted, browser):
    browser.open(scripted.site, "Overview")
    attempt = "try { document.body.innerHTML = '<b>'; } catch (error) { return error.message; }"
    assert "TrustedHTML" in browser.run(attempt)
    assert browser.complaints()


@pytest.mark.parametrize("source", ["x\n" * 500_000, "'\\" * 500_000], ids=["lines", "one line"])
def test_a_huge_source_is_cut_short_and_says_so(scripted, browser, source):
    batch = scripted.batch({"k": evidence()}, source=source)
    browser.open(scripted.url("kernel", batch=batch, id="k"), "cut short")
    assert source.startswith(browser.texts(".source")[0][:-1])
