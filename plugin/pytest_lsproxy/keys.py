"""Telling a real key from lsproxy's placeholder."""

import os

from lsproxy.services import PLACEHOLDER


def has_key(variable: str) -> bool:
    """Whether an environment variable holds a real key, for tests that should skip without one.

    >>> @pytest.mark.skipif(not ls.has_key("OPENAI_API_KEY"), reason="goes live")
    """
    value = os.environ.get(variable, "")
    return bool(value) and PLACEHOLDER not in value
