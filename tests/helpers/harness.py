"""A simulated node in a temporary folder, with the real daemon and the real command line on it."""

import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("GPUVET_BUILD", "build")
GPUVETD = BUILD / "bin/gpuvetd"
GPUVET = BUILD / "bin/gpuvet"
WORKERS = BUILD / "libexec/gpuvet"

# Only a failing test waits this long, so it allows for a loaded machine and for sanitizers.
TIMEOUT = 120

# What a script in a worker's place says, so that what it does next counts against the GPU.
STARTED = """echo '{"started": {}}'"""


def gpu_id(position):
    """The id of the simulated GPU at `position`, counted from 0."""
    return f"0000:{position + 1:02x}:00.0"


def small_gpu(fault=None, **fields):
    """A simulated GPU that is quick to probe. `fault` is a kind, or a whole fault."""
    gpu = {"warp_size": 32, "units": 1, **fields}
    if fault:
        gpu["fault"] = {"kind": fault} if isinstance(fault, str) else fault
    return gpu


def kinds(subject):
    """The kinds of the open findings of a GPU, or of a node."""
    return [finding["kind"] for finding in subject["findings"]]


def all_probes():
    return re.findall(r"^\s+X\((\w+)\)", (ROOT / "common/probe_list.h").read_text(), re.M)


def all_probes_but(*names):
    """The value for `probes.disable` that leaves only `names` to run."""
    return ",".join(probe for probe in all_probes() if probe not in names)


def wait_for(condition, what="a condition", timeout=TIMEOUT):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def wait_until_well_after_boot():
    """In a machine's first five minutes, a link must be down for a minute before that counts."""
    time.sleep(max(0, 300 - time.monotonic()))


def run(*command, check=True, timeout=5 * TIMEOUT, **options):
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout,
        check=False, **options,
    )
    assert not check or done.returncode == 0, f"{command}:\n{done.stdout}{done.stderr}"
    return done


def process_status(pid):
    """The fields of /proc/PID/status; {} if the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def is_running(pid):
    return not process_status(pid).get("State", "Z").startswith("Z")


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self):
        return json.loads(self.text)


def exchange(connection, method, path, body=None):
    try:
        connection.request(method, path, body, {"Content-Type": "application/json"} if body else {})
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read().decode())
    finally:
        connection.close()


class Node:
    """Change `settings` before `start`, or before `reload`. They reach both programs in a file.

    There is one small GPU until `write` says otherwise, and every probe runs until `only_probes`
    does. Rounds come every 5 min unless `probes.interval` is set.
    """

    def __init__(self, folder):
        self.folder = Path(folder)
        self.file = self.folder / "node.json"
        self.config = self.folder / "gpuvet.conf"
        self.state_dir = self.folder / "state"
        self.socket = self.folder / "gpuvet.sock"
        self.log_file = self.folder / "gpuvetd.log"
        self.programs = BUILD / "bin"
        self.launcher = []  # a command that execs the daemon
        self.process = None
        self.url = None
        self.settings = {
            "daemon.listen": "127.0.0.1:0",
            "daemon.socket": self.socket,
            "daemon.state_dir": self.state_dir,
            "gpus.platform": "sim",
            "sim.node": self.file,
        }
        self.write(small_gpu())

    def write(self, *gpus, **node):
        """Replaces the hardware in one step, so that no worker reads half a file."""
        draft = self.file.with_suffix(".draft")
        draft.write_text(json.dumps({"gpus": gpus, **node}))
        draft.replace(self.file)

    def only_probes(self, *names):
        self.settings["probes.disable"] = all_probes_but(*names)

    def replace_program(self, name, script):
        """Puts a shell script, or for None nothing, in place of a worker or the inspector.

        The first call must come before `start`. In the script, "$REAL" is the real program.
        """
        workers = self.folder / "libexec/gpuvet"
        if not workers.exists():
            self.programs = self.folder / "bin"
            self.programs.mkdir()
            for program in GPUVETD, GPUVET:
                shutil.copy(program, self.programs)
            workers.mkdir(parents=True)
            for worker in WORKERS.iterdir():
                (workers / worker.name).symlink_to(worker)
        if script is None:
            (workers / name).unlink()
            return
        draft = workers / "draft"
        draft.write_text(f"#!/bin/sh\nREAL='{WORKERS / name}'\n{script}\n")
        draft.chmod(0o755)
        draft.replace(workers / name)

    def arguments(self):
        """Writes the settings file, and returns the arguments that name it."""
        draft = self.config.with_suffix(".draft")
        draft.write_text("".join(
            "[{}]\n{} = {}\n".format(*key.split("."), value) for key, value in self.settings.items()
        ))
        draft.replace(self.config)
        return ["--config", str(self.config)]

    def start(self, *arguments, env=None, **popen):
        """Starts gpuvetd, and returns once it listens. `env` adds to the environment."""
        assert not self.process, "the daemon is already running"
        before = len(self.log())
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                [*self.launcher, self.programs / "gpuvetd", *self.arguments(), *arguments],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                env={**os.environ, **(env or {})}, **popen,
            )

        def listening():
            assert self.process.poll() is None, f"gpuvetd ended:\n{self.log()[before:]}"
            return re.search(r"listening on (\S+).*\n", self.log()[before:])

        self.url = wait_for(listening, "gpuvetd to listen")[1].rstrip("/,")
        return self

    def refusal(self, *overrides):
        """What gpuvetd says as it refuses to start."""
        flags = [f"--set={override}" for override in overrides]
        ended = run(self.programs / "gpuvetd", *self.arguments(), *flags, check=False,
                    timeout=TIMEOUT)
        assert ended.returncode > 0
        return ended.stderr

    def stop(self, how=signal.SIGTERM):
        """Ends the daemon and returns its exit status."""
        process, self.process = self.process, None
        process.send_signal(how)
        try:
            return process.wait(TIMEOUT)
        finally:
            process.kill()

    def restart(self):
        assert self.stop() == 0
        return self.start()

    def reload(self):
        before = len(self.log())
        self.arguments()
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reload" in self.log()[before:], "the daemon to reload")

    def log(self):
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def cli(self, *arguments, **options):
        """Runs `gpuvet` with this node's settings."""
        return subprocess.run(
            [self.programs / "gpuvet", *map(str, arguments), *self.arguments()],
            capture_output=True, text=True, timeout=TIMEOUT, check=False, **options,
        )

    def get(self, path, method="GET"):
        """A request over TCP."""
        address = self.url.removeprefix("http://")
        return exchange(http.client.HTTPConnection(address, timeout=TIMEOUT), method, path)

    def request(self, method, path, body=None):
        """A request over the Unix socket."""
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(TIMEOUT)
        connection.sock.connect(str(self.socket))
        return exchange(connection, method, path, body)

    def control(self, command, **body):
        return self.request("POST", f"/api/v1/{command}", json.dumps(body))

    def status(self):
        return self.request("GET", "/api/v1/status").json()

    def gpu(self, which=0):
        """A GPU's part of the status, by simulated position or by id; {} if it is not there."""
        wanted = which if isinstance(which, str) else gpu_id(which)
        return next((gpu for gpu in self.status()["gpus"] if gpu["id"] == wanted), {})

    def wait_for_state(self, state, reason=None, gpu=None):
        """Waits until the node, or one GPU, is in `state`, and returns its status."""
        def reached():
            found = self.status() if gpu is None else self.gpu(gpu)
            matches = found.get("state") == state and reason in (None, found["reason"])
            return matches and found

        return wait_for(reached, f"{state}/{reason or 'any reason'}")

    def wait_for_rounds(self, count, gpu=0, outcome="pass"):
        """Waits until `count` more rounds have had that outcome."""
        def total():
            return self.gpu(gpu).get("rounds_total", {}).get(outcome, 0)

        goal = total() + count
        wait_for(lambda: total() >= goal, f"{count} rounds with the outcome {outcome}")

    def workers(self, pattern=""):
        """The ids of the daemon's children whose command line holds `pattern`."""
        found = subprocess.run(
            ["pgrep", "--parent", str(self.process.pid), "--full", pattern or "."],
            capture_output=True, check=False,
        )
        return [int(pid) for pid in found.stdout.split()]
