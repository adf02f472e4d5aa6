"""The engine as a whole: its ports, its runs, and its end."""

import asyncio
import contextlib
import os
import socket
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lsproxy import settings as project_settings
from lsproxy.cassettes import names
from lsproxy.engine import roots
from lsproxy.engine.authority import Authority
from lsproxy.engine.control import Control
from lsproxy.engine.doors import Doors
from lsproxy.engine.run import Run
from lsproxy.engine.tasks import spawn
from lsproxy.engine.upstream import Upstream
from lsproxy.engine.wire import Connection
from lsproxy.engine.worker import Worker
from lsproxy.errors import LsproxyError
from lsproxy.protocol import Source, Status, Trust
from lsproxy.routing import launch
from lsproxy.settings import Mode, Settings

CaughtUp = Callable[[Callable[[], None]], Worker | None]


class Engine:
    """`port` is already bound: a daemon serves it with no scope, and otherwise it is the port of
    the first worker, whose clients may be waiting there already."""

    def __init__(self, orders: launch.Orders, control: socket.socket, port: socket.socket):
        self.token = orders["token"]
        self.refusal = ""  # why a quiet join failed
        self._orders, self._control, self._spare = orders, control, [port]
        self._port = port.getsockname()[1]
        self._controls: set[Control] = set()
        self._runs: dict[str, Run] = {}
        self._authorities: dict[str, Authority] = {}
        self._past: Counter[Source] = Counter()
        self._stopped, self._emptied = asyncio.Event(), asyncio.Event()
        self._bare: Worker | None = None
        self._bare_port: asyncio.Server | None = None
        self._bare_stamp: object = None

    async def serve(self) -> None:
        loop = asyncio.get_running_loop()
        if trust := self._orders["daemon"]:
            self._bare_port = await self._listen(trust, lambda _: self._bare_worker(trust))
        self._control.setblocking(False)
        loop.add_reader(self._control.fileno(), self._accept)
        await self._stopped.wait()
        loop.remove_reader(self._control.fileno())
        for control in list(self._controls):
            control.hang_up()
        if self._controls:
            await self._emptied.wait()

    async def stop(self) -> None:
        """Frees the daemon's port and stores what it has, before anyone is told."""
        if self._bare_port:
            self._bare_port.close()
        if self._bare:
            await self._bare.end_all(None)
        asyncio.get_running_loop().call_soon(self._stopped.set)

    def status(self) -> Status:
        live = [run.sources for run in self._runs.values()]
        bare = self._bare.run.sources if self._bare else Counter()
        return {
            "proof": self._orders["proof"],
            "build": self._orders["build"],
            "root": self._orders["root"],
            "pid": os.getpid(),
            "port": self._port,
            "trust": self._orders["daemon"],
            "mode": self._bare_mode(),
            "sources": dict(sum([*live, bare], self._past)),
        }

    async def admit(
        self, message: Mapping[str, Any], caught_up: CaughtUp
    ) -> tuple[Worker, asyncio.Server]:
        if message["run"] not in self._runs:
            self._runs[message["run"]] = Run(
                message["run"], Settings.from_json(message["settings"])
            )
        environ, trust = message["environ"], message["trust"]
        upstream = Upstream(environ, trust["sources"])
        worker = Worker(self._runs[message["run"]], environ, upstream, message["scope"])
        return worker, await self._listen(trust, caught_up)

    async def dismiss(self, control: Control) -> None:
        try:
            if control.worker:
                run = control.worker.run
                run.workers -= 1
                await control.worker.upstream.close()
                if not run.workers:
                    self._past += self._runs.pop(run.id).sources
                    if run.logbook:
                        await run.logbook.close()
        finally:
            self._controls.discard(control)
            if self._stopped.is_set() and not self._controls:
                self._emptied.set()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            self._controls.add(Control(self, self._control.accept()[0]))

    async def _listen(self, trust: Trust, caught_up: CaughtUp) -> asyncio.Server:
        authority = self._authorities.setdefault(trust["home"], Authority(Path(trust["home"])))
        try:
            roots.lay_out(trust, authority.certificate)
        except OSError as error:
            raise LsproxyError(
                f"lsproxy's certificates cannot be kept in {trust['home']}: {error.strerror}. "
                "Set XDG_DATA_HOME to a folder that you can write to."
            ) from None
        port = self._spare.pop() if self._spare else launch.bind()
        doors = Doors(port.getsockname()[1], authority, caught_up)
        loop = asyncio.get_running_loop()
        return await loop.create_server(
            lambda: Connection(doors), sock=port, backlog=launch.BACKLOG
        )

    def _bare_mode(self) -> Mode | None:
        if trust := self._orders["daemon"]:
            with contextlib.suppress(LsproxyError):
                return self._bare_worker(trust).settings.mode
        return None

    def _bare_worker(self, trust: Trust) -> Worker:
        """Made again whenever the settings' file changes."""
        root = self._orders["root"]
        stamp = [_stamp(f"{root}/{name}") for name in ("lsproxy.toml", "pyproject.toml")]
        if self._bare is None or stamp != self._bare_stamp:
            settings = project_settings.load(Path(root))
            if self._bare:
                self._past += self._bare.run.sources
                spawn(self._bare.end_all(None))
            run, upstream = Run("", settings, endless=True), Upstream(os.environ, trust["sources"])
            self._bare = Worker(run, os.environ, upstream, {"name": names.UNSCOPED})
            self._bare_stamp = stamp
        return self._bare


def _stamp(path: str) -> tuple[int, int, int] | None:
    if not os.access(path, os.F_OK):
        return None
    found = os.stat(path)
    return found.st_mtime_ns, found.st_size, found.st_ino
