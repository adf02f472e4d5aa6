import json
import random

import pytest

from lsproxy.providers import events

PIECES = [
    "data: ",
    "data:",
    "event: x",
    ": ping",
    "\n",
    "\n",
    "\r",
    "\r\n",
    "{}",
    "é",
    "\u2028",
    " ",
]
VALUES = [{"a": "data: b\n\n"}, {"text": "\u2028\x85\x0b"}, [1, {"b": None}], {}]


@pytest.mark.parametrize("sse", [True, False])
def test_splitting_keeps_every_character(sse):
    rng = random.Random(1)
    for _ in range(2000):
        text = "".join(rng.choices(PIECES, k=rng.randrange(12)))
        split = events.split(text, sse=sse)
        assert "".join(split) == text
        assert all(split)


def spelled(value, rng, end):
    text = json.dumps(value, indent=rng.choice([None, 1]), ensure_ascii=False)
    field = rng.choice(["data: ", "data:"])
    before, after = (rng.choice([[], ["event: delta"], [": ping"], ["id: 7"]]) for _ in "ab")
    return end.join([*before, *(field + line for line in text.split("\n")), *after]) + end * 2


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_every_spelling_of_an_event_gives_its_data_and_can_carry_another(end):
    rng = random.Random(2)
    for _ in range(300):
        values = rng.choices(VALUES, k=3)
        written = [spelled(value, rng, end) for value in values]
        assert events.split("".join(written), sse=True) == written
        assert [events.data(event) for event in written] == values
        changed = [events.with_text(event, '{\n"new": 1}') for event in written]
        assert events.split("".join(changed), sse=True) == changed
        assert [events.data(event) for event in changed] == [{"new": 1}] * 3


@pytest.mark.parametrize("event", ['data: {"a": 1}', 'data: {"a": 1}\n', 'data: {"a": 1}\r\n'])
def test_a_last_event_with_no_blank_line_is_read(event):
    assert events.text(event) == '{"a": 1}'
    assert events.text(events.with_text(event, "b\nc")) == "b\nc"


def test_a_byte_order_mark_does_not_hide_the_first_event():
    assert events.data('\ufeffdata: {"a": 1}\n\n') == {"a": 1}
