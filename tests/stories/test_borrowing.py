"""A call is paid for once, and recording one test touches no other's files."""

import pytest

SUITE = """
    import json, pytest
    from calls import ask, post, saw

    def test_poem():
        saw("poem", [ask("Write a poem") for _ in range(2)])

    def test_joke():
        saw("joke", ask("Tell a joke"))

    @pytest.mark.parametrize("sample", ["a", "b"])
    def test_story(sample):
        saw(f"story {sample}", ask("Tell a story"))
        body = {"model": "text-embedding-3-small", "input": "A story"}
        saw(f"vector {sample}", post("https://api.openai.com/v1/embeddings", body))

    def test_server_state():
        body = {"model": "gpt-4o-mini", "input": "Go on", "previous_response_id": "resp_1234abcd"}
        assert post("https://api.openai.com/v1/responses", body)[0] == 200
"""


@pytest.fixture(scope="module")
def recorded(make_module_project):
    project = make_module_project()
    project.write("test_app.py", SUITE)
    seen = project.pytest().expect(passed=5).seen
    project.commit()
    return project, seen


@pytest.fixture
def clone(recorded, make_project):
    return make_project(clone=recorded[0])


def test_cases_that_sample_one_prompt_stay_distinct_but_share_embeddings(recorded):
    seen = recorded[1]
    assert seen["story a"] != seen["story b"]
    assert seen["vector a"] == seen["vector b"]


def test_recording_a_new_test_only_adds_files(clone, llm):
    clone.write("test_new.py", "from calls import ask\ndef test_new(): ask('Something new')")
    clone.pytest().expect(passed=6)
    assert len(llm.requests) == 1
    cassette, source = clone.changes()
    assert cassette.startswith("?? cassettes/") and "/test_new/" in cassette
    assert source == "?? test_new.py"


def test_recording_one_test_again_changes_no_others_files(clone):
    clone.edit("test_app.py", 'saw("joke", ask("Tell a joke"))', 'saw("joke", ask("Write a poem"))')
    clone.commit()
    seen = clone.pytest("-k", "joke", "--lsproxy-mode=record").expect(passed=1).seen
    assert sorted(change[:2] for change in clone.changes()) == [" D", "??"]
    assert all("/test_joke/" in change for change in clone.changes())
    assert len(clone.llm.requests) == 1, "`record` must not borrow"
    assert clone.pytest("-k", "joke", offline=True).expect(passed=1).seen == seen


def test_moved_and_renamed_tests_replay_and_only_auto_copies_their_cassettes(recorded, clone):
    clone.write("tests/test_moved.py", SUITE.replace("test_poem", "test_verse"))
    clone.git("rm", "-q", "test_app.py")
    clone.commit()
    stateless = ("-k", "not server_state")

    assert clone.pytest(*stateless, env={"CI": 1}).expect(passed=4).seen == recorded[1]
    assert clone.changes() == []
    assert clone.pytest(*stateless, offline=True).expect(passed=4).seen == recorded[1]
    assert len(clone.changes()) == 6
    assert all(change.startswith("?? cassettes/tests/") for change in clone.changes())
    assert clone.llm.tunnels == clone.dead_end.tunnels == []


def test_a_call_that_names_server_state_is_never_lent_but_follows_a_rename(clone):
    clone.write("test_copy.py", SUITE)
    clone.pytest("test_copy.py", "-k", "server_state", env={"CI": 1}).expect(failed=1)
    clone.edit("test_app.py", "test_server_state", "test_renamed")
    clone.pytest("-k", "renamed", env={"CI": 1}).expect(passed=1)


def test_a_new_case_does_not_borrow_another_cases_sample(recorded, clone, llm):
    clone.edit("test_app.py", '["a", "b"]', '["a", "b", "c"]')
    seen = clone.pytest("-k", "story").expect(passed=3).seen
    assert len({seen[f"story {sample}"] for sample in "abc"}) == 3
    assert [request.path for request in llm.requests] == ["/v1/chat/completions"]


def test_a_borrower_keeps_to_one_lender(project):
    test = "def test_{0}(): saw('{0}', [ask(prompt) for prompt in {1}])\n"
    head = "from calls import ask, saw\n"
    lenders = test.format("a", ["Check"]) + test.format("b", ["Draft", "Check"])
    project.write("test_app.py", head + lenders + test.format("c", ["Check"]))
    seen = project.pytest("--lsproxy-mode=record").expect(passed=3).seen
    project.edit("test_app.py", "def test_b", "def test_renamed")
    assert project.pytest(env={"CI": 1}).expect(passed=3).seen == seen


def test_a_case_whose_id_parts_change_places_still_replays_its_upload(project, llm):
    suite = """
        import httpx, os, pytest
        from calls import saw

        @pytest.mark.parametrize({})
        @pytest.mark.parametrize({})
        def test_upload(left, right):
            headers = dict(authorization="Bearer " + os.environ["OPENAI_API_KEY"])
            url, files = "https://api.openai.com/v1/files", dict(file=("a.txt", b"Same"))
            answer = httpx.post(url, files=files, headers=headers).raise_for_status()
            saw(left + right, answer.json()["id"])
    """
    left, right = "'left', ['a', 'b']", "'right', ['x']"
    project.write("test_app.py", suite.format(left, right))
    seen = project.pytest().expect(passed=2).seen
    project.write("test_app.py", suite.format(right, left))
    assert project.pytest(env={"CI": 1}).expect(passed=2).seen == seen
    assert project.pytest().expect(passed=2).seen == seen
    assert len(llm.requests) == 2
