"""One log of changes: the history has each once, and the hook sees each, whenever a kill comes."""

import collections
import contextlib
import http.client
import itertools
import random
import signal
import threading
import time

import pytest

from helpers.harness import gpu_id, small_gpu, wait_for
from helpers.history import edit_history
from helpers.hooks import received, set_hook
from helpers.stored import stored_in


def history(node):
    return node.get("/api/v1/history?limit=10000").json()


def brief(change):
    return change["event"], change["finding"]["kind"], change["closed_by"], change["state"]


def give_commands(node, numbers, confirmed):
    """Holds, fails, clears and releases GPUs in turn, until the daemon is gone."""
    with contextlib.suppress(OSError, http.client.HTTPException):
        for number in numbers:
            name, gpus = f"number {number}", [str(number % 2)]
            for command, body in (("hold", {"owner": name}), ("fail", {"reason": name}),
                                  ("clear", {"reason": name, "force": True}),
                                  ("release", {"owner": name})):
                if node.control(command, gpus=gpus, **body).status == 200:
                    confirmed.append((command, name))


@pytest.mark.parametrize("kills", [10, pytest.param(200, marks=pytest.mark.long)])
def test_after_kills_the_history_has_each_change_once_and_the_hook_has_seen_it(fast_node, kills):
    node, dice, numbers, confirmed = fast_node, random.Random(kills), itertools.count(), []
    set_hook(node, """read -r line; printf '%s\\n' "$line" >> received""")
    node.write(small_gpu(), small_gpu())
    node.start().wait_for_state("healthy")
    for _ in range(kills):
        commands = threading.Thread(target=give_commands, args=(node, numbers, confirmed))
        goal = len(confirmed) + dice.randrange(5)
        commands.start()
        wait_for(lambda count=goal: len(confirmed) >= count)
        time.sleep(dice.uniform(0, 0.05))
        node.stop(signal.SIGKILL)
        commands.join()
        for owner in {owner for gpu in node.start().status()["gpus"] for owner in gpu["holds"]}:
            node.control("release", owner=owner)
        node.control("clear", all=True, force=True)

    kept = history(node)
    events = collections.Counter((event["kind"], event["message"].rpartition(": ")[2])
                                 for event in kept["events"] if "number" in event["message"]
                                 and event["kind"] != "state")
    assert set(events.values()) == {1} and set(confirmed) <= set(events)
    assert ({name for kind, name in events if kind == "hold"}
            == {name for kind, name in events if kind == "release"})
    findings = [(each["gpu"], each["event"], each["message"]) for each in kept["findings"][::-1]]
    for gpu in gpu_id(0), gpu_id(1):
        order = [event for each, event, _ in findings if each == gpu]
        assert order == ["opened", "closed"] * (len(order) // 2)
    assert all(any(f"{name} (" in message for _, _, message in findings)
               for kind, name in confirmed if kind == "fail")

    def by_id():
        return {change["id"]: change for change in received(node)}

    wait_for(lambda: len(by_id()) >= len(findings), "the hook to catch up")
    seen = by_id()
    assert list(seen) == sorted(seen) and all(seen[each["id"]] == each for each in received(node))
    assert [(change["gpu"], change["event"], change["finding"]["message"])
            for change in seen.values()] == findings
    print(f"{len(events)} commands, {len(findings)} findings opened or closed, "
          f"{len(received(node)) - len(seen)} seen twice")


def test_a_change_that_the_history_has_is_not_written_again_after_a_kill(fast_node):
    fast_node.settings["probes.interval"] = "1d"
    fast_node.start().wait_for_state("healthy")
    fast_node.control("pause", reason="once")
    before = {path: path.read_bytes() for path in fast_node.state_dir.glob("verdicts.?")}
    assert any(b'"kind":"pause"' in text for text in before.values())
    history(fast_node)
    fast_node.stop(signal.SIGKILL)
    for path, text in before.items():
        path.write_bytes(text)
    assert [event["kind"] for event in history(fast_node.start())["events"]].count("pause") == 1


def test_the_hook_learns_that_a_gpu_is_back_in_service(fast_node):
    set_hook(fast_node)
    fast_node.start().wait_for_state("healthy")
    fast_node.control("hold", owner="job")
    fast_node.control("fail", all=True, reason="NaNs")
    fast_node.control("clear", all=True)
    fast_node.control("release", owner="job")
    changes = received(fast_node, 3)
    assert list(map(brief, changes)) == [
        ("opened", "reported", None, "failed"), ("closed", "reported", "clear", "failed"),
        ("closed", "reported", "retest", "healthy")]
    assert [change["holds"] for change in changes] == [["job"], ["job"], []]


def test_the_hook_learns_that_a_failed_card_has_left_or_returned(fast_node):
    set_hook(fast_node)
    fast_node.write(small_gpu(uuid="GPU-bad"))
    fast_node.start().wait_for_state("healthy")
    fast_node.control("fail", all=True, reason="NaNs")
    for count, uuid in (2, "GPU-new"), (3, "GPU-bad"):
        fast_node.write(small_gpu(uuid=uuid))
        received(fast_node, count)
    fast_node.settings["gpus.exclude"] = "GPU-bad"
    fast_node.reload()
    assert [(change["uuid"], *brief(change)[:3]) for change in received(fast_node, 4)] == [
        ("GPU-bad", "opened", "reported", None), ("GPU-bad", "closed", "reported", "other_card"),
        ("GPU-bad", "opened", "reported", None), ("GPU-bad", "closed", "reported", "excluded")]


def test_a_burst_of_changes_is_delivered_without_a_review_between_runs(fast_node):
    """Each review would store the hook's progress, and delay every request."""
    def writes():
        return int((fast_node.state_dir / "verdicts.0").read_bytes().split()[2])

    set_hook(fast_node)
    fast_node.write(*[small_gpu()] * 64)
    fast_node.settings["probes.interval"] = "1d"
    fast_node.start().control("hold", owner="job")
    wait_for(lambda: len(fast_node.status()["gpus"]) == 64)
    before = writes()
    fast_node.control("fail", all=True, reason="NaNs")
    received(fast_node, 64)
    assert writes() - before < 24


def test_a_hook_that_is_far_behind_loses_the_oldest_and_the_history_none(fast_node):
    set_hook(fast_node, "exec sleep 600")
    fast_node.settings["daemon.on_change_timeout"] = "1h"
    fast_node.write(*[small_gpu(busy=True)] * 64)
    fast_node.start().wait_for_state("untested")
    for number in range(9):
        fast_node.control("fail", all=True, reason=f"number {number}")
        fast_node.control("clear", all=True, force=True)
    assert len(history(fast_node)["findings"]) == 18 * 64
    assert "misses changes" in fast_node.status()["problems"][0]
    fast_node.stop()
    waiting = stored_in(fast_node.state_dir / "verdicts.0")["changes"]
    assert (len(waiting), waiting[0]["finding"]["message"]) == (1024, "number 1")


def test_a_query_that_fails_is_an_error_and_changes_nothing(fast_node):
    store = fast_node.state_dir / "history.db"
    fast_node.settings["probes.interval"] = "1d"
    fast_node.start().wait_for_state("healthy")
    history(fast_node)
    edit_history(fast_node, "DROP INDEX events_by_owner; DROP INDEX counts_by_time")
    before = store.read_bytes()
    reply = fast_node.get("/api/v1/history?owner=job")
    assert reply.status == 503 and "cannot answer this query" in reply.text
    assert store.read_bytes() == before

    fast_node.control("hold", owner="job")
    fast_node.write(small_gpu(telemetry={"xid": 13}))
    fast_node.control("release", owner="job")
    assert wait_for(lambda: history(fast_node)["driver_events"]) and history(fast_node)["rounds"]
    assert list(fast_node.state_dir.glob("history.db.*")) == []
    assert fast_node.status()["problems"] == []


def test_a_hold_that_its_client_gave_up_on_does_not_land_after_its_release(fast_node):
    gate = fast_node.folder / "gate"
    fast_node.replace_program(
        "gpuvet-inspector", f'until [ -e {gate} ]; do sleep 0.02; done; exec "$REAL" "$@"')
    fast_node.start()
    assert fast_node.cli("hold", "--owner", "job", "--gpu", 0, "--timeout", "0.5s").returncode == 69
    assert fast_node.cli("release", "--owner", "job").returncode == 0
    gate.touch()
    wait_for(fast_node.gpu)
    assert fast_node.control("resume").json()["gpus"][0]["holds"] == []
