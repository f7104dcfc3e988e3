"""The inspector on NVIDIA hosts, against a mock NVML."""

import re
import shutil

import pytest

from helpers.hosts import (
    MIB, MOCK_NVML, NVIDIA, NvidiaHost, address_of, header_text, idle_process, idle_worker, write,
)

pytestmark = pytest.mark.skipif(not MOCK_NVML.exists(), reason="built without nvml.h")

FIRST, SECOND = address_of(1), address_of(2)
NOT_SUPPORTED, NO_PERMISSION, NOT_LOADED, LOST, MISMATCH = 3, 4, 9, 15, 18
RESET_REQUIRED, IN_USE, UNKNOWN_ERROR = 16, 19, 999


def memory_with(used):
    return [80000 * MIB, 500 * MIB, (79500 - used) * MIB]


@pytest.fixture
def host(tmp_path):
    return NvidiaHost(tmp_path)


def test_identity(host):
    host.add_card(1, serial="165", part="692-2G520", vbios="96.00", name="H100\n<b>")
    host.add_card(2, pci=[0x10000, 0xC1, 0], capability=[8, 0], cores=[6912])
    shutil.rmtree(host.card(SECOND).resolve())
    host.plug(address_of(1, 1), NVIDIA, "snd_hda_intel", pci_class=0x040300)
    host.plug(address_of(7), NVIDIA, "nvidia-nvswitch", pci_class=0x068000)
    driver, gpus = host.inspect()
    assert driver.items() >= {"status": "ready", "version": "580.1", "message": None}.items()
    assert list(gpus) == [FIRST, "10000:c1:00.0"]
    assert gpus[FIRST].items() >= {
        "index": 0, "uuid": "GPU-1", "selector": "GPU-1", "serial": "165", "firmware": "96.00",
        "device": "/dev/nvidia1", "model": "H100 <b>", "arch": "sm_90", "units": 132,
        "warp_size": 32, "driver": "580.1", "access": "idle", "exclusive": False,
        "part_number": "692-2G520",
    }.items()
    assert gpus["10000:c1:00.0"].items() >= {"index": 1, "units": 108, "serial": None}.items()


@pytest.mark.parametrize("answers, access, exclusive, words", [
    ({"memory": memory_with(4)}, "idle", False, ""),
    ({"processes": [4242]}, "busy", False, "process 4242"),
    ({"processes": list(range(1, 400))}, "busy", False, "over 256"),
    ({"memory": memory_with(300), "processes": NO_PERMISSION}, "busy", False, "300 MiB"),
    ({"processes": NO_PERMISSION}, "idle", False, ""),
    ({"memory": NOT_SUPPORTED}, "idle", False, ""),
    ({"memory": NOT_SUPPORTED, "processes": UNKNOWN_ERROR}, "busy", False, "may be in use"),
    ({"mode": [3]}, "on_request", True, "exclusive-process"),
    ({"mode": [3], "processes": [7]}, "busy", True, "process 7"),
    ({"mode": [2]}, "unsupported", True, "Prohibited"),
    ({"mps_clients": [9], "processes": [8]}, "busy", True, "MPS"),
    ({"mig": [1, 1]}, "unsupported", False, "MIG"),
    ({"mig": [0, 1]}, "idle", False, ""),
    ({"handle": LOST}, "missing", False, "error 15"),
    ({"pci": UNKNOWN_ERROR}, "missing", False, "error 999"),
    ({"memory": LOST}, "missing", False, "error 15"),
    ({"uuid": UNKNOWN_ERROR}, "missing", False, "error 999"),
    ({"handle": NO_PERMISSION}, "permission_denied", False, "/dev/nvidia"),
    ({"listed": False}, "missing", False, "does not list"),
])
def test_an_error_on_one_gpu_does_not_affect_the_others(host, answers, access, exclusive, words):
    host.add_card(1, **answers)
    host.add_card(2)
    driver, gpus = host.inspect()
    assert (gpus[FIRST]["access"], gpus[FIRST]["exclusive"]) == (access, exclusive)
    assert words in (gpus[FIRST]["message"] or "")
    assert (driver["status"], gpus[SECOND]["access"]) == ("ready", "idle")


@pytest.mark.parametrize("answers, unseen", [
    ({"processes": [7], "memory": memory_with(900)}, False),
    ({"mps_clients": [9], "memory": memory_with(900)}, False),
    ({"graphics": [7], "memory": memory_with(900)}, False),
    ({"memory": memory_with(900), "processes": NO_PERMISSION}, True),
    ({"memory": memory_with(900), "processes": NO_PERMISSION, "mode": [3]}, True),
    ({"memory": NOT_SUPPORTED, "processes": UNKNOWN_ERROR}, True),
    ({"uuid": IN_USE}, True),
    ({"handle": IN_USE}, True),
])
def test_an_owner_is_unseen_unless_a_process_has_the_gpu(host, answers, unseen):
    host.add_card(1, **answers)
    assert host.gpus()[FIRST].items() >= {"access": "busy", "owner_unseen": unseen}.items()


def test_memory_is_unowned_only_if_no_kind_of_client_has_it(host):
    with idle_process("dcgm-exporter") as pid:
        rows = [
            ({}, "idle", 9000),
            ({"graphics": [7], "process_bytes": [4 * MIB]}, "idle", 8996),
            ({"graphics": [7], "process_bytes": [8900 * MIB]}, "busy", 100),
            ({"graphics": [7], "process_bytes": [-1]}, "busy", 0),
            ({"graphics": NO_PERMISSION}, "busy", None),
            ({"graphics": [pid], "process_bytes": [8900 * MIB]}, "idle", 100),
            ({"processes": [pid], "process_bytes": [600 * MIB]}, "idle", 8400),
            ({"vgpus": [2]}, "busy", 0), ({"processes": [7]}, "busy", None),
            ({"mps_clients": [7]}, "busy", None), ({"numa_node": [1]}, "idle", None),
            ({"mig": [1, 1]}, "unsupported", None),
        ]
        for bus, (answers, *_) in enumerate(rows, 1):
            host.add_card(bus, memory=memory_with(9000), **answers)
        assert [(gpu["access"], gpu["memory_unowned_bytes"])
                for gpu in host.gpus(ignored=["dcgm-exporter"]).values()] == [
            (access, mebibytes and mebibytes * MIB) for _, access, mebibytes in rows]
    host.enter_container()
    assert host.gpus()[FIRST].items() >= {"access": "busy", "memory_unowned_bytes": None}.items()


def test_in_a_container_no_processes_does_not_mean_idle(host):
    host.add_card(1, memory=NOT_SUPPORTED)
    host.enter_container()
    assert host.access() == ["busy"]


def test_a_waiting_mps_daemon_is_left_alone(host):
    host.add_card(1)
    write(host.root / "tmp/nvidia-mps/control", "")
    assert host.access() == ["on_request"]


@pytest.mark.parametrize("answers, reachable, access", [
    ({}, False, "on_request"), ({}, True, "on_request"), ({"mps_clients": [9]}, True, "busy"),
    ({"mode": [3]}, True, "on_request"), ({"mode": [3]}, False, "busy"),
])
def test_an_mps_server_without_clients_is_no_job(host, answers, reachable, access):
    if reachable:
        write(host.root / "tmp/nvidia-mps/control", "")
    with idle_process("nvidia-cuda-mps-server") as pid:
        host.add_card(1, processes=[pid], memory=memory_with(300), **answers)
        host.add_card(2, processes=[pid, 1], **answers)
        assert host.access() == [access, "busy"]


def test_an_ignored_program_is_no_job_unless_it_has_the_only_context(host):
    with idle_process("/usr/bin/dcgm-exporter") as pid:
        host.add_card(1, processes=[pid], memory=memory_with(600))
        host.add_card(2, processes=[pid, 1])
        host.add_card(3, processes=[pid], mode=[3])
        assert host.access(ignored=["dcgm-exporter"]) == ["idle", "busy", "busy"]
        assert host.access() == ["busy"] * 3


def test_numa_memory_in_use_is_not_a_job_if_all_processes_are_visible(host):
    host.add_card(1, numa_node=[1], memory=memory_with(900))
    host.add_card(2, numa_node=[2], memory=memory_with(900), processes=[7])
    host.add_card(3, numa_node=[3], memory=memory_with(900), processes=NO_PERMISSION)
    assert host.access() == ["idle", "busy", "busy"]
    host.enter_container()
    assert host.access() == ["busy"] * 3


@pytest.mark.parametrize("answers", [
    {}, {"bus_id": "00000000:01:00.0"}, {"bus_id": "00000000:01:00.1"},
])
def test_a_gpu_at_another_pci_function_is_one_gpu(host, answers):
    host.add_card(1, **answers)
    host.card(FIRST).rename(host.card(address_of(1, 1)))
    host.log("NVRM: Xid (PCI:0000:01:00): 13, words")
    gpus = host.gpus()
    assert [(name, gpu["access"], list(gpu["events"])) for name, gpu in gpus.items()] == [
        (address_of(1, 1), "idle", ["xid 13"])]


def test_own_workers_are_no_job(host):
    first = host.add_card(1, memory=memory_with(600))
    host.add_card(2, memory=memory_with(600), processes=NO_PERMISSION)
    with idle_worker("nvidia", FIRST) as pid:
        for processes, access in [([], "idle"), ([pid], "idle"), ([pid, 1], "busy"), ([1], "busy")]:
            first["processes"] = processes
            assert host.access(own_workers=[pid]) == [access, "busy"]


def test_own_workers_are_no_job_under_the_hosts_process_ids(host):
    first = host.add_card(1, memory=memory_with(600))
    host.add_card(2, processes=[5_000_002])
    host.enter_container()
    with idle_worker("nvidia", FIRST) as pid:
        for processes, access in [([5_000_000], "idle"), ([5_000_000, 5_000_001], "busy")]:
            first["processes"] = processes
            assert host.access(own_workers=[pid]) == [access, "busy"]


@pytest.mark.parametrize("error, status, access, words", [
    (MISMATCH, "ready", "unsupported", "upgraded"),
    (NO_PERMISSION, "ready", "permission_denied", "/dev/nvidia"),
    (NOT_LOADED, "unavailable", "missing", "error 9"),
    (UNKNOWN_ERROR, "unavailable", "missing", "error 999"),
])
def test_gpus_are_listed_when_nvml_does_not_start(host, error, status, access, words):
    host.add_card(1)
    host.nvml["init"] = error
    driver, gpus = host.inspect()
    assert (driver["status"], driver["version"], gpus[FIRST]["access"]) == (status, "580.1", access)
    assert words in gpus[FIRST]["message"]
    assert (gpus[FIRST]["uuid"], gpus[FIRST]["firmware"]) == ("GPU-1", None)


def test_gpus_are_listed_when_the_library_does_not_load(host):
    host.add_card(1)
    write(host.root / "lib/libnvidia-ml.so.1", "not a library")
    host.env["LD_LIBRARY_PATH"] = str(host.root / "lib")
    gpu = host.gpus()[FIRST]
    assert gpu["access"] == "unsupported" and "libnvidia-ml.so.1" in gpu["message"]


def test_no_gpus_is_no_driver(host):
    host.nvml["init"] = NOT_LOADED
    driver, gpus = host.inspect()
    assert (driver["status"], gpus) == ("absent", {})


@pytest.mark.parametrize("driver, status, access", [
    ("vfio-pci", "ready", "unsupported"), (None, "unavailable", "missing"),
])
def test_a_gpu_that_nvidia_is_not_bound_to(host, driver, status, access):
    host.plug(FIRST, NVIDIA, driver)
    host.nvml["init"] = NOT_LOADED
    found, gpus = host.inspect()
    assert (found["status"], gpus[FIRST]["access"]) == (status, access)
    assert (driver or "not bound") in gpus[FIRST]["message"]


def test_a_gpu_off_the_bus(host):
    host.add_card(1, handle=LOST)
    host.set_files(FIRST, {"config": b"\xff" * 64})
    assert "fallen off" in host.gpus()[FIRST]["message"]


def test_gpus_that_a_container_was_not_given_are_not_missing(host):
    host.add_card(1)
    host.add_card(2, listed=False)
    host.add_card(3, listed=False)
    (host.root / "dev/nvidia2").unlink()
    shutil.rmtree(host.root / "proc/driver/nvidia/gpus" / address_of(3))
    assert host.access() == ["idle", "permission_denied", "permission_denied"]


def test_cudas_own_device_file_is_needed_too(host):
    host.add_card(1)
    (host.root / "dev/nvidia-uvm").chmod(0)
    gpu = host.gpus()[FIRST]
    assert gpu["access"] == "permission_denied" and "/dev/nvidia-uvm" in gpu["message"]


def test_readings(host):
    host.add_card(1, ecc=[5, 1], lifetime_ecc=[90, 9], remapped=[2, 1, 1, 0], temperature=[41],
                  throttle=[0x48], width=[8], max_width=[16], replays=[3], processes=[7],
                  memory=memory_with(100))
    host.add_card(2, retiring=[0], retired=[2, 0], throttle=[0xD], width=[8], max_width=[16])
    host.set_files(FIRST, {"../max_link_width": 16})
    host.set_files(SECOND, {"../max_link_width": 8})
    gpus = host.gpus()
    assert gpus[FIRST].items() >= {
        "ecc_corrected": 5, "ecc_uncorrected": 1, "remapped_rows": 3, "remap_pending": 1,
        "remap_failed": 0, "retired_pages": None, "temperature_celsius": 41, "throttled": 1,
        "pcie_width": 8, "pcie_max_width": 16, "pcie_errors": 3, "memory_used_bytes": 100 * MIB,
    }.items()
    assert gpus[SECOND].items() >= {
        "ecc_uncorrected": None, "remapped_rows": None, "retired_pages": 2, "remap_pending": 0,
        "temperature_celsius": None, "throttled": 0, "pcie_max_width": 8, "pcie_errors": None,
    }.items()


@pytest.mark.parametrize("width, port, expected", [
    (8, 16, 16), (4, 8, 8), (8, 8, 8), (16, None, 16), (16, 32, 16), (16, 1, 16),
    (8, None, None), (8, 32, None), (8, 1, None),
])
def test_a_link_is_narrow_only_beside_a_real_port(host, width, port, expected):
    host.add_card(1, width=[width], max_width=[16])
    if port:
        host.set_files(FIRST, {"../max_link_width": port})
    assert host.gpus()[FIRST]["pcie_max_width"] == expected


def test_power_clock_and_limits(host):
    host.add_card(1, milliwatts=[698_500], milliwatt_limit=[700_000], clocks=[1, 1980, 2619],
                  temperature=[60], thresholds=[92, 89, 95, 87], **{"field 82": [71]})
    host.add_card(2, temperature=[60], thresholds=[92, 89], **{"field 82": [0]})
    gpus = host.gpus()
    readings = {"power_watts": 698.5, "power_limit_watts": 700, "clock_hertz": 1.98e9,
                "memory_temperature_celsius": 71, "memory_temperature_limit_celsius": 95}
    assert gpus[FIRST].items() >= (readings | {"temperature_limit_celsius": 87}).items()
    assert gpus[SECOND].items() >= dict.fromkeys(readings).items()
    assert gpus[SECOND]["temperature_limit_celsius"] == 89


def needs_header_with(name):
    if name not in header_text("NVML_INCLUDE_DIR", "nvml.h"):
        pytest.skip(f"this nvml.h lacks {name}")


@pytest.mark.parametrize("margin, limit", [(27, 87), (-3, 57)])
def test_a_limit_that_is_given_as_a_margin(host, margin, limit):
    needs_header_with("nvmlMarginTemperature_v1")
    host.add_card(1, temperature=[60], margin=[margin])
    assert host.gpus()[FIRST]["temperature_limit_celsius"] == limit


@pytest.mark.parametrize("bit, why", [
    (0x1, None), (0x2, None), (0x4, "power_capped"), (0x8, None), (0x10, None),
    (0x20, "throttled_by_heat"), (0x40, "throttled_by_heat"), (0x80, "throttled_by_power_fault"),
    (0x100, None),
])
def test_why_it_is_slowed(host, bit, why):
    host.add_card(1, throttle=[bit])
    gpu = host.gpus()[FIRST]
    for reading in "power_capped", "throttled_by_heat", "throttled_by_power_fault":
        assert gpu[reading] == (reading == why)
    assert gpu["throttled"] == (why not in (None, "power_capped"))


@pytest.mark.parametrize("answers, reset, reboot", [
    ({}, 0, None), ({"memory": UNKNOWN_ERROR}, None, None),
    ({"field 230": [0]}, 0, 0), ({"field 230": [1]}, 1, 0), ({"field 230": [2]}, 1, 1),
    ({"field 230": [3]}, 0, 0), ({"field 230": [4]}, 1, 0), ({"field 230": [77]}, 0, None),
    *(({query: RESET_REQUIRED}, 1, None) for query in [
        "temperature", "memory", "ecc", "name", "milliwatts", "field 82", "field 230", "mode"]),
])
def test_a_busy_gpu_that_needs_a_reset(host, answers, reset, reboot):
    host.add_card(1, processes=[7], **answers)
    assert host.gpus()[FIRST].items() >= {
        "access": "busy", "reset_required": reset, "reboot_required": reboot,
    }.items()


def links(*states, switch=0, **answers):
    return {"links": states, "field 91": [len(states)], "field 147": [switch], **answers}


@pytest.mark.parametrize("answers, up, expected, errors", [
    ({}, None, None, None),
    (links(), None, None, None),
    (links(NOT_SUPPORTED, NOT_SUPPORTED), None, None, None),
    (links(0, 0, 0, 0), 0, None, None),
    (links(0, 0, 0, 0, switch=4), 0, None, None),
    (links(1, 1, 0, 0), 2, 2, None),
    (links(1, 1, 1, 0, switch=3), 3, 4, None),
    (links(1, 1, NOT_SUPPORTED, switch=2), 2, 2, None),
    (links(1, UNKNOWN_ERROR, switch=2), None, None, None),
    (links(1, 0, switch=2, **{"field 165": [1, 2]}), 2, 2, None),
    (links(1, 1, **{"field 161": [1, 2], "field 162": [10, 20]}), 2, 2, 33),
    (links(1, 1, **{"field 215": [3, 4]}), 2, 2, 7),
    (links(1, 1, **{"field 52": [5], "field 59": [6]}), 2, 2, 11),
])
def test_links(host, answers, up, expected, errors):
    host.add_card(1, **answers)
    gpu = host.gpus()[FIRST]
    assert (gpu["links_up"], gpu["links_expected"], gpu["link_errors"]) == (up, expected, errors)


@pytest.mark.parametrize("answers, counts", [
    (links(1, 1, **{"field 163": [1, 2], "field 161": [0, 9], "field 162": [4, 0]}), (3, 4, None)),
    (links(1, 1, **{"field 38": [1], "field 45": [2], "field 59": [4]}), (3, 4, None)),
    (links(1, 0, **{"field 219": [3, 0], "field 215": [0, 4], "field 214": [0, 1],
                    "field 206": [2, -NOT_SUPPORTED]}), (3, 4, 3)),
    (links(0, 0, **{"field 214": [1, 1]}), (None, None, 2)),
    (links(1, 1, **{"field 215": [0, 0], "field 206": [5, -UNKNOWN_ERROR], "field 208": [1, 1]}),
     (None, 0, None)),
], ids=["NVLink 4", "an old driver", "a link is down", "all are down", "one counter fails"])
def test_link_counters_are_summed_by_what_they_mean(host, answers, counts):
    host.add_card(1, **answers)
    gpu = host.gpus()[FIRST]
    assert counts == tuple(gpu[f"link_{name}"]
                           for name in ("crc_errors", "recoveries", "errors_uncorrected"))


def test_links_that_are_off_by_design(host):
    host.add_card(1, mig=[1, 1], **links(0, 0))
    host.add_card(2, **links(0, 0))
    host.add_card(3, name="NVIDIA H800", **links(*[1] * 8, *[0] * 10, switch=8))
    host.add_card(4, name="NVIDIA A800-SXM4-80GB", **links(*[1] * 7, *[0] * 5, switch=7))
    assert [(gpu["links_up"], gpu["links_expected"]) for gpu in host.gpus().values()] == [
        (None, None), (None, None), (8, 8), (7, 8)]


def test_bridged_gpus_expect_the_most_links_of_their_model(host):
    host.add_card(1, **links(1, 1, 1))
    host.add_card(2, **links(1, 1, 0))
    host.add_card(3, **links(0, 0, 0))
    host.add_card(4, name="Another model", **links(1, 0, 0))
    assert [gpu["links_expected"] for gpu in host.gpus().values()] == [3, 3, None, 1]


def test_a_gpu_has_lost_all_its_links_if_its_siblings_reach_a_switch(host):
    host.add_card(1, **links(0, 0, 0))
    host.add_card(2, **links(1, 1, 1, switch=3))
    host.add_card(3, mig=[1, 1], **links(0, 0, 0))
    host.add_card(4, name="Another model", **links(0, 0, 0))
    host.add_card(5, **links(*[NOT_SUPPORTED] * 3))
    host.add_card(6, **links())
    host.add_card(7, **{"field 91": UNKNOWN_ERROR})
    assert [(gpu["links_up"], gpu["links_expected"]) for gpu in host.gpus().values()] == [
        (0, 3), (3, 3), (None, None), (0, None), (0, 3), (0, 3), (None, None)]


@pytest.mark.parametrize("state, fabric, failed", [
    (1, [3, 0, 0xAA], 0), (1, [3, UNKNOWN_ERROR, 0], 1), (1, [3, 0, 0xA9], 1), (1, [3, 0, 0x9A], 1),
    (1, [3, 0, 0xA6], 0), (1, [3, NOT_SUPPORTED, 0], None), (1, [2, UNKNOWN_ERROR, 0], None),
    (1, [3, 0, 0x1AA], 0), (1, [3, 0, 0x2AA], 1), (1, [3, 0, 0x5AA], 1), (0, [3, 0, 0x5AA], 1),
    (1, [3, 0, 0x21AA], 0), (1, [0, 0, 0], None), (0, [3, UNKNOWN_ERROR, 0], None),
])
def test_the_fabric(host, state, fabric, failed):
    needs_header_with("nvmlGpuFabricInfo_v2")
    host.add_card(1, fabric=fabric, **links(state))
    assert host.gpus()[FIRST]["fabric_failed"] == failed


@pytest.mark.parametrize("states, failed", [
    ([3, 2, 1, 0], [0, 1, 1, None]), ([2, 2, 1], [None] * 3),
], ids=["left behind", "no fabric manager"])
def test_a_gpu_that_has_not_joined_the_fabric_is_held_to_its_peers(host, states, failed):
    needs_header_with("nvmlGpuFabricInfo_v2")
    for bus, state in enumerate(states, 1):
        host.add_card(bus, fabric=[state, 0, 0], **links(1, switch=1))
    assert [gpu["fabric_failed"] for gpu in host.gpus().values()] == failed


def test_every_nvml_error_is_classified(host):
    blame = {
        "missing": "NOT_FOUND INSUFFICIENT_POWER DRIVER_NOT_LOADED TIMEOUT IRQ_ISSUE GPU_IS_LOST "
                   "CORRUPTED_INFOROM RESET_REQUIRED GPU_NOT_FOUND UNKNOWN",
        "busy": "IN_USE MEMORY INSUFFICIENT_RESOURCES",
        "permission_denied": "NO_PERMISSION OPERATING_SYSTEM",
    }
    access_of = {name: access for access, names in blame.items() for name in names.split()}
    header = header_text("NVML_INCLUDE_DIR", "nvml.h")
    errors = re.findall(r"^ +NVML_ERROR_(\w+) += (\d+)", header, re.M)
    assert len(errors) > 20
    for bus, (_, number) in enumerate([*errors, ("", 500)], 1):
        host.add_card(bus, uuid=int(number))
    *gpus, stranger = host.gpus().values()
    for (name, _), gpu in zip(errors, gpus, strict=True):
        assert gpu["access"] == access_of.get(name, "unsupported"), name
        assert "does not know" not in gpu["message"], name
    assert stranger["access"] == "unsupported" and "does not know" in stranger["message"]
