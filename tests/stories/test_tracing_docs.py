"""docs/langsmith.md, run as it is written."""

import dataclasses

from pytest_lsproxy.tracing.options import Options
from tests.manual import blocks, text_of
from tests.tracing.logged import Logged, scores

PAGE = text_of("docs/langsmith.md")
*TESTS, SCRIPT = blocks("docs/langsmith.md", "python")


def test_the_tests(project, llm):
    llm.say = lambda prompt: "Paris"
    project.write("test_page.py", "\n\n".join(TESTS))
    project.pytest().expect(passed=3).says("test_page: pass 1, length 5", "lsproxy upload")
    logged = Logged(project)
    assert logged["test_lookup"]["inputs"] == {"city": "Paris"}
    assert [scores(result) for result in logged.all("test_city")] == [{"pass": 1}] * 10


def test_the_script(project):
    project.write("script.py", SCRIPT)
    project.lsproxy("run", "--", "python", "script.py").ok().says("script: pass 1")


def test_every_argument_is_described():
    assert [f.name for f in dataclasses.fields(Options) if f"`{f.name}`" not in PAGE] == []
