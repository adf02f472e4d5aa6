"""Lets sync and async tests use sync and async evaluators, and fails a test that drops a check."""

import threading
from collections.abc import Awaitable, Callable, Coroutine, Generator
from functools import cache
from inspect import CORO_CREATED, getcoroutinestate
from typing import TYPE_CHECKING, Any, TypeVar

import pytest

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

_Debt = tuple[Callable[[], bool], str]
_debts: list[_Debt] | None = None  # of the running test


class Done:
    """A check that has passed already. Awaiting it does no harm."""

    def __await__(self) -> Generator[None, None, None]:
        yield from ()


def in_event_loop() -> bool:
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def owe(is_paid: Callable[[], bool], message: str) -> None:
    """The running test fails with `message`, unless `is_paid()` when it ends."""
    if _debts is not None:
        _debts.append((is_paid, message))


def must_await(coroutine: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
    owe(
        lambda: getcoroutinestate(coroutine) != CORO_CREATED,
        "An async evaluator or embedder never ran, so nothing was checked. "
        "Put `await` before that `ls.expect(...)` or wrapped evaluator.",
    )
    return coroutine


def wait_for(awaitable: Awaitable[T]) -> T:
    """Runs it to its end from sync code, with the caller's context variables."""
    import asyncio

    __tracebackhide__ = True

    async def outcome() -> T | BaseException:
        try:
            return await awaitable
        except (SystemExit, KeyboardInterrupt) as error:  # they would stop the loop for good
            return error

    future = asyncio.run_coroutine_threadsafe(outcome(), _loop())
    try:
        result = future.result()
    finally:
        future.cancel()
    if isinstance(result, SystemExit | KeyboardInterrupt):
        raise result
    return result  # type: ignore[return-value]


@cache
def _loop() -> "asyncio.AbstractEventLoop":
    """One for all tests: an async client's open connections die with the loop that made them."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="lsproxy-evaluators", daemon=True).start()
    return loop


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, None, None]:
    global _debts
    mine: list[_Debt] = []
    _debts = mine
    try:
        yield
    finally:
        _debts = None
    for is_paid, message in mine:
        if not is_paid():
            pytest.fail(message, pytrace=False)
