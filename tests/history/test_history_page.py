"""The history on the status page, in headless Chromium."""

import contextlib
import http.server
import threading

import pytest

from helpers.browser import Page, start_browser
from helpers.harness import gpu_id, small_gpu, wait_for
from helpers.history import edit_history

pytestmark = pytest.mark.long

FOREIGN = "did not come from gpuvetd"


@pytest.fixture(scope="module")
def browser():
    with start_browser() as started:
        yield started


@pytest.fixture
def page(browser, node):
    node.only_probes("launch")
    node.settings["probes.interval"] = "1d"
    yield Page(browser)
    browser.get("about:blank")


def pause_and_resume(node, times):
    for _ in range(times):
        node.control("pause")
        node.control("resume")


def test_a_fatal_event_stays_in_view_after_routine_events_and_warnings(node, page):
    node.write(small_gpu(telemetry={"xid": 79}))
    node.start().wait_for_state("failed")
    pause_and_resume(node, 4)
    edit_history(node, """
        WITH RECURSIVE times(n) AS (SELECT 1 UNION SELECT n + 1 FROM times WHERE n < 12)
        INSERT INTO findings SELECT gpu, at + n, 0, json_set(entry, '$.kind', 'hot',
            '$.state', 'degraded') FROM findings, times""")
    page.open(node)
    page.wait_for(".more", "more events")
    assert sorted(page.texts(".past .failed strong")) == ["Fatal event", "Xid 79"]
    assert page.texts(".past .degraded strong") == ["Hot"] * 5


def test_a_new_card_says_why_the_old_one_left(node, page):
    node.write(small_gpu("drop_launch", uuid="GPU-broken"), small_gpu(uuid="GPU-good"))
    node.start().wait_for_state("failed", gpu=0)
    node.wait_for_state("healthy", gpu=1)
    node.write(small_gpu(uuid="GPU-a"), small_gpu(uuid="GPU-b"))
    node.control("run")
    node.wait_for_state("healthy")
    pause_and_resume(node, 4)
    page.open(node)
    why = "GPU-broken left with wrong_result (launch gave a wrong result"
    assert "No finding" not in page.wait_for(f'[id="{gpu_id(0)}"]', why)
    page.click(f'[id="{gpu_id(1)}"] .more')
    text = page.wait_for(f'[id="{gpu_id(1)}"]', "GPU-good left with no finding")
    assert "No finding is in its history" in text
    for command in ["history"], ["report", "--gpu", "GPU-a"]:
        assert why in " ".join(node.cli(*command).stdout.split())


def test_show_more_keeps_the_keyboards_focus(node, page):
    node.start().wait_for_state("healthy")
    pause_and_resume(node, 4)
    page.open(node)
    page.wait_for(".more", "Show 4 more events")
    page.evaluate("document.querySelector('.more').focus()")
    page.press("ENTER")
    assert (page.text(":focus"), len(page.texts(".past li"))) == ("Show fewer", 9)
    node.control("fail", all=True, reason="NaNs")
    page.wait_for(".past .failed", "NaNs")
    assert page.text(":focus") == "Show fewer"
    page.press("ENTER")
    assert page.text(":focus") == "Show 5 more events"


def test_a_closed_card_shows_its_own_last_failure_beside_the_nodes(node, page):
    node.start().wait_for_state("healthy")
    node.control("fail", all=True, reason="NaNs")
    node.control("clear", all=True, force=True)
    node.write(small_gpu(), sxid=20034)
    node.control("run")
    node.wait_for_state("failed")
    node.write(small_gpu())
    node.control("clear", all=True, force=True)
    node.wait_for_state("healthy")
    page.open(node)
    page.wait_for(".past", "Fatal event of the node")
    page.click("h2 button")
    assert [line.split(",")[0] for line in page.texts(".once")] == [
        "Reported", "Fatal event of the node"]


@contextlib.contextmanager
def proxy(node, history):
    """Forwards to the node. While `history` holds (status, body), that answers for the history."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            reply = node.get(self.path)
            status, body = reply.status, reply.text
            if history and self.path.startswith("/api/v1/history"):
                status, body = history
            if status is None:
                return  # closes the connection
            self.send_response(status)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("status, body, words", [
    (502, "<html><h1>Bad Gateway</h1></html>", f"(HTTP 502) {FOREIGN}"),
    (504, '{"message": "upstream timed out"}', f"(HTTP 504) {FOREIGN}"),
    (200, "<html>Please log in</html>", f"(HTTP 200) {FOREIGN}"),
    (200, "{}", f"(HTTP 200) {FOREIGN}"),
    (None, "", "The connection to gpuvetd failed."),
])
def test_a_proxys_error_for_the_history_is_explained_in_our_words(node, page, status, body, words):
    node.start().wait_for_state("healthy")
    history = [status, body]
    with proxy(node, history) as url:
        page.browser.get(url)
        page.wait_for(".notice")
        assert words in page.text(".notice") and page.text("h1").strip() == "Healthy"
        history.clear()
        wait_for(lambda: page.texts(".past li") and not page.texts(".notice"), "the history")
