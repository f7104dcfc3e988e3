"""A real control plane in a network namespace of its own, and a real node named "one"."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from helpers.harness import ROOT, TIMEOUT, run, wait_for
from helpers.kubelet_root import SANDBOX_IMAGE, image_archives, node_root
from helpers.peers import running, write_script

CHART = ROOT / "conf/helm/gpuvet"
API, NODE_ADDRESS = "10.96.0.1", "10.96.0.2"
GATES = "--feature-gates=DRADeviceTaints=true"

NEEDS_KUBERNETES = pytest.mark.skipif(
    not all(map(shutil.which, ("kube-apiserver", "kubelet", "kubectl", "helm", "etcd"))),
    reason="needs Kubernetes, Helm and etcd on PATH, or micromamba to install them")

KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "address": NODE_ADDRESS, "authorization": {"mode": "AlwaysAllow"},
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    # With these it changes nothing outside its namespaces.
    "protectKernelDefaults": True, "cgroupsPerQOS": False, "enforceNodeAllocatable": [],
    "makeIPTablesUtilChains": False, "oomScoreAdj": 0, "maxOpenFiles": 1024,
    "failSwapOn": False, "localStorageCapacityIsolation": False, "resolvConf": "",
    "evictionHard": {"memory.available": "0%"}, "imageGCHighThresholdPercent": 100,
    "nodeStatusUpdateFrequency": "2s", "crashLoopBackOff": {"maxContainerRestartPeriod": "5s"},
    "featureGates": {"KubeletCrashLoopBackOffMax": True},
}

CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{SANDBOX_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "/test/cni"}}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
runtime_type = "io.containerd.runc.v2"
options = {{BinaryName = "/test/vendor-runtime"}}
"""

POD_NETWORK = {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {
    "type": "host-local", "subnet": "10.97.0.0/24", "routes": [{"dst": "0.0.0.0/0"}],
    "dataDir": "/run/cni",
}}]}


def eventually(condition, what):
    """`wait_for`, for a condition that costs a process each time."""
    return wait_for(lambda: condition() or time.sleep(1), what, 2 * TIMEOUT)


class Cluster:
    def __init__(self, folder, network):
        self.folder, self.files = folder, folder / "files"
        self.inside = ["nsenter", f"--net=/proc/{network}/ns/net"]
        self.server, self.node = contextlib.ExitStack(), contextlib.ExitStack()
        self.files.mkdir()
        self.config = self.files / "kubeconfig"
        self.config.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "users": [{"name": "admin", "user": {"token": "secret"}}],
            "clusters": [{"name": "test", "cluster": {
                "server": f"https://{API}", "certificate-authority": "apiserver.crt"}}],
        }))
        self.config.chmod(0o600)
        self.environment = {"PATH": os.environ["PATH"], "HOME": folder, "KUBECONFIG": self.config}

    @contextlib.contextmanager
    def running(self, *command, log=None):
        with (self.folder / f"{log or command[0]}.log").open("a") as output, running(
            *self.inside, *command, env=self.environment, stdout=output, stderr=output
        ) as process:
            yield process

    def start_server(self):
        key = self.folder / "key.pem"
        self.server.enter_context(self.running(
            "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", f"--cert-dir={self.files}",
            f"--bind-address={API}", f"--advertise-address={API}", "--secure-port=443",
            "--service-cluster-ip-range=10.96.0.0/24", "--authorization-mode=RBAC",
            f"--token-auth-file={self.folder}/tokens", "--service-account-issuer=test",
            f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}",
            "--allow-privileged", "--kubelet-preferred-address-types=InternalIP", GATES,
            "--runtime-config=resource.k8s.io/v1alpha3=true",
            # The controller that would lift that taint is not run.
            "--disable-admission-plugins=TaintNodesByCondition",
        ))
        eventually(lambda: self.succeeds("get", "--raw=/readyz"), "the API server")

    def run(self, *command, **options):
        return run(*self.inside, *command, env=self.environment, **options)

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", *arguments, **options)

    def succeeds(self, *arguments):
        return self.kubectl(*arguments, check=False).returncode == 0

    def get(self, *what):
        return json.loads(self.kubectl("get", "--output=json", *what).stdout)

    def manifest(self, kind, name, api="v1", **fields):
        """Writes an object to a file, and returns the argument that names that."""
        fields["metadata"] = {"name": name, **fields.get("metadata", {})}
        file = self.folder / "manifest.json"
        file.write_text(json.dumps({"apiVersion": api, "kind": kind, **fields}))
        return f"--filename={file}"

    def apply(self, kind, name, api="v1", **fields):
        self.kubectl("apply", self.manifest(kind, name, api, **fields))

    def prepare_node(self):
        for name in "images", "cni", "claims":
            (self.files / name).mkdir()
        for archive in image_archives():
            shutil.copy(archive, self.files / "images")
        for name in "mocks/kubelet_plugin.py", "helpers/protobuf.py":
            shutil.copy(ROOT / "tests" / name, self.files)
        (self.files / "kubelet.json").write_text(json.dumps(KUBELET))
        (self.files / "containerd.toml").write_text(CONTAINERD)
        (self.files / "cni/pods.conflist").write_text(json.dumps(POD_NETWORK))
        # Like NVIDIA's, this runtime works only once a pod of the operator has run since the boot.
        write_script(self.files / "vendor-runtime",
                     '[[ " $* " != *" create "* || -e /run/toolkit/ready ]] && exec runc "$@"')

    def boot_node(self):
        cgroups = self.node.enter_context(child_cgroups())
        join = "".join(f"echo $$ >{path}/cgroup.procs; " for path in cgroups.values())
        self.node.enter_context(self.running(
            "sh", "-ec", f'{join} exec "$@"', "sh", "unshare", "--mount", "--pid", "--uts", "--ipc",
            "--cgroup", "--kill-child", ROOT / "tests/mocks/kubernetes-node", node_root(),
            self.folder, shutil.which("kubelet"), *cgroups, log="node"))


def remove_cgroup(path):
    with contextlib.suppress(OSError):
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)
    return not path.exists()


@contextlib.contextmanager
def child_cgroups():
    """A new cgroup below ours in each hierarchy, by "MOUNT:CONTROLLERS"."""
    made = {}
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    try:
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, ours = line.split(":", 2)
            for _, mount, kind, options, *_ in mounts:
                if kind != ("cgroup" if controllers else "cgroup2") or (
                        controllers and not set(controllers.split(",")) <= set(options.split(","))):
                    continue
                path = Path(mount + ours) / f"gpuvet-test-{os.getpid()}"
                path.mkdir()
                made[f"{mount}:{controllers}"] = path
                for name in ("cpuset.cpus", "cpuset.mems") if "cpuset" in controllers else ():
                    (path / name).write_text((path.parent / name).read_text())
        yield made
    finally:
        for path in made.values():
            wait_for(lambda: remove_cgroup(path), "the node's processes to end")


@contextlib.contextmanager
def control_plane(folder):
    """It has a second node, "two", which is only an object."""
    with contextlib.ExitStack() as stack:
        holder = stack.enter_context(running(
            "unshare", "--net", "sh", "-c", "echo; exec sleep infinity", stdout=subprocess.PIPE))
        assert holder.stdout.readline() == b"\n"
        cluster = Cluster(folder, holder.pid)
        cluster.run("ip", "link", "set", "lo", "up")
        for address in API, NODE_ADDRESS:
            cluster.run("ip", "address", "add", address, "dev", "lo")
        run("openssl", "genrsa", "-out", folder / "key.pem")
        (folder / "tokens").write_text("secret,admin,admin,system:masters\n")
        stack.enter_context(
            cluster.running("etcd", f"--data-dir={folder}/etcd", "--unsafe-no-fsync"))
        stack.enter_context(cluster.server)
        cluster.start_server()
        common = f"--kubeconfig={cluster.config}", "--secure-port=0", "--leader-elect=false", GATES
        stack.enter_context(cluster.running("kube-scheduler", *common))
        stack.enter_context(cluster.running(
            "kube-controller-manager", *common, f"--root-ca-file={cluster.files}/apiserver.crt",
            "--controllers=daemonset,job,cronjob,serviceaccount,root-ca-cert-publisher,"
            "resourceclaim-controller,garbagecollector"))
        cluster.apply("Node", "two")
        stack.enter_context(cluster.node)
        yield cluster
