"""Where two texts differ, word by word, in time that grows with their length and no faster."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel

# Chinese and Japanese have no spaces, so each of their characters is a word.
_LETTER = r"[^\W\u2e80-\ud7ff]"
_TOKEN = re.compile(rf"(?s){_LETTER}+ ?|.")
_WORD = re.compile(rf"(?:[-:./]?{_LETTER}){{0,40}}")
_EXACT = 6000  # the most characters, or items, that are aligned in quadratic time
_MOST_EDITS = 200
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
        if len(found) == _MOST_EDITS:
            found[-1] = found[-1]._replace(end=len(old), new_end=len(new))
            break
        edit = _whole_words(old, new, edit, found[-1].end if found else 0)
        gap = old[found[-1].end : edit.start] if found else "\n"
        if len(gap) < 3 and "\n" not in gap:
            found[-1] = found[-1]._replace(end=edit.end, new_end=edit.new_end)
        else:
            found.append(edit)
    return [
        _with_word_end(old, new, *pair) for pair in zip(found, [*found[1:], None], strict=False)
    ]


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
    span = Edit(start + head, end - tail, new_start + head, new_end - tail)
    if span.start == span.end or span.new_start == span.new_end:
        yield from [span] if span.size else []
    elif span.size <= _EXACT:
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
        if at <= span.start:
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
        edit = Edit(at[run.start], at[run.end], new_at[run.new_start], new_at[run.new_end])
        most = min(edit.end - edit.start, edit.new_end - edit.new_start, 1)
        space = int(most and old[edit.end - 1] == new[edit.new_end - 1] == " ")
        yield edit._replace(end=edit.end - space, new_end=edit.new_end - space)


def _whole_words(old: str, new: str, edit: Edit, floor: int) -> Edit:
    """Moves the start back to that of its word, but not past `floor`."""
    before = old[max(floor, edit.start - 80) : edit.start][::-1]
    firsts = (old[edit.start : edit.end][:1], new[edit.new_start : edit.new_end][:1])
    back = _word_length(before) if any(map(str.isalnum, firsts)) else 0
    return edit._replace(start=edit.start - back, new_start=edit.new_start - back)


def _with_word_end(old: str, new: str, edit: Edit, following: Edit | None) -> Edit:
    after = old[edit.end : min(following.start if following else len(old), edit.end + 80)]
    lasts = (old[edit.start : edit.end][-1:], new[edit.new_start : edit.new_end][-1:])
    more = _word_length(after) if any(map(str.isalnum, lasts)) else 0
    return edit._replace(end=edit.end + more, new_end=edit.new_end + more)


def _word_length(text: str) -> int:
    word = _WORD.match(text)
    return word.end() if word else 0
