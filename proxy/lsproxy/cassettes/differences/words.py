"""Where two texts differ, word by word, in time that grows with their length and no faster."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel

MOST_EDITS = 200

# Chinese and Japanese have no spaces, so each of their characters is a word.
_LETTER = r"[^\W\u2e80-\ud7ff]"
_TOKEN = re.compile(rf"(?s){_LETTER}+(?:[-:./]{_LETTER}+)*|.")
_REST_OF_WORD = re.compile(rf"(?:[-:./]?{_LETTER})*")
_LONGEST_WORD = 48
_EXACT = 6000  # the most characters, or items, that are aligned in quadratic time
_ANCHOR = 48


class Edit(NamedTuple):
    """`old[start:end]` became `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int

    @property
    def size(self) -> int:
        return self.end - self.start + self.new_end - self.new_start


def edits(old: str, new: str) -> list[Edit]:
    """In order, and complete: past a limit, the last one covers all that is left."""
    found: list[Edit] = []
    for edit in _edits(old, new, Edit(0, len(old), 0, len(new))):
        if len(found) == MOST_EDITS:
            found[-1] = found[-1]._replace(end=len(old), new_end=len(new))
            break
        gap = old[found[-1].end : edit.start] if found else "\n"
        if len(gap) < 3 and not re.search(r"[\w\n]", gap):
            found[-1] = found[-1]._replace(end=edit.end, new_end=edit.new_end)
        else:
            found.append(edit)
    return found


def aligned(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[Edit]:
    """The runs of items that differ. Lists too long to align are compared place by place."""
    if len(old) * len(new) > _EXACT**2:
        start = _shared(old, new, 0, 0, min(len(old), len(new)), 1)
        tail = _shared(old, new, len(old), len(new), min(len(old), len(new)) - start, -1)
        yield Edit(start, len(old) - tail, start, len(new) - tail)
        return
    numbers: dict[Hashable, int] = {}
    ours, theirs = ([numbers.setdefault(x, len(numbers)) for x in side] for side in (old, new))
    at = new_at = 0
    for block in Indel.editops(ours, theirs).as_matching_blocks():
        if (at, new_at) != (block.a, block.b):
            yield Edit(at, block.a, new_at, block.b)
        at, new_at = block.a + block.size, block.b + block.size


def _edits(old: str, new: str, span: Edit) -> Iterator[Edit]:
    start, end, new_start, new_end = span
    most = min(end - start, new_end - new_start)
    head = _shared(old, new, start, new_start, most, 1)
    tail = _shared(old, new, end, new_end, most - head, -1)
    if head + tail == end - start == new_end - new_start:
        return
    head -= _part_of_word(old[max(start, start + head - _LONGEST_WORD) : start + head][::-1])
    tail -= _part_of_word(old[end - tail : min(end, end - tail + _LONGEST_WORD)])
    span = Edit(start + head, end - tail, new_start + head, new_end - tail)
    if span.size <= _EXACT:
        yield from _exact(old, new, span)
    elif anchor := _anchor(old, new, span):
        yield from _edits(old, new, span._replace(end=anchor[0], new_end=anchor[1]))
        yield from _edits(old, new, span._replace(start=anchor[0], new_start=anchor[1]))
    else:
        yield span


def _shared(
    old: Sequence[object], new: Sequence[object], at: int, new_at: int, most: int, way: int
) -> int:
    """How far the two agree, forwards or backwards from a place in each."""
    length, step = 0, min(most, 2**16)
    while step:
        offset = length if way > 0 else -length - step
        here, there = at + offset, new_at + offset
        if old[here : here + step] == new[there : there + step]:
            length += step
            step = min(step, most - length)
        else:
            step //= 2
    return length


def _anchor(old: str, new: str, span: Edit) -> tuple[int, int] | None:
    """A stretch near the middle that both have, at which the work can be split."""
    for share in (0.5, 0.37, 0.63, 0.21, 0.79, 0.08, 0.92):
        at = span.start + int((span.end - span.start - _ANCHOR) * share)
        if not span.start < at < span.end:
            return None
        stretch = old[at : at + _ANCHOR]
        expected = min(span.new_start + at - span.start, span.new_end)
        after = new.find(stretch, expected, span.new_end)
        reach = span.new_start if after < 0 else max(span.new_start, 2 * expected - after)
        before = new.rfind(stretch, reach, min(expected + _ANCHOR, span.new_end))
        if max(before, after) >= 0:
            return at, after if before < 0 else before
    return None


def _exact(old: str, new: str, span: Edit) -> Iterator[Edit]:
    ours = list(_TOKEN.finditer(old, span.start, span.end))
    theirs = list(_TOKEN.finditer(new, span.new_start, span.new_end))
    at = [*(token.start() for token in ours), span.end]
    new_at = [*(token.start() for token in theirs), span.new_end]
    for run in aligned([token[0] for token in ours], [token[0] for token in theirs]):
        yield Edit(at[run.start], at[run.end], new_at[run.new_start], new_at[run.new_end])


def _part_of_word(text: str) -> int:
    """How much of its start could belong to a word that began before it."""
    word = _REST_OF_WORD.match(text)
    return word.end() if word else 0
