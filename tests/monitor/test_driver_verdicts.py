"""From what a driver says, through the real inspector and daemon, to each GPU's verdict."""

import json
import shutil

import pytest

from helpers.harness import BUILD, WORKERS, kinds, wait_for, wait_until_well_after_boot
from helpers.hosts import (
    AMD, MIB, MOCK_NVML, NVIDIA, AmdHost, NvidiaHost, address_of, header_text, idle_process, write,
)
from helpers.gpu_metrics import UNWIRED, table

FIRST, SECOND = address_of(1), address_of(2)
HEALTHY = ("healthy", "none")

needs_nvml = pytest.mark.skipif(not MOCK_NVML.exists(), reason="built without nvml.h")


@pytest.fixture
def amd(node):
    return AmdHost(node.folder / "host").serve(node)


@pytest.fixture
def nvidia(node):
    return NvidiaHost(node.folder / "host").serve(node)


def verdicts(node, host):
    """Starts the daemon. Gives each GPU's state, action and kinds of finding, once it has them."""
    def first_rounds_ended():
        gpus = node.status()["gpus"]
        return all(gpu["reason"] not in ("starting", "unconfirmed") for gpu in gpus) and gpus

    host.publish()
    node.start(env=host.env)
    return [verdict_of(gpu) for gpu in wait_for(first_rounds_ended, "each GPU's first round")]


def verdict_of(gpu):
    return gpu["state"], gpu["action"], *sorted(kinds(gpu))


def verdicts_at_next_reading(node, host):
    host.publish()
    node.control("run")
    return [verdict_of(gpu) for gpu in node.status()["gpus"]]


def confirmed_verdicts(node, host):
    wait_until_well_after_boot()
    verdicts(node, host)
    return verdicts_at_next_reading(node, host)


def xid(text):
    return "NVRM: Xid (PCI:{slot}): " + text


def log_for_each_card(host, rows):
    """Each row starts with its card's lines, in which {card} and {slot} stand for its address."""
    host.log(*(line.replace("{card}", address_of(bus)).replace("{slot}", address_of(bus)[:-2])
               for bus, (lines, *_) in enumerate(rows, 1) for line in lines))


NVLINKS = {"field 91": [4], "field 147": [3]}
ALL_UP = {"links": [1, 1, 1, 1], **NVLINKS}
DAMAGED, LINK_ERRORS = ("failed", "replace", "damaged"), ("degraded", "watch", "link_errors")
LINK_DOWN, NO_SENSORS = ("degraded", "watch", "link_down"), ("degraded", "reset", "no_sensors")


def counted(field, count):
    """A GPU whose links are all up, and whose last link has that count."""
    return {**ALL_UP, "field 215": [0] * 4, f"field {field}": [0, 0, 0, count]}


# The kernel's lines, NVML's answers, and the verdict.
NVIDIA_ROWS = [
    ([xid("154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)")], {},
     ("failed", "reset", "reset_required")),
    ([xid("154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)")], {},
     ("failed", "reboot", "reset_required")),
    ([xid("154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)")], {},
     HEALTHY),
    ([xid("74, NVLink: fatal error detected on link 3(0x1, 0x0, 0x0, 0x0, 0x0, 0x0, 0x0)")], {},
     HEALTHY),
    ([xid("74, NVLink: fatal error detected on link 3(0x100, 0x0, 0x0, 0x0, 0x0, 0x0, 0x0)")], {},
     ("failed", "reset", "fatal_event")),
    (["nvidia {card}: AER: can't recover (no error_detected callback)",
      "nvidia {card}: AER: device recovery failed"], {}, ("degraded", "reboot", "warning_event")),
    ([], {"temperature": 16, "processes": [7]}, ("failed", "reset", "reset_required")),
    ([], {"field 230": [2]}, ("failed", "reboot", "reset_required")),
    ([], {"throttle": [0x20]}, ("degraded", "watch", "throttled")),
    ([], {"throttle": [0x4], "temperature": [80], "thresholds": [92, 89, 95, 87]}, HEALTHY),
    ([], {"temperature": [104], "thresholds": [92, 89, 95, 87]}, ("degraded", "watch", "hot")),
    ([], {"replays": [900_000_000]}, ("degraded", "watch", "pcie_errors")),
    ([], {"links": [1, 1, 1, 0], **NVLINKS}, ("degraded", "watch", "link_down")),
    ([], {"links": [0, 0, 0, 0], **NVLINKS}, ("degraded", "watch", "link_down")),
    ([], {"links": [0, 0, 0, 0], "name": "Another model", **NVLINKS}, HEALTHY),
    ([], {"numa_node": [1], "memory": [80000 * MIB, 0, 79100 * MIB]}, HEALTHY),
    # Lasting damage.
    ([], {"inforom": 14}, DAMAGED),
    ([], {"ecc": 14}, DAMAGED),
    ([], {"unrepairable": [1]}, DAMAGED),
    ([], {"retiring": [0], "retired": [60, 4]}, DAMAGED),
    ([], {"retiring": [0], "retired": [60, 2]}, HEALTHY),
    ([], {"remapped": [0, 512, 0, 0]}, DAMAGED),
    ([], {"remapped": [600, 8, 0, 0], "inforom": [], "unrepairable": [0]}, HEALTHY),
    ([], {"inforom": 999, "unrepairable": 4, "sram": 4}, HEALTHY),
    # One event that loses data counts, and of the others only many.
    *(([], counted(field, 1), LINK_ERRORS) for field in [206, 207, 208, 210, 211, 214, 221]),
    *(([], counted(field, 1), HEALTHY) for field in [161, 162, 163, 209, 215, 219]),
    *(([], counted(field, 4 * 10**9), LINK_ERRORS) for field in [163, 209, 219]),
    ([], counted(212, 10**6), HEALTHY),
    ([], {**ALL_UP, "field 220": [0xFFF] * 3 + [0x20C]}, LINK_ERRORS),
    ([], {**ALL_UP, "field 220": [0xFFF] * 3 + [0xA0D]}, HEALTHY),
    ([], {"field 230": [3]}, LINK_DOWN),
    ([], {"temperature": 999, "milliwatts": 999}, NO_SENSORS),
    ([], {"temperature": [40], "milliwatts": 999}, NO_SENSORS),
    ([], {"temperature": 999, "milliwatts": [70_000]}, NO_SENSORS),
    ([], {"temperature": [40]}, HEALTHY),
    # What jobs and routine put in the logs of healthy nodes.
    ([xid("13, pid='<unknown>', name=<unknown>, Graphics SM Warp Exception on (GPC 1, TPC 0)"),
      xid("31, pid=9, name=python, Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS"),
      xid("43, pid=9, name=train, Ch 00000008"), xid("45, pid=9, name=python, Ch 00000010"),
      xid("68, pid=9, name=ffmpeg, Ch 00000001"), xid("121, C2C link corrected error"),
      xid("137, TLC RX interrupt hit on link 0 on GPU0: PRIV Error"), xid("999, something new"),
      xid("145, RLW_RXPIPE Nonfatal XC0 i0 Link 13 (0x0409a0c2 0x00000008 0x00000001)"),
      "nvidia-nvswitch1: SXid (PCI:0000:c5:00.0): 22013, Non-fatal, Link 57 Minion Link DLREQ",
      "nvidia-nvswitch3: SXid (PCI:0000:c6:00.0): 12028, Non-fatal, Link 32 egress PRIV error",
      "nvidia {card}: PCIe Bus Error: severity=Corrected, type=Physical Layer, (Receiver ID)",
      "NVRM: GPU {card}: RmInitAdapter failed! (0x62:0x40:2028)",
      "NVRM: GPU at PCI:{slot}: GPU-0123"], {"replays": [3]}, HEALTHY),
]


# Rows that the stand-in can answer only if nvml.h has that name.
NEWER_NVIDIA_ROWS = [
    ("nvmlEccSramErrorStatus_v1", {"sram": [1, 4]}, DAMAGED),
    ("nvmlEccSramErrorStatus_v1", {"sram": [0, 1]}, HEALTHY),
    ("nvmlRepairStatus_v1", {"repairs": [1, 0]}, ("degraded", "reset", "remap_pending")),
    ("nvmlRepairStatus_v1", {"repairs": [0, 1]}, ("degraded", "reset", "remap_pending")),
    ("nvmlRepairStatus_v1", {"repairs": [0, 0]}, HEALTHY),
    *(("nvmlGpuFabricInfo_v2", {**ALL_UP, "fabric": [3, 0, mask]}, verdict) for mask, verdict in
      [(0x5AA, LINK_DOWN), (0x1A6, LINK_DOWN), (0x16A, LINK_DOWN), (0x1AA, HEALTHY)]),
]


def amdgpu(*texts):
    return ["amdgpu {card}: " + text for text in texts]


SILENT_FIRMWARE = amdgpu("amdgpu: SMU: I'm not done with your previous command: SMN_C2PMSG_66:0x12",
                         "amdgpu: Failed to export SMU metrics table!") * 25
SENSOR = "hwmon/hwmon0/temp2_input"
BAD_PAGES = "ras/gpu_vram_bad_pages"

# The kernel's lines, the card's files, and the verdict.
AMD_ROWS = [
    (amdgpu("{3}poison is consumed by client 10, kick off gpu reset flow"), {},
     ("degraded", "watch", "warning_event")),
    (amdgpu("{2}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!"), {},
     ("failed", "reset", "fatal_event")),
    (amdgpu("amdgpu: Saved bad pages 144 reaches threshold value 128"), {},
     ("failed", "replace", "fatal_event")),
    (amdgpu("amdgpu: Saved bad pages 144 reaches threshold value 0"), {}, HEALTHY),
    ([], {"ras/umc_err_count": "ue: 0\nce: 0\nde: 2"}, ("degraded", "watch", "corrected_errors")),
    ([], {"ras/aca_xgmi_wafl": "ue: 1\nce: 0\nde: 0"}, ("degraded", "watch", "link_errors")),
    ([], {"hwmon/hwmon0/temp2_input": 104_000, "hwmon/hwmon0/temp2_crit": 100_000},
     ("degraded", "watch", "hot", "throttled")),
    ([], {"gpu_metrics": table(7, links=[UNWIRED, 0] + [1] * 6)},
     ("degraded", "watch", "link_down")),
    ([], {"gpu_metrics": table(7, links=[0] * 8)}, HEALTHY),
    ([], {"gpu_metrics": table(7, links=[UNWIRED] + [1] * 7)}, HEALTHY),
    ([], {"gpu_metrics": table(7, replays=10**10)}, ("degraded", "watch", "pcie_errors")),
    ([], {BAD_PAGES: "0x1 : 0x1000 : R\n" * 100}, DAMAGED),
    ([], {BAD_PAGES: "0x1 : 0x1000 : R\n" * 64}, HEALTHY),
    (SILENT_FIRMWARE, {SENSOR: ""}, ("degraded", "reset", "no_sensors", "warning_event")),
    (SILENT_FIRMWARE, {}, ("degraded", "reset", "warning_event")),
    (SILENT_FIRMWARE, {SENSOR: 40_000}, HEALTHY),
    ([], {SENSOR: ""}, NO_SENSORS),
    ([], {SENSOR: "", "power/runtime_status": "suspended"}, HEALTHY),
    # What jobs and routine put in the logs of healthy nodes.
    (amdgpu("amdgpu: [gfxhub0] retry page fault (src_id:0 ring:0 vmid:8 pasid:32770)",
            "amdgpu: ring comp_1.0.0 timeout, signaled seq=1, emitted seq=2",
            "amdgpu: Queue preemption failed for queue with doorbell_id: 80004008",
            "amdgpu: GPU reset begin!", "amdgpu: GPU reset(1) succeeded!",
            "amdgpu: RAS records:0 exceeds 90% of threshold:0",
            "amdgpu: WARN: GPU is throttled, expect performance decrease. PPT.",
            "amdgpu: Runlist is getting oversubscribed. Expect reduced ROCm performance.",
            "{1}socket: 0, die: 1, 2 new correctable hardware errors detected in umc block"),
     {"ras/aca_umc": "ue: 0\nce: 2\nde: 0", "ras/aca_xgmi_wafl": "ue: 0\nce: 2\nde: 0"}, HEALTHY),
]


@needs_nvml
def test_what_nvidias_driver_says(node, nvidia):
    header = header_text("NVML_INCLUDE_DIR", "nvml.h")
    rows = NVIDIA_ROWS + [([], *row) for name, *row in NEWER_NVIDIA_ROWS if name in header]
    for bus, (_, answers, _) in enumerate(rows, 1):
        nvidia.add_card(bus, **answers)
    log_for_each_card(nvidia, rows)
    assert confirmed_verdicts(node, nvidia) == [verdict for _, _, verdict in rows]
    assert node.status()["findings"] == []


def test_what_amdgpu_says(node, amd):
    for bus, (_, files, _) in enumerate(AMD_ROWS, 1):
        amd.add_card(bus, gfx_target_version=90402)
        amd.set_files(address_of(bus), files)
    log_for_each_card(amd, AMD_ROWS)
    write(amd.sysfs / "module/amdgpu/parameters/bad_page_threshold", 100)
    assert confirmed_verdicts(node, amd) == [verdict for _, _, verdict in AMD_ROWS]


@needs_nvml
def test_damage_lasts_for_as_long_as_the_driver_says_so(node, nvidia):
    answers = nvidia.add_card(1, inforom=14, unrepairable=[0])
    assert verdicts(node, nvidia) == [DAMAGED]
    assert "InfoROM" in node.gpu(FIRST)["message"]
    node.control("clear", all=True, force=True)
    answers["inforom"] = 999
    assert verdicts_at_next_reading(node, nvidia) == [DAMAGED]
    answers["inforom"] = []
    verdicts_at_next_reading(node, nvidia)
    node.wait_for_state("healthy")


@needs_nvml
def test_the_slow_check_of_the_inforom_runs_every_twelve_intervals_and_after_a_pause(node, nvidia):
    answers = nvidia.add_card(1, inforom=[])
    node.settings["probes.interval"] = "100ms"
    assert verdicts(node, nvidia) == [HEALTHY]
    answers["inforom"] = 14
    nvidia.publish()
    node.wait_for_state("failed")
    node.settings["probes.interval"] = "1d"
    node.reload()
    answers["inforom"] = []
    verdicts_at_next_reading(node, nvidia)
    node.wait_for_state("healthy")

    answers["inforom"] = 14
    assert verdicts_at_next_reading(node, nvidia) == [HEALTHY]
    assert node.gpu(FIRST)["telemetry"]["inforom_corrupt"] == 0
    node.control("pause")
    node.control("resume")
    node.wait_for_state("failed")
    assert node.cli("run", env=nvidia.env).returncode == 2


@needs_nvml
def test_a_few_recoveries_weigh_more_than_as_many_replays(node, nvidia):
    gpus = [nvidia.add_card(bus, **counted(161, 0)) for bus in (1, 2)]
    assert verdicts(node, nvidia) == [HEALTHY] * 2
    for answers, field in zip(gpus, [161, 215]):
        answers.update(counted(field, 5))
    assert verdicts_at_next_reading(node, nvidia) == [HEALTHY, LINK_ERRORS]


def links_up(count):
    return {"links": [1] * count + [0] * (18 - count), "field 91": [18], "field 147": [count]}


def come_up_after_first_reading(node, host, answers):
    """Has the first inspection alone see `answers` as they are, and the others all links up."""
    host.publish()
    first = (host.root / "nvml.json").rename(host.root / "first.json")
    answers.update(links_up(18))
    node.replace_program("gpuvet-inspector", (
        f'mv {first} {first}.used 2>/dev/null && export MOCK_NVML={first}.used; exec "$REAL" "$@"'))


@needs_nvml
def test_a_link_must_be_down_at_two_readings(node, nvidia):
    node.settings["health.fail_on"] = "link_down"
    answers = nvidia.add_card(1, **links_up(16))
    come_up_after_first_reading(node, nvidia, answers)
    assert confirmed_verdicts(node, nvidia) == [HEALTHY]
    answers.update(links_up(16))
    nvidia.publish()
    node.control("run")
    assert "16 of its 18" in node.wait_for_state("failed")["message"]


@needs_nvml
@pytest.mark.parametrize("passes", [True, False])
def test_a_single_run_takes_the_second_reading_itself(node, nvidia, passes):
    wait_until_well_after_boot()
    answers = nvidia.add_card(1, **links_up(16))
    if passes:
        come_up_after_first_reading(node, nvidia, answers)
    nvidia.publish()
    status = json.loads(node.cli("run", "--json", env=nvidia.env).stdout)
    assert verdict_of(status["gpus"][0]) == (HEALTHY if passes else LINK_DOWN)


@needs_nvml
def test_turning_mig_on_loses_no_link(node, nvidia):
    answers = nvidia.add_card(1, temperature=[40], **links_up(18))
    assert confirmed_verdicts(node, nvidia) == [HEALTHY]
    answers.update(links_up(0), mig=[1, 1], temperature=3)
    for _ in range(2):
        assert verdicts_at_next_reading(node, nvidia) == [("unknown", "check_software")]


BY_DESIGN = [1, 1, 1, 1, 0, 1, 0, UNWIRED]


@pytest.mark.parametrize("ports, expected", [
    ([BY_DESIGN] * 3, [HEALTHY] * 3),
    ([BY_DESIGN], [HEALTHY]),
    ([[0] * 8] * 2, [HEALTHY] * 2),
    ([BY_DESIGN, [0] + BY_DESIGN[1:], [0] * 8], [HEALTHY, LINK_DOWN, LINK_DOWN]),
    ([BY_DESIGN, [UNWIRED] * 8], [HEALTHY, LINK_DOWN]),
    ([BY_DESIGN, None], [HEALTHY] * 2),
], ids=["all alike", "alone", "guests", "fewer", "all disabled", "its peer is unreadable"])
def test_a_card_is_held_to_the_xgmi_links_of_its_peers(node, amd, ports, expected):
    for bus, links in enumerate(ports, 1):
        amd.add_card(bus, gfx_target_version=90402, hive_id=7 * (links != [0] * 8))
        amd.set_files(address_of(bus), {"gpu_metrics": table(7, links=links) if links else b""})
    assert confirmed_verdicts(node, amd) == expected


def test_a_gpu_that_loses_all_its_sensors_is_degraded_also_across_a_restart(node, amd):
    for bus in 1, 2:
        amd.add_card(bus)
        amd.set_files(address_of(bus), {SENSOR: 40_000, "gpu_metrics": table(3, watts=90)})
    assert verdicts(node, amd) == [HEALTHY] * 2
    node.stop()
    for card in FIRST, SECOND:
        shutil.rmtree(amd.card(card) / "hwmon")
    (amd.card(FIRST) / "gpu_metrics").unlink()
    assert confirmed_verdicts(node, amd) == [NO_SENSORS, HEALTHY]


INTERRUPT = amdgpu("{1}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!")
SUSPECT = ("degraded", "watch", "warning_event")


def bank(status):
    return amdgpu("{1}[Hardware Error]: aca entry[00].STATUS=" + status)


@pytest.mark.parametrize("lines, files, second, on_node", [
    (bank("0xbaa000000000080b"), {}, ("failed", "reset", "fatal_event", "warning_event"), []),
    ([], {"ras/umc_err_count": "ue: 1\nce: 0"},
     ("failed", "reset", "uncorrected_errors", "warning_event"), []),
    ([], {}, SUSPECT, ["fatal_event"]),
], ids=["by its bank", "by its counter", "unknown"])
def test_a_fatal_error_fails_the_card_at_fault_and_not_the_one_that_logs_it(node, amd, lines, files,
                                                                            second, on_node):
    for bus in range(1, 5):
        amd.add_card(bus, partitions=2 if bus == 1 else 1, hive_id=7 if bus < 4 else 8)
    amd.set_files(SECOND, files)
    log_for_each_card(amd, [[INTERRUPT], [lines], [bank("0xd820000000060150")]])
    assert verdicts(node, amd) == [SUSPECT, SUSPECT, second, SUSPECT, HEALTHY]
    assert kinds(node.status()) == on_node
    assert on_node or f"{SECOND} is at fault" in node.gpu(FIRST)["message"]
    amd.set_files(SECOND, {"ras/umc_err_count": "ue: 0\nce: 0"})  # as after reloading the driver
    assert kinds(node.control("run").json()) == on_node


VGA, ACCELERATOR = 0x030000, 0x120000
DECLINED, MISSING = ("unknown", "check_software"), ("failed", "reboot", "missing")
NO_ATOMICS = "kfd kfd: amdgpu: skipped device 1002:1234, PCI rejects atomics 730<0"
NOT_IN_KFD = "kfd kfd: amdgpu: GC IP 0c0500  not supported in kfd"


@pytest.mark.parametrize("neighbour, own_class, driver, lines, verdict", [
    (VGA, VGA, "amdgpu", [NO_ATOMICS], DECLINED),
    (VGA, VGA, "amdgpu", [NO_ATOMICS.replace("1234", "67df")], MISSING),
    (VGA, VGA, "amdgpu", [NOT_IN_KFD], DECLINED),
    (VGA, ACCELERATOR, "amdgpu", [NOT_IN_KFD], MISSING),
    (VGA, VGA, None, [NO_ATOMICS, *amdgpu("amdgpu: Fatal error during GPU init")], MISSING),
    (ACCELERATOR, VGA, None, amdgpu("amdgpu: Fatal error during GPU init"), MISSING),
    (ACCELERATOR, VGA, "amdgpu", ["kfd kfd: amdgpu: device 1002:1234 NOT added due to errors"],
     MISSING),
    (ACCELERATOR, VGA, None, ["eth0: link up"], DECLINED),
    (VGA, VGA, None, ["[drm] This hardware requires experimental hardware support."], DECLINED),
    (VGA, ACCELERATOR, None,
     amdgpu("Failed to add gfx ip block(GC_HWIP:0x9050000)", "Fatal error during GPU init"),
     DECLINED),
])
def test_a_card_that_amdgpu_declines_or_cannot_start(node, amd, neighbour, own_class, driver, lines,
                                                     verdict):
    amd.plug(FIRST, AMD, driver, pci_class=own_class)
    amd.add_card(2)
    amd.set_files(SECOND, {"class": hex(neighbour)})
    log_for_each_card(amd, [[lines]])
    assert verdicts(node, amd) == [verdict, HEALTHY]


NO_GSP = ["NVRM: The NVIDIA GPU {card} (PCI ID: 10de:1b06)",
          "NVRM: installed in this system is not supported by open",
          "NVRM: nvidia.ko because it does not include the required GPU",
          "NVRM: System Processor (GSP)."]


@needs_nvml
@pytest.mark.parametrize("neighbour, lines, verdict, words", [
    (VGA, ["\n".join(NO_GSP)], DECLINED, "required GPU System Processor"),
    (VGA, NO_GSP, DECLINED, "declines it"),
    (VGA, ["NVRM: ignoring the legacy GPU {card}"], DECLINED, "legacy"),
    (VGA, ["NVRM: The NVIDIA GPU {card}\nNVRM: (PCI ID: 10de:1b06) installed in this system has\n"
           "NVRM: fallen off the bus and is not responding to commands."], MISSING, "not bound"),
    (ACCELERATOR, ["NVRM: GPU {card}: RmInitAdapter failed! (0x24:0x72:1447)"], MISSING, "RmInit"),
])
def test_a_card_that_nvidia_declines_or_cannot_start(node, nvidia, neighbour, lines, verdict,
                                                     words):
    nvidia.plug(FIRST, NVIDIA, None, pci_class=VGA)
    nvidia.add_card(2)
    nvidia.set_files(SECOND, {"class": hex(neighbour)})
    log_for_each_card(nvidia, [[lines]])
    assert verdicts(node, nvidia) == [verdict, HEALTHY]
    assert words in node.gpu(FIRST)["message"]


def test_a_gpu_with_leaked_memory_is_probed_at_once(node, amd):
    amd.add_card(1)
    amd.set_files(FIRST, {"mem_info_vram_used": 45 << 30})
    assert verdicts(node, amd) == [HEALTHY]
    assert node.gpu(FIRST)["telemetry"]["memory_unowned_bytes"] == 45 << 30


@needs_nvml
def test_a_switchs_fatal_error_fails_the_node_and_no_gpu(node, nvidia):
    nvidia.add_card(1)
    nvidia.log("nvidia-nvswitch0: SXid (PCI:0000:c5:00.0): 20034, Fatal, Link 12 LTSSM Fault Up")
    assert verdicts(node, nvidia) == [HEALTHY]
    assert "sxid 20034" in node.wait_for_state("failed")["message"]


@needs_nvml
def test_a_reset_that_was_asked_for_and_done_needs_no_clear(node, nvidia):
    answers = nvidia.add_card(1, **{"field 230": [1]})
    log_for_each_card(nvidia, NVIDIA_ROWS[:1])
    node.settings["probes.interval"] = "300ms"
    assert verdicts(node, nvidia) == [("failed", "reset", "reset_required")]
    answers["field 230"] = [0]
    nvidia.publish()
    node.wait_for_state("healthy")


@needs_nvml
def test_a_request_for_a_reset_outlasts_its_journal_file(node, nvidia):
    nvidia.add_card(1)
    log_for_each_card(nvidia, NVIDIA_ROWS[:1])
    assert verdicts(node, nvidia) == [("failed", "reset", "reset_required")]
    for journal in (nvidia.root / "var/log/journal").iterdir():
        journal.unlink()
    node.stop()
    assert node.start(env=nvidia.env).control("run").json()["state"] == "failed"
    log_for_each_card(nvidia, NVIDIA_ROWS[2:3])
    assert node.control("run").json()["state"] == "healthy"


@needs_nvml
@pytest.mark.skipif(not (WORKERS / "gpuvet-worker-nvidia").exists(), reason="built without CUDA")
def test_a_sandbox_that_keeps_cuda_from_starting_fails_no_gpu(node, nvidia):
    node.replace_program("gpuvet-worker-nvidia", (
        f'LD_LIBRARY_PATH="{BUILD}/tests/mock_cuda" MOCK_RUNTIME_ERROR=304 exec "$REAL" "$@"'))
    nvidia.add_card(1)
    assert verdicts(node, nvidia) == [("unknown", "check_software")]
    assert "cudaErrorOperatingSystem" in node.gpu(FIRST)["message"]


@needs_nvml
def test_a_gpu_with_an_idle_mps_server_is_probed_on_request(node, nvidia):
    with idle_process("nvidia-cuda-mps-server") as pid:
        nvidia.add_card(1, processes=[pid])
        assert verdicts(node, nvidia) == [("untested", "none")]
        assert node.cli("check", "--fresh").returncode == 0
        assert node.gpu(FIRST)["state"] == "healthy"


def test_an_ignored_program_keeps_no_round_from_running(node, amd):
    node.settings["probes.interval"] = "300ms"
    amd.add_card(1)
    with idle_process("/opt/rocm/bin/rdcd") as pid:
        amd.start_job(FIRST, pid)
        assert verdicts(node, amd) == [("untested", "none")]
        node.settings["gpus.ignore_processes"] = "other, rdcd"
        node.reload()
        node.wait_for_state("healthy")


def test_skip_all_spares_the_neighbours_of_a_job(node, amd):
    node.settings |= {"gpus.when_busy": "skip_all", "probes.interval": "300ms"}
    amd.add_card(1)
    amd.add_card(2)
    amd.start_job(SECOND)
    assert verdicts(node, amd) == [("untested", "none")] * 2
    amd.end_jobs()
    node.wait_for_state("healthy")
