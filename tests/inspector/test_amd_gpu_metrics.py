"""What the inspector reads from each version of AMD's gpu_metrics."""

import random

import pytest

from helpers.gpu_metrics import UNWIRED, table
from helpers.hosts import AmdHost, address_of, answer_once

FIRST = address_of(1)
MI200, MI300, RADEON = 90010, 90402, 110000

SENSED = {"hotspot": 61, "memory": 52, "watts": 640, "clock": 2100}
READINGS = {"temperature_celsius": 61, "memory_temperature_celsius": 52, "power_watts": 640,
            "clock_hertz": 2.1e9}
CALM = dict.fromkeys(["prochot", "cap", "socket", "regulator", "hbm"], 0) | {"ticks": 5000}
WHY = ["throttled_by_heat", "throttled_by_power_fault", "power_capped"]


@pytest.fixture
def read(tmp_path):
    """Gives the readings of a card with that table, which is `later` after the first look."""
    def readings(first, later=None, chip=MI300):
        host = AmdHost(tmp_path)
        host.add_card(1, gfx_target_version=chip)
        answer_once(host.card(FIRST) / "gpu_metrics", first, later or first)
        return host.gpus()[FIRST]
    return readings


@pytest.mark.parametrize("minor", range(10))
def test_each_version(read, minor):
    gpu = read(table(minor, **SENSED))
    assert gpu.items() >= (READINGS | dict.fromkeys(["throttled", "links_up"])).items()


@pytest.mark.parametrize("content", [
    table(8), table(9), table(3, watts=0), b"\1", table(8, **SENSED)[:5],
    *(table(8, **SENSED, **CALM, links=[1] * 8).replace(b"\1\x08", version, 1)
      for version in [b"\1\x0a", b"\2\3", b"\0\0"]),
], ids=range(8))
def test_what_is_absent_cut_or_of_an_unknown_version_is_null(read, content):
    assert read(content).items() >= dict.fromkeys([*READINGS, *WHY, "links_up"]).items()


@pytest.mark.parametrize("minor", range(4, 10))
def test_pcie_replays(read, minor):
    assert read(table(minor, replays=12))["pcie_errors"] == 12


def reasons(gpu):
    assert gpu["throttled"] == max(gpu[WHY[0]], gpu[WHY[1]])
    return [why for why in WHY if gpu[why]]


@pytest.mark.parametrize("minor, values, why", [
    (3, {"reasons": 1 << 36}, WHY[:1]), (3, {"reasons": 1 << 44}, WHY[:1]),
    (3, {"reasons": 1 << 47}, WHY[1:2]), (3, {"reasons": 1}, WHY[2:]),
    (3, {"reasons": 1 << 16 | 1 << 57}, []),
    (4, {"bits": 0x10}, WHY[:1]), (5, {"bits": 1}, WHY[1:2]), (5, {"bits": 2}, WHY[2:]),
    (6, CALM, []),
])
def test_reasons_for_throttling(read, minor, values, why):
    assert reasons(read(table(minor, **values), chip=MI200 if minor == 3 else MI300)) == why


def test_a_radeons_hotspot_flag_is_ignored(read):
    assert read(table(3, reasons=1 << 36), chip=RADEON)["throttled"] is None


@pytest.mark.parametrize("minor", [6, 7, 9])
@pytest.mark.parametrize("counter, rise, why", [
    ("socket", 20, WHY[:1]), ("regulator", 9, WHY[:1]), ("hbm", 2, WHY[:1]),
    ("prochot", 20, WHY[1:2]), ("cap", 20, WHY[2:]), ("prochot", 1, []), ("socket", 0, []),
])
def test_only_current_throttling_counts(read, minor, counter, rise, why):
    before = CALM | {counter: 4000}
    after = before | {"ticks": 5020, counter: 4000 + rise}
    assert reasons(read(table(minor, **before), table(minor, **after))) == why


def test_throttling_is_unknown_if_the_ticks_do_not_advance(read):
    assert read(table(8, **CALM | {"socket": 4000}))["throttled"] is None


@pytest.mark.parametrize("minor", [7, 9])
@pytest.mark.parametrize("links, up, expected", [
    ([UNWIRED] + [1] * 7, 7, 7), ([UNWIRED, 0] + [1] * 6, 6, 6), ([0] * 8, 0, None),
    ([UNWIRED] * 8, None, None),
])
def test_links(read, minor, links, up, expected):
    gpu = read(table(minor, links=links))
    assert (gpu["links_up"], gpu["links_expected"]) == (up, expected)


def test_a_garbage_table_does_not_break_the_inspection(tmp_path):
    chance, host = random.Random(1), AmdHost(tmp_path)
    for bus in range(1, 101):
        content = bytearray(table(chance.choice([3, 8, 9, 9]), **SENSED))
        for _ in range(8):
            content[chance.randrange(4, 80)] = chance.randrange(256)
        host.add_card(bus)
        host.set_files(address_of(bus), {"gpu_metrics": bytes(content[:chance.randrange(4, 400)])})
    assert host.access() == ["idle"] * 100
