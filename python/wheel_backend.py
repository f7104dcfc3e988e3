"""Makes gpuvet's wheel: the Python package, with libgpuvet and the `gpuvet` command inside it.

pip calls build_wheel() to install from source. That wheel uses this machine's libraries, and
CMAKE_ARGS adds arguments for CMake. tools/package makes one for other machines, by
`wheel_backend.py PREFIX FOLDER PLATFORM_TAG`.
"""

from __future__ import annotations

import base64
import hashlib
import io
import os
import platform
import re
import shlex
import stat
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[1]
VERSION = re.findall(r"project\(gpuvet VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
NAME = f"gpuvet-{VERSION}"

METADATA = f"""\
Metadata-Version: 2.1
Name: gpuvet
Version: {VERSION}
Summary: Checks that a GPU computes correctly, from inside the job that uses it
License: MIT
Requires-Python: >=3.9
Description-Content-Type: text/markdown

""" + (ROOT / "docs/jobs.md").read_text(encoding="utf-8")

# Of an installation.
NATIVE_FILES = ["bin/gpuvet", "lib/libgpuvet.so.0", "lib/gpuvet/*", "libexec/gpuvet/**/*",
                "share/doc/gpuvet/libraries/**/*"]


def _files(prefix: Path) -> Iterator[tuple[str, Path]]:
    package = ROOT / "python/gpuvet"
    for source in sorted([*package.glob("*.py"), package / "py.typed"]):
        yield f"gpuvet/{source.name}", source
    for pattern in NATIVE_FILES:
        for source in sorted(filter(Path.is_file, prefix.glob(pattern))):
            yield f"gpuvet/native/{source.relative_to(prefix)}", source
    yield f"{NAME}.dist-info/LICENSE", ROOT / "LICENSE"


def write_wheel(prefix: Path, folder: Path, platform_tag: str) -> str:
    """Packs the installation under `prefix`, and returns the wheel's name."""
    tag, record = f"py3-none-{platform_tag}", []
    with zipfile.ZipFile(folder / f"{NAME}-{tag}.whl", "w") as wheel:
        def add(name: str, data: bytes, executable: bool = False) -> None:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if executable else 0o644)) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record.append(f"{name},sha256={digest},{len(data)}\n")

        for name, source in _files(prefix):
            add(name, source.read_bytes(), bool(source.stat().st_mode & stat.S_IXUSR))
        info = f"{NAME}.dist-info"
        add(f"{info}/METADATA", METADATA.encode())
        add(f"{info}/WHEEL",
            f"Wheel-Version: 1.0\nGenerator: gpuvet\nRoot-Is-Purelib: false\nTag: {tag}\n".encode())
        add(f"{info}/entry_points.txt", b"[console_scripts]\ngpuvet = gpuvet._command:main\n")
        add(f"{info}/RECORD", "".join([*record, f"{info}/RECORD,,\n"]).encode())
    return f"{NAME}-{tag}.whl"


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory(prefix="gpuvet-") as work:
        build, prefix = f"{work}/build", f"{work}/prefix"
        try:
            subprocess.check_call(["cmake", "-S", str(ROOT), "-B", build, "-DBUILD_TESTING=OFF",
                                   "-DCMAKE_BUILD_TYPE=Release",
                                   *shlex.split(os.environ.get("CMAKE_ARGS", ""))])
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"{error}\nTo build gpuvet, first install the packages of the group `build` "
                     "in its tools/packages.txt. Or install a wheel that tools/package has made.")
        subprocess.check_call(["cmake", "--build", build, "--parallel", jobs])
        subprocess.check_call(["cmake", "--install", build, "--prefix", prefix, "--strip"])
        return write_wheel(Path(prefix), Path(wheel_directory), f"linux_{platform.machine()}")


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    names = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    with tarfile.open(Path(sdist_directory, f"{NAME}.tar.gz"), "w:gz") as archive:
        for name in names:
            archive.add(ROOT / name, f"{NAME}/{name}")
        entry = tarfile.TarInfo(f"{NAME}/PKG-INFO")
        entry.size = len(METADATA.encode())
        archive.addfile(entry, io.BytesIO(METADATA.encode()))
    return f"{NAME}.tar.gz"


if __name__ == "__main__":
    write_wheel(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
