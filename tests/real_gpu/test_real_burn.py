"""`gpuvet burn` on the first real GPU. GPUVET_BURN_SECONDS sets the length of the first test."""

import os
import random
import subprocess
import time

import pytest

from bench.burn import GIB, burn, print_phases, shares
from helpers.harness import GPUVET, kinds, wait_for
from helpers.real_gpu import RealGpu

pytestmark = [
    pytest.mark.skipif(os.environ.get("GPUVET_REAL_GPU") != "1", reason="needs GPUVET_REAL_GPU=1"),
    pytest.mark.xdist_group("real GPU"),
]


@pytest.fixture(scope="module")
def gpu():
    return RealGpu()


def describe_sample(sample):
    scales = {"power_watts": 1, "clock_hertz": 1e6, "operations_per_second": 1e12,
              "bytes_per_second": 1e9}
    return " ".join([sample["phase"][0] + sample["phase"][-1],
                     *(f"{(sample[key] or 0) / scale:.0f}" for key, scale in scales.items())])


def cycle_range(found):
    cycles = sorted(unit["cycles"] or 0 for unit in found["round"]["units"]) or [0]
    return cycles[0], cycles[len(cycles) // 2], cycles[-1]


def test_a_burn_is_hot_and_passes(gpu):
    cold_cycles = cycle_range(gpu.run())
    copy = gpu.peer("copy", 4 * GIB)
    seconds = float(os.environ.get("GPUVET_BURN_SECONDS", 20))
    started = time.monotonic()
    status, found = burn(gpu, seconds)
    record = found["burn"]
    print(f"\n{found['model']}: {found['state']}, {found['message']}; {kinds(found)}")
    print(f"{record['seconds']:.1f} s of {time.monotonic() - started:.1f} s, "
          f"{record['results_checked']:.2e} results, {len(record['samples'])} samples, "
          f"{record['cycles']} cycles, {record['corrected_errors']} corrected errors")
    print_phases(record)
    print("rates:", ", ".join(f"{name} {rate:.4g}" for name, rate in record["rates"].items()))
    print("phase, W, MHz, Top/s, GB/s:", *map(describe_sample, record["samples"][:64]), sep="; ")
    print("probe, seconds, of those on the GPU, units:",
          *("{name} {seconds:.3f} {gpu_seconds:.3f} {units_covered}".format_map(probe)
            for probe in found["round"]["probes"]), sep="; ")
    print("cycles of units: hot", cycle_range(found), "and cold", cold_cycles)
    missed = []
    for what, (ours, whole, unit, wanted) in shares(found, copy).items():
        print(f"{what}: {ours:.1f} of {whole:.1f} {unit}, {ours / whole:.1%}; wanted {wanted:.0%}")
        missed += [what] if ours < wanted * whole else []

    assert status == 0
    # All of the links that one GPU has: to itself, by the engines and by kernels, and to the host.
    assert all(record["rates"][name] > 1e9 for name in ("copy", "to_device", "to_host"))
    assert missed == []


def test_one_bit_injected_once_fails_it_and_is_located(gpu):
    seed = int(os.environ.get("GPUVET_BURN_SEED", random.randrange(2 ** 53)))
    status, found = burn(gpu, 4, "--plant", "--seed", seed)
    planted, evidence = found["burn"]["planted"], found["evidence"]
    print(f"\nseed {seed}: planted at {planted} after {found['burn']['seconds']:.1f} s; {evidence}")
    assert (status, kinds(found)) == (2, ["wrong_result"])
    if evidence["probe"] == "memory":
        assert evidence["case"].endswith(planted)
    else:
        assert planted == "{probe}, unit {unit}, lane {lane}".format(**evidence)


def test_a_gpu_with_a_job_is_left_alone(gpu):
    with gpu.job() as job:
        status, found = burn(gpu, 2)
        assert job.ask()
    print(f"\n{found['state']}: {found['message']}")
    assert (status, found["state"], found["reason"], found["burn"]) == (3, "untested", "busy", None)


def test_killing_gpuvet_frees_the_gpu(gpu):
    def share_in_use():
        readings = gpu.inspect()["telemetry"]["readings"]
        return readings["memory_used_bytes"] / readings["memory_total_bytes"]

    command = [GPUVET, "burn", "--config", os.devnull, "--gpu", gpu.id, "--for", "20s"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: share_in_use() > 0.9, "the burn to take the memory", timeout=15)
        finally:
            process.kill()
    killed = time.monotonic()
    wait_for(lambda: gpu.inspect()["access"] in ("idle", "on_request"), "an idle GPU", timeout=15)
    print(f"\nidle {time.monotonic() - killed:.2f} s after SIGKILL")
