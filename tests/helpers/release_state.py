"""Has a release's own daemon store failures, retests and holds, as a sample for later releases.

    cd tests && GPUVET_BUILD=ITS_BUILD python3 -m helpers.release_state samples/state-VERSION

The folder gets the verdicts and the history, and in `said.json` what that daemon served of them.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from helpers.harness import Node, small_gpu, wait_for

GPUS = 6


def boot(node, number):
    """Starts the daemon in a namespace in which the boot has that id."""
    file = node.folder / "boot_id"
    file.write_text(f"{number:08}-0000-4000-8000-000000000000\n")
    node.launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                     f'mount --bind {file} /proc/sys/kernel/random/boot_id && exec "$@"', "sh"]
    node.start()


def live_through_troubles(node):
    gpus = [small_gpu() for _ in range(GPUS)]
    node.write(*gpus)
    boot(node, 1)
    node.wait_for_state("healthy")
    node.control("hold", gpus=["0"], owner="ended by a reboot")
    node.stop()
    boot(node, 2)
    node.wait_for_state("healthy")

    node.control("hold", gpus=["0"], owner="next job")
    gpus[:4] = (small_gpu("drop_launch"), small_gpu("drop_launch"), small_gpu("crash"),
                small_gpu(telemetry={"ecc_uncorrected": 2}))
    node.write(*gpus)
    node.control("release", owner="next job")
    node.control("run")
    wait_for(lambda: [gpu["state"] for gpu in node.status()["gpus"]].count("failed") == 4)
    node.control("fail", gpus=["4"], reason="NaNs")  # which the first release refuses
    node.control("hold", gpus=["1", "5"], owner="running job")
    node.control("clear", gpus=["1"])  # its retest waits for the job
    node.control("run")


def main():
    sample = Path(sys.argv[1])
    sample.mkdir()
    with tempfile.TemporaryDirectory(prefix="gpuvet-") as folder:
        node = Node(folder)
        node.settings["probes.interval"] = "1d"
        live_through_troubles(node)
        keys = "id", "uuid", "state", "reason", "holds", "strikes", "owes_round", "evidence"
        said = {"gpus": [{key: gpu[key] for key in keys if key in gpu}
                         for gpu in node.status()["gpus"]],
                "history": node.get("/api/v1/history?limit=1000").json()}
        node.stop()
        (sample / "said.json").write_text(json.dumps(said) + "\n")
        (sample / "verdicts").write_bytes(
            b"\n".join((node.state_dir / "verdicts.0").read_bytes().split(b"\n")[:2]) + b"\n")
        shutil.copy(node.state_dir / "history.db", sample)


if __name__ == "__main__":
    main()
