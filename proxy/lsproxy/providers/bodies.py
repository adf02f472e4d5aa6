"""Bytes on the wire to a `Body`, and back."""

import base64
import hashlib
import json
import re
from typing import Any

from lsproxy.errors import LsproxyError
from lsproxy.providers import events, frames
from lsproxy.providers.http import Body

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 200

_SSE = "text/event-stream"
_FRAMES = "application/vnd.amazon.eventstream"
_LINES = ("application/x-ndjson", "application/stream+json", "application/jsonl")
_LOOKS_LIKE_JSON = re.compile(r"\s*[\[{]")

compact = json.JSONEncoder(separators=(",", ":")).encode


def media_type(headers: dict[str, str]) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def is_stream(headers: dict[str, str]) -> bool:
    return media_type(headers) in (_SSE, _FRAMES, *_LINES)


def read_request(data: bytes, headers: dict[str, str]) -> Body:
    if not data:
        return Body()
    if media_type(headers) == "multipart/form-data":
        return Body("parts", _parts(data, headers["content-type"]))
    try:
        return _json_or_text(data.decode())
    except UnicodeDecodeError:
        return Body("digest", _digest(data))


def read_response(data: bytes, headers: dict[str, str]) -> Body:
    if not data:
        return Body()
    media = media_type(headers)
    try:
        if media == _FRAMES:
            return Body("frames", frames.split(data))
        text = data.decode()
    except ValueError:
        return Body("base64", base64.b64encode(data).decode())
    if media == _SSE or media in _LINES:
        return Body("events", events.split(text, sse=media == _SSE))
    # A download keeps its exact bytes, even if they happen to be JSON.
    if (media and not media.endswith("json")) or "content-disposition" in headers:
        return Body("text", text)
    return _json_or_text(text)


def pieces(body: Body) -> list[bytes]:
    """The bytes of a body: one piece for each event of a stream."""
    match body.kind:
        case "empty":
            return []
        case "json":
            return [compact(body.value).encode()]
        case "text":
            return [body.value.encode()]
        case "base64":
            return [base64.b64decode(body.value)]
        case "events":
            return [event.encode() for event in body.value]
        case "frames":
            return [frames.encode(frame) for frame in body.value]
    raise ValueError(f"a body held as '{body.kind}' cannot be sent")


def _json_or_text(text: str) -> Body:
    if not _LOOKS_LIKE_JSON.match(text):
        return Body("text", text)
    try:
        # The standard parser, since orjson rounds integers past 64 bits and refuses NaN.
        value = json.loads(text)
        too_deep = text.count("{") + text.count("[") > MAX_DEPTH and _deeper_than_limit(value)
    except RecursionError:
        too_deep = True
    except ValueError:
        return Body("text", text)
    if too_deep:
        raise LsproxyError(f"The JSON is nested past the limit of {MAX_DEPTH} levels. Flatten it.")
    return Body("json", value)


def _deeper_than_limit(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for node in level
            for child in (node.values() if type(node) is dict else node)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def _digest(data: bytes) -> dict[str, Any]:
    return {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data)}


def _parts(data: bytes, content_type: str) -> list[dict[str, Any]]:
    from python_multipart.multipart import MultipartParser, parse_options_header

    found: list[tuple[bytearray, bytearray]] = []
    ended: list[bool] = []

    def head(chunk: bytes, start: int, end: int) -> None:
        found[-1][0].extend(chunk[start:end])

    def value(chunk: bytes, start: int, end: int) -> None:
        found[-1][0].extend(b":" + chunk[start:end])

    try:
        MultipartParser(
            parse_options_header(content_type)[1][b"boundary"],
            {
                "on_part_begin": lambda: found.append((bytearray(), bytearray())),
                "on_header_field": head,
                "on_header_value": value,
                "on_header_end": lambda: found[-1][0].extend(b"\n"),
                "on_part_data": lambda chunk, start, end: found[-1][1].extend(chunk[start:end]),
                "on_end": lambda: ended.append(True),
            },
        ).write(data)
    except (KeyError, ValueError):
        ended.clear()
    if not ended:
        raise LsproxyError("The multipart body is malformed or has no boundary. Check the client.")

    parts = []
    for lines, content in found:
        pairs = (line.partition(":") for line in lines.decode("latin-1").split("\n"))
        headers = {name.lower(): text for name, _, text in pairs}
        options = parse_options_header(headers.get("content-disposition"))[1]
        part: dict[str, Any] = {
            name: options[name.encode()].decode(errors="backslashreplace")
            for name in ("name", "filename")
            if name.encode() in options
        }
        if "content-type" in headers:
            part["type"] = headers["content-type"]
        try:
            part["text"] = content.decode()
        except UnicodeDecodeError:
            part["digest"] = _digest(bytes(content))
        parts.append(part)
    return parts
