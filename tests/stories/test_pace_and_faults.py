"""The marker's `pace` and `faults`, the ceiling on spending, and recordings left unplayed."""

import json
import re

import pytest

from tests.standins.llm import event, stream

FAULTS = """
    import openai, pytest
    from calls import chat, saw

    client = openai.OpenAI(max_retries=0)
    create = client.chat.completions.create
    faults = lambda *faults: pytest.mark.lsproxy(faults=faults)

    @faults(429, 503, 529)
    def test_retries(lsproxy):
        saw("retried", openai.OpenAI(max_retries=3).chat.completions.create(**chat("A")).id)
        calls = [(call.source, call.status) for call in lsproxy.calls]
        assert calls[:3] == [("fault", 429), ("fault", 503), ("fault", 529)] and len(calls) == 4

    @faults(None, (429, {"Retry-After": 7}))
    def test_second_call():
        saw("first", create(**chat("B")).id)
        with pytest.raises(openai.RateLimitError) as caught:
            create(**chat("Never recorded"))
        assert caught.value.response.headers["retry-after"] == "7"

    @faults("timeout", "reset")
    def test_silence():
        with pytest.raises(openai.APITimeoutError):
            create(**chat("C"), timeout=0.2)
        with pytest.raises(openai.APIConnectionError):
            create(**chat("C"))

    @faults("cut:3")
    def test_cut_stream():
        before = []
        with pytest.raises(openai.APIConnectionError):
            before.extend(chunk.to_dict() for chunk in create(**chat("D", stream=True)))
        whole = saw("stream", [chunk.to_dict() for chunk in create(**chat("D", stream=True))])
        assert before == whole[:3] and len(whole) > 3

    @faults("cut:0")
    def test_cut_answer():
        with pytest.raises(openai.APIConnectionError):
            create(**chat("E"))
        saw("whole", create(**chat("E")).id)
"""


def test_faults_exercise_retry_code_offline_and_are_never_stored(project, llm):
    project.write("test_app.py", FAULTS)
    seen = project.pytest().expect(passed=5).seen
    answers = [a for data in project.files().values() for a in json.loads(data)["answers"]]
    assert [answer["status"] for answer in answers] == [200] * 4 and len(llm.requests) == 4
    assert project.pytest(offline=True, env={"CI": 1}).expect(passed=5).seen == seen


def test_a_fault_that_is_not_understood_is_refused(project, llm):
    project.write(
        "test_app.py",
        """
        import pytest

        BAD = [99, "slow", "cut:x", (429, {"a": "b\\r\\nc: d"}), 2.5]

        MARKS = [pytest.mark.lsproxy(faults=[bad]) for bad in BAD]

        @pytest.mark.parametrize("_", [pytest.param(0, marks=mark) for mark in MARKS])
        def test_bad(_): pass
        """,
    )
    project.pytest().expect(error=5).says("cut:N")


def test_pace_keeps_the_recorded_waits(project, llm):
    llm.on("*", stream([event({"n": 1}), 0.6, event({"n": 2}), event("[DONE]")]))
    project.write(
        "test_app.py",
        """
        import httpx, pytest, time
        from calls import CHAT, chat, saw

        def waits():
            with httpx.stream("POST", CHAT, json=chat("Go", stream=True)) as answer:
                began = time.monotonic()
                return [(piece.decode(), time.monotonic() - began) for piece in answer.iter_raw()]

        @pytest.mark.lsproxy(pace=True)
        def test_paced(): saw("paced", waits())

        def test_at_once(): saw("at once", waits())
        """,
    )
    project.pytest().expect(passed=2)
    seen = project.pytest(offline=True).expect(passed=2).seen
    [(whole, _)] = seen["at once"]
    assert seen["paced"][0][0] == event({"n": 1})
    assert "".join(piece for piece, _ in seen["paced"]) == whole


SPENDING = """
    import pytest
    from calls import ask

    @pytest.mark.parametrize("number", range(12))
    def test_case(number):
        ask(f"Question {number}", model="gpt-4o")
"""
COST = (12 * 2.5 + 7 * 10) / 1e6  # the stand-in's tokens, at gpt-4o's prices


@pytest.mark.parametrize("workers", [0, 2])
def test_max_spend_stops_live_calls_and_not_replays(make_project, llm, workers):
    project = make_project(f"max_spend = {4.5 * COST}")
    project.write("test_app.py", SPENDING)
    result = project.pytest(f"-n{workers}", plugins=["xdist"]).says("max_spend")
    # Each worker may have had one call under way when the ceiling was reached.
    paid = len(llm.requests)
    assert 5 <= paid <= 4 + max(1, workers)
    result.expect(passed=paid, failed=12 - paid).says(f"spent ${paid * COST:.6f}")
    project.write("lsproxy.toml", "max_spend = 0")
    result = project.pytest().expect(passed=paid, failed=12 - paid)
    assert f"saved ${paid * COST:.6f}" in result.stdout and len(llm.requests) == paid


def test_a_flag_fails_a_passing_test_that_leaves_a_recording_unplayed(project):
    project.write(
        "test_app.py",
        """
        import os, pytest
        from calls import ask

        STEPS = os.environ["STEPS"].split()

        def test_skips_a_call():
            for step in STEPS: ask(step)

        def test_samples_less():
            for step in STEPS: ask("Roll")

        def test_fails_anyway():
            for step in STEPS: ask(f"Also {step}")
            assert len(STEPS) == 3
        """,
    )
    flag = "--lsproxy-fail-unplayed"
    project.pytest(flag, env={"STEPS": "draft check revise"}).expect(passed=3)
    fewer = {"env": {"STEPS": "draft revise"}}
    project.pytest(**fewer).expect(passed=2, failed=1).says("lsproxy prune")
    result = project.pytest(flag, **fewer).says("unplayed")
    assert result.outcomes == {"passed": 2, "failed": 1, "error": 2}
    assert not re.search("ERROR.*test_fails_anyway", result.stdout)


def test_a_test_that_records_afresh_on_every_run_is_pointed_out(project):
    project.write(
        "test_app.py",
        """
        import uuid
        from calls import ask

        def test_volatile():
            ask(f"Look up ticket {uuid.uuid4()}")
        """,
    )
    assert "mask" not in project.pytest().expect(passed=1).stdout
    project.pytest().expect(passed=1).says("test_volatile", "every run", "mask = ")
