"""`gpuvet kubernetes` with the real daemon, and stand-ins for the kubelet and the API server.

These are the cases that a real cluster does not readily show. test_kubernetes_node.py has the rest.
"""

import contextlib
import json
import os
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import pytest

from helpers.harness import GPUVET, ROOT, TIMEOUT, gpu_id, run, small_gpu, wait_for
from helpers.hosts import MOCK_NVML, NvidiaHost, write
from helpers.peers import running, write_client
from helpers.protobuf import encode

OURS = {"key": "gpuvet/failed", "effect": "NoSchedule"}
NODE = "/api/v1/nodes/one"
SLICES = "/apis/resource.k8s.io/v1/resourceslices"
RULES = "/apis/resource.k8s.io/v1beta2/devicetaintrules"
NETWORK_CARD = {"nvidia.com/hostdev": ["0000:fe:00.0"]}
STOPPED_PLUGIN = {"amd.com/gpu": []}
FIRST_GPU_PUBLISHED = {"items": [{"spec": {
    "driver": "gpu.amd.com", "pool": {"name": "one"},
    "devices": [{"name": "gpu-0",
                 "attributes": {"resource.kubernetes.io/pciBusID": {"string": gpu_id(0)}}}],
}}]}


class Api(BaseHTTPRequestHandler):
    """Serves `server.objects` by path, where a number is an error's status. A path in
    `server.refusals` is refused once to a writer."""

    def do_GET(self):
        self.server.tokens.append(self.headers["Authorization"])
        found = self.server.objects.get(self.path.partition("?")[0])
        if isinstance(found, int):
            return self.answer(found, {"message": "as the test wishes"})
        self.answer(200 if found else 404, found or {})

    def do_PATCH(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        refusal = self.server.refusals.pop(self.path, None)
        if not refusal and self.command == "PATCH" and self.path == NODE:
            self.server.objects[NODE]["spec"] = body["spec"]
        self.server.writes.append((self.path, body))
        self.answer(refusal or 200, {"message": "as the test wishes"})

    do_POST = do_PATCH

    def answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Peers:
    def __init__(self, node, api):
        self.node, self.api = node, api
        self.pods, self.polls = {}, 0
        self.resource, self.plugins = "amd.com/gpu", {}
        self.log = node.folder / "agent.log"
        self.environment = {
            "PATH": f"{node.folder}:{os.defpath}", "NODE_NAME": "one",
            "GPUVET_INTERVAL": "0.05", "GPUVET_ACCOUNT": node.folder,
            "KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(api.server_port),
        }

    def list_pods(self, _, context):
        """`pods` gives each pod's ids, or its claimed device, by its name. None is a failure."""
        self.polls += 1
        if (pods := self.pods) is None:
            context.abort(grpc.StatusCode.UNAVAILABLE, "starting")
        return encode({1: [{1: name, 2: "team", 3: (
            {5: {4: gpus}} if isinstance(gpus, dict) else {2: {1: self.resource, 2: gpus}}
        )} for name, gpus in pods.items()]})

    def list_allocatable(self, _, context):
        """`plugins` gives the ids of each resource. None is a failure."""
        if (plugins := self.plugins) is None:
            context.abort(grpc.StatusCode.UNAVAILABLE, "starting")
        return encode({1: [{1: resource, 2: ids} for resource, ids in plugins.items()]})

    def advertise(self, plugins):
        self.plugins = plugins
        self.api.objects[NODE]["status"] = {"allocatable": {
            "cpu": "8", **{resource: str(len(ids)) for resource, ids in plugins.items()}}}

    @contextlib.contextmanager
    def agent(self, *arguments, script=None, **variables):
        write_client(self.node)
        command = ["bash", script] if script else [
            "gpuvet", "kubernetes", f"--kubelet={self.node.folder}/kubelet.sock", *arguments]
        with self.log.open("a") as log, running(
            *command, stderr=log, env={**self.environment, **variables}
        ) as process:
            yield
            process.terminate()
            assert process.wait(TIMEOUT) == 0

    def wait_for_polls(self):
        goal = self.polls + 3
        wait_for(lambda: self.polls >= goal, "polls")

    def holders(self):
        return [[owner.removeprefix("pod-team/") for owner in gpu["holds"]]
                for gpu in self.node.status()["gpus"]]

    def wait_for_holders(self, *holders):
        wait_for(lambda: self.holders() == list(holders), f"the holders {holders}")

    def wait_for_taints(self, *taints):
        wait_for(lambda: self.api.objects[NODE]["spec"].get("taints") == list(taints), "the taint")


@pytest.fixture
def peers(node):
    certificate, key = node.folder / "ca.crt", node.folder / "key"
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=api", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key,
        "-out", certificate)
    (node.folder / "token").write_text("first\n")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    api = ThreadingHTTPServer(("127.0.0.1", 0), Api)
    api.socket = tls.wrap_socket(api.socket, server_side=True)
    api.tokens, api.writes, api.refusals = [], [], {}
    api.objects = {NODE: {"metadata": {"name": "one", "resourceVersion": "1"}, "spec": {},
                          "status": {"allocatable": {"amd.com/gpu": "3"}}}}
    threading.Thread(target=api.serve_forever, args=[0.02], daemon=True).start()

    peers = Peers(node, api)
    kubelet = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(
        "v1.PodResourcesLister", {
            "List": grpc.unary_unary_rpc_method_handler(peers.list_pods),
            "GetAllocatableResources": grpc.unary_unary_rpc_method_handler(peers.list_allocatable),
        })])
    kubelet.add_insecure_port(f"unix://{node.folder}/kubelet.sock")
    kubelet.start()

    node.only_probes("launch")
    node.settings.update({"probes.interval": "1d", "probes.full_interval": 0,
                          "gpus.sysfs": node.folder})
    node.write(small_gpu(), small_gpu(), small_gpu(device="/dev/dri/renderD130"))
    node.start().wait_for_state("healthy")
    yield peers
    kubelet.stop(0).wait()
    api.shutdown()
    api.server_close()
    print(peers.log.read_text() if peers.log.exists() else "")


def test_each_kind_of_id_is_held_and_an_unknown_one_holds_all(peers, node):
    (node.folder / "devices/platform/amdgpu_xcp_7/drm/renderD130").mkdir(parents=True)
    peers.pods = {"a": ["SIM-00000001::3"], "b": [gpu_id(1), "amdgpu_xcp_7"], "mig": ["MIG-1"],
                  "cpu": []}
    with peers.agent():
        peers.wait_for_holders(["a"], ["b"], ["b"])
        peers.pods = {"odd": ["GPU-unknown"]}
        peers.wait_for_holders(["odd"], ["odd"], ["odd"])
    with peers.agent():
        peers.wait_for_polls()
    events = node.get("/api/v1/history?owner=pod-team/odd").json()["events"]
    assert [event["kind"] for event in events].count("hold") == 3


def test_a_poll_that_fails_or_lacks_our_own_pod_releases_nothing(peers, node):
    node.control("hold", owner="pod-without-a-namespace", gpus=[gpu_id(2)])
    peers.pods = {"agent": [], "job": [gpu_id(0)]}
    with peers.agent(POD_NAMESPACE="team", POD_NAME="agent"):
        peers.wait_for_holders(["job"], [], ["pod-without-a-namespace"])
        for peers.pods in None, {}:
            peers.wait_for_polls()
            assert peers.holders()[0] == ["job"]
        peers.pods = {"agent": []}
        peers.wait_for_holders([], [], ["pod-without-a-namespace"])
    assert peers.log.read_text().count("cannot follow the pods") == 2


def test_a_pod_that_ended_unseen_is_released_and_its_gpu_probed_once_it_is_free(peers, node):
    node.control("hold", owner="pod-team/ended", gpus=[gpu_id(0)])
    node.write(small_gpu(busy=True), small_gpu(), small_gpu())
    node.control("run", gpus=[gpu_id(0)])
    with peers.agent():
        peers.wait_for_holders([], [], [])
        peers.wait_for_polls()
        node.write(small_gpu("drop_launch"), small_gpu("drop_launch"), small_gpu())
        peers.wait_for_taints(OURS)
    assert [gpu["state"] for gpu in node.status()["gpus"]] == ["failed", "healthy", "healthy"]


def test_a_pod_that_is_replaced_between_polls_moves_its_hold(peers, node):
    peers.pods = {"set-0": [gpu_id(0)]}
    with peers.agent():
        peers.wait_for_holders(["set-0"], [], [])
        peers.pods = {"set-0": [gpu_id(1)]}
        peers.wait_for_holders([], ["set-0"], [])
        node.control("release", owner="pod-team/set-0")
        peers.wait_for_holders([], ["set-0"], [])


def test_a_healthy_node_leaves_the_api_alone_and_a_renewed_token_is_used(peers, node):
    with peers.agent():
        wait_for(lambda: peers.api.writes, "the condition")
        requests = len(peers.api.tokens)
        peers.wait_for_polls()
        assert len(peers.api.tokens) == requests and set(peers.api.tokens) == {"Bearer first"}
        (node.folder / "token").write_text("second")
        peers.api.refusals[NODE] = 409
        node.control("fail", gpus=[gpu_id(0)], reason="a test")
        peers.wait_for_taints(OURS)
    assert peers.api.tokens[-1] == "Bearer second" and "cannot" not in peers.log.read_text()


def test_a_claim_holds_every_gpu_until_the_api_says_which_it_has(peers, node):
    peers.api.objects[SLICES] = "not a list"
    peers.pods = {"job": {2: "gpu.amd.com", 3: "one", 4: "gpu-0"}}
    with peers.agent():
        peers.wait_for_holders(["job"], ["job"], ["job"])
        peers.api.objects[SLICES] = FIRST_GPU_PUBLISHED
        peers.wait_for_holders(["job"], [], [])


def test_a_rule_that_is_refused_taints_the_node(peers, node):
    peers.api.objects[NODE]["status"] = {}
    peers.api.objects.update({RULES: {"items": []}, SLICES: FIRST_GPU_PUBLISHED})
    peers.api.refusals[RULES] = 403
    node.control("fail", gpus=[gpu_id(0)], reason="a test")
    with peers.agent("--taint=devices", "--no-condition"):
        peers.wait_for_taints()
    assert [(path, body["spec"].get("taints")) for path, body in peers.api.writes[:4]] == [
        (RULES, None), (NODE, [OURS]), (RULES, None), (NODE, [])]


def test_devices_are_found_in_the_api_of_kubernetes_1_32(peers, node):
    published = FIRST_GPU_PUBLISHED["items"][0]["spec"]
    device = {"name": "gpu-0", "basic": {"attributes": published["devices"][0]["attributes"]}}
    peers.api.objects[NODE]["status"] = {}
    peers.api.objects[SLICES.replace("v1", "v1beta1")] = {
        "items": [{"spec": {**published, "devices": [device]}}]}
    peers.pods = {"job": {2: "gpu.amd.com", 3: "one", 4: "gpu-0"}}
    node.control("fail", gpus=[gpu_id(1)], reason="a test")
    with peers.agent():
        peers.wait_for_taints(OURS)
        peers.wait_for_holders(["job"], [], [])


def test_a_failure_that_sets_no_taint_is_logged_once(peers, node):
    peers.advertise(NETWORK_CARD | STOPPED_PLUGIN)
    node.control("fail", gpus=[gpu_id(0)], reason="a test")
    with peers.agent("--no-condition"):
        wait_for(lambda: len(peers.api.tokens) > 30, "several polls")
    assert peers.log.read_text().count("advertises no GPUs") == 1 and peers.api.writes == []


def test_a_node_without_any_plugin_is_tainted_while_its_driver_is_loaded(peers, node):
    peers.advertise({})
    node.control("fail", gpus=[gpu_id(0)], reason="a test")
    with peers.agent():
        peers.wait_for_taints(OURS)
        node.write(small_gpu(), driver_error="not loaded")
        node.control("run")
        peers.wait_for_taints()


@pytest.mark.parametrize("first", ["SIM-00000001::0", gpu_id(0)])
def test_gpus_under_any_resource_name_are_known_by_their_ids(peers, node, first):
    peers.resource, peers.pods = "example.com/a100", {"job": [first], "net": ["0000:fe:00.0"]}
    peers.advertise({peers.resource: [first]} | NETWORK_CARD | STOPPED_PLUGIN)
    node.control("fail", gpus=[gpu_id(1)], reason="a test")
    with peers.agent():
        peers.wait_for_taints(OURS)
        peers.wait_for_holders(["job"], [], [])
        peers.advertise({peers.resource: []} | NETWORK_CARD | STOPPED_PLUGIN)
        peers.wait_for_taints()


def test_any_dra_driver_offers_the_gpus_whose_addresses_it_publishes(peers, node):
    def publish(address):
        text = json.dumps(FIRST_GPU_PUBLISHED).replace("gpu.amd.com", "example.com")
        peers.api.objects[SLICES] = json.loads(text.replace(gpu_id(0), address))

    peers.advertise(STOPPED_PLUGIN)
    peers.api.objects[RULES] = {"items": []}
    publish(gpu_id(0))
    node.control("fail", gpus=[gpu_id(0)], reason="a test")
    with peers.agent("--taint=devices", "--no-condition"):
        peers.wait_for_taints(OURS)
        publish("0000:fe:00.0")
        peers.wait_for_taints()
    assert {path for path, _ in peers.api.writes} == {NODE}


@pytest.mark.parametrize("unread", [SLICES, RULES, "kubelet"])
def test_a_list_that_cannot_be_read_does_not_keep_a_failed_gpu_in_service(peers, node, unread):
    peers.advertise(NETWORK_CARD)
    peers.api.objects[RULES] = {"items": []}
    if unread != "kubelet":
        peers.api.objects[SLICES] = FIRST_GPU_PUBLISHED
    readable = dict(peers.api.objects)
    peers.api.objects[unread], peers.plugins = 500, None
    node.control("fail", gpus=[gpu_id(0)], reason="a test")
    if unread == "kubelet":
        node.stop()  # or its word that the driver is loaded would be enough
    with peers.agent("--taint=devices"):
        peers.wait_for_taints(OURS)
        wait_for(lambda: f"{NODE}/status" in dict(peers.api.writes), "the condition")
        peers.api.objects, peers.plugins = readable, NETWORK_CARD
        peers.wait_for_taints()
    log = peers.log.read_text()
    assert "cannot update the node" in log and "offers no DeviceTaintRules" not in log


@pytest.mark.parametrize("unread", [SLICES, "kubelet"])
def test_a_list_that_cannot_be_read_does_not_taint_the_node_for_a_card_with_a_rule(
        peers, node, unread):
    peers.advertise(NETWORK_CARD)
    peers.api.objects.update({RULES: {"items": []}, SLICES: FIRST_GPU_PUBLISHED})
    node.control("fail", gpus=[gpu_id(0)], reason="a test")
    with peers.agent("--taint=devices", "--no-condition"):
        peers.api.objects[RULES] = {"items": [wait_for(lambda: peers.api.writes, "a rule")[0][1]]}
        peers.api.objects[unread], peers.plugins = 500, None
        asked = len(peers.api.tokens)
        wait_for(lambda: len(peers.api.tokens) > asked + 30, "several polls")
    assert "cannot update the node" in peers.log.read_text() and NODE not in dict(peers.api.writes)


def test_without_the_kubelet_a_known_resource_at_zero_means_no_gpus(peers, node):
    node.control("fail", gpus=[gpu_id(0)], reason="a test")
    with peers.agent():
        peers.wait_for_taints(OURS)
        peers.advertise(NETWORK_CARD | STOPPED_PLUGIN)
        peers.plugins = None
        peers.wait_for_taints()


@pytest.mark.parametrize("hardware, driver, taints", [
    ({}, "ready", [OURS]),
    ({"driver_error": "not loaded"}, "unavailable", None),
])
def test_the_loss_of_every_gpu_taints_unless_their_driver_was_unloaded(
        peers, node, hardware, driver, taints):
    node.stop()
    node.settings["gpus.driver_grace"] = 0
    node.start()
    node.write(*[small_gpu()] * bool(hardware), **hardware)
    node.control("run")
    assert node.wait_for_state("failed")["drivers"] == {"sim": driver}
    with peers.agent():
        wait_for(lambda: f"{NODE}/status" in dict(peers.api.writes), "the condition")
    assert peers.api.objects[NODE]["spec"].get("taints") == taints


def test_the_released_script_taints_for_a_stored_failure(peers, node):
    peers.advertise({"nvidia.com/a100": ["SIM-00000001"]})
    node.control("fail", gpus=[gpu_id(0)], reason="a test")
    assert node.stop() == 0
    with peers.agent(script=ROOT / "conf/kubernetes/taint/follow-verdict"):
        peers.wait_for_taints(OURS)
    assert [path for path, _ in peers.api.writes] == [NODE]


def test_the_released_script_still_reads_the_node_at_every_poll_if_asked(peers, node):
    with peers.agent(script=ROOT / "conf/kubernetes/taint/follow-verdict",
                     GPUVET_RESYNC_SECONDS="0"):
        wait_for(lambda: len(peers.api.tokens) > 30 or "RESYNC" in peers.log.read_text(), "polls")


def test_no_token_goes_to_a_server_with_another_certificate(peers, node):
    run("openssl", "req", "-x509", "-key", node.folder / "key", "-subj", "/CN=other",
        "-out", node.folder / "ca.crt")
    with peers.agent():
        wait_for(lambda: "certificate" in peers.log.read_text(), "the refusal")
    assert peers.api.tokens == []


@pytest.mark.parametrize("argument, variables, named", [
    ("--taint=all", {}, "none|node|devices"),
    ("--taint=node", {"KUBERNETES_SERVICE_HOST": ""}, "runs in a pod"),
    ("--taint=node", {"NODE_NAME": "one/../two"}, "NODE_NAME"),
    ("--taint=node", {"GPUVET_INTERVAL": "0"}, "GPUVET_INTERVAL"),
])
def test_bad_input_is_named(node, argument, variables, named):
    done = run(GPUVET, "kubernetes", argument, *node.arguments(), check=False, env={
        "KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": "1", "NODE_NAME": "one",
        "GPUVET_ACCOUNT": node.folder, **variables})
    assert done.returncode == 64 and named in done.stderr


@pytest.mark.parametrize("setting", ["on", "off"])
def test_the_daemon_exits_for_a_new_driver_only_if_asked(fast_node, setting):
    fast_node.settings.update({"daemon.exit_on_new_driver": setting, "gpus.driver_grace": 0})
    fast_node.start().wait_for_state("healthy")
    fast_node.write(small_gpu(), driver_error="not loaded")
    fast_node.wait_for_state("failed")
    fast_node.write(small_gpu())
    fast_node.control("run")
    fast_node.wait_for_state("healthy")
    fast_node.write(small_gpu(), driver="sim-2")
    if setting == "on":
        assert fast_node.process.wait(TIMEOUT) == 0 and "sim-2" in fast_node.log()
    else:
        wait_for(lambda: fast_node.gpu()["driver"] == "sim-2", "the new driver")
        fast_node.wait_for_rounds(2)


@pytest.mark.skipif(not MOCK_NVML.exists(), reason="built without nvml.h")
def test_the_daemon_exits_when_its_libnvidia_ml_is_older_than_the_driver(node):
    host = NvidiaHost(node.folder / "host").serve(node)
    host.add_card(1)
    host.publish()
    node.settings["daemon.exit_on_new_driver"] = "on"
    node.start(env=host.env).wait_for_state("healthy")
    host.nvml["init"] = 18
    host.publish()
    write(host.sysfs / "module/nvidia/version", "590.2")
    node.cli("check", "--fresh")
    assert node.process.wait(TIMEOUT) == 0 and "the driver is now 590.2" in node.log()
