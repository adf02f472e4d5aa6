"""Writes the page, a block of tests at a time, so that memory stays flat however long the run."""

import base64
import hashlib
import json
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from lsproxy.errors import LsproxyError
from lsproxy.runs.log import RunLog
from lsproxy.runs.report.entries import entry

_BLOCK = 200
_SCRIPTS = ("dom", "format", "data", "query", "summary", "list", "values", "trace", "test", "main")
_json = json.JSONEncoder(separators=(",", ":"), check_circular=False, allow_nan=False).encode


class Side:
    """One column of the report: a run, or all the shards that share its name."""

    def __init__(self, log: RunLog, wanted: str | None = None) -> None:
        self.log = log
        self.runs = log.find(wanted or "latest")[::-1]
        self.numbers = [number for run in self.runs for number in log.numbers(run["id"])]

    @property
    def label(self) -> str:
        return self.runs[0].get("name") or self.runs[0]["id"][:8]

    def heading(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "started": self.runs[0]["started"],
            "shards": len(self.runs),
            "unfinished": any("ended" not in run for run in self.runs),
            "git": self.runs[-1].get("git", {}),
        }


def write(
    path: Path, sides: Sequence[Side], advance: Callable[[int], object] = lambda tests: None
) -> None:
    """All or nothing. `advance` is told how many more tests have been written."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise LsproxyError(f"{path} is not the name of an HTML file. End it in .html.")
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    style = "\n".join(_asset(f"{name}.css") for name in ("theme", "overview", "test"))
    page = jinja2.Template(_asset("page.html"), autoescape=True, trim_blocks=True).generate(
        script=script,
        script_hash=_hash(script),
        style=style,
        style_hash=_hash(style),
        comparing=len(sides) == 2,
        headings=_pack([side.heading() for side in sides]),
        blocks=_blocks(sides, advance),
    )
    draft = path.parent / f".{os.getpid()}.report.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8") as file:
                file.writelines(page)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise LsproxyError(
            f"{path} cannot be written: {error.strerror}. Choose another place with --output."
        ) from None


def _blocks(sides: Sequence[Side], advance: Callable[[int], object]) -> Iterator[dict[str, Any]]:
    for index, side in enumerate(sides):
        for start in range(0, len(side.numbers), _BLOCK):
            results = side.log.read(side.numbers[start : start + _BLOCK])
            rows, details, texts = map(_pack, zip(*map(entry, results.values()), strict=True))
            yield {"side": index, "rows": rows, "details": details, "texts": texts}
            advance(len(results))


def _pack(data: Any) -> str:
    """Base64 holds nothing that could end an HTML element, and the browser can unpack it later."""
    return base64.b64encode(zlib.compress(_json(data).encode(), 3)).decode()


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _asset(name: str) -> str:
    return (files("lsproxy.runs.report") / "assets" / name).read_text(encoding="utf-8")
