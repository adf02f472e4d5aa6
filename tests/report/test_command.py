"""`lsproxy report`: which runs it takes, where it writes, and what it refuses."""

import re
import shlex

import pytest
from click.testing import CliRunner

from lsproxy.cli import main
from lsproxy.runs.log import RunLog
from lsproxy.runs.report import page
from tests.manual import text_of
from tests.report.logs import add_run, embedded, many, result


@pytest.fixture
def state(tmp_path, monkeypatch):
    (tmp_path / "lsproxy.toml").touch()
    monkeypatch.chdir(tmp_path)
    return tmp_path / ".lsproxy"


def report(*arguments):
    return CliRunner().invoke(main, ["report", *arguments], catch_exceptions=False)


def sides(path):
    """The names of the tests on each side."""
    return [[row["node"].partition("::")[2] for row in rows] for rows in embedded(path, "rows")]


def test_runs_are_chosen_by_age_id_or_name_and_shards_are_joined(state):
    first = add_run(state, [result("first")])
    add_run(state, [result("second")])
    add_run(state, [result("shard 1")], name="nightly")
    add_run(state, [result("shard 2", "failed")], name="nightly")
    for arguments, expected in [
        ([], [["shard 1", "shard 2"]]),
        (["previous", "latest"], [["second"], ["shard 1", "shard 2"]]),
        (["nightly", first[:8]], [["shard 1", "shard 2"], ["first"]]),
    ]:
        assert report(*arguments).exit_code == 0
        assert sides(state / "report.html") == expected
    lines = report("--list").output.splitlines()
    assert lines[0].endswith("nightly  1 failed") and lines[3].startswith(first[:8])


def test_the_commands_in_the_manual(state, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", lambda url: opened.append(url) or True)
    add_run(state, [result("before")], id="3f2a9c1e-0000-4000-8000-000000000000")
    add_run(state, [result("after")], name="nightly")
    manual = text_of("docs/report.md")
    commands = re.findall(r"(?m)^lsproxy report(.*)$", manual)
    assert [report(*shlex.split(line, comments=True)).exit_code for line in commands] == [0] * 4
    assert opened == [(state / "report.html").as_uri()]
    assert sides(state.parent / "reports/change.html") == [["before"], ["after"]]


def test_mistakes_get_a_message_and_write_nothing(state):
    def refused(*arguments):
        outcome = report(*arguments)
        assert outcome.exit_code and not list(state.parent.rglob("*.html"))
        return outcome.output

    assert "There is no run log" in refused() and not state.exists()
    add_run(state, [result("only")], name="\x1b[2J")
    assert "no previous run" in refused("previous", "latest")
    assert "No run has the id or name 'typo'" in refused("typo")
    assert "one run, or two" in refused("a", "b", "c")
    assert "End it in .html" in refused("-o", ".lsproxy/runs.db")
    assert "cannot be written" in refused("-o", "lsproxy.toml/report.html")
    assert r"\x1b[2J" in report().output and r"\x1b[2J" in report("--list").output


def test_an_interrupted_write_keeps_the_earlier_report(state):
    def interrupt(tests):
        raise KeyboardInterrupt

    add_run(state, many(450))
    path = state.parent / "out/report.html"
    report("-o", str(path))
    assert sides(path) == [[f"test_parcel[{n}]" for n in range(450)]]
    before = path.read_bytes()
    with RunLog(state) as log, pytest.raises(KeyboardInterrupt):
        page.write(path, [page.Side(log)], interrupt)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before
