"""Builds with ROCm 6.4 and 7, each in a Debian root, and starts each build on both runtimes.

tools/check-amd makes the roots, or takes those in GPUVET_AMD_CACHE.
"""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from helpers.amd_worker import NEEDS_WORKER, last_messages, targets
from helpers.amd_worker import request as worker_request
from helpers.harness import ROOT, run
from helpers.roots import IN_A_ROOT, make_package

pytestmark = IN_A_ROOT

CACHE = Path(os.environ.get("GPUVET_AMD_CACHE", ROOT / "build/amd"))
ROOTS = {6: "debian14", 7: "rocm7"}
WORKER = "src/build/libexec/gpuvet/gpuvet-worker-amd"
DEFAULT_TARGETS = ("gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1101 gfx1151 gfx1200 "
                   "gfx1201").split()


@pytest.fixture(scope="module")
def builds():
    """For each major version, what building with it printed."""
    # An earlier build would hide its warnings.
    shutil.rmtree(CACHE / ROOTS[7] / "src/build", ignore_errors=True)
    done = {major: run(ROOT / "tools/check-amd", part, timeout=7200)
            for major, part in ROOTS.items()}
    return {major: one.stdout + one.stderr for major, one in done.items()}


def test_rocm_7_builds_every_target_without_a_warning_and_the_claims_hold(builds):
    assert not re.findall(r".*warning:.*", builds[7])
    assert targets(CACHE / ROOTS[7] / WORKER) == sorted(DEFAULT_TARGETS)
    assert re.findall(r"(gfx\w+): \d+ kernels hold all", builds[7]) == sorted(DEFAULT_TARGETS)


@pytest.fixture(scope="module", params=["this machine", "ROCm 7"])
def tarball(request, builds, tmp_path_factory):
    if request.param == "this machine":
        return make_package("tarball", tmp_path_factory.mktemp("package") / "dist")
    root = CACHE / ROOTS[7]
    run("env", "-i", "PATH=/usr/sbin:/usr/bin", "unshare", "--pid", "--kill-child", "--mount-proc",
        "--root", root, "/src/tools/package", "--from", "/src/build", "--to", "/src/build/dist",
        "--only", "tarball", timeout=600)
    package, = (root / "src/build/dist").iterdir()
    return package


def assert_starts(runtime, worker):
    """`worker` is a path relative to the runtime's root."""
    root = CACHE / ROOTS[runtime]
    done = run("env", "-i", "LD_DEBUG=files", shutil.which("unshare"), "--pid", "--kill-child",
               "--mount-proc", "--root", root, f"/{worker}",
               json.dumps(worker_request(arch=targets(root / worker)[0])))
    assert re.findall(r"calling init: \S*/libamdhip64\.so\.(\d+)", done.stderr) == [str(runtime)]
    # A root has no GPU, and only the runtime itself can have said so.
    end = last_messages(done.stdout)["end"]
    assert end["ending"] == "unsupported" and "hipErrorNoDevice" in end["message"], end


@pytest.mark.usefixtures("builds")
@pytest.mark.parametrize("runtime", ROOTS)
def test_a_worker_built_with_rocm_6_starts_on_either_runtime(runtime):
    shutil.copy(CACHE / ROOTS[6] / WORKER, CACHE / ROOTS[runtime] / "src/other-worker")
    assert_starts(runtime, "src/other-worker")


@NEEDS_WORKER
@pytest.mark.parametrize("runtime", ROOTS)
def test_the_worker_of_one_package_starts_on_either_runtime(tarball, runtime):
    folder = CACHE / ROOTS[runtime] / "src/package"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    run("tar", "--extract", "--file", tarball, "--directory", folder, "--strip-components=1")
    assert_starts(runtime, "src/package/libexec/gpuvet/gpuvet-worker-amd")
