"""The first real GPU of this machine, with gpuvet, its worker or the benchmark's peer on it."""

import contextlib
import json
import os
import subprocess

from helpers.harness import BUILD, GPUVET, TIMEOUT, WORKERS, all_probes


def gpuvet(*arguments):
    """The document that a command prints, whatever its verdict."""
    command = [GPUVET, *map(str, arguments), "--json", "--config", os.devnull]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, timeout=TIMEOUT).stdout)


class Job:
    def __init__(self, process):
        self.process = process

    def ask(self, line=""):
        """The kernels that it has run, and its age in seconds."""
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()
        return [float(number) for number in self.process.stdout.readline().split()]


class RealGpu:
    def __init__(self):
        gpus = gpuvet("list")["gpus"]
        assert gpus, "there is no GPU here"
        self.listing = gpus[0]
        self.id, self.platform = self.listing["id"], self.listing["platform"]
        self.worker = WORKERS / f"gpuvet-worker-{self.platform}"
        self.identity = self.inspect()["identity"]
        variable = {"amd": "ROCR_VISIBLE_DEVICES", "nvidia": "CUDA_VISIBLE_DEVICES"}[self.platform]
        self.environment = {
            **{name: text for name, text in os.environ.items() if "VISIBLE_DEVICES" not in name},
            variable: self.identity["selector"],
            "CUDA_DEVICE_MAX_CONNECTIONS": "1",
        }

    def inspect(self, **options):
        request = json.dumps({"platform": self.platform, **options})
        lines = subprocess.check_output([WORKERS / "gpuvet-inspector", request]).splitlines()
        gpus = [message["gpu"] for message in map(json.loads, lines) if "gpu" in message]
        return next(gpu for gpu in gpus if gpu["identity"]["id"] == self.id)

    def run(self, *arguments):
        """This GPU's part of `gpuvet run`."""
        return gpuvet("run", "--gpu", self.id, *arguments)["gpus"][0]

    def worker_command(self, seed, *names, **request):
        """The worker by itself, for the named probes or all."""
        known = all_probes()
        probes = sum(1 << known.index(name) for name in names or known)
        return [self.worker, json.dumps({"gpu": self.identity, "level": "quick", "seed": seed,
                                         "probes": probes, **request})]

    def peer_command(self, *arguments):
        return [BUILD / f"bench/gpuvet-peer-{self.platform}", *map(str, arguments)]

    def peer(self, *arguments):
        return float(subprocess.check_output(self.peer_command(*arguments), env=self.environment))

    @contextlib.contextmanager
    def job(self):
        """A job that saturates the GPU, already running."""
        with subprocess.Popen(self.peer_command("job"), env=self.environment, text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            job = Job(process)
            job.ask()
            yield job
