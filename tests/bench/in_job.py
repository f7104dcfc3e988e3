"""What a check costs a PyTorch training loop. Run it with tools/bench --in-job."""

import argparse
import time
from statistics import median

import torch

import gpuvet
from bench.gpu_round import MIB, milliseconds, round_of, row, run_command, sample
from helpers.real_gpu import RealGpu

# A check has no cooperative probes, and these check as many results as the memory has words.
LEFT_OUT = {"cooperative_launch", "grid_sync", "memory"}


class Training:
    """Steps of a transformer, which take an H100 about 150 ms."""

    def __init__(self):
        with torch.device("cuda"):
            self.model = torch.nn.Sequential(*(
                torch.nn.TransformerEncoderLayer(2048, 16, 8192, 0, batch_first=True)
                for _ in range(12)))
            self.batch = torch.randn(8, 2048, 2048)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-5, fused=True)

    def seconds_per_step(self, steps, every):
        gpuvet.watch(every=every)
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(steps):
            with torch.autocast("cuda", torch.bfloat16):
                loss = (self.model(self.batch) - self.batch).square().mean()
            loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps


def rested_check():
    time.sleep(0.1)  # as during a step, the references are made meanwhile
    return gpuvet.check()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="pairs of runs of 10 steps")
    count = parser.parse_args().runs
    gpu = RealGpu()
    idle = round_of(sample(gpu, run_command(gpu)))["probes"]
    volume = sum(probe["results_checked"] for probe in idle if probe["name"] not in LEFT_OUT)
    print(f"\nInside a job: {gpu.listing['model']}, PyTorch {torch.__version__}\n")
    row("", "gpuvet", "beside", "ratio", "target")

    training = Training()
    torch.empty(128 * MIB, dtype=torch.uint8, device="cuda")  # leaves a block in the cache
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    free, used, start = torch.cuda.mem_get_info()[0], torch.cuda.memory_allocated(), time.time()
    gpuvet.check()
    row("loading, with the first check", milliseconds(time.time() - start))
    borrowed = (torch.cuda.max_memory_allocated() - used) / MIB
    taken = (free - torch.cuda.mem_get_info()[0]) / MIB
    row("memory borrowed", f"{borrowed:.0f} MiB", target="80 MiB", met=0 < borrowed <= 80)
    row("memory taken besides", f"{taken:.0f} MiB", target="8 MiB", met=taken <= 8)

    training.seconds_per_step(5, 1)
    # Alternate, so that a drift of the machine affects both alike.
    pairs = [(training.seconds_per_step(10, 1), training.seconds_per_step(10, 1000))
             for _ in range(count)]
    lost, step = median(a - b for a, b in pairs), median(b for _, b in pairs)
    checks = [rested_check() for _ in range(11)]
    on_gpu = median(check.gpu_seconds for check in checks)
    row("a step, with a check and without", milliseconds(step + lost), milliseconds(step))
    row("lost to a check, and its GPU time", milliseconds(lost), milliseconds(on_gpu),
        f"{lost / on_gpu:.2f}", "25 ms", lost <= 0.025)
    row("a check by itself", milliseconds(median(check.seconds for check in checks)))
    row("lost at every=200", f"{lost / step / 200:.3%}", target="0.1%", met=lost / step < 0.2)
    least = min(check.results_checked for check in checks)
    row("results checked, and by a quick round", f"{least:.3g}", f"{volume:.3g}",
        f"{least / volume:.2f}", "1", least >= 0.99 * volume)
    covered = min(check.units_covered for check in checks)
    row("units that every probe reached", covered, gpu.listing["units"],
        met=all(check.state == "pass" for check in checks))

    rest = torch.empty(torch.cuda.mem_get_info()[0] - 32 * MIB, dtype=torch.uint8, device="cuda")
    seconds, state = training.seconds_per_step(10, 1), gpuvet.check().state
    row(f"a step with a check, {torch.cuda.mem_get_info()[0] // MIB} MiB free",
        milliseconds(seconds), milliseconds(step), met=state == "pass")
    del rest


if __name__ == "__main__":
    main()
