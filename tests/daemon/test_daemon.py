"""The daemon's verdicts, log, reloads and arguments, and its notifications to systemd."""

import fcntl
import json
import os
import shlex
import signal
import socket
import subprocess

import pytest

from helpers.harness import GPUVETD, TIMEOUT, gpu_id, small_gpu, wait_for


def gpuvetd(*arguments):
    return subprocess.run(
        [GPUVETD, *arguments], capture_output=True, text=True, timeout=TIMEOUT, check=False
    )


def test_a_planted_fault_fails_its_gpu_alone_until_it_is_cleared(fast_node):
    fast_node.only_probes("launch", "shuffle")
    fast_node.write(small_gpu(units=2), small_gpu())
    fast_node.start().wait_for_state("healthy")
    assert fast_node.get("/health").status == 200
    assert fast_node.cli("check", "--timeout", 60).returncode == 0

    fault = {"kind": "shuffle_bit", "unit": 1, "lane": 9, "bit": 7}
    fast_node.write(small_gpu(fault, units=2), small_gpu())
    failed = fast_node.wait_for_state("failed", "wrong_result", gpu=0)
    assert fast_node.get("/health").status == 503
    assert fast_node.cli("check", "--timeout", 60).returncode == 2
    assert fast_node.gpu(1)["state"] == "healthy"
    assert (failed["strikes"], failed["action"]) == (2, "replace")
    assert [failed["evidence"][key] for key in ("probe", "unit", "lane")] == ["shuffle", 1, 9]

    fast_node.write(small_gpu(units=2), small_gpu())
    fast_node.wait_for_rounds(2, gpu=1)
    assert fast_node.gpu(0)["rounds_total"] == failed["rounds_total"]
    assert fast_node.cli("clear", "--gpu", gpu_id(0), "--reason", "swapped").returncode == 0
    assert fast_node.wait_for_state("healthy")["gpus"][0]["evidence"] is None
    events = fast_node.get("/api/v1/history").json()["events"]
    cleared = next(event for event in events if event["kind"] == "clear")
    assert (cleared["message"], cleared["evidence"]["lane"]) == ("swapped", 9)


def test_the_replay_command_finds_the_same_fault_from_any_folder(node):
    node.file = node.folder / "it's $a `node`; #1.json"
    node.write(small_gpu(), small_gpu({"kind": "shuffle_bit", "lane": 5, "bit": 3}))
    node.only_probes("launch", "shuffle")
    del node.settings["sim.node"]
    node.start("--set", f"sim.node={node.file.name}", cwd=node.folder)
    evidence = node.wait_for_state("failed", gpu=1)["evidence"]

    replayed = subprocess.run(
        f"PATH={shlex.quote(str(node.programs))} {evidence['replay']} --json",
        shell=True, cwd="/", capture_output=True, timeout=TIMEOUT, check=False,
    )
    assert replayed.returncode == 2, replayed.stderr
    assert [gpu["evidence"] for gpu in json.loads(replayed.stdout)["gpus"]] == [evidence]


def test_only_changes_of_state_are_logged(fast_node):
    fast_node.start().wait_for_state("healthy")
    before = fast_node.log()
    fast_node.wait_for_rounds(5)
    assert fast_node.log() == before
    assert f"{gpu_id(0)} is healthy/ok" in before


def test_a_gpu_that_falls_off_stays_missing_over_a_restart(fast_node):
    fast_node.write(small_gpu(), small_gpu())
    fast_node.start().wait_for_state("healthy")
    fast_node.write({"absent": True}, small_gpu())
    fast_node.wait_for_state("failed", "missing")
    fast_node.restart().wait_for_rounds(1, gpu=1)
    assert f'gpuvet_gpu_reason{{gpu_address="{gpu_id(0)}",reason="missing"}} 1' in (
        fast_node.get("/metrics").text
    )
    fast_node.write(small_gpu(), small_gpu())
    fast_node.wait_for_state("healthy")


def test_a_driver_that_comes_late_or_goes_away_is_named(fast_node):
    fast_node.write(driver_error="module not loaded")
    status = fast_node.start().wait_for_state("unknown", "driver_unavailable")
    assert status["problems"] == ["sim: module not loaded"]
    fast_node.write(small_gpu())
    assert fast_node.wait_for_state("healthy")["problems"] == []

    fast_node.write(driver_error="version mismatch")
    status = fast_node.wait_for_state("unknown", "driver_unavailable")
    assert "version mismatch" in status["message"]
    fast_node.settings["gpus.driver_grace"] = "100ms"
    fast_node.reload()
    fast_node.wait_for_state("failed", "missing")
    fast_node.write(small_gpu(), driver="sim-2")
    fast_node.wait_for_state("healthy")


@pytest.mark.parametrize("telemetry, state, reason", [
    ({"xid": 79}, "failed", "hardware_error"),
    ({"ecc_uncorrected": 1}, "failed", "hardware_error"),
    ({"xid": 94}, "degraded", "hardware_warning"),
])
def test_telemetry_counts_on_a_busy_gpu_and_not_again_after_clear(
        fast_node, telemetry, state, reason):
    fast_node.write(small_gpu(busy=True))
    fast_node.start().wait_for_state("untested", "busy")
    fast_node.write(small_gpu(busy=True, telemetry=telemetry))
    fast_node.wait_for_state(state, reason)
    assert fast_node.cli("clear", "--all", "--force").returncode == 0
    fast_node.restart().wait_for_rounds(2, outcome="skipped")
    assert fast_node.status()["state"] == "untested"


@pytest.mark.parametrize("xid", [13, 31, 43])
def test_an_applications_xid_is_only_counted(fast_node, xid):
    fast_node.write(small_gpu(telemetry={"xid": xid}))
    gpu = fast_node.start().wait_for_state("healthy", gpu=0)
    assert [event["name"] for event in gpu["telemetry"]["events"]] == [f"xid {xid}"]


def test_a_reload_takes_good_settings_and_ignores_bad_ones(fast_node):
    fast_node.write(small_gpu(), small_gpu("drop_launch"))
    fast_node.start().wait_for_state("failed")
    fast_node.settings["daemon.node_name"] = "renamed"
    fast_node.settings["probes.advisory"] = "all"
    fast_node.reload()
    assert [fast_node.status()[key] for key in ("host", "state")] == ["renamed", "failed"]

    fast_node.settings["daemon.node_name"] = "again"
    fast_node.settings["probes.intreval"] = "1s"
    fast_node.reload()
    fast_node.wait_for_rounds(1)
    assert "probes.interval" in fast_node.log()
    assert fast_node.status()["host"] == "renamed"


def test_systemd_is_notified_though_all_gpus_hang(fast_node):
    fast_node.write(small_gpu("hang"), small_gpu("hang"))
    fast_node.settings["probes.timeout"] = "1h"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(fast_node.folder / "notify"))
        systemd.settimeout(TIMEOUT)

        def hear(word):
            wait_for(lambda: word in systemd.recv(1024), word)

        fast_node.start(env={"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "400000"})
        hear(b"READY=1")
        while len(fast_node.workers("worker-sim")) < 2:
            hear(b"WATCHDOG=1")
        for _ in range(8):
            hear(b"WATCHDOG=1")
        assert [fast_node.get(path).status for path in ("/livez", "/metrics")] == [200, 200]
        fast_node.process.send_signal(signal.SIGTERM)
        hear(b"STOPPING=1")
    assert fast_node.stop() == 0


def test_a_second_daemon_on_one_state_folder_is_refused(fast_node):
    fast_node.start()
    second = gpuvetd(*fast_node.arguments(), "--set",
                     f"daemon.socket={fast_node.folder}/other.sock")
    assert second.returncode == 1
    assert f"already using {fast_node.state_dir}" in second.stderr


def test_check_config_only_checks(node):
    assert gpuvetd("--check-config", *node.arguments()).returncode == 0
    assert not node.state_dir.exists()


@pytest.mark.parametrize("arguments, cause", [
    (["--frobnicate"], "--frobnicate is not an option"),
    (["start"], "start is not an option"),
    (["--config"], "--config needs a value"),
    (["--config", "/nonexistent/gpuvet.conf"], "/nonexistent/gpuvet.conf"),
    (["--set", "probes.interval=soon"], "soon"),
    (["--set", "probes.interval=1s"] * 65, "too often"),
])
def test_a_bad_argument_is_named(arguments, cause):
    refused = gpuvetd("--check-config", *arguments)
    assert refused.returncode == 64
    assert cause in refused.stderr


def test_a_log_that_nobody_reads_loses_lines_and_stops_nothing(fast_node):
    unread, log = os.pipe()
    fcntl.fcntl(log, fcntl.F_SETPIPE_SZ, 4096)
    fast_node.process = subprocess.Popen([GPUVETD, *fast_node.arguments()], stderr=log)
    os.close(log)
    with open(unread, "rb", buffering=0) as reader:
        wait_for(lambda: b"listening" in reader.read(4096))
        for _ in range(20):
            assert fast_node.control("pause", reason="x" * 300).status == 200
        said = bytearray()
        wait_for(lambda: said.extend(reader.read(4096)) or b"lines of this log" in said)
        assert 0 < said.count(b"x" * 300) < 20
        assert fast_node.stop() == 0
