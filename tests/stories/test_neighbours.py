"""Tests that change the clock, the folder, the environment or the process still replay."""

import pytest

SUITE = """
    import datetime, http.server, multiprocessing, os, subprocess, sys, threading
    from unittest import mock
    import freezegun, httpx, pytest, respx, time_machine
    from calls import ask, saw

    @freezegun.freeze_time("2001-02-03")
    def test_freezegun(lsproxy):
        saw("freezegun", [ask(f"It is {datetime.date.today()}"), len(lsproxy.calls)])

    @time_machine.travel(datetime.datetime(2099, 1, 1), tick=False)
    def test_time_machine():
        saw("time machine", ask(f"It is {datetime.date.today()}"))

    def test_chdir(monkeypatch, tmp_path):
        monkeypatch.chdir(tmp_path)
        saw("chdir", ask("Elsewhere"))
        assert os.listdir() == []

    def test_cleared_environment():
        only = {"OPENAI_API_KEY": os.environ["OPENAI_API_KEY"]}
        with mock.patch.dict(os.environ, only, clear=True):
            headers = {"authorization": "Bearer " + only["OPENAI_API_KEY"]}
            answer = httpx.get("https://api.openai.com/v1/models", headers=headers)
        saw("cleared", answer.raise_for_status().json())

    def test_subprocess_with_a_bare_environment():
        kept = ("OPENAI_API_KEY", "PYTHONPATH", "SYSTEMROOT")
        env = {name: os.environ[name] for name in kept if name in os.environ}
        code = "from calls import ask; print(ask('From a child'))"
        saw("child", subprocess.check_output([sys.executable, "-c", code], env=env, text=True))

    @respx.mock
    def test_respx(lsproxy):
        respx.get("https://api.openai.com/v1/models").respond(json={"mocked": True})
        assert httpx.get("https://api.openai.com/v1/models").json() == {"mocked": True}
        saw("respx", ask("Not through httpx"))
        assert len(lsproxy.calls) == 1

    @pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
    def test_fork():
        with multiprocessing.get_context("fork").Pool(2) as pool:
            saw("fork", pool.map(ask, ["One", "Two", "Three"]))

    def test_live_server():
        class App(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(ask("From the app").encode())

        with http.server.HTTPServer(("127.0.0.1", 0), App) as server:
            threading.Thread(target=server.handle_request).start()
            url = f"http://127.0.0.1:{server.server_port}"
            saw("server", httpx.get(url).text)
        with pytest.raises(httpx.TransportError):
            httpx.get(url)
"""
ONE_CALL = """
    from calls import ask, post

    def test_llm():
        ask("Hello")

    def test_elsewhere():
        post("https://weather.example/today")
"""


def test_each_replays_what_it_recorded(project):
    project.write("test_app.py", SUITE)
    seen = project.pytest().ok().seen
    assert len(seen) >= 7 and len(project.files()) >= 7
    assert project.pytest(offline=True, env={"CI": 1}).ok().seen == seen


def test_a_cleared_environment_with_no_key_fails_clearly_and_never_goes_live(project, llm):
    project.write(
        "test_app.py",
        """
        import os
        from unittest import mock
        from calls import ask

        @mock.patch.dict(os.environ, clear=True)
        def test_cleared():
            ask("Hello", key="sk-in-code")
        """,
    )
    project.pytest().expect(failed=1).says("directly", "if you clear the environment")
    assert llm.tunnels == []


@pytest.mark.parametrize(
    "plugin, block, allow",
    [
        ("socket", "--disable-socket", "--allow-hosts=127.0.0.1"),
        ("recording", "--block-network", "--allowed-hosts=127.0.0.1"),
    ],
)
def test_a_network_block_holds_through_the_proxy(project, llm, plugin, block, allow):
    project.write("test_app.py", ONE_CALL)
    options = {"plugins": [plugin]}
    project.pytest(block, **options).expect(failed=2).says(allow)
    project.pytest(block, allow, **options).expect(failed=2).says("--lsproxy-mode=auto")
    assert llm.requests == []
    project.pytest(block, allow, "--lsproxy-mode=auto", **options).expect(passed=1, failed=1)
    project.pytest(block, allow, **options).expect(passed=1, failed=1).says("weather.example")
    assert [request.host for request in llm.requests] == ["api.openai.com"]


def test_a_call_that_vcrpy_does_not_serve_is_ours(project, llm):
    project.write(
        "test_app.py",
        """
        import pytest, subprocess, sys

        @pytest.mark.vcr
        def test_child():
            subprocess.check_call([sys.executable, "-c", "from calls import ask; ask('Hello')"])
        """,
    )
    options = {"plugins": ["recording"]}
    project.pytest(env={"CI": 1}, **options).expect(failed=1).says("no recording")
    assert llm.tunnels == []
    project.pytest("--disable-recording", **options).expect(passed=1)
    assert len(project.files()) == 1
