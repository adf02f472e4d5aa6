"""examples/jest from its committed cassettes, and what langsmith/jest and /vitest then send."""

import re
import shutil

import pytest

from tests.manual import text_of
from tests.node.conftest import EXAMPLE, PACKAGES, replay
from tests.standins.langsmith import KEY

JEST = ("npx", "jest", "--runInBand")
SUITE = """
import * as ls from "langsmith/vitest";
ls.describe("Suite", () => ls.test("passes", { inputs: { a: 1 } }, () => ({ b: 2 })));
"""


@pytest.fixture
def example(node):
    node.install(EXAMPLE)
    skipped = shutil.ignore_patterns("node_modules", ".lsproxy")
    shutil.copytree(EXAMPLE, node.root, ignore=skipped, dirs_exist_ok=True)
    return node


def test_the_manuals_commands_replay_it_and_change_nothing(example):
    page = text_of("docs/node.md")
    commands = re.findall(r"(?m)^lsproxy run .*", page)
    assert commands[0] in (EXAMPLE / "README.md").read_text("utf-8")
    before = example.files()
    for command, tests in zip(commands, (5, 5, 1), strict=True):
        result = example.run("sh", "-c", command, offline=True).ok()
        result.says(f"{tests} passed", f": {tests} replayed;")
    assert example.files() == before and not example.dead_end.tunnels


def test_with_tracing_on_and_no_key_it_passes_and_sends_nothing(example, langsmith):
    env = {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": langsmith.url}
    replay(example, *JEST, env=env).ok().says("5 passed")
    assert not langsmith.requests


def test_with_a_key_its_experiments_reach_langsmith(example, langsmith):
    env = langsmith.environ | {"LANGSMITH_TRACING": "true"}
    replay(example, *JEST, env=env).ok().says("5 replayed")
    assert {each["name"] for each in langsmith.datasets.values()} == {"Assistant", "Geography"}
    runs = {run["name"]: run for run in langsmith.roots()}
    assert len(runs) == len(langsmith.examples) == 5 and not langsmith.refusals
    capital = runs["knows a capital"]
    assert capital["outputs"] == {"answer": "Paris"}
    assert langsmith.scores(capital) == {"pass": True, "answer_length": 5}
    assert [span["run_type"] for span in langsmith.children(capital)] == ["llm"]
    assert langsmith.scores(runs["stays harmless"]) == {"pass": True, "toxicity": 0}
    assert runs["knows another capital"]["outputs"] == {"answer": "Rome"}


def test_vitest_needs_no_key_and_still_finds_one_that_it_loads_itself(node, langsmith):
    node.install(PACKAGES)
    node.write("a.test.mjs", SUITE)
    node.env |= {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": langsmith.url}
    vitest = ("node", "node_modules/vitest/vitest.mjs", "run", "--no-cache")
    replay(node, *vitest).ok()
    assert not langsmith.requests

    node.write(".env", f"LANGSMITH_API_KEY={KEY}\n")
    node.write("set-up.mjs", "process.loadEnvFile();")
    node.write("vitest.config.mjs", 'export default { test: { setupFiles: ["set-up.mjs"] } };')
    replay(node, *vitest).ok()
    assert [run["outputs"] for run in langsmith.roots()] == [{"b": 2}]
