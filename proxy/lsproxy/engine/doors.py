"""A worker's port. It has two doors, a proxy and a base URL, which lead to the same place."""

import re
import ssl
import traceback
from collections.abc import Callable
from dataclasses import replace

from lsproxy.cassettes.key import key_of
from lsproxy.engine import recorder, relay, routes, sign_in
from lsproxy.engine.authority import Authority
from lsproxy.engine.calls import Call
from lsproxy.engine.exchange import Exchange
from lsproxy.engine.routes import Server
from lsproxy.engine.scopes import OpenScope
from lsproxy.engine.tasks import spawn
from lsproxy.engine.upstream import Unreachable
from lsproxy.engine.worker import Worker
from lsproxy.errors import LsproxyError
from lsproxy.providers import bodies, codings, state
from lsproxy.providers.http import Request
from lsproxy.services import PLACEHOLDER, address, is_loopback, matching

_MOST_SEEN, _LARGEST_SEEN = 256, 2**15
_AUTHORITY = r"(?:[^/?@]*@)?(\[[\da-fA-F:.]+\]|[\w.-]+)(?::(\d{1,5}))?"
_CONNECT = re.compile(_AUTHORITY, re.ASCII)
_ABSOLUTE = re.compile(rf"(?i)(https?)://{_AUTHORITY}([/?].*)?", re.ASCII)
_BASE_URL = re.compile(rf"/{_AUTHORITY}([/?].*)?", re.ASCII)
# By a word in the CONNECT's user agent. We do not read HTTP/2.
_NEED_HTTP2 = {"grpc": "A gRPC call", "node-http2": "An HTTP/2 call"}


class Doors:
    """`worker` gives the worker once it has heard all that its process has said, or else None
    and calls back when it has."""

    def __init__(
        self,
        port: int,
        authority: Authority,
        worker: Callable[[Callable[[], None]], Worker | None],
    ):
        self.port, self._authority, self._worker = port, authority, worker

    def serve(self, exchange: Exchange) -> None:
        """Fails closed: whatever goes wrong, nothing is sent upstream."""
        worker = None
        try:
            if worker := self._worker(lambda: self.serve(exchange)):
                self._serve(worker, exchange)
        except Exception as error:
            known = isinstance(error, LsproxyError)
            message = str(error) if known else f"A fault in lsproxy.\n{traceback.format_exc()}"
            exchange.refuse(400, worker.problem(message) if worker else message)

    def certificate(self, host: str) -> ssl.SSLContext:
        return self._authority.context(host)

    def distrusted(self, host: str, port: int) -> None:
        if worker := self._worker(lambda: self.distrusted(host, port)):
            worker.run.note(
                f"A client of {host} refused lsproxy's certificate. Let it use the environment's "
                "trust (SSL_CERT_DIR, or the bundle in REQUESTS_CA_BUNDLE), or list the host in "
                "`ignore_hosts`."
            )

    def too_large(self, exchange: Exchange) -> None:
        message = f"{codings.TOO_LARGE} Send less, or list the host in `ignore_hosts`."
        if worker := self._worker(lambda: None):
            worker.problem(message)
        exchange.refuse(413, message, [("connection", "close")])

    def _serve(self, worker: Worker, exchange: Exchange) -> None:
        if exchange.method == "CONNECT":
            return self._connect(worker, exchange)
        if not self._aim(exchange):
            return None
        host, path, scope = exchange.host, exchange.path, worker.scope_of(exchange)
        server = worker.routes.server(host, exchange.port)
        if server.kind == "other" and matching(scope.scope.get("hosts", ()), host, exchange.port):
            server = Server("recorded", server.name)
        if server.kind == "unread" or scope.playback.mode == "off":
            return _pass_on(worker, exchange)
        if routes.is_telemetry(host, path):
            return exchange.respond(204, ())
        if (step := sign_in.step_of(exchange)) and not _from_a_page(exchange):
            spawn(sign_in.serve(worker, exchange, step))
            return None
        if routes.is_lookup(exchange.method, host, path):
            scope = worker.lookups
        elif server.kind == "other" and (host, path) not in worker.followed:
            if not _is_llm_call(exchange, server):
                return _pass_on_other(worker, exchange, server)
        elif exchange.upgrade:
            return _unrecordable(worker, exchange, "A WebSocket")
        if _from_a_page(exchange):
            return exchange.refuse(403, "A web page may not use this proxy.")
        return recorder.answer(worker, scope, exchange, _call(worker, scope, exchange, server))

    def _connect(self, worker: Worker, exchange: Exchange) -> None:
        match = _CONNECT.fullmatch(exchange.target)
        if not match or exchange.connection.tunnel or "origin" in exchange.headers:
            return exchange.refuse(400, "CONNECT takes a host and a port, once.")
        _point(exchange, "https", match[1], match[2], "")
        server = worker.routes.server(exchange.host, exchange.port)
        if server.kind == "unread" and not self._is_ours(exchange):
            return _pass_on(worker, exchange)
        agent = exchange.headers.get("user-agent", "").lower()
        if what := next((what for word, what in _NEED_HTTP2.items() if word in agent), None):
            if server.kind == "recorded":
                return _unrecordable(worker, exchange, what)
            return _pass_on_other(worker, exchange, server)
        self._authority.context(exchange.host)  # now, while a failure can still be explained
        return exchange.connection.read_tunnel(exchange.host, exchange.port)

    def _aim(self, exchange: Exchange) -> bool:
        """Works out where a request is going, or refuses it."""
        connection = exchange.connection
        if connection.tunnel:
            exchange.scheme = "https" if connection.tls else "http"
            exchange.host, exchange.port = connection.tunnel
        elif match := _ABSOLUTE.fullmatch(exchange.target):
            _point(exchange, match[1].lower(), match[2], match[3], match[4] or "")
        if exchange.host and not self._is_ours(exchange):
            return True
        # A page can send here too, even under a name of its own that it has pointed at loopback.
        if _from_a_page(exchange) or not is_loopback(_host_header(exchange)):
            exchange.refuse(403, "A web page may not use this proxy.")
            return False
        match = _BASE_URL.fullmatch(exchange.target)
        if not match or not ("." in match[1] or match[2]):
            example = f"http://127.0.0.1:{self.port}/api.openai.com/v1"
            exchange.refuse(400, f"A base URL starts with the provider's host, as in {example}")
            return False
        scheme = "http" if is_loopback(match[1].strip("[]")) else "https"
        _point(exchange, scheme, match[1], match[2], match[3] or "")
        exchange.pairs = [pair for pair in exchange.pairs if pair[0].lower() != "host"]
        return not self._is_ours(exchange) or self._aim(exchange)

    def _is_ours(self, exchange: Exchange) -> bool:
        return exchange.port == self.port and is_loopback(exchange.host)


def _point(exchange: Exchange, scheme: str, host: str, port: str | None, target: str) -> None:
    exchange.scheme, exchange.host = scheme, host.strip("[]").rstrip(".").lower()
    exchange.port = int(port) if port else 443 if scheme == "https" else 80
    exchange.target = target if target.startswith("/") else f"/{target}"


def _host_header(exchange: Exchange) -> str:
    return address(exchange.headers.get("host", ""), 0)[0]


def _from_a_page(exchange: Exchange) -> bool:
    return "origin" in exchange.headers or "sec-fetch-site" in exchange.headers


def _read(exchange: Exchange, server: Server) -> Request:
    headers, data = exchange.headers, exchange.body
    if "content-encoding" in headers:
        data = codings.decoded(data, headers["content-encoding"])
    path, _, query = exchange.target.partition("?")
    body = bodies.read_request(data, headers)
    return Request(exchange.method, server.name, path, query, headers, body, exchange.scheme)


def _call(worker: Worker, scope: OpenScope, exchange: Exchange, server: Server) -> Call:
    """The same bytes again, as in sampling or polling, are not redacted and hashed again."""
    redactor, sent = worker.redactor, (exchange.method, exchange.target, exchange.body)
    same = (redactor.version, exchange.scheme, server.name, *sent, *exchange.pairs)
    if not (known := scope.seen.get(same)):
        request = redactor.request(_read(exchange, server))
        if scope is worker.lookups:
            # A client with the file in its cache sends only a HEAD, and a fresh clone needs more.
            request = replace(request, method="GET")
        known = request, key_of(request, scope.playback.rules)
        if len(scope.seen) >= _MOST_SEEN:
            scope.seen.clear()
        if len(exchange.body) <= _LARGEST_SEEN:
            scope.seen[same] = known
    return Call(*known)


def _is_llm_call(exchange: Exchange, server: Server) -> bool:
    return state.has_model_path(exchange.path) and state.is_llm_shaped(_read(exchange, server))


def _unrecordable(worker: Worker, exchange: Exchange, what: str) -> None:
    if worker.scope.playback.mode == "replay":
        raise LsproxyError(
            f"{what} to {exchange.host} cannot be recorded or replayed, and the mode is replay, so "
            "nothing was sent. Use the provider's HTTP API, or skip this test there."
        )
    worker.run.note(f"{what} to {exchange.host} went live: it cannot be recorded.")
    _pass_on(worker, exchange)


def _pass_on_other(worker: Worker, exchange: Exchange, server: Server) -> None:
    if worker.scope.scope.get("block_network", worker.settings.block_network):
        raise LsproxyError(
            f"{exchange.method} {server.name}{exchange.path} was refused, as `block_network` is "
            "on. List the host in `hosts` to record it, or in `ignore_hosts` to let it through."
        )
    worker.run.other_hosts[worker.redactor.text(server.name)] += 1
    _pass_on(worker, exchange)


def _pass_on(worker: Worker, exchange: Exchange) -> None:
    in_body = not is_loopback(exchange.host) and PLACEHOLDER.encode() in exchange.body
    if in_body or PLACEHOLDER in exchange.target:
        raise LsproxyError(f"A call to {exchange.host} has a placeholder for a key. Set the key.")

    async def send() -> None:
        try:
            await relay.relay(worker.upstream, exchange)
        except Unreachable as error:
            # Not a 502, which an app could take for the server's own answer.
            if not is_loopback(exchange.host):
                worker.run.note(worker.redactor.text(str(error)))
            exchange.abort()

    spawn(relay.tunnel(worker.upstream, exchange) if exchange.method == "CONNECT" else send())
