"""Case files as people save them: the same cases, or the line and the cause."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from lsproxy.engine import chores
from pytest_lsproxy.evaluating import rows
from pytest_lsproxy.evaluating.cases import BadRow, Columns, cases

FIRST = {"inputs": {"q": 'Où, "ici"?'}, "reference_outputs": {"a": "no"}}
SECOND = {"inputs": {"q": "Two\nlines"}, "reference_outputs": {"a": "007"}}
ONE, TWO = (json.dumps(case, ensure_ascii=False) for case in (FIRST, SECOND))
BODY = '"Où, ""ici""?",no\n"Two\nlines",007\n'
CSV = f"inputs.q,reference_outputs.a\n{BODY}"
YAML = """\
- inputs: {q: 'Où, "ici"?'}
  reference_outputs:
    a: no
- inputs:
    q: |-
      Two
      lines
  referenceOutputs: {a: 007}
"""


@pytest.fixture
def read(tmp_path):
    def ask(op, **message):
        return json.loads(json.dumps(chores.handle(None, op, message)))

    def read(suffix, text, input_keys=(), output_keys=()):
        path = tmp_path / f"cases.{suffix}"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        columns = Columns(input_keys, output_keys)
        session = SimpleNamespace(link=SimpleNamespace(ask=ask))
        return cases(rows.read(path, columns, session), columns, tmp_path)

    return read


def separated(mark):
    return CSV.replace('",', f'"{mark}').replace("q,", f"q{mark}")


def indented(text):
    return "".join(f"  {line}\n" for line in text.splitlines())


SAME = {
    "json list": ("json", f"[{ONE},\n{TWO}]"),
    "json under a name": ("JSON", f'{{"version": [1], "Cases": [{ONE}, {TWO}]}}'),
    "json with a last comma": ("json", f"[{ONE}, {TWO},]"),
    "json lines in a json file": ("json", f"{ONE}\n{TWO}"),
    "jsonl": ("jsonl", f"{ONE}\n{TWO}\n"),
    "jsonl with gaps": ("ndjson", f"\n{ONE}\n \n\ufeff{TWO}\n\n"),
    "jsonl indented": ("jsonl", json.dumps(FIRST, indent=2) + json.dumps(SECOND, indent=2)),
    "jsonl that is a list": ("jsonl", f"[{ONE}, {TWO}]"),
    "langsmith's names": ("jsonl", f"{ONE}\n{TWO}".replace("reference_outputs", "outputs")),
    "yaml": ("yaml", YAML),
    "yaml under a name": ("yml", f"# Ours\ncases:\n{indented(YAML)}"),
    "yaml documents": ("yaml", f"---\n{ONE}\n---\n{TWO}\n---\n"),
    "csv": ("csv", CSV),
    "semicolons": ("csv", separated(";")),
    "tabs": ("tsv", separated("\t")),
    "bars": ("csv", separated("|")),
    "spaces": ("csv", separated(", ")),
    "excel's hint": ("csv", f"sep=;\n{separated(';')}"),
    "title": ("csv", f"Cases\n{CSV}"),
    "padded title and empty rows": ("csv", f"Our cases,\n,\n{CSV},\n\n"),
    "comments": ("csv", f"# Exported: Monday, noon, by us\n# Source: here\n{CSV}"),
    "letter case": ("csv", f" Inputs.q ,Reference Outputs.a\n{BODY}"),
    "empty last column": ("csv", CSV.replace("a\n", "a,\n").replace("no\n", "no ,\n")),
    "row numbers": ("csv", ',inputs.q,outputs.a\n0,"Où, ""ici""?",no\n1,"Two\nlines",007\n'),
    "joined files": ("csv", CSV.replace("no\n", "no\ninputs.q,reference_outputs.a\n")),
    "json in cells": (
        "csv",
        'inputs,outputs.a\n"{""q"": ""Où, \\""ici\\""?""}",no\n"{""q"": ""Two\\nlines""}",007',
    ),
}


@pytest.mark.parametrize("suffix, text", SAME.values(), ids=SAME)
def test_every_way_of_saving_gives_the_same_cases(read, suffix, text):
    expected = cases(enumerate([FIRST, SECOND]), Columns(), Path())
    assert [case.arguments for case in expected] == [FIRST, SECOND]
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n"), text.replace("\n", "\r")):
        assert read(suffix, saved) == expected


def test_flat_rows_are_inputs_but_for_the_keys_that_are_named(read):
    text = "Our cases,,,\nID,Question,ANSWER,Notes\n7,Why?,Because,old\n"
    (case,) = read("csv", text, output_keys=["answer"])
    assert case.id == "7"
    assert case.arguments == {
        "inputs": {"Question": "Why?", "Notes": "old"},
        "reference_outputs": {"answer": "Because"},
    }
    (case,) = read("csv", text, ["question"], ["answer"])
    assert case.arguments["inputs"] == {"question": "Why?"}
    assert case.arguments["metadata"] == {"Notes": "old"}
    (case,) = read("jsonl", '{"name": "Ada", "n": 1}', output_keys=["n"])
    assert case.arguments == {"inputs": {"name": "Ada"}, "reference_outputs": {"n": 1}}


@pytest.mark.parametrize(
    "text, first",
    [
        ("q\nOne, two; three\nFour\n", {"q": "One, two; three"}),
        ("# By us\nq\nOne\n", {"q": "One"}),
        ("q\n\nOne\n\nTwo\n", {"q": "One"}),
        ("#n,q\n1,One\n", {"#n": "1", "q": "One"}),
        ("q;n\nOne, two, three;1,5\n", {"q": "One, two, three", "n": "1,5"}),
        ("Our cases\n\nq,n\nOne,\n", {"q": "One", "n": ""}),
        ('q\n"  if x:\n    y\n"\n', {"q": "  if x:\n    y\n"}),
        (f"q\n{'x' * 200_000}\n", {"q": "x" * 200_000}),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_tables_that_are_easy_to_misread(read, text, first):
    assert read("csv", text)[0].arguments == {"inputs": first}


def test_yaml_values_are_what_they_would_be_in_json(read):
    text = """
        shared: &usual {tone: dry, n: 0}
        cases:
          - inputs:
              <<: *usual
              n: 3
              texts: [no, on, 12:30, 2024-01-02, 0x1f, 1_000, "4", !!str 5, 'true']
              others: [true, False, null, ~, -1.5, 1e3]
              1: one
    """
    assert read("yaml", text)[0].arguments["inputs"] == {
        "tone": "dry",
        "n": 3,
        "texts": ["no", "on", "12:30", "2024-01-02", "0x1f", "1_000", "4", "5", "true"],
        "others": [True, False, None, None, -1.5, 1000.0],
        "1": "one",
    }


BOMB = "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
BAD = [
    ("jsonl", f'{ONE}\n\n{{"inputs": {{}}\n{TWO}', 3, "not valid JSON"),
    ("jsonl", f"{ONE}\n// later\n", 2, "no comments"),
    ("jsonl", f'{ONE}\n"text"', 2, "named fields"),
    ("jsonl", f'{ONE}\n{{"inputs": "Why?"}}', 2, "named fields"),
    ("jsonl", f'{ONE}\n{{"outputs": {{"a": 1}}}}', 2, "no inputs"),
    ("jsonl", '{"inputs": {"q": 1, "q": 2}}', 1, "'q' is given twice"),
    ("jsonl", '{"inputs": {}, "outputs": {}, "referenceOutputs": {}}', 1, "mean the same"),
    ("jsonl", '{"id": "a", "q": 1}\n{"id": "a", "q": 2}', 2, "the id 'a' too"),
    ("jsonl", '{"q": 1, "split": 3}', 1, "a split is a name"),
    ("jsonl", '{"q": 1, "attachments": {"a": "../secret.txt"}}', 1, "is outside"),
    ("jsonl", '{"q": 1, "attachments": {"a": "gone.png"}}', 1, "is not a file"),
    ("jsonl", '{"q":' * 100_000, 1, "nested too deeply"),
    ("json", f'[\n{ONE},\n{{"inputs": {{}},\n"expected": 1}}]', 3, "'expected' is not inputs"),
    ("json", f'{{"cases": [\n{ONE},\n\n4]}}', 4, "named fields"),
    ("json", f"[\n{ONE}\n{TWO}]", 3, "expecting ','"),
    ("json", f"[\n{ONE},", 2, "not valid JSON"),
    ("json", f'{{"questions": [{ONE}]}}', 1, "expected a list of cases"),
    ("json", f"```json\n[{ONE}]\n```", 1, "Markdown fence"),
    ("yaml", f"{YAML}- inputs: {{}}\n  refrence_outputs: {{}}\n", 9, "'refrence_outputs'"),
    ("yaml", "- inputs: {q: 1}\n  inputs: {q: 2}\n", 2, "given twice"),
    ("yaml", "- inputs:\n\tq: 1\n", 2, "Indent with spaces"),
    ("yaml", "- q: 1\n- q: é\x00\n", 2, "does not allow"),
    ("yaml", "- q: 1\n- q: !!python/name:os.getcwd\n", 2, "not supported"),
    ("yaml", "- q: {{name}}\n", 1, "quote it"),
    ("yaml", "- &a {q: *a}\n", 1, "names no earlier"),
    ("yaml", "[" * 200, 1, "nested more than|nesting depth"),
    ("yaml", BOMB, 22, "aliases repeat"),
    ("csv", f"{CSV}One, two,three\n", 5, "3 cells"),
    ("csv", f"{CSV}Total: 2\n", 5, "footer"),
    ("csv", f'{CSV}"Open,1\nNext,2\n', 5, "quoted cell"),
    ("csv", "q\nHello, you\nGoodbye, you\n", 2, "put quotes round"),
    ("csv", "q,\nOne,\nTwo,a note\nThree,\n", 3, "every column a name"),
    ("csv", "Our cases\n\nq\nOne\n", 1, "a title or the header"),
    ("csv", "q,q\n1,2\n", 1, "same name"),
    ("csv", "inputs.q,notes\n1,2\n", 1, "'metadata.notes'"),
    ("csv", "inputs\n{oops}\n", 2, "not valid JSON"),
    ("csv", CSV.encode("cp1252"), 2, "not UTF-8"),
    ("csv", CSV.encode("utf-16"), 1, "not UTF-8"),
]


@pytest.mark.parametrize("suffix, text, line, cause", BAD, ids=[f"{b[0]}: {b[3]}" for b in BAD])
def test_a_bad_row_is_named_by_its_line(read, suffix, text, line, cause):
    with pytest.raises(BadRow, match=cause) as raised:
        read(suffix, text)
    assert raised.value.line == line


def test_a_key_that_no_column_has_is_refused(read):
    with pytest.raises(BadRow, match="'answer' is not among its fields: 'q', 'a'"):
        read("csv", "q,a\n1,2\n", output_keys=["answer"])
