"""Work that goes on by itself. The event loop alone would let it be collected as garbage."""

import asyncio
from collections.abc import Coroutine
from typing import Any

_running: set[asyncio.Task[None]] = set()


def spawn(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    _running.add(task := asyncio.create_task(work))
    task.add_done_callback(_running.discard)
    return task
