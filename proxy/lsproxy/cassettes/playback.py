"""One scope's record-or-replay decisions: the nth identical call gets the nth answer."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lsproxy.cassettes import names
from lsproxy.cassettes.cassette import Answer, BrokenCassette, Cassette
from lsproxy.cassettes.key import Rules, canonical_text, key_of
from lsproxy.cassettes.lending import Borrower, Holdings, Loan
from lsproxy.cassettes.store import Store
from lsproxy.errors import LsproxyError
from lsproxy.protocol import Outcome, Scope
from lsproxy.providers.http import Request
from lsproxy.settings import Mode

Draft = dict[str, Cassette]

_MOST_WEIGHED = 100


@dataclass(slots=True)
class Track:
    """What a scope has done with one key. A call's place is its position among the answers."""

    taken: set[int] = field(default_factory=set)
    lowest_free: int = 0
    played: set[int] = field(default_factory=set)
    fresh: dict[int, tuple[Request, Answer]] = field(default_factory=dict)  # not yet stored
    held: set[int] = field(default_factory=set)  # fresh, but stored only if the test passes
    loan: Loan | None = None  # in `replay`, read where it lies
    originals: Sequence[str] = ()  # each answer's own request, if rules made several equal
    failed: set[int] = field(default_factory=set)  # a live call got no answer worth keeping


class Playback:
    """`save` and `finish` write files, and may run on another thread, one at a time."""

    def __init__(self, store: Store, scope: Scope, draft: Draft | None = None):
        self.store, self.scope = store, scope
        self.name = scope["name"]
        self.folder = names.folder_of(self.name)
        self.mode: Mode = scope.get("mode", store.settings.mode)
        self.rules = Rules.of(store.settings, scope.get("mask", ()))
        self.tracks: dict[str, Track] = defaultdict(Track)
        # Nobody says when such a scope starts again, so its last answer repeats.
        self.endless = self.name in (names.UNSCOPED, names.SHARED)
        # `record` gathers its cassettes here, and leaves the folder alone until the end.
        self._draft: Draft = {} if draft is None else draft
        self._listed: list[str] | None = None
        self._outdated: dict[str, Cassette] | None = None
        self._borrower = Borrower(self.name, self.folder, scope.get("twins", ()))

    def take(self, request: Request, key: str) -> tuple[int, Answer | None]:
        """Gives a call that has just arrived its place, and the answer there if it has one."""
        cassette = self._cassette(key)
        if self.endless and cassette and len(cassette.answers) == 1 and key not in self.tracks:
            return 0, cassette.answers[0]  # with no track, so that a long life costs no memory
        track = self.tracks[key]
        if self.endless and not cassette and not track.fresh and track.taken <= track.played:
            track = self.tracks[key] = Track()  # the file has gone from under a running engine
        place = track.lowest_free
        if self.endless and cassette and place >= len(cassette.answers):
            return len(cassette.answers) - 1, cassette.answers[-1]
        if cassette and self.rules and any(answer.request for answer in cassette.answers):
            place = _closest(request, cassette, track)
        track.taken.add(place)
        while track.lowest_free in track.taken:
            track.lowest_free += 1
        return place, self.answer_at(key, place, cassette)

    def answer_at(self, key: str, place: int, cassette: Cassette | None = None) -> Answer | None:
        track = self.tracks[key]
        fresh = track.fresh.get(place)  # first, as `save` may be moving it to the cassette
        cassette = cassette or self._cassette(key)
        stored = cassette.answers if cassette else ()
        if not fresh and place >= len(stored):
            return None
        track.played.add(place)
        return fresh[1] if fresh else stored[place]

    def borrow(
        self, holdings: Holdings, request: Request, key: str, place: int, *, own_key: bool
    ) -> Answer | None:
        """`auto` copies another scope's answer, `replay` only reads it, `record` never borrows."""
        if self.mode == "record":
            return None
        track = self.tracks[key]
        cassette = self._cassette(key)
        earlier = cassette.answers if cassette else ()
        loan = self._borrower.borrow(holdings, request, key, earlier, own_key=own_key)
        if not loan or place >= len(loan.cassette.answers) or not self._fits(loan.cassette):
            return None
        lent = loan.cassette
        if any(
            place_ >= len(lent.answers) or answer.response != lent.answers[place_].response
            for place_, (_, answer) in list(track.fresh.items())
        ):
            return None
        if self.mode == "replay":
            track.loan = loan
            self.release(key, place)
            return self.take(request, key)[1]
        answer = lent.answers[place]
        self.keep(answer.request or lent.request, key, place, answer)
        return answer

    def release(self, key: str, place: int) -> None:
        """The call gave its client nothing to replay, so its retry takes the same place."""
        track = self.tracks[key]
        track.taken.discard(place)
        track.lowest_free = min(place, track.lowest_free)

    def keep(
        self, request: Request, key: str, place: int, answer: Answer, *, held: bool = False
    ) -> None:
        track = self.tracks[key]
        if held:
            track.held.add(place)
        track.fresh[place] = (request, answer)
        track.played.add(place)
        track.failed.discard(place)

    def save(self, key: str, *, last: bool = False) -> None:
        """Stores the fresh answers that are next in line or, for the `last` time, all of them."""
        track = self.tracks[key]
        if not track.fresh:
            return
        with self.store.locked():
            before = cassette = self._cassette(key)
            done = []
            for place, (request, answer) in sorted(track.fresh.copy().items()):
                count = len(cassette.answers) if cassette else 0
                if not last and (place > count or place in track.held):
                    break
                done.append(place)
                if place >= count:  # or else another run got there first
                    cassette = self._appended(cassette, request, key, answer)
            if cassette and cassette is not before:
                if self.mode == "record":
                    self._draft[key] = cassette
                if self.mode != "record" or self.endless:
                    self.store.write(self.folder, cassette)
            for place in done:
                del track.fresh[place]

    def finish(self, outcome: Outcome | None) -> bool:
        """`outcome` is None if the run was cut off. False if `record` left the folder as it was."""
        good = outcome is not None
        for key, track in list(self.tracks.items()):
            if outcome != "passed":
                for place in track.held:
                    track.fresh.pop(place, None)
            good = good and not track.failed and (outcome == "passed" or not track.held)
            self.save(key, last=True)
        if self.mode != "record" or self.endless:
            return True
        old = self.store.keys(self.folder)
        if outcome != "passed":  # a refusal may be why, and would then stick
            statuses = (a.response.status for c in self._draft.values() for a in c.answers)
            good = good and all(status < 400 for status in statuses)
        if outcome == "skipped" and not self._draft:
            good = False
        if old and not good:
            return False
        whole = outcome == "passed" and not self.scope.get("shared")
        stale = [key for key in old if whole and key not in self._draft]
        if self._draft or stale:
            with self.store.locked():
                for key in stale:
                    self.store.read(self.folder, key)  # a broken one stops everything
                for cassette in list(self._draft.values()):
                    self.store.write(self.folder, cassette)
                for key in stale:
                    self.store.remove(self.folder, key)
        return True

    def has_fresh(self) -> bool:
        return any(track.fresh for track in self.tracks.values())

    def untouched(self) -> list[str]:
        """The keys in this scope's folder that no call has asked for. It opens no cassette."""
        if self._listed is None or self.endless:
            self._listed = self.store.keys(self.folder)
        self._listed = [key for key in self._listed if key not in self.tracks]
        return self._listed

    def under_other_rules(self, key: str) -> Cassette | None:
        """One of this scope's that would have this key, but for a change of the settings."""
        if self._outdated is None:
            outdated = {}
            for old in self.untouched():
                with contextlib.suppress(BrokenCassette):  # `lsproxy check` reports it
                    cassette = self.store.read(self.folder, old)
                    if cassette and cassette.rules != self.rules:
                        outdated[key_of(cassette.request, self.rules)] = cassette
            self._outdated = outdated
        return self._outdated.get(key)

    def unplayed(self) -> list[str]:
        """The keys in this scope's folder with an answer that no call has asked for."""
        return [key for key in self.store.keys(self.folder) if self._has_unplayed(key)]

    def _has_unplayed(self, key: str) -> bool:
        if key not in self.tracks or not self.tracks[key].played:
            return True
        cassette = self.store.read(self.folder, key)
        return cassette is not None and len(self.tracks[key].played) < len(cassette.answers)

    def _cassette(self, key: str) -> Cassette | None:
        # Read even by `record`, which must not write over a broken or newer file.
        cassette = self.store.read(self.folder, key)
        if self.mode == "record":
            return self._draft.get(key)
        if cassette and not self._fits(cassette):
            raise LsproxyError(
                f"{self.store.shown(self.folder, key)} got its key under other matching settings, "
                "and answers another call under these. Run `lsproxy rekey`."
            )
        loan = self.tracks[key].loan if key in self.tracks else None
        return loan.cassette if loan else cassette

    def _fits(self, cassette: Cassette) -> bool:
        return cassette.rules == self.rules or key_of(cassette.request, self.rules) == cassette.key

    def _appended(
        self, cassette: Cassette | None, request: Request, key: str, answer: Answer
    ) -> Cassette:
        cassette = cassette or Cassette(self.name, key, request, (), self.rules)
        differs = self.rules and key_of(request) != key_of(cassette.request)
        answer = replace(answer, request=request if differs else None)
        return replace(cassette, answers=(*cassette.answers, answer))


def _closest(request: Request, cassette: Cassette, track: Track) -> int:
    """Among calls that the rules make equal, the free answer whose own request is most alike.
    Random values are all about as far apart, and then the order of arrival decides."""
    if len(track.originals) != len(cassette.answers):
        track.originals = [canonical_text(a.request or cassette.request) for a in cassette.answers]
    originals, asked = track.originals, canonical_text(request)
    free = [place for place in range(track.lowest_free, len(originals)) if place not in track.taken]
    if len(free) < 2:
        return track.lowest_free
    if same := [place for place in free if originals[place] == asked]:
        return same[0]
    from rapidfuzz.distance import Levenshtein

    far = {
        p: Levenshtein.distance(asked, originals[p], score_hint=64) for p in free[:_MOST_WEIGHED]
    }
    first, best = free[0], min(far, key=far.__getitem__)
    return best if far[best] <= min(0.6 * far[first], far[first] - 3) else first
