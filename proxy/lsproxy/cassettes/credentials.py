"""Where credentials travel, and what one looks like."""

import base64
import contextlib
import json
import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import quote

from lsproxy.services import PLACEHOLDER

# Each starts at a word's edge, so that none is found inside base64 or a word such as "task-".
SHAPES = (
    r"(?<![\w+-])(?:"
    r"sk-(?=[\w-]{0,200}[A-Z])(?=[\w-]{0,200}\d)[\w-]{32,}|sk-(?:or-v1-)?[0-9a-f]{32,}"
    r"|lsv2_(?:pt|sk)_\w{32,}|hf_[A-Za-z0-9]{34,}|gsk_[A-Za-z0-9]{48,}|xai-[A-Za-z0-9]{48,}"
    r"|gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{50,}|xox[abprs]-[\w-]{24,}"
    r"|AIza[\w-]{35}(?![\w+/=-])|A[KS]IA[A-Z2-7]{16}(?![\w+=-])|ya29\.[\w.-]{30,}"
    r"|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{16,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=\\]+-----END [A-Z ]*PRIVATE KEY-----"
    rf")|(?:hf_)?{PLACEHOLDER}"
)
# One of these is in every match of SHAPES, and they are far quicker to look for.
SHAPE_SIGNS = (
    *("sk-", "lsv2_", "hf_", "gsk_", "xai-", "github_pat_", "xox", "AIza", "AKIA", "ASIA"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "ya29.", ".eyJ", "PRIVATE KEY", PLACEHOLDER),
)

_HEADER = re.compile(r"auth|key|token|secret|passw|credential|cookie|jwt|signature")
_HARMLESS_HEADER = re.compile(r"idempotency|websocket|cache|ratelimit|tokens|www-auth|user-key-id")
_PARAMETER = re.compile(
    r"(?i)key|sig|signature|upload_id|x-(amz|goog)-(signature|credential|security-token|date)"
    r"|(.*[_-])?(api[_-]?key|secret|password|assertion)|(subscription|access)[_-]key"
    r"|((access|auth|api|id|refresh|session|subject)[_-]?)?token"
)
_FIELD = re.compile(
    r"(?i)(.*[_-])?(api[_-]?key|secret|password|authorization|cookie|private_?key|secret_?key)"
    r"|(.*[_-])?(access|auth|authorization|api|id|refresh|session|bearer)[_-]?token"
    r"|(.*[_-])?(secret_?access_?key|access_?key_?id)|client_?secret"
)
# What the user and the model wrote: a field called "password" in there is part of the test.
CONTENT_FIELDS = frozenset(
    {"messages", "contents", "input", "content", "choices", "candidates", "output", "message"}
    | {"delta", "properties", "parameters", "input_schema", "schema"}
)
_DUMMY_WORDS = re.compile(
    r"(?i)(?:[\W_]|sk|api|key|token|secret|test(?:ing)?|dummy|fake|mock|example|sample|empty|none"
    r"|placeholder|not?|needed|required|used|real|your|my|here|goes|change|me|lm|studio|ollama"
    r"|local|openai|anthropic|invalid|wrong|bad|value|x|1234?5?|0)++"
)


def is_worth_hunting(value: str) -> bool:
    """False for short and dummy values, which would be found all over ordinary text."""
    if len(value) < 8 or _DUMMY_WORDS.fullmatch(value):
        return False
    one_word = value.isalpha() and (value.islower() or value.istitle() or value.isupper())
    return len(value) >= 16 or not (one_word or value.isdigit())


def spellings(secret: str) -> tuple[str, ...]:
    """As it is, and as JSON and URLs escape it. Most secrets have only the one."""
    in_json = json.dumps(secret)[1:-1]
    in_urls = [quote(secret, safe, errors="replace") for safe in ("", "/", "+")]
    in_urls += [re.sub("%..", lambda match: match[0].lower(), url) for url in in_urls]
    return tuple({secret, in_json, in_json.replace("/", "\\/"), *in_urls})


@lru_cache(maxsize=1024)
def is_header(name: str) -> bool:
    return _HEADER.search(name) is not None and not _HARMLESS_HEADER.search(name)


def is_parameter(name: str) -> bool:
    return _PARAMETER.fullmatch(name) is not None


@lru_cache(maxsize=4096)
def is_field(name: str) -> bool:
    return len(name) < 64 and _FIELD.fullmatch(name) is not None


def in_header(name: str, value: str) -> Iterator[str]:
    """The credentials in the value of a credential header."""
    if name in ("cookie", "set-cookie"):
        for cookie in value.split("\n") if name == "set-cookie" else value.split(";"):
            content = cookie.partition(";")[0].partition("=")[2].strip(' "')
            # Sites keep locales and user names in cookies too, and those are words.
            if len(content) >= 16 or re.search(r"\d", content):
                yield content
        return
    scheme, _, rest = value.strip().partition(" ")
    if signed := re.search(r"Credential=([^/]+)/", rest):
        yield signed[1]
        return
    yield rest.strip() or scheme
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            user, _, password = base64.b64decode(rest).decode().partition(":")
            yield password or user
