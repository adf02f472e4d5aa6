"""Matching old things with new ones by the words that they share."""

from collections import defaultdict
from collections.abc import Hashable, Sequence, Set
from itertools import chain, islice

_RIVALS = 12


def pairs(
    olds: Sequence[Set[Hashable]], news: Sequence[Set[Hashable]], floor: float
) -> dict[int, int]:
    """{new position: old position}, likest first, each used once. Likeness, from 0 to 1, is the
    share of their words that both have, and must reach `floor`."""
    paired: dict[int, int] = {}
    free = set(range(len(olds)))
    while free and len(paired) < len(news):
        holders = defaultdict(list)
        for at in sorted(free):
            for word in olds[at]:
                holders[word].append(at)
        offers = []
        for new_at, words in enumerate(news):
            if new_at not in paired:
                for at in _rivals(words, holders) if len(free) > _RIVALS else free:
                    shared = len(words & olds[at])
                    likeness = shared / (len(words) + len(olds[at]) - shared or 1)
                    offers += [(-likeness, new_at, at)] if likeness >= floor else []
        before = len(free)
        for _, new_at, at in sorted(offers):
            if at in free and new_at not in paired:
                paired[new_at] = at
                free.remove(at)
        # Another round is worth its time only while rounds are making headway.
        if before <= _RIVALS or len(free) > before * 0.9:
            break
    if not floor:
        left = (at for at in range(len(news)) if at not in paired)
        paired |= dict(zip(left, sorted(free), strict=False))
    return paired


def _rivals(words: Set[Hashable], holders: dict[Hashable, list[int]]) -> set[int]:
    """Those that share its rarest words, so that thousands need not each meet thousands."""
    rarest = sorted((holders[w] for w in words if w in holders), key=lambda h: (len(h), h[0]))
    return set(islice(chain.from_iterable(rarest), _RIVALS))
