"""`lsproxy stop`."""

from pathlib import Path

import click

from lsproxy.routing import daemon
from lsproxy.settings import find_root


@click.command("stop")
def command() -> None:
    """Stop this project's proxy.

    \b
    Example:
      lsproxy stop
    """
    if running := daemon.find(find_root(Path.cwd())):
        daemon.stop(running)
    click.echo("lsproxy has stopped." if running else "lsproxy was not running.")
