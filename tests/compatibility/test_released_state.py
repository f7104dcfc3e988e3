"""What each release's own daemon stored, by helpers/release_state.py, and a hook written for it."""

import json
import shutil

import pytest

from helpers.harness import ROOT, gpu_id, small_gpu, wait_for
from helpers.hooks import set_hook
from helpers.release_state import GPUS
from helpers.stored import as_file, in_this_boot, stored_in

SAMPLES = [ROOT / f"tests/samples/state-{release}"
           for release in ("0.1.0-f62ea1a", "0.1.0-e857cc6", "0.2.0")]


def contains(now, then):
    """Whether `now` is `then`, but for keys that have been added."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(
            key in now and contains(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(contains, now, then))
    return now == then


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_failures_retests_holds_and_history_open_whole(node, sample):
    said = json.loads((sample / "said.json").read_text())
    version = int((sample / "verdicts").read_bytes().split()[1])
    node.state_dir.mkdir()
    (node.state_dir / "verdicts.0").write_bytes(
        as_file(in_this_boot(stored_in(sample / "verdicts")), version))
    shutil.copy(sample / "history.db", node.state_dir)
    node.settings["daemon.history"] = "3650d"
    node.only_probes("launch")
    node.write(*[small_gpu()] * GPUS)

    def story(owner):
        return json.loads(node.cli("history", "--owner", owner, "--json").stdout)

    for start in None, node.start, node.restart:
        if start:
            assert start().control("run").json()["problems"] == []
        ended = story("ended by a reboot")
        assert ended["holds"][0]["until"] and not ended["findings"]
        assert "failed" not in [event["state"] for event in ended["events"]]
        assert "failed" in [event["state"] for event in story("next job")["events"]]
        assert [hold["until"] for hold in story("running job")["holds"]] == [None, None]

    for now, then in zip(node.status()["gpus"], said["gpus"], strict=True):
        if then["evidence"]:
            del then["evidence"]["replay"]  # it names the simulated node's file
        assert contains(now, then)
    history = node.get("/api/v1/history?limit=10000").json()
    for name in "rounds", "events", "findings", "changes":
        assert all(any(contains(now, then) for now in history[name])
                   for then in said["history"].get(name, []))

    failed = {(entry["gpu"], entry["seed"]) for entry in said["history"]["rounds"]
              if entry["outcome"] == "fail"}
    node.control("release", owner="running job")
    node.control("clear", gpus=["0"])
    for position in [0, 1] if said["gpus"][1].get("owes_round") else [0]:
        passed = node.wait_for_state("healthy", gpu=position)["round"]
        assert (gpu_id(position), passed["seed"]) in failed


def test_a_hook_that_was_written_for_e857cc6_still_drains_and_resumes(fast_node):
    set_hook(fast_node, r"""
        read -r line
        gpu=$(echo "$line" | sed 's/^{"event":"[a-z]*","gpu":"\([^"]*\)".*/\1/')
        case $line in
        '{"event":"opened",'*'"kind":"reported"'*'"state":"failed","host":'*)
            echo "drain $gpu" ;;
        '{"event":"closed",'*'"closed_by":"clear","uuid":"SIM-'*'"simulated":true'*)
            echo "resume $gpu" ;;
        *) echo "unexpected $line" ;;
        esac >> done""")
    fast_node.start().wait_for_state("healthy")
    fast_node.control("fail", all=True, reason="NaNs")
    fast_node.control("clear", all=True, force=True)
    done = fast_node.folder / "done"
    wait_for(lambda: done.exists() and done.read_text().count("\n") >= 2)
    assert done.read_text() == f"drain {gpu_id(0)}\nresume {gpu_id(0)}\n"
