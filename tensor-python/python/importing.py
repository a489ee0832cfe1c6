"""Waits for another package to be imported, without importing it."""

import importlib.util
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def after_import(name: str, action: Callable[[], None]) -> None:
    if sys.modules.get(name) is not None:
        action()
    else:
        sys.meta_path.insert(0, Watcher(name, action))


class Watcher:
    """A finder that leaves the finding to the others, and adds a step to their loader."""

    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self.name, self.action, self.is_asking = name, action, False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self.name or self.is_asking:
            return None
        self.is_asking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_asking = False
        if spec is not None and spec.loader is not None:
            spec.loader = Loader(spec.loader, self)  # type: ignore[assignment]
        return spec

    def finish(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
            try:
                self.action()
            except Exception as error:
                # The other package's import must not fail for us.
                warnings.warn(f"kernels cannot be used with {self.name}: {error!r}", stacklevel=2)


class Loader:
    def __init__(self, inner: Any, watcher: Watcher) -> None:
        self.inner, self.watcher = inner, watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self.inner
        if module.__spec__ is not None:
            module.__spec__.loader = self.inner
        self.inner.exec_module(module)
        self.watcher.finish()
