"""Traffic that is not recorded: passed on unchanged, as it arrives."""

import asyncio
import contextlib
from functools import partial

from lsproxy.engine.exchange import HOP_HEADERS, Exchange
from lsproxy.engine.upstream import Unreachable, Upstream, header_pairs
from lsproxy.services import PLACEHOLDER

_PIECE = 2**16


def onward_headers(exchange: Exchange) -> list[tuple[str, str]]:
    """A placeholder is no credential, so a header that carries one is left out."""
    return [
        (name, value)
        for name, value in exchange.pairs
        if name.lower() not in HOP_HEADERS and PLACEHOLDER not in value
    ]


async def relay(upstream: Upstream, exchange: Exchange) -> None:
    """Raises `Unreachable`. Other failures reach the client as a broken connection."""
    task = asyncio.current_task()
    exchange.on_gone = task.cancel if task else None
    headers = onward_headers(exchange)
    if exchange.upgrade:
        headers += [("Connection", "Upgrade"), ("Upgrade", exchange.headers["upgrade"])]
    response = await upstream.send(exchange, headers)
    import httpx

    try:
        pairs = header_pairs(response)
        if response.status_code == httpx.codes.SWITCHING_PROTOCOLS:
            exchange.on_gone = None
            exchange.start(response.status_code, pairs)
            stream = response.extensions["network_stream"]
            return await exchange.connection.splice(partial(stream.read, _PIECE), stream.write)
        length = response.headers.get("content-length", "")
        pairs = [(name, value) for name, value in pairs if name.lower() not in HOP_HEADERS]
        exchange.start(response.status_code, pairs, int(length) if length.isdigit() else None)
        async for data in response.aiter_raw():
            exchange.write(data)
            await exchange.connection.drained()
        exchange.finish()
    except (httpx.HTTPError, OSError):
        exchange.abort()
    finally:
        await upstream.release(response)


async def tunnel(upstream: Upstream, exchange: Exchange) -> None:
    """Serves a CONNECT without reading what goes through it."""
    try:
        reader, writer = await upstream.dial(exchange.host, exchange.port)
    except Unreachable as error:
        return exchange.refuse(502, str(error))

    async def write(data: bytes) -> None:
        writer.write(data)
        await writer.drain()

    with contextlib.closing(writer):
        exchange.connection.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await exchange.connection.splice(partial(reader.read, _PIECE), write)
