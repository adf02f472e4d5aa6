"""Text streams, server-sent events or JSON lines, cut into events that keep every byte."""

import json
import re
from typing import Any

from lsproxy.providers.http import Body

_BLANK_LINE = re.compile(r"(?:\r\n|\n|\r(?!\n)){2}")
_LINE_END = re.compile(r"\n")
_DATA = re.compile(r"(?:^\ufeff?|(?<=[\r\n]))data: ?([^\r\n]*)(\r\n|\n|\r|$)")


def split(text: str, *, sse: bool) -> list[str]:
    ends = [match.end() for match in (_BLANK_LINE if sse else _LINE_END).finditer(text)]
    events = [text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
    return events if events[-1] else events[:-1]


def data(event: str) -> Any:
    """The JSON that an event carries; None for a comment, `[DONE]` or other text."""
    try:
        return json.loads(text(event))
    except (ValueError, RecursionError):
        return None


def text(event: str) -> str:
    """What an event carries: its `data:` lines, or all of a JSON line."""
    if event.startswith("data: ") and event.find("\n") == len(event) - 2:
        return event[6:-2]
    return "\n".join(line for line, _ in _DATA.findall(event)) or event


def with_text(event: str, carried: str) -> str:
    """The same event, carrying something else."""
    first = _DATA.search(event)
    if first is None:
        return carried + event[len(event.rstrip("\r\n")) :]
    lines = ((first[2] or "\n") + "data: ").join(carried.split("\n"))
    return event[: first.start(1)] + lines + first[2] + _DATA.sub("", event[first.end() :])


def payloads(body: Body) -> list[Any]:
    """The JSON values of a stream, in order. An AWS frame reads as {its event type: its JSON}."""
    if body.kind == "events":
        return [value for value in map(data, body.value) if value is not None]
    if body.kind == "frames":
        return [_frame_payload(frame) for frame in body.value if "base64" not in frame]
    return []


def _frame_payload(frame: dict[str, Any]) -> Any:
    if "chunk" in frame:
        return frame["chunk"]
    headers = frame["headers"]
    return {headers.get(":event-type") or headers.get(":exception-type", "error"): frame["json"]}
