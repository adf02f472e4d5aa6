"""Values as LangSmith can take them. One that it cannot would sink its whole batch."""

import base64
import re
from collections.abc import Mapping
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

import orjson

from lsproxy.records import Attachment

_DEEPEST = 100


def encode(value: Any, sort: bool = False) -> bytes:
    """JSON. Integers past 64 bits, lone surrogates and deep nests become text, and NaN null."""
    option = orjson.OPT_SORT_KEYS if sort else None
    try:
        return orjson.dumps(value, option=option)
    except TypeError:
        return orjson.dumps(_mended(value, 0), option=option)


def plain(value: Any) -> Any:
    """The value as LangSmith would give it back."""
    return orjson.loads(encode(value))


def as_object(value: Any, name: str) -> dict[str, Any] | None:
    return value if value is None or isinstance(value, dict) else {name: value}


def as_files(attachments: Mapping[str, Attachment]) -> dict[str, tuple[str, bytes]]:
    """Each one's media type and content, by name."""
    files: dict[str, tuple[str, bytes]] = {}
    for given, attachment in attachments.items():
        # Both go into headers, and LangSmith splits a part's name at its dots.
        name = re.sub(r"[^\w -]", "_", given) or "_"
        while name in files:
            name += "_"
        kind = re.match(r"[\w.+-]+/[\w.+-]+", attachment["mime_type"], re.ASCII)
        data = base64.b64decode(attachment["base64"])
        files[name] = kind[0] if kind else "application/octet-stream", data
    return files


def derived_id(*parts: object) -> str:
    return str(uuid5(NAMESPACE_URL, _text("\n".join(["lsproxy", *map(str, parts)]))))


def valid_id(value: str) -> str | None:
    try:
        return str(UUID(value))
    except ValueError:
        return None


def _mended(value: Any, depth: int) -> Any:
    if isinstance(value, dict | list) and depth == _DEEPEST:
        return ascii(value)
    if isinstance(value, dict):
        return {_text(name): _mended(each, depth + 1) for name, each in value.items()}
    if isinstance(value, list):
        return [_mended(each, depth + 1) for each in value]
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return str(value)
    return _text(value) if isinstance(value, str) else value


def _text(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
