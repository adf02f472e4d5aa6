"""The `lsproxy` command. Each subcommand is a module, imported only when it runs."""

import importlib
from typing import Any, cast

import click
from click.shell_completion import CompletionItem

from lsproxy.errors import LsproxyError, printable

COMMANDS = {
    "init": "Set this project up for lsproxy.",
    "start": "Start the project's proxy.",
    "stop": "Stop it.",
    "status": "Say whether it runs, and what it has done.",
    "env": "Print the variables that route a shell through it.",
    "run": "Run a command with its LLM calls recorded and replayed.",
    "ls": "List recorded calls.",
    "show": "Show recorded calls as conversations.",
    "diff": "Show how the cassettes have changed since a git revision.",
    "check": "Check cassettes for damage, stale keys, secrets and age.",
    "prune": "Remove cassettes that no test uses.",
    "rekey": "Give cassettes new keys after the settings change.",
    "import": "Convert recordings from vcrpy, langsmith[vcr] or cassetter.",
    "drift": "Ask the providers again, and rank how far answers have moved.",
    "report": "Write a run, or two side by side, as one HTML file.",
    "upload": "Send a run to LangSmith.",
    "doctor": "Try each installed client through the proxy.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        return cast(click.Command, importlib.import_module(f"{__name__}.{module}").command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in COMMANDS if name.startswith(incomplete)]
        items = [CompletionItem(name, help=COMMANDS[name]) for name in names]
        return items + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LsproxyError as error:
            raise click.ClickException(printable(str(error))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="lsproxy", prog_name="lsproxy")
def main() -> None:
    """Record LLM API calls once, and replay them in tests.

    \b
    Example:
      lsproxy init && pytest && git add cassettes
    """
