"""What a check returns and raises."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Optional, TypedDict

State = Literal["pass", "partial", "skipped"]


@dataclass(frozen=True)
class Result:
    """A check that found nothing wrong. Only `pass` means that every probe reached every unit."""

    state: State
    message: str
    results_checked: int = 0
    units_covered: int = 0
    seconds: float = 0.0
    gpu_seconds: float = 0.0


class Evidence(TypedDict):
    """One wrong value, with the keys that it has in the status document."""

    probe: str
    case: Optional[str]
    seed: int
    unit: Optional[int]
    place: Optional[str]
    lane: Optional[int]
    expected: Optional[str]
    actual: Optional[str]
    units_wrong: Optional[int]
    replay: str


class CheckWarning(UserWarning):
    """A GPU was not checked, or gave a wrong result that is not to be raised."""


# Not a RuntimeError, which training loops catch in order to retry after running out of memory.
class Error(Exception):
    """A GPU is faulty. It can be pickled, to send it to another rank."""

    host: str
    rank: Optional[int]
    gpu: str  # its PCI address
    uuid: Optional[str]
    step: Optional[int]  # None unless steps are counted
    last_passed_step: Optional[int]


class WrongResult(Error):
    """The GPU computed a wrong value."""

    evidence: Evidence
    repeated: bool  # the probe failed again with the same seed
    planted: bool  # by check(plant=True), so the GPU is not at fault
    planted_unit: Optional[int]
    planted_lane: Optional[int]


class DeviceError(Error):
    """The runtime reported a fault while the probes ran. The job's context is probably lost."""


# Tracebacks and pickles then give the public names.
for _class in Result, CheckWarning, Error, WrongResult, DeviceError:
    _class.__module__ = "gpuvet"
