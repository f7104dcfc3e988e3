"""conf/kubernetes against a real API server and scheduler. There is no kubelet, so no pod runs."""

import contextlib
import json
import os
import shutil

import pytest

from helpers.harness import ROOT, run, small_gpu, wait_for
from helpers.peers import free_port, running, write_client

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(
        not all(map(shutil.which, ("kube-apiserver", "kube-scheduler", "kubectl", "etcd"))),
        reason="needs Kubernetes and etcd on PATH, or micromamba to install them",
    ),
]

# Stands in for the Prometheus Operator's definition, so a PodMonitor's own fields go unchecked.
POD_MONITORS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "podmonitors.monitoring.coreos.com"},
    "spec": {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "PodMonitor", "plural": "podmonitors"},
        "versions": [{
            "name": "v1", "served": True, "storage": True,
            "schema": {"openAPIV3Schema": {
                "type": "object", "x-kubernetes-preserve-unknown-fields": True,
            }},
        }],
    },
}

OURS = {"key": "gpuvet/failed", "effect": "NoSchedule"}
OTHERS = [{"key": "dedicated", "value": "a", "effect": "NoSchedule"},
          {"key": "gpuvet/failed", "effect": "PreferNoSchedule"}]


class Cluster:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.store = f"http://127.0.0.1:{free_port()}"
        self.server = contextlib.ExitStack()
        run("openssl", "genrsa", "-out", folder / "key.pem")
        (folder / "tokens").write_text("secret,admin,admin,system:masters\n")
        (folder / "config").write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "users": [{"name": "admin", "user": {"token": "secret"}}],
            "clusters": [{"name": "test", "cluster": {
                "server": f"https://127.0.0.1:{self.port}",
                "certificate-authority": str(folder / "apiserver.crt"),
            }}],
        }))

    def start_server(self):
        key = self.folder / "key.pem"
        self.server.enter_context(running(
            "kube-apiserver", f"--etcd-servers={self.store}", f"--cert-dir={self.folder}",
            "--bind-address=127.0.0.1", f"--secure-port={self.port}",
            "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            f"--token-auth-file={self.folder}/tokens", "--authorization-mode=RBAC",
            "--allow-privileged", "--service-account-issuer=test",
            f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}",
            # No kubelet would ever report a node as ready.
            "--disable-admission-plugins=TaintNodesByCondition",
        ))
        wait_for(lambda: self.kubectl("get", "--raw=/readyz", check=False).returncode == 0,
                 "the server")

    def kubectl(self, *arguments, check=True):
        return run("kubectl", f"--kubeconfig={self.folder}/config",
                   f"--cache-dir={self.folder}/cache", *arguments, check=check)

    def get(self, *what):
        return json.loads(self.kubectl("get", "--output=json", *what).stdout)

    def create(self, kind, name, namespace="default", **fields):
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}
        (self.folder / "manifest.json").write_text(json.dumps(manifest))
        self.kubectl("create", "--warnings-as-errors", f"--namespace={namespace}",
                     f"--filename={self.folder}/manifest.json")

    def taints(self):
        return self.get("node/one")["spec"].get("taints", [])

    def schedules(self, name, namespace="default"):
        """Waits for the scheduler's word on a pod."""
        conditions = wait_for(
            lambda: self.get(f"--namespace={namespace}", "pod", name)["status"].get("conditions"),
            "the scheduler")
        assert conditions[0]["status"] == "True" or "taint" in conditions[0]["message"]
        return conditions[0]["status"] == "True"

    def takes_new_pod(self, name):
        self.create("Pod", name, spec={
            "containers": [{"name": "job", "image": "job"}], "nodeSelector": {"gpuvet": "enabled"},
            "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        })
        return self.schedules(name)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two nodes, of which "one" has our pod, with the manifests and the optional taint."""
    folder = tmp_path_factory.mktemp("cluster")
    cluster = Cluster(folder)
    manifests = shutil.copytree(ROOT / "conf/kubernetes", folder / "manifests")
    choices = manifests / "kustomization.yaml"
    choices.write_text(choices.read_text().replace("# - taint", "- taint"))

    with running(
        "etcd", f"--data-dir={folder}/etcd", f"--listen-client-urls={cluster.store}",
        f"--advertise-client-urls={cluster.store}",
        f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
    ), cluster.server:
        cluster.start_server()
        cluster.create(name=None, **POD_MONITORS)
        cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
        cluster.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", manifests)
        cluster.create("ServiceAccount", "default")
        for name in "one", "two":
            cluster.create("Node", name, spec={"taints": OTHERS},
                           status={"capacity": {"cpu": "64", "memory": "64Gi", "pods": "99"}})
        cluster.kubectl("label", "node/one", "gpuvet=enabled")
        with running("kube-scheduler", f"--kubeconfig={folder}/config", "--secure-port=0",
                     "--leader-elect=false"):
            cluster.pod = cluster.get("-n", "gpuvet", "ds/gpuvet")["spec"]["template"]["spec"]
            # Admission looks at pods, not at their templates.
            cluster.create("Pod", "ours", "gpuvet", spec=cluster.pod)
            assert cluster.schedules("ours", "gpuvet")
            cluster.token = cluster.kubectl("create", "token", "-n", "gpuvet", "gpuvet",
                                            "--bound-object-kind=Pod",
                                            "--bound-object-name=ours").stdout.strip()
            yield cluster


def config_map(cluster, volume):
    name = next(each for each in cluster.pod["volumes"] if each["name"] == volume)["configMap"]
    return cluster.get("-n", "gpuvet", "configmap", name["name"])["data"]


def test_the_taint_is_off_by_default():
    assert "gpuvet-taint" not in run("kubectl", "kustomize", ROOT / "conf/kubernetes").stdout


def test_the_pod_has_what_it_needs(cluster):
    mounted = {volume["name"]: volume.get("hostPath", {}).get("path")
               for volume in cluster.pod["volumes"]}
    containers = {container["name"]: container for container in cluster.pod["containers"]}
    from_host = {mounted[mount["name"]] for mount in containers["gpuvet"]["volumeMounts"]
                 if mounted[mount["name"]] == mount["mountPath"]}
    assert from_host >= {"/dev", "/var/lib/gpuvet"}
    assert containers["taint"]["image"] == containers["gpuvet"]["image"]
    assert "check-gpuvet" in config_map(cluster, "plugin")
    cluster.kubectl("auth", "can-i", "patch", "nodes", "--subresource=status",
                    f"--token={cluster.token}")


def test_the_pod_may_change_nothing_but_its_own_taint_on_its_own_node(cluster):
    def allowed(*command):
        done = cluster.kubectl(*command, f"--token={cluster.token}", "--dry-run=server",
                               check=False)
        assert done.returncode == 0 or "gpuvet may change" in done.stderr or (
            "cannot delete" in done.stderr), done.stderr
        return done.returncode == 0

    wait_for(lambda: not allowed("taint", "node", "two", "gpuvet/failed:NoSchedule"), "the policy")
    assert allowed("taint", "node", "one", "gpuvet/failed:NoSchedule")
    for command in (
        "taint node one gpuvet/failed:NoExecute", "taint node one other:NoSchedule",
        "taint node one dedicated-", "label node one a=b", "annotate node one a=b",
        "delete node one", 'patch node one -p {"metadata":{"finalizers":["a/b"]}}',
        'patch node one -p {"spec":{"unschedulable":true}}',
    ):
        assert not allowed(*command.split()), command


def test_the_taint_follows_the_verdict(cluster, node):
    log = node.folder / "sidecar.log"

    @contextlib.contextmanager
    def sidecar():
        with log.open("a") as output, running(
            "bash", "-c", config_map(cluster, "taint")["follow-verdict"], stdout=output,
            stderr=output, env={
                "PATH": f"{node.folder}:{os.defpath}", "NODE_NAME": "one",
                "KUBERNETES_SERVICE_HOST": "127.0.0.1",
                "KUBERNETES_SERVICE_PORT": str(cluster.port), "GPUVET_ACCOUNT": node.folder,
                "GPUVET_INTERVAL": "0.1", "GPUVET_RESYNC_SECONDS": "1",
            },
        ):
            yield

    def wait_for_looks():
        looks.write_text("")
        wait_for(lambda: len(looks.read_text()) >= 3, "the sidecar to look")

    def break_gpu():
        node.write(small_gpu("shuffle_bit"))
        node.control("run")
        node.wait_for_state("failed")

    def mend_gpu():
        node.write(small_gpu())
        node.control("clear", all=True)
        node.wait_for_state("healthy")

    def wait_for_taints(*ours):
        wait_for(lambda: cluster.taints() == OTHERS + list(ours), "the taint to follow")

    node.only_probes("shuffle")
    write_client(node)
    looks, client = node.folder / "looks", node.folder / "gpuvet"
    client.write_text(client.read_text().replace("exec", f"echo >>{looks}; exec", 1))
    (node.folder / "token").write_text(cluster.token)
    shutil.copy(cluster.folder / "apiserver.crt", node.folder / "ca.crt")

    with sidecar():
        wait_for_looks()
        node.start().wait_for_state("healthy")
        wait_for_looks()
        assert cluster.taints() == OTHERS and cluster.takes_new_pod("before")
        break_gpu()
        wait_for_taints(OURS)
        assert not cluster.takes_new_pod("waiting")
        cluster.kubectl("taint", "node", "one", "gpuvet/failed:NoSchedule-")
        wait_for_taints(OURS)

    # Our pod is replaced. The new one gets on the node, and its sidecar starts first.
    assert node.stop() == 0
    cluster.create("Pod", "ours-again", "gpuvet", spec=cluster.pod)
    assert cluster.schedules("ours-again", "gpuvet")
    with sidecar():
        wait_for_looks()
        node.start()
        wait_for_looks()
        assert not cluster.takes_new_pod("after-restart")
        mend_gpu()
        wait_for_taints()
        wait_for(lambda: cluster.schedules("after-restart"), "the waiting pod to get on")

        for change, ours in (break_gpu, [OURS]), (mend_gpu, []):
            cluster.server.close()
            change()
            wait_for_looks()
            cluster.start_server()
            wait_for_taints(*ours)
            # The scheduler needs a while to hear of the nodes again.
            names = (f"after-outage-{len(ours)}-{number}" for number in range(100))
            wait_for(lambda: cluster.takes_new_pod(next(names)) != bool(ours), "the scheduler")

    assert cluster.get("node/two")["spec"]["taints"] == OTHERS
    assert cluster.get("pod/before")["spec"]["nodeName"] == "one"
