"""One check of one GPU, and what the process remembers of its checks."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import math
import os
import re
import sys
import threading
import time
import warnings
from typing import NamedTuple, Optional

from . import _frameworks, _native
from ._frameworks import Framework, Loan, Skip, errors_skip
from ._native import text
from ._results import CheckWarning, DeviceError, Error, Result, WrongResult

DEFAULT_TIMEOUT = 10.0


class Options(NamedTuple):
    timeout: float = DEFAULT_TIMEOUT
    unvalidated: bool = False
    plant: bool = False


def checked_timeout(timeout: float) -> float:
    if not isinstance(timeout, (int, float)) or not 0 < timeout <= math.inf:
        raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    return min(float(timeout), 1e9)


class Opener:
    """Tries to open a GPU, less and less often while the tries take over 0.1% of the job's time.

    It counts calls, in powers of two, so that ranks that cannot open theirs pause together.
    """

    def __init__(self, device: int, flags: int) -> None:
        self.device, self.flags = device, flags
        self.calls, self.every, self.last_try = 0, 1, -math.inf
        self.why = ctypes.create_string_buffer(_native.MESSAGE_SIZE)

    def open(self) -> int:
        self.calls += 1
        if self.calls % self.every == 0:
            began = time.monotonic()
            if handle := _native.library().gpuvet_open(self.device, self.flags, self.why):
                return int(handle)
            if time.monotonic() - began > (began - self.last_try) / 1000:
                self.every *= 2
            self.last_try = began
        raise Skip(text(self.why.value))


class Gpu:
    """A handle of libgpuvet. It is never closed, since that could wait for the whole device."""

    def __init__(self, device: int) -> None:
        self.device = device
        self.handle: Optional[int] = None
        self.openers = {False: Opener(device, 0), True: Opener(device, _native.UNVALIDATED)}
        self.lock = threading.RLock()
        self.in_check = False
        self.loan: Optional[Loan] = None  # kept while the kernels of a check that timed out run
        self.passed = False
        self.raised = False  # at its latest check
        self.last_passed_step: Optional[int] = None

    def open(self, unvalidated: bool) -> Optional[_native.Result]:
        """Returns the wrong result that the trial found, once."""
        self.handle = self.handle or self.openers[unvalidated].open()
        found = _native.library().gpuvet_trial_result(self.handle)
        return found.contents if found else None

    def give_back(self) -> None:
        if self.loan and not _native.library().gpuvet_busy(self.handle):
            loan, self.loan = self.loan, None
            with contextlib.suppress(Skip), errors_skip():  # as after a fault of the device
                loan.give_back()

    def run(self, framework: Framework, options: Options) -> _native.Result:
        with errors_skip():
            library = _native.library()
            if framework.is_capturing():
                raise Skip("a graph is being captured")
        if from_trial := self.open(options.unvalidated):
            return from_trial
        self.give_back()
        if self.loan:
            raise Skip("the kernels of a check that timed out have not ended")
        capture_mode = library.gpuvet_swap_capture_mode(self.handle, _native.RELAXED_CAPTURE)
        if capture_mode < 0:
            raise Skip("HIP has an error that is not ours")
        try:
            with errors_skip():
                stream, self.loan = framework.stream(self.device), framework.borrow(self.device)
            result: _native.Result = library.gpuvet_check(
                self.handle, stream, self.loan.pointer, self.loan.size, options.timeout,
                _native.PLANT if options.plant else 0).contents
            return result
        finally:
            library.gpuvet_swap_capture_mode(self.handle, capture_mode)
            self.give_back()


class Process:
    def __init__(self) -> None:
        self.gpus: dict[int, Gpu] = {}
        self.warned: set[str] = set()
        self.step: Optional[int] = None  # None unless steps are counted
        self.watching = False
        self.last_message: Optional[str] = None  # of a check that was skipped or partial

    def forget_parent(self) -> None:
        # The parent's loans stay referenced, since its allocator must not be called here.
        self.inherited = self.gpus
        self.gpus, self.watching, self.last_message = {}, False, None

    def gpu(self, framework: Framework, device: Optional[int]) -> Gpu:
        number = framework.current_device() if device is None else device
        return self.gpus.setdefault(number, Gpu(number))

    def warn_once(self, message: str) -> None:
        kind = re.sub(r"0x\w+|\d+", "", message)[:120]
        if kind not in self.warned:
            self.warned.add(kind)
            warn(f"{_place()}: {message}")

    def skipped(self, why: str) -> Result:
        self.last_message = why
        self.warn_once(f"a check was skipped: {why}")
        return Result("skipped", why)

    def finish(self) -> None:
        for gpu in self.gpus.values():
            # A daemon thread may be in a check.
            if gpu.handle and gpu.lock.acquire(blocking=False):
                _native.library().gpuvet_flush(gpu.handle)
                gpu.lock.release()
        unchecked = [str(gpu.device) for gpu in self.gpus.values()
                     if not gpu.passed and not gpu.raised]
        # An error that has ended the job should be its last line.
        if (self.gpus and not unchecked) or isinstance(getattr(sys, "last_value", None), Error):
            return
        which = f" on device {', '.join(unchecked)}" if len(unchecked) < len(self.gpus) else ""
        # A data loader's process may run the script's call of watch(), and never steps.
        multiprocessing = sys.modules.get("multiprocessing")
        is_helper = multiprocessing and multiprocessing.parent_process() and not self.step
        if self.last_message:
            self.warn_once(f"no check passed{which} in this run: {self.last_message}")
        elif self.watching and not is_helper:
            self.warn_once(f"no check passed{which} in this run: it counted only "
                           f"{self.step or 0} steps")


process = Process()
atexit.register(process.finish)
os.register_at_fork(after_in_child=process.forget_parent)


def warn(message: str) -> None:
    # With no line of source to show, it is one line in a log that many ranks share.
    warnings.warn_explicit(message, CheckWarning, "gpuvet", 0)


def _place() -> str:
    rank = _frameworks.rank()
    return f"on {os.uname().nodename}" + ("" if rank is None else f", rank {rank}")


def _known(number: int) -> Optional[int]:
    return None if number < 0 else number


def _wrong_result(found: _native.Evidence) -> WrongResult:
    error = WrongResult()
    error.evidence = {
        "probe": text(found.probe), "case": text(found.case_name) or None, "seed": found.seed,
        "unit": _known(found.unit), "place": text(found.place) or None, "lane": _known(found.lane),
        "expected": text(found.expected) or None, "actual": text(found.actual) or None,
        "units_wrong": _known(found.units_wrong), "replay": text(found.replay),
    }
    error.repeated, error.planted = found.repeated, found.planted
    error.planted_unit, error.planted_lane = _known(found.planted_unit), _known(found.planted_lane)
    return error


def _error(gpu: Gpu, found: _native.Result) -> Error:
    error: Error = _wrong_result(found.evidence.contents) if found.evidence else DeviceError()
    error.host, error.rank = os.uname().nodename, _frameworks.rank()
    error.gpu, error.uuid = text(found.gpu), text(found.uuid) or None
    error.step, error.last_passed_step = process.step, gpu.last_passed_step

    card = ", ".join(filter(None, [text(found.model), error.uuid]))
    rank = "" if error.rank is None else f", rank {error.rank},"
    when = "" if error.step is None else f" after step {error.step}"
    what, more = "failed", ""
    if isinstance(error, WrongResult):
        what = "gave a planted wrong result" if error.planted else "gave a wrong result"
        more = " It recurred." if error.repeated else " It did not recur."
    passed = ("No check has passed on it" if not gpu.passed
              else "An earlier check passed" if gpu.last_passed_step is None
              else f"The last check that passed was after step {gpu.last_passed_step}")
    error.args = (f"GPU {error.gpu} ({card}) on {error.host}{rank} {what}{when}: "
                  f"{text(found.message)}.{more} {passed}.",)
    return error


def _conclude(gpu: Gpu, found: _native.Result) -> Result:
    message = text(found.message)
    if found.state in (_native.State.WRONG_RESULT, _native.State.DEVICE_ERROR):
        gpu.raised = True
        raise _error(gpu, found)
    if found.state == _native.State.SKIPPED:
        return process.skipped(message)
    if found.state == _native.State.PASS:
        gpu.passed, gpu.last_passed_step = True, process.step
    else:
        process.last_message = message
    if found.should_warn:
        process.warn_once(f"a check was partial: {message}")
    return Result("pass" if found.state == _native.State.PASS else "partial", message,
                  found.results_checked, found.units_covered, found.seconds, found.gpu_seconds)


def prepare(device: Optional[int], options: Options) -> None:
    """Opens the GPU ahead of its first check, which reports any problem but a wrong result."""
    with contextlib.suppress(Skip):
        with errors_skip():
            _native.library()
            gpu = process.gpu(_frameworks.in_use(), device)
        with gpu.lock:
            if from_trial := gpu.open(options.unvalidated):
                _conclude(gpu, from_trial)


def _run_alone(gpu: Gpu, framework: Framework, options: Options) -> Result:
    with gpu.lock:
        if gpu.in_check:
            raise Skip("it was called from a signal handler during another check")
        gpu.in_check, gpu.raised = True, False
        try:
            return _conclude(gpu, gpu.run(framework, options))
        finally:
            gpu.in_check = False


def run(device: Optional[int], options: Options) -> Result:
    try:
        with errors_skip():
            framework = _frameworks.in_use()
            gpu = process.gpu(framework, device)
        return _run_alone(gpu, framework, options)
    except Skip as why:
        return process.skipped(str(why))


def _check(device: object, plant: bool, timeout: float, unvalidated: bool) -> Result:
    options = Options(checked_timeout(timeout), bool(unvalidated), bool(plant))
    return run(_frameworks.device_number(device), options)


def check(device: object = None, plant: bool = False, *, timeout: float = DEFAULT_TIMEOUT,
          unvalidated: bool = False) -> Result:
    """Runs a round of probes on the GPU now, after the work on the current stream.

    `device` is a number, or a device of PyTorch, CuPy or JAX; by default the current one. `plant`
    flips one bit of one result, to test what the job does about it. The check gives up after
    waiting `timeout` seconds. `unvalidated` waives the trial in a child process that otherwise
    comes first on an architecture that has not validated the probes.

    Raises WrongResult or DeviceError. A check that cannot run is `skipped`, with one warning.
    """
    return _frameworks.call_outside_compiler(_check, device, plant, timeout, unvalidated)
