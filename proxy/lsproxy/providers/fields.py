"""Fields of JSON that may have any shape: what is absent or of the wrong type reads as empty."""

import json
from collections.abc import Iterator
from typing import Any

_LARGEST_COUNT = 2**53


def at(value: Any, *path: str | int) -> Any:
    for step in path:
        if type(value) is dict:
            value = value.get(step)
        elif type(value) is list and type(step) is int and -len(value) <= step < len(value):
            value = value[step]
        else:
            return None
    return value


def string(value: Any, *path: str | int) -> str:
    found = at(value, *path)
    return found if type(found) is str else ""


def count(value: Any, *path: str | int) -> int:
    found = at(value, *path)
    return int(found) if type(found) in (int, float) and 0 <= found < _LARGEST_COUNT else 0


def mapping(value: Any, *path: str | int) -> dict[str, Any]:
    found = at(value, *path)
    return found if type(found) is dict else {}


def items(value: Any, *path: str | int) -> list[Any]:
    """A list. APIs often take one item in place of a list of them, so that reads as a list too."""
    found = at(value, *path)
    if type(found) is list:
        return found
    return [] if found is None else [found]


def strings(value: Any) -> Iterator[str]:
    """Every string value, at any depth."""
    if type(value) is str:
        yield value
    elif type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            yield from strings(item)


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if type(value) is str else json.dumps(value, ensure_ascii=False)


def without(value: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: field for name, field in value.items() if name not in names}
