"""Checking by vote, its spot checks, and advisory results of probes on an unvalidated chip."""

import json
import random

import pytest

from helpers.faults import KINDS, assert_caught_and_located, faulty_gpu, wrong_bits
from helpers.harness import kinds, small_gpu
from helpers.worker import probe

VOTED = ["instructions", "arithmetic_volume", "matrix_volume"]
# Rare enough to miss the spot checks, which are a few of each lane's results.
RARE_MATRIX_BIT = {"kind": "matrix_bit", "lane": 7, "bit": 3, "rate": 0.004, "repeatable": True}


def report_of(gpu, name, **request):
    return probe(gpu, name, **request).probes[name]


@pytest.mark.parametrize("kind", ["integer_bit", "special_bit", "convert_bit", "register_bit"])
@pytest.mark.parametrize("every", [13, pytest.param(1, marks=pytest.mark.long)])
def test_each_bit_of_each_circuit_is_caught_and_located(kind, every):
    dice, last = random.Random(kind), KINDS[kind].bits - 1
    for bit in {*range(0, last, every), last}:
        gpu = faulty_gpu(dice, kind, dice.choice([32, 64]), dice.choice([3, 4]), bit=bit)
        evidence = assert_caught_and_located(gpu, dice.randrange(2 ** 53))
        assert kind == "register_bit" or wrong_bits(evidence) == 1 << bit, (gpu, evidence)


@pytest.mark.parametrize("name, kind", [("arithmetic_volume", "integer_bit"),
                                        ("matrix_volume", "matrix_bit")])
@pytest.mark.parametrize("bits", [[0, 31], pytest.param(range(32), marks=pytest.mark.long)])
def test_a_bit_that_is_always_wrong_does_not_cancel_in_a_bundle(name, kind, bits):
    dice = random.Random(name)
    for bit in bits:
        assert_caught_and_located(faulty_gpu(dice, kind, 32, 3, bit=bit), bit, name)


@pytest.mark.parametrize("exponent", [-1022, 1023, -126, 127,
                                      -700, -127, -64, -15, -1, 0, 1, 40, 128, 511])
def test_a_fault_in_one_exponent_is_caught_and_located(exponent):
    dice = random.Random(exponent)
    gpu = faulty_gpu(dice, "fma_bit", dice.choice([32, 64]), 3, exponent=exponent,
                     bit=dice.randrange(32))
    evidence = assert_caught_and_located(gpu, dice.randrange(2 ** 53), "arithmetic_volume")
    width = "float" if -126 <= exponent <= 127 else "double"
    assert evidence["case"] == f"fma, {width}, exponent {exponent}"
    assert wrong_bits(evidence) == 1 << gpu["fault"]["bit"]


@pytest.mark.parametrize("kind, name", [
    ("integer_bit", "instructions"), ("convert_bit", "instructions"),
    ("special_bit", "instructions"), ("integer_bit", "arithmetic_volume"),
    ("matrix_bit", "matrix_volume")])
def test_a_spot_check_catches_a_single_unit_that_is_always_wrong(kind, name):
    report = report_of(small_gpu({"kind": kind, "lane": 29, "bit": 5}), name)
    assert (report["result"], report["units_wrong"]) == ("fail", 1)
    assert report["evidence"]["case"].endswith("lane 29")


def test_an_error_that_the_vendor_allows_shows_only_between_units():
    fault = {"kind": "special_bit", "bit": 0}
    assert [report_of(small_gpu(fault, units=units), "instructions")["result"]
            for units in (1, 2, 3)] == ["pass", "fail", "fail"]


@pytest.mark.parametrize("units", [1, 2])
def test_without_a_majority_the_gpu_fails_and_no_unit_is_named(units):
    found = probe(small_gpu(RARE_MATRIX_BIT, units=units, proven=False), "matrix_volume")
    report = found.probes["matrix_volume"]
    assert (report["result"], report["units_wrong"], report["advisory"]) == ("fail", 0, False)
    assert report["evidence"]["unit"] is None and "no majority" in report["evidence"]["case"]
    assert not any(unit["wrong"] for unit in found.units)


def test_the_odd_unit_is_named_whichever_block_it_ran():
    for seed in range(8):
        gpu = small_gpu({**RARE_MATRIX_BIT, "unit": seed % 3}, units=3)
        evidence = report_of(gpu, "matrix_volume", seed=seed)["evidence"]
        assert (evidence["unit"], evidence["lane"]) == (seed % 3, 7)


def test_units_that_cannot_be_told_apart_still_vote_and_are_a_finding(node):
    gpu = small_gpu("unit_ids", units=3)
    assert probe(gpu, *VOTED, selftest=True).failed() == VOTED
    node.write(gpu)
    status = json.loads(node.cli("run", "--json", "--probe", "launch,matrix_volume").stdout)
    assert (status["gpus"][0]["state"], kinds(status["gpus"][0])) == (
        "degraded", ["partial_coverage"])


@pytest.mark.parametrize("fault, units, proven, state, kind", [
    ({"kind": "convert_bit"}, 1, False, "degraded", "advisory"),
    ("crash", 3, False, "degraded", "advisory"),
    ("drop_launch", 3, False, "degraded", "advisory"),
    ({"kind": "convert_bit"}, 3, False, "failed", "wrong_result"),
    ({"kind": "convert_bit"}, 1, True, "failed", "wrong_result"),
    ("crash", 3, True, "failed", "crashed"),
], ids=str)
def test_an_unvalidated_probe_fails_a_gpu_only_for_an_outlier(node, fault, units, proven, state,
                                                              kind):
    node.write(small_gpu(fault, units=units, proven=proven))
    done = node.cli("run", "--json", "--probe", "instructions,matrix_volume")
    gpu, = json.loads(done.stdout)["gpus"]
    assert (gpu["state"], kinds(gpu)) == (state, [kind])


@pytest.mark.parametrize("fault, units, name, advisory", [
    ({"kind": "pair_bit", "unit": 1}, 2, "data_movement", False),
    ("register_bit", 1, "registers", True),
    ("register_bit", 2, "registers", False),
    ("copy_bit", 1, "data_movement", False),
], ids=str)
def test_an_unvalidated_probe_is_advisory_only_if_no_block_was_right(fault, units, name, advisory):
    report = report_of(small_gpu(fault, units=units, proven=False), name)
    assert (report["result"], report["advisory"]) == ("fail", advisory)


def test_a_fault_of_some_values_that_shows_beside_a_job_replays_on_the_idle_gpu():
    in_mixes = 0
    for exponent in range(-6, 7):
        # A block is one warp, so the same thread is the first to be wrong.
        gpu = small_gpu({"kind": "fma_bit", "exponent": exponent}, units=3, warp_size=64)
        beside = report_of(gpu, "instructions", beside_job=True)["evidence"]
        if beside["case"]:
            assert report_of(gpu, "instructions")["evidence"] == beside
            in_mixes += beside["case"].endswith("in a mix")
    assert in_mixes > 0


def test_an_old_probe_fails_even_an_unvalidated_gpu():
    report = report_of(small_gpu("shuffle_bit", proven=False), "shuffle")
    assert (report["result"], report["advisory"]) == ("fail", False)


def test_a_cluster_is_blamed_as_a_pair():
    found = probe(small_gpu({"kind": "pair_bit", "unit": 1, "bit": 9}, units=4), "data_movement")
    report = found.probes["data_movement"]
    assert "other block of a cluster" in report["evidence"]["case"]
    assert " or " in report["evidence"]["place"] and "unit 1" in report["evidence"]["place"]
    assert report["units_wrong"] == 2 and found.units[1]["wrong"]
    assert report["units_covered"] == 4


def test_results_checked_are_counted_over_all_units():
    few, many = (probe(small_gpu(units=units), "registers", *VOTED).probes for units in (2, 4))
    assert few["registers"]["results_checked"] == 2 * 64 * 32 * 8  # threads, registers, passes
    for name, report in few.items():
        assert many[name]["results_checked"] == 2 * report["results_checked"] > 0, name
