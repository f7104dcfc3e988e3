"""libgpuvet and the Python package of the build, for jobs that run in processes of their own."""

import os
import shlex
import sys

from helpers.harness import BUILD, ROOT, run

LIBRARY = BUILD / "lib/libgpuvet.so.0"


def sanitizer():
    """The runtime that must be loaded before a sanitized library, or ""."""
    lines = run("ldd", LIBRARY).stdout.splitlines()
    return next((line.split()[2] for line in lines if "libasan" in line), "")


def job_environment(node=None, **more):
    """For a job on the simulated `node`, or on the real GPU. It reports to no other daemon."""
    environment = {**os.environ, "PYTHONPATH": f"{BUILD / 'python'}:{ROOT / 'tests'}",
                   "PYTHONDONTWRITEBYTECODE": "1", "GPUVET_SOCKET": ""}
    if node:
        environment.update(GPUVET_SIM_NODE=node.file,
                           GPUVET_SOCKET=node.folder / "jobs/gpuvet.sock")
    if runtime := sanitizer():
        environment.update(LD_PRELOAD=f"{runtime} libstdc++.so.6", ASAN_OPTIONS="detect_leaks=0")
    return {name: str(value) for name, value in {**environment, **more}.items()}


def run_job(node, code, *arguments, python=sys.executable, check=True, **environment):
    return run(python, "-c", code, *map(str, arguments), check=check,
               env=job_environment(node, **environment))


def compile_job(source, program, *flags, prefix=BUILD):
    """Builds a C program as gpuvet.h says to."""
    environment = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "share/pkgconfig")}
    found = shlex.split(run("pkg-config", "--cflags", "--libs", "gpuvet", env=environment).stdout)
    run("cc", "-std=gnu11", "-Wall", "-Wextra", "-Werror", source, "-o", program, *found,
        f"-Wl,-rpath,{prefix / 'lib'}", *flags, "-Wl,--allow-shlib-undefined")
    return program
