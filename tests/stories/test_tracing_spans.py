"""One span for each LLM call, in its place among the spans that the SDK makes."""

import pytest

from tests.standins.llm import INPUT_TOKENS, OUTPUT_TOKENS
from tests.tracing.logged import Logged, calls, scores, tree

MODEL = "gpt-4o-mini"

SUITE = """
import asyncio, os, subprocess, sys, threading
import anthropic, langsmith, openai, pytest
import pytest_lsproxy as ls
from calls import ask, post, saw
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from langsmith import expect, get_current_run_tree, testing as t, traceable, wrappers

pytestmark = pytest.mark.langsmith
bare = openai.OpenAI()
wrapped = wrappers.wrap_openai(openai.OpenAI())
claude = wrappers.wrap_anthropic(anthropic.Anthropic())

def turn(text, model="gpt-4o-mini", **more):
    return {"model": model, "messages": [{"role": "user", "content": text}], **more}

@traceable
def step(text):
    return ask(text)

@traceable
def pipeline(text):
    return step(text) + wrapped.chat.completions.create(**turn(text + "!")).id

def test_nested():
    pipeline("nested")

def test_tools():
    tool = {"name": "find", "parameters": {"type": "object", "properties": {"city": {}}}}
    tools = [{"type": "function", "function": tool}]
    answer = bare.chat.completions.create(**turn("where?", tools=tools))
    saw("arguments", answer.choices[0].message.tool_calls[0].function.arguments)

def test_wrapped_streams():
    options = {"stream": True, "stream_options": {"include_usage": True}}
    for _ in wrapped.chat.completions.create(**turn("chat", **options)):
        pass
    list(wrapped.responses.create(model="gpt-4o-mini", input="responses", stream=True))
    asked = turn("claude", "claude-sonnet-4-5", max_tokens=9)
    claude.messages.create(**asked)
    with claude.messages.stream(**asked) as stream:
        list(stream.text_stream)

def test_a_call_while_a_stream_is_open():
    stream = wrapped.chat.completions.create(**turn("outer", stream=True))
    next(stream)
    ask("inner")
    list(stream)

def test_a_wrapper_round_a_wrapper():
    @traceable(run_type="llm")
    def mine():
        return wrapped.chat.completions.create(**turn("twice"))
    mine()

@pytest.mark.lsproxy(faults=[429])
def test_a_retry():
    wrapped.chat.completions.create(**turn("retry"))

def test_langchain():
    prompt = ChatPromptTemplate.from_messages([("user", "{text}")])
    (prompt | ChatOpenAI(model="gpt-4o-mini")).invoke({"text": "chain"})

def test_thread_and_subprocess():
    thread = threading.Thread(target=step, args=["in a thread"])
    thread.start()
    thread.join()
    code = "from calls import ask; ask('in a subprocess')"
    subprocess.run([sys.executable, "-c", code], check=True)

@pytest.mark.asyncio
async def test_side_by_side():
    async with openai.AsyncOpenAI() as client:
        @traceable
        async def task(text):
            await asyncio.sleep(0.01)
            return (await client.chat.completions.create(**turn(text))).choices[0].message.content
        await asyncio.gather(*(task(f"question {n}") for n in range(4)))

def test_a_client_of_its_own():
    other = langsmith.Client(os.environ["DEAD_END"], api_key="k", auto_batch_tracing=False)
    traceable(client=other, name="elsewhere")(lambda: None)()
    run = get_current_run_tree()
    run.metadata["variant"] = "b"
    other.create_feedback(run.id, "by_client", score=0.5)

def test_unknown_price_and_other_requests():
    ask("new", model="not-yet-released")
    post("https://api.openai.com/v1/models")

@pytest.fixture
def prepared():
    yield ask("set-up")
    ask("teardown")

def test_fixture_calls(prepared):
    pass

def test_expect():
    expect.embedding_distance("one", "two").to_be_less_than(3)
    expect.edit_distance("abcd", "abce").to_be_less_than(0.3)
    expect.score(0.4, key="mine", comment="so-so")
    with pytest.raises(AssertionError):
        expect.value("text").to_contain("z")

def test_testing():
    t.log_inputs({"question": "q"})
    t.log_outputs({"a": 1})
    t.log_outputs({"b": ask("app")})
    t.log_reference_outputs({"a": 2})
    t.log_feedback(key="tone", value="kind")
    with t.trace_feedback(name="judge"):
        wrapped.chat.completions.create(**turn("wrapped judge"))
        ask("bare judge")
        t.log_feedback(key="judged", score=1)

def test_an_evaluator_inside_a_span():
    from pytest_lsproxy.tracing.logs import evaluation
    @traceable
    def app():
        with evaluation("judge", {"outputs": "x"}):
            with t.trace_feedback(name="inner"):
                ask("judge it")
                t.log_feedback(key="good", score=1)
            ls.log_feedback(key="good", score=1, comment="fine")
        ask("app")
    app()

@langsmith.test(metadata={"by": "decorator"})
def test_sdk_decorator():
    ask("decorated")

def test_sdk_is_as_it_was_after():
    saw("inside", get_current_run_tree().name)

def teardown_module():
    from langsmith import utils
    saw("outside", [get_current_run_tree(), utils.tracing_is_enabled()])
"""


@pytest.fixture(scope="module")
def runs(make_module_project, _llm):
    """Recorded with tracking off, then replayed with no key and no network."""
    pytest.importorskip("langchain_openai")
    _llm.reset()
    project = make_module_project()
    project.write("test_app.py", SUITE)
    project.env["DEAD_END"] = project.dead_end.url
    env = {"LANGSMITH_TEST_TRACKING": "false", "LANGSMITH_TEST_CACHE": "cassettes"}
    first = project.pytest(plugins=["asyncio"], env=env).ok()
    assert "Warning" not in first.text.replace("PytestDeprecationWarning", "")
    live = Logged(project)
    project.dead_end.reset()
    project.pytest(plugins=["asyncio", "langsmith_plugin"], offline=True).ok()
    assert not project.dead_end.requests
    assert not project.files("cassettes/**/*.yaml")
    return live, Logged(project), first.seen


@pytest.fixture(params=["live", "replayed"])
def logged(runs, request):
    return runs[request.param == "replayed"]


def test_calls_nest_under_the_spans_that_made_them(logged):
    assert tree(logged["test_nested"]) == [("pipeline", [("step", [MODEL]), "ChatOpenAI"])]


def test_a_call_says_what_it_cost_and_whether_it_was_replayed(runs):
    for logged, replayed in zip(runs[:2], (False, True), strict=True):
        for span in calls(logged["test_nested"]):
            call = span["llm"]
            assert (call["input_tokens"], call["output_tokens"]) == (INPUT_TOKENS, OUTPUT_TOKENS)
            assert call["cost"] == pytest.approx((12 * 0.15 + 7 * 0.6) / 1e6)
            assert (call["provider"], call["model"], call["replayed"]) == (
                "openai",
                MODEL,
                replayed,
            )


def test_a_span_from_the_wire_has_messages_and_tool_calls(logged, runs):
    [span] = logged["test_tools"]["spans"]
    assert span["inputs"]["messages"] == [{"role": "user", "content": "where?"}]
    assert span["inputs"]["tools"][0]["function"]["name"] == "find"
    [call] = span["outputs"]["choices"][0]["message"]["tool_calls"]
    assert call["function"] == {"name": "find", "arguments": runs[2]["arguments"]}


def test_a_wrapped_call_has_only_its_wrappers_span(logged):
    result = logged["test_wrapped_streams"]
    assert tree(result) == ["ChatOpenAI", "ChatOpenAI", "ChatAnthropic", "ChatAnthropic"]
    assert [span["llm"]["output_tokens"] for span in calls(result)] == [OUTPUT_TOKENS] * 4


def test_a_wrapper_does_not_take_another_call(logged):
    result = logged["test_a_call_while_a_stream_is_open"]
    assert tree(result) == ["ChatOpenAI", MODEL]
    assert calls(result)[1]["inputs"]["messages"][0]["content"] == "inner"


def test_tokens_count_once_under_two_wrappers(logged):
    outer, inner = logged["test_a_wrapper_round_a_wrapper"]["spans"]
    assert (outer["kind"], inner["kind"]) == ("chain", "llm")
    assert "llm" in inner and "llm" not in outer


def test_a_failed_attempt_is_shown_under_its_wrapper(logged):
    assert tree(logged["test_a_retry"]) == [("ChatOpenAI", [MODEL])]
    wrapper, attempt = calls(logged["test_a_retry"])
    assert wrapper["llm"]["input_tokens"] == INPUT_TOKENS
    assert "429" in attempt["error"] and "input_tokens" not in attempt["llm"]


def test_langchain(logged):
    result = logged["test_langchain"]
    assert tree(result) == [("RunnableSequence", ["ChatPromptTemplate", "ChatOpenAI"])]
    assert [span["name"] for span in calls(result)] == ["ChatOpenAI"]


def test_threads_and_subprocesses(logged):
    assert tree(logged["test_thread_and_subprocess"]) == [("step", [MODEL]), MODEL]


def test_calls_side_by_side_find_their_own_parents(logged):
    result = logged["test_side_by_side"]
    asked = {span["id"]: span["inputs"].get("text") for span in result["spans"]}
    assert len(calls(result)) == 4
    for span in calls(result):
        assert span["inputs"]["messages"][0]["content"] == asked[span["parent_id"]]


def test_what_names_another_client_is_logged_too(logged):
    result = logged["test_a_client_of_its_own"]
    assert tree(result) == ["elsewhere"]
    assert scores(result) == {"by_client": 0.5, "pass": 1}
    assert result["metadata"] == {"variant": "b"}


def test_an_unknown_price_is_not_zero(logged):
    [span] = logged["test_unknown_price_and_other_requests"]["spans"]
    assert span["llm"]["cost"] is None and span["llm"]["input_tokens"] == INPUT_TOKENS


def test_a_fixtures_calls_are_within_the_root(logged):
    result = logged["test_fixture_calls"]
    first, last = calls(result)
    assert result["started"] <= first["started"] < last["ended"] <= result["ended"]


def test_langsmith_expect(logged, runs):
    result = logged["test_expect"]
    distance = scores(runs[0]["test_expect"])["embedding_distance"]
    assert [(each["key"], each["score"]) for each in result["feedback"]] == [
        ("embedding_distance", distance),
        ("expectation", 1),
        ("edit_distance", 0.25),
        ("expectation", 1),
        ("mine", 0.4),
        ("expectation", 0),
        ("pass", 1),
    ]
    [span] = result["spans"]
    assert (span["kind"], span["inputs"]["input"]) == ("embedding", ["one", "two"])


def test_langsmith_testing(logged):
    result = logged["test_testing"]
    assert (result["inputs"], result["reference_outputs"]) == ({"question": "q"}, {"a": 2})
    assert list(result["outputs"]) == ["a", "b"]
    assert tree(result) == [MODEL]
    assert tree(result, "evaluator_spans") == [("judge", ["ChatOpenAI", MODEL])]
    tone, judged, _ = result["feedback"]
    assert tone == {"key": "tone", "value": "kind"}
    assert judged["evaluator_id"] == result["evaluator_spans"][0]["id"]


def test_an_evaluator_keeps_its_calls_and_logs_once(logged):
    result = logged["test_an_evaluator_inside_a_span"]
    assert tree(result) == [("app", [MODEL])]
    assert tree(result, "evaluator_spans") == [("judge", [("inner", [MODEL])])]
    judge = result["evaluator_spans"][0]["id"]
    good = {"key": "good", "score": 1, "comment": "fine", "evaluator_id": judge}
    assert result["feedback"][:-1] == [good]


def test_the_sdks_decorator_is_reported_once(logged):
    result = logged["test_sdk_decorator"]
    assert (tree(result), result["metadata"]) == ([MODEL], {"by": "decorator"})


def test_the_sdk_is_left_alone_between_tests(runs):
    assert runs[2]["inside"] == "test_sdk_is_as_it_was_after"
    assert runs[2]["outside"] == [None, False]
