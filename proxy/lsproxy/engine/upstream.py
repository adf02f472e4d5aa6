"""The way out: straight to a host, or through the user's own proxy, always verifying TLS."""

import asyncio
import base64
import ssl
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Protocol
from urllib.parse import unquote, urlsplit

from lsproxy.engine import roots
from lsproxy.errors import LsproxyError
from lsproxy.routing.environment import PROXY_VARIABLES
from lsproxy.services import is_loopback, plain_name

if TYPE_CHECKING:
    import httpx

_MOST_IDLE = 256


class Unreachable(LsproxyError):
    """No answer began to arrive."""


class Aimed(Protocol):
    """A request that knows where it is going."""

    method: str
    scheme: str
    host: str
    port: int
    target: str
    body: bytes


class Upstream:
    """Nothing here has a time limit: the client's own timeout is the only one."""

    def __init__(self, environ: Mapping[str, str], trusted: list[str]):
        self._proxies = {
            name.removesuffix("_proxy"): value
            for name in PROXY_VARIABLES
            if (value := environ.get(name, environ.get(name.upper())))
        }
        self._trusted = trusted
        self._context: asyncio.Future[ssl.SSLContext] | None = None
        # One connection each: httpx's own pool slows down as the square of its size.
        self._idle: dict[tuple[str, str, int], list[httpx.AsyncHTTPTransport]] = {}

    async def send(self, exchange: Aimed, headers: Iterable[tuple[str, str]]) -> "httpx.Response":
        """The caller hands the response to `release`."""
        context = await self._tls()
        import httpx

        scheme, host, port = origin = exchange.scheme, exchange.host, exchange.port
        try:
            if self._idle.get(origin):
                transport = self._idle[origin].pop()
            else:
                url = self._proxy_for(scheme, host, port)
                secure = url and url.startswith("https:")
                proxy = httpx.Proxy(url, ssl_context=context if secure else None) if url else None
                transport = httpx.AsyncHTTPTransport(verify=context, proxy=proxy)
            request = httpx.Request(
                exchange.method,
                httpx.URL(scheme=scheme, host=host, port=port, raw_path=_escaped(exchange.target)),
                headers=[(k.encode("latin-1"), v.encode("latin-1")) for k, v in headers],
                content=exchange.body or None,
            )
            response = await transport.handle_async_request(request)
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, ImportError) as error:
            raise _unreachable(host, port, error) from None
        response.request = request
        response.extensions["lsproxy"] = origin, transport
        return response

    async def release(self, response: "httpx.Response") -> None:
        await response.aclose()
        origin, transport = response.extensions["lsproxy"]
        if len(idle := self._idle.setdefault(origin, [])) < _MOST_IDLE:
            idle.append(transport)
        else:
            await transport.aclose()

    async def close(self) -> None:
        idle, self._idle = self._idle, {}
        for transports in idle.values():
            for transport in transports:
                await transport.aclose()

    async def dial(self, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """A bare connection, for a tunnel."""
        try:
            if not (url := self._proxy_for("https", host, port)):
                return await asyncio.open_connection(host, port)
            return await self._dial_through(url, f"[{host}]" if ":" in host else host, port)
        except (OSError, ValueError, EOFError, asyncio.LimitOverrunError) as error:
            raise _unreachable(host, port, error) from None

    async def _dial_through(
        self, url: str, host: str, port: int
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        proxy = urlsplit(url)
        if proxy.scheme not in ("http", "https"):
            raise ValueError(f"lsproxy cannot tunnel through a {proxy.scheme} proxy")
        context = await self._tls() if proxy.scheme == "https" else None
        proxy_port = proxy.port or (443 if context else 80)
        reader, writer = await asyncio.open_connection(proxy.hostname, proxy_port, ssl=context)
        lines = [f"CONNECT {host}:{port} HTTP/1.1", f"Host: {host}:{port}"]
        if proxy.username:
            login = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
            lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login).decode()}")
        writer.write("\r\n".join([*lines, "", ""]).encode())
        status = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").splitlines()[0]
        if not status.partition(" ")[2].startswith("2"):
            writer.close()
            raise ValueError(f"your proxy answered {status}")
        return reader, writer

    def _proxy_for(self, scheme: str, host: str, port: int) -> str | None:
        import urllib.request

        # With no variable set, macOS and Windows have a system setting.
        proxies = self._proxies or urllib.request.getproxies()
        bypass = urllib.request.proxy_bypass_environment  # type: ignore[attr-defined]
        if is_loopback(host) or bypass(f"{host}:{port}", proxies):
            return None
        url = proxies.get(scheme) or proxies.get("all")
        return url if not url or "://" in url else f"http://{url}"

    async def _tls(self) -> ssl.SSLContext:
        self._context = self._context or asyncio.ensure_future(asyncio.to_thread(self._load))
        return await asyncio.shield(self._context)

    def _load(self) -> ssl.SSLContext:
        import httpx

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=b"".join(roots.gather(self._trusted)))
        httpx.AsyncHTTPTransport(verify=context)  # for its imports, which would stall the loop
        return context


def header_pairs(response: "httpx.Response") -> list[tuple[str, str]]:
    """As they were sent: httpx's own view changes their case and joins repeats."""
    return [(k.decode("latin-1"), v.decode("latin-1")) for k, v in response.headers.raw]


def _escaped(target: str) -> bytes:
    return b"".join(bytes([c]) if c < 0x80 else b"%%%02X" % c for c in target.encode("latin-1"))


def _unreachable(host: str, port: int, error: Exception) -> Unreachable:
    cause = str(error) or type(error).__name__
    advice = "Check the network and your proxy settings."
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        advice = "If a private authority signs its certificate, name that in SSL_CERT_FILE."
    return Unreachable(f"{plain_name(host, port)} cannot be reached: {cause}. {advice}")
