import os
from collections import Counter
from functools import partial
from pathlib import Path

import click

from lsproxy import settings as project
from lsproxy.cassettes.importing import conversion
from lsproxy.cassettes.store import Store
from lsproxy.cli.progress import progress
from lsproxy.engine import routes
from lsproxy.errors import LsproxyError, printable
from lsproxy.plurals import counted


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and write nothing.")
def command(paths: tuple[Path, ...], dry_run: bool) -> None:
    """Convert recordings from vcrpy, pytest-recording, langsmith[vcr] or cassetter.

    PATHS are files or folders; by default, the whole project is searched. Secrets are taken out
    on the way in. The old files, and cassettes that are already there, are never changed.

    \b
    Example:
      lsproxy import tests/cassettes
    """
    store = Store(project.load())
    if not (sources := conversion.sources(store, paths)):
        where = ", ".join(map(str, paths or [store.settings.root]))
        raise LsproxyError(f"Found no recordings in {where}. Name their files or their folder.")
    router = partial(_route, routes.Routes(store.settings, os.environ))
    outcomes = []
    with progress(len(sources), "Importing") as advance:
        for path in sources:
            outcome = conversion.import_file(store, path, router, os.environ, dry_run=dry_run)
            outcomes.append(outcome)
            advance(1)
    for outcome in outcomes:
        for line in _about(outcome, store):
            click.echo(printable(line))
    click.echo(printable(_summary(outcomes, dry_run)))
    if not dry_run and any(outcome.imported for outcome in outcomes):
        click.echo(
            "Take the old recorder off these tests, then run `pytest --lsproxy-mode replay`."
        )
    if failed := sum(bool(outcome.error) for outcome in outcomes):
        raise LsproxyError(f"{counted(failed, 'file')} could not be read. Repair or delete them.")


def _route(
    known: routes.Routes, host: str, port: int, method: str, path: str
) -> tuple[conversion.Route, str]:
    server = known.server(host, port)
    if routes.is_telemetry(server.name, path):
        return "unread", server.name
    is_lookup = server.kind != "unread" and routes.is_lookup(method, server.name, path)
    return "lookup" if is_lookup else server.kind, server.name


def _about(outcome: conversion.Outcome, store: Store) -> list[str]:
    name = store.settings.shown(outcome.path)
    lines = [f"{name}: not imported: {outcome.error}"] if outcome.error else []
    if outcome.imported:
        folders = ", ".join(map(store.shown, outcome.folders))
        lines.append(f"{name}: {counted(outcome.imported, 'call')} to {folders}")
    return lines + [f"{name}: left out {call}" for call in outcome.left_out]


def _summary(outcomes: list[conversion.Outcome], dry_run: bool) -> str:
    calls = counted(sum(outcome.imported for outcome in outcomes), "call")
    read = counted(sum(not outcome.error for outcome in outcomes), "file")
    parts = [f"{'Would import' if dry_run else 'Imported'} {calls} from {read}"]
    if present := sum(outcome.present for outcome in outcomes):
        parts.append(f"{present:,} already there")
    if left_out := sum(len(outcome.left_out) for outcome in outcomes):
        parts.append(f"{left_out:,} left out")
    hosts: Counter[str] = Counter()
    for outcome in outcomes:
        hosts.update(outcome.other_hosts)
    if hosts:
        named = ", ".join(f"{host} ({count:,})" for host, count in hosts.most_common(10))
        parts.append(f"skipped traffic that is not an LLM's: {named}")
    return "; ".join(parts) + "."
