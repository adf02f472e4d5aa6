"""Streams, silences and uploads pass through whole, and as they arrive."""

import secrets
import threading

import pytest

from tests.project import wait_until
from tests.standins.llm import Reply, event, stream

CHAT = "https://api.openai.com/v1/chat/completions"


def prompt(text):
    return {"model": "gpt-4o-mini", "stream": True, "messages": [{"role": "user", "content": text}]}


@pytest.fixture(scope="module")
def running(make_module_project):
    project = make_module_project()
    return project, project.start()


@pytest.mark.parametrize(
    "url", [CHAT, "https://mcp.example.com/sse"], ids=["recorded", "passed on"]
)
def test_an_event_reaches_the_client_before_upstream_sends_the_next(running, llm, url):
    received = threading.Event()

    def pieces():
        yield event({"n": 1})
        yield event({"in time": received.wait(20)})

    llm.on("*", stream(pieces()))
    request = {"method": "POST", "json": prompt("Live")} if url == CHAT else {"method": "GET"}
    with running[1].stream(url=url, **request) as answer:
        lines = filter(None, answer.iter_lines())
        assert next(lines) == 'data: {"n": 1}'
        received.set()
        assert list(lines) == ['data: {"in time": true}']


def test_an_endless_stream_that_only_passes_through_holds_no_test_up(project, llm):
    def endless():
        while not llm.closing.is_set():
            yield from (event("ping"), 0.1)

    llm.on("mcp.example.com/*", lambda request: stream(endless()))
    project.write(
        "test_app.py",
        """
        import urllib.request

        still_open = []

        def test_listens():
            still_open.append(urllib.request.urlopen("https://mcp.example.com/sse"))
            assert still_open[0].readline() == b"data: ping\\n"
        """,
    )
    project.pytest(timeout=60).expect(passed=1)


def test_only_the_clients_timeout_ends_a_silence(running, llm):
    # Longer than httpx's default timeouts, before the answer begins and in the middle of it.
    llm.on("*", stream([event({"n": 1}), 5.5, event("[DONE]")], delay=5.5))
    answers = [running[1].post(CHAT, json=prompt("Think hard")).text for _ in range(2)]
    assert answers[0].endswith("data: [DONE]\n\n") and answers[1].endswith("data: [DONE]\n\n")
    assert len(llm.requests) == 1


def test_no_byte_is_lost_when_upstream_closes_right_after_a_huge_event(running, llm):
    project, client = running
    for number in range(50):
        image = secrets.token_hex(1_000_000)
        sent = [event(image), event("[DONE]")]
        llm.on("*", stream(sent, close=True), times=1)
        for _ in ("recording", "replaying"):
            text = client.post(CHAT, json=prompt(f"Draw {number}")).text
            whole = text == "".join(sent)
            assert whole, (number, len(text), text[:300])
    assert len(llm.requests) == 50
    wait_until(lambda: sum(len(data) > 2_000_000 for data in project.files().values()) == 50)


def test_text_split_inside_a_character_or_an_event_replays_the_same(running, llm):
    data = 'event: a\r\ndata: {"text":"né ☃"}\r\n\r\n: comment\r\n\r\ndata: [DONE]\r\n\r\n'.encode()
    llm.on("*", stream([data[at : at + 1] for at in range(len(data))]))
    assert [running[1].post(CHAT, json=prompt("Split")).content for _ in range(2)] == [data] * 2
    assert len(llm.requests) == 1


def test_a_gemini_upload_replays_with_the_headers_that_its_sdk_acts_on(project, llm):
    pytest.importorskip("google.genai")
    address = "https://generativelanguage.googleapis.com/upload/v1beta/files"

    def upload(request):
        if "upload_id" not in request.query:
            url = f"{address}?upload_id={secrets.token_urlsafe(40)}&upload_protocol=resumable"
            return Reply(headers={"x-goog-upload-url": url, "x-goog-upload-status": "active"})
        file = {"name": f"files/{secrets.token_hex(6)}", "sizeBytes": str(len(request.body))}
        return Reply({"file": file}, headers={"x-goog-upload-status": "final"})

    llm.on("*/upload/*/files", upload)
    project.write("notes.txt", "Some notes\n")
    project.write(
        "test_app.py",
        """
        from google import genai
        from calls import saw

        client = genai.Client()

        def test_upload():
            file = client.files.upload(file="notes.txt")
            assert file.size_bytes == 11
            saw("name", file.name)
        """,
    )
    key = {"GEMINI_API_KEY": "AIzaStandIn5Tq8Zt2Lm9Xw7Rb3Kd6Vy1Hn5Jc0"}
    seen = project.pytest(env=key).expect(passed=1).seen
    assert len(llm.requests) == 2
    assert project.pytest(offline=True).expect(passed=1).seen == seen
