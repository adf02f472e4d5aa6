"""Suites that both LangSmith's plugin and ours can run."""

SAMPLE = """
import pytest
from langsmith import expect, testing, traceable


@traceable
def double(number):
    return add(number, number)


@traceable(run_type="tool")
def add(a, b):
    return a + b


@pytest.fixture
def greeting():
    return "hello"


@pytest.mark.langsmith
def test_nested():
    assert double(2) == 4


@pytest.mark.langsmith(metadata={"topic": "manners"}, split="easy")
def test_scored(greeting):
    testing.log_reference_outputs({"answer": "hello"})
    testing.log_outputs({"answer": "hallo"})
    testing.log_feedback(key="tone", score=0.25)
    expect.score(0.5, key="wit")


@pytest.mark.langsmith(output_keys=["expected"])
@pytest.mark.parametrize("a, b, expected", [(1, 2, 3), (3, 4, 8)])
def test_sum(a, b, expected):
    assert a + b == expected


@pytest.mark.langsmith(id="0b5e55ed-0000-4000-8000-00000000000a")
def test_with_its_own_id():
    pass


@pytest.mark.langsmith
@pytest.mark.parametrize("name", ["notes.txt"])
def test_with_machinery(name, tmp_path):
    (tmp_path / name).touch()


@pytest.mark.langsmith
def test_logged_inputs(greeting):
    testing.log_inputs({"question": "why?"})


@pytest.mark.langsmith
@pytest.mark.parametrize("answer", ["because"])
def test_judged(answer):
    with testing.trace_feedback():
        testing.log_feedback(key="judged", score=add(0.5, 0.25))
"""


def run_langsmiths_plugin(project, smith):
    environ = smith.environ | {"LANGSMITH_TEST_SUITE": "sample", "LANGSMITH_TRACING": "true"}
    return project.python("-m", "pytest", "-p", "langsmith_plugin", env=environ)
