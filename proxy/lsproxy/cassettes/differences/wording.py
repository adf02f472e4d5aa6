"""Changes as short lines, such as `system prompt, line 3: Monday → Tuesday`."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from lsproxy.cassettes.differences.changes import ABSENT, MOST, Change
from lsproxy.cassettes.differences.words import MOST_EDITS
from lsproxy.cassettes.key import MASKED, ORDER
from lsproxy.errors import printable

_CONTEXT = 30


class Line(NamedTuple):
    """One difference, safe to print. `old` or `new` is empty if text only came or went."""

    where: str
    old: str
    new: str
    before: str = ""
    after: str = ""

    def __str__(self) -> str:
        old, new = (f'"{s}"' if s != s.strip() else s for s in (self.old, self.new))
        change = f"{old} → {new}" if old and new else f"added {new}" if new else f"removed {old}"
        if not (self.before or self.after):
            return f"{self.where}: {change}"
        return f'{self.where}: {change}   (in "{self.before}{self.new or self.old}{self.after}")'


def lines(changes: list[Change], most: int, width: int = 80) -> tuple[list[Line], str]:
    """At most `most` lines with values cut to `width`, and a note of what is left out."""
    counts = [1 if _is_rewritten(change) else len(change.edits) for change in changes]
    # One much-edited prompt must not crowd out a changed model.
    each = max(1, most - len(changes) + 1)
    found = (
        line._replace(old="<hidden>") if line.old and change.hides_a_secret else line
        for change in changes
        for line in islice(_lines(change, width), each)
    )
    shown = list(islice(found, most))
    left = sum(counts) - len(shown)
    uncounted = len(changes) == MOST or MOST_EDITS in counts
    return shown, f"and {'at least ' * uncounted}{left} more" if left else ""


def one_line(text: str, width: int) -> str:
    """Safe to print, and cut in the middle if it is longer than `width`."""
    if len(text) > width:
        text = f"{text[: width * 2 // 3]}…{text[len(text) - width // 3 + 1 :]}"
    text = text.replace(MASKED, "<masked>").replace("\0id", "id ")
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def _lines(change: Change, width: int) -> Iterator[Line]:
    where = one_line(str(change.place), 120)
    old, new = change.old, change.new
    if change.reordered:
        at = next(i for i in range(len(old)) if repr(old[i]) != repr(new[i]))
        ours, theirs = (", ".join(map(_name, side[at : at + 20])) for side in (old, new))
        yield Line(f"{where}, in another order", one_line(ours, width), one_line(theirs, width))
    elif not change.is_text:
        yield Line(where, _value(old, width), _value(new, width))
    elif _is_rewritten(change):
        yield Line(where, one_line(old, width) or '""', one_line(new, width) or '""')
    else:
        numbered, line, at = "\n" in old or "\n" in new, 1, 0
        for edit in change.edits:
            line += new.count("\n", at, edit.new_start)
            at = edit.new_start
            ours, theirs = old[edit.start : edit.end], new[at : edit.new_end]
            before = new[max(0, at - _CONTEXT - 1) : at].rpartition("\n")[2]
            after = new[edit.new_end : edit.new_end + _CONTEXT + 1].partition("\n")[0]
            if len(before) > _CONTEXT:
                before = "…" + before.split(" ", 1)[-1]
            if len(after) > _CONTEXT:
                after = after.rsplit(" ", 1)[0] + "…"
            shown = one_line(ours, width), one_line(theirs, width)
            if len(theirs or ours) > _CONTEXT * 2:
                before = after = ""
            context = one_line(before, width), one_line(after, width)
            yield Line(f"{where}, line {line}" if numbered else where, *shown, *context)


def _is_rewritten(change: Change) -> bool:
    """Scattered edits would say less than the two values do."""
    if not (change.is_text and change.old and change.new) or change.place.field == "model":
        return True
    edits, length = change.edits, len(change.old) + len(change.new)
    if len(edits) == MOST_EDITS:
        edits, length = edits[:-1], edits[-1].start + edits[-1].new_start
    return len(edits) > 1 and sum(edit.size for edit in edits) > length * 0.6


def _name(item: Any) -> str:
    if type(item) is dict:
        for field in ("function", "toolSpec", "name", "role"):
            if field in item:
                return _name(item[field])
    return item[:100] if type(item) is str else _value(item, 40)


def _value(value: Any, width: int) -> str:
    if value is ABSENT:
        return ""
    if type(value) is dict and value.keys() == {"sha256", "size"}:
        return one_line(f"{value['size']} bytes (sha256 {str(value['sha256'])[:8]})", width)
    if type(value) is dict and value.keys() == {"role", "content"}:
        value = value["content"]
    text = json.dumps(_abridged(value, width), ensure_ascii=False)
    return one_line(text.replace("\\u0000masked", MASKED).replace("\\u0000id", "\0id"), width)


def _abridged(value: Any, width: int) -> Any:
    if type(value) is dict:
        return {k: _abridged(v, width) for k, v in islice(value.items(), width) if k != ORDER}
    if type(value) is list:
        return [_abridged(item, width) for item in value[:width]]
    return (
        value[:width] + value[-width:] if type(value) is str and len(value) > 2 * width else value
    )
