"""Whom the vendors' workers blame for each error that their runtimes' headers list."""

import json
import os
import re
import subprocess

import pytest

from helpers.amd_worker import MOCK_HIP, targets
from helpers.harness import BUILD, TIMEOUT, WORKERS
from helpers.hosts import header_text

# By name, less "cudaError" or "hipError". Any other is the host's software, and so `unsupported`.
BLAME = {
    "driver_error": "DevicesUnavailable PriorLaunchFailure ECCUncorrectable ECCNotCorrectable "
                    "NvlinkUncorrectable Contained IllegalAddress LaunchTimeout LaunchTimeOut "
                    "ContextIsDestroyed Assert HardwareStackError IllegalInstruction InvalidPc "
                    "MisalignedAddress InvalidAddressSpace LaunchFailure TensorMemoryLeak Timeout "
                    "Unknown",
    "out_of_memory": "MemoryAllocation OutOfMemory MapFailed MapBufferObjectFailed RuntimeMemory",
    "permission_denied": "OperatingSystem NotPermitted",
    "missing": "InvalidDevice",
}
ENDINGS = {name: ending for ending, names in BLAME.items() for name in names.split()}


def ending(platform, error):
    worker = WORKERS / f"gpuvet-worker-{platform}"
    gpu = {"platform": platform, "id": "0000:0a:00.0", "selector": "0"}
    if platform == "amd":
        gpu["arch"] = targets()[0]
        mock = {"LD_PRELOAD": str(MOCK_HIP)}
    else:
        mock = {"LD_LIBRARY_PATH": str(BUILD / "tests/mock_cuda")}
    output = subprocess.check_output(
        [worker, json.dumps({"gpu": gpu, "level": "quick", "seed": 1, "probes": 1})],
        env={**os.environ, **mock, "MOCK_RUNTIME_ERROR": str(error)}, timeout=TIMEOUT)
    return json.loads(output.splitlines()[-1])["end"]


def needs_worker(platform):
    return pytest.mark.skipif(not (WORKERS / f"gpuvet-worker-{platform}").exists(),
                              reason=f"built without the {platform} worker")


@pytest.mark.parametrize("platform, variable, header, no_device", [
    pytest.param("amd", "HIP_INCLUDE", "hip/hip_runtime_api.h", "unsupported",
                 marks=needs_worker("amd")),
    pytest.param("nvidia", "CUDAToolkit_BIN_DIR", "../include/driver_types.h", "missing",
                 marks=needs_worker("nvidia")),
])
def test_every_error_is_classified(platform, variable, header, no_device):
    text = header_text(variable, header)
    errors = re.findall(r"^ +(?:cuda|hip)Error(\w+)\s*=\s*(\d+)\b", text, re.M)
    errors = {name: number for name, number in errors if name != "ApiFailureBase"}
    assert len(errors) > 60
    endings = ENDINGS | {"NoDevice": no_device}
    expected = {name: endings.get(name, "unsupported") for name in errors}
    assert {name: ending(platform, errors[name])["ending"] for name in errors} == expected


@needs_worker("nvidia")
def test_a_sandboxs_refusal_names_its_cause():
    end = ending("nvidia", 304)
    assert end["ending"] == "permission_denied" and "cudaErrorOperatingSystem" in end["message"]
