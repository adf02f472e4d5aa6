"""Real runs leave the evidence, and `lsproxy prune` acts on it."""

import shutil
import sys

import pytest

from tests.project import LSPROXY, wait_until

HEAD = "import os, time, pytest\nfrom calls import ask, saw\n"


def module(**tests):
    return HEAD + "".join(f"def test_{name}():\n    {body}\n" for name, body in tests.items())


def folders(project):
    """{folder: how many cassettes it has}"""
    found = [name.removeprefix("cassettes/").rpartition("/")[0] for name in project.files()]
    return {folder: found.count(folder) for folder in found}


def test_what_passing_tests_no_longer_use_goes_and_the_suite_still_replays(project):
    suite = """
        import pytest
        from calls import ask
        LANGUAGES = ["fr", "de"]
        GREETING = ask("at import, old")

        @pytest.fixture(scope="module")
        def wide(): ask("wide, old")
        @pytest.fixture(scope="session")
        def dropped(): ask("dropped")

        def test_edited(wide, dropped): ask("edited, old"), ask("same")
        def test_samples(): [ask("again") for _ in range(3)]
        def test_deleted(): ask("deleted")
        @pytest.mark.parametrize("language", LANGUAGES)
        def test_cases(language): ask(language)
    """
    project.write("test_a.py", suite)
    project.write("test_b.py", module(moved="ask('moved')"))
    project.write("test_c.py", module(c="ask('in a deleted file')"))
    assert "prune" not in project.pytest().expect(passed=7).text
    project.write("cassettes/@datasets/cases.examples.json", "[]")
    project.write("cassettes/test_c/test_c/notes.txt", "mine")
    project.commit()
    for old, new in [
        (", old", ", new"),
        ("range(3)", "range(2)"),
        (', "de"', ""),
        ('def test_deleted(): ask("deleted")', ""),
        ('dropped(): ask("dropped")', "other(): pass"),
        (", dropped", ""),
    ]:
        project.edit("test_a.py", old, new)
    (project.root / "test_b.py").rename(project.root / "test_d.py")
    (project.root / "test_c.py").unlink()
    run = project.pytest("-n2", "--junitxml=report.xml", plugins=["xdist"]).expect(passed=4)
    run.says("1 cassette no longer used and 3 folders of tests that are gone", "`lsproxy prune`")
    project.commit()  # moves HEAD, and changes no file
    (project.root / "report.xml").unlink()

    before = project.files()
    project.lsproxy("prune", "--dry-run").ok().says("Would remove 8 cassettes and 1 trailing")
    assert project.files() == before
    project.lsproxy("prune").ok().says("Removed 8 cassettes", "to 2 of its 3 answers")
    assert folders(project) == {
        "@datasets": 1,
        "test_a/@import": 1,
        "test_a/@wide": 1,
        "test_a/test_cases/fr": 1,
        "test_a/test_edited": 2,
        "test_a/test_samples": 1,
        "test_d/test_moved": 1,
    }
    assert not (project.cassettes / "test_b").exists()
    assert (project.cassettes / "test_c/test_c/notes.txt").exists()
    flags = "--lsproxy-mode=replay", "--lsproxy-fail-unplayed"
    assert "prune" not in project.pytest(*flags, offline=True).expect(passed=4).text


def test_a_test_that_did_not_pass_keeps_everything(project):
    project.write(
        "test_a.py",
        """
        import os, pytest
        from calls import ask
        BAD = "BAD" in os.environ

        @pytest.fixture(scope="module")
        def wide(): BAD or ask("wide")

        def test_passes(wide): ask("passes")
        def test_fails():
            assert not BAD
            ask("fails")
        @pytest.mark.xfail(BAD, reason="")
        def test_xfails():
            assert not BAD
            ask("xfails")
        @pytest.mark.skipif(BAD, reason="")
        def test_skipped(): ask("skipped")
        def test_deselected(): ask("deselected")
        @pytest.mark.lsproxy(mode="off" if BAD else "auto")
        def test_off(): BAD or ask("off")
        if not BAD:
            def test_optional(): ask("optional")
        @pytest.mark.parametrize("backend", ["plain"] + ["fancy"] * (not BAD))
        def test_backends(backend): ask(backend)
        """,
    )
    needs = "os.getenv('BAD') and "
    project.write("test_b.py", module(b="ask('b')") + needs + "pytest.importorskip('absent')")
    project.write("test_c.py", module(c="ask('c')") + needs + "__import__('absent')")
    project.pytest().expect(passed=11)
    project.commit()
    shutil.rmtree(project.root / ".lsproxy/usage")
    project.lsproxy("prune").ok().says("No test run has been noted")

    flags = "-k", "not deselected", "--continue-on-collection-errors"
    project.pytest(*flags, env={"BAD": 1}).expect(passed=3, failed=1, xfailed=1, skipped=2, error=1)
    project.lsproxy("prune").ok().says(
        "their test failed",
        "2 cassettes: their test was skipped",
        "their test did not run",
        "ran without lsproxy",
        "2 cassettes: their test's file was not collected",
        "may still define it",
        "cases are computed",
        "not all the tests that share them",
    )
    assert not project.changes()

    # These two collect only a part of a file.
    project.pytest("--lf", "test_a.py", env={"BAD": 1})
    project.pytest("test_a.py::test_passes", env={"BAD": 1}).expect(passed=1)
    project.lsproxy("prune", "--force").ok()
    gone = sorted(line.rpartition("/")[0] for line in project.changes())
    assert gone == [f" D cassettes/test_a/test_{n}" for n in ("backends/fancy", "optional")]


def test_a_renamed_test_keeps_the_old_folder_until_it_has_its_own(project):
    project.write("test_a.py", module(old="ask('one'); ask('two')", other="ask('other')"))
    project.pytest().expect(passed=2)
    project.edit("test_a.py", "test_old", "test_new")
    project.edit("test_a.py", "; ask('two')", "; assert not os.getenv('BAD'); ask('two')")
    project.commit()
    project.pytest("-k", "other").expect(passed=1)
    project.lsproxy("prune").ok().says("test_a.py::test_new has not passed here, and may borrow")
    assert not project.changes()

    project.pytest(env={"BAD": 1}, offline=True).expect(passed=1, failed=1)  # copies one of the two
    project.lsproxy("prune").ok().says("Nothing to prune")
    replay = project.pytest("--lsproxy-mode=replay", offline=True).expect(passed=2)
    assert "prune" not in replay.text
    project.lsproxy("prune", "--force").ok().says("test_a.py::test_new borrows from them")
    assert folders(project)["test_a/test_old"] == 2

    project.pytest(offline=True).expect(passed=2)
    project.lsproxy("prune").ok()
    assert folders(project) == {"test_a/test_new": 2, "test_a/test_other": 1}


@pytest.mark.parametrize("git", [True, False])
def test_a_moved_folder_of_tests_that_has_not_run_keeps_its_cassettes(project, git):
    if not git:
        shutil.rmtree(project.root / ".git")
    project.write("old/test_a.py", module(a="ask('a')"))
    project.write("test_b.py", module(b="ask('b')"))
    project.pytest().expect(passed=2)
    (project.root / "old").rename(project.root / "new")  # which leaves its files' times alone
    project.lsproxy("prune", "--force").ok().says("old/test_a.py has changed since")
    project.pytest("test_b.py").expect(passed=1)
    project.lsproxy("prune").ok().says("new/test_a.py", "may borrow them")
    assert len(project.files()) == 2


def test_evidence_from_before_a_checkout_or_a_new_recording_is_not_used(project):
    project.write("prompt.txt", "first")
    project.write("test_a.py", module(a="ask(os.getenv('PROMPT') or open('prompt.txt').read())"))
    project.pytest().expect(passed=1)
    [(first, data)] = project.files().items()
    project.commit()
    project.git("checkout", "-qb", "second")
    project.write("prompt.txt", "second")
    project.pytest().expect(passed=1).says("1 cassette no longer used")
    project.commit()
    project.lsproxy("prune", "-n").ok().says(f"Would remove {first}")

    project.write(first, data)
    project.lsproxy("prune", "--force").ok().says("they have changed since the tests last ran")
    project.git("checkout", "-q", "main")
    project.lsproxy("prune", "--force").ok().says("prompt.txt has changed since")

    project.pytest().expect(passed=1)
    project.pytest(env={"PROMPT": "another environment"}).expect(passed=1)
    project.lsproxy("prune").ok().says("an earlier run of the same code used them")
    assert first in project.files()


def test_two_runs_and_prune_at_once_lose_nothing(project):
    def suite(word, name):
        return f"""
            import os, time, pytest
            from calls import ask, saw
            @pytest.mark.parametrize("n", range(12))
            def test_it(n):
                saw(f"{name}{{n}}", ask(f"{word} {name} {{n}}"))
            def test_waits():
                saw("{name} waits", True)
                while os.getenv("GATE") and not os.path.exists(os.environ["GATE"]):
                    time.sleep(0.02)
            @pytest.mark.parametrize("n", range(12))
            def test_more(n):
                saw(f"{name}+{{n}}", ask(f"{name} {{n}} {{os.getenv('GATE')}}"))
        """

    for word in "old", "new":
        for name in "ab":
            project.write(f"test_{name}.py", suite(word, name))
        project.pytest().expect(passed=50)
    project.run("true")  # forgets what was seen
    gate = project.root / ".gate"
    command = sys.executable, "-m", "pytest", "-p", "lsproxy", "-q"
    runs = [project.spawn(*command, env={"GATE": gate}) for _ in range(2)]
    wait_until(lambda: "a waits" in project.seen())
    prunes = [project.spawn(LSPROXY, "prune") for _ in range(2)]
    gate.touch()
    for process in runs + prunes:
        output = process.communicate(timeout=120)
        assert process.returncode == 0, output

    assert sorted(folders(project).values()) == [1] * 24 + [2] * 24
    for env in {}, {"GATE": gate}:
        project.pytest("--lsproxy-mode=replay", offline=True, env=env).expect(passed=50)
    project.lsproxy("check").ok()


def test_a_project_where_nothing_can_be_noted_still_passes_and_no_key_is_noted(project):
    case = "@pytest.mark.parametrize('key', [os.environ['OPENAI_API_KEY']])\n"
    project.write("test_a.py", f"{HEAD}{case}def test_a(key): ask('a')")
    project.pytest().expect(passed=1)
    [noted] = project.files(".lsproxy/usage/*").values()
    assert b"test_a.py::test_a[" in noted and b"sk-proj" not in noted

    shutil.rmtree(project.root / ".lsproxy/usage")
    project.write(".lsproxy/usage", "in the way")
    project.pytest().expect(passed=1)
