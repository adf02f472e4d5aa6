"""A scope while it runs: its calls, and those of them that are still in flight."""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any

from lsproxy.cassettes.playback import Playback
from lsproxy.engine.calls import Call
from lsproxy.engine.exchange import Exchange
from lsproxy.engine.run import Run
from lsproxy.protocol import Scope
from lsproxy.providers.http import Request

# How long a scope that has ended waits for a silent provider, once nobody else is waiting.
PATIENCE = 15.0


@dataclass(eq=False)
class Flight:
    """A call that has no recording, on its way to getting one."""

    exchange: Exchange
    call: Call
    place: int
    released: bool = False  # its place is free for a retry
    landed: bool = False  # the provider's whole answer is here
    stalled: bool = False  # its client gave up in mid-stream, so a retry replaces it
    heard: float = field(default_factory=time.monotonic)
    task: "asyncio.Task[None]" = field(init=False)


class OpenScope:
    def __init__(self, run: Run, scope: Scope, *, keeps_calls: bool = True):
        self.scope = scope
        draft = run.drafts.setdefault(scope["name"], {}) if scope.get("shared") else None
        self.playback = Playback(run.store, scope, draft)
        self.calls: list[Call] = []
        self.keeps_calls = keeps_calls
        self.seen: dict[tuple[object, ...], tuple[Request, str]] = {}  # by a request's bytes
        self.replayed = 0
        self.faults = iter(scope.get("faults", ()))
        self.flights: set[Flight] = set()

    def command(self, mode: str) -> str:
        return mode.join(self.scope.get("command", ["LSPROXY_MODE=", " lsproxy start"]))

    def launch(self, flight: Flight, work: Coroutine[Any, Any, None]) -> None:
        """A retry takes the place of the call it repeats, which is then given up."""
        for other in self.flights:
            same = other.place == flight.place and other.call.key == flight.call.key
            if same and not other.exchange.answered:
                other.task.cancel()
        self.flights.add(flight)
        flight.task = asyncio.create_task(work)
        flight.task.add_done_callback(lambda _: self.flights.discard(flight))

    def give_up(self, flight: Flight) -> None:
        if not flight.released:
            flight.released = True
            self.playback.release(flight.call.key, flight.place)
            self.playback.tracks[flight.call.key].failed.add(flight.place)

    async def settle(self, patience: float = PATIENCE) -> None:
        """Returns once no call is in flight. With no `patience`, it waits for no provider."""
        began = time.monotonic()
        while self.flights:
            for flight in self.flights:
                awaited = patience and not flight.exchange.gone and not flight.exchange.answered
                silence = time.monotonic() - max(began, flight.heard)
                if not awaited and not flight.landed and silence >= patience:
                    flight.task.cancel()
            await asyncio.wait([flight.task for flight in self.flights], timeout=0.1)
