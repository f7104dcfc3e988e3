"""The status page, in headless Chromium."""

import re
import shlex
import signal

import pytest

from helpers.browser import card
from helpers.harness import all_probes, gpu_id, small_gpu, wait_for
from helpers.history import edit_history

pytestmark = pytest.mark.long

MARKUP = "<img src=x onerror=alert(1)><b>GPU</b>"


@pytest.fixture
def node(node):
    node.only_probes("launch")
    node.settings["probes.interval"] = "1d"
    return node


def age_history(node, seconds):
    """Moves all that a stopped daemon has in its history that far back."""
    for table in "rounds", "events", "findings", "driver_events", "changes", "counts":
        edit_history(node, f"UPDATE {table} SET at = at - {seconds * 10**6}")
    edit_history(node, f"""UPDATE findings SET entry = json_set(entry, '$.since', strftime(
        '%Y-%m-%dT%H:%M:%SZ', json_extract(entry, '$.since'), '-{seconds} seconds'))""")


def stretches(page, state):
    """Where the lines of that state start and end on the longest strip, in percent."""
    return page.evaluate("""[...document.querySelector('.strip > svg:last-of-type').children]
        .filter(line => line.classList.contains(arguments[0]))
        .map(line => ['x1', 'x2'].map(end => parseFloat(line.getAttribute(end))))""", state)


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


def test_a_short_failure_of_26_hours_ago_is_listed_in_words(node, page):
    node.start().wait_for_state("healthy")
    node.write(small_gpu("drop_launch"))
    node.control("run")
    node.write(small_gpu(telemetry={"xid": 13}))
    node.control("clear", all=True, reason=MARKUP)
    node.wait_for_state("healthy")
    for _ in range(4):
        node.control("pause")
        node.control("resume")
    node.stop()
    age_history(node, 26 * 3600)
    node.start().wait_for_state("healthy")

    page.open(node)
    told = page.wait_for(".past .failed", "Wrong result launch gave a wrong result")
    assert "26 h ago" in told and "it was cleared" in told
    [(left, right)] = stretches(page, "failed")
    assert right - left >= 0.79
    assert page.texts(".strip > svg:last-of-type line:last-child")[0].startswith("failed")
    page.click(".more")
    assert f"Cleared {MARKUP}" in page.text(".past") and "Xid 13" in page.text(".past")
    page.click("h2 button")
    assert page.text(".once") == "Wrong result, 26 h ago"
    assert page.texts("main b") == page.console() == []


def test_after_a_restart_what_was_not_kept_is_not_known(node, page):
    node.write(small_gpu(units=3), small_gpu(units=3))
    node.start().wait_for_state("healthy")
    node.write(small_gpu(units=3), small_gpu("drop_launch", units=3))
    node.control("run", gpus=["1"])
    # An idle GPU's round is stored only at an orderly stop.
    node.stop(signal.SIGKILL)
    node.write(small_gpu(units=3, busy=True), small_gpu("drop_launch", units=3))
    node.start().wait_for_state("failed")

    page.open(node)
    for position in 0, 1:
        tally = page.text(f"{card(position)} .tally")
        assert "The GPU last passed" in tally and "not known" in tally and "0 of 1" not in tally
        assert "3 not known" in page.text(f"{card(position)} .legend")
    assert "launch did not pass" in tally and "not covered" not in page.text("main")


@pytest.mark.parametrize("why", ["gpuvetd was down", "paused"])
def test_three_minutes_unwatched_are_a_gap(node, page, why):
    node.start().wait_for_state("healthy")
    if why == "paused":
        node.control("pause")
    node.get("/api/v1/history")
    node.stop(signal.SIGKILL)
    age_history(node, 180)
    node.start().control("resume")
    node.wait_for_state("healthy")

    page.open(node)
    page.wait_for(".strip .gap", f"not watched ({why}) for 3 min")
    assert any(left < 20 and right > 80 for left, right in stretches(page, "gap"))
    assert not any(left < 80 and right > 20 for left, right in stretches(page, "healthy"))


def test_it_says_which_probes_are_off_and_how_much_was_checked(node, page):
    off = all_probes()[-3:]
    node.settings["probes.disable"] = ",".join(off)
    node.write(small_gpu(telemetry={"power_watts": 310, "power_limit_watts": 700, "links_up": 17,
                                    "links_expected": 18, "clock_hertz": 1.98e9}))
    node.start().wait_for_state("degraded", gpu=0)
    page.open(node)
    assert page.text(".tally").endswith("3 are off") and ", ".join(off) in page.text(".off")
    assert page.texts(".gauges dd") == ["310 W of 700 W", "1.98 GHz", "17 of 18"]
    assert "Link down 17 of its 18 links" in page.text(".findings")
    checked = sum(probe["results_checked"] for probe in node.gpu()["round"]["probes"])
    assert page.evaluate("document.querySelector('.checked').title") == f"{checked:,} results"


def test_another_card_and_a_missing_one_are_told_apart(node, page):
    node.write(small_gpu("drop_launch", uuid="GPU-old"), small_gpu())
    node.start().wait_for_state("failed", gpu=0)
    node.wait_for_state("healthy", gpu=1)
    node.write(small_gpu(uuid="GPU-new"), small_gpu(absent=True))
    node.control("run")
    node.wait_for_state("healthy", gpu=0)
    node.wait_for_state("failed", "missing", gpu=1)

    page.open(node)
    told = page.wait_for(f"{card(0)} .past", "GPU-new took the slot of GPU-old")
    page.wait_for(f"{card(0)} .plot")
    assert "Wrong result" not in told and "another card" in page.text(f"{card(0)} .legend")
    assert page.texts(f"{card(0)} :is(.failed, .bad)") == []
    assert page.texts(f"{card(1)} :is(.icon.healthy, .covered)") == []
    assert "cannot be probed now" in page.text(f"{card(1)} .tally")


@pytest.mark.parametrize("place", ["#verdict", card(1)])
def test_the_command_that_it_advises_works_as_shown(node, page, place):
    node.write(small_gpu(), small_gpu(telemetry={"ecc_uncorrected": 1}))
    node.start().wait_for_state("failed")
    node.control("pause")
    page.open(node)
    program, *arguments = shlex.split(page.texts(f"{place} .advice code")[0])
    assert (program, arguments[0], node.cli(*arguments).returncode) == ("gpuvet", "clear", 0)
    page.wait_for(f"{card(1)} .reason", "Needs a retest: ")

    page.wait_for(f"{place} .advice code", "--force")
    program, *arguments = shlex.split(page.texts(f"{place} .advice code")[-1])
    node.cli(*arguments).check_returncode()
    assert not node.gpu(1)["owes_round"]


def test_a_wrong_result_that_does_not_come_back_asks_for_a_burn(node, page):
    node.only_probes("shuffle")
    node.replace_program("gpuvet-worker-sim", f"""
        "$REAL" "$@"; sed -i s/shuffle_bit/link_bit/ {node.file}""")
    node.write(small_gpu("shuffle_bit"))
    node.start().wait_for_state("degraded", "intermittent")
    page.open(node)
    assert page.texts(".advice code") == [f"gpuvet burn --gpu {gpu_id(0)}"] * 2


def test_a_flood_is_one_item_and_an_interrupted_round_is_no_failure(node, page):
    node.write(small_gpu(telemetry={"xid": 13}))
    node.start().wait_for_state("healthy")
    node.control("run")
    node.stop()
    edit_history(node, """
        UPDATE rounds SET outcome = 'interrupted' WHERE at = (SELECT min(at) FROM rounds);
        WITH RECURSIVE times(n) AS (SELECT 1 UNION SELECT n + 1 FROM times WHERE n < 1499)
        INSERT INTO driver_events SELECT gpu, at - n, tie, entry, name FROM driver_events, times""")
    page.open(node.start())
    assert page.wait_for(".past", "the latest of 1,500 in").count("Xid 13") == 1
    page.wait_for(".plot")
    assert page.texts(".plot .bad") == []


def test_64_gpus_by_keyboard_by_link_and_on_a_phone(node, page):
    gpus = [small_gpu(model="M" * 100) for _ in range(64)]
    gpus[45] = small_gpu("drop_launch", telemetry={"power_watts": 310, "power_limit_watts": 700})
    gpus[50] = small_gpu(busy=True)
    node.write(*gpus)
    node.start().wait_for_state("failed")
    page.open(node, width=320)
    page.wait_for(".census", "62 healthy")
    assert len(page.texts(".card")) == 64 and gpu_id(45) in page.text(".card.open h2")

    page.press("TAB")
    assert page.text(":focus") == "45"
    assert page.evaluate("getComputedStyle(document.activeElement).outlineWidth") == "3px"
    assert page.evaluate("getComputedStyle(document.querySelector('nav a')).outlineStyle") == "none"
    page.press("DOWN", "LEFT", "LEFT", "LEFT", "ENTER")
    assert "No pass is on record" in page.wait_for(f"{card(50)}.open")
    assert gpu_id(50) in page.text(":focus")
    page.wait_for(f"{card(45)} .plot")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert page.evaluate("""[...document.querySelectorAll('.card.open, #verdict')]
                            .every(box => box.scrollWidth <= box.clientWidth)""")

    page.browser.get("about:blank")
    page.open(node, fragment=f"/#{gpu_id(60)}")
    page.wait_for(f"{card(60)}.open")
    top = f"document.querySelector('{card(60)}').getBoundingClientRect().top"
    wait_for(lambda: 0 <= page.evaluate(top) < 900, "the card to be in sight")
    assert page.console() == []


def test_a_card_that_was_closed_opens_when_it_fails(node, page):
    node.start().wait_for_state("healthy")
    page.open(node)
    page.click("h2 button")
    assert page.texts(".card.open") == []
    node.control("fail", all=True, reason="NaNs in job 7")
    page.wait_for(".card.open .findings", "Reported NaNs in job 7")
    assert "Keep it in service" not in page.text("main")


def test_a_switchs_failure_is_shown_as_the_nodes(node, page):
    node.write(small_gpu(), sxid=20034)
    page.open(node.start())
    page.wait_for(".past", "Fatal event of the node the driver logged sxid 20034")


def test_it_says_that_the_history_cannot_be_read(node, page):
    node.state_dir.mkdir()
    edit_history(node, "PRAGMA user_version = 99")
    node.start().wait_for_state("healthy")
    page.open(node)
    told = page.wait_for(".card", "the history cannot be read")
    assert "No quick round" not in told and "No finding" not in told
    assert "newer gpuvet" in page.text(".notice")


def test_each_time_names_its_zone(node, page):
    node.start().wait_for_state("healthy")
    node.control("pause", seconds=3600)
    page.browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    page.open(node)
    page.wait_for(".past", "Paused")
    text = page.text("main")
    times = re.findall(r"(?<![\d:])\d\d:\d\d:\d\d(?![.:])(.{6})", text)
    assert len(times) >= 4 and set(times) == {" GMT+9"}
