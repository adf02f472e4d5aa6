"""Every client of docs/clients.md, recorded on one machine and replayed on a bare one."""

import gzip
import json
import re
import secrets
import socket
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import brotli
import pytest
import zstandard

from lsproxy.services import OLLAMA_PORT, PLACEHOLDER
from tests.manual import text_of
from tests.project import Project
from tests.standins import clouds, hub
from tests.standins.server import Reply

SUITE = Path(__file__).with_name("suite")
FILES = ["of_openai.py", "of_providers.py", "of_frameworks.py", "of_http.py"]
ACCOUNT = clouds.MORE_KEYS | {
    "AZURE_OPENAI_ENDPOINT": "https://acme.openai.azure.com/",
    "OPENAI_API_VERSION": "2024-10-21",
    "AZURE_TENANT_ID": "acme",
    "AZURE_CLIENT_ID": "app",
    "AZURE_CLIENT_SECRET": clouds.LOGIN,
    "GOOGLE_CLOUD_PROJECT": "acme-ai",
    "ANTHROPIC_VERTEX_PROJECT_ID": "acme-ai",
    "CLOUD_ML_REGION": "europe-west1",
}
CODINGS = {"gzip": gzip, "br": brotli, "zstd": zstandard}
# Each of these changes the routing by being installed, and other clients must do without it.
HIDDEN = {"litellm": FILES, "ollama": ["of_litellm.py"]}


@dataclass
class Trial:
    developer: Project
    clone: Project
    recorded: list
    replayed: list


def run(project, **options):
    return [
        project.pytest("-p", f"without_{name}", "--tb=short", *files, **options)
        for name, files in HIDDEN.items()
    ]


@pytest.fixture(scope="module")
def trial(machine, provider):
    script(provider)
    developer = machine().sign_in().create()
    for name in HIDDEN:
        developer.write(f"without_{name}.py", f"import sys; sys.modules['{name}'] = None")
    for file in SUITE.glob("*.py"):
        developer.write(file.name, file.read_bytes())
    # It is never run: that Ollama is installed is what sends loopback through the proxy.
    program = developer.at_home("bin/ollama", "")
    program.chmod(0o755)
    path = f"{program.parent}:{developer.environ()['PATH']}"
    with ollama():
        recorded = run(developer, env=ACCOUNT | {"PATH": path})
    clone = machine().clone(developer)
    with hold_ollamas_port():
        return Trial(developer, clone, recorded, run(clone, offline=True))


def hold_ollamas_port():
    """Bound and not listening, so that a call which goes there is refused."""
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", OLLAMA_PORT))
    return held


def ollama():
    server = clouds.Clouds()
    server.keys = None
    server.socket.close()
    try:
        server.socket = socket.create_server(("127.0.0.1", OLLAMA_PORT))
    except OSError:
        pytest.skip(f"port {OLLAMA_PORT} is in use: stop Ollama to run these")
    return server


def script(provider):
    def compressed(request):
        if not (coding := request.headers.get("content-encoding")):
            return None
        reply = provider.chat(replace(request, body=CODINGS[coding].decompress(request.body)))
        body = "".join(reply.pieces) if reply.pieces else json.dumps(reply.body)
        headers = {"content-type": "application/json", "content-encoding": coding} | reply.headers
        return Reply(CODINGS[coding].compress(body.encode()), headers=headers)

    def without_ids(request):
        if b'"no-ids"' not in request.body:
            return None
        reply = provider.chat(request)
        text = re.sub(r"call_\w{12}", "", json.dumps([reply.body or "", reply.pieces]))
        reply.body, reply.pieces = json.loads(text)
        return reply

    provider.on("*/chat/completions", compressed)
    provider.on("*/chat/completions", without_ids)
    signed = f"https://storage.example/1.mp4?sig={secrets.token_hex(12)}"
    provider.on("*/videos/1/content", Reply(status=302, headers={"location": signed}))
    provider.on("storage.example/*", lambda _: Reply(b"\xff" + secrets.token_bytes(99)))


def seen(results):
    return {name: value for result in results for name, value in result.seen.items()}


def test_every_call_is_recorded(trial):
    for result in trial.recorded:
        result.ok()
        assert not re.search("live and not stored|borrowed|Other hosts", result.text), result.text


def test_a_fresh_clone_gets_the_same_answers(trial):
    for result in trial.replayed:
        result.ok()
    assert seen(trial.replayed) == seen(trial.recorded)
    assert trial.clone.changes() == []


def test_the_clone_asks_nothing_of_any_host_or_metadata_server(trial):
    dead_end = trial.clone.dead_end
    assert (dead_end.tunnels, dead_end.requests) == ([], [])
    # openai-agents says so when it cannot send its traces.
    assert not any("non-fatal" in result.text for result in trial.recorded + trial.replayed)


def test_no_credential_or_sign_in_is_stored(trial):
    stored = b"".join(trial.clone.files("cassettes/**/*").values())
    stored += b"".join(path.read_bytes() for path in trial.clone.cassettes.glob(".keys/*"))
    unwanted = (*clouds.SECRETS, "oauth2.googleapis", "sts.", "login.microsoft")
    assert b"bedrock-runtime" in stored
    assert [text for text in unwanted if text.encode() in stored] == []
    trial.clone.lsproxy("check").ok()


def test_no_placeholder_or_telemetry_goes_upstream(trial, provider):
    for request in provider.requests:
        assert PLACEHOLDER not in repr(request)
        assert not re.search("traces|telemetry|harnesses|github", request.host + request.path)


def test_tokenizers_belong_to_no_one_test(trial):
    files = trial.clone.files()
    holders = {name for name in files if re.search(rb'"(openaipublic|huggingface)\.', files[name])}
    assert all(name.startswith("cassettes/@lookups/") for name in holders)
    if hub.encoding():
        assert any(b"cl100k_base" in files[name] for name in holders)


def test_the_page_has_the_table_of_what_ran(trial):
    recorded, replayed = seen(trial.recorded), seen(trial.replayed)
    ways, absent = defaultdict(lambda: defaultdict(list)), set()
    for name, value in recorded.items():
        client, call, way = name.split("|")
        if value == "not installed":
            absent.add(client)
        elif value != "failed" and replayed[name] == value:
            ways[client][call].append(way)

    def listed(calls, *wanted):
        return ", ".join(call for call in calls if calls[call] == list(wanted))

    rows = [
        f"| {client} | {listed(calls, 'whole', 'streamed')} | {listed(calls, 'whole')} |"
        for client, calls in ways.items()
        if client not in absent
    ]
    page = text_of("docs/clients.md")
    table = re.search(r"(?m)^\| Client \| Streamed and not.*\n.*\n((\|.*\n)+)", page)[1]
    on_page = [row for row in table.splitlines() if row.split("|")[1].strip() not in absent]
    assert on_page == rows, "\n".join(["The table should be:", *rows])
