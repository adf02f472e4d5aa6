import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsproxy.cassettes.key import Rules, key_of
from lsproxy.providers import bodies
from lsproxy.providers.http import Body
from tests.cassettes.generated import objects, post, seeded, texts, values


def respelled(value, rng):
    """The same data, with keys in another order and whole numbers as floats."""
    if isinstance(value, dict):
        return {name: respelled(value[name], rng) for name in rng.sample(list(value), len(value))}
    if isinstance(value, list):
        return [respelled(item, rng) for item in value]
    return float(value) if type(value) is int and abs(value) < 2**53 else value


def edits(value):
    """Every value that differs from this one in one place."""
    yield [value]
    if isinstance(value, dict):
        yield value | {"new": None}
        for name, item in value.items():
            yield from (value | {name: edited} for edited in edits(item))
    elif isinstance(value, list):
        yield [*value, None]
        for at, item in enumerate(value):
            yield from ([*value[:at], edited, *value[at + 1 :]] for edited in edits(item))
    elif isinstance(value, str):
        yield value + " "
    else:
        yield json.dumps(value)
        yield int(value) if type(value) is bool else bool(value)


@seeded
@given(objects, st.randoms(use_true_random=True), st.sampled_from([None, 2]))
def test_how_json_is_spelled_does_not_count(body, rng, indent):
    data = json.dumps(respelled(body, rng), indent=indent).encode()
    assert key_of(replace(post({}), body=bodies.read_request(data, {}))) == key_of(post(body))


@seeded
@given(objects)
def test_any_edit_to_a_body_changes_its_key(body):
    assert key_of(post(body)) not in {key_of(post(edited)) for edited in edits(body)}


@seeded
@given(objects)
def test_rules_that_match_nothing_change_no_key_and_no_request(body):
    request = post(body | {"schema": {"properties": {"z": {}, "a": {}}}})
    before = repr(request)
    assert key_of(request, Rules(("zzz",), ("zzz",), ("zzz",))) == key_of(request)
    assert repr(request) == before


@seeded
@given(texts, st.dates(), st.dates(), values, values, st.permutations([1, "a", {"b": 2}, [3]]))
def test_each_rule_hides_its_own_difference_and_no_other(text, day, other_day, one, other, tools):
    rules = Rules((r"\d{4}-\d\d-\d\d",), ("metadata.*",), ("tools",))
    first = {"input": f"{text} {day}", "metadata": {"run": one}, "tools": [1, "a", {"b": 2}, [3]]}
    second = {"input": f"{text} {other_day}", "metadata": {"run": other}, "tools": tools}
    key = key_of(post(first), rules)
    assert key_of(post(second), rules) == key
    assert key_of(post(second | {"input": f"{text}! {day}"}), rules) != key
    assert key_of(post(second | {"tools": [*tools, 1]}), rules) != key


def openai_loop(ids, answered):
    calls = [{"id": name, "function": {"name": f"f{at}"}} for at, name in enumerate(ids)]
    result = {"role": "tool", "tool_call_id": ids[answered]}
    return {"messages": [{"role": "assistant", "tool_calls": calls}, result]}


def anthropic_loop(ids, answered):
    calls = [{"id": name, "name": f"f{at}", "input": {}} for at, name in enumerate(ids)]
    return {"messages": [{"content": calls}, {"content": [{"tool_use_id": ids[answered]}]}]}


def responses_loop(ids, answered):
    calls = [{"call_id": name, "name": f"f{at}", "arguments": ""} for at, name in enumerate(ids)]
    return {"input": [*calls, {"call_id": ids[answered], "output": ""}]}


@pytest.mark.parametrize("loop", [openai_loop, anthropic_loop, responses_loop])
def test_made_up_ids_do_not_count_but_which_call_a_result_answers_does(loop):
    assert key_of(post(loop(["a", "b"], 0))) == key_of(post(loop(["y", "x"], 0)))
    assert key_of(post(loop(["a", "b"], 0))) != key_of(post(loop(["a", "b"], 1)))


@pytest.mark.parametrize(
    "body",
    [
        '{"previous_response_id": "ID"}',
        '{"input": [{"type": "item_reference", "id": "ID"}]}',
        '{"input": [{"call_id": "ID", "output": ""}]}',
        '{"messages": [{"id": "ID"}]}',
        '{"messages": [{"role": "assistant", "audio": {"id": "ID"}}]}',
        '{"messages": [{"content": [{"name": "f", "input": {"id": "ID"}}]}]}',
    ],
)
def test_an_id_that_the_body_only_refers_to_counts(body):
    assert len({key_of(post(json.loads(body.replace("ID", name)))) for name in "ab"}) == 2


def upload(*parts):
    return replace(post({}), body=Body("parts", list(parts)))


FILE, PURPOSE = {"name": "file", "filename": "a", "text": "x"}, {"name": "purpose", "text": "y"}
SAME = [
    (post({}, query="a=1&b=%20"), post({}, query="b=+&a=1")),
    (post({}, "/model/a:0"), post({}, "/model/a%3A0")),
    (post({}, headers={"anthropic-beta": "a,b"}), post({}, headers={"anthropic-beta": "b, a"})),
    (post({}), post({}, headers={"user-agent": "x", "x-stainless-retry-count": "1"})),
    (post({}), post({"prompt_cache_key": "x", "clientRequestToken": "y"})),
    (post({}), replace(post({}), scheme="http")),
    (upload(FILE, PURPOSE), upload(PURPOSE, FILE | {"type": "text/csv"})),
]
DIFFERENT = [
    (post({}), replace(post({}), method="PUT")),
    (post({}), replace(post({}), host="api.x.ai")),
    (post({}, query="a=1&a=2"), post({}, query="a=2&a=1")),
    (post({}, query="a="), post({})),
    (post({}, "/a/b"), post({}, "/a%2Fb")),
    (post({}), post({}, headers={"anthropic-version": "2023-06-01"})),
    (post({"properties": {"a": {}, "b": {}}}), post({"properties": {"b": {}, "a": {}}})),
    (post({"seed": 2**60}), post({"seed": 2**60 + 1})),
    (upload(FILE), upload(FILE | {"filename": "b"})),
    (upload(FILE, FILE | {"text": "z"}), upload(FILE | {"text": "z"}, FILE)),
]


@pytest.mark.parametrize("one, other", SAME)
def test_what_cannot_change_an_answer_is_left_out(one, other):
    assert key_of(one) == key_of(other)


@pytest.mark.parametrize("one, other", DIFFERENT)
def test_what_can_change_an_answer_counts(one, other):
    assert key_of(one) != key_of(other)


def test_no_rule_puts_messages_in_order():
    rules = Rules(unordered=("mess*",))
    assert key_of(post({"messages": [1, 2]}), rules) != key_of(post({"messages": [2, 1]}), rules)
