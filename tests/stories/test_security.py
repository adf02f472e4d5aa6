"""Who can use an engine, what a stranger's cassette can do, and the limits on input."""

import gzip
import json
import os
import re
import socket
import stat
import sys
from pathlib import Path

import httpx
import pytest

from tests.standins.llm import Reply

CHAT = "https://api.openai.com/v1/chat/completions"
BODY = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Hello"}]}
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module")
def running(make_module_project):
    project = make_module_project()
    return project, project.start()


def address(project):
    return json.loads((project.root / ".lsproxy/engine.json").read_text())


def pid_of(project):
    return re.search(r"process (\d+)", project.lsproxy("status").ok().stdout)[1]


def talk(port, data, *, hang_up=True):
    with socket.create_connection(("127.0.0.1", port), 30) as connection:
        connection.sendall(data)
        if not hang_up:
            return connection.recv(65536)
        return connection.makefile("rb").read()


@linux
def test_it_listens_on_loopback_only(running):
    pid = pid_of(running[0])
    sockets = {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [row.split() for name in ("tcp", "tcp6") for row in _table(name)]
    listening = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    assert [local.split(":")[0] for local in listening] == ["0100007F"] * 2


def _table(name):
    path = Path("/proc/net", name)
    return path.read_text().splitlines()[1:] if path.exists() else []


@pytest.mark.parametrize(
    "opening",
    [
        b'{"op": "stop"}\n',
        b'{"op": "stop", "token": "wrong"}\n',
        b'{"op": "stop", "token": "\\u00e9"}\n',
        b'{"op": "stop", "token": null}\n',
        b'POST / HTTP/1.1\r\nHost: localhost\r\n\r\n{"op": "stop"}\n',
        b"x" * 2000,
    ],
    ids=range(6),
)
def test_the_control_channel_needs_the_owners_token(running, opening):
    project, _ = running
    assert talk(address(project)["port"], opening) == b""
    assert project.lsproxy("status").code == 0
    if sys.platform != "win32":
        assert stat.S_IMODE((project.root / ".lsproxy/engine.json").stat().st_mode) == 0o600


def test_a_program_that_took_over_a_dead_engines_port_is_told_nothing(project):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        stale = {"port": stranger.getsockname()[1], "token": "t", "proof": "p"}
        project.write(".lsproxy/engine.json", json.dumps(stale | {"root": str(project.root)}))
        project.write("test_app.py", "def test_nothing(): pass")
        process = project.spawn(sys.executable, "-m", "pytest", "-p", "lsproxy")
        with stranger.accept()[0] as connection:
            connection.sendall(b'{"ok": {"proof": "guess", "build": ""}}\n')
            assert json.loads(connection.makefile("rb").read()) == {"op": "hello", "token": "t"}
        assert "1 passed" in process.communicate(timeout=60)[0]


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://page.example"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"host": "rebound.example"},
    ],
    ids=str,
)
def test_a_web_page_cannot_use_either_door(running, llm, headers):
    _, client = running
    door = f"{client.proxy_url}/api.openai.com/v1/chat/completions"
    assert httpx.post(door, json=BODY, headers=headers, trust_env=False).status_code == 403
    if "host" not in headers:
        assert client.post(CHAT, json=BODY, headers=headers).status_code == 403
    assert llm.requests == []


def test_a_link_among_the_cassettes_is_neither_read_nor_written_through(project, llm, tmp_path):
    test = "from calls import ask\ndef test_folder(): ask('A')\ndef test_file(): ask('B')"
    project.write("test_app.py", test)
    project.pytest().expect(passed=2)
    folder = project.cassettes / "test_app/test_folder"
    (file,) = (project.cassettes / "test_app/test_file").iterdir()
    for inside in (folder, file):
        inside.rename(outside := tmp_path / inside.name)
        inside.symlink_to(outside)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.json")}
    for mode in ("replay", "auto", "record"):
        project.pytest(f"--lsproxy-mode={mode}").expect(failed=2).says("link", "not a plain file")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.json")} == before


def test_a_cassette_cannot_name_a_place_or_a_variable_of_its_own(project, tmp_path):
    test = "import os\nfrom calls import ask, saw\ndef test_old(): ask(saw('has', 'Hello'))"
    project.write("test_app.py", f"{test}; assert 'PYTHONSTARTUP' not in os.environ")
    project.pytest().expect(passed=1)
    ((name, data),) = project.files().items()
    project.write(name, json.dumps(json.loads(data) | {"scope": f"../../../{tmp_path}/out"}))
    project.write("cassettes/.keys/PYTHONSTARTUP.json", "{}")
    project.edit("test_app.py", "test_old", "test_new")
    project.pytest(offline=True).expect(passed=1)
    assert len(project.files()) == 2 and list(tmp_path.iterdir()) == []


def test_a_50_mb_request_records_and_replays(running, llm):
    llm.on("*", Reply({"choices": []}))
    body = BODY | {"messages": [{"role": "user", "content": "A long page. " * 4_000_000}]}
    assert [running[1].post(CHAT, json=body).status_code for _ in range(2)] == [200, 200]
    assert len(llm.requests) == 1 and len(llm.requests[0].body) > 50_000_000


@linux
def test_input_past_a_limit_is_refused_under_a_memory_cap(project, llm):
    import resource

    client = project.start()
    resource.prlimit(int(pid_of(project)), resource.RLIMIT_DATA, (900 * 2**20,) * 2)
    port = httpx.URL(client.proxy_url).port
    head = b"POST http://api.openai.com/v1/chat/completions HTTP/1.1\r\n"
    promised = talk(port, head + b"Content-Length: 99999999999\r\n\r\n", hang_up=False)
    assert promised.startswith(b"HTTP/1.1 413") and b"256 MiB" in promised
    endless = client.post(CHAT, content=(bytes(2**20) for _ in range(1000)))
    assert endless.status_code == 413
    bomb = gzip.compress(bytes(2**24)) * 200
    assert "256 MiB" in client.post(CHAT, content=bomb, headers={"content-encoding": "gzip"}).text
    for depth in (201, 1_000_000):
        assert "200 levels" in client.post(CHAT, content=b"[" * depth + b"]" * depth).text
    padded = talk(port, head + b"X-Padding: " + b"x" * 2**21, hang_up=False)
    assert padded.startswith(b"HTTP/1.1 431")
    assert llm.requests == []
    assert client.post(CHAT, json=BODY).status_code == 200


@pytest.mark.parametrize("link", [".lsproxy", ".lsproxy/engine.log", ".lsproxy/cassettes.lock"])
def test_a_link_in_the_state_folder_is_not_written_through(project, tmp_path, link):
    (precious := tmp_path / "engine.log").write_text("Mine")
    (project.root / link).parent.mkdir(exist_ok=True)
    (project.root / link).symlink_to(tmp_path if link == ".lsproxy" else precious)
    project.write("test_app.py", "from calls import ask\ndef test_one(): ask('A')")
    project.lsproxy("start").refused("symbolic link")
    project.pytest().refused("symbolic link")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["Mine"]
