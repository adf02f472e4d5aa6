"""What the preload does to a Node process, with no package installed."""

import json
import shutil
import socket

from lsproxy.routing import node as routing
from tests.node.conftest import FENCE, replay, run
from tests.standins.server import Reply, StandIn

APP = """
const { ask, askByAgent, saw } = require("./calls.cjs");
saw("fenced", process.env.FENCED);
ask("one").then((answer) => saw("fetch", answer));
askByAgent("two").then((answer) => saw("https", answer));
"""
ATTEMPTS = """
const { request, saw } = require("./calls.cjs");
const failure = (error) => String(error.cause ?? error);
for (const url of process.argv.slice(2)) {
  fetch(url).then((r) => r.text(), failure).then((got) => saw(`fetch ${url}`, got));
  request(url, {}).catch(failure).then((got) => saw(`request ${url}`, got));
}
"""


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def preloaded(node, *arguments, **variables):
    """Runs Node under a proxy that is down."""
    env = routing.variables({"NODE_OPTIONS": FENCE})
    env |= {"LSPROXY_URL": f"http://127.0.0.1:{closed_port()}", **variables}
    node.write("attempts.cjs", ATTEMPTS)
    return node.run("node", "attempts.cjs", *arguments, env=env).ok().seen


def test_a_pytest_test_owns_the_calls_of_its_node_subprocess(node):
    node.write("app.cjs", APP)
    node.write(
        "test_app.py",
        """
        import subprocess
        def test_app():
            subprocess.run(["node", "app.cjs"], check=True)
        """,
    )
    first = node.pytest().expect(passed=1)
    assert first.seen["fenced"] == "yes"
    assert [path.rpartition("/")[0] for path in node.files()] == ["cassettes/test_app/test_app"] * 2
    assert node.pytest(offline=True).expect(passed=1).seen == first.seen


def test_lsproxy_env_routes_a_shell_and_gives_its_options_back(node, llm):
    node.write("app.cjs", APP)
    node.lsproxy("start").ok()
    script = """
        eval "$(lsproxy env)"; eval "$(lsproxy env)"; node app.cjs; node app.cjs
        eval "$(lsproxy env --unset)"; echo "$NODE_OPTIONS"
    """
    result = node.run("bash", "-ec", script).ok()
    assert result.stdout.strip() == FENCE
    assert result.seen["fetch"].startswith("Answer ") and len(llm.requests) == 2


def test_a_script_that_replaces_node_options_is_still_routed(node):
    node.write("app.cjs", APP)
    script = f"NODE_OPTIONS='{FENCE}' node app.cjs"
    node.write("package.json", json.dumps({"scripts": {"test": script}}))
    first = run(node, "sh", "-c", script).ok().says("2 recorded")
    node.write(
        "test_app.py",
        """
        import subprocess
        def test_app():
            subprocess.run(["npm", "test"], check=True)
        """,
    )
    assert node.pytest(offline=True).expect(passed=1).seen == first.seen


def test_a_miss_fails_the_command_even_if_it_is_swallowed(node):
    node.write("app.cjs", 'require("./calls.cjs").ask("new").catch(() => {});')
    assert replay(node, "node", "app.cjs").refused("has no recording of", "1 missed").code == 1


def test_nothing_goes_direct_when_the_proxy_is_down(node, llm):
    seen = preloaded(node, llm.url, llm.url.replace("http", "https"))
    assert len(seen) == 4 and not llm.requests
    assert all("lsproxy is not running there" in error for error in seen.values()), seen


def test_no_proxy_names_hosts_suffixes_and_ports(node, llm):
    llm.on("*", Reply("direct"))
    exempt = [llm.url, "http://a.corp.test/", "http://corp.test/", "https://x.wild.test/"]
    proxied = [f"http://127.0.0.1:{closed_port()}", "http://notcorp.test/"]
    names = f"CORP.test, *.wild.test,127.0.0.1:{llm.port}"
    seen = preloaded(node, *exempt, *proxied, no_proxy=names)
    for client in "fetch", "request":
        assert seen[f"{client} {llm.url}"] == "direct"
        assert all("reach only loopback" in seen[f"{client} {url}"] for url in exempt[1:]), seen
        assert all("lsproxy is not running" in seen[f"{client} {url}"] for url in proxied), seen


def test_it_loads_from_a_path_with_spaces_and_quotes(node, llm, tmp_path, monkeypatch):
    folder = shutil.copytree(routing.PRELOAD.parent, tmp_path / """it's "a" b\\c $é*""")
    monkeypatch.setattr(routing, "PRELOAD", folder / routing.PRELOAD.name)
    assert "lsproxy is not running" in preloaded(node, llm.url)[f"fetch {llm.url}"]


def test_other_connections_work_as_they_did(node, llm):
    node.write("attempts.cjs", ATTEMPTS)
    node.write(
        "app.cjs",
        """
        require("./attempts.cjs");
        const { saw } = require("./calls.cjs");
        const net = require("net");
        const database = net.createServer((socket) => socket.end("ready")).listen(0, "127.0.0.1");
        database.on("listening", () => {
          const { port } = database.address();
          const socket = net.connect(port, "127.0.0.1").on("data", (greeting) => {
            saw("database", [String(greeting), socket.remotePort === port]);
            database.close();
          });
        });
        const session = require("http2").connect("https://api.openai.com");
        session.on("error", (error) => saw("http2", error.message));
        """,
    )
    nobody = f"http://127.0.0.1:{closed_port()}"
    with StandIn() as server:
        server.on("*", Reply("x" * 3_000_000))
        result = replay(node, "node", "app.cjs", server.url, nobody)
    assert result.seen["database"] == ["ready", True]
    for client in "fetch", "request":
        assert len(result.seen[f"{client} {server.url}"]) == 3_000_000
        assert "ECONNREFUSED" in result.seen[f"{client} {nobody}"]
    assert "cannot be recorded" in result.seen["http2"]
    result.refused("An HTTP/2 call to api.openai.com cannot be recorded")
