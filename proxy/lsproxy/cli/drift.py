import asyncio
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import click
from rapidfuzz.distance import Prefix

from lsproxy import settings
from lsproxy.cassettes.differences.wording import one_line
from lsproxy.cassettes.redaction import Redactor
from lsproxy.cassettes.review.selection import Query
from lsproxy.cassettes.review.spending import Spending
from lsproxy.cassettes.store import Store
from lsproxy.cli import browsing
from lsproxy.cli.progress import progress
from lsproxy.drift import questions
from lsproxy.errors import LsproxyError
from lsproxy.plurals import counted
from lsproxy.routing import environment

_MOST_SHOWN = 20
_WIDTH = 200


@click.command()
@browsing.choosing_calls
@click.option("--max-spend", type=click.FloatRange(min=0), metavar="USD", help="Stop at this.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before spending.")
@click.option("--dry-run", "-n", is_flag=True, help="State the cost, and make no call.")
def command(
    as_json: bool, max_spend: float | None, yes: bool, dry_run: bool, **choices: Any
) -> None:
    """Ask the providers again, and rank how far their answers have moved.

    It repeats only stateless calls, states the cost first, and writes no cassette. The exit status
    is 1 if a call that it meant to compare got no answer.

    \b
    Example:
      lsproxy drift tests/test_app.py --older 90d --max-spend 0.50
    """
    project, environ = settings.load(), environment.own(os.environ)
    store = Store(project if max_spend is None else replace(project, max_spend=max_spend))
    survey = questions.survey(store, Query(**choices), environ)
    redactor = Redactor.of(project, environ)
    for line in _intentions(survey, store.settings.max_spend):
        click.echo(one_line(redactor.text(line), 2 * _WIDTH), err=as_json)
    broken = [redactor.text(file.message) for file in survey.broken]
    if dry_run or not survey.questions:
        browsing.write(["[]"] * as_json)
        return browsing.end(broken)
    if not yes and not _agrees():
        raise LsproxyError("No call was made. To go ahead without being asked, add --yes.")

    from lsproxy.drift.asking import Asking

    asking = Asking(store, environ)
    with progress(len(survey.questions), "Asking") as advance:
        try:
            asyncio.run(asking.run(survey.questions, lambda: advance(1)))
        except KeyboardInterrupt:
            broken.append("Interrupted: the other calls were not asked.")
    found = asking.findings
    ranked = sorted(found.drifts, key=lambda drift: (-drift.distance, drift.scope, drift.cassette))
    moved = [drift for drift in ranked if drift.distance]
    if as_json:
        browsing.write_json([asdict(drift) for drift in ranked])
    else:
        for drift in moved[:_MOST_SHOWN]:
            browsing.write(_lines(**asdict(drift)))
        if len(moved) > _MOST_SHOWN:
            click.echo(f"and {len(moved) - _MOST_SHOWN:,} more, which --json lists")
    click.echo(
        f"{len(moved):,} of {counted(len(ranked), 'answer')} moved. "
        f"Asked {counted(found.asked, 'call')} for {Spending(cost=found.spent).dollars}.",
        err=as_json,
    )
    failures = [f"{counted(n, 'call')} not compared: {why}" for why, n in found.failures.items()]
    browsing.end([*failures, *broken])


def _intentions(survey: questions.Survey, most: float | None) -> Iterator[str]:
    for reason, count in survey.skipped.most_common():
        yield f"Skipping {counted(count, 'call')}: {reason}."
    if not survey.questions:
        yield "There is no call to ask again."
        return
    for route, count in Counter(question.route for question in survey.questions).most_common():
        yield f"{counted(count, 'live call')} to {route}"
    estimates = [question.estimate for question in survey.questions]
    line = f"This will cost about {Spending(cost=sum(filter(None, estimates))).dollars}"
    if unpriced := estimates.count(None):
        line += f", plus {counted(unpriced, 'call')} of unknown price"
    yield f"{line}." if most is None else f"{line}. It stops at max_spend (${most:g})."


def _agrees() -> bool:
    try:
        return click.confirm("Go ahead?", err=True)
    except click.Abort:
        return False


def _lines(distance: float, scope: str, model: str, new_model: str, **texts: str) -> Iterator[str]:
    models = model if new_model in (model, "") else f"{model} → {new_model}"
    yield one_line(f"{distance:4.0%}  {scope}  {models}", 2 * _WIDTH)
    yield f"      asked: {one_line(texts['question'], _WIDTH)}"
    start = Prefix.similarity(texts["old"], texts["new"]) - _WIDTH // 4
    for label, text in ("was", texts["old"]), ("now", texts["new"]):
        yield f"      {label}:   {one_line(f'…{text[start:]}' if start > 0 else text, _WIDTH)}"
