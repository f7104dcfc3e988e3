"""The scripts that other systems call, against a real daemon but without those systems."""

import os
import shlex
import shutil

import pytest

from harness import ROOT, gpu_id, run, small_gpu, wait_for

NHC_DRIVER = """set -f; die() { echo "die $*"; }; source "$0"; check_gpuvet_health "$@" """


@pytest.fixture
def environment(node):
    """Puts a `gpuvet` that talks to this node on PATH."""
    node.only_probes("shuffle")
    node.settings["probes.interval"] = "1d"
    wrapper = node.folder / "gpuvet"
    wrapper.write_text(
        f'#!/bin/sh\nexec {shlex.quote(str(node.programs / "gpuvet"))} "$@" '
        f"{shlex.join(node.arguments())}\n"
    )
    wrapper.chmod(0o755)
    return {"PATH": f"{node.folder}:{os.defpath}", "GPUVET_SLURM_DIR": str(node.folder)}


def slurm_hook(name, environment, gpus):
    job = {"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": gpus}
    return run(ROOT / "conf/slurm" / name, env={**environment, **job}, check=False).returncode


def start_three_gpus(node, order):
    node.write(small_gpu(), small_gpu(), small_gpu())
    node.start().wait_for_state("healthy")
    if order:
        (node.folder / "gpu-order").write_text("\n".join(["# heading", *order, ""]))


def holds(node):
    return [bool(gpu["holds"]) for gpu in node.status()["gpus"]]


def passes(node):
    return [gpu["rounds_total"]["pass"] for gpu in node.status()["gpus"]]


def test_slurm_hooks_touch_only_the_jobs_gpus(node, environment):
    start_three_gpus(node, [gpu_id(2), gpu_id(0), gpu_id(1)])
    assert slurm_hook("prolog", environment, "0,1") == 0
    assert holds(node) == [True, False, True]
    assert slurm_hook("epilog", environment, "0,1") == 0
    assert holds(node) == [False] * 3
    wait_for(lambda: passes(node) == [2, 1, 2], "a fresh round on the job's GPUs")


@pytest.mark.parametrize("order, gpus", [
    (None, "0"), ([gpu_id(0)], "0,1"), ([gpu_id(0)], "GPU-5f3a"), (["/dev/nvidia9"], "0"),
])
def test_in_doubt_slurm_hooks_hold_every_gpu_and_probe_none(node, environment, order, gpus):
    start_three_gpus(node, order)
    assert slurm_hook("prolog", environment, gpus) == 0
    assert holds(node) == [True] * 3
    assert slurm_hook("epilog", environment, gpus) == 0
    assert holds(node) == [False] * 3
    assert passes(node) == [1] * 3


def test_the_prolog_turns_a_job_away_from_a_failed_gpu_only(node, environment):
    node.write(small_gpu(), small_gpu("shuffle_bit"))
    node.start().wait_for_state("failed")
    (node.folder / "gpu-order").write_text(f"# heading\n{gpu_id(0)}\n{gpu_id(1)}\n")
    assert [slurm_hook("prolog", environment, gpus) for gpus in ("", "0", "1")] == [0, 0, 1]


@pytest.mark.parametrize("name", ["prolog", "epilog"])
def test_slurm_hooks_drain_nothing_without_the_daemon_or_the_program(node, environment, name):
    assert slurm_hook(name, environment, "0") == 0
    (node.folder / "gpuvet").write_text("#!/no/such/program\n")
    assert slurm_hook(name, environment, "0") == 0


def test_the_nhc_check(node, environment):
    def nhc(*arguments):
        done = run("bash", "-c", NHC_DRIVER, ROOT / "conf/nhc/gpuvet.nhc", *arguments,
                   env=environment, check=False)
        return done.returncode, done.stdout

    assert nhc() == (0, "")
    assert nhc("--strict")[1].startswith("die 1 check_gpuvet_health:  unknown")
    node.start().wait_for_state("healthy")
    assert nhc("--strict") == (0, "")
    assert nhc("--mistyped")[0] == 1

    node.write(small_gpu("shuffle_bit"))
    node.control("run")
    status, output = nhc()
    assert status == 1 and output.count("\n") == 1
    assert output.startswith("die 1 check_gpuvet_health:  failed") and gpu_id(0) in output


def test_the_node_problem_detector_plugin_needs_only_bash(node):
    def plugin():
        done = run(shutil.which("bash"), ROOT / "conf/kubernetes/npd/check-gpuvet", check=False,
                   env={"PATH": "/nowhere", "GPUVET_PORT": node.url.rpartition(":")[2]})
        assert len(done.stdout.rstrip("\n").encode()) <= 80 and not done.stderr
        return done.returncode, done.stdout.split()[0].rstrip(":")

    node.only_probes("shuffle")
    node.write()
    node.start().wait_for_state("unknown", "no_gpus")
    assert plugin() == (2, "unknown")
    for gpu, expected in (small_gpu(), (0, "healthy")), (small_gpu("shuffle_bit"), (1, "failed")):
        node.write(gpu)
        node.control("run")
        node.wait_for_state(expected[1])
        assert plugin() == expected
    assert node.stop() == 0
    assert plugin() == (2, "unknown")
