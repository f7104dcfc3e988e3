"""The README's two commands, on the last commit, in Debian roots with nothing else installed."""

import http.client
import re
import subprocess
from pathlib import Path

import pytest

from helpers.harness import ROOT, TIMEOUT, exchange, run, wait_for
from helpers.roots import IN_A_ROOT, new_root

pytestmark = IN_A_ROOT

HOUR = 3600


@pytest.fixture
def root():
    with new_root() as new:
        run("git", "clone", ROOT.as_uri(), new.path / "srv/gpuvet")
        yield new


def health(url):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=TIMEOUT)
    return exchange(connection, "GET", "/health").text


def rehearsal_steps():
    section = (ROOT / "README.md").read_text().split("## Rehearse a failure")[1]
    return re.findall(r"```sh\n(.*?)```", section, re.S)


def test_run_starts_on_the_simulated_node_and_the_rehearsal_works(root, tmp_path):
    output = tmp_path / "output"
    with output.open("w") as file:
        process = subprocess.Popen(
            root.command("exec /srv/gpuvet/tools/run --set daemon.listen=127.0.0.1:0"),
            stdin=subprocess.DEVNULL, stdout=file, stderr=file,
        )
    try:
        wait_for(lambda: process.poll() is not None or "Ctrl-C" in output.read_text(),
                 "the first verdict", HOUR)
        text = output.read_text()
        assert process.poll() is None, text
        assert "no GPU was found, so this is the SIMULATED node" in text
        url = re.search(r"listening on (http://127.0.0.1:\d+)", text)[1]
        assert health(url).startswith("healthy")

        # As from another terminal of the same machine.
        inside = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
        shell = ["nsenter", "--all", "--target", inside, "bash", "-c"]
        outcomes = [(run(*shell, f"cd /srv/gpuvet\n{step}", check=False).returncode, health(url))
                    for step in rehearsal_steps()]
        assert [(code, line.split()[0].rstrip(":")) for code, line in outcomes] == [
            (2, "failed"), (0, "healthy")]
    finally:
        process.terminate()
        process.wait(TIMEOUT)


def test_the_tests_pass_for_a_user_with_sudo(root):
    root.install("sudo")
    root.sh("useradd --create-home user; chown -R user /srv/gpuvet")
    root.write("/etc/sudoers.d/user", "user ALL=(root) NOPASSWD: ALL\n")
    output = root.sh("runuser --login user --command /srv/gpuvet/tools/test", timeout=HOUR)
    assert re.search(r"\d+ passed", output.splitlines()[-1])
    assert (root.path / "srv/gpuvet/build/libexec/gpuvet/gpuvet-worker-amd").exists()


def test_installing_a_test_peer_starts_no_service(root):
    root.install("systemd", "systemd-sysv", "dbus")
    root.install("--download-only", "prometheus")
    root.write("/srv/gpuvet/tools/packages.txt", "".join(
        re.findall(r"^test +prometheus .*\n", (ROOT / "tools/packages.txt").read_text(), re.M)))
    # The booted root has no network, so apt should not wait for one.
    root.write("/etc/apt/apt.conf.d/no-retries", 'Acquire::Retries "0";\n')
    with root.booted():
        root.sh("source /srv/gpuvet/tools/common.sh; install_packages test")
        assert root.sh("systemctl show -P UnitFileState -P ActiveEnterTimestampMonotonic "
                       "prometheus | sort").split() == ["0", "disabled"]
