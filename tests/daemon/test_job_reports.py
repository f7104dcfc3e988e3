"""The socket on which jobs report their own checks, and what their reports do to a GPU."""

import array
import contextlib
import json
import os
import re
import signal
import socket
import sqlite3
import stat
import time

import pytest

from helpers.harness import gpu_id, kinds, small_gpu, wait_for
from helpers.job_reports import EVIDENCE, WRONG, report, send, send_bytes, socket_of

ME = os.getuid()


def settled(node):
    """The status once every report has been read, which the daemon does before any command."""
    return node.control("release", owner="nobody").json()


def refused(node):
    return {cause: count for cause, count in settled(node)["job_reports_refused_total"].items()
            if count}


def seeds(node):
    rounds = node.request("GET", f"/api/v1/history?gpu={gpu_id(0)}").json()["rounds"]
    return [(each["seed"], each["outcome"]) for each in reversed(rounds) if each["seed"]]


def metric(node, name):
    return float(re.search(rf"^gpuvet_{re.escape(name)}\S* (\S+)$", node.get("/metrics").text,
                           re.M)[1])


@pytest.fixture(autouse=True)
def one_probe(node):
    node.only_probes("shuffle")
    node.settings["probes.interval"] = "1d"


def test_a_pass_renews_last_checked_and_changes_no_state(node):
    node.write(small_gpu(busy=True, units=2), small_gpu(busy=True))
    node.start().wait_for_state("untested", "busy")
    send(node, result="partial", checks=2)
    send(node, units=1)
    send(node, partition_unknown=True)
    gpu = settled(node)["gpus"][0]
    assert (gpu["last_checked"], gpu["job_checks"]["total"]) == (None, 4)
    assert metric(node, "gpu_last_checked_timestamp_seconds") == 0

    send(node, units=2, checks=3, a_later_key=1)
    gpu, other = settled(node)["gpus"]
    assert (gpu["state"], gpu["last_pass"], other["last_checked"]) == ("untested", None, None)
    assert gpu["last_checked"] and gpu["job_checks"] == {
        "total": 7, "last_pass": gpu["last_checked"], "user": ME, "replay_due": False}
    assert abs(metric(node, "gpu_last_checked_timestamp_seconds") - time.time()) < 120
    assert metric(node, "gpu_job_checks_total") == 7
    assert "passed a job's own check" in node.cli("status").stdout
    assert node.restart().gpu()["last_checked"] == gpu["last_checked"]


def test_a_pass_is_no_retest(node):
    gpu = node.start().wait_for_state("healthy", gpu=0)
    assert gpu["last_checked"] == gpu["last_pass"]
    node.control("hold", owner="job")
    node.control("fail", all=True, reason="NaNs")
    node.control("clear", all=True)
    send(node)
    [gpu] = settled(node)["gpus"]
    assert (gpu["state"], gpu["owes_round"], gpu["job_checks"]["total"]) == ("failed", True, 1)


def test_a_wrong_result_degrades_and_the_latest_is_replayed_at_the_release(node):
    node.start().wait_for_state("healthy")
    node.control("hold", owner="first")
    send(node, **{**WRONG, "seed": 1})
    node.control("hold", owner="second")
    node.control("release", owner="first")
    send(node, **WRONG)
    send(node)
    settled(node)
    gpu = node.restart().wait_for_state("degraded", "job_wrong_result", gpu=0)
    [finding] = gpu["findings"]
    assert gpu["message"] == (
        f"a job of user {ME} reported a wrong result in shuffle (unit 0, lane 5) (during second)")
    assert finding["evidence"].items() >= {**EVIDENCE, "seed": 4711, "user": ME}.items()
    assert finding["ends_at"] and gpu["evidence"] == finding["evidence"]
    assert (gpu["strikes"], gpu["job_checks"]["replay_due"]) == (0, True)
    assert 'gpuvet_gpu_hold{gpu_address="0000:01:00.0",owner="second"} 1' in node.get(
        "/metrics").text

    node.control("release", owner="second")
    wait_for(lambda: "a replay of its seed passed" in node.gpu()["message"], "the replay")
    [gpu] = node.control("run").json()["gpus"]
    assert [seed for seed, _ in seeds(node) if seed in (1, 4711)] == [4711]
    assert gpu["state"] == "degraded" and "burn" in gpu["advice"][1]["command"]
    node.control("clear", all=True)
    assert node.wait_for_state("healthy", gpu=0)["evidence"] is None


def test_a_replay_that_fails_counts_as_usual(node):
    node.start().wait_for_state("healthy")
    node.write(small_gpu("shuffle_bit"))
    send(node, **WRONG)
    gpu = node.wait_for_state("failed", "wrong_result", gpu=0)
    assert seeds(node)[1:] == [(4711, "fail")] * 2
    assert "user" not in gpu["evidence"]


def test_a_site_can_fail_on_the_report_and_the_retest_has_its_seed(node):
    node.settings["health.fail_on"] = "job_wrong_result"
    node.start().wait_for_state("healthy")
    send(node, **WRONG)
    wait_for(lambda: "replay of its seed passed" in node.gpu()["message"], "the replay")
    assert node.gpu()["state"] == "failed"
    node.control("clear", all=True)
    node.wait_for_state("healthy")
    assert [seed for seed, _ in seeds(node)].count(4711) == 2


def test_another_users_report_is_refused_but_a_new_jobs_is_not(node):
    node.write(small_gpu(busy=True, user=ME + 1), small_gpu(busy=True, user=ME + 1),
               small_gpu(busy=True, user=ME + 1), small_gpu(busy=True, user=ME))
    node.start().wait_for_state("untested")
    # Since that inspection, our job has started on the second GPU, and come and gone on the third.
    node.write(small_gpu(busy=True, user=ME + 1), small_gpu(busy=True, user=ME), small_gpu(),
               small_gpu(busy=True, user=ME))
    for gpu in range(4):
        send(node, gpu, checks=2)
        send(node, gpu, **WRONG)
    wait_for(lambda: node.status()["job_reports_refused_total"]["other_user"] == 2, "refusals")
    assert [(kinds(gpu), gpu["job_checks"]["total"]) for gpu in settled(node)["gpus"]] == [
        ([], 0), *[(["job_wrong_result"], 3)] * 3]
    assert f"refused a job's report from user {ME}: other_user" in node.log()


def story(node, owner):
    [hold] = json.loads(node.cli("history", "--owner", owner, "--json").stdout)["holds"]
    return hold["job_checks"]


def test_each_job_has_its_own_checks_in_its_story_and_one_row_of_the_history(node):
    node.start().wait_for_state("healthy")
    send(node, checks=500)
    node.control("hold", owner="first")
    for total in range(1, 6):
        send(node, checks=2)
        assert story(node, "first")["total"] == 2 * total
    send(node, **WRONG)
    send(node, result="partial")
    node.control("release", owner="first")
    node.control("hold", owner="second")
    send(node, **{**WRONG, "seed": 2})
    send(node, result="partial", checks=7)
    assert node.stop() == 0

    first, second = story(node, "first"), story(node, "second")
    assert (first["total"], first["wrong"], first["users"]) == (12, 1, [ME]) and first["last_pass"]
    assert first["evidence"] == {**EVIDENCE, "probe": "shuffle", "seed": 4711}
    assert (second["total"], second["last_pass"], second["evidence"]["seed"]) == (8, None, 2)
    text = " ".join(node.cli("history", "--owner", "first").stdout.split())
    assert f"Checks 12 by user {ME}, 1 wrong; the last pass" in text and "returned 0x3" in text
    with contextlib.closing(sqlite3.connect(node.state_dir / "history.db")) as history:
        assert history.execute("SELECT count(*) FROM job_checks").fetchone() == (3,)


def test_the_hook_hears_once_of_each_job_with_a_wrong_result(node):
    hook, heard = node.folder / "hook", node.folder / "heard"
    hook.write_text(f"#!/bin/sh\ncat >>{heard}\n")
    hook.chmod(0o755)
    heard.touch()
    node.settings["daemon.on_change"] = hook
    node.start().wait_for_state("healthy")
    for owner in "first", "second":
        node.control("hold", owner=owner)
        for _ in range(2):
            send(node, **WRONG)
            settled(node)
        node.control("release", owner=owner)
    node.control("clear", all=True)
    wait_for(lambda: '"closed"' in heard.read_text(), "the hook")
    assert [(change["event"], change["holds"])
            for change in map(json.loads, heard.read_text().splitlines())] == [
        ("opened", ["first"]), ("opened", ["second"]), ("closed", [])]


def test_a_report_that_waits_past_the_release_stays_in_its_jobs_story(node):
    gate = node.folder / "gate"
    node.replace_program("gpuvet-inspector",
                         f'while [ -e {gate} ]; do sleep 0.05; done; exec "$REAL" "$1"')
    node.write(small_gpu(busy=True, user=ME + 1))
    node.start().wait_for_state("untested")
    gate.touch()
    node.write(small_gpu(busy=True, user=ME))
    node.control("hold", owner="short")
    send(node, **WRONG)
    node.control("release", owner="short")
    node.control("hold", owner="next")
    gate.unlink()
    node.wait_for_state("degraded")
    send(node, checks=5)
    assert [story(node, owner)["total"] for owner in ("short", "next")] == [1, 5]


def test_a_gpu_is_found_by_its_uuid_and_a_card_by_its_address(node):
    node.write(small_gpu(busy=True, uuid="A"), small_gpu(busy=True, uuid="B"),
               small_gpu(busy=True, uuid="B", card=1), small_gpu(busy=True, uuid="C"))
    node.settings["gpus.exclude"] = gpu_id(3)
    node.start().wait_for_state("untested")
    send(node, 9, uuid="A")
    send(node, 2, uuid="B", checks=10)
    send(node, 1, uuid="B", partition_unknown=True, checks=100, **WRONG)
    for stranger in report(0, uuid="Z"), report(9), report(3):
        send_bytes(node, stranger)
    assert [(gpu["job_checks"]["total"], gpu["state"]) for gpu in settled(node)["gpus"]] == [
        (1, "untested"), (100, "degraded"), (110, "degraded")]
    assert refused(node) == {"unknown_gpu": 3}


def test_what_is_no_report_is_refused_and_reaches_no_command(node):
    node.start().wait_for_state("healthy")
    body = json.dumps({"all": True, "reason": "x"})
    malformed = [
        b"", b"\xff", b"[]", report()[:-1], report() * 2, b"[" * 2000, report(checks=0),
        report(checks=2 ** 40), report(result="fail"), report(result="wrong"),
        report(**{**WRONG, "seed": 2 ** 53}), body.encode(),
        f"POST /api/v1/fail HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode(),
    ]
    send_bytes(node, *malformed, report(**WRONG).ljust(2049), report(**WRONG).ljust(100_000),
               report(command="pause").ljust(2048))
    assert refused(node) == {"malformed": len(malformed), "too_large": 2}
    status = node.status()
    assert (status["state"], status["paused"]) == ("healthy", None)
    assert status["gpus"][0]["job_checks"]["total"] == 1
    assert node.log().count("refused a job's report") == 2


def test_a_descriptor_that_is_sent_along_is_closed(node):
    node.start().wait_for_state("healthy")
    reader, writer = os.pipe2(os.O_NONBLOCK)
    send_bytes(node, report(),
               ancillary=[(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [writer]))])
    os.close(writer)
    assert settled(node)["gpus"][0]["job_checks"]["total"] == 1
    assert os.read(reader, 1) == b""
    os.close(reader)


def test_a_flood_of_passes_is_limited_and_leaves_room_for_a_wrong_result(node):
    node.write(small_gpu(busy=True), small_gpu(busy=True))
    node.start().wait_for_state("untested")
    began = time.monotonic()
    send_bytes(node, *[report()] * 2000, report(**WRONG), report(1))
    first, second = settled(node)["gpus"]
    accepted = first["job_checks"]["total"] - 1
    assert 32 <= accepted <= 33 + time.monotonic() - began
    assert refused(node) == {"too_frequent": 2000 - accepted}
    assert (first["reason"], second["job_checks"]["total"]) == ("job_wrong_result", 1)


def test_its_text_stays_text(node):
    node.write(small_gpu(busy=True))
    node.start().wait_for_state("untested")
    text = "$(id)\n\x1b[2J'\""
    send(node, **{**WRONG, "probe": text, "evidence": {"case": text, "place": text}})
    [gpu] = settled(node)["gpus"]
    assert "$(id)" not in gpu["message"] + gpu["evidence"]["replay"] + node.log()
    assert gpu["evidence"]["case"] == "$(id)  [2J'\""
    assert "\x1b" not in node.cli("status").stdout


def test_the_socket_follows_its_setting_and_its_folder_stays(node):
    node.start()
    path, folder = socket_of(node), socket_of(node).parent.stat().st_ino
    assert stat.S_IMODE(path.stat().st_mode) == 0o666
    node.stop(signal.SIGKILL)
    node.start()
    send(node)
    wait_for(lambda: node.gpu().get("job_checks", {}).get("total"), "the report")

    node.settings["daemon.job_reports"] = "off"
    node.reload()
    assert not path.exists()
    path.write_text("someone's file")
    node.settings["daemon.job_reports"] = "yes"
    node.reload()
    assert "cannot take jobs' reports" in node.status()["problems"][0]
    assert path.read_text() == "someone's file"
    path.unlink()
    node.reload()
    assert node.status()["problems"] == [] and path.is_socket()
    assert node.stop() == 0
    assert not path.exists() and path.parent.stat().st_ino == folder
    assert "use on or off" in node.refusal("daemon.job_reports=perhaps")


@pytest.mark.parametrize("probe, outcome", [
    ("shuffle", "a replay of its seed passed"), ("atomics", "that probe is in probes.disable"),
    ("of_a_later_release", "that probe did not run"),
])
def test_a_replay_passes_only_if_the_jobs_probe_did(node, probe, outcome):
    node.start().wait_for_state("healthy")
    send(node, **{**WRONG, "probe": probe})
    wait_for(lambda: (4711, "pass") in seeds(node), "the replay")
    gpu = node.gpu()
    assert gpu["message"].endswith(outcome) and not gpu["job_checks"]["replay_due"]
    assert "The replay did not" not in str(gpu["advice"])
