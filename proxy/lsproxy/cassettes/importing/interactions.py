"""The many shapes in which recorders have written a request and its response."""

import base64
import contextlib
import json
import re
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import SplitResult, urlsplit

from lsproxy.errors import LsproxyError
from lsproxy.providers import bodies, codings
from lsproxy.providers.http import Request, Response
from lsproxy.services import plain_name

_HEADER_NAME = re.compile(r"[a-z0-9_-]+")
_HEADER_VALUE = re.compile(r"[\t\n\x20-\x7e\x80-\xff]*")
_BLANKED = re.compile(r"(?i)\W*(redacted|filtered|scrubbed|dummy|masked)\W*|([\w-]*-)?x{3,}|\*+")
_GZIP = b"\x1f\x8b"
_MEDIA_SIGNS = (
    (re.compile(rb"(data|event): ?|: "), "text/event-stream"),
    (re.compile(rb"(?s)\0.{11}.{0,200}:message-type"), "application/vnd.amazon.eventstream"),
    (re.compile(rb"\{.*\}\r?\n\{"), "application/x-ndjson"),
    (re.compile(rb"\s*[\[{]"), "application/json"),
)
# What reading a field of the wrong shape raises.
MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


@dataclass(frozen=True)
class Interaction:
    """One call as its recorder wrote it. Its methods raise `MALFORMED` or `LsproxyError`."""

    asked: Any
    answered: Any
    recorded_at: Any = None

    @property
    def url(self) -> SplitResult:
        return urlsplit(_text(self.asked["uri"]))

    @property
    def address(self) -> tuple[str, int]:
        url = self.url
        return (url.hostname or "").rstrip("."), url.port or (80 if url.scheme == "http" else 443)

    @property
    def was_parsed(self) -> bool:
        """Whether the request's JSON was saved as YAML, whose writers may sort its keys."""
        return "parsed_body" in self.asked or (
            isinstance(self.asked.get("body"), dict) and "type" not in self.asked["body"]
        )

    def request(self) -> Request:
        url, headers = self.url, headers_of(self.asked)
        data = _decoded(_data(self.asked), headers)
        media = bodies.media_type(headers)
        if media in ("", "multipart/form-data") and data.startswith(b"LS"):
            with contextlib.suppress(ValueError):
                data = base64.b64decode(data, validate=True)
        if not media and (boundary := re.match(rb"(?i)--([!-~]+)\r\ncontent-", data)):
            headers["content-type"] = f'multipart/form-data; boundary="{boundary[1].decode()}"'
        return Request(
            self.asked["method"].upper(),
            plain_name(*self.address),
            url.path or "/",
            url.query,
            headers,
            bodies.read_request(data, headers),
            "http" if url.scheme == "http" else "https",
        )

    def response(self) -> Response:
        headers = headers_of(self.answered)
        data = _decoded(_data(self.answered), headers)
        if "content-type" not in headers:
            media = next((media for sign, media in _MEDIA_SIGNS if sign.match(data)), None)
            headers |= {"content-type": media} if media else {}
        status = self.answered.get("status_code") or self.answered["status"]
        status = int(status["code"] if isinstance(status, dict) else status)
        if not 200 <= status < 600:
            raise LsproxyError(f"its status, {status}, is not that of an answer")
        return Response(status, headers, bodies.read_response(data, headers))

    def recorded(self) -> float | None:
        """When the call was made, if the file says."""
        with contextlib.suppress(ValueError, OverflowError):
            return datetime.fromisoformat(str(self.recorded_at)).timestamp()
        with contextlib.suppress(KeyError, ValueError, OverflowError):
            return parsedate_to_datetime(headers_of(self.answered)["date"]).timestamp()
        return None


def listed(document: Any) -> list[Interaction]:
    try:
        if "interactions" in document:
            return [
                Interaction(item["request"], item["response"], item.get("recorded_at"))
                for item in document["interactions"] or ()
            ]
        # LangChain's serializer.
        pairs = zip(document["requests"], document["responses"], strict=True)
        return [Interaction(*pair) for pair in pairs]
    except MALFORMED:
        raise LsproxyError("it does not list requests with their responses") from None


def headers_of(message: Any) -> dict[str, str]:
    """Lower-case, and without those that the recorder has blanked."""
    headers = {}
    for name, values in (message.get("headers") or {}).items():
        name = _text(name).lower()
        values = values if isinstance(values, list) else [values]
        value = ("\n" if name == "set-cookie" else ", ").join(map(_text, values))
        valid = _HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)
        if valid and not _BLANKED.fullmatch(value):
            headers[name] = value
    return headers


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _data(message: Any) -> bytes:
    if "parsed_body" in message:  # Pydantic AI's serializer
        return json.dumps(message["parsed_body"]).encode()
    if "body_type" in message:  # cassetter's TOML, which keeps JSON as text
        kind = message["body_type"].replace("json", "text")
        return _bytes({"type": kind, "content": message.get("body_content")})
    # vcrpy's httpx stub wrote `content` until version 6.
    return _bytes(message.get("body", message.get("content")))


def _bytes(body: Any) -> bytes:
    match body:
        case None | {"type": "none"}:
            return b""
        case bytes():
            return body
        case str():
            return body.encode()
        case list():
            return b"".join(map(_bytes, body))
        case {"string": content} | {"type": "text", "content": content}:
            return _bytes(content)
        case {"base64_string": content}:
            return base64.b64decode(content)
        case {"type": "binary", "content": str(content)}:
            return bytes.fromhex(content)
        case {"type": "binary", "content": bytes(content)}:
            return content
        # vcrpy's aiohttp stub keeps the `json=` argument as it was given.
        case {"type": "json", "content": content} | (dict() as content):
            return json.dumps(content).encode()
    raise LsproxyError("its body was saved as a Python object, not as data")


def _decoded(data: bytes, headers: dict[str, str]) -> bytes:
    """Recorders decompress a body and leave its header, or drop the header and leave the body."""
    coding = headers.pop("content-encoding", "")
    if "gzip" in coding and data.startswith(b"H4sI"):
        data = base64.b64decode(data)
    if not coding and data.startswith(_GZIP) and "zip" not in bodies.media_type(headers):
        coding = "gzip" if bodies.media_type(headers) != "application/octet-stream" else ""
    if not coding or not data:
        return data
    try:
        return codings.decoded(data, coding)
    except (LsproxyError, ValueError):
        if data.startswith(_GZIP) or (_is_text(headers) and not _is_utf8(data)):
            raise LsproxyError(f"its body cannot be decompressed as {coding}") from None
        return data


def _is_text(headers: dict[str, str]) -> bool:
    return re.search("json|text", bodies.media_type(headers)) is not None


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
