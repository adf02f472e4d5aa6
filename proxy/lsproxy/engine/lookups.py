"""Fetching what an SDK looks up, such as a tokenizer, so that one cassette holds all of it."""

import copy
import time

from lsproxy.cassettes.answers import answer_of
from lsproxy.cassettes.cassette import Cassette
from lsproxy.cassettes.key import key_of
from lsproxy.engine import caches
from lsproxy.engine.live import Live, read_whole
from lsproxy.engine.relay import onward_headers
from lsproxy.engine.run import in_turn
from lsproxy.engine.scopes import Flight
from lsproxy.engine.upstream import Upstream
from lsproxy.engine.worker import Worker
from lsproxy.errors import LsproxyError
from lsproxy.providers import bodies
from lsproxy.providers.http import Request, Response

_MOST_REDIRECTS = 10
# Not `accept`, with which the Hub gives a description of a large file in place of the file.
_SENT = ("user-agent", "authorization", "range")
_KEPT = ("content-range", "etag", "link", "x-repo-commit", "x-error-code", "x-error-message")
_EXACT = "application/octet-stream"


async def fetch(worker: Worker, flight: Flight) -> Live:
    """Raises `Unreachable` or `CutShort`."""
    exchange, call = flight.exchange, flight.call
    url = f"https://{exchange.host}{exchange.target}"
    found: dict[str, str] = {}
    call.status, data = 200, caches.of_tiktoken(url, worker.own_environ)
    if not data:
        call.status, found, data = await _download(worker.upstream, flight)
    call.first_byte = time.time()
    await in_turn(_record_the_hubs_cache, worker, exchange.path)
    response = _response(worker, call.request, call.status, found, data)
    return Live(response, [*response.headers.items()], False, [(0, call.first_byte - call.started)])


def _response(
    worker: Worker, request: Request, status: int, found: dict[str, str], data: bytes
) -> Response:
    """A file is checked against its size or its hash, so even JSON keeps its exact bytes."""
    is_file = status < 300 and not request.path.startswith("/api/")
    headers = {name: found[name] for name in _KEPT if name in found}
    headers["content-type"] = _EXACT if is_file else found.get("content-type", _EXACT)
    response = Response(status, headers, bodies.read_response(data, headers))
    if is_file and worker.redactor.response(response).body != response.body:
        raise LsproxyError(
            f"{request.host}{request.path} holds text that looks like a secret, and would be "
            f"useless without it. Narrow `redact`, or list {request.host} in `ignore_hosts`."
        )
    return response


def _record_the_hubs_cache(worker: Worker, listing: str) -> None:
    playback = worker.lookups.playback
    for path, status, headers, data in caches.of_the_hub(listing, worker.own_environ):
        request = worker.redactor.request(Request("GET", caches.HUB, path))
        key = key_of(request, playback.rules)
        if key not in playback.store.keys(playback.folder):
            answer = answer_of(request, _response(worker, request, status, headers, data))
            with playback.store.locked():
                cassette = Cassette(playback.name, key, request, (answer,), playback.rules)
                playback.store.write(playback.folder, cassette)


async def _download(upstream: Upstream, flight: Flight) -> tuple[int, dict[str, str], bytes]:
    """Follows redirects here, as they lead to signed addresses that are never the same twice."""
    hop = copy.copy(flight.exchange)
    hop.method = "GET"
    sent = {name.lower(): value for name, value in onward_headers(hop) if name.lower() in _SENT}
    found: dict[str, str] = {}
    for _ in range(_MOST_REDIRECTS):
        response = await upstream.send(hop, sent.items())
        data = await read_whole(upstream, flight, response)
        found |= response.headers
        if not response.has_redirect_location:
            found["etag"] = found.get("x-linked-etag", found.get("etag", ""))
            return response.status_code, {k: v for k, v in found.items() if v}, data
        url = response.request.url.join(response.headers["location"])
        port = url.port or (443 if url.scheme == "https" else 80)
        if (url.host, port) != (hop.host, hop.port):
            sent.pop("authorization", None)
        hop.scheme, hop.host, hop.port = url.scheme, url.host, port
        hop.target = url.raw_path.decode()
    raise LsproxyError(f"{flight.call.request} redirects without end. Try again later.")
