"""Picking, from thousands of cassettes, the few whose requests are worth comparing with one."""

import heapq
import json
import os
from collections.abc import Sequence
from itertools import compress
from typing import Any

from lsproxy.providers.fields import strings
from lsproxy.providers.http import Request

Place = tuple[str, str]  # a folder and a key

_FIRST_READ = 16 * 2**10
_MOST_READ = 48 * 2**20  # in one search
_MOST_SEARCHED = 16 * 2**20
_MOST_REMEMBERED = 64 * 2**20
_LONGEST_SKETCH = 128 * 2**10
_EDGE = 1500  # what is kept of each end of a long text
_PROBE = 20
_MOST_PROBES = 300
_TELLING = 8
_SAMPLE = 16
_FINALISTS = 32
_ANSWERS = b'\n  "answers": ['
_READ = os.O_RDONLY | sum(getattr(os, f"O_{f}", 0) for f in ("NOFOLLOW", "NONBLOCK", "BINARY"))


class Sketches:
    """Each cassette's request as it is spelled in the file, shortened, and read only once."""

    def __init__(self, root: str):
        self._root = root
        self._known: dict[Place, bytes] = {}
        self._size = 0

    def likeliest(self, request: Request, places: Sequence[Place], count: int) -> list[Place]:
        """Those with the most snippets of `request`. If they are large, only the first count."""
        if len(places) < 2:
            return list(places)
        sketches, probes = self._sketches(places), _probes(request)
        finalists: Sequence[int] = range(len(sketches))
        if len(sketches) > _FINALISTS:
            # What all requests share, such as a system prompt, tells none of them apart.
            sample = _spread(sketches, _SAMPLE)
            rare = [p for p in probes if sum(p in s for s in sample) <= _SAMPLE // 2]
            probes = rare or probes
            scores = [0.0] * len(sketches)
            for probe in _spread(probes, _TELLING):
                holders = list(compress(finalists, [s.find(probe) + 1 for s in sketches]))
                for at in holders:
                    scores[at] += 1 + 1 / len(holders)
            finalists = heapq.nlargest(_FINALISTS, finalists, scores.__getitem__)

        def merit(at: int) -> tuple[int, int]:
            # Each step of an agent holds all of the steps before it.
            return sum(probe in sketches[at] for probe in probes), -len(sketches[at])

        return [places[at] for at in heapq.nlargest(count, finalists, merit)]

    def _sketches(self, places: Sequence[Place]) -> list[bytes]:
        if self._size > _MOST_REMEMBERED:
            self._known, self._size = {}, 0
        known, found, read, searched = self._known, [], 0, 0
        for place in places:
            if (sketch := known.get(place)) is None:
                request = self._request(place)
                sketch = known[place] = _shortened(request)
                read += len(request)
                self._size += len(sketch) + 200
            found.append(sketch)
            searched += len(sketch)
            if (read > _MOST_READ or searched > _MOST_SEARCHED) and len(found) >= _FINALISTS:
                break
        return found

    def _request(self, place: Place) -> bytes:
        try:
            file = os.open(f"{self._root}/{place[0]}/{place[1]}.json", _READ)
            try:
                data = os.read(file, _FIRST_READ)
                if (end := data.find(_ANSWERS)) < 0:
                    data += os.read(file, os.fstat(file).st_size)
                    end = data.rfind(_ANSWERS)
            finally:
                os.close(file)
        except OSError:
            return b""
        return data[data.find(b'"request"') + 1 : end]


def _shortened(request: bytes) -> bytes:
    """In a cassette, a text is one line."""
    if len(request) <= 2 * _EDGE:
        return request
    lines = (line.strip() for line in request.split(b"\n"))
    short = b"".join(s[:_EDGE] + s[-_EDGE:] if len(s) > 2 * _EDGE else s for s in lines)
    half = _LONGEST_SKETCH // 2
    return short[:half] + short[half:][-half:]


def _probes(request: Request) -> list[bytes]:
    """Snippets from all over a request, spelled as a cassette spells them."""
    texts = _spread(list(dict.fromkeys(strings(request.body.value))), _MOST_PROBES // 2)
    share = _MOST_PROBES // max(len(texts), 3)
    probes = [request.host, request.path]
    for text in texts:
        ends = (text[: _EDGE // 2], text[-_EDGE // 2 :]) if len(text) > 2 * _EDGE else ()
        spelled = json.dumps("".join(ends) or text, ensure_ascii=False)
        starts = [*range(0, len(spelled) - _PROBE, _PROBE // 2), max(0, len(spelled) - _PROBE)]
        probes += [spelled[at : at + _PROBE] for at in _spread(starts, share)]
    return [probe.encode(errors="replace") for probe in dict.fromkeys(probes)]


def _spread(items: list[Any], most: int) -> list[Any]:
    if len(items) <= most:
        return items
    return [items[at * (len(items) - 1) // (most - 1)] for at in range(most)]
