"""Gemini's generateContent, from Google AI or Vertex. Requests may spell names in snake case."""

from typing import Any

from lsproxy.providers.conversation import Usage
from lsproxy.providers.drafts import Draft, Reading, placeholder
from lsproxy.providers.fields import as_text, at, count, items, mapping, string, without

_SYSTEM = ("systemInstruction", "system_instruction")
_CONFIG = ("generationConfig", "generation_config")
# Google's older clients ask for enums as numbers. Past these, its APIs number them differently.
_REASONS = {1: "STOP", 2: "MAX_TOKENS", 3: "SAFETY", 4: "RECITATION"}


def read(asked: dict[str, Any], answers: list[Any]) -> Reading:
    reading = Reading(
        tools=[
            declared
            for tool in items(asked, "tools")
            for declared in items(_either(tool, "functionDeclarations", "function_declarations"))
            or [tool]
        ],
        parameters=without(asked, "model", "contents", "tools", *_SYSTEM, *_CONFIG)
        | mapping(_either(asked, *_CONFIG)),
    )
    reading.say("system", text(_either(asked, *_SYSTEM)))
    for content in items(asked, "contents"):
        draft = Draft(string(content, "role"))
        for part in items(content, "parts"):
            _add_part(draft, part, continues=False)
        reading.prompt += draft.messages()

    for answer in answers:
        reading.model = reading.model or string(answer, "modelVersion")
        reading.response_id = reading.response_id or string(answer, "responseId")
        reading.stop(string(answer, "promptFeedback", "blockReason"))
        for candidate in items(answer, "candidates"):
            draft = reading.replies[count(candidate, "index")]
            for part in items(candidate, "content", "parts"):
                _add_part(draft, part, continues=True)
            reading.stop(_reason(at(candidate, "finishReason")))
        used = mapping(answer, "usageMetadata")
        if "promptTokenCount" in used:
            thoughts = count(used, "thoughtsTokenCount")
            reading.usage = Usage(
                count(used, "promptTokenCount") + count(used, "toolUsePromptTokenCount"),
                count(used, "candidatesTokenCount") + thoughts,
                count(used, "cachedContentTokenCount"),
                reasoning_tokens=thoughts,
            )
    return reading


def text(content: Any) -> str:
    return string(content) or "\n".join(map(_text, items(content, "parts")))


def _reason(value: Any) -> str:
    number = count(value)
    return _REASONS.get(number, "OTHER") if number else string(value)


def _add_part(draft: Draft, part: Any, *, continues: bool) -> None:
    if call := _either(part, "functionCall", "function_call"):
        draft.call(string(call, "id"), string(call, "name"), at(call, "args"))
    elif result := _either(part, "functionResponse", "function_response"):
        draft.result(
            string(result, "id") or string(result, "name"), as_text(at(result, "response"))
        )
    elif at(part, "thought"):
        (draft.reasoning.append if continues else draft.thought)(_text(part))
    elif continues and "text" in mapping(part):
        draft.text.append(string(part, "text"))
    else:
        draft.block(_text(part))


def _text(part: Any) -> str:
    if media := _either(part, "inlineData", "inline_data", "fileData", "file_data"):
        kind = string(_either(media, "mimeType", "mime_type")).partition("/")[0]
        return placeholder(kind if kind in ("image", "audio", "video") else "file")
    return (
        string(part, "text")
        or string(part, "executableCode", "code")
        or string(part, "codeExecutionResult", "output")
    )


def _either(value: Any, *names: str) -> Any:
    return next(filter(None, (at(value, name) for name in names)), None)
