"""`lsproxy diff`."""

from pathlib import Path

import click

from lsproxy import settings
from lsproxy.cli import browsing
from lsproxy.errors import LsproxyError


def _complete(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    from lsproxy.cassettes.review.history import revisions

    try:
        return revisions(Path.cwd(), start)
    except LsproxyError:
        return []


@click.command("diff")
@click.argument("revision", default="HEAD", metavar="[REV]", shell_complete=_complete)
@click.option("--markdown", is_flag=True, help="Print a comment for a pull request.")
def command(revision: str, markdown: bool) -> None:
    """Show how prompts, answers, tokens and cost have changed since a git revision.

    REV is HEAD unless given. `main...` is where the current branch left main.

    \b
    Examples:
      lsproxy diff
      lsproxy diff origin/main... --markdown > comment.md
    """
    from lsproxy.cassettes.review import comparison, rendering
    from lsproxy.cassettes.store import Store

    diff = comparison.since(Store(settings.load()), revision)
    browsing.write([rendering.markdown(diff)] if markdown else rendering.terminal(diff))
    browsing.end(diff.broken)
