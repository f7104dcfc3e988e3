"""The simulator's faults that give wrong results: which probe must catch each, and where."""

import random
from typing import NamedTuple

from helpers.worker import probe


class Kind(NamedTuple):
    probe: str
    names: tuple = ()  # the fault's fields that the evidence must match
    bits: int = 32
    offsets: int = 1
    least_units: int = 1  # the fewest with which the evidence can name a unit


KINDS = {
    "shuffle_bit": Kind("shuffle", ("unit", "lane")),
    "shuffle_lane": Kind("shuffle", ("unit", "lane")),
    "tile_barrier": Kind("tile_sync", ("unit",)),
    "block_barrier": Kind("block_sync", ("unit",)),
    "grid_barrier": Kind("grid_sync"),
    "drop_launch": Kind("launch"),
    "fma_bit": Kind("arithmetic", ("unit", "lane"), bits=64),
    "matrix_bit": Kind("matrix", ("unit", "lane")),
    "atomic_lost": Kind("atomics", ("unit",)),
    "shared_bit": Kind("shared_memory", ("unit",), bits=8, offsets=16 << 10),
    # A quick round tests half of the free memory.
    "memory_bit": Kind("memory", bits=8, offsets=7 << 20),
    "copy_bit": Kind("transfer"),
    "integer_bit": Kind("instructions", ("unit", "lane"), bits=64, least_units=3),
    "special_bit": Kind("instructions", ("unit", "lane"), least_units=3),
    "convert_bit": Kind("instructions", ("unit", "lane"), bits=64, least_units=3),
    "register_bit": Kind("registers", ("unit", "lane"), offsets=32),
}


def faulty_gpu(dice: random.Random, kind, width, units, **fixed):
    """A GPU with that kind of fault in a random place."""
    fault = {
        "kind": kind,
        "unit": dice.randrange(units),
        "lane": dice.randrange(width),
        "bit": dice.randrange(KINDS[kind].bits),
        "offset": dice.randrange(KINDS[kind].offsets),
        "repeatable": True,
        **fixed,
    }
    return {"warp_size": width, "units": units, "fault": fault}


def assert_caught_and_located(gpu, seed, name=None):
    fault = gpu["fault"]
    kind = KINDS[fault["kind"]]
    name = name or kind.probe
    found = probe(gpu, name, seed=seed)
    report = found.probes[name]
    evidence, context = report["evidence"], (gpu, seed, report["message"])
    assert report["result"] == "fail", context
    assert [evidence[key] for key in kind.names] == [fault[key] for key in kind.names], context
    if "unit" in kind.names:
        assert [unit["unit"] for unit in found.units if unit["wrong"]] == [fault["unit"]], context
        assert report["units_wrong"] == 1, context
        assert "digest" not in evidence["case"], context
    return evidence


def wrong_bits(evidence):
    return int(evidence["expected"], 16) ^ int(evidence["actual"], 16)
