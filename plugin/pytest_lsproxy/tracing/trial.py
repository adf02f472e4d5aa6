"""One repetition of a traced test, and all that it logs."""

import os
import time
import traceback
import uuid
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, cast

from lsproxy.errors import LsproxyError
from lsproxy.records import Feedback, Span, Verdict
from pytest_lsproxy.tracing import values

# The root of the evaluator's trace that this task or thread is in.
EVALUATOR: ContextVar[str | None] = ContextVar("evaluator", default=None)

_FEEDBACK_FIELDS = ("score", "value", "comment", "correction")
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))
_running: "Trial | None" = None


def now(clock: Callable[[], float] = time.perf_counter) -> float:
    """A clock that the engine shares, held where a test that freezes time does not find it."""
    return clock()


def current() -> "Trial | None":
    """One for the whole process, so that the test's threads find it."""
    return _running


def set_current(trial: "Trial | None") -> None:
    global _running
    _running = trial


def describe(error: BaseException) -> str:
    """The error, then the frames that led to it, without their variables."""
    frames = (
        f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}\n'
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(_OWN_FOLDER)
    )
    return "".join((*traceback.format_exception_only(error), *frames)).rstrip()


class Trial:
    """`inputs`, `reference_outputs` and `outputs` are the user's own objects.

    `logged` holds them as JSON data, each copied when it was logged.
    """

    def __init__(
        self,
        name: str,
        inputs: Callable[[], dict[str, Any]] = dict,
        reference_outputs: dict[str, Any] | None = None,
    ):
        self.id, self.name = str(uuid.uuid4()), name
        self.started = self.ended = now()
        self.outcome: Verdict = "passed"
        self.error: str | None = None
        self.reference_outputs = reference_outputs
        self.outputs: dict[str, Any] | None = None
        self.logged: dict[str, Any] = {}
        self.spans: dict[str, Span] = {}
        self.evaluator_of: dict[str, str] = {}  # by span id, for spans in an evaluator's trace
        self.clients: dict[str, list[Any]] = {}  # the LangSmith clients that a span names
        # When the app was keeping its data out of traces: [from, until], by what was doing so.
        self.veiled: dict[object, list[float]] = {}
        self._feedback: dict[object, Feedback] = {}
        self._usual_inputs = inputs
        self._inputs: dict[str, Any] | None = None

    @property
    def inputs(self) -> dict[str, Any]:
        return self._usual_inputs() if self._inputs is None else self._inputs

    @property
    def feedback(self) -> list[Feedback]:
        return list(self._feedback.values())

    def log_inputs(self, inputs: Mapping[str, Any]) -> None:
        self._inputs = self._log("inputs", self._inputs, inputs)

    def log_outputs(self, outputs: Mapping[str, Any]) -> None:
        self.outputs = self._log("outputs", self.outputs, outputs)

    def log_reference_outputs(self, outputs: Mapping[str, Any]) -> None:
        self.reference_outputs = self._log("reference_outputs", self.reference_outputs, outputs)

    def log_feedback(self, fields: Mapping[str, Any], source: str = "", target: str = "") -> None:
        """`source` is the span that produced it, and `target` the one that it judges."""
        rest = {name: value for name, value in values.plain(fields).items() if value is not None}
        key, score = rest.pop("key", None), rest.get("score")
        if not isinstance(key, str) or not key.strip():
            raise LsproxyError('Feedback needs a key, as in log_feedback(key="quality", score=1).')
        if score is not None and not isinstance(score, int | float):
            raise LsproxyError(
                f"The score of {key!r} must be a number or a bool, not {score!r:.80}. "
                "Log anything else as its value."
            )
        feedback = cast(Feedback, {"key": key})
        feedback.update(cast(Any, {f: rest.pop(f) for f in _FEEDBACK_FIELDS if f in rest}))
        for name in ("source_info", "extra", "metadata"):
            if isinstance(rest.get(name), dict):
                rest |= rest.pop(name)
        if rest:
            feedback["metadata"] = rest
        if target in self.spans and target not in self.evaluator_of:
            feedback["span_id"] = target
        if evaluator := EVALUATOR.get() or self.evaluator_of.get(source):
            feedback["evaluator_id"] = evaluator
        # Some judges log their own verdict, and then whoever ran them logs it again.
        identity = (evaluator, key, score, str(feedback.get("value"))) if evaluator else object()
        self._feedback[identity] = self._feedback.get(identity, feedback) | feedback

    def add_span(self, span: Span, *, evaluator: bool = False) -> None:
        """Hangs a span whose parent is unknown under the test, or under the running evaluator."""
        running, parent = EVALUATOR.get(), span["parent_id"] or ""
        if known := self.spans.get(span["id"]):  # so that no span becomes its own ancestor
            parent = known["parent_id"] or ""
        elif running in self.spans and self.evaluator_of.get(parent) != running:
            parent = running or ""
        elif parent not in self.spans:
            parent = "" if evaluator else self.id
        span["parent_id"] = parent or None
        if not parent or parent in self.evaluator_of:
            self.evaluator_of[span["id"]] = self.evaluator_of.get(parent, span["id"])
        self.spans[span["id"]] = span

    def _log(self, what: str, known: dict[str, Any] | None, more: Any) -> dict[str, Any]:
        if not isinstance(more, Mapping):
            more = {"input" if what == "inputs" else "output": more}
        self.logged[what] = self.logged.get(what, {}) | values.plain(more)
        return {**(known or {}), **more}
