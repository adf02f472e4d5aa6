"""Gives each LLM call exactly one span: the one that a wrapper made, or else one from the wire."""

import uuid
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, NamedTuple, cast

from lsproxy.engine.calls import Call
from lsproxy.providers import formats
from lsproxy.providers.conversation import Conversation, Message
from lsproxy.providers.fields import strings
from lsproxy.records import LlmCall, Result, Span

Periods = Sequence[tuple[float, float]]

_LLM_KINDS = ("llm", "embedding")
_MOST_COMPARED = 100  # spans for one call, so that time stays linear
_SAMPLE = 200  # characters of a prompt or an answer that are looked for in a span


class _Heard(NamedTuple):
    call: Call
    said: Conversation
    open: list[Span]  # when the call began

    @property
    def answered(self) -> bool:
        return self.call.answer is not None and self.call.status < 400


def add_calls(result: Result, calls: Sequence[Call], veiled: Periods = ()) -> None:
    """Calls that are neither chat nor embeddings get no span. In the `veiled` periods the app was
    keeping its data out of traces, so a span from the wire gets no content."""
    if calls:
        _Trace(result, veiled).add(sorted(calls, key=lambda call: call.started))


def refused(call: Call) -> bool:
    """Which fails its test. A call that a retry replaced is also left as a "miss"."""
    return call.source == "miss" and call.status == 400


class _Trace:
    def __init__(self, result: Result, veiled: Periods):
        self._result, self._veiled = result, veiled
        self._spans = {s["id"]: s for s in (*result["spans"], *result["evaluator_spans"])}
        self._judging = {span["id"] for span in result["evaluator_spans"]}
        self._texts: dict[tuple[str, str], list[str]] = {}

    def add(self, calls: Sequence[Call]) -> None:
        """A call's wrapper is told by the answer's id, else by its time, else by its prompt."""
        wrappers = self._leaves([s for s in self._spans.values() if s["kind"] in _LLM_KINDS])
        by_id = defaultdict(list)
        for span in wrappers:
            for id in set(_ids(span.get("outputs"))):
                by_id[id].append(span)
        # The attempt that was answered has the first claim on a span that holds retries.
        rest = sorted(self._listen(calls), key=lambda heard: not heard.answered)
        rest = [h for h in rest if not self._claim(h, by_id.get(h.said.response_id, ()))]
        rest = [h for h in rest if not self._claim(h, self._wrappers_open(h))]
        unused = sorted((s for s in wrappers if "llm" not in s), key=lambda s: s["started"])
        for heard in sorted(rest, key=lambda heard: heard.call.started):
            if not self._claim(heard, self._wrappers_late(heard, unused)):
                self._build(heard)

    def _listen(self, calls: Sequence[Call]) -> Iterator[_Heard]:
        starts = sorted(self._spans.values(), key=lambda span: -span["started"])
        ends = sorted(self._spans.values(), key=lambda span: -span["ended"])
        open: dict[str, Span] = {}
        for call in calls:
            if said := formats.read(call.request, call.answer.response if call.answer else None):
                while starts and starts[-1]["started"] <= call.started:
                    open[starts[-1]["id"]] = starts[-1]
                    starts.pop()
                while ends and ends[-1]["ended"] < call.started:
                    open.pop(ends.pop()["id"], None)
                few = len(open) <= _MOST_COMPARED
                yield _Heard(call, said, list(open.values()) if few else self._quoting(said, open))

    def _quoting(self, said: Conversation, open: dict[str, Span]) -> list[Span]:
        """Of too many spans to compare, those that hold the whole answer or the whole prompt."""
        for message in (*said.replies[:1], *said.prompt[-1:]):
            holders = self._by_text.get(message.text, ()) if message.text else ()
            if found := [span for span in holders[:_MOST_COMPARED] if span["id"] in open]:
                return found
        latest = next(reversed(open.values()))
        return [latest] if latest["id"] in self._judging else []

    @cached_property
    def _by_text(self) -> dict[str, list[Span]]:
        found = defaultdict(list)
        for span in self._spans.values():
            for text in {*self._strings(span, "inputs"), *self._strings(span, "outputs")}:
                found[text].append(span)
        return found

    def _wrappers_open(self, heard: _Heard) -> list[Span]:
        wrappers = self._leaves([span for span in heard.open if span["kind"] in _LLM_KINDS])
        return self._likeliest(heard, [span for span in wrappers if "llm" not in span])

    def _wrappers_late(self, heard: _Heard, unused: list[Span]) -> list[Span]:
        """Anthropic's stream wrapper begins its span only once the call is under way."""
        if not heard.answered or not heard.said.prompt:
            return []
        first = bisect_left(unused, heard.call.started, key=lambda span: span["started"])
        later = unused[first : first + _MOST_COMPARED]
        return [s for s in later if heard.said.prompt[-1].text in self._strings(s, "inputs")]

    def _claim(self, heard: _Heard, candidates: Sequence[Span]) -> bool:
        free = [span for span in candidates if "llm" not in span]
        if not free:
            return False
        span = next((s for s in free if any(s is each for each in heard.open)), free[0])
        span["llm"] = _facts(heard)
        for above in self._ancestors(span):
            # One wrapper round another: both would count the same tokens.
            if above["kind"] in _LLM_KINDS and "llm" not in above:
                above["kind"] = "chain"
                (above.get("outputs") or {}).pop("usage_metadata", None)
                above.get("metadata", {}).pop("usage_metadata", None)
        return True

    def _build(self, heard: _Heard) -> None:
        holders = [s for s in heard.open if s["kind"] not in _LLM_KINDS or not heard.answered]
        parent = self._common(self._likeliest(heard, self._leaves(holders)))
        span = wire_span(heard.call, heard.said, parent["id"] if parent else self._result["id"])
        span["llm"] = _facts(heard)
        if any(start <= heard.call.started <= end for start, end in self._veiled):
            span["inputs"], span["outputs"] = {}, None
            span["error"] = span["error"] and "The call failed."
        judging = parent is not None and parent["id"] in self._judging
        self._result["evaluator_spans" if judging else "spans"].append(span)

    def _likeliest(self, heard: _Heard, spans: list[Span]) -> list[Span]:
        """Of spans that ran side by side, those that hold the call's answer or its prompt."""
        if len(spans) < 2:
            return spans
        answer = heard.said.replies[0].text[:_SAMPLE] if heard.said.replies else ""
        prompt = heard.said.prompt[-1].text if heard.said.prompt else ""

        def likeness(span: Span) -> tuple[bool, int]:
            outputs = self._strings(span, "outputs") if answer else ()
            shared = (len(text) for text in self._strings(span, "inputs") if text in prompt)
            return any(answer in text for text in outputs), max(shared, default=0)

        scores = [likeness(span) for span in spans]
        best = max(scores)
        return [span for span, score in zip(spans, scores, strict=True) if score == best]

    def _common(self, spans: list[Span]) -> Span | None:
        """The innermost span that certainly holds a call made in one of `spans`."""
        if not spans:
            return None
        lines = [[span, *self._ancestors(span)] for span in spans]
        shared = set.intersection(*({each["id"] for each in line} for line in lines))
        found = next((span for span in lines[0] if span["id"] in shared), None)
        # A judge shares no span with the app, which it has interrupted, or with other judges.
        return spans[-1] if found is None and spans[-1]["id"] in self._judging else found

    def _leaves(self, spans: list[Span]) -> list[Span]:
        outer = {above["id"] for span in spans for above in self._ancestors(span)}
        return [span for span in spans if span["id"] not in outer]

    def _ancestors(self, span: Span) -> Iterator[Span]:
        while parent := self._spans.get(span["parent_id"] or ""):
            yield (span := parent)

    def _strings(self, span: Span, field: str) -> list[str]:
        if (span["id"], field) not in self._texts:
            self._texts[span["id"], field] = list(strings(span.get(field)))
        return self._texts[span["id"], field]


def wire_span(call: Call, said: Conversation, parent_id: str) -> Span:
    """In OpenAI's shape, whatever the provider, as LangSmith shows that as a chat."""
    inputs: dict[str, Any] = {"model": said.model, **said.parameters}
    outputs: dict[str, Any] | None = None
    if said.kind == "embeddings":
        inputs["input"] = [message.text for message in said.prompt]
    else:
        inputs["messages"] = [_message(message) for message in said.prompt]
        if said.tools:
            inputs["tools"] = list(said.tools)
        if said.replies:
            choices = [
                {"index": index, "message": _message(reply), "finish_reason": said.finish_reason}
                for index, reply in enumerate(said.replies)
            ]
            outputs = {"id": said.response_id, "choices": choices}
    return {
        "id": str(uuid.uuid4()),
        "parent_id": parent_id,
        "name": said.model or said.kind,
        "kind": "llm" if said.kind == "chat" else "embedding",
        "started": call.started,
        "ended": max(call.started, call.ended),
        "inputs": inputs,
        "outputs": outputs,
        "error": _error(call, said),
        "metadata": {"lsproxy_request": str(call.request)},
    }


def _message(message: Message) -> dict[str, Any]:
    tool_calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in message.tool_calls
    ]
    extras = {
        "tool_calls": tool_calls,
        "tool_call_id": message.tool_call_id,
        "reasoning_content": message.reasoning,
    }
    return {"role": message.role, "content": message.text} | {k: v for k, v in extras.items() if v}


def _error(call: Call, said: Conversation) -> str | None:
    if call.source == "fault":
        return f"A fault that the test asked for: {call.status or 'no answer'}."
    if refused(call):
        return "lsproxy refused this call. The test's failure says why."
    if call.status >= 400 or said.error:
        return f"{call.status}: {said.error}".removesuffix(": ")
    return None if call.answer and said.finished else "The answer did not arrive whole."


def _facts(heard: _Heard) -> LlmCall:
    call, said = heard.call, heard.said
    spend = call.answer.usage if call.answer else None
    facts = {
        "provider": said.provider,
        "model": said.model,
        **(asdict(said.usage) if said.usage else {}),
        "cost": spend["cost"] if spend else None,
        "replayed": call.replayed,
        "key": call.key,
    }
    return cast(LlmCall, facts)


def _ids(value: Any) -> Iterator[str]:
    for name, item in value.items() if type(value) is dict else ():
        if type(item) is str and item and name in ("id", "response_id"):
            yield item
        elif type(item) in (dict, list):
            yield from _ids(item)
    for item in value if type(value) is list else ():
        yield from _ids(item)
