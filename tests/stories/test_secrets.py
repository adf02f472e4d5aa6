"""No key, cookie or token reaches any file, and ordinary text is left alone."""

import base64
import json
import re

import pytest

from tests.standins.llm import OPENAI_KEY, Reply

SECRETS = {
    "the provider's key": OPENAI_KEY,
    "a key of no known shape": "plum9Tractor4velvet7Onion2quartz5Harbor8x",
    "a key in the query": "Qy7mZ2kLp9Xw4Rb8Tn3Vd6Hs1",
    "a key in a header of its own": "Hd3nF8sKq1Zx6Wc9Lm4Tb7Vy2",
    "a cookie sent": "Ck5rT9wQz2Lx7Nb4Mv8Hd3Fs6",
    "a cookie received": "Sc8yU3eWq6Pz1Kx5Jb9Gn4Dm7",
    "a token in the body": "Bd2hJ6kLm9Qw3Er7Ty1Ui5Op8",
    "a token in the environment": "En4vX8cZb2Nm6As9Df3Gh7Jk1",
    "a token received": "Rt6gB1nMk5Lo9Ij3Uh7Yg2Tf4",
    "a value that `redact` matches": "ACCT-48151623",
}
SUITE = """
    import json, os, pytest
    from calls import CHAT, ask, chat, post, saw

    S = json.loads(bytes.fromhex(os.environ["SAMPLES"]))

    def test_echoed_key():
        saw("key", ask("Echo my key"))

    def test_key_of_no_known_shape():
        saw("shapeless", ask("Echo my key again", key=S["a key of no known shape"]))

    def test_key_echoed_in_pieces():
        body = chat("Echo my key", stream=True)
        saw("pieces", post(CHAT, body, key=S["a key of no known shape"]))

    def test_key_echoed_in_pieces_by_anthropic():
        body = chat("Echo my key", stream=True)
        url = "https://api.anthropic.com/v1/messages"
        saw("anthropic", post(url, body, key=S["a key of no known shape"]))

    def test_other_places():
        headers = {
            "cookie": "session=" + S["a cookie sent"],
            "x-gateway-token": S["a key in a header of its own"],
        }
        body = chat("Hello", api_key=S["a token in the body"])
        url = "https://api.openai.com/v1/mirror?key=" + S["a key in the query"]
        assert post(url, body, headers=headers)[0] == 200

    def test_prompt_that_quotes_secrets():
        ask("Debug " + os.environ["CRM_ACCESS_TOKEN"])
        ask("Debug " + S["a value that `redact` matches"])
"""


@pytest.fixture(scope="module")
def recorded(make_module_project):
    project = make_module_project("redact = ['ACCT-\\d+']")
    llm = project.llm
    llm.reset()
    llm.keys = None

    def echo(request):
        if b"Echo my key" in request.body:
            llm.say = lambda prompt: request.headers["authorization"].split()[-1]
        else:
            llm.say = lambda prompt: prompt

    def mirror(request):
        body = {"headers": request.headers, "query": request.query, "body": request.json}
        headers = {
            "set-cookie": f"id={SECRETS['a cookie received']}; Secure",
            "x-request-id": request.headers["authorization"],
        }
        return Reply(body | {"access_token": SECRETS["a token received"]}, 200, headers, gzip=True)

    llm.on("*", echo)
    llm.on("*/mirror", mirror)
    project.env["SAMPLES"] = json.dumps(SECRETS).encode().hex()
    project.env["CRM_ACCESS_TOKEN"] = SECRETS["a token in the environment"]
    project.write("test_app.py", SUITE)
    project.pytest().expect(passed=6)
    llm.reset()
    return project


@pytest.mark.parametrize("kind", SECRETS)
def test_no_file_holds(recorded, kind):
    assert len(recorded.files()) == 6
    files = {path for top in (recorded.root, recorded.home) for path in top.rglob("*")}
    secret = SECRETS[kind].encode()
    for path in filter(lambda path: path.is_file(), files):
        data = path.read_bytes()
        assert secret not in data and base64.b64encode(secret)[:-4] not in data, path


def test_a_secret_streamed_in_pieces_cannot_be_put_together_again(recorded):
    secret = SECRETS["a key of no known shape"]
    seen = recorded.pytest(offline=True).expect(passed=6).seen
    for name in ("pieces", "anthropic"):
        deltas = re.findall(r'"(?:content|text)": ?"([^"]*)"', seen[name][1])
        assert "".join(deltas) == seen["shapeless"] == seen["key"] != secret
    stored = b"".join(recorded.files().values()).decode()
    assert not [start for start in range(0, 40, 8) if secret[start : start + 8] in stored]


def test_dummy_keys_are_not_hunted_through_prompts_and_answers(project, llm):
    llm.keys = None
    project.write(
        "test_app.py",
        """
        import os, pytest
        from calls import ask, saw

        @pytest.mark.parametrize("variable", ["OPENAI_API_KEY", "GROQ_API_KEY", "VLLM_API_KEY"])
        def test_dummy(variable):
            key = os.environ.get(variable, "another")
            saw(variable, ask("Write a test for ollama, not EMPTY", key=key))
        """,
    )
    dummies = {"OPENAI_API_KEY": "test", "GROQ_API_KEY": "ollama", "VLLM_API_KEY": "EMPTY"}
    seen = project.pytest(env=dummies).expect(passed=3).seen
    assert [
        data.count(b"Write a test for ollama, not EMPTY") for data in project.files().values()
    ] == [2] * 3
    assert project.pytest(offline=True, keys=True).expect(passed=3).seen == seen


def test_a_scrubbed_or_unpacked_answer_has_the_length_that_botocore_checks(project, llm):
    secret = "wJa1rXUtn7EMI9K7MDENG4bPxRfi3Y2StandIn8q"
    message = {"role": "assistant", "content": [{"text": f"Né avec {secret}"}]}
    usage = {"inputTokens": 1, "outputTokens": 2, "totalTokens": 3}
    llm.on("*/converse", Reply({"output": {"message": message}, "usage": usage}, gzip=True))
    project.write(
        "test_app.py",
        """
        import boto3
        from calls import saw

        def test_converse():
            client = boto3.client("bedrock-runtime", region_name="us-west-2")
            messages = [{"role": "user", "content": [{"text": "Hello"}]}]
            answer = client.converse(modelId="amazon.nova-lite-v1:0", messages=messages)
            saw("text", answer["output"]["message"]["content"][0]["text"])
        """,
    )
    keys = {"AWS_ACCESS_KEY_ID": "AKIASTANDIN7EXAMPLE4", "AWS_SECRET_ACCESS_KEY": secret}
    project.pytest(env=keys).expect(passed=1)
    text = project.pytest(offline=True).expect(passed=1).seen["text"]
    assert text.startswith("Né avec ") and secret not in text
    assert not any(b"AKIASTANDIN" in data for data in project.files().values())


@pytest.mark.parametrize("line", ["SERVICE_TOKEN={}", "export service_token = '{}' # ours\r"])
def test_a_secret_that_the_app_reads_from_a_dotenv_file_itself_is_not_stored(project, line):
    secret = "tok9Zx81kQp77abc"
    project.write("test_app.py", f"from calls import ask\ndef test_a(): ask('Use {secret}')")
    project.pytest().expect(passed=1)
    project.write(".env", line.format(secret).encode())
    assert secret not in project.lsproxy("check").refused("secret").text
    project.pytest("--lsproxy-mode=record").expect(passed=1)
    assert [secret.encode() in data for data in project.files().values()] == [False]
