"""OpenAI's Responses API."""

from typing import Any

from lsproxy.providers.conversation import Usage
from lsproxy.providers.drafts import Draft, Reading, placeholder
from lsproxy.providers.fields import as_text, at, count, items, mapping, string, without

_ENDINGS = {f"response.{end}" for end in ("completed", "incomplete", "failed", "cancelled", "done")}
_ARGUMENTS = ("arguments", "input", "action", "code", "queries", "operation")


def read(asked: dict[str, Any], answers: list[Any]) -> Reading:
    reading = Reading(
        tools=items(asked, "tools"),
        parameters=without(asked, "model", "input", "instructions", "tools"),
    )
    reading.say("system", string(asked, "instructions"))
    _read_input(reading, items(asked, "input"))

    response: dict[str, Any] = {}
    done: list[Any] = []
    unfinished: list[str] = []
    for answer in answers:
        kind = string(answer, "type")
        if kind == "response.output_text.delta":
            unfinished.append(string(answer, "delta"))
        elif kind == "response.output_item.done":
            done.append(at(answer, "item"))
            unfinished.clear()
        elif kind:
            response = mapping(answer, "response") or response
            reading.ended = reading.ended or kind in _ENDINGS
        else:
            response = mapping(answer)

    # Some servers leave the output out of the last event, having sent it item by item.
    output = items(response, "output")
    for item in output or done:
        _add_item(reading.replies[0], item)
    if unfinished and not output:
        reading.replies[0].block("".join(unfinished))
    reading.model = string(response, "model")
    reading.response_id = string(response, "id")
    status = string(response, "status")
    reading.finish_reason = string(response, "incomplete_details", "reason") or status
    reading.error = string(response, "error", "message")
    if used := mapping(response, "usage"):
        reading.usage = Usage(
            count(used, "input_tokens"),
            count(used, "output_tokens"),
            count(used, "input_tokens_details", "cached_tokens"),
            count(used, "input_tokens_details", "cache_write_tokens"),
            count(used, "output_tokens_details", "reasoning_tokens"),
        )
    return reading


def _read_input(reading: Reading, entries: list[Any]) -> None:
    """One assistant turn comes back as several items: its reasoning, its text and its calls."""
    drafts: list[Draft] = []
    for entry in entries:
        if type(entry) is str:
            entry = {"role": "user", "content": entry}
        role = "tool" if string(entry, "type").endswith("_output") else string(entry, "role")
        role = role or "assistant"
        if not (drafts and role == drafts[-1].role == "assistant"):
            drafts.append(Draft(role))
        _add_item(drafts[-1], entry)
    reading.prompt += [message for draft in drafts for message in draft.messages()]


def _add_item(draft: Draft, item: Any) -> None:
    kind = string(item, "type")
    id = string(item, "call_id") or string(item, "id")
    if kind == "reasoning":
        for part in items(item, "summary") + items(item, "content"):
            draft.thought(string(part, "text"))
    elif kind.endswith("_output"):
        draft.result(id, "\n".join(map(_text, items(item, "output"))))
    elif kind.endswith("_call"):
        arguments = next((item[name] for name in _ARGUMENTS if name in item), None)
        draft.call(id, string(item, "name") or kind.removesuffix("_call"), arguments)
    elif kind in ("message", ""):
        for part in items(item, "content"):
            draft.block(_text(part))
    else:
        draft.block(placeholder(kind))


def _text(part: Any) -> str:
    kind = string(part, "type")
    if kind.endswith(("text", "refusal")):
        return string(part, "text") or string(part, "refusal")
    return placeholder(kind) or as_text(part)
