"""The four modes, who chooses among them, and what a run reports."""

import re

import pytest

SUITE = """
    from calls import ask, saw

    def test_old():
        saw("old", ask("Recorded before"))
"""
NEW = """
    import pytest
    from calls import ask

    {}
    def test_new():
        ask("Never recorded")
"""


@pytest.fixture(scope="module")
def recorded(make_module_project):
    project = make_module_project()
    project.write("test_old.py", SUITE)
    seen = project.pytest().expect(passed=1).seen
    project.commit()
    return project, seen


def mode_in_effect(project, old_answer, *arguments, **options):
    """Told from what a run does with one recorded test and one new one."""
    result = project.pytest(*arguments, **options)
    signs = (
        result.seen == old_answer,
        result.outcomes.get("failed", 0),
        len(project.llm.requests),
        sorted(line[:2] for line in project.changes() if "cassettes/" in line),
    )
    modes = {
        "auto": (True, 0, 1, ["??"]),
        "replay": (True, 1, 0, []),
        "record": (False, 0, 2, [" M", "??"]),
        "off": (False, 0, 2, []),
    }
    return next((mode for mode in modes if modes[mode] == signs), f"{signs}\n{result.text}")


@pytest.mark.parametrize(
    "in_file, env, flag, expected",
    [
        (None, {}, None, "auto"),
        ("replay", {}, None, "replay"),
        ("record", {}, None, "record"),
        ("off", {}, None, "off"),
        ("replay", {"LSPROXY_MODE": "auto"}, None, "auto"),
        ("off", {"LSPROXY_MODE": "record"}, "replay", "replay"),
        (None, {"CI": "true"}, None, "replay"),
        (None, {"CI": "false"}, None, "auto"),
        (None, {"CI": "0"}, None, "auto"),
        ("record", {"CI": "1"}, None, "replay"),
        (None, {"CI": "1", "LSPROXY_MODE": "auto"}, None, "auto"),
        (None, {"CI": "1"}, "record", "record"),
    ],
    ids=str,
)
def test_the_flag_beats_the_environment_which_beats_the_file(
    recorded, make_project, in_file, env, flag, expected
):
    project = make_project(clone=recorded[0])
    project.write("lsproxy.toml", f"mode = '{in_file}'" if in_file else "")
    project.write("test_new.py", NEW.format(""))
    arguments = [f"--lsproxy-mode={flag}"] if flag else []
    assert mode_in_effect(project, recorded[1], *arguments, env=env) == expected


@pytest.mark.parametrize("of_engine, of_run", [("record", "replay"), ("replay", "auto")])
def test_the_mode_belongs_to_the_run_and_not_to_the_engine_it_finds(
    recorded, make_project, of_engine, of_run
):
    project = make_project(clone=recorded[0])
    project.write("test_new.py", NEW.format(""))
    project.lsproxy("start", env={"LSPROXY_MODE": of_engine}).ok()
    assert mode_in_effect(project, recorded[1], f"--lsproxy-mode={of_run}") == of_run


def test_a_marker_sets_one_tests_mode_but_cannot_record_in_ci(project, llm):
    project.write(
        "test_app.py",
        """
        import pytest
        from calls import ask, saw

        MODES = ["auto", "replay", "record", "off"]

        @pytest.mark.parametrize(
            "mode", [pytest.param(mode, marks=pytest.mark.lsproxy(mode=mode)) for mode in MODES]
        )
        def test_marked(mode):
            saw(mode, ask(mode))
        """,
    )
    first = project.pytest("--strict-markers").expect(passed=3, failed=1).seen
    second = project.pytest().expect(passed=3, failed=1).seen
    assert [mode for mode in first if first[mode] != second[mode]] == ["record", "off"]
    assert len(project.files()) == 2
    llm.reset()
    in_ci = project.pytest("-k", "record", env={"CI": 1}).expect(passed=1).seen
    assert in_ci["record"] == second["record"] and llm.tunnels == []


@pytest.mark.parametrize("arguments", [[], ["-p", "xdist", "-n2"]], ids=["one", "two workers"])
def test_the_summary_counts_hits_recordings_misses_and_other_hosts(
    recorded, make_project, arguments
):
    project = make_project(clone=recorded[0])
    project.write(
        "test_more.py",
        """
        import pytest
        from calls import ask, post

        def test_records():
            ask("One"), ask("Two"), ask("Three")

        @pytest.mark.lsproxy(mode="replay")
        @pytest.mark.parametrize("case", "ab")
        def test_misses(case):
            ask(case)

        def test_elsewhere():
            post("https://weather.example.com/today")
        """,
    )
    result = project.pytest("--tb=no", "-rN", *arguments).expect(passed=3, failed=2)
    for count in (r"1 (hit|replayed)", r"3 record", r"2 miss", r"weather\.example\.com"):
        assert len(re.findall(count, result.stdout)) == 1, result.text


def test_the_fixture_shows_this_tests_calls_and_their_cost(project):
    project.write(
        "test_app.py",
        """
        from calls import ask, saw

        def test_earlier():
            ask("Not mine")

        def test_calls(lsproxy):
            assert list(lsproxy.calls) == [] and lsproxy.cost == 0
            answers = [ask("One"), ask("Two")]
            assert [call.text for call in lsproxy.calls] == answers
            assert lsproxy.calls[1].request["messages"][0]["content"] == "Two"
            saw("sources", [call.source for call in lsproxy.calls])
            saw("cost", lsproxy.cost)
        """,
    )
    # Two calls of 12 tokens in and 7 out, at gpt-4o-mini's $0.15 and $0.60 a million.
    cost = pytest.approx(2 * (12 * 0.15 + 7 * 0.60) / 1e6)
    assert project.pytest().ok().seen == {"sources": ["recorded"] * 2, "cost": cost}
    assert project.pytest(offline=True).ok().seen == {"sources": ["hit"] * 2, "cost": cost}
