"""Fetching what an SDK looks up, such as a tokenizer, so that one cassette holds all of it."""

import contextlib
import copy
import hashlib
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from lsproxy.engine.exchange import Exchange
from lsproxy.engine.live import CutShort, Live
from lsproxy.engine.relay import onward_headers
from lsproxy.engine.scopes import Flight
from lsproxy.engine.upstream import Upstream
from lsproxy.engine.worker import Worker
from lsproxy.errors import LsproxyError
from lsproxy.providers import bodies
from lsproxy.providers.codings import TOO_LARGE
from lsproxy.providers.http import Response
from lsproxy.services import TIKTOKEN_CACHES

_MOST_REDIRECTS = 10
# Not `accept`, with which the Hub gives a description of a large file in place of the file.
_SENT = ("user-agent", "authorization", "range")
_KEPT = ("content-range", "etag", "link", "x-repo-commit", "x-error-code", "x-error-message")


async def fetch(worker: Worker, flight: Flight) -> Live:
    """Raises `Unreachable` or `CutShort`."""
    exchange, call = flight.exchange, flight.call
    found: dict[str, str] = {}
    call.status, data = 200, _in_tiktokens_cache(exchange, worker.own_environ)
    if not data:
        call.status, found, data = await _download(worker.upstream, flight)
    call.first_byte = time.time()
    headers = {name: found[name] for name in _KEPT if name in found}
    # A file is checked against its size or its hash, so even JSON keeps its exact bytes.
    is_file = call.status < 300 and not exchange.path.startswith("/api/")
    exact = "application/octet-stream"
    headers["content-type"] = exact if is_file else found.get("content-type", exact)
    response = Response(call.status, headers, bodies.read_response(data, headers))
    return Live(response, list(headers.items()), False, [(0, call.first_byte - call.started)])


def check_whole(exchange: Exchange, fetched: Response, redacted: Response) -> None:
    if fetched.body.kind != "json" and fetched.status < 300 and redacted.body != fetched.body:
        raise LsproxyError(
            f"{exchange.host}{exchange.path} holds text that looks like a secret, and would be "
            f"useless without it. Narrow `redact`, or list {exchange.host} in `ignore_hosts`."
        )


def _in_tiktokens_cache(exchange: Exchange, environ: Mapping[str, str]) -> bytes:
    """We hide this cache from tiktoken, so a machine that has the file must not need a network."""
    url = f"https://{exchange.host}{exchange.target}"
    name = hashlib.sha1(url.encode(), usedforsecurity=False).hexdigest()
    usual = Path(tempfile.gettempdir(), "data-gym-cache")
    for folder in filter(None, [*map(environ.get, TIKTOKEN_CACHES), usual]):
        with contextlib.suppress(OSError):
            return Path(folder, name).read_bytes()
    return b""


async def _download(upstream: Upstream, flight: Flight) -> tuple[int, dict[str, str], bytes]:
    """Follows redirects here, as they lead to signed addresses that are never the same twice."""
    import httpx

    hop = copy.copy(flight.exchange)
    hop.method = "GET"
    sent = {name.lower(): value for name, value in onward_headers(hop) if name.lower() in _SENT}
    found: dict[str, str] = {}
    for _ in range(_MOST_REDIRECTS):
        response = await upstream.send(hop, sent.items())
        data = bytearray()
        try:
            async for piece in response.aiter_bytes():
                flight.heard = time.monotonic()
                data += piece
                if len(data) > bodies.MAX_BYTES:
                    raise LsproxyError(
                        f"{TOO_LARGE} List {flight.exchange.host} in `ignore_hosts`."
                    )
        except (httpx.HTTPError, OSError) as error:
            raise CutShort from error
        finally:
            await upstream.release(response)
        found |= response.headers
        if not response.has_redirect_location:
            found["etag"] = found.get("x-linked-etag", found.get("etag", ""))
            return response.status_code, {k: v for k, v in found.items() if v}, bytes(data)
        url = response.request.url.join(response.headers["location"])
        port = url.port or (443 if url.scheme == "https" else 80)
        if (url.host, port) != (hop.host, hop.port):
            sent.pop("authorization", None)
        hop.scheme, hop.host, hop.port = url.scheme, url.host, port
        hop.target = url.raw_path.decode()
    raise LsproxyError(f"{flight.call.request} redirects without end. Try again later.")
