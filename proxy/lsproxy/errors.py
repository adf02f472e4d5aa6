"""Errors that the user can fix, and text that is safe to show them."""

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class LsproxyError(Exception):
    """Shown without a traceback. The message gives the cause and the next step."""


def printable(text: str) -> str:
    """Spells out whatever a terminal would act on. Newlines and tabs stay."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
