"""What the inspector makes of amdgpu's lines in a real journal."""

import pytest

from helpers.hosts import AmdHost, address_of

FIRST, SECOND = address_of(1), address_of(2)

# Lines as Linux 6.1 and 7.2 write them, by the event, its severity and its remedy.
LINES = {
    ("reset", "application", "none"): ["GPU reset begin!", "GPU reset begin!. Source:  3"],
    ("ring timeout", "application", "none"): [
        "ring comp_1.0.0 timeout, signaled seq=1, emitted seq=2",
        "ring gfx_0.0.0 timeout, but soft recovered",
    ],
    ("page fault", "application", "none"): [
        "[gfxhub0] no-retry page fault (src_id:0 ring:0 vmid:8 pasid:32770)",
        "[mmhub] page fault (src_id:0 ring:0 vmid:8 pasid:32770)",
    ],
    ("queue stuck", "application", "none"): [
        "Queue preemption failed for queue with doorbell_id: 80004008",
        "XCC 3: Queue preemption failed for queue with doorbell_id: 80004008",
        "The cp might be in an unrecoverable state due to an unsuccessful queues preemption",
        "MES might be in unrecoverable state, issue a GPU reset",
    ],
    ("reset failed", "fatal", "reboot"): [
        "GPU reset(2) failed", "GPU reset(2) failed with error -62", "GPU Recovery Failed: -62",
        "GPU reset end with ret = -62", "ASIC reset failed with error, -62 for drm dev, card1",
    ],
    ("lost from bus", "fatal", "reboot"): ["device lost from bus!"],
    ("halted", "fatal", "reboot"): [
        "VF is in an unrecoverable state. Runtime Services are halted.",
    ],
    ("pcie recovery failed", "warning", "reboot"): ["PCIe error recovery failed, err:-5"],
    ("firmware hung", "warning", "reset"): ["SMU is in hanged state, failed to send smu message!"],
    ("uncorrectable error", "fatal", "reset"): [
        "uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!",
        "Uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!",
        "uncorrectable hardware error (ERREVENT_ATHUB_INTERRUPT) detected!",
    ],
    ("machine check", "fatal", "reset"): [
        "[Hardware Error]: aca entry[00].STATUS=0xbaa000000000080b",
        "[Hardware error] aca entry[00].STATUS=0xbaa000000000080b",
        "[Hardware Error]: ACA[01/02].STATUS=0xb000000000000000",
        "[Hardware Error]: ACA[01/02].STATUS=0xbe00080000000135",
    ],
    ("machine check", "warning", "none"): [
        "[Hardware Error]: ACA[01/01].STATUS=0xbc00080000000135",
    ],
    ("firmware not answering", "application", "none"): [
        "SMU: I'm not done with your previous command: SMN_C2PMSG_66:0x00000012",
        "Failed to export SMU metrics table!",
    ],
    ("eeprom corrupt", "warning", "none"): [
        "RAS table incorrect checksum or error:-5", "RAS table recovery failed",
        "RAS header invalid, unsupported version: 9",
    ],
    ("init failed", "application", "none"): ["Fatal error during GPU init"],
    ("declined", "application", "none"): [
        "CIK support provided by radeon.", "amdgpu is built without SI support.",
        "SME is not compatible with RAVEN", "Unsupported A0 hardware",
        "Failed to add gfx ip block(GC_HWIP:0x9050000)",
    ],
    ("uncorrected errors", "fatal", "reset"): [
        "socket: 0, die: 1, 10 new uncorrectable hardware errors detected in umc block",
    ],
    ("poison created", "application", "none"): [
        "Poison is created", "RAS poison is created, no user action is needed.",
    ],
    ("poison consumed", "warning", "none"): [
        "poison is consumed by client 10, kick off gpu reset flow",
        "poison is consumed by source 239, kick off gpu reset flow",
        "GPU reset for gfx RAS poison consumption is issued!",
        "sdma RAS poison consumption is issued!",
        "RAS poison consumption, unmap queue flow succeeded: client id 10",
        "Poison detected in VCN0, sub_block1",
    ],
    ("bad page threshold", "fatal", "replace"): [
        "Saved bad pages 144 reaches threshold value 128", "RAS records:144 exceed threshold:128",
        "Saved bad pages 144 reaches threshold value 100",
        "RAS records:9 exceed threshold:8, GPU will not be initialized. Replace this GPU",
        "RAS records:144 exceeds 90% of threshold:128",
    ],
    ("bad page threshold", "warning", "none"): [
        "RAS records:120 exceeds 90% of threshold:128",
        "RAS records:128 exceeds 90% of threshold:128",
    ],
    ("throttling", "application", "none"): [
        "WARN: GPU thermal throttling temperature reached, expect performance decrease. HBM.",
        "WARN: GPU is throttled, expect performance decrease. PPT.",
    ],
    ("over temperature", "warning", "none"): [
        "ERROR: GPU over temperature range(SW CTF) detected!",
    ],
    ("over temperature", "fatal", "reboot"): [
        "ERROR: GPU HW Critical Temperature Fault(aka CTF) detected!",
    ],
    None: [
        "[Hardware Error]: aca entry[00].STATUS=0xd820000000060150",
        "[Hardware Error]: aca entry[00].STATUS=0x98000800003e0000",
        "[Hardware Error]: aca entry[00].STATUS=0x2000000000000000",
        "[Hardware Error]: aca entry[00].MISC0=0xb008000100000000",
        "RAS table incorrect checksum or error:1, try to recover",
        "Failed to add common ip block(GC_HWIP:0x0)",
        "Saved bad pages 4 reaches threshold value 0", "RAS records:0 exceeds 90% of threshold:0",
        "RAS records:4 exceed threshold:0", "GPU reset(1) succeeded!", "GPU reset end with ret = 0",
        " for process GPU reset(1) failed pid 7", " Process device lost from bus pid 7",
        "RAS INFO: ras initialized successfully, hardware ability[7fff] ras_mask[7fff]",
        "socket: 0, die: 1, 2 new correctable hardware errors detected in umc block",
        "socket: 2, die: 1, 0 new uncorrectable hardware errors detected in gfx block",
        "socket: 2, die: 1, 1 new uncorrectable hardware errors detected in xgmi_wafl block",
        "socket: 2, die: 1, 1 new uncorrectable hardware errors detected in xgmi block",
        "socket: 2, die: 1, 3 uncorrectable hardware errors detected in total in umc block",
        "0 uncorrectable hardware errors detected in umc block", "VRAM is lost due to GPU reset!",
    ],
}


@pytest.fixture
def host(tmp_path):
    return AmdHost(tmp_path)


@pytest.mark.parametrize("prefix", [
    "", "amdgpu: ", "{3}", "amdgpu: {12}", "{3} ", "amdgpu: [drm] *ERROR* ",
])
def test_each_line_of_each_kernel(host, prefix):
    expected = {line: event for event, lines in LINES.items() for line in lines}
    for bus in range(1, len(expected) + 1):
        host.add_card(bus)
    host.log(*(f"amdgpu {address_of(bus)}: {prefix}{line}" for bus, line in enumerate(expected, 1)))
    found = [[(name, event["severity"], event["remedy"]) for name, event in gpu["events"].items()]
             for gpu in host.gpus().values()]
    assert dict(zip(expected, found)) == {
        line: [event] if event else [] for line, event in expected.items()}


def test_the_events_that_the_first_release_counted(host):
    lines = [line for lines in LINES.values() for line in lines]
    for bus in range(1, len(lines) + 1):
        host.add_card(bus)
    host.log(*(f"amdgpu {address_of(bus)}: {line}" for bus, line in enumerate(lines, 1)))
    assert {(name, event["severity"]) for gpu in host.gpus().values()
            for name, event in gpu["events"].items() if event["counted_by_first_release"]} == {
        ("reset failed", "fatal"), ("lost from bus", "fatal"), ("poison consumed", "warning"),
        ("bad page threshold", "warning")}


def test_a_reset_is_reported_for_every_card_of_the_hive(host):
    host.add_card(1, partitions=2, hive_id=7)
    host.add_card(2, hive_id=7)
    host.add_card(3, hive_id=8)
    host.add_card(4)
    host.add_card(5)
    host.log("eth0: link up", f"amdgpu {FIRST}: amdgpu: GPU reset begin!",
             f"amdgpu {address_of(4)}: GPU reset begin!")
    gpus = host.gpus()
    assert [list(gpu["events"]) for gpu in gpus.values()] == [
        ["reset"], ["reset"], ["hive reset"], [], ["reset"], []]
    assert gpus[SECOND]["events"]["hive reset"]["reset_by_peer"]
    assert not gpus[FIRST]["events"]["reset"]["reset_by_peer"]
    assert gpus[SECOND]["events"]["hive reset"].items() >= {
        "severity": "application", "count": 1, "last_at": 2_000_000, "text": f"caused by {FIRST}",
    }.items()


def test_a_journal_without_this_boots_kernel_is_reported(host):
    host.add_card(1)
    host.log("a user's line", transport="syslog")
    assert host.inspect()[0]["journal_unread"]
    host.log("eth0: link up")
    assert not host.inspect()[0]["journal_unread"]
