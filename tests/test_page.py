"""The status page, in headless Chromium."""

import os
import shutil
import signal

import pytest

from harness import gpu_id, small_gpu, wait_for

pytestmark = pytest.mark.long

MARKUP = "<img src=x onerror=alert(1)><b>GPU</b>"


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, node, width=1280):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})
        self.browser.get(node.url)
        wait_for(lambda: self.texts("h1"), "the verdict")

    def evaluate(self, expression, *arguments):
        return self.browser.execute_script(f"return {expression}", *arguments)

    def texts(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map(e => e.textContent)",
                             selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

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


@pytest.fixture
def page():
    with start_browser() as browser:
        yield Page(browser)


def card(position):
    return f'[id="{gpu_id(position)}"]'


def test_a_fault_appears_on_its_unit_without_a_reload(node, page):
    node.only_probes("launch", "shuffle")
    node.write(small_gpu(model=MARKUP), small_gpu(units=3))
    node.start().wait_for_state("healthy")
    page.open(node)
    assert page.text("h1").strip() == "Healthy"
    assert page.texts(f"{card(1)} .unit.covered") == ["0", "1", "2"]
    page.evaluate("window.sameDocument = true")

    fault = {"kind": "shuffle_bit", "unit": 2, "lane": 5, "bit": 7}
    node.write(small_gpu(model=MARKUP), small_gpu(fault, units=3))
    node.control("run")
    wait_for(lambda: page.text("h1") == "Failed wrong result", "the page to change")
    assert page.evaluate("window.sameDocument")
    assert page.texts(".unit.wrong") == page.texts(f"{card(1)} .unit.wrong") == ["2"]
    assert gpu_id(1) in page.texts(".card h2")[0]
    assert "shuffle" in page.text(f"{card(1)} tr.failed")
    wait_for(lambda: page.texts(f"{card(1)} .strip .failed"), "the strip of states")
    wait_for(lambda: page.texts(f"{card(1)} .plot .bad"), "the failed round in the plot")

    page.click(".replay button")
    assert page.text(".replay button") == "Copied"
    assert page.evaluate("getSelection().toString()").strip() == node.gpu(1)["evidence"]["replay"]

    node.control("pause", reason=MARKUP)
    wait_for(lambda: MARKUP in page.text(".notice"), "the pause")
    assert page.text(f"{card(0)} .model") == MARKUP and page.texts("main b") == []
    assert page.console() == []


def test_it_says_when_the_daemon_is_silent_and_recovers(node, page):
    node.only_probes("launch")
    node.start().wait_for_state("healthy")
    page.open(node)
    assert page.text("#offline") == ""
    node.process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: "not answering" in page.text("#offline"), "the warning")
        assert page.texts("main.stale") and page.browser.title.startswith("no answer")
    finally:
        node.process.send_signal(signal.SIGCONT)
    wait_for(lambda: page.text("#offline") == "", "the warning to go")


def test_64_gpus_fit_a_phone(node, page):
    node.only_probes("launch")
    gpus = [small_gpu(model="M" * 100) for _ in range(64)]
    gpus[40] = small_gpu("drop_launch")
    gpus[50] = small_gpu(busy=True)
    node.write(*gpus)
    node.start().wait_for_state("failed")
    page.open(node, width=360)
    wait_for(lambda: "62 healthy" in page.text(".census"), "every round")
    assert len(page.texts(".card")) == 64 and gpu_id(40) in page.text(".card.open h2")

    page.click(f'nav [data-open="{gpu_id(50)}"]')
    assert "No round since" in page.text(f"{card(50)}.open")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.console() == []
