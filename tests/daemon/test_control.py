"""Jobs and operators: busy GPUs, hold, pause, and rounds on request."""

import concurrent.futures
import os
import signal
import socket
import time

import pytest

from helpers.harness import STARTED, gpu_id, is_running, small_gpu, wait_for


def start_with_hung_worker(node):
    node.write(small_gpu("hang"), small_gpu())
    node.settings["probes.timeout"] = "1h"
    node.start().wait_for_state("healthy", gpu=1)
    return wait_for(lambda: node.workers(gpu_id(0)))[0]


def test_a_busy_gpu_is_left_alone_unless_it_may_be_shared(fast_node):
    fast_node.write(small_gpu(busy=True))
    fast_node.start().wait_for_rounds(2, outcome="skipped")
    gpu = fast_node.gpu()
    assert (gpu["state"], gpu["busy"], gpu["round"]) == ("untested", True, None)
    fast_node.settings["gpus.when_busy"] = "share"
    fast_node.reload()
    fast_node.wait_for_state("healthy")


def test_a_crash_after_a_job_has_started_is_no_strike(fast_node):
    idle = fast_node.file.read_text()
    fast_node.write(small_gpu(busy=True))
    fast_node.file.rename(fast_node.folder / "busy.json")
    fast_node.file.write_text(idle)
    fast_node.replace_program(
        "gpuvet-worker-sim",
        f"{STARTED}; mv {fast_node.folder}/busy.json {fast_node.file}; kill -SEGV $$"
    )
    gpu = fast_node.start().wait_for_state("untested", "busy", gpu=0)
    assert (gpu["strikes"], gpu["round"]["outcome"]) == (0, "interrupted")


def test_hold_returns_once_the_worker_is_gone_and_survives_a_restart(fast_node):
    worker = start_with_hung_worker(fast_node)
    for owner in "job 1", "job 2":
        assert fast_node.control("hold", gpus=[gpu_id(0)], owner=owner).status == 200
        assert not is_running(worker)
    fast_node.write(small_gpu(), small_gpu())
    fast_node.restart().control("release", owner="job 1")
    fast_node.wait_for_rounds(2, gpu=1)
    gpu = fast_node.gpu(0)
    assert (gpu["reason"], gpu["holds"], gpu["strikes"]) == ("busy", ["job 2"], 0)
    fast_node.control("release", owner="job 2")
    fast_node.wait_for_state("healthy")


def test_a_hold_on_a_first_start_waits_for_the_gpus(fast_node):
    fast_node.replace_program("gpuvet-inspector", 'sleep 0.3; exec "$REAL" "$1"')
    reply = fast_node.start().control("hold", owner="job")
    assert reply.status == 503 or reply.json()["gpus"][0]["holds"] == ["job"]


def test_no_worker_of_any_kind_runs_in_a_pause_also_after_a_restart(fast_node):
    runs = fast_node.folder / "runs"
    fast_node.replace_program("gpuvet-inspector", f'echo >> {runs}; exec "$REAL" "$1"')
    start_with_hung_worker(fast_node)
    assert fast_node.control("pause", reason="firmware").json()["paused"]["reason"] == "firmware"
    assert fast_node.workers() == []
    runs.unlink()
    fast_node.restart().wait_for_rounds(3, outcome="skipped")
    assert not runs.exists()
    assert [gpu["reason"] for gpu in fast_node.status()["gpus"]] == ["paused", "ok"]

    fast_node.write(small_gpu(), small_gpu())
    fast_node.control("pause", seconds=1)
    assert fast_node.wait_for_state("healthy")["paused"] is None


def test_a_requested_round_finds_a_fault_that_came_after_the_last_one(node):
    node.only_probes("launch")
    node.write(small_gpu(), small_gpu(), small_gpu(), small_gpu())
    node.start().wait_for_state("healthy")
    node.write(small_gpu("drop_launch"), small_gpu(busy=True), small_gpu(), small_gpu())
    gpus = node.control("run", gpus=[gpu_id(position) for position in range(3)]).json()["gpus"]
    assert [(gpu["state"], gpu.get("fresh")) for gpu in gpus] == [
        ("failed", True), ("healthy", False), ("healthy", True), ("healthy", None)
    ]


def test_an_unknown_gpu_is_refused_and_nothing_is_done(fast_node):
    fast_node.start().wait_for_state("healthy")
    reply = fast_node.control("hold", gpus=[gpu_id(0), gpu_id(5)], owner="job")
    assert reply.status == 404
    assert gpu_id(5) in reply.json()["error"]
    assert fast_node.gpu()["holds"] == []


def test_a_request_that_waits_is_answered_at_shutdown(node):
    node.only_probes("launch")
    start_with_hung_worker(node)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(node.control, "run")
        wait_for(lambda: node.gpu(1)["rounds_total"]["pass"] > 1)
        assert node.stop() == 0
        assert waiting.result().status == 503


def test_a_jobs_other_gpus_are_probed_though_one_of_them_is_excluded(node):
    node.only_probes("launch")
    node.settings["gpus.exclude"] = gpu_id(1)
    node.write(small_gpu(), small_gpu())
    node.start().wait_for_state("healthy")
    assert node.cli("hold", "--owner", "job", "--gpu", "0,1").returncode == 0
    assert node.gpu(0)["holds"] == ["job"]
    assert node.cli("release", "--owner", "job", "--gpu", "0,1").returncode == 0

    node.write(small_gpu("drop_launch"), small_gpu())
    assert node.cli("check", "--fresh", "--timeout", 60, "--gpu", "0,1").returncode == 2
    for refused in node.cli("clear", "--gpu", 1), node.cli("run", "--gpu", 1):
        assert refused.returncode == 64 and "gpus.exclude" in refused.stderr


def test_a_fresh_check_looks_for_gpus_and_probes_those_it_finds(node):
    def check():
        return node.cli("check", "--fresh", "--timeout", 60).stdout

    node.only_probes("launch")
    node.write()
    node.start().wait_for_state("unknown", "no_gpus")
    node.write(small_gpu())
    assert check() == "healthy: [simulated] 1 GPU passed a fresh round\n"
    node.write(small_gpu(), small_gpu())
    assert check() == "healthy: [simulated] 2 GPUs passed a fresh round\n"


def test_a_hold_that_finds_no_gpu_says_so(node):
    node.write(driver_error="not loaded")
    node.start().wait_for_state("unknown", "driver_unavailable")
    refused = node.cli("hold", "--owner", "job")
    assert refused.returncode == 1 and "nothing is held" in refused.stderr


@pytest.mark.parametrize("names", [{}, {"gpus": [gpu_id(1)]}], ids=["all", "named"])
def test_a_hold_takes_a_gpu_that_is_excluded_or_appears_later(fast_node, names):
    fast_node.settings["gpus.exclude"] = gpu_id(1)
    fast_node.write(small_gpu(), small_gpu())
    fast_node.start().wait_for_state("healthy")
    fast_node.control("hold", owner="job", **names)
    del fast_node.settings["gpus.exclude"]
    fast_node.write(small_gpu(), small_gpu(), small_gpu())
    fast_node.reload()
    gpus = fast_node.control("run").json()["gpus"]
    assert [gpu["rounds_total"]["pass"] == 0 for gpu in gpus] == [False, True, not names]


def test_a_job_that_starts_before_an_inspections_result_is_read_is_left_alone(node):
    gate = node.folder / "gate"
    os.mkfifo(gate)
    node.only_probes("launch")
    node.replace_program("gpuvet-inspector", f'! [ -p {gate} ] || cat {gate}; exec "$REAL" "$1"')
    node.start()
    with gate.open("w"):
        inspector, = node.workers()
        node.process.send_signal(signal.SIGSTOP)
        gate.unlink()
    wait_for(lambda: not is_running(inspector))
    node.write(small_gpu(busy=True))
    time.sleep(1.5)
    node.process.send_signal(signal.SIGCONT)
    assert node.wait_for_state("untested", "busy", gpu=0)["round"] is None


def test_a_hold_is_taken_though_runs_are_at_their_limit(node):
    node.only_probes("launch")
    start_with_hung_worker(node)
    for _ in range(230):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(node.socket))
            client.sendall(b"POST /api/v1/run HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\n{}")
            node.request("GET", "/livez")
    assert node.control("run").status == 503
    assert node.control("hold", owner="job").status == 200


def test_requests_that_come_faster_than_inspections_get_their_rounds(node):
    node.only_probes("launch")
    node.replace_program("gpuvet-inspector", 'sleep 0.15; exec "$REAL" "$1"')
    node.start().wait_for_state("healthy")
    with concurrent.futures.ThreadPoolExecutor(190) as pool:
        asked = [pool.submit(node.control, "run")]
        while not asked[0].done() and len(asked) < 190:
            asked.append(pool.submit(node.control, "run"))
            time.sleep(0.1)
        assert len(asked) < 190
    assert all(each.result().json()["gpus"][0]["fresh"] for each in asked)


def test_a_hold_waits_for_a_strikes_retries_and_a_prolog_refuses_a_hang(node):
    def prolog(wait):
        assert node.cli("hold", "--owner", "job", "--wait", wait).returncode == 0
        done = node.cli("check", "--for", "prolog", "--timeout", 60)
        return done.returncode, done.stdout.split()[0]

    def hang_once():
        node.write(small_gpu("hang"))
        node.cli("check", "--fresh", "--timeout", "300ms")
        wait_for(lambda: node.gpu()["hang_unresolved"])

    node.only_probes("launch")
    node.settings.update({"probes.timeout": "1s", "probes.interval": "1d"})
    node.start().wait_for_state("healthy")
    hang_once()
    assert prolog("1ms") == (1, "unknown:")
    node.write(small_gpu())
    node.control("release", owner="job")
    assert prolog("60s") == (0, "degraded:")

    node.control("release", owner="job")
    node.control("clear", all=True)
    node.wait_for_state("healthy")
    hang_once()
    assert prolog("60s") == (1, "failed:")


def test_a_release_is_applied_after_a_hold_that_was_still_waiting(node):
    node.only_probes("launch")
    start_with_hung_worker(node)
    with socket.socket(socket.AF_UNIX) as client:
        body = b'{"owner": "job", "wait_seconds": 600}'
        client.connect(str(node.socket))
        client.sendall(b"POST /api/v1/hold HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s"
                       % (len(body), body))
        node.request("GET", "/livez")
        assert node.gpu()["holds"] == []
        node.control("release", owner="job")
        assert b" 200 " in client.recv(100)
    assert node.gpu()["holds"] == []
