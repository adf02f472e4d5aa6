"""A provider's own words for what went wrong, from any of the shapes that errors take."""

import re
from typing import Any

from lsproxy.providers import events
from lsproxy.providers.fields import as_text, at, mapping, string
from lsproxy.providers.http import Body, Response

_LONGEST = 2000
_PLACES: tuple[tuple[str | int, ...], ...] = (
    ("error", "message"),
    ("error_description",),
    ("message",),
    ("Message",),
    ("error",),
    ("detail",),
    ("errors", 0, "message"),
)
_ERROR_EVENT = re.compile(r"(?:^|[\r\n])event: ?error[\r\n]")
# An object with one of these is a job or a batch result that reports an error: the call worked.
_RESOURCE_FIELDS = {"id", "name", "object", "custom_id"}


def error_message(response: Response) -> str:
    """The message of an error status, or of an error inside a 200; "" if there is none."""
    body = response.body
    found = _inside(body)
    if not found and response.status >= 400:
        value = body.value if body.kind in ("json", "text") else at(events.payloads(body), 0)
        found = _message(at(value, 0) or value) or f"HTTP {response.status}"
    return found[:_LONGEST]


def _inside(body: Body) -> str:
    if body.kind == "events":
        # Parsing only the few events that could be errors keeps a long stream cheap.
        suspects = (e for e in body.value if "error" in e or "ERROR" in e or ".failed" in e)
        return next(filter(None, map(_of_event, suspects)), "")
    if body.kind == "frames":
        return next(filter(None, map(_of_frame, body.value)), "")
    if body.kind == "json":
        # Gemini streams a JSON array, whose last item may be an error.
        last = mapping(body.value) or mapping(body.value, -1)
        if last.get("error") and not _RESOURCE_FIELDS & last.keys():
            return _message(last)
    return ""


def _of_event(event: str) -> str:
    value = events.data(event)
    if _ERROR_EVENT.search(event):
        return _message(events.text(event) if value is None else value) or "error"
    return _of_payload(value)


def _of_frame(frame: dict[str, Any]) -> str:
    headers = frame["headers"]
    if headers.get(":message-type") not in ("exception", "error"):
        return _of_payload(frame.get("chunk"))
    kind = headers.get(":exception-type") or headers.get(":error-code") or "error"
    return _message(frame.get("json")) or str(headers.get(":error-message") or kind)


def _of_payload(value: Any) -> str:
    if at(value, "custom_id") is not None:
        return ""
    if at(value, "error") or at(value, "type") == "error":
        # An event about one tool call that failed is part of a good answer.
        return "" if at(value, "item_id") else _message(value)
    if at(value, "type") == "response.failed":
        return string(value, "response", "error", "message") or "The response failed."
    if at(value, "finish_reason") == "ERROR":
        return "The generation ended with an error."
    return string(value, "delta", "error") or string(value, "choices", 0, "error", "message")


def _message(value: Any) -> str:
    found = next(filter(None, (string(value, *place) for place in _PLACES)), "")
    return (found or as_text(at(value, "error") or at(value, "detail") or value or None)).strip()
