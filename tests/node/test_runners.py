"""Under Jest and Vitest each test has a scope of its own, however the tests are picked or run."""

import pytest

from tests.node.conftest import EXAMPLE, PACKAGES, replay, run
from tests.standins.server import Reply, StandIn

# Every test opens with the same call, and what it asks next depends on the answer.
SUITE = """
const { ask, askByAgent, request, saw } = require("./calls.cjs");
const talk = async (name, say) => saw(`FILE ${name}`, await say(await say("Hello")));

describe("chat", () => {
  beforeAll(() => talk("set-up", ask));
  test("first", () => talk("first", ask));
  test("second é/\\n", () => talk("second", ask));
  test("by agent", () => talk("agent", askByAgent));
  test("by kept agent", () => talk("kept", askByAgent));
});
describe("more", () => {
  afterAll(() => ask("Goodbye"));
  test("own server", async () => {
    require("vm").runInNewContext("1");
    for (const _ of [1, 2]) {
      await (await fetch(process.env.OWN_SERVER)).text();
      await request(process.env.OWN_SERVER, {});
    }
    await talk("last", ask);
  });
});
"""
JEST = ("node", "node_modules/jest/bin/jest.js", "--transform={}", "--testTimeout=60000")
VITEST = ("node", "node_modules/vitest/vitest.mjs", "run", "--globals", "--testTimeout=60000")
RUNNERS = {
    "jest": (EXAMPLE, JEST, ["--runInBand"], [["--maxWorkers=2", "--no-cache", "--randomize"]]),
    "vitest": (
        PACKAGES,
        (*VITEST, "--no-cache"),
        ["--no-file-parallelism"],
        [["--pool=threads", "--sequence.shuffle", "--maxWorkers=2"], ["--pool=vmThreads"]],
    ),
}


@pytest.mark.parametrize("runner", RUNNERS)
def test_any_subset_in_any_order_gets_its_own_answers(node, llm, runner):
    packages, command, in_turn, at_once = RUNNERS[runner]
    node.install(packages)
    for name in "ab":
        node.write(f"{name}.test.js", SUITE.replace("FILE", name))
    with StandIn() as server:
        server.on("*", Reply("ok"))
        node.env["OWN_SERVER"] = server.url
        first = run(node, *command, *in_turn, mode="record").ok().seen
        assert len(set(first.values())) == 12
        for options in at_once:
            assert replay(node, *command, *options).ok().says("26 replayed").seen == first
    assert not any("lsproxy-test" in each.headers for each in llm.requests + server.requests)
    folders = {path.rpartition("/")[0] for path in node.files("cassettes/@run/a.test.js/**/*")}
    assert {"cassettes/@run/a.test.js/chat/first", "cassettes/@run/a.test.js/@file"} < folders

    before = node.files()
    again = run(node, *command, "b.test", "-t", "second", mode="record").ok().seen
    assert again["b second"] != first["b second"]
    changed = {path for path, _ in before.items() ^ node.files().items()}
    assert all("b.test.js/chat/second" in path or "b.test.js/@file" in path for path in changed)
    assert len(node.files("cassettes/@run/b.test.js/chat/second*/*")) == 2
    subset = replay(node, *command, "-t", "second|kept").ok().seen
    assert len(subset) == 6 and subset.items() <= (first | again).items()


def test_jest_tells_concurrent_tests_apart_and_numbered_tests_do_not_borrow(node, llm):
    node.install(EXAMPLE)
    node.write(
        "a.test.js",
        """
        const { ask, saw } = require("./calls.cjs");
        test.concurrent.each([1, 2, 3])("sample %d", async (n) => {
          await new Promise((done) => setTimeout(done, 50 * (process.env.BACKWARDS ? 3 - n : n)));
          saw(n, await ask(await ask("Hello")));
        });
        """,
    )
    first = run(node, *JEST).ok().seen
    assert len(set(first.values())) == 3 and len(llm.requests) == 6
    assert replay(node, *JEST, env={"BACKWARDS": "1"}).ok().seen == first


def test_a_file_that_runs_again_starts_afresh_and_a_swallowed_miss_names_its_test(node, llm):
    node.install(EXAMPLE)
    node.write("a.test.js", 'test("greets", () => require("./calls.cjs").ask("Hi").catch(Date));')
    jest = " ".join(JEST)
    run(node, "sh", "-c", f"{jest} && {jest}").ok().says("1 replayed, 1 recorded")
    node.edit("a.test.js", "Hi", "Ho")
    replay(node, *JEST).refused("1 passed", "@run/a.test.js::greets has no recording")


def test_a_label_that_is_not_the_preloads_is_refused(project, llm):
    project.write(
        "app.py",
        """
        from calls import CHAT, chat, post
        post(CHAT, chat("Hi"), headers={"lsproxy-test": "mine"})
        """,
    )
    run(project, "python", "app.py").refused("The lsproxy-test header is lsproxy's own")
    assert not llm.requests and not project.files()
