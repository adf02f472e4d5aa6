"""Finding recorded calls by test, key, model, age or text."""

import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

from lsproxy.cassettes import catalog, names
from lsproxy.cassettes.cassette import Cassette, timestamp
from lsproxy.cassettes.catalog import Broken, Place
from lsproxy.cassettes.redaction import Redactor
from lsproxy.cassettes.review.transcript import Transcript, transcripts
from lsproxy.cassettes.store import Store
from lsproxy.errors import LsproxyError

View = TypeVar("View")
Accepts = Callable[[str, Cassette], bool]


@dataclass(frozen=True)
class Query:
    """A call must match one of `targets`, if there are any, and all the rest. Ages are in days."""

    targets: tuple[str, ...] = ()
    model: str = ""
    text: str = ""
    older: float | None = None
    newer: float | None = None

    def accepts(self, call: Transcript) -> bool:
        recorded = call.answer.recorded
        if self.older is not None and recorded > _ago(self.older):
            return False
        if self.newer is not None and recorded < _ago(self.newer):
            return False
        if self.model and not fnmatchcase(call.model.lower(), f"*{self.model.lower()}*"):
            return False
        wanted = self.text.casefold()
        return not wanted or any(wanted in t.casefold() for _, t in (*call.prompt, *call.replies))


def select(
    store: Store, query: Query, view: Callable[[Transcript], View]
) -> tuple[list[View], list[Broken]]:
    """`view` of each matching call, by test and then by time, and the files that are broken."""
    redactor = Redactor.of(store.settings, os.environ)
    sought = [_Target(store, target).locate() for target in query.targets]
    among = sorted(set().union(*(places for places, _ in sought))) if sought else None

    def visit(folder: str, cassette: Cassette) -> tuple[list[int], list[tuple[Any, View]]] | None:
        hits = [
            at
            for at, (places, accepts) in enumerate(sought)
            if (folder, cassette.key) in places and accepts(folder, cassette)
        ]
        if sought and not hits:
            return None
        calls = filter(query.accepts, transcripts(folder, cassette, redactor))
        return hits, [((cassette.scope, call.order), view(call)) for call in calls]

    found, broken, unmatched = [], [], dict(enumerate(query.targets))
    for result in catalog.scan(store, visit, among):
        if isinstance(result, Broken):
            broken.append(result)
            continue
        found += result[1]
        for at in result[0]:
            unmatched.pop(at, None)
    if unmatched and not broken:
        raise LsproxyError(
            f"No cassette matches {', '.join(unmatched.values())}. Give a test as pytest prints "
            "it, a path or a key; `lsproxy ls` lists them all."
        )
    return [shown for _, shown in sorted(found, key=itemgetter(0))], broken


def completions(store: Store, start: str) -> list[str]:
    """The tests in the file that `start` names before its `::`."""
    typed, _, rest = start.partition("::")
    path = _Target(store, typed).name
    first_in_each = dict(_under(store, names.folder_of(path)))
    scopes = catalog.scan(store, lambda _, cassette: cassette.scope, list(first_in_each.items()))
    fitting = {s for s in scopes if isinstance(s, str) and s.startswith(f"{path}::{rest}")}
    return sorted(typed + scope.removeprefix(path) for scope in fitting if scope.isprintable())


class _Target:
    """One argument. Paths are from the current folder, as pytest prints them, or from the root."""

    def __init__(self, store: Store, text: str):
        self._store, self._text = store, text
        path, colons, rest = text.partition("::")
        root = store.settings.root
        here = Path(os.path.abspath(path.replace("\\", "/")))
        self._path = here if here.exists() else Path(os.path.abspath(root / path))
        inside = self._path.is_relative_to(root) and path
        self.name = self._path.relative_to(root).as_posix() + colons + rest if inside else text

    def locate(self) -> tuple[set[Place], Accepts]:
        """The cassettes worth opening, and a test of each. A whole name beats a prefix."""
        store, name = self._store, self.name
        if self._path.is_relative_to(store.root) and self._path.exists():
            inner = "/".join(self._path.relative_to(store.root).parts)
            folder, _, file = inner.rpartition("/")
            if self._path.is_dir():
                return set(_under(store, inner)), _anything
            return {(folder, key) for key in store.keys(folder) if file == f"{key}.json"}, _anything
        if name == ".":
            return set(catalog.places(store)), _anything

        # A class's folder is not spelled as that of a test with its name would be.
        folders = {names.folder_of(name), names.folder_of(f"{name}::x").removesuffix("/x")}
        if whole := {place for folder in folders for place in _under(store, folder)}:
            return whole, self._is_within
        path, colons, _ = name.partition("::")
        if colons and path.endswith(".py"):
            return set(_under(store, names.folder_of(path))), self._starts
        every = catalog.places(store)
        is_key = re.fullmatch(r"[0-9a-f]{4,20}", start := self._text.removesuffix(".json"))
        if is_key and (keyed := {place for place in every if place[1].startswith(start)}):
            return keyed, _anything
        return set(every), self._starts

    def _is_within(self, folder: str, cassette: Cassette) -> bool:
        """`test_a.py` and the folder `test_a/` share a place among the cassettes."""
        return cassette.scope.startswith(self.name) or names.folder_of(cassette.scope) != folder

    def _starts(self, _: str, cassette: Cassette) -> bool:
        scope = cassette.scope
        return scope.startswith(self.name) or any(f"{s}{self._text}" in scope for s in ("::", "/"))


def _anything(_: str, __: Cassette) -> bool:
    return True


def _under(store: Store, folder: str) -> Iterator[Place]:
    branch = Store(replace(store.settings, cassettes=Path(store.root, folder)))
    for inner, key in catalog.places(branch):
        yield "/".join(filter(None, (folder, inner))), key


def _ago(days: float) -> str:
    return timestamp(max(0, time.time() - days * 86400))
