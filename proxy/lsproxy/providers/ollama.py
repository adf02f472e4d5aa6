"""Ollama's own chat and generate API."""

from typing import Any

from lsproxy.providers.conversation import Usage
from lsproxy.providers.drafts import Draft, Reading, placeholder
from lsproxy.providers.fields import at, count, items, mapping, string, without


def read(asked: dict[str, Any], answers: list[Any]) -> Reading:
    said = ("messages", "prompt", "system", "images")
    reading = Reading(
        tools=items(asked, "tools"),
        parameters=without(asked, "model", "tools", "options", *said) | mapping(asked, "options"),
    )
    reading.say("system", string(asked, "system"))
    generate = {"content": asked.get("prompt"), "images": asked.get("images")}
    for entry in items(asked, "messages") if "messages" in asked else [generate]:
        draft = Draft(string(entry, "role"))
        draft.tool_call_id = string(entry, "tool_call_id") or string(entry, "tool_name")
        _add(draft, entry)
        reading.prompt.append(draft.message())

    for answer in answers:
        if "done" not in mapping(answer):
            continue
        reading.model = string(answer, "model")
        _add(reading.replies[0], mapping(answer, "message") or answer)
        if answer["done"]:
            reading.ended = True
            reading.finish_reason = string(answer, "done_reason")
            reading.usage = Usage(count(answer, "prompt_eval_count"), count(answer, "eval_count"))
    return reading


def _add(draft: Draft, entry: Any) -> None:
    draft.text.append(string(entry, "content") or string(entry, "response"))
    draft.reasoning.append(string(entry, "thinking"))
    for _ in items(entry, "images"):
        draft.block(placeholder("image"))
    for call in items(entry, "tool_calls"):
        function = at(call, "function")
        draft.call(string(call, "id"), string(function, "name"), at(function, "arguments"))
