"""The job's current device, stream and memory, from whichever framework it has imported."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any, Callable, Iterator, NamedTuple, Optional, TypeVar

from . import _native

MIB = 1 << 20
TOO_LITTLE = "the job has too little GPU memory to lend"
T = TypeVar("T")


class Skip(Exception):
    """The reason why no check can run now."""


@contextlib.contextmanager
def errors_skip() -> Iterator[None]:
    """Turns what the frameworks and the loader raise into Skip.

    No long call belongs inside: the job's signal handlers run as it returns, and raise these too.
    """
    try:
        yield
    except (RuntimeError, MemoryError, OSError) as error:
        first_line = str(error).partition("\n")[0]
        raise Skip(f"{type(error).__name__}: {first_line}"[:_native.MESSAGE_SIZE]) from None


class Loan(NamedTuple):
    pointer: int  # 0 if the library is to allocate
    size: int
    give_back: Callable[[], object]


def is_simulated() -> bool:
    return bool(os.environ.get("GPUVET_SIM_NODE"))


class Framework:
    """No framework: the default stream, and memory that the library allocates."""

    def current_device(self) -> int:
        return int(_native.library().gpuvet_current_device())

    def stream(self, device: int) -> int:
        return 0

    def is_capturing(self) -> bool:
        return False

    def borrow(self, device: int) -> Loan:
        return Loan(0, 0, lambda: None)


class Torch(Framework):
    # A request that no cached block can serve takes at least 20 MiB from the driver.
    LEAST_FREE = 30 * MIB

    def __init__(self, torch: Any) -> None:
        self.cuda = torch.cuda

    def current_device(self) -> int:
        return int(self.cuda.current_device())

    def stream(self, device: int) -> int:
        return int(self.cuda.current_stream(device).cuda_stream)

    def is_capturing(self) -> bool:
        return bool(self.cuda.is_current_stream_capturing())

    def _largest_cached_block(self, device: int, stream: int) -> int:
        # With max_split_size_mb set, the allocator lends no part of a block of that size or more.
        limit = self.cuda.memory_stats(device).get("max_split_size", 0)
        return int(max((block["size"] for segment in self.cuda.memory_snapshot()
                        if (segment["device"], segment["stream"]) == (device, stream)
                        and tuple(segment.get("segment_pool_id", (0, 0))) == (0, 0)
                        for block in segment["blocks"] if block["state"] == "inactive"
                        and not 0 < limit <= block["size"]), default=0))

    def _free_bytes(self, device: int) -> int:
        """What the allocator may still take from the driver."""
        free, total = self.cuda.mem_get_info(device)
        # Older versions can set such a limit, but do not say what it is.
        get_fraction = getattr(self.cuda, "get_per_process_memory_fraction", None)
        if not get_fraction:
            return int(free)
        return int(min(free, get_fraction(device) * total - self.cuda.memory_reserved(device)))

    def borrow(self, device: int) -> Loan:
        # Ask only for what is surely there: an allocator that runs out empties its cache, which
        # synchronises the device and slows the job's next step.
        stream, free = self.stream(device), self._free_bytes(device)
        available = free // 2 if free >= self.LEAST_FREE else 0
        if available < _native.BUFFER_BYTES:
            available = max(available, self._largest_cached_block(device, stream))
        size = min(_native.BUFFER_BYTES, available // (2 * MIB) * 2 * MIB)
        if size < _native.LEAST_BUFFER_BYTES:
            raise Skip(TOO_LITTLE)
        pointer = self.cuda.caching_allocator_alloc(size, device, stream)
        return Loan(pointer, size, lambda: self.cuda.caching_allocator_delete(pointer))


class CuPy(Framework):
    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy

    def stream(self, device: int) -> int:
        return int(self.cupy.cuda.get_current_stream(device).ptr)

    def is_capturing(self) -> bool:
        stream = self.cupy.cuda.get_current_stream()
        return bool(stream.ptr and stream.is_capturing())

    def borrow(self, device: int) -> Loan:
        # A pool that reaches its limit, or that the driver refuses, empties itself. That
        # synchronises the device. The pool does not list its blocks, but a hook can stop it.
        class CachedOnly(self.cupy.cuda.MemoryHook):  # type: ignore[name-defined, misc]
            name = "gpuvet"

            def alloc_preprocess(self, **_: object) -> None:
                raise Skip

        pool = self.cupy.get_default_memory_pool()
        with self.cupy.cuda.Device(device):
            free, limit = self.cupy.cuda.runtime.memGetInfo()[0], pool.get_limit()
            for size in _native.BUFFER_BYTES, 32 * MIB, 16 * MIB, _native.LEAST_BUFFER_BYTES:
                if limit and pool.total_bytes() + size > limit:
                    continue
                hook: Any = contextlib.nullcontext() if size <= free // 2 else CachedOnly()
                with contextlib.suppress(Skip), hook:
                    held = [pool.malloc(size)]
                    return Loan(held[0].ptr, size, held.clear)
        raise Skip(TOO_LITTLE)


def in_use() -> Framework:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if is_simulated():
        return Framework()
    if torch and hasattr(torch, "cuda") and torch.cuda.is_initialized():
        return Torch(torch)
    return CuPy(cupy) if cupy else Framework()


def device_number(device: object) -> Optional[int]:
    """The runtime's number for a device as any framework names it. None is the current one."""
    if device is None:
        return None
    number = device
    if hasattr(device, "local_hardware_id"):  # JAX
        is_gpu = getattr(device, "platform") == "gpu" or is_simulated()
        number = device.local_hardware_id if is_gpu else None
    elif type(device).__module__.startswith("cupy"):
        number = getattr(device, "id", None)
    elif isinstance(device, str) or type(device).__module__ == "torch":
        kind, colon, index = str(device).partition(":")
        if kind == "cuda" and not colon:
            return None
        number = int(index) if kind == "cuda" and index.isdecimal() else None
    elif hasattr(device, "__index__") and not isinstance(device, bool):
        number = device.__index__()
    if type(number) is not int or not 0 <= number < 1 << 31:
        raise ValueError(f"device must be a GPU, such as 0 or 'cuda:0', not {device!r}")
    return number


def hidden_from_compiler(function: Callable[..., Any]) -> Any:
    """`function`, such that torch.compile calls it each time instead of tracing it."""
    # Unlike torch.compiler.disable, this does not import the compiler until it is first called.
    hide = getattr(sys.modules.get("torch"), "_disable_dynamo", None)
    return hide(function) if hide else function


def call_outside_compiler(function: Callable[..., T], *arguments: object) -> T:
    if "torch._dynamo" in sys.modules:  # else nothing is compiled, and importing it takes seconds
        function = hidden_from_compiler(function)
    return function(*arguments)


def rank() -> Optional[int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_rank())
    for name in ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"):
        if os.environ.get(name, "").isdecimal():
            return int(os.environ[name])
    return None
