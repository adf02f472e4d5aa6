"""What a row means as a test case, and the id that the case goes by."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from lsproxy.errors import LsproxyError

Row = tuple[int, Any]  # its line, and its value
Place = tuple[str, str | None]  # a part of the case, and perhaps one field of that part

_PARTS = {
    "inputs": "inputs",
    "referenceoutputs": "reference_outputs",
    "outputs": "reference_outputs",  # as LangSmith's examples call them
    "metadata": "metadata",
    "attachments": "attachments",
}
# The rest of an example that was exported from LangSmith.
_EXPORTED = ("createdat", "modifiedat", "datasetid", "sourcerunid", "attachmenturls")
_TELLING = ("question", "query", "input", "prompt", "text", "content")
_SLUG = 32


class BadRow(LsproxyError):
    def __init__(self, line: int, problem: str):
        super().__init__(problem)
        self.line = line


@dataclass
class Case:
    id: str
    arguments: dict[str, Any]  # of its `langsmith` marker

    @property
    def splits(self) -> list[str]:
        return list(self.arguments.get("split", ()))


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """The same for `referenceOutputs`, `reference_outputs` and "Reference outputs"."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name).casefold())


class Columns:
    """Decides where each field of a row goes."""

    def __init__(self, input_keys: Sequence[str] = (), output_keys: Sequence[str] = ()):
        self._chosen: dict[str, Place] = {plain_name(k): ("inputs", k) for k in input_keys}
        self._chosen |= {plain_name(k): ("reference_outputs", k) for k in output_keys}
        self._has_input_keys = bool(input_keys)

    def known(self, name: str) -> Place | None:
        """The place of a field whose name says where it goes."""
        if (plain := plain_name(name)) in self._chosen:
            return self._chosen[plain]
        if plain in ("id", "split"):
            return plain, None
        head, _, rest = name.partition(".")
        part = _PARTS.get(plain_name(head))
        return (part, rest.strip() or None) if part else None

    def places(self, names: Iterable[str]) -> dict[str, Place | None]:
        """Raises ValueError. A field with no place is dropped."""
        places = {name: self.known(name) for name in names}
        if missing := [p for p in self._chosen.values() if p not in places.values()]:
            raise ValueError(f"{missing[0][1]!r} is not among its fields: {_listing(places)}.")
        names_inputs = any(place and place[0] == "inputs" for place in places.values())
        for name in [name for name, place in places.items() if place is None]:
            if not names_inputs:
                places[name] = ("inputs", name)
            elif self._has_input_keys:
                places[name] = ("metadata", name)
            elif plain_name(name) == "name":
                places[name] = (
                    ("metadata", name) if ("id", None) in places.values() else ("id", None)
                )
            elif plain_name(name) not in _EXPORTED:
                raise ValueError(
                    f"{name!r} is not inputs, reference_outputs, metadata, attachments, split or "
                    f"id. Correct it, or call it 'reference_outputs.{name}' or 'metadata.{name}'."
                )
        taken: dict[Place, str] = {}
        for name, place in places.items():
            if place and taken.setdefault(place, name) != name:
                raise ValueError(f"{taken[place]!r} and {name!r} mean the same. Keep one.")
        return places


def cases(rows: Iterable[Row], columns: Columns, folder: Path) -> list[Case]:
    """`folder` is where the paths of attachments start."""
    found: list[Case] = []
    given: set[str] = set()
    names: tuple[Any, ...] | None = None
    for line, row in rows:
        try:
            if not isinstance(row, Mapping) or not all(isinstance(name, str) for name in row):
                raise ValueError(f'a case has named fields, such as "inputs". This is {row!r:.60}.')
            if names != (names := tuple(row)):
                places = columns.places(row)
            case = _case(row, places, folder)
            if case.id in given:
                raise ValueError(f"an earlier case has the id {case.id!r} too. Change one.")
        except ValueError as error:
            raise BadRow(line, str(error)) from None
        if case.id:
            given.add(case.id)
        found.append(case)
    repeats: Counter[str] = Counter()
    for case in found:
        if not case.id:
            inputs = case.arguments["inputs"]
            name = case_id(inputs, _canonical(inputs))
            repeats[name] += 1
            case.id = name if repeats[name] == 1 else f"{name}.{repeats[name]}"
    return found


def case_id(inputs: Mapping[str, Any], identity: str) -> str:
    """A few words of the inputs, and a hash. Neither depends on any other row."""
    slug = ""
    for word in _words(inputs):
        if len(slug) + len(word) > _SLUG:
            break
        slug += f"{word}_"
    return slug + hashlib.sha256(identity.encode()).hexdigest()[:8]


def _case(row: Mapping[str, Any], places: dict[str, Place | None], folder: Path) -> Case:
    parts: dict[str, Any] = {}
    for name, value in row.items():
        if (place := places[name]) is None or (place[1] is None and value in (None, "")):
            continue
        part, inner = place
        if part in ("id", "split"):
            parts[part] = value
            continue
        fields = value if inner is None else {inner: value}
        if not isinstance(fields, Mapping):
            raise ValueError(
                f'{name!r} must have named fields, such as {{"text": {value!r:.40}}}. '
                f"Or call it '{part}.text'."
            )
        if twice := parts.setdefault(part, {}).keys() & fields.keys():
            raise ValueError(f"{part} has {twice.pop()!r} twice. Keep one.")
        parts[part].update(fields)
    if "inputs" not in parts:
        raise ValueError("the case has no inputs.")
    if not isinstance(name := parts.pop("id", ""), str | int):
        raise ValueError(f"an id is text or a whole number, not {name!r:.60}.")
    if (split := parts.get("split")) is not None:
        parts["split"] = [split.strip()] if isinstance(split, str) else split
        if not isinstance(parts["split"], list) or {*map(type, parts["split"])} - {str}:
            raise ValueError(f"a split is a name or a list of names, not {split!r:.60}.")
    if attachments := parts.get("attachments"):
        parts["attachments"] = {k: _attachment(v, folder) for k, v in attachments.items() if v}
    return Case(str(name).strip(), parts)


def _attachment(value: Any, folder: Path) -> Any:
    if not isinstance(value, str):
        return value
    # A case file is data, often someone else's, and its attachments are sent to LangSmith.
    if not (path := (folder / value).resolve()).is_relative_to(folder.resolve()):
        raise ValueError(f"the attachment {value!r} is outside {folder}. Move it there.")
    if not path.is_file():
        raise ValueError(f"the attachment {value!r} is not a file in {folder}.")
    return path


def _canonical(value: Any) -> str:
    """The same in every process, so xdist workers and later runs agree."""
    if isinstance(value, Mapping):
        pairs = (f"{_canonical(name)}:{_canonical(item)}" for name, item in value.items())
        return "{" + ",".join(sorted(pairs)) + "}"
    if isinstance(value, set | frozenset):
        return "[" + ",".join(sorted(map(_canonical, value))) + "]"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_canonical, value)) + "]"
    if isinstance(value, str | int | float | None):
        return json.dumps(value)
    if isinstance(value, Path):  # its folder differs between checkouts
        return json.dumps(value.name)
    return json.dumps(re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value)))


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name in sorted(value, key=lambda name: (name not in _TELLING, str(name))):
            if name not in ("role", "type"):
                yield from _words(value[name])
    elif isinstance(value, list | tuple):
        for item in reversed(value):  # a conversation's last message says most
            yield from _words(item)
    elif isinstance(value, str | int | float):
        for token in str(value)[:200].split():
            # Ids become folder names, which nothing redacts: no keys, addresses or long numbers.
            if len(token) <= 16 and not re.search(r"@|\d{4}", token):
                bare = re.sub(r"[\u0300-\u036f'’]", "", unicodedata.normalize("NFKD", token))
                yield from re.findall(r"[a-z0-9]+", bare.lower())


def _listing(names: Iterable[str]) -> str:
    return f"{', '.join(map(repr, names)):.300}"
