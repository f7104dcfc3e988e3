"""The advice and the findings on the status page, and the keyboard's focus, in Chromium."""

import shlex

import pytest

from helpers.browser import card
from helpers.harness import gpu_id, small_gpu, wait_for
from helpers.job_reports import WRONG, send

pytestmark = pytest.mark.long


@pytest.fixture
def node(node):
    node.only_probes("launch")
    node.settings["probes.interval"] = "1d"
    return node


def test_the_banner_and_each_card_give_each_gpu_its_own_advice(node, page):
    node.write(small_gpu("crash"), small_gpu("drop_launch"), small_gpu())
    node.start().wait_for_state("failed", "crashed", gpu=0)
    node.wait_for_state("failed", "wrong_result", gpu=1)
    node.control("fail", gpus=["2"], reason="NaNs")
    page.open(node)

    banner = page.texts("#verdict .advice li")
    assert [step[:6] for step in banner if "reset" in step] == ["GPU 0:"]
    assert [step[:6] for step in banner if "gpuvet doctor" in step] == ["GPU 1:"]
    assert [command for command in page.texts("#verdict .advice code") if "clear" in command] == [
        f"gpuvet clear --gpu {gpu_id(at)}" for at in (1, 0, 2)]
    assert page.texts(".card h2 code") == [gpu_id(at) for at in (1, 0, 2)]
    for at in range(3):
        assert page.texts(f"{card(at)} .advice li") == [
            " ".join(filter(None, [step["text"], step["command"]]))
            for step in node.gpu(at)["advice"]]
    assert page.console() == []


def test_the_banner_stays_short_when_every_gpu_has_failed(node, page):
    node.write(*[small_gpu()] * 16)
    node.start().wait_for_state("healthy")
    node.control("fail", all=True, reason="NaNs")
    page.open(node, width=320)
    steps = page.texts("#verdict .advice li")
    assert len(steps) == 8 and steps[0].startswith("16 GPUs:")
    assert "9 more steps" in page.text("#verdict .advice")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_gpu_that_has_cooled_or_been_reset_says_was_and_when_that_ends(node, page):
    def write(celsius, pending):
        node.write(
            small_gpu(telemetry={"temperature_celsius": celsius, "temperature_limit_celsius": 90}),
            small_gpu(telemetry={"remap_pending": pending}))

    write(99, 1)
    page.open(node.start())
    page.wait_for(f"{card(0)} .findings", "is at 99 °C")
    page.wait_for(f"{card(1)} .advice", "reset")
    write(41, 0)
    node.control("clear", gpus=["1"])
    node.control("run")
    assert "ends at" in page.wait_for(f"{card(0)} .findings", "was at 99 °C")
    assert "41 °C" in page.text(f"{card(0)} .gauges")
    page.wait_for(f"{card(1)} .advice", "this ends in about")
    assert "reset" not in page.text(".advice") and page.texts(".advice code") == []


def test_a_retest_that_waits_for_a_pause_is_offered_resume_first(node, page):
    node.start().wait_for_state("healthy")
    node.control("fail", all=True, reason="NaNs")
    node.control("pause")
    node.control("clear", all=True)
    page.open(node)
    for place in "#verdict", card(0):
        assert page.texts(f"{place} .advice code")[0] == "gpuvet resume"
    node.cli(*shlex.split(page.texts(".advice code")[0])[1:]).check_returncode()
    page.wait_for("h1", "Healthy")
    assert page.texts(".advice") == []


def test_a_finding_names_its_job(node, page):
    node.write(small_gpu(), small_gpu())
    node.start().wait_for_state("healthy")
    node.control("hold", owner="<b>slurm-7", gpus=["0"])
    node.control("hold", owner="slurm-8", gpus=["1"])
    node.write(small_gpu(absent=True), small_gpu("drop_launch"))
    node.control("release", owner="slurm-8")
    node.control("run")
    page.open(node)
    page.wait_for(f"{card(0)} .findings", "during <b>slurm-7")
    page.wait_for(f"{card(1)} .findings", "just after slurm-8")
    assert page.texts("main b") == []


def test_a_closed_card_shows_its_own_last_failure_beside_the_nodes(node, page):
    node.write(small_gpu(), small_gpu(), small_gpu())
    node.start().wait_for_state("healthy")
    node.control("fail", gpus=["1"], reason="NaNs")
    node.control("clear", gpus=["1"])
    node.wait_for_state("healthy")
    node.write(small_gpu(), small_gpu(), small_gpu(), sxid=20034)
    node.control("run")
    page.open(node)
    page.wait_for(f"{card(1)} .once", "Fatal event of the node")
    titles = [[line.split(",")[0] for line in page.texts(f"{card(at)} .once")] for at in (0, 1)]
    assert titles == [["Fatal event of the node"], ["Reported", "Fatal event of the node"]]


@pytest.mark.parametrize("focused, failing", [(2, 2), (0, 2), (1, 3)])
def test_the_focus_stays_on_its_card_when_cards_are_reordered(node, page, focused, failing):
    node.write(*[small_gpu()] * 4)
    node.start().wait_for_state("healthy")
    page.open(node)
    page.evaluate(f"(window.held = document.querySelector('{card(focused)} h2 button')).focus()")
    page.evaluate("held.addEventListener('blur', () => window.blurred = true)")
    node.control("fail", gpus=[str(failing)], reason="NaNs")
    wait_for(lambda: page.texts(".card h2 code")[0] == gpu_id(failing), "the failed card to lead")
    node.control("clear", all=True)
    wait_for(lambda: page.texts(".card h2 code") == [gpu_id(at) for at in range(4)], "the order")
    assert page.evaluate("document.activeElement === held && !window.blurred")


def test_the_focus_inside_a_card_survives_new_lines_above_it_and_the_cards_closing(node, page):
    node.write(small_gpu(), small_gpu(), small_gpu("drop_launch"))
    node.start().wait_for_state("failed", gpu=2)
    page.open(node)
    page.evaluate("(window.held = document.querySelector('.replay button')).focus()")
    node.control("fail", gpus=["0"], reason="NaNs")
    node.control("pause")
    page.wait_for(".notice", "Paused")
    assert page.evaluate("document.activeElement === held")

    node.write(small_gpu(), small_gpu(), small_gpu())
    node.control("clear", all=True, force=True)
    wait_for(lambda: not page.texts(f"{card(2)}.open"), "the card to close")
    assert gpu_id(2) in page.text("button:focus")


def test_a_jobs_own_checks_are_shown_and_its_text_stays_text(node, page):
    node.write(small_gpu(busy=True), small_gpu(busy=True))
    node.start().wait_for_state("untested")
    send(node, 0)
    send(node, 1, **{**WRONG, "evidence": {"case": "<b>bold</b>"}})
    node.wait_for_state("degraded")
    page.open(node)
    assert "A job's own check passed" in page.text(f"{card(0)} .tally")
    assert "reported a wrong result in shuffle" in page.text(f"{card(1)} .findings")
    if not page.texts(f"{card(1)} .evidence"):
        page.evaluate(f"document.querySelector('[data-toggle=\"{gpu_id(1)}\"]').click()")
    evidence = page.text(f"{card(1)} .evidence")
    assert "a job of user" in evidence and "<b>bold</b>" in evidence
    assert page.console() == []
