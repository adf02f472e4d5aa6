"""`lsproxy ls`."""

import shutil
from functools import partial
from typing import Any

import click

from lsproxy import settings
from lsproxy.cli import browsing


@click.command("ls")
@browsing.choosing_calls
def command(as_json: bool, **choices: Any) -> None:
    """List recorded calls, test by test.

    Choose them by a test as pytest prints it (or the start of one), a file or folder, or a key.

    \b
    Examples:
      lsproxy ls tests/test_app.py::test_hello
      lsproxy ls --model gpt-4o --older 90d --json
    """
    from lsproxy.cassettes.review import listing
    from lsproxy.cassettes.review.selection import Query, select
    from lsproxy.cassettes.store import Store

    store, query = Store(settings.load()), Query(**choices)
    if as_json:
        summaries, broken = select(store, query, partial(listing.summary, store))
        browsing.write_json(summaries)
    else:
        rows, broken = select(store, query, listing.row)
        width = shutil.get_terminal_size((160, 24)).columns
        browsing.write(listing.table(rows, width) if rows else [listing.nothing(store, query)])
    browsing.end(file.message for file in broken)
