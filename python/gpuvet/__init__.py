"""Checks that a GPU computes correctly, from inside the job that uses it.

    import gpuvet
    gpuvet.watch(every=200)   # PyTorch: check after every 200th step
    gpuvet.check()            # or now; raises gpuvet.WrongResult

Importing this loads no framework and touches no GPU.
"""

from ._checks import check
from ._results import CheckWarning, DeviceError, Error, Evidence, Result, WrongResult
from ._steps import step, watch

__all__ = ["CheckWarning", "DeviceError", "Error", "Evidence", "Result", "WrongResult", "check",
           "step", "watch"]
