"""Recorded calls for a terminal or as JSON: a row each for `ls`, a conversation for `show`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import Any, NamedTuple

from click import style

from lsproxy.cassettes.differences.wording import one_line
from lsproxy.cassettes.review.selection import Query
from lsproxy.cassettes.review.spending import Spending
from lsproxy.cassettes.review.transcript import Transcript
from lsproxy.cassettes.store import Store
from lsproxy.errors import printable
from lsproxy.plurals import counted

SHORT_KEY = 8
LONGEST_TURN = 10_000

_EXCERPT = 200
_COLOURS = {"user": "cyan", "assistant": "green", "error": "red", "tool": "yellow"}


class Row(NamedTuple):
    scope: str
    cells: tuple[str, ...]
    question: str
    reply: str
    spending: Spending


def row(call: Transcript) -> Row:
    spending, priced = call.spending, call.answer.usage is not None
    cells = (
        call.cassette.key[:SHORT_KEY],
        one_line(call.answer.recorded[:10], 10),
        one_line(call.model or call.request.host, 40),
        spending.tokens if priced else "",
        spending.dollars if priced else "",
    )
    question = call.question if call.conversation else call.address
    return Row(call.cassette.scope, cells, _excerpt(question), _excerpt(call.reply), spending)


def table(rows: list[Row], width: int) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*(row.cells for row in rows), strict=True)]
    room = max(width - sum(widths) - 2 * len(widths) - 5, 40)
    scopes = 0
    for scope, own in groupby(rows, lambda row: row.scope):
        scopes += 1
        yield style(one_line(scope, 1000), bold=True)
        for row in own:
            question = _cut(row.question, max(room // 2, room - len(row.reply)))
            cells = "  ".join(map(str.ljust, row.cells, widths))
            yield f"  {cells}  {question} → {_cut(row.reply, room - len(question))}"
    total = Spending.total(row.spending for row in rows)
    yield f"\n{counted(total.calls, 'call')} in {counted(scopes, 'test')}; {total}"


def nothing(store: Store, query: Query) -> str:
    if query != Query():
        return "No recorded call matches."
    return printable(f"No calls are recorded in {store.shown('')}. Run pytest to record some.")


def summary(store: Store, call: Transcript) -> dict[str, Any]:
    used: dict[str, Any] = dict(call.answer.usage or {})
    return {
        "scope": call.cassette.scope,
        "key": call.cassette.key,
        "position": call.position,
        "file": store.shown(call.folder, call.cassette.key),
        "recorded": call.answer.recorded,
        "request": call.address,
        "status": call.answer.response.status,
        "model": call.model or None,
        **{name: used.get(name) for name in ("input_tokens", "output_tokens", "cost")},
        "prompt": call.question[:_EXCERPT],
        "answer": call.reply[:_EXCERPT],
    }


def details(store: Store, call: Transcript) -> dict[str, Any]:
    whole = {"prompt": call.question, "answer": call.reply}
    conversation = call.conversation and call.redactor.value(asdict(call.conversation))
    return summary(store, call) | whole | {"conversation": conversation}


def page(store: Store, call: Transcript, *, full: bool) -> str:
    cassette, conversation = call.cassette, call.conversation
    count = len(cassette.answers)
    facts = [call.model, f"recorded {call.answer.recorded}", call.answer.usage and call.spending]
    facts += [f"answer {call.position + 1} of {count}"] if count > 1 else []
    head = [
        store.shown(call.folder, cassette.key),
        f"{call.address} → {call.answer.response.status}",
        "; ".join(str(fact) for fact in facts if fact),
    ]
    turns = [*call.prompt, *call.replies]
    if conversation:
        given = {"parameters": conversation.parameters, "tools": conversation.tools}
        for name, value in call.redactor.value(given).items():
            head += [f"{name}: {json.dumps(value, ensure_ascii=False)}"] if value else []
        if conversation.finish_reason:
            head[2] += f"; ended by {conversation.finish_reason}"
    lines = [style(one_line(cassette.scope, 1000), bold=True)]
    lines += [style(one_line(line, len(line) if full else 400), dim=True) for line in head]
    for speaker, text in turns:
        if not full and (extra := len(text) - LONGEST_TURN) > 0:
            half = LONGEST_TURN // 2
            text = f"{text[:half]}\n[{extra:,} more characters: see --full]\n{text[-half:]}"
        # Indented, so that no line of a prompt can pass for a speaker's name.
        body = printable(text.replace("\r\n", "\n")).replace("\n", "\n  ")
        lines += ["", style(one_line(speaker, 40), _COLOURS.get(speaker), bold=True), f"  {body}"]
    return "\n".join(lines) + "\n"


def _excerpt(text: str) -> str:
    return printable(" ".join(text[: _EXCERPT * 2].split())[:_EXCERPT])


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"
