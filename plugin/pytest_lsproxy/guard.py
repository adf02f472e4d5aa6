"""An audit hook that watches the test's own process for ways round the engine."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lsproxy import services
from lsproxy.errors import LsproxyError
from lsproxy.routing import environment, placeholders
from lsproxy.routing.attachment import Attachment

_HTTP_CLIENTS = ("httpcore", "urllib3", "aiohttp", "aiohappyeyeballs", "http.client", "anyio")


class Guard:
    def __init__(self, attachment: Attachment):
        self.problems: list[str] = []
        self.dialling_allowed = False
        self.in_test = False
        self._attachment, self._settings = attachment, attachment.settings
        self._base_urls = {name: os.environ.get(name, "") for name in services.BASE_URL_VARIABLES}
        self._named = {entry.lower() for entry in self._settings.redact}
        self._pid = os.getpid()
        handlers: dict[str, Callable[..., None]] = {"os.putenv": self._variable_set}
        if attachment.routed:
            handlers |= {
                "socket.getaddrinfo": self._resolving,
                "socket.connect": self._connecting,
                "subprocess.Popen": self._spawning,
            }
        self._placeholders = attachment.placeholders
        if self._placeholders:
            handlers["open"] = self._opening
        self._handlers = handlers

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                handlers[event](*arguments)

        sys.addaudithook(hook)

    def stop(self) -> None:
        """An audit hook cannot be removed."""
        self._handlers.clear()

    def _resolving(self, host: Any, port: Any, *_: Any) -> None:
        host = os.fsdecode(host or "").lower().rstrip(".")
        if host and not services.is_loopback(host):
            self._dialling(host, int(port) if str(port).isdigit() else 443)

    def _connecting(self, _: Any, address: Any) -> None:
        if type(address) is tuple and len(address) > 1 and type(address[1]) is int:
            self._dialling(os.fsdecode(address[0]).lower(), address[1])

    def _dialling(self, host: str, port: int) -> None:
        settings = self._settings
        if self.dialling_allowed or port == self._attachment.port:
            return
        if not services.recorded_name(host, port, settings.hosts, self._base_urls):
            return
        if services.matching(settings.ignore_hosts, host, port):
            return
        name = services.plain_name(host, port)
        advice = (
            "Let it take its proxy from the environment (no trust_env=False, and for httpx "
            "no transport= of its own), keep the proxy variables if you clear the environment, or "
            f'give it the base URL os.environ["LSPROXY_URL"] + "/{name}".'
        )
        if services.is_loopback(host):
            if not _in_http_client():  # waiting for a server's port to open is no call
                return
            if os.environ.get("no_proxy"):
                advice = f'Add hosts = ["localhost:{port}"] to the settings to record it.'
        message = f"A client dialled {host}:{port} directly, not through the proxy. {advice}"
        if message not in self.problems:
            self.problems.append(message)
        raise LsproxyError(message)

    def _variable_set(self, name: Any, value: Any = None) -> None:
        if value is None:  # Windows gives one string
            name, _, value = os.fsdecode(name).partition("=")
        name, value = os.fsdecode(name), os.fsdecode(value)
        is_base_url = name in self._base_urls
        is_secret = services.is_secret_variable(name) or f"env:{name.lower()}" in self._named
        if not (is_base_url or is_secret or name in services.ACCOUNT_VARIABLES):
            return
        is_real = services.PLACEHOLDER not in value
        if is_real and os.getpid() == self._pid:
            self._attachment.link.tell("environ", name=name, value=value, own=not self.in_test)
        if not self._attachment.routed:
            return
        variables = self._attachment.variables
        if (is_base_url or services.provider_with_key(name)) and "LSPROXY_URL" not in os.environ:
            environment.apply(variables, os.environ)  # the environment was cleared
        if is_base_url:
            self._base_urls[name] = value
            if not environment.no_proxy_for(self._settings, self._base_urls):
                variables |= (changes := environment.both_cases({"no_proxy": ""}))
                environment.apply(changes, os.environ)
        elif value and is_real and not self.in_test:
            self._withdraw({name}, keep=name)

    def _opening(self, path: Any, *_: Any) -> None:
        """`load_dotenv` reads its file first, and then leaves alone whatever is set."""
        if type(path) is int or "env" not in (name := os.fsdecode(os.path.basename(path))):
            return
        if placeholders.ENV_FILE.fullmatch(name):
            del self._handlers["open"]
            try:
                self._withdraw(placeholders.defined_in([Path(os.fsdecode(path))]))
            finally:
                self._handlers["open"] = self._opening

    def _withdraw(self, real: set[str], keep: str = "") -> None:
        for name, value in self._placeholders.items():
            held = os.environ.get(name) == value
            if held and name != keep and real & placeholders.displacers(name):
                del os.environ[name]

    def _spawning(self, _: Any, __: Any, ___: Any, env: Any) -> None:
        """A child that is handed a key and little else would go live."""
        if type(env) is not dict or self.dialling_allowed:
            return
        has_key = any(services.provider_with_key(name) for name in env)
        if has_key and not any(str(name).lower() == "https_proxy" for name in env):
            environment.apply(self._attachment.variables, env)


def _in_http_client() -> bool:
    frame: Any = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").startswith(_HTTP_CLIENTS):
        frame = frame.f_back
    return frame is not None
