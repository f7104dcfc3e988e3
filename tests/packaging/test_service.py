"""The .deb and its systemd units, in a booted Debian root."""

import json
import re

import pytest

from helpers.harness import gpu_id, small_gpu, wait_for
from helpers.roots import IN_A_ROOT, make_package, new_root

pytestmark = IN_A_ROOT


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with new_root() as root:
        root.install("systemd", "systemd-sysv", "dbus", "curl", "socat")
        root.fetch(make_package("deb", tmp_path_factory.mktemp("deb")))
        with root.booted():
            root.sh("apt-get install -y --no-install-recommends /gpuvet.deb")
            yield root


@pytest.fixture
def root(installed):
    """The service, healthy on the simulator with nothing stored."""
    installed.sh("systemctl stop gpuvet.socket gpuvet; rm -rf /var/lib/gpuvet")
    installed.simulate(small_gpu())
    installed.use_the_simulator()
    installed.sh("systemctl start gpuvet")
    installed.wait_for_state("healthy")
    return installed


def service(root, name):
    return root.sh(f"systemctl show --value --property {name} gpuvet.service")


def test_installing_starts_the_service_as_its_own_user(installed):
    assert service(installed, "ActiveState") == "active"
    assert service(installed, "UnitFileState") == "enabled"
    process = installed.sh(f"cat /proc/{service(installed, 'MainPID')}/status")
    assert re.search(r"^Uid:\s+(\d+)", process, re.M)[1] == installed.sh("id -u gpuvet") != "0"
    groups = re.search(r"^Groups:(.*)", process, re.M)[1]
    names = installed.sh(f"getent group {groups} | cut -d: -f1").split()
    assert set(names) == {"gpuvet", "video", "render", "systemd-journal"}
    wait_for(lambda: installed.status()["reason"] == "no_gpus", "the first inspection")


def test_the_sandbox_is_tight(root):
    assert root.sh("systemd-analyze verify --man=no gpuvet.service gpuvet.socket 2>&1") == ""
    report = root.sh("systemd-analyze security gpuvet.service")
    assert float(re.search(r"Overall exposure level .*: ([\d.]+)", report)[1]) <= 3.0


@pytest.mark.parametrize("device, group", [
    ("kfd", "render"), ("dri/renderD128", "render"), ("nvidia0", "video"),
])
def test_the_sandbox_reaches_gpu_device_files(root, device, group):
    root.sh(f"mkdir -p /dev/dri; mknod -m 660 /dev/{device} c 1 3; chgrp {group} /dev/{device}")
    root.write("/etc/systemd/system/gpuvet.service.d/open.conf",
               f"[Service]\nExecStartPre=sh -c ': <>/dev/{device}'\n")
    try:
        root.sh("systemctl daemon-reload; systemctl restart gpuvet")
    finally:
        root.sh(f"rm -r /dev/{device} /etc/systemd/system/gpuvet.service.d;systemctl daemon-reload")


def test_the_watchdog_restarts_a_stopped_daemon(root):
    stopped = service(root, "MainPID")
    root.sh(f"kill -STOP {stopped}")
    wait_for(lambda: service(root, "MainPID") not in (stopped, "0"), "a new daemon")
    root.wait_for_state("healthy")
    assert "Watchdog timeout" in root.sh("journalctl --unit gpuvet")


def test_the_socket_starts_the_daemon(root):
    root.sh("systemctl stop gpuvet.service")
    assert service(root, "ActiveState") == "inactive"
    root.wait_for_state("healthy")
    assert root.sh("curl --silent http://127.0.0.1:10180/health").startswith("healthy")


def test_quick_restarts_do_not_lock_the_service_out(root):
    for _ in range(7):
        root.sh("systemctl stop gpuvet.socket gpuvet; systemctl start gpuvet")
    root.wait_for_state("healthy")


def test_any_user_reads_and_only_root_controls(root):
    assert root.succeeds("runuser -u nobody gpuvet check")
    assert not root.succeeds("runuser -u nobody gpuvet pause")
    assert root.status()["paused"] is None


def test_any_users_job_can_report_and_the_folder_outlasts_the_daemon(root):
    folder = root.sh("stat --format=%i /run/gpuvet/jobs")
    root.sh("systemctl stop gpuvet.socket gpuvet; systemctl start gpuvet")
    assert root.sh("stat --format=%i /run/gpuvet/jobs") == folder
    root.write("/report", json.dumps({"result": "pass", "gpu": gpu_id(0), "checks": 1}))
    root.sh("runuser -u nobody -- socat -u /report UNIX-SENDTO:/run/gpuvet/jobs/gpuvet.sock")
    user = wait_for(lambda: root.status()["gpus"][0]["job_checks"]["user"], "the report")
    assert str(user) == root.sh("id -u nobody") and root.status()["problems"] == []


def test_a_reload_takes_good_settings_and_fails_on_bad_ones(root):
    daemon = service(root, "MainPID")
    root.sh(r"printf '[daemon]\nnode_name = renamed\n' >>/etc/gpuvet/gpuvet.conf")
    root.sh("systemctl reload gpuvet")
    wait_for(lambda: root.status()["host"] == "renamed", "the new name")
    root.sh("echo nonsense >>/etc/gpuvet/gpuvet.conf")
    assert not root.succeeds("systemctl reload gpuvet")
    assert service(root, "MainPID") == daemon


def test_the_service_starts_again_once_bad_settings_are_mended(root):
    root.sh("echo nonsense >>/etc/gpuvet/gpuvet.conf")
    assert not root.succeeds("systemctl restart gpuvet")
    assert root.sh("gpuvet check --for slurm").startswith("unknown")
    root.use_the_simulator()
    root.sh("systemctl restart gpuvet")
    root.wait_for_state("healthy")


def test_an_upgrade_keeps_verdicts_history_and_settings(root):
    root.simulate(small_gpu("shuffle_bit"))
    root.sh("gpuvet check --fresh", check=False)
    root.wait_for_state("failed")
    root.simulate(small_gpu())

    def history():
        return json.loads(root.sh("gpuvet history --json"))

    wait_for(lambda: "wrong_result" in str(history()["events"]), "the failure in history")
    before, daemon = history(), service(root, "MainPID")
    settings = root.sh("cat /etc/gpuvet/gpuvet.conf")
    root.sh("""dpkg-deb --raw-extract /gpuvet.deb /next
        sed -i '/^Version:/s/$/.1/' /next/DEBIAN/control
        dpkg-deb --nocheck -Znone --build /next /next.deb
        apt-get install -y /next.deb""")

    assert service(root, "MainPID") not in (daemon, "0")
    assert root.sh("cat /etc/gpuvet/gpuvet.conf") == settings
    gpu = wait_for(lambda: root.status()["gpus"], "the GPUs")[0]
    assert (gpu["id"], gpu["state"], gpu["reason"]) == (gpu_id(0), "failed", "wrong_result")
    assert before["rounds"] and all(entry in history()["rounds"] for entry in before["rounds"])


def test_removing_keeps_the_state_and_purging_deletes_it(root):
    root.sh("apt-get remove -y gpuvet")
    assert service(root, "MainPID") == "0"
    assert root.sh("ls /var/lib/gpuvet")
    root.sh("apt-get purge -y gpuvet")
    assert root.sh("find /etc /var/lib -name 'gpuvet*' -not -path '/var/lib/dpkg/*'") == (
        "/etc/gpuvet")  # it still holds this test's node.json

    root.sh("apt-get install -y /gpuvet.deb")
    assert service(root, "ActiveState") == "active"


def test_the_tarball_serves_from_usr_local(root, tmp_path):
    root.sh("apt-get purge -y gpuvet; userdel gpuvet")
    root.unpack(make_package("tarball", tmp_path))
    root.use_the_simulator()
    root.sh("systemd-sysusers; systemctl daemon-reload; systemctl enable --now gpuvet")
    root.wait_for_state("healthy")
    assert root.sh(f"readlink /proc/{service(root, 'MainPID')}/exe") == "/usr/local/bin/gpuvetd"
