import json

import anthropic
import boto3
from trying import HELLO, chat_text, tried

CLAUDE = {"model": "claude-haiku-4-5", "max_tokens": 99, "messages": HELLO}
GEMINI = {"model": "gemini-2.5-flash", "contents": "Hello"}
TINY = "acme/tiny"


def claude(client, stream):
    if not stream:
        return client.messages.create(**CLAUDE).content[0].text
    with client.messages.stream(**CLAUDE) as events:
        return events.get_final_text()


def gemini(client, stream):
    if stream:
        return "".join(chunk.text for chunk in client.models.generate_content_stream(**GEMINI))
    return client.models.generate_content(**GEMINI).text


def converse(client, stream):
    messages = [{"role": "user", "content": [{"text": HELLO[0]["content"]}]}]
    asked = {"modelId": "amazon.nova-lite-v1:0", "messages": messages}
    if not stream:
        return client.converse(**asked)["output"]["message"]["content"][0]["text"]
    deltas = (event.get("contentBlockDelta") for event in client.converse_stream(**asked)["stream"])
    return "".join(delta["delta"]["text"] for delta in deltas if delta)


@tried("anthropic", "messages")
def test_anthropic(stream):
    return claude(anthropic.Anthropic(), stream)


@tried("anthropic", "Bedrock")
def test_anthropic_bedrock(stream):
    return claude(anthropic.AnthropicBedrock(), stream)


@tried("anthropic", "Vertex", "google.auth")
def test_anthropic_vertex(stream):
    return claude(anthropic.AnthropicVertex(), stream)


@tried("google-genai", "Gemini", "google.genai")
def test_gemini(stream):
    from google import genai

    return gemini(genai.Client(), stream)


@tried("google-genai", "async", "google.genai")
async def test_gemini_async(stream):
    from google import genai

    asked = GEMINI | {"contents": "Hello again"}
    async with genai.Client().aio as client:
        if not stream:
            return (await client.models.generate_content(**asked)).text
        chunks = await client.models.generate_content_stream(**asked)
        return "".join([chunk.text async for chunk in chunks])


@tried("google-genai", "Vertex", "google.genai")
def test_vertex(stream):
    from google import genai

    return gemini(genai.Client(vertexai=True, location="europe-west4"), stream)


@tried("boto3", "converse")
def test_converse(stream):
    return converse(boto3.client("bedrock-runtime"), stream)


@tried("boto3", "invoke")
def test_invoke(stream):
    client = boto3.client("bedrock-runtime")
    asked = {"modelId": "anthropic.claude-v2", "body": json.dumps({"messages": HELLO})}
    if not stream:
        return json.load(client.invoke_model(**asked)["body"])
    events = client.invoke_model_with_response_stream(**asked)["body"]
    return [json.loads(event["chunk"]["bytes"]) for event in events]


@tried("boto3", "a role from STS")
def test_assumed_role():
    role = {"RoleArn": "arn:aws:iam::123456789012:role/app", "RoleSessionName": "app"}
    given = boto3.client("sts").assume_role(**role)["Credentials"]
    session = boto3.Session(given["AccessKeyId"], given["SecretAccessKey"], given["SessionToken"])
    return converse(session.client("bedrock-runtime"), False)


@tried("mistralai", "chat", "mistralai")
def test_mistral(stream):
    from mistralai.client import Mistral

    asked = {"model": "mistral-small-latest", "messages": HELLO}
    with Mistral() as client:
        if stream:
            return chat_text([event.data for event in client.chat.stream(**asked)], stream)
        return chat_text(client.chat.complete(**asked), stream)


@tried("cohere", "chat", "cohere")
def test_cohere(stream):
    import cohere

    client, asked = cohere.ClientV2(), {"model": "command-r", "messages": HELLO}
    if not stream:
        return client.chat(**asked).message.content[0].text
    deltas = (event.delta for event in client.chat_stream(**asked) if "delta" in event.type)
    return "".join(delta.message.content.text for delta in deltas)


@tried("ollama", "chat (NDJSON)", "ollama")
def test_ollama(stream):
    import ollama

    answer = ollama.chat("llama3.2", HELLO, stream=stream)
    return "".join(part.message.content for part in (answer if stream else [answer]))


@tried("huggingface_hub", "chat", "huggingface_hub")
def test_hub_chat(stream):
    from huggingface_hub import InferenceClient

    return chat_text(InferenceClient().chat_completion(HELLO, model=TINY, stream=stream), stream)


@tried("huggingface_hub", "embeddings", "huggingface_hub")
def test_hub_embeddings():
    from huggingface_hub import InferenceClient

    return InferenceClient().feature_extraction("Hello", model=TINY).tolist()


@tried("tokenizers", "a tokenizer from the Hub", "tokenizers")
def test_tokenizers():
    from tokenizers import Tokenizer

    return Tokenizer.from_pretrained(TINY).encode("Hello né you").ids


@tried("transformers", "a tokenizer from the Hub", "transformers")
def test_transformers():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(TINY).encode("Hello né you")
