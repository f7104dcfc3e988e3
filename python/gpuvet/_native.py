"""libgpuvet, as gpuvet.h declares it."""

from __future__ import annotations

import ctypes as c
import enum
import functools
from pathlib import Path

FOLDER = Path(__file__).absolute().parent / "native"

MESSAGE_SIZE = 320
BUFFER_BYTES = 68 << 20
LEAST_BUFFER_BYTES = 8 << 20
UNVALIDATED = 1
PLANT = 2
RELAXED_CAPTURE = 2


class State(enum.IntEnum):
    SKIPPED = 0
    PARTIAL = 1
    PASS = 2
    WRONG_RESULT = 3
    DEVICE_ERROR = 4


class Evidence(c.Structure):
    _fields_ = [
        ("probe", c.c_char_p), ("case_name", c.c_char_p), ("place", c.c_char_p),
        ("expected", c.c_char_p), ("actual", c.c_char_p), ("replay", c.c_char_p),
        ("seed", c.c_int64), ("unit", c.c_int32), ("lane", c.c_int32), ("units_wrong", c.c_int32),
        ("planted_unit", c.c_int32), ("planted_lane", c.c_int32),
        ("planted", c.c_bool), ("repeated", c.c_bool),
    ]


class Result(c.Structure):
    _fields_ = [
        ("state", c.c_int), ("message", c.c_char_p), ("should_warn", c.c_bool),
        ("results_checked", c.c_int64), ("units_covered", c.c_int32), ("units", c.c_int32),
        ("seconds", c.c_double), ("gpu_seconds", c.c_double),
        ("gpu", c.c_char_p), ("uuid", c.c_char_p), ("model", c.c_char_p),
        ("evidence", c.POINTER(Evidence)),
    ]


@functools.lru_cache(maxsize=None)
def library() -> c.CDLL:
    loaded = c.CDLL(str(FOLDER / "lib/libgpuvet.so.0"))
    loaded.gpuvet_open.argtypes = [c.c_int, c.c_uint, c.c_char_p]
    loaded.gpuvet_open.restype = c.c_void_p
    loaded.gpuvet_trial_result.argtypes = [c.c_void_p]
    loaded.gpuvet_trial_result.restype = c.POINTER(Result)
    loaded.gpuvet_check.argtypes = [c.c_void_p, c.c_void_p, c.c_void_p, c.c_size_t, c.c_double,
                                    c.c_uint]
    loaded.gpuvet_check.restype = c.POINTER(Result)
    loaded.gpuvet_busy.argtypes = [c.c_void_p]
    loaded.gpuvet_busy.restype = c.c_bool
    loaded.gpuvet_swap_capture_mode.argtypes = [c.c_void_p, c.c_int]
    loaded.gpuvet_flush.argtypes = [c.c_void_p]
    loaded.gpuvet_flush.restype = None
    return loaded


def text(value: bytes) -> str:
    return value.decode(errors="replace")
