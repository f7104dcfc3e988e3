"""The RPM, under the real rpm and systemd in a booted root. The root is Debian's, not Red Hat's."""

import re
import shutil

import pytest

from helpers.harness import gpu_id, run, small_gpu
from helpers.roots import IN_A_ROOT, OF_ANY_HOST, make_package, new_root

pytestmark = IN_A_ROOT

# Debian's packages are not in rpm's database.
RPM = "rpm --nodeps"
SETTINGS = "/etc/gpuvet/gpuvet.conf"


@pytest.fixture(scope="module")
def rpms(tmp_path_factory):
    return [make_package("rpm", tmp_path_factory.mktemp("rpm"), RPM_RELEASE=release)
            for release in "12"]


def test_it_asks_only_for_what_any_host_has_and_offers_no_library(rpms):
    def query(what):
        return run("rpm", "--query", "--package", what, rpms[0]).stdout.splitlines()

    allowed = rf"{OF_ANY_HOST}|(rpmlib|rtld|config)\(|systemd$|/bin/(ba)?sh$"
    assert "libsystemd.so.0()(64bit)" in query("--requires")
    assert [name for name in query("--requires") if not re.match(allowed, name)] == []
    assert [name for name in query("--provides") if "gpuvet" not in name] == []


def test_installing_upgrading_and_removing(rpms):
    def service(name):
        return root.sh(f"systemctl show --value --property {name} gpuvet.service")

    def assert_still_failed():
        root.wait_for_state("failed")
        gpu, = root.status()["gpus"]
        assert (gpu["id"], gpu["reason"]) == (gpu_id(0), "wrong_result")

    with new_root(13) as root:
        root.install("systemd", "systemd-sysv", "dbus", "rpm")
        for release, rpm in enumerate(rpms, 1):
            shutil.copy(rpm, root.path / f"{release}.rpm")
        with root.booted():
            root.sh(f"{RPM} --install /1.rpm; rpm --verify --nodeps gpuvet")
            assert (service("ActiveState"), service("UnitFileState")) == ("active", "enabled")
            root.simulate(small_gpu("shuffle_bit"))
            root.use_the_simulator()
            root.sh("systemctl restart gpuvet")
            root.wait_for_state("failed")
            root.simulate(small_gpu())
            daemon, edited = service("MainPID"), root.sh(f"cat {SETTINGS}")

            root.sh(f"{RPM} --upgrade /2.rpm")
            assert root.sh("rpm --query --queryformat '%{release}' gpuvet") == "2"
            assert service("MainPID") not in (daemon, "0")
            assert root.sh(f"cat {SETTINGS}") == edited
            assert_still_failed()

            root.sh(f"{RPM} --erase gpuvet")
            assert service("MainPID") == "0"
            assert root.sh("find /usr /etc/systemd /run -name '*gpuvet*' -not -type d") == ""
            assert root.sh(f"cat {SETTINGS}.rpmsave") == edited

            root.sh(f"{RPM} --install /2.rpm; mv {SETTINGS}.rpmsave {SETTINGS}")
            root.sh("systemctl restart gpuvet")
            assert_still_failed()
