"""One invocation of a suite: what its workers share."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from lsproxy.cassettes.cassette import Answer
from lsproxy.cassettes.lending import Holdings
from lsproxy.cassettes.playback import Draft
from lsproxy.cassettes.store import Store
from lsproxy.cassettes.usage import Ledger
from lsproxy.engine.calls import Call
from lsproxy.protocol import Source, Tally
from lsproxy.settings import Settings

T = TypeVar("T")

_MOST_NOTES = 20
_writer = ThreadPoolExecutor(1, "writer")


async def in_turn(work: Callable[..., T], *arguments: Any) -> T:
    """Writes to cassettes run off the event loop, one at a time, and are never abandoned."""
    future = asyncio.get_running_loop().run_in_executor(_writer, work, *arguments)
    return await asyncio.shield(future)


class Run:
    """`endless` is for a bare `lsproxy start`, under which the cassettes change at any time."""

    def __init__(self, id: str, settings: Settings, *, endless: bool = False):
        self.id, self.settings, self.endless = id, settings, endless
        self.store = Store(settings)
        self.ledger = Ledger(self.store)
        self.logbook: Any = None
        self.workers = 0
        self.sources: Counter[Source] = Counter()
        self.other_hosts: Counter[str] = Counter()
        self.spent = self.saved = 0.0
        self.unpriced = 0
        self.problems: list[str] = []  # left by workers that have gone
        self.unpaid: set[asyncio.Future[Any]] = set()  # answered live, and still being priced
        # A scope that several workers run is recorded once.
        self.drafts: dict[str, Draft] = {}
        self.claims: dict[tuple[str, str, int], asyncio.Future[Answer | None]] = {}
        self._notes: dict[str, None] = {}
        self._survey: asyncio.Future[tuple[Holdings, list[Path]]] | None = None
        self._survey_expires = float("inf")

    def count(self, call: Call) -> None:
        self.sources[call.source] += 1
        if call.answer and (usage := call.answer.usage):
            if usage["cost"] is None:
                self.unpriced += 1
            elif call.replayed:
                self.saved += usage["cost"]
            else:
                self.spent += usage["cost"]

    def note(self, text: str) -> None:
        """A line for the summary."""
        if len(self._notes) < _MOST_NOTES:
            self._notes[text] = None

    async def survey(self) -> tuple[Holdings, list[Path]]:
        """What the cassette folder holds, and other recorders' files in it. Taken at a miss."""
        if self._survey is None or time.monotonic() > self._survey_expires:
            self._survey_expires = float("inf")
            self._survey = asyncio.ensure_future(asyncio.to_thread(self._take_survey))
        return await asyncio.shield(self._survey)

    async def tally(self) -> Tally:
        unused = await in_turn(self.ledger.close)
        problems, self.problems = self.problems, []
        return {
            "sources": dict(self.sources),
            "spent": self.spent,
            "saved": self.saved,
            "unpriced": self.unpriced,
            "other_hosts": dict(self.other_hosts.most_common()),
            "notes": [*self._notes, *unused],
            "problems": problems,
        }

    def _take_survey(self) -> tuple[Holdings, list[Path]]:
        from lsproxy.cassettes.importing import pending

        began = time.monotonic()
        found = Holdings(self.store), pending.waiting(self.settings.cassettes)
        if self.endless:
            # Fresh when that is cheap, and never more than a tenth of the engine's time.
            self._survey_expires = began + 10 * (time.monotonic() - began)
        return found
