"""The simulator's faults that give wrong results: which probe must catch each, and where."""

import random
from typing import NamedTuple


class Kind(NamedTuple):
    probe: str
    names: tuple = ()  # what the evidence must name as the fault has it
    bits: int = 32
    offsets: int = 1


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
