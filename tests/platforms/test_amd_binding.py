"""Which HIP the AMD code binds to, and what it does about that runtime's version."""

import json
import os
import re
import shutil
import sys

import pytest

from helpers.amd_worker import MOCK_HIP, NEEDS_WORKER, WORKER, run_worker
from helpers.harness import BUILD, run
from helpers.hosts import header_text
from helpers.roots import NEEDS_ROOT

pytestmark = NEEDS_WORKER

NOT_INITIALIZED = 3


def install(prefix, *majors):
    (prefix / "lib").mkdir(parents=True, exist_ok=True)
    for major in majors:
        shutil.copy(MOCK_HIP, prefix / f"lib/libamdhip64.so.{major}")
    return prefix


def runtime(**env):
    return run_worker({"MOCK_GPU_OPENS": 1, "LD_LIBRARY_PATH": "", **env})["device"]["runtime"]


def built_with():
    text = header_text("HIP_INCLUDE", "hip/hip_version.h")
    return tuple(map(int, re.findall(r"define HIP_VERSION_M(?:AJ|IN)OR (\d+)", text)))


def test_the_worker_names_no_library_of_rocm_and_no_version_of_its_folder():
    headers = run("objdump", "--private-headers", WORKER).stdout
    assert "NEEDED" in headers and not re.search("NEEDED.*(amdhip|hsa)|RPATH|RUNPATH", headers)
    assert not re.search(rb"/opt/rocm-\d[\d.]*/lib\w*[\0:]", WORKER.read_bytes())


def test_it_outlives_an_upgrade_and_reports_the_runtime_that_runs(tmp_path):
    link = tmp_path / "rocm"
    link.symlink_to(install(tmp_path / "rocm-6.4.3", 6))
    assert runtime(ROCM_PATH=link) == "HIP 6.0"
    shutil.rmtree(link.resolve())
    link.unlink()
    link.symlink_to(install(tmp_path / "rocm-7.2.4", 7))
    assert runtime(ROCM_PATH=link) == "HIP 7.0"


def test_the_newest_known_version_in_the_first_place_is_taken(tmp_path):
    old, all_three = install(tmp_path / "old", 6), install(tmp_path / "all", 6, 7, 99)
    assert runtime(ROCM_PATH=all_three) == "HIP 7.0"
    assert runtime(ROCM_PATH=all_three, LD_LIBRARY_PATH=f"/nowhere::{old}/lib") == "HIP 6.0"


def test_a_broken_library_gives_way_to_one_that_loads(tmp_path):
    (install(tmp_path, 6) / "lib/libamdhip64.so.7").write_text("half of an upgrade")
    assert runtime(ROCM_PATH=tmp_path) == "HIP 6.0"


def with_opt(folder):
    """The worker's messages where `folder` is /opt, and the build's own runtime is empty."""
    own = re.search(r"^HIP_RUNTIME:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]
    (folder / "empty").touch()
    script = 'mount --bind "$0/empty" "$1"; mount --bind "$0" /opt; shift; exec "$@"'
    return run_worker({"MOCK_GPU_OPENS": 1, "LD_LIBRARY_PATH": "", "ROCM_PATH": ""},
                      wrapper=["unshare", "--mount", "sh", "-ec", script, folder, own])


@NEEDS_ROOT
def test_amds_own_folders_need_no_setting(tmp_path):
    end = with_opt(tmp_path)["end"]
    assert end["ending"] == "unsupported" and "libamdhip64.so" in end["message"]
    install(tmp_path / "rocm-7.9.0", 6)
    install(tmp_path / "rocm-7.10.0", 7)
    assert with_opt(tmp_path)["device"]["runtime"] == "HIP 7.0"
    (tmp_path / "rocm").symlink_to("rocm-7.9.0")
    assert with_opt(tmp_path)["device"]["runtime"] == "HIP 6.0"


def test_a_library_that_lacks_a_function_is_the_hosts_fault(tmp_path):
    (tmp_path / "lib").mkdir()
    run("cc", "-shared", "-x", "c", os.devnull, "-o", tmp_path / "lib/libamdhip64.so.7")
    end = run_worker({"LD_LIBRARY_PATH": tmp_path / "lib"})["end"]
    assert end["ending"] == "unsupported" and "lacks __hipRegister" in end["message"]


@pytest.mark.parametrize("version", [(5, 2), (5, 7), (6, 0), (6, 4), (7, 2), (7, 15), (7, 16)])
def test_the_grid_barrier_is_left_out_where_it_may_not_match(version):
    if version[0] < min(built_with()[0], 6):
        pytest.skip("this build cannot use that runtime at all")
    env = {"LD_PRELOAD": MOCK_HIP, "MOCK_GPU_OPENS": 1,
           "MOCK_HIP_VERSION": version[0] * 10000000 + version[1] * 100000 + 41234}
    messages = run_worker(env, "grid_sync")
    assert messages["device"]["runtime"] == "HIP %d.%d" % version
    report = messages["probe"]
    if version == built_with() or all((6, 0) <= one <= (7, 15) for one in (version, built_with())):
        assert report["result"] == "skipped", report  # it began, and the stand-in has no memory
    else:
        assert report["result"] == "unsupported"
        assert "barrier of the running HIP %d.%d may not match" % version in report["message"]
    assert run_worker(env, "cooperative_launch")["probe"]["result"] == "skipped"


JOB = """
import ctypes, json, sys
guest, message = ctypes.CDLL(sys.argv[1]), ctypes.create_string_buffer(320)
answers = [(guest.guest_start(message), message.value.decode())]
ctypes.CDLL(sys.argv[2], ctypes.RTLD_LOCAL)
message.value = b""
answers.append((guest.guest_start(message), message.value.decode()))
print(json.dumps([*answers, "libamdhip64" in open("/proc/self/maps").read()]))
"""


def in_a_job(hip, **env):
    """What a library is told before and after the job loads `hip`, and if another was loaded."""
    return json.loads(run(sys.executable, "-c", JOB, BUILD / "tests/libhip_guest.so", hip,
                          env={**os.environ, **env}).stdout)


def test_a_library_binds_to_the_jobs_own_hip_under_any_name(tmp_path):
    before, after, loaded_another = in_a_job(shutil.copy(MOCK_HIP, tmp_path / "libbundled-1f2e.so"))
    assert before == [NOT_INITIALIZED, "this process has not loaded HIP"]
    assert after == [0, ""] and not loaded_another


def test_a_jobs_hip_of_an_unknown_major_version_is_refused():
    _, (error, message), _ = in_a_job(MOCK_HIP, MOCK_HIP_VERSION="990100000")
    assert error == NOT_INITIALIZED and "has loaded HIP 99.1" in message


def test_a_library_offers_the_job_none_of_hips_functions():
    symbols = run("nm", "--dynamic", BUILD / "tests/libhip_guest.so").stdout
    assert "guest_start" in symbols and not re.search(r" (_*hip[A-Z]|hsa_)", symbols)
