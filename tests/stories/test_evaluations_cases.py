"""Cases from files, and the manual's examples."""

import json
import re

from tests.manual import blocks, text_of

PAGE = "docs/evaluations.md"
PYTHON = blocks(PAGE, "python")
FILES = """
    import pytest_lsproxy as ls
    from calls import ask, saw

    @ls.each("cases.csv", input_keys=["question"], output_keys=["topic"])
    def test_csv(inputs, reference_outputs, request):
        answer = saw(request.node.name, ask(inputs["question"]))
        ls.expect(answer).to_contain(reference_outputs["topic"])

    @ls.each("data/cases.yaml", split="hard")
    def test_yaml(inputs, request):
        saw(request.node.name, inputs)
"""


def write_manual(project, snippets):
    project.write("app.py", "from calls import ask as answer")
    for number, text in enumerate(snippets):
        project.write(f"test_manual_{number}.py", text)
    project.llm.say = lambda prompt: "Lima" if "Peru" in prompt else "Paris"


def test_the_manual_s_examples_pass(project, langsmith):
    write_manual(project, [text for text in PYTHON if "openevals" not in text])
    for text in blocks(PAGE, "(?:csv|yaml)"):
        project.write(text.split()[1], text)
    france = {"inputs": {"country": "France"}, "outputs": {"city": "Paris"}}
    langsmith.add_dataset("Atlas", [france])
    result = project.pytest("-v", env=langsmith.environ).expect(passed=9)
    manual = text_of("docs/evaluations.md")
    result.says(re.search(r"`(test_from_csv\[.*?\])`", manual)[1])
    assert langsmith.refusals == []


def test_an_openevals_judge_works_as_it_is(project, llm, langsmith):
    write_manual(project, [text for text in PYTHON if "openevals" in text])
    verdict = json.dumps({"reasoning": "It is the capital.", "score": True})
    llm.say = lambda prompt: "Paris" if prompt.startswith("Capital") else verdict
    project.pytest(env=langsmith.environ).expect(passed=1)
    asked = json.dumps(llm.requests[1].json)
    assert "France" in asked and asked.count("Paris") == 2

    (test,) = langsmith.roots()
    (feedback,) = [each for each in langsmith.feedback.values() if each["key"] == "correctness"]
    assert (feedback["score"], feedback["comment"]) == (True, "It is the capital.")
    judge = feedback["feedback_source"]["metadata"]["__run"]["run_id"]
    calls = [run for run in langsmith.runs.values() if run["run_type"] == "llm"]
    assert sorted(run["trace_id"] for run in calls) == sorted([test["id"], judge])
    project.pytest(offline=True).expect(passed=1)


def test_a_new_row_costs_one_call_and_moves_no_other_case(project, llm, langsmith):
    project.env |= langsmith.environ
    project.write("tests/test_files.py", FILES)
    project.write("tests/cases.csv", "question,topic\nWhy cats?,cats\nWhy cats?,cats\n")
    project.write("data/photo.png", b"\x89PNG")
    hard = "{id: b, inputs: {ok: no}, split: hard, attachments: {photo: photo.png}}"
    project.write("data/cases.yaml", f"- {{id: a, inputs: {{}}}}\n- {hard}\n")
    first = project.pytest().expect(passed=3).seen
    assert first["test_yaml[b]"] == {"ok": "no"}
    assert len(set(map(str, first.values()))) == 3  # repeated inputs sample afresh
    (run,) = [each for each in langsmith.roots() if each["name"] == "test_yaml"]
    assert run["attachments"]["photo"][1] == b"\x89PNG"
    assert langsmith.examples[run["reference_example_id"]]["metadata"]["dataset_split"] == ["hard"]

    saved = "\ufeffOur cases;\r\nQuestion;Topic\r\nWhy dogs?;dogs\r\n" + "Why cats?;cats\r\n" * 2
    project.write("tests/cases.csv", saved.encode())
    second = project.pytest("-n2", plugins=["xdist"], cwd="tests").expect(passed=4).seen
    assert first.items() < second.items()
    assert len(llm.requests) == 3 and len(langsmith.examples) == 4


def test_bad_cases_stop_collection_with_their_place_and_no_traceback(project):
    project.write("bad.jsonl", '{"q": 1}\n\n{"q": \x1b[2J}\n')
    project.write("bad.yaml", "- inputs: {q: 1}\n- inputs: Why?\n")
    project.write("empty.csv", "question\n")
    mistakes = {
        '"bad.jsonl"': "bad.jsonl:3: this is not valid JSON",
        '"bad.yaml"': "bad.yaml:2: 'inputs' must have named fields",
        '"empty.csv"': "There are no cases",
        '"gone.json"': "There is no case file at",
        '"My dataset"': "ls.each(dataset=NAME)",
        '[{"inputs": {}}, {"inputs": {}, "answer": 4}]': "Case 2: 'answer' is not inputs",
        '[{"q": 1, "split": "easy"}], split="hard"': "The splits are: easy",
        '{"inputs": {}}': "cannot be a dict",
        "": "either cases",
    }
    for number, arguments in enumerate(mistakes):
        test = f"import pytest_lsproxy as ls\n@ls.each({arguments})\ndef test_a(): ..."
        project.write(f"test_{number}.py", test)
    result = project.pytest().expect(error=len(mistakes))
    result.refused(*mistakes.values(), "ls.each at test_0.py:2")
    assert "evaluating/" not in result.text and "\x1b" not in result.text
