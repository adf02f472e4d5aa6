"""Recordings that other projects made against real providers. Skipped where they are absent."""

import base64
import gzip
import json

import brotli
import pytest
import yaml

from lsproxy.cassettes.importing import documents, files, interactions
from lsproxy.providers import formats, state
from tests.project import CHECKOUT

CORPUS = CHECKOUT.parent / "shared/corpus"
FILES = sorted(path for path in CORPUS.glob("*") if path.suffix != ".md")
NOT_STORED = ("openrouter_error_429_retries.yaml", "openrouter_stream_error_after_200.yaml")

pytestmark = pytest.mark.skipif(not FILES, reason="no corpus beside the checkout")

SUITE = """
    import base64, json, os, ssl, httpx, pytest
    from calls import saw

    CALLS = json.load(open("calls.json"))
    trust = ssl.create_default_context(cafile=os.environ["REQUESTS_CA_BUNDLE"])
    client = httpx.Client(proxy=os.environ["https_proxy"], verify=trust, trust_env=False)

    @pytest.mark.parametrize("name", CALLS)
    def test_file(name):
        answers = [
            client.request(method, url, headers=headers, content=base64.b64decode(body))
            for method, url, headers, body in CALLS[name]
        ]
        saw(name, [(a.status_code, base64.b64encode(a.content).decode()) for a in answers])
"""


def body_of(message):
    """Read apart from the importer, with only what this corpus needs."""
    if "parsed_body" in message:
        return json.dumps(message["parsed_body"]).encode()
    body = message.get("body", message.get("content")) or b""
    body = body["string"] if isinstance(body, dict) else body
    if isinstance(body, str):
        return base64.b64decode(body) if body.startswith("LS1") else body.encode()
    if body.startswith(b"\x1f\x8b"):
        return gzip.decompress(body)
    codings = [v for name, v in message["headers"].items() if name.lower() == "content-encoding"]
    return brotli.decompress(body) if codings == [["br"]] else body


def llm_calls(path):
    data = path.read_bytes()
    found = yaml.load(gzip.decompress(data) if path.suffix == ".gz" else data, yaml.CSafeLoader)
    if "requests" in found:
        return list(zip(found["requests"], found["responses"], strict=True))
    pairs = [(item["request"], item["response"]) for item in found["interactions"]]
    return [pair for pair in pairs if "telemetry" not in pair[0]["uri"]]


def as_sent(asked):
    """With the headers that the SDK sent, and the recorder may have dropped."""
    headers = {name.lower(): values[0] for name, values in asked["headers"].items()}
    kept = ("content-type", "anthropic-version", "anthropic-beta", "openai-beta")
    headers = {
        name: headers[name] for name in kept if "REDACTED" not in headers.get(name, "REDACTED")
    }
    if "anthropic.com" in asked["uri"]:
        headers.setdefault("anthropic-version", "2023-06-01")
    return asked["method"].upper(), asked["uri"], headers, base64.b64encode(body_of(asked)).decode()


def as_data(body):
    if body.startswith(b"\0"):
        from botocore.eventstream import EventStreamBuffer

        (buffer := EventStreamBuffer()).add_data(body)
        return [(frame.headers, payload(json.loads(frame.payload))) for frame in buffer]
    try:
        return json.loads(body)
    except ValueError:
        return body


def payload(value):
    return json.loads(base64.b64decode(value["bytes"])) if "bytes" in value else value


def test_every_llm_call_replays_through_the_engine_or_is_named(project):
    for path in FILES:
        project.write(f"old/{path.name}", path.read_bytes())
    calls = {path.name: llm_calls(path) for path in FILES}
    left_out = [(name, len(calls.pop(name))) for name in NOT_STORED]

    result = project.lsproxy("import").ok()
    result.says(f"Imported {sum(map(len, calls.values()))} calls from {len(FILES)} files")
    for name, count in left_out:
        assert result.stdout.count(f"old/{name}: left out call") == count

    sent = {name: [as_sent(asked) for asked, _ in pairs] for name, pairs in calls.items()}
    project.write("calls.json", json.dumps(sent))
    project.write("test_corpus.py", SUITE)
    seen = project.pytest("--lsproxy-mode=replay", offline=True).expect(passed=len(calls)).seen
    for name, pairs in calls.items():
        for (_, answered), (status, body) in zip(pairs, seen[name], strict=True):
            assert status == (answered.get("status_code") or answered["status"]["code"]), name
            assert as_data(base64.b64decode(body)) == as_data(body_of(answered)), name


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_model_call_reads_as_a_conversation(path):
    for interaction in interactions.listed(documents.load(files.read(path), path.name)):
        request = interaction.request()
        is_other = any(word in request.path for word in ("/threads", "/moderations"))
        if is_other or not state.has_model_path(request.path) or request.body.kind == "empty":
            assert formats.read(request, None) is None
            continue
        conversation = formats.read(request, interaction.response())
        assert conversation.model and conversation.prompt and conversation.finished
        assert bool(conversation.error) == ("_error_" in path.name)
        if conversation.error or "background" in path.name or "content_filter" in path.name:
            continue
        if conversation.kind == "chat":
            assert any(reply.text or reply.tool_calls for reply in conversation.replies)
            assert conversation.finish_reason
        said = json.dumps(interaction.response().body.value)
        if any(
            f"{name}" in said
            for name in (
                "prompt_tokens",
                "input_tokens",
                "nputTokens",
                "promptTokenCount",
                "prompt_eval_count",
            )
        ):
            assert conversation.usage.input_tokens > 0
