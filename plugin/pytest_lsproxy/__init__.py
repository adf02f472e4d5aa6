"""Evaluations and tracing for pytest: `import pytest_lsproxy as ls`.

Every pytest on the machine imports this file, so each name is loaded on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "each": "evaluating.each",
    "expect": "evaluating.expect",
    "has_key": "keys",
    "log_feedback": "tracing.logs",
    "log_inputs": "tracing.logs",
    "log_outputs": "tracing.logs",
    "log_reference_outputs": "tracing.logs",
    "test": "tracing.decorator",
    "wrap_evaluator": "evaluating.evaluators",
}
__all__ = [
    "each",
    "expect",
    "has_key",
    "log_feedback",
    "log_inputs",
    "log_outputs",
    "log_reference_outputs",
    "test",
    "wrap_evaluator",
]

if TYPE_CHECKING:
    from pytest_lsproxy.evaluating.each import each
    from pytest_lsproxy.evaluating.evaluators import wrap_evaluator
    from pytest_lsproxy.evaluating.expect import expect
    from pytest_lsproxy.keys import has_key
    from pytest_lsproxy.tracing.decorator import test
    from pytest_lsproxy.tracing.logs import (
        log_feedback,
        log_inputs,
        log_outputs,
        log_reference_outputs,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
