"""A fresh clone needs the tokenizers that the recording machine had in its caches."""

import importlib.util

import pytest

from tests.standins import hub
from tests.standins.server import Reply

COUNT = """
    import tiktoken
    from calls import saw

    def test_count():
        saw("tokens", tiktoken.get_encoding("cl100k_base").encode("Hello there"))
"""
DOWNLOAD = f"""
    from pathlib import Path
    from calls import saw
    from huggingface_hub import hf_hub_download

    def download(name):
        saw(name, Path(hf_hub_download("{hub.MODEL}", name)).read_bytes().decode("latin-1"))

    def test_tokenizer():
        download("tokenizer.json")
        download("config.json")

    def test_weights():
        download("model.safetensors")
"""


@pytest.fixture
def encoding():
    pytest.importorskip("tiktoken")
    return hub.encoding() or pytest.skip("no copy of the encoding is installed")


@pytest.mark.parametrize("variable", [None, "TIKTOKEN_CACHE_DIR"])
def test_a_cached_encoding_is_recorded_with_no_network(machine, encoding, variable):
    developer = machine().create()
    developer.write("test_app.py", COUNT)
    cache = developer.env["TMPDIR"] / ("own" if variable else "data-gym-cache")
    developer.write(cache / hub.ENCODING_IN_A_CACHE, encoding)
    developer.pytest(offline=True, env={variable: cache} if variable else {}).expect(passed=1)
    replayed = machine().clone(developer).pytest(offline=True, env={"CI": 1}).expect(passed=1)
    assert replayed.seen == {"tokens": [9906, 1070]}


def test_a_file_that_redaction_would_break_is_refused(machine, encoding):
    developer = machine().create(r"redact = ['\b\d{5}\b']")
    developer.write("test_app.py", COUNT)
    developer.pytest().expect(failed=1).says("Narrow `redact`")
    assert developer.files() == {}


def test_cached_files_of_the_hub_are_recorded_and_weights_never_are(machine, provider):
    pytest.importorskip("huggingface_hub")
    developer = machine().create()
    developer.write("test_app.py", DOWNLOAD)
    developer.pytest("--lsproxy-mode=off").expect(passed=2)
    developer.pytest(env={"HF_TOKEN": "hf_OfTheDeveloper123"}).expect(passed=2)
    assert len(developer.files()) == 2 and b"safetensors" not in b"".join(
        developer.files().values()
    )
    elsewhere = [request for request in provider.requests if request.host == "cdn.hf.co"]
    assert elsewhere and not any("authorization" in request.headers for request in elsewhere)

    clone = machine().clone(developer)
    seen = clone.pytest("-k", "tokenizer", offline=True, env={"CI": 1}).expect(passed=1).seen
    assert seen == {n: hub.FILES[n].decode("latin-1") for n in ("tokenizer.json", "config.json")}


def test_a_tokenizer_that_transformers_takes_from_its_cache_is_recorded(machine):
    if not importlib.util.find_spec("transformers"):
        pytest.skip("transformers is not installed")
    developer = machine().create()
    developer.write(
        "test_app.py",
        f"""
        from transformers import AutoTokenizer

        def test_encode():
            assert AutoTokenizer.from_pretrained("{hub.MODEL}").encode("Hello né") == [1, 2]
        """,
    )
    developer.pytest("--lsproxy-mode=off").expect(passed=1)
    developer.pytest().expect(passed=1)
    machine().clone(developer).pytest(offline=True, env={"CI": 1}).expect(passed=1)


def test_litellms_price_list_is_a_lookup_for_those_who_want_the_newest(project, llm):
    llm.on("raw.githubusercontent.com/*", Reply('{"new-model":  {}}'))
    project.write(
        "test_app.py",
        """
        import os
        from calls import post

        def test_import():
            assert os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] == "False"
            file = "BerriAI/litellm/main/model_prices_and_context_window.json"
            assert post(f"https://raw.githubusercontent.com/{file}") == (200, '{"new-model":  {}}')
        """,
    )
    project.env["LITELLM_LOCAL_MODEL_COST_MAP"] = "False"
    project.pytest().expect(passed=1)
    project.pytest(offline=True).expect(passed=1)
    assert [name.split("/")[1] for name in project.files()] == ["@lookups"]
