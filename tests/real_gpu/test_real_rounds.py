"""What only a real GPU can show. These load the first GPU, so they run only with GPUVET_REAL_GPU=1.

GPUVET_ROUNDS sets the length of the soaks (50).
"""

import json
import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from helpers.harness import TIMEOUT, all_probes, wait_for
from helpers.real_gpu import RealGpu

pytestmark = [
    pytest.mark.skipif(os.environ.get("GPUVET_REAL_GPU") != "1", reason="needs GPUVET_REAL_GPU=1"),
    pytest.mark.xdist_group("real GPU"),
]

ROUNDS = int(os.environ.get("GPUVET_ROUNDS", "50"))


@pytest.fixture(scope="module")
def gpu():
    return RealGpu()


@pytest.fixture
def real_node(node, gpu):
    node.settings["gpus.platform"] = gpu.platform
    del node.settings["sim.node"], node.settings["probes.timeout"]
    return node


def assert_passed_everywhere(found):
    assert (found["state"], found["strikes"]) == ("healthy", 0), found
    for probe in found["round"]["probes"]:
        if probe["result"] != "unsupported":
            assert (probe["result"], probe["units_covered"]) == ("pass", found["units"]), probe


def assert_worker_passed(output):
    messages = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    reports = [message["probe"] for message in messages if "probe" in message]
    assert [report for report in reports if report["result"] not in ("pass", "unsupported")] == []
    assert len(reports) == len(all_probes())
    assert messages[-1]["end"]["ending"] == "done"


@pytest.mark.parametrize("level, times", [("quick", 1), ("full", max(1, ROUNDS // 50))])
def test_every_probe_passes_on_every_unit(gpu, level, times):
    for _ in range(times):
        assert_passed_everywhere(gpu.run("--level", level))


def test_selftest_is_caught_by_every_probe(real_node):
    done = real_node.cli("selftest")
    assert done.returncode == 0, done.stdout + done.stderr


def test_selftests_locate_every_injected_bit(gpu):
    def one_selftest(seed):
        output = subprocess.check_output(gpu.worker_command(seed, selftest=True), text=True)
        reports = [json.loads(line).get("probe") for line in output.splitlines()]
        tried = [report for report in reports if report and report["result"] != "unsupported"]
        assert tried
        for report in tried:
            named = report["evidence"]["unit"], report["evidence"]["lane"]
            planted = report["planted_unit"], report["planted_lane"]
            assert (report["result"], named) == ("fail", planted), (seed, report)
            assert not report["stray"], (seed, report)
            assert (None in planted) == (report["name"] in ("memory", "transfer")), (seed, report)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(one_selftest, random.sample(range(2 ** 53), ROUNDS // 2)))


@pytest.mark.parametrize("interval, rounds", [("1s", 50), ("100ms", ROUNDS)])
def test_daemon_raises_no_alarm(real_node, gpu, interval, rounds):
    real_node.settings["probes.interval"] = interval
    real_node.start().wait_for_state("healthy")
    passes = 0
    while passes < rounds:
        real_node.wait_for_rounds(1, gpu.id)
        found = real_node.gpu(gpu.id)
        assert_passed_everywhere(found)
        assert real_node.get("/health").status == 200
        passes = found["rounds_total"].pop("pass")
        assert not any(found["rounds_total"].values()), found["rounds_total"]


def test_workers_that_share_the_gpu_raise_no_alarm(gpu):
    def one_round(seed):
        assert_worker_passed(subprocess.check_output(gpu.worker_command(seed), text=True))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(one_round, random.sample(range(2 ** 53), ROUNDS)))


def test_no_alarm_beside_a_job_that_saturates_the_gpu(gpu):
    with gpu.job():
        for _ in range(ROUNDS // 5):
            assert_passed_everywhere(gpu.run("--set", "gpus.when_busy=share"))


def test_job_makes_it_busy_and_nothing_is_probed(gpu):
    with gpu.job():
        found = gpu.run()
    assert (found["state"], found["reason"], found["round"]) == ("untested", "busy", None)


def test_job_that_takes_all_memory_in_mid_round_is_no_strike(real_node, gpu):
    real_node.settings.update({"probes.interval": "1h", "gpus.when_busy": "share"})
    real_node.start().wait_for_state("healthy")

    def probing():
        return subprocess.run(["pgrep", "--parent", str(real_node.process.pid), "gpuvet-worker"],
                              stdout=subprocess.DEVNULL).returncode == 0

    for _ in range(3):
        with gpu.job() as job, ThreadPoolExecutor(1) as pool:
            answer = pool.submit(real_node.control, "run")
            wait_for(probing, "a worker")
            job.ask("hog")
            answer.result(TIMEOUT)
    found = real_node.gpu(gpu.id)
    assert (found["state"], found["strikes"]) == ("healthy", 0)
    assert found["rounds_total"]["interrupted"] > 0


def test_no_device_is_open_between_rounds(real_node):
    real_node.start().wait_for_state("healthy")
    wait_for(lambda: not real_node.workers(), "the workers to end")
    process = Path("/proc", str(real_node.process.pid))
    held = (process / "maps").read_text() + " ".join(map(os.readlink, (process / "fd").iterdir()))
    assert not [name for name in ("/dev/nvidia", "/dev/kfd", "/dev/dri") if name in held]


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs nvidia-smi")
def test_telemetry_agrees_with_nvidia_smi(gpu):
    names = {
        "ecc_corrected": "ecc.errors.corrected.volatile.total",
        "ecc_uncorrected": "ecc.errors.uncorrected.volatile.total",
        "temperature_celsius": "temperature.gpu",
        "pcie_width": "pcie.link.width.current",
        "pcie_max_width": "pcie.link.width.max",
        "memory_total_bytes": "memory.total",
        "memory_used_bytes": "memory.used",
    }
    theirs = subprocess.check_output(
        ["nvidia-smi", "--id", gpu.id, "--format=csv,noheader,nounits",
         "--query-gpu=" + ",".join(["uuid", *names.values()])], text=True).strip().split(", ")
    ours = gpu.inspect()["telemetry"]["readings"]
    assert theirs[0] == gpu.identity["uuid"]
    for name, text in zip(names, theirs[1:]):
        scale = 2 ** 20 if name.endswith("bytes") else 1
        slack = {"temperature_celsius": 2}.get(name, scale - 1)
        expected = None if "N/A" in text else pytest.approx(float(text) * scale, abs=slack)
        assert ours[name] == expected, name


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
def test_compute_sanitizer_is_clean(gpu, tool):
    done = subprocess.run(
        ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--print-limit", "10",
         *gpu.worker_command(7, beside_job=True)], stdout=subprocess.PIPE, text=True, timeout=300)
    assert done.returncode == 0, [line for line in done.stdout.splitlines() if line[:1] == "="]
    assert_worker_passed(done.stdout)
