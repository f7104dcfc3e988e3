"""conf/kubernetes against a real kube-apiserver. There is no kubelet, so no pod runs."""

import json
import shutil

import pytest

from harness import ROOT, run, wait_for
from peers import free_port, running

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(
        not all(map(shutil.which, ("kube-apiserver", "kubectl", "etcd"))),
        reason="needs kube-apiserver, kubectl and etcd on PATH, or micromamba to install them",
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


@pytest.fixture
def kubectl(tmp_path):
    store, peer, port = f"http://127.0.0.1:{free_port()}", free_port(), free_port()
    key = tmp_path / "key.pem"
    run("openssl", "genrsa", "-out", key)
    (tmp_path / "tokens").write_text("secret,admin,admin,system:masters\n")

    def call(*arguments, check=True):
        return run(
            "kubectl", "--kubeconfig=/dev/null", f"--server=https://127.0.0.1:{port}",
            "--token=secret", f"--certificate-authority={tmp_path}/apiserver.crt",
            f"--cache-dir={tmp_path}/cache", *arguments, check=check,
        )

    with running(
        "etcd", f"--data-dir={tmp_path}/etcd", f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}", f"--listen-peer-urls=http://127.0.0.1:{peer}",
    ), running(
        "kube-apiserver", f"--etcd-servers={store}", f"--cert-dir={tmp_path}",
        "--bind-address=127.0.0.1", f"--secure-port={port}", "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none", f"--token-auth-file={tmp_path}/tokens",
        "--authorization-mode=RBAC", "--allow-privileged", "--service-account-issuer=test",
        f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}",
    ):
        wait_for(lambda: call("get", "--raw=/readyz", check=False).returncode == 0, "the server")
        yield call


def test_the_api_server_accepts_the_manifests_and_their_pod(kubectl, tmp_path):
    def apply(manifest, *arguments):
        (tmp_path / "manifest.json").write_text(json.dumps(manifest))
        kubectl("apply", "--warnings-as-errors", f"--filename={tmp_path}/manifest.json", *arguments)

    apply(POD_MONITORS)
    kubectl("wait", "--for=condition=Established", "crd", POD_MONITORS["metadata"]["name"])
    kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", ROOT / "conf/kubernetes")

    daemon_set = json.loads(kubectl("get", "-n", "gpuvet", "daemonset/gpuvet", "-o=json").stdout)
    pod = daemon_set["spec"]["template"]["spec"]
    # Admission looks at pods, not at their templates.
    apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": pod},
          "--namespace=gpuvet")
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    assert volumes["state"]["hostPath"]["path"] == "/var/lib/gpuvet"
    kubectl("get", "-n", "gpuvet", "configmap", volumes["plugin"]["configMap"]["name"])
    kubectl("auth", "can-i", "patch", "nodes", "--subresource=status",
            f"--as=system:serviceaccount:gpuvet:{pod['serviceAccountName']}")
