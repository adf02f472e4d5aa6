"""How far one answer is from another: 0 for the same, 1 for nothing in common."""

import array
import base64
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from lsproxy.cassettes.differences import words
from lsproxy.cassettes.review.transcript import Transcript

# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[^\W\u2e80-\ud7ff]+|\S")


def between(old: Transcript, new: Transcript) -> float:
    if new.answer.response.status >= 300:
        return 1.0
    if old.conversation and old.conversation.kind == "embeddings":
        ours, theirs = (list(_vectors(call.answer.response.body.value)) for call in (old, new))
        return max(map(_angle, ours, theirs), default=0.0) if len(ours) == len(theirs) else 1.0
    before, after = _WORD.findall(old.reply), _WORD.findall(new.reply)
    changed = sum(edit.size for edit in words.aligned(before, after))
    return changed / max(1, len(before) + len(after))


def _vectors(value: Any, name: str = "") -> Iterator[Sequence[float]]:
    if type(value) is dict:
        for inner, item in value.items():
            yield from _vectors(item, inner)
    elif type(value) is list and value and all(type(item) in (int, float) for item in value):
        yield value
    elif type(value) is list:
        for item in value:
            yield from _vectors(item, name)
    elif type(value) is str and name in ("embedding", "base64"):
        try:
            yield array.array("f", base64.b64decode(value))
        except ValueError:
            yield ()


def _angle(one: Sequence[float], other: Sequence[float]) -> float:
    """One less the cosine, at most 1."""
    if one == other:
        return 0.0
    lengths = math.hypot(*one) * math.hypot(*other)
    if len(one) != len(other) or not 0 < lengths < math.inf:
        return 1.0
    return min(1.0, max(0.0, 1 - sum(a * b for a, b in zip(one, other, strict=True)) / lengths))
