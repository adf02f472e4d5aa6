"""What has changed in the cassettes since a git revision, test by test."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from lsproxy.cassettes import catalog, names
from lsproxy.cassettes.cassette import BrokenCassette, Cassette
from lsproxy.cassettes.lending import Holdings
from lsproxy.cassettes.redaction import Redactor
from lsproxy.cassettes.review import calls, history
from lsproxy.cassettes.review.calls import CallChange
from lsproxy.cassettes.review.pairing import pairs
from lsproxy.cassettes.review.spending import Spending
from lsproxy.cassettes.review.transcript import Transcript, transcripts
from lsproxy.cassettes.store import Store

_ALIKE = 0.5


class ScopeChange(NamedTuple):
    """`moved_from` is its old name. If `left_behind`, that name's cassettes are still there."""

    scope: str
    calls: list[CallChange]
    moved_from: str = ""
    left_behind: bool = False


@dataclass(frozen=True)
class Diff:
    revision: str
    scopes: list[ScopeChange]
    broken: list[str]

    @property
    def spending(self) -> tuple[Spending, Spending]:
        """Of the calls that differ, before and after."""
        every = [call for scope in self.scopes for call in scope.calls]
        before = Spending.total(call.before for call in every if call.kind != "similar")
        return before, Spending.total(call.after for call in every)


def since(store: Store, revision: str = "HEAD") -> Diff:
    with history.since(store, revision) as past:
        folders = _Folders(past)
        moves = folders.moves()
        sources = set(moves.values())
        work = [(moves.get(f, f), f) for f in sorted(folders.touched) if f not in sources]
        results = list(catalog.spread(folders.compare, work, "Comparing tests"))
    scopes = [scope for scope, _ in results if scope.calls or scope.moved_from]
    broken = [message for _, messages in results for message in messages]
    return Diff(revision, sorted(scopes, key=lambda scope: scope.scope), broken)


class _Folders:
    def __init__(self, past: history.History):
        self._past, self._store = past, past.store
        self._redactor = Redactor.of(past.store.settings, os.environ)
        self.touched: dict[str, list[str]] = defaultdict(list)
        for folder, key in sorted(past.touched):
            self.touched[folder].append(key)

    def compare(self, folders: tuple[str, str]) -> tuple[ScopeChange, list[str]]:
        source, folder = folders
        broken: dict[str, str] = {}
        news = self._calls(self._store.read, folder, self.touched[folder], broken)
        olds = self._old_calls(source, broken)
        # Whatever a broken file holds, it has not been shown to be added or removed.
        olds = [call for call in olds if call.cassette.key not in broken]

        def kept() -> list[Transcript]:
            keys = sorted(set(self._store.keys(folder)) - set(self.touched[folder]))
            return self._calls(self._store.read, folder, keys, {})

        scope = (news or olds)[0].cassette.scope if news or olds else folder
        change = ScopeChange(scope, calls.compare(olds, news, kept))
        if source != folder and olds:
            name = olds[0].cassette.scope
            # A folder that was moved by hand still has the old name inside its files.
            change = change._replace(scope=folder) if name == scope else change
            change = change._replace(moved_from=name, left_behind=source not in self.touched)
        return change, list(broken.values())

    def moves(self) -> dict[str, str]:
        """{new folder: old folder}: first by their keys, then by what their calls say."""
        held, store = self._past.held, self._store
        come, gone = [], []
        for folder, keys in self.touched.items():
            were = [key for key in keys if (folder, key) in held]
            if not were and store.keys(folder) == keys:
                come.append(folder)
            elif were and not os.path.exists(store.path(folder, keys[0])):
                gone += [] if store.keys(folder) else [folder]
        moves = self._by_keys({folder: self.touched[folder] for folder in gone}, come)
        come = [folder for folder in come if folder not in moves]
        moves |= self._by_words(sorted(set(gone) - set(moves.values())), come)
        come = [folder for folder in come if folder not in moves]
        return moves | self._by_keys(self._abandoned(come), come)

    def _by_keys(self, gone: dict[str, list[str]], come: list[str]) -> dict[str, str]:
        holders = defaultdict(list)
        for folder, keys in gone.items():
            for key in keys:
                holders[key, folder.rpartition("/")[2]].append(folder)
                holders[key, ""].append(folder)
        moves: dict[str, str] = {}
        taken = set()
        # Cases that make the same call are told apart by their last names.
        for by_name in (True, False):
            for folder in (folder for folder in come if folder not in moves):
                keys, name = self.touched[folder], folder.rpartition("/")[2] * by_name
                for waiting in (holders.get((key, name), []) for key in keys):
                    while waiting and waiting[-1] in taken:
                        waiting.pop()
                    theirs = gone[waiting[-1]] if waiting else []
                    if theirs and 2 * len({*keys} & {*theirs}) >= min(len(keys), len(theirs)):
                        moves[folder] = waiting[-1]
                        taken.add(waiting[-1])
                        break
        return moves

    def _by_words(self, gone: list[str], come: list[str]) -> dict[str, str]:
        if not (gone and come):
            return {}
        cases: dict[str | None, tuple[dict[str, set[Hashable]], ...]] = defaultdict(
            lambda: ({}, {})
        )
        for side, folders in enumerate((gone, come)):
            found = catalog.spread(self._gist, folders, "Looking for renamed tests")
            for folder, (case, words) in zip(folders, found, strict=True):
                cases[case][side][folder] = words
        moves: dict[str, str] = {}
        for olds, news in cases.values():
            old_folders, folders = list(olds), list(news)
            chosen = pairs(list(olds.values()), list(news.values()), _ALIKE)
            moves |= {folders[new_at]: old_folders[at] for new_at, at in chosen.items()}
        return moves

    def _gist(self, folder: str) -> tuple[str | None, set[Hashable]]:
        """A folder's parameter id, and the words of its last turns: its own, unlike the first."""
        found = self._old_calls(folder, {})
        found = found or self._calls(self._store.read, folder, self.touched[folder], {})
        case = names.split(found[0].cassette.scope)[2] if found else None
        return case, {word for call in found[:20] for word in call.question[-1000:].split()}

    def _abandoned(self, come: list[str]) -> dict[str, list[str]]:
        """The folders of vanished tests that `auto` has copied these ones' cassettes from."""
        if not come:
            return {}
        holdings = Holdings(self._store)
        keys = {key for folder in come for key in self.touched[folder]}
        lenders = {folder: key for key in sorted(keys) for folder in holdings.holders(key)}
        found = {}
        for folder in sorted(lenders.keys() - self.touched.keys()):
            with contextlib.suppress(BrokenCassette):
                cassette = self._store.read(folder, lenders[folder])
                if cassette and holdings.is_gone(cassette.scope):
                    found[folder] = holdings.folders[folder]
        return found

    def _old_calls(self, folder: str, broken: dict[str, str]) -> list[Transcript]:
        if folder not in self.touched:
            return self._calls(self._store.read, folder, self._store.keys(folder), broken)
        keys = [key for key in self.touched[folder] if (folder, key) in self._past.held]
        return self._calls(self._past.read, folder, keys, broken)

    def _calls(
        self,
        read: Callable[[str, str], Cassette | None],
        folder: str,
        keys: list[str],
        broken: dict[str, str],
    ) -> list[Transcript]:
        found: list[Transcript] = []
        for key in keys:
            try:
                if cassette := read(folder, key):
                    found += transcripts(folder, cassette, self._redactor)
            except BrokenCassette as error:
                broken.setdefault(key, str(error))
        return found
