"""`gpuvet fleet` on 1,000 nodes of eight GPUs, a tenth of them silent, beside curl's fetching."""

import json
import os
import subprocess
import tempfile
import time

from helpers.fake_daemon import reply
from helpers.fleets import serving
from helpers.harness import GPUVET, Node, small_gpu

NODES, TIMEOUT = 1000, 10


def real_status():
    """A simulated node's, with each GPU's round as long as that of one with 132 units."""
    with tempfile.TemporaryDirectory() as folder:
        node = Node(folder)
        node.write(*(small_gpu() for _ in range(8)))
        status = json.loads(node.cli("run", "--json").stdout)
    for gpu in status["gpus"]:
        gpu["round"]["units"] *= 132
    # The stand-in answers once on each connection, so curl must not use one again.
    return reply(json.dumps(status, separators=(",", ":")).encode()).replace(
        b"\r\n", b"\r\nConnection: close\r\n", 1)


def measure(name, *command):
    """GNU time starts it, since a child of this process would begin with this one's peak."""
    began = time.monotonic()
    done = subprocess.run(["time", "--quiet", "--format", "%M %U %S", *command],
                          capture_output=True, check=False)
    peak, user, system = map(float, done.stderr.split()[-3:])
    print(f"{name:<34}{time.monotonic() - began:6.2f} s{user + system:7.2f} s of CPU"
          f"{peak / 1024:7.1f} MiB")
    return done.stdout


def main():
    status = real_status()
    print(f"{NODES} sources of {len(status) >> 10} KiB, with a timeout of {TIMEOUT} s")
    with serving(lambda name: [] if "silent" in name else [status]) as url:
        for name, silent in ("all answer", 0), ("a tenth are silent", NODES // 10):
            sources = [f"{url}/{'silent' * (n < silent)}{n}" for n in range(NODES)]
            measure(f"curl, {name}", "curl", "--silent", "--parallel", "--parallel-immediate",
                    "--parallel-max", "300", "--noproxy", "*", "--max-time", str(TIMEOUT), *sources)
            answer = json.loads(measure(
                f"gpuvet fleet, {name}", GPUVET, "fleet", "--json", "--config", os.devnull,
                "--timeout", str(TIMEOUT), *sources))
            assert (len(answer["nodes"]), len(answer["unreachable"])) == (NODES - silent, silent)


if __name__ == "__main__":
    main()
