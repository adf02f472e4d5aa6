"""The engine that `lsproxy start` leaves running: one for each project."""

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from lsproxy.errors import LsproxyError
from lsproxy.protocol import Status
from lsproxy.routing import launch
from lsproxy.routing.link import Address, Link
from lsproxy.routing.trust import trust_for
from lsproxy.settings import ENGINE_FILE, ENGINE_VARIABLE, STATE, Settings

_GREETING_SECONDS = 10


@dataclass
class Running:
    link: Link
    status: Status
    launched: launch.Launched | None = None  # if we started it


def inherited(root: Path, environ: Mapping[str, str]) -> Running | None:
    """The engine of the run that started this process."""
    try:
        return _greet(json.loads(environ[ENGINE_VARIABLE]), root)
    except (ValueError, KeyError):
        return None


def find(root: Path) -> Running | None:
    try:
        return _greet(json.loads((root / STATE / ENGINE_FILE).read_bytes()), root)
    except (OSError, ValueError, KeyError, TypeError, OverflowError):
        return None


def start(
    settings: Settings, environ: Mapping[str, str], port: int = 0, *, foreground: bool = False
) -> Running:
    """Finds the engine or starts it. One from another version of lsproxy is replaced."""
    with _alone(settings):
        if running := find(settings.root):
            if running.status["build"] == launch.build():
                return running
            port = port or running.status["port"]
            stop(running)
        log = None if foreground else settings.state / "engine.log"
        trust = trust_for(environ)
        launched = launch.Launched(settings.root, environ, port=port, daemon=trust, log=log)
        status = launched.link.ask("hello")
        handle, draft = tempfile.mkstemp(dir=settings.state)  # for its owner's eyes only
        with open(handle, "w") as file:
            json.dump(launched.address, file)
        os.replace(draft, settings.state / ENGINE_FILE)
        return Running(launched.link, status, launched)


def stop(running: Running) -> None:
    """Returns once its ports are closed."""
    Path(running.status["root"], STATE, ENGINE_FILE).unlink(missing_ok=True)
    with contextlib.closing(running.link), contextlib.suppress(LsproxyError):
        running.link.ask("stop")


def _greet(address: Address, root: Path) -> Running | None:
    """None unless this project's engine answers. Another program may have its port by now."""
    if address["root"] != str(root):
        return None
    try:
        link = Link(address)
    except LsproxyError:
        return None
    with contextlib.suppress(LsproxyError, ValueError, KeyError, TypeError):
        link.limit_waits(_GREETING_SECONDS)
        status: Status = link.ask("hello", token=address["token"])
        link.limit_waits(None)
        if status["proof"] == address["proof"]:
            return Running(link, status)
    link.close()
    return None


@contextlib.contextmanager
def _alone(settings: Settings) -> Iterator[None]:
    """A lock that dies with its holder. filelock may not be installed where tests run."""
    try:
        file = (settings.make_state() / "engine.lock").open("w")
    except OSError as error:
        raise LsproxyError(f"{settings.state} cannot be written: {error.strerror}.") from None
    with file:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield
