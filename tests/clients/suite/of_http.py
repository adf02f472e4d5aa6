import gzip
import json
import os
import shutil
import subprocess
import urllib.request

import brotli
import httpx
import pytest
import zstandard
from trying import HELLO, MODEL, tried

API = "https://api.openai.com/v1"
CHAT = f"{API}/chat/completions"
KEY = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}


def asking(stream):
    return {"model": MODEL, "messages": HELLO, "stream": stream}


def checked(text):
    assert '"choices"' in text
    return text


def curl(url, stream, *options):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    header = "authorization: " + KEY["authorization"]
    command = ["curl", "-sSfN", "-H", header, "-d", json.dumps(asking(stream)), *options, url]
    return checked(subprocess.check_output(command, text=True))


@tried("requests", "chat", "requests")
def test_requests(stream):
    import requests

    answer = requests.post(CHAT, json=asking(stream), headers=KEY, stream=stream)
    return checked(b"\n".join(answer.iter_lines()).decode())


@tried("httpx", "chat")
def test_httpx(stream):
    with httpx.stream("POST", CHAT, json=asking(stream), headers=KEY) as answer:
        return checked("".join(answer.iter_text()))


@tried("httpx", "HTTP/2 offered", "h2")
def test_http2(stream):
    with httpx.Client(http2=True) as client:
        answer = client.post(CHAT, json=asking(stream), headers=KEY)
    assert answer.http_version == "HTTP/1.1"
    return checked(answer.text)


def coded(name, coding, compress):
    """Both ways: the stand-in answers in the coding that the request came in."""

    @tried("httpx", name)
    def test(stream):
        body = compress(json.dumps(asking(stream)).encode())
        headers = KEY | {"content-encoding": coding, "content-type": "application/json"}
        return checked(httpx.post(CHAT, content=body, headers=headers).text)

    return test


test_gzip = coded("gzip", "gzip", gzip.compress)
test_brotli = coded("brotli", "br", brotli.compress)
test_zstd = coded("zstd", "zstd", zstandard.compress)


@tried("httpx", "a redirect to another host")
def test_redirect():
    answer = httpx.get(f"{API}/videos/1/content", headers=KEY, follow_redirects=True)
    assert answer.raise_for_status().url.host == "storage.example"
    return answer.content.hex()


@tried("aiohttp", "chat", "aiohttp")
async def test_aiohttp(stream):
    import aiohttp

    async with aiohttp.ClientSession(headers=KEY) as session:
        answer = await session.post(CHAT, json=asking(stream))
        return checked("".join([line.decode() async for line in answer.content]))


@tried("urllib", "chat")
def test_urllib(stream):
    request = urllib.request.Request(CHAT, json.dumps(asking(stream)).encode(), KEY)
    with urllib.request.urlopen(request) as answer:
        return checked(answer.read().decode())


@tried("curl", "chat")
def test_curl(stream):
    return curl(CHAT, stream, "--compressed")


@tried("curl", "base URL")
def test_curl_base_url(stream):
    door = os.environ["LSPROXY_URL"] + "/api.openai.com/v1/chat/completions"
    return curl(door, stream, "--noproxy", "*")


@tried("curl", "HTTP/2 offered")
def test_curl_http2(stream):
    return curl(CHAT, stream, "--http2")
