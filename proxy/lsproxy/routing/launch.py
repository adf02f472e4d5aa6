"""Starting an engine. Its ports are bound here, so nobody need wait for it to come up."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, TypedDict

import lsproxy
from lsproxy.errors import LsproxyError
from lsproxy.protocol import Trust
from lsproxy.routing.link import Address, Link

BACKLOG = 1024


class Orders(TypedDict):
    """The first line of the engine's input."""

    token: str
    proof: str
    build: str
    root: str
    sockets: list[Any]  # the control channel's, and the proxy's
    owned: bool  # it ends when its input does
    daemon: Trust | None  # it serves its port with no scope


def build() -> str:
    """Changes when lsproxy is upgraded or installed again."""
    return f"{lsproxy.__version__}+{int(os.stat(lsproxy.__file__).st_mtime)}"


def bind(port: int = 0) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=BACKLOG)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise LsproxyError(f"Port {port} cannot be used: {reason}. Choose another.") from None


def inherit(handle: Any) -> socket.socket:
    if sys.platform == "win32":
        return socket.fromshare(bytes.fromhex(handle))
    return socket.socket(fileno=handle)


class Launched:
    """An engine that we started. `link` is ready at once, and its first reply comes when the
    engine is. With a `log` file, the engine outlives us."""

    def __init__(
        self,
        root: Path,
        environ: Mapping[str, str],
        *,
        port: int = 0,
        daemon: Trust | None = None,
        log: Path | None = None,
    ):
        self._log: IO[bytes] = log.open("w+b") if log else tempfile.TemporaryFile()  # noqa: SIM115
        with bind(port) as proxy, bind() as control:
            self.port: int = proxy.getsockname()[1]
            self.address: Address = {
                "port": control.getsockname()[1],
                "token": os.urandom(16).hex(),
                "proof": os.urandom(16).hex(),
                "root": str(root),
            }
            self.process, handles = self._spawn(root, environ, [control, proxy])
            self.link = Link(self.address, self._last_words)
        orders: Orders = {
            "token": self.address["token"],
            "proof": self.address["proof"],
            "build": build(),
            "root": str(root),
            "sockets": handles,
            "owned": log is None,
            "daemon": daemon,
        }
        assert self.process.stdin
        self._lifeline = self.process.stdin
        with contextlib.suppress(OSError):
            self._lifeline.write(json.dumps(orders).encode() + b"\n")
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._lifeline.close)
        self.link.tell("hello", token=self.address["token"])

    def close(self) -> None:
        """Returns once the engine has stored all that it has, and ended."""
        self.link.close()
        self._lifeline.close()
        self.process.wait()
        self._log.close()

    def _spawn(
        self, root: Path, environ: Mapping[str, str], sockets: list[socket.socket]
    ) -> "tuple[subprocess.Popen[bytes], list[Any]]":
        python = environ.get("LSPROXY_PYTHON") or sys.executable
        handles: list[Any] = [each.fileno() for each in sockets]
        # In a group of its own: Ctrl-C is for the owner, which then ends the engine in good order.
        options: dict[str, Any] = {"pass_fds": handles, "start_new_session": True}
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
            options = {"creationflags": flags}
        try:
            process = subprocess.Popen(
                [python, "-P", "-m", "lsproxy.engine"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                cwd=root,
                env=environ,
                **options,
            )
        except OSError as error:
            raise LsproxyError(f"The engine cannot be started with {python}: {error}.") from None
        if sys.platform == "win32":
            handles = [each.share(process.pid).hex() for each in sockets]
        return process, handles

    def _last_words(self) -> str:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else ""
