"""`lsproxy run`."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import click

from lsproxy import settings as project_settings
from lsproxy.errors import LsproxyError, printable
from lsproxy.protocol import Scope
from lsproxy.routing import guest, node, summary
from lsproxy.routing.attachment import Attachment

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT")


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option(
    "--mode",
    type=click.Choice(project_settings.MODES, case_sensitive=False),
    help="By default auto, or replay under CI.",
)
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
def command(mode: str | None, words: tuple[str, ...]) -> None:
    """Run a command with its LLM calls recorded and replayed.

    The exit status is the command's, or 1 if it was 0 although a call missed.

    \b
    Example:
      lsproxy run -- npx jest
    """
    if not (program := shutil.which(words[0])):
        click.echo(printable(f"Error: {words[0]} is not a program. Check its name."), err=True)
        raise SystemExit(127)
    if mode:
        os.environ["LSPROXY_MODE"] = mode  # for a pytest inside
    settings = project_settings.load()
    again = ["lsproxy run --mode=", f" -- {shlex.join(words)}"]
    scope: Scope = {"name": _scope_name(words), "shared": True, "by_test": True, "command": again}
    with Attachment(settings, scope, loopback=True) as attachment:
        os.environ.update(guest.variables(program, os.environ) | node.guarded_path(os.environ))
        status = _run(program, words)
        tally = attachment.tally("failed" if status else "passed")
    if any(tally[part] for part in ("sources", "other_hosts", "notes", "problems")):
        click.echo("\n".join(summary.lines(tally, settings.mode)), err=True)
    raise SystemExit(128 - status if status < 0 else status or bool(tally["problems"]))


def _scope_name(words: tuple[str, ...]) -> str:
    """The program and its first plain words, so that an added option keeps its recordings."""
    program = re.sub(r"(?<=python)[\d.]+$", "", Path(words[0]).name.removesuffix(".exe"))
    rest = (word for word in words[1:3] if word != "-m")
    plain = takewhile(lambda word: not word.startswith("-") and not os.path.isabs(word), rest)
    return "@run/" + "-".join(re.sub(r"\W+", "_", word) for word in (program, *plain))


def _run(program: str, words: tuple[str, ...]) -> int:
    def pass_on(number: int, _: object) -> None:
        # A terminal has sent these to the command already, and a second Ctrl-C means more.
        if signal.Signals(number).name not in _FROM_THE_KEYBOARD or not _in_the_foreground():
            early.append(number) if process is None else process.send_signal(number)

    early: list[int] = []
    process = None
    for name in _PASSED_ON:
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), pass_on)
    try:
        process = subprocess.Popen([program, *words[1:]], close_fds=False)
    except OSError as error:
        raise LsproxyError(f"{program} cannot be run: {error.strerror}.") from None
    for number in early:
        process.send_signal(number)
    return process.wait()


def _in_the_foreground() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
