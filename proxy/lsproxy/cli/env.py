"""`lsproxy env`."""

import os
import re
import shlex
import sys
from collections.abc import Callable

import click

from lsproxy import settings as project_settings
from lsproxy.errors import LsproxyError
from lsproxy.routing import daemon, environment, placeholders


def _posix(name: str, value: str | None) -> str:
    return f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"


def _fish(name: str, value: str | None) -> str:
    if value is None:
        return f"set -e {name}; true"
    return "set -gx {} '{}'".format(name, re.sub(r"[\\']", r"\\\g<0>", value))


def _powershell(name: str, value: str | None) -> str:
    if value is None:
        return f"$env:{name} = $null"
    # PowerShell takes typographic quotes for plain ones.
    return "$env:{} = '{}'".format(name, re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", value))


_SHELLS: dict[str, Callable[[str, str | None], str]] = {
    "bash": _posix,
    "zsh": _posix,
    "fish": _fish,
    "powershell": _powershell,
}


@click.command("env")
@click.option(
    "--shell",
    type=click.Choice(list(_SHELLS), case_sensitive=False),
    help="By default, the one in $SHELL.",
)
@click.option("--unset", is_flag=True, help="Print what takes the routing out again.")
def command(shell: str | None, unset: bool) -> None:
    """Print the variables that send a shell's programs through the running proxy.

    \b
    Examples:
      eval "$(lsproxy env)"
      lsproxy env --shell fish | source
      lsproxy env --shell powershell | Out-String | Invoke-Expression
    """
    changes = environment.undoing(os.environ)
    if not unset:
        settings, own = project_settings.load(), environment.own(os.environ)
        if not (running := daemon.find(settings.root)) or not running.status["trust"]:
            raise LsproxyError("lsproxy is not running for this project. Run `lsproxy start`.")
        if running.status["mode"] != settings.mode:
            raise LsproxyError(
                f"The mode here is {settings.mode}, but the proxy was started in "
                f"{running.status['mode']}. Run `lsproxy stop`, then `lsproxy start` here."
            )
        routing = environment.routing(running.status["port"], running.status["trust"], own)
        changes |= environment.undoable(routing | placeholders.needed(settings, own), own)
    usual = "powershell" if sys.platform == "win32" else "bash"
    login = os.path.basename(os.environ.get("SHELL", usual)).replace("pwsh", "powershell")
    write = _SHELLS.get(shell or login, _posix)
    click.echo("\n".join(write(name, changes[name]) for name in changes if name.isidentifier()))
