import copy
import random
from dataclasses import replace

import pytest

from lsproxy.providers.conversation import Message, ToolCall, Usage
from lsproxy.providers.formats import error_message, read
from lsproxy.providers.http import Body, Request, Response
from tests.providers import wire
from tests.providers.wire import AWS, CHAT, GOOGLE, VERTEX, answered, delta, post, sse, whole

CALL = ToolCall("c", "weather", wire.ARGUMENTS)


@pytest.mark.parametrize("name", wire.CALLS)
def test_every_format_reads_as_the_same_conversation(name):
    provider, request, response = wire.CALLS[name]
    said = read(request, response)
    assert (said.kind, said.provider, said.model) == ("chat", provider, "m")
    assert said.prompt == (
        Message("system", "Be brief"),
        Message("user", "Hi\n[image]"),
        Message("assistant", tool_calls=(CALL,)),
        Message("tool", "Rain", tool_call_id="c"),
    )
    assert said.replies == (Message("assistant", "It rains", (CALL,), reasoning="Hm"),)
    assert (said.usage, said.error, said.finished) == (Usage(10, 5), "", True)
    assert read(request, None) == replace(
        said, replies=(), usage=None, response_id="", finish_reason=""
    )


@pytest.mark.parametrize("name", wire.STREAMS)
def test_a_stream_cut_at_any_event_is_unfinished(name):
    _, request, framing, events = wire.STREAMS[name]
    # Azure's first event has no choice, so it could be any dialect.
    first = 2 if events[0].get("choices") == [] else 1
    for length in [0, *range(first, len(events))]:
        assert not read(request, framing(*events[:length])).finished, length


@pytest.mark.parametrize(
    "response",
    [
        sse(delta(content="a"), "[DONE]"),
        sse(delta(content="a"), delta("stop")),
        sse({"token": "a dialect of its own"}),
        whole({"choices": [{"message": {"content": "no finish reason"}}]}),
        answered(b"<html>", "text/html"),
    ],
)
def test_an_answer_that_may_be_whole_counts_as_finished(response):
    assert read(CHAT, response).finished


def test_a_json_array_that_never_closes_is_unfinished():
    assert not read(wire.GEMINI, answered(b'[{"candidates": []}\n,', "application/json")).finished


def test_a_stream_sent_as_plain_text_is_still_read():
    data = "".join(sse(delta(content="a"), delta("stop", content="b")).body.value).encode()
    assert read(CHAT, answered(data, "text/plain")).replies[0].text == "ab"


def test_choices_and_tool_calls_that_all_have_index_zero_stay_apart():
    calls = [{"index": 0, "id": id, "function": {"name": id, "arguments": "{}"}} for id in "ab"]
    stream = sse(delta(index=1, content="two"), *(delta(tool_calls=[call]) for call in calls))
    first, second = read(CHAT, stream).replies
    assert first.tool_calls == (ToolCall("a", "a", "{}"), ToolCall("b", "b", "{}"))
    assert second.text == "two"


@pytest.mark.parametrize(
    "url, asked, response, usage",
    [
        ("h/v1/completions", {"prompt": "Hi"}, sse({"choices": [{"text": "Yo"}]}, "[DONE]"), None),
        (
            "h/v1/chat",
            {"message": "Hi"},
            whole({"text": "Yo", "meta": {"billed_units": {"input_tokens": 2.0}}}),
            Usage(2),
        ),
        (
            "h/api/generate",
            {"model": "m", "prompt": "Hi"},
            whole({"response": "Yo", "done": True, "eval_count": 1}),
            Usage(0, 1),
        ),
        (
            f"{AWS}/invoke",
            {"inputText": "Hi"},
            whole({"results": [{"outputText": "Yo"}]}, **{"x-amzn-bedrock-input-token-count": "2"}),
            Usage(2),
        ),
        (
            f"{AWS}/invoke-with-response-stream",
            {"prompt": "Hi"},
            wire.chunks(
                {"generation": "Y"},
                {"generation": "o", "amazon-bedrock-invocationMetrics": {"outputTokenCount": 2}},
            ),
            Usage(0, 2),
        ),
    ],
)
def test_formats_with_a_single_prompt(url, asked, response, usage):
    said = read(post(url, asked), response)
    assert (said.prompt, said.replies) == ((Message("user", "Hi"),), (Message("assistant", "Yo"),))
    assert (said.usage, said.finished) == (usage, True)


@pytest.mark.parametrize(
    "url, asked, answer",
    [
        ("h/v1/embeddings", {"input": "Hi"}, {"usage": {"prompt_tokens": 3}}),
        (
            f"{GOOGLE}:batchEmbedContents",
            {"requests": [{"content": {"parts": [{"text": "Hi"}]}}]},
            {"usageMetadata": {"promptTokenCount": 3}},
        ),
        (
            f"{VERTEX[:-1]}text-embedding-005:predict",
            {"instances": [{"content": "Hi"}]},
            {"predictions": [{"embeddings": {"statistics": {"token_count": 3}}}]},
        ),
        (
            f"{AWS[:-1]}amazon.titan-embed-text-v2%3A0/invoke",
            {"inputText": "Hi"},
            {"inputTextTokenCount": 3},
        ),
        ("h/v2/embed", {"texts": ["Hi"]}, {"meta": {"billed_units": {"input_tokens": 3}}}),
        ("h/api/embed", {"model": "m", "input": ["Hi"]}, {"prompt_eval_count": 3}),
    ],
)
def test_embeddings(url, asked, answer):
    said = read(post(url, asked), whole(answer))
    assert (said.kind, said.prompt, said.usage) == (
        "embeddings",
        (Message("user", "Hi"),),
        Usage(3),
    )


@pytest.mark.parametrize(
    "name, answer",
    [
        (
            "chat",
            {
                "usage": {
                    "prompt_tokens": 100,
                    "completion_tokens": 9,
                    "prompt_tokens_details": {"cached_tokens": 60},
                }
            },
        ),
        (
            "messages",
            {"usage": {"input_tokens": 40, "output_tokens": 9, "cache_read_input_tokens": 60}},
        ),
        ("converse", {"usage": {"inputTokens": 40, "outputTokens": 9, "cacheReadInputTokens": 60}}),
    ],
)
def test_cached_tokens_are_part_of_the_input_however_the_provider_counts(name, answer):
    assert read(wire.WHOLE[name][1], whole(answer)).usage == Usage(100, 9, 60)


@pytest.mark.parametrize(
    "request_",
    [
        Request("GET", "api.openai.com", "/v1/chat/completions"),
        post("api.anthropic.com/v1/messages/count_tokens", {"model": "m", "messages": []}),
        post(f"{VERTEX[:-1]}count-tokens:rawPredict", {"messages": []}),
        post("api.openai.com/v1/threads/t/messages", {"role": "user", "content": "Hi"}),
        post("api.openai.com/v1/moderations", {"input": "Hi"}),
        post("app.example/api/chat", {"messages": []}),
        post("api.openai.com/v1/chat/completions", ["messages"]),
    ],
)
def test_other_calls_are_no_conversation(request_):
    assert read(request_, whole({})) is None


@pytest.mark.parametrize(
    "response, message",
    [
        (whole({"error": {"message": "No"}}, 401), "No"),
        (whole([{"error": {"message": "No"}}], 400), "No"),
        (whole({"error": "No"}, 404), "No"),
        (whole({"Message": "No"}, 403), "No"),
        (whole({"detail": [{"msg": "No"}]}, 422), '[{"msg": "No"}]'),
        (answered(b"Bad gateway\n", "text/plain", 502), "Bad gateway"),
        (Response(503), "HTTP 503"),
        (whole({"error": {"message": "No"}, "user_id": "u"}), "No"),
        (whole([{"candidates": []}, {"error": {"message": "No"}}]), "No"),
        (sse(delta(content="a"), {"id": "r", "error": {"message": "No"}}), "No"),
        (sse({"type": "error", "message": "No"}), "No"),
        (sse({"type": "response.failed", "response": {"error": {"message": "No"}}}), "No"),
        (answered(b"event: error\ndata: No\n\n", "text/event-stream"), "No"),
        (wire.lines({"error": "No"}), "No"),
        (wire.chunks({"type": "error", "error": {"message": "No"}}), "No"),
        (wire.framed({"headers": {":message-type": "exception"}, "json": {"message": "No"}}), "No"),
        (sse(delta(content='"error": event: error') | {"error": None}), ""),
        (whole({"id": "ftjob-1", "status": "failed", "error": {"message": "A bad file"}}), ""),
        (wire.lines({"custom_id": "1", "error": {"message": "One row of a batch"}}), ""),
        (whole({"message": "Deleted"}), ""),
    ],
)
def test_error_message(response, message):
    assert error_message(response) == message
    assert read(CHAT, response).error == message


ODD = [None, True, -1, 2**70, float("nan"), float("inf"), "", "x", [], [[]], [1], {}, {"a": {}}]


def damaged(value, rng):
    if rng.random() < 0.08:
        return copy.deepcopy(rng.choice(ODD))
    if isinstance(value, dict):
        return {name: damaged(field, rng) for name, field in value.items() if rng.random() > 0.03}
    if isinstance(value, list):
        return [damaged(item, rng) for item in value]
    return value


@pytest.mark.parametrize("name", wire.CALLS)
def test_damaged_calls_give_text_and_counts_and_never_raise(name):
    rng = random.Random(name)
    _, request, response = wire.CALLS[name]
    for _ in range(150):
        if name in wire.STREAMS:
            framing, events = wire.STREAMS[name][2:]
            framing = wire.chunks if framing is wire.aws_events else framing
            answer = framing(*(damaged(event, rng) for event in events))
        else:
            answer = whole(damaged(response.body.value, rng), rng.choice([200, 200, 400]))
        said = read(replace(request, body=Body("json", damaged(request.body.value, rng))), answer)
        assert isinstance(error_message(answer), str)
        for message in said.prompt + said.replies if said else ():
            texts = [message.role, message.text, message.reasoning, message.tool_call_id]
            texts += [text for call in message.tool_calls for text in (call.id, call.arguments)]
            assert all(isinstance(text, str) for text in texts)
        assert not (said and said.usage) or said.usage.input_tokens >= 0


@pytest.mark.parametrize("number, reason", [(1, "STOP"), (2, "MAX_TOKENS"), (12, "OTHER")])
def test_a_gemini_stream_that_ends_with_a_numbered_reason_is_whole(number, reason):
    request = Request("POST", "h", "/m:streamGenerateContent", body=Body("json", {"contents": []}))
    event = f'data: {{"candidates": [{{"finishReason": {number}}}]}}\n\n'
    conversation = read(request, Response(200, body=Body("events", [event])))
    assert (conversation.finish_reason, conversation.finished) == (reason, True)
