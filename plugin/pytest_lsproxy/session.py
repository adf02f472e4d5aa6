"""The plugin in a project that has opted in: its engine, its parts, and its summary."""

import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from lsproxy.errors import LsproxyError
from lsproxy.protocol import Outcome, Tally
from lsproxy.routing import summary
from lsproxy.routing.attachment import Attachment
from lsproxy.settings import Settings
from pytest_lsproxy import clients
from pytest_lsproxy.census import Census
from pytest_lsproxy.fixture import Calls
from pytest_lsproxy.guard import Guard
from pytest_lsproxy.naming import Naming
from pytest_lsproxy.scopes import Scopes

_active: list["Session"] = []  # more than one only when pytest runs inside pytest


def current() -> "Session | None":
    return _active[-1] if _active else None


def start(config: pytest.Config, settings: Settings) -> None:
    """Before any conftest is imported, so that clients made at import are routed too."""
    session = Session(config, settings)
    _active.append(session)
    config.add_cleanup(session.close)
    plugins = config.pluginmanager
    plugins.set_blocked("langsmith_plugin")
    plugins.register(session, "lsproxy-session")
    strict = config.known_args_namespace.lsproxy_fail_unplayed
    scopes = Scopes(session.attachment, session.naming, session.guard, strict)
    plugins.register(scopes, "lsproxy-scopes")
    plugins.register(Census(session.link, session.naming, settings.root), "lsproxy-census")

    from pytest_lsproxy.tracing import plugin as tracing

    tracing.register(config, session)


class Session:
    def __init__(self, config: pytest.Config, settings: Settings):
        self.settings = settings
        self.naming = Naming(config, settings)
        is_xdist_worker = "PYTEST_XDIST_WORKER" in os.environ and current() is None
        run_id = os.environ.get("LSPROXY_RUN_ID", "") if is_xdist_worker else ""
        self.attachment = Attachment(settings, self.naming.of_session(), run_id=run_id)
        self.link, self.run_id = self.attachment.link, self.attachment.run_id
        self.guard = Guard(self.attachment)
        if self.attachment.routed:
            clients.route()
        self._tally: Tally | None = None
        self._trouble = ""

    def close(self) -> None:
        _active.remove(self)
        clients.flush()
        self.guard.stop()
        self.attachment.close()

    @pytest.fixture
    def lsproxy(self) -> Calls:
        """This test's LLM calls so far (`.calls`), and what they cost (`.cost`)."""
        return Calls(self.attachment)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Or collecting would take longer with every cassette."""
        return True if collection_path == self.settings.cassettes else None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(
        self, session: pytest.Session, exitstatus: int
    ) -> Generator[None, None, None]:
        yield
        outcomes: dict[int, Outcome] = {pytest.ExitCode.OK: "passed"}
        outcomes[pytest.ExitCode.TESTS_FAILED] = "failed"
        outcome = outcomes.get(exitstatus)
        try:
            if hasattr(session.config, "workerinput"):
                self.link.ask("tally", outcome=outcome, whole_run=False)
                return
            self._tally = self.attachment.tally(outcome)
            self._tally["problems"] += self.guard.problems
        except LsproxyError as error:
            self._trouble = f"lsproxy: {error}"
        if (self._trouble or (self._tally and self._tally["problems"])) and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._trouble:
            terminalreporter.line(self._trouble, red=True)
        elif self._tally and any(self._tally.values()):
            for line in summary.lines(self._tally, self.settings.mode):
                terminalreporter.line(line)
