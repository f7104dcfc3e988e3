"""The `gpuvet` command that the wheel installs."""

import os
import signal
import sys

from ._native import FOLDER


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(FOLDER / "bin/gpuvet", ["gpuvet", *sys.argv[1:]])
