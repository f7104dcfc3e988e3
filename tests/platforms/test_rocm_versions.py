"""Builds with ROCm 6.4 and 7, each in a Debian root, and starts each build on the other's runtime.

tools/check-amd makes the roots, or takes those in GPUVET_AMD_CACHE.
"""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from helpers.amd_worker import last_messages, request, targets
from helpers.harness import ROOT, run
from helpers.roots import IN_A_ROOT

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


@pytest.mark.usefixtures("builds")
@pytest.mark.parametrize("built_with", ROOTS)
@pytest.mark.parametrize("runtime", ROOTS)
def test_one_worker_starts_on_either_runtime(built_with, runtime):
    root = CACHE / ROOTS[runtime]
    shutil.copy(CACHE / ROOTS[built_with] / WORKER, root / "src/other-worker")
    done = run("env", "-i", "LD_DEBUG=files", shutil.which("chroot"), root, "/src/other-worker",
               json.dumps(request(arch="gfx942")))
    assert re.search(rf"calling init: \S*/libamdhip64\.so\.{runtime}\b", done.stderr)
    # A root has no GPU, and only the runtime itself can have said so.
    end = last_messages(done.stdout)["end"]
    assert end["ending"] == "unsupported" and "hipErrorNoDevice" in end["message"], end
