"""What a job tells the daemon, and that no daemon can hold it up."""

import json
import socket

import pytest

from helpers.harness import gpu_id, kinds, small_gpu, wait_for


@pytest.fixture
def listener(node):
    """A daemon that has stopped reading."""
    (node.folder / "jobs").mkdir()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as unread:
        unread.bind(str(node.folder / "jobs/gpuvet.sock"))
        unread.setblocking(False)
        yield unread


def received(listener):
    reports = []
    try:
        while True:
            reports.append(json.loads(listener.recv(4096)))
    except BlockingIOError:
        return reports


def test_the_daemon_counts_passes_and_hears_of_a_wrong_result_from_a_job_that_dies(node, job):
    node.write(small_gpu(busy=True))
    node.start().wait_for_state("untested", "busy")
    job("""
        rewire(busy=True)
        gpuvet.check(), outcome(plant=True), gpuvet.check()
    """)
    wait_for(lambda: node.gpu()["job_checks"]["total"] == 2, "both passes")
    assert node.gpu()["last_checked"] and not node.gpu()["last_pass"] and kinds(node.gpu()) == []

    error, = job("""
        rewire(busy=True, fault={"kind": "shuffle_bit", "lane": 9})
        say(outcome())
        os.kill(os.getpid(), 9)
    """, check=False)
    finding, = node.wait_for_state("degraded", "job_wrong_result", gpu=0)["findings"]
    for key in "probe", "case", "seed", "unit", "lane", "expected", "actual":
        assert finding["evidence"][key] == error["evidence"][key]


def test_a_fault_that_the_trial_finds_is_sent_at_once_and_only_once(node, listener, job):
    node.write(small_gpu({"kind": "shuffle_bit", "unit": 1}, units=2, proven=False))
    opening = "library = gpuvet._native.library(); gpu = library.gpuvet_open(0, 0, None)"
    for then in "", "; assert library.gpuvet_check(gpu, 0, 0, 0, 0, 0).contents.evidence":
        job(opening + then)
        report, = received(listener)
        assert (report["result"], report["checks"], report["evidence"]["unit"]) == ("wrong", 1, 1)


def test_a_stopped_daemon_is_sent_one_pass_and_one_wrong_result(listener, job):
    job("""
        gpuvet.check(), gpuvet.check()
        rewire(fault={"kind": "drop_launch"})
        outcome(), outcome()
    """)
    assert [(report["result"], report["checks"], report["gpu"])
            for report in received(listener)] == [("pass", 1, gpu_id(0)), ("wrong", 1, gpu_id(0))]


@pytest.mark.long
def test_a_pass_that_is_sent_long_after_it_happened_is_only_counted(node, job):
    (node.folder / "jobs").mkdir()
    report, = job("""
        import socket, time
        gpuvet.check()
        time.sleep(21)
        daemon = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        daemon.bind(os.environ["GPUVET_SOCKET"])
        gpuvet._checks.process.finish()
        say(json.loads(daemon.recv(4096, socket.MSG_DONTWAIT)))
    """)
    assert (report["result"], report["checks"]) == ("partial", 1)


FULL_QUEUE = """
        import socket
        daemon = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        daemon.bind(os.environ["GPUVET_SOCKET"])
        others = []
        while True:
            others.append(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
            try:
                others[-1].sendto(b"x", socket.MSG_DONTWAIT, daemon.getsockname())
            except BlockingIOError:
                break
"""


def test_a_wrong_result_waits_a_moment_for_room_in_a_full_queue(node, job):
    node.write(small_gpu("drop_launch"))
    (node.folder / "jobs").mkdir()
    code = FULL_QUEUE + """
        import threading
        SENDTO = {"x86_64": "44", "aarch64": "206"}

        def read_once_the_job_waits():
            while True:
                with open(f"/proc/self/task/{os.getpid()}/syscall") as call:
                    if call.read().split()[0] == SENDTO[os.uname().machine]:
                        return daemon.recv(4096)

        threading.Thread(target=read_once_the_job_waits, daemon=True).start()
        outcome()
        say([daemon.recv(4096, socket.MSG_DONTWAIT).decode() for _ in others[1:]][-1])
        os.unlink(daemon.getsockname())
    """
    assert any('"wrong"' in job(code)[0] for _ in range(3))  # a busy machine can miss the moment


def test_a_wrong_result_that_meets_a_full_queue_is_sent_later(node, job):
    node.write(small_gpu("drop_launch"))
    (node.folder / "jobs").mkdir()
    state, report = job(FULL_QUEUE + """
        say(outcome()["state"])
        assert {daemon.recv(4096) for _ in others[1:]} == {b"x"}
        outcome()
        say(json.loads(daemon.recv(4096, socket.MSG_DONTWAIT)))
    """)
    assert (state, report["result"], report["checks"]) == ("WrongResult", "wrong", 2)
