"""A placeholder lets an SDK start with no key. It never hides a real key or goes upstream."""

import pytest

from tests.standins.llm import ANTHROPIC_KEY, OPENAI_KEY

RECORDED = """
    import os, pytest
    from calls import ask, chat, post, saw

    @pytest.mark.skipif(not os.environ.get("OPENAI_API_KEY"), reason="needs a key")
    def test_recorded():
        saw("keys", sorted(name for name in os.environ if name.endswith(("_KEY", "_TOKEN"))))
        ask("Hello")
        assert post("https://api.anthropic.com/v1/messages", chat("Hello"))[0] == 200
"""
NEW = """
    from calls import ask

    def test_new():
        ask("Something new")
"""


@pytest.fixture(scope="module")
def recorded(make_module_project):
    project = make_module_project()
    project.write("test_recorded.py", RECORDED)
    project.pytest().expect(passed=1)
    project.commit()
    return project


@pytest.fixture
def clone(recorded, make_project):
    return make_project(clone=recorded)


def test_only_providers_that_the_project_has_recorded_get_one(clone):
    keys = clone.pytest(offline=True).expect(passed=1).seen["keys"]
    assert {name.split("_")[0] for name in keys} - {"LSPROXY"} == {"OPENAI", "ANTHROPIC"}


def test_it_is_never_sent_upstream(clone, llm):
    clone.write("test_new.py", NEW)
    clone.pytest(keys=False).expect(passed=1, failed=1).says("OPENAI_API_KEY")
    assert llm.tunnels == []


@pytest.mark.parametrize(
    "conftest",
    [
        "import dotenv; dotenv.load_dotenv()",
        "import dotenv, pytest\n@pytest.fixture(autouse=True)\ndef key(): dotenv.load_dotenv()",
    ],
    ids=["at import", "in a fixture"],
)
def test_a_real_key_in_a_dotenv_file_wins(clone, llm, conftest):
    clone.write(".env", f"\ufeff# Keys\r\nexport OPENAI_API_KEY='{OPENAI_KEY}'\r\n")
    clone.write("conftest.py", conftest)
    clone.write("test_new.py", NEW)
    clone.pytest("test_new.py", keys=False).expect(passed=1)
    assert [r.headers["authorization"] for r in llm.requests] == [f"Bearer {OPENAI_KEY}"]


def test_a_real_key_in_another_variable_or_given_in_code_wins(clone, llm):
    clone.write(
        "test_new.py",
        """
        import os, anthropic
        from calls import chat

        def test_in_code():
            client = anthropic.Anthropic(api_key=os.environ["MY_CLAUDE"])
            client.messages.create(max_tokens=9, **chat("One"))

        def test_in_a_variable_set_later(monkeypatch):
            monkeypatch.setenv("ANTHROPIC_API_KEY", os.environ["MY_CLAUDE"])
            anthropic.Anthropic().messages.create(max_tokens=9, **chat("Two"))
        """,
    )
    clone.pytest("test_new.py", keys=False, env={"MY_CLAUDE": ANTHROPIC_KEY}).expect(passed=2)
    assert len(llm.requests) == 2
    for request in llm.requests:
        sent = [request.headers.get(name) for name in ("authorization", "x-api-key")]
        assert {value.removeprefix("Bearer ") for value in sent if value} == {ANTHROPIC_KEY}


def test_a_test_that_ran_only_thanks_to_a_placeholder_is_told_how_to_keep_its_skip(clone):
    clone.write("test_guarded.py", RECORDED.replace("Hello", "Never recorded"))
    result = clone.pytest(offline=True, env={"CI": 1}).expect(passed=1, failed=1)
    advice = [line for line in result.stdout.splitlines() if "placeholder" in line.lower()]
    assert any("skip" in line for line in advice), result.text
