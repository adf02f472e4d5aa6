"""The langsmith SDK's `RunTree` as a span."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from lsproxy.errors import LsproxyError
from lsproxy.records import Span
from pytest_lsproxy.tracing import values
from pytest_lsproxy.tracing.trial import now


def as_span(run: Any, earliest: float) -> Span:
    span: Span = {
        "id": str(run.id),
        "parent_id": run.parent_run_id and str(run.parent_run_id),
        "name": run.name,
        "kind": run.run_type,
        "started": max(earliest, _moment(run.start_time)),
        "ended": 0,
    }
    fill(span, run)
    return span


def fill(span: Span, run: Any) -> None:
    """Inputs are read once, unless they were replaced: the app may change the objects it passed."""
    if "inputs" not in span or run.extra.get("inputs_is_truthy") is False:
        span["inputs"] = values.plain(run.inputs or {})
    span["name"], span["metadata"] = str(run.name), values.plain(run.extra.get("metadata") or {})
    if not run.end_time:
        return
    span["ended"] = max(span["started"], _moment(run.end_time))
    span["outputs"], span["error"] = values.plain(run.outputs or None), run.error and str(run.error)
    if run.tags:
        span["tags"] = values.plain(run.tags)
    if run.events:
        span["events"] = values.plain(_without_tokens(run.events))
    for name, given in (run.attachments or {}).items():
        if isinstance(given, tuple) and (
            isinstance(given[1], bytes) or run.dangerously_allow_filesystem
        ):
            with suppress(LsproxyError):
                span.setdefault("attachments", {})[name] = values.attachment(name, given)


def _without_tokens(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Only the first token's time is of use, and tokens would spell out what is redacted."""
    tokens = [event for event in events if event.get("name") == "new_token"]
    first = [{"name": "new_token", "time": event.get("time")} for event in tokens[:1]]
    return first + [event for event in events if event.get("name") != "new_token"]


def _moment(when: datetime) -> float:
    """By its age, which stays right when the test has frozen time."""
    age = datetime.now(UTC) - (when if when.tzinfo else when.replace(tzinfo=UTC))
    return now() - max(0, age.total_seconds())
