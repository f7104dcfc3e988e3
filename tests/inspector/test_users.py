"""Whose processes a GPU has, which decides whose reports of it count."""

import os

import pytest

from helpers.hosts import MOCK_NVML, NvidiaHost, idle_process, idle_worker

pytestmark = pytest.mark.skipif(not MOCK_NVML.exists(), reason="built without nvml.h")


def users(host, **options):
    return [[user["id"] for user in gpu["users"]] for gpu in host.gpus(**options).values()]


def test_users_are_listed_only_if_every_process_can_be_seen(tmp_path):
    host = NvidiaHost(tmp_path)
    with idle_process("job") as job, idle_worker("nvidia", "0000:02:00.0") as worker:
        host.add_card(1, processes=[job, os.getpid()])
        host.add_card(2, processes=[worker])
        host.add_card(3, processes=[job, 5_000_000])
        host.add_card(4, processes=[job], mps_clients=[9])
        assert users(host, own_workers=[worker]) == [[os.getuid()], [], [], []]
        host.enter_container()
        assert users(host) == [[]] * 4
