"""Where a call's span goes when the times alone do not say."""

import pytest

from lsproxy.cassettes.answers import answer_of
from lsproxy.engine import spans
from lsproxy.engine.calls import Call
from lsproxy.providers.http import Body, Request, Response


def call(prompt, answer, at):
    asked = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
    request = Request("POST", "api.openai.com", "/v1/chat/completions", body=Body("json", asked))
    reply = {"choices": [{"message": {"role": "assistant", "content": answer}}]}
    found = answer_of(request, Response(200, body=Body("json", reply)))
    return Call(request, "key", "hit", found, 200, at, at, at + 0.1)


def span(id, parent="root", kind="chain", started=0, **fields):
    return {"id": id, "parent_id": parent, "kind": kind, "started": started, "ended": 9, **fields}


def placed(made, calls, judges=()):
    result = {"id": "root", "spans": list(made), "evaluator_spans": list(judges)}
    spans.add_calls(result, calls)
    return [each["parent_id"] for each in result["spans"][len(made) :]]


@pytest.mark.parametrize("count", [3, 3000])
def test_spans_side_by_side_get_the_calls_whose_answers_they_hold(count):
    made = [span(f"s{n}", outputs={"output": f"answer {n}."}) for n in range(count)]
    calls = [call("the same prompt", f"answer {n}.", 1) for n in range(count)]
    assert placed(made, calls) == [each["id"] for each in made]


def test_a_call_that_nothing_tells_apart_goes_to_the_common_parent():
    made = [span("both"), span("one", "both"), span("other", "both")]
    assert placed(made, [call("prompt", "answer", 1)]) == ["both"]


def test_the_calls_of_judges_side_by_side_are_not_the_apps():
    judges = [span("one", None), span("other", None)]
    assert placed([], [call("prompt", "answer", 1)], judges) == []


def test_a_wrapper_that_begins_late_takes_only_the_call_with_its_prompt():
    late = span("late", kind="llm", started=2, inputs={"messages": [{"content": "mine"}]})
    assert placed([late], [call("another", "a", 1), call("mine", "b", 1.5)]) == ["root"]
    assert late["llm"]["model"] == "m"
