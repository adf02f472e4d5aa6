"""Deciding what goes, and then taking it away while other processes record."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import lru_cache

from lsproxy.cassettes import catalog, names
from lsproxy.cassettes.cassette import BrokenCassette
from lsproxy.cassettes.catalog import Place
from lsproxy.cassettes.lending import Holdings
from lsproxy.cassettes.pruning.evidence import Evidence, Finding
from lsproxy.cassettes.pruning.sources import changed_at
from lsproxy.cassettes.store import Store

_NEWER = "they have changed since the tests last ran. Run the tests again."
_USED_BEFORE = (
    "an earlier run of the same code used them, perhaps in another environment. "
    "If none needs them now, add --force."
)
_UNREADABLE = "they are broken or misplaced. Run `lsproxy check`."


@dataclass(frozen=True)
class Cut:
    """A cassette loses all but its first `left` answers, unless it has changed `since`."""

    folder: str
    key: str
    left: int
    answers: int
    gone: bool
    since: int


@dataclass
class Plan:
    cuts: list[Cut] = field(default_factory=list)
    kept: dict[str, list[Place]] = field(default_factory=lambda: defaultdict(list))
    lacking: str = ""  # why no run proves anything


def plan(store: Store, *, force: bool = False) -> Plan:
    holdings = Holdings(store)
    if not holdings.folders:
        return Plan()
    evidence = Evidence(holdings)
    result = Plan(lacking=evidence.lacking)
    if evidence.lacking:
        return result
    scopes = evidence.scopes

    @lru_cache(maxsize=1)
    def finding_for(folder: str) -> tuple[str, Finding]:
        scope = scopes.get(folder.lower()) or _scope_in(store, folder, holdings.folders[folder])
        return scope, evidence.finding(scope) if scope else Finding(_UNREADABLE)

    def judge(place: Place) -> Cut | str:
        scope, finding = finding_for(place[0])
        return finding.keep or _judge(store, evidence, finding, scope, place, force)

    places = sorted((folder, key) for folder, keys in holdings.folders.items() for key in keys)
    for place, found in zip(places, catalog.spread(judge, places, "Reading"), strict=True):
        if isinstance(found, Cut):
            result.cuts.append(found)
        elif found:
            result.kept[found].append(place)
    return result


def carry_out(store: Store, planned: Plan) -> None:
    """Each cut is atomic and stands alone. One whose cassette has changed joins those kept."""

    def make(cut: Cut) -> bool:
        with store.locked():
            return _make(store, cut)

    cuts, planned.cuts = planned.cuts, []
    for cut, made in zip(cuts, catalog.spread(make, cuts, "Removing"), strict=True):
        if made:
            planned.cuts.append(cut)
        else:
            planned.kept[_NEWER].append((cut.folder, cut.key))


def _scope_in(store: Store, folder: str, keys: list[str]) -> str:
    for key in keys:
        with contextlib.suppress(BrokenCassette):
            cassette = store.read(folder, key)
            if cassette and names.folder_of(cassette.scope) == folder:
                return cassette.scope
    return ""


def _judge(
    store: Store, evidence: Evidence, finding: Finding, scope: str, place: Place, force: bool
) -> Cut | str:
    """A cut, or why a cassette that looks unused is kept, or "" for one that is in use."""
    folder, key = place
    try:
        cassette = store.read(folder, key)
    except BrokenCassette:
        return _UNREADABLE
    if not cassette or finding.needed.get(key, 0) >= len(cassette.answers):
        return ""
    if borrower := evidence.borrower(folder, None if finding.gone else key):
        return f"{borrower} borrows from them. A run in `auto` mode gives it copies of its own."
    left = (finding.needed if force else finding.needed_before).get(key, 0)
    cut = Cut(folder, key, left, len(cassette.answers), finding.gone, finding.since)
    if not _is_unchanged(store, cut):
        return _NEWER
    if force:
        return cut
    if left >= len(cassette.answers):
        return _USED_BEFORE
    return finding.doubt or evidence.heir(scope, folder, gone=finding.gone) or cut


def _is_unchanged(store: Store, cut: Cut) -> bool:
    try:
        return changed_at(store.path(cut.folder, cut.key)) < cut.since
    except OSError:
        return False


def _make(store: Store, cut: Cut) -> bool:
    if not _is_unchanged(store, cut):
        return False
    if not cut.left:
        store.remove(cut.folder, cut.key)
    elif cassette := store.read(cut.folder, cut.key):
        store.write(cut.folder, replace(cassette, answers=cassette.answers[: cut.left]))
    return True
