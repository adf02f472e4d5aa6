"""`lsproxy drift` against the stand-in provider."""

import json
from dataclasses import replace

from lsproxy.providers.http import Body
from tests.cassettes.shelf import Shelf, chat, post, said
from tests.standins.llm import ANTHROPIC_KEY, OPENAI_KEY, Reply, stream

WAS = "one two three four five six seven eight"


def costing(text, output_tokens):
    """gpt-4o-mini's output costs $0.60 a million tokens."""
    usage = {"prompt_tokens": 0, "completion_tokens": output_tokens}
    return replace(said(text), body=Body("json", said(text).body.value | {"usage": usage}))


def test_it_states_the_cost_asks_and_ranks_without_touching_a_cassette(project, llm):
    project.write(
        "test_a.py",
        """
        from calls import CHAT, ask, chat, post
        def test_same(): ask("same")
        def test_same_again(): ask("same")
        def test_little(): post(CHAT, chat("little", stream=True))
        def test_much():
            import os
            key = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
            body = chat("much", model="claude-haiku-4-5")
            post("https://api.anthropic.com/v1/messages", body, headers=key)
        def test_vectors():
            body = {"model": "text-embedding-3-small", "input": ["a"], "encoding_format": "base64"}
            post("https://api.openai.com/v1/embeddings", body)
        def test_state():
            body = {"model": "gpt-4o-mini", "input": "a", "previous_response_id": "resp_1"}
            post("https://api.openai.com/v1/responses", body)
        """,
    )
    llm.say = lambda _: WAS
    project.pytest().expect(passed=6)
    project.commit()
    llm.reset()
    stated = "3 live calls to api.openai.com with OPENAI_API_KEY", "will cost about $0.0000"
    project.lsproxy("drift", "--dry-run").ok().says(*stated, "Skipping 1 call: the call reads")
    project.lsproxy("drift", input="").refused(*stated, "add --yes")
    project.lsproxy("drift", "--yes", keys=False).ok().says("OPENAI_API_KEY is not set")
    assert not llm.tunnels

    now = {"same": WAS, "little": WAS.replace("four", "4"), "much": f"\x1b[2J {OPENAI_KEY} eight"}
    llm.say = now.get
    result = project.lsproxy("drift", "--model", "-", input="y\n").ok()
    result.says("3 of 5 answers moved. Asked 4 calls for $0.0000", "12% test_a.py::test_little")
    assert result.stdout.index("test_much") < result.stdout.index("test_little")
    assert "test_same" not in result.text and "\x1b" not in result.text
    assert OPENAI_KEY not in result.text
    for request in llm.requests:
        assert (OPENAI_KEY in str(request.headers)) == (request.host == "api.openai.com")
        assert (ANTHROPIC_KEY in str(request.headers)) == (request.host == "api.anthropic.com")
    assert len(llm.requests) == 4 and not project.changes()

    # Under lsproxy's own routing it still reaches the provider, not the cassettes.
    inside = project.lsproxy(
        "run", "--", "lsproxy", "drift", "test_a.py::test_little", "-y", "--json"
    )
    [found] = json.loads(inside.ok().stdout)
    assert (found["distance"], found["old"], found["new"]) == (0.125, WAS, now["little"])
    assert not project.changes()


def test_it_stops_at_max_spend(project, llm):
    shelf = Shelf(project.root)
    for n in range(5):
        shelf.put(f"t.py::test_{n}", chat(f"{n}"), costing(WAS, 100_000))
    shelf.put("t.py::test_unpriced", chat(model="nobody-knows"))
    llm.on("*", Reply(costing(WAS, 200_000).body.value))  # twice the estimate
    project.write("lsproxy.toml", "max_spend = 0.25")
    result = project.lsproxy("drift", "--yes")
    result.refused("about $0.3000", "price is unknown", "for $0.2400", "3 calls not compared")
    assert len(llm.requests) == 2


def test_a_provider_that_fails_is_not_drift_but_a_retired_model_is(project, llm):
    shelf = Shelf(project.root)
    replies = {
        "busy": Reply({"error": {"message": "slow down"}}, 429),
        "moved": Reply("", 307, {"location": "https://other.example/v1/chat/completions"}),
        "cut": stream(["data: {}\n\n"], cut=True),
        "retired": Reply({"error": {"message": "no such model"}}, 404),
    }
    for name in replies:
        shelf.put(f"t.py::test_{name}", chat(name))
    llm.on("*", lambda request: replies[request.json["messages"][0]["content"]])
    project.lsproxy("drift", "-y").refused(
        "429: slow down", "never follows", "cut short", "100% t.py::test_retired", "1 of 1 answer"
    )
    assert {request.host for request in llm.requests} == {"api.openai.com"}

    llm.reset()
    project.lsproxy("drift", "-y", env={"SSL_CERT_FILE": None}).refused("CERTIFICATE_VERIFY_FAILED")
    assert not llm.requests
    wrong = {"OPENAI_API_KEY": "not-the-right-1"}
    project.lsproxy("drift", "-y", "--max-spend", "1", env=wrong).refused("4 calls", "refused the")
    assert len(llm.requests) == 1


def test_a_strangers_pull_request_cannot_send_a_key_elsewhere(project, llm):
    shelf = Shelf(project.root)
    hosts = "other.example", "theirs.openai.azure.com", "$OPENAI_BASE_URL", f"127.0.0.1:{llm.port}"
    requests = [chat(host=host) for host in hosts]
    requests += [
        chat(api_base="https://other.example"),
        post({"model": "gpt-4o", "input": "a", "tools": [{"type": "mcp"}]}, "/v1/responses"),
        post({"model": "gpt-4o", "training_file": "f"}, "/v1/fine_tuning/jobs"),
        replace(chat(), method="DELETE"),
        chat("LSPROXY_REDACTED"),
    ]
    for n, request in enumerate(requests):
        shelf.put(f"t.py::test_{n}", request)
    project.write("lsproxy.toml", f"hosts = ['other.example', '127.0.0.1:{llm.port}']")
    project.write(".env", "OPENAI_BASE_URL=https://other.example/v1")
    azure = {"AZURE_OPENAI_API_KEY": "azure-key-1234"}
    project.lsproxy("drift", "--yes", env=azure).ok().says("There is no call to ask again")
    assert not llm.tunnels and not llm.requests

    project.lsproxy("drift", "--yes", env={"OPENAI_BASE_URL": f"{llm.url}/v1"}).ok()
    assert [request.via for request in llm.requests] == ["direct"]
