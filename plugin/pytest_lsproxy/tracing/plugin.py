"""The pytest hooks behind the `langsmith` marker."""

from typing import Any

import pytest


def register(early_config: pytest.Config, session: Any) -> None:
    early_config.addinivalue_line("markers", "langsmith: trace this test")
