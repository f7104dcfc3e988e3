"""The wheel and a git URL, each installed by pip into a new virtual environment."""

import os
import shutil
import sys

import pytest

from helpers.harness import ROOT, run
from helpers.library import job_environment
from helpers.roots import NEEDS_ROOT, make_package, new_root

pytestmark = pytest.mark.long

CHECK = "import gpuvet; print(gpuvet.check().state)"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return make_package("wheel", tmp_path_factory.mktemp("wheel"))


def install_and_use(node, folder, source, **environment):
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "--no-index", source, env={**os.environ, **environment},
        timeout=3600)
    assert run(folder / "bin/python", "-c", CHECK, cwd="/",
               env=job_environment(node, PYTHONPATH="")).stdout == "pass\n"
    node.programs = folder / "bin"
    assert node.cli("run", "--probe", "shuffle", cwd="/").returncode == 0
    assert list(folder.glob("lib/*/site-packages/gpuvet/py.typed"))


def test_the_wheel(node, wheel, tmp_path):
    assert "-py3-none-manylinux_2_" in wheel.name
    install_and_use(node, tmp_path / "some folder", wheel)


def test_a_git_url(node, tmp_path):
    install_and_use(node, tmp_path / "venv", f"git+{ROOT.as_uri()}",
                    CMAKE_ARGS="-DGPUVET_AMD=OFF -DGPUVET_NVIDIA=OFF")


@pytest.mark.xdist_group("roots")
@NEEDS_ROOT
def test_the_wheel_without_root_or_our_libraries(wheel):
    with new_root(13) as root:
        root.install("python3-venv")
        assert not root.sh("ldconfig -p | grep -E 'jansson|inih|curl' || true")
        shutil.copy(wheel, root.path / "srv")
        root.write("/srv/node.json", '{"gpus": [{"units": 2}]}')
        root.write("/srv/try", f"""cd; python3 -m venv venv; . venv/bin/activate
            pip install --quiet --no-index /srv/{wheel.name}
            GPUVET_SIM_NODE=/srv/node.json python -c '{CHECK}'
            set -- --set gpus.platform=sim --set sim.node=/srv/node.json --set probes.timeout=2min
            gpuvet run "$@" >&2""")
        root.sh("chmod 755 /; useradd -m user")
        assert root.sh("runuser -l user -c 'sh -e /srv/try'") == "pass"
