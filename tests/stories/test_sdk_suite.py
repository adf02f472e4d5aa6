"""An unchanged suite on the real SDKs records once, then passes on a fresh clone, offline."""

from pathlib import Path

import pytest

SUITE = Path(__file__).with_name("sdk_suite.py").read_bytes()
TESTS = SUITE.count(b"\ndef test_")


@pytest.fixture(scope="module")
def recorded(make_module_project):
    project = make_module_project()
    project.write("tests/test_app.py", SUITE)
    seen = project.pytest().expect(passed=TESTS).seen
    assert len(seen) == TESTS
    project.commit()
    return project, seen


@pytest.fixture
def clone(recorded, make_project):
    return make_project(clone=recorded[0])


@pytest.mark.parametrize(
    "arguments",
    [[], ["-p", "randomly", "-p", "no:cacheprovider", "--randomly-seed=7"], ["-p", "xdist", "-n2"]],
    ids=["in order", "shuffled", "two workers"],
)
def test_each_test_sees_on_replay_what_it_saw_while_recording(recorded, clone, arguments):
    result = clone.pytest(*arguments, offline=True).expect(passed=TESTS)
    assert result.seen == recorded[1]
    assert clone.dead_end.tunnels == []
    assert clone.changes() == []


def test_one_test_replays_alone_in_ci_beside_every_other_installed_plugin(recorded, clone):
    test = "tests/test_app.py::test_session_fixture_again"
    result = clone.pytest(test, offline=True, autoload=True, env={"CI": "true"}).expect(passed=1)
    assert result.seen == {"session_fixture_again": recorded[1]["session_fixture_again"]}


def test_a_suite_recorded_by_two_workers_replays_in_one(project):
    project.write("tests/test_app.py", SUITE)
    seen = project.pytest("-n2", plugins=["xdist"]).expect(passed=TESTS).seen
    assert project.pytest(offline=True).expect(passed=TESTS).seen == seen


def test_no_test_passes_on_an_old_answer_once_its_prompt_is_edited(clone, llm):
    clone.edit("tests/test_app.py", "Please:", "Kindly:")
    result = clone.pytest("--lsproxy-mode=replay", "--tb=line")
    assert result.outcomes == {"failed": TESTS - 2, "error": 2}, result.text
    assert llm.tunnels == []
    assert clone.changes() == [" M tests/test_app.py"]


def test_the_cassettes_are_readable_and_hold_no_key(recorded):
    project, seen = recorded
    (cassette,) = project.files("cassettes/**/test_openai/*.json").values()
    assert b"Please: greet" in cassette
    assert seen["openai"]["choices"][0]["message"]["content"].encode() in cassette
    assert not [name for name, data in project.files("**/*").items() if b"StandIn" in data]
