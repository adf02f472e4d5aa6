"""With lsproxy in an environment of its own, `lsproxy run` lends the plugin to the app's."""

import sys

import pytest

from tests.clients.apps import environment_with

APP = """
    import importlib.util, openai, pytest, pytest_lsproxy as ls
    from calls import chat, saw

    @pytest.mark.langsmith
    @pytest.mark.parametrize("prompt", ["One", "Two"])
    def test_app(prompt, lsproxy):
        answer = openai.OpenAI().chat.completions.create(**chat(prompt)).choices[0].message.content
        ls.log_outputs({"answer": saw(prompt, answer)})
        ls.expect(answer).to_contain(prompt)
        assert len(lsproxy.calls) == 1

    def test_none_of_our_dependencies_comes_along():
        names = ("click", "cryptography", "httptools", "langsmith", "orjson", "rich")
        assert not any(map(importlib.util.find_spec, names))
"""
SMALL = """
    import os, pytest
    from calls import ask, saw

    def test_app(request):
        saw("answer", ask("Hello"))
        saw("path", os.environ["PYTHONPATH"])
        saw("plugins", [name for name, _ in request.config.pluginmanager.list_name_plugin()])
"""
AUTOLOAD = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": None}


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return environment_with(tmp_path_factory.mktemp("app"), "pytest-xdist", "openai")


def run(project, python, *arguments, env=AUTOLOAD, **options):
    return project.lsproxy("run", "--", python, "-m", "pytest", *arguments, env=env, **options)


def test_an_app_with_no_lsproxy_records_and_replays_under_xdist(make_project, bare, llm):
    project = make_project(None)
    project.write("test_app.py", APP)
    assert project.run(bare, "-c", "import lsproxy").code != 0
    recorded = run(project, bare).expect(passed=3).says("2 recorded").seen
    folders = {name.rpartition("/")[0].partition("~")[0] for name in project.files()}
    assert folders == {"cassettes/test_app/test_app/One", "cassettes/test_app/test_app/Two"}
    project.lsproxy("report").ok()

    project.commit()
    clone = make_project(clone=project)
    replayed = run(clone, bare, "-n", "2", offline=True).expect(passed=3).says("2 replayed")
    assert replayed.seen == recorded and len(llm.requests) == 2
    assert replayed.text.count("lsproxy (auto)") == 1


def test_a_project_further_in_gets_an_engine_from_our_environment(project, bare):
    project.write("inner/lsproxy.toml", "")
    project.write("inner/pytest.ini", "[pytest]\npythonpath = ..\n")
    project.write("inner/test_app.py", SMALL)
    seen = run(project, bare, "inner").expect(passed=1).seen
    assert len(project.files("inner/cassettes/test_app/**/*.json")) == 1
    assert seen["path"].endswith(project.environ()["PYTHONPATH"])


def test_an_app_that_has_lsproxy_too_registers_it_once(project, tmp_path):
    python = environment_with(tmp_path, "lsproxy")
    project.write("test_app.py", SMALL)
    project.run(python, "-m", "pytest", env=AUTOLOAD).expect(passed=1).says("1 recorded")
    plugins = run(project, python, offline=True).expect(passed=1).says("1 replayed").seen["plugins"]
    assert plugins.count("lsproxy") == 1


def test_with_too_old_a_pytest_the_run_is_one_scope(project, bare):
    project.write("test_app.py", SMALL)
    project.write("old.py", "import pytest; pytest.version_tuple = (7, 4, 4); pytest.main()")
    result = project.lsproxy("run", "--", bare, "old.py", env=AUTOLOAD).expect(passed=1)
    result.says("needs Python 3.11 and pytest 8.1")
    assert [name.split("/")[1] for name in project.files()] == ["@run"]


def test_a_program_of_our_own_environment_needs_no_loan(project):
    project.write("show.py", "import os; print(os.environ['PYTHONPATH'])")
    shown = project.lsproxy("run", "--", sys.executable, "show.py").ok().stdout
    assert shown.strip() == project.environ()["PYTHONPATH"]
