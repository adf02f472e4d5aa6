"""Which traffic is recorded, how it gets to the engine, and how it goes on from there."""

import ssl
import stat
import sys

import httpx
import pytest

from tests.standins.llm import LLM, OPENAI_KEY, Reply

ONE_CALL = """
    import os
    from calls import ask, saw

    def test_one():
        saw("environment", dict(os.environ))
        saw("answer", ask("Hello"))
"""


@pytest.mark.parametrize("spelling", ["https_proxy", "HTTPS_PROXY", "ALL_PROXY"])
def test_a_call_is_recorded_and_goes_on_through_the_companys_proxy(project, llm, spelling):
    project.write("test_app.py", ONE_CALL)
    env = {"https_proxy": None, "http_proxy": None, spelling: llm.url}
    env["no_proxy"] = "localhost,[::1],.corp"
    inside = project.pytest(env=env).expect(passed=1).seen["environment"]
    assert llm.tunnels == ["api.openai.com:443"] and len(project.files()) == 1
    for name in ("https_proxy", "http_proxy", "no_proxy"):
        assert inside.get(name) == inside.get(name.upper()) != llm.url
    assert "[::1]" not in inside.get("no_proxy", "")


def test_no_proxy_does_not_take_a_replay_round_the_engine(project):
    project.write("test_app.py", ONE_CALL)
    answer = project.pytest().expect(passed=1).seen["answer"]
    for bypass in ({"no_proxy": "*"}, {"NO_PROXY": ".openai.com"}):
        result = project.pytest(offline=True, env=bypass | {"CI": 1}).expect(passed=1)
        assert result.seen["answer"] == answer


def test_upstream_certificates_are_verified(project, llm):
    project.write("test_app.py", ONE_CALL)
    result = project.pytest(env={"SSL_CERT_FILE": project.dead_end.ca_file}).expect(failed=1)
    result.says("certificate")
    assert llm.tunnels and llm.requests == []


def test_our_certificates_pass_strict_checks_and_the_authoritys_key_is_private(project):
    project.write(
        "test_app.py",
        """
        import ssl, urllib.error, urllib.request, pytest

        def test_strict():
            context = ssl.create_default_context()
            context.verify_flags |= ssl.VERIFY_X509_STRICT
            with pytest.raises(urllib.error.HTTPError, match="401"):
                urllib.request.urlopen("https://api.openai.com/v1/models", context=context)
        """,
    )
    project.pytest().expect(passed=1)
    files = [path for path in project.home.rglob("*") if path.is_file()]
    keys = [path for path in files if b"PRIVATE KEY" in path.read_bytes()]
    assert keys and not any(b"PRIVATE KEY" in data for data in project.files("**/*").values())
    if sys.platform != "win32":
        assert {stat.S_IMODE(path.stat().st_mode) for path in keys} == {0o600}


def test_llm_traffic_is_recorded_and_the_rest_is_passed_on(make_project, llm):
    project = make_project("hosts = ['*.named.example']\nignore_hosts = ['ignored.example']")
    llm.on("*/lookup", lambda request: Reply({"number": len(llm.requests)}))
    project.write(
        "test_app.py",
        """
        from calls import chat, post, saw

        def test_hosts():
            saw("shaped", post("https://gateway.example/v1/chat/completions", chat("Hello")))
            saw("ignored", post("https://ignored.example/v1/chat/completions", chat("Hello")))
            saw("named", post("https://search.named.example/lookup"))
            saw("other", post("https://weather.example/lookup", {"city": "Oslo"}))
            saw("plain", post("http://weather.example/lookup"))
        """,
    )
    first, second = (project.pytest().expect(passed=1).seen for _ in range(2))
    assert {status for status, _ in second.values()} == {200}
    assert [name for name in first if first[name] == second[name]] == ["shaped", "named"]
    other = llm.requests[-2]
    assert other.json == {"city": "Oslo"} and OPENAI_KEY in other.headers["authorization"]


def test_langsmith_and_package_hosts_are_tunnelled_unread(project, llm):
    llm.on("*", Reply("Hello"))
    # Trusting the stand-in's authority alone, the client would refuse a certificate of ours.
    trust = ssl.create_default_context(cafile=llm.ca_file)
    with httpx.Client(proxy=project.start().proxy_url, verify=trust, trust_env=False) as client:
        for host in ("api.smith.langchain.com", "pypi.org"):
            assert client.get(f"https://{host}/").text == "Hello"
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            client.get("https://api.openai.com/")


def test_block_network_refuses_other_hosts_and_still_records(make_project, llm):
    project = make_project("block_network = true")
    project.write(
        "test_app.py",
        """
        import pytest
        from calls import ask, post

        def test_llm():
            ask("Hello")

        @pytest.mark.parametrize("scheme", ["http", "https"])
        def test_other(scheme):
            assert post(f"{scheme}://weather.example/today")[0] == 404
        """,
    )
    project.pytest().expect(passed=1, failed=2).says("weather.example", "block_network")
    assert [request.host for request in llm.requests] == ["api.openai.com"]


def test_a_local_model_server_is_known_by_its_variable_and_not_by_its_port(project):
    project.write(
        "test_app.py",
        """
        import os
        from calls import ask, post, saw

        def test_local():
            saw("answer", ask("Hello", os.environ["OPENAI_BASE_URL"] + "/chat/completions"))

        def test_own_app():
            assert post(os.environ["APP"] + "/v1/models", key=os.environ["APP_PASS"])[0] == 200
        """,
    )
    with LLM() as model, LLM() as app:
        project.env |= {"APP": app.url, "APP_PASS": OPENAI_KEY, "NO_PROXY": "localhost,127.0.0.1"}
        seen = project.pytest(env={"OPENAI_BASE_URL": f"{model.url}/v1"}).expect(passed=2).seen
        moved = {"OPENAI_BASE_URL": f"http://localhost:{project.dead_end.port}/v1", "CI": 1}
        assert project.pytest(offline=True, env=moved).expect(passed=2).seen == seen
        assert (len(model.requests), len(app.requests), len(project.files())) == (1, 2, 1)


def test_one_request_has_one_key_through_either_door(project, llm):
    client = project.start()
    body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Hello"}]}
    proxied = client.post("https://api.openai.com/v1/chat/completions", json=body)
    door = f"{client.proxy_url}/api.openai.com/v1/chat/completions"
    direct = httpx.post(door, json=body, headers=client.headers, trust_env=False)
    assert direct.raise_for_status().json() == proxied.json()
    assert len(llm.requests) == 1


@pytest.mark.parametrize("mode", ["auto", "replay", "off"])
def test_a_client_that_dials_an_llm_host_directly_fails_its_test(project, mode):
    # Names do not resolve in these processes, so the dial goes nowhere even with no guard.
    project.write(
        "test_app.py",
        """
        import contextlib, http.client, pytest

        @pytest.mark.parametrize("host", ["api.openai.com", "weather.example"])
        def test_dials(host):
            with contextlib.suppress(Exception):
                http.client.HTTPSConnection(host).connect()
        """,
    )
    result = project.pytest(f"--lsproxy-mode={mode}")
    if mode == "off":
        result.expect(passed=2)
    else:
        result.expect(passed=1, failed=1).says("test_dials[api.openai.com]", "directly", "proxy")
