"""What a test's result becomes in LangSmith."""

import base64
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.runs.samples import GIT, a_result, a_run, a_span, assert_whole, many
from tests.standins.langsmith import TENANT


def by_name(smith):
    return {run["name"]: run for run in smith.runs.values()}


def test_a_suite_is_a_dataset_a_case_an_example_and_a_run_an_experiment(upload, smith):
    result = a_result(
        outputs={"answer": 5},
        reference_outputs={"answer": 4},
        metadata={"topic": "sums"},
        split=["easy"],
        experiment_metadata={"model": "small"},
    )
    status = upload(result, run=a_run(prefix="nightly", metadata={"team": "a"}))

    (dataset,), (example,) = smith.datasets.values(), smith.examples.values()
    (experiment,), (root,) = smith.experiments(), smith.roots()
    assert dataset["name"] == "shop" and experiment["reference_dataset_id"] == dataset["id"]
    assert (example["inputs"], example["outputs"]) == ({"case": "one"}, {"answer": 4})
    assert example["metadata"].items() >= {"topic": "sums", "dataset_split": ["easy"]}.items()
    assert experiment["name"].startswith("nightly:")
    expected = GIT | {"team": "a", "model": "small", "dataset_version": dataset["modified_at"]}
    assert experiment["extra"]["metadata"].items() >= expected.items()
    assert smith.tags == {
        (dataset["id"], "git:branch:main"): dataset["modified_at"],
        (dataset["id"], f"git:commit:{GIT['commit']}"): dataset["modified_at"],
    }
    assert (root["id"], root["reference_example_id"]) == (result["id"], example["id"])
    assert root["outputs"] == {"answer": 5}
    assert root["extra"]["metadata"]["ls_example_topic"] == "sums"
    page = f"/o/{TENANT}/datasets/{dataset['id']}/compare?selectedSessions={experiment['id']}"
    assert status["urls"]["shop"].endswith(page)
    assert (status["sent"], status["unsent"], status["problem"]) == (1, 0, "")
    assert smith.refusals == []


def test_pass_follows_the_outcome(upload, smith):
    scores = {"passed": 1, "xpassed": 1, "failed": 0, "error": 0, "xfailed": 0, "skipped": None}
    upload(*[a_result(outcome, outcome=outcome, name=outcome) for outcome in scores])
    assert {root["name"]: smith.scores(root)["pass"] for root in smith.roots()} == scores


def test_spans_nest_whatever_their_order_times_and_kinds(upload, smith):
    result = a_result()
    outer = a_span("outer", result)
    early = a_span("early", outer, started=result["started"] - 5, kind="agent")
    orphan = a_span("orphan", a_span("never ended", result), id="not-a-uuid")
    loop = a_span("loop", result)
    result["spans"] = [early, orphan, outer, loop | {"parent_id": loop["id"]}]
    upload(result)

    assert_whole(smith, 1, spans=4)
    runs = by_name(smith)
    assert {run["name"] for run in smith.children(runs["test_it"])} == {"outer", "orphan", "loop"}
    assert smith.children(runs["outer"]) == [runs["early"]]


def test_an_llm_span_carries_its_usage_and_cost(upload, smith):
    result = a_result()
    call = {"provider": "openai", "model": "gpt-4o-mini", "input_tokens": 10, "output_tokens": 4}
    priced = call | {"cache_read_tokens": 6, "reasoning_tokens": 1, "cost": 0.5, "replayed": False}
    result["spans"] = [
        a_span("priced", result, kind="llm", llm=priced, outputs={"usage_metadata": {"x": 1}}),
        a_span("unpriced", result, kind="llm", llm=call | {"cost": None, "replayed": True}),
    ]
    upload(result)

    priced, unpriced = (by_name(smith)[name] for name in ("priced", "unpriced"))
    tokens = {"input_tokens": 10, "output_tokens": 4, "total_tokens": 14}
    usage = tokens | {
        "input_token_details": {"cache_read": 6},
        "output_token_details": {"reasoning": 1},
        "total_cost": 0.5,
    }
    expected = {"ls_provider": "openai", "ls_model_name": "gpt-4o-mini", "lsproxy_replayed": False}
    assert priced["extra"]["metadata"].items() >= expected.items()
    assert priced["extra"]["metadata"]["usage_metadata"] == usage
    assert priced["outputs"] == {"usage_metadata": usage}
    assert unpriced["extra"]["metadata"]["usage_metadata"] == tokens
    assert "usage_metadata" not in smith.roots()[0]["extra"]["metadata"]


def test_an_evaluator_has_its_own_trace_outside_the_experiment(upload, smith):
    result, judge = a_result(spans=1), a_span("judge", None)
    step = result["spans"][0]
    result["evaluator_spans"] = [judge, a_span("ask", judge, kind="llm")]
    result["feedback"] = [
        {"key": "pass", "score": 1},
        {"key": "tone", "score": 0.5, "comment": "curt", "evaluator_id": judge["id"]},
        {"key": "step", "value": "fine", "span_id": step["id"]},
    ]
    upload(result)

    runs, feedback = by_name(smith), {each["key"]: each for each in smith.feedback.values()}
    assert smith.roots() == [runs["test_it"]] and len(smith.feedback) == 3
    for name in ("judge", "ask"):
        assert smith.projects[runs[name]["session_id"]]["name"] == "evaluators"
        assert runs[name]["trace_id"] == judge["id"]
    assert runs["judge"]["extra"]["metadata"]["reference_run_id"] == result["id"]
    assert feedback["tone"]["feedback_source"]["metadata"] == {"__run": {"run_id": judge["id"]}}
    assert (feedback["tone"]["run_id"], feedback["tone"]["comment"]) == (result["id"], "curt")
    assert (feedback["step"]["run_id"], feedback["step"]["value"]) == (step["id"], "fine")


def test_attachments_arrive_under_names_that_langsmith_takes(upload, smith):
    data = bytes(range(256)) + b"\r\n--"
    attachment = {"mime_type": "image/png\r\nX: y", "base64": base64.b64encode(data).decode()}
    upload(a_result(attachments=dict.fromkeys(["a.png", "a_png", 'b"\r\n'], attachment)))
    names = ["a_png", "a_png_", "b___"]
    assert smith.roots()[0]["attachments"] == dict.fromkeys(names, ("image/png", data))


def test_repetitions_are_runs_of_one_example(upload, smith):
    upload(*[a_result(repetition=n) for n in range(3)])
    roots = smith.roots()
    assert [root["extra"]["metadata"]["lsproxy_repetition"] for root in roots] == [0, 1, 2]
    assert [root["reference_example_id"] for root in roots] == [*smith.examples] * 3


@pytest.mark.parametrize("hours", [23.999, 24 * 40, -30])
def test_an_old_run_is_moved_to_a_time_that_langsmith_takes(upload, smith, hours):
    started = round(time.time() - hours * 3600)
    result = a_result(started=started, spans=1)
    then = datetime.fromtimestamp(started, UTC)
    result["spans"][0]["events"] = [{"name": "new_token", "time": then.isoformat()}]
    upload(result)

    assert_whole(smith, 1, spans=1)
    (root,) = smith.roots()
    start, end = (datetime.fromisoformat(root[name]) for name in ("start_time", "end_time"))
    assert abs(datetime.now(UTC) - start) < timedelta(hours=13)
    assert end - start == timedelta(seconds=0.05)
    assert root["extra"]["metadata"]["lsproxy_started"] == then.isoformat()
    assert smith.children(root)[0]["events"][0]["time"] == root["start_time"]


def test_values_that_would_sink_a_batch_are_sent_as_text(upload, smith):
    deep = "bottom"
    for _ in range(300):
        deep = [deep]
    odd = {"big": 2**70, "half \ud83d": "\ud83d", "nan": float("nan"), "deep": deep}
    scores = {"third": 1 / 3, "huge": 2**70, "nan": float("nan"), "yes": True, "zero": 0.0}
    feedback = [{"key": key, "score": score} for key, score in scores.items()]
    feedback.append({"key": "list", "value": [1, 2], "comment": 7})
    bad = a_result("\udc80", name="bad", inputs=odd, outputs=odd, metadata=odd, feedback=feedback)
    status = upload(*many(49), bad, run=a_run(metadata=odd))

    assert (status["sent"], status["problem"], smith.refusals) == (50, "", [])
    root = by_name(smith)["bad"]
    mended = {"big": str(2**70), "half \\ud83d": "\\ud83d", "nan": None}
    assert root["outputs"].items() >= mended.items() and "bottom" in str(root["outputs"]["deep"])
    assert smith.examples[root["reference_example_id"]]["inputs"].items() >= mended.items()
    unscored = dict.fromkeys(["huge", "nan", "list"])
    assert smith.scores(root) == {"third": 0.3333, "yes": 1, "zero": 0, "pass": 1} | unscored
    values = {each["key"]: each["value"] for each in smith.feedback.values() if each["value"]}
    assert values == {"huge": str(2**70), "nan": "nan", "list": "[1,2]"}
