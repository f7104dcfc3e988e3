"""Checks after every so many steps. It never goes by time: ranks must pause at the same step."""

from __future__ import annotations

import contextlib
import sys
import weakref
from typing import Any, Callable, Literal, Optional, Union

from . import _checks, _frameworks, _imports
from ._checks import DEFAULT_TIMEOUT, Options, process
from ._results import Result, WrongResult

OnWrong = Union[Literal["raise", "warn"], Callable[[WrongResult], object]]

DEFAULT_EVERY = 200
STATES = ("skipped", "partial", "pass")


def _checked_every(every: int) -> int:
    if isinstance(every, bool) or not isinstance(every, int) or every < 1:
        raise ValueError(f"every must be a whole number of steps, at least 1, not {every!r}")
    return every


class Counter:
    def __init__(self, every: int = DEFAULT_EVERY, on_wrong: OnWrong = "raise",
                 devices: Optional[list[Optional[int]]] = None,
                 options: Options = Options()) -> None:
        self.every, self.on_wrong, self.devices, self.options = every, on_wrong, devices, options
        self.optimizer: Callable[[], Any] = lambda: None
        self.optimizer_was_given = False
        self.by_hand = False
        self.steps = 0

    def _devices(self, optimizer: Any) -> list[Optional[int]]:
        if self.devices is not None:
            return self.devices
        if optimizer is None or _frameworks.is_simulated():
            return [None]
        used = {parameter.device.index for group in optimizer.param_groups
                for parameter in group["params"] if parameter.device.type == "cuda"}
        # An optimiser may keep its parameters on the host. A job with no GPU is given no context.
        return sorted(used) or ([None] if sys.modules["torch"].cuda.is_initialized() else [])

    def _call(self, function: Callable[[Optional[int], Options], Optional[Result]],
              device: Optional[int]) -> Optional[Result]:
        """Calls `function`, and does with a wrong result what `on_wrong` says."""
        try:
            return function(device, self.options)
        except WrongResult as error:
            if self.on_wrong == "raise":
                raise
            if callable(self.on_wrong):
                self.on_wrong(error)
            else:
                _checks.warn(str(error))
            return None

    def count(self, optimizer: Any = None) -> Optional[Result]:
        with contextlib.suppress(_frameworks.Skip), _frameworks.errors_skip():
            if _frameworks.in_use().is_capturing():  # such a step is recorded, not run
                return None
        self.steps += 1
        process.step, process.watching = self.steps, True
        if self.steps % self.every != 0:
            for device in self._devices(optimizer) if self.steps == 1 else []:
                self._call(_checks.prepare, device)
            return None
        results = [self._call(_checks.run, device) for device in self._devices(optimizer)]
        if not results:
            return process.skipped("the job uses no GPU")
        if None in results:
            return None
        return min(filter(None, results), key=lambda result: STATES.index(result.state))

    def after_optimizer_step(self, optimizer: Any) -> None:
        if self.optimizer() is None and not self.optimizer_was_given:
            self.optimizer = weakref.ref(optimizer)
        if optimizer is self.optimizer() and not self.by_hand:
            self.count(optimizer)


_counter = Counter()
_hooked = False


def _after_optimizer_step(optimizer: Any, *_: object) -> None:
    _counter.after_optimizer_step(optimizer)


def _hook_optimizers() -> None:
    register = getattr(sys.modules.get("torch.optim.optimizer"),
                       "register_optimizer_step_post_hook", None)
    if register:
        register(_frameworks.hidden_from_compiler(_after_optimizer_step))
    else:
        _checks.warn("this PyTorch has no hook on optimisers; call gpuvet.step() after each step")


def _stepping_optimizer(optimizer: Any) -> Any:
    """The optimiser whose step() calls PyTorch's hooks. Accelerate and Lightning wrap theirs."""
    while hasattr(optimizer, "optimizer") and optimizer.optimizer is not optimizer:
        optimizer = optimizer.optimizer
    if not hasattr(optimizer, "register_step_post_hook"):
        raise TypeError(f"optimizer must be one of PyTorch, not {type(optimizer).__name__}; "
                        "for any other, call gpuvet.step() after each step")
    return optimizer


def watch(every: int = DEFAULT_EVERY, optimizer: object = None, on_wrong: OnWrong = "raise", *,
          device: object = None, timeout: float = DEFAULT_TIMEOUT,
          unvalidated: bool = False) -> None:
    """From now on, checks after every `every` steps. It replaces any earlier call's settings.

    Steps are those of one PyTorch `optimizer`, by default the first to step, or else calls of
    step(). `on_wrong` is "raise", "warn", or a function that is given the WrongResult. `device` is
    one device or a list; by default those of the optimiser's parameters, or the current one.
    """
    global _counter, _hooked
    if on_wrong not in ("raise", "warn") and not callable(on_wrong):
        raise ValueError(f"on_wrong must be 'raise', 'warn' or a function, not {on_wrong!r}")
    devices = device if isinstance(device, (list, tuple, range)) else [device]
    counter = Counter(_checked_every(every), on_wrong,
                      None if device is None else [*map(_frameworks.device_number, devices)],
                      Options(_checks.checked_timeout(timeout), bool(unvalidated)))
    if optimizer is not None:
        counter.optimizer = weakref.ref(_stepping_optimizer(optimizer))
        counter.optimizer_was_given = True
    _counter, process.watching = counter, True
    if not _hooked:
        _hooked = True
        _imports.when_imported("torch", _hook_optimizers)


def _step(every: Optional[int]) -> Optional[Result]:
    if every is not None:
        _counter.every = _checked_every(every)
    if not _counter.by_hand:
        _counter.by_hand, _counter.steps = True, 0
    return _counter.count()


def step(every: Optional[int] = None) -> Optional[Result]:
    """Counts one step, and checks if one is due. No optimiser's steps count after this.

    It goes by watch()'s settings, or their defaults; `every` replaces that one. Returns the
    check's result, the worst if there are several GPUs, or None if there is none.
    """
    return _frameworks.call_outside_compiler(_step, every)
