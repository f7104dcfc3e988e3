"""How often one quick round catches a fault that fires rarely, and what a round costs.

Run it from tests/: python3 -m bench.sim_faults [ROUNDS]
"""

import random
import resource
import sys
from statistics import median

from helpers.faults import KINDS, faulty_gpu
from helpers.worker import probe

RATES = 1e-2, 1e-3, 1e-4
AT_FULL_RATE = {"fma_bit": ["arithmetic_volume"], "matrix_bit": ["matrix_volume"],
                "integer_bit": ["arithmetic_volume"]}


def caught(kind, rate, dice):
    """Only the fault's own probes run, on as few units as can name it."""
    gpu = faulty_gpu(dice, kind, 64, KINDS[kind].least_units, rate=rate)
    names = KINDS[kind].probe, *AT_FULL_RATE.get(kind, [])
    return bool(probe(gpu, *names, seed=dice.randrange(2 ** 53)).failed())


def processor_seconds_of_a_round(seed):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert probe({}, seed=seed).results() == {"pass"}
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    seconds = median(map(processor_seconds_of_a_round, range(5)))
    print(f"a quick round on a default simulated GPU: {seconds:.2f} s of one core (target 2 s)")
    print(f"{'caught in ' + str(rounds) + ' rounds':<24}", *(f"{rate:>8.0e}" for rate in RATES))
    for kind in KINDS:
        dice = random.Random(kind)
        shares = [sum(caught(kind, rate, dice) for _ in range(rounds)) / rounds for rate in RATES]
        print(f"{kind:<24}", *(f"{share:>8.0%}" for share in shares), flush=True)


if __name__ == "__main__":
    main()
