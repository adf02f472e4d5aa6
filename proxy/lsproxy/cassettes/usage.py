"""What each run used, kept under `.lsproxy/usage/` as the evidence for `lsproxy prune`.

A run writes one file of its own, so runs at the same time need no lock.
"""

import contextlib
import json
import os
import posixpath
import secrets
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from lsproxy.cassettes import names
from lsproxy.cassettes.playback import Playback
from lsproxy.cassettes.store import Store
from lsproxy.errors import LsproxyError
from lsproxy.plurals import counted
from lsproxy.protocol import Outcome

_FOLDER = "usage"
_FORMAT = 1
_MOST_RUNS = 32

Ending = Literal["passed", "skipped", "failed", "ran without lsproxy", "did not finish"]


@dataclass
class Use:
    """One scope in one run. If it ran more than once, it passed only if it always did."""

    folder: str
    ending: Ending = "passed"
    played: dict[str, int] = field(default_factory=dict)  # how many of a key's answers it needs
    loans: dict[str, str] = field(default_factory=dict)  # the folder that a key was read from


@dataclass
class Census:
    """What pytest collected, before it deselected anything. `pytest_lsproxy.census` sends it."""

    tests: dict[str, list[str]] = field(default_factory=dict)  # of each file collected whole
    skipped: list[str] = field(default_factory=list)  # files, folders and classes
    parameters: dict[str, list[str]] = field(default_factory=dict)  # of each test function
    patterns: list[str] = field(default_factory=list)  # pytest's `python_files`
    whole: bool = False  # it looked wherever a bare `pytest` looks, and met no error


@dataclass
class Usage:
    """One run. Times are in nanoseconds since the epoch."""

    started: int
    ended: int = 0
    uses: dict[str, Use] = field(default_factory=dict)
    census: Census = field(default_factory=Census)


class Ledger:
    def __init__(self, store: Store):
        self.store = store
        self._usage = Usage(time.time_ns())

    def census(self, message: dict[str, Any]) -> None:
        self._usage.started = min(self._usage.started, message["started"])
        self._usage.census = Census(**message["census"])

    def note(self, playback: Playback, outcome: Outcome | None) -> None:
        use = self._usage.uses.setdefault(playback.name, Use(playback.folder))
        ending: Ending = outcome or "did not finish"
        if playback.mode == "off" or playback.scope.get("foreign"):
            ending = "ran without lsproxy"
        for key, track in playback.tracks.items():
            if track.played:
                use.played[key] = max(use.played.get(key, 0), max(track.played) + 1)
            if track.loan:
                use.loans[track.loan.cassette.key] = track.loan.folder
            if track.failed and ending == "passed":
                ending = "did not finish"  # with an answer, it might have gone on to more calls
        if ending != "passed":
            use.ending = ending

    def close(self) -> list[str]:
        """Lines for the summary."""
        if not self._usage.uses and not self._usage.census.tests:
            return []
        with contextlib.suppress(OSError, LsproxyError):  # then prune has nothing to go by
            self._save()
        found = []
        if unused := self._unused():
            found.append(f"{counted(unused, 'cassette')} no longer used")
        if strays := self._strays():
            found.append(f"{counted(strays, 'folder')} of tests that are gone")
        return [f"{' and '.join(found)}: run `lsproxy prune`"] if found else []

    def _save(self) -> None:
        folder = self.store.settings.make_state() / _FOLDER
        folder.mkdir(exist_ok=True)
        self._usage.ended = time.time_ns()
        data = {"format": _FORMAT, "cassettes": self.store.root, **vars(self._usage)}
        draft = folder / f"{self._usage.ended}-{secrets.token_hex(4)}.tmp"
        draft.write_text(json.dumps(data, default=vars), "ascii")
        draft.replace(draft.with_suffix(".json"))
        for old in sorted(folder.glob(f"{'[0-9]' * 19}-*"))[:-_MOST_RUNS]:
            old.unlink(missing_ok=True)

    def _unused(self) -> int:
        uses = self._usage.uses
        lent = {(folder, key) for use in uses.values() for key, folder in use.loans.items()}
        return sum(
            key not in use.played and (use.folder, key) not in lent
            for scope, use in uses.items()
            if use.ending == "passed" and is_test(scope)
            for key in self.store.keys(use.folder)
        )

    def _strays(self) -> int:
        """Folders named for no file, or for nothing in their file. Only a whole run looks."""
        census, uses = self._usage.census, self._usage.uses.values()
        if not census.whole or any(use.ending == "failed" for use in uses):
            return 0
        root = self.store.settings.root
        modules = {names.folder_of(file): file for file in census.tests}
        above = _ancestors(set(modules))
        strays = []
        for parent in above | set(modules):
            with contextlib.suppress(OSError):
                children = os.listdir(f"{self.store.root}/{parent}")
                source = (root / modules[parent]).read_text("latin-1") if parent in modules else ""
                strays += [
                    posixpath.join(parent, name)
                    for name in children
                    if name.isidentifier() and name not in source
                    if not any((root / parent / n).exists() for n in (name, f"{name}.py"))
                ]
        living = {use.folder for use in uses}
        living |= {folder for use in uses for folder in use.loans.values()}
        living |= _ancestors(living)
        return sum(self._holds_cassettes(folder) for folder in strays if folder not in living)

    def _holds_cassettes(self, folder: str) -> bool:
        branch = replace(self.store.settings, cassettes=Path(self.store.root, folder))
        return any(Store(branch).walk())


def _ancestors(folders: set[str]) -> set[str]:
    """The cassette folder itself is among them, as ""."""
    parents = {folder.rpartition("/")[0] for folder in folders if folder}
    return parents | _ancestors(parents) if parents else parents


def is_test(scope: str) -> bool:
    inner = names.split(scope)[1]
    return bool(inner) and not inner[-1].startswith("@") and not scope.startswith("@")


def history(store: Store) -> list[Usage]:
    """The runs that used this cassette folder, latest first."""
    found = []
    for path in sorted((store.settings.state / _FOLDER).glob("*.json"), reverse=True):
        try:
            data = json.loads(path.read_bytes())
            if (data["format"], data["cassettes"]) == (_FORMAT, store.root):
                uses = {scope: Use(**use) for scope, use in data["uses"].items()}
                found.append(Usage(data["started"], data["ended"], uses, Census(**data["census"])))
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            break  # what that run used is unknown, so earlier runs prove nothing
    return found
