"""The daemon on an AMD host that changes under it. The simulator stands in for the GPUs' work."""

import json

import pytest

from helpers.harness import small_gpu, wait_for
from helpers.hosts import AmdHost, address_of

FIRST, SECOND = address_of(1), address_of(2)


@pytest.fixture
def host(node):
    host = AmdHost(node.folder / "host").serve(node)
    node.only_probes("launch", "cooperative_launch")
    node.settings["probes.interval"] = "500ms"
    return host


def wait_for_reasons(node, reasons):
    """Waits until the GPUs are exactly those of `reasons`, each with its reason."""
    wait_for(lambda: {gpu["id"]: gpu["reason"] for gpu in node.status()["gpus"]} == reasons,
             json.dumps(reasons))


def start_with_two_cards(node, host, **properties):
    host.add_card(1, **properties)
    host.add_card(2, **properties)
    node.start(env=host.env)
    wait_for_reasons(node, {FIRST: "ok", SECOND: "ok"})


def test_repartitioning_loses_no_gpu(node, host):
    start_with_two_cards(node, host)
    host.partition(1, 2)
    wait_for_reasons(node, {FIRST: "ok", address_of(1, 1): "ok", SECOND: "ok"})
    assert node.gpu(address_of(1, 1))["partition"] == "DPX 1"
    host.partition(1, 1)
    wait_for_reasons(node, {FIRST: "ok", SECOND: "ok"})
    node.wait_for_state("healthy")


def test_a_failure_follows_its_card_into_partitions(node, host):
    node.write(small_gpu("drop_launch"))
    host.add_card(1)
    node.start(env=host.env)
    wait_for_reasons(node, {FIRST: "wrong_result"})
    node.write(small_gpu())
    host.partition(1, 2)
    wait_for_reasons(node, {FIRST: "wrong_result", address_of(1, 1): "wrong_result"})


def test_a_gpu_that_leaves_kfd_is_missing_until_it_is_back(node, host):
    start_with_two_cards(node, host)
    host.leave_kfd(1)
    wait_for_reasons(node, {FIRST: "missing", SECOND: "ok"})
    assert node.get("/health").status == 503
    host.partition(1, 1)
    wait_for_reasons(node, {FIRST: "ok", SECOND: "ok"})


def test_partitions_given_to_vfio_are_not_missing(node, host):
    host.add_card(1, partitions=2)
    host.add_card(2)
    node.start(env=host.env)
    wait_for_reasons(node, {FIRST: "ok", address_of(1, 1): "ok", SECOND: "ok"})
    host.bind(FIRST, "vfio-pci")
    host.leave_kfd(1)
    wait_for_reasons(node, {FIRST: "unsupported", SECOND: "ok"})
    assert "vfio-pci" in node.gpu(FIRST)["message"]


def test_an_unreadable_node_is_not_missing(node, host):
    start_with_two_cards(node, host)
    (host.nodes[FIRST] / "properties").chmod(0)
    wait_for_reasons(node, {FIRST: "permission_denied", SECOND: "ok"})


def test_cooperative_probes_wait_for_a_neighbour_in_the_hive(node, host):
    def cooperative_launch(gpu):
        probes = (node.gpu(gpu).get("round") or {}).get("probes", [])
        return next((p["result"] for p in probes if p["name"] == "cooperative_launch"), None)

    outsider = address_of(3)
    host.add_card(1, hive_id=7)
    host.add_card(2, hive_id=7)
    host.add_card(3, hive_id=8)
    host.start_job(SECOND)
    node.start(env=host.env)
    wait_for_reasons(node, {FIRST: "ok", SECOND: "busy", outsider: "ok"})
    assert (cooperative_launch(FIRST), cooperative_launch(outsider)) == ("skipped", "pass")
    host.end_jobs()
    wait_for(lambda: cooperative_launch(FIRST) == "pass", "the whole round")


def test_a_jobs_reset_is_harmless_and_a_failed_one_lasts_until_it_is_cleared(node, host):
    start_with_two_cards(node, host)
    host.log(f"amdgpu {FIRST}: amdgpu: GPU reset begin!", f"amdgpu {SECOND}: GPU reset(1) failed")
    wait_for_reasons(node, {FIRST: "ok", SECOND: "hardware_error"})
    assert node.gpu(FIRST)["telemetry"]["events"][0]["name"] == "reset"
    assert node.control("clear", gpus=[SECOND]).status == 200
    node.wait_for_rounds(2, SECOND)
    assert node.gpu(SECOND)["reason"] == "ok"


def test_a_new_uncorrected_error_fails_a_gpu(node, host):
    start_with_two_cards(node, host)
    host.set_files(FIRST, {"ras/umc_err_count": "ue: 0\nce: 40"})
    host.set_files(SECOND, {"ras/umc_err_count": "ue: 1\nce: 0"})
    node.wait_for_state("failed", "hardware_error", SECOND)
    assert node.gpu(FIRST)["state"] != "failed"
