"""Answering a call: from its cassette, from another scope's, or from the provider."""

import asyncio
import time
import traceback
from functools import partial
from urllib.parse import urlsplit

from lsproxy.cassettes import verdict
from lsproxy.cassettes.cassette import Answer
from lsproxy.engine import misses, replay
from lsproxy.engine.calls import Call
from lsproxy.engine.exchange import Exchange
from lsproxy.engine.keys import Keys
from lsproxy.engine.run import in_turn
from lsproxy.engine.scopes import Flight, OpenScope
from lsproxy.engine.upstream import Unreachable
from lsproxy.engine.worker import Worker
from lsproxy.errors import LsproxyError
from lsproxy.protocol import Fault, Source
from lsproxy.providers.http import Response

# Headers that send a client on to another address, which is then part of the same call.
_POINTERS = ("location", "operation-location", "x-goog-upload-url")
# A client that leaves a stream after this many seconds of silence has timed out, not lost interest.
_STALL = 0.5


def answer(worker: Worker, scope: OpenScope, exchange: Exchange, call: Call) -> None:
    """A hit is sent before this returns. Anything else goes on in a flight."""
    if scope.keeps_calls:
        scope.calls.append(call)
    fault = next(scope.faults, Fault())
    recording = _Recording(worker, scope, exchange, call, fault.get("cut"))
    if fault and "cut" not in fault:
        call.status = fault.get("status", 0)
        recording.conclude("fault")
        return replay.inflict(exchange, fault)
    for flight in scope.flights:
        if flight.stalled and flight.call.key == call.key:
            scope.give_up(flight)
            flight.task.cancel()
    try:
        place, found = scope.playback.take(call.request, call.key)
    except LsproxyError as error:
        return recording.refuse(str(error))
    if found:
        return recording.play(found, place, "hit")
    worker.send_news()
    flight = Flight(exchange, call, place)
    scope.launch(flight, recording.fly(flight))


class _Recording:
    """One call's way to its answer."""

    def __init__(
        self, worker: Worker, scope: OpenScope, exchange: Exchange, call: Call, cut: int | None
    ):
        self.worker, self.scope, self.exchange, self.call = worker, scope, exchange, call
        self.run, self.playback, self.cut = worker.run, scope.playback, cut

    def conclude(self, source: Source) -> None:
        call = self.call
        call.source, call.ended = source, call.ended or time.time()
        call.first_byte = call.first_byte or call.ended
        self.run.count(call)

    def refuse(self, message: str) -> None:
        """A 400, which no SDK retries."""
        message = self.worker.problem(message)
        if self.exchange.answered:
            return self.exchange.abort()
        self.call.status = 400
        self.conclude("miss")
        self.exchange.refuse(400, message)

    def play(self, found: Answer, place: int, source: Source) -> None:
        call, pace = self.call, self.scope.scope.get("pace", 0)
        call.answer, call.status = found, found.response.status
        self.scope.replayed += 1
        if not self.scope.keeps_calls and self.scope is not self.worker.lookups:
            self.worker.remember(found, self.scope)
        self._follow(found.response)
        self.conclude(source)
        release = partial(self.playback.release, call.key, place)
        if self.cut is not None:
            release()
        replay.play(self.exchange, found, pace, self.cut, unheard=release)

    async def fly(self, flight: Flight) -> None:
        self.exchange.on_gone = partial(self._abandoned, flight)
        key, kept = self.call.key, None
        claim = (self.playback.folder, key, flight.place)
        mine: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        try:
            recording = self.playback.mode != "replay" and not self.playback.endless
            if recording and self.scope.scope.get("shared"):
                while (theirs := self.run.claims.setdefault(claim, mine)) is not mine:
                    if kept := await asyncio.shield(theirs):
                        self.playback.keep(self.call.request, key, flight.place, kept)
                        return self.play(kept, flight.place, "hit")
            kept = await self._obtain(flight)
        except LsproxyError as error:
            self.refuse(str(error))
        except asyncio.CancelledError:
            self.exchange.abort()
        except Exception:
            self.refuse(f"{self.call.request} met a fault in lsproxy.\n{traceback.format_exc()}")
        finally:
            if not kept:
                self.scope.give_up(flight)
                if self.run.claims.get(claim) is mine:
                    del self.run.claims[claim]
            mine.set_result(kept)

    async def _obtain(self, flight: Flight) -> Answer | None:
        worker, call, playback = self.worker, self.call, self.playback
        keys = Keys(self.exchange, worker.redactor, worker.own_environ)
        holdings, _ = await self.run.survey()
        place = flight.place
        # Another call's loan, or another run, may have brought the answer meanwhile.
        if lent := playback.answer_at(call.key, place) or playback.borrow(
            holdings, call.request, call.key, place, own_key=keys.are_own
        ):
            self.exchange.on_gone, flight.landed = None, True
            self.play(lent, place, "borrowed")
            await self._save(None)
            return lent
        if message := await misses.refusal(worker, self.scope, call, keys):
            raise LsproxyError(message)
        kept = await self._ask_provider(flight, keys)
        if kept:
            holdings.add(playback.folder, call.key)
        return kept

    async def _ask_provider(self, flight: Flight, keys: Keys) -> Answer | None:
        from lsproxy.engine import live, lookups
        from lsproxy.providers import formats
        from lsproxy.providers.failures import error_message

        exchange, call, playback = self.exchange, self.call, self.playback
        try:
            if self.scope is self.worker.lookups:
                got = await lookups.fetch(self.worker, flight)
            else:
                got = await live.fetch(self.worker.upstream, flight, unseen=self.cut is not None)
        except (Unreachable, live.CutShort) as error:
            self.scope.give_up(flight)
            if isinstance(error, live.CutShort):
                exchange.abort()
            else:
                call.status = 502
                self.run.note(message := self.worker.redactor.text(str(error)))
                exchange.refuse(502, message)
            self.conclude("live")
            return None
        call.ended, flight.landed = time.time(), True
        # Before the client can act on the answer, so that its next call is redacted alike.
        response = self.worker.redactor.response(got.response)
        self._follow(response)
        error_text = error_message(response)
        judged = verdict.verdict(response, error_text)
        held = judged == "refused key" and keys.are_wrong_on_purpose(self.run.settings.root)
        # A lookup's 404 says only that a model has no such file.
        replayed = () if self.scope is self.worker.lookups else self.worker.replayed(self.scope)
        if expired := verdict.expired_id(call.request, response.status, error_text, replayed):
            self.worker.problem(misses.expired(expired[1], call, expired[0]))
        conversation = formats.read(call.request, response)
        whole = conversation is None or conversation.finished
        good = (judged == "keep" or held) and whole and not expired
        if not good:
            self.scope.give_up(flight)
        # With no scope to end, the answer's end is all that tells a client that it is stored.
        late = good and (playback.endless or self.cut is not None)
        if not late:
            got.deliver(exchange)
        call.answer = found = await self._price(response, got.timing(), keys)
        if good:
            playback.keep(call.request, call.key, flight.place, found, held=held)
            await self._save(keys if response.status < 300 else None)
        self.conclude("recorded" if good else "live")
        if late and self.cut is not None:
            playback.release(call.key, flight.place)
            replay.play(exchange, found, 0, self.cut)
        elif late:
            got.deliver(exchange)
        return found if good else None

    async def _price(self, response: Response, timing: tuple[int, ...], keys: Keys) -> Answer:
        def price() -> Answer:
            from lsproxy.cassettes.answers import answer_of

            return answer_of(self.call.request, response, timing=timing, own_key=keys.are_own)

        task = asyncio.current_task()
        assert task
        self.run.unpaid.add(task)
        task.add_done_callback(self.run.unpaid.discard)
        return await in_turn(price)

    async def _save(self, keys: Keys | None) -> None:
        def save() -> str:
            from lsproxy.cassettes import explain

            playback, call = self.playback, self.call
            playback.save(call.key)
            if keys:
                keys.note(playback.store, call.request)
            if playback.mode != "auto" or playback.endless:
                return ""
            if not (unplayed := playback.untouched()):
                return ""
            return explain.churn(
                playback.store, playback.folder, call.request, playback.rules, unplayed
            )

        try:
            if advice := await in_turn(save):
                self.run.note(f"{self.playback.name} may record afresh on every run.\n{advice}")
        except LsproxyError as error:
            self.worker.problem(str(error))

    def _abandoned(self, flight: Flight) -> None:
        """The call goes on, for a replay of a test that cancels it, unless a retry replaces it."""
        if not self.exchange.answered:
            self.scope.give_up(flight)
        flight.stalled = not flight.landed and time.monotonic() - flight.heard > _STALL

    def _follow(self, response: Response) -> None:
        for name in _POINTERS:
            if name in response.headers:
                url = urlsplit(response.headers[name])
                self.worker.followed.add((url.hostname or self.exchange.host, url.path))
