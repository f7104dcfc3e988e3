"""Stands in for a vendor's operator on a node: `kubelet_plugin.py RESOURCE|dra ID...`.

It makes the vendor's container runtime work, and serves a device plugin with those ids, or the
node's side of a DRA driver, whose ResourceSlice the test publishes.
"""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from protobuf import encode, fields

KUBELET = "/var/lib/kubelet"


def serve(socket, services):
    server = grpc.server(ThreadPoolExecutor(8))
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(*service) for service in services.items()])
    server.add_insecure_port(f"unix://{socket}")
    server.start()
    return server


def answer(make):
    return grpc.unary_unary_rpc_method_handler(lambda request, _: encode(make(request)))


def serve_device_plugin(resource, *ids):
    def list_and_watch(*_):
        yield encode({1: [{1: each, 2: "Healthy"} for each in ids]})
        threading.Event().wait()

    server = serve(f"{KUBELET}/device-plugins/vendor.sock", {"v1beta1.DevicePlugin": {
        "GetDevicePluginOptions": answer(lambda _: {}),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
        "Allocate": answer(lambda request: {1: [{} for _ in fields(request, 1)]}),
    }})
    kubelet = grpc.insecure_channel(f"unix://{KUBELET}/device-plugins/kubelet.sock")
    kubelet.unary_unary("/v1beta1.Registration/Register")(
        encode({1: "v1beta1", 2: "vendor.sock", 3: resource}), wait_for_ready=True)
    return server


def serve_dra_driver():
    def for_each_claim(request, result):
        return {1: [{1: next(fields(claim, 2)).decode(), 2: result(claim)}
                    for claim in fields(request, 1)]}

    # A real driver reads the allocation from the API. Here the test writes it to a file.
    def prepare(claim):
        devices = Path("/test/claims", next(fields(claim, 3)).decode()).read_text().split()
        return {1: [{1: "gpus", 2: "one", 3: device} for device in devices]}

    socket = f"{KUBELET}/plugins_registry/vendor.sock"
    return serve(socket, {
        "pluginregistration.Registration": {
            "GetInfo": answer(lambda _: {1: "DRAPlugin", 2: "gpu.nvidia.com", 4: "v1.DRAPlugin"}),
            "NotifyRegistrationStatus": answer(lambda _: {}),
        },
        "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin": {
            "NodePrepareResources": answer(lambda request: for_each_claim(request, prepare)),
            "NodeUnprepareResources": answer(lambda request: for_each_claim(request, lambda _: {})),
        },
    })


Path("/run/toolkit/ready").touch()
running = serve_dra_driver() if sys.argv[1] == "dra" else serve_device_plugin(*sys.argv[1:])
signal.pause()
