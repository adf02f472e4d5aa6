import os

import openai
from trying import HELLO, MODEL, chat_text, tried

SOUND = ("hello.mp3", b"\xff\xfb\x00\r\n\x90")


def chat(client, stream):
    answer = client.chat.completions.create(model=MODEL, messages=HELLO, stream=stream)
    return chat_text(answer, stream)


@tried("openai", "chat")
def test_chat(stream):
    return chat(openai.OpenAI(), stream)


@tried("openai", "responses")
def test_responses(stream):
    if not stream:
        return openai.OpenAI().responses.create(model=MODEL, input="Hello").output_text
    with openai.OpenAI().responses.stream(model=MODEL, input="Hello") as events:
        return events.get_final_response().output_text


@tried("openai", "embeddings")
def test_embeddings():
    answer = openai.OpenAI().embeddings.create(model="text-embedding-3-small", input="Hello")
    return answer.data[0].embedding


@tried("openai", "speech (binary)")
def test_speech(stream):
    speech, asked = openai.OpenAI().audio.speech, {"model": "tts-1", "voice": "ash", "input": "Hi"}
    if not stream:
        return speech.create(**asked).content.hex()
    with speech.with_streaming_response.create(**asked) as answer:
        return b"".join(answer.iter_bytes()).hex()


@tried("openai", "transcription")
def test_transcription(stream):
    create = openai.OpenAI().audio.transcriptions.create
    if not stream:
        return create(model="whisper-1", file=SOUND).text
    events = create(model="gpt-4o-transcribe", file=SOUND, stream=True)
    return "".join(getattr(event, "delta", "") for event in events)


@tried("openai", "images")
def test_images():
    images, asked = openai.OpenAI().images, {"model": "gpt-image-1", "prompt": "A cat"}
    made = images.generate(**asked), images.edit(image=("cat.png", b"\x89PNG\r\n"), **asked)
    return [answer.data[0].b64_json for answer in made]


@tried("openai", "files")
def test_files():
    files = openai.OpenAI().files
    return files.content(files.create(file=SOUND, purpose="user_data").id).text


@tried("openai", "batches")
def test_batches():
    client = openai.OpenAI()
    file = client.files.create(file=("in.jsonl", b'{"custom_id": "1"}\n'), purpose="batch")
    batch = client.batches.create(
        input_file_id=file.id, endpoint="/v1/responses", completion_window="24h"
    )
    states = [client.batches.retrieve(batch.id).status for _ in range(2)]
    assert states == ["in_progress", "completed"]
    return client.files.content(batch.output_file_id).text


@tried("openai", "base URL")
def test_base_url(stream):
    direct = openai.DefaultHttpxClient(trust_env=False)
    door = os.environ["LSPROXY_URL"] + "/api.openai.com/v1"
    return chat(openai.OpenAI(base_url=door, http_client=direct), stream)


@tried("openai", "aiohttp transport", "aiohttp")
async def test_aiohttp(stream):
    async with openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient()) as client:
        answer = await client.chat.completions.create(model=MODEL, messages=HELLO, stream=stream)
        return chat_text([chunk async for chunk in answer] if stream else answer, stream)


@tried("openai", "Azure with a key")
def test_azure(stream):
    return chat(openai.AzureOpenAI(), stream)


@tried("openai", "Azure with Entra", "azure.identity")
def test_entra(stream):
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    audience = "https://cognitiveservices.azure.com/.default"
    tokens = get_bearer_token_provider(DefaultAzureCredential(), audience)
    return chat(openai.AzureOpenAI(azure_ad_token_provider=tokens), stream)
