"""One file of another recorder, turned into cassettes."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from lsproxy import services
from lsproxy.cassettes import names
from lsproxy.cassettes.answers import answer_of
from lsproxy.cassettes.cassette import Answer, Cassette, timestamp
from lsproxy.cassettes.importing import documents, files, interactions, losses, pending, scopes
from lsproxy.cassettes.importing.interactions import MALFORMED, Interaction
from lsproxy.cassettes.key import Rules, key_of
from lsproxy.cassettes.redaction import Redactor
from lsproxy.cassettes.store import Store
from lsproxy.cassettes.verdict import verdict
from lsproxy.errors import LsproxyError
from lsproxy.providers import bodies, formats, state
from lsproxy.providers.http import Request, Response

# What the engine does with a call to this host, port, method and path, and its name for the host.
Route = Literal["recorded", "lookup", "other", "unread"]
Router = Callable[[str, int, str, str], tuple[Route, str]]


@dataclass
class Outcome:
    """The numbers are of calls."""

    path: Path
    error: str = ""  # why the file could not be read at all
    imported: int = 0
    present: int = 0  # their cassettes were already there
    folders: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # each call, with the reason
    other_hosts: Counter[str] = field(default_factory=Counter)


def sources(store: Store, paths: Iterable[Path]) -> list[Path]:
    """The files named, and the recordings under the folders named. By default, the project's."""
    found: list[Path] = []
    for path in list(paths) or [store.settings.root, store.settings.cassettes]:
        path = path.parent.resolve() / path.name if path.is_file() else path.resolve()
        found += [path] if path.is_file() else files.under(path)
    return list(dict.fromkeys(found))


def import_file(
    store: Store, path: Path, router: Router, environ: Mapping[str, str], *, dry_run: bool = False
) -> Outcome:
    """Adds only what is missing, and writes the receipt last: after a kill, run it again."""
    try:
        data = files.read(path)
        found = interactions.listed(documents.load(data, path.name))
    except LsproxyError as error:
        return Outcome(path, str(error))
    conversion = _Conversion(store, path, router, environ)
    conversion.add_all(found)
    outcome = conversion.outcome
    for (scope, key), answers in conversion.answers.items():
        folder = names.folder_of(scope)
        with contextlib.nullcontext() if dry_run else store.locked():
            if os.path.lexists(store.path(folder, key)):
                outcome.present += len(answers)
                continue
            if not dry_run:
                store.write(folder, _cassette(scope, key, answers, conversion.rules))
        outcome.imported += len(answers)
        outcome.folders += [] if folder in outcome.folders else [folder]
    if not dry_run:
        for name in conversion.key_variables:
            store.note_key_variable(name)
        if path.is_relative_to(store.settings.cassettes.resolve()):
            pending.settle(store, data)
    return outcome


class _Conversion:
    def __init__(self, store: Store, path: Path, router: Router, environ: Mapping[str, str]):
        settings = store.settings
        self.outcome = Outcome(path)
        self.rules = Rules.of(settings)
        self.answers: dict[tuple[str, str], list[tuple[Request, Answer]]] = {}  # by scope and key
        self.key_variables: set[str] = set()
        self._router = router
        self._redactor = Redactor.of(settings, environ)
        self._unowned = scopes.unowned(path, settings.root)
        self._scope = scopes.owner(path, settings.root) or self._unowned
        self._saved = path.stat().st_mtime

    def add_all(self, found: list[Interaction]) -> None:
        # A key sent by any call, even one that is left out, may be echoed by any other.
        for interaction in found:
            with contextlib.suppress(*MALFORMED):
                headers = interactions.headers_of(interaction.asked)
                self._redactor.request(Request("GET", "", "", interaction.url.query, headers))
        for number, interaction in enumerate(found, 1):
            try:
                self._add(interaction)
            except LsproxyError as error:
                url = interaction.url
                call = f"call {number}, to {url.hostname}{url.path}: {error}"
                self.outcome.left_out.append(self._redactor.text(call))
            except MALFORMED:
                self.outcome.left_out.append(f"call {number}: it is not in a known shape")

    def _add(self, interaction: Interaction) -> None:
        host, port = interaction.address
        method, path = interaction.asked["method"].upper(), interaction.url.path
        route, name = self._router(host, port, method, path)
        if route in ("other", "unread"):
            is_llm = state.has_model_path(path) and state.is_llm_shaped(interaction.request())
            if not is_llm:
                self.outcome.other_hosts[self._redactor.text(name)] += 1
                return
            if route == "unread":
                raise LsproxyError(
                    f"{name} is not recorded here (name it in `hosts`, then import again)"
                )
        asked = replace(interaction.request(), host=name)
        lost = [] if route == "lookup" else losses.found(asked, parsed=interaction.was_parsed)
        request = losses.suffered(self._redactor.request(asked), lost)
        response = self._redactor.response(interaction.response())
        _check_worth_keeping(request, response)
        recorded = timestamp(interaction.recorded() or self._saved)
        answer = answer_of(request, response, recorded=recorded, own_key=response.status < 300)
        scope = names.SHARED if route == "lookup" else self._unowned if lost else self._scope
        key = key_of(request, self.rules)
        self.answers.setdefault((scope, key), []).append((request, answer))
        if provider := services.provider_at(host):
            self.key_variables.update(provider.keys[:1])


def _check_worth_keeping(request: Request, response: Response) -> None:
    """A refused key is kept: the test that recorded it was committed with it."""
    if verdict(response, formats.error_message(response)) == "transient":
        what = f"a {response.status}" if response.status >= 300 else "an error inside a 200"
        raise LsproxyError(f"its answer is {what}, which is never stored")
    if (conversation := formats.read(request, response)) and not conversation.finished:
        raise LsproxyError("its stream is cut short")
    if "[FILTERED]" in request.query + bodies.compact(request.body.value):
        raise LsproxyError("its recorder replaced part of the request with [FILTERED]")


def _cassette(scope: str, key: str, calls: list[tuple[Request, Answer]], rules: Rules) -> Cassette:
    first = calls[0][0]
    answers = (
        replace(answer, request=request) if rules and key_of(request) != key_of(first) else answer
        for request, answer in calls
    )
    return Cassette(scope, key, first, tuple(answers), rules)
