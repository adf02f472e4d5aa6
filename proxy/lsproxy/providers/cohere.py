"""Cohere's chat API, versions 1 and 2."""

from typing import Any

from lsproxy.providers import openai_chat
from lsproxy.providers.conversation import Usage
from lsproxy.providers.drafts import Draft, Reading
from lsproxy.providers.fields import as_text, at, count, items, mapping, string, without


def v1(asked: dict[str, Any], answers: list[Any]) -> Reading:
    said = ("message", "preamble", "chat_history", "tool_results")
    reading = Reading(
        tools=items(asked, "tools"), parameters=without(asked, "model", "tools", *said)
    )
    reading.say("system", string(asked, "preamble"))
    for entry in [*items(asked, "chat_history"), asked]:
        draft = Draft(string(entry, "role"))
        _add_v1(draft, entry, "message")
        reading.prompt += draft.messages()

    for answer in answers:
        kind = string(answer, "event_type")
        if kind == "text-generation":
            reading.replies[0].text.append(string(answer, "text"))
        elif kind in ("stream-end", ""):
            reading.ended = reading.ended or bool(kind)
            reading.stop(string(answer, "finish_reason"))
            whole = mapping(answer, "response") or mapping(answer)
            if "text" in whole:
                reading.replies[0] = Draft()
                _add_v1(reading.replies[0], whole, "text")
            reading.response_id = string(whole, "response_id")
            reading.usage = usage(at(whole, "meta"))
    return reading


def v2(asked: dict[str, Any], answers: list[Any]) -> Reading:
    """Messages are OpenAI's, with a plan before tool calls; events are Cohere's own."""
    reading = openai_chat.read(asked, [])
    for answer in answers:
        reading.response_id = reading.response_id or string(answer, "id")
        body = mapping(answer, "delta") or answer
        if message := mapping(body, "message"):
            draft = reading.replies[0]
            draft.reasoning.append(string(message, "tool_plan"))
            for part in items(message, "content"):
                draft.text.append(string(part, "text"))
                draft.reasoning.append(string(part, "thinking"))
            for place, call in enumerate(items(message, "tool_calls")):
                draft.call_piece(
                    count(answer, "index") + place,
                    string(call, "id"),
                    string(call, "function", "name"),
                    as_text(at(call, "function", "arguments")),
                )
        reading.stop(string(body, "finish_reason"))
        reading.ended = reading.ended or at(answer, "type") == "message-end"
        reading.usage = usage(at(body, "usage")) or reading.usage
    return reading


def usage(meta: Any) -> Usage | None:
    """Cohere does not bill the tokens of its own prompt template, so billed units come first."""
    used = mapping(meta, "billed_units") or mapping(meta, "tokens")
    return Usage(count(used, "input_tokens"), count(used, "output_tokens")) if used else None


def _add_v1(draft: Draft, entry: Any, text_field: str) -> None:
    draft.block(string(entry, text_field))
    for call in items(entry, "tool_calls"):
        draft.call("", string(call, "name"), at(call, "parameters"))
    for result in items(entry, "tool_results"):
        draft.result(string(result, "call", "name"), as_text(at(result, "outputs")))
