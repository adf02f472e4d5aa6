import json
import shlex
import time
from dataclasses import replace

import yaml

from lsproxy.cassettes.key import Rules, key_of
from lsproxy.providers.http import Body
from tests.cassettes.shelf import Shelf, chat, post, said, streamed
from tests.manual import text_of
from tests.project import CHECKOUT
from tests.standins.llm import OPENAI_KEY

SHAPED = "ghp_" + "Zx81Qw7Er5" * 4
PASSWORD = "tr0ub4dor-and-three"


def findings(result):
    """{the test's name: what is said of its files}"""
    found = {}
    for line in result.stdout.splitlines()[:-1]:
        name = line.split("/")[2].split()[0]
        found[name] = found.get(name, "") + line
    return found


def test_what_real_runs_record_is_clean_however_git_checks_it_out(project):
    project.write("lsproxy.toml", "max_age = '1d'\nmask = ['day \\d']\nredact = ['[0-9a-f]{20}']")
    project.write(
        "test_a.py",
        """
        import os, pytest
        from calls import CHAT, ask, chat, post
        def test_a():
            ask("day 1"), ask("day 2"), ask(os.environ["OPENAI_API_KEY"], api_key="hunter2hunter2")
            post(CHAT + "?key=abcdef123456", chat(os.environ["OPENAI_API_KEY"], stream=True))
            ask('See "https://files.example.com/a?sig=abcdef123456"\\nplease')
        @pytest.mark.parametrize("case", ["A/b é", ""])
        def test_b(case): post("https://api.openai.com/v1/models")
        """,
    )
    project.lsproxy("check").ok().says("Checked 0 cassettes")
    project.pytest().expect(passed=3)
    for name, data in project.files().items():
        project.write(name, b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))
    project.write("cassettes/@datasets/cases.examples.json", "[]")
    project.write("cassettes/test_a/old.yaml", "interactions: []")
    project.lsproxy("check").ok().says("Checked 6 cassettes: no problems")
    project.lsproxy("rekey").ok().says("Rekeyed 0")


def test_each_kind_of_problem_is_named_and_no_secret_is_printed(project, tmp_path):
    project.write("lsproxy.toml", "max_age = '30d'\nredact = ['ACME-[0-9]+', 'header:x-team']")
    shelf = Shelf(project.root)
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())

    def put(name, request=None, *replies, recorded=now, **more):
        scope = f"t.py::{name}"
        key = shelf.put(scope, request or chat(), *replies, recorded=recorded, **more)
        return shelf.file(scope, key)

    def edit(name, old, new):
        file = put(name)
        file.write_text(file.read_text().replace(old, new, 1))

    put("fine", replace(chat(), headers={"x-note": "by hand"}))
    put("old", recorded="2020-01-01T00:00:00Z")
    put("timeless", recorded="yesterday")
    put("shape", chat(SHAPED))
    put("variable", None, "Fine", f"It is {PASSWORD}")
    put("pattern", None, "ACME-987654")
    put("spread", None, streamed(*(SHAPED[at : at + 3] for at in range(0, len(SHAPED), 3))))
    put("header", replace(chat(), headers={"authorization": "Bearer short"}))
    put("named", None, replace(said("Fine"), headers={"x-team": "ACME team 5"}))
    put("case[tr0ub4dor/and/three]")
    put("field", chat(api_key="short"))
    put("pattern_", rules=Rules(test_mask=("z",))).write_text(
        put("pattern_", rules=Rules(test_mask=("z",))).read_text().replace('["z"]', '["("]')
    )
    put("parts", replace(post({}), body=Body("parts", [{"name": "password", "text": 5}])))
    edit("extra", "{", f'{{"note": "{OPENAI_KEY}",')
    edit("edited", "Hello", "Goodbye")
    edit("conflict", "{", f"<<<<<<< {SHAPED}\n{{")
    edit("newer", '"lsproxy": 1', '"lsproxy": 2')
    edit("deep", '"Hello"', "[" * 1400 + "]" * 1400)
    edit("escapes", '"t.py::escapes"', json.dumps("t.py::\x1b[2J\nx"))
    (file := put("renamed")).rename(file.with_name("copy.json"))
    put("moved").parent.rename(project.cassettes / "t/elsewhere")
    (project.cassettes / "t/link").symlink_to(tmp_path)
    (tmp_path / "outside.txt").write_text(SHAPED)
    project.write("cassettes/t/notes.txt", f"one\ntwo {SHAPED}")

    environ = {"DB_PASSWORD": PASSWORD, "PASSWORD": "tr0ub4dor/and/three"}
    result = project.lsproxy("check", env=environ).refused()
    expected = {
        "old": "past max_age. Record it again: pytest t.py::old --lsproxy-mode=record",
        "timeless": "not a time",
        "shape": "a secret in its request",
        "variable": "(the value of DB_PASSWORD) in its answer 2",
        **dict.fromkeys(("pattern", "spread", "named"), "a secret in its answer 1"),
        **dict.fromkeys(("header", "field"), "a secret in its request"),
        **dict.fromkeys(("pattern_", "parts", "deep"), "is broken"),
        "extra": "(the value of OPENAI_API_KEY) at line 1",
        "edited": "no longer gives",
        "conflict": "merge conflict markers at line 1",
        "newer": "Upgrade lsproxy",
        "escapes": "misplaced",
        f"{key_of(chat())}.json": "a secret (the value of PASSWORD) in its scope",
        "renamed": "misnamed",
        "elsewhere": "keeps its cassettes in cassettes/t/moved",
        "link": "is a link",
        "notes.txt": "a secret at line 2",
    }
    found = findings(result)
    assert found.keys() == expected.keys()
    assert {name: text for name, text in expected.items() if text not in found[name]} == {}
    assert "holds a secret" in found["conflict"]
    for secret in SHAPED[4:12], "tr0ub4dor", OPENAI_KEY[8:20], "987654", "\x1b":
        assert secret not in result.text

    project.lsproxy("check", "cassettes/t/old", "--max-age", "100y").ok().says("1 cassette:")
    project.lsproxy("check", "--max-age", "soon").refused("must be a number of days")
    project.lsproxy("check", "casettes").refused("does not exist")


def test_the_hook_checks_what_is_staged_in_every_project_of_a_repository(make_project):
    project = make_project(None)
    [hook] = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())
    assert f"id: {hook['id']}" in text_of("docs/upkeep.md")
    project.write("app/lsproxy.toml", "cassettes = 'tests/tapes'")
    shelf = Shelf(project.root / "app")
    good, bad = (shelf.file("t.py::a", shelf.put("t.py::a", chat(text))) for text in ("", SHAPED))
    others = "calls.py", project.write("--odd name.json", "{").name

    def commit(*files):
        return project.run(*shlex.split(hook["entry"]), *others, *files)

    commit(good.relative_to(project.root)).ok().says("Checked 1 cassette:")
    commit(bad.relative_to(project.root)).refused("holds a secret")
    commit("app/lsproxy.toml", good).refused("Checked 2 cassettes: 1 problem")
