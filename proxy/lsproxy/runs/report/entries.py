"""What the page holds for one result: a row for the list, details, and text to search.

The user's values travel as JSON text and are never parsed by the page, which would round large
integers and refuse NaN.
"""

import json
import zlib
from typing import Any, NamedTuple

from lsproxy.providers.conversation import Message
from lsproxy.providers.fields import count, mapping
from lsproxy.records import Feedback, Result, Span
from lsproxy.runs.log import finite
from lsproxy.runs.report import transcript

_PREVIEW = 160
_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


class Entry(NamedTuple):
    row: dict[str, Any]
    details: dict[str, Any]
    text: str


def entry(result: Result) -> Entry:
    spans = [_span(span) for span in result.get("spans", ())]
    evaluators = [_span(span) for span in result.get("evaluator_spans", ())]
    feedback = [_feedback(each) for each in result.get("feedback", ())]
    details: dict[str, Any] = {
        "id": result["id"],
        "started": result["started"],
        "error": result.get("error"),
        "inputs": _fields(result.get("inputs")),
        "outputs": _fields(result.get("outputs")),
        "reference": _fields(result.get("reference_outputs")),
        "metadata": _about(result),
        "feedback": feedback,
        "spans": spans,
        "evaluators": evaluators,
    }
    # A test that logs no outputs is summed up by the last thing that a model said in it.
    answered = [span for span in spans if span["replies"]]
    last = max(answered, key=lambda span: span["ended"])["replies"][0] if answered else None
    said = (last["text"] or _json(last["calls"])) if last else ""
    every = sorted(
        reply["text"] or _json(reply["calls"]) for s in answered for reply in s["replies"]
    )
    row = {
        "suite": result["suite"],
        "node": result["node_id"],
        "repetition": result.get("repetition", 0),
        "outcome": result["outcome"],
        "seconds": result["ended"] - result["started"],
        "input": _preview(details["inputs"]),
        "output": _preview(details["outputs"]) or said[:_PREVIEW],
        "problem": (result.get("error") or "")[:_PREVIEW].partition("\n")[0],
        "digest": zlib.crc32(_sorted_json(result.get("outputs") or every).encode()),
        "scores": [
            [each["key"], each["score"], each["value"][:_PREVIEW]]
            for each in feedback
            if each["key"] != "pass"
        ],
        "calls": _calls(spans, evaluator=False) + _calls(evaluators, evaluator=True),
    }
    return Entry(row, details, _searchable(row, details))


def _span(span: Span) -> dict[str, Any]:
    llm = mapping(span.get("llm"))
    talks = bool(llm) or span["kind"] == "llm"
    return {
        "id": span["id"],
        "parent": span["parent_id"],
        "name": span["name"],
        "kind": span["kind"],
        "started": span["started"],
        "ended": span["ended"],
        "error": span.get("error"),
        "inputs": _fields(span.get("inputs")),
        "outputs": _fields(span.get("outputs")),
        "metadata": _about(span),
        "llm": llm | {"cost": finite(llm.get("cost"))} if llm else None,
        "prompt": [_message(each) for each in transcript.prompt(span)] if talks else [],
        "replies": [_message(each) for each in transcript.replies(span)] if talks else [],
    }


def _calls(spans: list[dict[str, Any]], evaluator: bool) -> list[list[Any]]:
    """[source, cost, tokens, evaluator] for each LLM call, once though two wrappers traced it."""
    proxied = {span[name] for span in spans if span["llm"] for name in ("id", "parent")}
    traced = {span["id"] for span in spans if span["kind"] == "llm"}
    calls: list[list[Any]] = []
    for span in spans:
        if llm := span["llm"]:
            tokens = count(llm, "input_tokens") + count(llm, "output_tokens")
            source = "replayed" if llm.get("replayed") else "live"
            calls.append([source, llm["cost"], tokens, evaluator])
        elif span["kind"] == "llm" and span["id"] not in proxied and span["parent"] not in traced:
            calls.append(["unseen", None, 0, evaluator])
    return calls


def _message(message: Message) -> dict[str, Any]:
    return {
        "role": message.role,
        "text": message.text,
        "reasoning": message.reasoning,
        "calls": [[call.name, call.arguments] for call in message.tool_calls],
    }


def _feedback(feedback: Feedback) -> dict[str, Any]:
    score = finite(feedback.get("score"))
    value = feedback.get("value")
    if value is None and score is None:
        value = feedback.get("score")
    return {
        "key": _text(feedback["key"]),
        "score": score,
        "value": _text(value),
        "comment": _text(feedback.get("comment")),
        "correction": _text(feedback.get("correction")),
    }


def _about(record: Result | Span) -> list[list[Any]]:
    files = record.get("attachments", {})
    extras = {
        "tags": record.get("tags"),
        "split": record.get("split"),
        "attachments": {name: file["mime_type"] for name, file in files.items()},
    }
    return _fields(record.get("metadata")) + _fields({k: v for k, v in extras.items() if v})


def _fields(values: Any) -> list[list[Any]]:
    """[name, text, whether the text is JSON] for each value."""
    named = values if values is None or type(values) is dict else {"value": values}
    return [
        [name, value, False] if type(value) is str else [name, _json(value), True]
        for name, value in (named or {}).items()
    ]


def _text(value: Any) -> str:
    return "" if value is None else value if type(value) is str else _json(value)


def _preview(fields: list[list[Any]]) -> str:
    if len(fields) == 1:
        return str(fields[0][1][:_PREVIEW])
    return " · ".join(f"{name}: {text[:_PREVIEW]}" for name, text, _ in fields)[:_PREVIEW]


def _searchable(row: dict[str, Any], details: dict[str, Any]) -> str:
    """Each text once: a conversation repeats its opening in every turn."""
    texts = [row["suite"], row["node"], details["error"]]
    fields = details["inputs"] + details["outputs"] + details["reference"] + details["metadata"]
    for each in details["feedback"]:
        texts += (each["key"], each["value"], each["comment"])
    for span in details["spans"] + details["evaluators"]:
        texts += (span["name"], span["error"], span["llm"] and span["llm"].get("model"))
        fields += [] if span["prompt"] else span["inputs"]
        fields += [] if span["replies"] else span["outputs"]
        for message in span["prompt"] + span["replies"]:
            texts += (message["text"], message["reasoning"], *map(" ".join, message["calls"]))
    texts += [text for _, text, _ in fields]
    return "\n".join(dict.fromkeys(filter(None, texts)))
