"""Bedrock's Converse API, which Nova's own body follows, and the plain bodies of InvokeModel."""

from typing import Any

from lsproxy.providers.conversation import Usage
from lsproxy.providers.drafts import Draft, Reading, placeholder
from lsproxy.providers.fields import as_text, at, count, items, mapping, string, without

_METRICS = "amazon-bedrock-invocationMetrics"
# Where each family puts its text and its stop reason: Titan, Llama, Mistral, Claude 2, Command.
_COMPLETIONS = (
    ("outputText", "completionReason"),
    ("generation", "stop_reason"),
    ("text", "stop_reason"),
    ("completion", "stop_reason"),
    ("text", "finish_reason"),
)


def converse(asked: dict[str, Any], answers: list[Any]) -> Reading:
    reading = Reading(
        tools=items(asked, "toolConfig", "tools"),
        parameters=without(asked, "messages", "system", "toolConfig", "inferenceConfig")
        | mapping(asked, "inferenceConfig")
        | without(mapping(asked, "toolConfig"), "tools"),
    )
    reading.say("system", _joined(items(asked, "system")))
    for entry in items(asked, "messages"):
        draft = Draft(string(entry, "role"))
        _add_blocks(draft, items(entry, "content"))
        reading.prompt += draft.messages()

    for answer in answers:
        if event := at(answer, "contentBlockDelta"):
            draft, delta = reading.replies[0], at(event, "delta")
            draft.text.append(string(delta, "text"))
            draft.reasoning.append(string(delta, "reasoningContent", "text"))
            if piece := as_text(at(delta, "toolUse", "input")):
                draft.call_piece(count(event, "contentBlockIndex"), "", "", piece)
        elif use := at(answer, "contentBlockStart", "start", "toolUse"):
            slot = count(answer, "contentBlockStart", "contentBlockIndex")
            reading.replies[0].call_piece(slot, string(use, "toolUseId"), string(use, "name"), "")
        elif message := at(answer, "output", "message"):
            _add_blocks(reading.replies[0], items(message, "content"))
        reading.stop(string(answer, "stopReason") or string(answer, "messageStop", "stopReason"))
        if used := mapping(answer, "usage") or mapping(answer, "metadata", "usage"):
            hit = count(used, "cacheReadInputTokens") or count(used, "cacheReadInputTokenCount")
            new = count(used, "cacheWriteInputTokens") or count(used, "cacheWriteInputTokenCount")
            given = count(used, "inputTokens") + hit + new
            reading.usage = Usage(given, count(used, "outputTokens"), hit, new)
    return reading


def completion(asked: dict[str, Any], answers: list[Any]) -> Reading:
    reading = Reading(parameters=without(asked, "prompt", "inputText"))
    reading.say("user", string(asked, "prompt") or string(asked, "inputText"))
    for answer in answers:
        listed = items(answer, "results") + items(answer, "outputs") + items(answer, "generations")
        for index, result in enumerate(listed or [answer]):
            if text := next(filter(None, (string(result, name) for name, _ in _COMPLETIONS)), ""):
                reading.replies[index].text.append(text)
            for _, reason in _COMPLETIONS:
                reading.stop(string(result, reason))
    return reading


def add_metrics(reading: Reading, answers: list[Any], headers: dict[str, str]) -> None:
    """Whatever the model, InvokeModel counts tokens in headers, or in a stream's last chunk."""
    if metrics := mapping(answers, -1, _METRICS):
        reading.ended = True
        counts = [count(metrics, f"{side}TokenCount") for side in ("input", "output")]
    else:
        sent = [
            headers.get(f"x-amzn-bedrock-{side}-token-count", "") for side in ("input", "output")
        ]
        counts = [int(n) if n.isdecimal() and len(n) < 16 else 0 for n in sent]
    if reading.usage is None and any(counts):
        reading.usage = Usage(*counts)


def _add_blocks(draft: Draft, blocks: list[Any]) -> None:
    for block in blocks:
        if use := at(block, "toolUse"):
            draft.call(string(use, "toolUseId"), string(use, "name"), at(use, "input"))
        elif result := at(block, "toolResult"):
            draft.result(string(result, "toolUseId"), _joined(items(result, "content")))
        elif thought := at(block, "reasoningContent"):
            draft.thought(string(thought, "reasoningText", "text"))
        else:
            draft.block(_text(block))


def _joined(blocks: list[Any]) -> str:
    return "\n".join(filter(None, map(_text, blocks)))


def _text(block: Any) -> str:
    kind = next(iter(mapping(block)), "")
    if kind in ("text", "json"):
        return as_text(block[kind])
    if kind == "citationsContent":
        return "".join(string(part, "text") for part in items(block, kind, "content"))
    return "" if kind == "cachePoint" else string(block) or placeholder(kind)
