"""What the `langsmith` marker and `ls.test` log of a test: its example and its outcome."""

import base64

import pytest

from tests.tracing.logged import Logged, calls, scores, tree

EXAMPLES = """
import dataclasses, enum, pathlib, sys, time, unittest, uuid
from unittest import mock
import pytest
import pytest_lsproxy as ls
from pytest_lsproxy import test
from calls import ask, saw

class Client:
    pass

class Tone(enum.Enum):
    KIND = "kind"

@dataclasses.dataclass
class Question:
    text: str
    tone: Tone

@dataclasses.dataclass
class Holder:
    client: Client

@pytest.fixture
def client(): return Client()
@pytest.fixture
def holder(): return Holder(Client())
@pytest.fixture
def spy(): return mock.MagicMock(spec=dict)
@pytest.fixture
def question(): return Question("why?", Tone.KIND)
@pytest.fixture
def history(): return ["hello"]
@pytest.fixture
def corpus(): return ["a private document"] * 1000
@pytest.fixture(scope="session")
def langsmith_experiment_metadata(): return {"from": "fixture"}

@pytest.mark.langsmith
def test_machinery(client, holder, spy, tmp_path, monkeypatch, capsys, request, lsproxy,
                   question, history, limit=3):
    history.append("changed")

@pytest.mark.langsmith(output_keys=["expected"], split="dev", metadata={"k": 1})
@pytest.mark.parametrize("key, solver, expected", [("a", ask, 2**70)], ids=["one"])
def test_parameters(key, solver, expected):
    pass

@pytest.mark.langsmith
def test_logged_inputs_win(corpus, question):
    ls.log_inputs({"question": question.text})
    ls.log_inputs({"more": 1})

@pytest.mark.langsmith
@pytest.mark.xfail
def test_fails_before_it_logs(corpus):
    assert not corpus
    ls.log_inputs({})

@pytest.mark.langsmith(exclude=["corpus"], id="0b9f5a52-6f0c-4f0e-9a57-1b1f4f0c2d11")
def test_excluded(corpus, history):
    pass

@ls.test(
    inputs={"q": "2+2"}, reference_outputs={"a": "4"}, experiment_metadata={"from": "marker"},
    attachments={"page": ("text/html", b"<p>"), "own": pathlib.Path("notes.txt")},
)
def test_given(inputs, reference_outputs, history):
    saw("given", [inputs, reference_outputs])
    ls.log_outputs({"draft": 1})
    return {"a": "4"}

@test
def test_returns_text():
    loop = []
    loop.append(loop)
    ls.log_feedback([{"key": "one", "score": True}, {"key": "two", "value": loop}], comment="c")
    return "text"

@pytest.mark.langsmith(metadata={"level": "class", "both": "class"}, repetitions=2)
class TestSuite:
    @ls.test(metadata={"both": "test"}, repetitions=1)
    def test_ours(self, history):
        pass

    def test_plain(self):
        pass

@pytest.mark.langsmith("Named suite")
class TestNamed(unittest.TestCase):
    def test_unittest(self):
        ls.log_outputs({"said": ask("unittest")})

@pytest.mark.langsmith
class TestAsync(unittest.IsolatedAsyncioTestCase):
    async def test_unittest(self):
        ls.log_outputs({"awaited": True})

@pytest.mark.langsmith
def test_frozen_time(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 0.0)
    monkeypatch.setattr(time, "perf_counter", lambda: 0.0)
    ask("frozen")

def test_unmarked():
    saw("sdk", "langsmith" in sys.modules)
    test_returns_text()

@pytest.mark.langsmith
def test_sdk_imported_late():
    from langsmith import testing, traceable
    traceable(name="late")(ask)("late")
    testing.log_outputs({"late": True})
"""


@pytest.fixture(scope="module")
def examples(make_module_project):
    project = make_module_project('project = "shop"')
    project.write("test_app.py", EXAMPLES)
    project.write("notes.txt", "noted")
    ran = project.pytest("-W", "error").expect(passed=13, xfailed=1)
    return Logged(project), ran


def test_machinery_stays_out_and_inputs_are_taken_before_the_test(examples):
    question = {"text": "why?", "tone": "kind"}
    inputs = examples[0]["test_machinery"]["inputs"]
    assert inputs == {"question": question, "history": ["hello"], "limit": 3}


def test_parameters_are_inputs_and_output_keys_are_references(examples):
    result = examples[0]["test_parameters[one]"]
    assert result["inputs"] == {"key": "a", "solver": "ask"}
    assert result["reference_outputs"] == {"expected": 2**70}
    assert (result["split"], result["metadata"]) == (["dev"], {"k": 1})
    assert (result["suite"], result["name"]) == ("shop.test_app", "test_parameters")


def test_logged_inputs_win(examples):
    assert examples[0]["test_logged_inputs_win"]["inputs"] == {"question": "why?", "more": 1}
    assert "inputs" not in examples[0]["test_fails_before_it_logs"]


def test_any_fixture_can_be_kept_out(examples):
    result = examples[0]["test_excluded"]
    assert result["inputs"] == {"history": ["hello"]}
    assert result["example_id"] == "0b9f5a52-6f0c-4f0e-9a57-1b1f4f0c2d11"


def test_given_inputs_are_arguments_and_a_returned_value_is_the_outputs(examples):
    logged, ran = examples
    result = logged["test_given"]
    assert ran.seen["given"] == [result["inputs"], result["reference_outputs"]]
    assert (result["inputs"], result["outputs"]) == ({"q": "2+2"}, {"a": "4"})
    assert logged["test_returns_text"]["outputs"] == {"output": "text"}


def test_attachments(examples):
    attachments = examples[0]["test_given"]["attachments"]
    found = {k: (v["mime_type"], base64.b64decode(v["base64"])) for k, v in attachments.items()}
    assert found == {"page": ("text/html", b"<p>"), "own": ("text/plain", b"noted")}


def test_feedback_as_a_list(examples):
    assert examples[0]["test_returns_text"]["feedback"][:2] == [
        {"key": "one", "score": True, "comment": "c"},
        {"key": "two", "value": ["..."], "comment": "c"},
    ]


def test_the_marker_beats_the_experiment_metadata_fixture(examples):
    assert examples[0]["test_given"]["experiment_metadata"] == {"from": "marker"}
    assert examples[0]["test_excluded"]["experiment_metadata"] == {"from": "fixture"}


def test_a_class_is_a_suite_with_defaults(examples):
    logged = examples[0]
    ours = logged["TestSuite::test_ours"]
    assert (ours["suite"], ours["inputs"]) == ("shop.test_app.TestSuite", {"history": ["hello"]})
    assert ours["metadata"] == {"level": "class", "both": "test"}
    assert [r["suite"] for r in logged.all("TestSuite::test_plain")] == ["shop.test_app"] * 2
    named = logged["TestNamed::test_unittest"]
    assert named["suite"] == "Named suite" and "unittest" in named["outputs"]["said"]
    assert logged["TestAsync::test_unittest"]["outputs"] == {"awaited": True}


def test_frozen_time_moves_no_span(examples):
    result = examples[0]["test_frozen_time"]
    [call] = calls(result)
    assert examples[0].run["started"] - 60 < result["started"] <= call["started"]


def test_the_sdk_is_loaded_only_by_the_users_code(examples):
    logged, ran = examples
    assert ran.seen["sdk"] is False
    assert not logged.all("test_unmarked")
    late = logged["test_sdk_imported_late"]
    assert (tree(late), late["outputs"]) == ([("late", ["gpt-4o-mini"])], {"late": True})


OUTCOMES = """
import asyncio, contextlib, itertools, time
import pytest
import pytest_lsproxy as ls
from calls import ask

pytestmark = pytest.mark.langsmith
counter, flaky = itertools.count(), itertools.count()

@pytest.fixture
def broken(): raise OSError("no database")
@pytest.fixture
def untidy():
    yield
    raise OSError("no cleaner")

def test_passes(): pass
def test_fails(): assert 1 + 1 == 3
def test_fixture(broken): pass
def test_teardown(untidy): pass
@pytest.mark.skip(reason="later")
def test_skip_marker(): pass
def test_skip_call(): pytest.skip("not today")
@pytest.mark.xfail
def test_xfail(): assert False
@pytest.mark.xfail
def test_xpass(): pass
@pytest.mark.xfail(strict=True)
def test_strict(): pass

@pytest.mark.lsproxy(mode="replay")
def test_swallowed_miss():
    with contextlib.suppress(RuntimeError):
        ask("never recorded")

@pytest.mark.flaky(reruns=1)
def test_rerun(): assert next(flaky)

@ls.test(timeout=0.05)
def test_slow():
    with contextlib.suppress(Exception):
        time.sleep(600)

@pytest.mark.asyncio
@ls.test(timeout=0.05)
async def test_slow_async(): await asyncio.sleep(600)

@pytest.mark.asyncio
@ls.test(timeout=600, repetitions=2)
async def test_async(): return {"done": True}

@ls.test(repetitions=5, min_pass_rate=0.8)
def test_enough(): assert next(counter) % 5
@ls.test(repetitions=5, min_pass_rate=0.9)
def test_too_few(): assert next(counter) % 5
@ls.test(repetitions=5)
def test_all_needed(): assert next(counter) % 5

@ls.test(min_pass_rate=80)
def test_bad_rate(): pass
@ls.test(attachments={"x": "text"})
def test_bad_attachment(): pass
def test_bad_score(): ls.log_feedback(key="k", score="high")
@pytest.mark.langsmith(repetition=3)
def test_typo(): pass
"""


@pytest.fixture(scope="module")
def outcomes(make_module_project):
    project = make_module_project()
    project.write("test_app.py", OUTCOMES)
    ran = project.pytest("--langsmith-output", plugins=["asyncio", "rerunfailures"])
    ran.expect(passed=6, failed=10, error=2, skipped=2, xfailed=1, xpassed=1, rerun=1)
    return Logged(project), ran


@pytest.mark.parametrize(
    ("name", "outcome", "score", "error"),
    [
        ("passes", "passed", 1, None),
        ("fails", "failed", 0, "assert (1 + 1) == 3"),
        ("fixture", "error", 0, "no database"),
        ("teardown", "error", 0, "no cleaner"),
        ("skip_marker", "skipped", None, "later"),
        ("skip_call", "skipped", None, "not today"),
        ("xfail", "xfailed", 0, "assert False"),
        ("xpass", "xpassed", 1, None),
        ("strict", "failed", 0, "XPASS(strict)"),
        ("swallowed_miss", "failed", 0, "--lsproxy-mode"),
        ("rerun", "passed", 1, None),
        ("slow", "failed", 0, "timeout of 0.05 s"),
        ("slow_async", "failed", 0, "timeout of 0.05 s"),
        ("bad_rate", "failed", 0, "min_pass_rate must be a number from 0 to 1"),
        ("bad_attachment", "failed", 0, "must be a pathlib.Path"),
        ("bad_score", "failed", 0, "must be a number or a bool"),
    ],
)
def test_pass_is_truthful(outcomes, name, outcome, score, error):
    result = outcomes[0][f"test_{name}"]
    assert (result["outcome"], scores(result)) == (outcome, {"pass": score})
    assert error in result["error"] if error else not result["error"]


def test_async_repetitions(outcomes):
    results = outcomes[0].all("test_async")
    assert [(r["repetition"], r["outputs"]) for r in results] == [
        (n, {"done": True}) for n in (0, 1)
    ]


@pytest.mark.parametrize("name", ["enough", "too_few", "all_needed"])
def test_each_repetition_has_its_own_pass(outcomes, name):
    assert [scores(r)["pass"] for r in outcomes[0].all(f"test_{name}")] == [0, 1, 1, 1, 1]


def test_a_failure_gives_the_rate_and_a_mistake_no_traceback(outcomes):
    ran = outcomes[1]
    ran.says("4 of 5 repetitions passed, and min_pass_rate is 0.9", "ignores repetition.")
    assert "FAILED test_app.py::test_enough" not in ran.text
    assert "pytest_lsproxy/tracing/case.py" not in ran.text and "LsproxyError" not in ran.stdout


def test_the_table_has_a_row_for_each_repetition(outcomes):
    rows = [[cell.strip() for cell in row.split("│")] for row in outcomes[1].stdout.splitlines()]
    assert ["test_async #2", "", "", '{"done": true}', "passed"] in [row[1:6] for row in rows]


def test_repetitions_replay_their_own_answers_and_more_record_only_the_rest(project, llm):
    project.write(
        "test_app.py",
        """
        import pytest_lsproxy as ls
        from calls import ask

        @ls.test(repetitions=10, min_pass_rate=0.8)
        def test_sampled():
            ls.log_feedback(key="size", score=10)
            return ask("a joke")
        """,
    )

    def answers():
        results = Logged(project).all("test_sampled")
        assert all(len(calls(result)) == 1 for result in results)
        return [result["outputs"]["output"] for result in results]

    project.pytest().expect(passed=1).says("pass 1, size 10", "10 tests were not sent")
    first = answers()
    assert len(set(first)) == len(llm.requests) == 10
    project.edit("test_app.py", "10", "15")
    project.pytest().expect(passed=1).says("pass 1 (unchanged), size 15 (+5)")
    assert answers()[:10] == first and len(llm.requests) == 15

    project.edit("test_app.py", "15", "16")
    project.pytest("--lsproxy-mode=replay", offline=True).expect(failed=1)
    assert [scores(r)["pass"] for r in Logged(project).results] == [1] * 15 + [0]


def test_an_unmarked_suite_logs_nothing(project):
    project.write("test_app.py", "def test_plain(): pass")
    assert "LangSmith" not in project.pytest().expect(passed=1).text
    assert not project.files(".lsproxy/runs.db*")


def test_a_log_that_cannot_be_written_fails_no_test(project):
    project.write("test_app.py", "import pytest\n@pytest.mark.langsmith\ndef test_x(): pass")
    project.write(".lsproxy", "a file in the folder's place")
    project.pytest().expect(passed=1).says("runs.db cannot be used")


def test_a_project_that_has_not_opted_in_is_told_how(make_project):
    project = make_project(None)
    project.write("test_app.py", "import pytest_lsproxy as ls\n@ls.test\ndef test_x(): pass")
    project.pytest().refused("lsproxy init")
