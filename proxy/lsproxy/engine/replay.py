"""Sending a recorded answer: at once, at its recorded pace, or with a fault."""

import asyncio
from collections.abc import Callable
from itertools import zip_longest

from lsproxy.cassettes.cassette import Answer
from lsproxy.engine.exchange import HOP_HEADERS, Exchange
from lsproxy.engine.tasks import spawn
from lsproxy.protocol import Fault


def play(
    exchange: Exchange,
    answer: Answer,
    pace: float = 0,
    cut: int | None = None,
    unheard: Callable[[], None] = lambda: None,
) -> None:
    """`pace` multiplies the recorded waits. `cut` breaks the stream after that many events.
    `unheard` is called if the client leaves before any of it."""
    if not pace and cut is None:
        return exchange.respond(answer.response.status, _headers(answer), b"".join(answer.pieces()))
    task = spawn(_play_slowly(exchange, answer, pace, cut))

    def gone() -> None:
        task.cancel()
        if not exchange.answered and cut is None:
            unheard()

    exchange.on_gone = gone


def inflict(exchange: Exchange, fault: Fault) -> None:
    """A "timeout" is no answer at all, for as long as the client cares to wait."""
    if "status" in fault:
        # The OpenAI and Anthropic SDKs obey the first header, so their retries cost no time.
        headers = fault.get("headers", {"retry-after-ms": "1"})
        message = f"a {fault['status']} that this test's `faults` asked for."
        exchange.refuse(fault["status"], message, headers.items())
    elif fault.get("hang_up") == "reset":
        exchange.abort()


async def _play_slowly(exchange: Exchange, answer: Answer, pace: float, cut: int | None) -> None:
    loop = asyncio.get_running_loop()
    due, pieces = loop.time(), answer.pieces()
    streamed = answer.response.body.kind in ("events", "frames")
    if cut is not None:
        pieces = pieces[:cut] if streamed else [piece[: len(piece) // 2] for piece in pieces]
    for piece, wait in zip_longest(pieces or [b""], answer.timing[: len(pieces) or 1]):
        due += pace * (wait or 0) / 1000
        await asyncio.sleep(due - loop.time())
        if not exchange.answered:
            exchange.start(answer.response.status, _headers(answer))
        exchange.write(piece)
    exchange.finish() if cut is None else exchange.abort()


def _headers(answer: Answer) -> list[tuple[str, str]]:
    return [pair for pair in answer.response.headers.items() if pair[0] not in HOP_HEADERS]
