"""Workers that hang, crash, lie, fail to load or cannot be killed."""

import contextlib
import ctypes
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from helpers.harness import (
    TIMEOUT, STARTED, WORKERS, gpu_id, is_running, process_status, small_gpu, wait_for,
)

WORKER = "gpuvet-worker-sim"
PTRACE_SEIZE = 0x4206
WAIT_FOR_ANY_KIND = 0x40000000


def run(node):
    result = node.cli("run", "--json")
    return result.returncode, json.loads(result.stdout)


def edited(expression):
    return f"\"$REAL\" \"$1\" | sed -E '{expression}'"


@contextlib.contextmanager
def traced(pid):
    """While a tracer holds a process, its parent cannot reap it."""
    if ctypes.CDLL(None).ptrace(PTRACE_SEIZE, pid, None, None) != 0:
        pytest.skip("tracing is not permitted here")
    try:
        yield
    finally:
        os.kill(pid, signal.SIGKILL)
        while os.WIFSTOPPED(os.waitpid(pid, WAIT_FOR_ANY_KIND)[1]):
            pass


@pytest.mark.parametrize("fault, reason", [("hang", "hung"), ("crash", "crashed")])
def test_a_gpu_that_hangs_or_crashes_twice_fails(fast_node, fault, reason):
    fast_node.write(small_gpu(fault))
    if fault == "hang":
        fast_node.settings["probes.timeout"] = "200ms"
    code, status = run(fast_node)
    gpu = status["gpus"][0]
    assert (code, gpu["reason"], gpu["strikes"]) == (2, reason, 2)
    assert gpu["evidence"]["probe"] == "launch"
    assert gpu["round"]["probes"][0]["result"] == gpu["round"]["outcome"] != "pass"


NO_REPLIES = {
    "empty": "true",
    "garbage": "echo 'not JSON'",
    "binary": "head -c 5000 /dev/urandom",
    "an endless line": "cat /dev/zero",
}
BROKEN_REPLIES = {
    "no end": edited("$d"),
    "cut in its last line": '"$REAL" "$1" | head -c -2',
    "only an end": edited("$!d"),
    "more after the end": edited("$p"),
    "no start": edited('/^."(device|driver)"/d'),
}
INCONSISTENT_REPLIES = {
    "a probe left out": edited('/^."probe"/d'),
    "a probe twice": edited('/^."probe"/p'),
    "another probe": edited('s/"launch"/"shuffle"/'),
    "a pass of no cases": edited('s/"cases":[0-9]+/"cases":0/'),
    "a pass with wrong units": edited('s/"units_wrong":[0-9a-z]+/"units_wrong":1/'),
    "a wrong unit and no failure": edited('s/"wrong":false/"wrong":true/'),
}
BAD_REPLIES = {**{case: f"{STARTED}; {script}" for case, script in NO_REPLIES.items()},
               **BROKEN_REPLIES, **INCONSISTENT_REPLIES}


@pytest.mark.parametrize("case", BAD_REPLIES)
def test_a_workers_bad_reply_is_a_crash(fast_node, case):
    fast_node.replace_program(WORKER, BAD_REPLIES[case])
    code, status = run(fast_node)
    assert (code, status["reason"]) == (2, "crashed")


@pytest.mark.parametrize("script", [*NO_REPLIES.values(), "kill -SEGV $$", "kill -BUS $$"])
def test_a_program_that_never_starts_as_a_worker_is_the_hosts_fault(fast_node, script):
    fast_node.replace_program(WORKER, script)
    code, status = run(fast_node)
    assert (code, status["reason"], status["gpus"][0]["strikes"]) == (3, "unsupported", 0)


@pytest.mark.parametrize("mebibytes", [20, 40, 60])
def test_a_worker_that_the_host_denies_memory_fails_no_gpu(fast_node, mebibytes):
    fast_node.replace_program(WORKER, f'ulimit -v {mebibytes << 10}; exec "$REAL" "$1"')
    assert run(fast_node)[1]["gpus"][0]["strikes"] == 0


@pytest.mark.parametrize("program", [WORKER, "gpuvet-inspector"])
@pytest.mark.parametrize("last_act", ["exit 1", "kill -SEGV $$", "exec sleep 600"])
def test_a_complete_reply_counts_however_its_program_exits(fast_node, program, last_act):
    fast_node.replace_program(program, f'"$REAL" "$1"; {last_act}')
    assert run(fast_node)[0] == 0


@pytest.mark.parametrize("script", [*NO_REPLIES.values(), *BROKEN_REPLIES.values(), edited("2p"),
                                    None])
def test_an_inspectors_bad_reply_is_unknown(fast_node, script):
    fast_node.replace_program("gpuvet-inspector", script)
    code, status = run(fast_node)
    assert (code, status["reason"]) == (3, "driver_unavailable")
    assert "inspector" in status["message"]


def ending(word):
    return f"""echo '{{"end": {{"ending": "{word}", "message": "the cause"}}}}'"""


@pytest.mark.parametrize("script, reason, words", [
    (edited("s/^//"), "ok", "passed"),
    ('sleep 600 & exec "$REAL" "$1"', "ok", "passed"),
    (f"{STARTED}; echo first >&2; printf 'last \\033words\\n\\n' >&2; kill -ABRT $$", "crashed",
     "SIGABRT: last  words"),
    (ending("driver_error"), "driver_error", "the cause"),
    (ending("missing"), "missing", "the cause"),
    (ending("unsupported"), "unsupported", "the cause"),
    (ending("permission_denied"), "permission_denied", "the cause"),
    (ending("out_of_memory"), "busy", "the cause"),
    (edited('s/"pass"/"unsupported"/'), "unsupported", "no enabled probe"),
    ("kill -KILL $$", "incomplete", "SIGKILL"),
    (None, "unsupported", "no sim worker"),
    ("echo 'error while loading shared libraries: libhip.so' >&2; exit 127", "unsupported",
     "libhip.so"),
])
def test_each_way_to_end_has_its_verdict(fast_node, script, reason, words):
    fast_node.replace_program(WORKER, script)
    status = run(fast_node)[1]
    assert status["reason"] == reason
    assert words in status["message"]


def test_run_repeats_a_round_to_confirm_partial_coverage(fast_node):
    fast_node.write(small_gpu("idle_unit", units=2), small_gpu())
    code, status = run(fast_node)
    assert (code, status["reason"]) == (1, "partial_coverage")
    assert [gpu["rounds_total"]["pass"] for gpu in status["gpus"]] == [3, 1]


def test_run_repeats_a_round_to_confirm_a_slow_unit(fast_node):
    fast_node.only_probes("arithmetic")
    fast_node.write(small_gpu({"kind": "slow_unit", "unit": 1, "factor": 2}, units=3))
    code, status = run(fast_node)
    assert (code, status["reason"]) == (1, "slow")
    assert [unit["slow"] for unit in status["gpus"][0]["round"]["units"]] == [False, True, False]


def test_a_wrong_result_shows_before_its_round_ends_and_outlasts_a_hold(fast_node):
    fast_node.write(small_gpu("drop_launch"))
    fast_node.replace_program(WORKER, edited("$d") + "; exec sleep 600")
    fast_node.settings["probes.interval"] = "1h"
    fast_node.start().wait_for_state("unknown", "unconfirmed")
    gpu = fast_node.control("hold", owner="job").json()["gpus"][0]
    assert (gpu["reason"], gpu["round"]["outcome"]) == ("intermittent", "fail")


def test_run_inspects_once_and_stores_nothing(fast_node):
    runs = fast_node.folder / "runs"
    fast_node.replace_program("gpuvet-inspector", f'echo >> {runs}; exec "$REAL" "$1"')
    assert run(fast_node)[0] == 0
    assert runs.read_text() == "\n"
    assert not fast_node.state_dir.exists()


def test_an_interrupted_run_ends_its_workers_and_gives_no_verdict(fast_node):
    fast_node.write(small_gpu("hang"))
    fast_node.settings["probes.timeout"] = "1h"
    fast_node.process = subprocess.Popen(
        [fast_node.programs / "gpuvet", "run", *fast_node.arguments()])
    worker = wait_for(lambda: fast_node.workers(WORKER))[0]
    assert fast_node.stop(signal.SIGINT) not in (0, 1, 2)
    assert not is_running(worker)


@pytest.mark.parametrize("obeys", [True, False])
def test_sigterm_and_a_grace_come_before_sigkill(fast_node, obeys):
    diary = fast_node.folder / "diary"
    fast_node.replace_program(WORKER, f"""
        trap 'echo asked >> {diary}; {"exit" if obeys else ""}' TERM
        echo $$ > {diary}
        while true; do sleep 600 & wait; done""")
    fast_node.start()
    worker = int(wait_for(lambda: diary.exists() and diary.read_text()))
    assert fast_node.control("pause").status == 200
    assert diary.read_text().split()[1:] == ["asked"]
    assert not is_running(worker)


def test_a_worker_has_no_cores_no_blocked_signals_and_none_of_our_files(fast_node):
    fast_node.replace_program(WORKER, "exec sleep 600")
    fast_node.start()
    worker = wait_for(lambda: fast_node.workers("sleep"))[0]
    status = process_status(worker)
    assert int(status["SigBlk"], 16) == 0
    assert int(status["SigIgn"], 16) & 0x7FFFFFFF == 0
    assert re.search(r"core file size +0 +0", Path(f"/proc/{worker}/limits").read_text())
    wait_for(lambda: sorted(os.listdir(f"/proc/{worker}/fd")) == ["0", "1", "2"])


def test_at_most_eight_workers_run_at_once(fast_node):
    fast_node.write(*[small_gpu()] * 12)
    fast_node.replace_program(WORKER, "exec sleep 600")
    fast_node.start()
    wait_for(lambda: len(fast_node.workers("sleep")) >= 8)
    fast_node.status()
    assert len(fast_node.workers()) == 8


def test_neighbours_keep_their_schedule_beside_a_hung_gpu(fast_node):
    fast_node.write(small_gpu("hang"), small_gpu())
    fast_node.settings["probes.timeout"] = "1h"
    fast_node.start().wait_for_rounds(5, gpu=1)
    assert fast_node.gpu(0)["reason"] == "starting"
    assert len(fast_node.workers(gpu_id(0))) == 1


def test_a_frozen_daemon_does_not_blame_its_frozen_worker(fast_node):
    gate = fast_node.folder / "gate"
    os.mkfifo(gate)
    fast_node.replace_program(WORKER, f'{STARTED}; cat {gate}; "$REAL" "$1" | sed 1d')
    fast_node.settings.update({"probes.start_timeout": "4s", "probes.interval": "1h"})
    fast_node.start()
    with gate.open("w"):
        fast_node.process.send_signal(signal.SIGSTOP)
        with pytest.raises(subprocess.TimeoutExpired):
            fast_node.process.wait(4.3)
        fast_node.process.send_signal(signal.SIGCONT)
        fast_node.status()
    assert wait_for(lambda: fast_node.gpu()["round"])["outcome"] == "pass"


def test_no_second_worker_starts_beside_a_stuck_one_even_after_a_restart(fast_node):
    fast_node.write(small_gpu("hang"), small_gpu())
    fast_node.settings["probes.timeout"] = "3s"
    fast_node.start()
    worker = wait_for(lambda: fast_node.workers(gpu_id(0)))[0]
    with traced(worker):
        wait_for(lambda: "cannot be killed" in fast_node.gpu(0)["message"], "the worker to stick")
        fast_node.write(small_gpu(), small_gpu())
        assert fast_node.cli("check", "--timeout", 60).returncode == 2
        fast_node.restart().control("clear", all=True)
        fast_node.wait_for_rounds(3, gpu=1)
        gpu = fast_node.gpu(0)
        assert (gpu["reason"], gpu["action"]) == ("hung", "reboot")
        assert fast_node.workers(gpu_id(0)) == [] and gpu["rounds_total"]["pass"] == 0

        refused = fast_node.control("hold", owner="job")
        assert refused.status == 409
        assert f"{gpu_id(0)}, process {worker}" in refused.json()["error"]
        fast_node.control("release", owner="job")
    fast_node.wait_for_state("healthy")


def test_a_killed_daemon_takes_its_workers_along(fast_node):
    fast_node.replace_program(WORKER, "trap '' TERM; exec sleep 600")
    fast_node.start()
    worker = wait_for(lambda: fast_node.workers("^sleep"))[0]
    fast_node.stop(signal.SIGKILL)
    wait_for(lambda: not is_running(worker), "the worker to end", TIMEOUT)


@pytest.mark.parametrize("size", [0, 100, 64 << 10])
def test_a_truncated_worker_program_fails_no_gpu(fast_node, size):
    fast_node.replace_program(WORKER, None)
    worker = fast_node.folder / "libexec/gpuvet" / WORKER
    worker.write_bytes((WORKERS / WORKER).read_bytes()[:size])
    worker.chmod(0o755)
    fast_node.start().wait_for_rounds(3, outcome="skipped")
    assert [fast_node.gpu()[key] for key in ("state", "strikes")] == ["unknown", 0]
    fast_node.replace_program(WORKER, 'exec "$REAL" "$1"')
    fast_node.wait_for_state("healthy")


def test_a_worker_that_someone_has_suspended_is_no_strike(fast_node):
    fast_node.replace_program(WORKER, f"""{STARTED}; echo '{{"device": {{"units": 1}}}}'
        echo '{{"step": {{"probe": "launch", "waiting": true}}}}'; kill -STOP $$""")
    fast_node.settings["probes.timeout"] = "500ms"
    code, status = run(fast_node)
    assert (code, status["reason"], status["gpus"][0]["strikes"]) == (3, "incomplete", 0)


def test_a_probe_that_the_runtime_refuses_does_not_fail_the_round(fast_node):
    fast_node.only_probes("launch", "cooperative_launch")
    fast_node.write(small_gpu(cooperative=False))
    code, status = run(fast_node)
    assert code == 0
    assert [probe["result"] for probe in status["gpus"][0]["round"]["probes"]] == [
        "pass", "unsupported"]


@pytest.mark.parametrize("change", ['s/"protocol":[0-9]+/"protocol":1/', 's/,"protocol":[0-9]+//'],
                         ids=["a later one", "the first"])
def test_a_worker_of_another_release_fails_no_gpu(fast_node, change):
    fast_node.replace_program(WORKER, f"""exec "$REAL" "$(echo "$1" | sed -E '{change}')\"""")
    code, status = run(fast_node)
    assert (code, status["reason"]) == (3, "unsupported")
    assert "restart gpuvetd" in status["message"]
