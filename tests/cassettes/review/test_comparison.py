import shutil

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from lsproxy.cassettes.key import Rules
from lsproxy.cli import main
from tests.cassettes.shelf import Shelf, chat, streamed

A, B = "test_app.py::test_a", "test_app.py::test_b"


@pytest.fixture
def shelf(project, monkeypatch):
    monkeypatch.chdir(project.root)
    return Shelf(project.root)


def run(*arguments, **options):
    return CliRunner().invoke(main, ["diff", *arguments], catch_exceptions=False, **options)


def diff(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_old_and_new_are_paired_though_their_keys_differ(project, shelf):
    shelf.put(B, chat("Untouched"))
    old = shelf.put(A, chat("Capital of France?", "Be fair"), "It is Paris, of course")
    shelf.put(A, chat("Add two and two", "Be fair"), "Four")
    project.commit()
    assert diff() == "No cassette has changed since HEAD.\n"
    shelf.remove(A)
    answer = streamed("It is Ly", "on, of course")
    new = shelf.put(A, chat("Capital of France?", "Be rude"), answer, output_tokens=9, cost=0.003)
    shelf.put(A, chat("Add two and two", "Be rude"), "Four")
    text = diff()
    assert (
        f"  @@ changed: gpt-4o-mini ({old[:8]} → {new[:8]}) @@\n"
        '    system prompt: fair → rude   (in "Be rude")\n'
        '    answer: Paris → Lyon   (in "It is Lyon, of course")\n'
        "    tokens 12 in, 7 out → 12 in, 9 out; cost $0.0020 → $0.0030 (+50%)\n"
    ) in text
    assert "in 1 test: 2 calls changed." in text and "$0.0040 → $0.0050 (+25%)" in text
    assert B not in text and "message 2" not in text
    project.git("add", "-A")
    assert diff() == text
    project.commit()
    assert diff("HEAD~1") == text.replace("HEAD", "HEAD~1")


def test_many_calls_of_one_test_each_find_their_own(project, shelf):
    for system in ("Be fair", "Be rude"):
        project.commit()
        shelf.remove(A)
        for n in range(60):
            shelf.put(A, chat(f"Grade essay {n} please", system), f"{system} {n % 2}")
    text = diff()
    assert "60 calls changed." in text and "message 2" not in text
    for printed in (text, diff("--markdown")):
        assert "\nIn 60 calls, system prompt: fair → rude\n" in printed


def test_added_removed_rerecorded_and_rekeyed_calls(project, shelf):
    shelf.put(A, chat("Roll"), "One", "Two")
    shelf.put(B, chat("Old question"), "Old answer")
    shelf.put("t.py::again", chat())
    shelf.put("t.py::rekeyed", chat("day 1"))
    project.commit()
    shelf.put(A, chat("Roll"), "One", "Two", "Three")
    shelf.remove(B)
    shelf.put("t.py::again", chat(), recorded="2026-02-02T00:00:00Z")
    shelf.remove("t.py::rekeyed")
    shelf.put("t.py::rekeyed", chat("day 1"), rules=Rules(mask=(r"\d",)))
    text = diff()
    assert "+ answer: Three" in text and "Two" not in text and "- user: Old question" in text
    assert "added, 1 call removed, 1 call recorded again with the same text, 1 call rekeyed" in text


def test_an_edit_that_left_its_old_cassette_behind_is_told_from_it(project, shelf):
    shelf.put(A, chat("Plan a long day in Oslo"))
    project.commit()
    shelf.put(A, chat("Plan a long day in Rome"))
    shelf.put(A, chat("Something else altogether"))
    text = diff()
    assert "Oslo → Rome" in text and "+ user: Something else" in text and "lsproxy prune" in text
    assert "cost $0.00 → $0.0040" in text


def test_renamed_tests_are_moves(project, shelf):
    project.write("test_app.py", "def test_copy(): ...")
    before = {f"test_app.py::test_old[{case}]": f"Answer {case}" for case in "xyz"}
    for scope, answer in before.items():
        shelf.put(scope, chat("Roll"), answer)
    shelf.put(A, chat("Plan a long day in sunny Oslo"))
    shelf.put("test_app.py::test_original", chat("Borrowed"))
    shelf.put("test_app.py::test_dropped", chat("What is two and two?"))
    project.commit()
    for scope, answer in before.items():
        shelf.remove(scope)
        shelf.put(scope.replace("old", "new"), chat("Roll"), answer)
    shelf.remove(A)
    shelf.remove("test_app.py::test_dropped")
    shelf.put(B, chat("Plan a long day in sunny Rome"))
    shelf.put("test_app.py::test_copy", chat("Borrowed"))
    shelf.put("test_app.py::test_fresh", chat("Name a colour"))
    text = diff()
    for old, new in [("old[x]", "new[x]"), ("old[z]", "new[z]"), ("original", "copy"), "ab"]:
        assert f"test_app.py::test_{new}\n  @@ moved from test_app.py::test_{old} @@\n" in text
    assert "1 call changed, 1 call added, 1 call removed, 5 tests moved." in text
    assert "Oslo → Rome" in text and "lsproxy prune" in text


def test_a_call_borrowed_from_a_living_test_is_no_move(project, shelf):
    project.write("test_app.py", "def test_a(): ...\ndef test_b(): ...")
    shelf.put(A, chat())
    project.commit()
    shelf.put(B, chat())
    assert "in 1 test: 1 call added." in diff()


def test_revisions(project, shelf):
    assert "No cassette has changed" in diff()
    shelf.put(A, chat())
    assert "1 call added" in diff()
    project.commit()
    project.git("branch", "topic")
    shelf.put(B, chat("Only on main"))
    project.commit()
    project.git("switch", "-q", "topic")
    assert "1 call removed" in diff("main")
    assert "No cassette has changed" in diff("main...") + diff("main...HEAD")
    env = {"_LSPROXY_COMPLETE": "zsh_complete", "COMP_WORDS": "lsproxy diff t", "COMP_CWORD": "2"}
    assert CliRunner().invoke(main, env=env, prog_name="lsproxy").output.split()[1] == "topic"
    for wrong, message in [("nope", "no revision"), ("--all", "no revision"), ("a..b", "a range")]:
        result = run("--", wrong)
        assert result.exit_code == 1 and message in result.output
    shutil.rmtree(project.cassettes)
    assert "1 call removed" in diff()
    shutil.rmtree(project.root / ".git")
    assert "only inside a git repository" in run().output


def test_a_project_inside_a_larger_repository(project, monkeypatch):
    root = project.write("apps/é one/lsproxy.toml", "cassettes = 'tests/[c]'").parent
    monkeypatch.chdir(root)
    shelf = Shelf(root)
    shelf.put(A, chat(), "Yes")
    project.commit()
    shelf.put(A, chat(), "No")
    assert "answer: Yes → No" in diff()


def test_line_endings_are_no_change_and_broken_files_are_named(project, shelf):
    saved, broken, mended = (shelf.file(s, shelf.put(s, chat(s))) for s in (A, B, "t.py::c"))
    good = mended.read_bytes()
    mended.write_text("")
    project.commit()
    saved.write_bytes(saved.read_bytes().replace(b"\n", b"\r\n"))
    broken.write_text("{")
    mended.write_bytes(good)
    shelf.put("t.py::d", chat("New"))
    result = run()
    assert result.exit_code == 1 and "+ user: New" in result.stdout and A not in result.stdout
    assert "removed" not in result.stdout and f"{broken.name} is broken" in result.output
    assert f"{mended.name} at HEAD is broken" in result.output
    assert "2 cassettes could not be read" in run("--markdown").stdout


def test_a_secret_that_the_change_takes_out_is_not_published(project, shelf):
    shelf.put(A, chat("Use hunter2x"), streamed("I used hun", "ter2x"))
    project.commit()
    shelf.remove(A)
    project.write("lsproxy.toml", "redact = ['hunter2x']")
    assert "hunter" not in diff("--markdown") and "1 call removed" in diff()


def test_users_text_stays_text(project, shelf):
    text = "```\n````\n@octocat #1 <img src=x> ![a](http://b) \x1b]0;t\x07\r# Title\u2028`"
    shelf.put(f"t.py::old[{text}]", chat(text), text)
    project.commit()
    shelf.remove(f"t.py::old[{text}]")
    shelf.put(f"t.py::new[{text}]", chat(text), f"{text} {text}")
    shelf.put(A, chat(text, model=text), text)
    assert not any(sign in run(color=True).stdout for sign in ("\x1b]", "\x07", "\r"))
    tokens = MarkdownIt().parse(diff("--markdown"))
    inline = [child for token in tokens for child in token.children or ()]
    assert {token.type for token in inline} == {"text", "code_inline"}
    assert not any("octocat" in token.content for token in inline if token.type == "text")
    assert sum(token.type == "fence" for token in tokens) == 2


def test_markdown_fits_in_a_comment_and_says_what_is_left_out(project, shelf):
    for n in range(80):
        shelf.put(f"t.py::test[{n}]", chat(f"{n} " + "語" * 900), "é" * 900)
    text = diff("--markdown")
    shown = text.count("\n#### ")
    assert 50_000 < len(text.encode()) < 65_536 and "80 calls added" in text
    assert f"{80 - shown} more tests did not fit" in text
