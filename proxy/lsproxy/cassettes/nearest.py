"""Picking, from thousands of cassettes, the few whose requests are worth comparing with one."""

import heapq
import json
import os
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

from lsproxy.providers.http import Request

Place = tuple[str, str]  # a folder and a key

_OPENING = 8192
_MOST_REMEMBERED = 30_000
_PROBE = 20

_TELLING = 8
_SAMPLE = 24
_FINALISTS = 64
_READ = os.O_RDONLY | sum(getattr(os, f"O_{f}", 0) for f in ("NOFOLLOW", "NONBLOCK", "BINARY"))


class Openings:
    """The first few kilobytes of each cassette's request, unparsed, and read only once."""

    def __init__(self, root: str):
        self._root = root
        self._known: dict[Place, bytes] = {}

    def likeliest(self, request: Request, places: Sequence[Place], count: int) -> list[Place]:
        """Those that hold the most snippets of `request`. Of equals, the earlier comes first."""
        if len(places) < 2:
            return list(places)
        if len(self._known) > _MOST_REMEMBERED:
            self._known = {}
        known = self._known
        openings = [known.get(place) or self._read(place) for place in places]
        probes, running = _probes(request), range(len(places))
        finalists: Sequence[int] = running
        if len(places) > _FINALISTS:
            # What all requests share, such as a system prompt, tells none of them apart.
            sample = openings[:: len(places) // _SAMPLE]
            rare = [p for p in probes if sum(p in o for o in sample) <= len(sample) // 2]
            scores = [0] * len(places)
            for probe in _spread(rare, _TELLING):
                for at in compress(running, [opening.find(probe) + 1 for opening in openings]):
                    scores[at] += 1
            finalists = heapq.nlargest(_FINALISTS, running, scores.__getitem__)
        best = heapq.nlargest(count, finalists, lambda at: sum(p in openings[at] for p in probes))
        return [places[at] for at in best]

    def _read(self, place: Place) -> bytes:
        try:
            file = os.open(f"{self._root}/{place[0]}/{place[1]}.json", _READ)
            try:
                data = os.read(file, _OPENING)
            finally:
                os.close(file)
        except OSError:
            return b""
        end = data.find(b'\n  "answers": [')
        opening = self._known[place] = data[data.find(b'"request"') + 1 : end]
        return opening


def _probes(request: Request) -> list[bytes]:
    """Snippets from all over the start of a request, spelled as a cassette spells them."""
    probes, room = {request.host: None, request.path: None}, _OPENING
    for text in _texts(request.body.value):
        spelled = json.dumps(text[:room], ensure_ascii=False)
        starts = (*range(0, len(spelled) - _PROBE, _PROBE // 2), max(0, len(spelled) - _PROBE))
        probes |= {spelled[at : at + _PROBE]: None for at in starts}
        if (room := room - len(spelled)) <= 0:
            break
    return [probe.encode(errors="replace") for probe in probes]


def _spread(items: list[Any], most: int) -> list[Any]:
    if len(items) <= most:
        return items
    return [items[at * (len(items) - 1) // (most - 1)] for at in range(most)]


def _texts(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            yield from _texts(item)
