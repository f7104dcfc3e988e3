"""Removing any one barrier or shuffle from a kernel must fail its probe on a healthy simulator.

That shows that the kernel needs each of them, and that the simulator reorders threads enough.
"""

import json
import re
import shlex
import subprocess

import pytest

from helpers.harness import BUILD, ROOT, small_gpu
from helpers.mutation import mutate, without_comments
from helpers.worker import probe

pytestmark = pytest.mark.long

# Patterns for the barriers, shuffles and loop bounds to take out, and what replaces each.
STEPS = {
    r"(?<![\w.])(?:__syncthreads|warp_sync|sync|pair_sync|\w+\.sync)\(\);": ";",
    r"tile_shfl\(tile, value, \w+\)|tile\.shfl_\w+\(value, \w+\)": "value",
    r"__shfl\w*\(value, [^;]*\)(?=;)": "value",
    r"__shfl\((static_cast<[\w ]+>\(to_bits\(value\)\)), from\)": r"\1",
    r"__(?:ballot|any|all)\((\w+)\)": r"uint64_t(\1)",
    r"reach = 1;": "reach = 2;",
    r"reach < ([\w.]+);": r"2 * reach < \1;",
}

# Files that are not named for a probe, and the kernel and probe that use them.
USED_BY = {"slots.hpp": ["tile_sync", "block_sync"]}


def mutations():
    for source in sorted((ROOT / "kernels").glob("*.h[ip]p")):
        text = without_comments(source.read_text())
        for pattern, replacement in STEPS.items():
            for step in re.finditer(pattern, text):
                line = text.count("\n", 0, step.start()) + 1
                mutant = text[:step.start()] + step.expand(replacement) + text[step.end():]
                for name in USED_BY.get(source.name, [source.stem]):
                    yield pytest.param(source, mutant, name,
                                       id=f"{source.name}:{line}:{step[0]}:{name}")


def build_worker(folder, source, mutant, name):
    """Compiles one kernel with the mutant in the source's place, and links it with the rest."""
    (folder / "kernels").mkdir()
    (folder / "kernels" / source.name).write_text(mutant)
    kernel = f"kernels/{name}.hip"
    entry = next(entry for entry in json.loads((BUILD / "compile_commands.json").read_text())
                 if entry["file"] == str(ROOT / kernel))
    compiler, *flags = shlex.split(entry["command"])
    original = flags[flags.index("-o") + 1]
    subprocess.run([compiler, f"-I{folder}", *flags[:flags.index("-o")], "-w", "-g0", "-o",
                    folder / "mutant.o", "-c",
                    folder / kernel if source.suffix == ".hip" else ROOT / kernel], check=True)

    commands = subprocess.check_output(["ninja", "-t", "commands", "gpuvet-worker-sim"], cwd=BUILD)
    link = [word for word in shlex.split(commands.decode().splitlines()[-1])
            if word not in (":", "&&")]
    link[link.index("-o") + 1] = folder / "worker"
    link = [folder / "mutant.o" if str(word).endswith(original) else word for word in link]
    subprocess.run(link, cwd=BUILD, check=True)
    return folder / "worker"


@pytest.mark.parametrize("source, mutant, name", mutations())
def test_a_kernel_without_one_step_fails_its_probe(tmp_path, source, mutant, name):
    worker = build_worker(tmp_path, source, mutant, name)
    assert probe({"warp_size": 32, "units": 4}, name, worker=worker).failed() == [name]


@pytest.mark.parametrize("file, right, wrong, case", [
    ("launch.hip", "grid.size()", "self.block_size", "the grid's size"),
    ("launch.hip", "grid.thread_rank()", "self.rank", "rank in the grid"),
    ("launch.hip", "pack(blockDim.x, blockDim.y,",
     "pack(blockDim.x, gridDim.z > 1 && blockDim.z == 1 ? 1 : blockDim.y,",
     "blockDim, grid 2 x 2 x 3, block 16 x 4 x 1"),
    ("launch.hip", "left_behind = blockDim.x;", ";", "a kernel with no argument"),
    ("launch.hip", "uint16_t c", "uint8_t c", "uint16 among several arguments"),
    ("launch.hip", "to_bits(e)", "e.bytes[0]", "3-byte struct among several arguments"),
    ("tile_rank.hip", "block.size()", "warp_width()", "size, block"),
    ("tile_rank.hip", "block.thread_rank()", "self.rank % warp_width()", "thread_rank, block"),
    ("tile_sync.hip", "[&] { tile.sync(); }",
     "[&, syncs = 0]() mutable { if (syncs++ < 4) tile.sync(); }", "phase 2"),
    ("block_scan.hip", "totals[warp - 1]", "totals[0]", "scan by warps"),
    ("warp_reduce.hpp", "static_cast<Flag>(head)", "sizeof(Flag) > 1 && head",
     "head-segmented sum with byte flags"),
    ("warp_reduce.hpp", "static_cast<Flag>(tail)", "sizeof(Flag) > 1 && tail",
     "tail-segmented sum with byte flags"),
    ("warp_reduce.hip", "value = first(value);", ";", "sum in place"),
    # Only sums that are rounded can tell that the order has changed.
    ("warp_reduce.hip", "return sum_up_to(value, size - 1);",
     "const T rest = sum_up_to(lane ? value : T{}, size - 1); return T(value + rest);",
     "sum, random"),
])
def test_a_wrong_result_is_named_by_its_case(tmp_path, file, right, wrong, case):
    source = ROOT / "kernels" / file
    mutant = mutate(source.read_text(), right, wrong)
    worker = build_worker(tmp_path, source, mutant, source.stem)
    report = probe({"warp_size": 32, "units": 2}, source.stem, worker=worker).probes[source.stem]
    assert report["result"] == "fail"
    assert case in report["evidence"]["case"]


def test_a_wrong_kernel_is_wrong_on_all_units_though_a_launch_misses_one(tmp_path):
    source = ROOT / "kernels/tile_rank.hip"
    mutant = mutate(source.read_text(), "tile.thread_rank()", "tile.thread_rank() + 1", count=2)
    worker = build_worker(tmp_path, source, mutant, "tile_rank")
    gpu = small_gpu({"kind": "idle_unit", "unit": 1, "rate": 0.4, "repeatable": True}, units=3)
    reports = [probe(gpu, "tile_rank", worker=worker, seed=seed).probes["tile_rank"]
               for seed in range(10)]
    assert {report["units_wrong"] for report in reports} == {3}


@pytest.mark.parametrize("constant", ["0", "~0U"], ids=["zeros", "NaNs"])
@pytest.mark.parametrize("name, right, wrong", [
    ("instructions", "self.report(result);", "self.report(CONSTANT);"),
    ("instructions", "Swept::execute(", "CONSTANT | 0 * Swept::execute("),
    ("instructions", "step < self.args.steps; step++) { const visit",
     "step < (CONSTANT & 96); step++) { const visit"),
    ("arithmetic_volume", "return static_cast<uint32_t>(result >> word % WORDS * 32);",
     "return uint32_t{CONSTANT};"),
    ("matrix_volume", "return sums[i];", "return uint32_t{CONSTANT};"),
], ids=["rows", "sweeps", "too few rows", "multiply-adds", "products"])
def test_units_that_all_give_zeros_or_nans_fail(tmp_path, name, right, wrong, constant):
    source = ROOT / f"kernels/{name}.hip"
    mutant = mutate(source.read_text(), right, wrong.replace("CONSTANT", constant))
    worker = build_worker(tmp_path, source, mutant, name)
    report = probe(small_gpu(units=4), name, worker=worker).probes[name]
    assert (report["result"], report["units_wrong"]) == ("fail", 4)
    assert report["evidence"]["unit"] is None


@pytest.mark.parametrize("right, wrong, case", [
    ("self.report(to_bits(results[pass]));", "self.report(~0U);", "fma, float, to nearest, of"),
    ("to_bits(results[word / WORDS])", "uint64_t{0}", "fma, float, directed operands"),
    ("static_cast<rounding>(Pass)", "static_cast<rounding>(Pass & 2)", "fma, float, to zero, of"),
    ("static_cast<rounding>(Pass)", "static_cast<rounding>(sizeof(Operand) < 8 ? Pass : Pass % 3)",
     "fma, double, up, of"),
    ("product<Pass>(", "product<false>(", "multiply and add, 32 to 64 bits"),
], ids=["NaNs", "zeros", "rounding of floats", "rounding of doubles", "signed products"])
def test_directed_operands_that_are_wrong_on_all_units_fail(tmp_path, right, wrong, case):
    source = ROOT / "kernels/directed.hip"
    worker = build_worker(tmp_path, source, mutate(source.read_text(), right, wrong), "directed")
    found = probe(small_gpu(units=3), "arithmetic_volume", worker=worker)
    report = found.probes["arithmetic_volume"]
    assert (report["result"], report["units_wrong"]) == ("fail", 3)
    assert report["evidence"]["case"].startswith(case)


def test_a_second_injected_fault_does_not_hide_that_the_first_was_missed(tmp_path):
    source = ROOT / "kernels/kernel.hpp"
    mutant = mutate(source.read_text(), "fold(result ^ injected_flip());", "fold(result);")
    worker = build_worker(tmp_path, source, mutant, "transfer")
    found = probe(small_gpu(units=3), "transfer", worker=worker, selftest=True)
    assert found.probes["transfer"]["result"] == "pass"
