"""Why a call has no recording: the nearest one, what differs, and the setting that would help."""

import json
import os
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import chain, islice, zip_longest
from weakref import WeakKeyDictionary

from lsproxy.cassettes.cassette import BrokenCassette, Cassette
from lsproxy.cassettes.differences import changes, volatile, wording
from lsproxy.cassettes.differences.nearest import Place, Sketches
from lsproxy.cassettes.key import Rules, key_of
from lsproxy.cassettes.lending import Holdings
from lsproxy.cassettes.store import Store
from lsproxy.providers.http import Request

_MOST_LINES = 6
_MOST_SEARCHED = 10_000
_MOST_COMPARED = 6
_MOST_COMPARED_BYTES = 4 * 2**20

_sketches: WeakKeyDictionary[Store, Sketches] = WeakKeyDictionary()
_sorted_places: WeakKeyDictionary[Holdings, list[Place]] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Match:
    folder: str
    cassette: Cassette
    comparison: changes.Comparison


def miss(
    holdings: Holdings, folder: str, request: Request, rules: Rules, unplayed: list[str]
) -> str:
    """A few lines on the nearest recording, or "" if none is near. `request` is redacted."""
    store = holdings.store
    for match, expected in _candidates(holdings, folder, request, rules, unplayed):
        if not match.comparison.changes:
            return _same_call(store, folder, match, rules)
        cure = volatile.cure(match.cassette.request, request, rules, match.comparison.changes)
        if cure or expected or match.comparison.is_close:
            whose = "this test's" if match.folder == folder else f"that of {_scope(match)}"
            title = f"The nearest recording is {whose} ({_file(store, match)}). Since then:"
            advice = _advice(store, rules, cure) if cure else []
            if not cure and (then := match.cassette.request.host) != request.host:
                variable = wording.one_line(then[1:], 60) if then[:1] == "$" else "the base URL"
                advice = [f"If only the address should differ, set {variable} as it was then."]
            if any(change.hides_a_secret for change in match.comparison.changes):
                advice = ["If more is redacted now than then, run `lsproxy rekey`."]
            return "\n".join([title, *_differences(match), *advice])
    return ""


def churn(store: Store, folder: str, request: Request, rules: Rules, unplayed: list[str]) -> str:
    """Advice if only volatile values keep this call from an unplayed recording, or else ""."""
    for match in _ranked(store, [(folder, key) for key in unplayed], request, rules):
        if cure := volatile.cure(match.cassette.request, request, rules, match.comparison.changes):
            title = f"Its call differs from {_file(store, match)} in this alone:"
            return "\n".join([title, *_differences(match), *_advice(store, rules, cure)])
    return ""


def _candidates(
    holdings: Holdings, folder: str, request: Request, rules: Rules, unplayed: list[str]
) -> Iterator[tuple[_Match, bool]]:
    """Each with whether this test was expected to make it: then it is shown however far it is.
    Other tests' cassettes are opened only if this one's explain nothing."""
    store = holdings.store
    played = sorted(set(store.keys(folder)).difference(unplayed))
    for keys in (unplayed, played):
        for match in _ranked(store, [(folder, key) for key in keys], request, rules)[:1]:
            yield match, keys is unplayed
    for match in _ranked(store, _neighbours(holdings, folder), request, rules)[:1]:
        yield match, False


def _neighbours(holdings: Holdings, folder: str) -> list[Place]:
    """Other scopes' cassettes: those of a test with the same name, then outwards in the tree."""
    if (places := _sorted_places.get(holdings)) is None:
        held = list(holdings.folders.items())
        places = _sorted_places[holdings] = sorted((f, key) for f, keys in held for key in keys)
    start, end = bisect_left(places, (folder, "")), bisect_left(places, (folder, "~"))
    before = places[max(0, start - _MOST_SEARCHED) : start][::-1]
    outwards = chain.from_iterable(zip_longest(before, places[end : end + _MOST_SEARCHED]))
    name = "/" + folder.rpartition("/")[2]
    namesakes = (p for p in places if p[0].endswith(name) and p[0] != folder)
    found = chain(islice(namesakes, 100), islice(filter(None, outwards), _MOST_SEARCHED))
    return list(dict.fromkeys(found))


def _ranked(store: Store, places: list[Place], request: Request, rules: Rules) -> list[_Match]:
    """The likeliest of these cassettes, nearest first."""
    if not places:
        return []
    sketches = _sketches.setdefault(store, Sketches(store.root))
    asked, matches, size = changes.outline(request, rules), [], 0
    for folder, key in sketches.likeliest(request, places, _MOST_COMPARED):
        try:
            cassette = store.read(folder, key)
            size += os.path.getsize(store.path(folder, key))
        except (BrokenCassette, OSError):
            continue  # its own call, and `lsproxy check`, report it
        if cassette:
            comparison = changes.compare(changes.outline(cassette.request, rules), asked)
            matches.append(_Match(folder, cassette, comparison))
            if size > _MOST_COMPARED_BYTES and comparison.distance < comparison.weight / 1000:
                break
    return sorted(matches, key=lambda match: match.comparison.distance)


def _same_call(store: Store, folder: str, match: _Match, rules: Rules) -> str:
    cassette = match.cassette
    where = _file(store, match)
    if key_of(cassette.request, rules) != cassette.key:
        names = [f.name for f in fields(rules)]
        differ = [n for n in names if getattr(rules, n) != getattr(cassette.rules, n)]
        which = ", ".join(differ).replace("test_mask", "the marker's mask") or "edited by hand"
        return (
            f"This call is recorded in {where}, under other matching settings ({which}). "
            "Run `lsproxy rekey`."
        )
    if match.folder == folder:
        return ""
    return (
        f"The same call is recorded for {_scope(match)} ({where}), whose answer is not lent to "
        "this test. If that is this test's old name, move its cassettes to "
        f'{wording.one_line(store.shown(folder), 400)} and correct their "scope".'
    )


def _file(store: Store, match: _Match) -> str:
    return wording.one_line(store.shown(match.folder, match.cassette.key), 400)


def _scope(match: _Match) -> str:
    return wording.one_line(match.cassette.scope, 200)


def _differences(match: _Match) -> list[str]:
    lines, more = wording.lines(match.comparison.changes, _MOST_LINES)
    return [f"  {line}" for line in (*lines, more) if line]


def _advice(store: Store, rules: Rules, cure: volatile.Cure) -> list[str]:
    file = store.settings.file
    in_own_file = file is not None and file.name == "lsproxy.toml"
    where = "in lsproxy.toml" if in_own_file else "under [tool.lsproxy] in pyproject.toml"
    settings = [
        f"  {name} = [{', '.join(map(_toml, entries))}]"
        for name in ("mask", "ignore_fields", "unordered")
        if (entries := getattr(cure.rules, name)) != getattr(rules, name)
    ]
    *others, last = cure.causes
    causes = f"{', '.join(others)} and {last}" if others else last
    return [
        f"That looks like {causes}. If it should not count, set this {where}:",
        *settings,
        "Then run `lsproxy rekey`.",
    ]


def _toml(text: str) -> str:
    if text.isprintable() and "'" not in text:
        return f"'{text}'"
    spelled = (json.dumps(c)[1:-1] if c.isascii() else f"\\U{ord(c):08x}" for c in text)
    return '"' + "".join(spelled) + '"'
