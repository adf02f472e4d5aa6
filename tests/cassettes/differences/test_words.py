import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsproxy.cassettes.differences.words import edits


def shown(old, new):
    return [(old[e.start : e.end], new[e.new_start : e.new_end]) for e in edits(old, new)]


def applied(old, new):
    pieces, at = [], 0
    for edit in edits(old, new):
        assert at <= edit.start <= edit.end and edit.new_start <= edit.new_end
        pieces += [old[at : edit.start], new[edit.new_start : edit.new_end]]
        at = edit.end
    return "".join(pieces) + old[at:]


@pytest.mark.parametrize(
    "old, new, expected",
    [
        ("Today is Monday.", "Today is Tuesday.", [("Monday", "Tuesday")]),
        ("on 2027-01-04, go", "on 2027-01-05, go", [("2027-01-04", "2027-01-05")]),
        ("one cat and two dogs", "one rat and two hogs", [("cat", "rat"), ("dogs", "hogs")]),
        ("Be kind", "Be very kind", [("", "very ")]),
        ("Be very kind", "Be kind", [("very ", "")]),
        ("a cat sat", "a cats sat", [("cat", "cats")]),
        ("see the tree", "see the tall tree", [("", "tall ")]),
        ("Grade it", "Grade it.", [("", ".")]),
        ("今天是星期一请回答", "今天是星期二请回答", [("一", "二")]),
        ("same", "same", []),
    ],
)
def test_only_the_words_that_changed_are_given(old, new, expected):
    assert shown(old, new) == expected


@settings(max_examples=300, deadline=None, database=None)
@given(st.text("ab1 .-\n字", max_size=30), st.text("ab1 .-\n字", max_size=30))
def test_the_edits_turn_one_text_into_the_other(old, new):
    assert applied(old, new) == new


def test_far_apart_edits_in_one_long_line_are_each_found():
    words = [f"w{n}" for n in random.Random(1).choices(range(5000), k=200_000)]
    other = ["first", *words[1:90_000], "inserted", "here", *words[90_000:-1], "last"]
    found = shown(" ".join(words), " ".join(other))
    expected = [(words[0], "first"), ("", "inserted here"), (words[-1], "last")]
    assert [(old, new.strip()) for old, new in found] == expected


@pytest.mark.parametrize("share", [0.01, 1])
def test_countless_edits_are_lumped_together_and_none_is_lost(share):
    rng = random.Random(2)
    words = [f"w{rng.random():.5}" for _ in range(50_000)]
    old = " ".join(words)
    new = " ".join(f"x{rng.random():.5}" if rng.random() < share else word for word in words)
    assert len(edits(old, new)) <= 200 and applied(old, new) == new
