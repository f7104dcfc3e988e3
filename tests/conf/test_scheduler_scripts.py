"""The scripts that other systems call, against a real daemon but without those systems."""

import os
import shutil

import pytest

from helpers.harness import ROOT, gpu_id, run, small_gpu, wait_for
from helpers.peers import write_client, write_script


@pytest.fixture
def environment(node):
    """Puts a `gpuvet` that talks to this node on PATH."""
    node.only_probes("shuffle")
    node.settings["probes.interval"] = "1d"
    write_client(node)
    # No hook may start Slurm's programs, least of all a second slurmd.
    for name in "slurmd", "scontrol", "logger":
        write_script(node.folder / name, f'echo "$*" >>"$GPUVET_SLURM_DIR/{name}.calls"')
    yield {
        "PATH": f"{node.folder}:{os.defpath}", "GPUVET_SLURM_DIR": node.folder,
        "SLURM_CONF": node.folder / "slurm.conf", "SLURMD_NODENAME": "node",
    }
    assert not (node.folder / "slurmd.calls").exists()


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
    assert (node.folder / "logger.calls").read_text().count("Epilog") == 1


def test_the_hooks_need_no_health_check_to_know_the_order(node, environment):
    node.write(*(small_gpu(device=f"/dev/nvidia{number}") for number in (1, 2, 0)))
    node.start().wait_for_state("healthy")
    (node.folder / "slurm.conf").write_text("NodeName=node Gres=gpu:3\n")
    (node.folder / "gres.conf").write_text("Name=gpu File=/dev/nvidia[0-2]\n")
    (node.folder / "gpu-order").write_text(f"# slurmd started at 5\n{gpu_id(0)}\n")
    assert slurm_hook("prolog", environment, "0") == 0
    assert holds(node) == [False, False, True]
    assert slurm_hook("epilog", environment, "0") == 0
    assert passes(node) == [1, 1, 2]
    assert not list(node.folder.glob("*.calls"))


@pytest.mark.parametrize("state, reason, verdict, update", [
    ("IDLE", "", "failed", "DRAIN"),
    ("MIXED+REBOOT_REQUESTED", "new kernel", "failed", "DRAIN"),
    ("IDLE+POWERING_DOWN", "a note", "failed", "DRAIN"),
    ("IDLE", "a note", "healthy", None),
    ("IDLE+DRAIN", "new kernel", "failed", None),
    ("DOWN+NOT_RESPONDING", "Not responding", "failed", None),
    ("IDLE+FAIL", "a fan", "failed", None),
    ("IDLE+DRAIN", "gpuvet: failed", "healthy", "UNDRAIN"),
    ("IDLE+DRAIN+REBOOT_REQUESTED", "gpuvet: failed", "healthy", None),
])
def test_only_a_drain_is_someone_elses_drain(node, environment, state, reason, verdict, update):
    record = f"NodeName=node\n   State={state} Weight=1\n" + (
        f"   Reason={reason} [root@5]" if reason else "")
    write_script(node.folder / "gpuvet", f"echo {verdict}: words")
    write_script(node.folder / "scontrol", f"""[ $1 = show ] && exec echo '{record}'
                                               echo "$3" >'{node.folder}/update'""")
    assert slurm_hook("healthcheck", environment, "") == 0
    assert [path.read_text() for path in node.folder.glob("update")] == (
        [f"State={update}\n"] if update else [])


def test_a_warning_is_no_gpu(node, environment):
    start_three_gpus(node, None)
    (node.folder / "slurm.conf").write_text("NodeName=node Gres=gpu:3\n")
    (node.folder / "gres.conf").write_text("AutoDetect=nvml\n")
    assert slurm_hook("prolog", {**environment, "LC_ALL": "not_INSTALLED"}, "1") == 0
    assert holds(node) == [False, True, False]


def test_the_health_check_finds_the_slurm_conf_that_the_prolog_was_told_of(node, environment):
    (node.folder / "slurm.conf").write_text("NodeName=node Gres=gpu:1\n")
    (node.folder / "gres.conf").write_text("Name=gpu File=/dev/nvidia0\n")
    write_script(node.folder / "scontrol", "echo 'NodeName=node Gres=gpu:1 State=IDLE'")
    assert slurm_hook("prolog", environment, "0") == 0
    del environment["SLURM_CONF"]
    assert slurm_hook("healthcheck", environment, "") == 0
    assert not (node.folder / "trouble/order").exists()


def test_the_health_check_starts_no_slurmd(node, environment):
    write_script(node.folder / "scontrol", "echo 'NodeName=node Gres=gpu:1 State=IDLE'")
    assert slurm_hook("healthcheck", environment, "") == 0
    assert "cannot read" in (node.folder / "trouble/order").read_text()


def test_the_health_check_lifts_no_drain_while_a_gpu_may_be_hung(node, environment):
    write_script(node.folder / "scontrol", """echo "$*" >>"$GPUVET_SLURM_DIR/scontrol.calls"
        printf 'NodeName=node State=IDLE+DRAIN\\n Reason=gpuvet: failed'""")
    # Its round hangs, and leaves it busy with no visible process.
    node.replace_program("gpuvet-worker-sim", f'touch {node.folder}/hung; exec "$REAL" "$1"')
    node.replace_program("gpuvet-inspector", f"""[ -e {node.folder}/hung ] || exec "$REAL" "$1"
        "$REAL" "$1" | sed '/{gpu_id(0)}/{{s/"idle"/"busy"/; s/unseen":false/unseen":true/}}'""")
    write_client(node)
    node.settings["probes.timeout"] = "200ms"
    node.write(small_gpu("hang"), small_gpu(busy=True, telemetry={"throttled": 1}))
    assert node.start().wait_for_state("degraded")["gpus"][0]["hang_unresolved"]
    assert slurm_hook("healthcheck", environment, "") == 0
    assert "UNDRAIN" not in (node.folder / "scontrol.calls").read_text()
    node.control("clear", all=True)
    node.wait_for_state("degraded")
    assert slurm_hook("healthcheck", environment, "") == 0
    assert "UNDRAIN" in (node.folder / "scontrol.calls").read_text()


def test_the_prolog_turns_a_job_away_from_a_failed_gpu_only(node, environment):
    node.write(small_gpu(), small_gpu("shuffle_bit"))
    node.start().wait_for_state("failed")
    (node.folder / "gpu-order").write_text(f"# heading\n{gpu_id(0)}\n{gpu_id(1)}\n")
    assert [slurm_hook("prolog", environment, gpus) for gpus in ("", "0", "1")] == [0, 0, 1]


@pytest.mark.long
def test_a_gpu_that_hangs_in_the_epilog_gets_no_second_job(node, environment):
    """The deadline is far longer than the Epilog waits, as the default is."""
    node.settings["probes.timeout"] = "12s"
    start_three_gpus(node, [gpu_id(position) for position in range(3)])
    assert slurm_hook("prolog", environment, "0") == 0
    node.write(small_gpu("hang"), small_gpu(), small_gpu())
    assert slurm_hook("epilog", environment, "0") == 0
    assert slurm_hook("prolog", environment, "0") == 1
    assert holds(node) == [False] * 3
    assert slurm_hook("prolog", environment, "1") == 0


@pytest.mark.parametrize("name", ["prolog", "epilog"])
def test_slurm_hooks_drain_nothing_without_the_daemon_or_the_program(node, environment, name):
    assert slurm_hook(name, environment, "0") == 0
    node.replace_program("gpuvet-transport.so", None)
    write_client(node)
    assert slurm_hook(name, environment, "0") == 0
    assert "broken_install" in (node.folder / "logger.calls").read_text()
    (node.folder / "gpuvet").write_text("#!/no/such/program\n")
    assert slurm_hook(name, environment, "0") == 0
    assert "it does not run" in (node.folder / "logger.calls").read_text()


def test_the_node_problem_detector_plugin_needs_only_bash(node):
    def plugin():
        done = run(shutil.which("bash"), ROOT / "conf/kubernetes/npd/check-gpuvet", check=False,
                   env={"PATH": "/nowhere", "GPUVET_PORT": node.url.rpartition(":")[2],
                        "GPUVET_MEMORY": node.folder / "memory"})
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
    assert plugin() == (1, "failed")

    node.write(small_gpu())
    node.start().control("clear", all=True)
    node.wait_for_state("healthy")
    assert plugin() == (0, "healthy")
    assert node.stop() == 0
    assert plugin() == (2, "unknown")


def test_the_epilog_says_so_when_the_daemon_does_not_know_the_jobs_gpu(node, environment):
    start_three_gpus(node, ["/dev/nvidia9"])
    node.control("fail", gpus=[gpu_id(1)], reason="broken")
    assert slurm_hook("epilog", environment, "0") == 1
    assert "/dev/nvidia9" in (node.folder / "logger.calls").read_text()


@pytest.mark.parametrize("cause", ["a card's address is taken", "a switch has failed"])
def test_a_check_of_one_gpu_mentions_a_failure_of_the_node(node, cause):
    cards = [small_gpu(uuid=f"GPU-{name}") for name in "abc"]
    node.write(*cards)
    node.start().wait_for_state("healthy")
    node.stop()
    if "address" in cause:
        node.write(*cards[1:])
    else:
        node.write(*cards, sxid=20034)
    reason = node.start().wait_for_state("failed")["reason"]
    node.wait_for_state("healthy", gpu=0)
    for consumer in "nagios", "slurm", "prolog":
        done = node.cli("check", "--for", consumer, "--gpu", 0, "--timeout", 60)
        assert done.returncode == 0 and f"but the node has failed ({reason})" in done.stdout
    assert node.cli("check", "--for", "slurm", "--timeout", 60).returncode == 1
