"""The test suites that are timed. Every contender runs the same source."""

import random
from dataclasses import dataclass

_WORDS = """order refund parcel invoice account password delivery warranty receipt address charge
courier damaged exchange missing payment replace return subscription tracking voucher"""

_HEAD = """
import openai, pytest
from contender import MARKS, traced

pytestmark = MARKS
shared = traced(openai.OpenAI())


def converse(client, question, streamed):
    messages = [{"role": "system", "content": "You answer questions about orders."}]
    for turn in range(3):
        messages.append({"role": "user", "content": f"{question} ({turn})"})
        answer = client.chat.completions.create(
            model="gpt-4o-mini", messages=messages, stream=streamed
        )
        if streamed:
            text = "".join(chunk.choices[0].delta.content or "" for chunk in answer)
        else:
            text = answer.choices[0].message.content
        assert text.startswith(messages[-1]["content"][-20:])
        messages.append({"role": "assistant", "content": text})
"""
_TEST = """

@pytest.mark.parametrize("question", [{question!r}], ids=["case"])
def test_{number}(question):
    converse({client}, question, {streamed})
"""
_AGENT = """

def test_agent():
    messages = []
    for page in {pages!r}:
        messages.append({{"role": "user", "content": page}})
        answer = shared.chat.completions.create(model="gpt-4o-mini", messages=messages)
        assert answer.choices[0].message.content.startswith(page[-20:])
        messages.append({{"role": "assistant", "content": answer.choices[0].message.content}})
"""
_PER_FILE = 200


def prose(seed: object, words: int) -> str:
    return " ".join(random.Random(str(seed)).choices(_WORDS.split(), k=words))


def reply(prompt: str) -> str:
    """About 400 characters, or 50 events. A test can tell it from any other prompt's."""
    return f"{prompt[-20:]} {prose(prompt, 46)}"


@dataclass(frozen=True)
class Suite:
    files: dict[str, str]
    tests: int


def conversations(tests: int, *, own_clients: bool) -> Suite:
    """Three turns a test. A fifth are streamed, and a quarter may build a client of their own."""
    files: dict[str, str] = {}
    for number in range(tests):
        name = f"test_part{number // _PER_FILE}.py"
        files[name] = files.get(name, _HEAD) + _TEST.format(
            number=number,
            question=f"{prose(number, 25)} #{number}",
            client="traced(openai.OpenAI())" if own_clients and number % 4 == 3 else "shared",
            streamed=number % 5 == 4,
        )
    return Suite(files, tests)


def agent() -> Suite:
    """One test of 100 calls, whose context grows to 100 kB."""
    pages = [f"{prose(number, 70)} #{number}" for number in range(100)]
    return Suite({"test_agent.py": _HEAD + _AGENT.format(pages=pages)}, 1)
