"""How close two texts are: by their edits, or by their embeddings."""

import math
from collections import defaultdict
from typing import Any

from lsproxy.errors import LsproxyError

# Edit distance takes time in proportion to the product of the lengths.
MOST_PAIRS = 50_000**2


def edit_distance(one: str, other: str) -> int:
    """Levenshtein's, by Myers' method: each integer holds a whole column of the table."""
    start = _shared_start(one, other)
    one, other = one[start:], other[start:]
    end = _shared_start(one[::-1], other[::-1])
    short, long = sorted((one[: len(one) - end], other[: len(other) - end]), key=len)
    if len(short) * len(long) > MOST_PAIRS:
        raise LsproxyError(
            f"The texts differ over {len(short):,} and {len(long):,} characters, and the limit "
            "for an edit distance is 50,000 by 50,000. Compare shorter parts."
        )
    if not short:
        return len(long)
    places: dict[str, int] = defaultdict(int)
    for place, character in enumerate(short):
        places[character] |= 1 << place
    every = (1 << len(short)) - 1
    rises, falls = every, 0
    for character in long:
        same = places.get(character, 0) | falls
        level = (((same & rises) + rises) ^ rises) | same
        up = (falls | ((level | rises) ^ every)) << 1 | 1
        down = (rises & level) << 1
        rises, falls = (down | ((level | up) ^ every)) & every, up & level & every
    return len(long) + rises.bit_count() - falls.bit_count()


def _shared_start(one: str, other: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def relative_similarity(one: str, other: str) -> float:
    """The share of the longer text that needs no edit: 1 when they are equal."""
    length = max(len(one), len(other))
    return (length - edit_distance(one, other)) / length if length else 1.0


def cosine(vectors: Any) -> float:
    """Of an embedder's answer for two texts."""
    try:
        one, other = ([float(number) for number in vector] for vector in vectors)
        product = math.fsum(a * b for a, b in zip(one, other, strict=True))
        similarity = product / (math.hypot(*one) * math.hypot(*other))
    except (TypeError, ValueError, ZeroDivisionError):
        similarity = math.nan
    if math.isnan(similarity):
        raise LsproxyError(
            "The embedder must take a list of two texts and return two vectors of one length, "
            "neither of them all zeros. Check what it returns."
        )
    # Equal texts must reach a threshold of 1, whatever the last bits say.
    return round(similarity, 9)
