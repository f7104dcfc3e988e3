"""Runs the AMD worker by itself, on a stand-in for HIP or on a real runtime without a GPU."""

import json
import os
import re
import subprocess

import pytest

from helpers.harness import BUILD, TIMEOUT, WORKERS, all_probes

WORKER = WORKERS / "gpuvet-worker-amd"
MOCK_HIP = BUILD / "tests/libmock_rocm.so"
NEEDS_WORKER = pytest.mark.skipif(not WORKER.exists(), reason="built without ROCm")


def targets(worker=WORKER):
    names = re.findall(rb"amdhsa-\w*-(gfx\w+)", worker.read_bytes())
    return sorted({name.decode() for name in names})


def request(probe="launch", **gpu):
    gpu = {"platform": "amd", "id": "0000:0a:00.0", "selector": "0", **gpu}
    return {"gpu": gpu, "level": "quick", "seed": 1, "probes": 1 << all_probes().index(probe)}


def last_messages(output):
    """The last message of each type."""
    return dict(json.loads(line).popitem() for line in output.splitlines())


def run_worker(env=None, probe="launch", wrapper=(), peers=(), **gpu):
    argument = json.dumps(request(probe, **{"arch": targets()[0], **gpu}) | {"peers": peers})
    variables = {name: str(value) for name, value in (env or {}).items()}
    return last_messages(subprocess.check_output(
        [*wrapper, WORKER, argument], env={**os.environ, **variables}, timeout=TIMEOUT))
