"""New Debian roots, entered or booted with systemd-nspawn."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from helpers.harness import BUILD, ROOT, TIMEOUT, all_probes_but, run, wait_for

# Made once and then only copied.
PRISTINE = Path(os.environ.get("GPUVET_DEBIAN_ROOT", ROOT / "build/debian-root"))

NEEDS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a container")
# The containers share our control group, so they take turns.
IN_A_ROOT = [pytest.mark.long, pytest.mark.xdist_group("roots"), NEEDS_ROOT]

# What the RPM and the tarball may ask of their host.
OF_ANY_HOST = r"(ld-linux[\w-]*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|systemd))\.so"
NEWEST_ON_RHEL_9 = {
    "GLIBC": (2, 34), "GLIBCXX": (3, 4, 29), "CXXABI": (1, 3, 13), "LIBSYSTEMD": (250,),
}

ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive"}
SUITES = {12: "bookworm", 13: "trixie"}


def make_package(kind, folder, **variables):
    """Packs the build under test as a "deb", an "rpm" or a "tarball" in a new `folder`."""
    run(ROOT / "tools/package", "--from", BUILD, "--to", folder, "--only", kind,
        env={**os.environ, **variables})
    package, = folder.iterdir()
    return package


class Root:
    def __init__(self, path):
        self.path = path
        self.init = None

    def nspawn(self, *arguments):
        return [
            "systemd-nspawn", "--quiet", "--register=no", "--keep-unit", "--link-journal=no",
            "--console=pipe", "--directory", self.path, *arguments,
        ]

    def command(self, script):
        """Before the root is booted, this has the host's network. Afterwards it has none."""
        shell = ["env", "-i", *map("=".join, ENVIRONMENT.items()), "bash", "-ec", script]
        if self.init:
            return ["nsenter", "--all", "--target", self.init, *shell]
        return self.nspawn("--resolv-conf=copy-host", *shell)

    def sh(self, script, **options):
        return run(*self.command(script), **options).stdout.strip()

    def succeeds(self, script):
        return run(*self.command(script), check=False).returncode == 0

    def write(self, name, text):
        file = self.path / name.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(".draft")
        draft.write_text(text)
        draft.replace(file)

    def install(self, *arguments):
        self.sh("apt-get update; apt-get install -y --no-install-recommends " + " ".join(arguments))

    def fetch(self, deb):
        """Leaves the package at /gpuvet.deb, and what it depends on in apt's cache."""
        shutil.copy(deb, self.path / "gpuvet.deb")
        self.install("--download-only", "/gpuvet.deb")

    def unpack(self, tarball):
        run("tar", "--extract", "--file", tarball, "--directory", self.path / "usr/local",
            "--strip-components=1", "--no-overwrite-dir")

    def simulate(self, *gpus):
        self.write("/etc/gpuvet/node.json", json.dumps({"gpus": gpus}))

    def use_the_simulator(self):
        self.write("/etc/gpuvet/gpuvet.conf", (
            "[gpus]\nplatform = sim\n[sim]\nnode = /etc/gpuvet/node.json\n"
            f"[probes]\ndisable = {all_probes_but('shuffle')}\ninterval = 1d\n"
        ))

    def status(self):
        return json.loads(self.sh("gpuvet status --json", check=False) or "{}")

    def wait_for_state(self, state):
        wait_for(lambda: self.status().get("state") == state, f"the node to be {state}")

    @contextlib.contextmanager
    def booted(self):
        container = subprocess.Popen(
            self.nspawn("--private-network", "--boot"), stdin=subprocess.DEVNULL
        )
        children = Path(f"/proc/{container.pid}/task/{container.pid}/children")

        def is_up():
            self.init = children.read_text().strip()
            return self.init and self.sh(
                "systemctl is-system-running", check=False) in ("running", "degraded")

        try:
            wait_for(is_up, "the root to boot")
            yield self
        finally:
            print(self.sh("journalctl --lines 100", check=False))
            self.init = None
            container.terminate()
            container.wait(TIMEOUT)


@contextlib.contextmanager
def new_root(debian=12):
    pristine = PRISTINE if debian == 12 else PRISTINE.with_name(f"{PRISTINE.name}-{debian}")
    if not pristine.exists():
        draft = pristine.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        run("debootstrap", "--variant=minbase", SUITES[debian], draft)
        draft.rename(pristine)
    with tempfile.TemporaryDirectory(prefix="gpuvet-", dir=pristine.parent) as folder:
        run("cp", "--archive", "--reflink=auto", "--no-target-directory", pristine, folder)
        yield Root(Path(folder))
