"""The cassette format, as `docs/cassettes.md` sets it out."""

import json
import re
import time
from dataclasses import asdict, dataclass, field
from typing import Any, TypedDict, get_args

from lsproxy.cassettes.key import STRICT, Rules
from lsproxy.errors import LsproxyError
from lsproxy.providers import bodies
from lsproxy.providers.http import Body, Kind, Request, Response
from lsproxy.settings import check_patterns

FORMAT = 1

_BODY_TYPES = {"text": str, "base64": str, "digest": dict, "parts": list, "events": list}
_HEADER_NAME = re.compile(r"[a-z0-9_-]+")
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e\x80-\xff]*")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_WIDTH = 100

_line = json.JSONEncoder(ensure_ascii=False).encode


class BrokenCassette(LsproxyError):
    """A file that cannot be replayed, and must not be written over."""


class Spend(TypedDict):
    """`cost` is in US dollars at the time of recording, or None if the price was unknown."""

    model: str
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None


def timestamp(seconds: float) -> str:
    """In UTC, as 2027-01-04T09:30:00Z, which sorts as the times do."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


@dataclass(frozen=True)
class Answer:
    response: Response
    recorded: str  # a `timestamp`
    timing: tuple[int, ...] = ()  # milliseconds before each event, or before the whole body
    usage: Spend | None = None
    says: str = ""  # a stream's text, joined for the reader
    own_key: bool = False  # asked with a key from the run's environment
    request: Request | None = None  # what was asked, if the rules alone make it this cassette's
    wire: list[bytes] = field(default_factory=list, compare=False, repr=False)

    def pieces(self) -> list[bytes]:
        """The body's bytes, worked out once."""
        if not self.wire:
            self.wire[:] = bodies.pieces(self.response.body)
        return self.wire


@dataclass(frozen=True)
class Cassette:
    scope: str
    key: str
    request: Request
    answers: tuple[Answer, ...]
    rules: Rules = STRICT


def dumps(cassette: Cassette) -> bytes:
    data = {
        "lsproxy": FORMAT,
        "scope": cassette.scope,
        "key": cassette.key,
        **_present(rules=_present(**asdict(cassette.rules))),
        "request": _request_data(cassette.request),
        "answers": [_answer_data(answer) for answer in cassette.answers],
    }
    text = _LONE_SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", _pretty(data, "\n"))
    return f"{text}\n".encode()


def loads(data: bytes, where: object) -> Cassette:
    """Raises `BrokenCassette`, naming `where` and the cause."""
    try:
        found = json.loads(data)
        if not isinstance(found, dict) or "lsproxy" not in found:
            raise ValueError("it is not a cassette")
        version = _typed(found["lsproxy"], int, "lsproxy")
        if version > FORMAT:
            raise BrokenCassette(
                f"{where} is in cassette format {version}, newer than this lsproxy's ({FORMAT}). "
                "Upgrade lsproxy."
            )
        rules = _typed(found.get("rules", {}), dict, "rules")
        if not _typed(found["answers"], list, "answers"):
            raise ValueError("it has no answers")
        return Cassette(
            _typed(found["scope"], str, "scope"),
            _typed(found["key"], str, "key"),
            _request(found["request"]),
            tuple(map(_answer, found["answers"])),
            _rules(rules) if rules else STRICT,
        )
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as e:
        raise BrokenCassette(
            f"{where} is broken: {_cause(data, e)}. "
            "Repair it, restore it from git, or delete it to record it again."
        ) from None


def _cause(data: bytes, error: Exception) -> str:
    if marker := re.search(rb"(?m)^(<{7}|={7}|>{7})", data):
        line = data.count(b"\n", 0, marker.start()) + 1
        return f"it has merge conflict markers at line {line}"
    if data.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer (run `git lfs pull`)"
    if not data.strip():
        return "it is empty"
    if isinstance(error, json.JSONDecodeError):
        if not data.rstrip().endswith(b"\n}"):
            return f"it is cut short (the JSON ends at line {error.lineno})"
        return f"it is not valid JSON ({error.msg}, line {error.lineno})"
    return f"it has no {error} field" if isinstance(error, KeyError) else str(error)


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _body_data(body: Body) -> dict[str, Any]:
    return {} if body.kind == "empty" else {body.kind: body.value}


def _request_data(request: Request) -> dict[str, Any]:
    scheme = "" if request.scheme == "https" else request.scheme
    return {
        "method": request.method,
        **_present(scheme=scheme),
        "host": request.host,
        "path": request.path,
        **_present(query=request.query, headers=request.headers),
        **_body_data(request.body),
    }


def _answer_data(answer: Answer) -> dict[str, Any]:
    return {
        "recorded": answer.recorded,
        **_present(
            request=answer.request and _request_data(answer.request),
            says=answer.says,
            usage=answer.usage,
            own_key=answer.own_key,
            timing=list(answer.timing),
        ),
        "status": answer.response.status,
        "headers": answer.response.headers,
        **_body_data(answer.response.body),
    }


def _pretty(value: Any, newline: str) -> str:
    """Indented JSON, with anything short, and any list of numbers, on one line."""
    if not isinstance(value, dict | list | tuple) or not value:
        return _line(value)
    inner = newline + "  "
    if isinstance(value, dict):
        items = [f"{_line(name)}: {_pretty(item, inner)}" for name, item in value.items()]
        start, end = "{}"
    elif all(type(item) in (int, float) for item in value):
        return _line(value)
    else:
        items = [_pretty(item, inner) for item in value]
        start, end = "[]"
    if len(inner) + sum(map(len, items)) < _WIDTH and not any("\n" in item for item in items):
        return f"{start}{', '.join(items)}{end}"
    return f"{start}{inner}{f',{inner}'.join(items)}{newline}{end}"


def _typed(value: Any, kind: type | tuple[type, ...], name: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{name} has the wrong type ({type(value).__name__})")
    return value


def _texts(value: Any, name: str) -> list[str]:
    return [_typed(item, str, name) for item in _typed(value, list, name)]


def _rules(data: dict[str, Any]) -> Rules:
    rules = Rules(**{name: tuple(_texts(value, name)) for name, value in data.items()})
    try:
        check_patterns(rules.mask + rules.test_mask)
    except ValueError as error:
        raise ValueError(f"its mask {error}") from None
    return rules


def _headers(data: dict[str, Any]) -> dict[str, str]:
    headers: dict[str, str] = _typed(data.get("headers", {}), dict, "headers")
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name) or not _HEADER_VALUE.fullmatch(value):
            raise ValueError(f"the header {name!r} is not a valid lower-case HTTP header")
    return headers


_KINDS: tuple[Kind, ...] = get_args(Kind)


def _body(data: dict[str, Any]) -> Body:
    for kind in _KINDS:
        if kind in data:
            return Body(kind, _typed(data[kind], _BODY_TYPES.get(kind, object), kind))
    return Body()


def _request(data: Any) -> Request:
    body = _body(_typed(data, dict, "request"))
    for part in body.value if body.kind == "parts" else ():
        _typed(part.get("name", ""), str, "a part's name")
    return Request(
        _typed(data["method"], str, "method"),
        _typed(data["host"], str, "host"),
        _typed(data["path"], str, "path"),
        _typed(data.get("query", ""), str, "query"),
        _headers(data),
        body,
        "http" if data.get("scheme") == "http" else "https",
    )


def _usage(data: dict[str, Any]) -> Spend:
    return {
        "model": _typed(data["model"], str, "model"),
        "input_tokens": _typed(data["input_tokens"], (int, type(None)), "input_tokens"),
        "output_tokens": _typed(data["output_tokens"], (int, type(None)), "output_tokens"),
        "cost": _typed(data["cost"], (int, float, type(None)), "cost"),
    }


def _answer(data: Any) -> Answer:
    status = _typed(_typed(data, dict, "an answer")["status"], int, "status")
    if not 200 <= status < 600:
        raise ValueError(f"{status} is not an HTTP status")
    answer = Answer(
        Response(status, _headers(data), _body(data)),
        _typed(data["recorded"], str, "recorded"),
        tuple(map(int, data.get("timing", ()))),
        _usage(data["usage"]) if data.get("usage") else None,
        _typed(data.get("says", ""), str, "says"),
        data.get("own_key") is True,
        _request(data["request"]) if "request" in data else None,
    )
    if answer.response.body.kind != "json":
        answer.pieces()  # so that a body that cannot be sent is found now, with its file's name
    return answer
