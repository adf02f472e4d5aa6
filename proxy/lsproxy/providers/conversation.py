"""What a call said and cost, in one shape for every provider."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Message:
    """`role` is system, user, assistant or tool. Media stands in `text` as "[image]" and so on."""

    role: str
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    reasoning: str = ""


@dataclass(frozen=True, slots=True)
class Usage:
    """Cached tokens are part of `input_tokens`, and reasoning tokens of `output_tokens`."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Conversation:
    """One call, with any stream joined.

    `error` is the provider's message, from an error status or from an event inside a 200.
    `finished` is false for a stream that stops before its format's last event.
    """

    kind: Literal["chat", "embeddings"]
    provider: str
    model: str
    prompt: tuple[Message, ...]
    replies: tuple[Message, ...] = ()
    tools: tuple[Any, ...] = ()
    parameters: dict[str, Any] = field(default_factory=dict)
    usage: Usage | None = None
    response_id: str = ""
    finish_reason: str = ""
    error: str = ""
    finished: bool = True
