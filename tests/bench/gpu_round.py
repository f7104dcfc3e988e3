"""A round on a real GPU, beside its floors and baselines. Run it with tools/bench."""

import argparse
import ctypes
import json
import os
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench import burn, reach
from helpers.harness import BUILD, GPUVET, WORKERS
from helpers.real_gpu import RealGpu

CONFORMANCE_PROBES = {"launch", "tile_rank", "shuffle", "tile_sync", "block_sync", "warp_reduce",
                      "block_scan", "cooperative_launch", "grid_sync"}
# For each rate: its probe, the operations that a quick round must check, and its share of cuBLAS's.
VOLUMES = {
    "fp32": ("arithmetic_volume", 2 * 4e10, 0.4),
    "fp64": ("arithmetic_volume", 2 * 1e10, None),
    "matrix_bfloat16": ("matrix_volume", 1e12, 1.1),
    "matrix_fp8": ("matrix_volume", 1e12, 1.0),
}
MIB = 1 << 20


class Sample(NamedTuple):
    seconds: float
    resident: int
    output: bytes


def sample(gpu, command):
    """Resident memory is that of the largest process, which in gpuvet is the worker."""
    start = time.perf_counter()
    with subprocess.Popen(command, env=gpu.environment, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    assert status == 0, f"{command} failed: {output}"
    return Sample(seconds, usage.ru_maxrss * 1024, output)


def run_command(gpu, *arguments):
    return [GPUVET, "run", "--json", "--config", os.devnull, "--gpu", gpu.id, *arguments]


def round_of(run):
    return json.loads(run.output)["gpus"][0]["round"]


def memory_gauge(gpu):
    """A function that gives the bytes in use, quickly enough to catch a round's peak."""
    if gpu.platform == "amd":
        file = Path("/sys/bus/pci/devices", gpu.identity["card"], "mem_info_vram_used")
        return lambda: int(file.read_text())
    nvml, handle = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
    assert nvml.nvmlInit_v2() == 0
    assert nvml.nvmlDeviceGetHandleByPciBusId_v2(gpu.id.encode(), ctypes.byref(handle)) == 0
    total_free_used = (ctypes.c_uint64 * 3)()

    def used():
        assert nvml.nvmlDeviceGetMemoryInfo(handle, total_free_used) == 0
        return total_free_used[2]

    return used


def peak_device_memory(gpu, gauge, command):
    peaks = []
    for _ in range(3):
        idle = peak = gauge()
        with subprocess.Popen(command, env=gpu.environment, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peak = max(peak, gauge())
        peaks.append(peak - idle)
    return max(peaks)


def seconds_lost(job, action, times):
    """What each `action` costs a job, compared with its speed just before."""
    first = job.ask()
    time.sleep(1)
    second = job.ask()
    for _ in range(times):
        action()
    third = job.ask()
    pace = (second[1] - first[1]) / (second[0] - first[0])
    return ((third[1] - second[1]) - pace * (third[0] - second[0])) / times


def row(what, ours, beside="", ratio="", target="", met=None):
    verdict = {None: "", True: "met", False: "MISSED"}[met]
    print(f"{what:<44}{ours:>12}{beside:>12}{ratio:>9}{target:>11}  {verdict}", flush=True)


def milliseconds(seconds):
    return f"{seconds * 1e3:.2f} ms"


def report_probes(rounds):
    print(f"{'probe':<20}{'cases':>8}{'results':>10}{'units':>8}{'GPU':>12}{'with host':>12}")
    for reports in zip(*(each["probes"] for each in rounds)):
        if reports[0]["result"] == "pass":
            print(f"{reports[0]['name']:<20}{reports[0]['cases']:>8}"
                  f"{reports[0]['results_checked']:>10.1e}"
                  f"{min(each['units_covered'] or 0 for each in reports):>8}"
                  f"{milliseconds(median(each['gpu_seconds'] for each in reports)):>12}"
                  f"{milliseconds(median(each['seconds'] for each in reports)):>12}")
    print()


def report_time(gpu, runs, floors):
    ours, floor = (median(each.seconds for each in samples) for samples in (runs, floors))
    row("quick run, whole process", milliseconds(ours), milliseconds(floor),
        f"{ours / floor:.2f} x", "1.3 x", ours <= 1.3 * floor)
    inspector = [WORKERS / "gpuvet-inspector", json.dumps({"platform": gpu.platform})]
    row("  of that, inspection", milliseconds(median(sample(gpu, inspector).seconds for _ in runs)))
    for what, limit in ("conformance", 5e-3), ("all", 25e-3):
        spent = median(sum(probe["gpu_seconds"] or 0 for probe in round_of(run)["probes"]
                           if what == "all" or probe["name"] in CONFORMANCE_PROBES) for run in runs)
        row(f"GPU time, {what} probes", milliseconds(spent), target=f"{limit * 1e3:.0f} ms",
            met=spent <= limit)
    full = median(sample(gpu, run_command(gpu, "--level", "full")).seconds for _ in range(3))
    row("full run, whole process", f"{full:.2f} s", target="5 s", met=full <= 5)


def report_rates(gpu, rounds):
    ours = median(probe["seconds"] / probe["cases"] for each in rounds
                  for probe in each["probes"] if probe["name"] == "shuffle")
    baseline = gpu.peer("baseline", 256)
    row("a shuffle case", f"{ours * 1e6:.2f} us", f"{baseline * 1e6:.0f} us",
        f"{baseline / ours:.0f} x")
    ours = median(each["bandwidths"]["memory"] for each in rounds)
    copy = gpu.peer("copy", 256 * MIB)
    row("memory bandwidth; a copy", f"{ours / 1e9:.0f} GB/s", f"{copy / 1e9:.0f} GB/s",
        f"{ours / copy:.0%}", "80%", ours >= 0.8 * copy)


def rates_of(gpu, *probes, **request):
    seed = time.time_ns() % 2 ** 53
    output = subprocess.check_output(gpu.worker_command(seed, *probes, **request))
    messages = [json.loads(line) for line in output.splitlines()]
    assert not [each for each in messages if each.get("probe", {}).get("result") == "fail"], output
    return {rate["name"]: rate for rate in messages[-2]["measurements"]["rates"]}


def report_volumes(gpu):
    rates = rates_of(gpu)
    for name, (_, least, _) in VOLUMES.items():
        if name in rates:
            checked = rates[name]["amount"]
            row(f"{name} operations checked", f"{checked:.2e}", target=f"{least:.0e}",
                met=checked >= least)


def report_sustained(gpu, seconds):
    """Compares sustained rates, with each program long enough to reach the power cap."""
    blas = BUILD / f"bench/gpuvet-blas-{gpu.platform}"
    for name, (probe, _, share) in VOLUMES.items():
        rates = rates_of(gpu, probe, level="full", sustain=name, burn_seconds=seconds)
        if name not in rates:
            continue
        ours, beside = rates[name]["per_second"], ()
        if share and blas.exists():
            theirs = float(subprocess.check_output([blas, name, str(seconds)], env=gpu.environment))
            beside = (f"{theirs / 1e12:.1f} T/s", f"{ours / theirs:.2f} x", f"{share} x",
                      ours >= share * theirs)
        row(f"{name}, sustained; cuBLAS", f"{ours / 1e12:.1f} T/s", *beside)


def report_reach(gpu, workload):
    theirs = reach.operations_in(workload)
    ours = reach.operations_of(gpu.worker_command(1), gpu.environment)
    row("a workload's operations reached", len(theirs & ours), len(theirs))
    print(f"\nOf {len(ours)} executed. Not reached: {', '.join(sorted(theirs - ours)) or 'none'}")


def report_memory(what, ours, floor, allowance):
    row(what, f"{ours / MIB:.0f} MiB", f"{floor / MIB:.0f} MiB", f"{(ours - floor) / MIB:+.0f}",
        f"+{allowance} MiB", ours <= floor + allowance * MIB)


def report_job(gpu, times):
    def beside_job():
        run = sample(gpu, run_command(gpu, "--set", "gpus.when_busy=share"))
        assert round_of(run)["outcome"] == "pass"

    with gpu.job() as job:
        ours = seconds_lost(job, beside_job, times)
        floor = seconds_lost(job, lambda: sample(gpu, gpu.peer_command("floor")), times)
    row("time that a job loses", milliseconds(ours), milliseconds(floor), target="25 ms",
        met=ours <= 25e-3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--sustain", type=float, default=4, metavar="SECONDS")
    parser.add_argument("--burn", type=float, default=20, metavar="SECONDS")
    parser.add_argument("--workload", type=argparse.FileType(), metavar="CSV",
                        help="what a workload executed, by: " + " ".join(reach.NCU))
    options = parser.parse_args()
    count = options.runs
    gpu = RealGpu()
    quick, floor = run_command(gpu), gpu.peer_command("floor")
    print(f"{gpu.listing['model']}, driver {gpu.listing['driver']}; medians of {count} runs\n")

    # Alternate, so that a drift of the machine affects both alike. The first pair warms caches.
    runs, floors = zip(*[(sample(gpu, quick), sample(gpu, floor)) for _ in range(count + 1)][1:])
    rounds = [round_of(run) for run in runs]
    report_probes(rounds)
    row("", "gpuvet", "beside", "ratio", "target")
    report_time(gpu, runs, floors)
    report_rates(gpu, rounds)
    report_volumes(gpu)
    report_job(gpu, min(count, 10))
    report_memory("resident memory", *(max(each.resident for each in samples)
                                       for samples in (runs, floors)), 32)
    gauge = memory_gauge(gpu)
    report_memory("device memory", *(peak_device_memory(gpu, gauge, command)
                                     for command in (quick, floor)), 300)
    report_sustained(gpu, options.sustain)
    if options.workload:
        report_reach(gpu, options.workload)
    burn.report_burn(gpu, row, options.burn)


if __name__ == "__main__":
    main()
