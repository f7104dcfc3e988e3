"""What the AMD worker does before it would touch a GPU."""

import pytest

from helpers.amd_worker import MOCK_HIP, NEEDS_WORKER, run_worker

MOCK = {"LD_PRELOAD": MOCK_HIP}

pytestmark = NEEDS_WORKER


def ending(env=None, **gpu):
    return run_worker(env, **gpu)["end"]


@pytest.mark.parametrize("arch, words", [
    ("gfx90", "-DGPU_TARGETS=gfx90 "), ("gfx1399", "-DGPU_TARGETS=gfx1399 "), (None, "Linux 5.15"),
])
def test_a_chip_without_code_is_refused_before_the_runtime_starts(arch, words):
    end = ending(MOCK, arch=arch)
    assert end["ending"] == "unsupported" and words in end["message"]


def test_a_runtime_that_finds_no_gpu_is_no_strike():
    assert ending(selector="GPU-0000000000000001")["ending"] == "unsupported"


@pytest.mark.parametrize("gpu, selector, confirmed", [
    ("0000:0a:00.0", "0", True), ("0000:0b:00.2", "6", True),
    ("0000:0a:00.3", "3", True), ("0000:0a:00.0", "3", False),
    ("0000:0b:00.2", "5", False), ("0000:0b:00.0", "5", False), ("0000:0b:00.2", "2", False),
])
def test_the_worker_confirms_its_partition(gpu, selector, confirmed):
    inherited = {"HIP_VISIBLE_DEVICES": "3", "ROCR_VISIBLE_DEVICES": "1"}
    end = ending(MOCK | inherited, id=gpu, selector=selector)
    # The mock is out of memory at the first question after that.
    assert end["ending"] == ("out_of_memory" if confirmed else "missing")


def test_the_links_worker_may_open_different_partitions_of_two_cards():
    peers = [{"id": "0000:0a:00.0", "selector": "0"}, {"id": "0000:0b:00.1", "selector": "5"}]
    assert ending(MOCK, peers=peers)["ending"] == "out_of_memory"
