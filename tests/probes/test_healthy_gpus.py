"""The probes on healthy simulated GPUs: they pass, run everywhere, and leave no case out."""

import random

import pytest

from helpers.faults import wrong_bits
from helpers.harness import all_probes, small_gpu
from helpers.worker import probe

COOPERATIVE = ["cooperative_launch", "grid_sync"]
SHAPED = ["tile_rank", "shuffle", "tile_sync", "block_sync"]


def cases_in_one_shape(width):
    """Counted from what docs/probes.md promises, and not from the probes' own tables."""
    tiles = [size for size in (2, 4, 8, 16, 32, 64) if size <= width]
    logical_warps = tiles + [size for size in (3, 7, 15, 37, 61) if size <= width]
    memories, element_sizes = 2, 3
    sums = len(["first", "all"]) * len(["every lane", "all but one", "some"]) + 3
    of_int = len(["heads by byte", "tails by byte", "in place"])
    of_random_floats = 4 * len(["first", "all"])
    sums_of_a_size = (7 * sums + of_int) * len(["dense", "sparse"]) + of_random_floats
    return {
        "launch": 2 + 3 * 3 * 6 + 1 + 7,
        "tile_rank": (1 + len(tiles) * len(["static", "dynamic"])) * len(["size", "rank"]),
        "shuffle": 4 * 8 * sum(tiles) + 4 * width + 3 * 16,
        "tile_sync": len(tiles) * memories * element_sizes * 3,
        "block_sync": len(["__syncthreads", "block.sync"]) * memories * element_sizes * 3,
        "warp_reduce": len(logical_warps) * sums_of_a_size * 2,
        "block_scan": 11 * len("xy") * len(["counting", "random", "by warps"]),
        "arithmetic": 256 * (2 * 4 + 2 * 3),
        "matrix": 3 * 32,
        "atomics": 4 * memories + 1,
        "shared_memory": 4 * 16384 // 2048,
        "memory": 2,
        "transfer": 1 + 4,
        "cooperative_launch": 2 + 3,
        "grid_sync": 8 * 2,
        "registers": 8 * 32 // 16,
        "data_movement": len(["global", "shared"]) * 5 + len(["gather", "scatter"]) + 3 + 3,
    }


def shapes_at_full_level(width):
    steps = [width * tenths // 10 for tenths in range(1, 26)]
    small = 1 + 2 * len(steps) + len([step for step in steps if step <= 64]) + len(["1 x 1 x 64"])
    blocks = small + len(["largest x", "largest y"]) + 6
    shapes = 2 + blocks + small
    # tile_sync's run of 33 phases has the cases of 11 shapes.
    return {**dict.fromkeys(SHAPED, shapes), "launch": blocks, "tile_sync": shapes + 11}


@pytest.mark.parametrize("old_hip", [False, True])
@pytest.mark.parametrize("width", [32, 64])
def test_every_case_passes_on_every_unit(width, old_hip):
    found = probe({"warp_size": width, "units": 2, "old_hip": old_hip})
    assert list(found.probes) == all_probes()
    assert (found.results(), found.ending) == ({"pass"}, "done")
    assert {report["units_covered"] for report in found.probes.values()} == {2}
    assert [(unit["unit"], unit["covered"], unit["wrong"]) for unit in found.units] == [
        (0, True, False), (1, True, False)]
    for name, cases in cases_in_one_shape(width).items():
        assert found.probes[name]["cases"] == cases * (2 if name in SHAPED else 1), name


@pytest.mark.parametrize("width, old_hip, names", [
    (32, False, SHAPED),
    (64, True, ["tile_rank", "tile_sync"]),
    pytest.param(64, False, all_probes(), marks=pytest.mark.long),
    pytest.param(64, True, SHAPED, marks=pytest.mark.long),
])
def test_full_level_passes_in_every_shape(width, old_hip, names):
    found = probe({"warp_size": width, "units": 1, "old_hip": old_hip}, *names, level="full")
    assert found.results() == {"pass"}
    for name in set(names) & set(SHAPED):
        cases = cases_in_one_shape(width)[name]
        assert found.probes[name]["cases"] == cases * shapes_at_full_level(width)[name], name


@pytest.mark.parametrize("width", [32, 64])
def test_full_level_launches_each_block_shape_in_some_grid(width):
    report = probe({"warp_size": width, "units": 7}, "launch", level="full").probes["launch"]
    assert (report["result"], report["cases"]) == (
        "pass", cases_in_one_shape(width)["launch"] + 6 * shapes_at_full_level(width)["launch"])


@pytest.mark.parametrize("rounds", [12, pytest.param(300, marks=pytest.mark.long)])
def test_no_seed_raises_a_false_alarm(rounds):
    dice = random.Random(rounds)
    for seed in [0, 2 ** 53 - 1] + [dice.randrange(2 ** 53) for _ in range(rounds)]:
        gpu = {"warp_size": dice.choice([32, 64]), "units": 1, "old_hip": dice.random() < 0.5}
        assert probe(gpu, seed=seed).results() == {"pass"}, (gpu, seed)


def test_a_gpu_of_many_units_is_covered():
    names = ["launch", "atomics", "memory", *COOPERATIVE]
    found = probe(small_gpu(units=132), *names)
    assert [(report["result"], report["units_covered"]) for report in found.probes.values()] == [
        ("pass", 132)] * len(names)


@pytest.mark.parametrize("gpus", [
    [(32, 3), (64, 1)],
    pytest.param([(32, 2), (64, 3), (32, 5), (64, 4)] * 8, marks=pytest.mark.long),
])
def test_selftest_is_caught_and_located_by_every_probe(gpus):
    for seed, (width, units) in enumerate(gpus):
        found = probe({"warp_size": width, "units": units}, selftest=True, seed=seed)
        assert found.failed() == all_probes()
        for name, report in found.probes.items():
            named = report["evidence"]["unit"], report["evidence"]["lane"]
            assert named == (report["planted_unit"], report["planted_lane"]), (seed, report)
            assert not report["stray"], (seed, report)
            if units >= 3:
                assert (None in named) == (name in ("memory", "transfer")), (seed, report)
        assert "GPU and back" in found.probes["transfer"]["evidence"]["case"]


def test_the_seed_picks_where_a_selftest_flips_one_bit():
    gpu = small_gpu(units=3)
    reports = [probe(gpu, "block_scan", selftest=True, seed=seed).probes["block_scan"]
               for seed in range(12)]
    for key in "unit", "lane", "case":
        assert len({report["evidence"][key] for report in reports}) >= 3, key
    assert {bin(wrong_bits(report["evidence"])).count("1") for report in reports} == {1}


def test_a_probe_that_the_runtime_refuses_is_unsupported_and_the_round_goes_on():
    found = probe(small_gpu("refuse_cooperative"), "launch", *COOPERATIVE, "registers")
    assert ([report["result"] for report in found.probes.values()], found.ending) == (
        ["pass", "unsupported", "unsupported", "pass"], "done")


def test_a_gpu_without_cooperative_launch_is_not_failed():
    found = probe(small_gpu(cooperative=False), "launch", *COOPERATIVE)
    assert [report["result"] for report in found.probes.values()] == [
        "pass", "unsupported", "unsupported"]


def test_cooperative_probes_are_skipped_in_a_busy_hive():
    found = probe(small_gpu(), "launch", *COOPERATIVE, hive_busy=True)
    assert [report["result"] for report in found.probes.values()] == ["pass", "skipped", "skipped"]


def test_no_speed_is_measured_beside_a_job():
    names = ["arithmetic", "memory", "transfer"]
    alone, beside = (probe(small_gpu(), *names, beside_job=flag) for flag in (False, True))
    assert all([alone.units[0]["cycles"], *alone.bandwidths.values()])
    assert not any([beside.units[0]["cycles"], *beside.bandwidths.values()])
    assert beside.results() == {"pass"}


def test_a_gpu_that_is_gone_ends_the_round_with_no_result():
    found = probe(small_gpu(absent=True))
    assert (found.probes, found.ending) == ({}, "missing")
