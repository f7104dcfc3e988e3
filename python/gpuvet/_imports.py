"""Waits for the job to import a module. Importing it first could defeat the job's own settings."""

from __future__ import annotations

import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Optional


class _Watcher(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, then: Callable[[], None]) -> None:
        self.name, self.then, self.searching = name, then, False

    def find_spec(self, name: str, path: object = None,
                  target: object = None) -> Optional[ModuleSpec]:
        if name != self.name or self.searching:
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec and spec.loader:
            spec.loader = _Loader(self, spec.loader)
        return spec


class _Loader(importlib.abc.Loader):
    def __init__(self, watcher: _Watcher, loader: Any) -> None:
        self.watcher, self.loader = watcher, loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        if self.watcher in sys.meta_path:
            sys.meta_path.remove(self.watcher)
            self.watcher.then()


def when_imported(name: str, then: Callable[[], None]) -> None:
    if sys.modules.get(name):
        then()
    else:
        sys.meta_path.insert(0, _Watcher(name, then))
