"""The pytest hooks behind the `langsmith` marker. What only a marked test needs loads with it."""

import functools
import inspect
import unittest
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pytest

from lsproxy.errors import LsproxyError, printable
from lsproxy.records import Verdict
from pytest_lsproxy.tracing import decorator, options, sdk
from pytest_lsproxy.tracing.options import MARKER, Options
from pytest_lsproxy.tracing.trial import Trial, describe, now

if TYPE_CHECKING:
    from pytest_lsproxy.session import Session
    from pytest_lsproxy.tracing.case import Case
    from pytest_lsproxy.tracing.reporter import Reporter


def register(early_config: pytest.Config, session: "Session") -> None:
    """Before any conftest is imported, so that `from langsmith import test` gives ours."""
    early_config.addinivalue_line("markers", f"{MARKER}: trace this test, and report it.")
    if not hasattr(early_config.known_args_namespace, "langsmith_output"):
        early_config._parser.getgroup("lsproxy").addoption(
            "--langsmith-output", action="store_true", help="End with a table of the traced tests."
        )
    sdk.adapt(decorator.langsmith_test)
    early_config.pluginmanager.register(Tracing(session), "lsproxy-tracing")
    early_config.pluginmanager.import_plugin("pytest_lsproxy.evaluating.awaiting")


@dataclass
class _Attempt:
    """A marked test, from its set-up to its last report. A rerun starts another."""

    item: pytest.Function
    started: float = field(default_factory=now)
    case: "Case | None" = None
    reports: list[pytest.TestReport] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)  # by phase


class Tracing:
    def __init__(self, session: "Session"):
        self._session, self._settings = session, session.settings
        self._attempt: _Attempt | None = None
        self._suites: dict[str, None] = {}
        self._seen = False  # a marked test, here or on an xdist worker
        self._summary: list[str] = []

    @pytest.fixture
    def inputs(self, request: pytest.FixtureRequest) -> Any:
        """The `inputs` given to `ls.test`, `ls.each` or the `langsmith` marker."""
        if (inputs := (options.given(request.node) or {}).get("inputs")) is None:
            pytest.fail("This test takes `inputs`: give it some, with ls.test or ls.each.", False)
        return inputs

    @pytest.fixture
    def reference_outputs(self, request: pytest.FixtureRequest) -> Any:
        """The `reference_outputs` given with this test's `inputs`, or None."""
        return (options.given(request.node) or {}).get("reference_outputs")

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if isinstance(item, pytest.Function) and (given := options.given(item)) is not None:
                name = given.get("test_suite_name")
                if "client" not in given and isinstance(name, str | None):
                    suite = Options(test_suite_name=name).suite(self._settings, _owner(item, given))
                    self._suites[suite] = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._attempt = _Attempt(item) if isinstance(item, pytest.Function) else None
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        attempt = self._attempt
        if attempt is None or (given := options.given(item)) is None:
            return (yield)
        item, function = attempt.item, attempt.item.obj
        try:
            attempt.case = case = self._case(item, given, options.checked(given))
            case.prepare(_experiment_metadata(item))
            self._reporter.start(() if case.client else self._suites)
            item.obj = _returning_none(case.traced(function), function)
            if isinstance(item.instance, unittest.TestCase) and inspect.iscoroutinefunction(
                function
            ):
                setattr(item.instance, item.name, item.obj)  # pytest does this for sync ones
            return (yield)
        except LsproxyError as error:
            message = printable(f"lsproxy: {error}")
        finally:
            item.obj = function
        pytest.fail(message, pytrace=False)

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and self._attempt and item.get_closest_marker(MARKER):
            self._attempt.errors[call.when] = describe(call.excinfo.value)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if MARKER not in report.keywords:
            return
        self._seen = True
        if (attempt := self._attempt) is None:
            return
        attempt.reports.append(report)
        if report.when != "teardown":
            return
        self._attempt = None
        is_rerun = any(str(each.outcome) == "rerun" for each in attempt.reports)
        if not is_rerun and (case := attempt.case or self._uncalled(attempt.item)):
            with suppress(LsproxyError):  # The engine has gone, and the test has failed for it.
                self._reporter.report(case, _settle(attempt, case))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._seen:
            return
        config = session.config
        with suppress(LsproxyError):
            if hasattr(config, "workerinput"):
                return self._reporter.flush()
            wanted = config.getoption("langsmith_output")
            terminal = config.pluginmanager.has_plugin("terminalreporter")
            width = config.get_terminal_writer().fullwidth if wanted and terminal else None
            self._summary = self._reporter.finish(width)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self._summary:
            terminalreporter.line(line)

    @functools.cached_property
    def _reporter(self) -> "Reporter":
        from pytest_lsproxy.tracing.reporter import Reporter

        return Reporter(self._session.link)

    def _case(self, item: pytest.Function, given: dict[str, Any], chosen: Options) -> "Case":
        from pytest_lsproxy.tracing.case import Case

        node_id = self._session.naming.name(item)
        case = Case(self._settings, node_id, item.originalname, _owner(item, given), chosen)
        case.fixtures = {
            name: value
            for name, value in (item.funcargs or {}).items()
            if not _is_parameter(item, name, value)
        }
        return case

    def _uncalled(self, item: pytest.Function) -> "Case | None":
        """For a test that was skipped, or whose fixtures or marker were at fault."""
        if (given := options.given(item)) is None:
            return None
        case = self._case(item, given, options.tolerated(given))
        with suppress(LsproxyError):
            case.prepare()
        return case


def _owner(item: pytest.Function, given: dict[str, Any]) -> str:
    """A marked class is a suite, but LangSmith's plugin has put its plain tests in the module's."""
    module: str = item.module.__name__
    if item.cls and ("inputs" in given or any(map(decorator.is_ours, (item.obj, item.cls)))):
        for node, _ in item.iter_markers_with_node(MARKER):
            if isinstance(node, pytest.Class):
                return f"{module}.{node.name}"
    return module


def _is_parameter(item: pytest.Function, name: str, value: Any) -> bool:
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return name in parameters and parameters[name] is value


def _experiment_metadata(item: pytest.Function) -> Any:
    name = "langsmith_experiment_metadata"
    if not item.session._fixturemanager.getfixturedefs(name, item):
        return None
    return item._request.getfixturevalue(name)


def _returning_none(traced: Callable[..., Any], function: Any) -> Callable[..., Any]:
    """The outputs have been taken, and pytest warns of a test that returns anything."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        returned = traced(*arguments, **keywords)
        return returned if inspect.isawaitable(returned) else None

    async def call_async(*arguments: Any, **keywords: Any) -> None:
        __tracebackhide__ = True
        await traced(*arguments, **keywords)

    if inspect.isasyncgenfunction(function):
        return function  # type: ignore[no-any-return]
    return functools.wraps(function)(call_async if inspect.iscoroutinefunction(traced) else call)


def _settle(attempt: _Attempt, case: "Case") -> str | None:
    """Brings the trials in line with pytest's verdict. Returns a failure that none of them saw."""
    reports = attempt.reports
    failed = next((report for report in reports if report.failed), None)
    decisive = failed or next((r for r in reversed(reports) if r.when != "teardown"), reports[-1])
    text = attempt.errors.get(decisive.when or "") or decisive.longreprtext or None
    verdict: Verdict = decisive.outcome
    if failed and (failed.when == "setup" or (failed.when == "teardown" and attempt.errors)):
        verdict = "error"
    if not case.trials:
        case.trials.append(trial := Trial(case.name))
        trial.started, trial.outcome, trial.error = attempt.started, verdict, text
        case.raised = True
    for trial in case.trials:
        if hasattr(decisive, "wasxfail"):
            trial.outcome = "xpassed" if trial.outcome == "passed" else "xfailed"
        elif verdict == "error" and trial.outcome != "failed":
            trial.outcome, trial.error = verdict, text
    if verdict == "failed" and not (case.raised and case.trials[-1].outcome != "skipped"):
        return text or "The test failed."
    return None
