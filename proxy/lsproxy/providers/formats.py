"""Which wire format a call is in, and what it said.

The format is told by path and body, never by host, so gateways and clouds need no row.
"""

import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from lsproxy.providers import (
    anthropic,
    bedrock,
    cohere,
    embeddings,
    events,
    gemini,
    ollama,
    openai_chat,
    openai_responses,
)
from lsproxy.providers.bodies import is_stream
from lsproxy.providers.conversation import Conversation
from lsproxy.providers.drafts import Reading
from lsproxy.providers.failures import error_message
from lsproxy.providers.fields import at, items, string
from lsproxy.providers.http import Body, Request, Response

__all__ = ["error_message", "read"]


class _Format(NamedTuple):
    """A request is in this format if its path ends so and its body has all of `needs`."""

    ending: str
    needs: tuple[str, ...]
    provider: str
    read: Callable[[dict[str, Any], list[Any]], Reading]
    kind: Literal["chat", "embeddings"] = "chat"


def _invoked_messages(asked: dict[str, Any], answers: list[Any]) -> Reading:
    """Nova takes Converse's messages; the other models on InvokeModel take OpenAI's."""
    first = at(asked, "messages", 0, "content", 0)
    is_nova = type(first) is dict and "type" not in first
    return (bedrock.converse if is_nova else openai_chat.read)(asked, answers)


_INVOKE = r"/invoke(-with-response-stream)?"
_RAW_PREDICT = r"(?<!count-tokens):(streamRawPredict|rawPredict)"
_FORMATS = (
    _Format("/completions", ("messages",), "openai", openai_chat.read),
    _Format("/completions", ("prompt",), "openai", openai_chat.read),
    _Format("/responses", ("model",), "openai", openai_responses.read),
    _Format("/responses", ("input",), "openai", openai_responses.read),
    _Format("/responses", ("prompt",), "openai", openai_responses.read),
    _Format("/messages", ("model", "messages"), "anthropic", anthropic.read),
    _Format("/embeddings", ("input",), "openai", embeddings.read, "embeddings"),
    _Format(":(streamG|g)enerateContent", ("contents",), "google", gemini.read),
    _Format(":(embedContent|batchEmbedContents)", (), "google", embeddings.read, "embeddings"),
    _Format("embedding[^/]{0,99}:predict", ("instances",), "google", embeddings.read, "embeddings"),
    _Format(_RAW_PREDICT, ("anthropic_version", "messages"), "google", anthropic.read),
    _Format(_RAW_PREDICT, ("messages",), "google", openai_chat.read),
    _Format("/model/.{1,2048}/converse(-stream)?", (), "aws", bedrock.converse),
    _Format("embed[^/]{0,99}/invoke", (), "aws", embeddings.read, "embeddings"),
    _Format(_INVOKE, ("anthropic_version", "messages"), "aws", anthropic.read),
    _Format("/model/.{1,2048}" + _INVOKE, ("messages",), "aws", _invoked_messages),
    _Format("/model/.{1,2048}" + _INVOKE, ("message",), "aws", cohere.v1),
    _Format("/model/.{1,2048}" + _INVOKE, ("prompt",), "aws", bedrock.completion),
    _Format("/model/.{1,2048}" + _INVOKE, ("inputText",), "aws", bedrock.completion),
    _Format("/v1/chat", ("message",), "cohere", cohere.v1),
    _Format("/v2/chat", ("model", "messages"), "cohere", cohere.v2),
    _Format("/v[12]/embed", (), "cohere", embeddings.read, "embeddings"),
    _Format("/api/chat", ("model", "messages"), "ollama", ollama.read),
    _Format("/api/generate", ("model",), "ollama", ollama.read),
    _Format("/api/embed(dings)?", ("model",), "ollama", embeddings.read, "embeddings"),
)
# Who bills a call, where that is not the format's maker. The names are those of genai-prices.
_PROVIDERS = {
    "anthropic.com": "anthropic",
    "azure.com": "azure",
    "amazonaws.com": "aws",
    "api.aws": "aws",
    "googleapis.com": "google",
    "cerebras.ai": "cerebras",
    "cohere.ai": "cohere",
    "cohere.com": "cohere",
    "deepseek.com": "deepseek",
    "fireworks.ai": "fireworks",
    "groq.com": "groq",
    "huggingface.co": "huggingface",
    "mistral.ai": "mistral",
    "moonshot.ai": "moonshotai",
    "openrouter.ai": "openrouter",
    "perplexity.ai": "perplexity",
    "together.ai": "together",
    "together.xyz": "together",
    "voyageai.com": "voyageai",
    "x.ai": "x-ai",
}
_MODEL_IN_PATH = r"/model/(.{1,2048})/[\w-]+$|/(?:models|tunedModels|deployments)/([^/:]+)[/:]"


def read(request: Request, response: Response | None) -> Conversation | None:
    """None unless this is a chat or embeddings call. With no response, only the request is read."""
    asked = request.body.value
    if request.body.kind != "json" or type(asked) is not dict or request.method != "POST":
        return None
    path = unquote(request.path).rstrip("/")
    for format in _FORMATS:
        if all(name in asked for name in format.needs) and re.search(format.ending + "$", path):
            break
    else:
        return None

    answers = _answers(response) if response and response.status < 300 else []
    reading = format.read(asked, answers)
    if response and format.provider == "aws":
        bedrock.add_metrics(reading, answers, response.headers)
    domain = ".".join(request.host.partition(":")[0].split(".")[-2:])
    return Conversation(
        kind=format.kind,
        provider=_PROVIDERS.get(domain, format.provider),
        model=_model(path, asked, reading, format),
        prompt=tuple(reading.prompt),
        replies=tuple(draft.message() for _, draft in sorted(reading.replies.items())),
        tools=tuple(reading.tools),
        parameters=reading.parameters,
        usage=reading.usage,
        response_id=reading.response_id,
        finish_reason=reading.finish_reason,
        error=(error_message(response) if response else "") or reading.error,
        finished=not (response and _cut_short(path, response, answers, reading)),
    )


def _answers(response: Response) -> list[Any]:
    body = response.body
    if body.kind == "json":
        return items(body.value)
    return events.payloads(_as_stream(response))


def _as_stream(response: Response) -> Body:
    """Some servers stream under the content type of plain text or JSON, or under none."""
    body = response.body
    if body.kind != "text":
        return body
    sse = body.value.lstrip().startswith(("data:", "event:", ":"))
    lines = events.split(body.value, sse=sse)
    is_one_value = not sse and events.data(body.value) is not None
    return Body("events", [body.value] if is_one_value else lines)


def _model(path: str, asked: dict[str, Any], reading: Reading, format: _Format) -> str:
    match = re.search(_MODEL_IN_PATH, path)
    in_path = (match[1] or match[2]) if match else ""
    # Bedrock bills by its own id, which the model's answer does not repeat.
    if format.provider == "aws" and in_path:
        return in_path
    return (reading.model or string(asked, "model") or in_path).removeprefix("models/")


def _cut_short(path: str, response: Response, answers: list[Any], reading: Reading) -> bool:
    """Only when certain: a stream in some dialect that we cannot read gets the benefit of doubt."""
    body = response.body
    if reading.ended or response.status >= 300:
        return False
    if body.kind == "text" and path.endswith(":streamGenerateContent"):
        return bool(body.value.startswith("[")) and events.data(body.value) is None
    if body.kind not in ("events", "frames"):
        return body.kind == "empty" and is_stream(response.headers)
    if body.kind == "events" and any(events.text(e).strip() == "[DONE]" for e in body.value[-3:]):
        return False
    opened = any("messageStart" in answer for answer in answers[:1] if type(answer) is dict)
    return bool(reading.replies or reading.response_id or opened or not answers)
