"""Rows, as the table and the chart of docs/speed.md."""

import re
from html import escape
from pathlib import Path

from benchmarks.measure import Row

_CHARTED = re.compile(r"2,000 ordinary|200 ordinary|.*shared client|An agent|200 traced")
_TABLE = re.compile(r"(?s)(<!-- figures -->\n).*(<!-- end of figures -->)")
_WIDTH, _LABELS, _LINE = 760, 150, 20


def table(rows: list[Row]) -> str:
    lines = ["| Work | | Median | Range | |", "|---|---|--:|--:|---|"]
    for row in rows:
        for number, (name, samples) in enumerate(row.samples.items()):
            spread = f"{_short(min(samples))}–{_short(max(samples))}" if len(samples) > 1 else ""
            median = f"{_short(row.median(name))} {row.unit}"
            trouble = "; ".join(row.troubles.get(name, ()))
            lines.append(
                f"| {'' if number else row.work} | {name} | {median} | {spread} | {trouble} |"
            )
    return "\n".join(lines) + "\n"


def chart(rows: list[Row]) -> str:
    """One group of bars for each whole run, to the scale of its slowest."""
    marks, y = [], 24
    for row in (row for row in rows if _CHARTED.match(row.work)):
        marks.append(f'<text x="12" y="{y}" font-weight="bold">{escape(row.work)}</text>')
        slowest = max(map(row.median, row.samples))
        for name in sorted(row.samples, key=row.median):
            y += _LINE
            width = (_WIDTH - _LABELS - 130) * row.median(name) / slowest
            colour = "#2f6fde" if name.startswith("lsproxy") else "#9aa3af"
            label = f"{_short(row.median(name))} s{', with failures' * (name in row.troubles)}"
            bar = f'width="{width:.0f}" height="15" fill="{colour}"'
            marks += [
                f'<text x="{_LABELS - 8}" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{_LABELS}" y="{y - 12}" {bar}/>',
                f'<text x="{_LABELS + width + 6:.0f}" y="{y}">{label}</text>',
            ]
        y += 2 * _LINE
    size = f'width="{_WIDTH}" height="{y - _LINE}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *marks, "</svg>\n"])


def publish(rows: list[Row], docs: Path) -> None:
    page = docs / "speed.md"
    text = _TABLE.sub(lambda match: match[1] + table(rows) + match[2], page.read_text("utf-8"))
    page.write_text(text, "utf-8")
    (docs / "images/speed.svg").write_text(chart(rows), "utf-8")


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
