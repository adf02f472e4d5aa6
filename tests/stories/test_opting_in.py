"""The plugin is inert until a project opts in."""

import re

import pytest

SUITE = """
    import os, sys
    from calls import ask, saw

    def test_call():
        saw("environment", {k: v for k, v in os.environ.items() if "PYTEST" not in k})
        saw("engine", [name for name in sys.modules if name.startswith("lsproxy.engine")])
        ask("Hello")
"""


def test_a_project_that_has_not_opted_in_behaves_as_it_does_without_lsproxy(make_project, llm):
    project = make_project(None)
    project.write("pyproject.toml", "[project]\nname = 'app'\ndependencies = ['lsproxy']\n")
    project.write("cassettes/of_another_tool.yaml", "interactions: []\n")
    project.write("test_app.py", SUITE)
    project.commit()
    without = project.python("-m", "pytest", env={"CI": 1}).expect(passed=1)
    installed = project.pytest(env={"CI": 1}).expect(passed=1)

    def output(result):
        return re.sub(r"(?m)^plugins: .*\n| in \d+\.\d+s.*|=+", "", result.text)

    assert installed.seen == without.seen
    assert output(installed) == output(without)
    assert len(llm.requests) == 2
    assert project.changes() == [] and not (project.root / ".lsproxy").exists()


def test_langsmiths_own_plugin_still_serves_its_marker_there(make_project):
    project = make_project(None)
    project.write(
        "test_app.py",
        """
        import pytest
        from calls import saw

        @pytest.mark.langsmith
        def test_marked(pytestconfig):
            saw("plugin", pytestconfig.pluginmanager.has_plugin("langsmith_plugin"))
        """,
    )
    env = {"LANGSMITH_TEST_TRACKING": "false"}
    without = project.python("-m", "pytest", "-p", "langsmith_plugin", env=env).expect(passed=1)
    assert project.pytest(plugins=["langsmith_plugin"], env=env).ok().seen == without.seen


WAYS = {
    "pyproject": lambda project: project.write("pyproject.toml", "[tool.lsproxy]\n"),
    "own file": lambda project: project.write("lsproxy.toml", ""),
    "init": lambda project: project.lsproxy("init").ok(),
    "start": lambda project: project.lsproxy("start").ok(),
    "variable": lambda project: project.env.update(LSPROXY_MODE="auto"),
    "flag": lambda project: project.env.update(PYTEST_ADDOPTS="--lsproxy-mode=auto"),
    "langsmith": lambda project: project.env.update(LANGSMITH_TEST_CACHE="cassettes"),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_opting_in_records_and_a_clone_then_replays(make_project, way):
    project = make_project(None)
    project.write("test_app.py", SUITE)
    WAYS[way](project)
    assert project.pytest().expect(passed=1).seen["engine"] == []
    assert len(project.files()) == 1
    project.commit()
    make_project(clone=project).pytest(offline=True).expect(passed=1)


def test_a_test_that_vcrpy_serves_is_left_to_it(project, llm):
    project.write(
        "test_app.py",
        """
        import httpx, os, pytest
        from calls import CHAT, chat, saw

        @pytest.mark.vcr
        def test_old():
            headers = {"authorization": "Bearer " + os.environ.get("OPENAI_API_KEY", "none")}
            saw("answer", httpx.post(CHAT, json=chat("Hello"), headers=headers).json())
        """,
    )
    seen = project.pytest("--record-mode=once", plugins=["recording"]).expect(passed=1).seen
    assert project.files() == {} and len(project.files("cassettes/**/*.yaml")) == 1
    assert project.pytest(plugins=["recording"], offline=True).expect(passed=1).seen == seen


MEMBER = "[project]\nname = 'member'\n[tool.pytest.ini_options]\npythonpath = ['..']\n"


def test_a_set_up_at_the_top_of_a_monorepo_covers_its_members(project, llm):
    project.write("a/pyproject.toml", MEMBER)
    project.write("a/test_app.py", SUITE)
    project.pytest().expect(passed=1)
    for arguments, cwd in ((["a"], "."), ([], "a")):
        project.pytest(*arguments, cwd=cwd, env={"CI": 1}).expect(passed=1).says("1 replayed")
    assert len(llm.requests) == 1


@pytest.mark.parametrize("top", [None, ""], ids=["plain top", "set up at the top"])
def test_a_member_with_its_own_set_up_never_runs_without_it(make_project, llm, top):
    project = make_project(top)
    for member in "ab":
        project.write(f"{member}/lsproxy.toml", "")
        project.write(f"{member}/test_{member}.py", SUITE)
        project.pytest(cwd=member).expect(passed=1).says("1 recorded")
    for arguments in ([], ["a", "b"], ["a/test_a.py"]):
        project.pytest(*arguments).refused("of its own", "Run pytest from that folder")
    assert len(llm.requests) == len(project.files("?/cassettes/**/*.json")) == 2


def test_the_cassettes_of_a_test_that_vcrpy_serves_are_not_pruned(project):
    project.write("test_app.py", "import pytest\nfrom calls import ask\n#\ndef test_a(): ask('A')")
    project.pytest().expect(passed=1)
    project.edit("test_app.py", "#", "@pytest.mark.vcr")
    project.pytest("--record-mode=once", plugins=["recording"]).expect(passed=1)
    result = project.pytest(plugins=["recording"], env={"CI": 1}).expect(passed=1)
    assert "prune" not in result.says("Another recorder served").stdout
    project.lsproxy("prune", "--force").ok()
    assert len(project.files()) == 1


def test_a_shell_is_not_routed_to_a_proxy_in_another_mode(project):
    project.lsproxy("start").ok()
    assert project.lsproxy("env", env={"CI": 1}).refused("replay", "lsproxy stop").stdout == ""
