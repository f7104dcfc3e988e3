"""Drives a cluster that has a real kubelet, as its operator and its users would."""

import json

from helpers.harness import gpu_id, small_gpu
from helpers.kubelet_root import IMAGE, SANDBOX_IMAGE
from helpers.kubernetes import CHART, eventually

OURS = {"key": "gpuvet/failed", "effect": "NoSchedule"}
OTHER = {"key": "gpuvet/failed", "effect": "PreferNoSchedule"}
UUIDS = [f"SIM-{number:08}" for number in (1, 2, 3)]
DRA = "resource.k8s.io/v1"


def host_folders(*paths):
    """A pod's volumes, and its container's mounts."""
    names = {f"host-{number}": path for number, path in enumerate(paths)}
    return ([{"name": name, "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
             for name, path in names.items()],
            [{"name": name, "mountPath": path} for name, path in names.items()])


class Site:
    """What an operator and a user do to the cluster."""

    def __init__(self, cluster):
        self.cluster, self.kubectl, self.get = cluster, cluster.kubectl, cluster.get

    def set_hardware(self, *faults, **node):
        """`faults` are by position. Each is a kind, or a whole GPU."""
        gpus = [fault if isinstance(fault, dict) else small_gpu(fault)
                for fault in (*faults, None, None, None)[:3]]
        draft = self.cluster.files / "node.draft"
        draft.write_text(json.dumps({"gpus": gpus, **node}))
        draft.replace(draft.with_suffix(".json"))

    def start_operator(self, mode):
        """`mode` is "dra" or a resource. Like a vendor's, its pod does not tolerate our taint."""
        volumes, mounts = host_folders(
            "/usr", "/test", "/run/toolkit", "/var/lib/kubelet/device-plugins",
            "/var/lib/kubelet/plugins_registry")
        labels = {"app": "operator"}
        self.cluster.apply("DaemonSet", "operator", "apps/v1", spec={
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {
                "nodeSelector": {"nvidia.com/gpu.present": "true"}, "volumes": volumes,
                "terminationGracePeriodSeconds": 0,
                "containers": [{
                    "name": "plugin", "image": SANDBOX_IMAGE, "volumeMounts": mounts,
                    "command": ["python3", "/test/kubelet_plugin.py", mode, *UUIDS],
                }],
            }},
        })

    def wait_for_plugin(self, gpus, resource="nvidia.com/gpu"):
        eventually(lambda: self.node()["status"]["allocatable"].get(resource, "0") == str(gpus),
                   f"the node to advertise {gpus} GPUs")

    def helm(self, *arguments):
        return self.cluster.run("helm", *arguments, "--namespace=gpuvet")

    def install(self, *settings):
        self.helm("upgrade", "--install", "--create-namespace", "--wait", "gpuvet", CHART,
                  f"--values={self.cluster.folder}/values.json",
                  *(f"--set={setting}" for setting in settings))

    def gpuvet(self, *arguments, check=True):
        return self.kubectl("exec", "--namespace=gpuvet", "daemonset/gpuvet-nvidia", "--",
                            "gpuvet", *arguments, check=check).stdout

    def status(self):
        return json.loads(self.gpuvet("status", "--json", check=False) or '{"gpus": []}')

    def wait_for_state(self, state, reason=None):
        def reached():
            status = self.status()
            return status.get("state") == state and reason in (None, status["reason"]) and status

        return eventually(reached, f"the node to be {state}")

    def inspect(self):
        self.gpuvet("check", "--fresh", "--timeout=60", check=False)

    def break_gpu(self, position):
        self.set_hardware(*[None] * position, "shuffle_bit")
        self.inspect()
        self.wait_for_state("failed", "wrong_result")

    def repair(self):
        self.set_hardware()
        self.gpuvet("clear", "--all")
        # That also ends the pass of a GPU that a pod has.
        eventually(lambda: all(gpu["state"] == "healthy" or gpu["holds"]
                               for gpu in self.status()["gpus"]), "the retest")

    def holders(self):
        return [gpu["holds"] for gpu in self.status()["gpus"]]

    def node(self):
        return self.get("node/one")

    def is_tainted(self):
        taints = self.node()["spec"]["taints"]
        assert OTHER in taints
        return OURS in taints

    def wait_for_taint(self, wanted):
        eventually(lambda: self.is_tainted() == wanted, f"the taint to be {wanted}")

    def condition(self):
        return next((each for each in self.node()["status"]["conditions"]
                     if each["type"] == "GPUFailed"), {})

    def wait_for_condition(self, status):
        eventually(lambda: self.condition().get("status") == status, f"GPUFailed={status}")

    def our_pod(self, name):
        pods = self.get("pods", "--namespace=gpuvet", f"--selector=app.kubernetes.io/name={name}")
        return pods["items"][0]

    def agent_log(self):
        return self.kubectl("logs", "--namespace=gpuvet", "daemonset/gpuvet-agent-nvidia").stdout

    def replace_our_pods(self):
        self.kubectl("delete", "pods", "--all", "--namespace=gpuvet")
        for name in "gpuvet-nvidia", "gpuvet-agent-nvidia":
            self.kubectl("rollout", "status", "--namespace=gpuvet", f"daemonset/{name}")

    def submit(self, name, gpus=1, claimed=None, folders=(), resource="nvidia.com/gpu"):
        """`claimed` asks through DRA, and is the devices that the scheduler is expected to give."""
        volumes, mounts = host_folders(*folders)
        container = {"name": "job", "image": IMAGE, "command": ["sleep", "infinity"],
                     "volumeMounts": mounts, "resources": {"limits": {resource: gpus}}}
        spec = {"containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 1}
        if claimed:
            (self.cluster.files / "claims" / name).write_text(" ".join(claimed))
            self.cluster.apply("ResourceClaim", name, DRA, spec={"devices": {"requests": [{
                "name": "gpus",
                "exactly": {"deviceClassName": "gpu.nvidia.com", "count": len(claimed)},
            }]}})
            container["resources"] = {"claims": [{"name": "gpus"}]}
            spec["resourceClaims"] = [{"name": "gpus", "resourceClaimName": name}]
        self.cluster.apply("Pod", name, spec=spec)

    def wait_until_running(self, name):
        eventually(lambda: self.get("pod", name)["status"]["phase"] == "Running", f"{name} to run")

    def why_pending(self, name):
        scheduled, = eventually(lambda: self.get("pod", name)["status"].get("conditions"),
                                "the scheduler")
        assert scheduled["status"] == "False"
        return scheduled["message"]

    def end_jobs(self):
        self.kubectl("delete", "pods", "--selector=app!=operator")
        eventually(lambda: self.holders() == [[], [], []], "the releases")
        self.wait_for_state("healthy")

    def publish(self, generation, *positions):
        """gpu-N is the card at the Nth position given."""
        self.cluster.apply("ResourceSlice", "one", DRA, spec={
            "driver": "gpu.nvidia.com", "nodeName": "one",
            "pool": {"name": "one", "generation": generation, "resourceSliceCount": 1},
            "devices": [{"name": f"gpu-{number}", "attributes": {
                "resource.kubernetes.io/pciBusID": {"string": gpu_id(position)},
            }} for number, position in enumerate(positions)],
        })

    def tainted_devices(self):
        return sorted(rule["spec"]["deviceSelector"]["device"]
                      for rule in self.get("devicetaintrules")["items"])

    def wait_for_rules(self, *devices):
        eventually(lambda: self.tainted_devices() == list(devices), f"rules for {devices}")

    def burn_pods(self):
        return self.get("pods", "--namespace=gpuvet",
                        "--selector=app.kubernetes.io/name=gpuvet-burn")["items"]

    def wait_for_burn(self, job, phase):
        def found():
            return next((pod["metadata"]["name"] for pod in self.burn_pods()
                         if pod["metadata"]["name"].startswith(job)
                         and pod["status"]["phase"] == phase), None)

        return eventually(found, f"a burn that is {phase}")

    def log_of(self, pod):
        return self.kubectl("logs", "--namespace=gpuvet", pod).stdout
