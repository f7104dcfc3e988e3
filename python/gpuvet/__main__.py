"""python -m gpuvet: runs a PyTorch script, unchanged, under watch()."""

from __future__ import annotations

import argparse
import os
import runpy
import sys
from pathlib import Path

from . import watch
from ._checks import DEFAULT_TIMEOUT
from ._steps import DEFAULT_EVERY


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
    if options.module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
        return
    # As Python would for the script: its folder takes the place of the current one.
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
    # Python makes __file__ absolute, and scripts look for their data in its parents.
    runpy.run_path(str(Path(command[0]).absolute()), run_name="__main__")


if __name__ == "__main__":
    main()
