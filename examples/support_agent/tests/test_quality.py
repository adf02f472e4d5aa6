"""Evaluations: each is traced and scored, for `lsproxy report` and for LangSmith."""

import re

import agent
import orders
import pytest

import pytest_lsproxy as ls

pytestmark = pytest.mark.langsmith(test_suite_name="Support agent")


def grounded(inputs, outputs, sources):
    """The share of the answer's longer words that the question or the sources have too."""
    given = " ".join([*inputs.values(), *sources])
    said, known = (set(re.findall(r"\w{4,}", text.lower())) for text in (outputs, given))
    invented = sorted(said - known)
    comment = f"Not in the sources: {', '.join(invented)}" if invented else None
    return {"score": len(said & known) / max(len(said), 1), "comment": comment}


@ls.each("questions.csv", output_keys=["fact"])
def test_states_the_fact(inputs, reference_outputs):
    answer = agent.answer(inputs["question"])
    ls.log_outputs({"answer": answer.text})
    ls.log_feedback(key="words", score=len(answer.text.split()))
    ls.expect(answer.text).to_contain(reference_outputs["fact"])
    ls.expect(answer.text).evaluated_by(grounded, sources=answer.articles).to_be_greater_than(0.5)


@pytest.mark.langsmith(output_keys=["status"])
@pytest.mark.parametrize(
    "order, status", [("1042", "Friday"), ("2077", "cancelled")], ids=["shipped", "cancelled"]
)
def test_looks_an_order_up(order, status):
    answer = agent.answer(f"What is the status of order {order}?")
    ls.log_outputs({"answer": answer.text})
    ls.log_feedback(key="words", score=len(answer.text.split()))
    assert answer.looked_up == [order]
    assert status in answer.text
    book = orders.ORDERS[order]
    ls.expect(answer.text).evaluated_by(grounded, sources=[book]).to_be_greater_than(0.5)


@pytest.mark.langsmith(repetitions=10, min_pass_rate=0.7)
@pytest.mark.parametrize("question", ["Is shipping free for a $70 jacket?"], ids=["free-shipping"])
def test_is_usually_right_when_sampled(question):
    """Ten samples are recorded once, and the same ten are replayed."""
    answer = agent.answer(question, temperature=0.8)
    ls.log_outputs({"answer": answer.text})
    ls.log_feedback(key="words", score=len(answer.text.split()))
    ls.expect(answer.text).to_match(r"^Yes\b")
