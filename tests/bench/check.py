"""Times `gpuvet check`, whole process, against a daemon with 8 simulated GPUs.

Beside it, in turns: a program that does nothing, gpuvet's own start, and curl asking the same
socket for the same document.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time

from helpers.harness import GPUVET, Node, small_gpu

TARGET_MS = 20


def milliseconds(command):
    """By the clock, and of CPU, which other work on the machine disturbs less."""
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, {}, file_actions=silence), 0)
    elapsed = time.perf_counter() - started
    assert status == 0, f"{command} ended with {status}"
    return elapsed * 1000, (usage.ru_utime + usage.ru_stime) * 1000


def compare(node, runs):
    commands = {
        "true": [shutil.which("true")],
        "gpuvet --version": [GPUVET, "--version"],
        "curl (the floor)": [shutil.which("curl"), "--fail", "--silent", "--unix-socket",
                             node.socket, "http://localhost/api/v1/verdicts"],
        "gpuvet check": [GPUVET, "check", *node.arguments()],
    }
    rows = [[milliseconds(command) for command in commands.values()] for _ in range(runs)]
    print(f"{'':18}{'median':>10}{'95th':>10}{'CPU':>10}")
    for name, samples in zip(commands, zip(*rows)):
        times, cpu = zip(*samples)
        tail = statistics.quantiles(times, n=20)[-1]
        print(f"{name:18}{statistics.median(times):7.1f} ms{tail:7.1f} ms"
              f"{statistics.median(cpu):7.1f} ms")
    size = len(node.request("GET", "/api/v1/verdicts").text)
    print(f"{runs} runs, a document of {size} bytes, load {os.getloadavg()[0]:.1f}; "
          f"the target for check is {TARGET_MS} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--units", type=int, default=132, help="of each GPU")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="gpuvet-") as folder:
        node = Node(folder)
        node.write(*[small_gpu(units=options.units)] * 8)
        node.only_probes("launch")
        node.settings["probes.timeout"] = "60s"
        try:
            node.start().wait_for_state("healthy")
            compare(node, options.runs)
        finally:
            node.stop()


if __name__ == "__main__":
    main()
