"""Leads what the langsmith SDK traces and logs into the running trial.

Every private name of the SDK that lsproxy uses is here. Nothing imports the SDK: each of its
modules is adapted when the user's code loads it, and outside a trial it behaves as usual.
"""

import functools
import math
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any

from pytest_lsproxy.tracing import runs, values
from pytest_lsproxy.tracing.imports import after_import
from pytest_lsproxy.tracing.options import variable
from pytest_lsproxy.tracing.trial import Trial, current, now

# The project of the spans under a test, and a flag on every span that a trial has taken.
_OURS = "lsproxy"
_EVALUATORS = "evaluators"
_ADDRESSING = ("trace_id", "session_id", "project_id", "start_time", "stop_after_attempt")

_modules: dict[str, Any] = {}
_entered = ExitStack()


@functools.cache
def adapt(test: Callable[..., Any] | None) -> None:
    """`test` takes the place of `@langsmith.test`."""
    after_import(
        {
            "langsmith.utils": _adapt_tracking,
            "langsmith.client": _adapt_client,
            "langsmith.run_trees": _adapt_runs,
            "langsmith.run_helpers": _adapt_context,
            "langsmith._expect": _adapt_expect,
            "langsmith.testing._internal": functools.partial(_adapt_testing, test=test),
        }
    )


def enter(trial: Trial) -> None:
    """Call it in the test's own task: the SDK's state is in context variables."""
    if "helpers" in _modules:
        _enter_context(trial)
    if "testing" in _modules:
        _enter_test_case(trial)


def leave() -> None:
    _entered.close()


def configured_client() -> Any:
    """The client that the user gave to `tracing_context` or `configure`, if any."""
    if "helpers" not in _modules:
        return None
    return _modules["helpers"].get_tracing_context()["client"] or _modules["trees"]._CLIENT


def hiding(client: Any) -> dict[str, Any]:
    """A client's settings. Each may be a function, and all but "anonymizer" may be a bool."""
    names = ("hide_inputs", "hide_outputs", "hide_metadata", "anonymizer")
    settings = {name: getattr(client, f"_{name}", None) for name in names}
    return settings | {"process": getattr(client, "_process_buffered_run_ops", None)}


def credentials(client: Any) -> dict[str, Any]:
    workspace = getattr(client, "workspace_id", None)
    return {
        "api_url": client.api_url,
        "api_key": client.api_key,
        "workspace_id": workspace and str(workspace),
        "web_url": getattr(client, "_web_url", None),
    }


def _patch(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a function with one that is given the original as its first argument."""

    def replace(replacement: Callable[..., Any]) -> None:
        if (original := getattr(owner, name, None)) is None:
            advice = "so some tracing may go astray. Upgrade lsproxy."
            return warnings.warn(f"This langsmith has no {name}, {advice}", stacklevel=2)

        @functools.wraps(original)
        def patched(*arguments: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            return replacement(original, *arguments, **keywords)

        setattr(owner, name, patched)

    return replace


def _adapt_tracking(utils: Any) -> None:
    @_patch(utils, "test_tracking_is_disabled")
    def _(original: Any) -> bool:
        """With tracking off, the run log still wants everything."""
        return current() is None and bool(original())


def _adapt_client(module: Any) -> None:
    @_patch(module.Client, "create_feedback")
    def _(original: Any, client: Any, run_id: Any = None, key: str = "", **fields: Any) -> Any:
        trial, target = current(), str(run_id or fields.get("trace_id"))
        if trial is None or (target != trial.id and target not in trial.spans):
            return original(client, run_id, key or "unnamed", **fields)
        _log_feedback(trial, {"key": key or "unnamed", **fields}, target)
        told: dict[str, Any] = dict.fromkeys(("created_at", "modified_at"), datetime.now(UTC))
        told |= {name: fields.get(name) for name in ("score", "comment")}
        ids = {"id": uuid.uuid4(), "run_id": target, "trace_id": trial.id}
        return module.ls_schemas.Feedback(key=key, **ids, **told)


def _adapt_runs(trees: Any) -> None:
    _modules["trees"] = trees

    @_patch(trees.RunTree, "post")
    def _(original: Any, run: Any, exclude_child_runs: bool = True) -> None:
        if trial := current():
            _start_span(trial, run)
            for child in () if exclude_child_runs else run.child_runs:
                child.post(False)
        elif run.session_name != _OURS:
            original(run, exclude_child_runs)

    @_patch(trees.RunTree, "patch")
    def _(original: Any, run: Any, **keywords: Any) -> None:
        if (trial := current()) and (span := trial.spans.get(str(run.id))):
            if not run.end_time:
                run.end()
            runs.fill(span, run)
        elif run.session_name != _OURS and _OURS not in run.extra:
            original(run, **keywords)


def _adapt_context(helpers: Any) -> None:
    _modules["helpers"] = helpers

    # A nested run takes its parent's client, and would lose the privacy rules of its own.
    @_patch(helpers, "_setup_run")
    def _(original: Any, *arguments: Any, **keywords: Any) -> Any:
        container = original(*arguments, **keywords)
        decorator_and_call = (keywords.get("container_input"), keywords.get("langsmith_extra"))
        for given in (*arguments[1:3], *decorator_and_call):
            _note_client(container["new_run"], given and given.get("client"))
        options = keywords.get("container_input") or arguments[1]
        if trial := current():
            container[_OURS] = began = now()
            if options.get("enabled") is False or _is_users(options.get("process_inputs")):
                trial.veiled[began] = [began, math.inf]
        return container

    @_patch(helpers, "_handle_container_end")
    def _(original: Any, container: Any, *arguments: Any, **keywords: Any) -> Any:
        trial, began = current(), container.get(_OURS)
        filtered = _is_users(keywords.get("outputs_processor"))
        if trial and began and (filtered or began in trial.veiled):
            trial.veiled[began] = [began, now()]
        return original(container, *arguments, **keywords)

    @_patch(helpers, "tracing_context")
    @contextmanager
    def _(original: Any, **keywords: Any) -> Iterator[None]:
        period = [now(), math.inf]
        if keywords.get("enabled") is False and (trial := current()):
            trial.veiled[object()] = period
        try:
            with original(**keywords):
                yield
        finally:
            period[1] = now()

    @_patch(helpers.trace, "_setup")
    def _(original: Any, trace: Any) -> Any:
        run = original(trace)
        _note_client(run, trace.client)
        return run

    if trial := current():
        _enter_context(trial)


def _adapt_expect(module: Any) -> None:
    def submit(fields: dict[str, Any], usual: Callable[[], None]) -> None:
        if trial := current():
            _log_feedback(trial, fields)
        elif _modules["helpers"].get_current_run_tree():
            usual()

    @_patch(module._Expect, "_submit_feedback")
    def _(original: Any, expect: Any, key: str, results: dict[str, Any]) -> None:
        submit({"key": key, **results}, lambda: original(expect, key, results))

    @_patch(module._Matcher, "_submit_feedback")
    def _(original: Any, matcher: Any, score: int, message: str | None = None) -> None:
        fields = {"key": "expectation", "score": score, "comment": message}
        submit(fields, lambda: original(matcher, score, message))


def _adapt_testing(module: Any, test: Callable[..., Any] | None) -> None:
    _modules["testing"] = module
    if test:
        module.test = module.unit = test
    if trial := current():
        _enter_test_case(trial)


def _enter_context(trial: Trial) -> None:
    helpers, trees = _modules["helpers"], _modules["trees"]
    root = trees.RunTree(id=trial.id, name=trial.name, inputs={}, project_name=_OURS)
    _entered.callback(_read_root, trial, root)
    _entered.enter_context(
        helpers.tracing_context(**helpers.get_tracing_context() | {"parent": root})
    )
    # A new thread starts with no context, and falls back on these.
    _hold(helpers._context, "_GLOBAL_TRACING_ENABLED", True)
    _hold(trees, "_CLIENT", _idle_client())


def _hold(module: Any, name: str, value: Any) -> None:
    """Until the trial ends, unless the user sets it."""

    def release() -> None:
        if getattr(module, name) is value:
            setattr(module, name, None)

    if getattr(module, name) is None:
        setattr(module, name, value)
        _entered.callback(release)


@functools.cache
def _idle_client() -> Any:
    """LangChain wants a client. The default one starts a thread that calls LangSmith at once."""
    key = variable("API_KEY") or "unset"
    return _modules["trees"].Client(api_key=key, auto_batch_tracing=False, info={})


def _enter_test_case(trial: Trial) -> None:
    case = _modules["testing"]._TEST_CASE
    _entered.callback(case.set, case.get())
    case.set(_TestCase(trial))


class _TestCase:
    """What `langsmith.testing` needs of the SDK's class of this name."""

    example_id = None
    test_suite = SimpleNamespace(experiment=SimpleNamespace(name=None))

    def __init__(self, trial: Trial):
        self._trial, self.run_id = trial, trial.id
        self.log_inputs, self.log_outputs = trial.log_inputs, trial.log_outputs
        self.log_reference_outputs = trial.log_reference_outputs

    @property
    def _logged_outputs(self) -> dict[str, Any] | None:
        return self._trial.outputs

    def submit_feedback(self, run_id: Any, feedback: Any, **fields: Any) -> None:
        for each in feedback if isinstance(feedback, list) else [feedback]:
            _log_feedback(self._trial, {**each, **fields})


def _log_feedback(trial: Trial, fields: dict[str, Any], target: str = "") -> None:
    run = _modules["helpers"].get_current_run_tree() if "helpers" in _modules else None
    source = str(fields.pop("source_run_id", None) or (run and run.id))
    kept = {name: value for name, value in fields.items() if name not in _ADDRESSING}
    if not isinstance(values.plain(kept.get("score")), int | float | None):
        # LangSmith's plugin does not fail a test for this.
        kept["value"] = kept.pop("score")
    trial.log_feedback(kept, source, target)


def _read_root(trial: Trial, root: Any) -> None:
    """Takes what the test set through `get_current_run_tree()`."""
    if root.outputs and "outputs" not in trial.logged:
        trial.log_outputs(root.outputs)
    if root.metadata:
        trial.logged["metadata"] = values.plain(root.metadata)
    if root.tags:
        trial.logged["tags"] = values.plain(root.tags)


def _start_span(trial: Trial, run: Any) -> None:
    if str(run.id) == trial.id:
        return
    run.extra[_OURS] = True
    trial.add_span(runs.as_span(run, trial.started), evaluator=run.session_name == _EVALUATORS)
    context = _modules["helpers"]._context._CLIENT.get() if "helpers" in _modules else None
    _note_client(run, context or run.ls_client)


def _is_users(processor: Any) -> bool:
    """The SDK's own wrappers use processors too, to tidy what they log."""
    module = getattr(getattr(processor, "func", processor), "__module__", "") or ""
    return processor is not None and not module.startswith("langsmith.")


def _note_client(run: Any, client: Any) -> None:
    if run and client and (trial := current()) and client is not _idle_client():
        trial.clients.setdefault(str(run.id), []).append(client)
