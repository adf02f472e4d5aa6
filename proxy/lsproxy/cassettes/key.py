"""A request's key: a hash of everything in it that could change the answer.

Keys name committed files, so whatever changes one is a change of the cassette format.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import translate
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, unquote

from lsproxy.cassettes.ids import renumbered
from lsproxy.providers.http import Request
from lsproxy.settings import Settings

MASKED = "\0masked"
ORDER = "\0order"

KEY_HEADERS = re.compile(
    r"anthropic-(version|beta)|openai-beta|api-version|x-goog-api-version|range|x-amz-target"
    r"|x-goog-upload-.+|x-amzn-bedrock-.+|azureml-model-deployment|x-portkey-(provider|model)"
)
_RANDOM_FIELDS = ("prompt_cache_key", "clientRequestToken")
_CONVERSATION = ("messages", "contents")

_dumps = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


@dataclass(frozen=True)
class Rules:
    """What a project's settings, and one test's marker, leave out of keys."""

    mask: tuple[str, ...] = ()
    ignore_fields: tuple[str, ...] = ()
    unordered: tuple[str, ...] = ()
    test_mask: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: Settings, test_mask: Iterable[str] = ()) -> "Rules":
        return cls(settings.mask, settings.ignore_fields, settings.unordered, tuple(test_mask))

    def __bool__(self) -> bool:
        return bool(self.mask or self.ignore_fields or self.unordered or self.test_mask)

    def masked(self, text: str) -> str:
        for pattern in self._masks:
            text = pattern.sub(MASKED, text)
        return text

    def ignores(self, field: str) -> bool:
        """`field` is a dotted path from the top of the body, with no list positions."""
        return self._ignored.match(field) is not None

    def sorts(self, field: str) -> bool:
        return self._unordered.match(field) is not None and field not in _CONVERSATION

    @cached_property
    def _masks(self) -> list[re.Pattern[str]]:
        return [re.compile(pattern) for pattern in (*self.mask, *self.test_mask)]

    @cached_property
    def _ignored(self) -> re.Pattern[str]:
        return _any_of(self.ignore_fields)

    @cached_property
    def _unordered(self) -> re.Pattern[str]:
        return _any_of([*self.unordered, *(f"*.{field}" for field in self.unordered)])


STRICT = Rules()


def key_of(request: Request, rules: Rules = STRICT) -> str:
    """`request` has been redacted."""
    return hashlib.sha256(canonical_text(request, rules).encode()).hexdigest()[:20]


def canonical_text(request: Request, rules: Rules = STRICT) -> str:
    return _dumps(canonical(request, rules))


def canonical(request: Request, rules: Rules = STRICT) -> dict[str, Any]:
    """The data that is hashed: two requests share a key exactly when they share this."""
    query = parse_qsl(request.query, True, errors="surrogateescape") if request.query else []
    return {
        "method": request.method.upper(),
        "host": rules.masked(request.host),
        "path": rules.masked(_unquoted(request.path)),
        "query": [
            [name, rules.masked(value)]
            for name, value in sorted(query, key=lambda pair: pair[0])
            if not rules.ignores(name)
        ],
        "headers": {
            name: sorted(part.strip() for part in value.split(","))
            for name, value in request.headers.items()
            if KEY_HEADERS.fullmatch(name)
        },
        request.body.kind: _body(request, rules),
    }


def _unquoted(path: str) -> str:
    if "%" not in path:
        return path
    parts = (unquote(part, errors="surrogateescape") for part in path.split("/"))
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)


def _body(request: Request, rules: Rules) -> Any:
    value = request.body.value
    if request.body.kind == "parts":
        kept = [part for part in value if not rules.ignores(part.get("name", ""))]
        # A file's type is guessed from its name, differently from one machine to the next.
        value = [{k: v for k, v in part.items() if k != "type"} for part in kept]
        value.sort(key=lambda part: part.get("name", ""))
    elif type(value) is dict:
        value = renumbered({k: v for k, v in value.items() if k not in _RANDOM_FIELDS})
    return _as_data(value, "", rules if rules else None)


def _as_data(value: Any, field: str, rules: Rules | None) -> Any:
    kind = type(value)
    if kind is str:
        return value if rules is None else rules.masked(value)
    if kind is dict:
        data = {}
        for name, item in value.items():
            if rules is None:
                data[name] = item if type(item) is str else _as_data(item, name, None)
            elif not rules.ignores(inner := f"{field}.{name}" if field else name):
                data[name] = _as_data(item, inner, rules)
        if field.endswith("properties") and _ordered(data, field, rules):
            data[ORDER] = list(data)
        return data
    if kind is list:
        items = [_as_data(item, field, rules) for item in value]
        return sorted(items, key=_dumps) if rules is not None and rules.sorts(field) else items
    return int(value) if kind is float and value.is_integer() else value


def _ordered(data: dict[str, Any], field: str, rules: Rules | None) -> bool:
    """A model writes a schema's properties in the order that it reads them."""
    return (
        field.rpartition(".")[2] == "properties"
        and all(type(schema) in (dict, bool) for schema in data.values())
        and (rules is None or not rules.sorts(field))
    )


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")
