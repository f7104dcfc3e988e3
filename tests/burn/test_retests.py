"""What a burn tells the daemon, and the retest that a burn's failure carries."""

import json
import shlex
import signal
import subprocess

import pytest

from helpers.burns import burn, burning, outcome, verdicts, workers_of
from helpers.harness import gpu_id, kinds, small_gpu, wait_for

HOT = {"kind": "matrix_bit", "hot": True}


def record(node, *arguments, length="1ms"):
    return node.cli("burn", "--record", "--for", length, *arguments)


def after_rounds(node, gpu=0):
    node.control("run", level="full")
    return node.gpu(gpu)


def test_a_hot_fault_is_failed_until_a_burn_as_long_passes(node):
    node.only_probes("launch", "matrix_volume")
    node.write(small_gpu(HOT, telemetry={"temperature_celsius": 83}))
    node.start().wait_for_state("healthy")
    assert record(node, length="1500ms").returncode == 2
    found = node.restart().gpu()["evidence"]
    assert found["burn"].pop("phase") in ("round", "matrix", "heat", "heat_and_memory", "steps")
    assert found["burn"] == {"planned_seconds": 1.5, "temperature_celsius": 83, "peer": None}
    assert found["replay"].startswith(f"gpuvet burn --gpu {gpu_id(0)} --for 1500ms")
    report = " ".join(node.cli("report").stdout.split())
    assert "a burn of 1500ms" in report and "phase, at 83 °C" in report

    node.write(small_gpu(telemetry={"temperature_celsius": 40}))
    assert "not its retest: its failure has not been cleared" in record(node).stderr
    node.control("clear", all=True)
    assert after_rounds(node.restart())["state"] == "failed"
    warning = record(node).stderr
    assert "still has it failed" in warning and "shorter than 1500ms" in warning
    without_probe = record(node, "--set", "probes.disable=" + node.settings["probes.disable"] +
                           ",matrix_volume", length="1500ms")
    assert "left out matrix_volume" in without_probe.stderr
    assert without_probe.returncode == 0 and after_rounds(node)["state"] == "failed"

    retest, force = (step["command"] for step in node.gpu()["advice"])
    assert "clear --force" in force
    done = node.cli(*shlex.split(retest)[1:])
    assert (done.returncode, done.stderr) == (0, "")
    assert after_rounds(node)["state"] == "healthy"
    wait_for(lambda: "which was its retest" in " ".join(node.cli("history").stdout.split()))


def test_a_link_that_hung_needs_a_burn_that_passes_that_link(node):
    node.only_probes("launch")
    node.write(small_gpu("link_hang"), small_gpu(), small_gpu())
    node.start().wait_for_state("healthy")
    assert record(node, "--set", "probes.timeout=1s").returncode == 2
    node.write(small_gpu(), small_gpu(), small_gpu(), driver="another")
    gpu = after_rounds(node)
    assert (gpu["state"], kinds(gpu)) == ("failed", [])
    peer = gpu["message"].split("link with ")[1].split(";")[0]
    other, = {gpu_id(1), gpu_id(2)} - {peer}
    for gpus in "0", f"0,{other}":
        assert record(node, "--gpu", gpus).returncode == 0
        assert node.gpu()["state"] == "failed"
    assert record(node).returncode == 0
    assert after_rounds(node)["state"] == "healthy"


@pytest.mark.parametrize("how", [signal.SIGHUP, signal.SIGKILL])
def test_the_daemon_hears_of_a_failure_while_the_burn_goes_on(node, how):
    node.only_probes("memory")
    node.write(small_gpu(), small_gpu({"kind": "memory_bit", "offset": 15 << 20}))
    node.start().wait_for_state("healthy")
    with burning(node, "--record", "--json", length="2h") as process:
        gpu = node.wait_for_state("failed", gpu=1)
        assert process.poll() is None and gpu["evidence"]["burn"]["planned_seconds"] == 7200
        process.send_signal(how)
        if how == signal.SIGHUP:
            code, status = outcome(process)
            assert (code, verdicts(status)) == (2, {0: "incomplete", 1: "wrong_result"})
    events = json.loads(node.cli("history", "--json").stdout)["events"]
    assert "burn" not in [event["kind"] for event in events]


def test_a_hangup_with_no_reader_still_records_what_the_daemon_missed(node):
    node.only_probes("memory")
    node.write(small_gpu(), small_gpu({"kind": "memory_bit", "offset": 15 << 20}))
    with burning(node, "--record", stderr=subprocess.STDOUT) as process:
        wait_for(lambda: len(workers_of(process)) == 1, "one GPU to fail")
        node.start()
        process.stdout.close()
        process.send_signal(signal.SIGHUP)
        process.send_signal(signal.SIGINT)
        node.wait_for_state("failed", "wrong_result", gpu=1)


def test_a_signal_loses_no_advisory_result(node):
    node.only_probes("shuffle", "memory")
    node.settings["probes.advisory"] = "shuffle"
    node.write(small_gpu("shuffle_bit"))
    said = node.folder / "said"
    said.touch()
    node.replace_program("gpuvet-worker-sim", f'"$REAL" "$1" | tee {said}')
    with burning(node, "--json", workers=0) as process:
        wait_for(lambda: '"phase":"memory"' in said.read_text(), "the phase after the first round")
        process.send_signal(signal.SIGHUP)
        gpu, = outcome(process)[1]["gpus"]
    assert (gpu["state"], kinds(gpu)) == ("unknown", ["advisory"])


def test_a_burn_under_nohup_outlasts_a_hangup(node):
    node.only_probes("launch")
    with burning(node, "--json", length="1s",
                 preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as process:
        process.send_signal(signal.SIGHUP)
        assert outcome(process)[0] == 0


def test_a_drivers_failure_during_a_burn_needs_a_burn_too(node):
    node.only_probes("launch")
    node.start().wait_for_state("healthy")
    with burning(node, "--record", "--json", "--set", "health.fail_on=hot") as process:
        node.write(small_gpu(telemetry={"temperature_celsius": 99}))
        assert outcome(process)[0] == 2
    node.write(small_gpu())
    node.control("clear", all=True)
    assert "a burn of 10min" in after_rounds(node)["message"]


def test_a_burn_that_compares_nothing_is_no_retest_of_a_slow_gpu(node):
    node.only_probes("arithmetic")
    node.settings["health.fail_on"] = "slow"
    node.write(small_gpu({"kind": "slow_gpu", "factor": 3}), small_gpu())
    node.start().control("pause")
    assert record(node).returncode == 2
    node.control("resume")
    node.write(small_gpu(), small_gpu())
    node.control("run")
    node.control("clear", all=True)
    assert record(node, "--gpu", "0").returncode == 0
    gpu = after_rounds(node.restart())
    assert "beside its peers" in gpu["message"]
    assert node.cli(*shlex.split(gpu["advice"][0]["command"])[1:]).returncode == 0
    assert after_rounds(node)["state"] == "healthy"


def test_the_sites_advisory_probes_apply_to_links_and_to_records(node):
    node.only_probes("launch")
    node.write(small_gpu("link_bit"), small_gpu(), small_gpu())
    code, status = burn(node, "--set", "probes.advisory=transfer")
    assert (code, verdicts(status)) == (1, {0: "advisory"})

    node.settings["probes.advisory"] = "transfer"
    node.start().wait_for_state("healthy")
    assert record(node, "--set", "probes.advisory=").returncode == 2
    assert kinds(node.gpu()) == ["advisory"]


@pytest.mark.parametrize("command", [["burn", "--for", "1ms"], ["run"]])
def test_the_timeline_says_what_recorded_a_failure(node, command):
    node.only_probes("shuffle")
    node.start().wait_for_state("healthy")
    node.control("hold", owner="job")
    node.write(small_gpu("shuffle_bit"))
    assert node.cli(*command, "--record").returncode == 2
    item, = wait_for(lambda: [item for item in node.get("/api/v1/history").json()["timeline"]
                              if item["event"] == "fail"])
    assert item["title"] == "Failure reported"
    assert item["message"].startswith(f"by `gpuvet {command[0]} --record`: shuffle")
