import os
from dataclasses import replace

from lsproxy.cassettes import names
from lsproxy.cassettes.key import Rules, key_of
from lsproxy.cassettes.redaction import REDACTED
from tests.cassettes.shelf import Shelf, chat, streamed
from tests.project import LSPROXY

DATES = r"mask = ['\d{4}-\d\d-\d\d']"


def test_every_call_keeps_its_own_answer_as_the_rules_tighten_and_loosen(project):
    project.write(
        "test_a.py",
        """
        import os, pytest
        from calls import ask, saw
        DAY, TAGS = os.getenv("DAY", "2027-01-04"), os.getenv("TAGS", "a b").split()

        def test_one(): saw("one", ask(f"It is {DAY}", user=DAY[:4], tags=TAGS))
        def test_three():
            days = "2001-01-01", "2002-02-02", "2001-01-01"
            saw("three", [ask(f"What of {day}?") for day in days])
        def test_plain(): saw("plain", ask("Hello"))
        @pytest.mark.lsproxy(mask=[r"pid \\d+"])
        def test_marked(): saw("marked", ask(f"pid {os.getpid()} on 2027-01-04"))
        """,
    )
    recorded = project.pytest().expect(passed=4).seen
    original = project.files()
    project.write("lsproxy.toml", f"{DATES}\nignore_fields = ['user']\nunordered = ['tags']")
    project.lsproxy("check").refused("no longer gives. Run `lsproxy rekey`", "4 problems")
    project.lsproxy("rekey", "--dry-run").ok().says("Would rekey 4 cassettes")
    assert project.files() == original

    project.lsproxy("rekey", offline=True).ok().says("Rekeyed 4 cassettes", "collide")
    assert len(project.files().items() & original.items()) == 1  # no churn in what needs none
    later = {"DAY": "2028-05-06", "TAGS": "b a", "CI": "1"}
    assert project.pytest(offline=True, env=later).expect(passed=4).seen == recorded
    project.lsproxy("rekey").ok().says("Rekeyed 0 cassettes")

    project.write("lsproxy.toml", "")
    project.lsproxy("rekey").ok().says("(split)")
    assert project.files() == original


def test_new_redaction_reaches_requests_answers_streams_and_names(project):
    shelf = Shelf(project.root)
    shelf.put("test_a.py::test_a[ACME-123456]", chat("For ACME-123456"), "Yes, ACME-123456")
    shelf.put("test_a.py::test_b", chat(), streamed("It is AC", "ME-12", "3456", "."))
    imported = replace(chat(notes={"pin": "ACME"}), headers={"lsproxy-lost": "headers"})
    shelf.put("@imported/old.yaml", imported)
    project.write("lsproxy.toml", r"redact = ['ACME-\d+', 'field:pin', '[A-Z]{8}']")
    result = project.lsproxy("rekey").ok().says("Rekeyed 3", "revoke it")
    assert "123456" not in result.text
    everything = str(project.files())
    assert "ACME" not in everything and "3456" not in everything and "lsproxy-lost" in everything
    folder = names.folder_of(f"test_a.py::test_a[{REDACTED}]")
    assert shelf.store.keys(folder) == [key_of(chat(f"For {REDACTED}"))]
    project.lsproxy("check").ok()


def test_recordings_that_replay_could_not_tell_apart_are_reported_and_left(project):
    shelf = Shelf(project.root)
    test = "test_a.py::test_a"
    keys = [shelf.put(test, chat(f"For ACME-{n}"), f"Answer {n}") for n in (1, 2)]
    keys += [shelf.put("@unscoped", chat(f"On 2027-01-0{n}"), f"Answer {n}") for n in (1, 2)]
    keys += [shelf.put("test_a.py::test_b", chat("On 2027-01-01"))]
    in_the_way = key_of(chat("On 2027-01-01"), Rules(mask=(r"\d{4}-\d\d-\d\d",)))
    shelf.file("test_a.py::test_b", in_the_way).write_text("<<<<<<< HEAD")
    before = project.files()
    shelf.put("test_a.py::test_c", chat("On 2027-01-01"))
    project.write("lsproxy.toml", f"{DATES}\nredact = ['ACME-[0-9]']")
    project.lsproxy("rekey").refused("collide", "merge conflict", "Rekeyed 1 cassette.", *keys)
    assert before.items() <= project.files().items()


def test_a_markers_mask_is_given_and_taken_by_test(project):
    shelf = Shelf(project.root)
    for name in "test_a[x]", "test_ab":
        shelf.put(f"test_a.py::{name}", chat("pid 12"))
    before = project.files()
    project.lsproxy("rekey", "--mask", "x").refused("the tests that have the marker")
    project.lsproxy("rekey", "test_a.py", "--mask", "(").refused("bad regular expression")
    project.lsproxy("rekey", "test_a.py::test_a", "--mask", r"\d+").ok().says("Rekeyed 1")
    assert shelf.store.keys("test_a/test_a/x") == [key_of(chat("pid 7"), Rules(mask=(r"\d+",)))]
    project.lsproxy("rekey", "test_a.py", "--no-mask").ok().says("Rekeyed 1")
    assert project.files() == before


def test_kills_halfway_lose_nothing_and_repeat_nothing(project, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    shelf = Shelf(project.root)
    tests = [f"test_a.py::test_{n:03}" for n in range(250)]
    for test in tests:
        for day in range(1, 4):
            shelf.put(test, chat(f"On 2027-01-0{day}"), f"{test} {day}")
    original = project.files()
    for settings, files in (DATES, 1), ("", 3):  # merging, and then splitting
        project.write("lsproxy.toml", settings)
        for test in tests[0], tests[100]:
            process = project.spawn(LSPROXY, "rekey")
            folder = names.folder_of(test)
            while len(shelf.store.keys(folder)) == 4 - files:  # no pause: it is caught mid-group
                assert process.poll() is None
            process.kill()
            process.wait()
            text = str(project.files())
            assert all(f"{test} {day}" in text for test in tests for day in range(1, 4))
        project.lsproxy("rekey").ok()
        assert len(project.files()) == len(tests) * files
        assert str(project.files()).count('"recorded"') == len(original)
    assert all(data.count(b'"recorded"') == 1 for data in project.files().values())
    assert project.files().keys() == original.keys()


def test_a_step_that_was_cut_off_is_finished(project):
    shelf = Shelf(project.root)
    for day in 1, 2:
        shelf.put("test_a.py::test_a", chat(f"On 2027-01-0{day}"), "Same", "Same")
    apart = project.files()
    project.write("lsproxy.toml", DATES)
    project.lsproxy("rekey").ok()
    merged = project.files()
    for settings, expected in (DATES, merged), ("", apart):
        for name, data in [*merged.items(), min(apart.items())]:
            project.write(name, data)
        project.write("lsproxy.toml", settings)
        project.lsproxy("rekey").ok()
        assert project.files() == expected
