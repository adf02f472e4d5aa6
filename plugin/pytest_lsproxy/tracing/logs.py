"""What a traced test calls to log its inputs, outputs and feedback."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from lsproxy.errors import LsproxyError
from lsproxy.records import Span
from pytest_lsproxy.tracing import values
from pytest_lsproxy.tracing.trial import EVALUATOR, Trial, current, describe, now


def log_inputs(inputs: Mapping[str, Any], /) -> None:
    """Set the example's inputs, in place of the test's arguments. Later calls add to them."""
    _trial("log_inputs").log_inputs(inputs)


def log_outputs(outputs: Mapping[str, Any], /) -> None:
    """Add to the test's outputs. A value that the test returns replaces them."""
    _trial("log_outputs").log_outputs(outputs)


def log_reference_outputs(reference_outputs: Mapping[str, Any], /) -> None:
    """Add to the example's reference outputs."""
    _trial("log_reference_outputs").log_reference_outputs(reference_outputs)


def log_feedback(
    feedback: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None, /, **fields: Any
) -> None:
    """Log a `key` with a `score` or a `value`, and perhaps a `comment`.

    Give them as keywords, as a dict, or as a list of dicts. Other fields become its metadata.
    """
    trial = _trial("log_feedback")
    for each in feedback if isinstance(feedback, list | tuple) else [feedback or {}]:
        if not isinstance(each, Mapping):
            raise LsproxyError('Name the fields, as in log_feedback(key="quality", score=1).')
        trial.log_feedback({**each, **fields})


@contextmanager
def evaluation(name: str, inputs: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Gives an evaluator a trace of its own, which feedback logged meanwhile is linked to.

    Set "outputs" in the dict that it yields.
    """
    told: dict[str, Any] = {}
    if (trial := current()) is None:
        yield told
        return
    span: Span = {
        "id": str(uuid.uuid4()),
        "parent_id": None,
        "name": name,
        "kind": "chain",
        "started": now(),
        "ended": 0,
        "inputs": values.plain(inputs),
    }
    trial.add_span(span, evaluator=True)
    token = EVALUATOR.set(trial.evaluator_of[span["id"]])
    try:
        yield told
    except BaseException as error:
        span["error"] = describe(error)
        raise
    finally:
        EVALUATOR.reset(token)
        span["outputs"] = values.as_dict(values.plain(told.get("outputs")))
        span["ended"] = now()


def _trial(caller: str) -> Trial:
    if trial := current():
        return trial
    raise LsproxyError(
        f"{caller} works only while a traced test runs. Put @ls.test on the test, or mark it "
        "@pytest.mark.langsmith in a project that has run `lsproxy init`."
    )
