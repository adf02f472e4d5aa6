"""What must reach neither the run log nor LangSmith."""

import json

import pytest

from tests.standins.llm import OPENAI_KEY
from tests.tracing.logged import Logged, calls, stored

SECRETS = {
    "fixture": "fx-7Hq2Lm9Zt4Kd8Rw1",
    "settings": "st-3Vb6Ny1Jc5Px0Ge7",
    "object": "ob-9Ds4Tk7Mf2Wq6Ua3",
    "variable": "ev-5Zr8Bh3Ln6Yc1Xo4",
    "header": "hd-2Kp7Fw4Qs9Vj5Ei8",
}


def test_no_secret_is_logged_or_sent(project, langsmith):
    project.write("secrets.json", json.dumps(SECRETS))
    project.write(
        "test_app.py",
        """
        import json, os, types
        import openai, pytest
        import pytest_lsproxy as ls
        from calls import ask
        from langsmith import traceable, wrappers

        S = json.load(open("secrets.json"))
        pytestmark = pytest.mark.langsmith

        @pytest.fixture
        def vendor_token(): return S["fixture"]
        @pytest.fixture
        def settings(): return {"region": "eu", "password": S["settings"]}
        @pytest.fixture
        def hidden(): return types.SimpleNamespace(search_key=S["object"])
        @pytest.fixture
        def client(hidden): return wrappers.wrap_openai(openai.OpenAI())

        def in_pieces(text):
            yield from (text[at : at + 5] for at in range(0, len(text), 5))

        @pytest.mark.parametrize("key", [os.environ["OPENAI_API_KEY"]])
        def test_leaky(vendor_token, settings, client, key):
            everything = " ".join(S.values())
            client.chat.completions.create(
                model="gpt-4o-mini", messages=[{"role": "user", "content": "hi"}],
                extra_headers={"x-vendor-key": S["header"]},
            )
            traceable(name="tool")(lambda text, client: text)(everything, client)
            ask(f"use {vendor_token}")
            list(traceable(in_pieces)(everything))
            ls.log_outputs({"said": everything, everything: key})
            ls.log_feedback(key="k", score=1, comment=everything)
            assert not everything
        """,
    )
    env = langsmith.environ | {"SEARCH_API_KEY": SECRETS["variable"]}
    project.pytest(env=env).expect(failed=1)
    [result] = Logged(project).results
    assert result["inputs"]["settings"] == {"region": "eu", "password": "LSPROXY_REDACTED"}
    assert len(calls(result)) == 2 and len(langsmith.runs) == 5
    [pieces] = (span["outputs"] for span in result["spans"] if span["name"] == "in_pieces")
    assert "".join(pieces["output"]).split() == ["LSPROXY_REDACTED"] * len(SECRETS)
    sent = repr([langsmith.runs, langsmith.examples, langsmith.feedback, langsmith.projects])
    for secret in (*SECRETS.values(), OPENAI_KEY, env["LANGSMITH_API_KEY"]):
        assert secret not in sent and secret.encode() not in stored(project)


HIDDEN = """
import os, re
import openai, pytest
from calls import ask
from langsmith import Client, expect, traceable, wrappers
from langsmith.anonymizer import create_anonymizer

def client(**rules):
    return Client(auto_batch_tracing=False, **rules)

def exercise(question):
    messages = [{"role": "user", "content": question}]
    wrappers.wrap_openai(openai.OpenAI()).chat.completions.create(model="gpt-4o", messages=messages)
    try:
        expect.value(ask(question)).to_contain("nothing")
    except AssertionError as error:
        error.add_note(f"for {question}")
        raise

CASE = pytest.mark.parametrize("question, expected", [("ann@example.com", "bob@example.com")])
anonymizer = create_anonymizer([{"pattern": r"\\w+@example\\.com", "replace": "<email>"}])

@pytest.mark.langsmith(output_keys=["expected"], client=MARKED)
@CASE
def test_it(question, expected):
    exercise(question)
"""


def hidden_run(project, langsmith, marked, **env):
    project.write("test_app.py", HIDDEN.replace("MARKED", marked))
    project.pytest(env=langsmith.environ | env).expect(failed=1)
    sent = repr([langsmith.runs, langsmith.examples, langsmith.feedback])
    assert "@example.com" not in sent and b"@example.com" not in stored(project)
    [result], [example] = Logged(project).results, langsmith.examples.values()
    assert [span["llm"]["input_tokens"] for span in result["spans"]] == [12, 12]
    return result, example


def test_the_hide_variables_hold_for_every_span_and_the_example(project, langsmith):
    env = {"LANGSMITH_HIDE_INPUTS": "true", "LANGSMITH_HIDE_OUTPUTS": "true"}
    result, example = hidden_run(project, langsmith, "None", **env)
    assert not example["inputs"] and not example["outputs"]
    assert result["error"] == "AssertionError"


def test_a_clients_anonymizer_holds_for_every_span_and_the_example(project, langsmith):
    result, example = hidden_run(project, langsmith, "client(anonymizer=anonymizer)")
    assert (example["inputs"], example["outputs"]) == (
        {"question": "<email>"},
        {"expected": "<email>"},
    )
    assert [span["inputs"]["messages"][0]["content"] for span in calls(result)] == ["<email>"] * 2


def test_a_clients_run_processor_holds_for_every_span_and_the_example(project, langsmith):
    process = "lambda runs: [anonymizer(run) for run in runs]"
    marked = f"client(process_buffered_run_ops={process}, run_ops_buffer_size=1)"
    marked += ", metadata={'customer': 'cy@example.com'}"
    result, example = hidden_run(project, langsmith, marked)
    assert (example["inputs"], example["outputs"]) == (
        {"question": "<email>"},
        {"expected": "<email>"},
    )
    assert [span["inputs"]["messages"][0]["content"] for span in calls(result)] == ["<email>"] * 2
    assert example["metadata"]["customer"] == "<email>" and "for <email>" in result["error"]


def test_hidden_metadata_is_neither_logged_nor_sent(project, langsmith):
    project.write(
        "test_app.py",
        """
        import langsmith, pytest
        from calls import ask

        @pytest.mark.langsmith(metadata={"customer": "of-the-test"})
        @pytest.mark.parametrize("text", ["plain"])
        def test_it(text):
            langsmith.traceable(metadata={"customer": "of-the-span"})(ask)(text)
        """,
    )
    for hidden in (True, False):
        env = langsmith.environ | {"LANGSMITH_HIDE_METADATA": str(hidden).lower()}
        project.pytest(env=env).expect(passed=1)
        sent = repr([langsmith.runs, langsmith.examples, langsmith.projects])
        for value in ("of-the-test", "of-the-span"):
            assert (value in sent, value.encode() in stored(project)) == (not hidden, not hidden)
        assert Logged(project)["test_it[plain]"]["inputs"] == {"text": "plain"}


@pytest.fixture(scope="module")
def rules(make_module_project):
    project = make_module_project()
    project.write(
        "test_app.py",
        """
        import langsmith.testing, pytest
        from calls import ask

        def client(**rules):
            return langsmith.Client(api_key="key", auto_batch_tracing=False, **rules)

        @pytest.mark.langsmith
        @pytest.mark.parametrize("text", ["plain"])
        def test_span(text):
            ask("open")
            langsmith.traceable(client=client(hide_inputs=True))(ask)("closed")
            with langsmith.trace("block", client=client(hide_inputs=True)):
                ask("closed")
            with langsmith.tracing_context(client=client(hide_inputs=True)):
                langsmith.traceable(ask)("closed")

        @pytest.mark.langsmith(client=client(hide_inputs=lambda i: {"n": len(i["messages"])}))
        @pytest.mark.parametrize("text", ["plain"])
        def test_function(text):
            ask("counted")

        @pytest.fixture
        def configured():
            langsmith.configure(client=client(hide_outputs=True))

        @pytest.mark.langsmith
        def test_configured(configured):
            langsmith.testing.log_outputs({"said": ask("answered")})
            with langsmith.testing.trace_feedback():
                pass
        """,
    )
    env = {"LANGSMITH_TEST_TRACKING": "false", "LANGSMITH_ENDPOINT": project.dead_end.url}
    project.pytest(env=env).expect(passed=3)
    return Logged(project).results


def test_a_spans_client_covers_the_calls_under_it(rules):
    assert [bool(span["inputs"]) for span in calls(rules[0])] == [True, False, False, False]
    assert rules[0]["inputs"] == {"text": "plain"}


def test_a_rule_that_raises_hides_everything(rules):
    assert (rules[1]["inputs"], calls(rules[1])[0]["inputs"]) == ({}, {"n": 1})


def test_the_configured_client_counts(rules):
    assert rules[2]["outputs"] == calls(rules[2])[0]["outputs"] == {}
    assert rules[2]["evaluator_spans"][0]["inputs"] == {}


def test_what_the_app_keeps_out_of_traces_does_not_come_back_from_the_wire(project):
    project.write(
        "test_app.py",
        """
        import langsmith, openai, pytest
        from calls import ask, chat
        from langsmith import traceable, wrappers

        @pytest.mark.langsmith
        def test_private():
            with langsmith.tracing_context(enabled=False):
                wrappers.wrap_openai(openai.OpenAI()).chat.completions.create(**chat("Private 1"))
            traceable(process_inputs=lambda _: {})(lambda: bool(ask("Private 2")))()
            traceable(process_outputs=lambda _: {})(lambda: ask("Private 3"))()
            ask("Public")
        """,
    )
    project.pytest().expect(passed=1)
    result = Logged(project)["test_private"]
    assert [span["llm"]["input_tokens"] for span in calls(result)] == [12] * 4
    assert "Public" in json.dumps(result) and "Private" not in json.dumps(result)


def test_a_password_in_a_url_and_the_ends_of_an_abridged_secret_are_taken_out(project):
    project.write("secrets.txt", "Hunter2pgpass99 whsecAbc123Def456Ghi789Jkl012Mno345Pqr678")
    project.write(
        "test_app.py",
        """
        import pytest

        PASSWORD, SECRET = open("secrets.txt").read().split()

        @pytest.fixture
        def db_url(): return f"postgresql://app:{PASSWORD}@db.internal/shop"
        @pytest.fixture
        def stripe_secret(): return SECRET

        @pytest.mark.langsmith
        def test_leaky(db_url, stripe_secret):
            assert stripe_secret == "something else altogether, and long enough"
        """,
    )
    project.pytest().expect(failed=1).says("whsecAbc123D...")
    logged = json.dumps(Logged(project)["test_leaky"])
    assert "db.internal" in logged
    assert [part for part in ("Hunter2", "whsecAbc", "Pqr678") if part in logged] == []


def test_other_spellings_of_yes_and_no_also_keep_data_home(project, langsmith):
    project.write(
        "test_app.py",
        """
        import pytest

        @pytest.mark.langsmith(output_keys=["expcted"])
        def test_a(question="Private", expected="Paris"): pass
        """,
    )
    env = langsmith.environ | {"LANGSMITH_HIDE_INPUTS": 1, "LANGSMITH_TEST_TRACKING": 0}
    project.pytest(env=env).expect(passed=1).says("Did you mean 'expected'")
    assert "Private" not in json.dumps(Logged(project)["test_a"]) and langsmith.requests == []
