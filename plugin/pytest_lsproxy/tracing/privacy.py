"""LangSmith's hide settings and anonymizers, applied to all of a result before it is logged."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lsproxy.records import DATASET
from pytest_lsproxy.tracing import sdk, values
from pytest_lsproxy.tracing.options import variable

Rule = Callable[[Any], Any] | bool | None

_YES = ("true", "1", "yes", "on")  # the SDK takes only the first, but the intent is plain


@dataclass(frozen=True)
class Privacy:
    hide_inputs: Rule = None
    hide_outputs: Rule = None
    hide_metadata: Rule = None
    anonymizer: Callable[[Any], Any] | None = None
    process: Callable[[Any], Any] | None = None

    @classmethod
    def of(cls, client: Any) -> "Privacy":
        """The variables hold even for a client that was made before they were set."""
        rules = sdk.hiding(client) if client is not None else {}
        for name in ("hide_inputs", "hide_outputs", "hide_metadata"):
            rules[name] = rules.get(name) or variable(name.upper()).strip().lower() in _YES
        return cls(**rules)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def cover_result(self, result: dict[str, Any]) -> None:
        # It keeps the uploader from writing over an example that was read from a dataset.
        dataset = (result.get("metadata") or {}).get(DATASET)
        self.cover_span(result)
        if dataset:
            result["metadata"][DATASET] = dataset
        if reference := result.get("reference_outputs"):
            covered = {"id": result["id"], "name": result["name"], "outputs": reference}
            self.cover_span(covered)
            result["reference_outputs"] = covered["outputs"]
        if self.hide_inputs or self.anonymizer or self.process:
            result["node_id"] = _without_parameters(result["node_id"])
        for feedback in result["feedback"]:
            if True in (self.hide_inputs, self.hide_outputs):
                # A comment quotes what it judges.
                feedback.pop("comment", None)
                feedback.pop("correction", None)
            for name in ("comment", "value", "correction", "metadata"):
                self._anonymize(feedback, name)

    def cover_span(self, span: dict[str, Any]) -> None:
        rules = {
            "inputs": self.hide_inputs,
            "outputs": self.hide_outputs,
            "metadata": self.hide_metadata,
        }
        for name, rule in rules.items():
            for step in (rule, self.anonymizer):
                if step and span.get(name):
                    span[name] = {} if step is True else _tried(step, span[name])
        if True in (self.hide_inputs, self.hide_outputs):
            span.pop("attachments", None)
            span.pop("events", None)
            if span.get("error"):
                span["error"] = _type_of(span["error"])
        self._anonymize(span, "error")
        self._anonymize(span, "events")
        if self.process:
            _process(self.process, span)

    def _anonymize(self, record: dict[str, Any], name: str) -> None:
        if self.anonymizer and record.get(name):
            value = record.pop(name)
            record |= _tried(self.anonymizer, {name: value})


def cover(result: dict[str, Any], whole: Privacy, by_span: dict[str, list[Privacy]]) -> None:
    """A span follows the test's rules, and those of every client at or above it, once each."""
    spans = {span["id"]: span for span in (*result["spans"], *result["evaluator_spans"])}
    for span in spans.values():
        rules, holder = [whole], span
        while holder:
            for each in by_span.get(holder["id"], ()):
                rules += [] if each in rules else [each]
            holder = spans.get(holder["parent_id"])
        for each in rules:
            each.cover_span(span)
    for span in result["evaluator_spans"] if whole.hide_outputs is True else ():
        span["inputs"] = {}  # They are the test's outputs.
    whole.cover_result(result)


def _process(process: Callable[[Any], Any], span: dict[str, Any]) -> None:
    """`process` takes and returns a list of runs, in the SDK's shape."""
    extra = {"metadata": span.get("metadata") or {}}
    run = span | {"run_type": span.get("kind", "chain"), "extra": extra}
    run = _tried(lambda run: process([run])[0], run)
    run["metadata"] = (run.get("extra") or {}).get("metadata")
    span |= {k: run.get(k) or {} for k in ("inputs", "outputs", "metadata") if k in span}
    if span.get("events"):
        span["events"] = run.get("events") or []
    if span.get("error"):
        span["error"] = str(run.get("error") or _type_of(span["error"]))


def _type_of(error: str) -> str:
    """Without its message: an assertion's quotes the values."""
    return error.split(maxsplit=1)[0].partition("(")[0].rstrip(":")


def _tried(rule: Callable[[Any], Any], value: dict[str, Any]) -> dict[str, Any]:
    """A rule that was written for another shape of data hides everything."""
    try:
        covered = values.plain(rule(value))
    except Exception:
        return {}
    return covered if isinstance(covered, dict) else {}


def _without_parameters(node_id: str) -> str:
    """A case's id is made of its inputs."""
    path, _, test = node_id.partition("::")
    name, bracket, case = test.partition("[")
    digest = hashlib.sha256(ascii(case).encode()).hexdigest()[:12]
    return f"{path}::{name}[{digest}]" if bracket else node_id
