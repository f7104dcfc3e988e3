"""Each command on the simulated node, read as an operator would read it."""

import json
import os
import re
import subprocess

import pytest

from helpers.harness import TIMEOUT, all_probes, gpu_id, small_gpu

BAD_LANE = {"kind": "shuffle_bit", "unit": 1, "lane": 12, "bit": 7}


def read(node, *arguments, code=0):
    """A command's text with its wrapping undone, after checking its SIMULATED mark and width."""
    result = node.cli(*arguments)
    assert (result.returncode, result.stderr) == (code, ""), result
    assert "SIMULATED" in result.stdout
    for line in result.stdout.splitlines():
        assert (len(line) <= 80 or str(node.folder) in line) and line == line.rstrip()
    return " ".join(result.stdout.split())


def read_json(node, *arguments, code=0):
    result = node.cli(*arguments, "--json")
    assert result.returncode == code, result
    return json.loads(result.stdout)


@pytest.fixture
def failed(node):
    """A daemon whose second GPU has failed."""
    node.only_probes("launch", "shuffle")
    node.write(small_gpu(), small_gpu(BAD_LANE, units=2, uuid="GPU-bad", model="Model X",
                                      telemetry={"ecc_corrected": 17}))
    node.start().wait_for_state("failed", gpu=1)
    node.wait_for_state("healthy", gpu=0)
    return node


def test_run_shows_every_probe_of_a_healthy_gpu_and_stores_nothing(node):
    text = read(node, "run", "--seed", 7)
    assert "HEALTHY (1 GPU healthy)" in text and "quick round, seed 7" in text
    for probe in all_probes():
        assert f" {probe} pass " in text
    assert not node.state_dir.exists()


def test_run_follows_its_options(node):
    node.write(small_gpu("crash"), small_gpu())
    [gpu] = read_json(node, "run", "--gpu", "02:00.0", "--probe", "Launch", "--level", "full",
                      "--seed", 2**53 - 1)["gpus"]
    round_ = gpu["round"]
    assert (gpu["id"], round_["level"], round_["seed"]) == (gpu_id(1), "full", 2**53 - 1)
    assert [probe["name"] for probe in round_["probes"]] == ["launch"]


def test_run_locates_a_fault_and_its_replay_can_be_pasted(node):
    node.file = node.settings["sim.node"] = node.folder / "Bob's --node.json"
    node.write(small_gpu(BAD_LANE, units=2))
    output = node.cli("run", "--probe", "shuffle")
    evidence = r"unit 1[^:]*, lane 12 returned 0x\w+, not 0x\w+"
    found = re.search(evidence, " ".join(output.stdout.split()))
    assert output.returncode == 2 and found, output.stdout

    replay = re.search(r"Replay +((?:.*\\\n)*.*)", output.stdout)[1]
    again = subprocess.run(["bash", "-c", replay + " --config /dev/null"], capture_output=True,
                           env={**os.environ, "PATH": f"{node.programs}:{os.environ['PATH']}"},
                           text=True, timeout=TIMEOUT, check=False)
    assert again.returncode == 2 and found[0] in " ".join(again.stdout.split())


def test_run_is_never_healthy_without_a_round(node):
    node.write(small_gpu(busy=True), small_gpu(busy=True))
    assert f"{gpu_id(0)} and 1 more untested" in read(node, "run", code=3)
    node.write(small_gpu(), driver_error="the driver is on fire")
    assert "the driver is on fire" in read(node, "run", code=3)
    assert "the driver is on fire" in read(node, "doctor", code=1)


def test_a_node_without_gpus(node):
    node.settings.update({"gpus.platform": "amd", "gpus.sysfs": node.folder})
    status = read_json(node, "run", code=3)
    assert (status["reason"], status["gpus"], status["simulated"]) == ("no_gpus", [], False)
    for command, code, words in [
        ("run", 3, "no_gpus"), ("list", 0, "0 GPUs"), ("selftest", 3, "INCONCLUSIVE"),
        ("doctor", 1, "none found"),
    ]:
        result = node.cli(command)
        assert result.returncode == code and words in result.stdout
        assert "SIMULATED" not in result.stdout


def test_list_starts_no_probe(node):
    node.write(small_gpu("crash", uuid="GPU-a", model="Model X"), small_gpu(busy=True))
    text = read(node, "list")
    assert re.search(f"0 {gpu_id(0)} Model X .*idle GPU-a .*1 {gpu_id(1)} .* busy", text)
    [gpu] = read_json(node, "list", "--gpu", "gpu-A")["gpus"]
    assert gpu["id"] == gpu_id(0) and not {"state", "round"} & set(gpu)


def test_selftest_shows_each_probe_failing(node):
    text = read(node, "selftest")
    assert "self-test PASSED" in text
    for probe in all_probes():
        assert f" {probe} caught " in text
    status = read_json(node, "selftest", "--probe", "launch")
    assert status["selftest"] == status["gpus"][0]["selftest"] == "caught"
    assert "state" not in status and "state" not in status["gpus"][0]


@pytest.mark.parametrize("gpu, probe", [
    (small_gpu(busy=True), "launch"), (small_gpu("crash"), "launch"),
    (small_gpu("drop_launch"), "launch"), (small_gpu("drop_launch"), "memory"),
    (small_gpu("drop_launch"), "transfer"), (small_gpu("copy_bit"), "transfer"),
    (small_gpu("shuffle_bit"), "shuffle")], ids=str)
def test_selftest_is_inconclusive_on_a_gpu_that_it_could_not_try(node, gpu, probe):
    node.write(small_gpu(), gpu)
    assert "INCONCLUSIVE" in read(node, "selftest", "--probe", probe, code=3)


@pytest.mark.parametrize("worker", [
    """exec "$REAL" "$(printf %s "$1" | sed 's/"selftest":true/"selftest":false/')" """,
    """ "$REAL" "$1" | sed -u 's/"actual":"[^"]*"/"actual":null/' """,
], ids=["passes", "gives no evidence"])
def test_selftest_fails_a_probe_that_misses_the_flipped_bit(node, worker):
    node.replace_program("gpuvet-worker-sim", worker)
    text = read(node, "selftest", "--probe", "launch", code=2)
    assert "self-test FAILED" in text and "launch missed" in text


def test_doctor_tries_a_kernel_only_on_idle_gpus(node):
    node.only_probes("launch")
    node.write(small_gpu(), small_gpu(busy=True), small_gpu())
    node.start().wait_for_state("healthy", gpu=2)
    read(node, "hold", "--owner", "job 7", "--gpu", 2)
    node.write(small_gpu(), small_gpu("crash", busy=True), small_gpu("crash"))
    text = read(node, "doctor")
    assert re.search(f"ok {gpu_id(0)} .* ran a kernel", text)
    assert f"note {gpu_id(1)} busy" in text and f'note {gpu_id(2)} "job 7" holds it' in text

    read(node, "pause")
    text = read(node, "doctor", code=1)
    assert "gpuvet resume" in text and "ran a kernel" not in text


def test_doctor_names_what_is_wrong(node):
    assert "the nearest is gpus.exclude" in read(node, "doctor", "--set", "exclud=", code=64)
    node.replace_program("gpuvet-worker-sim", None)
    findings = read_json(node, "doctor", code=1)["findings"]
    [finding] = [finding for finding in findings if finding["grade"] == "problem"]
    assert finding["subject"] == gpu_id(0) and finding["message"].startswith("unsupported: ")


def test_status_shows_the_verdict_the_evidence_and_the_advice(failed):
    text = read(failed, "status", code=2)
    evidence = failed.gpu(1)["evidence"]
    assert "FAILED (1 GPU failed, 1 healthy)" in text and "Next Drain the node" in text
    assert f"gpuvet report --gpu {gpu_id(1)}" in text
    assert f"lane 12 returned {evidence['actual']}, not {evidence['expected']}" in text
    assert " shuffle pass " not in text
    assert " shuffle pass " in read(failed, "status", "--verbose", code=2)

    assert read_json(failed, "status", code=2)["gpus"][1]["evidence"] == evidence
    status = read_json(failed, "status", "--gpu", 0)
    assert (status["state"], len(status["gpus"])) == ("healthy", 1)
    assert failed.cli("status", "--gpu", 7).returncode == 64


def test_report_has_what_a_vendor_asks_for(failed):
    text = read(failed, "report", "--gpu", "GPU-bad")
    evidence = failed.gpu(1)["evidence"]
    for fact in ["Model Model X", "Serial not reported", "UUID GPU-bad", "ecc_corrected 17",
                 os.uname().release, f"Place {evidence['place']}", evidence["actual"],
                 "0 passed and 2 did not", "--seed"]:
        assert fact in text
    assert gpu_id(0) not in text
    good, bad = read_json(failed, "report")["gpus"]
    assert (good["history"]["passed_rounds"], len(bad["history"]["failed_rounds"])) == (1, 2)


def test_clear_restores_the_gpu_and_history_keeps_the_evidence(failed):
    actual = failed.gpu(1)["evidence"]["actual"]
    failed.write(small_gpu(), small_gpu(uuid="GPU-bad", units=2))
    assert failed.cli("clear", "--gpu", 7).returncode == 64
    assert f"Cleared {gpu_id(1)}." in read(failed, "clear", "--gpu", 1, "--reason", "reseated")
    failed.wait_for_state("healthy")

    text = read(failed, "history", "--since", "1 h")
    assert "clear reseated" in text and "failed wrong_result" in text and actual in text
    assert actual not in read(failed, "history", "--gpu", 0)
    assert "There are older ones" in read(failed, "history", "--limit", 1)
    assert read_json(failed, "history", "--since", "1ms")["rounds"] == []
    assert "Cleared every GPU." in read(failed, "clear", "--all")


def test_history_of_several_gpus_has_each_entry_once(failed):
    read(failed, "pause")
    whole = read_json(failed, "history")
    joined = read_json(failed, "history", "--gpu", "0,1,GPU-bad")
    for key in "rounds", "events":
        assert sorted(map(str, joined[key])) == sorted(map(str, whole[key])) != []
        assert [entry["time"] for entry in joined[key]] == [entry["time"] for entry in whole[key]]


def test_hold_and_release(node):
    node.only_probes("launch")
    node.write(small_gpu(), small_gpu())
    node.start().wait_for_state("healthy")
    assert f'"a" holds {gpu_id(1)},' in read(node, "hold", "--owner", "a", "--gpu", 1)
    held = read_json(node, "hold", "--owner", 'b "é"')
    assert [gpu["holds"] for gpu in held["gpus"]] == [['b "é"'], ["a", 'b "é"']]
    assert "held by a" in read(node, "status")
    assert f'"a" still holds {gpu_id(1)}' in read(node, "release", "--owner", 'b "é"')
    assert [gpu["holds"] for gpu in node.status()["gpus"]] == [[], ["a"]]


def test_pause_and_resume(node):
    node.only_probes("launch")
    node.start().wait_for_state("healthy")
    assert "(new driver), until 20" in read(node, "pause", "--for", "2 h", "--reason", "new driver")
    assert node.status()["paused"]["until"] and "(new driver)" in read(node, "status")
    assert read_json(node, "pause")["paused"]["until"] is None
    read(node, "resume")
    assert node.status()["paused"] is None
