"""`lsproxy import` on files written by hand, and what a test then finds."""

import base64
import gzip
import json
import random
import zlib

import brotli
import pytest
import yaml
import zstandard
from click.testing import CliRunner

from lsproxy import settings
from lsproxy.cassettes.importing import pending
from lsproxy.cassettes.key import key_of
from lsproxy.cassettes.lending import Holdings
from lsproxy.cassettes.playback import Playback
from lsproxy.cassettes.store import Store
from lsproxy.cli import main
from lsproxy.providers.http import Body, Request

URL = "https://api.openai.com/v1/chat/completions"
ASKED = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Hé"}]}
SENT = json.dumps(ASKED)
USAGE = {"prompt_tokens": 1000, "completion_tokens": 1000}
GOT = json.dumps({"id": "one", "choices": [{"message": {"content": "Hi"}}], "usage": USAGE})
JSON = {"Content-Type": ["application/json"]}


def call(asked=(), answered=(), *, says=None, status=200):
    body = GOT if says is None else json.dumps({"id": says})
    request = {"method": "POST", "uri": URL, "body": SENT, "headers": JSON | {"User-Agent": ["a"]}}
    response = {"status": {"code": status}, "headers": JSON, "body": {"string": body}}
    return {"request": request | dict(asked), "response": response | dict(answered)}


def file_of(*calls):
    return yaml.dump({"interactions": list(calls), "version": 1})


class Folder:
    def __init__(self, root):
        self.root = root
        self.write("lsproxy.toml", "")

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run(self, *arguments, code=0):
        result = CliRunner().invoke(main, ["import", *arguments], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    @property
    def store(self):
        return Store(settings.load(self.root, {}))

    def cassettes(self):
        return [self.store.read(f, key) for f, keys in sorted(self.store.walk()) for key in keys]

    def bytes(self):
        return {path: path.read_bytes() for path in self.root.glob("cassettes/**/*.json")}

    def finds(self, scope, body=ASKED, headers=(), times=1, own_key=True):
        """The ids of the answers that a test gets in `replay`; None for a miss."""
        path = "/v1/chat/completions"
        request = Request("POST", "api.openai.com", path, "", dict(headers), Body("json", body))
        playback = Playback(self.store, {"name": scope, "mode": "replay"})
        key, found = key_of(request, playback.rules), []
        for _ in range(times):
            place, answer = playback.take(request, key)
            holdings = Holdings(self.store)
            answer = answer or playback.borrow(holdings, request, key, place, own_key=own_key)
            found.append(answer and answer.response.body.value["id"])
        return found


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("LSPROXY_CASSETTES", "LANGSMITH_TEST_CACHE", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    return Folder(tmp_path.resolve())


def coded(coding, data):
    return {"headers": JSON | {"Content-Encoding": [coding]}, "body": {"string": data}}


def tagged(body):
    return file_of(call({"body": "HERE"})).replace("HERE", body)


BINARY = "!!binary " + base64.b64encode(SENT.encode()).decode()
OLD_HTTPX = {"content": GOT, "status_code": 200, "headers": {"content-encoding": ["gzip"]}}
SHAPES = {
    "plain": file_of(call()),
    "json": json.dumps({"version": 1, "interactions": [call()]}, indent=4),
    "crlf and bom": "\ufeff" + file_of(call()).replace("\n", "\r\n"),
    "bytes": file_of(call({"body": SENT.encode(), "method": "post"})),
    "chunks": file_of(call({"body": [SENT[:9].encode(), SENT[9:].encode()]})),
    "aiohttp": file_of(call({"body": ASKED}, {"headers": {"Content-Type": "application/json"}})),
    "bytearray": file_of(call({"body": bytearray(SENT.encode())})),
    "BytesIO": tagged(f"!!python/object/new:_io.BytesIO {{state: !!python/tuple [{BINARY}, 0]}}"),
    "iterator": tagged(f"!!python/object/apply:builtins.iter {{args: [[{BINARY}]], state: 0}}"),
    "python 2": tagged(f"!!python/unicode '{SENT}'"),
    "old httpx": file_of({"request": call()["request"], "response": OLD_HTTPX}),
    "gzip": file_of(call({}, coded("gzip", gzip.compress(GOT.encode())))),
    "gzip in base64": file_of(
        call({}, coded("gzip", base64.b64encode(gzip.compress(GOT.encode())).decode()))
    ),
    "gzip, no header": file_of(
        call({}, {"headers": {}, "body": {"string": gzip.compress(GOT.encode())}})
    ),
    "brotli": file_of(call({}, coded("br", brotli.compress(GOT.encode())))),
    "deflate": file_of(call({}, coded("deflate", zlib.compress(GOT.encode())))),
    "zstd": file_of(call({}, coded("zstd", zstandard.compress(GOT.encode())))),
    **{f"stale {c}": file_of(call({}, coded(c, GOT))) for c in ("gzip", "br", "deflate", "zstd")},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_cassette(shape, folder):
    folder.write("old.yaml", SHAPES[shape])
    folder.run()
    (cassette,) = folder.cassettes()
    (answer,) = cassette.answers
    assert cassette.request.body == Body("json", ASKED)
    assert answer.response.body == Body("json", json.loads(GOT))
    assert answer.response.headers == {"content-type": "application/json"}
    assert answer.usage["cost"] == pytest.approx(0.00075)
    assert folder.finds("test_any.py::test_any") == ["one"]


@pytest.mark.parametrize("suffix", ["yaml", "toml"])
def test_what_cassetter_saves_keeps_its_types_and_its_date(suffix, folder):
    core = pytest.importorskip("cassetter._core")
    odd = ["2020-01-01", "12:30", "=", "<<", "no", "1e3", "0o17", "~", "", 1e-7, 1e22, -3, None]
    body = core.Body("json", ASKED | {"metadata": odd})
    audio = core.HttpResponse(200, {"content-type": ["audio/mpeg"]}, core.Body("binary", b"\xff\0"))
    saved = core.Cassette()
    request = core.HttpRequest("POST", URL, {"user-agent": ["a"]}, body)
    saved.add_interaction(core.HttpInteraction(request, audio, "2026-02-20T11:30:01+01:00"))
    saved.save(f"old.{suffix}")
    folder.run()
    (cassette,) = folder.cassettes()
    assert cassette.request.body.value["metadata"] == odd
    assert cassette.answers[0].pieces() == [b"\xff\0"]
    assert cassette.answers[0].recorded == "2026-02-20T10:30:01Z"


def test_a_python_tag_is_never_run(folder):
    folder.write("old.yaml", tagged(f"!!python/object/apply:os.mkdir ['{folder.root}/ran']"))
    assert "saved as a Python object" in folder.run()
    assert not (folder.root / "ran").exists() and not folder.cassettes()


LAUGHS = "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
BROKEN = {
    "merge conflict markers": file_of(call()) + "<<<<<<< HEAD\na: 1\n=======\n",
    "not valid YAML, JSON or TOML (line": file_of(call())[:60],
    "nested too deeply": "interactions: " + "[" * 900,
    "it is n": "interactions: " + "[" * 200_000,  # "nested", unless libyaml refuses it first
    "aliases repeat more than": "interactions:\n- &a0 ha\n" + LAUGHS,
    "does not list requests": "interactions: [1]",
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_is_named_and_the_others_are_imported(cause, folder):
    folder.write("a.yaml", BROKEN[cause])
    folder.write("b.yaml", file_of(call()))
    output = folder.run(code=1)
    assert "a.yaml: not imported: it" in output and cause in output
    assert len(folder.cassettes()) == 1


def test_a_damaged_file_never_gives_a_traceback_or_a_broken_cassette(folder):
    rng = random.Random(1)
    junk = ["", "[]", "{}", "~", "7", "'x'", "!!binary /w==", "- ", ": ", "\n", "&a ", "*a", "\\e"]
    for number in range(400):
        text = rng.choice(list(SHAPES.values()))
        lines = text.split("\n")
        at = rng.randrange(1, len(lines))
        name, colon, _ = lines[at].partition(": ")
        cut = rng.randrange(len(lines[at]) + 1)
        spliced = lines[at][:cut] + rng.choice(junk) + lines[at][cut + rng.randrange(3) :]
        lines[at] = name + colon + rng.choice(junk) if rng.random() < 0.5 else spliced
        folder.write(f"cassettes/{number}.yaml", "\n".join(lines))
    assert pending.waiting(folder.root / "cassettes")
    output = folder.run(code=1)
    assert "not imported" in output and "left out" in output
    assert len(folder.cassettes()) > 50


def test_secrets_are_taken_out_wherever_they_recur(folder, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "from-the-environment-77")
    secrets = [
        "no-known-shape-4711",
        "in-the-query-4712",
        "a-cookie-4713",
        "from-the-environment-77",
    ]
    cookie = JSON | {"Set-Cookie": [f"id={secrets[2]}; Path=/"]}
    later = {"uri": f"{URL}?key={secrets[1]}", "headers": {"X-Api-Key": [secrets[0]]}}
    echo = call({}, {"headers": cookie}, says=" ".join(secrets))
    folder.write("old.yaml", file_of(echo, call(later, status=500)))
    output = folder.run()
    assert folder.finds("test_a.py::test_a") == [" ".join(["LSPROXY_REDACTED"] * 4)]
    everything = output + b"".join(folder.bytes().values()).decode()
    assert not any(secret in everything for secret in secrets)


CUT = {
    "headers": {"content-type": ["text/event-stream"]},
    "body": {"string": 'data: {"choices": [{"delta": {"content": "H"}}]}\n\n'},
}
LEFT_OUT = {
    "its answer is a 503": call(status=503),
    "its stream is cut short": call({}, CUT),
    "name it in `hosts`": call({"uri": "http://localhost:8000/v1/chat/completions"}),
    "with [FILTERED]": call({"body": SENT.replace("user", "[FILTERED]")}),
    "cannot be decompressed": call({}, coded("gzip", gzip.compress(GOT.encode())[:30])),
    "not an LLM's: example.com (1)": call({"uri": "https://example.com/a"}),
}


@pytest.mark.parametrize("reason", LEFT_OUT)
def test_what_is_left_out_is_named(reason, folder):
    folder.write("old.yaml", file_of(LEFT_OUT[reason]))
    assert reason in folder.run()
    assert not folder.cassettes()


def test_the_settings_name_hosts_and_shape_keys(folder):
    folder.write("lsproxy.toml", 'hosts = ["localhost:8000"]\nmask = ["H."]')
    tokenizer = "https://openaipublic.blob.core.windows.net/encodings/o200k_base.tiktoken"
    other = {"body": SENT.replace("H\\u00e9", "Ho")}
    calls = [call(says="é"), call(other, says="o"), LEFT_OUT["name it in `hosts`"]]
    folder.write(
        "old.yaml", file_of(*calls, call({"method": "GET", "uri": tokenizer, "body": None}))
    )
    folder.run()
    assert {(c.scope, c.request.host) for c in folder.cassettes()} == {
        ("@imported/old", "api.openai.com"),
        ("@imported/old", "localhost:8000"),
        ("@lookups", "openaipublic.blob.core.windows.net"),
    }
    assert folder.finds("test_a.py::test_a", json.loads(other["body"]), times=2) == ["o", "é"]


def test_an_interrupted_import_is_finished_by_the_next_and_nothing_is_written_over(folder):
    other = call({"body": SENT.replace("user", "system")})
    old = folder.write("cassettes/old.yaml", file_of(call(), other))
    folder.run()
    whole = folder.bytes()
    edited, lost = sorted(path for path in whole if "@imported" in path.parts)
    edited.write_text("<<<<<<< mine")
    for path in [lost, *folder.root.glob("cassettes/.imported/*")]:
        path.unlink()
    assert pending.waiting(old.parent) == [old]
    assert "Imported 1 call from 1 file; 1 already there" in folder.run()
    assert folder.bytes() == whole | {edited: b"<<<<<<< mine"}


def test_only_files_with_llm_calls_wait_and_only_until_they_are_imported(folder):
    cassettes = folder.root / "cassettes"
    gateway = call({"uri": "https://llm.corp.example/v1/chat/completions"})
    waiting = [
        folder.write("cassettes/a.yaml.gz", gzip.compress(file_of(call()).encode())),
        folder.write("cassettes/b.json", SHAPES["json"]),
        folder.write("cassettes/c.YML", file_of(call(status=429))),
        folder.write("cassettes/test_gateway", file_of(gateway)),
    ]
    chat = call({"uri": "https://chat.example.com/rooms/1/messages", "body": '{"text": "Hi"}'})
    folder.write("cassettes/other.yaml", file_of(chat, call({"uri": "https://example.com/"})))
    folder.write("cassettes/notes.yaml", f"uri: {URL}")
    assert pending.waiting(cassettes) == waiting
    folder.run("--dry-run")
    assert pending.waiting(cassettes) == waiting
    folder.run()
    waiting[1].write_bytes(waiting[1].read_bytes().replace(b"\n", b"\r\n"))
    waiting[0].unlink()
    assert pending.waiting(cassettes) == []
    waiting[2].write_text(file_of(call(status=429), call()))
    assert pending.waiting(cassettes) == [waiting[2]]


def test_the_search_leaves_out_what_is_not_the_projects(folder):
    for name in (".tox/a.yaml", "node_modules/a.yaml", "env/lib/a.yaml"):
        folder.write(name, file_of(call()))
    folder.write("env/pyvenv.cfg", "")
    assert "Found no recordings" in folder.run(code=1)
    assert "Imported 1 call" in folder.run(".tox/a.yaml")


MODULE = """
import pytest
def test_a(): ...
@pytest.mark.parametrize("case", "xy")
def test_cases(case): ...
class TestOuter:
    class TestInner:
        async def test_b(self): ...
"""


@pytest.mark.parametrize(
    "name, scope",
    [
        ("cassettes/test_m/test_a.yaml", "tests/test_m.py::test_a"),
        ("data/cassettes/test_m/test_cases[1.5].json", "tests/test_m.py::test_cases[1.5]"),
        ("cassettes/test_m/TestInner.test_b.yaml", "tests/test_m.py::TestOuter::TestInner::test_b"),
        ("cassettes/test_m/test_cases.yaml", "@imported/tests/cassettes/test_m/test_cases"),
        ("cassettes/test_m/greeting.yaml", "@imported/tests/cassettes/test_m/greeting"),
        ("cassettes/test_a.yaml", "@imported/tests/cassettes/test_a"),
    ],
)
def test_a_file_goes_to_the_test_that_it_is_named_for(name, scope, folder):
    folder.write("tests/test_m.py", MODULE)
    folder.write(f"tests/{name}", file_of(call()))
    folder.run()
    assert [cassette.scope for cassette in folder.cassettes()] == [scope]


def test_among_unowned_files_each_test_finds_the_one_named_for_it(folder):
    for name in ("m1/test_a", "m2/test_a", "TestX.test_b", "test_c[a-b]", "test_c[d]"):
        folder.write(f"old/{name}.yaml", file_of(call(says=f"{name} 1"), call(says=f"{name} 2")))
    folder.run()
    assert folder.finds("tests/m2.py::test_a", times=3) == ["m2/test_a 1", "m2/test_a 2", None]
    assert folder.finds("tests/m2.py::TestX::test_b") == ["TestX.test_b 1"]
    assert folder.finds("tests/m2.py::test_c[a/b]") == ["test_c[a-b] 1"]


def test_a_new_case_does_not_get_another_cases_sample(folder):
    folder.write("old/test_c[d].yaml", file_of(call()))
    folder.run()
    assert folder.finds("test_m.py::test_c[e]") == [None]


def test_a_refused_key_answers_only_its_own_test_or_another_wrong_key(folder):
    folder.write("old/test_bad_key.yaml", file_of(call(says="no", status=401)))
    folder.run()
    assert folder.finds("test_m.py::test_bad_key") == ["no"]
    assert folder.finds("test_m.py::test_other", own_key=False) == ["no"]
    assert folder.finds("test_m.py::test_other") == [None]


def with_schema(*names):
    return ASKED | {"schema": {"properties": {name: {} for name in names}}}


@pytest.mark.parametrize("lost_headers", [False, True])
@pytest.mark.parametrize("lost_order", [False, True])
def test_a_request_may_differ_only_in_what_its_recorder_lost(lost_headers, lost_order, folder):
    saved = with_schema("answer", "why")
    asked = {"parsed_body": saved} if lost_order else {"body": json.dumps(saved)}
    folder.write("old.yaml", file_of(call(asked | ({"headers": {}} if lost_headers else {}))))
    folder.run()
    beta, reordered = {"openai-beta": "a"}, with_schema("why", "answer")

    def found(*request):
        return folder.finds("test_m.py::test_a", *request) == ["one"]

    assert found(saved)
    assert found(saved, beta) == lost_headers
    assert found(reordered) == lost_order
    assert found(reordered, beta) == (lost_headers and lost_order)
    assert not found(with_schema("answer", "how"))
