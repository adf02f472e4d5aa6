"""Each recorder, set up in a project of its own to match on bodies, and the floor."""

import re
import subprocess
import sys
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.suites import Suite
from tests.project import Project
from tests.standins.llm import KEYS

_SUMMARY = re.compile(r"(?m)^(\d+ (?:passed|failed).*) in \d.*$")
_EXIT_LIMIT = 20
_PLAIN = "import pytest\nMARKS = {marks}\ntraced = lambda client: client\n"
_TRACED = "import pytest\nfrom langsmith.wrappers import wrap_openai as traced\nMARKS = {marks}\n"
_MATCH = """
import pytest

@pytest.fixture(scope="module")
def vcr_config():
    return {{"match_on": ["method", "uri", "{body}"]}}
"""
# The SDK does all of its own work, and the transport none.
_CANNED = """
import json, httpx2

FILLER = " order refund parcel" * 19
HEAD = {"id": "chatcmpl-0", "created": 1, "model": "gpt-4o-mini"}
USAGE = {"prompt_tokens": 12, "completion_tokens": 7, "total_tokens": 19}

def event(text):
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": None}
    chunk = HEAD | {"object": "chat.completion.chunk", "choices": [choice]}
    return f"data: {json.dumps(chunk)}\\n\\n"

REST = "".join(event(FILLER[at : at + 8]) for at in range(0, len(FILLER) + 8, 8))

def answer(self, request):
    body = request.content
    end = body.index(b'"', body.rindex(b'"content":"') + 11)
    start = body[end - 20 : end].decode()
    if b'"stream":true' in body:
        events = f"{event(start)}{REST}data: [DONE]\\n\\n"
        return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=events)
    message = {"role": "assistant", "content": start + FILLER}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    whole = HEAD | {"object": "chat.completion", "choices": choices, "usage": USAGE}
    return httpx2.Response(200, json=whole)

httpx2.HTTPTransport.handle_request = answer
"""
# A replay has no proxy and the usual certificates, as on a user's machine. No name resolves.
_REPLAYING = dict.fromkeys(("https_proxy", "http_proxy", "SSL_CERT_FILE")) | KEYS


@dataclass(frozen=True)
class Contender:
    """Only its own pytest plugin is loaded."""

    plugin: str = ""
    conftest: str = ""
    module: str = _PLAIN.format(marks=[])
    record: tuple[str, ...] = ()
    replay: tuple[str, ...] = ()
    warm: bool = False
    reports: bool = False  # to LangSmith
    env: dict[str, str] = field(default_factory=dict)


_VCR = {"module": _PLAIN.format(marks="[pytest.mark.vcr]"), "record": ("--record-mode=once",)}
_MARKED = _TRACED.format(marks="[pytest.mark.langsmith]")
_REPLAY = ("--lsproxy-mode=replay",)
CONTENDERS = {
    "floor": Contender(conftest=_CANNED),
    "lsproxy": Contender("lsproxy", replay=_REPLAY),
    "lsproxy, started": Contender("lsproxy", replay=_REPLAY, warm=True),
    "cassetter": Contender("cassetter", _MATCH.format(body="json_body"), **_VCR),
    "vcrpy": Contender("recording", _MATCH.format(body="body"), **_VCR),
    "lsproxy, traced": Contender("lsproxy", module=_MARKED, replay=_REPLAY, reports=True),
    "lsproxy, unmarked": Contender("lsproxy", module=_TRACED.format(marks=[]), replay=_REPLAY),
    "langsmith[vcr]": Contender(
        "langsmith_plugin", module=_MARKED, reports=True, env={"LANGSMITH_TEST_CACHE": "tapes"}
    ),
}


class Timing(NamedTuple):
    seconds: float
    trouble: str = ""


class Entry:
    """A contender with one suite."""

    def __init__(self, contender: Contender, suite: Suite, project: Project, smith: dict[str, str]):
        self._contender, self._suite, self.project = contender, suite, project
        if not contender.warm:  # which shares the project of the one that is not
            project.create("" if contender.plugin == "lsproxy" else None)
        files = {"conftest.py": contender.conftest, "contender.py": contender.module}
        for name, text in (files | suite.files).items():
            project.write(name, text.encode())
        project.env |= contender.env | (smith if contender.reports else {})

    def record(self, limit: float) -> Timing:
        """The floor has nothing to record, but this leaves it with bytecode like the rest."""
        return self._pytest(self._contender.record, {}, limit)

    def replay(self, limit: float) -> Timing:
        if self._contender.warm:
            self.project.lsproxy("start", env=_REPLAYING).ok()
        try:
            return self._pytest(self._contender.replay, _REPLAYING, limit)
        finally:
            if self._contender.warm:
                self.project.lsproxy("stop").ok()

    def _pytest(self, arguments: tuple[str, ...], env: dict, limit: float) -> Timing:
        plugin = ("-p", self._contender.plugin) if self._contender.plugin else ()
        command = (sys.executable, "-m", "pytest", "-q", "--tb=line", *plugin, *arguments)
        began = time.perf_counter()
        process = self.project.spawn(*command, env=env | {"PYTHONUNBUFFERED": 1})
        summary, done = None, 0.0
        while (seconds := time.perf_counter() - began) < (done + _EXIT_LIMIT if done else limit):
            try:
                output = "".join(process.communicate(timeout=1))
            except subprocess.TimeoutExpired as running:
                summary = summary or _SUMMARY.search((running.stdout or b"").decode())
                done = done or (seconds if summary else 0)
                continue
            seconds, summary = time.perf_counter() - began, _SUMMARY.search(output)
            whole = process.returncode == 0 and f"{self._suite.tests} passed" in output
            return Timing(seconds, "" if whole else summary[1] if summary else output[-200:])
        process.kill()
        if summary:  # timed only to its last line, which is to its advantage
            return Timing(done, f"{summary[1]}, then never exited")
        return Timing(limit, f"stopped at {limit:g} s")
