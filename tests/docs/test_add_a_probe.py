"""docs/add-a-probe.md, followed to the letter in a scratch copy."""

import json
import re
import shutil
import subprocess

import pytest

from helpers.harness import ROOT


@pytest.mark.long
def test_two_files_and_one_line_make_a_probe(tmp_path):
    copy = tmp_path / "gpuvet"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "build-*", "dist",
                                                              "state"))
    page = (ROOT / "docs/add-a-probe.md").read_text()
    files = re.findall(r"\*\*\d\. `(\S+)`\*\*[^\n]*\n\n```c\S*\n(.*?)```", page, re.S)
    assert len(files) == 2
    for name, text in files:
        (copy / name).write_text(text)
    listing = copy / "common/probe_list.h"
    listing.write_text(listing.read_text().replace("X(cooperative", "X(divide) \\\nX(cooperative"))

    subprocess.run(["cmake", "-S", copy, "-B", copy / "build", "-G", "Ninja", "-DBUILD_TESTING=OFF",
                    "-DGPUVET_AMD=OFF", "-DGPUVET_NVIDIA=OFF", "-DGPUVET_WERROR=ON"], check=True)
    subprocess.run(["cmake", "--build", copy / "build"], check=True)

    gpuvet, simulated = copy / "build/bin/gpuvet", ["--set", "gpus.platform=sim"]
    run = subprocess.check_output([gpuvet, "run", "--json", "--probe", "divide", *simulated])
    report, = json.loads(run)["gpus"][0]["round"]["probes"]
    assert [report[key] for key in ("name", "result", "cases", "units_covered")] == [
        "divide", "pass", 64, 4]
    selftest = subprocess.check_output([gpuvet, "selftest", "--probe", "divide", *simulated])
    assert b"1 of 1 caught" in selftest
