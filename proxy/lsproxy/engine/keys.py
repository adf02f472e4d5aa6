"""Whose credentials a call carries: the run's own, a placeholder, or a wrong one on purpose."""

import contextlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import parse_qsl

from lsproxy import services
from lsproxy.cassettes import credentials
from lsproxy.cassettes.redaction import REDACTED, Redactor
from lsproxy.cassettes.store import Store
from lsproxy.engine.exchange import Exchange
from lsproxy.providers.http import Request
from lsproxy.routing.placeholders import account_setting, env_files

_NOTHING = ("", "Bearer", "None", "undefined")
# An SDK may have these from a profile or a credentials file, which a clone will not have.
_IN_THE_ADDRESS = {
    "AWS_DEFAULT_REGION": re.compile(r"^bedrock[\w-]*\.([\w-]+)\."),
    "AWS_REGION": re.compile(r"^bedrock[\w-]*\.([\w-]+)\."),
    "GOOGLE_CLOUD_PROJECT": re.compile(r"/projects/([^/]+)/"),
}


class Keys:
    """`own` is the run's variables, less whatever a test has set for itself."""

    def __init__(self, exchange: Exchange, redactor: Redactor, own: Mapping[str, str]):
        query = parse_qsl(exchange.target.partition("?")[2])
        found = redactor.learn_headers(exchange.headers)
        found += [value for name, value in query if credentials.is_parameter(name)]
        self._stand_ins = [v for v in found if services.PLACEHOLDER in v or REDACTED in v]
        self._real = [v for v in found if v not in self._stand_ins and v not in _NOTHING]
        self._provider = services.provider_at(exchange.host)
        self._variables = [name for name, value in own.items() if value.strip() in self._real]
        self._own, self._exchange, self._redactor = own, exchange, redactor
        if self._provider and "azure" in exchange.host and self._is_token:
            self._provider = services.ENTRA

    @property
    def are_own(self) -> bool:
        return bool(self._variables or self._stand_ins)

    @property
    def placeholder_only(self) -> bool:
        """Or one is where it cannot be left out, as a header of its own can."""
        exchange, held = self._exchange, services.PLACEHOLDER
        if held in exchange.target or held.encode() in exchange.body:
            return True
        encoded = exchange.headers.get("authorization", "").lower().startswith("basic ")
        return (encoded or not self._real) and any(held in v for v in self._stand_ins)

    @property
    def replayed(self) -> bool:
        """Whether one came out of a cassette, which has only the marker in its place."""
        return any(REDACTED in value for value in self._stand_ins)

    def note(self, store: Store, request: Request) -> None:
        """Writes down what a clone with no keys and no account needs in order to make this call."""
        names = [name for name in self._variables if services.is_secret_variable(name)]
        usual = self._provider.keys if self._provider and self._real else ()
        names += usual[:1] if set(names).isdisjoint(usual) else ()
        names += [services.OLLAMA] if request.host == f"${services.OLLAMA}" else []
        for name in names:
            store.note_key_variable(name)
        for name in self._provider.account if self._provider else ():
            noted = account_setting(store.settings, name)
            kept = "" if store.settings.mode == "record" else noted
            value = self._own.get(name) or kept or _from_address(name, request)
            harmless = services.is_account_setting(name, value) and REDACTED not in value
            if value != noted and harmless and self._redactor.text(value) == value:
                data = json.dumps({"value": value}).encode() + b"\n"
                store.write_file(services.KEYS_FOLDER, f"{name}.json", data)

    def are_wrong_on_purpose(self, root: Path) -> bool:
        """For a call that was refused. A key that is the user's own may come from a file."""
        if self.are_own or not self._real:
            return False
        key_files = self._provider.key_files if self._provider else ()
        for path in [
            *env_files(root),
            *(Path(os.path.expandvars(n)).expanduser() for n in key_files),
        ]:
            with contextlib.suppress(OSError):
                if any(key in path.read_text("latin-1") for key in self._real):
                    return False
        return not self._is_token

    @property
    def _is_token(self) -> bool:
        """One that the SDK got by signing in, which is in no variable and no file."""
        signed_in = any(key.startswith(("ASIA", "ya29.", "eyJ")) for key in self._real)
        return signed_in and not self._variables


def _from_address(name: str, request: Request) -> str:
    pattern = _IN_THE_ADDRESS.get(name)
    match = pattern and pattern.search(request.host + request.path)
    return match[1] if match else ""
