"""Lists a build's flags, settings, exit codes, routes, JSON fields, metrics and library, by lines.

To record a release, run this in its source tree, once that is built:

    PYTHONPATH=tests python3 -m helpers.interface > tests/samples/interface-VERSION
"""

import json
import re
import socket
import sys
import tempfile

from helpers.harness import GPUVET, GPUVETD, ROOT, TIMEOUT, Node, gpu_id, run, small_gpu, wait_for
from helpers.library import job_environment, run_job

JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}
ROUTES = ["/", "/health", "/livez", "/metrics", "/api/v1/status", "/api/v1/verdicts",
          "/api/v1/history", "/api/v1/history?gpu=0&since=1h&limit=5&only=events"]
# These print the status document. /api/v1/status has all its fields, so they list only a few.
ANSWERED_WITH_THE_STATUS = {"status", "hold", "release", "pause", "resume", "clear", "fail"}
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


def command(node, name, *arguments, situation=""):
    """The exit code of one command, and the fields of its JSON."""
    done = node.cli(name, *arguments, "--json")
    typed = [getattr(argument, "name", argument) for argument in arguments]  # paths vary
    yield " ".join(map(str, ["gpuvet", name, *typed, "exits", done.returncode, situation])).strip()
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
        yield from command(node, "run", "--gpu", position, situation=f"on {state}")
    for name in "list", "selftest":
        yield from command(node, name, "--gpu", 0)
    yield from command(node, "run", "--mistyped")
    yield from command(node, "resume", situation="without a daemon")
    yield from command(node, "status", situation="without a daemon")
    yield from checks(node, "unknown")


def with_a_daemon(node):
    node.start()
    for position, state in enumerate(GPUS):
        node.wait_for_state(state, gpu=position)
    node.control("run", gpus=[gpu_id(2)], level="quick")
    for position, state in enumerate(GPUS):
        yield from checks(node, state, "--gpu", position)
        yield from command(node, "status", "--gpu", position, situation=f"on {state}")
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


def commands_and_routes(node):
    node.only_probes("shuffle", "arithmetic", "memory", "transfer")
    node.write(*GPUS.values())
    for part in flags(), settings(), without_a_daemon(node), with_a_daemon(node):
        yield from part


def burns(node):
    def burn(situation, gpus, *arguments):
        node.write(*gpus)
        return command(node, "burn", "--for", "1ms", *arguments, situation=f"on {situation}")

    node.only_probes("arithmetic", "memory", "arithmetic_volume", "matrix_volume")
    good = small_gpu(telemetry={**READINGS, "power_watts": 300, "clock_hertz": 1e9, "links_up": 1})
    yield from burn("healthy", [good, good], "--seed", 7)
    # Readings are sampled once a second, so a shorter burn may have none.
    sampled = json.loads(node.cli("burn", "--for", "2500ms", "--json").stdout)
    yield from fields(sampled["gpus"][0]["burn"]["samples"],
                      "gpuvet burn --json .gpus[].burn.samples")
    baseline = node.folder / "good.json"
    baseline.write_text(node.cli("burn", "--for", "1ms", "--json").stdout)
    yield from burn("the same node", [good, good], "--expect", baseline)
    yield from burn("a node with a GPU less", [good], "--expect", baseline)
    yield from burn("another model", [small_gpu(model="other")] * 2, "--expect", baseline)
    yield from burn("a bad link", [good, small_gpu("link_bit")])
    yield from burn("healthy", [good], "--plant")
    yield from burn("degraded", [small_gpu(telemetry={"remap_pending": 1})])
    yield from burn("untested", [good, GPUS["untested"]], "--gpu", 1)
    yield from command(node, "burn", "--for", "soon")

    node.write(good)
    node.start().wait_for_state("healthy")
    node.control("pause")
    yield from burn("failed", [small_gpu("memory_bit")], "--record")
    yield "gpuvet burn --record leaves the daemon {state}/{reason}".format(**node.status())


def fail_and_replace_a_card(node):
    """Two jobs share a GPU that fails. The card is then replaced, and the driver upgraded."""
    def card(uuid, fault=None, **readings):
        return small_gpu(fault, uuid=uuid, device="/dev/sim0", telemetry={**READINGS, **readings})

    node.write(card("GPU-old"))
    node.start().wait_for_state("healthy")
    for owner in "other", "slurm-7":
        node.control("hold", owner=owner)
    node.write(card("GPU-old", "shuffle_bit", ecc_corrected=2, xid=31))
    node.control("run")
    for owner in "other", "slurm-7":
        node.control("release", owner=owner)
    node.control("run")
    node.wait_for_state("failed")
    yield from command(node, "fail", "--gpu", 0, "--reason", "NaNs")
    yield from metrics(node.get("/metrics").text)
    yield from fields(node.get("/api/v1/status").json(), "GET /api/v1/status ")
    node.write(card("GPU-old"), driver="sim-2")
    yield from command(node, "clear", "--gpu", 0, "--force", "--reason", "repaired")
    node.control("run")
    node.write(card("GPU-new"), driver="sim-2")
    node.control("run")
    wait_for(lambda: node.gpu()["uuid"] == "GPU-new" and not node.workers(), "the new card")
    node.restart().wait_for_state("healthy")


def history_and_hook(node):
    hook = node.settings["daemon.on_change"] = node.folder / "hook"
    hook.write_text(f"#!/bin/sh\ncat >> {node.folder}/changes\n")
    hook.chmod(0o755)
    node.only_probes("shuffle", "memory", "transfer")
    yield from fail_and_replace_a_card(node)

    for line in (node.folder / "changes").read_text().splitlines():
        change = json.loads(line)
        yield "the hook gets {event} {finding[kind]}, closed by {closed_by}".format(**change)
        yield from fields(change, "daemon.on_change ")
    for query in ("limit=10000", "owner=7", "skip=good_rounds,holds&since=1h&until=now",
                  "only=rounds,events,findings,driver_events,changes,cards&gpu=GPU-old"):
        reply = node.get(f"/api/v1/history?{query}")
        yield f"GET /api/v1/history?{query} answers {reply.status}"
        yield from fields(reply.json(), "GET /api/v1/history ")
    for name in "events", "findings", "changes":
        for entry in node.get("/api/v1/history?limit=10000").json()[name]:
            yield f"the history has {name} of the kind {entry['kind']}"
    yield from command(node, "history", "--owner", 7)
    yield from command(node, "history", "--since", "1h", "--until", "now", "--limit", 1000)
    yield from command(node, "history", "--since", "soon")
    for name in 0, "GPU-old", "GPU-never":
        yield from command(node, "report", "--gpu", name)


def c_header():
    """Members and enumerators come with their positions, which compiled programs depend on."""
    header = re.sub(r"/\*.*?\*/", "", (ROOT / "library/gpuvet.h").read_text(), flags=re.S)
    yield from re.findall(r"^#define GPUVET_\w+ .*", header, re.M)
    for name, body in re.findall(r"^((?:enum|struct) \w+) {(.*?)}", header, re.M | re.S):
        members = body.split("," if name.startswith("enum") else ";")
        for position, member in enumerate(filter(str.strip, members)):
            yield f"{name} has at {position}: {member.strip()}"
    for function, parameters in re.findall(r"^(\w.*gpuvet_\w+)\(([^)]*)\);", header, re.M):
        types = [re.sub(r"(?<=[ *])\w+$", "", each.strip()).strip()
                 for each in parameters.split(",")]
        yield f"{function}({', '.join(types)})"


PYTHON_NAMES = """
import gpuvet, inspect
for name in gpuvet.__all__:
    value = getattr(gpuvet, name)
    if inspect.isfunction(value):
        for position, each in enumerate(inspect.signature(value).parameters.values()):
            where = "by name" if each.kind == each.KEYWORD_ONLY else f"at {position}"
            print(f"gpuvet.{name} takes {each.name}={each.default!r} {where}")
        continue
    for base in value.__mro__[1:]:
        print(f"gpuvet.{name} derives from {base.__name__}")
    for attribute in vars(value).get("__annotations__", ()):
        print(f"gpuvet.{name} has {attribute}")
"""


def library(node):
    yield from c_header()
    yield from run_job(node, PYTHON_NAMES).stdout.splitlines()
    usage = run(sys.executable, "-m", "gpuvet", "--help", env=job_environment()).stdout
    yield from (f"python -m gpuvet {flag}" for flag in re.findall(r"^  (--?[\w-]+)", usage, re.M))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as daemon:
        daemon.bind(str(node.folder / "reports"))
        for fault in None, "shuffle_bit":
            node.write(small_gpu(fault))
            run_job(node, "import gpuvet; gpuvet.check()", check=False,
                    GPUVET_SOCKET=daemon.getsockname())
            yield from fields(json.loads(daemon.recv(4096, socket.MSG_DONTWAIT)), "a job's report ")


SCENARIOS = commands_and_routes, burns, history_and_hook, library


def build_interface():
    """Runs each scenario on a simulated node of its own."""
    lines = set()
    for scenario in SCENARIOS:
        with tempfile.TemporaryDirectory(prefix="gpuvet-") as folder:
            node = Node(folder)
            node.settings.update({"probes.interval": "1d", "probes.timeout": TIMEOUT})
            try:
                lines.update(scenario(node))
            finally:
                status = node.stop() if node.process else 0
            assert status == 0, node.log()
    return lines


if __name__ == "__main__":
    found = build_interface()
    # A line that gives a field's type makes the line that only names it redundant.
    typed = {line.partition(" is a ")[0] for line in found if " is a " in line}
    print("\n".join(sorted(found - typed)))
