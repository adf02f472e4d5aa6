"""Turns whatever the user embeds with into a function from texts to vectors."""

import base64
import json
import os
import struct
import urllib.error
import urllib.request
from collections.abc import Callable
from functools import lru_cache, partial
from http.client import HTTPException
from typing import Any

from lsproxy.errors import LsproxyError, printable

DEFAULT_MODEL = "text-embedding-3-small"
_TIMEOUT = 120


def as_function(embedder: Any) -> Callable[[list[str]], Any]:
    if embedder is None or isinstance(embedder, str):
        return partial(_openai_compatible, embedder or DEFAULT_MODEL)
    # LangChain's name, then sentence-transformers', whose models are callable in another sense.
    for method in ("embed_documents", "encode"):
        if function := getattr(embedder, method, None):
            return function  # type: ignore[no-any-return]
    if callable(embedder):
        return embedder  # type: ignore[no-any-return]
    raise LsproxyError(
        "An embedder is a model's name, a function from a list of texts to their vectors, or an "
        f"object with `embed_documents` or `encode`, not a {type(embedder).__name__}."
    )


def _openai_compatible(model: str, texts: list[str]) -> list[Any]:
    base = os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
    url = f"{(base or 'https://api.openai.com/v1').strip().rstrip('/')}/embeddings"
    body = json.dumps({"input": texts, "model": model, "encoding_format": "base64"}).encode()
    try:
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        request.add_header("User-Agent", "lsproxy")
        if key := "".join(os.environ.get("OPENAI_API_KEY", "").split()):
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        route = (*urllib.request.getproxies().items(), os.environ.get("SSL_CERT_FILE"))
        with _opener(route).open(request, timeout=_TIMEOUT) as answer:
            data = sorted(json.load(answer)["data"], key=lambda each: each.get("index", 0))
        return [_vector(each["embedding"]) for each in data]
    except urllib.error.HTTPError as error:
        with error:
            cause = f"{error.code} {error.read(2000).decode(errors='replace')}"
    except (OSError, HTTPException) as error:
        cause = str(error)
    except (ValueError, LookupError, TypeError, AttributeError, struct.error):
        cause = "the server gave no list of embeddings"
    raise LsproxyError(
        f"Embedding with {model} failed: {printable(cause)}\n"
        "Check OPENAI_API_KEY and OPENAI_BASE_URL, or pass `embedder=`."
    )


@lru_cache(maxsize=1)
def _opener(route: object) -> urllib.request.OpenerDirector:
    """Loading the trusted certificates takes far longer than a replay, so it is done once."""
    import ssl

    return urllib.request.build_opener(
        urllib.request.HTTPSHandler(context=ssl.create_default_context())
    )


def _vector(embedding: Any) -> Any:
    """Some servers ignore `encoding_format`."""
    if not isinstance(embedding, str):
        return embedding
    return [number for (number,) in struct.iter_unpack("<f", base64.b64decode(embedding))]
