"""Thousands of rounds, with faults coming and going, must leave the daemon as it was."""

import itertools
import os
import time

import pytest

from helpers.harness import gpu_id, process_status, small_gpu, wait_for

GPUS = 8
TROUBLES = [
    (small_gpu("drop_launch"), "wrong_result"),
    (small_gpu("crash"), "crashed"),
    ({"absent": True}, "missing"),
    (small_gpu(telemetry={"xid": 79}), "hardware_error"),
    (small_gpu("hang"), "hung"),
]


def count_descriptors(node):
    time.sleep(0.01)
    return len(os.listdir(f"/proc/{node.process.pid}/fd"))


def footprint(node):
    node.control("run", level="full")  # a GPU's first full round adds series
    series = [line for line in node.get("/metrics").text.splitlines() if line[0] != "#"]
    node.control("pause")  # so that no worker's pipes are open
    # A connection that was just used may still be open, or a file that is being written.
    node.get("/api/v1/history?limit=1")
    descriptors = min(count_descriptors(node) for _ in range(200))
    memory = int(process_status(node.process.pid)["RssAnon"].split()[0])
    node.control("resume")
    return memory, descriptors, len(series)


def fail_and_recover(node, fault, reason, victim):
    node.write(*[fault if i == victim else small_gpu() for i in range(GPUS)])
    node.wait_for_state("failed", reason, gpu=victim)
    node.get("/metrics")
    node.get("/api/v1/history?limit=50")
    node.control("hold", owner="job")
    node.write(*[small_gpu()] * GPUS)
    node.control("release", owner="job")
    node.control("clear", all=True)
    wait_for(lambda: node.gpu(victim))
    node.control("run", gpus=[gpu_id(victim)])
    node.wait_for_rounds(4, gpu=victim)
    node.wait_for_state("healthy")


@pytest.mark.long
def test_memory_descriptors_and_series_stay_flat_over_5000_rounds(fast_node):
    fast_node.settings.update({"probes.interval": "100ms", "probes.timeout": "2s"})
    fast_node.write(*[small_gpu()] * GPUS)
    # AddressSanitizer would otherwise keep what is freed.
    fast_node.start(env={"ASAN_OPTIONS": "quarantine_size_mb=0"}).wait_for_state("healthy")
    troubles = zip(itertools.cycle(TROUBLES), itertools.cycle(range(GPUS)))

    def soak(rounds):
        while sum(sum(gpu["rounds_total"].values()) for gpu in fast_node.status()["gpus"]) < rounds:
            (fault, reason), victim = next(troubles)
            fail_and_recover(fast_node, fault, reason, victim)
        return footprint(fast_node)

    warm, end = soak(1500), soak(6500)
    print(f"KiB, descriptors and series: {warm} when warm, {end} after 5,000 more rounds")
    assert end[0] - warm[0] < 512
    assert end[1:] == warm[1:]
