"""What a decorator needs while pytest collects its test."""

import pytest

from pytest_lsproxy.session import Session, current


def require_session(name: str) -> Session:
    """Without the plugin, LangSmith's own would take the marker and drop our arguments."""
    if (session := current()) is None:
        raise pytest.Collector.CollectError(
            f"{name} needs lsproxy's pytest plugin, which is idle in this project. "
            "Run `lsproxy init` in the project's root, then run pytest again."
        )
    return session
