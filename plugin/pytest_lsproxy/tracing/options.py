"""The arguments of the `langsmith` marker and of `ls.test`, merged and checked."""

import json
import os
import uuid
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest

from lsproxy.errors import LsproxyError
from lsproxy.services import langsmith_variable
from lsproxy.settings import Settings

MARKER = "langsmith"


@dataclass(frozen=True, slots=True)
class Options:
    id: str | None = None
    output_keys: tuple[str, ...] = ()
    client: Any = None
    test_suite_name: str | None = None
    metadata: dict[str, Any] | None = None
    experiment_metadata: dict[str, Any] | None = None
    repetitions: int = 1
    split: tuple[str, ...] = ()
    cached_hosts: tuple[str, ...] = ()
    cache: Any = None
    inputs: dict[str, Any] | None = None
    reference_outputs: dict[str, Any] | None = None
    attachments: dict[str, Any] | None = None
    timeout: float | None = None
    min_pass_rate: float | None = None
    exclude: tuple[str, ...] = ()

    def suite(self, settings: Settings, owner: str) -> str:
        """`owner` is the module's name, and perhaps the class's."""
        named = self.test_suite_name or variable("TEST_SUITE")
        return named or f"{settings.project or _repository(settings.root)}.{owner}"

    def example_id(self, suite: str) -> str | None:
        try:
            return self.id and str(uuid.UUID(self.id))
        except ValueError:
            return str(uuid.uuid5(uuid.NAMESPACE_URL, ascii((suite, self.id))))


def given(item: pytest.Item) -> dict[str, Any] | None:
    """Each argument from the closest marker that has it. None if the test is not marked."""
    merged: dict[str, Any] | None = None
    for node in item.listchain():
        for mark in node.own_markers:
            if mark.name == MARKER:
                merged = merge(merged or {}, named(mark.args, mark.kwargs))
    return merged


def named(arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """One positional argument names the suite."""
    suite = {"test_suite_name": arguments[0] if len(arguments) == 1 else arguments or None}
    return {name: value for name, value in (*suite.items(), *keywords.items()) if value is not None}


def merge(defaults: dict[str, Any], closer: dict[str, Any]) -> dict[str, Any]:
    both = (defaults.get("metadata"), closer.get("metadata"))
    if isinstance(both[0], Mapping) and isinstance(both[1], Mapping):
        return defaults | closer | {"metadata": {**both[0], **both[1]}}
    return defaults | closer


def checked(arguments: Mapping[str, Any]) -> Options:
    values = {}
    for name, value in arguments.items():
        if name not in _CHECKS:
            # LangSmith's plugin only warns, and its suites must run unchanged.
            known = ", ".join(_CHECKS)
            warnings.warn(f"The langsmith marker ignores {name}. It takes: {known}.", stacklevel=2)
            continue
        try:
            values[name] = _CHECKS[name](value)
        except ValueError as error:
            shown = type(value).__name__ if name == "client" else f"{value!r:.80}"
            raise LsproxyError(f"The langsmith marker's {name} {error}, not {shown}.") from None
    return Options(**values)


def tolerated(arguments: Mapping[str, Any]) -> Options:
    """Those that are good. The rest are reported when the test is called."""
    values = {}
    for name in arguments.keys() & _CHECKS.keys():
        with suppress(ValueError):
            values[name] = _CHECKS[name](arguments[name])
    return Options(**values)


def cached_hosts(item: pytest.Item) -> list[str]:
    """The hosts that a test wants recorded, besides the usual ones."""
    hosts = (given(item) or {}).get("cached_hosts")
    return list(tolerated({"cached_hosts": hosts}).cached_hosts) if hosts else []


def variable(name: str) -> str:
    return langsmith_variable(os.environ, name)


def experiment_metadata_variable() -> dict[str, Any] | None:
    if not (text := os.environ.get("LANGSMITH_EXPERIMENT_METADATA")):
        return None
    try:
        return _mapping(json.loads(text))
    except ValueError:
        raise LsproxyError(
            'LANGSMITH_EXPERIMENT_METADATA must be a JSON object, such as {"model": "gpt-4o"}.'
        ) from None


@cache
def _repository(root: Path) -> str:
    return next((path for path in (root, *root.parents) if (path / ".git").exists()), root).name


def _text(value: Any) -> str:
    if not isinstance(value, str | uuid.UUID) or not str(value).strip():
        raise ValueError("must be a string")
    return str(value)


def _names(value: Any) -> tuple[str, ...]:
    names = (value,) if isinstance(value, str) or not isinstance(value, Iterable) else tuple(value)
    if not all(isinstance(name, str) for name in names):
        raise ValueError("must be a list of strings")
    return names


def _hosts(value: Any) -> tuple[str, ...]:
    urls = (name if "//" in name else f"//{name}" for name in _names(value))
    return tuple(urlsplit(url).netloc.lower() for url in urls)


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError("must be a dict")
    return dict(value)


def _client(value: Any) -> Any:
    if not hasattr(value, "api_url") or not hasattr(value, "create_run"):
        raise ValueError("must be a langsmith.Client")
    return value


def _count(value: Any) -> int:
    if type(value) is not int or value < 0:
        raise ValueError("must be a whole number, 1 or more")
    return value or 1  # as in LangSmith's plugin


def _seconds(value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value <= 1e6:
        raise ValueError("must be a number of seconds above 0")
    return float(value)


def _rate(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise ValueError("must be a number from 0 to 1, such as 0.8")
    return float(value)


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "id": _text,
    "output_keys": _names,
    "client": _client,
    "test_suite_name": _text,
    "metadata": _mapping,
    "experiment_metadata": _mapping,
    "repetitions": _count,
    "split": _names,
    "cached_hosts": _hosts,
    "cache": str,
    "inputs": _mapping,
    "reference_outputs": _mapping,
    "attachments": _mapping,
    "timeout": _seconds,
    "min_pass_rate": _rate,
    "exclude": _names,
}
