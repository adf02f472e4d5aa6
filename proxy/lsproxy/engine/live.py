"""Asking the provider, while the client sees the answer arrive."""

import time
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from lsproxy.engine.exchange import HOP_HEADERS, Exchange, by_name
from lsproxy.engine.relay import onward_headers
from lsproxy.engine.scopes import Flight
from lsproxy.engine.upstream import Upstream, header_pairs
from lsproxy.errors import LsproxyError
from lsproxy.providers import bodies
from lsproxy.providers.codings import TOO_LARGE
from lsproxy.providers.http import Request, Response

if TYPE_CHECKING:
    import httpx

_NOT_PASSED_BACK = HOP_HEADERS | {"content-encoding"}


class CutShort(Exception):
    """The answer began, and then the connection broke."""


@dataclass
class Live:
    """A whole answer, not yet redacted, of which the client has not seen the end."""

    response: Response
    pairs: list[tuple[str, str]]
    streamed: bool
    arrivals: list[tuple[int, float]] = field(default_factory=list)  # bytes so far, and when

    def deliver(self, exchange: Exchange) -> None:
        if self.streamed:
            return exchange.finish()
        # Written as a replay will write it, so that a test sees the same bytes both times.
        body = b"".join(bodies.pieces(self.response.body))
        exchange.respond(self.response.status, self.pairs, body)

    def timing(self) -> tuple[int, ...]:
        sizes = [size for size, _ in self.arrivals]
        ends = list(accumulate(map(len, bodies.pieces(self.response.body))))[:-1]
        places = [min(bisect_left(sizes, end), len(sizes) - 1) for end in ends] + [-1]
        times = [0, *(round(self.arrivals[place][1] * 1000) for place in places)]
        return tuple(later - earlier for earlier, later in pairwise(times))


async def fetch(upstream: Upstream, flight: Flight, *, unseen: bool = False) -> Live:
    """If `unseen`, the client is sent nothing. Raises `Unreachable` or `CutShort`."""
    exchange, call = flight.exchange, flight.call
    headers = [pair for pair in onward_headers(exchange) if pair[0].lower() != "accept-encoding"]
    response = await upstream.send(exchange, [*headers, ("Accept-Encoding", "gzip, br, zstd")])
    call.status, call.first_byte = response.status_code, time.time()
    pairs = [p for p in header_pairs(response) if p[0].lower() not in _NOT_PASSED_BACK]
    found = by_name(pairs)
    streamed = not unseen and call.status < 300 and _is_streamed(call.request, found)
    if streamed:
        exchange.start(call.status, pairs)
    arrivals = [(0, call.first_byte - call.started)]

    def arrived(piece: bytes) -> None:
        arrivals.append((arrivals[-1][0] + len(piece), time.time() - call.started))
        if streamed:
            exchange.write(piece)

    body = bodies.read_response(await read_whole(upstream, flight, response, arrived), found)
    return Live(Response(call.status, found, body), pairs, streamed, arrivals)


async def read_whole(
    upstream: Upstream,
    flight: Flight,
    response: "httpx.Response",
    arrived: Callable[[bytes], None] = lambda piece: None,
) -> bytes:
    """The unpacked body, within the size limit. Releases `response`. Raises `CutShort`."""
    import httpx

    data = bytearray()
    try:
        async for piece in response.aiter_bytes():
            flight.heard = time.monotonic()
            data += piece
            if len(data) > bodies.MAX_BYTES:
                raise LsproxyError(f"{TOO_LARGE} List {flight.exchange.host} in `ignore_hosts`.")
            arrived(piece)
    except (httpx.HTTPError, OSError) as error:
        raise CutShort from error
    finally:
        await upstream.release(response)
    return bytes(data)


def _is_streamed(request: Request, headers: dict[str, str]) -> bool:
    """Whether the client may use the answer before its end. Only plain JSON is held back."""
    asked = request.body.value
    return (
        bodies.is_stream(headers)
        or not bodies.media_type(headers).endswith("json")
        or "stream" in request.path.lower()
        or (type(asked) is dict and asked.get("stream") is True)
    )
