"""`gpuvet check`: its exit codes, and that it ends and never passes whatever else goes wrong."""

import json
import os
import signal
import subprocess

import pytest

from helpers.harness import GPUVET, TIMEOUT, gpu_id, small_gpu
from helpers.fake_daemon import document, reply, stand_in

STATES = ["healthy", "degraded", "failed", "unknown", "untested"]
EXIT_CODES = {
    "nagios": [0, 1, 2, 3, 3],
    "slurm": [0, 0, 1, 0, 0],
    "nhc": [0, 0, 1, 0, 0],
    "npd": [0, 0, 1, 2, 0],
}


def check(node, *arguments, timeout=60, **run):
    """The exit code and the line. The usual time limit is too short for a loaded machine."""
    result = node.cli("check", "--timeout", timeout, *arguments, **run)
    assert result.stderr == "" and result.stdout.count("\n") == 1, result
    return result.returncode, result.stdout.rstrip("\n")


def start_with_a_failed_gpu(node):
    node.only_probes("launch")
    node.write(small_gpu(), small_gpu("drop_launch"))
    node.start().wait_for_state("failed", "wrong_result", gpu=1)
    node.wait_for_state("healthy", gpu=0)


@pytest.mark.parametrize("state", STATES)
def test_each_consumer_gets_its_exit_code(node, state):
    with stand_in(node, reply(document("healthy", state))):
        assert check(node)[0] == EXIT_CODES["nagios"][STATES.index(state)]
        for consumer, codes in EXIT_CODES.items():
            code, line = check(node, "--for", consumer)
            assert code == codes[STATES.index(state)] and line.startswith(f"{state}: ")
            strict = codes[STATES.index("failed" if state == "unknown" else state)]
            assert check(node, "--for", consumer, "--strict") == (strict, line)


def test_only_the_gpus_named_count(node):
    with stand_in(node, reply(document("healthy", "failed", "failed"))):
        assert check(node) == (2, "failed: 0000:02:00.0 (and 1 more) why: words")
        assert check(node, "--gpu", "/dev/dri/renderD130") == (0, "healthy: 1 GPU passed")
        assert check(node, "--gpu", "0,03:00.0") == (2, "failed: 0000:03:00.0 why: words")
        code, line = check(node, "--gpu", "0,7")
        assert code == 3 and 'no GPU is called "7"' in line
        assert check(node, "--gpu", "1,7")[0] == 2


def test_a_failure_of_the_whole_node_is_reported(node):
    status = document("healthy", state="failed", reason="missing", message="1 of 8 GPUs")
    with stand_in(node, reply(status)):
        assert check(node) == (2, "failed: missing: 1 of 8 GPUs")
        assert json.loads(node.cli("check", "--json", "--timeout", 60).stdout) == {
            "schema": 1, "state": "failed", "reason": "missing", "gpu": None,
            "message": "1 of 8 GPUs", "simulated": False,
        }


@pytest.mark.parametrize("answer", [
    b"", b"SSH-2.0\r\n", reply(b""), reply(b"healthy"), reply(b"[]"), reply(b"[" * 100000),
    reply(document("healthy"))[:-1], reply(document("healthy"), 500), reply({"state": "healthy"}),
    reply(document(state="healthy")), reply(document("splendid", state="healthy")),
], ids=lambda answer: str(len(answer)))
def test_a_broken_answer_is_unknown(node, answer):
    with stand_in(node, answer):
        code, line = check(node)
    assert code == 3 and line.startswith("unknown: ")


@pytest.mark.parametrize("answer, expected", [
    (reply(document({"state": "healthy", "fresh": True})), "healthy: 1 GPU passed a fresh round"),
    (reply(document({"state": "healthy", "fresh": False})), "unknown: 0000:01:00.0 incomplete"),
    (reply({"error": "only root may"}, 403), "unknown: incomplete: only root may"),
    (None, "unknown: "),
], ids=["probed", "not probed", "refused", "silent"])
def test_fresh_accepts_no_older_pass(node, answer, expected):
    with stand_in(node, reply(document("healthy")), answer):
        assert check(node, "--fresh", timeout=60 if answer else 1)[1].startswith(expected)


def test_proxy_variables_are_ignored(node):
    proxy = f"socks5://localhost{node.folder}/absent.sock"
    with stand_in(node, reply(document("healthy"))):
        assert check(node, env={**os.environ, "http_proxy": proxy, "ALL_PROXY": proxy})[0] == 0


def test_a_settings_file_that_blocks_is_unknown(node):
    os.mkfifo(node.config)
    result = subprocess.run([GPUVET, "check", "--config", node.config, "--timeout", "200ms"],
                            capture_output=True, text=True, timeout=TIMEOUT, check=False)
    assert result.returncode == 3 and result.stdout.startswith("unknown: bad_settings: ")


def test_stored_verdicts_that_block_are_unknown(node):
    node.state_dir.mkdir()
    os.mkfifo(node.state_dir / "verdicts.0")
    code, line = check(node, timeout=1)
    assert code == 3 and line.startswith("unknown: ")


def test_fresh_finds_a_new_fault_and_leaves_a_held_gpu_untested(node):
    node.only_probes("launch")
    node.write(small_gpu(), small_gpu())
    node.start().wait_for_state("healthy")
    assert check(node, "--fresh") == (0, "healthy: [simulated] 2 GPUs passed a fresh round")

    node.write(small_gpu(), small_gpu("drop_launch"))
    assert check(node)[0] == 0
    code, line = check(node, "--fresh")
    assert code == 2 and line.startswith(f"failed: [simulated] {gpu_id(1)} wrong_result: ")
    assert len(check(node, "--for", "npd")[1].encode()) < 80

    assert node.cli("hold", "--owner", "job", "--gpu", 0).returncode == 0
    assert check(node, "--gpu", 0)[0] == 0
    code, line = check(node, "--gpu", 0, "--fresh")
    assert code == 3 and line.startswith(f"untested: [simulated] {gpu_id(0)} busy: ")


def test_without_a_daemon_a_stored_failure_counts_and_a_stored_pass_does_not(node):
    code, line = check(node)
    assert code == 3 and line.startswith("unknown: no_daemon: ") and "systemctl start" in line

    start_with_a_failed_gpu(node)
    node.process.send_signal(signal.SIGSTOP)
    try:
        assert check(node, timeout=4)[1].startswith(f"failed: [simulated] {gpu_id(1)} wrong_result")
    finally:
        node.process.send_signal(signal.SIGCONT)

    assert node.stop() == 0
    assert check(node, "--for", "slurm")[0] == 1
    assert [check(node, "--gpu", gpu_id(i))[0] for i in (0, 1)] == [3, 2]
    assert check(node, "--gpu", 1, "--fresh")[0] == 2
    assert check(node, "--gpu", 0)[1].startswith("unknown: [simulated] no_daemon: ")


def test_a_bad_settings_file_is_unknown_but_hides_no_failure(node):
    start_with_a_failed_gpu(node)
    node.settings["probes.intervall"] = 5
    code, line = check(node, "--gpu", 0)
    assert code == 3 and "bad_settings" in line and "probes.interval" in line
    assert check(node)[0] == 2
    assert node.stop() == 0
    assert check(node)[0] == 2
