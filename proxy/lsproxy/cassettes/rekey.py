"""Giving cassettes the keys that today's settings call for, with no live call.

Files that hand answers to one another form a group, which is rewritten whole or not at all. An
answer is written to its new file before it leaves its old one, so a kill loses nothing, and the
next attempt finishes the work.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from lsproxy.cassettes import catalog, names
from lsproxy.cassettes.cassette import Answer, BrokenCassette, Cassette
from lsproxy.cassettes.catalog import Broken, Place
from lsproxy.cassettes.key import Rules, key_of
from lsproxy.cassettes.refit import Refitter
from lsproxy.cassettes.store import Store


@dataclass
class Change:
    """What became of one group of files."""

    old: list[Place]
    new: list[Place] = field(default_factory=list)
    merged: bool = False
    redacted: bool = False
    refused: str = ""  # why they were left as they were


@dataclass(frozen=True)
class _Share:
    """The answers that one file hands to one key. Each has its own request."""

    source: Place
    scope: str
    rules: Rules
    answers: list[Answer]


class _Collision(Exception):
    pass


class Rekeying:
    """`test_masks` has the scopes whose marker's mask is no longer the one recorded with."""

    def __init__(
        self, store: Store, environ: Mapping[str, str], test_masks: Mapping[str, tuple[str, ...]]
    ):
        self._store, self._test_masks = store, test_masks
        self._refitter = Refitter(store.settings, environ)

    def run(self, among: list[Place], *, dry_run: bool) -> Iterator[Change | Broken]:
        moves = []
        for found in catalog.scan(self._store, self._moves, among):
            if isinstance(found, Broken):
                yield found
            else:
                moves.append(found)
        yield from catalog.spread(
            lambda group: self._rewrite(group, dry_run), _groups(moves), "Rewriting cassettes"
        )

    def _moves(self, folder: str, cassette: Cassette) -> list[Place] | Broken | None:
        """The file and those that its answers go to, unless it is right as it is."""
        source = folder, cassette.key
        try:
            shares, redacted = self._shares(source, cassette)
        except BrokenCassette as error:
            return Broken(*source, f"{self._store.shown(*source)} is broken: {error}")
        same_mask = self._test_masks.get(cassette.scope) in (None, cassette.rules.test_mask)
        if list(shares) == [source] and same_mask and not redacted:
            return None
        return [source, *shares]

    def _shares(self, source: Place, cassette: Cassette) -> tuple[dict[Place, _Share], bool]:
        rules = self._refitter.rules(self._test_masks.get(cassette.scope, cassette.rules.test_mask))
        clean, keys = self._refitter.refit(cassette, rules)
        folder = source[0] if clean.scope == cassette.scope else names.folder_of(clean.scope)
        shares: dict[Place, _Share] = {}
        for key, answer in zip(keys, clean.answers, strict=True):
            share = shares.setdefault((folder, key), _Share(source, clean.scope, rules, []))
            share.answers.append(replace(answer, request=answer.request or clean.request))
        return shares, clean != cassette

    def _rewrite(self, group: list[Place], dry_run: bool) -> Change:
        try:
            old = self._read(group)
            change, new = self._plan(old, group)
            if not dry_run:
                with self._store.locked():
                    if self._read(group) != old:
                        raise _Collision("Another process is writing there. Try again.")
                    for (folder, _), cassette in new.items():
                        self._store.write(folder, cassette)
                    for place in old.keys() - new.keys():
                        self._store.remove(*place)
        except (_Collision, BrokenCassette) as error:
            present = [place for place in group if place[1] in self._store.keys(place[0])]
            return Change(present, refused=str(error))
        return change

    def _read(self, group: list[Place]) -> dict[Place, Cassette]:
        return {place: cassette for place in group if (cassette := self._store.read(*place))}

    def _plan(
        self, old: dict[Place, Cassette], group: list[Place]
    ) -> tuple[Change, dict[Place, Cassette]]:
        """The new files, in an order in which they can be written safely."""
        change = Change(list(old))
        arrivals: dict[Place, list[_Share]] = defaultdict(list)
        first: dict[Place, list[Place]] = {}
        for source, cassette in old.items():
            shares, redacted = self._shares(source, cassette)
            change.redacted |= redacted
            first[source] = [target for target in shares if target != source]
            for target, share in shares.items():
                arrivals[target].append(share)
        if not arrivals.keys() <= set(group):
            raise _Collision("One of them is another test's, with an old key too. Rekey all tests.")
        try:
            change.new = [p for p in TopologicalSorter(first).static_order() if p in arrivals]
        except CycleError:
            raise _Collision("Each would take the other's name. Delete one.") from None
        new = {}
        for target in change.new:
            distinct = _without_copies(arrivals[target], target)
            change.merged |= len(distinct) > 1
            new[target] = _joined(distinct, target[1])
        return change, new


def _groups(moves: list[list[Place]]) -> list[list[Place]]:
    neighbours: dict[Place, list[Place]] = defaultdict(list)
    for source, *targets in moves:
        neighbours[source] += targets
        for target in targets:
            neighbours[target].append(source)
    groups = []
    for start in list(neighbours):
        group, waiting = [], [start]
        while waiting:
            if (place := waiting.pop()) in neighbours:
                group.append(place)
                waiting += neighbours.pop(place)
        groups += [sorted(group)] if group else []
    return groups


def _without_copies(shares: list[_Share], target: Place) -> list[_Share]:
    """Leaves out what an attempt that was cut off has already written to the target."""
    there: dict[str, list[Answer]] = defaultdict(list)
    for share in shares:
        for answer in share.answers if share.source == target else ():
            there[_asked(answer)].append(answer)
    return [
        share
        for share in shares
        if share.source == target or any(a not in there[_asked(a)] for a in share.answers)
    ]


def _asked(answer: Answer) -> str:
    assert answer.request
    return key_of(answer.request)


def _joined(shares: list[_Share], key: str) -> Cassette:
    """Replay gives each call the answer to its own request, so distinct ones can share a key."""
    shares = sorted(shares, key=lambda share: share.answers[0].recorded)
    if len(shares) > 1:
        asked = [request for share in shares for request in set(map(_asked, share.answers))]
        endless = shares[0].scope in (names.UNSCOPED, names.SHARED)
        if endless or len(set(asked)) < len(asked):
            raise _Collision(
                "They collide: they would get one key, and replay could not tell their calls "
                "apart. Delete the one that you do not want, or loosen the settings less."
            )
    answers = [answer for share in shares for answer in share.answers]
    request, usual = answers[0].request, _asked(answers[0])
    assert request
    own = tuple(replace(a, request=None) if _asked(a) == usual else a for a in answers)
    return Cassette(shares[-1].scope, key, request, own, shares[-1].rules)
