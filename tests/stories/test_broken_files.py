"""A broken cassette or setting is named with its cause, and nothing is overwritten."""

import json
import re

import pytest

SUITE = """
    import os, pytest
    from calls import CHAT, chat, post, saw

    @pytest.mark.parametrize("case", os.environ["CASES"].split(","))
    def test_case(case):
        saw(case, post(CHAT, chat(case)))
"""


def newer(data):
    cassette = json.loads(data)
    version = next(name for name in cassette if re.search("version|format|lsproxy", name))
    return json.dumps(cassette | {version: 99}).encode()


DAMAGE = {
    "cut": (lambda data: data[: len(data) // 2], "cut short"),
    "empty": (lambda data: b"", "empty|cut short"),
    "merge": (lambda data: b"<<<<<<< HEAD\n%s=======\n%s>>>>>>> main\n" % (data, data), "merge"),
    "newer": (newer, "newer"),
    "other": (lambda data: b'["something", "else"]', "not a cassette|wrong type"),
}
HARMLESS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "formatted": lambda data: json.dumps(json.loads(data), indent="\t").encode(),
}


def record_and_change(project, changes):
    project.env["CASES"] = ",".join(changes)
    project.write("test_app.py", SUITE)
    seen = project.pytest().expect(passed=len(changes)).seen
    files = {}
    for case, change in changes.items():
        ((name, data),) = project.files(f"cassettes/**/*{case}*/*.json").items()
        files[case] = project.write(name, change(data))
    project.llm.reset()
    return seen, files


@pytest.mark.parametrize("mode", ["auto", "replay"])
def test_a_broken_cassette_is_named_with_its_cause_and_not_recorded_again(project, llm, mode):
    _, files = record_and_change(project, {case: row[0] for case, row in DAMAGE.items()})
    before = project.files()
    result = project.pytest(f"--lsproxy-mode={mode}").expect(failed=len(DAMAGE)).refused()
    for case, file in files.items():
        causes = re.findall(rf"{re.escape(file.name)}(.*)", result.stdout)
        assert any(re.search(DAMAGE[case][1], cause) for cause in causes), result.text
    assert project.files() == before
    assert llm.tunnels == []


def test_a_cassette_as_an_editor_or_git_saves_it_replays(project):
    seen, _ = record_and_change(project, HARMLESS)
    before = project.files()
    assert project.pytest(offline=True).expect(passed=len(HARMLESS)).seen == seen
    assert project.files() == before


@pytest.mark.parametrize(
    "settings, cause",
    [
        ("mode = 'replya'", "replya"),
        ("casettes = 'tapes'", "Did you mean cassettes"),
        ("mask = ['(']", "regular expression"),
        ("hosts = 'llm.example.com'", "list"),
        ("mode = ", "line 1"),
    ],
)
def test_a_bad_setting_stops_the_run_before_any_call(make_project, llm, settings, cause):
    project = make_project(f"{settings}\n")
    project.write("test_app.py", SUITE)
    project.pytest(env={"CASES": "one"}).refused("lsproxy.toml", cause)
    project.lsproxy("start").refused("lsproxy.toml", cause)
    assert llm.tunnels == [] and project.files() == {}


def test_a_bad_mode_in_the_environment_the_flag_or_a_marker_is_refused(project, llm):
    project.write(
        "test_app.py",
        """
        import pytest
        from calls import ask

        @pytest.mark.lsproxy(mode="replya")
        def test_mode(): ask("One")

        @pytest.mark.lsproxy(maks=["a"])
        def test_name(): ask("Two")

        @pytest.mark.lsproxy(mask=["("])
        def test_mask(): ask("Three")
        """,
    )
    project.pytest(env={"LSPROXY_MODE": "all"}).refused("LSPROXY_MODE", "replay")
    project.pytest("--lsproxy-mode=all").refused("all", "replay")
    result = project.pytest().refused("replay", "maks", "regular expression")
    assert "passed" not in result.outcomes and llm.tunnels == []


def test_settings_saved_on_windows_are_read(project):
    project.write("lsproxy.toml", b"\xef\xbb\xbf# Ours\r\ncassettes = 'my tapes'\r\n")
    project.write("test_app.py", SUITE)
    project.pytest(env={"CASES": "one"}).expect(passed=1)
    assert len(project.files("my tapes/**/*.json")) == 1
