"""Messages and conversations, put together from the blocks or stream events of any format."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from lsproxy.providers.conversation import Message, ToolCall, Usage
from lsproxy.providers.fields import as_text, items

_ROLES = {
    "developer": "system",
    "model": "assistant",
    "chatbot": "assistant",
    "function": "tool",
    "": "user",
}


@dataclass(slots=True)
class _CallDraft:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)


class Draft:
    """One message. A `piece` continues what came before; a `block` starts on a new line."""

    def __init__(self, role: str = "assistant") -> None:
        self.role = _ROLES.get(role.lower(), role.lower())
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.tool_call_id = ""
        self._calls: dict[Hashable, _CallDraft] = {}
        self._results: list[Message] = []

    def block(self, text: str) -> None:
        _add_block(self.text, text)

    def thought(self, text: str) -> None:
        _add_block(self.reasoning, text)

    def call(self, id: str, name: str, arguments: Any) -> None:
        self.call_piece(object(), id, name, as_text(arguments))

    def call_piece(self, slot: Hashable, id: str, name: str, piece: str) -> None:
        call = self._calls.setdefault(slot, _CallDraft())
        call.id = call.id or id
        call.name = call.name or name
        call.pieces.append(piece)

    def result(self, id: str, text: str) -> None:
        """A tool's result, which some formats put inside a message and others in its own."""
        self._results.append(Message("tool", text, tool_call_id=id))

    def message(self) -> Message:
        calls = tuple(
            ToolCall(call.id, call.name, "".join(call.pieces) or "{}")
            for call in self._calls.values()
        )
        return Message(
            self.role, "".join(self.text), calls, self.tool_call_id, "".join(self.reasoning)
        )

    def messages(self) -> list[Message]:
        own = self.message()
        if self._results and not (own.text or own.tool_calls or own.reasoning):
            return self._results
        return [*self._results, own]


def _add_block(pieces: list[str], text: str) -> None:
    if text:
        pieces.append("\n" + text if any(reversed(pieces)) else text)


@dataclass(slots=True)
class Reading:
    """What a format has read of one call.

    `replies` is by choice. `ended` says that a stream's last event came.
    """

    model: str = ""
    prompt: list[Message] = field(default_factory=list)
    replies: defaultdict[int, Draft] = field(default_factory=lambda: defaultdict(Draft))
    tools: list[Any] = field(default_factory=list)
    parameters: dict[str, Any] = field(default_factory=dict)
    usage: Usage | None = None
    response_id: str = ""
    finish_reason: str = ""
    error: str = ""
    ended: bool = False

    def say(self, role: str, text: str) -> None:
        if text:
            self.prompt.append(Message(role, text))

    def say_each(self, inputs: Any) -> None:
        """The inputs of an embeddings or completions call: texts, or lists of tokens."""
        listed = items(inputs)
        for one in [listed] if listed and type(listed[0]) is int else listed:
            self.say("user", f"[{len(one)} tokens]" if type(one) is list else as_text(one))

    def stop(self, reason: str) -> None:
        if reason:
            self.finish_reason = self.finish_reason or reason
            self.ended = True


def placeholder(kind: str) -> str:
    """What stands in a text for a block that is not text: "input_image" gives "[image]"."""
    return f"[{kind.removeprefix('input_').removesuffix('_url')}]" if kind else ""
