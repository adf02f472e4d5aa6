"""`lsproxy status`."""

from pathlib import Path

import click

from lsproxy.errors import printable
from lsproxy.routing import daemon, environment, summary
from lsproxy.settings import find_root


@click.command("status")
def command() -> None:
    """Say whether this project's proxy is running. If it is not, the exit status is 1.

    \b
    Example:
      lsproxy status || lsproxy start
    """
    root = find_root(Path.cwd())
    if not (running := daemon.find(root)):
        click.echo(printable(f"lsproxy is not running for {root}. `lsproxy start` starts it."))
        raise SystemExit(1)
    status = running.status
    click.echo(f"lsproxy is running at {environment.url(status['port'])} (process {status['pid']})")
    click.echo(printable(f"Project: {root}"))
    click.echo(f"So far: {summary.counts(status['sources'])}")
