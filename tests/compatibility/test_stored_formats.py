"""What a release stored opens whole, also if the daemon is killed as it migrates."""

import contextlib
import json
import random
import shutil
import signal
import subprocess
import time

import pytest

from helpers.harness import GPUVETD, ROOT, kinds, small_gpu, wait_for
from helpers.hosts import AmdHost, address_of
from helpers.stored import as_file, in_this_boot, stored_in

SAMPLES = ROOT / "tests/samples"
# The first release made this one of ten simulated GPUs: the findings, strikes and holds of each.
EVERY_PART = [
    (["wrong_result"], 2, []),
    (["crashed"], 2, []),
    (["intermittent"], 1, []),
    (["uncorrected_errors"], 0, []),
    (["fatal_event"], 0, []),
    (["remap_failed"], 0, []),
    (["missing"], 0, []),
    ([], 0, ["job 7"]),  # with best bandwidths
    ([], 0, []),  # cleared at three uncorrected errors
    (["warning_event"], 0, []),
]


def install(node, sample="verdicts-1-every-part", version=1):
    shutil.rmtree(node.state_dir, ignore_errors=True)
    node.state_dir.mkdir()
    for copy in "verdicts.0", "verdicts.1":
        (node.state_dir / copy).write_bytes(
            as_file(in_this_boot(stored_in(SAMPLES / sample)), version))
    shutil.copy(SAMPLES / "history-1.db", node.state_dir / "history.db")
    node.settings["daemon.history"] = "3650d"


def assert_whole(node):
    status = node.status()
    assert [(kinds(gpu), gpu["strikes"], gpu["holds"]) for gpu in status["gpus"]] == EVERY_PART
    assert [gpu["state"] for gpu in status["gpus"]].count("failed") == 6
    assert (status["paused"]["reason"], status["problems"]) == ("new firmware", [])
    old = stored_in(SAMPLES / "verdicts-1-every-part")["gpus"]
    assert old[0]["strikes"][1]["evidence"].items() <= (
        status["gpus"][0]["findings"][0]["evidence"].items())

    history = node.get("/api/v1/history?limit=10000").json()
    for name, entries in json.loads((SAMPLES / "history-1.json").read_text()).items():
        assert all(any(entry.items() <= now.items() for now in history[name]) for entry in entries)


@pytest.mark.parametrize("sample, version", [("verdicts-1-every-part", 1), ("verdicts-2", 2)])
def test_every_stored_field_is_restored_and_stored_again(fast_node, sample, version):
    install(fast_node, sample, version)
    assert fast_node.cli("check", "--timeout", 60, "--gpu", 4).returncode == 2
    assert_whole(fast_node.start())
    assert_whole(fast_node.restart())
    fast_node.stop()

    best = {(gauge["level"], gauge["name"]): gauge["best"]
            for gauge
            in stored_in(fast_node.state_dir / "verdicts.0")["gpus"][7]["speed"]["gauges"]}
    old = stored_in(SAMPLES / "verdicts-1-every-part")["gpus"][7]["pace"]["quick"]
    assert len(old) == 3
    assert all(best["quick", name] == gauge["best"] > 0 for name, gauge in old.items())


def test_migrated_findings_stay_open_and_retest_with_their_seed(fast_node):
    install(fast_node)
    seed = stored_in(SAMPLES / "verdicts-1-every-part")["gpus"][0]["strikes"][1]["seed"]
    gpus = [small_gpu() for _ in EVERY_PART]
    gpus[6], gpus[8] = {"absent": True}, small_gpu(telemetry={"ecc_uncorrected": 3})
    fast_node.write(*gpus)
    fast_node.settings["probes.interval"] = "1d"
    fast_node.start().control("resume")
    assert [kinds(gpu) for gpu in fast_node.control("run").json()["gpus"]] == [
        part[0] for part in EVERY_PART]
    fast_node.control("clear", gpus=["0"])
    assert fast_node.wait_for_state("healthy", gpu=0)["round"]["seed"] == seed


def test_an_event_that_the_first_release_ignored_counts_only_after_the_upgrade(fast_node):
    install(fast_node)
    gpus = [small_gpu() for _ in EVERY_PART]
    gpus[7], gpus[8] = small_gpu(telemetry={"xid": 79}), small_gpu(telemetry={"xid": 154})
    fast_node.write(*gpus, sxid=20034)
    fast_node.start().control("resume")
    fast_node.restart()
    status = fast_node.control("run").json()
    assert [kinds(status), *map(kinds, status["gpus"][7:9])] == [[], ["fatal_event"], []]

    def logged_again():
        fast_node.write(*gpus, sxid=20034)
        return kinds(fast_node.control("run").json())

    assert wait_for(logged_again) == ["fatal_event"]
    assert kinds(fast_node.gpu(8)) == ["reset_required"]


@pytest.mark.parametrize("status", ["0xbaa000000000080b", "0x0"])
def test_a_hives_error_that_the_second_release_saw_fails_no_more_after_the_upgrade(node, status):
    host = AmdHost(node.folder / "host").serve(node)
    install(node, "verdicts-2", 2)
    logger, culprit = address_of(0x41), address_of(0x42)
    for bus in 0x41, 0x42:
        host.add_card(bus, hive_id=7)
    host.log(f"amdgpu {logger}: uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!",
             f"amdgpu {culprit}: [Hardware Error]: aca entry[00].STATUS={status}")
    node.start(env=host.env).control("resume")
    assert "fatal_event" not in kinds(node.control("run").json())
    assert kinds(node.gpu(culprit)) == []


def test_errors_that_the_first_release_counted_with_xgmis_stay_cleared(node):
    def counts(memory):
        host.set_files(card, {"ras/aca_umc": memory, "ras/aca_xgmi_wafl": "ue: 0\nce: 2"})
        return kinds(node.control("run").json()["gpus"][0])

    host, card = AmdHost(node.folder / "host").serve(node), address_of(0x41)
    host.add_card(0x41, gfx_target_version=90402)
    stored = in_this_boot(stored_in(SAMPLES / "verdicts-1-every-part"))
    gpu = stored["gpus"][8]
    gpu["identity"].update(id=card, card=card, uuid=None, platform="amd", driver="6.8.5")
    for totals in gpu["alarms"]["seen"], gpu["alarms"]["cleared"]:
        totals.update(uncorrected=3, corrected=5 + 2)
    node.state_dir.mkdir()
    (node.state_dir / "verdicts.0").write_bytes(as_file({**stored, "gpus": [gpu]}, 1))
    # The counts cannot be read until after a restart.
    node.start(env=host.env).control("resume")
    node.stop()
    node.start(env=host.env)
    assert counts("ue: 3\nce: 5") == []
    assert counts("ue: 3\nce: 0") == ["uncorrected_errors"]


def test_the_first_format_opens_as_after_a_reboot(fast_node):
    fast_node.state_dir.mkdir()
    shutil.copy(SAMPLES / "verdicts-1", fast_node.state_dir / "verdicts.0")
    status = fast_node.start().status()
    assert status["paused"]["reason"] == "new firmware"
    assert [(kinds(gpu), gpu["owes_round"], gpu["strikes"], gpu["holds"])
            for gpu in status["gpus"]] == [
        (["wrong_result"], False, 2, []),
        ([], True, 0, []),  # two crashes and a hold end
        (["missing"], False, 0, []),
    ]


@pytest.mark.parametrize("kills", [6, pytest.param(150, marks=pytest.mark.long)])
def test_a_kill_during_the_migration_loses_nothing(fast_node, kills):
    def versions():
        return [(fast_node.state_dir / f"verdicts.{copy}").read_bytes().split()[1]
                for copy in (0, 1)]

    dice, met = random.Random(kills), set()
    for kill in range(kills):
        install(fast_node)
        with subprocess.Popen([GPUVETD, *fast_node.arguments()],
                              stderr=subprocess.DEVNULL) as daemon:
            # A third come at a random time, and the rest around the first write.
            time.sleep(dice.uniform(0, 0.03) if kill % 3 == 0 else 0)
            while kill % 3 and b"3" not in versions() and daemon.poll() is None:
                pass
            time.sleep(dice.uniform(0, 0.005) if kill % 3 == 2 else 0)
            daemon.send_signal(signal.SIGKILL)
        met.add(versions().count(b"3"))
        assert_whole(fast_node.start())
        fast_node.stop(signal.SIGKILL)
    print("copies that had been migrated at a kill:", met)
    assert max(met) > 0


def test_a_first_write_that_is_torn_leaves_the_old_format_to_migrate_again(fast_node):
    install(fast_node)
    old = (fast_node.state_dir / "verdicts.0").read_bytes()
    fast_node.start().stop()
    new = (fast_node.state_dir / "verdicts.0").read_bytes().rstrip(b"\0")
    for cut in 17, 30, 4096, len(old) // 2:
        (fast_node.state_dir / "verdicts.0").write_bytes(old)
        (fast_node.state_dir / "verdicts.1").write_bytes(new[:cut] + old[cut:])
        with contextlib.ExitStack() as stack:
            stack.callback(fast_node.start().stop)
            assert_whole(fast_node)
