"""Grades a round's operands on a circuit: the share of its gates' faults that they would show.

Run it from tests/: python3 -m bench.grade_operands CIRCUIT.aag

CIRCUIT is a multiply-add of floats, doubles or halves in ASCII AIGER. Its inputs are a, b and c,
lowest bit first, and then two bits of rounding: to nearest, to zero, down, up. Its outputs are the
result. Faults that neither a long directed and random run nor any graded stream finds are taken for
undetectable, unless --undetectable lists those that are.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from helpers.harness import BUILD

BENCH = BUILD / "bench"
FORMATS = {98: "fp32", 194: "fp64", 50: "fp16"}
OTHERS = {"gpu-burn": "gpu-burn's data", "gaussian": "a Gaussian product", "random": "random bits"}


class Grade(NamedTuple):
    """The faults that a stream shows, by their numbers."""

    vectors: int
    counted: set
    stuck: set
    transition: set


def format_of(circuit):
    with circuit.open(errors="replace") as file:
        header = file.readline(100).split()
    if len(header) < 6 or header[0] != "aag" or not header[2].isdigit():
        sys.exit(f"{circuit} is not in ASCII AIGER")
    if int(header[2]) not in FORMATS:
        sys.exit(f"{circuit} has {header[2]} inputs, not {' or '.join(map(str, FORMATS))}")
    return FORMATS[int(header[2])]


def simulate(circuit, stream, *options):
    """The lines that faultsim prints, for the vectors that the command `stream` writes."""
    with subprocess.Popen(list(map(str, stream)), stdout=subprocess.PIPE) as source:
        done = subprocess.run([BENCH / "faultsim", *options, circuit, "-"], stdin=source.stdout,
                              stdout=subprocess.PIPE, text=True)
    if done.returncode or source.returncode:
        sys.exit(f"cannot grade {circuit}")
    return done.stdout.splitlines()


def grade(circuit, stream, left_out=()):
    with tempfile.TemporaryDirectory() as folder:
        counts, excluded = Path(folder, "counts"), Path(folder, "excluded")
        excluded.write_text("\n".join(map(str, left_out)))
        lines = simulate(circuit, stream, "-n", "1", "-u", excluded, "-o", counts)
        rows = [list(map(int, line.split())) for line in counts.read_text().splitlines()]
    return Grade(int(lines[-2].split()[0]), {row[0] for row in rows},
                 {row[0] for row in rows if row[1]}, {row[0] for row in rows if row[3]})


def detectable_faults(circuit, number_format, grades, long_run, dice):
    """Those that some stream shows. The long runs need only look for the rest."""
    found = set().union(*(each.stuck for each in grades))
    for kind in "directed", "modes":
        stream = [BENCH / "gpuvet-other-operands", kind, number_format, dice.getrandbits(53),
                  long_run]
        found |= grade(circuit, stream, found).stuck
    return found


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("circuit", type=Path)
    parser.add_argument("--undetectable", type=argparse.FileType(), metavar="FILE",
                        help="faultsim's numbers of the faults to leave out, one on each line")
    parser.add_argument("--rounds", type=int, default=5, help="each with its own seed and lane (5)")
    parser.add_argument("--long", type=int, default=5_000_000, metavar="VECTORS",
                        help="of the directed run, and of the random one (5,000,000)")
    parser.add_argument("--others", default=",".join(OTHERS), help="which to compare with (all)")
    parser.add_argument("--fold", action="store_true",
                        help="also count the wrong results that get through the fold")
    parser.add_argument("--seed", type=int, help="picks the seeds and lanes; by default fresh")
    options = parser.parse_args()
    options.others = [name for name in options.others.split(",") if name]
    if options.rounds < 1 or set(options.others) - set(OTHERS):
        parser.error(f"--rounds takes 1 or more, and --others some of {','.join(OTHERS)}")
    if not options.circuit.is_file():
        parser.error(f"there is no file {options.circuit}")
    return options


def main():
    options = parse_options()
    circuit, dice = options.circuit, random.Random(options.seed)
    number_format = format_of(circuit)
    left_out = options.undetectable.read().split() if options.undetectable else []
    rounds = [(dice.getrandbits(53), dice.randrange(128)) for _ in range(options.rounds)]
    ours = [BENCH / "gpuvet-operands", number_format]

    grades = {}
    for name, flags in ("a quick round", []), ("beside a job", ["--beside-job"]):
        for seed, lane in rounds:
            grades[f"{name}, seed {seed}, lane {lane}"] = grade(
                circuit, [*ours, *flags, seed, lane], left_out)
    first = next(iter(grades.values()))
    for kind in options.others:
        stream = [BENCH / "gpuvet-other-operands", kind, number_format, rounds[0][0], first.vectors]
        grades[OTHERS[kind]] = grade(circuit, stream, left_out)
    faults = first.counted if options.undetectable else detectable_faults(
        circuit, number_format, grades.values(), options.long, dice)

    print(f"{circuit.name}: {number_format}, {len(faults)} detectable faults of each kind")
    print(f"{'':<48}{'vectors':>10}{'stuck-at':>10}{'transition':>12}")
    for name, each in grades.items():
        print(f"{name:<48}{each.vectors:>10}{len(each.stuck) / len(faults):>10.3%}"
              f"{len(each.transition) / len(faults):>12.3%}", flush=True)
    for work in ("directed", "full-rate") if options.fold else ():
        for line in simulate(circuit, [*ours, "--only", work, *rounds[0]], "-f", "-n", "30")[-2:]:
            print(f"{work}, {line}", flush=True)


if __name__ == "__main__":
    main()
