"""The first NVIDIA GPU's readings beside nvidia-smi's, idle and under PyTorch's heaviest load."""

import contextlib
import os
import re
import shutil
import subprocess
import time

import pytest

from helpers.harness import run, wait_for
from helpers.real_gpu import RealGpu

pytestmark = [
    pytest.mark.skipif(os.environ.get("GPUVET_REAL_GPU") != "1", reason="needs GPUVET_REAL_GPU=1"),
    pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs nvidia-smi"),
    pytest.mark.xdist_group("real GPU"),
]

# Each reading's name in nvidia-smi, its scale there, and how far it may drift between two looks.
QUERIES = {
    "power_watts": ("power.draw", 1, 15),
    "power_limit_watts": ("enforced.power.limit", 1, 0),
    "clock_hertz": ("clocks.sm", 1e6, 120e6),
    "temperature_celsius": ("temperature.gpu", 1, 2),
    "memory_temperature_celsius": ("temperature.memory", 1, 2),
    "power_capped": ("clocks_throttle_reasons.sw_power_cap", 1, 0),
    "throttled_by_power_fault": ("clocks_throttle_reasons.hw_power_brake_slowdown", 1, 0),
    "throttled_by_heat": ("clocks_throttle_reasons.sw_thermal_slowdown", 1, 0),
}

# One step up and one down. It ends by itself, should the test not end it.
LOAD = """
import time, torch
a = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
(a @ a).sum().item()
print("loaded", flush=True)
end = time.monotonic() + 15
while time.monotonic() < end:
    for _ in range(100):
        a @ a
    torch.cuda.synchronize()
"""


@pytest.fixture(scope="module")
def gpu():
    return RealGpu()


def smi(gpu, *arguments):
    return run("nvidia-smi", *arguments, "-i", gpu.identity["uuid"], check=False).stdout


def smi_readings(gpu):
    def number(word):
        return float({"Active": 1, "Not Active": 0}.get(word, word)) if "N/A" not in word else None

    names = ",".join(name for name, _, _ in QUERIES.values())
    words = smi(gpu, f"--query-gpu={names}", "--format=csv,noheader,nounits").strip().split(", ")
    return dict(zip(QUERIES, map(number, words), strict=True))


def compare(gpu, when):
    """Checks our readings against nvidia-smi's from just before and after, and returns them."""
    before, started = smi_readings(gpu), time.monotonic()
    ours = gpu.inspect()["telemetry"]["readings"]
    seconds, after = time.monotonic() - started, smi_readings(gpu)
    print(f"\n{gpu.identity['model']}, {when}: inspected in {seconds:.3f} s",
          ours, before, after, sep="\n")
    for name, (_, scale, drift) in QUERIES.items():
        if before[name] is None:
            assert ours[name] is None, name
        else:
            least, most = sorted([before[name] * scale, after[name] * scale])
            assert least - drift <= ours[name] <= most + drift, name
    return ours


def assert_no_finding(node, gpu):
    asked = node.gpu(gpu.id).get("last_inspection")
    wait_for(lambda: node.gpu(gpu.id).get("last_inspection") != asked, "another inspection")
    status = node.status()
    assert (status["findings"], node.gpu(gpu.id)["findings"]) == ([], []), status


@contextlib.contextmanager
def full_power(gpu):
    with subprocess.Popen(["python3", "-c", LOAD], env=gpu.environment,
                          stdout=subprocess.PIPE) as load:
        try:
            assert load.stdout.readline(), "this needs PyTorch for python3"
            time.sleep(3)
            yield
            assert load.poll() is None, "the load ended too soon"
        finally:
            load.terminate()


def test_links_and_limits(gpu):
    ours = gpu.inspect()["telemetry"]["readings"]
    links, errors = smi(gpu, "nvlink", "--status"), smi(gpu, "nvlink", "--errorcounters")
    details = smi(gpu, "-q")
    telling = r".*(?:Temp|Recovery Action|Reset Required).*|Fabric\n(?:.*\n){9}"
    print(ours, links, errors[:400], *re.findall(telling, details), sep="\n")
    assert (ours["links_up"] or 0) == len(re.findall(r"Link \d+: [\d.]+ GB/s", links))
    assert ours["links_expected"] in (None, ours["links_up"])
    if counts := re.findall(r"(?:Replay|Recovery) Errors: (\d+)", errors):
        assert ours["link_errors"] == sum(map(int, counts))
    if ours["links_up"] and re.search(r"State +: Completed\n +Status +: Success", details):
        assert ours["fabric_failed"] == 0
    assert ours["reset_required"] == 0
    if margin := re.search(r"GPU T.Limit Temp +: (\d+) C", details):
        now = int(re.search(r"GPU Current Temp +: (\d+) C", details)[1])
        # The margin is that of the nearest limit, which may be the memory's.
        assert now + int(margin[1]) - 3 <= ours["temperature_limit_celsius"] <= 105


def test_lasting_damage_and_link_counters(gpu):
    ours = gpu.inspect(thorough=True)["telemetry"]["readings"]
    details, errors = smi(gpu, "-q"), smi(gpu, "nvlink", "--errorcounters")
    print(*re.findall(r".*(?:SRAM Threshold|epair).*", details), sep="\n")
    for name, label in [("sram_errors_exceeded", "SRAM Threshold Exceeded"),
                        ("repair_pending", "(?:Channel|TPC) Repair Pending"),
                        ("memory_unrepairable", "Unrepairable Memory")]:
        answers = re.findall(rf"{label} +: (Yes|No)", details)
        assert ours[name] == ("Yes" in answers if answers else None), name
    assert ours["inforom_corrupt"] == ("infoROM is corrupted" in smi(gpu))
    assert (ours["spare_memory_exhausted"], ours["sensors_failed"]) == (0, 0)
    for name, label in ("link_crc_errors", "CRC"), ("link_recoveries", "Recovery"):
        if counts := re.findall(rf"{label} Errors: (\d+)", errors):
            assert ours[name] == sum(map(int, counts)), name
    if ours["memory_unowned_bytes"] is not None:
        used = smi(gpu, "--query-gpu=memory.used", "--format=csv,noheader,nounits")
        assert abs(ours["memory_unowned_bytes"] / 2**20 - float(used)) <= 1


def test_readings_agree_and_raise_no_finding(gpu, node):
    idle = compare(gpu, "idle")
    node.settings |= {"gpus.platform": gpu.platform, "probes.interval": "1s"}
    del node.settings["sim.node"]
    node.only_probes("launch")
    node.start().wait_for_state("healthy", gpu=gpu.id)
    assert_no_finding(node, gpu)
    with full_power(gpu):
        loaded = compare(gpu, "at full power")
        assert_no_finding(node, gpu)
    assert loaded["power_watts"] > max(2 * idle["power_watts"], 0.8 * loaded["power_limit_watts"])
