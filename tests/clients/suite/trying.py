"""This folder is a user's suite. Each function is one kind of call, and returns its answer."""

import asyncio
import importlib.util
import inspect

import pytest
from calls import saw

MODEL = "gpt-4o-mini"
HELLO = [{"role": "user", "content": "Hello"}]
_ONE_LOOP = asyncio.Runner()  # some SDKs keep a client from one test to the next


def tried(client, call, *modules):
    """Makes a test of a function. One that takes `stream` is run both ways."""

    def decorate(function):
        ways = [{"stream": False}, {"stream": True}]
        ways = ways if inspect.signature(function).parameters else [{}]

        @pytest.mark.parametrize("way", ways, ids=lambda way: f"stream={way.get('stream')}")
        def test(way):
            name = f"{client}|{call}|{'streamed' if way.get('stream') else 'whole'}"
            saw(name, "not installed")
            for module in modules:
                _require(module)
            saw(name, "failed")
            HELLO[0]["content"] = name  # so that no call is borrowed from another client
            answer = function(**way)
            answer = _ONE_LOOP.run(answer) if inspect.iscoroutine(answer) else answer
            assert answer
            saw(name, {"answer": answer})

        return test

    return decorate


def chat_text(answer, stream):
    """Of anything shaped like OpenAI's chat."""
    if stream:
        return "".join(chunk.choices[0].delta.content or "" for chunk in answer if chunk.choices)
    return answer.choices[0].message.content


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Rain in {city}"


def _require(module):
    """Unlike `importorskip`, it lets a broken import fail."""
    parent = module.rpartition(".")[0]
    if parent:
        _require(parent)
    if not importlib.util.find_spec(module):
        pytest.skip(f"{module} is not installed")
