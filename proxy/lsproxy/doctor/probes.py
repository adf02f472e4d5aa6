"""A script for the app's own Python, where lsproxy may be absent: one call with one client.

With no argument it prints the versions of what is installed, as JSON.
"""

import asyncio
import json
import os
import sys
from importlib import metadata
from urllib.parse import urlsplit

CHAT = "https://api.openai.com/v1/chat/completions"
_AIOHTTP = """
import aiohttp
async def call():
    async with aiohttp.ClientSession(trust_env=True) as session:
        await session.post(CHAT, json=body)
asyncio.run(call())
"""
# By distribution. Each sends `model`, by which the engine's side knows it.
CALLS = {
    "urllib": "import urllib.request; urllib.request.urlopen(CHAT, json.dumps(body).encode())",
    "requests": "import requests; requests.post(CHAT, json=body)",
    "httpx": "import httpx; httpx.post(CHAT, json=body)",
    "aiohttp": _AIOHTTP,
    "openai": "import openai; openai.OpenAI().chat.completions.create(**body)",
    "anthropic": "import anthropic; anthropic.Anthropic().messages.create(max_tokens=1, **body)",
    "google-genai": "from google import genai; client = genai.Client(vertexai=False, api_key=KEY)\n"
    "client.models.generate_content(model=model, contents='Hello')",
    "boto3": "import boto3; session = boto3.Session(KEY, KEY, region_name='us-east-1')\n"
    "session.client('bedrock-runtime').invoke_model(modelId=model, body='{}')",
    "mistralai": "import mistralai\n"
    "if not hasattr(mistralai, 'Mistral'): import mistralai.client as mistralai\n"
    "client = mistralai.Mistral(api_key=KEY); client.chat.complete(**body)",
    "cohere": "import cohere; cohere.ClientV2(KEY).chat(**body)",
    "ollama": "import ollama; ollama.chat(**body)",
    "huggingface-hub": "from huggingface_hub import InferenceClient\n"
    "InferenceClient(base_url=CHAT, token=KEY).chat_completion(**body)",
    "langchain-openai": "import langchain_openai\n"
    "langchain_openai.ChatOpenAI(model=model).invoke('Hello')",
    "llama-index-llms-openai": "from llama_index.llms.openai import OpenAI\n"
    "OpenAI(model='gpt-4o').complete(model)",
    "pydantic-ai-slim": "import pydantic_ai; pydantic_ai.Agent('openai:gpt-4o').run_sync(model)",
    "openai-agents": "import agents; agents.Runner.run_sync(agents.Agent(name='A'), model)",
    "litellm": "import litellm; litellm.completion('openai/' + model, body['messages'])",
}
KEY = "test"


def model_of(client: str) -> str:
    return f"doctor-{client}-probe"


def _installed() -> "dict[str, str]":
    found = {"python": sys.version.split()[0], "urllib": ""}
    for name in (*CALLS, "lsproxy", "pytest"):
        for distribution in metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found


def _call(client: str) -> None:
    """Prints what went wrong. The engine refuses every call, so that is no sign of a fault."""
    proxy = urlsplit(os.environ["LSPROXY_URL"])

    def keep_to_the_proxy(event: str, arguments: "tuple[object, ...]") -> None:
        address = {"socket.getaddrinfo": arguments, "socket.connect": arguments[-1:]}.get(event)
        address = address[0] if address and isinstance(address[0], tuple) else address
        if address and len(address) > 1 and address[:2] != (proxy.hostname, proxy.port):
            _end(f"It dialled {address[0]}:{address[1]} directly")

    sys.addaudithook(keep_to_the_proxy)
    model = model_of(client)
    body = {"model": model, "messages": [{"role": "user", "content": "Hello"}]}
    names = {"CHAT": CHAT, "KEY": KEY, "asyncio": asyncio, "json": json}
    try:
        exec(CALLS[client], {**names, "model": model, "body": body})
    except Exception as error:
        causes: list[BaseException] = [error]
        while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
            causes.append(cause)
        _end(f"{type(causes[-1]).__name__}: {causes[-1]}")
    _end("It made no call")


def _end(reason: str) -> None:
    """At once, so that no client retries or sends telemetry."""
    print("\n" + json.dumps(reason), flush=True)
    os._exit(0)


if __name__ == "__main__":
    _call(sys.argv[1]) if sys.argv[1:] else print(json.dumps(_installed()))
