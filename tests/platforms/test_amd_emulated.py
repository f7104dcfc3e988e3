"""The real AMD worker on AMD's real runtime, over AMD's emulator of an MI300 cut to three units.

These need rocjitsu on PATH, and a worker built for gfx942 with HIP 6.4 or later.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers.harness import TIMEOUT, WORKERS, all_probes

EMULATOR = shutil.which("rocjitsu")
WORKER = WORKERS / "gpuvet-worker-amd"
BUILT = WORKER.exists() and b"amdhsa--gfx942" in WORKER.read_bytes()
UNITS = 3

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not EMULATOR, reason="rocjitsu is not on PATH"),
    pytest.mark.skipif(not BUILT, reason="no AMD worker was built for gfx942"),
]


def small_mi300():
    """The emulator's own description of an MI300X, with one die and one shader engine."""
    configs = Path(EMULATOR).resolve().parent.parent / "share/rocjitsu/configs"
    text = (configs / "gfx942_cdna3_kmd.json").read_text()
    for whole, cut in ("xcd[0:8]", 1), ("se[0:4]", 1), ("cu[0:10]", UNITS):
        assert whole in text
        text = text.replace(whole, f"{whole.split(':')[0]}:{cut}]")
    config = json.loads(text)
    for link in config["topology"]["links"]:
        for index, end in zip(link["for_ranges"], [1, 1, UNITS], strict=True):
            index["end"] = end
    config["vm"]["gpu"]["device"] |= {
        "simd_count": 4 * UNITS, "num_shader_engines": 1, "num_cu_per_sh": UNITS,
        "location_id": 0x300, "local_mem_size": 1 << 30,
    }
    return config


def emulate(folder, name, **request):
    """The report of one probe in a quick round."""
    (folder / "gpu.json").write_text(json.dumps(small_mi300()))
    request |= {"gpu": {"platform": "amd", "id": "0000:03:00.0", "selector": "0", "arch": "gfx942"},
                "level": "quick", "seed": 1, "probes": 1 << all_probes().index(name)}
    output = subprocess.check_output(
        [EMULATOR, "--config", folder / "gpu.json", "--", WORKER, json.dumps(request)],
        env={**os.environ, "ROCJITSU_RUNTIME_DIR": str(folder)}, timeout=10 * TIMEOUT)
    messages = dict(json.loads(line).popitem() for line in output.splitlines())
    assert messages["end"]["ending"] == "done", messages
    assert messages["device"]["units"] == UNITS
    print(messages["device"]["runtime"], messages["probe"])
    return messages["probe"]


@pytest.mark.parametrize("name", all_probes())
def test_each_probe_passes(tmp_path, name):
    # Beside a job these take a twelfth of their steps, and each step is slow to emulate.
    report = emulate(tmp_path, name, beside_job=name.endswith("_volume"))
    assert report["result"] == "pass" and report["units_covered"] in (None, UNITS), report


@pytest.mark.parametrize("name", ["launch", "arithmetic_volume"])
def test_an_injected_fault_is_found(tmp_path, name):
    assert emulate(tmp_path, name, selftest=True, beside_job=True)["result"] == "fail"
