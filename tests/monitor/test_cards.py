"""A card is its UUID: cards that go, move, are swapped in a pause, and are repartitioned."""

import json

import pytest

from helpers.harness import gpu_id, kinds, small_gpu, wait_for

HOT_MEMORY = {"kind": "memory_bit", "offset": 15 << 20}


def card(name, fault=None, **fields):
    return small_gpu(fault, uuid=f"GPU-{name}", **fields)


def states(node):
    """After a fresh round, the reason of each card by its name."""
    gpus = node.control("run").json()["gpus"]
    return {gpu["uuid"].removeprefix("GPU-"): gpu["reason"] for gpu in gpus}


@pytest.fixture
def quiet(node):
    node.only_probes("launch")
    return node


def start_with(node, *gpus):
    node.write(*gpus)
    node.start().control("run")


@pytest.mark.parametrize("seen_missing", [False, True])
@pytest.mark.parametrize("ending", ["return", "clear", "another"])
def test_a_card_is_missing_though_addresses_shift(quiet, seen_missing, ending):
    start_with(quiet, card("a"), card("b"), card("c"))
    if seen_missing:
        quiet.write(card("a", absent=True), card("b"), card("c"))
        assert states(quiet)["a"] == "missing"
    quiet.stop()
    quiet.write(card("b"), card("c"))
    assert states(quiet.start()) == {"b": "ok", "c": "ok"}
    status = quiet.restart().status()
    assert (status["state"], status["reason"]) == ("failed", "missing")
    assert "GPU-a" in status["message"] and quiet.cli("check").returncode == 2

    if ending == "clear":
        command, = (step["command"] for step in status["advice"] if step["command"])
        assert quiet.cli(*command.split()[1:]).returncode == 0
    else:
        quiet.write(card("b"), card("c"), card("a" if ending == "return" else "d"))
    states(quiet)
    gpus = quiet.wait_for_state("healthy")["gpus"]
    assert ending == "clear" or gpus[2]["full_round"]


def test_a_known_card_takes_over_a_slot_as_a_new_one_does(quiet):
    start_with(quiet, card("a"), card("b"))
    quiet.control("hold", gpus=[gpu_id(0)], owner="job")
    quiet.write(card("b"), card("a"))
    quiet.control("run")
    assert (quiet.gpu(0)["uuid"], quiet.gpu(0)["holds"]) == ("GPU-b", ["job"])


@pytest.mark.parametrize("restart", [False, True])
def test_a_burn_in_a_pause_fails_the_card_that_it_burnt(node, restart):
    node.only_probes("memory")
    start_with(node, card("old"))
    node.control("pause")
    node.write(card("new", HOT_MEMORY))
    if restart:
        node.restart()
    done = node.cli("burn", "--for", "1ms", "--record")
    assert (done.returncode, done.stderr) == (2, "")
    assert node.restart().status()["state"] != "healthy"
    node.control("resume")
    assert states(node) == {"new": "wrong_result"}
    node.write(card("old"))
    assert states(node) == {"old": "ok"}


@pytest.mark.parametrize("restart", [False, True])
def test_fail_in_a_pause_fails_the_card_that_is_at_the_address(quiet, restart):
    start_with(quiet, card("a"), card("b"))
    quiet.control("pause")
    quiet.write(card("b"), card("a"))
    if restart:
        quiet.restart()
    assert quiet.cli("fail", "--gpu", gpu_id(0), "--reason", "NaNs").returncode == 0
    assert quiet.restart().status()["state"] == "failed"
    quiet.control("resume")
    assert states(quiet) == {"b": "reported", "a": "ok"}


def test_fail_looks_first_at_which_card_is_there(quiet):
    start_with(quiet, card("a"))
    quiet.write(card("b"))
    gpu, = quiet.control("fail", gpus=[gpu_id(0)], reason="NaNs").json()["gpus"]
    assert (gpu["uuid"], gpu["reason"]) == ("GPU-b", "reported")


def test_clear_in_a_pause_does_not_clear_the_card_that_left(quiet):
    start_with(quiet, card("a"), card("b"))
    quiet.control("fail", gpus=["GPU-a"], reason="NaNs")
    quiet.control("pause")
    quiet.write(card("b"), card("a"))
    quiet.control("clear", gpus=[gpu_id(0)], force=True)
    quiet.control("resume")
    assert states(quiet) == {"b": "ok", "a": "reported"}

    quiet.control("pause")
    refused = quiet.restart().cli("clear", "--gpu", gpu_id(1))
    assert refused.returncode != 0 and "UUID" in refused.stderr
    assert quiet.cli("clear", "--gpu", "GPU-a").returncode == 0


def test_a_failed_card_stays_failed_when_it_is_split_and_joined(quiet):
    start_with(quiet, small_gpu())
    quiet.control("fail", gpus=["0"], reason="NaNs")
    for count in 2, 1, 3, 2, 1:
        quiet.write(*[small_gpu(card=0)] * count)
        gpus = quiet.control("run").json()["gpus"]
        assert [kinds(gpu) for gpu in gpus] == [["reported"]] * count
    quiet.control("clear", gpus=["0"])
    wait_for(lambda: json.loads(quiet.cli("check", "--json").stdout)["state"] == "healthy")
