"""Spans built from recordings of real providers. Skipped where those are absent."""

import json

import pytest

from lsproxy.cassettes.answers import answer_of
from lsproxy.cassettes.importing import documents, files, interactions
from lsproxy.engine import spans
from lsproxy.engine.calls import Call
from tests.project import CHECKOUT

CORPUS = CHECKOUT.parent / "shared/corpus"

pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="no corpus beside the checkout")


def spans_of(name):
    calls = []
    for at, each in enumerate(interactions.listed(documents.load(files.read(CORPUS / name), name))):
        request, response = each.request(), each.response()
        answer = answer_of(request, response)
        calls.append(Call(request, "key", "hit", answer, response.status, at, at, at + 0.5))
    result = {"id": "root", "spans": [], "evaluator_spans": []}
    spans.add_calls(result, calls)
    return json.loads(json.dumps(result["spans"]))


@pytest.mark.parametrize(
    ("name", "provider", "tokens", "says"),
    [
        ("openai_chat_httpx_content_shape", "openai", (13, 4), "Hello, World!"),
        ("openai_chat_stream_tool_call", "openai", None, "get_weather"),
        ("azure_chat_stream_tool_call", "azure", (66, 17), "San Francisco"),
        ("openai_responses_stream", "openai", (11, 5), "pong"),
        ("openai_responses_reasoning_brotli", "openai", (36, 504), "appears 3 times"),
        ("anthropic_stream_thinking", "anthropic", (46, 133), "Pouch"),
        ("anthropic_stream_tool_call_gzip", "anthropic", (543, 40), "pelican_name_generator"),
        ("gemini_stream_sse_tool_call", "google", (36, 8), "get_current_temperature"),
        ("gemini_stream_json_array_gzip", "google", (2, 188), "How can I help"),
        ("vertex_generate_parsed_body", "google", (13, 8), "Paris"),
        ("bedrock_converse_event_stream", "aws", (8, 10), "ready to assist"),
        ("bedrock_invoke_event_stream", "aws", (12, 13), "three primary colors"),
    ],
)
def test_a_chat(name, provider, tokens, says):
    [span] = spans_of(f"{name}.yaml")
    call = span["llm"]
    assert (span["kind"], span["parent_id"], span["error"]) == ("llm", "root", None)
    assert span["inputs"]["messages"][-1]["role"] == "user"
    assert says in json.dumps(span["outputs"]["choices"][0]["message"])
    assert call["provider"] == provider
    if tokens:
        assert (call["input_tokens"], call["output_tokens"]) == tokens and call["cost"] > 0
    else:
        assert "input_tokens" not in call and call["cost"] is None


def test_a_tool_loop_links_each_result_to_its_call():
    first, second = spans_of("bedrock_langchain_tool_loop.yaml.gz")
    [asked] = first["outputs"]["choices"][0]["message"]["tool_calls"]
    assert second["inputs"]["messages"][-1]["tool_call_id"] == asked["id"]


@pytest.mark.parametrize("name", ["openai_embeddings", "gemini_embeddings_gzip"])
def test_embeddings_keep_their_texts_and_not_their_vectors(name):
    [span] = spans_of(f"{name}.yaml")
    assert (span["kind"], span["outputs"]) == ("embedding", None) and span["inputs"]["input"]


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("anthropic_error_400", "400: This model does not support"),
        ("openrouter_stream_error_after_200", "Token limit reached"),
    ],
)
def test_an_error(name, error):
    assert error in spans_of(f"{name}.yaml")[0]["error"]


def test_only_model_calls_get_spans():
    assert len(spans_of("openai_files_upload_use_delete.yaml")) == 1
    assert spans_of("openai_assistants_polling.yaml") == []
