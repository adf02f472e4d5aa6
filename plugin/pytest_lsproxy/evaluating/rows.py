"""Reads a case file into rows, each with the line where it starts."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lsproxy.errors import LsproxyError
from pytest_lsproxy.evaluating import tables
from pytest_lsproxy.evaluating.cases import BadRow, Columns, Row, plain_name
from pytest_lsproxy.session import Session

SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".csv", ".tsv")
LARGEST_MIB = 100
# The names under which an object may hold the list of cases.
_LISTS = ("cases", "examples", "tests", "rows", "data")
_BLANK = re.compile(r"[\s\ufeff]*")


def read(path: Path, columns: Columns, session: Session) -> Iterator[Row]:
    suffix = path.suffix.lower()
    text = _text(path)
    if text.lstrip().startswith("```"):
        raise BadRow(1, "the cases are inside a Markdown fence. Delete the two ``` lines.")
    if suffix in (".csv", ".tsv"):
        return tables.rows(text, columns)
    if suffix in (".jsonl", ".ndjson"):
        documents = _JsonReader(text).documents(outline=False)
        return (row for whole, lists in documents for row in ([whole] if whole else lists[""]))
    if suffix == ".json":
        return _listed(list(_JsonReader(text).documents(outline=True)))
    reply = session.link.ask("chore.yaml", text=text)
    if "problem" in reply:
        raise BadRow(reply["line"], reply["problem"])
    return _listed(reply["documents"])


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_MIB * 2**20:
            raise LsproxyError(f"{path} is over the limit of {LARGEST_MIB} MiB. Split it.")
        # Line ends become \n inside values too, so a Windows checkout sends the same prompts.
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise LsproxyError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadRow(line, 'this is not UTF-8. Save it as UTF-8 ("CSV UTF-8" in Excel).') from None


def _listed(documents: list[Any]) -> Iterator[Row]:
    """A document is (its own row, or None for a list; the rows of each list in it, by name)."""
    for whole, lists in documents:
        if whole is None:
            yield from lists[""]
            continue
        line, value = whole
        names = {plain_name(name): name for name in value} if isinstance(value, dict) else {}
        holders = [names[name] for name in _LISTS if names.get(name) in lists]
        if len(documents) > 1 or "inputs" in names or not names:
            yield line, value
        elif len(holders) == 1:
            yield from lists[holders[0]]
        else:
            raise BadRow(line, 'expected a list of cases, alone or under the name "cases".')


class _JsonReader:
    """`json` decodes each case; this steps from one to the next, to know its line."""

    def __init__(self, text: str):
        self._text, self._at = text, 0
        self._line, self._counted = 1, 0
        self._decode = json.JSONDecoder(object_pairs_hook=self._object).raw_decode

    def documents(self, *, outline: bool) -> Iterator[tuple[Row | None, dict[str, list[Row]]]]:
        while self._peek():
            if self._peek() == "[":
                yield None, {"": self._list()}
            elif outline and self._peek() == "{":
                yield self._outline()
            else:
                yield self._row(), {}

    def _list(self) -> list[Row]:
        return [self._row() for _ in self._items("]")]

    def _outline(self) -> tuple[Row, dict[str, list[Row]]]:
        line, pairs, lists = self._here(), [], {}
        for _ in self._items("}"):
            if self._peek() != '"':
                raise self._invalid("expecting a name in double quotes")
            name = self._row()[1]
            self._take(":")
            if self._peek() == "[":
                lists[name] = self._list()
                pairs.append((name, [value for _, value in lists[name]]))
            else:
                pairs.append((name, self._row()[1]))
        return (line, self._object(pairs)), lists

    def _items(self, closer: str) -> Iterator[None]:
        self._at += 1
        while self._peek() != closer:
            yield
            if self._peek() != closer:
                self._take(",")
        self._at += 1

    def _row(self) -> Row:
        self._peek()
        line = self._here()
        try:
            value, self._at = self._decode(self._text, self._at)
        except json.JSONDecodeError as error:
            # A row that is cut short shows only on the next line, so its own is named too.
            place = f"line {error.lineno}, column {error.colno}"
            problem = f"{error.msg.removesuffix(' at')} at {place}"
            if self._text.startswith(("//", "/*", "#"), error.pos):
                problem = f"JSON has no comments, and there is one at {place}"
            raise BadRow(line, f"this is not valid JSON: {problem}.") from None
        except (ValueError, RecursionError):
            raise BadRow(line, "a value is nested too deeply, or a number is too long.") from None
        return line, value

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            twice = Counter(name for name, _ in pairs).most_common(1)[0][0]
            raise BadRow(self._line, f"{twice!r} is given twice in one object. Keep one.")
        return found

    def _peek(self) -> str:
        self._at = _BLANK.match(self._text, self._at).end()  # type: ignore[union-attr]
        return self._text[self._at : self._at + 1]

    def _take(self, mark: str) -> None:
        if self._peek() != mark:
            raise self._invalid(f"expecting '{mark}'")
        self._at += 1

    def _here(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _invalid(self, problem: str) -> BadRow:
        return BadRow(self._here(), f"this is not valid JSON: {problem}.")
