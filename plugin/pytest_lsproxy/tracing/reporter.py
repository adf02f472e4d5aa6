"""Sends each traced test to the engine, which keeps the run log."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pytest_lsproxy.tracing import privacy, sdk
from pytest_lsproxy.tracing.case import Case
from pytest_lsproxy.tracing.options import variable
from pytest_lsproxy.tracing.privacy import Privacy
from pytest_lsproxy.tracing.trial import Trial

if TYPE_CHECKING:
    from lsproxy.routing.link import Link

_VARIABLES = ("LANGSMITH_", "LANGCHAIN_", "LSPROXY_RUN")


class Reporter:
    def __init__(self, link: "Link"):
        self._link = link
        self._started = False

    def start(self, suites: Iterable[str] = ()) -> None:
        """Call it late: a conftest or a fixture may set LangSmith's key, or turn tracking off.

        Nothing is sent before. The datasets of `suites` are looked up ahead of their results.
        """
        if not self._started:
            self._started = True
            environ = {k: v for k, v in os.environ.items() if k.startswith(_VARIABLES)}
            self._link.tell("log.start", environ=environ, suites=list(suites))

    def report(self, case: Case, problem: str | None = None) -> None:
        """Call it once the test's scope has ended. `problem` failed it, but no trial raised it."""
        message: dict[str, Any] = {"results": [_result(case, t) for t in case.trials]}
        for number, result in enumerate(message["results"]):
            result["repetition"] = number
        veiled = [
            [start, min(end, trial.ended)]
            for trial in case.trials
            for start, end in trial.veiled.values()
        ]
        extra = {"problem": problem, "secrets": case.secrets(), "veiled": veiled}
        message |= {name: value for name, value in extra.items() if value}
        client = _credentials(case)
        whole = Privacy.of(case.client or sdk.configured_client())
        by_span = {
            span: rules
            for trial in case.trials
            for span, clients in trial.clients.items()
            if (rules := [each for each in map(Privacy.of, clients) if each])
        }
        if not whole and not by_span:
            return self._link.tell("log.test", client=client, **message)
        # These rules are functions of this process, and must also see the spans from the wire.
        results = self._link.ask("log.assemble", **message)
        for result in results:
            privacy.cover(result, whole, by_span)
        self._link.tell("log.add", client=client, results=results)

    def flush(self) -> None:
        self.start()
        self._link.ask("log.flush")

    def finish(self, table_width: int | None = None) -> list[str]:
        """Waits for the upload, within reason, and returns the lines of the summary."""
        self.start()
        return list(self._link.ask("log.finish", table_width=table_width))


def _result(case: Case, trial: Trial) -> dict[str, Any]:
    result = case.example | trial.logged
    for name in ("reference_outputs", "metadata"):
        if name in case.example and name in trial.logged:
            result[name] = case.example[name] | trial.logged[name]
    spans = list(trial.spans.values())
    return result | {
        "id": trial.id,
        "outcome": trial.outcome,
        "error": trial.error,
        "started": trial.started,
        "ended": trial.ended,
        "spans": [span for span in spans if span["id"] not in trial.evaluator_of],
        "evaluator_spans": [span for span in spans if span["id"] in trial.evaluator_of],
        "feedback": trial.feedback,
    }


def _credentials(case: Case) -> dict[str, Any] | None:
    """None where the environment's LangSmith serves."""
    if case.client is None or not case.client.api_key:
        return None
    if case.options.client is None and case.client.api_key == variable("API_KEY").strip():
        return None
    return sdk.credentials(case.client)
