"""Headless Chromium, driven as a reader would."""

import shutil

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By

from harness import wait_for

FLAGS = [
    "--headless=new",
    "--window-size=1360,900",
    # Its own sandbox will not start as root, and it sees only our pages.
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def start_chromium():
    programs = [shutil.which(name) for name in ("chromium", "chromedriver")]
    if not all(programs):
        pytest.skip("needs the packages chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    options.accept_insecure_certs = True
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in FLAGS:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(programs[1]))


class Browser:
    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script

    def open(self, url, expected):
        self.driver.get("about:blank")
        self.driver.get(url)
        self.sees(expected)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(one => one.textContent)"
        return self.run(script, selector)

    def until(self, selector, wanted):
        """Waits until `wanted` holds of the selected elements' texts, or equals them."""
        holds = wanted if callable(wanted) else lambda texts: texts == wanted
        try:
            wait_for(lambda: holds(self.texts(selector)), 60)
        except AssertionError:
            pytest.fail(f"waited for {wanted!r}, and {selector} has {self.texts(selector)}")

    def sees(self, text, selector="main[aria-busy=false]"):
        self.until(selector, lambda texts: any(text in one for one in texts))

    def find(self, selector, text=""):
        self.sees(text, selector)
        at = next(i for i, one in enumerate(self.texts(selector)) if text in one)
        return self.driver.find_elements(By.CSS_SELECTOR, selector)[at]

    def click(self, text, selector="a"):
        try:
            self.find(selector, text).click()
        except StaleElementReferenceException:  # The page was updated in between.
            self.find(selector, text).click()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def focus(self):
        return self.run("return document.activeElement.textContent")

    def complaints(self):
        """A refused request and a coordinator that is away are for the page to handle."""
        logged = self.driver.get_log("browser")
        handled = ("Failed to load resource", "Failed to fetch")
        return [one for one in logged if not any(text in one["message"] for text in handled)]
