"""Checks inside real jobs on the first NVIDIA GPU. They run only with GPUVET_REAL_GPU=1.

This Python must have PyTorch, JAX and CuPy. GPUVET_STEPS sets the length of the soaks (50).
Tests with `alone` in their names need the GPU to themselves; the others may run at once.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers.harness import kinds, run, wait_for
from helpers.library import compile_job, job_environment

pytestmark = [
    pytest.mark.skipif(os.environ.get("GPUVET_REAL_GPU") != "1", reason="needs GPUVET_REAL_GPU=1"),
    pytest.mark.xdist_group("real GPU"),
]

JOBS = Path(__file__).parent / "jobs"
CASES = JOBS / "cases.py"
STEPS = int(os.environ.get("GPUVET_STEPS", "50"))


def run_case(*arguments, **environment):
    print(run(sys.executable, CASES, *map(str, arguments),
              env=job_environment(**environment)).stdout)


@pytest.mark.parametrize("copy", [1, 2])
def test_weights_are_the_same_with_a_check_after_each_step(copy):
    run_case("weights", STEPS)


def test_planted_bits_are_located():
    run_case("planted_bits", STEPS * 2 // 5)


@pytest.mark.parametrize("case", [
    "compiled", "expandable_segments", "captured_graphs", "capture_on_another_thread",
    "two_optimizers", "forking_loaders", "flushed_subnormals", "with_jax", "with_cupy",
    "no_framework", "memory_limit"])
def test_job(case):
    run_case(case)


def test_torchrun():
    def train(*launcher):
        output = run(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=1",
                     "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1",
                     *launcher, CASES, "under_torchrun",
                     env=job_environment(NCCL_SOCKET_IFNAME="lo")).stdout
        return re.search(r"weights (\w+) (.*)", output).groups()

    assert train("-m", "gpuvet", "--every", "4") == (train()[0], "{'pass': 3}")


@pytest.mark.parametrize("launcher", [[], ["compute-sanitizer", "--error-exitcode=9"]],
                         ids=["plain", "sanitizer"])
def test_c_program(tmp_path, launcher):
    cuda = Path(shutil.which("nvcc")).resolve().parents[1]
    program = compile_job(JOBS / "plain.c", tmp_path / "plain", "-isystem", cuda / "include",
                          f"-L{cuda}/lib64", f"-L{cuda}/lib", "-lcudart_static", "-lstdc++")
    print(run(*launcher, program, env=job_environment()).stdout)


@pytest.mark.parametrize("case", ["no_memory", "cupy_memory", "timeouts"])
def test_job_alone(case):
    run_case(case)


@pytest.mark.parametrize("connections", [8, 1])
def test_beside_a_collective_alone(connections):
    run_case("beside_collective", CUDA_DEVICE_MAX_CONNECTIONS=connections)


@pytest.mark.parametrize("opened", ["opened", "unopened"])
def test_a_first_check_beside_a_collective_alone(opened):
    run_case("first_beside_collective", opened)


def test_a_daemon_shows_the_checks_alone(node):
    node.settings.update({"gpus.platform": "nvidia", "probes.interval": "1d"})
    del node.settings["sim.node"]
    node.start().wait_for_state("healthy")
    gpu = node.status()["gpus"][0]["id"]
    assert node.cli("hold", "--owner", "job-1").returncode == 0
    environment = job_environment(GPUVET_SOCKET=node.folder / "jobs/gpuvet.sock")
    with subprocess.Popen([sys.executable, CASES, "until_told"], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, env=environment) as job:
        assert job.stdout.readline() == "trained\n"
        wait_for(lambda: node.gpu(gpu)["job_checks"]["total"], "the first report", 10)
    assert job.returncode == 0
    wait_for(lambda: node.gpu(gpu)["job_checks"]["total"] == 3, "the report at the job's end", 10)
    found = node.gpu(gpu)
    assert found["last_checked"] > found["last_pass"] and kinds(found) == []
    assert "gpuvet_gpu_last_checked_timestamp_seconds{" in node.get("/metrics").text
    assert node.cli("release", "--owner", "job-1").returncode == 0
    story = json.loads(node.cli("history", "--owner", "job-1", "--json").stdout)
    assert [hold["job_checks"]["total"] for hold in story["holds"]] == [3]
