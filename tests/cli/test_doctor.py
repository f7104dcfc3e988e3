"""`gpuvet doctor` on integrations that do less than they should, and would not say so."""

import json
import os
import time

import pytest

from helpers.harness import ROOT, gpu_id, run, small_gpu, wait_for
from helpers.hosts import AmdHost
from helpers.peers import write_client, write_script
from helpers.fake_daemon import document, reply, stand_in


def graded(node, grade, **variables):
    done = node.cli("doctor", "--json",
                    env={**os.environ, "GPUVET_SLURM_DIR": node.folder, **variables})
    findings = json.loads(done.stdout)["findings"]
    assert done.returncode == any(finding["grade"] == "problem" for finding in findings)
    return [f"{each['subject']}: {each['message']}" for each in findings if each["grade"] == grade]


def test_slurms_hooks_that_cannot_tell_the_gpus(node):
    def run_a_job():
        for hook in "prolog", "epilog":
            run(ROOT / "conf/slurm" / hook, env={
                "PATH": f"{node.folder}:{os.defpath}", "GPUVET_SLURM_DIR": node.folder,
                "SLURM_CONF": node.folder / "slurm.conf", "SLURMD_NODENAME": "node",
                "SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "0",
            })

    node.only_probes("launch")
    node.write(small_gpu(device="/dev/nvidia0"))
    node.start().wait_for_state("healthy")
    write_client(node)
    write_script(node.folder / "logger", "")
    (node.folder / "slurm.conf").write_text("NodeName=node Gres=gpu:1\n")
    run_a_job()
    [problem] = graded(node, "problem")
    assert problem.startswith("Slurm: ") and "probes none" in problem and "gres.conf" in problem

    (node.folder / "gres.conf").write_text("Name=gpu File=/dev/nvidia0\n")
    run_a_job()
    assert graded(node, "problem") == []


@pytest.mark.parametrize("hours, busy, grade", [
    (47, False, None), (73, False, "problem"), (73, True, "note"),
])
def test_a_hold_that_is_days_old(node, hours, busy, grade):
    since, now = (time.strftime("%FT%TZ", time.gmtime(3600 * hour)) for hour in (1, 1 + hours))
    gpu = {"state": "untested", "busy": busy, "holds": ["job"],
           "hold_details": [{"owner": "job", "since": since}]}
    with stand_in(node, reply(document(gpu, time=now))):
        for each in "problem", "note":
            expected = f'{gpu_id(0)}: "job" took its hold 3 d ago'
            assert any(text.startswith(expected) for text in graded(node, each)) == (each == grade)


def test_the_daemons_own_holds_have_a_time(node):
    node.only_probes("launch")
    node.start().wait_for_state("healthy")
    node.control("hold", owner="job")
    [hold] = node.request("GET", "/api/v1/verdicts").json()["gpus"][0]["hold_details"]
    assert hold["owner"] == "job" and time.strptime(hold["since"], "%Y-%m-%dT%H:%M:%SZ")


def test_a_journal_that_cannot_be_read(node, tmp_path):
    def journal_problems():
        return [text for text in graded(node, "problem", **host.env) if text.startswith("journal")]

    host = AmdHost(tmp_path)
    host.add_card(1)
    host.start_job(gpu_id(0))
    node.settings.update({"gpus.platform": "amd", "gpus.sysfs": host.sysfs})
    assert "this user finds no kernel message" in journal_problems()[0]
    node.start(env=host.env)
    assert "the daemon finds" in wait_for(journal_problems, "the first inspection")[0]

    host.log("Linux version 6.1")
    node.control("run")
    assert journal_problems() == []
