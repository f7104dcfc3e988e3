"""Which round runs first, what a retest compares, and whom a wrong result is blamed on."""

import json
import threading

import pytest

from helpers.harness import kinds, small_gpu, wait_for


def hold_up_full_rounds(node):
    """A full round waits for the file that this returns."""
    gate = node.folder / "gate"
    node.replace_program("gpuvet-worker-sim", f"""case $1 in *'"level":"full"'*)
        until [ -e {gate} ]; do sleep 0.1; done;; esac; exec "$REAL" "$1\"""")
    return gate


def test_a_quick_round_that_is_asked_for_stops_a_full_one_that_is_due(node):
    node.only_probes("matrix")
    node.settings["probes.full_interval"] = "1s"
    hold_up_full_rounds(node)
    node.start().wait_for_state("healthy")
    wait_for(lambda: node.workers('"level":"full"'), "the full round")
    node.write(small_gpu("matrix_bit"))
    done = node.cli("check", "--fresh", "--for", "slurm", "--timeout", "100s")
    assert done.returncode == 1 and "wrong_result" in done.stdout


def test_a_fresh_full_round_lets_a_quick_one_pass_and_is_still_full(node):
    node.only_probes("memory")
    node.write(small_gpu({"kind": "memory_bit", "offset": 12 << 20}))
    gate = hold_up_full_rounds(node)
    node.start().wait_for_state("healthy")
    answers = []
    asker = threading.Thread(
        target=lambda: answers.append(node.cli("check", "--fresh", "--level", "full")))
    asker.start()
    wait_for(lambda: node.workers('"level":"full"'), "the full round")
    assert node.cli("check", "--fresh", "--timeout", "100s").returncode == 0
    assert not answers
    gate.touch()
    asker.join()
    assert answers[0].returncode == 2 and node.gpu()["round"]["level"] == "full"
    assert node.cli("check", "--level", "full").returncode == 64


@pytest.mark.parametrize("warm", [0, 1])
def test_an_epilog_waits_for_a_busy_gpu_whichever_is_degraded(node, warm):
    node.only_probes("launch")

    def write(**broken):
        gpus = [small_gpu(), small_gpu(**broken)]
        gpus[warm]["telemetry"] = {"throttled": 1}
        node.write(*gpus)

    def free_after_one_skip(skipped):
        wait_for(lambda: node.gpu(1)["rounds_total"]["skipped"] > skipped, "the first try")
        write(fault="drop_launch")

    write(busy=True)
    node.start().control("run")
    job = threading.Thread(target=free_after_one_skip,
                           args=[node.gpu(1)["rounds_total"]["skipped"]])
    job.start()
    done = node.cli("check", "--fresh", "--for", "slurm", "--timeout", "100s")
    job.join()
    assert done.returncode == 1 and "wrong_result" in done.stdout


@pytest.mark.parametrize("peers", [1, 0])
def test_a_slow_gpu_is_retested_against_the_figure_that_it_fell_behind(node, peers):
    node.only_probes("arithmetic")
    node.settings["health.fail_on"] = "slow"
    slow = small_gpu({"kind": "slow_gpu", "factor": 3})
    node.write(slow, small_gpu())
    node.start()
    wait_for(lambda: kinds(node.control("run").json()["gpus"][0]) == ["slow"], "three rounds")
    node.write(slow, *[small_gpu()] * peers)
    node.control("run")
    node.control("clear", all=True)
    assert node.restart().control("run", level="full").json()["gpus"][0]["state"] == "failed"
    node.write(small_gpu(), *[small_gpu()] * peers)
    node.control("clear", all=True)
    node.wait_for_state("healthy")


@pytest.mark.parametrize("fault, peers, action", [
    ({"kind": "memory_bit", "offset": 4096}, 2, "replace"),
    ({"kind": "memory_bit", "offset": 70000, "bit": 5}, 0, "replace"),
    ("copy_bit", 2, "replace"),
    ("copy_bit", 0, "replace"),
    ("drop_launch", 1, "replace"),
    ("drop_launch", 0, "check_software"),
])
def test_software_is_blamed_only_if_nothing_points_to_the_card(node, fault, peers, action):
    node.only_probes("launch", "memory")
    node.write(small_gpu(fault, units=4, warp_size=64), *[{}] * peers)
    assert json.loads(node.cli("run", "--json").stdout)["action"] == action
