"""The simulated worker, run by itself, for tests that need many rounds or all the evidence."""

import json
import subprocess
import tempfile
from dataclasses import dataclass

from helpers.harness import TIMEOUT, WORKERS, all_probes, gpu_id

SIM_WORKER = WORKERS / "gpuvet-worker-sim"


@dataclass
class Round:
    probes: dict
    units: list
    bandwidths: dict
    ending: str

    def failed(self):
        return [name for name, report in self.probes.items() if report["result"] == "fail"]

    def results(self):
        return {report["result"] for report in self.probes.values()}


def probe(gpu, *names, worker=SIM_WORKER, seed=1, level="quick", timeout=TIMEOUT, **request):
    """One round of the named probes, or of all, on a simulated GPU."""
    known = all_probes()
    with tempfile.NamedTemporaryFile("w") as node:
        json.dump({"gpus": [gpu]}, node)
        node.flush()
        request.update(gpu={"id": gpu_id(0), "platform": "sim"}, sim_node=node.name, level=level,
                       seed=seed, probes=sum(1 << known.index(name) for name in names or known))
        output = subprocess.check_output([worker, json.dumps(request)], timeout=timeout)

    found = Round({}, [], {}, "")
    for (kind, body), in (json.loads(line).items() for line in output.splitlines()):
        if kind == "probe":
            found.probes[body["name"]] = body
        elif kind == "measurements":
            found.units = body["units"]
            found.bandwidths = {rate["name"]: rate["per_second"] for rate in body["rates"]
                                if rate["unit"] == "bytes"}
        elif kind == "end":
            found.ending = body["ending"]
    return found
