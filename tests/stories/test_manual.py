"""The README and the general pages of the manual, run as they are written."""

import re
import shutil
from dataclasses import fields

import pytest
import yaml

from lsproxy import settings
from lsproxy.cli import COMMANDS
from tests.manual import blocks
from tests.project import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


@pytest.fixture
def user(make_project, llm):
    project = make_project(None)
    project.env["PYTEST_ADDOPTS"] = "-p lsproxy"
    llm.say = lambda prompt: "Paris"
    yield project
    project.lsproxy("stop")


def test_the_readme(user, make_project, llm):
    start, daily = blocks("README.md", "sh")
    user.write("test_app.py", *blocks("README.md", "python"))
    user.run("bash", "-ec", start).ok().says("1 recorded")
    user.commit()
    make_project(clone=user).pytest(offline=True).expect(passed=1)
    user.run("bash", "-ec", daily).ok().says("capital of France", "has stopped")
    assert len(llm.requests) == 2


def test_recording(user, llm):
    user.write("lsproxy.toml", "")
    user.write("test_page.py", "\n\n".join(blocks("docs/recording.md", "python")))
    user.write("app.py", "from calls import ask; print(ask('Hello'))")
    user.pytest().expect(passed=2)
    user.pytest(offline=True).expect(passed=1, skipped=1)
    modes, run, shell = blocks("docs/recording.md", "sh")
    user.run("bash", "-c", modes).ok().says("1 failed, 1 passed", "rerun previous 1 failure")
    llm.requests.clear()
    user.run("bash", "-ec", run).ok().says("Paris", "1 recorded")
    after = user.run("bash", "-ec", f'{shell}echo "$https_proxy"').ok().says("Paris")
    assert after.stdout.endswith(f"{llm.url}\n") and len(llm.requests) == 1


def test_the_ci_workflow(user, langsmith, tmp_path):
    user.write("lsproxy.toml", "")
    user.commit()
    jobs = yaml.safe_load(*blocks("docs/ci.md", "yaml"))["jobs"]
    shards = jobs["tests"]["strategy"]["matrix"]["shard"]
    for number, shard in enumerate(shards):
        user.write(f"{shard}/test_{number}.py", *blocks("README.md", "python"))
    user.pytest().expect(passed=2)
    user.commit()
    env = langsmith.environ | {"CI": "true", "LSPROXY_RUN": "build-1-1"}
    env |= {"GITHUB_STEP_SUMMARY": tmp_path / "summary.md", "LANGSMITH_TEST_SUITE": "shop"}
    for job, shard in [("cassettes", ""), *(("tests", shard) for shard in shards)]:
        for command in (step.get("run", "") for step in jobs[job]["steps"]):
            if command and not command.startswith("pip "):
                user.run("bash", "-ec", command, offline=True, env=env | {"SHARD": shard}).ok()
    assert "capital of France" in (tmp_path / "summary.md").read_text("utf-8")
    assert len(langsmith.experiments()) == 1 and len(langsmith.roots()) == 2


def test_the_reference_has_every_setting_and_command(tmp_path):
    (table,) = blocks("docs/reference.md", "toml")
    (tmp_path / "pyproject.toml").write_text(table)
    assert settings.load(tmp_path, {}).max_age == 90
    internal = {"root", "file", "mode_forced", "ci"}
    named = {field.name for field in fields(settings.Settings)} - internal
    assert set(re.findall(r"(?m)^(\w+) =", table)) == named
    page = (CHECKOUT / "docs/reference.md").read_text("utf-8")
    assert [name for name in COMMANDS if f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example(project, name):
    assert re.search(
        rf"(?s)Examples?:.*lsproxy {name}", project.lsproxy(name, "--help").ok().stdout
    )


@pytest.mark.parametrize(
    "shell, before, after",
    [
        ("bash", "COMP_WORDS=(lsproxy pr) COMP_CWORD=1;", "_lsproxy_completion lsproxy; set"),
        ("zsh", "autoload compinit; compinit -D -u;", "echo $_comps[lsproxy]"),
        ("fish", "", "complete -C 'lsproxy pr'"),
    ],
    ids=["bash", "zsh", "fish"],
)
def test_completion(project, shell, before, after):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    page = (CHECKOUT / "docs/reference.md").read_text("utf-8")
    line = re.search(rf"\| {shell} \| `(.*)` \|", page)[1].replace("\\|", "|")
    expected = "_lsproxy_completion" if shell == "zsh" else "prune"
    assert expected in project.run(shell, "-c", f"{before} {line}; {after}").ok().stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "x", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
