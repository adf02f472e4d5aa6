"""A client of the control channel: see `lsproxy.protocol`."""

import contextlib
import json
import select
import socket
import threading
from collections.abc import Callable
from typing import Any, TypedDict

from lsproxy.errors import LsproxyError

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Address(TypedDict):
    """Whoever holds `token` commands the engine, and only the engine knows `proof`."""

    port: int
    token: str
    proof: str
    root: str


class EngineGone(LsproxyError):
    """The connection broke."""


class Link:
    """Thread-safe. `last_words` gives whatever a dead engine had to say."""

    def __init__(self, address: Address, last_words: Callable[[], str] = str):
        self.address, self._last_words = address, last_words
        self._lock = threading.RLock()
        self._unread = 0  # replies still to come, to requests that were interrupted
        self._received, self._lines, self._news = bytearray(), 0, False
        self._unsent = ""
        self._socket = socket.socket()
        try:
            self._socket.settimeout(None)  # whatever default the project has set
            self._socket.connect(("127.0.0.1", address["port"]))
        except OSError:
            self._socket.close()
            raise self._gone() from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def ask(self, op: str, /, **arguments: Any) -> Any:
        with self._lock:
            self._send({"op": op, **arguments})
            self._unread += 1
            while self._lines < self._unread:
                self._receive()
            reply = json.loads(self._received.split(b"\n")[-2])
            self._received, self._lines, self._unread = bytearray(), 0, 0
        if "error" in reply:
            raise LsproxyError(reply["error"])
        return reply["ok"]

    def tell(self, op: str, /, **arguments: Any) -> None:
        """Does not wait. If the engine has gone, the next `ask` says so."""
        with self._lock, contextlib.suppress(EngineGone):
            self._send({"op": op, "quiet": True, **arguments})

    def tell_later(self, op: str, /, **arguments: Any) -> None:
        """Goes with the next message: on a busy machine, waking the engine is most of the cost."""
        with self._lock:
            self._unsent += _encode({"op": op, "quiet": True, **arguments}) + "\n"

    def has_news(self) -> bool:
        """Whether the engine has had something to tell, or has gone, since this was last asked."""
        with self._lock:
            try:
                while select.select([self._socket], [], [], 0)[0]:
                    self._receive()
            except (EngineGone, ValueError):
                return True
            news, self._news = self._news, False
        return news

    def limit_waits(self, seconds: float | None) -> None:
        self._socket.settimeout(seconds)

    def close(self) -> None:
        self._socket.close()

    def after_fork(self) -> None:
        """The thread that held the lock may not exist here, and the parent sends what is due."""
        self._lock, self._unsent = threading.RLock(), ""

    def _send(self, message: dict[str, Any]) -> None:
        text, self._unsent = f"{self._unsent}{_encode(message)}\n", ""
        try:
            self._socket.sendall(text.encode())
        except OSError:
            raise self._gone() from None

    def _receive(self) -> None:
        try:
            data = self._socket.recv(1 << 16)
        except OSError:
            data = b""
        if not data:
            raise self._gone()
        self._news |= b"\0" in data
        self._lines += data.count(b"\n")
        self._received += data.replace(b"\0", b"")

    def _gone(self) -> EngineGone:
        return EngineGone(
            "lsproxy's engine has stopped, so no call can be replayed or go live. Run again.\n"
            f"{self._last_words()}".strip()
        )
