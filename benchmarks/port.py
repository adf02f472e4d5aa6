"""The proxy's port: hits a second, a full cassette folder, and the cost of recording."""

import asyncio
import contextlib
import json
import os
import re
import shutil
import socket
import ssl
import statistics
import subprocess
import time
from collections.abc import Iterator
from itertools import pairwise

import httpx

from benchmarks import folders, suites
from benchmarks.contenders import CONTENDERS, Entry
from benchmarks.measure import Bench, Row, interleaved
from lsproxy.cassettes.names import UNSCOPED
from tests.project import Project, wait_until
from tests.standins.llm import OPENAI_KEY, event, stream

_URL = "api.openai.com/v1/chat/completions"
# wrk sends each of the bodies in turn, as a client of an HTTP proxy does.
_WRK = f"""
local requests, at = {{}}, 0
function init(arguments)
  local headers = {{Host = "api.openai.com", Authorization = "Bearer {OPENAI_KEY}"}}
  headers["Content-Type"] = "application/json"
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", "http://{_URL}", headers, body)
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
"""
# The least that an addon can do: one canned answer, with no key, no redaction and no file.
_ADDON = """
from mitmproxy import http

def request(flow):
    flow.response = http.Response.make(200, {answer!r}, {{"content-type": "application/json"}})
"""
_REPLAY = {"LSPROXY_MODE": "replay"}


def hits(bench: Bench) -> Iterator[Row]:
    """The engine remembers the keys of 256 requests, so there is a row on each side of that."""
    project = bench.project().create()
    folders.fill(project, range(1000), UNSCOPED)
    urls = {"lsproxy": project.start(env=_REPLAY).proxy_url}
    with contextlib.ExitStack() as stack:
        if mitmdump := os.environ.get("MITMDUMP") or shutil.which("mitmdump"):
            urls["mitmproxy addon"] = stack.enter_context(_mitmproxy(project, mitmdump))
        for count in (100, 1000):
            row = Row(f"Hits a second, {count:,} requests in turn", "hits/s")
            bodies = folders.bodies_file(project, range(count))
            for name in interleaved(list(urls), bench.rounds):
                row.add(name, *_load(project, urls[name], bodies, bench.sized(3)))
            yield row


def flat(bench: Bench) -> Iterator[Row]:
    """The same work, beside few cassettes and beside many."""
    start = Row("One test, by cassettes in the folder")
    rate = Row("Hits a second, by cassettes in the folder", "hits/s")
    memory = Row("The engine's peak memory, once each cassette has been played", "MB")
    suite, entries, counts = suites.conversations(1, own_clients=False), {}, {}
    for count in (100, bench.sized(100_000) + 100):
        entry = Entry(CONTENDERS["lsproxy"], suite, bench.project(), {})
        entry.record(60)
        folders.fill(entry.project, range(count), UNSCOPED)
        name = f"{round(count, -2 if count < 10_000 else -3):,}"
        entries[name], counts[name] = entry, count
    for name in interleaved(list(entries), 3 * bench.rounds):
        start.add(name, *entries[name].replay(60))
    urls = {name: entry.project.start(env=_REPLAY).proxy_url for name, entry in entries.items()}
    for name in interleaved(list(entries), bench.rounds):
        project = entries[name].project
        bodies = folders.bodies_file(project, range(100))
        rate.add(name, *_load(project, urls[name], bodies, bench.sized(2)))
    for name, entry in entries.items():
        project, played = entry.project, 0.0
        bodies, seconds = folders.bodies_file(project, range(counts[name])), 1
        while played < counts[name]:
            each_second, trouble = _load(project, urls[name], bodies, seconds)
            played, seconds = each_second * seconds, round(1.3 * counts[name] / each_second) + 1
        if counts[name] > 100:
            rate.add(f"{name}, each played once", each_second, trouble)
        pid = re.search(r"process (\d+)", project.lsproxy("status").stdout)[1]
        peak = re.search(r"VmHWM:\s*(\d+)", project.run("cat", f"/proc/{pid}/status").stdout)
        memory.add(name, int(peak[1]) / 1000)
    yield from (start, rate, memory)


def recording(bench: Bench) -> Iterator[Row]:
    first = Row("Time to a stream's first token", "ms")
    gaps = Row("Longest gap in 200 streams at once, with an event every 100 ms", "ms")
    project = bench.project().create()
    through = project.start()
    trust = ssl.create_default_context(cafile=bench.llm.ca_file)
    direct = httpx.Client(proxy=bench.llm.url, verify=trust, headers=through.headers)
    clients, numbers = {"direct": direct, "recording": through}, iter(range(10**9))
    with direct:
        for name in interleaved(list(clients), bench.rounds):
            times = [_first_token(clients[name], next(numbers)) for _ in range(bench.sized(100))]
            first.add(name, statistics.median(times))
    pieces = [piece for _ in range(20) for piece in (event({"choices": []}), 0.1)]
    bench.llm.on("*/chat/completions", stream([*pieces, event("[DONE]")]))
    proxies = {"direct": bench.llm.url, "recording": through.proxy_url}
    for name in interleaved(list(proxies), bench.rounds):
        wanted = [next(numbers) for _ in range(bench.sized(200))]
        gaps.add(name, asyncio.run(_longest_gap(proxies[name], wanted)))
    bench.llm.reset()
    bench.llm.say = suites.reply
    yield from (first, gaps)


def _load(project: Project, url: str, bodies: str, seconds: int) -> tuple[float, str]:
    script = project.write("load.lua", _WRK)
    command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "-s", script, url, "--", bodies]
    output = subprocess.check_output(command, text=True)
    trouble = re.search(r"(Non-2xx|Socket errors).*", output)
    return float(re.search(r"Requests/sec:\s*(\S+)", output)[1]), trouble[0] if trouble else ""


@contextlib.contextmanager
def _mitmproxy(project: Project, mitmdump: str) -> Iterator[str]:
    answer = json.dumps(folders.completion(0)).encode()
    addon = project.write("addon.py", _ADDON.format(answer=answer))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    where = ("--listen-host", "127.0.0.1", "--listen-port", port)
    process = project.spawn(
        mitmdump, "-q", "-s", addon, *where, "--set", "connection_strategy=lazy"
    )

    def listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listening)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()


def _first_token(client: httpx.Client, number: int) -> float:
    began = time.perf_counter()
    body = folders.body(number) | {"stream": True}
    with client.stream("POST", f"https://{_URL}", json=body) as answer:
        pieces = answer.raise_for_status().iter_raw()
        next(pieces)
        waited = time.perf_counter() - began
        list(pieces)
    return waited * 1000


async def _longest_gap(proxy: str, numbers: list[int]) -> float:
    async def one(number: int) -> float:
        reader, writer = await asyncio.open_connection("127.0.0.1", httpx.URL(proxy).port)
        body = json.dumps(folders.body(number) | {"stream": True})
        head = f"POST http://{_URL} HTTP/1.1\r\nHost: api.openai.com\r\nContent-Length: {len(body)}"
        writer.write(f"{head}\r\n\r\n{body}".encode())
        times = []
        while b"[DONE]" not in await reader.readuntil(b"\n\n"):
            times.append(time.perf_counter())
        await reader.readuntil(b"0\r\n\r\n")
        writer.close()
        return max(later - earlier for earlier, later in pairwise(times))

    return 1000 * max(await asyncio.gather(*map(one, numbers)))
