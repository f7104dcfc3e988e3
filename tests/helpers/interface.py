"""What a build offers to programs, as lines of text. Run it to record a release:

    PYTHONPATH=tests python3 -m helpers.interface > tests/samples/interface-VERSION
"""

import json
import re
import tempfile

from helpers.harness import GPUVET, GPUVETD, ROOT, TIMEOUT, Node, gpu_id, run, small_gpu

JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}
ROUTES = ["/", "/health", "/livez", "/metrics", "/api/v1/status", "/api/v1/verdicts",
          "/api/v1/history", "/api/v1/history?gpu=0&since=1h&limit=5&only=events"]
# The route's own document stands for these, all but its outline.
ANSWERED_WITH_THE_STATUS = {"status", "hold", "release", "pause", "resume", "clear"}
READINGS = {
    "ecc_corrected": 1, "ecc_uncorrected": 0, "retired_pages": 0, "remapped_rows": 0,
    "remap_pending": 0, "remap_failed": 0, "temperature_celsius": 40, "throttled": 0,
    "pcie_width": 16, "pcie_max_width": 16, "pcie_errors": 0, "memory_total_bytes": 1000,
    "memory_used_bytes": 0, "xid": 13,
}
# A GPU in each state that one can be kept in, by position.
GPUS = {
    "healthy": small_gpu(units=2, telemetry=READINGS, device="/dev/sim0"),
    "failed": small_gpu("shuffle_bit"),
    "degraded": small_gpu(telemetry={"throttled": 1}),
    "untested": small_gpu(busy=True),
}


def fields(value, path):
    """Each key of a document, and the type of each value that is known."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield f"{path}.{key}"
            yield from fields(member, f"{path}.{key}")
    elif isinstance(value, list):
        for element in value:
            yield from fields(element, f"{path}[]")
    elif value is not None:
        yield f"{path} is a {JSON_TYPES[type(value)]}"


def metrics(text):
    """Each metric's type, and its whole set of labels: one more would break a join."""
    yield from re.findall(r"^# TYPE (.*)", text, re.M)
    for name, labels in re.findall(r"^(gpuvet_\w+)(\S*(?:.*\})?) ", text, re.M):
        yield f"{name} has the labels " + repr(sorted(re.findall(r'[{,](\w+)="', labels)))


def flags():
    def options(*command):
        usage = run(*command, "--help").stdout
        return re.findall(r"^  (--[\w-]+)( \S)?", usage, re.M)

    for flag, value in options(GPUVETD):
        yield f"gpuvetd {flag}{' VALUE' if value else ''}"
    for command in re.findall(r"^  ([a-z]+) ", run(GPUVET, "--help").stdout, re.M):
        for flag, value in options(GPUVET, command):
            yield f"gpuvet {command} {flag}{' VALUE' if value else ''}"


def settings():
    sample = (ROOT / "conf/gpuvet.conf").read_text()
    pairs = [f"{section}.{key}={value}"
             for section, lines in re.findall(r"^\[(\w+)\]$((?:\n(?!\[).*)*)", sample, re.M)
             for key, value in re.findall(r"^#(\w+) = ?(.*)", lines, re.M)]
    pairs += ["gpus.when_busy=share", "daemon.listen=none", "probes.advisory=all",
              *(f"gpus.platform={name}" for name in ("amd", "nvidia", "sim"))]
    for pair in pairs:
        accepted = run(GPUVETD, "--check-config", "--config=/dev/null", "--set", pair, check=False)
        if accepted.returncode == 0:
            yield f"setting {pair}"


def command(node, name, *arguments, scene=""):
    done = node.cli(name, *arguments, "--json")
    yield " ".join(map(str, ["gpuvet", name, *arguments, "exits", done.returncode, scene])).strip()
    document = json.loads(done.stdout or "{}")
    if name in ANSWERED_WITH_THE_STATUS and document:
        document["gpus"] = [{"id": gpu["id"], "state": gpu["state"]} for gpu in document["gpus"]]
    yield from fields(document, f"gpuvet {name} --json ")


def checks(node, state, *arguments):
    for consumer in "nagios", "slurm", "nhc", "npd":
        for strict in [], ["--strict"]:
            done = node.cli("check", "--timeout", TIMEOUT, "--for", consumer, *strict, *arguments)
            yield (f"gpuvet check --for {' '.join([consumer, *strict])} on {state} exits "
                   f"{done.returncode} and starts with {done.stdout.split()[0]}")


def without_a_daemon(node):
    for position, state in enumerate(GPUS):
        yield from command(node, "run", "--gpu", position, scene=f"on {state}")
    for name in "list", "selftest":
        yield from command(node, name, "--gpu", 0)
    yield from command(node, "run", "--mistyped")
    yield from command(node, "resume", scene="without a daemon")
    yield from command(node, "status", scene="without a daemon")
    yield from checks(node, "unknown")


def with_a_daemon(node):
    node.start()
    for position, state in enumerate(GPUS):
        node.wait_for_state(state, gpu=position)
    node.control("run", gpus=[gpu_id(2)], level="quick")
    for position, state in enumerate(GPUS):
        yield from checks(node, state, "--gpu", position)
        yield from command(node, "status", "--gpu", position, scene=f"on {state}")
    yield from fields(json.loads(node.cli("doctor", "--json").stdout), "gpuvet doctor --json ")
    yield from command(node, "check", "--timeout", 120)
    yield from command(node, "hold", "--owner", "job", "--gpu", 0)
    yield from command(node, "pause", "--for", "1h", "--reason", "repairs")
    for route in ROUTES:
        reply = node.get(route)
        yield f"GET {route} answers {reply.status} with {reply.headers['Content-Type']}"
        if route.startswith("/api"):
            yield from fields(reply.json(), f"GET {route.partition('?')[0]} ")
    yield from metrics(node.get("/metrics").text)
    for arguments in (["history"], ["report"], ["release", "--owner", "job"], ["resume"],
                      ["clear", "--all"], ["clear", "--gpu", 9]):
        yield from command(node, *arguments)
    yield from fields(node.control("run", gpus=[gpu_id(0)]).json()["gpus"][0]["fresh"], "fresh")


def offered(node):
    node.only_probes("shuffle", "arithmetic", "memory", "transfer")
    node.settings.update({"probes.interval": "1d", "probes.timeout": TIMEOUT})
    node.write(*GPUS.values())
    return {*flags(), *settings(), *without_a_daemon(node), *with_a_daemon(node)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="gpuvet-") as folder:
        simulated = Node(folder)
        try:
            lines = offered(simulated)
            typed = {line.partition(" is a ")[0] for line in lines if " is a " in line}
            print("\n".join(sorted(lines - typed)))
        finally:
            if simulated.process:
                simulated.stop()
