import webbrowser
from datetime import datetime
from pathlib import Path

import click

from lsproxy import settings
from lsproxy.cli.progress import progress
from lsproxy.errors import printable
from lsproxy.runs.log import RunLog
from lsproxy.runs.report import page


@click.command()
@click.argument("runs", nargs=-1, metavar="[RUN] [RUN]")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. The default is .lsproxy/report.html.",
)
@click.option("--open", "show", is_flag=True, help="Open the report in a browser.")
@click.option("--list", "listing", is_flag=True, help="List the runs instead, newest first.")
def command(runs: tuple[str, ...], output: Path | None, show: bool, listing: bool) -> None:
    """Write a run, or two side by side, as one HTML file that needs no network.

    RUN is `latest` (the default), `previous`, the start of a run's id, or a run's name. Of two
    runs, the first is the baseline.

    \b
    Examples:
      lsproxy report --open
      lsproxy report previous latest -o change.html
    """
    if len(runs) > 2:
        raise click.UsageError("Give one run, or two to compare.")
    state = settings.load().state
    with RunLog.existing(state) as log:
        if listing:
            _list(log)
            return
        sides = [page.Side(log, wanted) for wanted in runs or ("latest",)]
        path = output or state / "report.html"
        total = sum(len(side.numbers) for side in sides)
        with progress(total, "Writing") as advance:
            page.write(path, sides, advance)
    labels = " and ".join(side.label for side in sides)
    click.echo(printable(f"Wrote {labels} to {path}"))
    if show and not webbrowser.open(path.resolve().as_uri()):
        click.echo("No browser was found. Open that file yourself.", err=True)


def _list(log: RunLog) -> None:
    for run in log.runs():
        when = datetime.fromtimestamp(run["started"]).strftime("%Y-%m-%d %H:%M")
        outcomes = ", ".join(f"{n} {outcome}" for outcome, n in log.outcomes(run["id"]).items())
        words = (run["id"][:8], when, run.get("name"), run.get("git", {}).get("branch"), outcomes)
        click.echo(printable("  ".join(filter(None, words))))
