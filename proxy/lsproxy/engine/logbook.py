"""The `log.*` messages: traced tests on their way from a worker to the run log.

    log.start     environ, suites     LangSmith's variables are final: uploading may begin
    log.test      results, ...        a test whose scope has just ended, to assemble and add
    log.assemble  results, ...        -> those results with their calls, for the worker to cover
    log.add       results, client     results that are assembled already
    log.flush                         returns once all that was sent has been taken in
    log.finish    table_width         waits for the upload -> the lines of the summary

A worker's times are from `time.perf_counter`, which tests that freeze time leave alone.
"""

import asyncio
import time
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from lsproxy.cassettes.redaction import Redactor
from lsproxy.engine import spans
from lsproxy.engine.calls import Call
from lsproxy.engine.tasks import spawn
from lsproxy.engine.worker import Worker
from lsproxy.errors import LsproxyError, printable
from lsproxy.records import Result, Run, Span, pass_feedback
from lsproxy.runs.live import LiveRun

Message = dict[str, Any]

_VALUES = ("inputs", "outputs", "reference_outputs", "metadata", "experiment_metadata")
# A `redact` pattern that matched an id would break the trace. The lists are records of their own.
_LEFT_ALONE = frozenset(
    {"id", "parent_id", "example_id", "span_id", "evaluator_id", "kind", "outcome", "llm"}
    | {"attachments", "spans", "evaluator_spans", "feedback"}
)
_LANGSMITH = ("LANGSMITH_", "LANGCHAIN_")
_PAUSE = 0.02  # results are taken in while the worker runs its next tests, several at a time


async def handle(worker: Worker, op: str, message: Message) -> Any:
    book: Logbook = worker.run.logbook or Logbook(worker)
    worker.run.logbook = book
    match op:
        case "log.start":
            return book.start(worker, message)
        case "log.test":
            return book.later(partial(book.take, worker, message, worker.last_calls))
        case "log.assemble":
            with book.failing_no_test():
                return book.assemble(worker, message, worker.last_calls)
            return []
        case "log.add":
            return book.later(partial(book.add, message["results"], message["client"]))
        case "log.flush":
            return await book.flush()
        case "log.finish":
            return await book.finish(message["table_width"])
    raise LsproxyError(f"This engine does not know {op!r}. Run `lsproxy stop`.")


class Logbook:
    """Holds results until the first `start`, and then adds them in the order that they came."""

    def __init__(self, worker: Worker):
        self._settings, self._id, self._began = worker.settings, worker.run.id, time.time()
        self._live: LiveRun | None = None
        self._jobs: deque[Callable[[], None]] = deque()
        self._working: asyncio.Task[None] | None = None
        self._trouble: dict[str, None] = {}
        self._first = worker
        # Not the worker's own: what that one learns changes the keys of later calls.
        self._redactor = Redactor(worker.settings.redact)
        self._has_secrets = False

    def start(self, worker: Worker, message: Message) -> None:
        if self._live:
            return
        others = {k: v for k, v in worker.own_environ.items() if not k.startswith(_LANGSMITH)}
        environ = others | message["environ"]
        run = Run(id=self._id, started=self._began)
        if name := environ.get("LSPROXY_RUN"):
            run["name"] = name
        if prefix := environ.get("LANGSMITH_EXPERIMENT"):
            run["prefix"] = prefix
        with suppress(OSError):  # A log that cannot be written is a line of the summary.
            self._settings.make_state()
        self._live = LiveRun(self._settings.state, run)
        self._live.upload(environ)
        for suite in message["suites"]:
            self._live.expect({"suite": worker.redactor.text(suite)})
        self._wake()

    def later(self, job: Callable[[], None]) -> None:
        self._jobs.append(job)
        self._wake()

    @contextmanager
    def failing_no_test(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            line = f"A test was not logged, through a fault in lsproxy: {error!r:.200}"
            self._trouble[self._first.redactor.text(line)] = None

    def take(self, worker: Worker, message: Message, calls: list[Call]) -> None:
        self.add(self.assemble(worker, message, calls), message["client"])

    def assemble(self, worker: Worker, message: Message, calls: list[Call]) -> list[Result]:
        """Redacted results, with a span for each call and their `pass` feedback."""
        for secret in message.get("secrets", ()):
            self._redactor.learn(secret)
            self._has_secrets = True
        results: list[Result] = message["results"]
        offset = time.time() - time.perf_counter()
        for result in results:
            _move(result, offset)
        shares = _share(results, calls)
        veiled = [(start + offset, end + offset) for start, end in message.get("veiled", ())]
        missed = [r for r, own in zip(results, shares, strict=True) if any(map(spans.refused, own))]
        if problem := message.get("problem") or (missed and "A call was refused by lsproxy."):
            for result in missed or results:
                if result["outcome"] not in ("failed", "error"):
                    result["outcome"], result["error"] = "failed", problem
        for result, own in zip(results, shares, strict=True):
            # Before the calls are placed, as theirs is redacted text that must be found again.
            self._redact(worker, result)
            known = len(result["spans"]), len(result["evaluator_spans"])
            spans.add_calls(result, own, veiled)
            for span in (*result["spans"][known[0] :], *result["evaluator_spans"][known[1] :]):
                self._redact_record(worker, span)
            result["feedback"].append(pass_feedback(result["outcome"]))
        return results

    def add(self, results: list[Result], client: Message | None) -> None:
        assert self._live
        destination = client and self._live.client(**client)
        for result in results:
            if destination:
                result["destination"] = destination
            self._live.add(result)

    async def flush(self) -> None:
        while self._working and not self._working.done():
            await asyncio.shield(self._working)

    async def finish(self, table_width: int | None) -> list[str]:
        from lsproxy.runs import summary

        await self.flush()
        lines = list(self._trouble)
        if live := self._live:
            status = await asyncio.to_thread(live.finish)
            if table_width and status["sent"] + status["unsent"]:
                state = self._settings.state
                lines += await asyncio.to_thread(summary.table, state, self._id, table_width)
            lines += summary.lines(live.means, status)
        return [printable(line) for line in lines]

    async def close(self) -> None:
        """For a run that was cut off. It is logged, and sent only if sending had begun."""
        self.start(self._first, {"environ": {}, "suites": []})
        await self.finish(None)

    def _wake(self) -> None:
        if self._live and self._jobs and (self._working is None or self._working.done()):
            self._working = spawn(self._work())

    async def _work(self) -> None:
        await asyncio.sleep(_PAUSE)
        while self._jobs:
            with self.failing_no_test():
                self._jobs.popleft()()
            await asyncio.sleep(0)

    def _redact(self, worker: Worker, result: Result) -> None:
        records: list[Any] = [result, *result["spans"], *result["evaluator_spans"]]
        for record in records:
            for name in _VALUES:
                if value := record.get(name):
                    record[name] = self._redactor.blanked(value)
                    self._has_secrets = self._has_secrets or record[name] != value
        for record in (*records, *result["feedback"]):
            self._redact_record(worker, record)

    def _redact_record(self, worker: Worker, record: Any) -> None:
        for redactor in (
            [self._redactor, worker.redactor] if self._has_secrets else [worker.redactor]
        ):
            for name, value in record.items():
                if name == "outputs":  # A traced generator's are the pieces of a stream.
                    record[name] = redactor.across(value)
                elif name in ("error", "comment") and type(value) is str:
                    record[name] = redactor.abridged(value)
                elif name not in _LEFT_ALONE:
                    record[name] = redactor.value(value)


def _move(result: Result, offset: float) -> None:
    """Onto the epoch. A span that never ended, as for a stream left unread, ends with the test."""
    span: Span
    for span in (*result["spans"], *result["evaluator_spans"]):
        span["started"] += offset
        span["ended"] = (span["ended"] or result["ended"]) + offset
    result["started"] += offset
    result["ended"] += offset


def _share(results: list[Result], calls: list[Call]) -> list[list[Call]]:
    """Each repetition's calls. The first has those of the set-up, and the last the teardown's."""
    starts = [result["started"] for result in results[1:]]
    shares: list[list[Call]] = [[] for _ in results]
    for call in calls if results else ():
        result = results[at := bisect_right(starts, call.started)]
        shares[at].append(call)
        result["started"] = min(result["started"], call.started)
        result["ended"] = max(result["ended"], call.ended)
    return shares
