"""A client of the control channel: see `lsproxy.protocol`."""

import json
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
        self._socket = socket.socket()
        try:
            self._socket.settimeout(None)  # whatever default the project has set
            self._socket.connect(("127.0.0.1", address["port"]))
        except OSError:
            self._socket.close()
            raise self._gone() from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self._socket.makefile("rb")

    def ask(self, op: str, /, **arguments: Any) -> Any:
        with self._lock:
            self._send({"op": op, **arguments})
            self._unread += 1
            while self._unread:
                try:
                    line = self._replies.readline()
                except OSError:
                    line = b""
                if not line.endswith(b"\n"):
                    raise self._gone()
                self._unread -= 1
        reply = json.loads(line)
        if "error" in reply:
            raise LsproxyError(reply["error"])
        return reply["ok"]

    def tell(self, op: str, /, **arguments: Any) -> None:
        """Does not wait. If the engine has gone, the next `ask` says so."""
        try:
            with self._lock:
                self._send({"op": op, "quiet": True, **arguments})
        except EngineGone:
            return

    def limit_waits(self, seconds: float | None) -> None:
        self._socket.settimeout(seconds)

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def after_fork(self) -> None:
        """The thread that held the lock may not exist here."""
        self._lock = threading.RLock()

    def _send(self, message: dict[str, Any]) -> None:
        try:
            self._socket.sendall(_encode(message).encode() + b"\n")
        except OSError:
            raise self._gone() from None

    def _gone(self) -> EngineGone:
        return EngineGone(
            "lsproxy's engine has stopped, so no call can be replayed or go live. Run again.\n"
            f"{self._last_words()}".strip()
        )
