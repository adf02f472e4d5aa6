import base64
import json
from dataclasses import replace
from itertools import pairwise
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsproxy.cassettes.key import key_of
from lsproxy.cassettes.redaction import REDACTED, Redactor
from lsproxy.providers import events
from lsproxy.providers.http import Body, Response
from lsproxy.services import PLACEHOLDER
from tests.cassettes.generated import objects, post, seeded, texts
from tests.standins.server import event

# Each has "Q7", which no other generated text has, so that any spelling of it shows.
secrets = st.text("cdXY019/+=-_.", min_size=6, max_size=30).map(lambda rest: f"Q7{rest}Q7")
CARRIERS = {
    "bearer": lambda key: post({}, headers={"authorization": f"Bearer {key}"}),
    "basic": lambda key: post(
        {}, headers={"authorization": "Basic " + base64.b64encode(f"u:{key}".encode()).decode()}
    ),
    "header": lambda key: post({}, headers={"x-goog-api-key": key}),
    "cookie": lambda key: post({}, headers={"cookie": f"lang=en; session={key}"}),
    "query": lambda key: post({}, query=f"alt=sse&key={quote(key, '')}"),
    "field": lambda key: post({"data_sources": [{"api_key": key}]}),
    "tool header": lambda key: post({"tools": [{"headers": {"X-Auth": key}}]}),
}
carriers = st.sampled_from(list(CARRIERS)).map(CARRIERS.get)


def knowing(secret):
    return Redactor(environ={"ACME_API_KEY": secret})


@seeded
@given(secrets, carriers, texts)
def test_a_credential_is_gone_from_its_request_and_from_every_kind_of_answer(secret, carry, text):
    redactor = Redactor()
    assert "Q7" not in repr(redactor.request(carry(secret)))
    said = f"{text}{secret}{text}"
    for body in [
        Body("json", {said: [said], "nested": json.dumps({"a": said})}),
        Body("text", f"{said} {quote(secret, '')}"),
        Body("events", [f"data: {json.dumps({'a': said})}\n\n", f": {secret}\n\n"]),
        Body("frames", [{"headers": {"a": secret}, "chunk": {"a": said}}]),
    ]:
        kept = redactor.response(Response(200, {"location": f"/{secret}", "x-echo": secret}, body))
        assert "Q7" not in repr(kept) and REDACTED in repr(kept.body)
    binary = Body("base64", base64.b64encode(b"\xff" + secret.encode()).decode())
    kept = redactor.response(Response(200, {}, binary))
    assert base64.b64decode(kept.body.value) == b"\xff" + REDACTED.encode()


@seeded
@given(secrets, st.sampled_from(["/", "+"]), st.booleans())
def test_a_secret_is_found_however_a_url_or_json_escapes_it(secret, safe, lower):
    escaped = quote(secret, safe)
    if lower:
        escaped = escaped.replace("%2F", "%2f").replace("%2B", "%2b").replace("%3D", "%3d")
    for spelled in (quote(secret), secret.replace("/", "\\/"), escaped):
        assert knowing(secret).text(f"<{spelled}>") == f"<{REDACTED}>"


@seeded
@given(secrets, texts, st.lists(st.integers(0, 60)), st.sampled_from(["\n", "\r\n"]))
def test_a_secret_cut_anywhere_across_events_is_replaced_and_the_rest_stays(secret, text, at, end):
    said = f"{text}{secret}{text}{secret}"
    pieces = [said[start:stop] for start, stop in pairwise([0, *sorted(at), None])]
    stream = [
        event({"choices": [{"index": index, "delta": {"content": content}}]}).replace("\n", end)
        for piece in pieces
        for index, content in enumerate([piece, "other"])
    ]
    kept = knowing(secret).response(Response(200, {}, Body("events", stream))).body
    contents = [data["choices"][0]["delta"]["content"] for data in events.payloads(kept)]
    assert "".join(contents[::2]) == said.replace(secret, REDACTED)
    assert kept.value[1::2] == stream[1::2]


@seeded
@given(secrets, carriers.filter(lambda carry: carry is not CARRIERS["cookie"]), objects)
def test_a_real_key_and_a_placeholder_give_one_key(secret, carry, body):
    def key(credential):
        request = carry(credential)
        quoting = request.body.value | body | {"input": f"My key is {credential}."}
        return key_of(Redactor().request(replace(request, body=Body("json", quoting))))

    assert key(secret) == key(PLACEHOLDER)


@seeded
@given(secrets, objects)
def test_what_holds_no_secret_is_unchanged_and_redacting_twice_changes_nothing(secret, body):
    redactor = knowing(secret)
    assert repr(redactor.request(post(body))) == repr(post(body))
    request = post(body | {"api_key": secret, "input": secret})
    before = repr(request)
    once = redactor.request(request)
    assert redactor.request(once) == once and repr(request) == before


@seeded
@given(secrets, st.lists(st.text("AB19 _", max_size=12), min_size=2, max_size=4))
def test_a_pattern_that_matches_the_marker_does_not_grow_it(secret, around):
    redactor = Redactor(["[A-Z0-9]{8}"], {"A_KEY": secret})
    once = redactor.text(secret.join(around))
    assert redactor.text(once) == once and "Q7" not in once


def test_a_signed_url_loses_its_signature_even_after_a_marker():
    url = f"https://files.example/a?X-Amz-Credential={REDACTED}&X-Amz-Signature="
    assert Redactor(["zzz"]).text(f"{url}0123abcd") == url + REDACTED


def test_text_that_was_clean_is_searched_again_once_a_secret_is_learned():
    redactor = Redactor()
    assert redactor.text("a Q7-token-99 b") == "a Q7-token-99 b"
    redactor.learn("Q7-token-99")
    assert redactor.text("a Q7-token-99 b") == f"a {REDACTED} b"


def test_secrets_that_overlap_leave_nothing_of_either():
    redactor = Redactor(environ={"A_KEY": "first-99-shared", "B_KEY": "shared-99-second"})
    assert redactor.text("first-99-shared-99-second") == REDACTED


@pytest.mark.parametrize("dummy", ["test", "ollama", "EMPTY", "sk-test-123", "not-needed"])
def test_a_dummy_key_does_not_mangle_a_prompt(dummy):
    request = post({"input": f"a {dummy} b"}, headers={"authorization": f"Bearer {dummy}"})
    assert knowing(dummy).request(request) == post({"input": f"a {dummy} b"})


def test_a_field_that_the_user_or_the_model_wrote_stays_unless_redact_names_it():
    body = {"messages": [{"content": {"password": "hunter2"}}], "max_tokens": 5, "token": "a"}
    assert Redactor().request(post(body)) == post(body)
    assert "hunter2" not in repr(Redactor(["field:password"]).request(post(body)))


def test_redact_takes_patterns_variables_and_headers():
    redactor = Redactor([r"ACME-\d+", "env:tenant", "header:X-Team"], {"TENANT": "tenant-4711"})
    request = post({"input": "ACME-1 tenant-4711 team-4712"}, headers={"x-team": "team-4712"})
    assert redactor.request(request) == post({"input": " ".join([REDACTED] * 3)})
