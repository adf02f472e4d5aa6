"""A request and its response as data: decompressed, parsed and ready to store."""

from dataclasses import dataclass, field
from typing import Any, Literal

Kind = Literal["empty", "json", "text", "base64", "digest", "parts", "events", "frames"]


@dataclass(frozen=True, slots=True)
class Body:
    """A body in the form that a cassette holds it.

    empty   None
    json    the parsed value
    text    a str
    base64  a str: a binary response
    digest  {"sha256", "size"}: a binary request, which is only ever compared
    parts   a multipart request: [{"name", "filename"?, "type"?, "text" or "digest"}]
    events  a text stream (SSE or JSON lines): one str per event, with its line endings
    frames  an AWS event stream: [{"headers", "json" or "chunk" or "base64"}]
    """

    kind: Kind = "empty"
    value: Any = None


@dataclass(frozen=True, slots=True)
class Request:
    """`host` has a port only if it is unusual; a loopback server goes by its name instead."""

    method: str
    host: str
    path: str
    query: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    body: Body = field(default_factory=Body)
    scheme: str = "https"

    def __str__(self) -> str:
        return f"{self.method} {self.host}{self.path}"


@dataclass(frozen=True, slots=True)
class Response:
    """Header names are lower-case, here and in a request."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: Body = field(default_factory=Body)
