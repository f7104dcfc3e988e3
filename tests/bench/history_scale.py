"""Start-up and history queries with 64 GPUs and 30 days of rounds, beside an empty history."""

import contextlib
import os
import sqlite3
import statistics
import tempfile
import time

from helpers.harness import Node, gpu_id, small_gpu

GPUS = 64
REPEATS = 5
QUERIES = ["", f"gpu={gpu_id(40)}&since=24h&limit=288", f"gpu={gpu_id(40)}&since=30d&limit=10000",
           "since=30d&limit=10000"]

# The daemon's own first round on each GPU, repeated back in time with a real GPU's figures.
FILL = """
WITH RECURSIVE ticks(n) AS (SELECT 30 * 288 - 1 UNION ALL SELECT n - 1 FROM ticks WHERE n > 1)
INSERT INTO rounds (at, tie, gpu, started, level, seed, outcome, duration, gpu_duration,
                    memory, to_device, to_host)
SELECT at - n * 300000000, tie, gpu, started - n * 300, level, abs(random()) >> 10, outcome,
       270000, 9000, 3000000000000, 50000000000, 50000000000
FROM ticks CROSS JOIN (SELECT *, min(at) FROM rounds GROUP BY gpu)
"""


def milliseconds(action):
    begun = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - begun)


def ask(node, query):
    assert node.get(f"/api/v1/history?{query}").status == 200


def drop_from_cache(store):
    with store.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure_once(node, store):
    drop_from_cache(store)
    times = [milliseconds(lambda: ask(node.start(), "limit=1"))]
    try:
        for query in QUERIES:
            drop_from_cache(store)
            times.append(milliseconds(lambda: ask(node, query)))
    finally:
        node.stop()
    return times


def measure(node, store):
    return map(statistics.median, zip(*(measure_once(node, store) for _ in range(REPEATS))))


def first_rounds(node):
    """Leaves the node paused, so that no round competes with what is measured."""
    node.only_probes("launch")
    node.write(*[small_gpu()] * GPUS)
    node.start()
    try:
        node.wait_for_state("healthy")
        node.control("pause")
    finally:
        node.stop()


def main():
    with tempfile.TemporaryDirectory(prefix="gpuvet-") as folder:
        node = Node(folder)
        store = node.state_dir / "history.db"
        first_rounds(node)
        empty = measure(node, store)
        with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as db:
            db.execute(FILL)
            [rounds] = db.execute("SELECT count(*) FROM rounds").fetchone()
        size = store.stat().st_size
        print(f"{rounds:,} rounds in {size / 2**20:.0f} MiB, {size / rounds:.0f} bytes each")
        print(f"{f'median of {REPEATS}, file not cached':52}{'1 round':>10}{'30 days':>10}")
        names = ["start, to the first history answer"] + [f"history?{query}" for query in QUERIES]
        for name, floor, full in zip(names, empty, measure(node, store)):
            print(f"{name:52}{floor:7.0f} ms{full:7.0f} ms")
        print("target: 1000 ms each")


if __name__ == "__main__":
    main()
