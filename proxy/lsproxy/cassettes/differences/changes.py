"""What differs between two requests, in the data that their keys are made from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest
from typing import Any

from lsproxy.cassettes.differences import words
from lsproxy.cassettes.key import ORDER, Rules, canonical
from lsproxy.cassettes.redaction import REDACTED
from lsproxy.providers.http import Request

ABSENT: Any = object()
MOST = 500

_ADDRESS = ("method", "host", "path")
_TURNS = ("messages", "contents", "input", "chat_history")
_SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction", "preamble")
_PROSE = ("content", "parts", "text")
_LABELS = ("model", "role", "type", ORDER)


@dataclass(frozen=True)
class Place:
    """`part` is method, host, path, query, headers or body. `field` is as settings name it."""

    part: str
    field: str = ""
    title: str = ""
    steps: tuple[str | int, ...] = ()  # from whatever has the title

    @property
    def is_prose(self) -> bool:
        """Whether a model reads it as part of the conversation."""
        top = self.field.partition(".")[0]
        return self.part == "body" and top in (*_TURNS, *_SYSTEM, "prompt", "message", "", "text")

    def __str__(self) -> str:
        steps = self.steps
        if self.title and all(type(s) is int or s in _PROSE for s in steps):
            blocks = [step for step in steps if type(step) is int and step]
            return self.title + "".join(f", part {block + 1}" for block in blocks)
        path = "".join(f"[{step}]" if type(step) is int else f".{step}" for step in steps)
        return ", ".join(filter(None, (self.title, path.removeprefix(".")))) or self.part

    def member(self, name: str) -> "Place":
        field = f"{self.field}.{name}" if self.field else name
        if self.part != "body":
            return Place(self.part, field, f"{self.part.removesuffix('s')} {name}")
        if field in _SYSTEM:
            return Place(self.part, field, "system prompt")
        if name in ("function", "toolSpec") and self.title.startswith("tool ") and not self.steps:
            return Place(self.part, field, self.title)
        return Place(self.part, field, self.title, (*self.steps, name))

    def item(self, position: int, value: Any) -> "Place":
        title = self._title(position, value) if type(value) is dict else ""
        if title:
            return Place(self.part, self.field, title)
        return Place(self.part, self.field, self.title, (*self.steps, position))

    def _title(self, position: int, value: dict[str, Any]) -> str:
        if self.field in _TURNS:
            role = value.get("role") or value.get("type") or "user"
            is_system = role in ("system", "developer") and not position
            return "system prompt" if is_system else f"message {position + 1} ({role})"
        if self.field.rpartition(".")[2] in ("tools", "functions", "functionDeclarations"):
            inner = value.get("function") or value.get("toolSpec") or value
            return f"tool {inner['name']}" if type(inner) is dict and "name" in inner else ""
        if not self.field and "name" in value:
            return f"{'upload' if 'filename' in value else 'form field'} {value['name']}"
        return ""


@dataclass(frozen=True)
class Change:
    """Either side may be `ABSENT`. If `reordered`, they are lists of the same items."""

    place: Place
    old: Any
    new: Any
    reordered: bool = False

    @property
    def is_text(self) -> bool:
        return type(self.old) is str and type(self.new) is str

    @property
    def hides_a_secret(self) -> bool:
        """What is redacted now may have been recorded before it was known to be secret."""
        return self.is_text and self.new.count(REDACTED) > self.old.count(REDACTED)

    @cached_property
    def edits(self) -> list[words.Edit]:
        return words.edits(self.old, self.new) if self.is_text else []

    @property
    def size(self) -> int:
        """Roughly, the characters taken out and put in."""
        if self.is_text:
            return sum(edit.size for edit in self.edits)
        return 1 if self.reordered else 1 + _weight(self.old) + _weight(self.new)


@dataclass(frozen=True)
class Comparison:
    """`changes` stops at `MOST`. `weight` is the length of the text in both requests."""

    changes: list[Change]
    weight: int

    @cached_property
    def distance(self) -> int:
        return sum(change.size for change in self.changes)

    @property
    def is_close(self) -> bool:
        """Whether most of the text is the same, whatever the model, host and parameters."""
        changed = (c for c in self.changes if c.place.part in ("body", "path"))
        lost = sum(c.size for c in changed if c.place.field not in _LABELS)
        return len(self.changes) < MOST and lost <= self.weight / 2


def outline(request: Request, rules: Rules) -> dict[str, Any]:
    """A request in the form that `compare` takes."""
    data = canonical(request, rules)
    query: dict[str, list[str]] = {}
    for name, value in data["query"]:
        query.setdefault(name, []).append(value)
    return {name: data[name] for name in _ADDRESS} | {
        "query": {name: found[0] if len(found) == 1 else found for name, found in query.items()},
        "headers": {name: ", ".join(parts) for name, parts in data["headers"].items()},
        "body": ABSENT if request.body.kind == "empty" else data[request.body.kind],
    }


def compare(old: dict[str, Any], new: dict[str, Any]) -> Comparison:
    found = (change for part in old for change in _changes(Place(part), old[part], new[part]))
    weight = _weight(old["body"]) + _weight(new["body"]) or len(old["path"]) + len(new["path"])
    return Comparison(list(islice(found, MOST)), weight)


def _changes(place: Place, old: Any, new: Any) -> Iterator[Change]:
    if type(old) is not type(new):
        yield Change(place, old, new)
    elif type(old) is dict and old.keys() == new.keys() == {"sha256", "size"}:
        yield from [Change(place, old, new)] if old != new else []
    elif type(old) is dict:
        for name in {**old, **new}:
            ours, theirs = old.get(name, ABSENT), new.get(name, ABSENT)
            if name == ORDER:
                if ABSENT not in (ours, theirs) and ours != theirs and old.keys() == new.keys():
                    yield Change(place, ours, theirs, reordered=True)
            elif type(ours) is not str or ours != theirs:
                yield from _changes(place.member(name), ours, theirs)
    elif type(old) is list:
        yield from _list_changes(place, old, new)
    elif old != new and (old == old or new == new):  # NaN differs from itself
        yield Change(place, old, new)


def _list_changes(place: Place, old: list[Any], new: list[Any]) -> Iterator[Change]:
    if len(old) == len(new) == 1:
        yield from _changes(place.item(0, new[0]), old[0], new[0])
        return
    ours, theirs = list(map(_fingerprint, old)), list(map(_fingerprint, new))
    if ours == theirs:
        return
    if sorted(ours) == sorted(theirs):
        yield Change(place, old, new, reordered=True)
        return
    for run in words.aligned(ours, theirs):
        gone, come = range(run.start, run.end), range(run.new_start, run.new_end)
        for at, new_at in _paired(gone, come, old, new):
            if at is not None and new_at is not None:
                yield from _changes(place.item(new_at, new[new_at]), old[at], new[new_at])
            elif at is not None:
                yield Change(place.item(at, old[at]), old[at], ABSENT)
            elif new_at is not None:
                yield Change(place.item(new_at, new[new_at]), ABSENT, new[new_at])


def _paired(
    gone: range, come: range, old: list[Any], new: list[Any]
) -> Iterator[tuple[int | None, int | None]]:
    """A message is compared with one of the same role, and a tool with one of the same name."""
    if len(gone) == len(come):
        yield from zip(gone, come, strict=True)
        return
    at = new_at = 0
    for run in words.aligned([_sort(old[i]) for i in gone], [_sort(new[i]) for i in come]):
        yield from zip(gone[at : run.start], come[new_at : run.new_start], strict=True)
        yield from zip_longest(gone[run.start : run.end], come[run.new_start : run.new_end])
        at, new_at = run.end, run.new_end
    yield from zip(gone[at:], come[new_at:], strict=True)


def _sort(item: Any) -> str:
    if type(item) is not dict:
        return ""
    return _sort(item.get("function")) or str(item.get("role") or item.get("name") or "")


def _fingerprint(value: Any) -> int:
    """Unlike `==`, it tells `true` from `1`. Python remembers the hash of a long string."""
    if type(value) is dict:
        return hash(frozenset((name, _fingerprint(item)) for name, item in value.items()))
    if type(value) is list:
        return hash(tuple(map(_fingerprint, value)))
    return hash(value) if type(value) is str else hash(f"\0{value}")


def _weight(value: Any) -> int:
    if type(value) is dict:
        return sum(_weight(item) for name, item in value.items() if name not in _LABELS)
    if type(value) is list:
        return sum(map(_weight, value))
    return len(value) if type(value) is str else int(value is not ABSENT)
