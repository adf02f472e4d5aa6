"""`lsproxy show`."""

from functools import partial
from typing import Any

import click

from lsproxy import settings
from lsproxy.cli import browsing


@click.command("show")
@browsing.choosing_calls
@click.option("--full", is_flag=True, help="Do not shorten long messages.")
def command(as_json: bool, full: bool, **choices: Any) -> None:
    """Show recorded calls as conversations, with streams joined.

    Choose them by a test as pytest prints it (or the start of one), a file or folder, or a key.

    \b
    Examples:
      lsproxy show 'tests/test_app.py::test_hello[fr]'
      lsproxy show --text refund
    """
    from lsproxy.cassettes.review import listing
    from lsproxy.cassettes.review.selection import Query, select
    from lsproxy.cassettes.store import Store

    store, query = Store(settings.load()), Query(**choices)
    if as_json:
        details, broken = select(store, query, partial(listing.details, store))
        browsing.write_json(details)
    else:
        pages, broken = select(store, query, partial(listing.page, store, full=full))
        browsing.write(pages or [listing.nothing(store, query)])
    browsing.end(file.message for file in broken)
