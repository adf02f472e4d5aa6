"""And any other client that finds Ollama with no help from the `ollama` package."""

import openai
from of_openai import chat
from trying import HELLO, MODEL, chat_text, tried


def complete(model, stream):
    import litellm

    return chat_text(litellm.completion(model, HELLO, stream=stream), stream)


@tried("litellm", "OpenAI", "litellm")
def test_openai(stream):
    return complete(MODEL, stream)


@tried("litellm", "Anthropic", "litellm")
def test_anthropic(stream):
    return complete("anthropic/claude-haiku-4-5", stream)


@tried("litellm", "Ollama", "litellm")
def test_ollama(stream):
    return complete("ollama_chat/llama3.2", stream)


@tried("litellm", "async", "litellm")
async def test_async(stream):
    import litellm

    answer = await litellm.acompletion("anthropic/claude-haiku-4-5", HELLO, stream=stream)
    return chat_text([chunk async for chunk in answer] if stream else answer, stream)


@tried("openai", "Ollama's port")
def test_openai_at_ollama(stream):
    return chat(openai.OpenAI(base_url="http://localhost:11434/v1", api_key="ollama"), stream)
