"""One connection of the control channel: see `lsproxy.protocol`."""

import asyncio
import contextlib
import hmac
import inspect
import json
import socket
import traceback
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from lsproxy.engine.scopes import OpenScope
from lsproxy.engine.tasks import spawn
from lsproxy.engine.worker import Worker
from lsproxy.errors import LsproxyError
from lsproxy.protocol import CallSummary, Progress, Tally

if TYPE_CHECKING:
    from lsproxy.engine.server import Engine

Message = dict[str, Any]

_LONGEST_HELLO = 1024
_CHANGE_SCOPE = ("begin", "end", "environ")


class Control:
    """Messages are handled in order. The socket is read by hand, so that `caught_up` can too."""

    def __init__(self, engine: "Engine", connection: socket.socket):
        self._engine, self._socket = engine, connection
        self._loop = asyncio.get_running_loop()
        self._received = bytearray()
        self._queue: deque[Message] = deque()
        self._deferred: list[Callable[[], None]] = []
        self._busy = self._trusted = self._hung_up = self._left = False
        self._endings: set[asyncio.Task[None]] = set()
        self._port: asyncio.Server | None = None
        self.worker: Worker | None = None
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._loop.add_reader(connection.fileno(), self._read)

    def caught_up(self, later: Callable[[], None]) -> Worker | None:
        """The worker, if its scope is the one that its process is in. Else `later` is called."""
        self._read()
        if self._hung_up:
            raise LsproxyError("The run that this port served has ended. Start it again.")
        behind = self._queue and any(message["op"] in _CHANGE_SCOPE for message in self._queue)
        if behind or self.worker is None:
            self._deferred.append(later)
            return None
        return self.worker

    def hang_up(self) -> None:
        if not self._hung_up:
            self._hung_up = True
            self._loop.remove_reader(self._socket.fileno())
            self._work()

    def _read(self) -> None:
        while not self._hung_up:
            try:
                data = self._socket.recv(1 << 16)
            except BlockingIOError:
                break
            except OSError:
                data = b""
            if not data or not self._take(data):
                return self.hang_up()
            if len(data) < 1 << 16:
                break
        if self._queue:
            self._work()

    def _take(self, data: bytes) -> bool:
        """False for a stranger, who gets no reply."""
        self._received += data
        if b"\n" not in data:
            return self._trusted or len(self._received) < _LONGEST_HELLO
        *lines, self._received = self._received.split(b"\n")
        try:
            for message in map(json.loads, lines):
                if not self._trusted and not hmac.compare_digest(
                    message["token"], self._engine.token
                ):
                    return False
                self._trusted = True
                self._queue.append(message)
        except (ValueError, KeyError, TypeError, RecursionError):
            return False
        return True

    def _work(self) -> None:
        while self._queue and not self._busy:
            message = self._queue.popleft()
            try:
                result = self._handle(message)
            except Exception as error:
                self._fail(message, error)
                continue
            if inspect.isawaitable(result):
                self._busy = True
                spawn(self._await(message, result))
            else:
                self._reply(message, {"ok": result})
        if self._deferred and not self._queue:
            deferred, self._deferred = self._deferred, []
            for later in deferred:
                later()
        if self._hung_up and not self._busy and not self._left:
            self._left = True
            spawn(self._leave())

    async def _await(self, message: Message, result: Awaitable[Any]) -> None:
        try:
            self._reply(message, {"ok": await result})
        except Exception as error:
            self._fail(message, error)
        self._busy = False
        self._work()

    def _fail(self, message: Message, error: Exception) -> None:
        text = str(error)
        if not isinstance(error, LsproxyError):
            text = f"A fault in lsproxy.\n{''.join(traceback.format_exception(error))}"
        if message.get("quiet") and self.worker:
            self.worker.problem(text)
        elif message.get("quiet"):
            self._engine.refusal = text
        self._reply(message, {"error": self.worker.redactor.text(text) if self.worker else text})

    def _reply(self, message: Message, reply: Message) -> None:
        if message.get("quiet") or self._hung_up:
            return
        data = json.dumps(reply).encode() + b"\n"
        try:
            data = data[self._socket.send(data) :]
        except BlockingIOError:
            pass
        except OSError:
            return
        if data:
            spawn(self._loop.sock_sendall(self._socket, data))

    def _send_news(self) -> None:
        with contextlib.suppress(OSError):  # a full buffer holds news already
            self._socket.send(b"\0")

    def _handle(self, message: Message) -> Any:
        op, worker = message["op"], self.worker
        if op == "hello":
            return self._engine.status()
        if op == "stop":
            return self._engine.stop()
        if op == "join":
            return self._join(message)
        if worker is None:
            raise LsproxyError(self._engine.refusal or f"{op} needs a join first.")
        match op:
            case "begin":
                return worker.begin(message["scope"])
            case "poll":
                return worker.poll()
            case "end":
                return self._end(worker, message)
            case "environ":
                return worker.set_variable(message["name"], message["value"], message["own"])
            case "calls":
                return self._calls(worker)
            case "census":
                return worker.run.ledger.census(worker.redactor.value(message))
            case "tally":
                return self._tally(worker, message)
        if op.startswith("log."):
            from lsproxy.engine import logbook

            return logbook.handle(worker, op, message)
        if op.startswith("chore."):
            from lsproxy.engine import chores

            return asyncio.to_thread(chores.handle, worker, op, message)
        raise LsproxyError(f"This engine does not know {op!r}. Run `lsproxy stop`.")

    async def _join(self, message: Message) -> int:
        self.worker, self._port = await self._engine.admit(message, self.caught_up)
        self.worker.send_news = self._send_news
        return int(self._port.sockets[0].getsockname()[1])

    def _end(self, worker: Worker, message: Message) -> Progress | Awaitable[Progress] | None:
        scope, outcome = worker.leave(), message["outcome"]
        if worker.end_at_once(scope, outcome):
            return None if message.get("quiet") else _progress(worker, scope, message)
        self._endings.add(ending := spawn(worker.end(scope, outcome)))
        ending.add_done_callback(self._endings.discard)

        async def ended() -> Progress:
            await asyncio.gather(*self._endings)
            return _progress(worker, scope, message)

        return None if message.get("quiet") else ended()

    async def _calls(self, worker: Worker) -> list[CallSummary]:
        return [call.summary() for call in await worker.calls()]

    async def _tally(self, worker: Worker, message: Message) -> Tally | None:
        await asyncio.gather(*self._endings)
        await worker.end_all(message["outcome"])
        return await worker.run.tally() if message.get("whole_run", True) else None

    async def _leave(self) -> None:
        try:
            if self._port:
                self._port.close()
            await asyncio.gather(*self._endings)
            if self.worker:
                await self.worker.end_all(None)
        finally:
            self._socket.close()
            await self._engine.dismiss(self)


def _progress(worker: Worker, scope: OpenScope, message: Message) -> Progress:
    progress = worker.poll(scope)
    if message.get("unplayed") and scope.playback.mode in ("auto", "replay"):
        playback = scope.playback
        progress["unplayed"] = [
            playback.store.shown(playback.folder, key) for key in playback.unplayed()
        ]
    return progress
