"""`gpuvet burn` on a simulated node."""

import contextlib
import json
import subprocess

from helpers.harness import TIMEOUT, gpu_id, run, wait_for

# Enough for every phase, and for cycles, at a fifth of the cost of all probes.
FEW_PROBES = "launch", "arithmetic", "memory", "arithmetic_volume", "matrix_volume"


def burn(node, *arguments, length="1ms"):
    """The exit status and the document. However short it is, a burn has each kind of work."""
    done = node.cli("burn", "--json", "--for", length, *arguments)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def verdicts(status):
    """The reason of each GPU that is not healthy, by its position."""
    return {int(gpu["id"][5:7], 16) - 1: gpu["reason"]
            for gpu in status["gpus"] if gpu["state"] != "healthy"}


def bad_links(status):
    position = {gpu_id(each): each for each in range(128)}
    return {(position[link["from"]], position[link["to"]]): link["result"]
            for link in status["links"] if link["result"] != "pass"}


def workers_of(process):
    found = run("pgrep", "--parent", str(process.pid), "gpuvet-worker", check=False)
    return [int(pid) for pid in found.stdout.split()]


@contextlib.contextmanager
def burning(node, *arguments, length="10min", workers=1, **options):
    """A burn that is under way."""
    command = [node.programs / "gpuvet", "burn", "--for", length, *arguments, *node.arguments()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            wait_for(lambda: len(workers_of(process)) >= workers, f"{workers} workers at once")
            yield process
        finally:
            process.kill()


def outcome(process):
    output = process.communicate(timeout=5 * TIMEOUT)[0]
    return process.returncode, json.loads(output)
