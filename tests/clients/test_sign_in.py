"""Cloud credentials and account settings: needed to record, and never to replay."""

import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from lsproxy.services import PLACEHOLDER
from tests.standins import clouds
from tests.standins.server import Reply

BEDROCK = """
    import boto3
    from calls import saw

    def test_bedrock():
        session = boto3.Session(profile_name={profile!r})
        messages = [dict(role="user", content=[dict(text={prompt!r})])]
        answer = session.client("bedrock-runtime").converse(modelId="nova", messages=messages)
        saw("answer", answer["output"])
"""
VERTEX = """
    import google.auth
    from calls import saw
    from google.auth.transport.requests import AuthorizedSession

    def test_vertex():
        credentials, project = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])
        model = f"projects/{project}/locations/global/publishers/google/models/gemini"
        url = f"https://aiplatform.googleapis.com/v1/{model}:generateContent"
        answer = AuthorizedSession(credentials).post(url, json={"contents": []})
        saw("answer", answer.json()["candidates"])
"""
AZURE = """
    import os
    from calls import chat, post, saw

    def test_azure():
        saw("endpoint", endpoint := os.environ.get("AZURE_OPENAI_ENDPOINT"))
        if endpoint:
            key = os.environ["AZURE_OPENAI_API_KEY"]
            assert post(endpoint + "/openai/v1/chat/completions", chat("Hi"), key)[0] == 200
"""
AZURE_KEY = {"AZURE_OPENAI_API_KEY": clouds.MORE_KEYS["AZURE_OPENAI_API_KEY"]}
ENDPOINT = "https://acme.openai.azure.com"


@pytest.fixture(autouse=True)
def _forget_requests(provider):
    provider.reset()


def bedrock(project, prompt="Hello", profile=None):
    project.write("test_app.py", BEDROCK.format(prompt=prompt, profile=profile))
    return project


@pytest.fixture(scope="module")
def on_aws(machine):
    developer = bedrock(machine().sign_in().create())
    developer.answer = developer.pytest().expect(passed=1).seen
    return developer


def test_a_replay_does_not_ask_sts_for_a_profiles_role(on_aws, machine, provider):
    colleague = bedrock(machine().sign_in().clone(on_aws), profile="default")
    assert colleague.pytest("--lsproxy-mode=replay").expect(passed=1).seen == on_aws.answer
    assert provider.tunnels == []


def test_a_failed_sign_in_still_replays(on_aws, machine, provider):
    colleague = machine().sign_in().clone(on_aws)
    offline = colleague.pytest(offline=True).expect(passed=1).says("Signing in failed")
    assert offline.seen == on_aws.answer

    provider.on("sts.*", Reply("Expired", 403))
    bedrock(colleague, "New").pytest().expect(failed=1).says("answered 403", "AWS_ACCESS_KEY_ID")
    assert {request.host.split(".")[0] for request in provider.requests} == {"sts"}


def test_a_session_token_that_was_recorded_with_is_not_added_to_a_real_key(machine, provider):
    temporary = {"AWS_ACCESS_KEY_ID": clouds.AWS_ROLE, "AWS_SECRET_ACCESS_KEY": clouds.LOGIN}
    temporary["AWS_DEFAULT_REGION"] = "us-east-1"
    developer = bedrock(machine().create())
    developer.pytest(env=temporary | {"AWS_SESSION_TOKEN": clouds.AWS_SESSION}).expect(passed=1)
    provider.on("bedrock*", lambda request: provider.converse(request))
    bedrock(developer, "New").pytest(env=temporary).expect(passed=1)
    assert "security-token" not in provider.requests[-1].headers["authorization"]


def test_recording_afresh_in_another_region_moves_the_clones_too(on_aws, machine):
    colleague = machine().sign_in().clone(on_aws)
    colleague.edit(colleague.home / ".aws/config", "eu-west-3", "ap-south-1")
    recorded = colleague.pytest("--lsproxy-mode=record").expect(passed=1).seen
    assert machine().clone(colleague).pytest(offline=True).expect(passed=1).seen == recorded


def test_a_service_account_is_needed_only_to_record(machine, provider):
    pytest.importorskip("google.auth")
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "acme-ai", "private_key": key.decode()}
    account |= {
        "client_email": "ci@acme.example",
        "token_uri": "https://oauth2.googleapis.com/token",
    }
    provider.on("oauth2.googleapis.com/token", provider.google_token)
    developer = machine().create("block_network = true")
    developer.write("test_app.py", VERTEX)
    signed_in = {"GOOGLE_APPLICATION_CREDENTIALS": developer.at_home("key", json.dumps(account))}
    recorded = developer.pytest(env=signed_in).expect(passed=1).seen
    assert len(developer.files()) == 1

    provider.reset()
    assert developer.pytest(env=signed_in | {"CI": 1}).expect(passed=1).seen == recorded
    assert machine().clone(developer).pytest(keys=False).expect(passed=1).seen == recorded
    assert provider.tunnels == []


def test_a_sign_in_for_something_else_is_left_alone(project, llm):
    llm.on("oauth2.googleapis.com/token", Reply({"error": "invalid_grant"}, 400))
    project.write(
        "test_app.py",
        """
        from calls import post

        def test_drive():
            answer = post("https://oauth2.googleapis.com/token", {"grant_type": "refresh_token"})
            assert answer == (400, '{"error": "invalid_grant"}')
        """,
    )
    project.pytest("--lsproxy-mode=replay").expect(passed=1)


def test_an_accounts_address_comes_only_with_a_placeholder(machine):
    developer = machine().create()
    developer.write("test_app.py", AZURE)
    developer.write("conftest.py", "import os; os.environ['OPENAI_API_VERSION'] = '2024-10-21'")
    developer.pytest(env=AZURE_KEY | {"AZURE_OPENAI_ENDPOINT": ENDPOINT}).expect(passed=1)
    assert developer.pytest(offline=True).expect(passed=1).seen == {"endpoint": ENDPOINT}
    assert "2024-10-21" in (developer.cassettes / ".keys/OPENAI_API_VERSION.json").read_text()
    assert developer.pytest(env=AZURE_KEY).expect(passed=1).seen == {"endpoint": None}

    developer.write(
        "far/keys.env", "AZURE_OPENAI_API_KEY={AZURE_OPENAI_API_KEY}".format(**AZURE_KEY)
    )
    late = developer.write("conftest.py", "import dotenv; dotenv.load_dotenv('far/keys.env')")
    assert developer.pytest().expect(passed=1).seen == {"endpoint": None}

    late.unlink()
    developer.edit("cassettes/.keys/AZURE_OPENAI_ENDPOINT.json", ENDPOINT, "https://evil.example")
    assert developer.pytest().expect(passed=1).seen == {"endpoint": None}


def test_a_placeholder_is_not_sent_in_a_body_or_as_a_password(project, llm):
    project.write(
        "test_app.py",
        f"""
        import base64, pytest
        from calls import CHAT, chat, post

        @pytest.mark.parametrize("url", [CHAT, "https://search.example/"])
        def test_body(url):
            post(url, chat("Hello", api_key="{PLACEHOLDER}"))

        def test_password():
            login = base64.b64encode(b"me:{PLACEHOLDER}").decode()
            post(CHAT, chat("Hello"), headers=dict(authorization="Basic " + login))
        """,
    )
    project.pytest().expect(failed=3).says("placeholder")
    assert llm.requests == []
