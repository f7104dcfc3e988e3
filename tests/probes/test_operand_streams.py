"""gpuvet-operands writes what the kernels execute, and the benchmark grades it rightly."""

import itertools
import json
import os
import random
import re
import struct
import subprocess
import sys

import pytest

from helpers.harness import BUILD, ROOT, TIMEOUT, all_probes, gpu_id, small_gpu
from helpers.worker import probe

BENCH = BUILD / "bench"
FORMATS = {"fp32": "<3IB", "fp64": "<3QB", "fp16": "<3HB"}


def operands(*arguments):
    return subprocess.check_output([BENCH / "gpuvet-operands", *map(str, arguments)],
                                   timeout=TIMEOUT)


def executed(folder, seed, thread, beside_job):
    """For each format, the vectors of one thread in the simulated worker's round."""
    (folder / "node.json").write_text(json.dumps({"gpus": [{"warp_size": 32, "units": 3}]}))
    probes = sum(1 << all_probes().index(name) for name in ("arithmetic", "arithmetic_volume"))
    request = {"gpu": {"id": gpu_id(0), "platform": "sim"}, "sim_node": str(folder / "node.json"),
               "level": "quick", "seed": seed, "probes": probes, "beside_job": beside_job}
    done = subprocess.run([BUILD / "tests/observed-worker", json.dumps(request)], text=True,
                          env={**os.environ, "OBSERVED_THREAD": str(thread)}, capture_output=True,
                          timeout=TIMEOUT, check=True)
    assert done.stdout.count('"pass"') == 2
    vectors = {name: [] for name in FORMATS}
    for bits, *fields in map(str.split, done.stderr.splitlines()):
        vectors[f"fp{bits}"].append(struct.pack(FORMATS[f"fp{bits}"], *map(int, fields)))
    return vectors


def count_gaps(short, long):
    """How often `long` must skip ahead, for `short` to lie in it in order."""
    gaps = at = 0
    for vector in short:
        found = long.index(vector, at)
        gaps += found > at
        at = found + len(vector)
    return gaps


@pytest.mark.parametrize("seed, lane, beside_job", [(1, 0, False), (2 ** 53 - 1, 45, False),
                                                    (7, 31, True)])
def test_the_stream_is_what_the_simulators_lane_executes(tmp_path, seed, lane, beside_job):
    for name, vectors in executed(tmp_path, seed, lane, beside_job).items():
        stream = operands(*["--beside-job"] * beside_job, name, seed, lane)
        assert stream.startswith(b"".join(vectors[:30]))
        # The simulator stops each kernel sooner, so the stream has more of the directed operands
        # before the work at full rate begins.
        assert count_gaps(vectors, stream) == 1, name
        assert {vector[-1] for vector in vectors} == ({0} if name == "fp16" else {0, 1, 2, 3})


@pytest.mark.parametrize("name, least", [("fp32", 4e10), ("fp64", 1e10)])
def test_the_stream_at_full_rate_is_one_lanes_share_of_the_promised_volume(name, least):
    count = len(operands("--only", "full-rate", name, 1, 127)) / struct.calcsize(FORMATS[name])
    assert least <= count * 132 * 128 < 1.05 * least


def test_each_lane_has_all_the_directed_operands_in_its_own_order():
    first, second = (list(struct.iter_unpack(FORMATS["fp32"], operands(
        "--only", "directed", "fp32", 3, lane))) for lane in (0, 70))
    assert first != second and set(first) == set(second) and len(set(first)) > 250_000


def test_no_probe_depends_on_the_hosts_floating_point_mode(monkeypatch):
    monkeypatch.setenv("ODD_FLOATING_POINT", "1")
    assert probe(small_gpu(), worker=BUILD / "tests/observed-worker").results() == {"pass"}


@pytest.mark.parametrize("arguments, complaint", [
    ("fp8 1 0", "FORMAT"), ("fp32 -- -1 0", "SEED"), ("fp32 1x 0", "SEED"), ("fp32 1 128", "LANE"),
    ("fp32 1", "give"), ("--only all fp32 1 0", "--only"),
])
def test_a_bad_argument_is_named(arguments, complaint):
    done = subprocess.run([BENCH / "gpuvet-operands", *arguments.split()], capture_output=True,
                          text=True, timeout=TIMEOUT)
    assert (done.returncode, done.stdout) == (64, "") and complaint in done.stderr


def random_circuit(dice, inputs, gates, outputs):
    """Each gate's two literals, and those of the outputs."""
    ands = [[dice.randrange(2, 2 * node) for _ in range(2)]
            for node in range(inputs + 1, inputs + gates + 1)]
    return ands, [2 * node + node % 2 for node in range(inputs + gates, 0, -1)[:outputs]]


def write_circuit(path, inputs, ands, outputs):
    lines = [f"aag {inputs + len(ands)} {inputs} 0 {len(outputs)} {len(ands)}",
             *range(2, 2 * inputs + 1, 2), *outputs,
             *(f"{2 * node} {a} {b}" for node, (a, b) in enumerate(ands, inputs + 1))]
    path.write_text("".join(f"{line}\n" for line in lines))


def evaluate(inputs, ands, outputs, vector, fault=0):
    """The outputs with a stuck-at fault, and what its pin would have been."""
    values, seen = [0], None

    def pin(node, number, value):
        nonlocal seen
        if (node, number) != (fault // 6, fault % 6 // 2):
            return value
        seen = value
        return fault % 2

    for node in range(1, inputs + 1):
        values.append(pin(node, 2, vector >> node - 1 & 1))
    for node, gate in enumerate(ands, inputs + 1):
        a, b = (pin(node, i, values[gate[i] // 2] ^ gate[i] % 2) for i in range(2))
        values.append(pin(node, 2, a & b))
    return [values[literal // 2] ^ literal % 2 for literal in outputs], seen


@pytest.mark.parametrize("seed", range(2))
def test_faultsim_counts_as_trying_each_fault_on_each_vector_does(tmp_path, seed):
    dice = random.Random(seed)
    circuit = 5, *random_circuit(dice, 5, 24, 6)
    write_circuit(tmp_path / "c.aag", *circuit)
    vectors = bytes(dice.randrange(32) for _ in range(2500))
    subprocess.run([BENCH / "faultsim", "-n", "9999", "-o", tmp_path / "counts", tmp_path / "c.aag",
                    "-"], input=vectors, check=True, capture_output=True, timeout=TIMEOUT)
    rows = [list(map(int, line.split())) for line in (tmp_path / "counts").read_text().splitlines()]
    assert len(rows) == 2 * 5 + 6 * 24 and any(row[3] for row in rows)
    for fault, stuck, _, transition, _ in rows:
        faulty = [evaluate(*circuit, vector, fault) for vector in range(32)]
        shows = [faulty[vector][0] != evaluate(*circuit, vector)[0] for vector in range(32)]
        assert stuck == sum(shows[vector] for vector in vectors), fault
        assert transition == sum(shows[vector] and faulty[before][1] == fault % 2
                                 for before, vector in itertools.pairwise(vectors)), fault


def test_faultsim_sees_errors_that_cancel_in_the_fold(tmp_path):
    """Bit 0 of a result and bit 18 of the next land on each other. The first input, or its buffer,
    sets the one and clears the other if it is stuck at 1.
    """
    ands = [[2, 2], [8, 4], [9, 6]]
    write_circuit(tmp_path / "c.aag", 3, ands, [10] + [0] * 17 + [12] + [0] * 13)
    vectors = bytes([0] * 4 + [0b010, 0b100] + [0] * 10)
    printed = subprocess.check_output([BENCH / "faultsim", "-f", tmp_path / "c.aag", "-"],
                                      input=vectors, timeout=TIMEOUT).decode()
    assert re.search(r"stuck-at faults: 2 of \d+ wrong groups cancel, and hide 2 faults", printed)


def grade(*arguments):
    return subprocess.run([sys.executable, "-m", "bench.grade_operands", *arguments], text=True,
                          cwd=ROOT / "tests", env={**os.environ, "GPUVET_BUILD": str(BUILD)},
                          capture_output=True, timeout=TIMEOUT)


def test_the_benchmark_tells_our_operands_from_others(tmp_path):
    """The circuit says whether a is infinite."""
    literals = [2 * bit + 2 + (bit < 10) for bit in range(15)]
    ands = [[literals[0], literals[1]]] + [[2 * (51 + i), literal]
                                           for i, literal in enumerate(literals[2:])]
    write_circuit(tmp_path / "c.aag", 50, ands, [2 * (50 + len(ands))])
    done = grade(tmp_path / "c.aag", "--rounds", "1", "--long", "100000", "--seed", "1")
    shares = {line[:12]: float(line.split()[-2][:-1]) for line in done.stdout.splitlines()[2:]}
    assert shares["a quick roun"] == 100 and shares["gpu-burn's d"] < 50, done
    assert len(shares) == 5


def test_the_benchmark_refuses_a_circuit_of_another_shape(tmp_path):
    write_circuit(tmp_path / "c.aag", 3, [[2, 4]], [8])
    done = grade(tmp_path / "c.aag")
    assert done.returncode == 1 and "3 inputs" in done.stderr
