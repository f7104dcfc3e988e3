"""The ways to install: the .deb's contents, the tarball, and `cmake --install` from a clone."""

import json
import shutil

import pytest

from harness import ROOT, run
from roots import make_packages

pytestmark = pytest.mark.xdist_group("packages")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    return make_packages(tmp_path_factory.mktemp("packages"))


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


def test_the_tarball_runs_wherever_it_is_unpacked(packages, node, tmp_path):
    prefix = tmp_path / "some folder"
    prefix.mkdir()
    run("tar", "--extract", "--file", packages[1], "--strip-components=1", "--directory", prefix)
    assert_installed(prefix, node)
    # It must have used its own worker, and not the build's.
    (prefix / "libexec/gpuvet/gpuvet-worker-sim").unlink()
    assert node.cli("run").returncode == 3


def test_the_deb_demands_no_gpu_runtime(packages):
    depends = run("dpkg-deb", "--field", packages[0], "Depends").stdout
    assert "libmicrohttpd" in depends and "libcurl" in depends
    assert not [name for name in ("hip", "rocm", "cuda", "nvidia") if name in depends]


@pytest.mark.long
def test_lintian_finds_no_error(packages):
    run("lintian", "--fail-on", "error", packages[0])


@pytest.mark.long
def test_an_installation_from_a_clone_outlives_its_source(node, tmp_path):
    source, prefix = tmp_path / "source", tmp_path / "prefix"
    run("git", "clone", ROOT.as_uri(), source)
    run(source / "tools/build", "-DGPUVET_AMD=OFF", "-DGPUVET_NVIDIA=OFF", "-DBUILD_TESTING=OFF")
    run("cmake", "--install", source / "build", "--prefix", prefix)
    shutil.rmtree(source)
    assert_installed(prefix, node)
