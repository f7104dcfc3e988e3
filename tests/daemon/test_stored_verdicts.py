"""Stored verdicts against kill -9, full and stalled disks, damage and other releases."""

import contextlib
import errno
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from helpers.harness import gpu_id, is_running, kinds, small_gpu, wait_for


@contextlib.contextmanager
def small_disk(node):
    """Makes the state folder a file system of 2 MiB, and gives its path from out here."""
    folder = node.state_dir
    folder.mkdir()
    script = f"mount -t tmpfs -o size=2m none {folder} && echo mounted && read -r _"
    with subprocess.Popen(["unshare", "--map-root-user", "--mount", "sh", "-c", script],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("mount namespaces are not permitted here")
        node.launcher = ["nsenter", f"-t{holder.pid}", "-U", "-m", "--preserve-credentials"]
        yield Path(f"/proc/{holder.pid}/root{folder}")


def fill(disk):
    with (disk / "filler").open("ab", buffering=0) as filler, pytest.raises(OSError) as full:
        while True:
            filler.write(bytes(4096))
    assert full.value.errno == errno.ENOSPC


def failed_gpus(status):
    return {gpu["id"] for gpu in status["gpus"] if "wrong_result" in kinds(gpu)}


def kill_repeatedly(node, kills, before_each):
    """A failure that anyone has seen must outlive the kill, though its fault is gone by then."""
    dice = random.Random(kills)
    latched, seen = set(), 0
    for _ in range(kills):
        before_each()
        node.write(*[small_gpu()] * 3)
        assert failed_gpus(node.start().status()) >= latched
        victim = dice.randrange(3)
        assert node.control("clear", gpus=[gpu_id(victim)]).status == 200
        node.write(*[small_gpu("drop_launch" if i == victim else None) for i in range(3)])

        # Half the kills come at a random time, and half the instant that the failure shows.
        deadline = time.monotonic() + (dice.uniform(0, 0.4) if dice.random() < 0.5 else 60)
        workers = node.workers()
        while gpu_id(victim) not in (latched := failed_gpus(node.status())):
            if time.monotonic() > deadline:
                break
        node.stop(signal.SIGKILL)
        seen += gpu_id(victim) in latched
        wait_for(lambda pids=workers: not any(map(is_running, pids)), "the workers to end")
    assert seen > 0
    assert "damaged" not in node.log()
    assert "cannot store verdicts" not in node.log()


@pytest.mark.parametrize("full", [False, True], ids=["roomy", "full"])
@pytest.mark.parametrize("kills", [8, pytest.param(200, marks=pytest.mark.long)])
def test_kills_lose_no_failure_leave_no_worker_and_damage_no_store(fast_node, kills, full):
    fast_node.write(*[small_gpu()] * 3)
    with contextlib.ExitStack() as stack:
        disk = stack.enter_context(small_disk(fast_node)) if full else fast_node.state_dir
        fast_node.start().wait_for_state("healthy")
        fast_node.stop()
        kill_repeatedly(fast_node, kills, lambda: full and fill(disk))
        shutil.copytree(disk, fast_node.folder / "copy")
    with contextlib.closing(sqlite3.connect(fast_node.folder / "copy/history.db")) as history:
        assert history.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert history.execute("SELECT count(*) FROM rounds").fetchone()[0] >= 3


def test_a_disk_that_is_full_from_the_start_is_reported_until_it_has_room(fast_node):
    def complains():
        return any("cannot store verdicts" in problem for problem in fast_node.status()["problems"])

    with small_disk(fast_node) as disk:
        fill(disk)
        fast_node.write(small_gpu("drop_launch"))
        fast_node.start().wait_for_state("failed")
        wait_for(complains)
        (disk / "filler").unlink()
        wait_for(lambda: not complains())
        fast_node.stop(signal.SIGKILL)
        stored = fast_node.cli("check", "--timeout", 60, "--set", f"daemon.state_dir={disk}")
        assert stored.returncode == 2


def test_a_disk_that_never_answers_stalls_nothing(fast_node):
    fast_node.start().wait_for_state("healthy")
    for copy in list(fast_node.state_dir.glob("verdicts.?")):
        os.mkfifo(fast_node.state_dir / "stall")
        (fast_node.state_dir / "stall").replace(copy)
    fast_node.wait_for_rounds(3)
    fast_node.write(small_gpu("drop_launch"))
    fast_node.wait_for_state("failed")
    assert fast_node.control("pause").status == 200
    assert fast_node.stop() == 0
    assert "the disk is not answering" in fast_node.log()


@pytest.mark.parametrize("damaged", [["verdicts.0"], ["verdicts.1"], ["verdicts.0", "verdicts.1"]])
def test_damage_to_one_copy_loses_nothing_and_to_both_is_set_aside(fast_node, damaged):
    fast_node.write(small_gpu("drop_launch"))
    fast_node.start().wait_for_state("failed")
    fast_node.stop()
    for name in damaged:
        (fast_node.state_dir / name).write_text("rubbish")
    fast_node.write(small_gpu())
    if len(damaged) == 1:
        assert fast_node.start().status()["state"] == "failed"
    else:
        fast_node.start().wait_for_rounds(1)
        status = fast_node.restart().status()
        assert status["reason"] == "verdicts_lost" and "set aside" in status["problems"][0]
        fast_node.control("clear", all=True)
        assert fast_node.wait_for_state("healthy")["problems"] == []
        damaged = fast_node.state_dir.glob("*.damaged-*")
        assert [file.read_text() for file in damaged] == ["rubbish"] * 2


def test_a_newer_releases_verdicts_are_left_untouched(fast_node):
    fast_node.state_dir.mkdir()
    newer = fast_node.state_dir / "verdicts.1"
    newer.write_text("gpuvet-verdicts 999 in a form yet to come\n")
    fast_node.write(small_gpu("drop_launch"))
    assert "newer version" in fast_node.start().wait_for_state("failed")["problems"][0]
    fast_node.stop()
    assert list(fast_node.state_dir.glob("verdicts*")) == [newer]
    assert newer.read_text() == "gpuvet-verdicts 999 in a form yet to come\n"


@pytest.mark.parametrize("fault, result", [("drop_launch", "fail"), ("crash", "error")])
def test_the_round_that_failed_a_gpu_is_shown_after_a_restart(fast_node, fault, result):
    fast_node.write(small_gpu(fault))
    before = fast_node.start().wait_for_state("failed", gpu=0)
    after = fast_node.restart().gpu()
    assert after["runtime"] == before["runtime"]
    for key in "started", "level", "seed", "outcome", "message", "seconds":
        assert after["round"][key] == before["round"][key]
    assert [(probe["name"], probe["result"], probe["evidence"])
            for probe in after["round"]["probes"]] == [
        ("launch", result, before["round"]["probes"][0]["evidence"])
    ]
    assert 'probe="launch"} 0' in next(
        line for line in fast_node.get("/metrics").text.splitlines()
        if line.startswith("gpuvet_probe_success")
    )


@pytest.mark.parametrize("damage", [b"", bytes(4096)], ids=["emptied", "zeroed"])
def test_blank_verdict_files_are_reported_as_damage(fast_node, damage):
    fast_node.start().wait_for_state("healthy")
    fast_node.stop()
    for copy in fast_node.state_dir.glob("verdicts.?"):
        with copy.open("r+b" if damage else "wb") as file:
            file.write(damage)
    assert "failures, strikes and holds are lost" in fast_node.start().status()["problems"][0]


def test_deleted_verdict_files_are_logged_if_a_history_remains(fast_node):
    fast_node.start().wait_for_rounds(1)
    fast_node.get("/api/v1/history")  # so that it has been written
    fast_node.restart().stop()
    assert "are lost" not in fast_node.log()
    for copy in fast_node.state_dir.glob("verdicts.?"):
        copy.unlink()
    assert "failures, strikes and holds are lost" in fast_node.start().log()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
@pytest.mark.parametrize("mishap", ["rm -r state", "mv state old && cp -a healthy state",
                                    "truncate -s 0 state/verdicts.?"])
def test_verdicts_are_written_again_if_their_folder_is_lost(fast_node, mishap, how):
    fast_node.settings["probes.interval"] = "1d"
    fast_node.start().wait_for_state("healthy")
    fast_node.stop()
    shutil.copytree(fast_node.state_dir, fast_node.folder / "healthy")
    fast_node.start().control("fail", all=True, reason="NaNs")
    fast_node.control("hold", owner="job")
    fast_node.control("pause")
    fast_node.get("/api/v1/history")  # so that it has been written
    subprocess.run(mishap, shell=True, cwd=fast_node.folder, check=True)
    if how == signal.SIGKILL:
        wait_for(lambda: fast_node.cli("check", "--set", "daemon.socket=/nowhere").returncode == 2)
    fast_node.stop(how)
    gpu = fast_node.start().gpu()
    assert (gpu["reason"], gpu["holds"]) == ("reported", ["job"])


@pytest.mark.parametrize("typed, question", [
    ("6M", "minutes or months?"), ("6 m", "minutes or months?"), ("30", "seconds or days?"),
])
def test_a_retention_that_can_be_misread_deletes_nothing(fast_node, typed, question):
    def old_rounds():
        fast_node.wait_for_rounds(1)
        rounds = fast_node.get("/api/v1/history?limit=10000").json()["rounds"]
        return sum(each["time"] < "2000" for each in rounds)

    fast_node.start().wait_for_rounds(1)
    fast_node.stop()
    path = fast_node.state_dir / "history.db"
    with contextlib.closing(sqlite3.connect(path)) as history, history:
        history.execute("UPDATE rounds SET at = at % 1000000000000")
    fast_node.settings["daemon.history"] = typed
    assert question in fast_node.start().status()["problems"][0]
    assert old_rounds() > 0
    fast_node.settings["daemon.history"] = "6min"
    fast_node.reload()
    assert (fast_node.status()["problems"], old_rounds()) == ([], 0)
