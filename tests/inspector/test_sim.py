"""The inspector on the simulated node."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

from helpers.harness import gpu_id, small_gpu
from helpers.hosts import inspect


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


def test_a_simulated_xid_happens_when_the_file_is_saved(node):
    def happened_at():
        return inspect_node(node)[1][gpu_id(0)]["events"]["xid 79"]["last_at"]

    node.write(small_gpu(telemetry={"xid": 79}))
    first = happened_at()
    assert happened_at() == first <= time.monotonic() * 1e6
    os.utime(node.file, (0, node.file.stat().st_mtime + 1))
    assert happened_at() > first


def test_a_file_that_is_being_saved_is_read_again(node):
    # A pipe holds the inspector in its first reading until the whole file has taken its place.
    node.file.unlink()
    os.mkfifo(node.file)
    with ThreadPoolExecutor(1) as pool:
        inspection = pool.submit(inspect_node, node)
        with node.file.open("w") as half_saved:
            half_saved.write('{"gpus": [')
            node.write(small_gpu())
        driver, gpus = inspection.result()
    assert (driver["status"], list(gpus)) == ("ready", [gpu_id(0)])
