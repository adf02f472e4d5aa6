"""A time limit for one repetition of a test."""

import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

import pytest

from pytest_lsproxy.tracing.trial import now


def call(function: Callable[[], Any], seconds: float) -> Any:
    """Interrupts `function` where a signal can, and otherwise fails once it has returned."""
    __tracebackhide__ = True
    if not hasattr(signal, "setitimer") or threading.current_thread() != threading.main_thread():
        began = now()
        return _in_time(function(), began, seconds)
    # pytest-timeout uses the same timer. If its alarm is due first, it stays in charge.
    outer, began = signal.getitimer(signal.ITIMER_REAL)[0], now()
    if 0 < outer <= seconds:
        return function()
    handler = signal.signal(signal.SIGALRM, lambda *_: _expire(seconds))
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        return _in_time(function(), began, seconds)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        if outer:
            signal.setitimer(signal.ITIMER_REAL, max(outer - (now() - began), 0.001))


async def wait(awaitable: Awaitable[Any], seconds: float) -> Any:
    """Cancels `awaitable` under asyncio, and under another loop fails once it has returned."""
    __tracebackhide__ = True
    began, asyncio = now(), sys.modules.get("asyncio")
    if not asyncio or not asyncio._get_running_loop():
        return _in_time(await awaitable, began, seconds)
    try:
        async with asyncio.timeout(seconds) as limit:
            return _in_time(await awaitable, began, seconds)
    except TimeoutError:
        if not limit.expired():
            raise
    _expire(seconds)


def _in_time(returned: Any, began: float, seconds: float) -> Any:
    __tracebackhide__ = True
    return returned if now() - began <= seconds else _expire(seconds)


def _expire(seconds: float) -> NoReturn:
    __tracebackhide__ = True
    # Not an Exception, which an SDK would catch and retry.
    pytest.fail(f"The test took longer than its timeout of {seconds:g} s.")
