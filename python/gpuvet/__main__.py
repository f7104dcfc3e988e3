"""python -m gpuvet: runs a PyTorch script, unchanged, under watch()."""

from __future__ import annotations

import argparse
import builtins
import os
import pkgutil
import runpy
import sys
from pathlib import Path
from types import ModuleType

from . import watch
from ._checks import DEFAULT_TIMEOUT
from ._steps import DEFAULT_EVERY


def _run_as_main(name: str, is_module: bool) -> None:
    """Runs a script or module as Python would.

    runpy's public functions take `__main__` back as the script's last line ends. Its threads and
    exit handlers could then not pickle its classes, as a checkpoint does.
    """
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module)["__builtins__"] = builtins
    run_module = getattr(runpy, "_run_module_as_main")
    path = str(Path(name).absolute())
    if is_module:
        run_module(name)
    elif pkgutil.get_importer(path):  # a folder or a zip file
        sys.path.insert(0, path)
        run_module("__main__", alter_argv=False)
    else:
        if not getattr(sys.flags, "safe_path", sys.flags.isolated):
            sys.path[0] = os.path.dirname(os.path.realpath(path))
        module.__file__ = path
        exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(module))


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m gpuvet", allow_abbrev=False,
        usage="%(prog)s [OPTION...] (SCRIPT | -m MODULE) [ARGUMENT...]",
        description="Runs a PyTorch script, and checks its GPUs between steps.")
    parser.add_argument("--every", type=int, default=DEFAULT_EVERY, metavar="STEPS",
                        help="steps from one check to the next (%(default)s)")
    parser.add_argument("--on-wrong", choices=["raise", "warn"], default="raise",
                        help="what a wrong result does (%(default)s)")
    parser.add_argument("--timeout", type=float, default=DEFAULT_TIMEOUT, metavar="SECONDS",
                        help="how long a check may wait (%(default)s)")
    parser.add_argument("--unvalidated", action="store_true",
                        help="on an unvalidated architecture, run no trial in a child process")
    parser.add_argument("-m", action="store_true", dest="module", help="run a module")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    command = options.command[options.command[:1] == ["--"]:]
    if not command:
        parser.error("name a script to run")
    if not options.module and not os.path.exists(command[0]):
        parser.error(f"there is no script {command[0]}; gpuvet's own commands start with `gpuvet`")
    try:
        watch(options.every, on_wrong=options.on_wrong, timeout=options.timeout,
              unvalidated=options.unvalidated)
    except ValueError as error:
        parser.error(str(error))

    sys.argv = command
    _run_as_main(command[0], options.module)


if __name__ == "__main__":
    main()
