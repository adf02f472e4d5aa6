"""Whether a call stands alone, or reads or changes something kept on the provider's side."""

import re
from collections.abc import Iterator
from typing import Any

from lsproxy.providers.http import Request

_EMBEDDING = r"/(embeddings?|embed)|:(embedContent|batchEmbedContents)|/feature-extraction"
_GENERATION = (
    r"/(completions|responses|messages|chat|generate|rerank|moderations|count_tokens|input_tokens"
    r"|audio/(speech|transcriptions|translations)|images/(generations|edits|variations)"
    r"|converse|converse-stream|invoke|invoke-with-response-stream)"
    r"|:((streamG|g)enerateContent|countTokens|predict|(streamR|r)awPredict)"
)
_EMBEDDING_PATH = re.compile(f"({_EMBEDDING})/?$")
_MODEL_PATH = re.compile(f"({_EMBEDDING}|{_GENERATION})/?$")
_CERTAIN_PATH = re.compile(
    r"(/chat/completions|:(streamG|g)enerateContent|:embedContent|:batchEmbedContents"
    r"|/model/.+/(converse|invoke)[a-z-]*)/?$"
)
_STATE_PATH = re.compile(r"/(threads|conversations|agents|sessions)/")
_STATE_FIELDS = frozenset(
    {"previous_response_id", "conversation", "conversation_id", "container", "background"}
    | {"file_id", "file_ids", "vector_store_ids", "fileUri", "file_uri"}
    | {"cachedContent", "cached_content", "fileSearchStoreNames"}
)
_SCHEMA_FIELDS = frozenset({"properties", "parameters", "input_schema", "schema"})
_PROMPT_FIELDS = ("messages", "input", "prompt", "texts", "documents")


def is_llm_shaped(request: Request) -> bool:
    """For a host that nobody named: a model's path, with a model and a prompt in the body."""
    body = request.body
    if request.method != "POST" or not _MODEL_PATH.search(request.path):
        return False
    if body.kind == "parts":
        return any(part.get("name") == "model" for part in body.value)
    return isinstance(body.value, dict) and (
        _CERTAIN_PATH.search(request.path) is not None
        or ("model" in body.value and any(name in body.value for name in _PROMPT_FIELDS))
    )


def has_model_path(path: str) -> bool:
    return _MODEL_PATH.search(path) is not None


def is_embedding(request: Request) -> bool:
    path = request.path
    return _EMBEDDING_PATH.search(path) is not None or (has_model_path(path) and "embed" in path)


def is_stateless(request: Request) -> bool:
    if request.method == "GET":
        return re.search(r"/models(/[^/]+)?/?$", request.path) is not None
    return (
        request.method == "POST"
        and has_model_path(request.path)
        and not _STATE_PATH.search(request.path)
        and not any(_state_in(request.body.value))
    )


def named_ids(request: Request) -> list[str]:
    """What may be the provider's ids among all that a request names."""
    named = [*re.split(r"[/:=&]", f"{request.path}/{request.query}")]
    named += _ids_in(request.body.value) if request.body.kind == "json" else []
    return [name for name in named if len(name) >= 6 and re.search(r"[\d_-]", name)]


def _state_in(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _state_in(item)
    elif isinstance(value, dict):
        if value.get("type") == "item_reference":
            yield value.get("id")
        for name, item in value.items():
            if name in _STATE_FIELDS:
                yield item
            elif name not in _SCHEMA_FIELDS:
                yield from _state_in(item)


def _ids_in(value: Any, is_id: bool = False) -> Iterator[str]:
    if isinstance(value, str) and is_id:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _ids_in(item, is_id)
    elif isinstance(value, dict):
        for name, item in value.items():
            names_one = name in _STATE_FIELDS or name == "id" or name.endswith(("_id", "_ids"))
            yield from _ids_in(item, names_one)
