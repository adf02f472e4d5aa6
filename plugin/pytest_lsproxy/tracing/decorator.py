"""`ls.test`: the `langsmith` marker as a decorator, which also works without pytest."""

import functools
import inspect
import sys
import traceback
from collections.abc import Callable
from typing import Any, TypeVar, overload

import pytest

from pytest_lsproxy import session
from pytest_lsproxy.tracing import options
from pytest_lsproxy.tracing.trial import current

F = TypeVar("F", bound=Callable[..., Any])

_OURS = "_lsproxy_test"


@overload
def test(function: F, /, **arguments: Any) -> F: ...
@overload
def test(suite: str = ..., /, **arguments: Any) -> Callable[[F], F]: ...
def test(*given: Any, **arguments: Any) -> Any:
    """Trace a test and report it to LangSmith, whether pytest runs it or you call it.

    It takes the arguments of the `langsmith` marker: `inputs`, `reference_outputs`, `metadata`,
    `attachments`, `timeout` (seconds), `repetitions`, `min_pass_rate`, `output_keys`, `exclude`,
    `id`, `split`, `test_suite_name`, `experiment_metadata`, `client` and `cached_hosts`.
    What the test returns becomes its outputs.
    """
    return _decorator(given, arguments, ours=True)


def langsmith_test(*given: Any, **arguments: Any) -> Any:
    """Stands in for `@langsmith.test`."""
    return _decorator(given, arguments, ours=False)


# Or pytest would collect them from any module that imports them by name.
test.__test__ = langsmith_test.__test__ = False  # type: ignore[attr-defined]


def is_ours(function: Any) -> bool:
    return getattr(function, _OURS, False) is True


def _decorator(given: tuple[Any, ...], keywords: dict[str, Any], ours: bool) -> Any:
    bare = len(given) == 1 and callable(given[0])
    arguments = options.named(() if bare else given, keywords)

    def decorate(function: Any) -> Any:
        if ours and session.current() is None and _is_collecting():
            from pytest_lsproxy.evaluating.collecting import require_session

            require_session("ls.test")
        wrapped = function if inspect.isclass(function) else _callable(function, arguments)
        setattr(wrapped, _OURS, ours or is_ours(function))
        if session.current() is None:
            return wrapped
        return getattr(pytest.mark, options.MARKER)(**arguments)(wrapped)

    return decorate(given[0]) if bare else decorate


def _callable(function: Callable[..., Any], given: dict[str, Any]) -> Callable[..., Any]:
    """Under the marker a trial is running already, and this only passes the call on."""
    from pytest_lsproxy.tracing import direct

    def call(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if current() and not direct.is_another_call():
            return function(*arguments, **keywords)
        with direct.calling(function, given, arguments, keywords) as traced:
            return traced()

    async def call_async(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if current() and not direct.is_another_call():
            return await function(*arguments, **keywords)
        with direct.calling(function, given, arguments, keywords) as traced:
            return await traced()

    return functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)


def _is_collecting() -> bool:
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_globals.get("__name__") == "_pytest.python" for frame, _ in frames)
