"""One traced test: its example, and the running of its repetitions."""

import difflib
import functools
import inspect
import unittest
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pytest

from lsproxy.errors import LsproxyError
from lsproxy.services import is_secret_variable, url_passwords
from lsproxy.settings import Settings
from pytest_lsproxy.tracing import deadline, sdk, values
from pytest_lsproxy.tracing.options import Options, experiment_metadata_variable
from pytest_lsproxy.tracing.trial import Trial, describe, now, set_current

_SKIPS = (pytest.skip.Exception, unittest.SkipTest)
_MOST_SETTINGS = 200  # a larger dict is data
_signature = functools.lru_cache(maxsize=64)(inspect.signature)


class Case:
    """`example` holds the fields that all its results share, as JSON data.

    `fixtures` are the values that the test's fixtures gave, by name.
    """

    def __init__(
        self, settings: Settings, node_id: str, name: str, owner: str, options: Options
    ) -> None:
        self.options, self.name, self._root = options, name, settings.root
        self.trials: list[Trial] = []
        self.raised = False
        self.fixtures: Mapping[str, Any] = {}
        self.client = options.client or sdk.configured_client()
        suite = options.suite(settings, owner)
        self.example: dict[str, Any] = {"suite": suite, "node_id": node_id, "name": name}
        known = {
            "example_id": options.example_id(suite),
            "split": list(options.split) or None,
            "metadata": options.metadata,
            "inputs": options.inputs,
            "reference_outputs": options.reference_outputs,
            "experiment_metadata": options.experiment_metadata,
        }
        self.example |= {k: values.plain(v) for k, v in known.items() if v is not None}
        self._arguments: dict[str, Any] = {}
        self._reference = options.reference_outputs
        self._failures: list[BaseException] = []

    def prepare(self, experiment_metadata: Any = None) -> None:
        """Reads what only a test that is about to run needs."""
        if "experiment_metadata" not in self.example and (
            metadata := experiment_metadata or experiment_metadata_variable()
        ):
            self.example["experiment_metadata"] = values.plain(metadata)
        if given := self.options.attachments:
            self.example["attachments"] = {
                str(name): values.attachment(name, each) for name, each in given.items()
            }

    def secrets(self) -> list[str]:
        """Those that fixtures gave, by themselves or in a dict or an object of settings."""
        named = list(self.fixtures.items())
        for value in self.fixtures.values():
            fields = value if type(value) is dict else _attributes(value)
            if type(fields) is dict and len(fields) <= _MOST_SETTINGS:
                named += [pair for pair in fields.items() if pair[0] not in ("key", "keys")]
        passwords = [p for _, value in named if type(value) is str for p in url_passwords(value)]
        return [*passwords, *(value for name, value in named if _is_secret(name, value))]

    def traced(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function`, repeated and traced. It returns what the last good repetition did."""
        seconds = self.options.timeout

        def run(*arguments: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            returned = None
            for trial in self._repetitions(function, arguments, keywords):
                call = functools.partial(function, *arguments, **self._afresh(keywords))
                with self._running(trial):
                    returned = deadline.call(call, seconds) if seconds else call()
                    if inspect.isawaitable(returned):
                        return returned  # for pytest to refuse
                    _take_outputs(trial, returned)
            self._judge()
            return returned

        async def run_async(*arguments: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            returned = None
            for trial in self._repetitions(function, arguments, keywords):
                with self._running(trial):
                    call = function(*arguments, **self._afresh(keywords))
                    returned = await (deadline.wait(call, seconds) if seconds else call)
                    _take_outputs(trial, returned)
            self._judge()
            return returned

        return run_async if inspect.iscoroutinefunction(function) else run

    def _repetitions(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Iterator[Trial]:
        self._read_arguments(function, arguments, keywords)
        for _ in range(self.options.repetitions):
            self.trials.append(Trial(self.name, self._inputs, self._reference))
            yield self.trials[-1]

    def _afresh(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """What one repetition adds to its case's lists and dicts must not reach the next."""
        if self.options.repetitions == 1:
            return keywords
        shared = self.fixtures.keys() - {"inputs", "reference_outputs"}
        return {name: v if name in shared else _copied(v) for name, v in keywords.items()}

    def _read_arguments(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        options = self.options
        function = getattr(function, "__func__", function)
        parameters = _signature(function).parameters
        named = {p.name: p.default for p in parameters.values() if p.default is not p.empty}
        named |= dict(zip(parameters, arguments, strict=False)) | keywords
        for key in set(options.output_keys).difference(named):
            if close := difflib.get_close_matches(
                key, set(named) - set(options.output_keys), 1, 0.8
            ):
                message = (
                    f"output_keys has {key!r}, which is no argument. Did you mean {close[0]!r}?"
                )
                warnings.warn(pytest.PytestWarning(message), stacklevel=1)
        if expected := {key: named[key] for key in options.output_keys if key in named}:
            self._reference = (self._reference or {}) | expected
            self.example["reference_outputs"] = values.plain(options.reference_outputs or {})
            self.example["reference_outputs"] |= self._data(expected)
        left_out = {"self", "cls", *options.exclude, *expected}
        if options.reference_outputs is not None:
            left_out.add("reference_outputs")
        self._arguments = {
            name: value
            for name, value in named.items()
            if name not in left_out and not (name in self.fixtures and _is_secret(name, value))
        }
        # A test that logs its inputs may fail before it does. Its arguments stay home even so.
        code = getattr(inspect.unwrap(function), "__code__", None)
        if options.inputs is None and "log_inputs" not in getattr(code, "co_names", ()):
            self.example["inputs"] = self._data(self._arguments)

    def _data(self, arguments: dict[str, Any]) -> dict[str, Any]:
        copied: dict[str, Any] = values.data(arguments, self._root)
        for name, value in arguments.items():
            # A function or class that a test is parametrized with is what tells its cases apart.
            if name not in self.fixtures and (inspect.isfunction(value) or inspect.isclass(value)):
                copied[name] = value.__name__
        return copied

    def _inputs(self) -> dict[str, Any]:
        if self.options.inputs is not None:
            return self.options.inputs
        names = self.example.get("inputs") or self._data(self._arguments)
        return {name: self._arguments[name] for name in names}

    @contextmanager
    def _running(self, trial: Trial) -> Iterator[None]:
        __tracebackhide__ = True
        set_current(trial)
        try:
            sdk.enter(trial)
            yield
        except BaseException as error:
            trial.outcome = "skipped" if isinstance(error, _SKIPS) else "failed"
            trial.error = describe(error)
            if not _ends_one_repetition(error):
                self.raised = True
                raise
            self._failures += [] if self._failures else [error]
        finally:
            sdk.leave()
            set_current(None)
            trial.ended = now()

    def _judge(self) -> None:
        __tracebackhide__ = True
        if not self._failures:
            return
        error, needed = self._failures.pop(), self.options.min_pass_rate
        passed, count = sum(t.outcome == "passed" for t in self.trials), len(self.trials)
        if needed is not None and passed / count >= needed:
            return
        self.raised = True
        if count > 1:
            short = "" if needed is None else f", and min_pass_rate is {needed:g}"
            error.add_note(f"{passed} of {count} repetitions passed{short}. This one failed first.")
        raise error


def _copied(value: Any) -> Any:
    if type(value) is dict:
        return {name: _copied(item) for name, item in value.items()}
    return type(value)(map(_copied, value)) if type(value) in (list, tuple, set) else value


def _attributes(value: Any) -> Any:
    """Without waking a lazy object."""
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return None


def _is_secret(name: Any, value: Any) -> bool:
    """An `answer_key` is a sentence, and an `openai_key` is not."""
    return type(name) is type(value) is str and " " not in value and is_secret_variable(name)


def _take_outputs(trial: Trial, returned: Any) -> None:
    if returned is not None:
        trial.outputs = values.as_dict(returned)
        trial.logged["outputs"] = values.as_dict(values.plain(returned))


def _ends_one_repetition(error: BaseException) -> bool:
    """False for what ends the whole test: a skip, an xfail, a mistake in it, an interrupt."""
    if isinstance(error, (*_SKIPS, pytest.xfail.Exception, pytest.exit.Exception, LsproxyError)):
        return False
    if isinstance(error, pytest.fail.Exception):
        return "pytest-timeout" not in str(error)
    return isinstance(error, Exception)
