"""Calls that overlap, time out or are cut off, and scopes that lean on one another."""

import signal
import sys

import pytest

from tests.project import wait_until
from tests.standins.llm import Reply, event, stream

REPLAY = {"offline": True, "env": {"CI": 1}}
RECORD = "--lsproxy-mode=record"
# Long enough that the client's next step comes while the engine is still reading it.
LONG = event({"id": "long", "choices": [{"index": 0, "delta": {"content": "On "}}]}) * 30_000

# `streamed` gives the text of a stream, or None if it stopped before its end.
STREAMS = """
    import json, time
    from calls import CHAT, chat, post, saw

    def streamed(prompt, timeout=60):
        try:
            text = post(CHAT, chat(prompt, stream=True), timeout=timeout)[1]
        except TimeoutError:
            return None
        return json.loads(text.splitlines()[0][6:])["id"] if "[DONE]" in text else None
"""
TOPIC = """
    import pytest
    from calls import ask

    @pytest.fixture(scope="session")
    def topic():
        return ask("Pick a topic")
"""


def slowed(llm, seconds):
    def answer(request):
        reply = llm.default(request)
        reply.delay = seconds
        return reply

    return answer


def test_the_refusal_of_an_id_from_a_replayed_fixture_does_not_replace_a_good_answer(project, llm):
    project.write(
        "test_app.py",
        """
        import json, pytest
        from calls import post

        URL = "https://api.openai.com/v1/responses"

        @pytest.fixture(scope="module")
        def first():
            return json.loads(post(URL, {"model": "gpt-4o-mini", "input": "Hello"})[1])["id"]

        def test_follow_up(first):
            body = {"model": "gpt-4o-mini", "input": "Go on", "previous_response_id": first}
            assert post(URL, body)[0] == 200
        """,
    )
    project.pytest().expect(passed=1)
    before = project.files()

    def expired(request):
        message = f"No {request.json['previous_response_id']} found"
        return Reply({"error": {"message": message}}, 404)

    llm.on("*", expired)
    project.pytest("test_app.py::test_follow_up", RECORD).expect(failed=1)
    assert project.files() == before


@pytest.mark.parametrize("how", ["from a subfolder", "stopped at a failure"])
def test_recording_some_tests_afresh_leaves_the_others_able_to_replay(project, how):
    project.write("conftest.py", TOPIC)
    for name in "ab":
        project.write(
            f"{name}/test_{name}.py",
            f"""
            import os
            from calls import ask

            def test_{name}(topic):
                ask("{name}: " + topic)
                assert "POOR" not in os.environ
            """,
        )
    project.pytest().expect(passed=2)
    if how == "from a subfolder":
        project.pytest(RECORD, cwd="a").expect(passed=1)
    else:
        project.pytest(RECORD, "-x", env={"POOR": 1}).expect(failed=1)
    project.pytest("b", **REPLAY).expect(passed=1)


def test_collecting_in_record_mode_renews_nothing(project):
    project.write(
        "test_app.py",
        """
        from calls import ask

        TOPIC = ask("Pick a topic")

        def test_essay():
            ask(TOPIC)
        """,
    )
    project.pytest().expect(passed=1)
    before = project.files()
    project.pytest(RECORD, "--collect-only").ok()
    assert project.files() == before


@pytest.mark.parametrize("how", ["marker", "pytest-socket"])
def test_a_wider_fixture_does_not_go_live_for_tests_that_may_only_replay(project, llm, how):
    mark = "pytestmark = pytest.mark.lsproxy(mode='replay')" if how == "marker" else ""
    project.write(
        "test_app.py",
        f"""
        import pytest
        from calls import ask

        {mark}

        @pytest.fixture(scope="module")
        def topic():
            return ask("Pick a topic")

        def test_essay(topic):
            pass
        """,
    )
    if how == "marker":
        project.pytest()
    else:
        project.pytest("--allow-hosts=127.0.0.1", plugins=["socket"])
    assert llm.requests == []


def test_calls_that_differ_only_in_a_masked_random_value_replay_in_their_order(project):
    project.write(
        "test_app.py",
        """
        import uuid, pytest
        from calls import ask, saw

        @pytest.mark.lsproxy(mask="[0-9a-f]{32}")
        def test_polls():
            saw("answers", [ask(f"Done yet? Request {uuid.uuid4().hex}") for _ in range(10)])
        """,
    )
    seen = project.pytest().expect(passed=1).seen
    assert project.pytest(**REPLAY).expect(passed=1).seen == seen


def test_the_retry_of_an_unfinished_stream_keeps_its_place_ahead_of_later_calls(project, llm):
    llm.on("*", stream([LONG]), times=1)
    project.write(
        "test_app.py",
        STREAMS
        + """
    def test_two_samples():
        first = streamed("Hello") or streamed("Hello")
        time.sleep(2)
        saw("answers", [first, streamed("Hello")])
    """,
    )
    seen = project.pytest().expect(passed=1).seen
    assert project.pytest(**REPLAY).expect(passed=1).seen == seen


def test_a_retry_after_a_timeout_in_mid_stream_takes_the_place_of_the_call_it_repeats(project, llm):
    def stalling(request):
        reply = llm.default(request)
        reply.pieces.insert(1, 3.0)
        return reply

    llm.on("*", stalling, times=1)
    project.write(
        "test_app.py",
        STREAMS
        + """
    def test_impatient():
        saw("answer", streamed("Hello", timeout=2) or streamed("Hello"))
    """,
    )
    seen = project.pytest().expect(passed=1).seen
    assert project.pytest(**REPLAY).expect(passed=1).seen == seen


def test_a_retry_after_a_timeout_in_a_paced_replay_does_not_go_live(project, llm):
    llm.on("*", slowed(llm, 2))
    project.write(
        "test_app.py",
        """
        import os, pytest
        from calls import CHAT, ask, chat, post, saw

        @pytest.mark.lsproxy(pace=True)
        def test_impatient(lsproxy):
            assert lsproxy.calls == []
            if "HURRY" in os.environ:
                with pytest.raises(TimeoutError):
                    post(CHAT, chat("Hello"), timeout=1)
            saw("answer", ask("Hello"))
        """,
    )
    seen = project.pytest().expect(passed=1).seen
    again = project.pytest(env={"HURRY": 1}).expect(passed=1).seen
    assert len(llm.requests) == 1
    assert again == seen


def test_a_renamed_test_replays_identical_calls_that_it_makes_at_once(project):
    project.write(
        "test_app.py",
        """
        from concurrent.futures import ThreadPoolExecutor
        from calls import ask, saw

        def test_votes():
            with ThreadPoolExecutor(12) as pool:
                saw("votes", sorted(pool.map(ask, ["Vote"] * 12)))
        """,
    )
    seen = project.pytest().expect(passed=1).seen
    project.edit("test_app.py", "test_votes", "test_ballots")
    assert project.pytest(**REPLAY).expect(passed=1).seen == seen


def test_an_answer_that_a_test_has_had_is_stored_though_the_run_is_then_interrupted(project, llm):
    end = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    llm.on("*", stream([LONG, event(end), event("[DONE]")]))
    project.write(
        "test_app.py",
        """
        from calls import CHAT, chat, post

        def test_interrupted():
            assert "[DONE]" in post(CHAT, chat("Go on", stream=True))[1]
            raise KeyboardInterrupt
        """,
    )
    assert project.pytest().code == pytest.ExitCode.INTERRUPTED
    assert len(project.files()) == 1


def test_a_clean_up_that_a_wider_fixture_adds_later_belongs_to_that_fixture(project):
    project.write(
        "test_app.py",
        """
        import pytest
        from calls import post

        @pytest.fixture(scope="module")
        def tidy_later(request):
            url = "https://api.openai.com/v1/files/file-abc123"
            return lambda: request.addfinalizer(lambda: post(url))

        def test_first(tidy_later):
            tidy_later()

        def test_last():
            pass
        """,
    )
    project.pytest().expect(passed=2)
    project.pytest("test_app.py::test_first", **REPLAY).expect(passed=1)


def test_ctrl_c_does_not_wait_for_a_call_that_a_background_thread_has_in_flight(project, llm):
    llm.on("*", slowed(llm, 600))
    project.write(
        "test_app.py",
        """
        import threading, time
        from calls import CHAT, chat, post

        def test_waits():
            call = lambda: post(CHAT, chat("Hello"), timeout=600)
            threading.Thread(target=call, daemon=True).start()
            time.sleep(600)
        """,
    )
    process = project.spawn(sys.executable, "-m", "pytest", "-p", "lsproxy")
    wait_until(lambda: llm.requests)
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == pytest.ExitCode.INTERRUPTED


def test_a_failure_among_identical_calls_made_at_once_keeps_the_old_answers(project, llm):
    project.write(
        "test_app.py",
        """
        from concurrent.futures import ThreadPoolExecutor
        from calls import ask

        def test_votes():
            with ThreadPoolExecutor(4) as pool:
                votes = [pool.submit(ask, "Vote") for _ in range(4)]
            assert all(vote.result() for vote in votes)
        """,
    )
    project.pytest().expect(passed=1)
    before = project.files()
    llm.on("*", slowed(llm, 1))
    llm.on("*", Reply({"error": {"message": "Slow down"}}, 429, delay=0.5), times=1)
    project.pytest(RECORD).expect(failed=1)
    assert project.files() == before


def test_a_test_that_keeps_its_old_cassettes_is_given_the_command_that_finishes_it(project, llm):
    project.write("conftest.py", TOPIC)
    project.write("test_app.py", "from calls import ask\ndef test_essay(topic): ask('On ' + topic)")
    project.pytest().expect(passed=1)
    busy = Reply({"error": {"message": "Slow down"}}, 429)
    llm.on("*", lambda request: busy if b"On " in request.body else None)
    result = project.pytest(RECORD).expect(failed=1).says("keeps its old cassettes")
    llm.reset()
    project.run("bash", "-c", f"{result.advised_command} -p lsproxy").expect(passed=1)
    project.pytest(**REPLAY).expect(passed=1)
