"""The ways to install: the packages' contents, the tarball, and `cmake --install` from a clone."""

import json
import platform
import re
import shutil

import pytest

from helpers.harness import ROOT, run
from helpers.library import compile_job, job_environment
from helpers.roots import NEEDS_ROOT, NEWEST_ON_RHEL_9, OF_ANY_HOST, make_package, new_root

# One of these starts a container.
pytestmark = pytest.mark.xdist_group("roots")


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    return make_package("deb", tmp_path_factory.mktemp("deb"))


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    return make_package("tarball", tmp_path_factory.mktemp("tarball"))


@pytest.fixture
def prefix(tarball, tmp_path):
    folder = tmp_path / "some folder"
    folder.mkdir()
    run("tar", "--extract", "--file", tarball, "--strip-components=1", "--directory", folder)
    return folder


def assert_paths_lead_to(named, prefix):
    """The paths in slurm.conf and the manual start with `named`, and are there under `prefix`."""
    files = [prefix / "share/gpuvet/slurm/slurm.conf", *prefix.glob("share/doc/gpuvet/docs/*.md")]
    paths = {path for file in files
             for path in re.findall(r"(?<![\w.])(/[\w./-]*)/(share/gpuvet/[\w./-]*\w)",
                                    file.read_text())}
    assert (named, "share/gpuvet/slurm/prolog") in paths
    assert [path for path in paths if path[0] != named or not (prefix / path[1]).exists()] == []


def assert_installed(prefix, node):
    for name in (
        "lib/systemd/system/gpuvet.service", "lib/sysusers.d/gpuvet.conf",
        "share/man/man1/gpuvet.1", "share/man/man5/gpuvet.conf.5", "share/man/man8/gpuvetd.8",
        "share/bash-completion/completions/gpuvet", "share/doc/gpuvet/docs/runbook.md",
    ):
        assert (prefix / name).is_file()
    assert (prefix / "share/gpuvet/slurm/prolog").stat().st_mode & 0o111 == 0o111
    node.programs = prefix / "bin"
    node.only_probes("shuffle")
    assert json.loads(node.cli("run", "--json", cwd="/").stdout)["state"] == "healthy"
    job = compile_job(ROOT / "tests/library/job.c", node.folder / "job", "-lm", prefix=prefix)
    assert json.loads(run(job, "0", env=job_environment(node)).stdout)["state"] == "pass"


def test_the_tarball_runs_wherever_it_is_unpacked(prefix, node):
    assert_installed(prefix, node)
    assert_paths_lead_to("/usr/local", prefix)
    # It must have used its own worker, and not the build's.
    (prefix / "libexec/gpuvet/gpuvet-worker-sim").unlink()
    assert node.cli("run").returncode == 3


def test_the_tarball_asks_little_of_its_host(prefix):
    carried = {file.name for file in prefix.glob("libexec/gpuvet/lib/*")}
    files = [file for file in prefix.rglob("*")
             if file.is_file() and file.read_bytes().startswith(b"\x7fELF")]
    headers = run("objdump", "--private-headers", *files).stdout
    assert "libjansson.so.4" in carried and len(files) > len(carried)
    assert list(prefix.glob("share/doc/gpuvet/libraries/*jansson*/*"))
    assert [name for name in set(re.findall(r"NEEDED +(\S+)", headers)) - carried
            if not re.match(OF_ANY_HOST + r"|lib(asan|ubsan)\.", name)] == []
    if "libasan" in headers or platform.libc_ver()[1] != "2.36":
        return  # only Debian 12's plain build is promised to run on RHEL 9
    for family, most in NEWEST_ON_RHEL_9.items():
        versions = re.findall(rf" {family}_(\S+)$", headers, re.M)
        assert max(tuple(map(int, version.split("."))) for version in versions) <= most


@pytest.mark.long
@NEEDS_ROOT
def test_the_tarball_passes_a_round_on_a_newer_system_without_our_libraries(tarball):
    with new_root(13) as root:
        assert not root.sh("ldconfig -p | grep -E 'jansson|microhttpd|inih|curl' || true")
        root.unpack(tarball)
        root.write("/etc/gpuvet/gpuvet.conf", "[gpus]\nplatform = sim\n[probes]\ntimeout = 2min\n")
        output = root.sh("""gpuvetd --set daemon.state_dir=/tmp/state 2>/tmp/log &
            for _ in $(seq 600); do gpuvet check >/dev/null && break; sleep 0.5; done
            gpuvet check; kill $!; wait""")
        assert output.startswith("healthy") and "2 GPUs passed" in output


def test_the_deb_has_the_library(deb):
    listing = run("dpkg-deb", "--contents", deb).stdout
    for name in ("include/gpuvet.h", "lib/libgpuvet.so.0", "lib/gpuvet/check-sim.so",
                 "lib/gpuvet/gpuvet-trial", "share/pkgconfig/gpuvet.pc"):
        assert f" ./usr/{name}\n" in listing


def test_the_deb_demands_no_gpu_runtime(deb):
    depends = run("dpkg-deb", "--field", deb, "Depends").stdout
    assert "libmicrohttpd" in depends and "libcurl" in depends
    assert not [name for name in ("hip", "rocm", "cuda", "nvidia") if name in depends]


@pytest.mark.long
def test_lintian_finds_no_error(deb):
    run("lintian", "--fail-on", "error", deb)


@pytest.mark.long
def test_an_installation_from_a_clone_outlives_its_source(node, tmp_path):
    source, prefix = tmp_path / "source", tmp_path / "prefix"
    run("git", "clone", ROOT.as_uri(), source)
    run(source / "tools/build", "-DGPUVET_AMD=OFF", "-DGPUVET_NVIDIA=OFF", "-DBUILD_TESTING=OFF")
    run("cmake", "--install", source / "build", "--prefix", prefix)
    shutil.rmtree(source)
    assert_installed(prefix, node)
    assert_paths_lead_to(str(prefix), prefix)
