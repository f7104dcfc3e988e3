"""What the inspector makes of NVIDIA's lines in a real journal."""

import random

import pytest

from helpers.hosts import MOCK_NVML, NvidiaHost, address_of

pytestmark = pytest.mark.skipif(not MOCK_NVML.exists(), reason="built without nvml.h")

FIRST, SECOND = address_of(1), address_of(2)
LOST = 15
HARMLESS, UNKNOWN = ("application", "none"), ("unknown", "none")
WATCH, RESET, REBOOT = ("warning", "none"), ("fatal", "reset"), ("fatal", "reboot")

# NVIDIA's Xid catalogue of October 2025, by its immediate action.
CATALOGUE = {
    "unused": "1-7 9 10 12 15-24 26-30 33-36 42 47 49-53 55-59 61 65 73 81 87 90 91 111-118 "
              "122-125 138",
    "ignore": "14 37 38 43 44 63 66 67 92 93 106-108 121 137 141 152 153 157 160 161",
    "restart the job": "8 11 13 25 31 32 39-41 60 68-72 75-77 80 82-86 88 89 94 96-105 126-135 139",
    "reset": "46 62 64 95 109 110 119 120 136 140 143 155 156 158",
    "restart the machine": "79 151",
    "other": "45 48 54 74 78 142 144-150 154 159 162-172",
}
BY_ACTION = {"unused": UNKNOWN, "ignore": HARMLESS, "restart the job": HARMLESS, "reset": RESET,
             "restart the machine": REBOOT}

# Where the catalogue has no plain action, or docs/telemetry.md departs from it; and newer numbers.
BY_NUMBER = {
    HARMLESS: "45 142 162-165 174",
    WATCH: "63 92 94 144-150 157 160 161 168 170 175 176",
    ("warning", "reset"): "109 159",
    ("warning", "check_software"): "78 166",
    RESET: "48 74 167 169 171-173",
    REBOOT: "54",
    UNKNOWN: "154 177 9999",
}


def numbers(ranges):
    ends = (word.split("-") for word in ranges.split())
    return [number for end in ends for number in range(int(end[0]), int(end[-1]) + 1)]


@pytest.fixture
def host(tmp_path):
    return NvidiaHost(tmp_path)


def xid(number, bus=1, text="words", process="train"):
    return f"NVRM: Xid (PCI:0000:{bus:02x}:00): {number}, pid=7, name={process}, {text}"


def impact(event):
    return event["severity"], event["remedy"]


def impacts(host, cases):
    """What each of the pairs (number, text) means, each on a GPU of its own."""
    for bus in range(1, len(cases) + 1):
        host.add_card(bus)
    host.log(*(xid(number, bus, *rest) for bus, (number, *rest) in enumerate(cases, 1)))
    return [impact(event) for gpu in host.gpus().values() for event in gpu["events"].values()]


def test_the_whole_catalogue(host):
    assert sorted(numbers(" ".join(CATALOGUE.values()))) == list(range(1, 173))
    expected = {number: BY_ACTION.get(action)
                for action, listed in CATALOGUE.items() for number in numbers(listed)}
    expected |= {number: means for means, listed in BY_NUMBER.items() for number in numbers(listed)}
    for bus in range(1, 17):
        host.add_card(bus)
    host.log(*(xid(number, 1 + number % 16) for number in expected))
    assert {int(name.split()[1]): impact(event)
            for gpu in host.gpus().values() for name, event in gpu["events"].items()} == expected


def recovery(action, before=0):
    return f"GPU recovery action changed from {before:#x} (Words) to {action:#x} (Other Words)"


def nvlink(register, *bits):
    words = [sum(1 << bit for bit in bits) * (at == register) for at in range(7)]
    return f"NVLink: fatal error detected on link 3({', '.join(map(hex, words))})"


def nvlink5(unit, gravity, word=0):
    return f"{unit} {gravity} XC0 i0 Link 08 ({word:#010x} 0x00000008 0x00000000 0x00000000)"


FIELDS = [
    (154, recovery(0, before=1), HARMLESS), (154, recovery(1), RESET), (154, recovery(2), REBOOT),
    (154, recovery(3), WATCH), (154, recovery(4), RESET), (154, recovery(0x10), UNKNOWN),
    (154, recovery(5), ("warning", "check_software")),
    (74, nvlink(0, 0), HARMLESS), (74, nvlink(0, 0, 23, 30), HARMLESS),
    (74, nvlink(4, 29), HARMLESS),
    (74, nvlink(0, 0, 4), ("warning", "reset")), (74, nvlink(2, 16), ("warning", "reset")),
    (74, nvlink(0, 0, 8), RESET), (74, nvlink(0, 21), RESET), (74, nvlink(1, 0), RESET),
    (74, nvlink(2, 13), RESET), (74, nvlink(3, 18), RESET), (74, nvlink(6, 23), RESET),
    (74, nvlink(0), RESET), (74, "NVLink: failed to train link 3 (0x1)", RESET),
    (94, "Contained: SM (0x1). RST: No, D-RST: No", WATCH),
    (94, "Contained: SM (0x1). RST: No, D-RST: Yes", RESET),
    (94, "Contained: SM (0x1). RST: Yes, D-RST: No", RESET),
    (94, "Contained: FB DRAM (0x1, 0x2). physAddr: 0x1f000000 RST: No, D-RST: No", WATCH),
    (94, "Contained: FB DRAM (0x1, 0x2). physAddr: 0x1f000000 RST: No, D-RST: Yes", RESET),
    # The driver pads its words into columns.
    (149, nvlink5("NETIR_LINK_EVT ", "Fatal  ", 0x021425C6), RESET),
    (149, nvlink5("NETIR_LINK_EVT ", "Fatal  ", 0x026001C6), WATCH),
    (149, "NETIR_INT  Fatal   XC0 i0 Link -1", RESET),
    (145, nvlink5("RLW_RXPIPE  ", "Nonfatal ", 0x0409A0C2), HARMLESS),
    (145, nvlink5("RLW_RXPIPE", "Nonfatal", 0x0409A0C2), HARMLESS),
    (149, nvlink5("NETIR_BER_EVENT", "Nonfatal", 0x00086226), HARMLESS),
    (149, nvlink5("NETIR_LINK_EVT", "Fatal", 0x004505C6), RESET),
    (149, nvlink5("NETIR_LINK_EVT", "Fatal", 0x026001C6), WATCH),
    (145, nvlink5("RLW_REMAP", "Fatal", 0x026001C6), RESET),
    (144, nvlink5("SAW_MVB", "Fatal", 0x21), RESET), (150, nvlink5("MSE_WATCHDOG", "Fatal"), RESET),
]


def test_xids_whose_severity_depends_on_their_text(host):
    assert impacts(host, [case[:2] for case in FIELDS]) == [case[2] for case in FIELDS]


@pytest.mark.parametrize("seed", range(3))
def test_a_process_name_cannot_change_the_severity(host, seed):
    chance = random.Random(seed)
    parts = [") to 0x1", ") to 0x0", " Fatal XC", " Nonfatal XC", "(0x1,", ". RST: Yes, D-",
             " Fatal  XC"]
    cases = [(number, text, "".join(chance.sample(parts, 2))[:15]) for number, text, _ in FIELDS]
    assert impacts(host, cases) == [case[2] for case in FIELDS]


def test_a_harmless_xid_does_not_hide_a_fatal_one_of_its_number(host):
    host.add_card(1)
    host.log(xid(74, text=nvlink(0, 8)), xid(74, text=nvlink(0, 0)))
    event = host.gpus()[FIRST]["events"]["xid 74"]
    assert (event["severity"], event["count"], event["last_at"]) == ("fatal", 1, 1_000_000)


@pytest.mark.parametrize("actions, nvml, severity, required", [
    ([1], {}, "fatal", None), ([1, 0], {}, "application", 0), ([1, 0, 2], {}, "fatal", None),
    ([1, 3], {}, "fatal", None), ([1], {"field 230": [0]}, "fatal", 0),
])
def test_a_later_xid_154_cancels_the_request_for_a_reset(host, actions, nvml, severity, required):
    host.add_card(1, **nvml)
    host.log(*(xid(154, text=recovery(action)) for action in actions))
    gpu = host.gpus()[FIRST]
    assert (gpu["events"]["xid 154"]["severity"], gpu["reset_required"]) == (severity, required)


def test_nvswitch_errors_are_reported_for_the_node(host):
    host.add_card(1)
    host.log(*(f"nvidia-nvswitch2: SXid (PCI:0000:07:00.0): {text}" for text in [
        "20034, Fatal, Link 12 LTSSM Fault Up",
        "20034, Severity 1 Engine instance 12 Sub-engine instance 00",
        "20034, Data {0x10000000, 0x10000000}",
        "12028, Non-fatal, Link 32 egress non-posted PRIV error (First)",
        "10004, NVSWITCH Temperature 102C | TSENSE WARN Threshold 100C",
        "31999, Something new",
    ]), "audit: comm=nvidia-nvswitch0: SXid (PCI:0000:07:00.0): 11001, Fatal")
    driver, gpus = host.inspect()
    assert {event["name"]: (*impact(event), event["count"]) for event in driver["events"]} == {
        "sxid 20034": (*REBOOT, 1), "sxid 12028": (*HARMLESS, 1), "sxid 10004": (*WATCH, 1),
        "sxid 31999": (*UNKNOWN, 1),
    }
    assert driver["events"][-1]["text"] == "NVSwitch 2: Fatal, Link 12 LTSSM Fault Up"
    assert gpus[FIRST]["events"] == {}


@pytest.mark.parametrize("cases", [
    {"20009, Correctable, Link 04 RX Short Error Rate": HARMLESS,
     "10004, Thermal Slowdown Engaged | Temp higher than WARN Threshold": WATCH,
     "10005, Thermal slowdown Disengaged": HARMLESS,
     "10006, NVSWITCH Temperature 112C | OVERT Threshold 110C": REBOOT,
     "10007, IO failure": ("warning", "reboot"), "10010, TNVL mode is locked": HARMLESS,
     "25010, ALI Training failure. Info 0x1": WATCH,
     "26008, SOE Watchdog error": ("warning", "reboot"), "27005, Module 3 faulty": WATCH,
     "28003, OSFP Thermal Overt Activated": WATCH,
     "28004, OSFP Thermal Overt Deactivated": HARMLESS},
    {"10004, PMGR OVERT Threshold reached. Shutting Down": REBOOT},
])
def test_a_switchs_errors_that_are_called_neither_fatal_nor_non_fatal(host, cases):
    host.add_card(1)
    host.log(*(f"nvidia-nvswitch0: SXid (PCI:0000:07:00.0): {text}" for text in cases))
    assert {event["name"]: impact(event) for event in host.inspect()[0]["events"]} == {
        f"sxid {text[:5]}": means for text, means in cases.items()}


PORT = "0000:00:03.1"


@pytest.mark.parametrize("line, events", [
    (f"nvidia {FIRST}: AER: can't recover (no error_detected callback)", ["warning"]),
    (f"pcieport {PORT}: AER: device recovery failed", ["warning"]),
    (f"pcieport {PORT}: AER: Device recovery failed", ["warning"]),
    (f"pcieport {PORT}: DPC: containment event, status:0x1f01 source:0x0000", ["warning"]),
    (f"nvidia {FIRST}: PCIe Bus Error: severity=Uncorrectable (Fatal), type=X", ["warning"]),
    (f"nvidia {FIRST}: AER: PCIe Bus Error: severity=Uncorrected (Fatal), type=X", ["warning"]),
    (f"nvidia {FIRST}: PCIe Bus Error: severity=Uncorrected (Non-Fatal), type=X", ["application"]),
    (f"nvidia {FIRST}: PCIe Bus Error: severity=Correctable, type=Physical Layer", []),
    (f"pcieport {PORT}: AER: device recovery successful", []),
    ("pcieport 0000:00:03.2: AER: device recovery failed", []),
    (f"snd_hda_intel {address_of(1, 1)}: AER: can't recover (no error_detected callback)", []),
])
def test_pcie_errors_belong_to_the_gpus_below_them(host, line, events):
    host.add_card(1)
    host.add_card(2)
    host.put_below(FIRST, PORT)
    host.log(line)
    gpus = host.gpus()
    assert [event["severity"] for event in gpus[FIRST]["events"].values()] == events
    assert gpus[SECOND]["events"] == {}


def test_the_xids_that_the_first_release_counted(host):
    counted = [48, 62, 63, 64, 74, 79, 92, 94, 95, 109, 119, 120, 140, 143]
    host.add_card(1)
    host.log(*(xid(number) for number in [13, 158, *counted]))
    assert {name for name, event in host.gpus()[FIRST]["events"].items()
            if event["counted_by_first_release"]} == {f"xid {number}" for number in counted}


def test_xids_are_counted_for_their_own_gpu_even_when_it_is_lost(host):
    host.add_card(1)
    host.add_card(2, handle=LOST)
    host.log(xid(13), "NVRM: Xid (0000:02:00): 79, GPU has fallen off the bus.", "eth0: link up",
             "NVRM: Xid (PCI:0000:01:00 GPU-I:05): 13, latest \udcff " + "x" * 900, xid(48, bus=9))
    gpus = host.gpus()
    assert gpus[FIRST]["events"] == {"xid 13": {
        "name": "xid 13", "severity": "application", "count": 2, "last_at": 4_000_000,
        "remedy": "none", "requests_reset": False, "reset_by_peer": False,
        "counted_by_first_release": False, "new_in_third_release": False, "judged_once": False,
        "text": "latest ? ".ljust(127, "x"),
    }}
    assert list(gpus[SECOND]["events"]) == ["xid 79"]


def test_only_the_kernels_own_xids_of_this_boot_count(host):
    host.add_card(1)
    host.log(xid(79), boot="1" * 32)
    host.log(xid(48), transport="syslog")
    host.log(f"audit: comm={xid(62)}", "NVRM: Xid (", "NVRM: Xid (PCI:0000:01:00): ", xid(31))
    assert list(host.gpus()[FIRST]["events"]) == ["xid 31"]


def test_harmless_xids_never_crowd_out_a_fatal_one(host):
    host.add_card(1)
    host.log(*map(xid, [*range(200, 230), 79, *range(300, 330)]))
    assert set(host.gpus()[FIRST]["events"]) == {f"xid {n}" for n in [79, *range(315, 330)]}
