from dataclasses import replace

import pytest

from lsproxy.drift.destinations import Refused, outgoing
from tests.cassettes.shelf import chat

KEYS = {name: f"{name} value".replace(" ", "-") for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")}
KEYS |= {"AZURE_OPENAI_API_KEY": "azure-value", "GOOGLE_API_KEY": "google-value"}
OPENAI = {"authorization": "Bearer OPENAI_API_KEY-value"}
AZURE = {"AZURE_OPENAI_ENDPOINT": "https://mine.openai.azure.com/"}
GATEWAY = {"OPENAI_BASE_URL": "https://gateway.example/v1/mine"}
CHAT = "/v1/chat/completions"


def send(host, path, environ, **more):
    return outgoing(replace(chat(), host=host, path=path, **more), KEYS | environ)


@pytest.mark.parametrize(
    ("host", "path", "environ", "origin", "credentials"),
    [
        ("api.openai.com", CHAT, {}, "https://api.openai.com:443", OPENAI),
        (
            "api.anthropic.com",
            "/v1/messages",
            {},
            "https://api.anthropic.com:443",
            {"x-api-key": "ANTHROPIC_API_KEY-value"},
        ),
        (
            "generativelanguage.googleapis.com",
            "/v1beta/models/gemini-2.5-pro:generateContent",
            {},
            "https://generativelanguage.googleapis.com:443",
            {"x-goog-api-key": "google-value"},
        ),
        (
            "mine.openai.azure.com",
            CHAT,
            AZURE,
            "https://mine.openai.azure.com:443",
            {"api-key": "azure-value"},
        ),
        ("gateway.example", f"/v1/mine{CHAT}", GATEWAY, "https://gateway.example:443", OPENAI),
        ("$OLLAMA_HOST", "/api/chat", {"OLLAMA_HOST": "localhost"}, "http://localhost:11434", {}),
    ],
)
def test_a_key_goes_to_its_own_provider(host, path, environ, origin, credentials):
    stored = {"host": "other.example", "x-portkey-custom-host": "other", "api-version": "1"}
    sent = send(host, path, environ, scheme="http", headers=stored)
    assert f"{sent.scheme}://{sent.host}:{sent.port}" == origin
    assert sent.headers.pop("host").startswith(sent.host)
    usual = {"content-type": "application/json", "api-version": "1"}
    assert sent.headers == usual | credentials


def test_a_gateway_for_two_providers_gets_the_key_of_the_one_that_is_called():
    both = {
        "OPENAI_BASE_URL": "https://gateway.example/v1",
        "ANTHROPIC_BASE_URL": "gateway.example",
    }
    sent = send("gateway.example", "/v1/messages", both, headers={"anthropic-version": "1"})
    assert sent.variable == "ANTHROPIC_API_KEY"
    assert send("gateway.example", CHAT, both).variable == "OPENAI_API_KEY"


@pytest.mark.parametrize(
    ("host", "path", "environ"),
    [
        ("other.example", CHAT, {}),
        ("api.openai.com.other.example", CHAT, {}),
        ("api.openai.com@other.example", CHAT, {}),
        ("other.example/.api.openai.com", CHAT, {}),
        ("*.api.openai.com", CHAT, {}),
        ("api.openai.com:8443", CHAT, {}),
        ("api.openai.com", f"@other.example{CHAT}", {}),
        ("api.openai.com", f"//other.example{CHAT}", {}),
        ("api.openai.com", f"/v1/fine_tuning/jobs?{CHAT}", {}),
        ("api.openai.com", f"/v1 HTTP/1.1\r\nx: {CHAT}", {}),
        ("theirs.openai.azure.com", CHAT, AZURE),
        ("bedrock-theirs.s3.amazonaws.com", CHAT, {"AWS_BEARER_TOKEN_BEDROCK": "aws-value"}),
        ("gateway.example", f"/v1/theirs{CHAT}", GATEWAY),
        ("gateway.example", f"/v1/mine2{CHAT}", GATEWAY),
        ("gateway.example", f"/v1/mine/../theirs{CHAT}", GATEWAY),
        ("gateway.example", f"/v1/mine/%2e%2e/theirs{CHAT}", GATEWAY),
        ("gateway.example", CHAT, {"OPENAI_BASE_URL": "http://gateway.example"}),
        ("api.openai.com", CHAT, GATEWAY),  # the key is the gateway's
        ("$OTHER_URL", CHAT, {"OTHER_URL": "http://localhost:1"}),
        ("localhost:1", CHAT, {}),
        ("api.openai.com", CHAT, {"OPENAI_API_KEY": "lsproxy-placeholder"}),
        ("api.openai.com", CHAT, {"OPENAI_API_KEY": "two\nlines"}),
    ],
)
def test_and_nowhere_else(host, path, environ):
    with pytest.raises(Refused):
        send(host, path, environ)
