"""The advice in the status document, the worst GPU, and the job that a finding names."""

import json
import shlex
from datetime import datetime

import pytest

from helpers.harness import gpu_id, kinds, small_gpu, wait_for, wait_until_well_after_boot

HOT = {"temperature_celsius": 99, "temperature_limit_celsius": 90}
COOL = {"temperature_celsius": 41, "temperature_limit_celsius": 90}


@pytest.fixture
def node(node):
    node.only_probes("launch")
    node.settings["probes.interval"] = "1d"
    return node


def commands(subject):
    return [step["command"] for step in subject["advice"] if step["command"]]


def words(subject):
    return " ".join(step["text"] for step in subject["advice"])


def printed(node, *arguments):
    return " ".join(node.cli(*arguments).stdout.split())


def follow(node, command):
    program, *arguments = shlex.split(command)
    assert program == "gpuvet"
    node.cli(*arguments).check_returncode()


def seconds(time):
    return datetime.fromisoformat(time).timestamp()


def fail_three_ways(node):
    node.write(small_gpu("crash"), small_gpu("drop_launch", model="Another"), small_gpu(),
               small_gpu())
    node.start().wait_for_state("failed", "crashed", gpu=0)
    node.wait_for_state("failed", "wrong_result", gpu=1)
    node.wait_for_state("healthy", gpu=3)
    node.control("fail", gpus=["2"], reason="NaNs")


def test_each_gpu_has_its_own_advice_and_no_clear_names_two(node):
    fail_three_ways(node)
    status = node.status()
    crashed, wrong, reported, healthy = status["gpus"]
    assert ["reset" in words(gpu) for gpu in status["gpus"]] == [True, False, False, False]
    assert commands(crashed) == [f"gpuvet clear --gpu {gpu_id(0)}"]
    assert commands(wrong) == ["gpuvet doctor", f"gpuvet clear --gpu {gpu_id(1)}"]
    assert commands(reported) == [f"gpuvet clear --gpu {gpu_id(2)}"] and healthy["advice"] == []
    assert commands(status) == commands(wrong) + commands(crashed) + commands(reported)
    for gpu in status["gpus"]:
        its = [step["text"] for step in status["advice"] if gpu["id"] in step["gpus"]]
        assert its == [step["text"] for step in gpu["advice"]]

    for text in printed(node, "status"), printed(node, "report"):
        for step in status["advice"]:
            assert f"{step['text']} {step['command'] or ''}" in text

    node.write(*[small_gpu()] * 4)
    follow(node, commands(crashed)[0])
    node.wait_for_state("healthy", gpu=0)
    assert [kinds(node.gpu(at)) for at in (1, 2)] == [["wrong_result"], ["reported"]]


def test_every_client_names_the_same_worst_gpu(node):
    fail_three_ways(node)
    status = node.status()
    assert status["worst_gpu"] == gpu_id(1) and status["message"].startswith(gpu_id(1))
    assert [gpu["rank"] for gpu in status["gpus"]] == [1, 0, 2, 3]
    assert json.loads(node.cli("check", "--json", "--timeout", 60).stdout)["gpu"] == gpu_id(1)

    narrowed = json.loads(node.cli("status", "--json", "--gpu", "0,1").stdout)
    assert (narrowed["worst_gpu"], narrowed["reason"]) == (gpu_id(1), "wrong_result")
    narrowed = json.loads(node.cli("status", "--json", "--gpu", "2,3").stdout)
    assert narrowed["worst_gpu"] == gpu_id(2) and commands(narrowed) == commands(node.gpu(2))


def test_gpus_that_share_a_paragraph_each_get_their_command(node):
    node.write(small_gpu(), small_gpu())
    node.start().wait_for_state("healthy")
    node.control("fail", all=True, reason="NaNs")
    text = printed(node, "status")
    assert f"{gpu_id(0)} and 1 more failed" in text
    assert f"gpuvet clear --gpu {gpu_id(0)} gpuvet clear --gpu {gpu_id(1)}" in text
    assert node.status()["advice"][0]["gpus"] == [gpu_id(0), gpu_id(1)]


def test_clear_all_is_advised_only_while_it_would_clear_no_gpus_failure(node):
    node.write(small_gpu(), small_gpu(), sxid=20034)
    status = node.start().wait_for_state("failed")
    assert commands(status) == ["gpuvet clear --all"] and status["advice"][0]["gpus"] == []
    assert "gpuvet clear --all" in printed(node, "status")
    node.control("fail", gpus=["1"], reason="NaNs")
    assert commands(node.status()) == [f"gpuvet clear --gpu {gpu_id(1)}"]


@pytest.mark.parametrize("bad, good, was", [
    (HOT, COOL, "the GPU was at 99 °C"),
    ({"remap_pending": 1}, {"remap_pending": 0}, "was to be remapped"),
    ({"pcie_width": 8, "pcie_max_width": 16}, {"pcie_width": 16, "pcie_max_width": 16}, "used 8"),
    ({"links_up": 17, "links_expected": 18}, {"links_up": 18, "links_expected": 18}, "were up"),
    ({"throttled": 1}, {"throttled": 0}, "was slowing"),
], ids=["hot", "remap", "pcie", "links", "throttled"])
def test_a_reading_that_is_good_again_is_in_the_past_and_has_an_end(node, bad, good, was):
    node.write(small_gpu(telemetry=bad))
    before = node.start().wait_for_state("degraded", gpu=0)
    assert was not in before["message"] and before["findings"][0]["ends_at"] is None
    assert "good for 10 min" in words(before) and "clear" not in str(before["advice"])

    node.write(small_gpu(telemetry=good))
    node.control("run")
    status = node.status()
    [gpu] = status["gpus"]
    assert (gpu["state"], gpu["action"], commands(gpu)) == ("degraded", "watch", [])
    assert was in gpu["message"] and "ends in about" in words(gpu) and "reset" not in words(gpu)
    assert 400 < seconds(gpu["findings"][0]["ends_at"]) - seconds(status["time"]) <= 601

    node.control("pause")
    gpu = node.restart().gpu()
    assert was in gpu["message"] and "reset" not in words(gpu) and "gpuvet resume" in commands(gpu)

    node.write(small_gpu(telemetry=bad))
    node.control("resume")
    node.control("run")
    assert (node.gpu()["message"], node.gpu()["advice"]) == (before["message"], before["advice"])


def test_every_reading_that_is_good_again_reads_well(node):
    both = {"memory_temperature_limit_celsius": 95, "pcie_max_width": 16, "links_expected": 18}
    cases = [
        ("memory_temperature_celsius", 99, 50, "its memory was at 99 °C, and its limit was 95"),
        ("pcie_width", 8, 16, "its PCIe link used 8 of 16 lanes"),
        ("links_up", 17, 18, "17 of its 18 links to other GPUs were up"),
        ("fabric_failed", 1, 0, "it was not in its GPU fabric, or not fully"),
        ("fabric_recovering", 1, 0, "its GPU fabric was still recovering from an error"),
        ("remap_pending", 1, 0, "bad memory was to be remapped at the next reset"),
        ("repair_pending", 1, 0,
         "a bad unit or memory channel was to be swapped for a spare at the next reset"),
        ("throttled", 1, 0, "the hardware was slowing itself for heat or a power fault"),
        ("sensors_failed", 1, 0,
         "its sensors were not answering, so heat and power faults would go unseen"),
        ("link_errors_uncorrected", 2, 2, "its links to other GPUs have had 2 uncorrected errors"),
    ]
    wait_until_well_after_boot()
    node.write(*(small_gpu(telemetry={**both, name: bad}) for name, bad, _, _ in cases))
    node.start()
    for position in range(len(cases)):
        node.wait_for_state("degraded", gpu=position)
    node.write(*(small_gpu(telemetry={**both, **COOL, name: good}) for name, _, good, _ in cases))
    for _ in range(2):
        gpus = node.control("run").json()["gpus"]
        assert [gpu["message"] for gpu in gpus] == [message for *_, message in cases]


def test_a_finding_that_the_site_made_a_failure_ends_only_by_clear(node):
    node.settings["health.fail_on"] = "hot"
    node.write(small_gpu(telemetry=HOT))
    node.start().wait_for_state("failed")
    node.write(small_gpu(telemetry=COOL))
    node.control("run")
    gpu = node.gpu()
    assert "was at 99" in gpu["message"] and gpu["findings"][0]["ends_at"] is None
    follow(node, *commands(gpu))
    node.wait_for_state("healthy")


def test_a_retest_is_told_what_it_waits_for(node):
    node.start().wait_for_state("healthy")
    node.control("hold", owner="job")
    node.control("fail", all=True, reason="NaNs")
    node.control("clear", all=True)
    assert "Let the job end" in words(node.gpu())

    node.control("pause")
    node.control("release", owner="job")
    assert commands(node.gpu()) == ["gpuvet resume", f"gpuvet clear --force --gpu {gpu_id(0)}"]
    follow(node, commands(node.gpu())[0])
    assert node.wait_for_state("healthy")["advice"] == []


@pytest.mark.parametrize("command", [["run"], ["burn", "--for", "1s"]], ids=["run", "burn"])
def test_without_a_daemon_no_command_needs_one(node, command):
    node.settings.pop("probes.disable")
    node.write(small_gpu("crash"))
    status = json.loads(node.cli(*command, "--json").stdout)
    assert commands(status) == [] and "run this again" in words(status)
    assert words(status) in printed(node, *command)


def test_a_gpu_that_goes_missing_under_a_job_names_it_for_good(node):
    node.write(small_gpu(), small_gpu())
    node.start().wait_for_state("healthy")
    node.control("hold", owner="slurm-7", gpus=["1"])
    node.write(small_gpu("drop_launch"), small_gpu(absent=True))
    node.control("run")
    node.wait_for_state("failed", "missing", gpu=1)
    node.control("release", owner="slurm-7")
    node.control("hold", owner="slurm-8")
    node.restart()
    wait_for(lambda: kinds(node.gpu(1)), "the stored finding")
    assert [node.gpu(at)["findings"][0]["job"] for at in (0, 1)] == [None, "slurm-7"]
    assert "(during slurm-7)" in printed(node, "status", "--gpu", gpu_id(1))


def test_a_gpu_that_fails_just_after_a_job_names_it(node):
    node.start().wait_for_state("healthy")
    node.control("hold", owner="slurm-7")
    node.write(small_gpu("drop_launch"))
    node.control("release", owner="slurm-7")
    node.control("run")
    [finding] = node.wait_for_state("failed", gpu=0)["findings"]
    assert finding["job"] == "slurm-7" and finding["message"].endswith("(just after slurm-7)")
    assert "just after slurm-7" in printed(node, "report")


def test_the_times_as_numbers_are_the_times_as_text(node):
    node.write(small_gpu("drop_launch"))
    node.start().wait_for_state("failed")
    node.control("pause")
    for status in node.status(), node.restart().status():
        [gpu] = status["gpus"]
        assert status["unix_seconds"]["paused_since"] == seconds(status["paused"]["since"])
        assert gpu["unix_seconds"]["round_started"] == seconds(gpu["round"]["started"])
        assert gpu["unix_seconds"]["since"] == seconds(gpu["since"])
        assert gpu["unix_seconds"]["last_pass"] is None
