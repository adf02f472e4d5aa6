"""Reads CSV as spreadsheets and people save it. Cells stay text: "007" is not a number."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

from pytest_lsproxy.evaluating.cases import BadRow, Columns, Row

Record = tuple[int, list[str]]

_SEPARATORS = ",;\t|"
_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_SAMPLE = 20


def rows(text: str, columns: Columns) -> Iterator[Row]:
    separators = _SEPARATORS
    if hint := _HINT.match(text):
        separators, text = hint[1], text[hint.end() - 1 :]
    limit = csv.field_size_limit(2**31 - 1)
    try:
        readings = [_reading(text, separator, columns) for separator in separators]
        _, separator, titles, spaced = max(readings, key=lambda reading: reading[0])
        records = list(_records(text, separator, spaced))[titles:]
    finally:
        csv.field_size_limit(limit)
    return _named(records, separator, columns) if records else iter(())


def _reading(text: str, separator: str, columns: Columns) -> tuple[Any, str, int, bool]:
    """How well a separator fits, the number of title rows, and whether spaces pad the cells."""
    sample = list(islice(_records(text, separator, spaced=False, strict=False), _SAMPLE))
    titles = _titles(sample, columns)
    header = sample[titles][1] if sample else []
    known = sum(columns.known(name.strip()) is not None for name in header)
    fitting = sum(len(cells) == len(header) for _, cells in sample[titles:]) / (len(sample) or 1)
    spaced = len(header) > 1 and all(name != name.strip() for name in header[1:] if name)
    # Even rows under a lone cell may be a table under its title: too doubtful to read as text.
    widths = [len(cells) for _, cells in sample[titles + 1 :]]
    is_table = not known and len(widths) > 1 and min(widths) == max(widths) > 1
    return (
        (len(header) > 1, is_table and len(header) == 1, fitting, known, len(header)),
        separator,
        titles,
        spaced,
    )


def _titles(sample: list[Record], columns: Columns) -> int:
    """The number of rows above the header. A lone header over cells with stray commas looks much
    like a title over a header, so something must show which it is."""
    comments = 0
    for at, (line, cells) in enumerate(sample):
        if at == comments and re.match(r"#\s*\S", cells[0]) and not _is_header(cells, sample[at:]):
            comments += 1
        elif any(columns.known(cell.strip()) for cell in cells):
            return at
        elif any(cell.strip() for cell in cells[1:]):
            if at == comments:
                return at
            is_phrase = " " in sample[comments][1][0].strip()
            is_set_apart = len(sample[at - 1][1]) > 1 or line > sample[at - 1][0] + 1
            return at if is_phrase and is_set_apart else comments
    return comments if comments < len(sample) else 0


def _is_header(cells: list[str], records: list[Record]) -> bool:
    """As in `#id,question`."""
    return len(cells) == len(records[-1][1]) > 1 and all(cell.strip() for cell in cells)


def _records(text: str, separator: str, spaced: bool, strict: bool = True) -> Iterator[Record]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=spaced, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise BadRow(
            line, 'a quoted cell does not end properly. Inside quotes, write each " as "".'
        ) from None


def _named(records: list[Record], separator: str, columns: Columns) -> Iterator[Row]:
    header_line, header = records[0]
    names = [name.strip() for name in header]
    used = [name for name in names if name]
    if len(set(used)) < len(used):
        raise BadRow(header_line, "two columns have the same name. Rename one.")
    try:
        places = columns.places(used)
    except ValueError as error:
        raise BadRow(header_line, str(error)) from None
    whole = [n for n, p in places.items() if p and p[1] is None and p[0] not in ("id", "split")]
    if len(names) == 1 and not columns.known(names[0]) and _gap_follows(records):
        raise BadRow(
            header_line,
            "this could be a title or the header. Delete the title, or the empty row under the "
            "header, or name the column in `input_keys`.",
        )
    width = names.index(used[-1]) + 1
    for line, cells in records[1:]:
        if [cell.strip().lstrip("\ufeff") for cell in cells] == names and len(used) > 1:
            continue  # two files were joined
        stray = [c for c, name in zip(cells, names, strict=False) if c.strip() and not name]
        if not names[0] and cells[0].strip().isdigit():  # the row numbers that pandas writes
            stray.pop(0)
        if len(cells) < width or stray or any(cell.strip() for cell in cells[len(names) :]):
            raise BadRow(
                line,
                f"this row has {len(cells)} cells, and the header on line {header_line} names "
                f"{len(used)}. Give every column a name and every row all its cells, put quotes "
                f"round a cell that holds {separator!r}, and delete any title or footer.",
            )
        # Spaces round a cell cannot be seen in a spreadsheet, but code needs its indentation.
        texts = (cell if "\n" in cell else cell.strip() for cell in cells)
        row: dict[str, Any] = {name: t for name, t in zip(names, texts, strict=False) if name}
        for name in whole:
            row[name] = _object(row[name], line, name)
        yield line, row


def _gap_follows(records: list[Record]) -> bool:
    """After the first row, and not after every row, as when line ends have been doubled."""
    steps = [b[0] - a[0] for a, b in pairwise(records[:3])]
    return len(steps) == 2 and steps[0] > steps[1]


def _object(cell: str, line: int, name: str) -> Any:
    if not cell.lstrip().startswith("{"):
        return cell.strip()
    try:
        return json.loads(cell)
    except (ValueError, RecursionError) as error:
        raise BadRow(line, f"{name!r} is not valid JSON: {error}.") from None
