"""The conversation in an LLM span, whichever SDK wrapper or framework gave the span its shape."""

from typing import Any

from lsproxy.providers import anthropic, gemini, openai_chat, openai_responses
from lsproxy.providers.conversation import Message
from lsproxy.providers.fields import at, items, mapping, string
from lsproxy.records import Span

_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking")


def prompt(span: Span) -> list[Message]:
    inputs = mapping(span.get("inputs"))
    if "messages" in inputs:
        return [message for entry in _flat(inputs, "messages") for message in _messages(entry)]
    if "contents" in inputs:
        return gemini.read(inputs, []).prompt
    if "input" in inputs:
        return openai_responses.read(inputs, []).prompt
    return openai_chat.read({"prompt": inputs.get("prompt") or inputs.get("prompts")}, []).prompt


def replies(span: Span) -> list[Message]:
    outputs = mapping(span.get("outputs"))
    if "generations" in outputs:
        entries = [
            at(generation, "message") or {"role": "assistant", "content": at(generation, "text")}
            for generation in _flat(outputs, "generations")
        ]
        return [message for entry in entries for message in _messages(entry)]
    if "role" in outputs:
        return _messages(outputs)
    if "choices" in outputs:
        reading = openai_chat.read({}, [outputs])
    elif "candidates" in outputs:
        reading = gemini.read({}, [outputs])
    elif string(outputs, "output", 0, "type"):
        reading = openai_responses.read({}, [outputs])
    else:
        return []
    return [draft.message() for _, draft in sorted(reading.replies.items())]


def _flat(value: dict[str, Any], name: str) -> list[Any]:
    """LangChain holds a list for each prompt of a batch."""
    return [entry for batch in items(value, name) for entry in items(batch)]


def _messages(entry: Any) -> list[Message]:
    if type(entry) is str:
        return [Message("user", entry)]
    if "role" not in mapping(entry):
        entry = _from_langchain(mapping(entry, "kwargs") or mapping(entry))
    if any(string(block, "type") in _ANTHROPIC_BLOCKS for block in items(entry, "content")):
        return anthropic.read({"messages": [entry]}, []).prompt
    return [openai_chat.message(entry)]


def _from_langchain(fields: dict[str, Any]) -> dict[str, Any]:
    kind = string(fields, "type")
    return fields | {
        "role": string(fields, "role") or _LANGCHAIN_ROLES.get(kind, kind),
        "tool_calls": [
            {
                "id": at(call, "id"),
                "function": {"name": at(call, "name"), "arguments": at(call, "args")},
            }
            for call in items(fields, "tool_calls")
        ],
    }
