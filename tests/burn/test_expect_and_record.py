"""`--expect` holds a node to a good one's burn, and `--record` hands failures to the daemon."""

import json
import re

import pytest

from helpers.burns import bad_links, burn, burning, outcome, verdicts
from helpers.harness import gpu_id, kinds, small_gpu

LINKED = {"telemetry": {"links_up": 18, "power_limit_watts": 700}}


@pytest.fixture
def good(node):
    """The record of a node of three."""
    node.only_probes("arithmetic", "memory")
    node.write(*[small_gpu(**LINKED)] * 3)
    record = node.folder / "good.json"
    record.write_text(node.cli("burn", "--json", "--for", "1ms").stdout)
    return record


def edit(record, change):
    status = json.loads(record.read_text())
    change(status)
    record.write_text(json.dumps(status))


def test_a_node_like_the_good_one_passes_also_at_other_addresses_or_in_part(node, good):
    assert burn(node, "--expect", good, "--gpu", "0,2")[0] == 0
    good.write_text("\ufeff" + good.read_text().replace("0000:", "0007:").replace("\n", "\r\n"))
    assert burn(node, "--expect", good)[0] == 0


def test_gpus_that_are_all_equally_slow_are_degraded(node, good):
    good.write_text(json.dumps(json.loads(good.read_text(), parse_int=float), sort_keys=True))
    node.write(*[small_gpu({"kind": "slow_gpu", "factor": 1.3}, **LINKED)] * 3)
    assert burn(node)[0] == 0
    code, status = burn(node, "--expect", good)
    assert (code, verdicts(status)) == (1, dict.fromkeys(range(3), "slow"))


def test_rates_are_held_to_the_record_whatever_the_power_limit(node, good):
    def quicken(status):
        for gpu in status["gpus"]:
            gpu["burn"]["rates"]["memory"] *= 1.3

    edit(good, quicken)
    node.write(small_gpu(**LINKED), small_gpu(**LINKED),
               small_gpu(telemetry={"links_up": 18, "power_limit_watts": 500}))
    status = burn(node, "--expect", good)[1]
    assert verdicts(status) == dict.fromkeys(range(3), "slow")
    assert "memory rate" in status["gpus"][0]["message"]
    assert ["another power limit" in gpu["message"] for gpu in status["gpus"]] == [
        False, False, True]


def test_each_difference_from_the_record_is_named_and_changes_no_verdict(node, good):
    assert burn(node, "--expect", good)[1]["differences"] == []

    def change(status):
        status["gpus"][0]["burn"]["rates"]["of_a_later_release"] = 5
        for gpu in status["gpus"]:
            gpu["telemetry"].update(pcie_max_width=16, pcie_width=16)

    edit(good, change)
    good.write_text(good.read_text().replace("0000:", "0007:"))
    wide = {"links_up": 18, "power_limit_watts": 350, "pcie_max_width": 16, "pcie_width": 16}
    node.write(small_gpu(telemetry=wide), small_gpu(telemetry=wide),
               small_gpu(telemetry={**wide, "pcie_max_width": 8, "pcie_width": 8}), driver="sim-2")
    code, status = burn(node, "--expect", good)
    everywhere = [gpu_id(each) for each in range(3)]
    assert (code, {each["what"]: each["gpus"] for each in status["differences"]}) == (0, {
        "power_limit_watts": everywhere, "driver": everywhere, "id": everywhere,
        "pcie_max_width": [gpu_id(2)]})
    shown = " ".join(node.cli("burn", "--for", "1ms", "--expect", good).stdout.split())
    for words in ("350 W here, and 700 W in the record.", "sim-2 here, and sim-1",
                  f"8 lanes here, and 16 lanes in the record, for {gpu_id(2)}",
                  "the record lacks: of_a_later_release"):
        assert words in shown


def test_a_gpu_with_no_peer_at_its_power_limit_is_said_not_to_be_compared(node):
    node.only_probes("arithmetic", "memory")
    node.write(small_gpu(**LINKED), small_gpu(**LINKED),
               small_gpu(telemetry={"power_limit_watts": 350}))
    code, status = burn(node)
    assert (code, [remark["gpus"] for remark in status["not_compared"]]) == (0, [[gpu_id(2)]])


def test_a_clock_that_stays_low_under_load_is_slow_unless_the_power_cap_explains_it(node):
    node.only_probes("arithmetic", "memory")
    node.write(*[small_gpu(telemetry={"clock_hertz": hertz, "power_watts": watts,
                                      "power_limit_watts": 750})
                 for hertz, watts in ((59e6, 157), (350e6, 745), (1900e6, 157))])
    code, status = burn(node, length="3s")
    assert (code, verdicts(status)) == (1, {0: "slow"})
    assert "59 MHz under load, though it drew at most 157 of 750 W" in status["message"]


def test_links_that_are_all_equally_slow_are_degraded(node, good):
    node.write(*[small_gpu("link_slow", **LINKED)] * 3)
    code, status = burn(node, "--expect", good)
    assert (code, list(bad_links(status).values())) == (1, ["slow"] * 6)


@pytest.mark.parametrize("last, words", [
    (small_gpu(absent=True), "found 2 of the 3 GPUs"),
    (small_gpu(peer_access=False, **LINKED), f"lacks the link from {gpu_id(0)} to {gpu_id(2)}"),
    (small_gpu(telemetry={"links_up": 17}), f"{gpu_id(2)} has 17 links up"),
])
def test_a_node_that_lacks_a_gpu_or_a_link_is_failed(node, good, last, words):
    node.write(small_gpu(**LINKED), small_gpu(**LINKED), last)
    code, status = burn(node, "--expect", good)
    assert (code, kinds(status), verdicts(status)) == (2, ["missing"], {})
    assert words in status["message"]


def test_a_count_of_links_that_cannot_be_read_is_not_zero(node, good):
    node.write(*[small_gpu(telemetry={"power_limit_watts": 700})] * 3)
    assert burn(node, "--expect", good)[0] == 0


def test_a_missing_gpu_is_reported_after_ctrl_c_too(node, good):
    node.write(small_gpu(**LINKED))
    with burning(node, "--json", "--expect", good) as process:
        process.terminate()
        code, status = outcome(process)
    assert (code, kinds(status)) == (2, ["missing"])


def test_an_invalid_baseline_is_refused_before_the_burn_starts(node, good):
    text = good.read_text()
    files = [
        ("", "is not a burn's record"),
        (text[:len(text) // 2], "is not a burn's record: line"),
        (text + text, "is not a burn's record: a second document"),
        ("[]", "is not a burn's record"),
        (node.cli("run", "--json").stdout, "is not a burn's record"),
        (text.replace('"healthy"', '"unknown"'), "did not pass"),
        (text.replace('"burn"', '"other"'), "no whole burn"),
        (text.replace('"complete": true', '"complete": false', 1), "no whole burn"),
        (re.sub(r'"cycles": (\d+)', r'"cycles": "\1"', text), "wrong type in its GPU number 1"),
        (text.replace('"from"', '"other"'), "damaged at its link number 1"),
        (text.replace("Simulated GPU", "Older GPU"), "another model: it has Older GPU"),
        (text.replace('"units": 1,', '"units": 8,'), "another model"),
    ]
    node.replace_program("gpuvet-worker-sim", f"touch {node.folder}/worked")
    for content, words in files:
        good.write_text(content)
        done = node.cli("burn", "--expect", good)
        assert (done.returncode, done.stdout) == (64, "") and words in done.stderr, done.stderr
    for path, words in ((node.folder / "none", "No such file"), (node.folder, "Is a directory"),
                        ("/dev/zero", "larger than any burn's record")):
        done = node.cli("burn", "--expect", path)
        assert done.returncode == 64 and words in done.stderr
    assert not (node.folder / "worked").exists()


def test_options_that_make_no_sense_are_refused(node):
    for arguments in ("--for", "31d"), ("--for", "0"), ("--plant", "--record"), ("--gpu", "9"):
        assert node.cli("burn", *arguments).returncode == 64


@pytest.mark.parametrize("command, fault", [
    (["burn", "--for", "1ms"], {"kind": "memory_bit", "offset": 15 << 20}),
    (["run", "--level", "full"], {"kind": "memory_bit", "offset": 12 << 20}),
])
def test_record_hands_the_failure_and_its_evidence_to_the_daemon(node, command, fault):
    node.only_probes("memory")
    node.write(small_gpu(), small_gpu(fault))
    unheard = node.cli(*command, "--record")
    assert unheard.returncode == 2 and f"{gpu_id(1)} is not recorded" in unheard.stderr

    node.start().wait_for_state("healthy")
    assert node.cli(*command).returncode == 2 and node.status()["state"] == "healthy"
    done = node.cli(*command, "--record", "--json")
    assert (done.returncode, done.stderr) == (2, "")
    node.restart()
    assert verdicts(node.wait_for_state("failed")).get(1) == "wrong_result"
    assert node.gpu(1)["evidence"] == json.loads(done.stdout)["gpus"][1]["evidence"]
    assert kinds(node.gpu(0)) == []

    node.write(small_gpu(), small_gpu())
    node.cli("clear", "--gpu", "1")
    if command[0] == "burn":
        assert node.cli(*command, "--record").returncode == 0
    node.wait_for_state("healthy")


def test_record_fails_no_other_card_and_takes_only_a_probes_failure(fast_node):
    fast_node.start().wait_for_state("healthy")
    finding = {"kind": "wrong_result", "message": "wrong", "evidence": {}}
    for body, status in [
        ({"gpus": ["0"], "finding": finding, "uuid": "another"}, 404),
        ({"gpus": ["7"], "finding": finding}, 404),
        ({"finding": finding}, 400),
        ({"gpus": ["0"]}, 400),
        ({"gpus": ["0"], "finding": {**finding, "kind": "slow"}}, 400),
        ({"gpus": ["0"], "finding": {**finding, "evidence": {"seed": 2 ** 60}}}, 400),
        ({"gpus": ["0"], "finding": finding, "units": -1}, 400),
    ]:
        assert fast_node.control("record", **body).status == status, body
    assert fast_node.status()["state"] == "healthy"
