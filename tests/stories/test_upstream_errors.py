"""Errors do not poison a cassette."""

import pytest

from tests.standins.llm import Reply, event, stream

ONE_CALL = """
    from calls import ask, saw

    def test_one():
        saw("answer", ask("Hello"))
"""
WRONG = {"OPENAI_API_KEY": "sk-proj-Revoked8Hq3Lm9Xw7Rb3Kd6Vy1Hn5Jc2Tz"}


def error(status, message="Try later", **headers):
    return Reply({"error": {"message": message}}, status, headers)


def test_a_429_followed_by_success_replays_with_no_retry(project, llm):
    llm.on("*", Reply({"error": {"message": "Slow down"}}, 429, {"retry-after-ms": "50"}), times=1)
    project.write(
        "test_app.py",
        """
        import openai
        from calls import chat, saw

        def test_busy():
            raw = openai.OpenAI().chat.completions.with_raw_response.create(**chat("Hello"))
            saw("retries", raw.retries_taken)
            saw("answer", raw.parse().choices[0].message.content)
        """,
    )
    seen = project.pytest().expect(passed=1).seen
    assert seen["retries"] == 1
    assert project.pytest(offline=True).expect(passed=1).seen == seen | {"retries": 0}


def test_passing_troubles_are_never_stored_and_lasting_refusals_are(project, llm):
    passing, lasting = [408, 429, 500, 502, 503, 529], [400, 404, 422]
    llm.on("*", lambda request: error(request.json["seed"]))
    project.write(
        "test_app.py",
        f"""
        import pytest
        from calls import CHAT, chat, post, saw

        @pytest.mark.parametrize("status", {passing + lasting})
        def test_status(status):
            assert saw(str(status), post(CHAT, chat("Hello", seed=status)))[0] == status
        """,
    )
    before = project.pytest().expect(passed=9).seen
    assert len(project.files()) == len(lasting)
    after = project.pytest(offline=True, env={"CI": 1}).expect(passed=3, failed=6).seen
    assert all(after[str(status)] == before[str(status)] for status in lasting)


@pytest.mark.parametrize("trouble", ["bad key", "no key", "no network", "outage"])
def test_a_run_that_cannot_record_leaves_the_cassettes_as_they_were(project, llm, trouble):
    project.write("test_app.py", ONE_CALL)
    project.pytest().expect(passed=1)
    before = project.files()
    project.write("test_new.py", ONE_CALL.replace("Hello", "Something new"))
    options = {
        "bad key": {"env": WRONG},
        "no key": {"keys": False},
        "no network": {"offline": True, "keys": True},
        "outage": {},
    }[trouble]
    if trouble == "outage":
        llm.on("*", error(503))
    project.pytest(**options).expect(passed=1, failed=1)
    project.pytest("--lsproxy-mode=record", **options).expect(failed=2)
    assert project.files() == before


def test_a_refusal_is_stored_only_when_a_passing_test_sent_a_wrong_key_on_purpose(project):
    project.write(
        "test_app.py",
        """
        from calls import CHAT, chat, post

        def test_on_purpose():
            assert post(CHAT, chat("One"), key="sk-deliberately-wrong")[0] == 401

        def test_on_purpose_but_failing():
            assert post(CHAT, chat("Two"), key="sk-deliberately-wrong")[0] == 200

        def test_swallows_the_refusal_of_the_runs_own_key():
            post(CHAT, chat("Three"))
        """,
    )
    project.pytest(env=WRONG).expect(passed=2, failed=1)
    assert [name.split("/")[-2] for name in project.files()] == ["test_on_purpose"]
    project.pytest("test_app.py::test_on_purpose", offline=True).expect(passed=1)


@pytest.mark.parametrize("status", [404, 500])
def test_recording_afresh_keeps_the_old_folder_unless_every_answer_was_good(project, llm, status):
    project.write("test_app.py", ONE_CALL + '        ask("And then?")\n')
    project.pytest().expect(passed=1)
    before = project.files()
    llm.on("*", lambda request: error(status) if b"And then" in request.body else None)
    project.pytest("--lsproxy-mode=record").expect(failed=1)
    assert project.files() == before


def test_an_answer_that_upstream_cut_short_is_not_stored(project, llm):
    llm.on("*/chat/completions", Reply({"choices": ["x" * 500]}, cut=True))
    llm.on("*/responses", stream([event({"type": "response.created"})], cut=True))
    project.write(
        "test_app.py",
        """
        import pytest
        from calls import chat, post

        @pytest.mark.parametrize("path", ["chat/completions", "responses"])
        def test_cut(path):
            assert post(f"https://api.openai.com/v1/{path}", chat("Hello"))[0] == 200
        """,
    )
    project.pytest().expect(failed=2)
    assert project.files() == {}


def test_the_refusal_of_an_id_that_came_from_a_replay_says_to_record_afresh(project, llm):
    project.write(
        "test_app.py",
        """
        import json
        from calls import post

        URL = "https://api.openai.com/v1/responses"

        def test_follow_up():
            first = json.loads(post(URL, {"model": "gpt-4o-mini", "input": "Hello"})[1])
            body = {"model": "gpt-4o-mini", "input": "Go on", "previous_response_id": first["id"]}
            assert post(URL, body)[0] == 200
        """,
    )
    project.pytest().expect(passed=1)
    before = project.files()
    project.edit("test_app.py", "Go on", "Say more")
    llm.on("*", lambda request: error(404, f"No {request.json['previous_response_id']} found"))
    project.pytest().expect(failed=1).says("--lsproxy-mode=record")
    assert project.files() == before


def test_a_retry_after_the_clients_timeout_takes_the_place_of_the_call_it_repeats(project, llm):
    def slow(request):
        reply = llm.default(request)
        reply.delay = 3
        return reply

    llm.on("*", slow, times=1)
    project.write(
        "test_app.py",
        """
        import openai
        from calls import chat, saw

        def test_impatient():
            create = openai.OpenAI(timeout=2, max_retries=5).chat.completions.create
            saw("answers", [create(**chat("Hello")).id for _ in range(2)])
        """,
    )
    seen = project.pytest().expect(passed=1).seen
    assert project.pytest(offline=True).expect(passed=1).seen == seen


def test_a_poor_answer_is_said_to_be_replayed_and_one_command_records_it_again(project, llm):
    project.write(
        "test_app.py",
        """
        from calls import ask

        def test_good():
            assert ask("Anything")

        def test_poor():
            assert ask("Capital of France?") == "Paris"
        """,
    )
    llm.say = lambda prompt: "Lyon"
    project.pytest().expect(passed=1, failed=1)
    llm.reset()
    llm.say = lambda prompt: "Paris"
    result = project.pytest().expect(passed=1, failed=1).says("replayed")
    project.run("bash", "-c", f"{result.advised_command} -p lsproxy").expect(passed=1)
    assert len(llm.requests) == 1
    project.pytest(offline=True).expect(passed=2)
