"""The inspector on the simulated node."""

import os
import time

from harness import gpu_id, small_gpu
from hosts import inspect


def inspect_node(node):
    return inspect("sim", sim_node=str(node.file))


def test_an_absent_gpu_keeps_its_position(node):
    node.write({"absent": True}, small_gpu(busy=True))
    _, gpus = inspect_node(node)
    assert list(gpus) == [gpu_id(1)]
    assert gpus[gpu_id(1)].items() >= {"selector": "1", "access": "busy", "units": 1}.items()


def test_a_bad_file_is_a_driver_that_does_not_start(node):
    node.file.write_text("{")
    driver, gpus = inspect_node(node)
    assert (driver["status"], gpus) == ("unavailable", {})
    assert str(node.file) in driver["message"]


def test_a_planted_xid_happens_when_the_file_is_saved(node):
    def happened_at():
        return inspect_node(node)[1][gpu_id(0)]["events"]["xid 79"]["last_at"]

    node.write(small_gpu(telemetry={"xid": 79}))
    first = happened_at()
    assert happened_at() == first <= time.monotonic() * 1e6
    os.utime(node.file, (0, node.file.stat().st_mtime + 1))
    assert happened_at() > first
