"""Acting on a module once it has been imported, without importing it."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Action = Callable[[Any], None]


def after_import(actions: Mapping[str, Action]) -> None:
    """Calls each action with the module that it is named for: now, or as soon as that loads."""
    sys.meta_path.insert(0, _Watcher(actions))
    for name in [name for name in actions if name in sys.modules]:
        actions[name](sys.modules[name])


class _Watcher(MetaPathFinder):
    def __init__(self, actions: Mapping[str, Action]):
        self._actions = actions

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._actions:
            return None
        for finder in sys.meta_path:
            if finder is not self and (spec := finder.find_spec(name, path, target)):
                spec.loader = _Loader(spec.loader, self._actions[name])  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any, action: Action):
        self._loader, self._action = loader, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        self._action(module)
