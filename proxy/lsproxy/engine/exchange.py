"""One request from a client, and the ways to answer it."""

import json
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lsproxy.engine.wire import Connection

Headers = Iterable[tuple[str, str]]

# These describe one connection, so a proxy writes its own.
HOP_HEADERS = frozenset(
    {"connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer"}
    | {"transfer-encoding", "upgrade", "expect", "content-length", "lsproxy-test"}
)
_STATUS_LINES = {s.value: f"HTTP/1.1 {s.value} {s.phrase}\r\n" for s in HTTPStatus}


def by_name(pairs: Headers) -> dict[str, str]:
    """Names in lower case, and a repeated header's values joined by newlines."""
    headers: dict[str, str] = {}
    for name, value in pairs:
        name = name.lower()
        headers[name] = f"{headers[name]}\n{value}" if name in headers else value
    return headers


class Exchange:
    """`headers` holds `pairs`, `by_name`."""

    def __init__(self, connection: "Connection"):
        self.connection = connection
        self.method = self.target = self.scheme = self.host = ""
        self.port = 0
        self.pairs: list[tuple[str, str]] = []
        self.headers: dict[str, str] = {}
        self.body = b""
        self.keep_alive = self.takes_chunks = True
        self.upgrade = False
        self.answered = False  # the client has been sent a status line
        self.gone = False
        self.on_gone: Callable[[], object] | None = None
        self._chunked = False

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    def respond(self, status: int, headers: Headers, body: bytes = b"") -> None:
        """The whole answer, in one write."""
        head = self._head(status, headers, len(body))
        self._send(head + body if self._has_body(status) else head)
        self.finish()

    def refuse(self, status: int, message: str, headers: Headers = ()) -> None:
        """An error of our own, in a shape whose message every SDK shows."""
        message = f"lsproxy: {message}"
        body = {"error": {"type": "lsproxy", "message": message}, "message": message}
        ours = {"content-type": "application/json", **dict(headers)}
        self.respond(status, ours.items(), json.dumps(body).encode())

    def start(self, status: int, headers: Headers, length: int | None = None) -> None:
        self._send(self._head(status, headers, length))

    def write(self, data: bytes) -> None:
        if data:
            self._send(b"%x\r\n%b\r\n" % (len(data), data) if self._chunked else data)

    def finish(self) -> None:
        if self._chunked:
            self._send(b"0\r\n\r\n")
        self.on_gone = None
        if not self.gone:
            self.connection.finished(self)

    def abort(self) -> None:
        """Breaks the connection, so that the client cannot take what it has for the whole."""
        self.on_gone = None
        if not self.gone:
            self.connection.close()

    def _send(self, data: bytes) -> None:
        if not self.gone:
            self.connection.send(data)

    def _has_body(self, status: int) -> bool:
        return self.method != "HEAD" and status >= 200 and status not in (204, 304)

    def _head(self, status: int, headers: Headers, length: int | None) -> bytes:
        self.answered = not self.gone
        lines = [_STATUS_LINES.get(status) or f"HTTP/1.1 {status} \r\n"]
        lines += [f"{name}: {value}\r\n" for name, value in headers]
        if length is not None and status not in (204, 304):
            lines.append(f"content-length: {length}\r\n")
        elif self._has_body(status) and self.takes_chunks:
            self._chunked = True
            lines.append("transfer-encoding: chunked\r\n")
        if not self.keep_alive:
            lines.append("connection: close\r\n")
        lines.append("\r\n")
        return "".join(lines).encode("latin-1", "replace")
