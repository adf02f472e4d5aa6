"""The commands of docs/upkeep.md, in order, in one project."""

from tests.manual import blocks


def test_every_command_on_the_page_works(project, llm):
    page = "docs/upkeep.md"
    [marked] = blocks(page, "python")
    marker, test = marked.replace("...", "ask(f'Today is {os.environ[\"DAY\"]}')").splitlines()
    head = "import os, pytest\nfrom calls import ask\n"
    project.env = {"DAY": "2027-01-04", "PYTEST_ADDOPTS": "-p lsproxy"}
    project.write("tests/test_app.py", f"{head}{test}\ndef test_old(): ask('old')")
    project.run("pytest").expect(passed=2)
    project.write("tests/test_app.py", f"{head}{test}")

    for block in blocks(page, "sh"):
        project.run("sh", "-ec", block).ok()

    assert len(project.files()) == 1 and len(llm.requests) == 3
    project.write("tests/test_app.py", f"{head}{marker}\n{test}")
    project.run("pytest", offline=True, env={"DAY": "2031-12-31"}).expect(passed=1)
