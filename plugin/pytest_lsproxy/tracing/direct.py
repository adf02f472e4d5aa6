"""A test under `ls.test` that is called like any function: the process becomes a run."""

import atexit
import functools
import hashlib
import inspect
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from lsproxy import settings
from lsproxy.errors import LsproxyError, printable
from lsproxy.protocol import Outcome
from lsproxy.routing import summary
from lsproxy.routing.attachment import SESSION, Attachment
from pytest_lsproxy import session
from pytest_lsproxy.guard import Guard
from pytest_lsproxy.tracing import options, sdk, values
from pytest_lsproxy.tracing.case import Case
from pytest_lsproxy.tracing.reporter import Reporter
from pytest_lsproxy.tracing.trial import current

_inside: ContextVar[bool] = ContextVar("inside a called test", default=False)


def is_another_call() -> bool:
    """Whether the running trial belongs to a call in some other task or thread."""
    return session.current() is None and not _inside.get()


@contextmanager
def calling(
    function: Callable[..., Any],
    given: dict[str, Any],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
) -> Iterator[Callable[[], Any]]:
    """Yields the traced call. Under pytest it is not reported, as pytest runs that test too."""
    __tracebackhide__ = True
    if current():
        raise LsproxyError("Tests under ls.test run one at a time. Wait for each before the next.")
    under_pytest = session.current()
    chosen = (under_pytest or _script()).settings
    passed = inspect.signature(function).bind_partial(*arguments, **keywords)
    file = Path(inspect.getfile(inspect.unwrap(function)))
    node_id = _node_id(file, function.__qualname__, passed.arguments, chosen.root)
    module = file.stem if function.__module__ == "__main__" else function.__module__
    case = Case(chosen, node_id, function.__name__, module, options.checked(given))
    case.prepare()
    # Nothing tells a fixture's value from a parameter here, so all get a fixture's caution.
    case.fixtures = dict(passed.arguments)
    for name in ("inputs", "reference_outputs"):
        if name in passed.signature.parameters and name not in passed.arguments:
            keywords = keywords | {name: given.get(name)}
    traced = functools.partial(case.traced(function), *arguments, **keywords)
    if under_pytest:
        yield traced
        return
    with _script().running(case, node_id):
        yield traced


class _Script:
    def __init__(self) -> None:
        self.settings = settings.load()
        # What the script does between tests goes live, unless `lsproxy run` was asked to cache it.
        wrapped = settings.ENGINE_VARIABLE in os.environ
        between = SESSION | {"mode": self.settings.mode if wrapped else "off"}
        self._attachment = Attachment(self.settings, between)
        self._guard = Guard(self._attachment)
        self._guard.dialling_allowed = True
        self._reporter = Reporter(self._attachment.link)
        self._pid = os.getpid()
        sdk.adapt(None)
        atexit.register(self._finish)

    @contextmanager
    def running(self, case: Case, node_id: str) -> Iterator[None]:
        __tracebackhide__ = True
        mode, hosts = self.settings.mode, list(case.options.cached_hosts)
        command = ["LSPROXY_MODE=", f" python {os.path.basename(sys.argv[0])}"]
        self._reporter.start()
        self._attachment.begin({"name": node_id, "mode": mode, "hosts": hosts, "command": command})
        # A client that was made before the first call knows of no proxy.
        self._guard.dialling_allowed = mode in ("auto", "off")
        token = _inside.set(True)
        outcome: Outcome = "failed"
        try:
            yield
            outcome = "passed"
        finally:
            _inside.reset(token)
            problems = [*self._guard.problems, *self._attachment.end(outcome)["problems"]]
            self._guard.problems.clear()
            self._guard.dialling_allowed = True
            problem = printable("\n\n".join(problems))
            self._reporter.report(case, None if case.raised else problem)
        if problem:
            raise LsproxyError(problem)

    def _finish(self) -> None:
        if os.getpid() != self._pid:
            return
        with self._attachment, suppress(LsproxyError):
            lines = self._reporter.finish()
            tally = self._attachment.tally(None)
            print(*summary.lines(tally, self.settings.mode), *lines, sep="\n", file=sys.stderr)


_script = functools.cache(_Script)


def _node_id(file: Path, name: str, arguments: dict[str, Any], root: Path) -> str:
    """As pytest would name it, with a digest of the arguments for a case's id."""
    path = Path(os.path.relpath(file.resolve(), root)).as_posix()
    node_id = "::".join([path, *(part for part in name.split(".") if part != "<locals>")])
    if not (data := values.data(arguments, root)):
        return node_id
    digest = hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()
    return f"{node_id}[{digest[:12]}]"
