"""Reads YAML as JSON data, with the line of each case.

Only what JSON would also read as a number, a bool or null is one. PyYAML's own loaders follow
YAML 1.1, where the answers `no`, `12:30` and `007` become False, 750 and 7.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

_DEEPEST = 100
# Aliases let a few lines stand for more data than fits in memory.
_MOST_ALIASED = 100 * 2**20
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,99})(\.\d+)?([eE][-+]?\d{1,2})?", re.ASCII)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {_TAG + name for name in ("int", "float", "bool", "null", "map", "seq")}


class _List(list[Any]):
    lines: list[int]

    def rows(self) -> list[tuple[int, Any]]:
        return list(zip(self.lines, self, strict=True))


def outline(text: str) -> dict[str, Any]:
    """A document is (its own row, or None for a list; the rows of each list in it, by name)."""
    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    reader = _Reader(yaml.parse(text, loader))
    try:
        return {"documents": list(reader.documents())}
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else reader.line
        problem = (
            f"this is not valid YAML: {error.problem}. Indent with spaces, and quote odd text."
        )
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        problem = f"YAML does not allow the character {chr(error.character)!r}. Remove it."
    except ValueError as error:
        line, problem = reader.line, str(error)
    return {"line": line, "problem": problem}


class _Reader:
    def __init__(self, events: Iterator[Any]):
        self.line = 1
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = self._aliased = 0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                first = next(self._events)
                value = self._value(first, 0)
                if isinstance(value, _List):
                    yield None, {"": value.rows()}
                elif value is not None:
                    pairs = value.items() if isinstance(value, dict) else ()
                    lists = {name: v.rows() for name, v in pairs if isinstance(v, _List)}
                    yield (first.start_mark.line + 1, value), lists

    def _value(self, event: Any, depth: int) -> Any:
        self.line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "")
        if depth > _DEEPEST:
            raise ValueError(f"this is nested more than {_DEEPEST} deep.")
        if event.tag not in (None, "!", f"{_TAG}str") and event.tag not in _PLAIN_TAGS:
            raise ValueError(f"the tag {event.tag} is not supported. If it is text, quote it.")
        before = self._size
        self._size += 8 + len(getattr(event, "value", ""))
        if isinstance(event, yaml.ScalarEvent):
            is_plain = event.tag in _PLAIN_TAGS or not (event.style or event.tag)
            value = _plain(event.value) if is_plain else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = _List()
            value.lines = []
            for item in self._children():
                value.lines.append(item.start_mark.line + 1)
                value.append(self._value(item, depth + 1))
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - before)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key in self._children():
            self.line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarEvent):
                raise ValueError("a name must be text. If this is a value, quote it.")
            if key.value in own:
                raise ValueError(f"{key.value!r} is given twice. Is a `- ` missing before a case?")
            self._size += len(key.value)
            own[key.value] = self._value(next(self._events), depth)
        merged = own.pop("<<", [])
        for shared in merged if isinstance(merged, list) else [merged]:
            if not isinstance(shared, dict):
                raise ValueError("`<<` takes a mapping, or a list of them.")
            own = shared | own
        return own

    def _alias(self, anchor: str) -> Any:
        if anchor not in self._anchors:
            raise ValueError(
                f"*{anchor} names no earlier, complete value. If it is text, quote it."
            )
        value, size = self._anchors[anchor]
        self._size += size
        self._aliased += size
        if self._aliased > _MOST_ALIASED:
            raise ValueError("aliases repeat more than 100 MiB. Move shared text to a fixture.")
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event


def _plain(text: str) -> Any:
    if len(text) < 6 and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    return json.loads(text) if _NUMBER.fullmatch(text) else text
