"""The scope of each thing that pytest runs. Names do not depend on where pytest was started."""

import os
import shlex
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from lsproxy.errors import LsproxyError
from lsproxy.protocol import Scope
from lsproxy.settings import Mode, Settings
from pytest_lsproxy import marker, neighbours
from pytest_lsproxy.tracing.options import cached_hosts

# Options under which some tests may not run.
_FILTERS = (
    *("keyword", "markexpr", "lf", "deselect", "ignore", "ignore_glob"),
    *("stepwise", "maxfail", "collectonly", "setuponly", "setupplan"),
)


class Naming:
    def __init__(self, config: pytest.Config, settings: Settings):
        self._settings = settings
        # A plugin that `lsproxy run` has lent is not there without it.
        self.pytest = "lsproxy run -- pytest" if "lsproxy_guest" in sys.modules else "pytest"
        self._here = config.invocation_params.dir
        options = config.known_args_namespace
        arguments: list[str] = options.file_or_dir
        self._filtered = any(getattr(options, name, None) for name in _FILTERS)
        self._whole = [self._here / word for word in arguments if "::" not in word]
        self._whole = (
            [path.resolve() for path in self._whole] if arguments else [self._here.resolve()]
        )
        self._alike: dict[tuple[Any, ...], list[str]] = defaultdict(list)
        self._relative = cache(self._relative_path)

    def note_cases(self, items: list[Any]) -> None:
        """Before any is deselected: cases whose ids have the same parts are not one another."""
        for item in items:
            if isinstance(item, pytest.Function) and (parts := self._parts(item)):
                self._alike[parts].append(self.name(item))

    def name(self, node: pytest.Item | pytest.Collector) -> str:
        return self._relative(node.path, self._settings.root) + self._inner(node)

    def of_test(self, item: pytest.Item) -> Scope:
        """Raises `LsproxyError` for a bad marker."""
        marked = marker.read(item)
        scope = self._scope(
            self.name(item), self._shown(item.path) + self._inner(item), item, marked
        )
        if neighbours.is_served_by_vcr(item):
            scope["foreign"] = True
            # In `replay`, a call that slips past the other recorder must not go live.
            if scope["mode"] != "replay" or neighbours.vcr_is_recording(item.config):
                scope["mode"] = "off"
        if hosts := cached_hosts(item):
            scope["hosts"] = hosts
        if marked:
            scope["pace"] = marked.get("pace", 0)
            scope["faults"] = marked.get("faults", [])
        if len(twins := self._alike.get(self._parts(item), ())) > 1:
            scope["twins"] = [twin for twin in twins if twin != scope["name"]]
        return scope

    def of_session(self) -> Scope:
        return self._wide("@session", self._settings.root, None)

    def of_import(self, module: pytest.Collector) -> Scope:
        return self._wide(f"{self.name(module)}::@import", module.path, None)

    def of_fixture(self, request: Any, what: str) -> Scope:
        """`what` is the fixture's name, or that with ".teardown"."""
        node, case = request.node, ""
        if hasattr(request, "param"):
            plain = isinstance(request.param, str | int | float | None)
            case = f"[{request.param if plain else request.param_index}]"
        if node is request.session:
            return self._wide(f"::@{what}{case}", self._settings.root, node)
        return self._wide(f"{self.name(node)}::@{what}{case}", node.path, node)

    def mode_within(self, path: Path, mode: Mode | None = None) -> Mode:
        """For what the tests under `path` share: `record` needs all of them to be running."""
        mode = mode or self._settings.mode
        if mode != "record":
            return mode
        whole = not self._filtered and any(map(path.resolve().is_relative_to, self._whole))
        return mode if whole else "auto"

    def _wide(self, name: str, path: Path, node: pytest.Collector | None) -> Scope:
        try:
            marked = marker.read(node) if node else {}
        except LsproxyError:  # its tests report it
            marked = {"mode": "replay"}
        scope = self._scope(name, self._shown(path), node, marked)
        return {**scope, "shared": True, "mode": self.mode_within(path, scope["mode"])}

    def _scope(self, name: str, shown: str, node: Any, marked: dict[str, Any]) -> Scope:
        command = self.pytest if shown == "." else f"{self.pytest} {shlex.quote(shown)}"
        scope: Scope = {
            "name": name,
            "mode": self._settings.mode_for(marked.get("mode")),
            "command": [f"{command} --lsproxy-mode=", ""],
        }
        if "mask" in marked:
            scope["mask"] = marked["mask"]
        if node and neighbours.blocks_network(node):
            scope["block_network"] = True
            if not self._settings.mode_forced:
                scope["mode"] = "replay"
        return scope

    def _shown(self, path: Path) -> str:
        return self._relative(path, self._here)

    def _parts(self, item: pytest.Item) -> tuple[Any, ...]:
        test, _, case = item.name.partition("[")
        return (item.parent, test, *sorted(case[:-1].split("-"))) if "-" in case else ()

    @staticmethod
    def _inner(node: Any) -> str:
        """Not from the node id, to which xdist adds its group."""
        names = ""
        while isinstance(node, pytest.Item | pytest.Collector) and node.parent is not None:
            if isinstance(node, pytest.File | pytest.Directory):
                break
            names, node = f"::{node.name}{names}", node.parent
        return names

    @staticmethod
    def _relative_path(path: Path, start: Path) -> str:
        try:
            return Path(os.path.relpath(path.resolve(), start.resolve())).as_posix()
        except ValueError:  # on another drive
            return path.as_posix()
