"""The wall clock only labels: a step of it changes no age, order or pairing, and prunes nothing."""

import os
import time

import pytest

from helpers.harness import ROOT, run
from helpers.stored import pretend_reboot

DAY = 86400
YEAR = 365 * DAY


@pytest.fixture(scope="module")
def mock_clock(tmp_path_factory):
    library = tmp_path_factory.mktemp("clock") / "wall_clock.so"
    run("cc", "-shared", "-fPIC", "-o", library, ROOT / "tests/mocks/wall_clock.c")
    return library


@pytest.fixture
def node(node, mock_clock):
    """A node whose daemon's clock is `set_clock` seconds ahead."""
    node.only_probes("launch")
    node.settings["probes.interval"] = "3650d"
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    node.launcher = ["env", f"LD_PRELOAD={mock_clock}", f"MOCK_CLOCK_FILE={node.folder}/clock",
                     f"ASAN_OPTIONS={sanitizer}"]
    return node


def set_clock(node, seconds):
    (node.folder / "clock.draft").write_text(str(seconds))
    (node.folder / "clock.draft").replace(node.folder / "clock")


def history(node, query=""):
    return node.get(f"/api/v1/history?{query}").json()


def seeds(node, query=""):
    return [entry["seed"] for entry in history(node, query)["rounds"]]


def run_round(node):
    return node.control("run").json()["gpus"][0]["round"]["seed"]


@pytest.mark.parametrize("between", ["nothing", "a restart", "a reboot"])
@pytest.mark.parametrize("step", [YEAR, -YEAR])
def test_one_round_by_a_wrong_clock_deletes_and_reorders_nothing(node, step, between):
    def step_clock_and_run(seconds):
        if between != "nothing":
            node.stop()
        if between == "a reboot":
            pretend_reboot(node)
        set_clock(node, seconds)
        if between != "nothing":
            node.start().wait_for_state("healthy")
        return run_round(node)

    node.start().wait_for_state("healthy")
    ran = [run_round(node), step_clock_and_run(step), step_clock_and_run(0)]
    rounds = [entry for entry in history(node)["rounds"] if entry["seed"] in ran]
    assert [entry["seed"] for entry in rounds] == ran[::-1]
    assert [entry["unix_microseconds"] / 1e6 - time.time() for entry in rounds] == pytest.approx(
        [0, step, 0], abs=600)
    now = int(time.time())
    for middle, expected in (now, [ran[2], ran[0]]), (now + step, [ran[1]]):
        found = seeds(node, f"since={middle - DAY}&until={middle + DAY}")
        assert [seed for seed in found if seed in ran] == expected


@pytest.mark.parametrize("step", [-3600, YEAR])
def test_a_jobs_story_ends_with_its_release_whatever_the_clock_did(node, step):
    node.start().wait_for_state("healthy")
    before = run_round(node)
    node.control("hold", owner="first")
    set_clock(node, step)
    node.control("release", owner="first")
    after = run_round(node)
    node.control("hold", owner="second")
    node.control("fail", all=True, reason="NaNs")
    node.control("release", owner="second")
    set_clock(node, -DAY)
    node.control("clear", all=True, force=True)

    story = history(node, "owner=first")
    [hold] = story["holds"]
    assert hold["until"] and hold["shared_with"] == [] and story["findings"] == []
    assert (hold["round_before"]["seed"], hold["round_after"]["seed"]) == (before, after)
    assert [each["job"] for each in history(node, "owner=second")["findings"]] == ["second"]
    [opened] = [item for item in history(node)["timeline"] if item["event"] == "opened"]
    assert opened["note"].endswith(" s: it was cleared")


@pytest.mark.parametrize("step", [YEAR, -YEAR])
def test_a_pass_keeps_its_age(node, step):
    node.start().wait_for_state("healthy")
    node.control("pause", seconds=3600)
    set_clock(node, step)
    status = node.control("hold", owner="job").json()
    assert status["gpus"][0]["unix_seconds"]["last_pass"] == pytest.approx(
        time.time() + step, abs=600)
    assert status["time"] < status["paused"]["until"]
    assert node.cli("check", "--max-age", "1h", "--timeout", 60).stdout.startswith("healthy")


def test_a_boot_with_a_wrong_clock_ends_no_pause(node):
    node.start()
    node.control("pause", seconds=7 * DAY)
    node.stop()
    pretend_reboot(node)
    set_clock(node, YEAR)
    assert node.start().status()["paused"]
