import pytest

from browser import Browser, start_chromium
from scripted import Scripted


@pytest.fixture(scope="session")
def chromium():
    driver = start_chromium()
    yield driver
    driver.quit()


@pytest.fixture
def browser(chromium):
    """Any error in a script, or breach of the content policy, fails the test."""
    browser = Browser(chromium)
    yield browser
    chromium.get("about:blank")
    chromium.execute_cdp_cmd("Network.clearBrowserCookies", {})
    assert browser.complaints() == []


@pytest.fixture
def scripted(unstarted):
    unstarted.lease = 600
    unstarted.start_coordinator()
    with Scripted(unstarted) as scripted:
        yield scripted
