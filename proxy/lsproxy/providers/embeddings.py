"""Embeddings calls, which differ only in where the texts and the token count are."""

from typing import Any

from lsproxy.providers import gemini
from lsproxy.providers.conversation import Usage
from lsproxy.providers.drafts import Reading
from lsproxy.providers.fields import at, count, items, string, without

INPUTS = ("input", "inputs", "texts", "prompt", "inputText")
_GOOGLE_INPUTS = ("content", "requests", "instances")
_COUNTS = (
    ("usage", "prompt_tokens"),
    ("usage", "total_tokens"),
    ("usageMetadata", "promptTokenCount"),
    ("meta", "billed_units", "input_tokens"),
    ("inputTextTokenCount",),
    ("prompt_eval_count",),
)


def read(asked: dict[str, Any], answers: list[Any]) -> Reading:
    answer = at(answers, 0)
    reading = Reading(
        model=string(answer, "model"),
        response_id=string(answer, "id"),
        parameters=without(asked, "model", "images", "inputImage", *INPUTS, *_GOOGLE_INPUTS),
        ended=True,
    )
    for name in INPUTS:
        reading.say_each(asked.get(name))
    for entry in [asked, *items(asked, "requests"), *items(asked, "instances")]:
        reading.say("user", gemini.text(at(entry, "content")))
    tokens = next(filter(None, (count(answer, *path) for path in _COUNTS)), 0) or sum(
        count(one, "embeddings", "statistics", "token_count")
        for one in items(answer, "predictions")
    )
    reading.usage = Usage(tokens) if tokens else None
    return reading
