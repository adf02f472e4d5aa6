import os
import re
import tomllib
from dataclasses import replace

import pytest

from lsproxy.cassettes import explain, names
from lsproxy.cassettes.key import STRICT, Rules, key_of
from lsproxy.cassettes.lending import Holdings
from lsproxy.providers.http import Body, Request
from tests.cassettes.shelf import Shelf, chat, post

TEST = "test_app.py::test_a"
FOLDER = names.folder_of(TEST)


@pytest.fixture
def shelf(tmp_path):
    (tmp_path / "lsproxy.toml").write_text("")
    return Shelf(tmp_path)


def miss(shelf, request, rules=STRICT, played=()):
    unplayed = [key for key in shelf.store.keys(FOLDER) if key not in played]
    return explain.miss(Holdings(shelf.store), FOLDER, request, rules, unplayed)


def churn(shelf, request):
    return explain.churn(shelf.store, FOLDER, request, STRICT, shelf.store.keys(FOLDER))


def advised(text):
    table = tomllib.loads("\n".join(re.findall(r"(?m)^  \w+ = \[.*", text)))
    return Rules(**{name: tuple(entries) for name, entries in table.items()})


def tool(name="book", **schema):
    return chat(tools=[{"type": "function", "function": {"name": name, "parameters": schema}}])


def turns(*texts):
    roles = ("user", "assistant")
    return chat(messages=[{"role": roles[i % 2], "content": t} for i, t in enumerate(texts)])


def upload(**content):
    parts = [{"name": "file", "filename": "a.txt", **content}]
    return Request("POST", "api.openai.com", "/v1/files", body=Body("parts", parts))


def gemini(text):
    body = {"contents": [], "systemInstruction": {"parts": [{"text": text}]}}
    return post(body, "/v1beta/models/gemini:generateContent")


DIFFERENCES = [
    (chat(system="A\nB\nBe fair"), chat(system="A\nB\nBe harsh"), "prompt, line 3: fair → harsh"),
    (gemini("Be fair"), gemini("Be harsh"), "system prompt: fair → harsh"),
    (chat("Grade it"), chat("Grade  it"), 'message 1 (user): added " "'),
    (chat("a\nb"), chat("a\r\nb"), r"message 1 (user), line 1: added \r"),
    (chat(), chat(system="Be brief"), 'system prompt: added "Be brief"'),
    (turns("a", "b", "c"), turns("a", "b"), 'message 3 (user): removed "c"'),
    (turns("a", "b"), chat(messages=turns("a", "b").body.value["messages"][::-1]), "another order"),
    (chat(model="m-2024-08-06"), chat(model="m-2024-11-20"), "model: m-2024-08-06 → m-2024-11-20"),
    (chat(temperature=1), chat(temperature=0.5), "temperature: 1 → 0.5"),
    (chat(stop=[1, 2]), chat(stop=[True, 2]), "stop[0]: 1 → true"),
    (chat(seed=1700000000), chat(seed=1700000001), "seed: 1700000000 → 1700000001"),
    (chat(), chat(host="api.groq.com"), "host: api.openai.com → api.groq.com"),
    (post({}, "/v1/a"), post({}, "/v2/a"), "path: v1/a → v2/a"),
    (
        post({}, query="api-version=2024-10-21"),
        post({}, query="api-version=2025-01-01"),
        "query api-version: 2024-10-21 → 2025-01-01",
    ),
    (post({}), post({}, headers={"anthropic-beta": "x"}), 'header anthropic-beta: added "x"'),
    (
        tool(properties={"n": {"type": "number"}}),
        tool(properties={"n": {"type": "integer"}}),
        "tool book, parameters.properties.n.type: number → integer",
    ),
    (tool(required=["a", "b"]), tool(required=["b", "a", "c"]), "tool book, parameters.required"),
    (upload(text="one two"), upload(text="one three"), "upload file: two → three"),
    (
        upload(digest={"sha256": "a1" * 32, "size": 5}),
        upload(digest={"sha256": "b2" * 32, "size": 6}),
        "5 bytes (sha256 a1a1a1a1) → 6 bytes (sha256 b2b2b2b2)",
    ),
    (post({"input": ["a", "b"]}), post({"input": ["b", "a"]}), "another order: a, b → b, a"),
    (chat("Fly on Monday to Rome"), chat("Fly on Tuesday to Oslo"), "Rome → Oslo"),
    (chat("Add 12345678 to it"), chat("Add 12345679 to it"), "12345678 → 12345679"),
]


@pytest.mark.parametrize("old, new, expected", DIFFERENCES, ids=[d[2] for d in DIFFERENCES])
def test_a_real_change_is_named_and_no_setting_is_offered(shelf, old, new, expected):
    key = shelf.put(TEST, old)
    text = miss(shelf, new)
    assert expected in text and f"cassettes/{FOLDER}/{key}.json" in text
    assert "rekey" not in text and churn(shelf, new) == ""


def prompts(template, *values):
    return [chat(template.format(value)) for value in values]


def hosts(template, *values):
    return [chat(host=template.format(value)) for value in values]


UUIDS = [f"{n}f2b8c1e-9d4a-4e7b-8a6c-1b2d3e4f5a6{n}" for n in (1, 2, 3)]
# Recorded, asked today, and asked some day after the advice was taken.
VOLATILE = [
    ("a date", prompts("Today is {}.", "2027-01-04", "2027-01-05", "2028-11-30")),
    ("a date", prompts("Date: {}", "January 4, 2027", "January 5, 2027", "May 30, 2028")),
    ("a date", prompts("{} is the day", "4/1/2027", "5/1/2027", "30/11/2028")),
    ("a date", prompts("It's «{}»", "4 Jan 2027", "5 Jan 2027", "30 Nov 2028")),
    ("a date", prompts("Read report-{}.csv", "2027-01-04", "2027-01-05", "2028-11-30")),
    ("a date", prompts("今天是{}", "2027-01-04", "2027-01-05", "2028-11-30")),
    ("a weekday", prompts("Today is {}", "Monday", "Tuesday", "Sunday")),
    (
        "a time",
        prompts(
            "Now: {}",
            "2027-01-04T09:30:00.123456+00:00",
            "2027-01-04T09:31:07.654321+00:00",
            "2028-11-30T23:01:07.000001+01:00",
        ),
    ),
    (
        "a time",
        prompts(
            "It is {}",
            "Mon Jan  4 09:30:00 2027",
            "Mon Jan  4 09:31:00 2027",
            "Thu Nov 30 23:01:07 2028",
        ),
    ),
    ("a time", prompts("It is {} now", "9:30 AM", "9:31 AM", "11:05 PM")),
    ("a time", prompts("at {}", "1799055000.12", "1799055060.5", "1899055060.125")),
    ("a time", [chat(metadata={"at": n}) for n in (1799055000, 1799055060, 1899055060)]),
    ("a UUID", prompts("Order {} is late", *UUIDS)),
    ("a UUID", [chat(user=value) for value in UUIDS]),
    ("a UUID", [post({}, query=f"request_id={value}") for value in UUIDS]),
    ("a random id", prompts("Run run_{} failed", "9f86d081", "2c26b46b", "12345678")),
    ("a temporary path", prompts("Open /tmp/tmp{}/a.txt", "ab_12xyz", "q9w8e7r6", "zzzzzzzz")),
    (
        "a temporary path",
        prompts(
            "Open {}/test_a0/a.txt",
            "/tmp/pytest-of-ann/pytest-3",
            "/tmp/pytest-of-ann/pytest-4",
            "/private/var/folders/x1/k2_9/T/pytest-of-bo/pytest-12/popen-gw1",
        ),
    ),
    ("a port", prompts("Fetch http://127.0.0.1:{}/a", 40123, 51234, 8000)),
    ("a memory address", prompts("<Db object at 0x{}>", "7f3a2b10", "7f99ffe0", "1234")),
    ("a region", hosts("bedrock-runtime.{}.amazonaws.com", "us-west-2", "us-east-1", "eu-north-1")),
    (
        "a region",
        hosts("{}-aiplatform.googleapis.com", "us-central1", "europe-west4", "asia-east1"),
    ),
    ("an account", hosts("{}.openai.azure.com", "ann-dev", "bo", "ci-3")),
    ("an account", [post({}, f"/v1/projects/{p}/locations/global/m") for p in ("a", "b", "c-1")]),
    ("a list in another order", [tool(required=list(names)) for names in ("abc", "cab", "bca")]),
    (
        "a list in another order",
        [tool(properties={name: {} for name in names}) for names in ("abc", "cab", "bca")],
    ),
    (
        "a list in another order",
        [chat(tools=[{"name": name} for name in names]) for names in ("abc", "cab", "bca")],
    ),
]


@pytest.mark.parametrize("cause, requests", VOLATILE, ids=[cause for cause, _ in VOLATILE])
def test_a_volatile_value_comes_with_a_setting_that_cures_it_for_good(shelf, cause, requests):
    shelf.put(TEST, requests[0])
    text = miss(shelf, requests[1])
    assert f"looks like {cause}" in text and text.endswith("`lsproxy rekey`.")
    assert len({key_of(request, advised(text)) for request in requests}) == 1
    assert advised(churn(shelf, requests[1])) == advised(text)


def test_the_advised_setting_leaves_what_is_meant_in_the_key(shelf):
    def asked(today, flight="2027-03-01", model="gpt-4o-2024-08-06"):
        return chat(f"Today is {today}. Book a flight on {flight}.", model=model)

    shelf.put(TEST, asked("2027-01-04"))
    rules = advised(miss(shelf, asked("2027-01-05")))
    others = [asked("2027-01-04", "2027-03-02"), asked("2027-01-04", model="gpt-4o-2024-11-20")]
    assert len({key_of(request, rules) for request in [asked("2027-01-04"), *others]}) == 3


def test_the_advised_setting_keeps_the_entries_that_are_there(shelf):
    rules = Rules(mask=("it's \\d+ é\t",), test_mask=("x+",))
    shelf.put(TEST, chat("it's 1 é\t xx on Monday"), rules=rules)
    asked = chat("it's 2 é\t xxx on Friday")
    proposed = advised(miss(shelf, asked, rules))
    assert proposed.mask[0] == rules.mask[0] and len(proposed.mask) == 2
    proposed = replace(proposed, test_mask=rules.test_mask)
    assert key_of(asked, proposed) == key_of(chat("it's 1 é\t xx on Monday"), proposed)


def test_a_setting_that_would_not_work_is_not_offered(shelf):
    shelf.put(TEST, chat("Due 2027-01-04"))
    text = miss(shelf, chat("Due 5/1/2027"))
    assert "2027-01-04 → 5/1/2027" in text and "mask" not in text


def test_a_recording_under_other_settings_asks_for_rekey(shelf):
    shelf.put(TEST, chat("day 1"))
    text = miss(shelf, chat("day 2"), Rules(mask=(r"day \d",)))
    assert "other matching settings (mask)" in text and "`lsproxy rekey`" in text


def test_this_tests_recording_comes_before_a_nearer_one_elsewhere(shelf):
    shelf.put("test_app.py::test_b", chat("Plan a long day in Oslo"))
    assert "that of test_app.py::test_b" in miss(shelf, chat("Plan a long day in Rome"))
    assert churn(shelf, chat("Plan a long day in Rome")) == ""
    assert miss(shelf, chat("What is two and two?")) == ""
    shelf.put(TEST, chat("Plan a week in Paris"))
    assert "this test's" in miss(shelf, chat("Plan a long day in Rome"))


def test_the_same_call_under_another_id_is_pointed_out(shelf):
    shelf.put("test_app.py::test_old", upload(text="x"))
    text = miss(shelf, upload(text="x"))
    assert "test_app.py::test_old" in text and f"move its cassettes to cassettes/{FOLDER}" in text


def test_an_agents_step_is_compared_with_the_same_step(shelf):
    def step(count, day):
        history = [f"Turn {n} of the talk" for n in range(count)]
        return turns("rules " * 20_000 + f"on {day} " + "more " * 20_000, *history)

    keys = [shelf.put(TEST, step(count, "Monday")) for count in range(20)]
    for count in (0, 7, 19):
        text = miss(shelf, step(count, "Friday"))
        assert keys[count] in text and "Monday → Friday" in text


def test_the_nearest_of_many_is_found_and_each_file_is_read_once(shelf, monkeypatch):
    def asked(n, verb="Summarise"):
        return chat(f"{'Think hard. ' * 30}{verb} case {n * 7919} now. {'Be brief. ' * 30}")

    for n in range(300):
        shelf.put(f"test_many.py::test_case[{n}]", asked(n))
    holdings, opened, real = Holdings(shelf.store), [], os.open
    monkeypatch.setattr(os, "open", lambda *given: opened.append(given[0]) or real(*given))
    for n in (17, 150, 299):
        text = explain.miss(holdings, FOLDER, asked(n, "Shorten"), STRICT, [])
        assert f"test_case[{n}]" in text and "Summarise → Shorten" in text
    assert len(opened) == 300


def test_an_explanation_is_short_and_holds_no_escapes(shelf):
    lines = [f"line {n} stays much as it was before" for n in range(3000)]
    shelf.put(TEST, chat("\n".join(lines)))
    edited = [line.replace("much", "\x1b[2J\ud800") for line in lines[:50]] + lines[50:]
    text = miss(shelf, chat("\n".join(edited), model="other"))
    assert "model: gpt-4o-mini → other" in text and "and 45 more" in text
    assert "\x1b" not in text and r"\x1b[2J" in text and len(text.encode()) < 1500


def test_a_value_that_is_now_redacted_is_not_printed_from_the_old_recording(shelf):
    shelf.put(TEST, chat("The password is hunter2-opensesame today"))
    text = miss(shelf, chat("The password is LSPROXY_REDACTED today"))
    assert "hunter2" not in text and "opensesame" not in text and "`lsproxy rekey`" in text


def test_a_broken_neighbour_is_passed_over(shelf):
    shelf.file(TEST, shelf.put(TEST, chat("Plan a day in Rome!"))).write_text("{")
    shelf.put(TEST, chat("Plan a day in Oslo"))
    assert "Oslo → Rome" in miss(shelf, chat("Plan a day in Rome"))
