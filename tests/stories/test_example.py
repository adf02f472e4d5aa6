"""The example does what its README says, from the committed cassettes and with no network."""

import re
import shutil

import pytest

from tests.manual import blocks
from tests.project import CHECKOUT
from tests.report.logs import embedded

REPLAY, _SERVE, RECORD = blocks("examples/README.md", "sh")


@pytest.fixture
def clone(make_project):
    """Commands in it load plugins as a user's do, and the model's port is a dead end."""
    project = make_project(None)
    for name in ("examples/support_agent", "cassettes"):
        ignore = shutil.ignore_patterns(".lsproxy", "__pycache__", ".pytest_cache")
        shutil.copytree(CHECKOUT / name, project.root / name, ignore=ignore)
    project.commit()
    project.env |= {"MODEL_PORT": project.dead_end.port, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": None}
    return project


def test_it_replays_changes_no_file_and_can_be_reported(clone):
    strict = {"PYTEST_ADDOPTS": "--lsproxy-fail-unplayed"}
    clone.run("bash", "-ec", REPLAY, offline=True, env=strict).expect(passed=10)
    assert clone.dead_end.requests == [] and clone.changes() == []

    report = clone.root / "examples/support_agent/.lsproxy/report.html"
    (rows,), (details,) = embedded(report, "rows"), embedded(report, "details")
    assert len(rows) == 17
    assert {(source, cost) for row in rows for source, cost, *_ in row["calls"]} == {
        ("replayed", None)
    }
    place = next(n for n, row in enumerate(rows) if row["node"].endswith("[shipped]"))
    spans = sorted(details[place]["spans"], key=lambda span: span["started"])
    assert [span["kind"] for span in spans] == ["chain", "llm", "tool", "llm"]
    assert [each["role"] for each in spans[-1]["prompt"]] == ["system", "user", "assistant", "tool"]
    assert spans[-1]["replies"][0]["text"] == rows[place]["output"]


def test_an_edited_prompt_misses_until_it_is_recorded_again(clone, llm):
    clone.edit("examples/support_agent/agent.py", "one short sentence", "one kind sentence")
    one = {"PYTEST_ADDOPTS": "-k help_articles"}
    missed = clone.pytest(
        "examples/support_agent", "--lsproxy-mode=replay", autoload=True, offline=True, env=one
    )
    missed.expect(failed=1).says("short", "kind")

    llm.keys, llm.say = None, lambda prompt: "You have 30 days."
    clone.run("bash", "-ec", RECORD, keys=False, env=one | {"MODEL_PORT": llm.port}).expect(
        passed=1
    )
    (recorded,) = clone.files("cassettes/**/test_answers_from_the_help_articles/*").values()
    assert b"one kind sentence" in recorded and b"You have 30 days." in recorded


def test_no_cassette_names_the_machine_that_recorded_it():
    texts = [
        path.read_text(encoding="utf-8") for path in CHECKOUT.glob("cassettes/tests/**/*.json")
    ]
    assert set(re.findall(r'"model\\?": ?\\?"([^"\\]*)', "".join(texts))) == {
        "smollm2-360m-instruct"
    }
    assert not re.search(r"\.gguf|127\.0\.0\.1|localhost", "".join(texts))
