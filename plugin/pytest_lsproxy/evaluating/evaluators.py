"""Calls an evaluator with the arguments that it names, in a trace of its own, and logs it."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from lsproxy.errors import LsproxyError
from pytest_lsproxy.evaluating.awaiting import in_event_loop, must_await, wait_for
from pytest_lsproxy.tracing.logs import evaluation, log_feedback
from pytest_lsproxy.tracing.trial import current

R = TypeVar("R")

_USUAL = ("inputs", "outputs", "reference_outputs")
_ALIASES = {"actual": "outputs", "referenceOutputs": "reference_outputs"}
_FIELDS = ("key", "score", "value", "comment", "correction", "metadata")
__tracebackhide__ = True


@dataclass
class Judgement:
    """One call of an evaluator. `result` and `feedback` are there once it has run."""

    evaluator: Callable[..., Any]
    given: dict[str, Any]
    result: Any = None
    feedback: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.name = _name(self.evaluator)
        self.given = _completed(self.given)
        self._arguments = _arguments(self.evaluator, self.given)

    def run(self) -> Any:
        with self._traced():
            self.result = self._call()
            if inspect.isawaitable(self.result):
                if in_event_loop():
                    getattr(self.result, "close", lambda: None)()
                    raise LsproxyError(
                        f"{self.name} returned something to await. Define it with `async def`."
                    )
                self.result = wait_for(self.result)
        return self.result

    async def run_async(self) -> Any:
        with self._traced():
            self.result = await self._call()
        return self.result

    def _call(self) -> Any:
        return self.evaluator(*self._arguments.args, **self._arguments.kwargs)

    @contextmanager
    def _traced(self) -> Iterator[None]:
        with evaluation(self.name, dict(self._arguments.arguments)) as span:
            yield
            span["outputs"] = self.result
            self.feedback = _feedback(self.result, self.name)
            if current():
                log_feedback(self.feedback)


def wrap_evaluator(evaluator: Callable[..., R]) -> Callable[..., R]:
    """Gives an evaluator a trace of its own, and logs what it returns as the test's feedback.

    Call the result with `outputs=` (or `actual=`). `inputs`, `reference_outputs` and even
    `outputs` default to the running test's. An async evaluator stays async.
    """
    evaluator = unwrapped(evaluator)

    @functools.wraps(evaluator, updated=())
    def wrapped(arguments: Mapping[str, Any] | None = None, /, **keywords: Any) -> Any:
        if not isinstance(arguments, Mapping | None):
            raise LsproxyError(f"Name the arguments: {_name(evaluator)}(outputs=...).")
        judgement = Judgement(evaluator, {**(arguments or {}), **keywords})
        return must_await(judgement.run_async()) if is_async(evaluator) else judgement.run()

    wrapped.lsproxy_wraps = (wrapped, evaluator)  # type: ignore[attr-defined]
    return wrapped


def unwrapped(evaluator: Any) -> Callable[..., Any]:
    """So that wrapping twice logs once."""
    if not callable(evaluator):
        raise LsproxyError(f"An evaluator is a function, not a {type(evaluator).__name__}.")
    # A decorator on top of the wrapper copies its attributes, and must not be peeled off.
    match getattr(evaluator, "lsproxy_wraps", None):
        case (wrapper, inner) if wrapper is evaluator:
            evaluator = inner
    return evaluator  # type: ignore[no-any-return]


def is_async(function: Callable[..., Any]) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def _name(evaluator: Any) -> str:
    while isinstance(evaluator, functools.partial):
        evaluator = evaluator.func
    name: str = getattr(evaluator, "__name__", type(evaluator).__name__)
    return "evaluator" if name in ("<lambda>", "_wrapped_evaluator") else name


def _completed(given: dict[str, Any]) -> dict[str, Any]:
    trial = current()
    usual = {name: getattr(trial, name) if trial else None for name in _USUAL}
    return usual | {_ALIASES.get(name, name): value for name, value in given.items()}


def _arguments(evaluator: Callable[..., Any], given: dict[str, Any]) -> inspect.BoundArguments:
    try:
        signature = inspect.signature(evaluator)
    except ValueError:
        raise LsproxyError(f"Wrap {_name(evaluator)} in a function that takes `outputs`.") from None
    preset = evaluator.keywords if isinstance(evaluator, functools.partial) else {}
    rest = dict(given)
    positional, named = [], {}
    for name, parameter in signature.parameters.items():
        meant = _ALIASES.get(name, name)
        has_default = parameter.default is not parameter.empty
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            continue
        if meant not in given and not has_default:
            raise LsproxyError(
                f"{_name(evaluator)} takes `{name}`, which nothing supplies. An evaluator may name "
                f"`inputs`, `outputs` (or `actual`) and `reference_outputs`. Rename it, or pass "
                f"`{name}=` along with the evaluator."
            )
        rest.pop(meant, None)
        value = given.get(meant, parameter.default)
        if has_default and meant in ("inputs", "reference_outputs"):
            value = parameter.default if value is None or name in preset else value
        if parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(value)
        elif not has_default or value is not parameter.default:
            named[name] = value
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    names_none = all(name in rest for name in _USUAL)
    if not (names_none and inspect.Parameter.VAR_KEYWORD in kinds):
        rest = {name: value for name, value in rest.items() if name not in _USUAL}
    try:
        return signature.bind(*positional, **named, **rest)
    except TypeError as error:
        raise LsproxyError(f"{_name(evaluator)} {error}. Leave it out.") from None


def _feedback(result: Any, name: str) -> list[dict[str, Any]]:
    """Every form of result that LangSmith's `evaluate` takes."""
    if isinstance(result, Mapping) and isinstance(result.get("results"), list):
        result = result["results"]
    results = result if isinstance(result, list) and result else [result]
    return [_fields(each, name) for each in results]


def _fields(result: Any, name: str) -> dict[str, Any]:
    if isinstance(result, Mapping):
        fields = dict(result)
    elif isinstance(result, str):
        fields = {"value": result}
    elif hasattr(result, "__float__"):
        fields = {"score": result}
    else:
        fields = {each: getattr(result, each) for each in _FIELDS if hasattr(result, each)}
    if "score" not in fields and "value" not in fields:
        raise LsproxyError(
            f"{name} returned {result!r:.200}, which has no score. Return a number, a bool, or "
            'a dict such as {"key": "quality", "score": 0.7, "comment": "..."}.'
        )
    if hasattr(fields.get("score"), "item"):  # NumPy's scalars are not all Python numbers
        fields["score"] = fields["score"].item()
    return fields | {"key": fields.get("key") or name}
