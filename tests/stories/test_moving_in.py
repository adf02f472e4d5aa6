"""A suite that another recorder has recorded replays after `lsproxy import`."""

import pytest

from tests.manual import blocks
from tests.standins.llm import KEYS, Reply

SUITE = """
    import anthropic, openai, pytest
    from calls import saw

    {mark}
    gpt, claude = openai.OpenAI(), anthropic.Anthropic()

    def ask(prompt, **fields):
        messages = [{{"role": "user", "content": prompt}}]
        return gpt.chat.completions.create(model="gpt-4o-mini", messages=messages, **fields)

    def test_samples():
        saw("samples", [ask("Again").id for _ in range(3)])

    @pytest.mark.parametrize("case", ["plain", "openai/gpt-4o:free", "Two words"])
    def test_cases(case):
        saw(case, ask("The same for all").id)

    class TestStreams:
        def test_openai(self):
            saw("stream", [chunk.model_dump() for chunk in ask("Stream", stream=True)])

        def test_anthropic(self):
            messages = [{{"role": "user", "content": "Stream"}}]
            options = dict(model="claude-x", max_tokens=9, messages=messages, betas=["a-beta"])
            with claude.beta.messages.stream(**options) as stream:
                saw("claude", stream.get_final_text())

    def test_upload_then_use():
        file = gpt.files.create(file=("a.bin", b"\\xff\\x00\\r\\n"), purpose="user_data")
        first = gpt.responses.create(model="gpt-4o", input=f"Read {{file.id}}")
        second = gpt.responses.create(model="gpt-4o", input="More", previous_response_id=first.id)
        saw("chain", [file.id, first.id, second.id])

    def test_schema():
        schema = {{"type": "object", "properties": {{"why": {{}}, "answer": {{}}}}}}
        tool = {{"type": "function", "function": {{"name": "reply", "parameters": schema}}}}
        saw("tool", ask("2027-01-04", tools=[tool]).choices[0].message.model_dump())

    def test_compressed_after_a_retry():
        saw("gzip", gpt.embeddings.create(model="small", input="é").data[0].embedding)

    def test_wrong_key():
        with pytest.raises(openai.AuthenticationError):
            openai.OpenAI(api_key="wrong").models.list()
"""
TESTS = 10
MARK = "pytestmark = pytest.mark.vcr"
LANGSMITH_CACHE = """
    import pytest
    from langsmith.utils import with_cache

    @pytest.fixture(autouse=True)
    def cache():
        with with_cache("cache/7dc87e56-553e-4b4d-8caf-161d5e8d1f8a.yaml"):
            yield
"""


def documented_commands():
    return [
        line.split() for block in blocks("docs/migrating.md", "sh") for line in block.splitlines()
    ]


@pytest.mark.parametrize("recorder", ["recording", "cassetter", "langsmith"])
def test_an_imported_suite_replays_in_a_fresh_clone(recorder, make_project, llm):
    if recorder == "cassetter":
        pytest.importorskip("cassetter")
    llm.on("*/embeddings", lambda request: Reply(llm.embeddings(request).body, gzip=True))
    llm.on("*/embeddings", Reply({}, 429, {"retry-after-ms": "1"}), times=1)
    project = make_project(settings=None)
    if recorder == "langsmith":
        project.write("tests/test_app.py", SUITE.format(mark=""))
        conftest = project.write("conftest.py", LANGSMITH_CACHE)
        seen = project.pytest().expect(passed=TESTS).seen
        conftest.unlink()
        project.env = {"LANGSMITH_TEST_CACHE": "cache"}
    else:
        project.write("tests/test_app.py", SUITE.format(mark=MARK))
        seen = project.pytest("--record-mode=once", plugins=[recorder]).expect(passed=TESTS).seen
        project.edit("tests/test_app.py", MARK, "")
    old = project.files("**/*.yaml")
    dry_run, real, check = documented_commands()
    ours = f"{project.env.get('LANGSMITH_TEST_CACHE', 'cassettes')}/**/*.json"

    project.lsproxy(*dry_run[1:]).ok().says("Would import")
    assert not project.files(ours) and not (project.root / ".lsproxy").exists()
    project.lsproxy(*real[1:]).ok().says("1 left out", "its answer is a 429")
    assert project.files("**/*.yaml") == old
    written = b"".join(project.files(ours).values()).decode()
    assert not any(key in written for key in KEYS.values())
    owners = {name.split("/")[1] for name in project.files(ours)} - {".keys", ".imported"}
    assert owners == {"@imported" if recorder == "langsmith" else "tests"}
    project.commit()

    clone = make_project(clone=project)
    clone.env = project.env
    assert clone.pytest(*check[1:], offline=True).expect(passed=TESTS).seen == seen
    assert not clone.dead_end.requests and not clone.dead_end.tunnels and not clone.changes()

    if recorder == "langsmith":
        llm.reset()
        assert clone.pytest().expect(passed=TESTS).seen == seen
        clone.git("rm", "-rq", "cache/@imported")
        assert clone.pytest().expect(passed=TESTS).seen == seen
        assert not llm.requests


def test_no_live_call_is_made_until_old_files_in_the_cassette_folder_are_imported(project, llm):
    project.write(
        "cassettes/old.yaml",
        """\
        interactions:
        - request: {method: GET, uri: 'https://api.openai.com/v1/models', body: null, headers: {}}
          response: {status: {code: 200}, headers: {}, body: {string: '{"data": []}'}}
        """,
    )
    project.write("test_new.py", "from calls import ask\ndef test_new(): ask('New')")
    project.pytest().expect(failed=1).says("lsproxy import")
    assert not llm.requests
    project.lsproxy("import").ok()
    project.pytest().expect(passed=1)
    assert len(llm.requests) == 1
