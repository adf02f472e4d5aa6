"""Each test arrives once, whatever LangSmith does, and `lsproxy upload` sends it later."""

import re
import sys
import threading

import pytest

from lsproxy.runs import destinations, service
from lsproxy.runs.log import RunLog
from tests.manual import text_of
from tests.project import LSPROXY, wait_until
from tests.runs.samples import a_result, a_run, assert_whole, many, writes
from tests.standins.langsmith import KEY, LangSmith
from tests.standins.langsmith_ingest import inflate
from tests.standins.server import Reply

BATCHES = "*/runs/multipart"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(service, "_PAUSES", (0.01, 0.01))


def logged(project, run, results):
    (state := project.root / ".lsproxy").mkdir(exist_ok=True)
    with RunLog(state) as log:
        log.write(run, results)


def test_batches_keep_within_the_limits_that_langsmith_states(upload, smith):
    smith.batch_runs, smith.batch_bytes = 10, 20_000
    status = upload(*many(8, spans=25), *many(8, suite="b", spans=25, outputs={"x": "x" * 15_000}))
    assert (status["sent"], smith.refusals) == (16, [])
    assert_whole(smith, 16, spans=25)


def test_two_hundred_tests_take_few_requests(upload, smith):
    upload(*many(200, spans=3))
    assert_whole(smith, 200, spans=3)
    assert len(smith.requests) <= 22


def test_a_second_upload_sends_nothing(upload, smith):
    first = upload(*many(5), run=(run := a_run()))
    smith.requests.clear()
    assert upload(run=run) == first
    assert "POST /runs/multipart" not in writes(smith) and len(smith.experiments()) == 1


@pytest.mark.parametrize("langsmith_has", ["forgotten its batches", "not yet shown them"])
def test_a_copy_of_the_log_makes_no_duplicates(upload, smith, tmp_path, langsmith_has):
    run, results = a_run(), many(6, spans=2)
    upload(*results[:4], run=run)
    if langsmith_has == "forgotten its batches":
        smith.received.clear()
    else:
        smith.on("*/feedback", Reply([]))
    (elsewhere := tmp_path / "copy").mkdir()
    with RunLog(elsewhere) as copy:
        assert upload(*results, run=run, log=copy)["sent"] == 6
    assert_whole(smith, 6, spans=2)


def test_a_batch_whose_answer_was_lost_is_not_doubled(upload, smith):
    smith.on(BATCHES, lambda request: smith.default(request) and Reply("lost", 502), times=1)
    assert upload(*many(4))["sent"] == 4
    assert_whole(smith, 4)


def test_a_span_id_that_langsmith_has_already_is_reported(upload, smith):
    upload(first := a_result(spans=1))
    status = upload(a_result("fixed") | {"spans": first["spans"]}, a_result())
    assert (status["sent"], status["unsent"]) == (1, 1) and "[fixed]" in status["problem"]


def test_a_deleted_experiment_is_made_again(upload, smith):
    upload(*many(3, spans=1), run=(run := a_run()))
    for table in (smith.projects, smith.runs, smith.feedback):
        table.clear()
    assert upload(run=run)["sent"] == 3
    assert_whole(smith, 3, spans=1)


def test_runs_of_one_name_share_an_experiment(upload, smith):
    upload(a_result("a", experiment_metadata={"a": 1}), run=a_run(name="build-7"))
    upload(a_result("b", experiment_metadata={"b": 2}), run=a_run(name="build-7"))
    upload(a_result("a"), run=a_run(name="build-8"))
    assert [len(smith.roots(each)) for each in smith.experiments()] == [2, 1]
    assert smith.experiments()[0]["extra"]["metadata"].items() >= {"a": 1, "b": 2}.items()


def test_tests_that_cannot_be_sent_are_set_aside_and_named(upload, smith):
    refusal = Reply({"detail": "unsupported\nvalue"}, 422)
    smith.on(BATCHES, lambda request: refusal if b"poison" in inflate(request) else None)
    status = upload(*many(30), a_result("poison"), *many(19, suite="b"))
    assert_whole(smith, 49)
    assert status["unsent"] == 1 and writes(smith).count("POST /runs/multipart") <= 13
    assert "test_it[poison] was set aside" in status["problem"] and "422" in status["problem"]

    smith.batch_bytes = 5000
    large = a_result("large", outputs={"text": "x" * 5000})
    assert "over LangSmith's limit of 5,000" in upload(large, a_result())["problem"]
    assert "malformed" in upload(a_result(started=float("inf")), a_result())["problem"]
    assert_whole(smith, 51)


@pytest.mark.parametrize("where", ["*", "*/sessions", "*/examples", BATCHES])
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply({"detail": f"bad key {KEY}"}, 401), "answered 401 (bad key ***)"),
        (Reply("slow down", 429, {"retry-after": "3600"}), "answered 429"),
        (Reply("oops", 500), "answered 500"),
        (Reply("late", delay=5), "gave no answer"),
        (None, "cannot be reached"),
    ],
    ids=["401", "429", "500", "slow", "down"],
)
def test_trouble_is_named_and_loses_nothing(upload, smith, monkeypatch, where, reply, cause):
    def answer(request):
        if reply is None:
            raise ConnectionResetError
        return reply

    run = a_run()
    with monkeypatch.context() as patch:
        if cause == "gave no answer":
            patch.setattr(service, "_TIMEOUT", 1)
        smith.on(where, answer)
        status = upload(*many(3), *many(3, suite="b"), run=run)
    assert (status["sent"], status["unsent"]) == (0, 6) and cause in status["problem"]
    assert len(smith.requests) < 30

    smith.reset()
    assert upload(run=run)["problem"] == ""
    assert_whole(smith, 6)


def test_an_endpoint_that_is_not_langsmith_is_named(upload, smith):
    smith.on("*", Reply("<html>Sign in</html>"))
    assert "is not usable as LangSmith" in upload(a_result())["problem"]


def test_a_failure_to_tag_the_dataset_is_told_and_made_good(upload, smith):
    smith.on("*/tags", Reply("oops", 500))
    status = upload(a_result(), run=(run := a_run()))
    assert status["unsent"] == 0 and "not tagged" in status["problem"]
    smith.reset()
    assert upload(run=run)["problem"] == "" and len(smith.tags) == 2


def test_a_test_with_its_own_client_goes_only_where_that_key_is(upload, smith, monkeypatch):
    with LangSmith() as other:
        other.keys = {"theirs"}
        there = {"api_url": other.url, "key_hash": destinations.key_hash("theirs")}
        status = upload(a_result("own", destination=there), a_result(), run=(run := a_run()))
        assert status["unsent"] == 1 and "another key" in status["problem"]
        assert other.requests == []
        assert_whole(smith, 1)

        with monkeypatch.context() as patch:
            patch.setenv("LANGSMITH_API_KEY", "theirs")
            upload(run=run)
        assert_whole(other, 1)
    assert upload(run=run, redirect=True)["unsent"] == 0
    assert_whole(smith, 2)


def test_the_commands_in_the_manual_send_the_runs_they_name(project, smith):
    page = text_of("docs/uploading.md")
    commands = re.findall(r"(?m)^lsproxy (upload[^#\n]*)", page)
    logged(project, a_run(id="3f2a9c1e-0000-4000-8000-000000000000"), many(1))
    for shard in "ab":
        logged(project, a_run(name="build-417"), many(2, suite=shard))
    logged(project, a_run(), many(8))
    sent = []
    for command in commands:
        result = project.lsproxy(*command.split(), env=smith.environ).ok()
        sent.append(len(smith.roots()))
    assert sent == [8, 9, 13] and result.stderr == ""
    result.says("2 of 2 tests", f"selectedSessions={smith.experiments()[-1]['id']}")


def test_it_says_why_it_sends_nothing(project, smith):
    project.lsproxy("upload", env=smith.environ).refused("There is no run log")
    logged(project, a_run(), many(2))
    project.lsproxy("upload", "nonesuch", env=smith.environ).refused("No run has the id or name")
    off = {"LANGSMITH_API_KEY": None}, {"LANGSMITH_TEST_TRACKING": "false"}
    for env in off:
        result = project.lsproxy("upload", env=smith.environ | env | {"PYTHONVERBOSE": "1"})
        assert result.code == 1 and f"Nothing was sent: {next(iter(env))}" in result.stderr
        assert "import 'click'" in result.stderr and "import 'langsmith" not in result.stderr
    assert smith.requests == []
    wrong = project.lsproxy("upload", env=smith.environ | {"LANGSMITH_API_KEY": "wrong"})
    assert len(wrong.refused("2 tests were not sent", "401").stderr.splitlines()) == 1


def test_it_reaches_langsmith_through_the_users_proxy_and_ca(project, smith):
    logged(project, a_run(), many(2))
    env = {"LANGSMITH_API_KEY": KEY, "https_proxy": smith.url, "REQUESTS_CA_BUNDLE": smith.ca_file}
    project.lsproxy("upload", env=env).ok().says("https://smith.langchain.com/o/")
    assert set(smith.tunnels) == {"api.smith.langchain.com:443"}
    assert_whole(smith, 2)


def test_after_a_kill_it_sends_the_rest(project, smith):
    logged(project, a_run(), many(100, spans=3))
    release = threading.Event()
    smith.on(BATCHES, lambda request: release.wait() and Reply("gone", 500))
    smith.on(BATCHES, lambda request: smith.default(request) and release.wait() and Reply(), 2)
    smith.on(BATCHES, smith.default, times=1)
    process = project.spawn(LSPROXY, "upload", env=smith.environ)
    wait_until(lambda: len(smith.feedback) == 60)
    process.kill()
    process.wait()
    release.set()
    smith.reset()
    smith.received.clear()

    project.lsproxy("upload", env=smith.environ).ok().says("100 of 100")
    assert_whole(smith, 100, spans=3)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")
def test_a_terminal_gets_a_progress_bar(project, smith):
    logged(project, a_run(), many(3))
    on_a_terminal = f"import pty; pty.spawn([{LSPROXY!r}, 'upload'])"
    project.python("-c", on_a_terminal, env=smith.environ).says("Uploading", "100%")
