"""conf/nhc under a stand-in that evaluates as NHC does, and under NHC itself if it is on PATH."""

import random
import re

import pytest

from helpers.harness import ROOT, gpu_id, small_gpu, wait_for
from helpers.nhc import REAL, STAND_IN, Nhc
from helpers.peers import write_script
from helpers.fake_daemon import document, reply, stand_in

LEAD = "NHC: check_gpuvet_health:  "
WORKER = "gpuvet-worker-sim"

# Any of these that is run leaves a file called "ran".
SHELL = [
    "the kernel's log", "'$(touch ran)'", "';touch ran;'", '"$(touch ran)"', "`touch ran`",
    "'\ntouch ran\n'", "\\'; touch ran #", "'>ran'", "${PATH:$(touch ran)}",
]


@pytest.fixture(params=[
    pytest.param(STAND_IN, id="stand-in"),
    pytest.param(REAL, id="real", marks=pytest.mark.skipif(not REAL, reason="needs nhc on PATH")),
])
def nhc(request, node):
    node.only_probes("shuffle")
    driver = Nhc(request.param, node)
    yield driver
    assert not (driver.folder / "ran").exists()


def test_a_fault_drains_and_a_repair_resumes(nhc, node):
    assert nhc.run() == ""
    assert nhc.run("--strict").startswith(f"{LEAD}unknown: no_daemon")
    node.start().wait_for_state("healthy")
    assert nhc.run("--strict") == ""

    node.write(small_gpu("shuffle_bit"))
    node.control("run")
    assert re.match(f"{LEAD}failed: .*{gpu_id(0)} wrong_result", nhc.run())
    node.write(small_gpu())
    node.control("clear", all=True)
    node.wait_for_state("healthy")
    assert nhc.run() == ""


def test_a_check_that_cannot_run_fails(nhc, node):
    node.replace_program("gpuvet-transport.so", None)
    assert "broken_install" in nhc.run()
    assert "mistyped" in nhc.run("--mistyped")
    (nhc.folder / "gpuvet").write_text("#!/no/such/program\n")
    assert nhc.run()


def ending(word):
    return f"""echo '{{"end": {{"ending": "{word}", "message": "it\\u0027s $(touch ran)"}}}}'"""


FAILURES = [
    ("wrong_result", small_gpu("shuffle_bit"), None),
    ("hung", small_gpu("hang"), None),
    ("crashed", small_gpu("crash"), None),
    ("driver_error", small_gpu(), ending("driver_error")),
    ("missing", small_gpu(), ending("missing")),
    ("hardware_error", small_gpu(telemetry={"xid": 79}), None),
    ("reported", small_gpu(), None),
]
DOUBTS = ["verdicts_lost", "starting", "unconfirmed", "incomplete", "driver_unavailable", "stale",
          "unsupported", "permission_denied", "no_gpus"]


def test_these_are_all_the_reasons_that_can_drain():
    table = (ROOT / "docs/states.md").read_text().split("| `failed` |")[1].split("| `degraded`")[0]
    cells = [row.split("|")[-3] for row in f"|{table}".splitlines()]
    assert re.findall(r"`(\w+)`", "".join(cells)) == [case[0] for case in FAILURES] + DOUBTS


@pytest.mark.parametrize("reason, gpu, worker", FAILURES, ids=[case[0] for case in FAILURES])
def test_each_failure_drains(nhc, node, reason, gpu, worker):
    node.write(gpu)
    if worker:
        node.replace_program(WORKER, worker)
    if reason == "hung":
        node.settings["probes.timeout"] = "200ms"
    node.start()
    if reason == "reported":
        node.wait_for_state("healthy")
        assert node.cli("fail", "--gpu", 0, "--reason", " ".join(SHELL[:5])).returncode == 0
    node.wait_for_state("failed", reason)
    assert re.match(f"{LEAD}failed: .*{reason}", nhc.run())


@pytest.mark.parametrize("reason", DOUBTS)
def test_each_doubt_drains_a_strict_site(nhc, node, reason):
    status = document({"state": "unknown", "reason": reason, "message": " ".join(SHELL)})
    with stand_in(node, reply(status)):
        assert reason in nhc.run("--strict")


def test_a_drivers_message_is_never_run(nhc, node):
    node.settings["gpus.driver_grace"] = "1h"
    node.start().wait_for_state("healthy")
    for number, text in enumerate(SHELL):
        node.write(small_gpu(), driver_error=f"process {text} ended {number}")
        node.control("run")
        wait_for(lambda: f"ended {number}" in node.status()["message"], "the message")
        assert re.search(f"process .* ended {number}", nhc.run("--strict"))


def test_no_output_at_all_is_ever_run(nhc):
    chance = random.Random(15)
    pieces = [text.encode() for text in SHELL] + [bytes([byte]) for byte in range(1, 256)]
    write_script(nhc.folder / "gpuvet", "cat output; exit 1")
    for length in [*[6] * 10, 50000]:
        text = chance.choices(pieces, [30] * len(SHELL) + [1] * 255, k=length)
        (nhc.folder / "output").write_bytes(b"failed: " + b"".join(text))
        assert re.fullmatch(LEAD + r"failed: [ -~]{,1000}", reason := nhc.run())
        assert not set(reason) & set("'\"`$\\;&|<>*?")
