"""Numbering the message and tool-call ids in a conversation, which clients often make up.

Only an id that the body itself introduces is numbered. One that it merely refers to lives on the
provider's side, and stays in the key.
"""

from collections.abc import Callable
from typing import Any

Introduces = Callable[[dict[str, Any]], bool]
Places = dict[str, "Places | Introduces"]


def _always(_: dict[str, Any]) -> bool:
    return True


def _never(_: dict[str, Any]) -> bool:
    return False


def _is_call(item: dict[str, Any]) -> bool:
    return "name" in item and ("arguments" in item or "input" in item)


def _is_message(item: dict[str, Any]) -> bool:
    return "role" in item or "content" in item


def _is_whole(item: dict[str, Any]) -> bool:
    return "role" in item or "call_id" in item


# Lists are passed through. Each leaf says whether the object that holds the id introduces it.
_PLACES: Places = {
    "messages": {
        "id": _is_message,
        "tool_call_id": _never,
        "tool_calls": {"id": _always},
        "content": {
            "id": _is_call,
            "tool_use_id": _never,
            "toolUse": {"toolUseId": _always},
            "toolResult": {"toolUseId": _never},
        },
    },
    "input": {"id": _is_whole, "call_id": _is_call},
    "contents": {
        "parts": {
            "functionCall": {"id": _always},
            "function_call": {"id": _always},
            "functionResponse": {"id": _never},
            "function_response": {"id": _never},
        }
    },
}


def renumbered(body: dict[str, Any]) -> Any:
    return _renumbered(body, _PLACES, {})


def _renumbered(value: Any, places: Places, numbers: dict[str, str]) -> Any:
    if type(value) is list:
        return [_renumbered(item, places, numbers) for item in value]
    if type(value) is not dict:
        return value
    result = value
    for name, place in places.items():
        item = value.get(name)
        if type(item) is str and callable(place):
            if place(value):
                numbers.setdefault(item, f"\0id{len(numbers)}")
            result = {**result, name: numbers.get(item, item)}
        elif type(item) in (list, dict) and not callable(place):
            result = {**result, name: _renumbered(item, place, numbers)}
    return result
