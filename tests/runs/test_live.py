"""A run in progress, with its writer thread and its uploader process."""

import json
import os
import sys
import threading

import pytest

from lsproxy.runs.live import LiveRun
from lsproxy.runs.log import RunLog
from tests.project import wait_until
from tests.runs.samples import a_result, a_run, assert_whole, many, writes
from tests.standins.langsmith import LangSmith
from tests.standins.server import Reply

PATIENT = 60


@pytest.fixture
def state(project):
    (project.root / ".lsproxy").mkdir()
    return project.root / ".lsproxy"


@pytest.fixture
def start(project, state, smith):
    started = []

    def start(*results, run=None, **env):
        started.append(live := LiveRun(state, run or a_run()))
        live.upload(project.environ(env=smith.environ | env))
        for result in results:
            live.add(result)
        return live

    yield start
    for live in started:
        live.finish(0)


def test_tests_arrive_while_the_run_goes_on(start, smith, state):
    live = start(LANGSMITH_PROJECT="mine")
    live.expect({"suite": "shop"})
    live.expect({"suite": "never runs"})
    wait_until(lambda: [each.path for each in smith.requests].count("/datasets") == 2)
    assert writes(smith) == [] and not (state / "runs.db").exists()
    live.add(a_result("a", feedback=[{"key": "tone", "score": 1}]))
    wait_until(smith.roots)
    live.add(a_result("b", feedback=[{"key": "tone", "score": 0}]))
    status = live.finish(PATIENT)

    (experiment,) = smith.experiments()
    assert (status["sent"], status["unsent"], status["problem"]) == (2, 0, "")
    assert status["urls"]["shop"].endswith(experiment["id"]) and live.finish() == status
    assert experiment["name"].startswith("mine:") and len(smith.roots()) == 2
    assert live.means == [("shop", "tone", 0.5, 2, None)] and smith.refusals == []


@pytest.mark.parametrize("env", [{"LANGSMITH_API_KEY": " "}, {"LANGSMITH_TEST_TRACKING": "false"}])
def test_untracked_tests_are_logged_and_no_uploader_starts(start, smith, state, monkeypatch, env):
    started = []
    monkeypatch.setattr("subprocess.Popen", lambda command, **_: started.append(command))
    status = start(*many(3), run=(run := a_run()), **env).finish()
    assert (status["sent"], status["unsent"], started, smith.requests) == (0, 3, [], [])
    assert next(iter(env)) in status["problem"]
    with RunLog(state) as log:
        (found,) = log.find(status["problem"].rpartition("lsproxy upload ")[2])
        assert found["id"] == run["id"] and found["ended"] >= found["started"]
        assert log.outcomes(run["id"]) == {"passed": 3}


def test_a_run_without_results_leaves_nothing(start, smith, state):
    assert start().finish() == {"sent": 0, "unsent": 0, "urls": {}, "problem": ""}
    assert writes(smith) == [] and list(state.iterdir()) == []


def test_the_revision_is_recorded_without_the_remotes_password(project, start, state):
    project.commit()
    project.git("remote", "add", "origin", "https://me:hunter2@example.com/shop.git?token=x")
    bare = {name: value for name, value in a_run().items() if name != "git"}
    start(a_result(), run=bare, LANGSMITH_API_KEY=None).finish()
    project.git("checkout", "-q", "--detach")
    project.write("lsproxy.toml", "# changed")
    bare = bare | {"id": "later", "started": bare["started"] + 1}
    start(a_result(), run=bare, LANGSMITH_API_KEY=None, GITHUB_HEAD_REF="fix").finish()

    commit = project.git("rev-parse", "HEAD").strip()
    same = {"commit": commit, "remote_url": "https://example.com/shop.git"}
    with RunLog(state) as log:
        assert [run["git"] for run in log.runs()] == [
            same | {"branch": "fix", "dirty": True},
            same | {"branch": "main", "dirty": False},
        ]


def test_a_markers_own_client_needs_no_key_in_the_environment(start, smith, state):
    with LangSmith() as other:
        other.keys = {"a key of its own"}
        live = start(LANGSMITH_API_KEY=None)
        live.add(a_result(destination=live.client(other.url, "a key of its own")))
        live.add(a_result())
        status = live.finish(PATIENT)
        assert_whole(other, 1)
    assert status["unsent"] == 1 and "LANGSMITH_API_KEY is not set" in status["problem"]
    assert smith.requests == []
    assert not any(b"a key of its own" in file.read_bytes() for file in state.iterdir())


def test_a_slow_langsmith_is_not_waited_for(project, start, smith):
    smith.latency = 600
    status = start(*many(3)).finish(wait=0.2)
    assert status["unsent"] == 3 and "too slow" in status["problem"]
    smith.latency = 0
    project.lsproxy(*status["problem"].split()[-2:], env=smith.environ).ok()
    assert_whole(smith, 3)


def test_an_outage_that_passes_is_made_good_during_the_run(start, smith):
    smith.on("*/runs/multipart", Reply("busy", 429), times=3)
    live = start(*many(3))
    wait_until(smith.roots)
    assert live.finish(PATIENT)["problem"] == ""
    assert_whole(smith, 3)


def test_a_refusal_is_one_line(start, smith):
    smith.on("*", Reply("no\n\x1b[2Jentry", 401))
    problem = start(a_result()).finish(PATIENT)["problem"]
    assert problem.startswith("1 test was not sent") and "401 (no \\x1b[2Jentry)" in problem


def test_shards_that_start_together_share_one_experiment(start, smith):
    together = threading.Barrier(2, timeout=PATIENT)
    smith.on("*/info", lambda request: together.wait() and None, times=2)
    smith.latency = 0.02
    shards = [start(*many(4)[n : n + 3], run=a_run(name="build-7")) for n in (0, 1)]
    assert [shard.finish(PATIENT)["problem"] for shard in shards] == ["", ""]
    assert (len(smith.datasets), len(smith.experiments()), len(smith.examples)) == (1, 1, 4)
    assert_whole(smith, 6)


def test_what_the_log_cannot_hold_is_reported(start, state):
    unwritable = a_result("odd", outputs={"n": 10**5000})
    status = start(a_result(), unwritable, a_result(), LANGSMITH_API_KEY=None).finish()
    assert status["unsent"] == 2 and "1 of the results" in status["problem"]
    assert "test_it[odd]" in status["problem"]

    (state / "runs.db").write_text("not a database" * 100)
    assert "move that file away" in start(a_result()).finish()["problem"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("latency", [0, 600])
def test_the_uploader_of_a_killed_run_does_what_it_can_and_ends(project, state, smith, latency):
    release = threading.Event()
    smith.on("*/info", lambda request: release.wait() and None)
    smith.latency = latency
    script = f"""
import json, os, pathlib, sys
from lsproxy.runs.live import LiveRun
live = LiveRun(pathlib.Path({str(state)!r}), json.loads({json.dumps(a_run())!r}))
live.upload(os.environ)
live.add(json.loads({json.dumps(a_result())!r}))
sys.stdin.read()
"""
    run = project.spawn(sys.executable, "-c", script, env=smith.environ)
    wait_until(lambda: smith.requests)
    tasks = f"/proc/{run.pid}/task"
    (uploader,) = [pid for task in os.listdir(tasks) for pid in words(f"{tasks}/{task}/children")]
    run.kill()
    run.wait()
    release.set()
    wait_until(lambda: words(f"/proc/{uploader}/stat")[2:3] in ([], ["Z"]))
    assert len(smith.roots()) == (0 if latency else 1)


def words(path):
    try:
        with open(path) as file:
            return file.read().split()
    except (FileNotFoundError, ProcessLookupError):
        return []
