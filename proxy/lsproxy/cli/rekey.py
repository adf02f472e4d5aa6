import os
from collections.abc import Iterator

import click

from lsproxy import settings
from lsproxy.cassettes import catalog, usage
from lsproxy.cassettes.redaction import Redactor
from lsproxy.cassettes.rekey import Change, Rekeying
from lsproxy.cassettes.review.selection import Query, select
from lsproxy.cassettes.store import Store
from lsproxy.cli import browsing
from lsproxy.errors import LsproxyError, printable
from lsproxy.plurals import counted


@click.command()
@click.argument("targets", nargs=-1, metavar="[TEST|PATH|KEY]...")
@click.option(
    "--mask", multiple=True, metavar="PATTERN", help="The `mask` of these tests' marker, in full."
)
@click.option("--no-mask", is_flag=True, help="These tests' marker no longer has a `mask`.")
@click.option("--dry-run", "-n", is_flag=True, help="Say what would change, and change nothing.")
def command(targets: tuple[str, ...], mask: tuple[str, ...], no_mask: bool, dry_run: bool) -> None:
    """Give cassettes new keys after `mask`, `ignore_fields`, `unordered` or `redact` change.

    It makes no live call and drops no answer. Recordings that collide are named and left as they
    are, and then the exit status is 1.

    \b
    Examples:
      lsproxy rekey
      lsproxy rekey tests/test_app.py::test_today --mask '\\d{4}-\\d\\d-\\d\\d'
    """
    if (mask or no_mask) and (not targets or (mask and no_mask)):
        raise LsproxyError("Give either --mask or --no-mask, and the tests that have the marker.")
    try:
        settings.check_patterns(mask)
    except ValueError as error:
        raise LsproxyError(f"--mask {error}.") from None
    store = Store(settings.load())
    marked: set[str] = set()
    if targets:
        calls, broken = select(
            store,
            Query(targets),
            lambda call: (call.folder, call.cassette.key, call.cassette.scope),
        )
        among = sorted({call[:2] for call in calls} | {(file.folder, file.key) for file in broken})
        marked = {call[2] for call in calls if (mask or no_mask) and usage.is_test(call[2])}
    else:
        among = catalog.places(store)
    rekeying = Rekeying(store, os.environ, dict.fromkeys(marked, mask))
    changes, troubles = [], []
    for found in rekeying.run(among, dry_run=dry_run):
        if isinstance(found, catalog.Broken):
            troubles.append(found.message)
        elif found.refused:
            files = " and ".join(store.shown(*place) for place in found.old)
            troubles.append(f"Left {files} unchanged. {found.refused}")
        else:
            changes.append(found)
    redacted = Redactor.of(store.settings, os.environ).text
    browsing.write(printable(redacted(line)) for line in _lines(store, changes, dry_run))
    browsing.end(map(redacted, troubles))


def _lines(store: Store, changes: list[Change], dry_run: bool) -> Iterator[str]:
    for change in changes:
        # A folder that is left behind was named for a secret.
        folders = {folder for folder, _ in change.new}
        was = [(folder if folder in folders else "…", key) for folder, key in change.old]
        old, new = (", ".join(store.shown(*place) for place in side) for side in (was, change.new))
        notes = ["redacted"] * change.redacted + ["split"] * (len(change.new) > len(change.old))
        notes += ["they collide, so one file now holds each call's own answer"] * change.merged
        yield old + (f" -> {new}" if new != old else "") + "".join(f" ({note})" for note in notes)
    count = counted(sum(len(change.old) for change in changes), "cassette")
    yield f"{'Would rekey' if dry_run else 'Rekeyed'} {count}."
    if any(change.redacted for change in changes):
        yield "A secret that was ever committed is still in git's history: revoke it."
