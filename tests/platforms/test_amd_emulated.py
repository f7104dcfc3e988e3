"""The real AMD worker on AMD's real runtime, over AMD's emulator of a GPU cut to three units.

These need rocjitsu on PATH, a worker built for gfx942 or gfx950, and a HIP that knows that chip.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers.amd_worker import NEEDS_WORKER, WORKER, last_messages, request, targets
from helpers.harness import TIMEOUT, all_probes

EMULATOR = shutil.which("rocjitsu")
CONFIGS = {"gfx942": "gfx942_cdna3_kmd.json", "gfx950": "gfx950_cdna4_kmd.json"}
UNITS = 3

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not EMULATOR, reason="rocjitsu is not on PATH"),
    NEEDS_WORKER,
    pytest.mark.parametrize("arch", CONFIGS),
]


def small_gpu(arch):
    """The emulator's own description of the chip, with one die and one shader engine."""
    configs = Path(EMULATOR).resolve().parents[1] / "share/rocjitsu/configs"
    text = (configs / CONFIGS[arch]).read_text()
    for part, count in ("xcd", 1), ("se", 1), ("cu", UNITS):
        text, found = re.subn(rf'"{part}\[0:\d+\]"', f'"{part}[0:{count}]"', text)
        assert found
    config = json.loads(text)
    for link in config["topology"]["links"]:
        for index, end in zip(link["for_ranges"], [1, 1, UNITS], strict=True):
            index["end"] = end
    config["vm"]["gpu"]["device"] |= {
        "simd_count": 4 * UNITS, "num_shader_engines": 1, "num_shader_arrays_per_engine": 1,
        "num_cu_per_sh": UNITS, "location_id": 0x300, "local_mem_size": 1 << 30,
    }
    return config


def emulate(folder, arch, name, **options):
    """The report of one probe in a quick round."""
    if arch not in targets():
        pytest.skip(f"the worker was not built for {arch}")
    (folder / "gpu.json").write_text(json.dumps(small_gpu(arch)))
    argument = json.dumps(request(name, id="0000:03:00.0", arch=arch) | options)
    messages = last_messages(subprocess.check_output(
        [EMULATOR, "--config", folder / "gpu.json", "--", WORKER, argument],
        env={**os.environ, "ROCJITSU_RUNTIME_DIR": str(folder)}, timeout=10 * TIMEOUT))
    assert messages["end"]["ending"] == "done", messages
    assert messages["device"]["units"] == UNITS
    print(messages["device"]["runtime"], messages["probe"])
    return messages["probe"]


@pytest.mark.parametrize("name", all_probes())
def test_each_probe_passes(tmp_path, arch, name):
    # Beside a job these take a twelfth of their steps, and each step is slow to emulate.
    report = emulate(tmp_path, arch, name, beside_job=name.endswith("_volume"))
    assert report["result"] == "pass" and report["units_covered"] in (None, UNITS), report


@pytest.mark.parametrize("name", ["launch", "arithmetic_volume"])
def test_an_injected_fault_is_found(tmp_path, arch, name):
    assert emulate(tmp_path, arch, name, selftest=True, beside_job=True)["result"] == "fail"
