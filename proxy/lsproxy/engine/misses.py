"""Why a call may not go upstream, in words that give the next step."""

import asyncio
import shlex
from pathlib import Path

from lsproxy.cassettes.lending import Holdings
from lsproxy.engine.calls import Call
from lsproxy.engine.keys import Keys
from lsproxy.engine.scopes import OpenScope
from lsproxy.engine.worker import Worker
from lsproxy.plurals import dollars
from lsproxy.services import PLACEHOLDER, provider_at


async def refusal(worker: Worker, scope: OpenScope, call: Call, keys: Keys) -> str:
    """The message of a miss, or "" if the call may be made live."""
    holdings, foreign = await worker.run.survey()
    head = f"{scope.playback.name} has no recording of {call.request}"
    if advice := await _rekeying(scope, call):
        return f"{head}\n{advice}"
    if not (advice := await _obstacle(worker, scope, call, keys, foreign)):
        return ""
    explanation = await asyncio.to_thread(_explain, holdings, scope, call)
    return "\n".join(filter(None, [head, explanation, advice]))


def expired(scope: OpenScope, call: Call, what: str) -> str:
    return (
        f"{call.request} needs {what}, which came from a replay and which the provider no longer "
        f"accepts.\nRecord {scope.playback.name} afresh: {scope.command('record')}"
    )


async def _rekeying(scope: OpenScope, call: Call) -> str:
    """A change of the matching settings must not pay for every call again."""
    playback = scope.playback
    if playback.mode == "record" or playback.endless or not playback.untouched():
        return ""
    if not (old := await asyncio.to_thread(playback.under_other_rules, call.key)):
        return ""
    command = "lsproxy rekey"
    if (masks := playback.rules.test_mask) != old.rules.test_mask:
        options = [word for mask in masks for word in ("--mask", mask)] or ["--no-mask"]
        command += " " + shlex.join([playback.store.shown(playback.folder), *options])
    return (
        f"It is in {playback.store.shown(playback.folder, old.key)}, under other matching "
        f"settings, so nothing was sent. Run `{command}`."
    )


async def _obstacle(
    worker: Worker, scope: OpenScope, call: Call, keys: Keys, foreign: list[Path]
) -> str:
    mode, run = scope.playback.mode, worker.run
    record = f"To record it: {worker.scope.command('auto')}"
    if foreign and mode != "record":
        return (
            f"The cassette folder holds another recorder's files, such as {foreign[0].name}, so "
            "no live call was made.\nRun `lsproxy import`, or record afresh: "
            + worker.scope.command("record")
        )
    if keys.placeholder_only and scope is not worker.lookups:
        variable = _variable(worker, call)
        skip = (
            " (If the test should skip without a key, make that depend on "
            f'`pytest_lsproxy.has_key("{variable}")`.)'
        )
        skip *= "pytest" in record
        return f"Set {variable} to record: it holds only a placeholder.{skip}\n{record}"
    if mode == "replay":
        return f"The mode is replay, so nothing was sent. {record}"
    if keys.replayed:
        return expired(scope, call, "a credential")
    if (limit := worker.settings.max_spend) is not None:
        if run.unpaid:
            await asyncio.wait(run.unpaid)
        if run.spent >= limit:
            return (
                f"This run has spent {dollars(run.spent)}, and `max_spend` is {dollars(limit)}, so "
                "nothing was sent. Run again to record more, or raise the setting."
            )
    return ""


def _variable(worker: Worker, call: Call) -> str:
    provider = provider_at(call.request.host)
    held = [name for name, value in worker.environ.items() if PLACEHOLDER in value]
    usual = provider.keys if provider else ()
    return next((name for name in held if name in usual), None) or (*usual, *held, "the key")[0]


def _explain(holdings: Holdings, scope: OpenScope, call: Call) -> str:
    from lsproxy.cassettes import explain

    playback = scope.playback
    if cassette := playback.store.read(playback.folder, call.key):
        count = len(cassette.answers)
        return f"The same call was recorded {count} time{'s' * (count > 1)}, and this is one more."
    unplayed = playback.untouched()
    return explain.miss(holdings, playback.folder, call.request, playback.rules, unplayed)
