"""The live calls, through the user's own proxy and certificates. No cassette is written."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import httpx

from lsproxy.cassettes.cassette import Answer
from lsproxy.cassettes.key import key_of
from lsproxy.cassettes.redaction import Redactor
from lsproxy.cassettes.review.transcript import Transcript
from lsproxy.cassettes.store import Store
from lsproxy.cassettes.verdict import verdict
from lsproxy.drift import distance, questions
from lsproxy.drift.destinations import Outgoing, Refused
from lsproxy.drift.questions import Question
from lsproxy.engine.upstream import Unreachable, Upstream
from lsproxy.errors import LsproxyError
from lsproxy.providers import bodies, formats
from lsproxy.providers.codings import TOO_LARGE
from lsproxy.providers.http import Response
from lsproxy.routing.trust import trust_for

_AT_ONCE = 4
_PATIENCE = 600  # seconds for one whole answer


@dataclass(frozen=True)
class Drift:
    """One cassette's answer, the nearest if it has several, beside today's."""

    distance: float
    scope: str
    cassette: str
    model: str
    new_model: str
    question: str
    recorded: str
    old: str
    new: str


@dataclass
class Findings:
    drifts: list[Drift] = field(default_factory=list)
    failures: Counter[str] = field(default_factory=Counter)
    asked: int = 0
    spent: float = 0.0


class Asking:
    """`findings` stays whole if the user interrupts."""

    def __init__(self, store: Store, environ: Mapping[str, str]):
        self._store, self._environ = store, environ
        self._redactor = Redactor.of(store.settings, environ)
        self._upstream = Upstream(environ, trust_for(environ)["sources"])
        self._closed: dict[str, str] = {}  # the routes that refused their key, and how
        self.findings = Findings()

    async def run(self, waiting: list[Question], tick: Callable[[], object]) -> None:
        async def work(queue: Iterator[Question]) -> None:
            for question in queue:
                try:
                    await self._ask(question)
                except (Refused, LsproxyError) as error:
                    self.findings.failures[self._redactor.text(str(error))] += 1
                tick()

        # One at a time under a limit, so that only the last answer's length can pass it.
        lanes = _AT_ONCE if self._store.settings.max_spend is None else 1
        queue = iter(waiting)
        try:
            await asyncio.gather(*(work(queue) for _ in range(lanes)))
        finally:
            await self._upstream.close()

    async def _ask(self, question: Question) -> None:
        most = self._store.settings.max_spend
        if most is not None and self.findings.spent + (question.estimate or 0) > most:
            raise Refused(f"it would pass max_spend (${most:g})")
        if question.route in self._closed:
            raise Refused(self._closed[question.route])
        old = list(self._recorded(question))
        if not old:
            raise Refused("its cassette has just changed")
        sent = questions.prepared(old[0], self._environ)
        response = await self._fetch(sent)
        self.findings.asked += 1
        answers = (Answer(self._redactor.response(response), "", request=old[0].request),)
        new = Transcript("", replace(old[0].cassette, answers=answers), 0, self._redactor)
        price = questions.cost(new)
        self.findings.spent += (question.estimate or 0) if price is None else price
        self._accept(question, new)
        nearest: dict[str, Drift] = {}
        for call in old:
            drift = self._compare(call, new)
            if drift.cassette not in nearest or drift.distance < nearest[drift.cassette].distance:
                nearest[drift.cassette] = drift
        self.findings.drifts += nearest.values()

    def _recorded(self, question: Question) -> Iterator[Transcript]:
        for at in question.recordings:
            cassette = self._store.read(at.folder, at.key)
            if cassette and at.position < len(cassette.answers):
                call = Transcript(at.folder, cassette, at.position, self._redactor)
                if key_of(call.request) == question.identity:
                    yield call

    async def _fetch(self, sent: Outgoing) -> Response:
        """It uses a bare transport, which follows no redirect."""
        try:
            async with asyncio.timeout(_PATIENCE):
                response = await self._upstream.send(sent, sent.headers.items())
                try:
                    data = bytearray()
                    async for piece in response.aiter_bytes():
                        data += piece
                        if len(data) > bodies.MAX_BYTES:
                            raise LsproxyError(TOO_LARGE)
                finally:
                    await self._upstream.release(response)
        except (httpx.HTTPError, OSError) as error:
            cause = "timed out" if isinstance(error, TimeoutError) else "was cut short"
            raise Unreachable(f"the answer from {sent.host} {cause}") from None
        headers = dict(response.headers)
        return Response(response.status_code, headers, bodies.read_response(bytes(data), headers))

    def _accept(self, question: Question, new: Transcript) -> None:
        """A refusal of the request itself, such as of a retired model, counts as drift."""
        response = new.answer.response
        status, error = response.status, formats.error_message(response)
        found = verdict(response, error)
        if found == "refused key":
            self._closed[question.route] = f"{question.route} refused the key ({status})"
            raise Refused(self._closed[question.route])
        if 300 <= status < 400:
            raise Refused(f"{question.route} answered with a redirect, which drift never follows")
        if found == "transient":
            raise Refused(f"{question.route} answered {status}: {error[:200]}".removesuffix(": "))
        if new.conversation and not new.conversation.finished:
            raise Refused(f"the answer from {question.route} was cut short")

    def _compare(self, old: Transcript, new: Transcript) -> Drift:
        clean = self._redactor.text
        return Drift(
            round(distance.between(old, new), 4),
            clean(old.cassette.scope),
            clean(self._store.shown(old.folder, old.cassette.key)),
            clean(old.model),
            new.model,
            old.question,
            clean(old.answer.recorded),
            old.reply,
            new.reply,
        )
