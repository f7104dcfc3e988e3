"""The inspector on small sysfs trees of AMD hosts."""

import grp
import os
import shutil
import subprocess

import pytest

from helpers.hosts import (
    AMD, MIB, NVIDIA, AmdHost, address_of, answer_once, idle_process, idle_worker, link, write,
)

FIRST, SECOND = address_of(1), address_of(2)


@pytest.fixture
def host(tmp_path):
    return AmdHost(tmp_path / "a [host]")


def column(gpus, key):
    return [gpus[name][key] for name in sorted(gpus)]


def test_identity(host):
    host.add_card(2, hive_id=2**64 - 3)
    host.add_card(1, device_id=0x1234)
    host.set_files(SECOND, {"serial_number": "6922", "vbios_version": "113-D67301",
                            "product_number": "102-D67304"})
    host.plug(address_of(1, 1), AMD, "snd_hda_intel", pci_class=0x040300)
    driver, gpus = host.inspect()
    assert driver.items() >= {"status": "ready", "version": "6.8.5", "message": None}.items()
    assert gpus[SECOND].items() >= {
        "card": SECOND, "index": 1, "uuid": "GPU-fedcba9876543202", "serial": "6922",
        "selector": "GPU-fedcba9876543202", "device": "/dev/dri/renderD128", "partition": None,
        "hive": "fffffffffffffffd", "model": "AMD Instinct MI210", "arch": "gfx90a", "units": 104,
        "warp_size": 64, "firmware": "113-D67301", "driver": "6.8.5", "access": "idle",
        "part_number": "102-D67304",
    }.items()
    assert column(gpus, "model") == ["AMD GPU 1002:1234", "AMD Instinct MI210"]
    assert (gpus[FIRST]["index"], gpus[FIRST]["hive"]) == (0, None)


@pytest.mark.parametrize("version, arch, units", [
    (90008, "gfx908", 104), (90402, "gfx942", 104), (90500, "gfx950", 104),
    (100300, "gfx1030", 52), (110501, "gfx1151", 52), (120001, "gfx1201", 52), (0, None, 104),
])
def test_architectures(host, version, arch, units):
    host.add_card(1, gfx_target_version=version)
    assert host.gpus()[FIRST].items() >= {"arch": arch, "units": units}.items()
    assert host.gpus()[FIRST]["cycles_are_time"] == (arch == "gfx1151")


def test_link_engines_vary_unless_kfd_recommends_one(host):
    for bus, mask in enumerate([4, 0xFFFC, None], 1):
        host.add_card(bus, hive_id=7)
        links = host.nodes[address_of(bus)] / "io_links"
        write(links / "0/properties", "type 2\nrecommended_sdma_engine_id_mask 1")
        write(links / "1/properties",
              "type 11" + (f"\nrecommended_sdma_engine_id_mask {mask}" if mask else ""))
    assert column(host.gpus(), "link_engines_vary") == [False, True, True]


def test_an_apu_has_cpu_cores_and_no_memory_of_its_own(host):
    host.add_card(1, cpu_cores_count=24, unique_id=0)
    (host.card(FIRST) / "mem_info_vram_used").unlink()
    assert host.gpus()[FIRST].items() >= {"access": "idle", "uuid": None, "selector": "0"}.items()
    host.start_job(FIRST, vram=0)
    assert host.access() == ["busy"]


def test_partitions_share_a_card_and_are_selected_by_position(host):
    host.add_card(2, partitions=8)
    host.add_card(1, partitions=4)
    gpus = host.gpus()
    assert column(gpus, "card") == column(gpus, "hive") == [FIRST] * 4 + [SECOND] * 8
    assert column(gpus, "index") == list(range(12))
    assert column(gpus, "selector") == [str(n) for n in [8, 9, 10, 11, *range(8)]]
    assert gpus[address_of(2, 3)].items() >= {
        "partition": "CPX 3", "units": 13, "uuid": "GPU-fedcba9876543202",
    }.items()


def test_a_partitions_number_may_be_in_the_top_bits_of_its_location(host):
    host.add_card(1, partitions=8)
    expected = host.gpus()
    for part in range(8):
        properties = host.nodes[address_of(1, part)] / "properties"
        write(properties, f"location_id {part << 28 | 0x100}\n" + properties.read_text())
    assert host.gpus() == expected


def test_the_uuid_is_the_cards_where_partitions_have_their_own(host):
    host.add_card(1, partitions=2)
    properties = host.nodes[address_of(1, 1)] / "properties"
    write(properties, "unique_id 5\n" + properties.read_text())
    host.set_files(FIRST, {"unique_id": "00000000000000ab"})
    gpus = host.gpus()
    assert column(gpus, "uuid") == ["GPU-00000000000000ab"] * 2
    assert column(gpus, "selector") == ["GPU-fedcba9876543201", "GPU-0000000000000005"]


def test_a_virtual_function_in_a_guest_is_no_partition(host):
    host.add_card(1, location_id=0x0102)
    host.card(FIRST).rename(host.card(address_of(1, 2)))
    gpu = host.gpus()[address_of(1, 2)]
    assert (gpu["card"], gpu["partition"]) == (address_of(1, 2), None)


def test_virtual_functions_on_their_host_are_not_its_gpus(host):
    host.plug(FIRST, AMD, "gim", pci_class=0x120000)
    host.plug(SECOND, AMD, None, pci_class=0x120000)
    link(host.card(SECOND) / "physfn", host.card(FIRST))
    assert host.access() == ["unsupported"]


def test_a_gpu_that_leaves_kfd_but_stays_on_the_bus_is_missing(host):
    host.add_card(1)
    host.add_card(2)
    host.leave_kfd(1)
    assert (host.inspect()[0]["status"], host.access()) == ("ready", ["missing", "idle"])
    host.leave_kfd(2)
    assert (host.inspect()[0]["status"], host.access()) == ("unavailable", ["missing"] * 2)


def test_a_card_that_falls_off_the_bus_under_a_job_is_missing_though_kfd_lists_it(host):
    host.add_card(1, partitions=2)
    host.add_card(2)
    host.start_job(FIRST)
    host.set_files(FIRST, {"config": b"\xff" * 64})
    gpus = host.gpus()
    assert column(gpus, "access") == ["missing", "missing", "idle"]
    assert "fallen off" in gpus[FIRST]["message"]


def test_a_card_that_stops_responding_during_a_reset_is_not_missing(host):
    host.add_card(1)
    answer_once(host.card(FIRST) / "config", "\xff" * 64, bytes(64))
    assert host.access() == ["idle"]


@pytest.mark.parametrize("driver", [None, "amdgpu"])
@pytest.mark.parametrize("vendor, neighbour, access", [
    (AMD, 0x120000, "unsupported"), (NVIDIA, 0x030200, "unsupported"),
    (AMD, 0x030000, "missing"), (0x8086, 0x038000, "missing"),
])
def test_a_display_adapter_beside_accelerators_is_not_missing(host, driver, vendor, neighbour,
                                                              access):
    host.plug(FIRST, AMD, driver, pci_class=0x030000)
    host.plug(SECOND, vendor, None, pci_class=neighbour)
    assert host.gpus()[FIRST]["access"] == access


def test_a_driver_that_is_still_adding_gpus_is_unavailable(host):
    host.add_card(1)
    host.plug(SECOND, AMD, None)
    write(host.sysfs / "module/amdgpu/initstate", "coming")
    assert host.inspect()[0]["status"] == "unavailable"


def test_no_gpus_is_no_driver(host):
    driver, gpus = host.inspect()
    assert (driver["status"], driver["version"], driver["message"], gpus) == (
        "absent", None, None, {})


def test_a_gpu_bound_to_vfio_is_unsupported(host):
    host.plug(FIRST, AMD, "vfio-pci")
    driver, gpus = host.inspect()
    assert (driver["status"], gpus[FIRST]["access"]) == ("ready", "unsupported")
    assert "vfio-pci" in gpus[FIRST]["message"]


def test_nodes_that_the_runtime_skips_get_no_runtime_index(host):
    host.add_card(1)
    host.add_card(2, partitions=4)
    (host.nodes[FIRST] / "properties").chmod(0)
    (host.root / "dev/dri/renderD130").unlink()
    gpus = host.gpus()
    assert column(gpus, "selector") == [None, "0", None, "1", "2"]
    assert column(gpus, "access") == ["permission_denied", "idle"] * 2 + ["idle"]
    assert "/dev/dri/renderD130" in gpus[address_of(2, 1)]["message"]


@pytest.mark.parametrize("path", ["/dev/kfd", "/dev/dri/renderD129"])
def test_a_forbidden_device_file_stops_the_runtime_for_every_gpu(host, path):
    host.add_card(1)
    host.add_card(2)
    (host.root / path[1:]).chmod(0o060)
    for gpu in host.gpus().values():
        assert gpu["access"] == "permission_denied"
        assert f"{path} (group {grp.getgrgid(os.getegid()).gr_name}," in gpu["message"]


@pytest.mark.parametrize("job, access", [
    ({}, "busy"), ({"vram": 0}, "busy"), ({"vram": 4096, "queue": False}, "busy"),
    ({"vram": 0, "queue": False}, "idle"),
])
def test_a_job_makes_only_its_own_partition_busy(host, job, access):
    host.add_card(1, partitions=2, hive_id=7)
    host.add_card(2, hive_id=7)
    host.start_job(address_of(1, 1), **job)
    gpus = host.gpus()
    assert column(gpus, "access") == ["idle", access, "idle"]
    assert len(set(column(gpus, "hive"))) == 1


def use_of(host, **options):
    return [(gpu["access"], gpu["memory_unowned_bytes"] and gpu["memory_unowned_bytes"] / MIB)
            for gpu in host.gpus(**options).values()]


def test_memory_in_use_is_unowned_only_if_all_processes_are_in_sight(host):
    for bus in range(1, 5):
        host.add_card(bus, partitions=2 if bus == 3 else 1)
    with subprocess.Popen(["true"]) as ended:
        host.start_job(SECOND, ended.pid, vram=3989 * MIB)
    host.start_job(address_of(3, 1), vram=0)  # KFD does not count its managed memory
    for card in FIRST, address_of(3):
        host.set_files(card, {"mem_info_vram_used": 4000 * MIB})
    assert use_of(host) == [("idle", 4000)] * 2 + [("busy", None)] * 2 + [("idle", 11)]
    host.enter_container()
    assert use_of(host) == [("busy", None)] * 4 + [("idle", None)]
    assert "4000 MiB" in host.gpus()[FIRST]["message"]


def test_a_gpu_with_no_room_to_probe_is_busy_though_nobody_owns_its_memory(host):
    for bus, used in (1, 63000), (2, 60000):
        host.add_card(bus)
        host.set_files(address_of(bus), {"mem_info_vram_total": 64000 * MIB,
                                         "mem_info_vram_used": used * MIB})
    assert use_of(host) == [("busy", 63000), ("idle", 60000)]


def test_clients_that_kfd_does_not_list_own_their_memory(host):
    amounts = ["drm-memory-vram:\t3993600 KiB", "drm-total-vram:\t3900 MiB", "vram mem:\t9 kB",
               "drm-memory-vram:\t10240 KiB"]
    with idle_process("Xorg") as pid:
        for bus, amount in enumerate(amounts, 1):
            host.add_card(bus, gfx_target_version=110000)
            host.set_files(address_of(bus), {"mem_info_vram_used": 4000 * MIB})
            write(host.root / f"proc/{pid}/fdinfo/{bus}",
                  f"pos:\t0\ndrm-driver:\tamdgpu\ndrm-pdev:\t{address_of(bus)}\n{amount}")
        assert use_of(host) == [("busy", 100), ("busy", 100), ("busy", 0), ("idle", 3990)]
        assert use_of(host, ignored=["Xorg"])[:2] == [("idle", 100)] * 2


def test_a_rocm_process_may_also_hold_memory_that_kfd_does_not_count(host):
    for bus, mebibytes in (1, 3900), (2, 8), (3, 3900):
        host.add_card(bus)
        write(host.root / f"proc/{os.getpid()}/fdinfo/{bus}",
              f"drm-pdev:\t{address_of(bus)}\ndrm-memory-vram:\t{mebibytes * 1024} KiB")
    host.start_job(address_of(3))
    for card in FIRST, SECOND:
        host.set_files(card, {"mem_info_vram_used": 4000 * MIB})
    assert use_of(host) == [("busy", 100), ("idle", 4000), ("busy", None)]


def test_an_ignored_programs_memory_is_counted_once(host):
    host.add_card(1)
    with idle_process("rdcd") as pid:
        host.start_job(FIRST, pid, vram=1000 * MIB)
        host.set_files(FIRST, {"mem_info_vram_used": 4000 * MIB})
        write(host.root / f"proc/{pid}/fdinfo/3", f"drm-pdev:\t{FIRST}\ndrm-total-vram:\t1000 MiB")
        assert use_of(host, ignored=["rdcd"]) == [("idle", 3000)]


def test_another_users_process_may_be_a_radeons_client_but_not_an_instincts(host):
    for bus, version in (1, 110000), (2, 90402):
        host.add_card(bus, gfx_target_version=version)
        host.set_files(address_of(bus), {"mem_info_vram_used": 4000 * MIB})
    (host.root / "proc/77/fdinfo").mkdir(mode=0, parents=True)
    assert use_of(host) == [("busy", None), ("idle", 4000)]


def test_an_owner_is_unseen_unless_a_live_process_has_the_gpu(host):
    for bus in range(1, 6):
        host.add_card(bus)
    host.start_job(FIRST, 71)
    host.start_job(SECOND, 72, queue=False)
    host.set_files(FIRST, {"mem_info_vram_used": 9000 * MIB})
    host.set_files(address_of(3), {"mem_info_vram_used": 4000 * MIB})
    (host.card(address_of(4)) / "mem_info_vram_used").unlink()
    (host.nodes[address_of(4)] / "gpu_id").unlink()
    host.enter_container()
    gpus = host.gpus()
    assert column(gpus, "access") == ["busy"] * 4 + ["idle"]
    assert column(gpus, "owner_unseen") == [False, True, True, True, False]


def test_a_gpu_whose_use_cannot_be_read_is_busy(host):
    host.add_card(1)
    shutil.rmtree(host.kfd / "proc")
    assert host.access() == ["idle"]
    (host.card(FIRST) / "mem_info_vram_used").unlink()
    assert host.access() == ["busy"]


def test_own_workers_are_no_job(host):
    host.add_card(1)
    with idle_worker("amd", FIRST) as pid:
        host.start_job(FIRST, pid)
        assert (host.access(own_workers=[pid]), host.access()) == (["idle"], ["busy"])


def test_an_ignored_program_is_not_a_job_but_others_still_are(host):
    host.add_card(1)
    with idle_process("/opt/rocm/bin/rdcd") as pid:
        host.start_job(FIRST, pid)
        for name, access in [("rdcd", "idle"), ("rdc", "busy"), ("rdcd2", "busy"), ("yes", "idle")]:
            assert host.access(ignored=["other", name]) == [access], name
        host.start_job(FIRST)
        assert f"process {os.getpid()}" in host.gpus(ignored=["rdcd"])[FIRST]["message"]


def test_in_a_container_host_pids_are_not_matched_to_programs(host):
    host.add_card(1)
    host.enter_container()
    with idle_process("rdcd") as pid:
        host.start_job(FIRST, pid)
        assert host.access(ignored=["rdcd"]) == ["busy"]


def test_an_ended_process_counts_as_a_job_only_in_a_container(host):
    host.add_card(1)
    with subprocess.Popen(["true"]) as ended:
        host.start_job(FIRST, ended.pid)
    assert host.access() == ["idle"]
    host.enter_container()
    assert host.access() == ["busy"]


def test_an_ended_worker_that_kfd_still_lists_is_rechecked(host):
    host.add_card(1)
    host.enter_container()
    answer_once(host.kfd / "proc/77/vram_1001", 300 * MIB, 0)
    assert host.access() == ["idle"]


def test_inspection_waits_for_a_reset_to_end(host):
    host.add_card(1)
    counts = host.card(FIRST) / "ras/umc_err_count"
    answer_once(counts, "Query currently inaccessible", "ue: 1\nce: 0")
    assert host.gpus()[FIRST]["ecc_uncorrected"] == 1


def test_readings(host):
    host.add_card(1)
    host.add_card(2)
    host.set_files(FIRST, {
        "ras/umc_err_count": "ue: 1\nce: 5\nde: 9", "ras/aca_gfx": "ue: 1\nce: 2",
        "ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : R\n" * 200 + "0x2 : 0x1000 : P",
        "hwmon/hwmon4/temp2_input": 61500, "hwmon/hwmon4/temp2_crit": 100000,
        "hwmon/hwmon4/temp3_input": 95000, "hwmon/hwmon4/temp3_crit": 94000,
        "hwmon/hwmon4/power1_cap": 750_000_000,
        "current_link_width": 16, "max_link_width": 16, "pcie_replay_count": 4,
        "../vendor": "0x1002", "../current_link_width": 4, "../max_link_width": 16,
        "../../max_link_width": 8, "mem_info_vram_total": 64 << 30,
    })
    gpus = host.gpus()
    readings = {
        "ecc_corrected": 7, "ecc_uncorrected": 2, "retired_pages": 200, "remap_pending": 1,
        "ecc_deferred": 9, "temperature_limit_celsius": 100, "memory_temperature_celsius": 95,
        "memory_temperature_limit_celsius": 94, "throttled_by_heat": 1, "power_limit_watts": 750,
        "remap_failed": None, "temperature_celsius": 61.5, "throttled": 1, "pcie_width": 4,
        "pcie_max_width": 8, "pcie_errors": 4, "memory_total_bytes": 64 << 30,
    }
    assert gpus[FIRST].items() >= readings.items()
    assert gpus[SECOND].items() >= dict.fromkeys(readings).items()


def test_pages_that_the_kernel_wrongly_flags_as_failed_are_retired(host):
    host.add_card(1)
    host.set_files(FIRST, {"ras/gpu_vram_bad_pages": "0x00031f2a : 0x00001000 : F\n" * 2})
    assert host.gpus()[FIRST].items() >= {
        "retired_pages": 2, "remap_pending": 0, "remap_failed": None,
    }.items()


@pytest.mark.parametrize("version, name, uncorrected", [
    (90008, "xgmi_wafl_err_count", None), (90010, "xgmi_wafl_err_count", None),
    (90402, "xgmi_wafl_err_count", 3), (90402, "aca_xgmi_wafl", 3),
])
def test_xgmi_errors_are_not_counted_as_ecc_errors(host, version, name, uncorrected):
    host.add_card(1, gfx_target_version=version)
    host.set_files(FIRST, {"ras/umc_err_count": "ue: 0\nce: 0", f"ras/{name}": "ue: 3\nce: 2"})
    assert host.gpus()[FIRST].items() >= {
        "ecc_uncorrected": 0, "ecc_corrected": 0, "link_errors": 5,
        "link_errors_uncorrected": uncorrected,
    }.items()


def test_error_totals_are_unknown_if_one_block_is_unreadable(host):
    host.add_card(1)
    host.set_files(FIRST, {"ras/aca_umc": "ue: 1\nce: 0", "ras/aca_gfx": "ue: 2\nce: 0"})
    (host.card(FIRST) / "ras/aca_umc").chmod(0)
    assert host.gpus()[FIRST]["ecc_uncorrected"] is None


@pytest.mark.parametrize("refused, total", [("umc", None), ("gfx", 1)])
def test_only_the_memorys_counter_is_never_refused_for_good(host, refused, total):
    host.add_card(1)
    host.set_files(FIRST, {f"ras/{block}_err_count": "ue: 1\nce: 0" for block in ("umc", "gfx")})
    link(host.card(FIRST) / f"ras/{refused}_err_count", "/proc/self/ns/pid")  # reads as EINVAL
    assert host.gpus()[FIRST]["ecc_uncorrected"] == total


@pytest.mark.parametrize("name", ["xgmi_error", "mem_info_vram_used"])
def test_files_whose_reading_has_side_effects_are_not_read(host, name):
    host.add_card(1)
    host.set_files(FIRST, {"mem_info_vram_total": 0})
    answer_once(host.card(FIRST) / name, 1, 2)
    assert host.access() == ["idle"]
    assert (host.card(FIRST) / name).read_text() == "1\n"


def test_partitions_share_one_reading_of_their_card(host):
    host.add_card(1, partitions=4)
    answer_once(host.card(FIRST) / "pcie_replay_count", 1, 2)
    assert column(host.gpus(), "pcie_errors") == [1] * 4


@pytest.mark.parametrize("upstream_vendor", ["0x1022", "0x1002"])
def test_the_link_is_the_one_between_the_cards_switch_and_the_slot(host, upstream_vendor):
    host.add_card(1)
    host.set_files(FIRST, {
        "../vendor": "0x1002", "../current_link_width": 16, "../max_link_width": 16,
        "../../vendor": upstream_vendor, "../../current_link_width": 4, "../../max_link_width": 16,
        "../../aer_dev_correctable": "RxErr 7\nTOTAL_ERR_COR 7",
        "../../../vendor": "0x1022", "../../../max_link_width": 8,
    })
    assert host.gpus()[FIRST].items() >= {
        "pcie_width": 4, "pcie_max_width": 8, "pcie_errors": 7,
    }.items()


def test_a_radeon_has_no_expected_pcie_width(host):
    host.add_card(1, gfx_target_version=110000)
    host.set_files(FIRST, {"current_link_width": 1, "max_link_width": 16})
    assert host.gpus()[FIRST].items() >= {"pcie_width": 1, "pcie_max_width": None}.items()
