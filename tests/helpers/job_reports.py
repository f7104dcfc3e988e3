"""Sends a daemon the reports of a job that checks its own GPU."""

import json
import socket

from helpers.harness import gpu_id

EVIDENCE = {"case": "int, tile 2", "unit": 0, "place": "SM 0", "lane": 5, "expected": "0x1",
            "actual": "0x3"}
WRONG = {"result": "wrong", "probe": "shuffle", "seed": 4711, "units_wrong": 1,
         "evidence": EVIDENCE}


def socket_of(node):
    return node.folder / "jobs/gpuvet.sock"


def send_bytes(node, *datagrams, ancillary=()):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.connect(str(socket_of(node)))
        for datagram in datagrams:
            sender.sendmsg([datagram], ancillary)


def report(gpu=0, **keys):
    return json.dumps({"result": "pass", "gpu": gpu_id(gpu), "checks": 1, **keys}).encode()


def send(node, gpu=0, **keys):
    send_bytes(node, report(gpu, **keys))
