"""From what a driver says, through the real inspector and daemon, to each GPU's verdict."""

import pytest

from helpers.harness import BUILD, WORKERS, wait_for
from helpers.hosts import MIB, MOCK_NVML, AmdHost, NvidiaHost, address_of, idle_process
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
    return [(gpu["state"], gpu["action"], *sorted(finding["kind"] for finding in gpu["findings"]))
            for gpu in wait_for(first_rounds_ended, "each GPU's first round")]


def xid(text):
    return "NVRM: Xid (PCI:{slot}): " + text


def log_for_each_card(host, rows):
    """Each row starts with its card's lines, in which {card} and {slot} stand for its address."""
    host.log(*(line.replace("{card}", address_of(bus)).replace("{slot}", address_of(bus)[:-2])
               for bus, (lines, *_) in enumerate(rows, 1) for line in lines))


NVLINKS = {"field 91": [4], "field 147": [3]}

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
      "NVRM: GPU at PCI:{slot}: GPU-0123"], {"replays": [3]}, HEALTHY),
]


def amdgpu(*texts):
    return ["amdgpu {card}: " + text for text in texts]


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
    for bus, (_, answers, _) in enumerate(NVIDIA_ROWS, 1):
        nvidia.add_card(bus, **answers)
    log_for_each_card(nvidia, NVIDIA_ROWS)
    assert verdicts(node, nvidia) == [verdict for _, _, verdict in NVIDIA_ROWS]
    assert node.status()["findings"] == []


def test_what_amdgpu_says(node, amd):
    for bus, (_, files, _) in enumerate(AMD_ROWS, 1):
        amd.add_card(bus, gfx_target_version=90402)
        amd.set_files(address_of(bus), files)
    log_for_each_card(amd, AMD_ROWS)
    assert verdicts(node, amd) == [verdict for _, _, verdict in AMD_ROWS]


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
