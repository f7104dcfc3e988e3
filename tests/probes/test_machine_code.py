"""The compilers have not folded a probe away: see tools/check-machine-code."""

import os
import shutil
import subprocess

import pytest

from helpers.harness import ROOT, TIMEOUT, WORKERS

AMD_WORKER, NVIDIA_WORKER = WORKERS / "gpuvet-worker-amd", WORKERS / "gpuvet-worker-nvidia"
NVCC = shutil.which("nvcc", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")

needs_amd = pytest.mark.skipif(not AMD_WORKER.exists(), reason="built without ROCm")
needs_nvidia = pytest.mark.skipif(not NVIDIA_WORKER.exists(), reason="built without CUDA")
needs_cuobjdump = pytest.mark.skipif(not shutil.which("cuobjdump"), reason="no cuobjdump on PATH")
workers = pytest.mark.parametrize("worker", [
    pytest.param(AMD_WORKER, marks=needs_amd, id="amd"),
    pytest.param(NVIDIA_WORKER, marks=[needs_nvidia, needs_cuobjdump, pytest.mark.long],
                 id="nvidia"),
])


def check(*arguments):
    done = subprocess.run([ROOT / "tools/check-machine-code", *arguments], capture_output=True,
                          text=True, timeout=5 * TIMEOUT, check=False)
    return done.returncode, done.stdout + done.stderr


@workers
def test_each_kernel_holds_what_it_claims(worker):
    status, output = check(worker)
    assert status == 0 and "kernels hold" in output, output


@workers
def test_a_false_claim_and_a_lost_kernel_are_found(worker, tmp_path):
    (tmp_path / "false.hip").write_text("// Machine code: shuffle\nKERNEL(echo)\nKERNEL(lost)\n")
    status, output = check("--kernels", tmp_path, worker)
    assert status == 1
    assert "echo_entry claims shuffle" in output and "lost_entry is not there" in output


@needs_amd
@pytest.mark.parametrize("source, words", [
    ("// Machine code: shufle\nKERNEL(echo)\n", "'shufle'"),
    ("// Machine code: shuffle\n\nKERNEL(echo)\n", "not directly above"),
])
def test_a_mistyped_claim_is_refused(tmp_path, source, words):
    (tmp_path / "mistyped.hip").write_text(source)
    status, output = check("--kernels", tmp_path, AMD_WORKER)
    assert status == 1 and words in output


@needs_nvidia
@pytest.mark.long
@pytest.mark.skipif(not NVCC or bool(shutil.which("cuobjdump")), reason="only without cuobjdump")
def test_each_kernels_ptx_holds_what_it_claims(tmp_path):
    subprocess.run([NVCC, "-x", "cu", "-ptx", "-arch=sm_80", "-std=c++17", "--fmad=false",
                    "-DGPUVET_PLATFORM=nvidia", f"-I{ROOT}", *ROOT.glob("kernels/*.hip")],
                   cwd=tmp_path, timeout=5 * TIMEOUT, check=True)
    status, output = check(*tmp_path.glob("*.ptx"))
    assert status == 0, output
