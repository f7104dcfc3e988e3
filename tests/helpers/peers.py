"""Other projects' programs, run beside ours on loopback."""

import contextlib
import http.client
import shlex
import socket
import subprocess
from urllib.parse import quote

from helpers.harness import TIMEOUT, exchange


def write_script(path, text):
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)


def write_client(node):
    """Leaves in the node's folder a `gpuvet` that talks to that node, for a hook's PATH."""
    write_script(node.folder / "gpuvet", f'exec {shlex.quote(str(node.programs / "gpuvet"))} "$@" '
                                         f"{shlex.join(node.arguments())}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def running(*command, **options):
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait(TIMEOUT)


@contextlib.contextmanager
def prometheus(config):
    """Gives a function that answers a query, with no series until Prometheus is ready."""
    address = f"127.0.0.1:{free_port()}"

    def query(expression):
        connection = http.client.HTTPConnection(address, timeout=TIMEOUT)
        try:
            reply = exchange(connection, "GET", f"/api/v1/query?query={quote(expression)}")
        except ConnectionRefusedError:
            return []
        assert reply.status in (200, 503), f"{expression}: {reply.text}"
        return reply.json()["data"]["result"] if reply.status == 200 else []

    with running("prometheus", f"--config.file={config}", f"--web.listen-address={address}",
                 f"--storage.tsdb.path={config.parent}/tsdb"):
        yield query
