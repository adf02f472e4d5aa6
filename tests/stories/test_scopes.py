"""Each call belongs to the test, or the wider fixture, that made it."""

from tests.standins.llm import event, stream


def folders(project):
    return {name.rpartition("/")[0] for name in project.files()}


def test_calls_at_import_and_in_wider_fixtures_replay_for_any_test_run_alone(project):
    project.write(
        "conftest.py",
        """
        import pytest
        from calls import ask, saw

        saw("conftest", ask("Same"))

        @pytest.fixture(scope="session")
        def wide():
            yield saw("session", ask("Same"))
            saw("session end", ask("Same"))
        """,
    )
    project.write(
        "test_app.py",
        """
        import pytest
        from calls import ask, saw

        saw("import", ask("Same"))

        @pytest.fixture(scope="module", params=["x", "y"])
        def narrow(request, wide):
            yield saw(f"module {request.param}", ask("Same"))
            saw(f"module end {request.param}", ask("Same"))

        @pytest.fixture
        def own(request):
            yield saw(f"set-up {request.node.name}", ask("Same"))
            saw(f"teardown {request.node.name}", ask("Same"))

        def test_first(narrow, own, request):
            saw(request.node.name, ask("Same"))

        class TestGroup:
            def test_second(self, narrow, own, request):
                saw(request.node.name, ask("Same"))
        """,
    )
    seen = project.pytest("--lsproxy-mode=record").expect(passed=4).seen
    assert len(set(seen.values())) == len(seen) == 20
    for test in ("test_first[y]", "TestGroup::test_second[x]"):
        alone = project.pytest(f"test_app.py::{test}", offline=True, env={"CI": 1}).expect(passed=1)
        assert len(alone.seen) == 9 and alone.seen.items() <= seen.items()


def test_every_test_gets_a_folder_of_its_own_that_is_safe_on_any_file_system(project):
    ids = ["a/b", "a_b", "A_B", "../../up", "con", "a:b?*", "dot.", "é" * 300, "é" * 301, ""]
    project.write(
        "test_app.py",
        f"""
        import pytest
        from calls import ask, saw

        @pytest.mark.parametrize("case", {ids})
        def test_case(case):
            saw(case, ask("Same"))
        """,
    )
    seen = project.pytest().expect(passed=len(ids)).seen
    assert len({folder.lower() for folder in folders(project)}) == len(ids)
    for part in {part for folder in folders(project) for part in folder.split("/")}:
        assert not set(part) & set('<>:"\\|?*') and not part.endswith((".", " "))
        assert len(part.encode()) <= 143
    assert project.pytest(offline=True).expect(passed=len(ids)).seen == seen


def test_a_rerun_starts_its_scope_afresh(project, llm):
    project.write(
        "test_app.py",
        """
        from calls import ask, saw

        answers = []

        def test_flaky():
            answers.append(ask("Hello"))
            assert len(saw("answers", answers)) == 2
        """,
    )
    rerun = {"plugins": ["rerunfailures"]}
    last = project.pytest("--reruns=1", **rerun).expect(passed=1, rerun=1).seen["answers"][-1]
    result = project.pytest("--reruns=1", offline=True, **rerun).expect(passed=1, rerun=1)
    assert result.seen["answers"] == [last, last]


def test_a_stream_left_unread_is_recorded_whole_under_the_test_that_began_it(project, llm):
    llm.on("*/responses", stream([event({"n": 1}), 1.0, event({"n": "the end"}), event("[DONE]")]))
    project.write(
        "test_app.py",
        """
        import httpx
        from calls import ask, chat

        def test_leaves():
            url = "https://api.openai.com/v1/responses"
            with httpx.stream("POST", url, json=chat("Go", stream=True)) as answer:
                next(answer.iter_lines())

        def test_next():
            ask("Hello")
        """,
    )
    project.pytest().expect(passed=2)
    (cassette,) = project.files("cassettes/**/test_leaves/*.json").values()
    assert b"the end" in cassette


def test_the_folders_do_not_depend_on_where_pytest_is_run_from(project):
    project.write(
        "tests/deep/test_app.py",
        """
        from calls import post

        def test_listing():
            assert post("https://api.openai.com/v1/models")[0] == 200
        """,
    )
    project.pytest(cwd="tests/deep").expect(passed=1)
    project.commit()
    project.pytest(offline=True).expect(passed=1)
    project.pytest(project.root / "tests", cwd="..", offline=True).expect(passed=1)
    assert project.changes() == []


def test_identical_calls_made_at_once_each_keep_an_answer_of_their_own(project):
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
    assert len(set(seen["votes"])) == 12
    assert project.pytest(offline=True).expect(passed=1).seen == seen
