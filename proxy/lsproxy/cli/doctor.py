"""`lsproxy doctor`."""

import os
import shutil
from itertools import chain
from pathlib import Path

import click

from lsproxy.doctor import clients, surroundings
from lsproxy.errors import printable
from lsproxy.plurals import counted
from lsproxy.settings import find_root


@click.command("doctor")
@click.option(
    "--python",
    metavar="PROGRAM",
    help="The app's Python. By default, that of the active environment or the project's .venv.",
)
def command(python: str | None) -> None:
    """Try each installed client through the proxy, and say what to fix.

    Also checks the settings, the certificate authority, and proxy and CA variables. It makes no
    live call and writes nothing in the project. If there is something to fix, the exit status is 1.

    \b
    Example:
      lsproxy doctor --python .venv/bin/python
    """
    root = find_root(Path.cwd())
    python = python or clients.app_python(root, os.environ)
    python = os.path.abspath(shutil.which(python) or python)
    fixes = 0
    for finding in chain(surroundings.examine(root, os.environ), clients.examine(python)):
        fixes += bool(finding.fix)
        line = (
            f"FIX  {finding.subject}: {finding.fix}" if finding.fix else f"ok   {finding.subject}"
        )
        click.echo(printable(line))
    click.echo(f"{counted(fixes, 'thing')} to fix." if fixes else "Nothing to fix.")
    raise SystemExit(bool(fixes))
