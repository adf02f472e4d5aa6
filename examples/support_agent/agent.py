"""A support agent for an outdoor shop. It knows nothing of lsproxy."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

import help_centre
import orders
from langsmith import traceable
from openai import OpenAI

OPTIONS = {"model": "smollm2-360m-instruct", "temperature": 0, "max_tokens": 100}
INSTRUCTIONS = "You are the support agent of an outdoor shop. Answer in one short sentence."
MAX_TURNS = 4

client = OpenAI()


@dataclass
class Answer:
    text: str
    articles: list[str]
    looked_up: list[str]


@traceable
def answer(question: str, temperature: float = 0) -> Answer:
    """Answer from the help articles or, when the question names an order, from the order book."""
    about_order = re.search(r"\b\d{4}\b", question)
    articles = [] if about_order else help_centre.search(question)
    messages = _opening(question, articles)
    options = OPTIONS | {"temperature": temperature}
    looked_up = []
    for _ in range(MAX_TURNS):
        # A model this small guesses unless it is made to look the order up.
        choice = "auto" if looked_up else "required"
        tools = {"tools": [orders.TOOL], "tool_choice": choice} if about_order else {}
        reply = client.chat.completions.create(messages=messages, **tools, **options)
        message = reply.choices[0].message
        if not message.tool_calls:
            return Answer(message.content, articles, looked_up)
        messages.append(message)
        for call in message.tool_calls:
            looked_up.append(json.loads(call.function.arguments)["order_id"])
            status = orders.look_up_order(looked_up[-1])
            messages.append({"role": "tool", "tool_call_id": call.id, "content": status})
    return Answer("I will pass your question to a colleague.", articles, looked_up)


def stream_answer(question: str) -> Iterator[str]:
    """Answer from the help articles, a few letters at a time."""
    messages = _opening(question, help_centre.search(question))
    with client.chat.completions.create(
        messages=messages, stream=True, stream_options={"include_usage": True}, **OPTIONS
    ) as chunks:
        for chunk in chunks:
            if chunk.choices and chunk.choices[0].delta.content:
                yield chunk.choices[0].delta.content


def _opening(question: str, articles: list[str]) -> list:
    return [
        {"role": "system", "content": INSTRUCTIONS},
        {"role": "user", "content": "\n".join([*articles, f"Question: {question}"])},
    ]
