"""One test's result as LangSmith's runs and feedback, in parts of a multipart form."""

import contextlib
import secrets
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from lsproxy.records import Feedback, LlmCall, Result, Span, pass_feedback
from lsproxy.runs.log import finite
from lsproxy.runs.values import as_files, as_object, derived_id, encode, valid_id

_BOUNDARY = secrets.token_hex(16)
CONTENT_TYPE = f"multipart/form-data; boundary={_BOUNDARY}"
_HEAD = (
    f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="%s"\r\n'
    "Content-Type: %s\r\nContent-Length: %d\r\n\r\n"
)
_KINDS = {"chain", "llm", "tool", "retriever", "embedding", "prompt", "parser"}
_LARGEST_SCORE = 99999.9999
_HOUR = 3600


class Target(NamedTuple):
    experiment_id: str
    experiment_name: str
    example_id: str | None
    second_copy: bool  # it is in another experiment already, under its own ids


class _Place(NamedTuple):
    id: str
    trace_id: str
    order: str
    start: datetime


def form(items: Iterable[bytes]) -> bytes:
    return b"".join([*items, f"--{_BOUNDARY}--\r\n".encode()])


def items(result: Result, target: Target) -> list[bytes]:
    """One for each run and each feedback. `pass` is last, so it shows that the rest arrived."""
    return _Trace(result, target).items()


def root_id(result: Result, target: Target) -> str:
    return _remote_id(result["id"], target)


def _remote_id(local: str, target: Target) -> str:
    return (not target.second_copy and valid_id(local)) or derived_id(target.experiment_id, local)


class _Trace:
    def __init__(self, result: Result, target: Target) -> None:
        self.result, self.target = result, target
        self.places: dict[str, _Place] = {}
        self.runs: list[bytes] = []
        # LangSmith refuses a start that is 24 hours from now. Moving by whole half days
        # gives a resumed upload the same times.
        age = time.time() - result["started"]
        self.shift = age // (12 * _HOUR) * 12 * _HOUR if abs(age) > 20 * _HOUR else 0

    def items(self) -> list[bytes]:
        result, target = self.result, self.target
        shared = {"experiment": target.experiment_name, "reference_example_id": target.example_id}
        where = {"session_id": target.experiment_id}
        root = self._add(self._root(), None, where, shared)
        self._add_all(result.get("spans", ()), root, where, shared)
        # Apart from the experiment, so that a judge's tokens are not counted as the app's.
        where, shared = {"session_name": "evaluators"}, shared | {"reference_run_id": root.id}
        self._add_all(result.get("evaluator_spans", ()), None, where, shared)

        feedback = list(result.get("feedback", ()))
        if not any(map(self._is_verdict, feedback)):
            feedback.append(pass_feedback(result["outcome"]))
        feedback.sort(key=self._is_verdict)
        return self.runs + [self._feedback(each, at, root) for at, each in enumerate(feedback)]

    def _is_verdict(self, feedback: Feedback) -> bool:
        whole = self.result["id"]
        return feedback["key"] == "pass" and feedback.get("span_id", whole) == whole

    def _root(self) -> Span:
        result = self.result
        given = result.get("metadata") or {}
        return Span(
            id=result["id"],
            parent_id=None,
            name=result["name"],
            kind="chain",
            started=result["started"],
            ended=result["ended"],
            inputs=result.get("inputs") or {},
            outputs=result.get("outputs"),
            error=result.get("error"),
            tags=result.get("tags") or [],
            attachments=result.get("attachments") or {},
            metadata={
                **given,
                **{f"ls_example_{name}": value for name, value in given.items()},
                "lsproxy_case": result["node_id"],
                "lsproxy_outcome": result["outcome"],
                "lsproxy_repetition": result.get("repetition", 0),
            },
        )

    def _add_all(
        self,
        spans: Sequence[Span],
        root: _Place | None,
        where: dict[str, str],
        shared: dict[str, Any],
    ) -> None:
        """Parents first. A span whose parent is missing goes under `root`."""
        ids = {span["id"] for span in spans}
        children = defaultdict(list)
        for span in spans:
            children[span["parent_id"]].append(span)
        for top in sorted(spans, key=lambda span: span["parent_id"] in ids):
            waiting = [(top, root)]
            while waiting:
                span, parent = waiting.pop()
                if span["id"] not in self.places:
                    place = self._add(span, parent, where, shared)
                    waiting += [(child, place) for child in children[span["id"]]]

    def _add(
        self, span: Span, parent: _Place | None, where: dict[str, str], shared: dict[str, Any]
    ) -> _Place:
        id = _remote_id(span["id"], self.target)
        start = self._moment(span["started"])
        if parent:
            start = max(start, parent.start)
        step = f"{start:%Y%m%dT%H%M%S%f}Z{id}"
        trace_id, order = (parent.trace_id, f"{parent.order}.{step}") if parent else (id, step)
        place = self.places[span["id"]] = _Place(id, trace_id, order, start)
        run = {
            "id": id,
            "trace_id": trace_id,
            "parent_run_id": parent and parent.id,
            "dotted_order": order,
            "name": str(span["name"]),
            "run_type": span["kind"] if span["kind"] in _KINDS else "chain",
            "start_time": start,
            "end_time": max(start, self._moment(span["ended"])),
            "tags": [str(tag) for tag in span.get("tags") or ()],
            **where,
        }
        if span["id"] == self.result["id"]:
            run["reference_example_id"] = self.target.example_id
        metadata = (span.get("metadata") or {}) | shared
        if self.shift:
            metadata["lsproxy_started"] = start - timedelta(seconds=self.shift)
        outputs = as_object(span.get("outputs"), "output")
        if call := span.get("llm"):
            metadata |= _call_metadata(call)
            if outputs and "usage_metadata" in outputs and "usage_metadata" in metadata:
                outputs = outputs | {"usage_metadata": metadata["usage_metadata"]}
        error = span.get("error")
        fields = {
            "inputs": as_object(span.get("inputs"), "input") or {},
            "outputs": outputs,
            "extra": {"metadata": metadata},
            "error": str(error) if error else None,
            "events": [self._event(event) for event in span.get("events") or ()] or None,
        }
        parts = [_part(f"post.{id}", encode(run))]
        parts += [_part(f"post.{id}.{k}", encode(v)) for k, v in fields.items() if v is not None]
        self.runs.append(b"".join(parts + _attachments(id, span)))
        return place

    def _moment(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(seconds, UTC) + timedelta(seconds=self.shift)

    def _event(self, event: dict[str, Any]) -> dict[str, Any]:
        if self.shift:
            with contextlib.suppress(KeyError, TypeError, ValueError):
                moved = datetime.fromisoformat(event["time"]) + timedelta(seconds=self.shift)
                return event | {"time": moved}
        return event

    def _feedback(self, feedback: Feedback, number: int, root: _Place) -> bytes:
        judged = self.places.get(feedback.get("span_id", ""), root)
        if judged.trace_id != root.id:
            judged = root
        source = dict(feedback.get("metadata") or {})
        if evaluator := self.places.get(feedback.get("evaluator_id", "")):
            source["__run"] = {"run_id": evaluator.id}
        given, value = feedback.get("score"), feedback.get("value")
        comment = feedback.get("comment")
        score = finite(given)
        if given is not None and (score is None or abs(score) > _LARGEST_SCORE):
            score, value = None, str(given) if value is None else {"score": given, "value": value}
        id = derived_id(root.id, "feedback", number)
        correction = feedback.get("correction")
        data = {
            "id": id,
            "run_id": judged.id,
            "trace_id": root.id,
            "session_id": self.target.experiment_id,
            "start_time": judged.start,
            "key": str(feedback["key"]),
            "score": score and round(score, 4),
            "value": encode(value).decode() if isinstance(value, list) else value,
            "comment": None if comment is None else str(comment),
            "correction": as_object(correction, "correction"),
            "feedback_source": {"type": "api", "metadata": source},
        }
        return _part(f"feedback.{id}", encode(data))


def _call_metadata(call: LlmCall) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        "ls_provider": call.get("provider"),
        "ls_model_name": call.get("model"),
        "lsproxy_replayed": call.get("replayed"),
        "lsproxy_key": call.get("key"),
    }
    read, written = call.get("input_tokens") or 0, call.get("output_tokens") or 0
    if read or written:
        cached = {
            "cache_read": call.get("cache_read_tokens"),
            "cache_creation": call.get("cache_write_tokens"),
        }
        metadata["usage_metadata"] = _known(
            input_tokens=read,
            output_tokens=written,
            total_tokens=read + written,
            input_token_details=_known(**cached),
            output_token_details=_known(reasoning=call.get("reasoning_tokens")),
            total_cost=call.get("cost"),
        )
    return _known(**metadata)


def _known(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, "", {})}


def _attachments(id: str, span: Span) -> list[bytes]:
    files = as_files(span.get("attachments") or {})
    return [_part(f"attachment.{id}.{name}", data, kind) for name, (kind, data) in files.items()]


def _part(name: str, data: bytes, kind: str = "application/json") -> bytes:
    return b"".join([(_HEAD % (name, kind, len(data))).encode(), data, b"\r\n"])
