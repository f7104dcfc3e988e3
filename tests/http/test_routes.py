"""The daemon's routes, listeners and limits."""

import concurrent.futures
import contextlib
import http.client
import os
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from helpers.harness import GPUVETD, TIMEOUT, exchange, gpu_id, small_gpu, wait_for

COMMANDS = ["run", "hold", "release", "pause", "resume", "clear"]
NOBODY = 65534


@pytest.fixture
def node(node):
    node.only_probes("launch")
    return node


def connect(node):
    url = urlsplit(node.url)
    return socket.create_connection((url.hostname, url.port), timeout=TIMEOUT)


def is_closed(client):
    client.setblocking(False)
    try:
        return client.recv(1) == b""
    except BlockingIOError:
        return False
    except ConnectionResetError:
        return True


def test_both_listeners_give_every_reading_route(node):
    node.start().wait_for_state("healthy")
    routes = {
        "/health": ("text/plain", "healthy (ok, simulated): "),
        "/livez": ("text/plain", "ok\n"),
        "/metrics": ("text/plain; version=0.0.4", "# HELP gpuvet_build_info"),
        "/api/v1/status": ("application/json", "{"),
        "/api/v1/history": ("application/json", '{"rounds":['),
        "/": ("text/html", "<!doctype html>"),
        "/main.js": ("text/javascript", "//"),
    }
    for path, (content_type, beginning) in routes.items():
        for reply in node.get(path), node.request("GET", path), node.get(path, "HEAD"):
            assert reply.status == 200
            assert reply.headers["Content-Type"].startswith(content_type)
            assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
        assert node.get(path).text.startswith(beginning)
    assert node.get("/api/v1/status").json()["gpus"][0]["id"] == gpu_id(0)


def test_the_verdicts_are_the_status_without_its_measurements(node):
    status = node.start().wait_for_state("healthy")
    verdicts = node.get("/api/v1/verdicts").json()
    assert verdicts.keys() == status.keys() and verdicts["state"] == "healthy"
    assert status["gpus"][0].keys() - verdicts["gpus"][0].keys() == {
        "round", "full_round", "telemetry", "rounds_total", "probe_failures_total",
        "results_checked_total",
    }
    assert node.gpu()["round"]


def test_the_sockets_folders_are_made(node):
    node.socket = node.settings["daemon.socket"] = node.folder / "run/gpuvet/gpuvet.sock"
    node.start().wait_for_state("healthy")


def test_health_follows_the_verdict_and_livez_does_not(node):
    node.start().wait_for_state("healthy")
    assert node.get("/health").status == 200
    node.write(small_gpu("drop_launch"))
    assert node.control("run").json()["state"] == "failed"
    reply = node.get("/health")
    assert (reply.status, reply.text.count("\n")) == (503, 1)
    assert reply.text.startswith("failed (wrong_result")
    assert [node.get(path).status for path in ("/livez", "/metrics", "/api/v1/status")] == [200] * 3


def test_wrong_requests_say_what_is_wrong(node):
    node.start()
    for reply, status, cause in [
        (node.get("/healthz"), 404, "/health"),
        (node.get("/metrics", "POST"), 405, "GET"),
        (node.request("GET", "/api/v1/clear"), 405, "POST"),
        (node.request("POST", "/api/v1/hold", b"\xff{"), 400, "JSON"),
        (node.request("POST", "/api/v1/pause?seconds=60"), 400, "JSON body"),
        (node.control("clear"), 400, "what to clear"),
        (node.get("/api/v1/history?limit=10001"), 400, "10000"),
        (node.get("/api/v1/history?since=%ff%0a"), 400, "since"),
        (node.get("/api/v1/history?gpus=0"), 400, "gpus"),
        (node.get("/api/v1/history?gpu=,"), 400, "GPU's name"),
    ]:
        assert reply.status == status and cause in reply.json()["error"]


def test_tcp_controls_nothing(node):
    node.start()
    assert {node.get(f"/api/v1/{command}", "POST").status for command in COMMANDS} == {403}
    assert node.status()["paused"] is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_may_read_but_not_control(node):
    node.folder.chmod(0o755)
    node.start()

    def status_for_nobody(method, route):
        return subprocess.run(
            ["curl", "-q", "-s", "-o", "/dev/null", "-w", "%{http_code}", "-X", method,
             "--unix-socket", node.socket, f"http://localhost/api/v1/{route}"],
            user=NOBODY, capture_output=True, text=True, check=True,
        ).stdout

    assert status_for_nobody("GET", "status") == "200"
    assert {status_for_nobody("POST", command) for command in COMMANDS} == {"403"}
    assert node.status()["paused"] is None


def test_slow_tcp_clients_lock_nobody_out(node):
    node.start().wait_for_state("healthy")
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(connect(node)) for _ in range(300)]
        for client in crowd[-50:]:
            client.sendall(b"GET /health HTTP/1.1\r\nHost")
        assert node.control("run").status == 200
        assert node.get("/health").status == 200
        assert sum(not is_closed(client) for client in crowd) <= 128
    assert node.get("/health").status == 200


def test_many_commands_at_once_are_all_answered(node):
    node.start().wait_for_state("healthy")
    with concurrent.futures.ThreadPoolExecutor(64) as pool:
        assert set(pool.map(lambda _: node.control("run").status, range(64))) == {200}


@pytest.mark.parametrize("request_head, status", [
    (b"GET /" + b"x" * 17000, b"414"),
    (b"GET / HTTP/1.1\r\nCookie: " + b"x" * 17000, b"431"),
    (b"POST /api/v1/run HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000000\r\n\r\n", b"413"),
], ids=["path", "header", "body"])
def test_a_large_request_is_refused_before_it_ends(node, request_head, status):
    with connect(node.start()) as client:
        client.sendall(request_head)
        assert client.recv(100).split()[1] == status


def test_a_dead_daemons_socket_is_replaced(node):
    node.start().stop(signal.SIGKILL)
    assert node.socket.is_socket()
    assert node.start().request("GET", "/livez").status == 200
    assert node.stop() == 0 and not node.socket.exists()


def test_a_live_socket_or_port_is_left_alone(node):
    node.start()
    elsewhere = [f"daemon.state_dir={node.folder}/other"]
    same_port = [f"daemon.socket={node.folder}/other.sock", f"daemon.listen={node.url[7:]}"]
    for overrides, cause in (elsewhere, "another gpuvetd"), (elsewhere + same_port, "this port"):
        assert cause in node.refusal(*overrides)
    assert node.request("GET", "/livez").status == 200


def test_a_file_at_the_sockets_path_is_left_alone(node):
    node.socket.write_text("precious")
    assert "some other file" in node.refusal()
    assert node.socket.read_text() == "precious"


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


@pytest.mark.skipif(not has_ipv6(), reason="this machine has no IPv6 loopback")
def test_it_listens_on_ipv6(node):
    node.settings["daemon.listen"] = "[::1]:0"
    assert node.start().url.startswith("http://[::1]:")
    assert node.get("/livez").status == 200


# What systemd does: the sockets from descriptor 3 on, and their number in the environment.
ACTIVATE = """
import os, sys
count = int(sys.argv[1])
for i, fd in enumerate(sys.argv[2:2 + count]):
    os.dup2(int(fd), 3 + i)
os.environ.update(LISTEN_FDS=str(count), LISTEN_PID=str(os.getpid()))
os.execv(sys.argv[2 + count], sys.argv[2 + count:])
"""


@pytest.mark.parametrize("with_port", [False, True])
def test_it_takes_the_sockets_that_systemd_passes(node, with_port):
    with (socket.create_server(str(node.socket), family=socket.AF_UNIX) as local,
          socket.create_server(("127.0.0.1", 0)) as port, node.log_file.open("w") as log):
        passed = [local.fileno(), port.fileno()] if with_port else [local.fileno()]
        node.process = subprocess.Popen(
            [sys.executable, "-c", ACTIVATE, str(len(passed)), *map(str, passed), GPUVETD,
             *node.arguments()], pass_fds=passed, stderr=log)
        assert node.request("GET", "/livez").status == 200
        wait_for(lambda: "listening on http://127.0.0.1:" in node.log())
        if with_port:
            connection = http.client.HTTPConnection(*port.getsockname(), timeout=TIMEOUT)
            assert exchange(connection, "GET", "/livez").status == 200
            assert f":{port.getsockname()[1]}" in node.log()
        assert node.stop() == 0 and node.socket.is_socket()
