"""The daemon's main job, its arguments and its dealings with systemd."""

import fcntl
import json
import os
import shlex
import signal
import socket
import subprocess

import pytest

from helpers.harness import GPUVETD, PATIENCE, gpu_id, small_gpu, wait_for


def gpuvetd(*arguments):
    return subprocess.run(
        [GPUVETD, *arguments], capture_output=True, text=True, timeout=PATIENCE, check=False
    )


def test_a_planted_fault_fails_its_gpu_alone_until_it_is_cleared(brisk):
    brisk.only_probes("launch", "shuffle")
    brisk.write(small_gpu(units=2), small_gpu())
    brisk.start().wait_for_state("healthy")
    assert brisk.get("/health").status == 200
    assert brisk.cli("check", "--timeout", 60).returncode == 0

    fault = {"kind": "shuffle_bit", "unit": 1, "lane": 9, "bit": 7}
    brisk.write(small_gpu(fault, units=2), small_gpu())
    failed = brisk.wait_for_state("failed", "wrong_result", gpu=0)
    assert brisk.get("/health").status == 503
    assert brisk.cli("check", "--timeout", 60).returncode == 2
    assert brisk.gpu(1)["state"] == "healthy"
    assert (failed["strikes"], failed["action"]) == (2, "replace")
    assert [failed["evidence"][key] for key in ("probe", "unit", "lane")] == ["shuffle", 1, 9]

    brisk.write(small_gpu(units=2), small_gpu())
    brisk.wait_for_rounds(2, gpu=1)
    assert brisk.gpu(0)["rounds_total"] == failed["rounds_total"]
    assert brisk.cli("clear", "--gpu", gpu_id(0), "--reason", "swapped").returncode == 0
    assert brisk.wait_for_state("healthy")["gpus"][0]["evidence"] is None
    events = brisk.get("/api/v1/history").json()["events"]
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
        shell=True, cwd="/", capture_output=True, timeout=PATIENCE, check=False,
    )
    assert replayed.returncode == 2, replayed.stderr
    assert [gpu["evidence"] for gpu in json.loads(replayed.stdout)["gpus"]] == [evidence]


def test_only_changes_of_state_are_logged(brisk):
    brisk.start().wait_for_state("healthy")
    before = brisk.log()
    brisk.wait_for_rounds(5)
    assert brisk.log() == before
    assert f"{gpu_id(0)} is healthy/ok" in before


def test_a_gpu_that_falls_off_stays_missing_over_a_restart(brisk):
    brisk.write(small_gpu(), small_gpu())
    brisk.start().wait_for_state("healthy")
    brisk.write({"absent": True}, small_gpu())
    brisk.wait_for_state("failed", "missing")
    brisk.restart().wait_for_rounds(1, gpu=1)
    assert f'gpuvet_gpu_reason{{gpu_address="{gpu_id(0)}",reason="missing"}} 1' in (
        brisk.get("/metrics").text
    )
    brisk.write(small_gpu(), small_gpu())
    brisk.wait_for_state("healthy")


def test_a_driver_that_comes_late_or_goes_away_is_named(brisk):
    brisk.write(driver_error="module not loaded")
    status = brisk.start().wait_for_state("unknown", "driver_unavailable")
    assert status["problems"] == ["sim: module not loaded"]
    brisk.write(small_gpu())
    assert brisk.wait_for_state("healthy")["problems"] == []

    brisk.write(driver_error="version mismatch")
    assert "version mismatch" in brisk.wait_for_state("unknown", "driver_unavailable")["message"]
    brisk.settings["gpus.driver_grace"] = "100ms"
    brisk.reload()
    brisk.wait_for_state("failed", "missing")
    brisk.write(small_gpu(), driver="sim-2")
    brisk.wait_for_state("healthy")


@pytest.mark.parametrize("telemetry, state, reason", [
    ({"xid": 79}, "failed", "hardware_error"),
    ({"ecc_uncorrected": 1}, "failed", "hardware_error"),
    ({"xid": 94}, "degraded", "hardware_warning"),
])
def test_telemetry_counts_on_a_busy_gpu_and_not_again_after_clear(brisk, telemetry, state, reason):
    brisk.write(small_gpu(busy=True))
    brisk.start().wait_for_state("untested", "busy")
    brisk.write(small_gpu(busy=True, telemetry=telemetry))
    brisk.wait_for_state(state, reason)
    assert brisk.cli("clear", "--all", "--force").returncode == 0
    brisk.restart().wait_for_rounds(2, outcome="skipped")
    assert brisk.status()["state"] == "untested"


@pytest.mark.parametrize("xid", [13, 31, 43])
def test_an_applications_xid_is_only_counted(brisk, xid):
    brisk.write(small_gpu(telemetry={"xid": xid}))
    gpu = brisk.start().wait_for_state("healthy", gpu=0)
    assert [event["name"] for event in gpu["telemetry"]["events"]] == [f"xid {xid}"]


def test_a_reload_takes_good_settings_and_ignores_bad_ones(brisk):
    brisk.write(small_gpu(), small_gpu("drop_launch"))
    brisk.start().wait_for_state("failed")
    brisk.settings["daemon.node_name"] = "renamed"
    brisk.settings["probes.advisory"] = "all"
    brisk.reload()
    assert [brisk.status()[key] for key in ("host", "state")] == ["renamed", "failed"]

    brisk.settings["daemon.node_name"] = "again"
    brisk.settings["probes.intreval"] = "1s"
    brisk.reload()
    brisk.wait_for_rounds(1)
    assert "probes.interval" in brisk.log()
    assert brisk.status()["host"] == "renamed"


def test_systemd_hears_from_a_daemon_whose_gpus_all_hang(brisk):
    brisk.write(small_gpu("hang"), small_gpu("hang"))
    brisk.settings["probes.timeout"] = "1h"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(brisk.folder / "notify"))
        systemd.settimeout(PATIENCE)

        def hear(word):
            wait_for(lambda: word in systemd.recv(1024), word)

        brisk.start(env={"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "400000"})
        hear(b"READY=1")
        while len(brisk.workers("worker-sim")) < 2:
            hear(b"WATCHDOG=1")
        for _ in range(8):
            hear(b"WATCHDOG=1")
        assert [brisk.get(path).status for path in ("/livez", "/metrics")] == [200, 200]
        brisk.process.send_signal(signal.SIGTERM)
        hear(b"STOPPING=1")
    assert brisk.stop() == 0


def test_a_second_daemon_on_one_state_folder_is_refused(brisk):
    brisk.start()
    second = gpuvetd(*brisk.arguments(), "--set", f"daemon.socket={brisk.folder}/other.sock")
    assert second.returncode == 1
    assert f"already using {brisk.state_dir}" in second.stderr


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


def test_a_log_that_nobody_reads_loses_lines_and_stops_nothing(brisk):
    unread, log = os.pipe()
    fcntl.fcntl(log, fcntl.F_SETPIPE_SZ, 4096)
    brisk.process = subprocess.Popen([GPUVETD, *brisk.arguments()], stderr=log)
    os.close(log)
    with open(unread, "rb", buffering=0) as reader:
        wait_for(lambda: b"listening" in reader.read(4096))
        for _ in range(20):
            assert brisk.control("pause", reason="x" * 300).status == 200
        said = bytearray()
        wait_for(lambda: said.extend(reader.read(4096)) or b"lines of this log" in said)
        assert 0 < said.count(b"x" * 300) < 20
        assert brisk.stop() == 0
