"""Anthropic's Messages API, whether from Anthropic, Vertex or Bedrock."""

from typing import Any

from lsproxy.providers.conversation import Usage
from lsproxy.providers.drafts import Draft, Reading, placeholder
from lsproxy.providers.fields import at, count, items, mapping, string, without

_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "input_json_delta": "partial_json",
}


def read(asked: dict[str, Any], answers: list[Any]) -> Reading:
    reading = Reading(
        tools=items(asked, "tools"),
        parameters=without(asked, "model", "messages", "system", "tools"),
    )
    reading.say("system", _joined(items(asked, "system")))
    for entry in items(asked, "messages"):
        draft = Draft(string(entry, "role"))
        _add_blocks(draft, items(entry, "content"))
        reading.prompt += draft.messages()

    used: dict[str, Any] = {}
    blocks: list[Any] = []
    pieces: dict[int, tuple[dict[str, Any], list[str]]] = {}
    for answer in answers:
        kind = string(answer, "type")
        if kind == "content_block_delta":
            field = _DELTA_FIELDS.get(string(answer, "delta", "type"))
            if field and (open_block := pieces.get(count(answer, "index"))):
                open_block[1].append(string(answer, "delta", field))
        elif kind == "content_block_start":
            blocks.append(dict(mapping(answer, "content_block")))
            pieces[count(answer, "index")] = (blocks[-1], [])
        elif kind == "message_stop":
            reading.ended = True
        else:
            message = mapping(answer, "message") or answer
            reading.model = reading.model or string(message, "model")
            reading.response_id = reading.response_id or string(message, "id")
            reading.stop(string(message, "stop_reason") or string(answer, "delta", "stop_reason"))
            blocks += items(message, "content")
            # Counts are running totals, and a later event gives null for those it leaves alone.
            used |= {name: n for name, n in mapping(message, "usage").items() if n}

    for block, parts in pieces.values():
        if text := "".join(parts):
            kind = string(block, "type")
            if kind in ("text", "thinking"):
                block[kind] = string(block, kind) + text
            else:
                block["input"] = text
    if blocks or reading.finish_reason:
        _add_blocks(reading.replies[0], blocks)
    if used:
        hit = count(used, "cache_read_input_tokens")
        written = count(used, "cache_creation_input_tokens")
        reading.usage = Usage(
            count(used, "input_tokens") + hit + written,
            count(used, "output_tokens"),
            hit,
            written,
            count(used, "output_tokens_details", "thinking_tokens"),
        )
    return reading


def _add_blocks(draft: Draft, blocks: list[Any]) -> None:
    cited = False
    for block in blocks:
        kind = string(block, "type")
        if kind == "thinking":
            draft.thought(string(block, "thinking"))
        elif kind.endswith("tool_use"):
            draft.call(string(block, "id"), string(block, "name"), at(block, "input"))
        elif kind == "tool_result":
            draft.result(string(block, "tool_use_id"), _joined(items(block, "content")))
        elif kind == "text" and (cited or at(block, "citations") is not None):
            # A citation cuts a sentence into blocks.
            draft.text.append(string(block, "text"))
        elif kind != "redacted_thinking":
            draft.block(_text(block))
        cited = at(block, "citations") is not None


def _joined(blocks: list[Any]) -> str:
    return "\n".join(map(_text, blocks))


def _text(block: Any) -> str:
    kind = string(block, "type")
    return string(block, "text") if kind == "text" else string(block) or placeholder(kind)
