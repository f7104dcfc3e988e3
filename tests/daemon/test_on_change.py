"""daemon.on_change: what the hook receives, and that a bad hook cannot delay the daemon."""

import pytest

from helpers.harness import GPUVETD, gpu_id, is_running, run, small_gpu, wait_for
from helpers.hooks import received, set_hook


def test_the_hook_gets_each_change_once_and_in_order(fast_node):
    set_hook(fast_node, "read -r line; case $line in *opened*) sleep 0.1;; esac; "
                        "printf '%s\\n' \"$line\" >> received")
    fast_node.write(small_gpu("drop_launch"))
    finding = fast_node.start().wait_for_state("failed", gpu=0)["findings"][0]
    received(fast_node, 1)
    wait_for(lambda: not fast_node.workers("a hook"))
    fast_node.write(small_gpu())
    fast_node.restart().control("fail", gpus=["0"], reason="NaNs")
    fast_node.control("clear", all=True, force=True)
    changes = received(fast_node, 4)
    assert [(change["event"], change["finding"]["kind"], change["state"], change["closed_by"])
            for change in changes] == [
        ("opened", "wrong_result", "failed", None), ("opened", "reported", "failed", None),
        ("closed", "wrong_result", "unknown", "clear"), ("closed", "reported", "unknown", "clear"),
    ]
    assert (changes[0]["gpu"], changes[0]["finding"]) == (gpu_id(0), finding)


def test_a_drivers_message_reaches_the_hook_only_as_json(fast_node):
    words = "$(touch owned) `touch owned`; \" ' \\ \x1b[31m\n}"
    set_hook(fast_node, 'echo "$# $(env)" > seen; cat >> received')
    fast_node.settings["gpus.driver_grace"] = 0
    fast_node.start().wait_for_state("healthy")
    fast_node.write(driver_error=words)
    message = received(fast_node, 1)[0]["finding"]["message"]
    assert message == words.replace("\x1b", " ").replace("\n", " ")
    seen = (fast_node.folder / "seen").read_text()
    assert seen.startswith("0 ") and "owned" not in seen
    assert not (fast_node.folder / "owned").exists()


def test_a_hook_that_hangs_delays_nothing(fast_node):
    set_hook(fast_node, "exec sleep 600")
    fast_node.settings["daemon.on_change_timeout"] = "1h"
    fast_node.write(small_gpu("drop_launch"), small_gpu())
    fast_node.start().wait_for_state("failed")
    hook = wait_for(lambda: fast_node.workers("sleep"))
    fast_node.write(small_gpu(), small_gpu())
    fast_node.control("clear", all=True)
    fast_node.wait_for_state("healthy")
    assert fast_node.control("pause").status == 200
    assert fast_node.workers() == hook
    assert fast_node.stop() == 0 and "dealt with 3 changes" in fast_node.log()
    wait_for(lambda: not is_running(hook[0]))


@pytest.mark.parametrize("script, words", [
    ("trap '' TERM; sleep 600", "gave no answer for 0.5 s"),
    ("echo 'no route' >&2; exit 3", "exited with status 3: no route"),
    ("kill -SEGV $$", "SIGSEGV"),
    ("exec yes", "printed far too much"),
    ("exec cat /dev/zero >&2", "printed far too much"),
    ("exec /no/such/program", "exited with status 127"),
])
def test_a_hook_that_fails_is_reported_until_it_works(fast_node, script, words):
    fast_node.settings["daemon.on_change_timeout"] = "0.5s" if "answer" in words else "1h"
    set_hook(fast_node, script)
    fast_node.start().wait_for_state("healthy")
    fast_node.control("fail", all=True, reason="NaNs")
    problem, = wait_for(lambda: fast_node.status()["problems"])
    assert "daemon.on_change" in problem and words in problem and words in fast_node.log()

    set_hook(fast_node, "cat >> received")
    fast_node.settings["daemon.on_change_timeout"] = "1h"
    fast_node.reload()
    fast_node.control("clear", all=True)
    assert received(fast_node, 1)[0]["event"] == "closed"
    wait_for(lambda: not fast_node.status()["problems"])


@pytest.mark.parametrize("value, words", [
    ("nowhere", "No such file"), ("gpuvet.conf", "Permission denied"), (".", "Is a directory"),
    ("/bin/echo failed", "takes no arguments"),
])
def test_a_hook_that_cannot_run_is_reported_before_it_is_needed(fast_node, value, words):
    fast_node.settings["daemon.on_change"] = value
    assert words in run(GPUVETD, "--check-config", *fast_node.arguments()).stderr
    problem, = fast_node.start().wait_for_state("healthy")["problems"]
    assert "daemon.on_change" in problem and words in problem
    set_hook(fast_node, "cat >> received")
    fast_node.reload()
    wait_for(lambda: not fast_node.status()["problems"])
