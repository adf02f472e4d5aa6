"""Taking secrets out of whatever is about to be hashed, stored or shown."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, islice
from typing import Any
from urllib.parse import unquote_plus

from lsproxy.cassettes import credentials
from lsproxy.cassettes.key import KEY_HEADERS
from lsproxy.providers import bodies, events
from lsproxy.providers.http import Body, Request, Response
from lsproxy.routing import placeholders
from lsproxy.services import is_secret_variable, url_passwords
from lsproxy.settings import Settings

REDACTED = "LSPROXY_REDACTED"

# The headers that SDKs and apps act on.
RESPONSE_HEADERS = re.compile(
    r"content-(type|disposition|range)|(operation-)?location|link|etag|retry-after(-ms)?"
    r"|(x-)?request-id|x-should-retry|openai-(model|version|poll-after-ms|processing-ms)"
    r"|(x|anthropic)-ratelimit-[\w-]+|x-goog-upload-[\w-]+|x-amzn-(bedrock-[\w-]+|errortype"
    r"|requestid)|x-(repo-commit|error-code|error-message)|x-litellm-response-cost|mcp-session-id"
)
_PARAMETER = re.compile(r"(?<=[?&])([\w.-]+)=([^&#\s\"'<>]+)")
_SIGNED = re.compile(r"(?i)[?&](x-amz-signature|x-goog-signature|sig|upload_id)=")
_SHAPES = re.compile(credentials.SHAPES)
_MOST_LEARNED = 512
_MOST_REMEMBERED = 16 * 2**20


class Redactor:
    """Learns credentials as they pass, and replaces them wherever they recur.

    An entry of `redact` is a regular expression, or `env:NAME`, `header:NAME` or `field:NAME`.
    """

    def __init__(self, redact: Iterable[str] = (), environ: Mapping[str, str] | None = None):
        self._named: set[str] = set()
        self._patterns: list[re.Pattern[str]] = []
        for entry in redact:
            if entry.startswith(("env:", "header:", "field:")):
                self._named.add(entry.lower())
            else:
                self._patterns.append(re.compile(entry))
        self._lasting: tuple[str, ...] = ()
        self._learned: dict[str, tuple[str, ...]] = {}
        self._spellings: tuple[str, ...] = ()
        self.version = 0  # changes whenever it would redact differently
        # An agent sends its whole history with each call: each string is searched only once.
        self._clean: set[str] = set()
        self._clean_size = 0
        for name, value in (environ or {}).items():
            self.learn_variable(name, value)

    @classmethod
    def of(cls, settings: Settings, environ: Mapping[str, str]) -> "Redactor":
        """With the secrets in the project's `.env` files, which an app may read for itself."""
        redactor = cls(settings.redact, environ)
        for name, value in placeholders.definitions(placeholders.env_files(settings.root)):
            redactor.learn_variable(name, value)
        return redactor

    def learn(self, secret: str, *, lasting: bool = False) -> None:
        """Tokens rotate, so only the latest are kept, besides the `lasting` ones."""
        secret = secret.strip()
        known = secret in self._learned or secret in self._lasting
        if known or secret == REDACTED or not credentials.is_worth_hunting(secret):
            return
        spellings = credentials.spellings(secret)
        if lasting:
            self._lasting += spellings
        else:
            self._learned[secret] = spellings
            if len(self._learned) > _MOST_LEARNED:
                del self._learned[next(iter(self._learned))]
        every = {*self._lasting, *(s for group in list(self._learned.values()) for s in group)}
        self._spellings, self.version = tuple(every), self.version + 1
        self._clean, self._clean_size = set(), 0

    def learn_variable(self, name: str, value: str) -> None:
        if is_secret_variable(name) or f"env:{name.lower()}" in self._named:
            for secret in value.split(",") if name.upper().endswith("KEYS") else [value]:
                self.learn(secret, lasting=True)
        for password in url_passwords(value):
            self.learn(password, lasting=True)

    def learn_headers(self, headers: Mapping[str, str]) -> list[str]:
        """Returns the credentials found, cookies aside."""
        found = []
        for name, value in headers.items():
            if credentials.is_header(name) or (self._named and f"header:{name}" in self._named):
                for secret in credentials.in_header(name, value):
                    self.learn(secret)
                    found += [] if "cookie" in name else [secret]
        return found

    def text(self, text: str) -> str:
        if text in self._clean:
            return text
        if found := self._find(text):
            return _cut([text], found)[0]
        self._clean_size += len(text) + 100
        if self._clean_size > _MOST_REMEMBERED:
            self._clean, self._clean_size = set(), 0
        else:
            self._clean.add(text)
        return text

    def abridged(self, text: str) -> str:
        """Also takes out the two ends of a secret whose middle pytest has replaced by dots."""
        found = []
        for dots in islice(re.finditer(r"\.\.\.", text), 100):
            for secret in self._spellings:
                for size in range(5, min(len(secret), 120)):
                    if text.endswith(secret[:size], 0, dots.start()):
                        found.append((dots.start() - size, dots.start()))
                    if text.startswith(secret[-size:], dots.end()):
                        found.append((dots.end(), dots.end() + size))
        return self.text(_cut([text], found)[0])

    def value(self, value: Any) -> Any:
        """A copy of JSON data with every known secret replaced."""
        kind = type(value)
        if kind is str:
            return value if value in self._clean else self.text(value)
        if kind is dict:
            clean = self._clean
            return {
                name if name in clean else self.value(name): self.value(item)
                for name, item in value.items()
            }
        if kind is list or kind is tuple:
            return [self.value(item) for item in value]
        return value

    def request(self, request: Request) -> Request:
        self.learn_headers(request.headers)
        query = self._without_credentials(request.query)
        body, media = request.body, bodies.media_type(request.headers)
        value = body.value
        if body.kind == "text" and media == "application/x-www-form-urlencoded":
            value = self._without_credentials(value)
        elif body.kind == "parts":
            secret = [part for part in value if self._is_field(part.get("name", ""))]
            for part in secret:
                self.learn(part.get("text", ""))
            value = [part for part in value if part not in secret]
        elif body.kind == "json":
            value = self.blanked(value)
        headers = {k: self.text(v) for k, v in request.headers.items() if KEY_HEADERS.fullmatch(k)}
        return Request(
            request.method.upper(),
            self.text(request.host),
            self.text(request.path),
            self.text(query),
            {"content-type": media, **headers} if media else headers,
            Body(body.kind, self.value(value)),
            request.scheme,
        )

    def response(self, response: Response) -> Response:
        self.learn_headers(response.headers)
        headers = {
            name: _PARAMETER.sub(self._blank_parameter, value.replace("\n", ", "))
            for name, value in response.headers.items()
            if RESPONSE_HEADERS.fullmatch(name)
        }
        body = Body(response.body.kind, self._response_body(response.body))
        return Response(response.status, self.value(headers), body)

    def _response_body(self, body: Body) -> Any:
        if body.kind == "base64":
            text = self.text(base64.b64decode(body.value).decode("latin-1"))
            return base64.b64encode(text.encode("latin-1")).decode()
        if body.kind in ("json", "frames"):
            return self.across(self.blanked(body.value))
        if body.kind != "events":
            return self.value(body.value)
        carried = [events.data(event) for event in body.value]
        before = [
            {"": events.text(event)} if data is None else data
            for event, data in zip(body.value, carried, strict=True)
        ]
        after = self.across(self.blanked(before))
        result = []
        for event, data, old, new in zip(body.value, carried, before, after, strict=True):
            if new != old:
                event = events.with_text(event, new[""] if data is None else bodies.compact(new))
            result.append(self.text(event))
        return result

    def across(self, value: Any) -> Any:
        """Also finds a secret that is spread over one field of many events, or of many tokens."""
        holder = [self.value(value)]
        runs: dict[tuple[Any, ...], list[tuple[Any, Any]]] = defaultdict(list)
        for place, parent, name in _strings(holder, ()):
            runs[place].append((parent, name))
        for run in runs.values():
            pieces = [parent[name] for parent, name in run]
            if len(run) > 1 and (found := self._find("".join(pieces))):
                for (parent, name), piece in zip(run, _cut(pieces, found), strict=True):
                    if name == "token" and piece != parent[name]:
                        _forget_logprobs(parent, piece)
                    parent[name] = piece
        return holder[0]

    def _find(self, text: str) -> list[tuple[int, int]]:
        found, at = [], 0
        # A pattern must not match a marker, or redacting again would change the key.
        for side in text.split(REDACTED) if self._patterns else ():
            matches = (match for pattern in self._patterns for match in pattern.finditer(side))
            found += [(at + match.start(), at + match.end()) for match in matches if match[0]]
            at += len(side) + len(REDACTED)
        if len(text) < 8:
            return found
        for spelling in self._spellings:
            at = text.find(spelling)
            while at >= 0:
                found.append((at, at + len(spelling)))
                at = text.find(spelling, at + len(spelling))
        if any(map(text.__contains__, credentials.SHAPE_SIGNS)):
            found += [match.span() for match in _SHAPES.finditer(text)]
        if "://" in text and _SIGNED.search(text):
            found += [m.span(2) for m in _PARAMETER.finditer(text) if _signs(m[1])]
        return [span for span in found if span[0] < span[1]]

    def _is_field(self, name: str) -> bool:
        return credentials.is_field(name) or f"field:{name.lower()}" in self._named

    def blanked(self, value: Any, in_headers: bool = False) -> Any:
        """Credential fields lose their values, however short."""
        if type(value) is list:
            return [self.blanked(item) for item in value]
        if type(value) is not dict:
            return value
        result = dict(value)
        for name, item in value.items():
            if type(item) is str:
                if in_headers and self.learn_headers({name.lower(): item}):
                    result[name] = REDACTED
                elif item and self._is_field(name):
                    self.learn(item.removeprefix("Bearer "))
                    result[name] = REDACTED
            elif name == "client_secret" and type(item) is dict and "value" in item:
                self.learn(str(item["value"]))
            elif name not in credentials.CONTENT_FIELDS:
                result[name] = self.blanked(item, name.endswith("headers"))
            elif self._named:
                result[name] = self._blank_named(item)
        return result

    def _blank_named(self, value: Any) -> Any:
        if type(value) is list:
            return [self._blank_named(item) for item in value]
        if type(value) is not dict:
            return value
        return {
            name: REDACTED if f"field:{name.lower()}" in self._named else self._blank_named(item)
            for name, item in value.items()
        }

    def _without_credentials(self, query: str) -> str:
        kept = []
        for pair in query.split("&") if query else ():
            name, _, value = pair.partition("=")
            if not credentials.is_parameter(name) and not self._is_field(name):
                kept.append(pair)
            elif not name.lower().endswith("date"):
                self.learn(unquote_plus(value))
        return "&".join(kept)

    def _blank_parameter(self, match: re.Match[str]) -> str:
        if not credentials.is_parameter(match[1]):
            return match[0]
        self.learn(unquote_plus(match[2]))
        return f"{match[1]}={REDACTED}"


def _signs(name: str) -> bool:
    return credentials.is_parameter(name) and name.lower() != "key" and "date" not in name.lower()


def _strings(value: Any, place: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any, Any]]:
    """Each string's place, parent and name. Interleaved choices and tool calls stay apart."""
    is_dict = type(value) is dict
    if is_dict and type(value.get("index")) is int:
        place += (value["index"],)
    if is_dict and "delta" in value and type(value.get("type")) is str:
        place += (value["type"], str(value.get("output_index")))
    for name, item in value.items() if is_dict else enumerate(value):
        inner = (*place, name) if is_dict else place
        if type(item) is str:
            yield inner, value, name
        elif type(item) in (dict, list):
            yield from _strings(item, inner)


def _forget_logprobs(entry: dict[str, Any], token: str) -> None:
    """A token's entry spells it again, as bytes and among the likeliest tokens."""
    if "bytes" in entry:
        entry["bytes"] = list(token.encode(errors="replace"))
    if "top_logprobs" in entry:
        entry["top_logprobs"] = []


def _cut(pieces: list[str], found: list[tuple[int, int]]) -> list[str]:
    """Takes spans of the joined pieces out, leaving the marker where each began."""
    spans: list[list[int]] = []
    for start, end in sorted(found):
        if spans and start < spans[-1][1]:
            spans[-1][1] = max(end, spans[-1][1])
        else:
            spans.append([start, end])
    spans.reverse()
    joined, result, at = "".join(pieces), [], 0
    for limit in accumulate(map(len, pieces)):
        kept = []
        while spans and spans[-1][0] < limit:
            start, end = spans.pop()
            kept += [joined[at:start], REDACTED]
            at = end
        result.append("".join(kept) + joined[at:limit])
        at = max(at, limit)
    return result
