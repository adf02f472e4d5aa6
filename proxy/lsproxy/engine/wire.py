"""A client's connection: HTTP/1.1, in the clear or in TLS after a CONNECT."""

import asyncio
import ssl
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Protocol, cast

import httptools

from lsproxy.engine.exchange import Exchange, by_name
from lsproxy.engine.tls import Tls
from lsproxy.providers.bodies import MAX_BYTES

_MAX_HEAD = 2**20
_TLS_HANDSHAKE = 0x16


class Listener(Protocol):
    def serve(self, exchange: Exchange) -> None: ...
    def certificate(self, host: str) -> ssl.SSLContext: ...
    def distrusted(self, host: str, port: int) -> None: ...
    def too_large(self, exchange: Exchange) -> None: ...


class _Unreadable(Exception):
    """Stops the parser at a request that has been refused."""


class Connection(asyncio.Protocol):
    def __init__(self, listener: Listener):
        self.tunnel: tuple[str, int] | None = None  # where the client's CONNECT pointed
        self.tunnel_headers: dict[str, str] = {}
        self.tls: Tls | None = None
        self._listener = listener
        self._parser: httptools.HttpRequestParser | None = httptools.HttpRequestParser(self)
        self._first_byte = False  # of a tunnel, which tells TLS from plain HTTP
        self._waiting: deque[Exchange] = deque()  # the first is being served
        self._serving = self._dispatching = self._closed = False
        self._unparsed = bytearray()  # what follows a CONNECT or an upgrade
        self._arrived, self._writable = asyncio.Event(), asyncio.Event()
        self._writable.set()
        self._head_size = 0
        self.on_message_begin()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed = True
        self._parser = None
        self._arrived.set()
        self._writable.set()
        while self._waiting:
            exchange = self._waiting.popleft()
            exchange.gone = True
            if exchange.on_gone:
                exchange.on_gone()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def data_received(self, data: bytes) -> None:
        if self._first_byte and self.tunnel:
            self._first_byte = False
            if data[0] == _TLS_HANDSHAKE:
                self.tls = Tls(self._listener.certificate(self.tunnel[0]))
        if self.tls and self.tunnel:
            try:
                data = self.tls.decrypt(data)
            except ssl.SSLError:
                if not self.tls.established:
                    self._listener.distrusted(*self.tunnel)
                return self.close()
            if handshake := self.tls.pending():
                self._transport.write(handshake)
        if data:
            self._parse(data)

    def send(self, data: bytes) -> None:
        if not self._closed and not self._transport.is_closing():
            self._transport.write(self.tls.encrypt(data) if self.tls else data)

    async def drained(self) -> None:
        await self._writable.wait()

    def close(self) -> None:
        """What has been sent still arrives."""
        self._closed = True
        self._transport.close()

    def finished(self, exchange: Exchange) -> None:
        self._waiting.popleft()
        self._serving = False
        if exchange.keep_alive and not exchange.upgrade:
            return self._dispatch()
        if self.tls and not self._closed:
            self._transport.write(self.tls.goodbye())
        self.close()

    def read_tunnel(self, host: str, port: int) -> None:
        """Accepts the CONNECT being served, and takes what comes through it as requests."""
        self.send(b"HTTP/1.1 200 Connection established\r\nlsproxy-reads: 1\r\n\r\n")
        self.tunnel_headers = self._waiting.popleft().headers
        self.tunnel, self._first_byte, self._serving = (host, port), True, False
        self._parser = httptools.HttpRequestParser(self)
        early, self._unparsed = bytes(self._unparsed), bytearray()
        if early:
            self.data_received(early)

    async def splice(
        self, read: Callable[[], Awaitable[bytes]], write: Callable[[bytes], Awaitable[None]]
    ) -> None:
        """Carries bytes both ways, unread, until either side ends."""

        async def upward() -> None:
            while self._unparsed or not self._closed:
                data, self._unparsed = bytes(self._unparsed), bytearray()
                self._arrived.clear()
                if data:
                    if not self._closed:
                        self._transport.resume_reading()
                    await write(data)
                else:
                    await self._arrived.wait()

        async def downward() -> None:
            while data := await read():
                self.send(data)
                await self.drained()

        pumps = [asyncio.create_task(upward()), asyncio.create_task(downward())]
        try:
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pump in pumps:
                pump.cancel()
            await asyncio.gather(*pumps, return_exceptions=True)
            self.close()

    # httptools calls the next five.

    def on_message_begin(self) -> None:
        self._next = Exchange(self)
        self._chunks: list[bytes] = []
        self._size = 0
        self._in_head = True

    def on_url(self, url: bytes) -> None:
        self._next.target += url.decode("latin-1")

    def on_header(self, name: bytes, value: bytes) -> None:
        self._next.pairs.append((name.decode("latin-1"), value.decode("latin-1").rstrip(" \t")))

    def on_headers_complete(self) -> None:
        assert self._parser
        exchange = self._next
        exchange.headers = headers = by_name(exchange.pairs)
        self._in_head, self._head_size = False, 0
        exchange.method = self._parser.get_method().decode()
        exchange.takes_chunks = self._parser.get_http_version() == "1.1"
        exchange.keep_alive = exchange.takes_chunks and self._parser.should_keep_alive()
        exchange.upgrade = self._parser.should_upgrade()
        self._check_size(int(headers.get("content-length", 0)))
        if "expect" in headers:
            self.send(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, body: bytes) -> None:
        self._size += len(body)
        self._check_size(self._size)
        self._chunks.append(body)

    def on_message_complete(self) -> None:
        self._next.body, self._chunks = b"".join(self._chunks), []
        self._waiting.append(self._next)

    def _check_size(self, size: int) -> None:
        if size > MAX_BYTES:
            raise _Unreadable

    def _parse(self, data: bytes) -> None:
        if self._parser is None:
            return self._hold(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError as error:
            if isinstance(error.__context__, _Unreadable):
                return self._listener.too_large(self._give_up())
            return self._give_up().refuse(400, f"This is not an HTTP/1.1 request: {error}.")
        if self._in_head:
            self._head_size += len(data)
            if self._head_size > _MAX_HEAD:
                return self._give_up().refuse(431, "The headers are over the limit of 1 MiB.")
        self._dispatch()

    def _upgrade(self, rest: bytes) -> None:
        exchange = self._waiting[-1]
        if exchange.headers.get("upgrade", "").lower() != "h2c":
            self._parser = None
            return self._hold(rest)
        # An offer of HTTP/2, which we decline. The parser skipped the body, so it reads again.
        self._waiting.pop()
        offer = ("upgrade", "connection", "http2-settings", "expect")
        lines = [f"{exchange.method} {exchange.target} HTTP/1.1"]
        lines += [f"{name}: {value}" for name, value in exchange.pairs if name.lower() not in offer]
        self._parser = httptools.HttpRequestParser(self)
        self._parse("\r\n".join([*lines, "", ""]).encode("latin-1") + rest)

    def _hold(self, data: bytes) -> None:
        if self._waiting and self._waiting[-1].upgrade:
            self._unparsed += data
            self._arrived.set()
            if len(self._unparsed) > _MAX_HEAD:
                self._transport.pause_reading()

    def _give_up(self) -> Exchange:
        """The exchange through which to refuse. The rest of the input is read and dropped, as a
        client that is still sending would otherwise see a reset in place of the refusal."""
        exchange, self._parser, self._chunks = self._next, None, []
        if self._serving:
            exchange.gone = True
            self.close()
            return exchange
        exchange.keep_alive, exchange.upgrade = True, False
        self._waiting = deque([exchange])
        asyncio.get_running_loop().call_later(5, self.close)
        return exchange

    def _dispatch(self) -> None:
        if self._dispatching:
            return
        self._dispatching = True
        while self._waiting and not self._serving and not self._closed:
            self._serving = True
            self._listener.serve(self._waiting[0])
        self._dispatching = False
