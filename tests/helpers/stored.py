"""Reads and rewrites a stopped daemon's verdict files."""

import json
import time
from pathlib import Path


def stored_in(path):
    return json.loads(path.read_bytes().split(b"\n")[1])


def as_file(stored, version):
    text = json.dumps(stored).encode()
    checksum = 0xCBF29CE484222325 ^ 1
    for byte in text:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    return b"gpuvet-verdicts %d 1 %d %016x\n%s\n" % (version, len(text), checksum, text)


def pretend_reboot(node):
    """Makes what is stored that of an earlier boot."""
    first = node.state_dir / "verdicts.0"
    text = as_file({**stored_in(first), "boot_id": "earlier"}, int(first.read_bytes().split()[1]))
    for copy in node.state_dir.glob("verdicts.?"):
        copy.write_bytes(text)


def in_this_boot(stored):
    """As if it had been stored a moment ago."""
    def shifted(value, key=None):
        if isinstance(value, dict):
            return {name: shifted(member, name) for name, member in value.items()}
        if isinstance(value, list):
            return [shifted(element) for element in value]
        return value + uptime if key in ("steady", "last_full", "stale_at") and value else value

    uptime = time.monotonic_ns() // 1000
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip().replace("-", "")
    return {**shifted(stored), "boot_id": boot, "booted_at": stored["noted"]["steady"]}
