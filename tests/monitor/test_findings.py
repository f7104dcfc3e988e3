"""Findings through the real programs: what opens them, what does not close them, and retests."""

import json

import pytest

from helpers.harness import TIMEOUT, gpu_id, kinds, small_gpu, wait_for, wait_until_well_after_boot

CONSUMERS = ["nagios", "slurm", "nhc", "npd", "prolog"]


@pytest.fixture
def quiet(node):
    """A node on which a round runs only when one is requested, or is a retest."""
    node.only_probes("launch")
    node.settings["probes.interval"] = "1d"
    return node


def probe(node, *gpus, **more):
    """Changes the hardware, and gives the first GPU after an inspection and a round."""
    node.write(*gpus, **more)
    return node.control("run").json()["gpus"][0]


def check(node, *arguments):
    done = node.cli("check", "--timeout", TIMEOUT, *arguments)
    return done.returncode, done.stdout.strip()


def is_refused_by_all(node):
    return [check(node, "--for", consumer)[0] for consumer in CONSUMERS] == [2, 1, 1, 1, 1]


@pytest.mark.parametrize("telemetry, kind, state", [
    ({"ecc_uncorrected": 3}, "uncorrected_errors", "failed"),
    ({"xid": 95}, "fatal_event", "failed"),
    ({"remap_failed": 1}, "remap_failed", "failed"),
    ({"memory_unrepairable": 1}, "damaged", "failed"),
    ({"reset_required": 1}, "reset_required", "failed"),
    ({"xid": 154}, "reset_required", "failed"),
    ({"xid": 94}, "warning_event", "degraded"),
    ({"ecc_corrected": 5000}, "corrected_errors", "degraded"),
    ({"ecc_deferred": 2}, "corrected_errors", "degraded"),
    ({"remap_pending": 1}, "remap_pending", "degraded"),
    ({"throttled": 1}, "throttled", "degraded"),
    ({"temperature_celsius": 104}, "hot", "degraded"),
    ({"pcie_width": 8, "pcie_max_width": 16}, "pcie_narrow", "degraded"),
    ({"links_up": 17, "links_expected": 18}, "link_down", "degraded"),
    ({"pcie_errors": 900_000_000}, "pcie_errors", "degraded"),
    ({"link_errors": 900_000_000}, "link_errors", "degraded"),
    ({"link_errors_uncorrected": 1}, "link_errors", "degraded"),
], ids=str)
def test_a_reading_that_becomes_unreadable_closes_no_finding(quiet, telemetry, kind, state):
    gpu = probe(quiet.start(), small_gpu(telemetry=telemetry))
    if kind in ("pcie_narrow", "link_down"):
        wait_until_well_after_boot()
        gpu = probe(quiet, small_gpu(telemetry=telemetry))
    assert (kinds(gpu), gpu["state"]) == ([kind], state)
    assert f'gpuvet_gpu_finding{{gpu_address="{gpu_id(0)}",kind="{kind}"}} 1' in (
        quiet.get("/metrics").text)
    unread = small_gpu(telemetry={"power_watts": 90})
    assert probe(quiet, unread)["findings"] == gpu["findings"]
    assert probe(quiet.restart(), unread)["findings"] == gpu["findings"]
    assert quiet.status()["state"] == state


def test_a_count_that_falls_after_clear_has_begun_again_at_zero(quiet):
    probe(quiet.start(), small_gpu(telemetry={"ecc_uncorrected": 3}))
    quiet.control("clear", all=True)
    assert probe(quiet, small_gpu(telemetry={"ecc_uncorrected": 2}))["message"].startswith("2 new")
    quiet.control("clear", all=True)
    assert probe(quiet, small_gpu(telemetry={"ecc_uncorrected": 0}))["state"] == "healthy"


@pytest.mark.parametrize("flag", ["remap_failed", "reset_required"])
def test_only_the_driver_closes_a_failed_remap_or_a_reset_request(quiet, flag):
    probe(quiet.start(), small_gpu(telemetry={flag: 1}))
    assert "still failed" in quiet.cli("clear", "--all", "--force").stdout
    assert kinds(probe(quiet, small_gpu(telemetry={flag: 1}))) == [flag]
    gpu = probe(quiet, small_gpu(telemetry={flag: 0}))
    assert (gpu["state"], gpu["round"]["level"]) == ("healthy", "full")


def test_a_card_that_vanishes_three_times_is_flapping_until_another_takes_its_slot(quiet):
    probe(quiet.start(), small_gpu(), small_gpu())
    for expected in [], [], ["flapping"]:
        assert "missing" in kinds(probe(quiet, {"absent": True}, small_gpu()))
        assert kinds(probe(quiet, small_gpu(), small_gpu())) == expected
    assert is_refused_by_all(quiet)
    assert probe(quiet, small_gpu(uuid="SIM-new"), small_gpu())["state"] == "healthy"


def test_a_cleared_gpu_stays_failed_in_a_pause_whatever_its_neighbours_are(quiet):
    probe(quiet.start(), small_gpu("drop_launch"), small_gpu(telemetry={"throttled": 1}))
    quiet.control("pause", reason="repairs")
    quiet.write(small_gpu(), small_gpu())
    gpu = quiet.control("clear", gpus=["0"]).json()["gpus"][0]
    assert (gpu["state"], gpu["owes_round"], gpu["findings"]) == ("failed", True, [])
    assert "probing is paused: repairs" in gpu["message"]
    assert is_refused_by_all(quiet) and check(quiet, "--for", "nhc", "--strict")[0] == 1
    assert quiet.get("/health").status == 503
    quiet.stop()
    assert is_refused_by_all(quiet)
    quiet.start().control("resume")
    assert not quiet.wait_for_state("healthy", gpu=0)["owes_round"]


def test_the_retest_repeats_the_round_that_failed(quiet):
    quiet.only_probes("memory")
    quiet.write(small_gpu({"kind": "memory_bit", "offset": 10 << 20}))
    quiet.start().wait_for_state("healthy")
    failed = quiet.control("run", level="full").json()["gpus"][0]
    quiet.control("clear", all=True)
    again = wait_for(lambda: quiet.gpu()["findings"])[0]
    assert (again["kind"], again["evidence"]) == ("wrong_result", failed["evidence"])

    quiet.write(small_gpu())
    quiet.control("clear", all=True)
    passed = quiet.wait_for_state("healthy", gpu=0)["round"]
    assert (passed["level"], passed["seed"]) == ("full", failed["evidence"]["seed"])


def test_force_waives_the_retest_and_is_recorded(quiet):
    probe(quiet.start(), small_gpu(busy=True))
    assert quiet.cli("fail", "--gpu", 0, "--reason", "NaNs in job 7").returncode == 0
    gpu = quiet.gpu()
    assert (gpu["reason"], gpu["message"], *kinds(gpu)) == ("reported", "NaNs in job 7", "reported")
    quiet.cli("clear", "--gpu", 0)
    wait_for(lambda: "in use by a simulated job" in quiet.gpu()["message"])
    assert quiet.gpu()["owes_round"]
    quiet.cli("clear", "--gpu", 0, "--force", "--reason", "a bug of theirs")
    quiet.wait_for_state("untested")
    said = [event["message"] for event in quiet.get("/api/v1/history").json()["events"]]
    assert any("--force" in message and "a bug of theirs" in message for message in said)


@pytest.mark.parametrize("arguments", [
    [], ["--gpu", 0], ["--reason", "why"], ["--gpu", 0, "--reason", " "],
    ["--gpu", 9, "--reason", "why"],
])
def test_fail_needs_a_gpu_and_a_reason(quiet, arguments):
    probe(quiet.start(), small_gpu())
    assert quiet.cli("fail", *arguments).returncode == 64
    assert quiet.control("fail", all=True, reason=" \n").status == 400
    assert quiet.status()["state"] == "healthy"


def test_check_says_that_probing_is_paused_and_can_refuse_an_old_pass(quiet):
    probe(quiet.start(), small_gpu())
    assert check(quiet, "--max-age", "1h")[0] == 0
    wait_for(lambda: check(quiet, "--max-age", "1ms")[1].startswith("unknown"))
    quiet.control("pause")
    assert check(quiet) == (0, "healthy: [simulated] 1 GPU passed; probing is paused")
    assert check(quiet, "--max-age", "1ms")[1].startswith("untested")


def test_each_cause_is_counted_and_the_strongest_action_given(quiet):
    probe(quiet.start(), *[small_gpu()] * 4)
    probe(quiet, small_gpu(), {"absent": True}, small_gpu("crash"),
          small_gpu(telemetry={"xid": 95}))
    quiet.write(small_gpu("hang"), {"absent": True}, small_gpu(), small_gpu())
    quiet.settings["probes.timeout"] = "200ms"
    quiet.reload()
    status = quiet.control("run", gpus=["0"]).json()
    assert (status["reason"], status["action"]) == ("hung", "reboot")
    for line in status["message"], check(quiet)[1]:
        assert line.endswith(
            "1 hung, 1 crashed, 1 missing, 1 hardware_error; strongest action: reboot")


def test_the_nodes_own_findings_and_differing_actions_are_counted(quiet):
    probe(quiet.start(), small_gpu(telemetry={"ecc_uncorrected": 1}), small_gpu())
    quiet.settings["gpus.expected"] = 3
    quiet.reload()
    assert check(quiet, "--gpu", 0)[1].endswith("memory error")
    for line in quiet.status()["message"], check(quiet)[1]:
        assert line.endswith("error; in all 1 missing, 1 hardware_error; strongest action: reboot")
    assert "The node is still failed: found 2 of the 3" in quiet.cli("clear", "--gpu", 1).stdout

    del quiet.settings["gpus.expected"]
    quiet.reload()
    probe(quiet, small_gpu(), small_gpu(telemetry={"remap_failed": 1}))
    for line in quiet.status()["message"], check(quiet)[1]:
        assert line.endswith("in all 2 hardware_error; strongest action: replace")


def test_a_site_can_fail_on_one_kind_and_ignore_another(quiet):
    quiet.settings.update({"health.fail_on": "Throttled", "health.ignore": "pcie-narrow, hot"})
    narrow = {"pcie_width": 8, "pcie_max_width": 16}
    quiet.start().wait_for_state("healthy")
    probe(quiet, small_gpu(telemetry=narrow))
    wait_for(lambda: kinds(quiet.gpu()), "the second reading")
    gpu = quiet.gpu()
    assert (gpu["state"], kinds(gpu)) == ("healthy", ["pcie_narrow"])
    assert "pcie_narrow" in quiet.cli("status").stdout

    assert probe(quiet, small_gpu(telemetry={**narrow, "throttled": 1}))["state"] == "failed"
    del quiet.settings["health.fail_on"]
    assert probe(quiet.restart(), small_gpu(telemetry={"throttled": 0}))["state"] == "failed"
    quiet.control("clear", all=True)
    assert quiet.wait_for_state("healthy", gpu=0)["round"]["level"] == "full"


@pytest.mark.parametrize("overrides, cause", [
    (["health.fail_on=hot", "health.ignore=hot"], "hot is in both"),
    (["health.ignore=intermittent"], "cannot hide intermittent"),
    (["health.ignore=wrong_result"], "not a kind of finding that degrades"),
    (["health.fail_on=warm"], "hot, throttled"),
    (["gpus.ignore_processes=rdc*"], "not a program's name"),
    (["gpus.ignore_processes=" + "a," * 17], "at most 16"),
])
def test_bad_rules_are_refused(node, overrides, cause):
    assert cause in node.refusal(*overrides)


@pytest.mark.parametrize("key", ["probes.full_interval", "probes.max_age"])
def test_a_capital_m_that_may_mean_months_gets_a_warning(quiet, key):
    quiet.settings.update({key: "1M", "daemon.history": "30d", "probes.timeout": "2M"})
    problem, = quiet.start().status()["problems"]
    assert key in problem and "minutes or months?" in problem
    quiet.settings[key] = "1m"
    quiet.reload()
    assert quiet.status()["problems"] == []


def test_the_node_has_findings_of_its_own(quiet):
    quiet.settings["gpus.expected"] = 2
    probe(quiet.start(), small_gpu(), sxid=20034)
    assert kinds(quiet.status()) == ["missing", "fatal_event"]
    assert 'gpuvet_node_finding{kind="fatal_event"} 1' in quiet.get("/metrics").text
    probe(quiet, small_gpu(), small_gpu())
    assert (kinds(quiet.status()), quiet.gpu(1)["round"]["level"]) == (["fatal_event"], "full")
    quiet.control("pause")
    assert all(gpu["owes_round"] for gpu in quiet.control("clear", all=True).json()["gpus"])
    quiet.control("resume")
    quiet.wait_for_state("healthy")


def test_a_launch_that_runs_nothing_points_to_the_software(quiet):
    quiet.write(small_gpu("drop_launch"))
    assert json.loads(quiet.cli("run", "--json").stdout)["action"] == "check_software"
    assert "vendor" not in quiet.cli("run").stdout


def test_ignored_processes_reach_the_inspector(quiet):
    asked = quiet.folder / "asked"
    quiet.replace_program("gpuvet-inspector", f'echo "$1" > {asked}; exec "$REAL" "$1"')
    quiet.settings["gpus.ignore_processes"] = "rdcd, /usr/bin/dcgm-exporter"
    assert quiet.cli("list").returncode == 0
    assert json.loads(asked.read_text())["ignored_processes"] == [
        {"name": "rdcd"}, {"name": "dcgm-exporter"}]


@pytest.mark.parametrize("rate, neighbour, lanes, slow", [
    ("memory", {"card": 0}, 16, True), ("memory", {"card": 0, "busy": True}, 16, False),
    ("memory", {"busy": True}, 8, True), ("to_host", {}, 16, True),
    ("to_host", {"busy": True}, 16, False), ("to_host", {}, 8, False),
])
def test_a_low_bandwidth_is_not_slow_if_a_job_or_the_slot_explains_it(quiet, rate, neighbour, lanes,
                                                                      slow):
    quiet.only_probes("transfer" if rate == "to_host" else "memory")
    quiet.replace_program("gpuvet-worker-sim", f"""
        case $1 in *'"id":"{gpu_id(0)}"'*)
            "$REAL" "$@" | sed -uE 's/("{rate}"[^}}]*"per_second":)[^,}}]*/\\11e3/'; exit;;
        esac
        exec "$REAL" "$@" """)
    quiet.write(small_gpu(telemetry={"pcie_max_width": lanes}), small_gpu(**neighbour),
                *[small_gpu(telemetry={"pcie_max_width": 16})] * 2)
    quiet.start()
    for _ in range(4):
        quiet.control("run")
    assert kinds(quiet.gpu()) == ["slow"] * slow
