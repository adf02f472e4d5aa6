"""How a traced run ends in the terminal: its feedback, its experiments and, if asked, a table."""

import io
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lsproxy.cassettes.differences.wording import one_line
from lsproxy.records import Result, UploadStatus
from lsproxy.runs.log import Mean, RunLog

_MOST_SUITES = 20
_MOST_KEYS = 12
_CELL = 120  # characters
_COLUMNS = ("Test", "Inputs", "Ref outputs", "Outputs", "Status", "Feedback", "Duration")


def lines(means: Sequence[Mean], status: UploadStatus) -> list[str]:
    by_suite: dict[str, list[str]] = defaultdict(list)
    for mean in sorted(means, key=lambda mean: (mean.suite, mean.key != "pass")):
        by_suite[mean.suite].append(_mean(mean))
    suites = sorted(by_suite.keys() | status["urls"].keys())
    found = []
    for suite in suites[:_MOST_SUITES]:
        scores = by_suite[suite][:_MOST_KEYS]
        if more := len(by_suite[suite]) - len(scores):
            scores.append(f"and {more} more")
        found.append(f"{one_line(suite, _CELL)}: {', '.join(scores) or 'no scores'}")
        if url := status["urls"].get(suite):
            found.append(f"  LangSmith: {url}")
    if len(suites) > _MOST_SUITES:
        found.append(f"And {len(suites) - _MOST_SUITES} more suites: run `lsproxy report`.")
    return found + [status["problem"]] * bool(status["problem"])


def table(state: Path, run_id: str, width: int) -> list[str]:
    """One for each suite, with a row for each repetition of each test."""
    from rich.console import Console
    from rich.table import Column, Table

    tables: dict[str, Table] = {}
    with RunLog(state) as log:
        for result in log.results(run_id):
            if (suite := result["suite"]) not in tables:
                columns = (Column(name, overflow="fold") for name in _COLUMNS)
                tables[suite] = Table(*columns, title=one_line(suite, _CELL), title_justify="left")
            tables[suite].add_row(*_row(result))
    text = io.StringIO()
    console = Console(file=text, width=width, markup=False, emoji=False, color_system=None)
    console.print(*tables.values())
    return [line.rstrip() for line in text.getvalue().splitlines()]


def _mean(mean: Mean) -> str:
    text = f"{one_line(mean.key, _CELL)} {_number(mean.mean)}"
    if mean.previous is None:
        return text
    change = round(mean.mean - mean.previous, 3)
    return f"{text} ({'+' * (change > 0)}{_number(change) if change else 'unchanged'})"


def _number(value: float) -> str:
    return f"{round(value, 3):.10g}"


def _row(result: Result) -> list[str]:
    name = result["node_id"].partition("::")[2]
    repetition = f" #{number + 1}" if (number := result.get("repetition")) else ""
    scores = (
        f"{one_line(each['key'], _CELL)}: {_cell(each.get('score', each.get('value')))}"
        for each in result["feedback"]
        if each["key"] != "pass"
    )
    return [
        one_line(name, _CELL) + repetition,
        *(_cell(result.get(field)) for field in ("inputs", "reference_outputs", "outputs")),
        result["outcome"],
        "\n".join(scores),
        f"{result['ended'] - result['started']:.2f}s",
    ]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return _number(value)
    return "" if value in (None, {}) else one_line(json.dumps(value, ensure_ascii=False), _CELL)
