"""What a burn holds against the host instead of the GPUs, and the rates that it leaves out."""

import json

import pytest

from helpers.burns import bad_links, burn, verdicts
from helpers.harness import gpu_id, kinds, small_gpu
from helpers.hosts import write


@pytest.fixture
def host(node):
    node.only_probes("launch")
    node.settings["gpus.sysfs"] = node.folder / "sys"
    return node


def set_file(node, positions, name, value):
    for position in positions:
        write(node.folder / "sys/bus/pci/devices" / gpu_id(position) / name, value)


def edit_links(node, expression):
    """Passes the worker's messages about links through sed."""
    node.replace_program("gpuvet-worker-sim",
                         f"""exec "$REAL" "$@" | sed -uE '/^."link"/{{{expression}}}'""")


@pytest.mark.parametrize("count, iommu, words", [
    (2, "DMA-FQ", "iommu=pt"), (4, "DMA", "iommu=pt"), (3, "identity", "baseboard"),
])
def test_the_host_is_blamed_if_every_link_is_bad(host, count, iommu, words):
    host.write(*[small_gpu("link_bit")] * count)
    set_file(host, range(count), "iommu_group/type", iommu)
    code, status = burn(host)
    assert (code, status["action"], kinds(status)) == (2, "check_software", ["wrong_result"])
    assert words in status["message"] and verdicts(status) == {}
    assert set(bad_links(status).values()) == {"fail"}

    notes = json.loads(host.cli("doctor", "--json").stdout)["findings"]
    assert ("IOMMU" in [note["subject"] for note in notes]) == (iommu != "identity")


def test_a_recorded_fault_of_the_host_keeps_jobs_off_and_has_no_card_replaced(host):
    host.write(*[small_gpu("link_bit")] * 3)
    host.start().wait_for_state("healthy")
    burn(host, "--record")
    status = host.status()
    assert verdicts(status) == dict.fromkeys(range(3), "reported")
    assert "the host is at fault" in status["message"] and status["action"] != "replace"
    assert "tries its link" in host.control("clear", all=True).json()["gpus"][0]["message"]


def test_links_that_all_hang_are_the_hosts_fault_too(host):
    host.settings["probes.timeout"] = "1s"
    host.write(*[small_gpu("link_hang")] * 2)
    set_file(host, range(2), "iommu_group/type", "DMA")
    status = burn(host)[1]
    assert verdicts(status) == {} and "iommu=pt" in status["message"]


@pytest.mark.parametrize("count, iommu, blamed", [(3, "DMA", [0]), (2, "identity", [0, 1])])
def test_the_host_is_not_blamed_for_what_one_gpu_explains(host, count, iommu, blamed):
    host.write(small_gpu("link_bit"), *[small_gpu()] * (count - 1))
    set_file(host, range(count), "iommu_group/type", iommu)
    status = burn(host)[1]
    assert (verdicts(status), kinds(status)) == (dict.fromkeys(blamed, "wrong_result"), [])


def test_bridges_that_work_do_not_excuse_the_host(host):
    host.write(small_gpu(), small_gpu(), *[small_gpu("link_bit")] * 2)
    set_file(host, range(4), "iommu_group/type", "DMA")
    edit_links(host, '/"result":"fail"/s/"simulated"/null/')
    status = burn(host)[1]
    assert verdicts(status) == {} and "over PCIe" in status["message"]


@pytest.mark.parametrize("engines_vary, rate, slow", [
    (False, "bytes_per_second", True), (True, "bytes_per_second", False),
    (True, "kernel_bytes_per_second", True),
])
def test_the_engines_rate_is_judged_only_if_each_link_has_its_own(host, engines_vary, rate, slow):
    host.write(*[small_gpu(integrated=engines_vary)] * 3)
    edit_links(host, f'/"from":"{gpu_id(0)}","to":"{gpu_id(1)}"/s/"{rate}":[^,]*/"{rate}":1e6/')
    assert bad_links(burn(host)[1]) == ({(0, 1): "slow"} if slow else {})


def test_copies_to_the_host_are_not_judged_if_its_memory_cannot_be_placed(host):
    host.write(*[small_gpu()] * 3)
    slow = f'/"from":"{gpu_id(0)}","to":null/s/"bytes_per_second":[^,]*/"bytes_per_second":1e6/'
    edit_links(host, slow + ';s/"rate_varies":true/"rate_varies":false/')
    assert verdicts(burn(host)[1]) == {0: "slow"}
    set_file(host, [0], "numa_node", 63)  # no machine has it, so the kernel refuses
    edit_links(host, slow)
    status = burn(host)[1]
    assert verdicts(status) == {} and "NUMA" in str(status["not_compared"])


@pytest.mark.parametrize("job, expected", [(False, {0: "slow"}), (True, {1: "busy"})])
def test_a_card_with_a_job_on_another_partition_is_not_slow(host, job, expected):
    host.write(small_gpu("link_slow"), small_gpu(card=0, busy=job), small_gpu(), small_gpu())
    edit_links(host, f'/"from":"{gpu_id(0)}"/s/"bytes_per_second":[^,]*/"bytes_per_second":1e6/')
    assert verdicts(burn(host)[1]) == expected
