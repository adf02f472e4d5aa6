"""A comparison of cassettes, for a terminal or for a pull request."""

import re
from collections import Counter
from collections.abc import Iterator

from click import style

from lsproxy.cassettes.differences.wording import Line, one_line
from lsproxy.cassettes.review.calls import CallChange, Kind
from lsproxy.cassettes.review.comparison import Diff, ScopeChange
from lsproxy.plurals import counted

# GitHub takes 65,536 characters. The rest is left for whatever posts the comment.
COMMENT_BYTES = 60_000

_MOST_CALLS = 10
_MOST_BROKEN = 10
_SHORT = 70
_KINDS: dict[Kind, str] = {
    "changed": "changed",
    "similar": "added beside a similar one",
    "added": "added",
    "removed": "removed",
    "repeated": "recorded again with the same text",
    "rekeyed": "rekeyed",
}
_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


def terminal(diff: Diff) -> Iterator[str]:
    for scope in diff.scopes:
        yield style(one_line(scope.scope, 1000), bold=True)
        for line in _scope_lines(scope, len(scope.calls)):
            yield f"  {style(line, _COLOURS[line[0]]) if line[0] in _COLOURS else line}"
        yield ""
    yield from _totals(diff, one_line(diff.revision, 100))
    yield from _recurring(diff)


def markdown(diff: Diff) -> str:
    """Users' text is only ever inside code, where it cannot link, mention or be HTML."""
    head = ["### Cassettes", *_totals(diff, _code(diff.revision))]
    if recurring := _recurring(diff):
        head.append(_block(recurring))
    if diff.broken:
        named = [f"! {one_line(message, 400)}" for message in diff.broken[:_MOST_BROKEN]]
        head += [f"**{counted(len(diff.broken), 'cassette')} could not be read.**", _block(named)]
    text = "\n\n".join(head)
    room, shown = COMMENT_BYTES - len(text.encode()) - 200, 0
    for scope in sorted(diff.scopes, key=_is_routine):
        for most in (_MOST_CALLS, 1):
            section = f"\n\n#### {_code(scope.scope)}\n\n{_block([*_scope_lines(scope, most)])}"
            if (size := len(section.encode())) <= room:
                break
        else:
            break
        text, room, shown = text + section, room - size, shown + 1
    if left := len(diff.scopes) - shown:
        text += f"\n\n{counted(left, 'more test')} did not fit. `lsproxy diff` shows them all."
    return text


def _is_routine(scope: ScopeChange) -> bool:
    return all(call.kind in ("repeated", "rekeyed") for call in scope.calls)


def _totals(diff: Diff, revision: str) -> list[str]:
    if not diff.scopes:
        return [f"No {'readable ' * bool(diff.broken)}cassette has changed since {revision}."]
    kinds = Counter(call.kind for scope in diff.scopes for call in scope.calls)
    parts = [f"{counted(kinds[k], 'call')} {_KINDS[k]}" for k in _KINDS if k in kinds]
    if moved := sum(bool(scope.moved_from) for scope in diff.scopes):
        parts.append(f"{counted(moved, 'test')} moved")
    lines = [f"Since {revision}, in {counted(len(diff.scopes), 'test')}: {', '.join(parts)}."]
    before, after = diff.spending
    if kinds:
        lines.append(f"Those calls: {after.since(before)}.")
    if "similar" in kinds or any(scope.left_behind for scope in diff.scopes):
        lines.append("Old cassettes are still there. `lsproxy prune` removes the unused ones.")
    return lines


def _recurring(diff: Diff) -> list[str]:
    """One edit to a shared prompt shows in every test, and is what a reviewer needs first."""
    counts = Counter(
        line
        for scope in diff.scopes
        for call in scope.calls
        if call.kind in ("changed", "similar")
        for line in dict.fromkeys(Line(*line[:3]) for line in call.lines)
    )
    return [f"In {count:,} calls, {line}" for line, count in counts.most_common(5) if count > 2]


def _scope_lines(scope: ScopeChange, most: int) -> Iterator[str]:
    """Each starts with the sign that a `diff` code block colours it by."""
    if scope.moved_from:
        yield f"@@ moved from {one_line(scope.moved_from, 300)} @@"
    for call in scope.calls[:most]:
        yield from _call_lines(call)
    if len(scope.calls) > most:
        yield f"  and {counted(len(scope.calls) - most, 'more call')}"


def _call_lines(call: CallChange) -> Iterator[str]:
    yield f"@@ {_KINDS[call.kind]}: {call.title} @@"
    is_whole = call.kind in ("added", "removed")
    for line in call.lines:
        if is_whole:
            yield f"{'+' if line.new else '-'} {line.where}: {line.new or line.old}"
        else:
            yield from _difference(line)
    if call.more:
        yield f"  {call.more}"
    # A call to no model, such as an upload, has only its count.
    if (call.lines or call.before != call.after) and any(call.before[1:] + call.after[1:]):
        one_side = call.after if call.after.calls else call.before
        yield f"  {one_side if is_whole else call.after.since(call.before)}"


def _difference(line: Line) -> Iterator[str]:
    if len(line.old) + len(line.new) <= _SHORT:
        yield f"  {line}"
        return
    yield f"  {line.where}:"
    for sign, text in (("-", line.old), ("+", line.new)):
        if text or line.before or line.after:
            yield f"{sign}   {line.before}{text}{line.after}"


def _block(lines: list[str]) -> str:
    text = "\n".join(lines)
    fence = _backticks(text, 3)
    return f"{fence}diff\n{text}\n{fence}"


def _code(text: str) -> str:
    text = one_line(text, 300)
    fence = _backticks(text, 1)
    return f"{fence} {text} {fence}"


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
