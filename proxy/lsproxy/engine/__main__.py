"""The engine's process, as `lsproxy.routing.launch` starts it."""

import asyncio
import contextlib
import gc
import json
import os
import signal
import sys
import threading

from lsproxy.engine.server import Engine
from lsproxy.errors import LsproxyError
from lsproxy.routing import launch


async def _serve(orders: launch.Orders) -> None:
    engine = Engine(orders, *map(launch.inherit, orders["sockets"]))
    loop = asyncio.get_running_loop()

    def stop(*_: object) -> None:
        asyncio.run_coroutine_threadsafe(engine.stop(), loop)

    def watch_owner() -> None:
        # The pipe closes however the owner ends, even by kill -9.
        while os.read(0, 1024):
            pass
        stop()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    if orders["owned"]:
        threading.Thread(target=watch_owner, daemon=True).start()
    await engine.serve()


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.SelectorEventLoop()
    import resource

    import uvloop

    # macOS allows 256 open files, and each live stream takes two.
    with contextlib.suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10240)), hard))
    return uvloop.new_event_loop()


def main() -> None:
    orders = json.loads(sys.stdin.buffer.readline())
    sys.setswitchinterval(0.001)  # so that a thread that writes cassettes delays no stream
    gc.freeze()
    gc.set_threshold(20_000)
    try:
        _new_loop().run_until_complete(_serve(orders))
    except LsproxyError as error:
        sys.exit(str(error))
    sys.stderr.flush()
    os._exit(0)  # everything is stored, and the owner is waiting


if __name__ == "__main__":
    main()
