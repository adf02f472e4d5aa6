import os
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import click

from lsproxy import settings
from lsproxy.cassettes import check
from lsproxy.cassettes.differences.wording import one_line
from lsproxy.cassettes.store import Store
from lsproxy.cli import browsing
from lsproxy.errors import LsproxyError
from lsproxy.plurals import counted


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--max-age", type=settings.days, metavar="AGE", help='Such as "90d" or "6w".')
def command(paths: tuple[Path, ...], max_age: float | None) -> None:
    """Check cassettes for damage, stale keys, secrets and age. Exits with 1 if it finds any.

    With PATHS it checks only the cassettes among them, or all if one is the settings file.

    \b
    Example:
      lsproxy check --max-age 90d
    """
    checked, problems = 0, []
    for project, files in _chosen(paths).items():
        store = Store(project if max_age is None else replace(project, max_age=max_age))
        count, found = check.Checker(store, os.environ).run(list(dict.fromkeys(files)))
        checked += count
        problems += found
    verdict = counted(len(problems), "problem") if problems else "no problems"
    lines = [*problems, f"Checked {counted(checked, 'cassette')}: {verdict}."]
    browsing.write(one_line(line, 2000) for line in lines)
    if problems:
        raise SystemExit(1)


def _chosen(paths: tuple[Path, ...]) -> dict[settings.Settings, list[str]]:
    """A commit hook runs at the top of a repository, which may hold several projects."""
    here, load, root_of = settings.load(), cache(settings.load), cache(settings.find_root)
    chosen: dict[settings.Settings, list[str]] = defaultdict(list)
    for path in paths or [here.cassettes]:
        if paths and not os.path.lexists(path):
            raise LsproxyError(f"{path} does not exist. Name cassettes or their folders.")
        project = here
        if (files := check.inside(path, here.cassettes)) is None:
            project = load(root_of(path if path.is_dir() else path.parent))
            files = check.inside(
                project.cassettes if path.resolve() == project.file else path, project.cassettes
            )
        chosen[project] += files or []
    return chosen
