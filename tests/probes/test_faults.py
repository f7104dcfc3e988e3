"""Each fault injected into the simulator's hardware is caught and located by its own probe."""

import json
import random
import shlex
import subprocess

import pytest

from helpers.faults import KINDS, assert_caught_and_located, faulty_gpu, wrong_bits
from helpers.harness import TIMEOUT, small_gpu
from helpers.worker import probe


@pytest.mark.parametrize("width", [32, 64])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("unit_counts", [
    pytest.param([2], id="few units"),
    pytest.param([1, 2, 3, 4, 5, 6, 7] * 3, id="campaign", marks=pytest.mark.long),
])
def test_fault_is_caught_and_located(kind, width, unit_counts):
    dice = random.Random(f"{kind} {width}")
    for units in unit_counts:
        gpu = faulty_gpu(dice, kind, width, max(units, KINDS[kind].least_units))
        assert_caught_and_located(gpu, dice.randrange(2 ** 53))


@pytest.mark.parametrize("width, bits", [
    (32, [0, 31]),
    pytest.param(32, range(32), marks=pytest.mark.long),
    pytest.param(64, range(32), marks=pytest.mark.long),
])
def test_each_flipped_bit_of_a_shuffle_is_shown(width, bits):
    dice = random.Random(width)
    for bit in bits:
        gpu = faulty_gpu(dice, "shuffle_bit", width, 1 + bit % 7, bit=bit)
        assert wrong_bits(assert_caught_and_located(gpu, seed=bit)) == 1 << bit


@pytest.mark.parametrize("bit, case", [(0, "fma, float"), (40, "fma, double")])
def test_one_wrong_bit_of_an_fma_is_shown(bit, case):
    gpu = faulty_gpu(random.Random(bit), "fma_bit", 64, 3, bit=bit)
    evidence = assert_caught_and_located(gpu, seed=5)
    assert (evidence["case"], wrong_bits(evidence)) == (f"{case}, step 0", 1 << bit)


def test_a_stuck_bit_of_memory_is_given_its_address_and_no_unit():
    gpu = small_gpu({"kind": "memory_bit", "offset": 5_000_003, "bit": 6}, units=3)
    evidence = assert_caught_and_located(gpu, seed=1)
    assert evidence["case"].endswith("pattern, offset 5000000")
    assert (wrong_bits(evidence), evidence["unit"]) == (1 << 3 * 8 + 6, None)


def test_a_full_round_reaches_memory_that_a_quick_one_leaves_free():
    gpu = small_gpu({"kind": "memory_bit", "offset": 14_000_001}, units=3)
    evidence = probe(gpu, "memory", level="full").probes["memory"]["evidence"]
    assert evidence["case"].endswith("pattern, offset 14000000")


# Other probes keep their scratch, inputs and results at the start of memory.
@pytest.mark.parametrize("fault", [
    {"kind": "memory_bit", "offset": 0, "bit": 1},
    {"kind": "memory_bit", "offset": 259, "bit": 7},
    {"kind": "memory_bit", "offset": 10_000, "bit": 1},
    {"kind": "memory_bit", "offset": 4_101, "bit": 4, "rate": 0.3},
    {"kind": "copy_bit"},
    {"kind": "copy_bit", "rate": 0.3},
], ids=str)
def test_no_probe_blames_a_unit_for_memory_or_a_copy(fault):
    found = probe(small_gpu({**fault, "repeatable": True}, units=2), seed=3)
    assert set(found.failed()) - {"memory", "transfer"}
    assert not [report["message"] for report in found.probes.values()
                if report["units_wrong"] or report["evidence"]["unit"] is not None]
    assert not any(unit["wrong"] for unit in found.units)


def test_a_fault_that_does_not_come_back_is_located_by_its_digest():
    gpu = faulty_gpu(random.Random(1), "fma_bit", 32, 2, unit=1, lane=9, bit=0, rate=2e-4)
    reports = [probe(gpu, "arithmetic", seed=seed).probes["arithmetic"] for seed in range(30)]
    evidence = [report["evidence"] for report in reports if report["result"] == "fail"]
    assert any("digest" in each["case"] for each in evidence)
    assert {(each["unit"], each["lane"]) for each in evidence} == {(1, 9)}


@pytest.mark.parametrize("repeatable, outcomes", [(True, 1), (False, 2)])
def test_only_a_repeatable_fault_follows_the_rounds_seed(repeatable, outcomes):
    gpu = small_gpu({"kind": "drop_launch", "rate": 0.05, "repeatable": repeatable})
    assert len({bool(probe(gpu, "launch", seed=3).failed()) for _ in range(40)}) == outcomes


def test_a_bad_copy_is_not_blamed_on_a_unit():
    reports = [probe(small_gpu("copy_bit", units=4), "launch", seed=seed).probes["launch"]
               for seed in range(5)]
    assert {(report["evidence"]["case"], report["evidence"]["unit"]) for report in reports
            if report["result"] == "fail"} == {("copy of the results to the host", None)}


@pytest.mark.parametrize("units", [2, 7])
def test_a_unit_that_takes_no_work_is_not_counted(units):
    gpu = small_gpu({"kind": "idle_unit", "unit": 1}, units=units)
    found = probe(gpu, "launch", "tile_sync", "memory", "grid_sync")
    assert {(report["result"], report["units_covered"]) for report in found.probes.values()} == {
        ("pass", units - 1)}
    assert [unit["unit"] for unit in found.units] == [0, *range(2, units)]


def test_launches_are_retried_to_reach_an_often_idle_unit():
    gpu = small_gpu({"kind": "idle_unit", "unit": 1, "rate": 0.2, "repeatable": True}, units=3)
    assert probe(gpu, "block_scan").probes["block_scan"]["units_covered"] == 3


def test_a_gpu_whose_only_unit_takes_no_work_fails():
    assert probe(small_gpu("idle_unit"), "launch").failed() == ["launch"]


def test_a_slow_unit_shows_in_its_cycles():
    found = probe(small_gpu({"kind": "slow_unit", "unit": 2, "factor": 2}, units=4), "arithmetic")
    usual = found.units[0]["cycles"]
    assert [unit["cycles"] / usual for unit in found.units] == [1, 1, 2, 1]


def test_the_replay_command_gives_the_same_evidence(node):
    node.write(small_gpu(), small_gpu({"kind": "shuffle_lane", "unit": 1, "lane": 12}, units=2))
    first = json.loads(node.cli("run", "--json", "--probe", "launch,shuffle").stdout)
    evidence = first["gpus"][1]["evidence"]
    program, *arguments = shlex.split(evidence["replay"])
    again = subprocess.run([node.programs / program, *arguments, "--json"], stdout=subprocess.PIPE,
                           timeout=TIMEOUT)
    assert again.returncode == 2
    assert [gpu["evidence"] for gpu in json.loads(again.stdout)["gpus"]] == [evidence]
