"""A loopback server that plays a company proxy and every host behind it. It never forwards."""

import contextlib
import gzip
import json
import socket
import socketserver
import tempfile
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tests.standins.authority import Authority


@dataclass
class Request:
    method: str
    host: str  # with no port
    path: str
    query: str
    headers: dict[str, str]  # names in lower case
    body: bytes
    via: str  # "tunnel" (CONNECT), "proxy" (absolute form) or "direct"

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Reply:
    """`body` is bytes, text or JSON data. `pieces` makes a chunked answer instead: each is sent
    as it is produced, and a number among them is a pause in seconds."""

    body: Any = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    pieces: Iterable[bytes | str | float] | None = None
    delay: float = 0  # silence before the status line; a long one is a stall
    gzip: bool = False
    cut: bool = False  # hang up before the body's proper end
    close: bool = False  # end the body properly, then hang up at once


def event(data: Any, name: str | None = None) -> str:
    """One server-sent event."""
    text = data if isinstance(data, str) else json.dumps(data)
    return (f"event: {name}\n" if name else "") + f"data: {text}\n\n"


def stream(pieces: Iterable[bytes | str | float], **options: Any) -> Reply:
    return Reply(pieces=pieces, headers={"content-type": "text/event-stream"}, **options)


Handler = Callable[[Request], Reply | None]


class StandIn(socketserver.ThreadingTCPServer):
    """Use it as a context manager. With `refuse`, it is a proxy with no network behind it."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, refuse: bool = False):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.refuse = refuse
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.requests: list[Request] = []
        self.tunnels: list[str] = []  # the host:port of each CONNECT
        self.closing = threading.Event()
        self._scripts = []
        self._lock = threading.Lock()
        self._folder = tempfile.TemporaryDirectory(prefix="stand-in-")
        self.authority = Authority(Path(self._folder.name))
        self.ca_file = self.authority.file

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
        self._folder.cleanup()

    def on(self, pattern: str, answer: Reply | Handler, times: int | None = None) -> None:
        """Script the answer where `pattern`, a glob, matches host + path. The newest script is
        asked first, and a handler that returns None leaves the request to the next."""
        self._scripts.insert(0, {"pattern": pattern, "answer": answer, "times": times})

    def reset(self) -> None:
        self._scripts.clear()
        self.requests.clear()
        self.tunnels.clear()

    def default(self, request: Request) -> Reply:
        """The answer when no script gives one."""
        return Reply({"error": {"message": f"nothing at {request.host}{request.path}"}}, 404)

    def answer(self, request: Request) -> Reply:
        self.requests.append(request)
        for script in list(self._scripts):
            with self._lock:
                matches = fnmatchcase(request.host + request.path, script["pattern"])
                if not matches or script["times"] == 0:
                    continue
                if script["times"]:
                    script["times"] -= 1
            answer = script["answer"]
            if reply := (answer(request) if callable(answer) else answer):
                return reply
        return self.default(request)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    tunnel = None

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):  # clients hang up whenever they like
            super().handle()

    def finish(self):
        super().finish()
        self.connection.close()

    def do_CONNECT(self):
        self.server.tunnels.append(self.path)
        if self.server.refuse:
            return self._send(Reply("offline", 502, close=True))
        self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        self.tunnel = urlsplit(f"//{self.path}").hostname
        self.rfile.close()
        context = self.server.authority.context(self.tunnel)
        self.request = context.wrap_socket(self.connection, server_side=True)
        self.setup()
        self.close_connection = False

    def _serve(self):
        url = urlsplit(self.path)
        request = Request(
            self.command,
            self.tunnel or url.hostname or urlsplit(f"//{self.headers['host']}").hostname,
            url.path,
            url.query,
            {name.lower(): value for name, value in self.headers.items()},
            self._read_body(),
            "tunnel" if self.tunnel else "proxy" if url.scheme else "direct",
        )
        if self.server.refuse:
            self.server.requests.append(request)
            return self._send(Reply("offline", 502, close=True))
        self._send(self.server.answer(request))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = _serve

    def _read_body(self):
        if self.headers.get("transfer-encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline() or b"0", 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _send(self, reply):
        self.server.closing.wait(reply.delay)
        body, kind = reply.body, "text/plain; charset=utf-8"
        if not isinstance(body, bytes | str):
            body, kind = json.dumps(body), "application/json"
        body = _bytes(body)
        headers = {"content-type": kind} | {k.lower(): v for k, v in reply.headers.items()}
        if reply.gzip:
            headers["content-encoding"] = "gzip"
            body = gzip.compress(body + b"".join(map(_bytes, reply.pieces or ())))
        chunked = reply.pieces is not None and not reply.gzip
        headers |= {"transfer-encoding": "chunked"} if chunked else {"content-length": len(body)}
        self.send_response(reply.status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if chunked:
            self._send_pieces(reply)
        elif self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if reply.cut else body)
        if reply.cut or reply.close:
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_WR)

    def _send_pieces(self, reply):
        for piece in reply.pieces:
            if isinstance(piece, int | float):
                self.server.closing.wait(piece)
            elif data := _bytes(piece):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if not reply.cut:
            self.wfile.write(b"0\r\n\r\n")


def _bytes(piece):
    return piece.encode() if isinstance(piece, str) else piece
