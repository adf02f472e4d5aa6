"""What an old recorder may have lost of a request that our key would hold.

Such a call is imported as it was saved, with a note of the loss. A live request finds it by
losing the same.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lsproxy.cassettes.key import KEY_HEADERS, key_of
from lsproxy.providers.http import Body, Request

NOTE = "lsproxy-lost"
HEADERS, ORDER = "headers", "order"


def found(request: Request, *, parsed: bool) -> list[str]:
    """`request` still has all the headers that its file gave."""
    lost = []
    headers = request.headers
    if request.host == "api.anthropic.com":
        whole = "anthropic-version" in headers
    else:
        # Every client sends a user agent: a file without one has been filtered.
        whole = "user-agent" in headers or any(map(KEY_HEADERS.fullmatch, headers))
    if not whole:
        lost.append(HEADERS)
    if parsed and key_of(request) == key_of(_reordered(request)) != key_of(
        _reordered(request, True)
    ):
        lost.append(ORDER)
    return lost


def suffered(request: Request, lost: list[str]) -> Request:
    if ORDER in lost:
        request = _reordered(request)
    headers = request.headers
    if HEADERS in lost:
        headers = {name: value for name, value in headers.items() if name == "content-type"}
    return replace(request, headers={**headers, NOTE: ", ".join(lost)}) if lost else request


def variants(request: Request) -> Iterator[Request]:
    for lost in ([HEADERS], [ORDER], [HEADERS, ORDER]):
        yield suffered(request, lost)


def _reordered(request: Request, reverse: bool = False) -> Request:
    def ordered(value: Any) -> Any:
        if type(value) is dict:
            return {name: ordered(value[name]) for name in sorted(value, reverse=reverse)}
        return [ordered(item) for item in value] if type(value) is list else value

    return replace(request, body=Body(request.body.kind, ordered(request.body.value)))
