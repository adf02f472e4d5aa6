"""One process of a run, such as a pytest worker: its settings, its secrets and its scopes."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping

from lsproxy.cassettes import names
from lsproxy.cassettes.cassette import Answer
from lsproxy.cassettes.redaction import Redactor
from lsproxy.engine import node_tests
from lsproxy.engine.calls import Call
from lsproxy.engine.exchange import Exchange
from lsproxy.engine.routes import Routes
from lsproxy.engine.run import Run, in_turn
from lsproxy.engine.scopes import PATIENCE, OpenScope
from lsproxy.engine.upstream import Upstream
from lsproxy.errors import LsproxyError
from lsproxy.protocol import Outcome, Progress, Scope

_MOST_PROBLEMS = 20
_MOST_REPLAYED_BYTES = 4 * 2**20


class Worker:
    """`environ` is the user's own, without our routing. `scope` holds whatever no other does."""

    def __init__(self, run: Run, environ: Mapping[str, str], upstream: Upstream, scope: Scope):
        self.run, self.settings, self.upstream = run, run.settings, upstream
        self.environ, self.own_environ = dict(environ), dict(environ)
        self.redactor = Redactor.of(self.settings, environ)
        self.routes = Routes(self.settings, self.environ)
        self.last_calls: list[Call] = []  # of the test that ended last
        self.followed: set[tuple[str, str]] = set()  # hosts and paths that answers pointed to
        self.send_news: Callable[[], None] = lambda: None
        self._problems: dict[str, None] = {}
        # The latest that wider scopes replayed: a test may build on an id in one.
        self._replayed_widely: deque[tuple[Answer, OpenScope]] = deque()
        self._replayed_bytes = 0
        self._ended = False
        self._node_tests: dict[str, OpenScope] = {}
        self._scopes = [self._open(scope, keeps_calls=False)]
        lookups: Scope = {"name": names.SHARED, "shared": True, "mode": self.settings.mode}
        self.lookups = self._open(lookups, keeps_calls=False)
        run.workers += 1

    @property
    def scope(self) -> OpenScope:
        return self._scopes[-1]

    def scope_of(self, exchange: Exchange) -> OpenScope:
        if not self.scope.scope.get("by_test") or not (label := node_tests.label_of(exchange)):
            return self.scope
        if label not in self._node_tests:
            scope = node_tests.scope_of(label, self.scope.scope, self.settings.root)
            self._node_tests[label] = self._open(scope, keeps_calls=False)
        return self._node_tests[label]

    def set_variable(self, name: str, value: str | None, own: bool) -> None:
        if value is None:
            self.environ.pop(name, None)
        else:
            self.environ[name] = value
            self.redactor.learn_variable(name, value)
            if own:
                self.own_environ[name] = value
        self.routes = Routes(self.settings, self.environ)

    def problem(self, text: str) -> str:
        """Fails the test, whatever its app makes of the error."""
        text = self.redactor.text(text)
        if len(self._problems) < _MOST_PROBLEMS:
            self._problems[text] = None
        self.send_news()
        return text

    def remember(self, answer: Answer, scope: OpenScope) -> None:
        """For a scope that keeps no calls."""
        self._replayed_widely.append((answer, scope))
        self._replayed_bytes += _size(answer)
        while self._replayed_bytes > _MOST_REPLAYED_BYTES:
            self._replayed_bytes -= _size(self._replayed_widely.popleft()[0])

    def replayed(self, scope: OpenScope) -> Iterator[tuple[Answer, OpenScope]]:
        """The replayed answers that a call in `scope` may build on, each with its own scope."""
        yield from ((call.answer, scope) for call in scope.calls if call.replayed and call.answer)
        yield from reversed(self._replayed_widely)

    def begin(self, scope: Scope) -> None:
        self._scopes.append(self._open(scope, keeps_calls=not scope.get("shared")))

    def poll(self, scope: OpenScope | None = None) -> Progress:
        problems, self._problems = list(self._problems), {}
        return {"problems": problems, "replayed": (scope or self.scope).replayed}

    async def calls(self) -> list[Call]:
        scope = self.scope
        await scope.settle()
        return scope.calls

    def leave(self) -> OpenScope:
        """From now on calls belong to the scope around this one."""
        scope = self._scopes.pop() if len(self._scopes) > 1 else self._scopes[0]
        if scope.keeps_calls:
            self.last_calls = scope.calls
        return scope

    def end_at_once(self, scope: OpenScope, outcome: Outcome | None) -> bool:
        """False if there is something to wait for or to write."""
        playback = scope.playback
        if scope.scope.get("foreign") and playback.untouched():
            self.run.note(
                "Another recorder served tests that have lsproxy cassettes. To use those, take "
                "its marker or decorator off the tests."
            )
        if scope.flights or playback.mode == "record" or playback.has_fresh():
            return False
        self.run.ledger.note(playback, outcome)
        return True

    async def end(self, scope: OpenScope, outcome: Outcome | None) -> None:
        if self.end_at_once(scope, outcome):
            return
        await scope.settle(PATIENCE if outcome else 0)
        try:
            if not await in_turn(scope.playback.finish, outcome) and outcome:
                why = "it was skipped" if outcome == "skipped" else "a call got no good answer"
                self.run.note(
                    f"{scope.playback.name} keeps its old cassettes, as {why}. "
                    f"To finish: {scope.command('record')}"
                )
        except LsproxyError as error:
            self.problem(str(error))
            outcome = None
        self.run.ledger.note(scope.playback, outcome)

    async def end_all(self, outcome: Outcome | None) -> None:
        """A scope that is still open inside the outermost was cut off."""
        if self._ended:
            return
        self._ended = True
        while len(self._scopes) > 1:
            await self.end(self.leave(), None)
        for scope in (*self._node_tests.values(), self.scope, self.lookups):
            await self.end(scope, outcome)
        self.run.problems += self.poll()["problems"]

    def _open(self, scope: Scope, *, keeps_calls: bool) -> OpenScope:
        # A test's id may hold a key, as one of its parameters.
        scope["name"] = self.redactor.text(scope["name"])
        return OpenScope(self.run, scope, keeps_calls=keeps_calls)


def _size(answer: Answer) -> int:
    return 1000 + sum(map(len, answer.pieces()))
