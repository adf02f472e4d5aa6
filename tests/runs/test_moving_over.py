"""One suite under LangSmith's own plugin, and then under ours."""

import copy
from types import SimpleNamespace

import pytest

from tests.runs.suites import SAMPLE, run_langsmiths_plugin
from tests.standins.langsmith import LangSmith

OUTCOMES = {"passed": 7, "failed": 1}


@pytest.fixture(scope="module")
def moved(make_module_project):
    project = make_module_project(None)
    project.write("test_sample.py", SAMPLE)
    project.commit()
    with LangSmith() as smith:
        run_langsmiths_plugin(project, smith).expect(**OUTCOMES)
        moved = SimpleNamespace(project=project, smith=smith, refused=set(smith.refusals))
        moved.examples, moved.tags = copy.deepcopy(smith.examples), set(smith.tags)
        smith.refusals.clear()
        smith.tags.clear()
        project.write("lsproxy.toml", "")
        project.env |= smith.environ | {"LANGSMITH_TEST_SUITE": "sample"}
        moved.output = project.pytest(plugins=["langsmith_plugin"]).expect(**OUTCOMES)
        moved.theirs, moved.ours = smith.experiments()
        yield moved


def tree(smith, run):
    children = [tree(smith, child) for child in smith.children(run)]
    return run["name"], run["run_type"], run["inputs"], run.get("outputs"), children


def summary(smith, experiment):
    """All that a reader of the experiment sees, but for the tests' own inputs."""
    return [
        {
            "name": root["name"],
            "example": root["reference_example_id"],
            "outputs": root.get("outputs") or None,
            "failed": bool(root.get("error")),
            "scores": smith.scores(root),
            "spans": [tree(smith, child) for child in smith.children(root)],
            "topic": root["extra"]["metadata"].get("ls_example_topic"),
        }
        for root in smith.roots(experiment)
    ]


def test_the_stand_in_serves_langsmiths_own_plugin(moved):
    # Its `expect` feedback can overtake the run, and is then sent again.
    assert moved.refused <= {(404, "/feedback", "Run not found")} and not moved.smith.dangling()
    theirs = summary(moved.smith, moved.theirs)
    assert [each["scores"]["pass"] for each in theirs] == [1, 1, 1, 0, 1, 1, 1, 1]
    assert {each["example"] for each in theirs} == set(moved.examples)
    assert theirs[0]["spans"][0][0] == "double"


def test_both_plugins_send_the_same_experiment(moved):
    smith = moved.smith
    assert summary(smith, moved.ours) == summary(smith, moved.theirs)
    assert smith.refusals == [] and set(smith.tags) == moved.tags
    theirs, ours = (each["extra"]["metadata"] for each in (moved.theirs, moved.ours))
    for name in ("commit", "branch", "revision_id", "__ls_runner"):
        assert ours[name] == theirs[name]
    moved.output.says(f"selectedSessions={moved.ours['id']}")


def test_both_link_an_evaluators_trace_to_its_feedback(moved):
    smith = moved.smith
    judged = [each for each in smith.feedback.values() if each["key"] == "judged"]
    assert len(judged) == 2
    for feedback in judged:
        trace = smith.runs[feedback["feedback_source"]["metadata"]["__run"]["run_id"]]
        assert smith.projects[trace["session_id"]]["name"] == "evaluators"
        assert trace["extra"]["metadata"]["reference_run_id"] == feedback["run_id"]


def test_the_dataset_and_its_examples_are_kept(moved):
    smith = moved.smith
    assert len(smith.datasets) == 1 and smith.examples.keys() == moved.examples.keys()
    inputs = [example["inputs"] for example in smith.examples.values()]
    assert {"name": "notes.txt"} in inputs and {"question": "why?"} in inputs
    assert {"expected": 8} in [example["outputs"] for example in smith.examples.values()]


def test_a_run_with_no_key_and_a_later_upload_give_the_same_experiment(moved):
    smith, before = moved.smith, copy.deepcopy(moved.smith.examples)
    offline = moved.project.pytest(offline=True, env={"LANGSMITH_API_KEY": None})
    offline.expect(**OUTCOMES).says("8 tests were not sent")
    moved.project.lsproxy("upload").ok()
    assert summary(smith, smith.experiments()[2]) == summary(smith, moved.ours)
    assert smith.examples == before
