"""Small hosts for the inspector to look at: sysfs, device files, a journal and NVML's answers.

For gpuvetd or gpuvet, set `gpus.sysfs` to `host.sysfs` and add `host.env` to the environment.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

from helpers.harness import BUILD, TIMEOUT, WORKERS

AMD, NVIDIA = 0x1002, 0x10DE
MIB = 1 << 20
SEVERITIES = ["application", "unknown", "warning", "fatal"]
MOCK_NVML = BUILD / "tests/mock_nvml/libnvidia-ml.so.1"
JOURNAL_REMOTE = "/lib/systemd/systemd-journal-remote"
THIS_BOOT = Path("/proc/sys/kernel/random/boot_id").read_text().strip().replace("-", "")

# Root can read any file unless it drops these capabilities.
WITHOUT_PRIVILEGE = (
    ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
)

# Replaces a vendor's worker, and runs its request on the simulator's first GPU.
STAND_IN = """
import json, os, sys
request = json.loads(sys.argv[3])
request["gpu"].update(platform="sim", id="0000:01:00.0", selector="0")
os.execv(sys.argv[1], ["worker", json.dumps(request | {"sim_node": sys.argv[2]})])
"""


def write(path, value):
    """Replaces a file in one step, so that a running inspector never reads half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}")
    draft.write_bytes(value if isinstance(value, bytes) else f"{value}\n".encode())
    draft.replace(path)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def inspect(platform, env=None, prefix=(), **request):
    """Runs the inspector, and returns its driver and its GPUs by id, each as one flat dict.

    Of the events that share a name, it gives the most severe.
    """
    done = subprocess.run(
        [*prefix, WORKERS / "gpuvet-inspector", json.dumps({"platform": platform, **request})],
        env={**os.environ, **(env or {})}, stdout=subprocess.PIPE, timeout=TIMEOUT, check=True,
    )
    first, *middle, last = map(json.loads, done.stdout.splitlines())
    assert last["end"]["ending"] == "done"
    gpus = {}
    for gpu in (message["gpu"] for message in middle):
        identity, telemetry = gpu.pop("identity"), gpu.pop("telemetry")
        assert identity["id"] not in gpus
        by_severity = sorted(telemetry["events"], key=lambda e: SEVERITIES.index(e["severity"]))
        events = {event["name"]: event for event in by_severity}
        gpus[identity["id"]] = {**gpu, **identity, **telemetry["readings"], "events": events}
    return first["driver"], gpus


@contextlib.contextmanager
def idle_process(name, *arguments):
    """A process with that command line. Yields its pid."""
    with subprocess.Popen([name, *arguments], executable="yes", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        try:
            yield process.pid
        finally:
            process.kill()


def idle_worker(platform, gpu):
    """A process with the command line of a worker on `gpu`."""
    return idle_process("worker", json.dumps({"gpu": {"id": gpu, "platform": platform},
                                              "level": "quick"}))


def answer_once(path, first, later):
    """Makes a file that gives `first` to its first reader, and `later` to all others."""
    def serve():
        with path.open("wb") as pipe:
            write(path, later)
            pipe.write(first if isinstance(first, bytes) else f"{first}\n".encode("latin-1"))

    write(path, "")
    path.unlink()
    os.mkfifo(path)
    threading.Thread(target=serve, daemon=True).start()


def header_text(variable, name):
    """A vendor's header, from the folder that the build found for `variable`."""
    folder = re.search(rf"^{variable}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]
    return (Path(folder) / name).read_text(errors="replace")


class Host:
    platform = None

    def __init__(self, root):
        self.root = Path(root)
        self.sysfs = self.root / "sys"
        self.env = {"GPUVET_TEST_ROOT": str(self.root)}
        link(self.root / "proc/self/ns/pid", "pid:[4026531836]")

    def serve(self, node):
        """Makes this the host of `node`, with one cheap probe. Start it with `env=self.env`."""
        node.replace_program("gpuvet-inspector", f'exec {" ".join(WITHOUT_PRIVILEGE)} "$REAL" "$@"')
        node.replace_program(f"gpuvet-worker-{self.platform}", (
            f"exec /usr/bin/python3 -S -c '{STAND_IN}' "
            f'"{WORKERS}/gpuvet-worker-sim" "{node.file}" "$@"'))
        node.only_probes("launch")
        node.settings |= {"gpus.platform": self.platform, "gpus.sysfs": self.sysfs}
        return self

    def publish(self):
        """Makes the driver give what has been set. Files do so at once."""

    def enter_container(self):
        link(self.root / "proc/self/ns/pid", "pid:[4026532500]")

    def card(self, address):
        return self.sysfs / "bus/pci/devices" / address

    def set_files(self, address, files):
        for name, value in files.items():
            write(self.card(address) / name, value)

    def plug(self, address, vendor, driver, device=0x1234, pci_class=0x038000):
        """Puts a device on the bus, behind a bridge and a port: `card/..` and `card/../..`."""
        folder = self.sysfs / f"devices/port-{address}/bridge/{address}"
        folder.mkdir(parents=True)
        link(self.card(address), folder)
        self.set_files(address, {
            "vendor": f"{vendor:#06x}", "device": f"{device:#06x}", "class": f"{pci_class:#08x}",
            "config": vendor.to_bytes(2, "little") + bytes(62),
        })
        self.bind(address, driver)

    def put_below(self, address, port):
        """Moves a device's folder into that of the PCI port with the address `port`."""
        folder = self.sysfs / f"devices/{port}/{address}"
        folder.parent.mkdir()
        self.card(address).resolve().rename(folder)
        link(self.card(address), folder)

    def bind(self, address, driver):
        (self.card(address) / "driver").unlink(missing_ok=True)
        if driver:
            link(self.card(address) / "driver", f"../../bus/pci/drivers/{driver}")

    def log(self, *lines, boot=THIS_BOOT, transport="kernel"):
        """Adds a real journal file, in which line n was logged n seconds after boot."""
        folder = self.root / "var/log/journal"
        folder.mkdir(parents=True, exist_ok=True)
        entries = b"".join(
            f"__REALTIME_TIMESTAMP={(1_700_000_000 + n) * 10**6}\n"
            f"__MONOTONIC_TIMESTAMP={n * 10**6}\n"
            f"_BOOT_ID={boot}\n_TRANSPORT={transport}\nMESSAGE\n".encode()
            + len(line).to_bytes(8, "little") + line + b"\n\n"
            for n, line in enumerate((line.encode(errors="surrogateescape") for line in lines), 1)
        )
        output = folder / f"system@{len(list(folder.iterdir()))}.journal"
        subprocess.run([JOURNAL_REMOTE, "--output", output, "-"], check=True,
                       input=entries, capture_output=True)

    def inspect(self, own_workers=(), ignored=(), prefix=WITHOUT_PRIVILEGE):
        return inspect(self.platform, self.env, prefix, sysfs=str(self.sysfs),
                       own_workers=[{"pid": pid} for pid in own_workers],
                       ignored_processes=[{"name": name} for name in ignored])

    def gpus(self, **options):
        return self.inspect(**options)[1]

    def access(self, **options):
        return [gpu["access"] for _, gpu in sorted(self.gpus(**options).items())]


def address_of(bus, function=0):
    return f"0000:{bus:02x}:00.{function}"


class AmdHost(Host):
    """A host with amdgpu loaded. A card is named by its bus number, and a partition by its id."""

    platform = "amd"

    def __init__(self, root):
        super().__init__(root)
        self.kfd = self.sysfs / "class/kfd/kfd"
        self.nodes = {}
        (self.kfd / "proc").mkdir(parents=True)
        write(self.kfd / "topology/nodes/0/properties", "cpu_cores_count 64\nsimd_count 0")
        write(self.sysfs / "module/amdgpu/version", "6.8.5")
        write(self.root / "dev/kfd", "")

    def add_card(self, bus, partitions=1, **properties):
        """An idle card, by default like an MI210. `properties` are those of its KFD nodes."""
        self.plug(address_of(bus), AMD, "amdgpu", properties.get("device_id", 0x740F))
        self.set_files(address_of(bus), {"mem_info_vram_used": 11 * MIB})
        self.partition(bus, partitions, **properties)

    def partition(self, bus, count, **properties):
        self.leave_kfd(bus)
        mode = {1: "SPX", 2: "DPX", 4: "QPX", 8: "CPX"}[count]
        self.set_files(address_of(bus), {"current_compute_partition": mode})
        for part in range(count):
            number = min(set(range(1, 200)) - {int(node.name) for node in self.nodes.values()})
            node = self.nodes[address_of(bus, part)] = self.kfd / f"topology/nodes/{number}"
            values = {
                "cpu_cores_count": 0, "simd_count": 416 // count, "wave_front_size": 64,
                "simd_per_cu": 4, "gfx_target_version": 90010, "device_id": 0x740F,
                "location_id": bus << 8 | part, "domain": 0, "drm_render_minor": 127 + number,
                "hive_id": 0, "unique_id": 0xFEDCBA9876543200 + bus, **properties,
            }
            write(self.root / f"dev/dri/renderD{127 + number}", "")
            write(node / "gpu_id", 1000 + number)
            write(node / "properties", "\n".join(f"{key} {values[key]}" for key in values))

    def leave_kfd(self, bus):
        for gpu in [gpu for gpu in self.nodes if gpu[:-1] == address_of(bus)[:-1]]:
            shutil.rmtree(self.nodes.pop(gpu))

    def start_job(self, gpu, pid=None, vram=2048 * MIB, queue=True):
        """Lists a process, by default this one, as KFD does: under every GPU."""
        process = self.kfd / f"proc/{pid or os.getpid()}"
        for name, node in self.nodes.items():
            gpu_id = int((node / "gpu_id").read_text())
            write(process / f"vram_{gpu_id}", vram if name == gpu else 0)
            if queue and name == gpu:
                write(process / "queues/0/gpuid", gpu_id)
        self.set_files(gpu[:-1] + "0", {"mem_info_vram_used": 11 * MIB + vram})

    def end_jobs(self):
        for process in (self.kfd / "proc").iterdir():
            shutil.rmtree(process)
        for gpu in self.nodes:
            self.set_files(gpu[:-1] + "0", {"mem_info_vram_used": 11 * MIB})


class NvidiaHost(Host):
    """A host with the mock NVML, whose answers are `nvml`: see tests/mocks/nvml.c."""

    platform = "nvidia"

    def __init__(self, root):
        super().__init__(root)
        self.nvml = {"gpus": []}
        self.env |= {"LD_LIBRARY_PATH": str(MOCK_NVML.parent),
                     "MOCK_NVML": str(self.root / "nvml.json")}
        write(self.sysfs / "module/nvidia/version", "580.1")
        write(self.root / "dev/nvidiactl", "")
        write(self.root / "dev/nvidia-uvm", "")

    def add_card(self, bus, listed=True, **answers):
        """An idle card like an H100. Returns NVML's answers for it, to be changed."""
        self.plug(address_of(bus), NVIDIA, "nvidia", 0x2330, 0x030200)
        write(self.root / f"dev/nvidia{bus}", "")
        write(self.root / f"proc/driver/nvidia/gpus/{address_of(bus)}/information",
              f"Model: \t\t Test GPU\nGPU UUID: \t GPU-{bus}\nVideo BIOS: \t ??.??.??\n"
              f"Device Minor: \t {bus}\nGPU Excluded:\t No")
        gpu = {
            "handle": [], "pci": [0, bus, 0], "uuid": f"GPU-{bus}", "name": "Test GPU",
            "minor": [bus], "capability": [9, 0], "cores": [16896], "processes": [],
            "memory": [80000 * MIB, 500 * MIB, 79500 * MIB], **answers,
        }
        if listed:
            self.nvml["gpus"].append(gpu)
        return gpu

    def publish(self):
        """Makes the library give the answers that are in `nvml` now."""
        write(self.root / "nvml.json", json.dumps(self.nvml))

    def inspect(self, **options):
        self.publish()
        return super().inspect(**options)
