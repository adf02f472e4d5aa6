"""HTTP as odd or broken clients speak it, at a real engine's port."""

import json
import random
import re
import socket

import httpx
import pytest

from tests.standins.llm import OPENAI_KEY, Reply

BODY = json.dumps({"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Hi"}]})
URL = "http://api.openai.com/v1/chat/completions"
HEAD = f"Host: api.openai.com\r\nAuthorization: Bearer {OPENAI_KEY}\r\n"
SIZED = f"Content-Length: {len(BODY)}\r\n\r\n{BODY}"
LAST = f"{HEAD}Connection: close\r\n"
SPELLINGS = {
    "plain": f"POST {URL} HTTP/1.1\r\n{LAST}{SIZED}",
    "HTTP/1.0": f"POST {URL} HTTP/1.0\r\n{HEAD}{SIZED}",
    "capitals": f"POST HTTP://API.OpenAI.com.:80/v1/chat/completions HTTP/1.1\r\n{LAST}{SIZED}",
    "chunked": f"POST {URL} HTTP/1.1\r\n{LAST}Transfer-Encoding: chunked\r\n\r\n"
    f"5\r\n{BODY[:5]}\r\n{len(BODY) - 5:x}\r\n{BODY[5:]}\r\n0\r\n\r\n",
    "expect": f"POST {URL} HTTP/1.1\r\n{LAST}Expect: 100-continue\r\n{SIZED}",
    "pipelined": f"POST {URL} HTTP/1.1\r\n{HEAD}{SIZED}POST {URL} HTTP/1.1\r\n{LAST}{SIZED}",
    "h2c offer": f"POST {URL} HTTP/1.1\r\n{HEAD}Connection: Upgrade\r\nUpgrade: h2c\r\n{SIZED}"
    f"POST {URL} HTTP/1.1\r\n{LAST}{SIZED}",
    "in a tunnel": "CONNECT api.openai.com:80 HTTP/1.1\r\n\r\n"
    f"POST /v1/chat/completions HTTP/1.1\r\n{LAST}{SIZED}",
}


@pytest.fixture(scope="module")
def running(make_module_project):
    project = make_module_project("block_network = true")
    return project, project.start()


def exchange(client, data, step):
    with socket.create_connection(("127.0.0.1", httpx.URL(client.proxy_url).port), 30) as peer:
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in range(0, len(data), step):
            peer.sendall(data[start : start + step])
        return peer.makefile("rb").read().decode()


@pytest.mark.parametrize("step", [1, 10_000], ids=["byte by byte", "at once"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_request_gets_its_one_answer(running, llm, spelling, step):
    project, client = running
    expected = client.post(URL, content=BODY).json()["id"]
    sent = SPELLINGS[spelling]
    received = exchange(client, sent.encode(), step)
    assert re.findall(r"chatcmpl-\w+", received) == [expected] * sent.count("POST ")
    assert len(project.files()) == 1


def test_mangled_requests_never_stop_the_engine(make_project, llm):
    project = make_project("mode = 'replay'\nblock_network = true")
    client = project.start()
    chance = random.Random(7)
    port = httpx.URL(client.proxy_url).port
    for _ in range(1500):
        data = bytearray(chance.choice(list(SPELLINGS.values())).encode())
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 6)] = chance.choice(
                [b"", b"\r\n", b"\0", b"\xff", b"%", b"[", b"\x16", b"\\ud800", b" "]
            )
        with socket.create_connection(("127.0.0.1", port), 30) as peer:
            peer.sendall(data)
            peer.shutdown(socket.SHUT_WR)
            assert b"fault in lsproxy" not in peer.makefile("rb").read(), data
    assert "no recording" in client.post(URL, content=BODY).text
    assert (project.root / ".lsproxy/engine.log").read_text() == "" and llm.requests == []


def test_what_only_passes_through_keeps_its_headers_and_its_encoding(make_project, llm):
    llm.on("*", Reply("Sunny", 201, {"x-note": "kept"}, gzip=True))
    client = make_project().start()
    headers = [("x-twice", "one"), ("cookie", "a=b")]
    answer = client.put("https://weather.example/a%2Fb?q=%20&q=2", content=b"\xff", headers=headers)
    assert (answer.status_code, answer.text, answer.headers["x-note"]) == (201, "Sunny", "kept")
    assert answer.headers["content-encoding"] == "gzip"
    (request,) = llm.requests
    assert (request.path, request.query, request.body) == ("/a%2Fb", "q=%20&q=2", b"\xff")
    assert request.headers["cookie"] == "a=b"
    assert client.head("https://weather.example/").headers["content-length"] != "0"
