import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsproxy.cassettes.cassette import Answer, BrokenCassette, Cassette, Spend, dumps, loads
from lsproxy.cassettes.key import Rules, key_of
from lsproxy.providers import bodies
from lsproxy.providers.http import Body, Request, Response
from tests.cassettes.generated import objects, seeded, texts, values
from tests.cassettes.test_golden import GOLDEN

TYPES = ["text/event-stream", "application/x-ndjson", "application/json", "audio/mpeg"]
wire = st.binary(max_size=20) | st.lists(
    st.sampled_from([b"data: ", b"{}", b"\n", b"\r\n", "é\u2028".encode(), b"\0"])
).map(b"".join)
json_bodies = objects.map(lambda value: Body("json", value))
requests = st.builds(
    Request,
    st.sampled_from(["GET", "POST"]),
    texts,
    texts,
    st.just("") | st.just("a=%ff&b"),
    st.just({}) | st.just({"openai-beta": "a=1"}),
    json_bodies | wire.map(lambda data: bodies.read_request(data, {})),
    st.sampled_from(["http", "https"]),
)


@st.composite
def responses(draw):
    headers = {"content-type": draw(st.sampled_from(TYPES))}
    body = draw(json_bodies | wire.map(lambda data: bodies.read_response(data, headers)))
    return Response(draw(st.integers(200, 599)), headers, body)


counts = st.none() | st.integers(0)
usages = st.tuples(texts, counts, counts, st.none() | st.floats(0, 9)).map(
    lambda fields: dict(zip(Spend.__annotations__, fields, strict=True))
)
answers = st.builds(
    Answer,
    responses(),
    st.just("2027-01-04T09:30:00Z"),
    st.lists(st.integers(0, 9999), max_size=3).map(tuple),
    st.none() | usages,
    texts,
    st.booleans(),
    st.none() | requests,
)
rules = st.just(Rules()) | st.just(Rules((r"\d+",), ("user",), ("tools",), ("é",)))
cassettes = st.builds(
    Cassette, texts, texts, requests, st.lists(answers, min_size=1, max_size=2).map(tuple), rules
)


@seeded
@given(cassettes)
def test_a_cassette_reads_back_as_it_was_written_however_git_or_an_editor_saves_it(cassette):
    data = dumps(cassette)
    indented = json.dumps(json.loads(data), indent=4).encode()
    for saved in (data, b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"), indented):
        found = loads(saved, "a.json")
        assert repr(found) == repr(cassette)
        assert key_of(found.request, found.rules) == key_of(cassette.request, cassette.rules)
        assert dumps(found) == data


def test_a_cassette_cut_anywhere_is_refused():
    data = (GOLDEN / "events.json").read_bytes().rstrip()
    for end in range(len(data)):
        with pytest.raises(BrokenCassette, match=r"a\.json is broken: it is (cut short|empty)"):
            loads(data[:end], "a.json")


@pytest.mark.parametrize(
    "old, new, cause",
    [
        (b'"lsproxy": 1', b'"lsproxy": 2', "format 2, newer"),
        (b'  "key"', b'<<<<<<< HEAD\n  "key"', "merge conflict markers at line 4"),
        (b'"status": 200', b'"status": "200"', "status has the wrong type"),
        (b'"lsproxy"', b'"other"', "it is not a cassette"),
        (b'"method"', b'"verb"', "no 'method' field"),
        (b'"text/event-stream"', b'"a\\r\\nb: c"', "not a valid lower-case HTTP header"),
    ],
)
def test_a_broken_cassette_says_why(old, new, cause):
    with pytest.raises(BrokenCassette, match=cause):
        loads((GOLDEN / "events.json").read_bytes().replace(old, new), "a.json")


def places(value):
    for name in value if isinstance(value, dict) else range(len(value)):
        yield value, name
        if isinstance(value[name], dict | list):
            yield from places(value[name])


@seeded
@given(values, st.integers())
def test_with_any_value_anywhere_a_cassette_is_refused_or_can_be_keyed_and_sent(value, seed):
    rng = random.Random(seed)
    for path in sorted(GOLDEN.glob("*.json")) * 3:
        data = json.loads(path.read_bytes())
        parent, name = rng.choice(list(places(data)))
        parent[name] = rng.choice([value, "(", "\ud800"])
        try:
            cassette = loads(json.dumps(data).encode(), "a.json")
        except BrokenCassette as error:
            assert str(error).startswith("a.json is ")
            continue
        assert len(key_of(cassette.request, cassette.rules)) == 20
        assert all(type(piece) is bytes for each in cassette.answers for piece in each.pieces())
        assert loads(dumps(cassette), "a.json") == cassette
