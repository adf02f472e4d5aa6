"""Whose credentials a call carries: the run's own, a placeholder, or a wrong one on purpose."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import parse_qsl

from lsproxy import services
from lsproxy.cassettes import credentials
from lsproxy.cassettes.redaction import REDACTED, Redactor
from lsproxy.engine.exchange import Exchange
from lsproxy.routing.placeholders import env_files

_NOTHING = ("", "Bearer", "None", "undefined")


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

    @property
    def are_own(self) -> bool:
        return bool(self._variables or self._stand_ins)

    @property
    def placeholder_only(self) -> bool:
        return not self._real and any(services.PLACEHOLDER in v for v in self._stand_ins)

    @property
    def replayed(self) -> bool:
        """Whether one came out of a cassette, which has only the marker in its place."""
        return any(REDACTED in value for value in self._stand_ins)

    def variables(self) -> list[str]:
        """Those that a clone with no keys needs a placeholder in."""
        names = [name for name in self._variables if services.is_secret_variable(name)]
        usual = self._provider.keys if self._provider and self._real else ()
        return names if set(names) & set(usual) else [*names, *usual[:1]]

    def are_wrong_on_purpose(self, root: Path) -> bool:
        """For a call that was refused. A key that is the user's own may come from a file."""
        if self.are_own or not self._real:
            return False
        key_files = self._provider.key_files if self._provider else ()
        for path in [*env_files(root), *(Path(name).expanduser() for name in key_files)]:
            with contextlib.suppress(OSError):
                if any(key in path.read_text("latin-1") for key in self._real):
                    return False
        # A signed request's key may be a role's, which is in no file.
        return not any(key.startswith(("ASIA", "ya29.", "eyJ")) for key in self._real)
