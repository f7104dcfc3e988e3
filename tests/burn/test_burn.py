"""What a burn finds on a simulated node, and whom it blames."""

import json
import os
import pty
import random
import re
import shlex
import signal
import termios
import time

import pytest

from helpers.burns import FEW_PROBES, bad_links, burn, burning, outcome, verdicts, workers_of
from helpers.harness import (all_probes, gpu_id, is_running, kinds, process_status, run, small_gpu,
                             wait_for)

MIB = 1 << 20


@pytest.fixture
def cheap(node):
    """Memory and links, and the cycles of one probe."""
    node.only_probes("arithmetic", "memory")
    return node


def eight(**faults):
    """`at2=…` is the fault of the GPU at position 2."""
    return [small_gpu(faults.get(f"at{position}")) for position in range(8)]


def test_a_healthy_gpu_passes_every_phase_and_probe(node):
    node.write(small_gpu(telemetry={"power_watts": 690, "temperature_celsius": 70}))
    code, status = burn(node)
    gpu, = status["gpus"]
    record = gpu["burn"]
    assert (code, status["state"], status["links"]) == (0, "healthy", [])
    assert set(record["phases"]) == {"round", "memory", "arithmetic", "matrix", "heat",
                                     "heat_and_memory"}
    assert {probe["name"] for probe in gpu["round"]["probes"]
            if probe["result"] == "pass"} == set(all_probes())
    assert record["results_checked"] == gpu["results_checked_total"] > 1e6
    assert 16 * MIB - 65536 == record["memory_tested_bytes"]
    assert {"memory", "fp32", "matrix_bfloat16", "to_device", "to_host"} <= set(record["rates"])
    beside = record["phases"]["heat_and_memory"]
    assert beside["bytes_per_second"] > 0 and beside["operations_per_second"] > 0


def test_a_hot_fault_passes_rounds_and_fails_a_burn(node):
    node.only_probes(*FEW_PROBES)
    fault = {"kind": "matrix_bit", "unit": 1, "lane": 5, "bit": 3, "hot": True}
    node.write(*eight()[:5], small_gpu(fault, units=3), *eight()[:2])
    for level in "quick", "full":
        assert node.cli("run", "--level", level, "--gpu", 5).returncode == 0
    code, status = burn(node)
    evidence = status["gpus"][5]["evidence"]
    assert (code, verdicts(status)) == (2, {5: "wrong_result"})
    assert (evidence["probe"], evidence["unit"], evidence["lane"]) == ("matrix_volume", 1, 5)
    assert len(status["links"]) == 7 * 6 and bad_links(status) == {}

    # The replay is a burn, since no cold round would show the fault.
    replay = run(node.programs / "gpuvet", *shlex.split(evidence["replay"])[1:], "--json",
                 "--config", node.config, check=False)
    again = json.loads(replay.stdout)["gpus"][0]["evidence"]
    assert (again["probe"], again["unit"], again["lane"]) == ("matrix_volume", 1, 5)


def test_the_whole_round_runs_while_hot(node):
    node.only_probes("shuffle", "memory", "matrix_volume")
    node.write(small_gpu({"kind": "shuffle_bit", "lane": 7, "hot": True}))
    gpu, = burn(node)[1]["gpus"]
    assert (gpu["evidence"]["probe"], gpu["round"]["level"]) == ("shuffle", "quick")
    assert "heat" in gpu["burn"]["phases"]


def test_a_unit_that_drops_out_while_hot_is_not_counted_as_tested(node):
    node.only_probes("matrix_volume")
    node.write(small_gpu({"kind": "idle_unit", "unit": 1, "hot": True}, units=4))
    code, status = burn(node)
    assert (code, kinds(status["gpus"][0])) == (1, ["partial_coverage"])


def test_a_bad_memory_cell_is_reported_with_its_address(cheap):
    offsets = {1: 16 * MIB - 1, 3: 15 * MIB, 6: random.Random(1).randrange(9 * MIB, 15 * MIB)}
    cheap.write(*eight(**{f"at{position}": {"kind": "memory_bit", "offset": offset, "bit": 2}
                          for position, offset in offsets.items()}))
    assert cheap.cli("run", "--level", "full", "--gpu", "1,3").returncode == 0
    code, status = burn(cheap)
    assert (code, verdicts(status)) == (2, dict.fromkeys(offsets, "wrong_result"))
    for position, offset in offsets.items():
        evidence = status["gpus"][position]["evidence"]
        assert re.fullmatch(rf"all memory, .*, address 0x\w+, offset {offset}", evidence["case"])
        assert int(evidence["expected"], 16) ^ int(evidence["actual"], 16) == 4 << offset % 8 * 8
        assert evidence["unit"] is None
        assert evidence["replay"].startswith(f"gpuvet burn --gpu {gpu_id(position)} ")


def both_ways(one, others):
    return [pair for other in others if other != one for pair in ((one, other), (other, one))]


@pytest.mark.parametrize("kind, code, reason, result", [("link_bit", 2, "wrong_result", "fail"),
                                                        ("link_slow", 1, "slow", "slow")])
@pytest.mark.parametrize("peer, blamed, far_ends", [({"peer": 6}, (2, 6), [6]),
                                                    ({}, (2,), range(8))])
def test_a_bad_link_is_blamed_on_its_ends_or_on_the_gpu_that_all_share(
        node, kind, code, reason, result, peer, blamed, far_ends):
    node.only_probes("launch")
    node.write(*eight(at2={"kind": kind, **peer}))
    found, status = burn(node)
    assert (found, verdicts(status)) == (code, dict.fromkeys(blamed, reason))
    assert len(status["links"]) == 56
    assert bad_links(status) == dict.fromkeys(both_ways(2, far_ends), result)
    assert ("either end" in status["gpus"][2]["message"]) == (result == "fail" and len(blamed) == 2)


@pytest.mark.parametrize("peer, blamed, hung, tried", [
    ({"peer": 1}, (1, 2), [(1, 2)], 11), ({}, (2,), [(0, 2), (1, 2)], 8)])
def test_a_link_that_hangs_is_blamed_likewise_and_the_others_are_tried(node, peer, blamed, hung,
                                                                       tried):
    node.only_probes("launch")
    node.settings["probes.timeout"] = "1s"
    node.write(*eight(at2={"kind": "link_hang", **peer})[:4])
    code, status = burn(node)
    assert (code, verdicts(status)) == (2, dict.fromkeys(blamed, "hung"))
    assert (bad_links(status), len(status["links"])) == (dict.fromkeys(hung, "timeout"), tried)


def test_slow_links_are_found_even_when_they_are_the_majority(node):
    node.only_probes("launch")
    node.write(*eight(at2="link_slow")[:3])
    assert verdicts(burn(node)[1]) == {2: "slow"}


def test_the_other_links_are_tested_when_a_gpu_disappears_before_the_link_test(node):
    node.only_probes("launch")
    node.write(*[small_gpu(absent=False)] * 3)
    node.replace_program("gpuvet-worker-sim", f"""case $1 in *'"peers":[]'*) ;;
        *) sed -i 's/"absent": false/"absent": true/3' {node.file};; esac; exec "$REAL" "$1\"""")
    code, status = burn(node)
    assert (code, verdicts(status), len(status["links"])) == (2, {2: "missing"}, 2)


def test_a_failure_that_closes_during_the_burn_keeps_its_message(cheap):
    cheap.write(small_gpu(), small_gpu(), small_gpu(telemetry={"reset_required": 0}))
    with burning(cheap, "--json", workers=3) as process:
        cheap.write(small_gpu(), small_gpu(absent=True), small_gpu(telemetry={"reset_required": 1}))
        wait_for(lambda: len(workers_of(process)) == 1, "two workers to be stopped")
        cheap.write(small_gpu(), small_gpu(), small_gpu(telemetry={"reset_required": 0}))
        time.sleep(1.5)
        process.terminate()
        gpus = outcome(process)[1]["gpus"]
    assert [(kinds(gpu), gpu["owes_round"], gpu["burn"]["complete"]) for gpu in gpus] == [
        ([], False, False), (["missing"], False, False), (["reset_required"], False, False)]


def test_a_much_slower_gpu_is_degraded_and_a_slightly_slower_one_is_not(cheap):
    cheap.write(*eight(at4={"kind": "slow_gpu", "factor": 1.15, "hot": True},
                       at7={"kind": "slow_gpu", "factor": 1.05}))
    code, status = burn(cheap, length="1s")
    assert (code, verdicts(status), bad_links(status)) == (1, {4: "slow"}, {})
    assert "1.15 times as many cycles" in status["gpus"][4]["message"]


@pytest.mark.parametrize("position, factor", [(0, 10), (2, 1.15)])
def test_an_ordinary_round_compares_cycles_too(node, position, factor):
    node.only_probes("arithmetic")
    node.write(*eight(**{f"at{position}": {"kind": "slow_gpu", "factor": factor}})[:3])
    node.replace_program("gpuvet-worker-sim",  # the first ends before it has anyone to compare with
                         f'case $1 in *{gpu_id(0)}*) ;; *) sleep 0.3;; esac; exec "$REAL" "$1"')
    assert verdicts(json.loads(node.cli("run", "--json").stdout)) == {position: "slow"}


def test_a_gpu_that_hangs_crashes_goes_missing_or_is_taken_does_not_stop_the_rest(cheap):
    cheap.settings["probes.timeout"] = "2s"
    gpus = eight(at1={"kind": "hang", "hot": True}, at2={"kind": "crash", "hot": True})
    cheap.write(*gpus)
    with burning(cheap, "--json", length="7s", workers=6) as process:
        time.sleep(0.5)
        gpus[4]["absent"] = gpus[5]["busy"] = True
        gpus[6]["telemetry"] = {"ecc_uncorrected": 1}
        cheap.write(*gpus)
        code, status = outcome(process)
    assert (code, verdicts(status)) == (2, {1: "hung", 2: "crashed", 4: "missing", 5: "busy",
                                            6: "hardware_error"})
    seconds = [gpu["burn"]["seconds"] for gpu in status["gpus"]]
    assert max(seconds[4:7]) < 7 <= min(seconds[0], seconds[3], seconds[7])
    assert (len(status["links"]), bad_links(status)) == (6, {})


def test_a_gpu_with_a_job_is_left_alone_even_where_rounds_may_share(cheap):
    cheap.settings["gpus.when_busy"] = "share"
    cheap.write(small_gpu(), small_gpu("crash", busy=True))
    code, status = burn(cheap)
    assert (code, verdicts(status), status["gpus"][1]["burn"]) == (3, {1: "busy"}, None)


def test_a_process_seen_only_briefly_is_not_taken_for_a_job(cheap):
    cheap.replace_program("gpuvet-worker-sim", f"""case $1 in *'"peers":[]'*) "$REAL" "$1"
        sed -i 's/"busy": false/"busy": true/' {cheap.file}; exit;; esac; exec "$REAL" "$1\"""")
    cheap.replace_program("gpuvet-inspector", f""""$REAL" "$1"
        sed -i 's/"busy": true/"busy": false/' {cheap.file}""")
    cheap.write(small_gpu(busy=False))
    assert burn(cheap)[0] == 0


@pytest.mark.parametrize("integrated, limit, tested", [
    (False, "host_bytes", 16), (True, "host_bytes", 12), (False, "card_bytes", 12)])
def test_a_worker_takes_no_more_memory_than_its_share(cheap, integrated, limit, tested):
    cheap.replace_program("gpuvet-worker-sim", f"""exec "$REAL" "$(echo "$1" |
        sed 's/"{limit}":[0-9a-z]*/"{limit}":{12 * MIB}/')\"""")
    cheap.write(small_gpu(integrated=integrated))
    assert burn(cheap)[1]["gpus"][0]["burn"]["memory_tested_bytes"] == tested * MIB - 65536


def test_64_partitions_burn_all_at_once_and_divide_their_cards_memory(node):
    node.only_probes("launch", "memory")
    card_bytes = 96 << 20
    node.write(*[small_gpu(card=position // 8 * 8, telemetry={"memory_total_bytes": card_bytes})
                 for position in range(64)])
    gate = node.folder / "gate"
    gate.mkdir()
    node.replace_program("gpuvet-worker-sim", f'''touch {gate}/$$
        until [ -e {gate}.open ]; do sleep 1; done; exec "$REAL" "$1"''')
    with burning(node, "--json", length="1ms", workers=64) as process:
        wait_for(lambda: len(list(gate.iterdir())) == 64, "each to start before any has ended")
        time.sleep(1.5)
        gate.with_suffix(".open").touch()
        code, status = outcome(process)
    assert (code, len(status["gpus"]), len(status["links"])) == (0, 64, 8 * 7)
    for burnt in (gpu["burn"] for gpu in status["gpus"]):
        assert burnt["samples"] and 0.9 < burnt["memory_tested_bytes"] * 8 / card_bytes < 1


@pytest.mark.parametrize("probe, seed", [("memory", 1), ("arithmetic_volume", 2),
                                         ("matrix_volume", 3)])
def test_one_bit_planted_once_fails_it_and_is_located(node, probe, seed):
    node.only_probes(probe)
    node.write(small_gpu(units=3))
    code, status = burn(node, "--plant", "--seed", seed, length="1s")
    planted, evidence = status["gpus"][0]["burn"]["planted"], status["gpus"][0]["evidence"]
    assert (code, evidence["probe"]) == (2, probe)
    if probe == "memory":
        assert evidence["case"].endswith(planted)
    else:
        assert planted == "{probe}, unit {unit}, lane {lane}".format(**evidence)
    step, = status["advice"]
    assert "without --plant" in step["text"] and status["action"] == "none"
    assert "planted" in status["message"]


def test_a_fault_that_comes_before_the_planted_bit_is_the_gpus(node):
    node.only_probes("shuffle", "memory")
    node.write(small_gpu("shuffle_bit"))
    status = burn(node, "--plant")[1]
    assert status["action"] != "none" and "plant" not in status["message"] + str(status["advice"])


def test_an_advisory_probe_degrades_and_the_burn_goes_on(node):
    node.only_probes("shuffle", "memory")
    node.settings["probes.advisory"] = "shuffle"
    node.write(small_gpu("shuffle_bit"))
    code, status = burn(node)
    assert (code, kinds(status["gpus"][0])) == (1, ["advisory"])
    assert status["gpus"][0]["burn"]["memory_tested_bytes"] > 15 * MIB


def test_brief_heat_and_corrected_errors_are_reported_by_the_burn_and_not_the_daemon(cheap):
    def readings(**more):
        cheap.write(small_gpu(telemetry={"ecc_corrected": 5, "throttled": 0, **more}))

    readings()
    cheap.start().wait_for_state("healthy")
    with burning(cheap, "--json") as process:
        readings(throttled=1, temperature_celsius=99, ecc_corrected=8)
        assert cheap.cli("check", "--fresh").returncode == 0
        assert cheap.gpu()["telemetry"]["throttled"] == 1
        time.sleep(2.5)
        readings(ecc_corrected=8)
        time.sleep(1.5)
        process.send_signal(signal.SIGINT)
        gpu, = outcome(process)[1]["gpus"]
    assert (kinds(gpu), gpu["burn"]["corrected_errors"]) == (["hot", "throttled"], 3)
    readings(throttled=1)
    assert cheap.cli("check", "--fresh").returncode == 1


def test_ctrl_c_prints_what_was_found_and_is_no_pass(cheap):
    cheap.write(small_gpu(telemetry={"power_watts": 690, "temperature_celsius": 71}),
                small_gpu({"kind": "memory_bit", "offset": 15 * MIB}))
    terminal, its_end = pty.openpty()
    with burning(cheap, stderr=its_end, env={**os.environ, "TERM": "xterm"}) as process:
        live = ""
        while not re.search(rf"{gpu_id(0)} +memory +[\d.]+ [MG]B/s +690 W +71 C +[\d.]+ [MG]"
                            rf".*\s+{gpu_id(1)} +wrong_result", live):
            live += os.read(terminal, 4096).decode()
            assert len(live) < 100000, live[-1000:]
        process.send_signal(signal.SIGINT)
        summary = process.communicate()[0]
    os.close(terminal)
    os.close(its_end)
    assert re.search(r"Burning: (10:00|9:\d\d) left", live)
    assert process.returncode == 2
    assert re.search(rf"{gpu_id(0)} +unknown +█+ +690 W +█+ +71 C", summary)
    assert "interrupted by SIGINT" in summary and f" {15 * MIB}:" in summary
    assert max(map(len, re.sub(r".*--set.*", "", summary).splitlines())) <= 80


def test_the_summary_of_eight_is_one_screen(node):
    node.only_probes("launch")
    node.write(*eight()[:7], small_gpu(peer_access=False))
    summary = node.cli("burn", "--for", "1ms").stdout
    assert "Links: 42 of 42 passed" in summary and "14 more could not be tried" in summary
    assert len(summary.splitlines()) <= 24


def test_a_narrow_terminal_gets_whole_columns(cheap):
    cheap.write(small_gpu(telemetry={"power_watts": 690, "temperature_celsius": 71}))
    terminal, its_end = pty.openpty()
    termios.tcsetwinsize(its_end, (24, 54))
    with burning(cheap, stderr=its_end, env={**os.environ, "TERM": "xterm"}):
        live = ""
        while live.count("Burning") < 3:
            live += os.read(terminal, 4096).decode()
    os.close(terminal)
    os.close(its_end)
    lines = re.findall(r"([^\r\n\033]*)\033\[K\r\n", live)
    assert {line.split("  ")[-1].strip() for line in lines if gpu_id(0) in line} == {"690 W"}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_killing_gpuvet_leaves_no_worker(cheap, how):
    cheap.write(small_gpu(), small_gpu({"kind": "hang", "hot": True}))
    with burning(cheap, workers=2) as process:
        workers = workers_of(process)
        time.sleep(random.Random(how).uniform(0, 0.5))
        process.send_signal(how)
        process.communicate()
    assert process.returncode == (-how if how == signal.SIGKILL else 3)
    wait_for(lambda: not any(map(is_running, workers)), "the workers to end", timeout=10)


@pytest.mark.parametrize("script", [
    'exec "$REAL" "$(echo "$1" | sed s/burn_seconds/x/)"',  # only a round
    'case $1 in *\'"peers":[]\'*) exec "$REAL" "$1";; esac; "$REAL" "$1" | sed \'/"to":null/d\'',
    'case $1 in *\'"peers":[]\'*) exec "$REAL" "$1";; esac; exit 0',
])
def test_a_worker_that_leaves_work_out_is_no_pass(cheap, script):
    cheap.replace_program("gpuvet-worker-sim", script)
    code, status = burn(cheap)
    assert (code, verdicts(status)) == (3, {0: "incomplete"})


@pytest.mark.long
def test_memory_stays_flat_and_the_load_steps(node):
    def resident(pid):
        return int(process_status(pid)["VmHWM"].split()[0]) * 1024

    node.only_probes(*FEW_PROBES)
    with burning(node, "--json", length="4min") as process:
        pids = process.pid, *workers_of(process)
        time.sleep(70)
        early = [resident(pid) for pid in pids]
        time.sleep(160)
        late = [resident(pid) for pid in pids]
        code, status = outcome(process)
    print(early, late)
    assert code == 0 and all(after < before + MIB for before, after in zip(early, late))
    steps = [sample["operations_per_second"] for sample in status["gpus"][0]["burn"]["samples"]
             if sample["phase"] == "steps"]
    assert min(steps) == 0 < max(steps)
