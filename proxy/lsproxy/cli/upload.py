"""`lsproxy upload`."""

import contextlib
import os

import click

from lsproxy import settings
from lsproxy.cli.progress import progress
from lsproxy.errors import LsproxyError, printable
from lsproxy.runs import destinations
from lsproxy.runs.log import RunLog


@click.command()
@click.argument("wanted", metavar="[RUN]", required=False)
@click.option(
    "--redirect",
    is_flag=True,
    help="Send tests that named their own client to the environment's LangSmith too.",
)
def command(wanted: str | None, redirect: bool) -> None:
    """Send a run from the run log to LangSmith. What is there already is not sent again.

    RUN is the start of a run's id, or the name that LSPROXY_RUN gave it. The default is the
    latest run.

    \b
    Example:
      LANGSMITH_API_KEY=... lsproxy upload
    """
    with RunLog.existing(settings.load().state) as log:
        runs = log.find(wanted)[::-1]
        if not destinations.tracked(os.environ):
            raise LsproxyError(f"Nothing was sent: {destinations.NOT_TRACKED}. Unset it.")
        if not destinations.variable(os.environ, "API_KEY"):
            raise LsproxyError(f"Nothing was sent: {destinations.NO_KEY}. Set it.")
        from lsproxy.runs.upload import Uploader

        for run in runs:
            total = sum(log.outcomes(run["id"]).values())
            with progress(total, "Uploading") as advance:
                uploader = Uploader(os.environ, redirect=redirect, progress=advance)
                with contextlib.closing(uploader):
                    uploader.send(log, run)
            status = uploader.status()
            click.echo(f"Run {run['id'][:13]}: {status['sent']} of {total} tests are in LangSmith.")
            for suite, url in status["urls"].items():
                click.echo(printable(f"{suite}: {url}"))
            if problem := destinations.problem(run, status["unsent"], status["problem"]):
                raise LsproxyError(problem)
