"""Conversations and calls, read from the spans that real wrappers and frameworks make."""

import anthropic
import openai
import pytest
from langsmith import Client, trace, tracing_context
from langsmith.wrappers import wrap_anthropic, wrap_openai

from lsproxy.runs.report.entries import entry
from tests.report.logs import call, result, span
from tests.standins.langsmith import LangSmith
from tests.standins.llm import ANTHROPIC_KEY, OPENAI_KEY

SCHEMA = {"type": "object", "properties": {}}
FUNCTION = {"name": "look_up", "description": "Finds an order.", "parameters": SCHEMA}
OPENING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where is it?"}]
LOOP = [
    ("system", "Be brief.", []),
    ("user", "Where is it?", []),
    ("assistant", "", [["look_up", "{}"]]),
    ("tool", "In Leeds", []),
    ("assistant", "Nearly there.", []),
]


def said(traced):
    (shown,) = entry(result("test", spans=[traced]))[1]["spans"]
    return [(m["role"], m["text"], m["calls"]) for m in shown["prompt"] + shown["replies"]]


def chat(url):
    create = wrap_openai(openai.OpenAI(base_url=f"{url}/v1", api_key=OPENAI_KEY)).chat.completions
    options = {"model": "m", "tools": [{"type": "function", "function": FUNCTION}]}
    asked = create.create(messages=OPENING, **options).choices[0].message
    found = {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": "In Leeds"}
    list(create.create(messages=[*OPENING, asked, found], stream=True, **options))


def responses(url):
    create = wrap_openai(openai.OpenAI(base_url=f"{url}/v1", api_key=OPENAI_KEY)).responses.create
    options = {
        "model": "m",
        "instructions": "Be brief.",
        "tools": [{"type": "function"} | FUNCTION],
    }
    (asked,) = create(input="Where is it?", **options).output
    found = {"type": "function_call_output", "call_id": asked.call_id, "output": "In Leeds"}
    create(input=[OPENING[1], asked, found], **options)


def messages(url):
    client = wrap_anthropic(anthropic.Anthropic(base_url=url, api_key=ANTHROPIC_KEY))
    tools = [{"name": "look_up", "input_schema": SCHEMA}]
    options = {"model": "m", "max_tokens": 9, "system": "Be brief.", "tools": tools}
    asked = client.messages.create(messages=OPENING[1:], **options).content
    found = [{"type": "tool_result", "tool_use_id": asked[-1].id, "content": "In Leeds"}]
    turns = [{"role": "assistant", "content": asked}, {"role": "user", "content": found}]
    client.messages.create(messages=[OPENING[1], *turns], **options)


def langchain(url):
    models = pytest.importorskip("langchain_openai")
    model = models.ChatOpenAI(model="m", base_url=f"{url}/v1", api_key=OPENAI_KEY)
    asked = model.invoke(OPENING, tools=[{"type": "function", "function": FUNCTION}])
    found = {"role": "tool", "tool_call_id": asked.tool_calls[0]["id"], "content": "In Leeds"}
    model.invoke([*OPENING, asked, found])


@pytest.mark.parametrize("tool_loop", [chat, responses, messages, langchain])
def test_a_tool_loop_reads_alike_from_every_wrapper(tool_loop, llm, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    llm.say = lambda prompt: "Nearly there."
    with LangSmith() as smith:
        client = Client(api_url=smith.url, api_key=smith.environ["LANGSMITH_API_KEY"])
        with tracing_context(enabled=True, client=client), trace("test"):
            tool_loop(llm.url)
        client.flush()
        runs = [run for run in smith.runs.values() if run["run_type"] == "llm"]
    first, second = (
        span("call", "llm", inputs=run["inputs"], outputs=run["outputs"])
        for run in sorted(runs, key=lambda run: run["dotted_order"])
    )
    assert said(first) == LOOP[:3]
    assert said(second) == LOOP


def test_gemini_completions_and_shapes_that_hold_no_conversation():
    asked = {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}
    answered = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Hi"}]}}]}
    for inputs, outputs in [
        (asked, answered),
        ({"prompt": "Hello"}, {"choices": [{"text": "Hi"}]}),
        ({"prompts": ["Hello"]}, {"generations": [[{"text": "Hi"}]]}),
    ]:
        traced = span("call", "llm", inputs=inputs, outputs=outputs)
        assert said(traced) == [("user", "Hello", []), ("assistant", "Hi", [])]
    for outputs in (None, {}, {"output": [1]}, {"choices": None}, {"generations": [[]]}):
        assert said(span("call", "llm", inputs={"messages": None}, outputs=outputs)) == []


def test_a_call_counts_once_and_one_that_the_proxy_never_saw_has_no_price():
    spans = [
        span("framework", "llm"),
        call(parent="framework", replayed=False),
        call(name="outer", cost=float("nan")),
        span("inner", "llm", parent="outer"),
        span("in-process model", "llm"),
    ]
    assert entry(result("test", spans=spans)).row["calls"] == [
        ["live", 0.002, 42, False],
        ["replayed", None, 42, False],
        ["unseen", None, 0, False],
    ]
