"""Headless Chromium on a node's status page."""

import os
import shutil

from helpers.harness import gpu_id, wait_for


def card(position):
    """The selector of a simulated GPU's card."""
    return f'[id="{gpu_id(position)}"]'


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, node, width=1280, fragment=""):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})
        self.browser.get(node.url + fragment)
        wait_for(lambda: self.texts("h1"), "the verdict")

    def evaluate(self, expression, *arguments):
        return self.browser.execute_script(f"return {expression}", *arguments)

    def texts(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])]"
                             ".map(e => e.textContent.replaceAll('\\u00a0', ' '))", selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def wait_for(self, selector, words=""):
        """Returns the text of `selector`, once it is there and has those words."""
        return wait_for(lambda: words in (text := self.text(selector)) and text,
                        f'"{words}" in {selector}')

    def press(self, *keys):
        from selenium.webdriver import ActionChains, Keys
        ActionChains(self.browser).send_keys(*(getattr(Keys, key) for key in keys)).perform()

    def click(self, selector):
        self.browser.find_element("css selector", selector).click()

    def console(self):
        return [entry["message"] for entry in self.browser.get_log("browser")]


def start_browser():
    # Imported here, since only the long tests' packages include it.
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
             "disable-background-networking", "disable-component-update", "no-proxy-server",
             "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for flag in flags + (["no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
