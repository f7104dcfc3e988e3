"""What `history` and `report` say of a job, of last night, and of a card that has gone."""

import json
import os
import re
import shlex
import signal
import time

import pytest

from helpers.harness import ROOT, gpu_id, kinds, run, small_gpu, wait_for
from helpers.history import edit_history
from helpers.peers import write_client


@pytest.fixture
def node(node):
    node.only_probes("launch")
    node.settings["probes.interval"] = "1d"
    return node


def text(node, *arguments, **options):
    """A command's output on one line. Also checks that it fits in 80 columns."""
    done = node.cli(*arguments, **options)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(len(line) <= 80 or str(node.folder) in line for line in done.stdout.splitlines())
    return " ".join(done.stdout.split())


def document(node, *arguments):
    return json.loads(node.cli(*arguments, "--json").stdout)


def column(entries, *keys):
    """Those keys of each entry, oldest first."""
    return [entry[keys[0]] if len(keys) == 1 else tuple(entry[key] for key in keys)
            for entry in reversed(entries)]


def printed(when):
    return when.replace("T", " ").rstrip("Z")


def change(node, *gpus, **more):
    """Changes the hardware, and waits until the daemon has looked at it."""
    node.write(*gpus, **more)
    node.control("run")


def slurm(node, hook, job, gpus):
    write_client(node)
    (node.folder / "run").mkdir(exist_ok=True)
    (node.folder / "run/gpu-order").write_text("0\n1\n2\n")
    run(ROOT / "conf/slurm" / hook, check=False, env={
        "PATH": f"{node.folder}:{os.defpath}", "GPUVET_SLURM_DIR": str(node.folder / "run"),
        "SLURM_JOB_ID": str(job), "SLURM_JOB_GPUS": gpus})
    # On a loaded machine a hook gives up before its round has ended.
    wait_for(lambda: not node.workers("worker") and node.status()["state"] != "unknown")


def test_the_second_of_three_jobs_gets_only_its_own_entries(node):
    def hardware(errors, fault=None, **logged):
        node.write(small_gpu(telemetry={"ecc_corrected": 1}),
                   small_gpu(fault, telemetry={"ecc_corrected": errors, **logged}),
                   small_gpu())

    hardware(2)
    node.start().wait_for_state("healthy")
    slurm(node, "prolog", 1, "0,1,2")
    hardware(5, xid=31)
    slurm(node, "epilog", 1, "0,1,2")
    before = [node.gpu(position)["round"]["seed"] for position in (0, 1)]

    slurm(node, "prolog", 2, "0,1")
    hardware(12, "drop_launch", xid=13)
    slurm(node, "epilog", 2, "0,1")
    node.wait_for_state("failed", gpu=1)
    after = [node.gpu(position)["round"]["seed"] for position in (0, 1)]

    hardware(12)
    node.control("clear", gpus=["1"])
    node.wait_for_state("healthy")
    slurm(node, "prolog", 3, "1,2")
    hardware(40, xid=43)
    slurm(node, "epilog", 3, "1,2")
    node.restart().wait_for_state("healthy")

    found = document(node, "history", "--owner", "slurm-2")
    good, bad = sorted(found["holds"], key=lambda hold: hold["gpu"])
    assert [good["gpu"], bad["gpu"]] == [gpu_id(0), gpu_id(1)]
    assert [hold["round_before"]["seed"] for hold in (good, bad)] == before
    assert [hold["round_after"]["seed"] for hold in (good, bad)] == after
    assert good["counts_before"] == good["counts_after"] == {"ecc_corrected": 1}
    assert [bad[key]["ecc_corrected"] for key in ("counts_before", "counts_after")] == [5, 12]
    assert sorted(column(found["rounds"], "gpu", "outcome", "seed")) == sorted([
        (gpu_id(0), "pass", before[0]), (gpu_id(0), "pass", after[0]),
        (gpu_id(1), "pass", before[1]), *[(gpu_id(1), "fail", after[1])] * 2])
    assert column(found["driver_events"], "gpu", "name", "owners") == [
        (gpu_id(1), "xid 13", ["slurm-2"])]
    assert column(found["findings"], "gpu", "event", "kind") == [
        (gpu_id(1), "opened", "wrong_result")]
    commands = [event for event in found["events"] if event["kind"] != "state"]
    assert column(commands, "kind", "message") == [("hold", "slurm-2")] * 2 + [
        ("release", "slurm-2")] * 2
    assert found["changes"] == [] and not found["truncated"]

    shown = text(node, "history", "--owner", 2)
    for words in ["xid 13 (application) during slurm-2", "ecc_corrected went from 5 to 12",
                  "Before pass", "After fail", "no count changed", "opened wrong_result",
                  "1 failed verdict, 1 new finding, 1 driver event, 2 bad rounds"]:
        assert words in shown
    assert not any(other in shown
                   for other in ["slurm-1", "slurm-3", "xid 31", "xid 43", gpu_id(2)])
    assert node.get("/api/v1/history?owner=slurm-2").json()["holds"] == found["holds"]
    assert 'no hold by "4" is on record' in text(node, "history", "--owner", 4)


def test_xids_during_a_held_job_are_shown_with_it_and_skipped_rounds_fold(node):
    node.write(small_gpu(), small_gpu())
    node.start().wait_for_state("healthy")
    node.control("hold", owner="job 7")
    node.settings["probes.interval"] = "100ms"
    node.reload()
    for xid in 13, 31:
        node.write(small_gpu(telemetry={"xid": xid}), small_gpu())
        node.reload()
        wait_for(lambda: f"xid {xid}" in text(node, "history"), "the event")
    node.wait_for_rounds(3, outcome="skipped")

    shown = text(node, "history", "--since", "1h")
    assert all(f"xid {xid} (application) during job 7" in shown for xid in (13, 31))
    assert shown.count(" skipped ") == shown.count("held by job 7") == 2
    assert "it has not been released" in text(node, "history", "--owner", "job 7")


def test_a_jobs_history_names_who_shared_its_gpu_and_counts_jobs_between(node):
    node.start().wait_for_state("healthy")
    node.control("pause")
    for step in "+early -early +long +job +brief -brief -job +b -b +c -c -long +job -job".split():
        node.control("hold" if step[0] == "+" else "release", owner=step[1:])
    node.control("resume")
    node.control("run")

    holds = document(node, "history", "--owner", "job")["holds"]
    assert sorted((sorted(hold["shared_with"]), hold["holds_before"], hold["holds_after"])
                  for hold in holds) == [([], 5, 0), (["brief", "long"], 1, 2)]
    shown = text(node, "history", "--owner", "job")
    assert "Shared with brief, long" in shown and "later, with 2 other jobs between" in shown


def test_rounds_beside_a_job_are_in_its_history(node):
    node.settings["gpus.when_busy"] = "share"
    node.start().wait_for_state("healthy")
    node.control("hold", owner="long")
    seeds = [node.control("run").json()["gpus"][0]["round"]["seed"]]
    node.control("hold", owner="job")
    seeds += [node.control("run").json()["gpus"][0]["round"]["seed"]]
    found = document(node, "history", "--owner", "job")
    assert column(found["rounds"], "seed") == seeds
    assert column(found["holds"], "shared_with", "until") == [(["long"], None)]


@pytest.mark.parametrize("owner", ["a&b=c #1+%41", "é'\"; --", "x\x1b[2Jy", "a,b", " -5 "])
def test_an_owner_with_special_characters_can_be_queried(node, owner):
    node.start().wait_for_state("healthy")
    for name in owner, owner[:-1]:
        node.cli("hold", "--owner", name).check_returncode()
        node.cli("release", "--owner", name).check_returncode()
    shown = text(node, "history", "--owner", owner)
    assert shown.count("Held by") == 1 and "\x1b" not in shown


def test_repeated_entries_are_folded_and_a_truncated_list_is_marked(node):
    node.write(small_gpu(), small_gpu(), small_gpu(telemetry={"xid": 13, "remap_pending": 1}))
    node.start().wait_for_state("degraded")
    node.control("run")
    for owner in "first", "second":
        node.control("hold", owner=owner)
        node.control("run")
        node.control("release", owner=owner)
    edit_history(node, """
        UPDATE events SET at = (SELECT max(at) FROM events), tie = at
        WHERE kind = 'hold';
        WITH RECURSIVE times(n) AS (SELECT 1 UNION SELECT n + 1 FROM times WHERE n < 999)
        INSERT INTO driver_events SELECT gpu, at - n * 1000000, tie, entry, name
        FROM driver_events, times""")

    shown = text(node, "history", "--since", "1h")
    assert "0 failed verdicts, 1 new finding, 1000 driver events, 0 bad rounds" in shown
    assert f"{gpu_id(2)} hold first the GPU was degraded" in shown and "2 GPUs hold first" in shown
    assert shown.count(" skipped 2 since") == shown.count("and earlier for other causes") == 3
    for words in shown, text(node, "report"):
        assert words.count("UTC, xid 13") + words.count("logged xid 13") == 5
        assert "and 995 more, back to 16 min earlier" in words
    assert "left out" not in shown and "any older events are left out" in text(
        node, "history", "--limit", 3)


def test_the_counts_of_a_gpu_that_went_missing_during_a_job_are_unreadable(node):
    node.write(small_gpu(telemetry={"ecc_corrected": 3}), small_gpu())
    node.start().wait_for_state("healthy")
    node.control("hold", owner="job")
    node.write(small_gpu(absent=True), small_gpu())
    node.control("release", owner="job")
    node.wait_for_state("failed", "missing")
    shown = text(node, "history", "--owner", "job")
    for words in "ecc_corrected went from 3 to unreadable", "Errors not known", "opened missing":
        assert words in shown
    assert "ecc_corrected 3 when last read" in text(node, "report")


def test_a_window_is_typed_and_shown_in_the_local_zone(node):
    node.start().wait_for_state("healthy")
    seeds = [node.control("run").json()["gpus"][0]["round"]["seed"] for _ in range(3)]
    node.stop()
    midnight = (int(time.time()) // 86400 - 3) * 86400
    for seed, hour in zip(seeds, (10, 12, 14)):
        at = (midnight + hour * 3600) * 10**6
        edit_history(node, f"UPDATE rounds SET at = {at} WHERE seed = {seed}")
    day = time.strftime("%F", time.gmtime(midnight))
    node.start(env={"TZ": "EET-2"})

    shown = text(node, "history", "--since", f"{day} 2am", "--until", "04:00",
                 env={**os.environ, "TZ": "AKST9"})
    assert f"1 round from {day} 02:00:00 AKST until {day} 04:00:00 AKST" in shown
    assert "TIME (AKST)" in shown and f"{day} 03:00:00" in shown
    found = node.get(f"/api/v1/history?since={day}+13:00&until=16:00").json()
    assert column(found["rounds"], "seed") == seeds[1:]
    assert [found["since"], found["until"]] == [f"{day}T11:00:00Z", f"{day}T14:00:00Z"]
    refused = node.get("/api/v1/history?since=02:00-04:00")
    assert refused.status == 400 and "may be a range" in refused.json()["error"]


def test_the_report_names_hardware_failures_that_came_and_went(node):
    node.start().wait_for_state("healthy")
    change(node, small_gpu(telemetry={"xid": 79, "ecc_uncorrected": 3}))
    wait_for(lambda: kinds(node.gpu()) == ["fatal_event", "uncorrected_errors"])
    change(node, small_gpu(), driver="sim-2")
    node.control("clear", all=True, reason="reset by hand")
    node.wait_for_state("healthy")

    history = document(node, "report")["gpus"][0]["history"]
    assert column(history["findings"], "event", "kind", "closed_by") == [
        ("opened", "fatal_event", None), ("opened", "uncorrected_errors", None),
        ("closed", "fatal_event", "clear"), ("closed", "uncorrected_errors", "clear")]
    shown = text(node, "report")
    for entry in history["findings"]:
        assert f"{entry['event']} {printed(entry['time'])} UTC, {entry['kind']}" in shown
    assert f"{printed(history['driver_events'][0]['time'])} UTC, xid 79 (fatal)" in shown
    for words in "3 new uncorrected memory errors", "reset by hand", "from sim-1 to sim-2":
        assert words in shown


def test_a_removed_card_has_a_report_and_history_shows_the_swap(node):
    node.write(small_gpu("drop_launch", uuid="GPU-old", model="Old",
                         telemetry={"ecc_corrected": 9}))
    node.start().wait_for_state("failed")
    node.stop()
    node.write(small_gpu(uuid="GPU-new"))
    node.start().wait_for_state("healthy")

    shown = text(node, "report", "--gpu", "GPU-old")
    for words in ["Model Old", "no longer in the node", "0 passed and 2 did not", "wrong_result",
                  "ecc_corrected 9 when last read", "GPU-old was replaced by GPU-new"]:
        assert words in shown
    assert "healthy" not in shown
    new = document(node, "report", "--gpu", 0)["gpus"][0]["history"]
    assert (new["passed_rounds"], new["failed_rounds"], new["findings"]) == (1, [], [])
    assert "GPU-new took the slot of GPU-old" in text(node, "history")
    assert node.cli("report", "--gpu", "GPU-never").returncode == 64
    assert 'was called "GPU-never"' in node.cli("history", "--gpu", "GPU-old,GPU-never").stderr

    node.stop()
    (node.state_dir / "history.db").unlink()
    unread = node.cli("report", "--gpu", "GPU-old")
    assert unread.returncode == 1 and "history.db: No such file" in unread.stderr


def test_a_later_failure_of_the_node_is_not_in_a_removed_cards_report(node):
    node.write(small_gpu(uuid="GPU-old"))
    node.start().wait_for_state("healthy")
    node.stop()
    edit_history(node, "UPDATE rounds SET at = at - 60000000")
    node.write(small_gpu(uuid="GPU-new"), sxid=20034)
    node.start().wait_for_state("failed")
    assert "sxid 20034 (fatal), of the whole node" in text(node, "report")
    assert "sxid" not in text(node, "report", "--gpu", "GPU-old")


def test_a_report_follows_a_card_to_another_slot(node):
    node.write(small_gpu(uuid="GPU-a"), small_gpu(uuid="GPU-b"))
    node.start().wait_for_state("healthy")
    change(node, small_gpu(uuid="GPU-b"), small_gpu(uuid="GPU-a"))
    node.wait_for_state("healthy")
    [card] = document(node, "report", "--gpu", "GPU-a")["gpus"]
    slots = [change["gpu"] for change in card["history"]["changes"] if change["kind"] == "card_in"]
    assert slots == [gpu_id(1), gpu_id(0)] and card["history"]["passed_rounds"] >= 2


def test_both_commands_read_the_files_when_no_daemon_runs(node):
    firmware = node.folder / "sys/class/dmi/id"
    firmware.mkdir(parents=True)
    for name, value in ("sys_vendor", "Acme"), ("product_name", "R1"), ("product_serial", "S 42"):
        (firmware / name).write_text(f"{value}\n")
    node.settings["gpus.sysfs"] = node.folder / "sys"
    node.write(small_gpu("drop_launch"))
    node.start().wait_for_state("failed")
    live = document(node, "report")["gpus"][0]["history"]
    node.stop(signal.SIGKILL)
    files = {file: file.read_bytes() for file in node.state_dir.iterdir()}

    assert document(node, "report")["gpus"][0]["history"] == live
    shown = text(node, "report")
    for words in "no daemon answers", "Machine Acme R1", "Serial S 42", "failed (wrong_result)":
        assert words in shown
    assert "opened wrong_result" in text(node, "history")
    assert {file: file.read_bytes() for file in node.state_dir.iterdir()} == files


def test_a_gpu_that_has_just_passed_is_unknown_only_because_no_daemon_answers(node):
    node.start().wait_for_state("healthy")
    node.stop()
    [card] = document(node, "report")["gpus"]
    verdict = card["state"], card["reason"], card["message"]
    assert verdict == ("unknown", "stale", "no daemon answers")
    assert "intervals" not in text(node, "report") + text(node, "history", "--json")


def test_an_expired_pause_and_a_killed_daemon_are_recorded(node):
    node.start().wait_for_state("healthy")
    node.control("pause", seconds=0.1)
    wait_for(lambda: "resume the pause has run out" in text(node, "history"))
    node.restart()
    last = document(node, "history")
    node.stop(signal.SIGKILL)
    node.start()
    changes = [entry for entry in document(node, "history")["changes"] if not entry["gpu"]]
    assert column(changes, "kind") == ["start", "stop", "start", "start"]
    assert last["changes"][0]["time"] <= changes[0]["down_since"] <= changes[0]["time"]


def follow_runbook(node, heading, *gpus, **more):
    """Types each step's commands, and reboots into that hardware at the step that has none."""
    section = (ROOT / "docs/runbook.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    for step in re.findall(r"^\d\. .*(?:\n   .*)*", section, re.M)[1:]:
        commands = re.findall(r"`sudo gpuvet ([^`>]*)", step)
        for command in commands:
            words = shlex.split(command.replace("ID", gpu_id(0)).replace("burn", "burn --for 1s"))
            done = node.cli(*words)
            assert done.returncode == 0 or words[0] == "check", done.stdout + done.stderr
        if not commands:
            node.stop()
            node.write(*gpus, **more)
            assert node.start().status()["paused"]
    return done.stdout


def test_the_runbooks_steps_for_a_new_driver_and_a_new_card(node):
    node.only_probes("launch", "arithmetic_volume")
    old, new = small_gpu(uuid="GPU-old"), small_gpu(uuid="GPU-new")
    node.write(old)
    node.start().wait_for_state("healthy")
    assert follow_runbook(node, "Upgrading the driver", old, driver="sim-2").startswith("healthy")
    node.control("fail", all=True, reason="NaNs")
    change(node, small_gpu(absent=True))
    assert follow_runbook(node, "Swapping a card", new).startswith("healthy")
    change(node, old)
    assert "NaNs" in node.wait_for_state("failed")["message"]
