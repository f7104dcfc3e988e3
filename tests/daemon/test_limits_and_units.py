"""Holds, connections and restarts at their limits, and values that are easily misread."""

import contextlib
import resource
import signal
import socket

import pytest

from helpers.harness import kinds, small_gpu, wait_for


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_the_last_pass_is_kept_over_a_restart_during_a_job(fast_node, how):
    fast_node.start().wait_for_state("healthy")
    before = fast_node.control("hold", owner="job").json()["gpus"][0]
    fast_node.stop(how)
    after = fast_node.start().wait_for_state("healthy", gpu=0)
    assert after["round"] == before["round"] and after["round"]["probes"][0]["results_checked"]
    assert "gpuvet_probe_success{" in fast_node.get("/metrics").text


def test_a_gpu_with_too_many_holds_does_not_keep_a_job_from_holding_the_others(fast_node):
    fast_node.write(small_gpu(), small_gpu())
    fast_node.start().wait_for_state("healthy")
    for number in range(64):
        fast_node.control("hold", gpus=["0"], owner=f"leaked-{number}")
    reply = fast_node.control("hold", gpus=["0", "1"], owner="job")
    assert reply.status == 409 and "at most 64 owners" in reply.text
    assert [len(gpu["holds"]) for gpu in fast_node.status()["gpus"]] == [64, 1]
    assert len(fast_node.get("/api/v1/history?owner=job").json()["holds"]) == 1


def test_idle_clients_leave_files_for_the_socket_the_workers_and_the_disk(fast_node):
    fast_node.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)))
    host, port = fast_node.url.removeprefix("http://").split(":")
    with contextlib.ExitStack() as stack:
        for _ in range(128):
            stack.enter_context(socket.create_connection((host, int(port))))
        assert fast_node.cli("hold", "--owner", "job", "--timeout", "8s").returncode == 0
        fast_node.control("release", owner="job")
        fast_node.wait_for_rounds(2)
    assert "Too many open files" not in fast_node.log()


def test_each_ambiguous_setting_has_its_own_problem(fast_node):
    fast_node.settings.update({"probes.full_interval": "1M", "daemon.history": "30",
                               "probes.max_age": "6M"})
    status = fast_node.start("--set=probes.max_age=6d").status()
    assert sorted(problem.split()[0] for problem in status["problems"]) == [
        "daemon.history", "probes.full_interval"]


def test_an_option_in_months_gets_a_warning(fast_node):
    fast_node.start().wait_for_state("healthy")
    for command, warns in [
        (["history", "--since", "1M"], True), (["history", "--until", "2 M ago"], True),
        (["pause", "--for", "1M"], True), (["check", "--max-age", "30M", "--timeout", 60], True),
        (["history", "--since", "1m"], False), (["history", "--since", "1 May"], False),
        (["pause", "--for", "1Min", "--reason", "1M"], False),
    ]:
        done = fast_node.cli(*command)
        assert (done.returncode, "minutes or months?" in done.stderr) == (0, warns), command


def test_a_flag_in_the_simulated_telemetry_may_be_true_or_false(fast_node):
    fast_node.write(small_gpu(telemetry={"remap_pending": True, "remap_failed": False}))
    assert kinds(fast_node.start().wait_for_state("degraded", gpu=0)) == ["remap_pending"]


def test_a_gpu_that_is_too_full_to_share_says_so(fast_node):
    fast_node.settings["gpus.when_busy"] = "share"
    fast_node.write(small_gpu(busy=True, telemetry={"memory_total_bytes": 80 * 2**30,
                                                    "memory_used_bytes": 78.7 * 2**30}))
    fast_node.start().control("hold", owner="slurm-1")
    message = wait_for(lambda: "slurm-1" in fast_node.gpu().get("message", "")
                       and fast_node.gpu()["message"])
    assert "1.3 GiB" in message and "memory" in message
