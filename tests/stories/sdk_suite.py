"""An ordinary suite on the real SDKs, which the stories copy into a user's project."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest
from calls import saw

GPT = {"model": "gpt-4o-mini", "temperature": 0.5}
CLAUDE = {"model": "claude-haiku-4-5", "max_tokens": 64}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}

gpt = openai.OpenAI()
claude = anthropic.Anthropic()


def user(prompt):
    return [{"role": "user", "content": f"Please: {prompt}"}]


def ask(prompt):
    return gpt.chat.completions.create(messages=user(prompt), **GPT).choices[0].message.content


@pytest.fixture(scope="session")
def persona():
    return ask("invent a persona")


def test_openai():
    saw("openai", gpt.chat.completions.create(messages=user("greet"), **GPT).model_dump())


def test_anthropic():
    saw("anthropic", claude.messages.create(messages=user("greet"), **CLAUDE).model_dump())


def test_async():
    async def main():
        async with anthropic.AsyncAnthropic() as one, openai.AsyncOpenAI() as other:
            message = await one.messages.create(messages=user("wait"), **CLAUDE)
            chunks = await other.chat.completions.create(messages=user("wait"), stream=True, **GPT)
            return [message.model_dump(), *[chunk.model_dump() async for chunk in chunks]]

    saw("async", asyncio.run(main()))


def test_streams():
    usage = {"stream_options": {"include_usage": True}}
    streams = [
        gpt.chat.completions.create(messages=user("sing ☃"), stream=True, **usage, **GPT),
        gpt.responses.create(input=user("sing ☃"), stream=True, **GPT),
        claude.messages.create(messages=user("sing ☃"), stream=True, **CLAUDE),
    ]
    saw("streams", [[event.model_dump() for event in events] for events in streams])


def test_stream_dropped_early():
    with gpt.chat.completions.create(messages=user("ramble"), stream=True, **GPT) as chunks:
        saw("stream_dropped_early", [next(chunks).model_dump() for _ in range(3)])


def test_openai_tool_loop():
    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    messages = user("forecast")
    first = gpt.chat.completions.create(messages=messages, tools=tools, **GPT).choices[0].message
    call = first.tool_calls[0]
    result = {"role": "tool", "tool_call_id": call.id, "content": call.function.arguments}
    last = gpt.chat.completions.create(messages=[*messages, first, result], tools=tools, **GPT)
    saw("openai_tool_loop", [first.model_dump(), last.model_dump()])


def test_anthropic_tool_loop():
    tools = [{"name": "weather", "input_schema": SCHEMA}]
    messages = user("forecast")
    with claude.messages.stream(messages=messages, tools=tools, **CLAUDE) as events:
        use = events.get_final_message().content[0]
    result = {"type": "tool_result", "tool_use_id": use.id, "content": use.input["city"]}
    messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    last = claude.messages.create(messages=messages, tools=tools, **CLAUDE)
    saw("anthropic_tool_loop", [use.model_dump(), last.model_dump()])


def test_upload():
    content = user("read\r\nthis\n")[0]["content"].encode() + bytes(range(256))
    file = gpt.files.create(file=("notes.bin", content), purpose="user_data")
    assert file.bytes == len(content)
    saw("upload", file.model_dump())


def test_samples():
    assert len(set(saw("samples", [ask("roll a die") for _ in range(3)]))) == 3


def test_gather():
    async def main():
        async with openai.AsyncOpenAI() as client:
            calls = [client.chat.completions.create(messages=user(n), **GPT) for n in range(20)]
            return [answer.choices[0].message.content for answer in await asyncio.gather(*calls)]

    answers = saw("gather", asyncio.run(main()))
    assert [answer.split()[-1] for answer in answers] == [str(n) for n in range(20)]


def test_threads():
    with ThreadPoolExecutor(16) as pool:
        answers = saw("threads", list(pool.map(ask, range(100, 116))))
    assert [answer.split()[-1] for answer in answers] == [str(n) for n in range(100, 116)]


def test_subprocess():
    call = f"create(messages={user('work apart')}, **{GPT})"
    code = f"import openai; print(openai.OpenAI().chat.completions.{call}.to_json())"
    saw("subprocess", subprocess.check_output([sys.executable, "-c", code], text=True))


def test_session_fixture(persona):
    saw("session_fixture", [persona, ask(f"speak as {persona}")])


def test_session_fixture_again(persona):
    saw("session_fixture_again", [persona, ask(f"sign as {persona}")])
