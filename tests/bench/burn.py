"""A short burn on a real GPU, beside a copy and cuBLAS. tools/bench shows it."""

import json
import os
import subprocess

from helpers.harness import BUILD, GPUVET

HOT_PHASES = "heat", "heat_and_memory"
GIB = 1 << 30


def burn(gpu, seconds, *arguments):
    """The exit status, and this GPU's part of the document."""
    done = subprocess.run([GPUVET, "burn", "--json", "--config", os.devnull, "--gpu", gpu.id,
                           "--for", f"{seconds}s", *map(str, arguments)],
                          stdout=subprocess.PIPE, timeout=seconds + 120, check=False)
    return done.returncode, json.loads(done.stdout)["gpus"][0]


def shares(found, copy):
    """For each aim of a burn: what it reached, of what, their unit, and the share wanted."""
    record, telemetry = found["burn"], found["telemetry"]
    phases = record["phases"]
    steady = [phase for name, phase in phases.items() if name != "steps"]
    return {
        **{f"power in {name}; the limit": (phases.get(name, {}).get("power_watts") or 0,
                                           telemetry["power_limit_watts"], "W", 0.95)
           for name in HOT_PHASES},
        "memory tested; all": (record["memory_tested_bytes"] / GIB,
                               telemetry["memory_total_bytes"] / GIB, "GiB", 0.98),
        "its bandwidth; a copy": (record["rates"].get("memory", 0) / 1e9, copy / 1e9, "GB/s", 0.9),
        "time at work, outside steps": (sum(phase["gpu_seconds"] for phase in steady),
                                        sum(phase["seconds"] for phase in steady), "s", 0.95),
    }


def print_phases(record):
    print(f"{'phase':<17}{'seconds':>9}{'at work':>9}{'W':>6}{'MHz':>6}{'C':>4}{'Top/s':>8}"
          f"{'GB/s':>7}{'results':>10}")
    for name, phase in record["phases"].items():
        samples = [sample for sample in record["samples"] if sample["phase"] == name]
        clock = min((sample["clock_hertz"] or 0 for sample in samples), default=0)
        heat = max((sample["temperature_celsius"] or 0 for sample in samples), default=0)
        print(f"{name:<17}{phase['seconds']:>9.2f}{phase['gpu_seconds'] / phase['seconds']:>9.1%}"
              f"{phase['power_watts'] or 0:>6.0f}{clock / 1e6:>6.0f}{heat:>4.0f}"
              f"{phase['operations_per_second'] / 1e12:>8.1f}"
              f"{phase['bytes_per_second'] / 1e9:>7.0f}"
              f"{phase['results_checked']:>10.1e}")


def report_burn(gpu, row, seconds, library_seconds=3):
    """`row` prints a line of the benchmark's table."""
    status, found = burn(gpu, seconds)
    assert status == 0, found["message"]
    for what, (ours, whole, unit, wanted) in shares(found, gpu.peer("copy", 4 * GIB)).items():
        row(f"burn: {what}", f"{ours:.1f} {unit}", f"{whole:.1f} {unit}", f"{ours / whole:.1%}",
            f"{wanted:.0%}", ours >= wanted * whole)

    blas = BUILD / f"bench/gpuvet-blas-{gpu.platform}"
    for name in "matrix_bfloat16", "matrix_fp8", "fp32":
        ours, beside = found["burn"]["rates"].get(name), ()
        if ours and blas.exists():
            theirs = float(subprocess.check_output([blas, name, str(library_seconds)],
                                                   env=gpu.environment))
            beside = f"{theirs / 1e12:.1f} T/s", f"{ours / theirs:.2f} x"
        if ours:
            row(f"burn: {name}; cuBLAS", f"{ours / 1e12:.1f} T/s", *beside)
    print()
    print_phases(found["burn"])
