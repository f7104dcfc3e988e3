"""daemon.on_change: what it is told, and that nothing it does can hold the daemon up."""

import json

import pytest

from helpers.harness import GPUVETD, gpu_id, is_running, run, small_gpu, wait_for


def set_hook(node, script):
    hook = node.settings["daemon.on_change"] = node.folder / "a hook"
    hook.write_text(f"#!/bin/sh\ncd {node.folder}\n{script}\n")
    hook.chmod(0o755)


def heard(node, count):
    def lines():
        found = (node.folder / "heard").read_text() if (node.folder / "heard").exists() else ""
        return found.count("\n") >= count and found.splitlines()

    return [json.loads(line) for line in wait_for(lines, f"{count} changes")]


def test_it_hears_each_change_once_and_in_order(brisk):
    set_hook(brisk, "read -r line; case $line in *opened*) sleep 0.1;; esac; "
                    "printf '%s\\n' \"$line\" >> heard")
    brisk.write(small_gpu("drop_launch"))
    finding = brisk.start().wait_for_state("failed", gpu=0)["findings"][0]
    heard(brisk, 1)
    wait_for(lambda: not brisk.workers("a hook"))
    brisk.write(small_gpu())
    brisk.restart().control("fail", gpus=["0"], reason="NaNs")
    brisk.control("clear", all=True, force=True)
    changes = heard(brisk, 4)
    assert [(change["event"], change["finding"]["kind"], change["state"], change["closed_by"])
            for change in changes] == [
        ("opened", "wrong_result", "failed", None), ("opened", "reported", "failed", None),
        ("closed", "wrong_result", "unknown", "clear"), ("closed", "reported", "unknown", "clear"),
    ]
    assert (changes[0]["gpu"], changes[0]["finding"]) == (gpu_id(0), finding)


def test_a_drivers_words_reach_it_only_as_json(brisk):
    words = "$(touch owned) `touch owned`; \" ' \\ \x1b[31m\n}"
    set_hook(brisk, 'echo "$# $(env)" > seen; cat >> heard')
    brisk.settings["gpus.driver_grace"] = 0
    brisk.start().wait_for_state("healthy")
    brisk.write(driver_error=words)
    message = heard(brisk, 1)[0]["finding"]["message"]
    assert message == words.replace("\x1b", " ").replace("\n", " ")
    seen = (brisk.folder / "seen").read_text()
    assert seen.startswith("0 ") and "owned" not in seen
    assert not (brisk.folder / "owned").exists()


def test_one_that_hangs_delays_nothing(brisk):
    set_hook(brisk, "exec sleep 600")
    brisk.settings["daemon.on_change_timeout"] = "1h"
    brisk.write(small_gpu("drop_launch"), small_gpu())
    brisk.start().wait_for_state("failed")
    hook = wait_for(lambda: brisk.workers("sleep"))
    brisk.write(small_gpu(), small_gpu())
    brisk.control("clear", all=True)
    brisk.wait_for_state("healthy")
    assert brisk.control("pause").status == 200
    assert brisk.workers() == hook
    assert brisk.stop() == 0 and "dealt with 2 changes" in brisk.log()
    wait_for(lambda: not is_running(hook[0]))


@pytest.mark.parametrize("script, words", [
    ("trap '' TERM; sleep 600", "gave no answer for 0.5 s"),
    ("echo 'no route' >&2; exit 3", "exited with status 3: no route"),
    ("kill -SEGV $$", "SIGSEGV"),
    ("exec yes", "printed far too much"),
    ("exec cat /dev/zero >&2", "printed far too much"),
    ("exec /no/such/program", "exited with status 127"),
])
def test_one_that_goes_wrong_is_reported_until_it_works(brisk, script, words):
    brisk.settings["daemon.on_change_timeout"] = "0.5s" if "answer" in words else "1h"
    set_hook(brisk, script)
    brisk.start().wait_for_state("healthy")
    brisk.control("fail", all=True, reason="NaNs")
    problem, = wait_for(lambda: brisk.status()["problems"])
    assert "daemon.on_change" in problem and words in problem and words in brisk.log()

    set_hook(brisk, "cat >> heard")
    brisk.settings["daemon.on_change_timeout"] = "1h"
    brisk.reload()
    brisk.control("clear", all=True)
    assert heard(brisk, 1)[0]["event"] == "closed"
    wait_for(lambda: not brisk.status()["problems"])


@pytest.mark.parametrize("value, words", [
    ("nowhere", "No such file"), ("gpuvet.conf", "Permission denied"), (".", "Is a directory"),
    ("/bin/echo failed", "takes no arguments"),
])
def test_one_that_cannot_run_is_reported_before_it_is_needed(brisk, value, words):
    brisk.settings["daemon.on_change"] = value
    assert words in run(GPUVETD, "--check-config", *brisk.arguments()).stderr
    problem, = brisk.start().wait_for_state("healthy")["problems"]
    assert "daemon.on_change" in problem and words in problem
    set_hook(brisk, "cat >> heard")
    brisk.reload()
    wait_for(lambda: not brisk.status()["problems"])
