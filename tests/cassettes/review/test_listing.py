import json
import time

import pytest
from click.testing import CliRunner

from lsproxy.cli import main
from lsproxy.providers.http import Body, Request, Response
from tests.cassettes.shelf import Shelf, chat, post, streamed

HELLO = "tests/test_app.py::test_hello"
FRENCH, SPACED = f"{HELLO}[fr]", f"{HELLO}[a/b::c É]"
AGAIN = f"{HELLO}_again"
METHOD = "tests/test_app.py::TestChat::test_turn"
NESTED = "tests/test_app/test_inner.py::test_deep"
OTHER = "other/test_x.py::test_x"
ALL = {FRENCH, SPACED, AGAIN, METHOD, NESTED, OTHER}
ESCAPES = "\x1b]0;title\x07\x1b[31m[bold]red\x9b2J\rover\u202e\ud800"


def lsproxy(*arguments, **options):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def scopes(*arguments):
    return {call["scope"] for call in json.loads(lsproxy("ls", "--json", *arguments).stdout)}


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    (tmp_path / "lsproxy.toml").write_text("")
    monkeypatch.chdir(tmp_path)
    return Shelf(tmp_path)


@pytest.fixture
def keys(shelf, tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_app.py").touch()
    found = {scope: shelf.put(scope, chat(f"Ask {scope}")) for scope in ALL - {OTHER}}
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    asked = chat("Große Frage", model="Claude-x")
    return found | {OTHER: shelf.put(OTHER, asked, streamed("A ref", "und"), recorded=now)}


CHOICES = [
    ([], ALL),
    (["."], ALL),
    ([FRENCH], {FRENCH}),
    ([SPACED], {SPACED}),
    ([HELLO], {FRENCH, SPACED}),
    (["tests/test_app.py::test_he"], {FRENCH, SPACED, AGAIN}),
    ([f"{HELLO}[f"], {FRENCH}),
    (["tests/test_app.py::TestChat"], {METHOD}),
    (["./tests/test_app.py"], {FRENCH, SPACED, AGAIN, METHOD}),
    (["tests/"], ALL - {OTHER}),
    (["test_turn", "oth"], {METHOD, OTHER}),
    (["cassettes/other"], {OTHER}),
    (["--model", "claude"], {OTHER}),
    (["--model", "gpt*mini", "other"], set()),
    (["--text", "REFUND"], {OTHER}),
    (["--text", "grosse"], {OTHER}),
    (["--newer", "12h"], {OTHER}),
    (["--older", "30d"], ALL - {OTHER}),
    (["--older", "9999y"], set()),
]


def test_calls_are_chosen_by_test_path_model_age_or_text(keys):
    for arguments, expected in CHOICES:
        assert scopes(*arguments) == expected, arguments


def test_calls_are_chosen_by_key_or_file(shelf, keys):
    key = keys[METHOD]
    for target in (key, key[:8], f"{key}.json", str(shelf.file(METHOD, key))):
        assert scopes(target) == {METHOD}


def test_a_test_is_named_as_pytest_prints_it_in_a_subfolder(keys, monkeypatch):
    monkeypatch.chdir("tests")
    assert scopes("test_app.py::test_hello[fr]") == scopes(FRENCH) == {FRENCH}
    assert scopes(".") == ALL - {OTHER}


def test_mistakes_get_a_message(keys):
    for target in ("tests/test_app.py::test_nothing", "../..", "/", "0000dead"):
        result = lsproxy("show", FRENCH, target)
        assert result.exit_code == 1 and f"No cassette matches {target}." in result.output
    assert '"90d"' in lsproxy("ls", "--older", "soon").output
    assert lsproxy("ls", "--text", "absent").output == "No recorded call matches.\n"


def test_an_empty_project_says_how_to_record(shelf):
    assert "Run pytest" in lsproxy("ls").output and scopes() == set()


def test_ls_has_a_row_for_each_answer_and_a_total(shelf):
    key = shelf.put(HELLO, chat("Roll\na die"), "Four", "Six")
    shelf.put(OTHER, chat(), cost=None)
    lines = lsproxy("ls").output.splitlines()
    row = f"  {key[:8]}  2026-01-04  gpt-4o-mini  12 in, 7 out  $0.0020  Roll a die → "
    assert lines[2:5] == [HELLO, f"{row}Four", f"{row}Six"]
    assert lines[-1] == "3 calls in 2 tests; tokens 36 in, 21 out; cost $0.0040 + 1 unpriced"


def test_show_gives_a_conversation_with_its_stream_joined(shelf):
    call = {"id": "1", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    messages = [
        {"role": "system", "content": "Be brief.\nBe kind."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Rain"},
    ]
    shelf.put(HELLO, chat(messages=messages, temperature=0), streamed("Take a ", "coat"))
    text = lsproxy("show", HELLO).output
    assert 'parameters: {"temperature": 0}' in text
    assert text.endswith(
        '\nsystem\n  Be brief.\n  Be kind.\n\nassistant\n  weather({"city": "Oslo"})\n'
        "\ntool\n  Rain\n\nassistant\n  Take a coat\n\n"
    )
    [found] = json.loads(lsproxy("show", "--json").stdout)
    assert found["answer"] == found["conversation"]["replies"][0]["text"] == "Take a coat"


def test_calls_that_are_no_conversation_are_shown_too(shelf):
    audio = Response(200, body=Body("base64", "AAAAAA=="))
    shelf.put(HELLO, Request("GET", "api.openai.com", "/v1/files/1/content", "a=1"), audio)
    shelf.put(HELLO, chat(), Response(400, body=Body("json", {"error": {"message": "Too long"}})))
    shelf.put(HELLO, post({"input": "cat"}, "/v1/embeddings"), Response(200, body=Body("json", {})))
    for command in ("ls", "show"):
        text = lsproxy(command).output
        for phrase in ("/v1/files/1/content", "[4 bytes]", "[400] Too long", "[embeddings]"):
            assert phrase in text


def test_a_long_message_is_shortened_unless_asked_for_in_full(shelf):
    shelf.put(HELLO, chat("a" * 20_000 + "middle" + "z" * 20_000))
    assert "30,006 more characters" in lsproxy("show").output
    assert "middle" in lsproxy("show", "--full").output


@pytest.mark.parametrize("command", ["ls", "show", "ls --json", "show --json"])
def test_escapes_stay_text_and_a_broken_file_stops_nothing(shelf, command):
    shelf.put(f"t.py::test[{ESCAPES}]", chat(ESCAPES, model=ESCAPES, stop=ESCAPES), ESCAPES)
    shelf.file(HELLO, key := shelf.put(HELLO, chat())).write_text("<<<<<<< HEAD\n")
    result = lsproxy(*command.split(), color=True)
    assert not any(sign in result.stdout for sign in ("\x1b]", "\x1b[31m[", *"\x07\x9b\r\u202e"))
    assert "[bold]red" in result.stdout
    assert result.exit_code == 1 and f"{key}.json is broken: it has merge" in result.output


@pytest.mark.parametrize("command", ["ls", "show", "ls --json", "show --json"])
def test_joining_a_stream_does_not_reveal_a_secret(shelf, command):
    secret = "Zk3Vq8Lm2Xw7Rb4Kd6Ty1Hn5Jc9Pf0Gs3Ud8Ae2M"
    shelf.put(HELLO, chat(), streamed(*(secret[at : at + 8] for at in range(0, 40, 8))))
    text = lsproxy(*command.split(), env={"OPENAI_API_KEY": secret}).output
    assert secret[:16] not in text and "LSPROXY_REDACTED" in text


def test_a_shell_completes_the_tests_in_a_file(keys):
    words = "lsproxy show tests/test_app.py::test_hello_"
    env = {"_LSPROXY_COMPLETE": "zsh_complete", "COMP_WORDS": words, "COMP_CWORD": "2"}
    assert lsproxy(env=env, prog_name="lsproxy").output.split("\n")[:3] == ["plain", AGAIN, "_"]
