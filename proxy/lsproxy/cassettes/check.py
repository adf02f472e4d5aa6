"""Finding what is wrong in the cassette folder: damage, stale keys, secrets and age."""

import json
import os
import re
import shlex
import stat
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

from rapidfuzz.distance import Prefix

from lsproxy.cassettes import cassette as cassette_format
from lsproxy.cassettes import catalog, names, usage
from lsproxy.cassettes.cassette import BrokenCassette, Cassette
from lsproxy.cassettes.redaction import Redactor
from lsproxy.cassettes.refit import Refitter
from lsproxy.cassettes.store import Store
from lsproxy.plurals import counted
from lsproxy.services import is_secret_variable

_NAME = re.compile(r"[0-9a-f]{20}\.json")
_LOOKS_OURS = re.compile(rb'\W{0,40}"lsproxy"\s*:')
_REVOKE = "If it was ever committed, revoke it."


def files_under(folder: str, root: str) -> Iterator[str]:
    """Files and links, by their path from `root`. Drafts that a kill left behind are ignored."""
    for parent, folders, files in os.walk(folder):
        inside = "" if parent == root else f"{parent[len(root) + 1 :]}/".replace(os.sep, "/")
        folders[:] = [name for name in folders if name != ".git"]
        links = [name for name in folders if os.path.islink(f"{parent}/{name}")]
        yield from (inside + name for name in files + links if not name.endswith(".tmp"))


class Checker:
    """Its findings are whole sentences, which name the file and never hold a secret."""

    def __init__(self, store: Store, environ: Mapping[str, str]):
        self._store, self._environ = store, environ
        self._refitter = Refitter(store.settings, environ)
        self._redactor = Redactor.of(store.settings, environ)
        # The user's patterns are for what was said: they would match keys and field names too.
        named = [entry for entry in store.settings.redact if entry.startswith("env:")]
        self._plain = Redactor(named, environ)
        self._variables = [
            name for name in environ if is_secret_variable(name) or f"env:{name}" in named
        ]
        self._now = datetime.now(UTC)

    def run(self, files: list[str]) -> tuple[int, list[str]]:
        """How many of `files` (paths in the cassette folder) are cassettes, and the findings."""
        found = catalog.spread(self._check, files, "Checking cassettes")
        problems = [self._redactor.text(line) for lines in found for line in lines]
        return sum(bool(_NAME.fullmatch(file.rpartition("/")[2])) for file in files), problems

    def _check(self, file: str) -> list[str]:
        path = f"{self._store.root}/{file}"
        try:
            if not stat.S_ISREG(os.lstat(path).st_mode):
                findings = ["is a link or a special file, which lsproxy does not read. Remove it."]
            else:
                with open(path, "rb", buffering=0) as stream:
                    file, findings = self._findings(file, stream.read())
        except OSError as error:
            findings = [f"cannot be read: {error.strerror}."]
        return [f"{self._store.shown(file)} {finding}" for finding in findings]

    def _findings(self, file: str, data: bytes) -> tuple[str, list[str]]:
        """With the file's name, less any folder that is named for a secret."""
        folder, _, name = file.rpartition("/")
        if not _NAME.fullmatch(name) and not _LOOKS_OURS.match(data):
            return file, self._secrets_in_text(data)
        try:
            cassette = cassette_format.loads(data, "")
        except BrokenCassette as error:
            return file, [str(error).lstrip(), *self._secrets_in_text(data)]
        findings = [*self._secrets_and_keys(cassette, data)]
        if findings and self._redactor.text(cassette.scope) != cassette.scope:
            return f"…/{name}", findings
        home = names.folder_of(cassette.scope)
        if name != f"{cassette.key}.json" or not _NAME.fullmatch(name):
            findings += [f"is misnamed: its key is {cassette.key!r}. Rename or delete it."]
        elif folder.lower() != home.lower():
            findings += [
                f"is misplaced: {cassette.scope} keeps its cassettes in {self._store.shown(home)}. "
                'Move it there, or correct its "scope".'
            ]
        return file, [*findings, *self._age(cassette)]

    def _secrets_and_keys(self, cassette: Cassette, data: bytes) -> Iterator[str]:
        try:
            rules = self._refitter.rules(cassette.rules.test_mask)
            clean, keys = self._refitter.refit(cassette, rules)
        except BrokenCassette as error:
            yield f"is broken: {error}"
            return
        if clean != cassette:
            parts = {"scope": clean.scope != cassette.scope}
            parts["request"] = clean.request != cassette.request
            for number, (ours, theirs) in enumerate(
                zip(clean.answers, cassette.answers, strict=True), 1
            ):
                parts[f"answer {number}"] = ours != theirs
            where = " and ".join(part for part, differs in parts.items() if differs)
            yield f"holds {self._what(data)} in its {where}. Run `lsproxy rekey`. {_REVOKE}"
            return
        if set(keys) != {cassette.key}:
            yield "has a key that its request no longer gives. Run `lsproxy rekey`."
        # A field added by hand. JSON's escapes can mislead a search of the text, so it only hints.
        if self._secrets_in_text(data) and self._plain.value(parsed := json.loads(data)) != parsed:
            yield from self._secrets_in_text(data)

    def _secrets_in_text(self, data: bytes) -> list[str]:
        text = data.decode(errors="replace")
        clean = self._plain.text(text)
        if clean == text:
            return []
        line = text.count("\n", 0, Prefix.similarity(clean, text)) + 1
        return [f"holds {self._what(data)} at line {line}. Take it out. {_REVOKE}"]

    def _what(self, data: bytes) -> str:
        for name in self._variables:
            value = self._environ[name].strip()
            if os.fsencode(value) in data and self._plain.text(value) != value:
                return f"a secret (the value of {name})"
        return "a secret"

    def _age(self, cassette: Cassette) -> Iterator[str]:
        try:
            times = [datetime.fromisoformat(answer.recorded) for answer in cassette.answers]
        except ValueError:
            yield 'is broken: "recorded" is not a time such as 2027-01-04T09:30:00Z. Correct it.'
            return
        oldest = min(time if time.tzinfo else time.replace(tzinfo=UTC) for time in times)
        days = (self._now - oldest).total_seconds() / 86400
        most = self._store.settings.max_age
        if most is not None and days > most and cassette.scope != names.SHARED:
            target = (
                cassette.scope if usage.is_test(cassette.scope) else names.split(cassette.scope)[0]
            )
            cure = "Delete it to record it again."
            if not target.startswith(("@", "-")):
                cure = f"Record it again: pytest {shlex.quote(target)} --lsproxy-mode=record"
            age = counted(int(days), "day") if days >= 2 else counted(int(days * 24), "hour")
            yield f"is {age} old, past max_age. {cure}"


def inside(path: Path, cassettes: Path) -> list[str] | None:
    """The files in the cassette folder that `path` names, or None if it lies outside."""
    root = cassettes.resolve()
    # Its own last part may be a link, which is a finding and is not followed.
    path = path.resolve() if path.resolve() == root else path.parent.resolve() / path.name
    if root.is_relative_to(path):
        path = root
    if not path.is_relative_to(root):
        return None
    if path.is_dir() and not path.is_symlink():
        return sorted(files_under(str(path), str(root)))
    return [] if path == root else [path.relative_to(root).as_posix()]
