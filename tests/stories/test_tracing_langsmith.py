"""From marked tests to an experiment in LangSmith's stand-in."""

import re

import pytest

from tests.project import CHECKOUT
from tests.standins.langsmith import LangSmith
from tests.standins.llm import Reply
from tests.tracing.logged import Logged, calls

PAGE = CHECKOUT.parent / "shared/reference/langsmith-pytest.txt"

SUITE = """
import pytest
from calls import ask

@pytest.mark.langsmith(output_keys=["expected"])
@pytest.mark.parametrize("question, expected", [(f"q{n}", n) for n in range(6)])
def test_answer(question, expected):
    assert ask(question)
"""


def tokens(langsmith):
    usages = (run["extra"]["metadata"].get("usage_metadata") for run in langsmith.runs.values())
    return sum(usage["total_tokens"] for usage in usages if usage)


@pytest.mark.skipif(not PAGE.exists(), reason="LangSmith's reference page is not at hand")
def test_the_examples_on_langsmiths_page(project, llm, langsmith):
    body = PAGE.read_text(encoding="utf-8").partition("\nExample\n")[2]
    prose = r"(?m)^(On this page|(For|Any|LLMs?|Note|pip|Caching|The|You|By|To) .*)$"
    code, direct = re.sub(prose, "", body).split("\ntest_output_semantically_close()\n")
    project.write("test_page.py", code.encode())
    llm.say = lambda prompt: "Hello!"
    vectors = [{"index": index, "embedding": [0.6, 0.8]} for index in (0, 1)]
    llm.on("*/embeddings", Reply({"data": vectors, "usage": {"prompt_tokens": 2}}))

    ran = project.pytest(env=langsmith.environ, plugins=["langsmith_plugin"]).expect(passed=9)
    [dataset], [experiment] = langsmith.datasets.values(), langsmith.experiments()
    ran.says(f"{dataset['name']}: pass 1", experiment["id"])
    roots = {root["name"]: root for root in langsmith.roots()}
    assert len({root["reference_example_id"] for root in langsmith.roots()}) == 9
    assert [run["name"] for run in langsmith.children(roots["test_nested"])] == ["generate_numbers"]
    assert langsmith.scores(roots["test_output_semantically_close"]) == {
        "embedding_distance": pytest.approx(0),
        "edit_distance": 0,
        "expectation": 1,
        "pass": 1,
    }
    assert tokens(langsmith) == 19 + 19 + 2
    assert langsmith.refusals == [] and not langsmith.dangling()

    # Its last example calls the functions as the module is imported.
    project.write("test_page.py", f"{code}\ntest_output_semantically_close()\n{direct}".encode())
    project.pytest().expect(passed=9)
    project.pytest(offline=True).expect(passed=9)
    assert len(Logged(project).results) == 9


def test_workers_share_an_experiment_and_a_second_run_adds_no_example(project, langsmith):
    project.write("test_app.py", SUITE)
    project.commit()
    project.env |= langsmith.environ | {
        "LANGSMITH_TEST_SUITE": "Answers",
        "LANGSMITH_EXPERIMENT": "nightly",
        "LANGSMITH_EXPERIMENT_METADATA": '{"model": "mini"}',
    }
    ran = project.pytest("-n2", "--langsmith-output", plugins=["xdist"]).expect(passed=6)
    [experiment] = langsmith.experiments()
    ran.says("Answers: pass 1", experiment["id"], '{"question": "q5"}')
    assert experiment["name"].startswith("nightly:")
    metadata = experiment["extra"]["metadata"]
    commit = project.git("rev-parse", "HEAD").strip()
    assert (metadata["model"], metadata["commit"], metadata["branch"]) == ("mini", commit, "main")
    assert (len(langsmith.roots()), tokens(langsmith)) == (6, 6 * 19)
    before = {id: (each["inputs"], each["outputs"]) for id, each in langsmith.examples.items()}
    assert ({"question": "q2"}, {"expected": 2}) in before.values()

    project.pytest("--lsproxy-mode=record").expect(passed=6).says("pass 1 (unchanged)")
    assert len(langsmith.experiments()) == 2
    assert {id: (e["inputs"], e["outputs"]) for id, e in langsmith.examples.items()} == before
    assert langsmith.refusals == []


def test_an_example_keeps_its_id_when_the_parts_of_its_name_change_places(project, langsmith):
    first, second = (f'@pytest.mark.parametrize("{name}", ["{name}"])' for name in "ab")
    test = "import pytest\n@pytest.mark.langsmith\n{}\n{}\ndef test_x(a, b): pass"
    for marks in ((first, second), (second, first)):
        project.write("test_app.py", test.format(*marks))
        project.pytest(env=langsmith.environ).expect(passed=1)
    assert (len(langsmith.examples), len(langsmith.roots())) == (1, 2)


def test_a_fixture_can_turn_tracking_off(project, langsmith):
    project.write(
        "test_app.py",
        """
        import os, pytest
        pytestmark = pytest.mark.langsmith

        @pytest.fixture(scope="session", autouse=True)
        def local():
            os.environ["LANGSMITH_TEST_TRACKING"] = "false"

        @pytest.mark.skip
        def test_first(): pass
        def test_second(): pass
        """,
    )
    project.pytest(env=langsmith.environ).expect(passed=1, skipped=1).says("2 tests were not sent")
    assert not langsmith.requests


def test_a_markers_client_chooses_the_destination(project, langsmith):
    with LangSmith() as other:
        key = other.environ["LANGSMITH_API_KEY"] + "2"
        other.keys = {key}
        project.write(
            "test_app.py",
            f"""
            import langsmith, pytest

            client = langsmith.Client({other.url!r}, api_key={key!r}, auto_batch_tracing=False)

            @pytest.mark.langsmith(client=client, test_suite_name="Theirs")
            def test_theirs(): pass

            @pytest.mark.langsmith(test_suite_name="Ours")
            def test_ours(): pass
            """,
        )
        project.pytest(env=langsmith.environ).expect(passed=2)
        for service, name in ((other, "Theirs"), (langsmith, "Ours")):
            assert [dataset["name"] for dataset in service.datasets.values()] == [name]
            assert len(service.roots()) == 1


def test_cached_hosts_are_recorded_too(project, llm):
    project.write(
        "test_app.py",
        """
        import pytest
        from calls import post

        @pytest.mark.langsmith(cached_hosts=["https://search.example.com/v1"])
        def test_search():
            assert post("https://search.example.com/v1/models")[0] == 200
        """,
    )
    project.pytest().expect(passed=1)
    project.pytest(offline=True).expect(passed=1)


SCRIPT = """
import asyncio
import pytest_lsproxy as ls
from calls import ask, saw

@ls.test(output_keys=["expected"])
def test_sum(a, b, expected):
    assert a + b == expected

@ls.test(inputs={"question": "why?"}, repetitions=2)
async def test_ask(inputs):
    return ask(inputs["question"])

test_sum(1, 2, 3)
try:
    test_sum(2, 2, expected=5)
except AssertionError:
    saw("raised", True)
saw("answer", asyncio.run(test_ask()))
"""


def test_ls_test_needs_no_pytest(project, llm, langsmith):
    project.write("evals.py", SCRIPT + 'ask("not a test")')
    first = project.python("evals.py", env=langsmith.environ).ok()
    first.says("evals: pass 0.75", langsmith.experiments()[0]["id"])
    assert first.seen["raised"] and len(project.files()) == 1
    assert [langsmith.scores(root)["pass"] for root in langsmith.roots()] == [1, 0, 1, 1]
    assert [each["inputs"] for each in langsmith.examples.values()] == [
        {"a": 1, "b": 2},
        {"a": 2, "b": 2},
        {"question": "why?"},
    ]

    project.write("evals.py", SCRIPT)
    assert project.python("evals.py", offline=True).ok().seen == first.seen
    assert [calls(r)[0]["llm"]["replayed"] for r in Logged(project).all("test_ask")] == [True] * 2


def test_a_miss_fails_a_test_that_is_called_directly(project):
    swallowing = """
        import pytest_lsproxy as ls
        from calls import CHAT, chat, post

        ls.test(lambda: post(CHAT, chat("new")))()
        """
    project.write("evals.py", swallowing)
    ran = project.python("evals.py", offline=True, env={"CI": "1"})
    assert ran.code and "LSPROXY_MODE=auto python evals.py" in ran.stderr
    assert [result["outcome"] for result in Logged(project).results] == ["failed"]
