"""What the daemon cannot read, store or watch is said, and is not taken for health."""

import resource

import pytest

from helpers.harness import gpu_id, small_gpu

NEWER = "gpuvet-verdicts 999 in a form yet to come\n"


@pytest.mark.parametrize("make, words", [
    (lambda path: path.write_text(NEWER), "newer version"),
    (lambda path: path.mkdir(), "cannot read"),
], ids=["newer", "unreadable"])
def test_verdicts_that_cannot_be_read_leave_the_node_unknown_until_clear_all(
        fast_node, make, words):
    def check(*arguments):
        done = fast_node.cli("check", "--timeout", 60, *arguments)
        return done.stdout.split(":")[0], done.returncode

    fast_node.state_dir.mkdir()
    copy = fast_node.state_dir / "verdicts.1"
    make(copy)
    assert check("--for", "nhc") == ("unknown", 1)  # with no daemon
    fast_node.start().wait_for_rounds(1)
    fast_node.control("clear", gpus=["0"])
    fast_node.restart().wait_for_rounds(1)
    status = fast_node.status()
    assert status["reason"] == "verdicts_lost" and words in status["problems"][0]
    assert "gpuvet clear --all" in [step["command"] for step in status["advice"]]
    assert [check("--for", "nhc"), check("--for", "slurm", "--gpu", 0), check("--fresh")] == [
        ("unknown", 1), ("unknown", 0), ("unknown", 3)]
    assert list(fast_node.state_dir.glob("verdicts*")) == [copy]

    assert fast_node.cli("clear", "--all").stderr == ""
    assert fast_node.restart().wait_for_state("healthy")["problems"] == []
    [kept] = fast_node.state_dir.glob("verdicts.1.unread-*")
    assert kept.is_dir() or kept.read_text() == NEWER
    assert check("--for", "nhc") == ("healthy", 0)


def test_a_command_that_is_not_stored_says_so(fast_node):
    fast_node.start().wait_for_state("healthy")
    limits = resource.prlimit(fast_node.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(fast_node.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    for command, code in (["fail", "--gpu", 0, "--reason", "NaNs"], 1), (["pause"], 0):
        done = fast_node.cli(*command)
        assert done.returncode == code and "in force, but is not stored" in done.stderr
    assert fast_node.status()["state"] == "failed"
    resource.prlimit(fast_node.process.pid, resource.RLIMIT_FSIZE, limits)
    assert fast_node.cli("resume").stderr == ""


@pytest.mark.parametrize("cleared", [False, True], ids=["failed", "awaiting its retest"])
def test_a_failed_gpu_that_is_excluded_is_still_named(fast_node, cleared):
    fast_node.write(small_gpu(), small_gpu(busy=True), small_gpu())
    fast_node.start().control("fail", gpus=["1"], reason="NaNs")
    if cleared:
        fast_node.control("clear", gpus=["1"])
    fast_node.settings["gpus.exclude"] = f"{gpu_id(1)}, {gpu_id(2)}"
    status = fast_node.restart().wait_for_state("healthy")
    assert [(gpu["id"], gpu["reason"]) for gpu in status["excluded_failures"]] == [
        (gpu_id(1), "reported")]
    assert f"{gpu_id(1)} is excluded" in status["message"]
    for command in "status", "doctor":
        assert f"{gpu_id(1)} has failed (reported)" in fast_node.cli(command).stdout
