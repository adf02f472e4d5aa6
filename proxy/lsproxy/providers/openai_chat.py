"""OpenAI's chat and legacy completions, which Azure, Mistral and most gateways speak too."""

from typing import Any

from lsproxy.providers.conversation import Message, Usage
from lsproxy.providers.drafts import Draft, Reading, placeholder
from lsproxy.providers.fields import as_text, at, count, items, mapping, string, without


def read(asked: dict[str, Any], answers: list[Any]) -> Reading:
    reading = Reading(
        prompt=[message(entry) for entry in items(asked, "messages")],
        tools=items(asked, "tools") + items(asked, "functions"),
        parameters=without(asked, "model", "messages", "prompt", "tools", "functions"),
    )
    reading.say_each(asked.get("prompt"))
    slots: dict[tuple[int, int], str] = {}
    for answer in answers:
        reading.model = reading.model or string(answer, "model")
        reading.response_id = reading.response_id or string(answer, "id")
        if used := mapping(answer, "usage") or mapping(answer, "x_groq", "usage"):
            reading.usage = usage(used)
        for choice in items(answer, "choices"):
            index = count(choice, "index")
            draft = reading.replies[index]
            if delta := mapping(choice, "delta"):
                _add_delta(draft, delta, index, slots)
            elif whole := mapping(choice, "message"):
                _add_whole(draft, whole)
            else:
                draft.text.append(string(choice, "text"))
            reading.stop(string(choice, "finish_reason"))
            reading.error = reading.error or string(choice, "error", "message")
    return reading


def message(entry: Any) -> Message:
    draft = Draft(string(entry, "role"))
    draft.tool_call_id = string(entry, "tool_call_id")
    _add_whole(draft, mapping(entry))
    return draft.message()


def usage(used: dict[str, Any]) -> Usage:
    given, written = count(used, "prompt_tokens"), count(used, "completion_tokens")
    reasoning = count(used, "completion_tokens_details", "reasoning_tokens")
    # xAI leaves reasoning out of completion_tokens, which shows in the total.
    if count(used, "total_tokens") == given + written + reasoning:
        written += reasoning
    return Usage(
        given,
        written,
        count(used, "prompt_tokens_details", "cached_tokens")
        or count(used, "prompt_cache_hit_tokens"),
        count(used, "prompt_tokens_details", "cache_write_tokens"),
        reasoning,
    )


def _add_whole(draft: Draft, whole: dict[str, Any]) -> None:
    for part in items(whole, "content"):
        draft.thought(_thinking(part))
        draft.block(_text(part))
    draft.block(string(whole, "refusal") or string(whole, "audio", "transcript"))
    draft.thought(_reasoning(whole))
    for call in items(whole, "tool_calls"):
        function = at(call, "function") or at(call, "custom")
        arguments = at(function, "arguments")
        draft.call(
            string(call, "id"),
            string(function, "name"),
            at(function, "input") if arguments is None else arguments,
        )
    if legacy := mapping(whole, "function_call"):
        draft.call("", string(legacy, "name"), legacy.get("arguments"))


def _add_delta(
    draft: Draft, delta: dict[str, Any], choice: int, slots: dict[tuple[int, int], str]
) -> None:
    content = delta.get("content")
    if type(content) is str:
        draft.text.append(content)
        if len(delta) == 1:
            return
    else:
        for part in items(content):
            draft.reasoning.append(_thinking(part))
            draft.text.append(_text(part))
    draft.text.append(string(delta, "refusal") or string(delta, "audio", "transcript"))
    draft.reasoning.append(_reasoning(delta))
    for call in items(delta, "tool_calls"):
        # Some servers number every call 0, so a new id starts a new call.
        place = (choice, count(call, "index"))
        id = slots[place] = string(call, "id") or slots.get(place, "")
        function = at(call, "function") or at(call, "custom")
        piece = as_text(at(function, "arguments")) or string(function, "input")
        draft.call_piece((place, id), id, string(function, "name"), piece)
    if legacy := mapping(delta, "function_call"):
        draft.call_piece("legacy", "", string(legacy, "name"), string(legacy, "arguments"))


def _text(part: Any) -> str:
    if type(part) is str:
        return part
    kind = string(part, "type")
    if kind in ("text", "refusal", "thinking"):
        return string(part, "text") or string(part, "refusal")
    return string(part, "text") or placeholder(kind)


def _thinking(part: Any) -> str:
    return "".join(string(one) or string(one, "text") for one in items(part, "thinking"))


def _reasoning(entry: dict[str, Any]) -> str:
    return string(entry, "reasoning_content") or string(entry, "reasoning")
