"""Queries for a job and for a time window, in a year of history for 8 GPUs with a job a minute."""

import contextlib
import json
import sqlite3
import statistics
import tempfile
import time

from helpers.harness import Node, small_gpu
from bench.history_scale import REPEATS, drop_from_cache, milliseconds

DAY = 24 * 60

# Each minute a job holds 1, 2, 4 or 8 GPUs for 50 s, and its Epilog probes them. Each GPU also has
# its own round every 5 min, which is skipped if a job has it. One job in 16 logs an Xid, and one
# in 4 sees an error count rise.
FILL = """
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000; BEGIN;
CREATE TEMP VIEW slots AS
WITH RECURSIVE jobs(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM jobs WHERE n + 1 < {minutes})
SELECT n, key AS gpu, ({start} + n * 60) * 1000000 AS at, 'slurm-' || (1000000 + n) AS owner,
       (smi_index + n / 4) % 8 < 1 << n % 4 AS held FROM jobs CROSS JOIN gpus;
INSERT INTO events SELECT gpu, at + column1, gpu, column2, 'healthy', 'ok', owner, NULL, NULL
FROM slots CROSS JOIN (VALUES (0, 'hold'), (50000000, 'release')) WHERE held;
INSERT INTO rounds (gpu, at, tie, started, level, seed, outcome, duration, gpu_duration,
                    memory, to_device, to_host, results_checked)
SELECT gpu, at + column1, gpu, at / 1000000, 'quick', abs(random()) >> 10, 'pass', 270000, 9000,
       3000000000000, 50000000000, 50000000000, 100000000000
FROM slots CROSS JOIN (VALUES (51000000, 1), (20000000, 0))
WHERE column2 = held AND (held OR n % 5 = 0);
INSERT INTO rounds (gpu, at, tie, started, level, outcome, duration, message)
SELECT gpu, at + 20000000, gpu, at / 1000000, 'quick', 'skipped', 0, 'held by ' || owner
FROM slots WHERE held AND n % 5 = 0;
INSERT INTO driver_events SELECT gpu, at + 9000000, 0, json_object('name', 'xid 13', 'count', n,
       'severity', 'application', 'text', printf('%.90c', 'x'), 'owners', json_array(owner)),
       'xid 13'
FROM slots WHERE held AND n % 16 = 0 AND n > {minutes} - 2000 * 16;
INSERT INTO counts SELECT gpu, at + 30000000, 0, json_object('ecc_corrected', n,
       'ecc_uncorrected', 0, 'retired_pages', 0, 'remapped_rows', 0, 'pcie_errors', 0), at
FROM slots WHERE held AND n % 4 = 0;
COMMIT;
"""


def questions(start, minutes):
    """Each command, and how many holds or events it must find. The job is one on all 8 GPUs."""
    middle = minutes // 8 * 4 + 3
    since = start + (middle - 3) * 60
    return {
        "history --owner JOB": (["history", "--owner", 1000000 + middle], "holds", 8),
        "history, a window of two hours": (
            ["history", "--since", since, "--until", since + 7199], "events", 900),
        "report, of one GPU": (["report", "--gpu", 3], "gpus", 1),
    }


def time_question(node, store, arguments, key, count):
    assert len(json.loads(node.cli(*arguments, "--json").stdout)[key]) == count
    times = []
    for _ in range(REPEATS):
        drop_from_cache(store)
        times.append(milliseconds(lambda: node.cli(*arguments).check_returncode()))
    return statistics.median(times)


def measure(minutes):
    with tempfile.TemporaryDirectory(prefix="gpuvet-") as folder:
        node = Node(folder)
        store = node.state_dir / "history.db"
        node.settings["daemon.history"] = "400d"
        node.only_probes("launch")
        node.write(*[small_gpu()] * 8)
        try:
            node.start().wait_for_state("healthy")
            node.control("pause")
        finally:
            node.stop()
        start = int(time.time()) - (minutes + 1) * 60
        with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as db:
            db.executescript(FILL.format(minutes=minutes, start=start))
            rounds, events = (db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
                              for table in ("rounds", "events"))
        print(f"{minutes:,} jobs, {rounds:,} rounds and {events:,} events "
              f"in {store.stat().st_size / 2**20:.1f} MiB", flush=True)
        node.start()
        try:
            return {name: time_question(node, store, *question)
                    for name, question in questions(start, minutes).items()}
        finally:
            node.stop()


def main():
    day, year = measure(DAY), measure(365 * DAY)
    method = f"the whole command, median of {REPEATS}, file not cached"
    print(f"{method:52}{'a day':>10}{'a year':>10}")
    for name in year:
        print(f"{name:52}{day[name]:7.0f} ms{year[name]:7.0f} ms")
    print("target: 1000 ms for a job and for a window")


if __name__ == "__main__":
    main()
