"""Which live answers are worth keeping, so that an error never poisons a cassette."""

import re
from collections.abc import Iterable
from typing import Literal, TypeVar

from lsproxy.cassettes.cassette import Answer
from lsproxy.providers import state
from lsproxy.providers.http import Request, Response

T = TypeVar("T")
Verdict = Literal["keep", "transient", "refused key"]

_TRANSIENT = (402, 407, 408, 425, 429, 498, 499)
# Gemini and xAI refuse a key with a 400, and Anthropic an empty account.
_BAD_KEY = re.compile(
    r"(?i)api[ _]key.{0,20}(not valid|invalid|expired)|(incorrect|invalid) api.key"
)
_NO_MONEY = re.compile(r"(?i)credit balance|billing|usage limits")
_EXPIRED = re.compile(r"(?i)not.found|no such|expired|not exist|no \w+ found")


def verdict(response: Response, error: str) -> Verdict:
    """`error` is the provider's message, even if it came inside a 200."""
    status = response.status
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(error)):
        return "refused key"
    if status >= 500 or status in _TRANSIENT or (status == 400 and _NO_MONEY.search(error)):
        return "transient"
    return "transient" if status < 300 and error else "keep"


def expired_id(
    request: Request, status: int, error: str, replayed: Iterable[tuple[Answer, T]]
) -> tuple[str, T] | None:
    """The id that a provider has refused, if it came from a replayed answer, and whence."""
    if status not in (404, 410) and not (400 <= status < 500 and _EXPIRED.search(error)):
        return None
    ids = [name for name in state.named_ids(request) if name in error or name in request.path]
    if state.has_model_path(request.path):
        ids = [name for name in ids if name not in request.path]
    for answer, whence in replayed:
        said = b"".join(answer.pieces())
        for name in ids:
            if re.search(rb'["/]%s"' % re.escape(name.encode(errors="replace")), said):
                return name, whence
    return None
