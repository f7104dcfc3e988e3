"""The history: what it keeps, and what it does about a bad file or a bad disk."""

import concurrent.futures
import contextlib
import fcntl
import http.client
import itertools
import json
import os
import resource
import shutil
import signal

import pytest

from helpers.harness import ROOT, gpu_id, small_gpu, wait_for
from helpers.history import edit_history

# Their entries are dated a century ahead, so that no retention drops them.
SAMPLES = sorted((ROOT / "tests/samples").glob("history-*.db"))


@pytest.fixture
def node(node):
    node.only_probes("launch")
    node.state_dir.mkdir()
    return node


@pytest.fixture
def store(node):
    return node.state_dir / "history.db"


def history(node, query=""):
    reply = node.get(f"/api/v1/history?{query}")
    assert reply.status == 200, reply.text
    return reply.json()


def seeds(node, query=""):
    return [entry["seed"] for entry in history(node, query)["rounds"]]


def run(node):
    """Has a round run, and returns its seed."""
    return node.control("run").json()["gpus"][0]["round"]["seed"]


def has_problem(node, words):
    return any(words in problem for problem in node.status()["problems"])


def test_rounds_come_back_newest_first_and_after_a_restart(node):
    node.start().wait_for_state("healthy")
    first, second = run(node), run(node)
    kept, live = history(node)["rounds"][0], node.gpu()
    assert (kept["gpu"], kept["uuid"], kept["failed_probes"]) == (live["id"], live["uuid"], [])
    for key in "started", "level", "seed", "outcome":
        assert kept[key] == live["round"][key]
    assert kept["seconds"] == pytest.approx(live["round"]["seconds"], abs=1e-6)

    node.restart().wait_for_state("healthy")
    assert [seed for seed in seeds(node) if seed in (first, second)] == [second, first]


def test_evidence_outlasts_clear(node):
    node.write(small_gpu("drop_launch"))
    evidence = node.start().wait_for_state("failed", gpu=0)["evidence"]
    node.write(small_gpu())
    reason = "'); DROP TABLE events; -- \"é\\"
    node.control("clear", all=True, reason=reason)
    node.wait_for_state("healthy")

    kept = history(node)
    failed = [entry for entry in kept["rounds"] if entry["outcome"] == "fail"]
    assert evidence in [entry["evidence"] for entry in failed]
    assert [probe["name"] for probe in failed[0]["failed_probes"]] == ["launch"]
    assert any(event["kind"] == "clear" and reason in event["message"] for event in kept["events"])
    states = [event["state"] for event in kept["events"] if event["kind"] == "state"]
    assert states[0] == "healthy" and "failed" in states


def test_a_query_picks_by_gpu_time_and_number(node):
    node.write(small_gpu(), small_gpu())
    node.start().wait_for_state("healthy")
    assert len(seeds(node)) == 2
    edit_history(node, "UPDATE rounds SET at = at - 7200 * 1000000")
    run(node)

    for name in gpu_id(1), node.gpu(1)["uuid"], "1", "02:00.0":
        assert [entry["gpu"] for entry in history(node, f"gpu={name}")["rounds"]] == [gpu_id(1)] * 2
    assert seeds(node, "gpu=7") == []
    everything = seeds(node, "gpu=&since=&limit=")
    assert len(everything) == 4 and seeds(node, "since=1h") == everything[:2]
    assert seeds(node, "limit=3") == everything[:3]
    assert [history(node, f"only=rounds&limit={n}")["truncated"] for n in (3, 4)] == [True, False]
    assert not history(node, "only=cards&limit=1")["truncated"]
    assert seeds(node, "only=events") == history(node, "only=rounds")["events"] == []


def test_old_rounds_go_when_a_reload_shortens_retention(node):
    node.start().wait_for_state("healthy")
    [old] = seeds(node)
    edit_history(node, "UPDATE rounds SET at = at - 7200 * 1000000")
    recent = run(node)
    assert seeds(node) == [recent, old]
    node.settings["daemon.history"] = "1h"
    node.reload()
    assert [run(node), recent] == seeds(node)


def ruin_pages(node, store):
    with store.open("r+b") as file:
        file.seek(3 * 4096)
        file.write(b"\xff" * (store.stat().st_size - 3 * 4096))


@pytest.mark.parametrize("damage", [
    lambda node, store: store.write_bytes(b"no database" * 500),
    lambda node, store: os.truncate(store, 10000),
    ruin_pages,
    lambda node, store: edit_history(node, "DROP TABLE rounds"),
], ids=["header", "cut", "pages", "table"])
def test_a_damaged_history_is_set_aside(node, store, damage):
    shutil.copy(SAMPLES[-1], store)
    damage(node, store)
    damaged = store.read_bytes()
    earlier = node.state_dir / "history.db.damaged-1"
    earlier.write_text("an earlier one")

    node.start().wait_for_state("healthy")
    assert seeds(node) == [node.gpu()["round"]["seed"]]
    assert (node.state_dir / "history.db.damaged-2").read_bytes() == damaged
    assert earlier.read_text() == "an earlier one"
    assert "history.db.damaged-2" in node.log()


def test_a_newer_versions_history_is_left_untouched(node, store):
    edit_history(node, "PRAGMA user_version = 99; CREATE TABLE future (x)")
    before = store.read_bytes()
    node.start().wait_for_state("healthy")
    reply = node.get("/api/v1/history")
    assert reply.status == 503 and "newer gpuvet" in reply.json()["error"]
    assert has_problem(node, "newer gpuvet") and node.log().count("newer gpuvet") == 1
    assert store.read_bytes() == before and list(node.state_dir.glob("history*")) == [store]

    store.unlink()
    assert [run(node)] == seeds(node)
    assert not has_problem(node, "newer gpuvet")


def assert_whole(found, sample):
    for name, expected in json.loads(sample.with_suffix(".json").read_text()).items():
        for kept, entry in zip(found[name][:len(expected)], expected, strict=True):
            assert {key: kept[key] for key in entry} == entry


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.stem)
def test_every_released_format_opens_whole(node, store, sample):
    shutil.copy(sample, store)
    node.start().wait_for_state("healthy")
    assert_whole(history(node, "limit=1000"), sample)
    assert not list(node.state_dir.glob("*damaged*"))

    node.stop()
    shutil.copy(sample, store)
    assert_whole(json.loads(node.cli("history", "--limit", 1000, "--json").stdout), sample)
    assert store.read_bytes() == sample.read_bytes()


def test_a_migration_that_is_killed_at_any_write_loses_nothing(node, store):
    node.write()
    kills = 0
    for call, step in ("pwrite64", 5), ("fdatasync", 1), ("unlink", 1):
        for count in itertools.count(1, step):
            shutil.copy(SAMPLES[0], store)
            node.launcher = ["strace", "-D", "-f", "-o", os.devnull, "-P", store, "-P",
                             f"{store}-journal", f"--inject={call}:signal=KILL:when={count}"]
            with contextlib.suppress(AssertionError, OSError, http.client.HTTPException):
                history(node.start())
            node.stop(signal.SIGKILL)
            migrated = store.read_bytes()[60:64] != bytes([0, 0, 0, 1])
            finished = migrated and not store.with_name("history.db-journal").exists()

            node.launcher = []
            assert_whole(history(node.start(), "limit=1000"), SAMPLES[0])
            assert node.stop() == 0 and not list(node.state_dir.glob("*damaged*"))
            if finished:
                break
            kills += 1
    assert kills >= 8


def test_a_job_recorded_in_the_first_format_can_be_queried(node, store):
    shutil.copy(SAMPLES[0], store)
    edit_history(node, """
        INSERT INTO events (gpu, at, tie, kind, message) SELECT gpu, at + column1, 9, column2, 'job'
        FROM rounds, (VALUES (1, 'hold'), (2, 'release')) WHERE outcome = 'pass'""")
    [hold] = history(node.start(), "owner=job")["holds"]
    assert [hold["round_before"]["outcome"], hold["round_after"]["outcome"]] == ["pass", "fail"]
    assert hold["counts_before"] is None


def test_rounds_wait_in_memory_while_the_disk_takes_nothing(node):
    node.start().wait_for_state("healthy")
    before = seeds(node)
    unlimited = resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (4096, unlimited[1]))
    delayed = run(node)
    wait_for(lambda: has_problem(node, "history cannot use"))
    assert node.get("/health").status == 200 and seeds(node) == before

    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, unlimited)
    assert [run(node), delayed, *before] == seeds(node)
    assert not has_problem(node, "history") and not list(node.state_dir.glob("*damaged*"))


@contextlib.contextmanager
def stuck(store):
    """While we hold a lease on the file, whoever opens it sleeps in the kernel."""
    with store.open("rb") as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield


def test_a_stuck_disk_holds_up_nothing_else(node, store):
    node.start().wait_for_state("healthy")
    history(node)
    with stuck(store), concurrent.futures.ThreadPoolExecutor(9) as pool:
        assert node.control("run").json()["gpus"][0]["fresh"]
        queries = [pool.submit(node.get, "/api/v1/history") for _ in range(9)]
        refused = next(concurrent.futures.as_completed(queries)).result()
        assert refused.status == 503 and "too many" in refused.text
        assert node.get("/metrics").status == 200
        assert node.stop() == 0
        assert {query.result().status for query in queries} == {503}
    assert "the disk is not answering" in node.log()
