"""What the daemon costs and how soon it answers: memory, wake-ups, and a hung GPU.

The simulated GPUs have an MI210's 104 units, so that documents have their real size. They run only
`launch`, which keeps the simulator's own work out of the figures.
"""

import contextlib
import os
import socket
import statistics
import tempfile
import threading
import time

from helpers.harness import Node, process_status, small_gpu, wait_for
from helpers.job_reports import WRONG, report, send, send_bytes

GPUS = 8
UNITS = 104
QUIET_SECONDS = 65
WATCHDOG_SECONDS = 30


@contextlib.contextmanager
def simulated_node(*gpus):
    with tempfile.TemporaryDirectory(prefix="gpuvet-") as folder:
        node = Node(folder)
        node.only_probes("launch")
        node.write(*gpus)
        try:
            yield node
        finally:
            if node.process:
                node.stop()


def mebibytes(pid, field):
    return int(process_status(pid)[field].split()[0]) / 1024


def measure_memory(name, gpus):
    with simulated_node(*gpus) as node:
        node.start()
        for turn in range(20):
            node.control("run")
            for gpu in range(len(gpus)):
                send(node, gpu, **(WRONG if turn == 10 else {}))
            for path in "/metrics", "/api/v1/status", "/api/v1/history":
                node.get(path)
        resident, private, peak = (
            mebibytes(node.process.pid, field) for field in ("VmRSS", "RssAnon", "VmHWM")
        )
        print(f"  {name:24}{resident:5.1f} MiB resident, {private:4.1f} private, {peak:4.1f} peak")


def sleeps(pid):
    """Counts wake-ups by their proxy, voluntary context switches."""
    threads = os.listdir(f"/proc/{pid}/task")
    return sum(int(process_status(thread)["voluntary_ctxt_switches"]) for thread in threads)


def measure_wakeups():
    with simulated_node(*[small_gpu()] * GPUS) as node, \
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        inspections = node.folder / "inspections"
        node.replace_program("gpuvet-inspector", f'echo >> {inspections}; exec "$REAL" "$1"')
        node.settings["probes.interval"] = "30d"
        systemd.bind(str(node.folder / "notify"))
        node.start(env={"NOTIFY_SOCKET": systemd.getsockname(),
                        "WATCHDOG_USEC": str(WATCHDOG_SECONDS * 10**6)})
        node.wait_for_state("healthy")
        time.sleep(3)

        def take_pings():
            pings = 0
            with contextlib.suppress(BlockingIOError):
                while True:
                    pings += systemd.recv(1024, socket.MSG_DONTWAIT) == b"WATCHDOG=1"
            return pings

        take_pings()
        explained = unexplained = pings = 0
        first = inspections.stat().st_size
        before = sleeps(node.process.pid), first
        recent = False  # an inspection may run on into the next sample
        for _ in range(QUIET_SECONDS * 2):
            time.sleep(0.5)
            now = sleeps(node.process.pid), inspections.stat().st_size
            pinged = take_pings()
            pings += pinged
            if pinged or now[1] > before[1] or recent:
                explained += now[0] - before[0]
            else:
                unexplained += now[0] - before[0]
            recent, before = now[1] > before[1], now
        print(f"Wake-ups in {QUIET_SECONDS} s between rounds, all threads: {explained} for "
              f"{before[1] - first} inspections and {pings} watchdog pings, {unexplained} others "
              "(the target is 0)")


def measure_hang():
    with simulated_node(small_gpu("hang"), *[small_gpu()] * (GPUS - 1)) as node:
        node.settings["probes.interval"] = "1s"
        started = time.monotonic()
        node.start()
        times = {"/metrics": [], "/livez": []}

        def has_failed():
            for path, taken in times.items():
                before = time.perf_counter()
                node.get(path)
                taken.append((time.perf_counter() - before) * 1000)
            return node.gpu(0).get("reason") == "hung"

        wait_for(has_failed)
        elapsed = time.monotonic() - started
        rounds = min(gpu["rounds_total"]["pass"] for gpu in node.status()["gpus"][1:])
        print(f"A hung GPU is failed/hung after {elapsed:.1f} s (the floor is two timeouts, 10 s; "
              f"the target 15 s).\n  Meanwhile each neighbour passed {rounds} rounds at 1 s.")
        for path, taken in times.items():
            note = "the target is 50 ms" if path == "/metrics" else "the floor"
            print(f"  {path:9}median {statistics.median(taken):.1f} ms, "
                  f"slowest of {len(taken)} {max(taken):.1f} ms ({note})")


def measure_report_flood():
    with simulated_node(*[small_gpu(busy=True)] * GPUS) as node:
        node.start().wait_for_state("untested")

        def scrape():
            before = time.perf_counter()
            node.get("/metrics")
            return (time.perf_counter() - before) * 1000

        quiet = [scrape() for _ in range(200)]
        reports = [report(gpu, **keys) for gpu in range(GPUS) for keys in ({}, WRONG)] * 12_500
        flood = threading.Thread(target=send_bytes, args=(node, *reports))
        flood.start()
        flooded = []
        while flood.is_alive():
            flooded.append(scrape())
        print(f"During {len(reports):,} reports from jobs, /metrics takes a median of "
              f"{statistics.median(flooded):.1f} ms (without them {statistics.median(quiet):.1f}), "
              f"and memory peaks at {mebibytes(node.process.pid, 'VmHWM'):.1f} MiB.")


def main():
    print("Memory after 20 rounds, jobs' reports, scrapes and queries (the target is 12 MiB):")
    measure_memory("no GPU (the floor)", [])
    measure_memory(f"{GPUS} GPUs of {UNITS} units", [small_gpu(units=UNITS)] * GPUS)
    measure_report_flood()
    measure_hang()
    measure_wakeups()
    print(f"load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
