"""The chart and the image on a real API server, scheduler, kubelet and containerd.

The GPUs are simulated, and tests/mocks/kubelet_plugin.py stands in for a vendor's operator. The
tests run in order on one cluster, and each leaves its node healthy.
"""

import json
import shutil
from pathlib import Path

import pytest

from helpers.harness import ROOT, all_probes_but, gpu_id, run, small_gpu
from helpers.kubelet_root import IMAGE
from helpers.kubernetes import NEEDS_KUBERNETES, control_plane, eventually
from helpers.kubernetes_site import DRA, OURS, Site
from helpers.roots import IN_A_ROOT

pytestmark = [*IN_A_ROOT, NEEDS_KUBERNETES]

RENAMED = "nvidia.com/a100"
RULES = "resource.k8s.io/v1alpha3"
MACHINE_SETTINGS = [Path("/proc/sys", name) for name in (
    "kernel/panic", "kernel/panic_on_oops", "vm/overcommit_memory", "kernel/keys/root_maxkeys")]

VALUES = {
    "image": dict(zip(("repository", "tag"), IMAGE.split(":"))),
    "minReadySeconds": 0,
    "settings": {
        "gpus": {"platform": "sim", "driver_grace": "2s"},
        "sim": {"node": "/test/node.json"},
        "probes": {"disable": all_probes_but("shuffle"), "interval": "1d", "timeout": "2min",
                   "full_interval": 0},
    },
    "extraVolumes": [{"name": "test", "hostPath": {"path": "/test"}}],
    "extraVolumeMounts": [{"name": "test", "mountPath": "/test", "readOnly": True}],
}

# For kustomize: the agent reads the simulator's stored verdicts, and the daemon cannot start.
PATCHES = [{"target": {"kind": "DaemonSet", "name": name}, "patch": json.dumps(
    [{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": argument}]
)} for name, argument in (("gpuvet-agent", "--set=gpus.platform=sim"), ("gpuvet", "--no-such"))]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    before = [setting.read_text() for setting in MACHINE_SETTINGS]
    (folder / "values.json").write_text(json.dumps(VALUES))
    with control_plane(folder) as cluster:
        site = Site(cluster)
        site.set_hardware()
        cluster.prepare_node()
        cluster.boot_node()
        eventually(lambda: cluster.succeeds("get", "node/one"), "the kubelet")
        cluster.kubectl("label", "node/one", "nvidia.com/gpu.present=true")
        cluster.kubectl("taint", "node", "one", "gpuvet/failed:PreferNoSchedule")
        cluster.apply("RuntimeClass", "nvidia", "node.k8s.io/v1", handler="nvidia")
        cluster.apply("DeviceClass", "gpu.nvidia.com", DRA, spec={})
        site.start_operator("nvidia.com/gpu")
        site.wait_for_plugin(3)
        site.install()
        site.wait_for_state("healthy")
        yield site
    shutil.rmtree(folder / "lib")
    assert [setting.read_text() for setting in MACHINE_SETTINGS] == before


def test_helm_install_runs_the_pods_from_an_image_without_systemd(site):
    assert site.status()["host"] == "one"
    site.wait_for_condition("False")
    assert not site.is_tainted()
    packages = site.kubectl("exec", "--namespace=gpuvet", "daemonset/gpuvet-nvidia", "--",
                            "dpkg-query", "--show", "--showformat=${Package} ").stdout.split()
    assert "gpuvet" in packages and "systemd" not in packages


def test_a_pods_gpus_are_held_then_probed_and_the_history_tells_its_story(site):
    site.submit("train-0", gpus=2, folders=["/run/gpuvet/jobs"])
    site.submit("train-1")
    eventually(lambda: sorted(site.holders()) == [
        ["pod-default/train-0"], ["pod-default/train-0"], ["pod-default/train-1"]], "the holds")
    site.wait_until_running("train-0")
    sockets = site.kubectl("exec", "train-0", "--", "find", "/run", "-type", "s").stdout
    assert sockets.split() == ["/run/gpuvet/jobs/gpuvet.sock"]
    site.end_jobs()

    def story(owner):
        return json.loads(site.gpuvet("history", "--json", "--owner", owner))["holds"]

    eventually(lambda: all(hold["round_after"] for hold in story("pod-default/train-*")), "rounds")
    assert len(story("pod-default/train-0")) == 2
    assert [(hold["round_before"]["outcome"], hold["round_after"]["outcome"])
            for hold in story("pod-default/train-*")] == [("pass", "pass")] * 3


def test_without_dra_the_node_is_tainted_until_clear(site):
    site.submit("running")
    site.wait_until_running("running")
    free = eventually(lambda: any(holders := site.holders()) and holders, "the hold").index([])
    site.break_gpu(free)
    site.wait_for_taint(True)
    site.wait_for_condition("True")
    assert gpu_id(free) in site.condition()["message"]
    site.kubectl("taint", "node", "one", "gpuvet/failed:NoSchedule-")
    site.wait_for_taint(True)
    site.submit("waiting")
    assert "taint" in site.why_pending("waiting")

    site.repair()
    site.wait_until_running("waiting")
    site.wait_for_condition("False")
    assert site.get("pod/running")["status"]["phase"] == "Running"
    site.end_jobs()


def test_restarts_and_an_outage_of_the_api_lose_nothing(site):
    site.submit("long", folders=["/run/gpuvet/jobs"])
    site.wait_until_running("long")
    holders = eventually(lambda: any(found := site.holders()) and found, "the hold")
    site.break_gpu(holders.index([]))
    site.wait_for_taint(True)
    site.wait_for_condition("True")
    since = site.condition()["lastTransitionTime"]
    site.replace_our_pods()
    assert site.wait_for_state("failed") and site.holders() == holders
    assert site.is_tainted() and site.condition()["lastTransitionTime"] == since
    assert "lifted" not in site.agent_log()
    site.kubectl("exec", "long", "--", "test", "-S", "/run/gpuvet/jobs/gpuvet.sock")
    site.repair()
    site.wait_for_taint(False)

    # A GPU fails while the API is down. The daemon finds that at its next inspection.
    site.cluster.server.close()
    site.set_hardware(*[None] * holders.index([]), small_gpu(telemetry={"xid": 79}))
    log, = site.cluster.folder.glob("upper/var/log/pods/gpuvet_gpuvet-agent-*/agent/*.log")
    eventually(lambda: "cannot update the node" in log.read_text(), "the agent to try")
    site.cluster.start_server()
    site.wait_for_taint(True)
    assert site.holders() == holders
    site.repair()
    site.wait_for_taint(False)
    site.end_jobs()


def test_a_driver_that_is_away_for_long_and_comes_back_as_another_version(site):
    def restarts():
        return site.our_pod("gpuvet")["status"]["containerStatuses"][0]["restartCount"]

    before, taintings = restarts(), site.agent_log().count("tainted the node")
    site.set_hardware(driver_error="the module is not loaded")
    site.inspect()
    site.wait_for_state("failed", "missing")
    eventually(lambda: "missing" in site.condition()["message"], "the agent to see that")
    assert site.condition()["status"] == "Unknown" and not site.is_tainted()

    site.set_hardware(driver="sim-2")
    site.inspect()
    eventually(lambda: restarts() == before + 1, "a container with the new libraries")
    assert site.wait_for_state("healthy")["gpus"][0]["driver"] == "sim-2"
    site.wait_for_condition("False")
    assert site.agent_log().count("tainted the node") == taintings

    # The operator may also take our pod away, with the failure stored.
    site.set_hardware(driver_error="the module is not loaded")
    site.inspect()
    site.wait_for_state("failed", "missing")
    site.kubectl("label", "node/one", "nvidia.com/gpu.deploy.client=paused-for-driver-upgrade")
    site.kubectl("wait", "--for=delete", "--timeout=4m", "--namespace=gpuvet", "pods",
                 "--selector=app.kubernetes.io/name=gpuvet")
    site.set_hardware()
    site.kubectl("label", "--overwrite", "node/one", "nvidia.com/gpu.deploy.client=true")
    site.wait_for_state("healthy")
    site.wait_for_condition("False")
    assert site.agent_log().count("tainted the node") == taintings


def test_a_tainted_node_comes_back_by_itself_after_its_repair_and_reboot(site):
    site.break_gpu(1)
    site.wait_for_taint(True)
    site.cluster.node.close()
    # The operator replaces its pods, and without them the daemon's runtime does not work.
    site.kubectl("delete", "pods", "--selector=app=operator", "--force")
    assert site.is_tainted() and not site.get("pods")["items"]
    site.set_hardware(None, small_gpu(uuid="SIM-new"))
    site.cluster.boot_node()
    assert site.wait_for_state("healthy")["gpus"][1]["uuid"] == "SIM-new"
    site.wait_for_taint(False)
    site.wait_for_condition("False")
    site.submit("after-repair")
    site.wait_until_running("after-repair")
    site.end_jobs()
    site.repair()


def test_a_burn_runs_on_a_tainted_node_and_an_idle_burn_gives_way(site):
    site.break_gpu(0)
    site.wait_for_taint(True)
    burns = "burn.vendor=nvidia", "burn.gpus=3", "burn.idle.pods=1", "burn.idle.schedule=0 0 1 1 *"
    site.install(*burns, "burn.duration=2s", "burn.nodes={one}")
    record = json.loads(site.log_of(site.wait_for_burn("gpuvet-burn-one", "Failed")))
    assert [gpu["state"] for gpu in record["gpus"]] == ["failed", "healthy", "healthy"]
    site.set_hardware()
    site.gpuvet("clear", "--all", "--force")
    site.wait_for_taint(False)

    def start_idle_burn(name):
        site.kubectl("create", "job", "--namespace=gpuvet", "--from=cronjob/gpuvet-idle-burn", name)

    site.install(*burns, "burn.idle.duration=30min")
    site.submit("first")
    site.wait_until_running("first")
    start_idle_burn("preempted")
    site.wait_for_burn("preempted", "Pending")
    site.kubectl("delete", "pod", "first")
    site.wait_for_burn("preempted", "Running")
    site.submit("second")
    site.wait_until_running("second")
    site.end_jobs()

    site.install(*burns, "burn.idle.duration=2s")
    start_idle_burn("due")
    record = json.loads(site.log_of(site.wait_for_burn("due", "Succeeded")))
    assert all(gpu["burn"]["complete"] for gpu in record["gpus"])
    start_idle_burn("not-due")
    assert "was burned at" in site.log_of(site.wait_for_burn("not-due", "Succeeded"))
    site.wait_for_state("healthy")


def test_gpus_that_the_site_has_renamed_are_held_and_kept_out(site):
    site.start_operator(RENAMED)
    site.wait_for_plugin(0)
    site.wait_for_plugin(3, RENAMED)
    site.submit("renamed", resource=RENAMED)
    free = eventually(lambda: any(holders := site.holders()) and holders, "the hold").index([])
    assert site.holders().count([]) == 2
    site.break_gpu(free)
    site.wait_for_taint(True)
    site.repair()
    site.wait_for_taint(False)
    site.end_jobs()


def test_under_dra_the_failed_card_alone_is_kept_out(site):
    site.start_operator("dra")
    site.wait_for_plugin(0)
    site.wait_for_plugin(0, RENAMED)
    site.install("deviceTaints=true")
    site.publish(1, 0, 1, 2)
    site.break_gpu(0)
    site.wait_for_rules("gpu-0")
    site.submit("two", claimed=["gpu-1", "gpu-2"])
    site.wait_until_running("two")
    allocation = site.get("resourceclaim/two")["status"]["allocation"]["devices"]["results"]
    assert sorted(result["device"] for result in allocation) == ["gpu-1", "gpu-2"]
    eventually(lambda: site.holders() == [[], ["pod-default/two"], ["pod-default/two"]], "holds")
    site.submit("third", claimed=["gpu-0"])
    assert "claim" in site.why_pending("third") and not site.is_tainted()
    site.repair()
    site.wait_until_running("third")
    assert site.tainted_devices() == []
    site.end_jobs()
    site.kubectl("delete", "resourceclaims", "--all")

    # The rule follows the card to another name, and a card with no device taints the node.
    site.break_gpu(0)
    site.wait_for_rules("gpu-0")
    site.publish(2, 2, 1, 0)
    site.wait_for_rules("gpu-2")
    site.install("deviceTaints=true", "burn.vendor=nvidia", "burn.claim=true", "burn.nodes={one}")
    claim = eventually(lambda: [each for each in site.get("resourceclaims", "-n=gpuvet")["items"]
                                if "allocation" in each["status"]], "the burn's claim")[0]
    assert len(claim["status"]["allocation"]["devices"]["results"]) == 3
    site.install("deviceTaints=true")
    site.publish(3, 2, 1)
    site.wait_for_taint(True)
    site.publish(4, 0, 1, 2)
    site.wait_for_taint(False)
    site.repair()
    site.wait_for_rules()


def test_the_token_can_touch_no_other_node_and_no_other_nodes_devices(site):
    site.install("deviceTaints=true")
    token = site.kubectl("create", "token", "--namespace=gpuvet", "gpuvet",
                         "--bound-object-kind=Pod", "--bound-object-name",
                         site.our_pod("gpuvet-agent")["metadata"]["name"]).stdout.strip()

    def allowed(*command):
        done = site.kubectl(*command, f"--token={token}", "--dry-run=server", check=False)
        assert done.returncode == 0 or "gpuvet may change" in done.stderr or (
            "cannot delete" in done.stderr), done.stderr
        return done.returncode == 0

    def may_set_status(node, **status):
        return allowed("patch", "node", node, "--subresource=status",
                       "--patch", json.dumps({"status": status}))

    def rule(name="mine", taint=OURS, **selector):
        return site.cluster.manifest("DeviceTaintRule", name, RULES,
                                     spec={"deviceSelector": selector, "taint": taint})

    assert allowed("taint", "node", "one", "gpuvet/failed:NoSchedule")
    for command in (
        "taint node two gpuvet/failed:NoSchedule", "taint node one gpuvet/failed:NoExecute",
        "taint node one other:NoSchedule", "taint node one gpuvet/failed:PreferNoSchedule-",
        "label node one a=b", "label node one kubernetes.io/os-", "annotate node one a=b",
        "delete node one", 'patch node one -p {"metadata":{"finalizers":["a/b"]}}',
        'patch node one -p {"spec":{"unschedulable":true}}',
    ):
        assert not allowed(*command.split()), command

    failed = [{"type": "GPUFailed", "status": "True"}]
    assert may_set_status("one", conditions=failed)
    assert not may_set_status("two", conditions=failed)
    assert not may_set_status("one", conditions=[{"type": "Ready", "status": "False"}])
    assert not may_set_status("one", allocatable={"cpu": "0"})

    mine = {"driver": "gpu.nvidia.com", "pool": "one", "device": "gpu-0"}
    assert allowed("create", rule(**mine))
    for change in {"pool": "two"}, {"pool": None}, {"device": None}, {"driver": "nic.example.com"}:
        assert not allowed("create", rule(**{**mine, **change})), change
    assert not allowed("create", rule())
    assert not allowed("create", rule(taint={**OURS, "effect": "NoExecute"}, **mine))
    site.kubectl("create", rule("theirs", **{**mine, "pool": "two"}))
    assert not allowed("delete", "devicetaintrule/theirs")
    site.kubectl("delete", "devicetaintrule/theirs")


def test_enforce_false_and_uninstalling_lift_everything(site):
    site.break_gpu(0)
    site.wait_for_rules("gpu-0")
    site.install("deviceTaints=true", "enforce=false")
    site.wait_for_rules()
    assert not site.is_tainted() and site.condition()["status"] == "True"

    site.install("deviceTaints=true")
    site.wait_for_rules("gpu-0")
    site.kubectl("taint", "node", "two", "gpuvet/failed:NoSchedule")
    site.helm("uninstall", "--wait", "gpuvet")
    assert site.tainted_devices() == [] and not site.is_tainted() and not site.condition()
    assert "taints" not in site.get("node/two")["spec"]
    assert "gpuvet" not in site.kubectl("get", "clusterroles,validatingadmissionpolicies").stdout


def test_kubectl_apply_k_works_without_the_prometheus_operator(site):
    manifests = shutil.copytree(ROOT / "conf/kubernetes", site.cluster.folder / "manifests")
    assert "gpuvet-taint" not in run("kubectl", "kustomize", manifests).stdout
    site.kubectl("apply", "--validate=strict", "-k", manifests)

    # With the taint, the failure that the last test stored keeps pods out though no daemon runs.
    choices = manifests / "kustomization.yaml"
    choices.write_text(choices.read_text().replace("# - taint", "- taint").replace("  - npd", "")
                       .replace("newName: gpuvet", "newName: localhost/gpuvet")
                       .replace("newTag: ", "newTag: test # ") + f"patches: {json.dumps(PATCHES)}")
    site.kubectl("apply", "--validate=strict", "-k", manifests)
    site.kubectl("label", "node/one", "gpuvet=enabled")
    site.wait_for_taint(True)
    assert not site.condition()
