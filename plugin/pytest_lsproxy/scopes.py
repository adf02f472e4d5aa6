"""Telling the engine what is running, and failing the tests that it finds fault with."""

from collections.abc import Callable, Generator
from typing import Any

import pytest

from lsproxy.errors import LsproxyError, printable
from lsproxy.protocol import Outcome, Progress, Scope
from lsproxy.routing.attachment import Attachment
from pytest_lsproxy import neighbours
from pytest_lsproxy.guard import Guard
from pytest_lsproxy.naming import Naming

_MOST_SHOWN = 3


class Scopes:
    def __init__(self, attachment: Attachment, naming: Naming, guard: Guard, strict: bool):
        self._attachment, self._naming, self._guard = attachment, naming, guard
        self._strict = strict  # about recordings left unplayed
        self._open: list[Scope] = []
        self._test: pytest.Item | None = None
        self._outcome: Outcome = "passed"
        self._tearing_down: set[object] = set()
        self._has_news = False
        self._broken = ""  # why no further test can run
        self._guard.dialling_allowed = attachment.settings.mode == "off"

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        if not isinstance(collector, pytest.Module):
            return (yield)
        self._begin(self._naming.of_import(collector))
        outcome: Outcome = "failed"
        try:
            report = yield
            outcome = report.outcome
            return report
        finally:
            self._leave(outcome)

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(self) -> Generator[None, Any, Any]:
        if isinstance(made := (yield), list) and len(made) > 1:
            self._naming.note_cases(made)
        return made

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        if self._test is not None:  # it never reached its teardown
            self._leave(None)
        self._test, self._outcome = None, "passed"
        try:
            scope, trouble = self._naming.of_test(item), self._broken
        except LsproxyError as error:
            scope, trouble = {"name": self._naming.name(item), "mode": "replay"}, str(error)
        self._begin(scope)
        self._test = item
        yield
        if trouble:
            pytest.fail(f"lsproxy: {trouble}", pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, Any, Any]:
        if fixturedef.scope == "function":
            return (yield)
        self._begin(self._naming.of_fixture(request, fixturedef.argname))
        outcome: Outcome = "failed"
        try:
            value = yield
            outcome = "passed"
            return value
        finally:
            self._leave(outcome)
            teardown = self._naming.of_fixture(request, f"{fixturedef.argname}.teardown")

            def begin_teardown() -> None:
                if fixturedef not in self._tearing_down:
                    self._tearing_down.add(fixturedef)
                    self._begin(teardown)

            def add_finalizer(finalizer: Callable[[], object]) -> None:
                for each in (finalizer, begin_teardown):  # the last added is the first run
                    type(fixturedef).addfinalizer(fixturedef, each)

            add_finalizer(begin_teardown)
            vars(fixturedef)["addfinalizer"] = add_finalizer  # for a factory that adds more later

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        if fixturedef in self._tearing_down:
            self._tearing_down.remove(fixturedef)
            self._leave("passed")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._test is not item or (report.when == "setup" and report.passed):
            return report
        if not report.passed and self._outcome != "failed":
            self._outcome = report.outcome
        progress = self._progress(report)
        problems = [*self._guard.problems, *progress["problems"]]
        self._guard.problems.clear()
        if problems and report.when == "teardown" and self._outcome == "failed":
            report.sections.append(("lsproxy at teardown", printable(_joined(problems))))
        elif problems:
            self._outcome = "failed"
            _fail(report, problems)
        elif unplayed := progress.get("unplayed"):
            _fail(report, [_unplayed(unplayed)])
        elif report.failed and neighbours.was_blocked(report):
            _add(report, neighbours.SOCKET_ADVICE)
        elif report.failed and report.when == "call" and progress["replayed"]:
            _add(report, _replayed(progress["replayed"], self._naming.pytest))
        return report

    def _progress(self, report: pytest.TestReport) -> Progress:
        """A test whose calls all hit costs one message, and waits for no reply."""
        link = self._attachment.link
        progress: Progress = {"problems": [], "replayed": 0}
        self._has_news |= link.has_news()
        try:
            if report.when != "teardown":
                return link.ask("poll") if self._has_news or report.failed else progress
            strict = self._strict and self._outcome == "passed" and "foreign" not in self._open[-1]
            wait = self._has_news or strict or self._open[-1]["mode"] == "record"
            self._test, self._has_news = None, False
            self._pop()
            if wait:
                return self._attachment.end(self._outcome, unplayed=strict)
            link.tell_later("end", outcome=self._outcome)
            return progress
        except LsproxyError as error:
            first, self._broken = not self._broken, str(error)
            return {"problems": [self._broken] if first else [], "replayed": 0}

    def _begin(self, scope: Scope) -> None:
        self._attachment.begin(scope)
        self._open.append(scope)
        self._tell_guard()

    def _leave(self, outcome: Outcome | None) -> None:
        """Without waiting: any problem comes with the next test's."""
        self._attachment.link.tell("end", outcome=outcome)
        self._pop()

    def _pop(self) -> None:
        self._open.pop()
        self._tell_guard()

    def _tell_guard(self) -> None:
        mode = self._open[-1]["mode"] if self._open else self._attachment.settings.mode
        self._guard.dialling_allowed = mode == "off"
        self._guard.in_test = bool(self._open) and not self._open[-1].get("shared")


def _joined(problems: list[str]) -> str:
    text = "\n\n".join(f"lsproxy: {problem}" for problem in problems[:_MOST_SHOWN])
    if len(problems) > _MOST_SHOWN:
        text += f"\n\nlsproxy: and {len(problems) - _MOST_SHOWN} more."
    return text


def _fail(report: pytest.TestReport, problems: list[str]) -> None:
    if not report.failed:
        report.outcome, report.longrepr = "failed", None
        vars(report).pop("wasxfail", None)
    _add(report, _joined(problems))


def _add(report: pytest.TestReport, text: str) -> None:
    text = printable(text)
    if add_section := getattr(report.longrepr, "addsection", None):
        add_section("lsproxy", text)
    else:
        report.longrepr = f"{report.longrepr}\n\n{text}" if report.longrepr else text


def _replayed(count: int, command: str) -> str:
    answers = "1 answer was" if count == 1 else f"{count} answers were"
    return (
        f"{answers} replayed from this test's cassettes. If the fault is in an answer, record "
        f"the failed tests afresh:\n{command} --lf --lsproxy-mode=record"
    )


def _unplayed(files: list[str]) -> str:
    return "\n  ".join(["This test left recordings unplayed:", *files]) + (
        "\nIf it no longer needs them, run `lsproxy prune`."
    )
