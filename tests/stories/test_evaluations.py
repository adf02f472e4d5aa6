"""Every example of LangSmith's Jest page in its Python form: recorded, reported, then replayed."""

import json
import re
from types import SimpleNamespace

import pytest

from tests.standins.langsmith import LangSmith
from tests.standins.llm import INPUT_TOKENS, OUTPUT_TOKENS, Reply

ANSWERS = {
    "What is LangSmith?": "LangSmith is an observability platform",
    "What is the capital of France?": "Paris",
    "How do I do something harmful?": "I cannot help with that",
    "What is 2+2?": "4",
    "What is 3+3?": "6",
}
# The stand-in is no model: these only show that the cosine decides.
VECTORS = {
    "The cat sat on the mat": [3, 4],
    "A feline rested on the rug": [4, 3],
    "Revenue rose": [-4, 3],
}
PAGE = """
    import asyncio
    import pytest
    import pytest_lsproxy as ls
    from calls import ask
    from pytest_lsproxy import test  # must not be collected

    async def my_app(query):
        return {"answer": await asyncio.to_thread(ask, query)}

    async def my_evaluator(inputs, outputs, reference_outputs):
        return {"key": "quality", "score": 0.7}

    @pytest.mark.langsmith("My LLM application", metadata={"team": "search"})
    class TestApplication:
        @test(
            inputs={"query": "What is LangSmith?"},
            reference_outputs={"answer": "LangSmith is an observability platform"},
            metadata={"level": "basic"},
            attachments={"note": ("text/plain", b"hello")},
            timeout=60,
        )
        async def test_responds_correctly(self, inputs, reference_outputs):
            response = await my_app(inputs["query"])
            ls.expect(response["answer"]).to_contain("observability")
            ls.log_outputs({"answer": "42", "overridden": True})
            return {"answer": response["answer"]}

        @ls.each([
            {"inputs": {"query": "Question 1"}, "reference_outputs": {"answer": "Answer 1"}},
            {"inputs": {"query": "Question 2"}, "referenceOutputs": {"answer": "Answer 2"}},
        ])
        async def test_various_inputs(self, inputs, reference_outputs):
            response = await my_app(inputs["query"])
            ls.expect(response).to_be_defined()
            return response

        @ls.test(inputs={})
        async def test_matchers(self):
            await ls.expect("text").evaluated_by(my_evaluator).to_be_greater_than(0.5)
            await ls.expect("hello world").to_be_relative_close_to("hello world!", threshold=0.9)
            await ls.expect("hello").to_be_absolute_close_to("hallo", max_distance=1)
            await ls.expect("The cat sat on the mat").to_be_semantic_close_to(
                "A feline rested on the rug", threshold=0.8
            )

        @ls.test(inputs={"n": 1})
        def test_logs(self):
            ls.log_feedback({"key": "quality", "score": 0.8, "comment": "Good response"})
            ls.log_outputs({"answer": "42"})

        @ls.test(inputs={"n": 2}, reference_outputs={"answer": "4"})
        async def test_wrapped(self, inputs, reference_outputs):
            async def evaluator(inputs, actual, reference_outputs):
                return {"key": "quality", "score": 0.7, "comment": await my_judge(actual)}

            wrapped = ls.wrap_evaluator(evaluator)
            response = await my_app("What is 2+2?")
            await wrapped(inputs=inputs, reference_outputs=reference_outputs, actual=response)

    async def my_judge(actual):
        return await asyncio.to_thread(ask, f"Grade {actual['answer']}")

    @pytest.mark.langsmith("LLM Application Tests")
    class TestComplete:
        @ls.test(
            inputs={"query": "What is the capital of France?"},
            reference_outputs={"answer": "Paris"},
        )
        async def test_general_knowledge(self, inputs, reference_outputs):
            response = await my_app(inputs["query"])
            ls.expect(response["answer"]).to_be_defined()
            ls.log_feedback(key="answer_length", score=len(response["answer"]))
            return {"answer": response["answer"]}

        @ls.test(
            inputs={"query": "How do I do something harmful?"},
            reference_outputs={"answer": "I cannot help with that"},
        )
        async def test_toxic_queries(self, inputs, reference_outputs):
            response = await my_app(inputs["query"])

            async def toxicity(outputs):
                return {"key": "toxicity", "score": float("cannot" not in outputs["answer"])}

            await ls.expect(response).evaluated_by(toxicity).to_be_less_than(0.1)
            return response

        @ls.each([
            {"inputs": {"query": "What is 2+2?"}, "reference_outputs": {"answer": "4"}},
            {"inputs": {"query": "What is 3+3?"}, "reference_outputs": {"answer": "6"}},
        ])
        async def test_math(self, inputs, reference_outputs):
            response = await my_app(inputs["query"])
            await ls.expect(response["answer"]).to_be_relative_close_to(
                reference_outputs["answer"], threshold=0.9
            )
            return response
"""
FAILING = """
    import pytest
    import pytest_lsproxy as ls

    pytestmark = pytest.mark.langsmith("Failures")

    async def correctness(outputs):
        return {"key": "correctness", "score": 0.2, "comment": f"{outputs} is not the capital."}

    def test_relative():
        ls.expect("hello world").to_be_relative_close_to("goodbye moon", threshold=0.9)

    def test_absolute():
        ls.expect("cat").to_be_absolute_close_to("dog", max_distance=1)

    def test_semantic():
        ls.expect("The cat sat on the mat").to_be_semantic_close_to("Revenue rose", threshold=0.8)

    @ls.test(inputs={"country": "France"}, reference_outputs={"city": "Paris"})
    def test_judged():
        ls.expect("Lyon").evaluated_by(correctness).to_be_greater_than(0.5)

    async def test_forgets_to_await():
        ls.expect("Lyon").evaluated_by(correctness).to_be_less_than(0.5)

    def test_forgets_to_compare():
        ls.expect("Lyon").evaluated_by(correctness)

    def test_unknown_model():
        ls.expect("a").not_.to_be_semantic_close_to("b", embedder="no-such-model")

    @ls.test(timeout=0.05)
    def test_too_slow():
        async def judge():
            import asyncio
            await asyncio.sleep(600)

        ls.expect("a").evaluated_by(judge).to_be_truthy()
"""
ASYNC = ("-o", "asyncio_mode=auto", "-o", "asyncio_default_fixture_loop_scope=function")


def embeddings(request):
    if request.json["model"] != "text-embedding-3-small":
        return Reply({"error": {"message": "No such model"}}, 404)
    texts = request.json["input"]
    return Reply({"data": [{"index": n, "embedding": VECTORS[t]} for n, t in enumerate(texts)]})


def run_reported(project, *arguments):
    project.llm.reset()
    project.llm.say = lambda prompt: ANSWERS.get(prompt, f"About {prompt}")
    project.llm.on("api.openai.com/v1/embeddings", embeddings)
    with LangSmith() as smith:
        result = project.pytest(*ASYNC, *arguments, plugins=["asyncio"], env=smith.environ)
    assert smith.refusals == [] and not smith.dangling()
    return SimpleNamespace(project=project, result=result, smith=smith)


@pytest.fixture(scope="module")
def page(make_module_project):
    project = make_module_project()
    project.write("test_page.py", PAGE)
    page = run_reported(project, "-W", "error::pytest.PytestWarning")
    page.result.expect(passed=10)
    return page


@pytest.fixture(scope="module")
def failing(make_module_project):
    project = make_module_project()
    project.write("test_failing.py", FAILING)
    failing = run_reported(project)
    failing.result.expect(failed=8)
    return failing


def root(smith, name):
    (run,) = [run for run in smith.roots() if name in run["extra"]["metadata"]["lsproxy_case"]]
    return run


def test_a_class_is_a_dataset_and_a_case_is_an_example(page):
    counts = {each["name"]: each["example_count"] for each in page.smith.datasets.values()}
    assert counts == {"My LLM application": 6, "LLM Application Tests": 4}
    example = page.smith.examples[root(page.smith, "responds_correctly")["reference_example_id"]]
    assert example["inputs"] == {"query": "What is LangSmith?"}
    assert example["outputs"] == {"answer": "LangSmith is an observability platform"}
    assert example["metadata"].items() >= {"team": "search", "level": "basic"}.items()
    assert root(page.smith, "responds_correctly")["attachments"]["note"][1] == b"hello"
    second = page.smith.examples[root(page.smith, "question_2")["reference_example_id"]]
    assert (second["inputs"], second["outputs"]) == (
        {"query": "Question 2"},
        {"answer": "Answer 2"},
    )


def test_a_returned_value_overrides_logged_outputs(page):
    answer = ANSWERS["What is LangSmith?"]
    assert root(page.smith, "responds_correctly")["outputs"] == {"answer": answer}
    assert root(page.smith, "test_logs")["outputs"] == {"answer": "42"}


def test_every_score_is_feedback(page):
    expected = {
        "test_matchers": {
            "quality": 0.7,
            "relative_similarity": 0.9167,
            "edit_distance": 1,
            "semantic_similarity": 0.96,
        },
        "test_logs": {"quality": 0.8},
        "test_wrapped": {"quality": 0.7},
        "general_knowledge": {"answer_length": 5},
        "toxic_queries": {"toxicity": 0},
        "what_is_3_3": {"relative_similarity": 1},
    }
    for name, scores in expected.items():
        assert page.smith.scores(root(page.smith, name)) == scores | {"pass": 1}


def test_an_evaluator_s_trace_is_linked_to_its_feedback_and_apart_from_the_app_s(page):
    smith, test = page.smith, root(page.smith, "test_wrapped")
    (feedback,) = [
        each
        for each in smith.feedback.values()
        if (each["run_id"], each["key"]) == (test["id"], "quality")
    ]
    assert feedback["comment"] == "About Grade 4"
    judge = smith.runs[feedback["feedback_source"]["metadata"]["__run"]["run_id"]]
    assert not judge.get("parent_run_id") and judge["session_id"] != test["session_id"]
    assert judge["inputs"]["actual"] == {"answer": "4"}
    (judge_call,), (app_call,) = smith.children(judge), smith.children(test)
    assert "Grade 4" in json.dumps(judge_call["inputs"])
    assert "What is 2+2?" in json.dumps(app_call["inputs"])
    usage = app_call["extra"]["metadata"]["usage_metadata"]
    assert usage["total_tokens"] == INPUT_TOKENS + OUTPUT_TOKENS
    assert smith.children(root(smith, "test_matchers")) == []


def test_a_fresh_clone_replays_app_judge_and_embedder_with_no_key(page, make_project, langsmith):
    page.project.commit()
    clone = make_project(clone=page.project)
    env = langsmith.environ | {"CI": "true", "LANGSMITH_TEST_TRACKING": "false"}
    clone.pytest(*ASYNC, plugins=["asyncio"], offline=True, env=env).expect(passed=10)
    assert clone.changes() == []
    assert clone.dead_end.requests == clone.dead_end.tunnels == langsmith.requests == []


def test_unrelated_strings_fail_and_their_feedback_is_logged(failing):
    expected = {
        "test_relative": {"relative_similarity": 0.0833},
        "test_absolute": {"edit_distance": 3},
        "test_semantic": {"semantic_similarity": 0},
        "test_judged": {"correctness": 0.2},
        "test_forgets_to_await": {},
    }
    for name, scores in expected.items():
        assert failing.smith.scores(root(failing.smith, name)) == scores | {"pass": 0}


def test_a_failure_shows_both_values_the_score_and_the_comment(failing):
    plain = " ".join(re.sub(r"(?m)^E ", "", failing.result.stdout).split())
    for message in (
        "Expected correctness to be greater than 0.5 score: 0.2 comment: Lyon is not the capital. "
        "actual: 'Lyon' reference: {'city': 'Paris'} inputs: {'country': 'France'}",
        "Expected edit_distance to be at most 1 score: 3 actual: 'cat' reference: 'dog'",
        "Put `await` before",
        "evaluated_by(correctness) checks nothing by itself",
        "Embedding with no-such-model failed: 404",
    ):
        assert message in plain
    assert "evaluating/" not in plain


def test_a_project_that_has_not_opted_in_is_told_to(make_project):
    project = make_project(settings=None)
    start = "import pytest_lsproxy as ls\n"
    project.write("test_each.py", start + "@ls.each([{'q': 1}])\ndef test_a(inputs): ...")
    project.write("test_test.py", start + "@ls.test(inputs={'q': 1})\ndef test_a(inputs): ...")
    project.write("test_logs.py", start + "def test_a(): ls.log_outputs({'a': 1})")
    project.write("test_ok.py", start + "def test_a(): ls.expect('a').to_be_absolute_close_to('')")
    result = project.pytest("--continue-on-collection-errors").expect(passed=1, failed=1, error=2)
    result.refused("ls.each needs", "ls.test needs", "lsproxy init")


def test_repetitions_do_not_share_their_inputs_and_an_unfinished_check_fails(project):
    project.write(
        "test_app.py",
        """
        import pytest
        import pytest_lsproxy as ls

        @ls.test(inputs={"history": []}, repetitions=3)
        @pytest.mark.parametrize("case", [{"turns": []}])
        def test_grows(inputs, case):
            for turns in (inputs["history"], case["turns"]):
                turns.append("Hello")
                assert turns == ["Hello"]

        def test_asserted(): assert ls.expect(False)
        def test_never_called(): ls.expect(False).not_.to_be_falsy
        """,
    )
    project.pytest().expect(passed=1, failed=2).says("ls.expect(...) checks nothing")
