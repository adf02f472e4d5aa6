"""`lsproxy init`."""

import json
from pathlib import Path

import click

from lsproxy import settings as project_settings
from lsproxy.cassettes.importing import pending
from lsproxy.cassettes.store import Store
from lsproxy.errors import LsproxyError, printable

# pytest imports the whole LangSmith SDK for a plugin whose place ours then takes.
_NO_PLUGIN = "-p no:langsmith_plugin"
_PYTEST_FILES = ("pyproject.toml", "pytest.toml", "pytest.ini", "tox.ini", "setup.cfg")


@click.command("init")
def command() -> None:
    """Set this project up: a settings table, and a folder for cassettes. Safe to repeat.

    \b
    Example:
      lsproxy init && pytest && git add cassettes
    """
    settings = project_settings.load()
    file = settings.file or _add_table(settings.root)
    Store(settings).set_up()
    click.echo(printable(f"Settings: {file}\nCassettes: {settings.cassettes}"))
    if not _skips_langsmith_plugin(settings.root):
        click.echo(f"To start pytest a second sooner, add `{_NO_PLUGIN}` to its addopts.")
    if pending.waiting(settings.cassettes):
        click.echo("That folder holds another recorder's files: run `lsproxy import` first.")
    click.echo("Now run pytest with your keys set, and commit both.")


def _add_table(root: Path) -> Path:
    pyproject = root / "pyproject.toml"
    file = pyproject if pyproject.exists() else root / "lsproxy.toml"
    lines = [
        "# LangSmith datasets are named <project>.<test module>, in any checkout.",
        f"project = {json.dumps(root.name, ensure_ascii=False)}",
    ]
    try:
        before = file.read_bytes() if file is pyproject else b""
        if file is pyproject:
            lines[:0] = [*[""] * (1 if before.endswith(b"\n") else 2), "[tool.lsproxy]"]
        newline = "\r\n" if b"\r\n" in before else "\n"
        with file.open("ab") as out:
            out.write(newline.join([*lines, ""]).encode())
    except OSError as error:
        raise LsproxyError(f"{file} cannot be written: {error.strerror}.") from None
    return file


def _skips_langsmith_plugin(root: Path) -> bool:
    files = [root / name for name in _PYTEST_FILES if (root / name).is_file()]
    return any(b"no:langsmith_plugin" in file.read_bytes() for file in files)
