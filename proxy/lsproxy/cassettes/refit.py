"""A stored cassette as today's settings would have it: redacted again, and keyed again."""

import re
from collections.abc import Mapping
from dataclasses import replace

from lsproxy.cassettes import credentials
from lsproxy.cassettes.cassette import Answer, BrokenCassette, Cassette
from lsproxy.cassettes.key import Rules, key_of
from lsproxy.cassettes.redaction import REDACTED, Redactor
from lsproxy.providers.http import Request
from lsproxy.settings import Settings

# What only a file written by hand can cause, in a body that the format leaves free.
_MALFORMED = (RecursionError, TypeError, AttributeError, ValueError, re.error)


class Refitter:
    def __init__(self, settings: Settings, environ: Mapping[str, str]):
        self._settings, self._environ = settings, environ
        self._redactor = Redactor.of(settings, environ)
        self._rules: dict[tuple[str, ...], Rules] = {}

    def rules(self, test_mask: tuple[str, ...]) -> Rules:
        if test_mask not in self._rules:
            self._rules[test_mask] = Rules.of(self._settings, test_mask)
        return self._rules[test_mask]

    def refit(self, cassette: Cassette, rules: Rules) -> tuple[Cassette, list[str]]:
        """It with no secrets, and each answer's key. `BrokenCassette` gives no file name."""
        clean = None
        try:
            clean = replace(
                cassette,
                scope=self._redactor.text(cassette.scope),
                request=self._request(cassette.request),
                answers=tuple(map(self._answer, cassette.answers)),
            )
            key = key_of(clean.request, rules)
            return clean, [key_of(a.request, rules) if a.request else key for a in clean.answers]
        except _MALFORMED as error:
            raise BrokenCassette(
                f"it cannot be keyed ({type(error).__name__}). Restore it from git, or delete it."
            ) from None
        finally:
            if clean != cassette:  # what one cassette taught it must not change the next
                self._redactor = Redactor.of(self._settings, self._environ)

    def _request(self, request: Request) -> Request:
        clean = self._redactor.request(request)
        return replace(clean, method=request.method, headers=self._headers(request.headers, {}))

    def _answer(self, answer: Answer) -> Answer:
        request = answer.request and self._request(answer.request)
        response = self._redactor.response(answer.response)
        headers = self._headers(answer.response.headers, response.headers)
        return replace(
            answer,
            request=request,
            response=replace(response, headers=headers),
            says=self._redactor.text(answer.says),
            usage=self._redactor.value(answer.usage),
            wire=[],
        )

    def _headers(self, stored: dict[str, str], clean: dict[str, str]) -> dict[str, str]:
        """A header added by hand stays, unless it is a credential."""
        return {
            name: clean[name] if REDACTED in clean.get(name, "") else self._redactor.text(value)
            for name, value in stored.items()
            if name in clean
            or not (credentials.is_header(name) or self._redactor.learn_headers({name: value}))
        }
