"""A LangSmith dataset as cases: fetched once, committed, and never written to."""

import copy

from tests.standins.llm import OPENAI_KEY

NAME = "Support / FAQ"
SUITE = f"""
    import pytest_lsproxy as ls
    from calls import ask, saw

    @ls.each(dataset={NAME!r})
    def test_answer(inputs, reference_outputs, request):
        saw(request.node.name, [inputs, reference_outputs, ask(inputs["question"])])
"""
EXAMPLES = [
    {"inputs": {"question": "Why?"}, "outputs": {"answer": "Because"}, "metadata": {"by": "us"}},
    {"inputs": {"question": f"Is {OPENAI_KEY} mine?", "api_key": "pw"}, "split": "hard"},
]
COPIES = "cassettes/@datasets/*"


def fetches(langsmith):
    return sum(request.path.endswith("/examples") for request in langsmith.requests)


def test_a_dataset_is_fetched_once_and_a_fresh_clone_runs_offline(make_project, langsmith):
    project = make_project()
    langsmith.add_dataset(NAME, EXAMPLES)
    curated = copy.deepcopy(langsmith.examples)
    project.write("test_faq.py", SUITE)
    first = project.pytest("-n2", plugins=["xdist"], env=langsmith.environ).expect(passed=2).seen
    assert [{"question": "Why?"}, {"answer": "Because"}] in [seen[:2] for seen in first.values()]
    ((path, kept),) = project.files(COPIES).items()
    assert OPENAI_KEY.encode() not in kept and b'"pw"' not in kept

    hidden = {"LANGSMITH_HIDE_METADATA": "true", "LANGSMITH_HIDE_INPUTS": "true"}
    project.pytest(env=langsmith.environ | hidden).expect(passed=2)
    linked = sorted(run["reference_example_id"] for run in langsmith.roots())
    assert linked == sorted([*curated, *curated])
    assert langsmith.examples == curated and len(langsmith.datasets) == 1
    assert langsmith.refusals == []

    project.commit()
    clone = make_project(clone=project)
    assert clone.pytest(offline=True, env={"CI": "true"}).expect(passed=2).seen == first
    assert clone.changes() == []

    clone.write(path, "<<<<<<< HEAD")
    clone.pytest(offline=True).refused(path, "Restore it from git")


def test_the_copy_changes_only_when_asked(project, langsmith):
    dataset = langsmith.add_dataset(NAME, EXAMPLES[:1])
    project.write("test_faq.py", SUITE)
    project.env |= langsmith.environ | {"LANGSMITH_TEST_TRACKING": "false"}
    project.pytest("--lsproxy-mode=replay").refused("replay mode fetches nothing")
    assert langsmith.requests == []
    project.pytest("--lsproxy-mode=off").expect(passed=1)
    assert project.files(COPIES) == {}
    first = project.pytest().expect(passed=1).seen

    new = "00000000-0000-4000-8000-000000000001"
    langsmith._store_example(dataset, new, {"inputs": {"question": "How?"}})
    assert project.pytest().expect(passed=1).seen == first
    project.pytest("--lsproxy-mode=record", "-k", "answer").expect(passed=1)
    assert fetches(langsmith) == 2
    project.pytest("--lsproxy-mode=record").expect(passed=2)

    kept, langsmith.keys = project.files(COPIES), set()
    refused = project.pytest("--lsproxy-mode=record").expect(passed=2)
    refused.says("could not be fetched", "Using cassettes/@datasets/")
    assert project.files(COPIES) == kept


def test_a_dataset_that_cannot_be_had_is_explained(project, langsmith):
    project.write("test_faq.py", SUITE)
    project.pytest().refused("Set LANGSMITH_API_KEY to fetch the dataset")
    project.pytest(env=langsmith.environ).refused(f"LangSmith has no dataset {NAME!r}")
    assert project.files(COPIES) == {}
