"""What `ls`, `show` and `diff` share: the choice of calls, and how they print."""

import json
import sys
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import click
from click.shell_completion import CompletionItem

from lsproxy import settings
from lsproxy.errors import LsproxyError, printable


def _age(value: str) -> float:
    try:
        return settings.days(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _complete(_: click.Context, __: click.Parameter, start: str) -> list[CompletionItem]:
    if "::" not in start:
        return [CompletionItem(start, type="file")]
    from lsproxy.cassettes.review.selection import completions
    from lsproxy.cassettes.store import Store

    try:
        return [CompletionItem(scope) for scope in completions(Store(settings.load()), start)]
    except LsproxyError:
        return []


_CHOICES = (
    click.argument("targets", nargs=-1, metavar="[TEST|PATH|KEY]...", shell_complete=_complete),
    click.option("--model", default="", metavar="NAME", help="The model's name contains this."),
    click.option("--text", default="", help="The prompt or the answer contains this, in any case."),
    click.option("--older", type=_age, metavar="AGE", help="Recorded over 12h, 90d, 6w... ago."),
    click.option("--newer", type=_age, metavar="AGE", help="Recorded within that time."),
    click.option("--json", "as_json", is_flag=True, help="Print a JSON list, one call a line."),
)


def choosing_calls(function: Callable[..., None]) -> Callable[..., None]:
    for choice in reversed(_CHOICES):
        function = choice(function)
    return function


def write(lines: Iterable[str]) -> None:
    # A pipe on Windows has a code page with no arrows in it.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    waiting = iter(lines)
    while batch := list(islice(waiting, 1000)):
        click.echo("\n".join(batch))


def write_json(items: list[Any]) -> None:
    last = len(items) - 1
    write(["[", *(json.dumps(item) + "," * (at < last) for at, item in enumerate(items)), "]"])


def end(broken: Iterable[str]) -> None:
    """Broken cassettes are named last, where they are seen, and make the exit status 1."""
    if messages := [printable(message) for message in broken]:
        click.echo("\n".join(messages), err=True)
        sys.exit(1)
