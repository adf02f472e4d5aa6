"""Whatever dies, fills up or changes under a run, no answer is wrong and no recording is lost."""

import contextlib
import json
import os
import random
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from lsproxy.cassettes import cassette
from tests.project import wait_until
from tests.standins.llm import Reply, event, stream

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

CHAT = "https://api.openai.com/v1/chat/completions"
# Each answer repeats its prompt, so a wrong one shows.
SUITE = """
    import os, pytest
    from calls import CHAT, ask, chat, post, saw

    @pytest.mark.parametrize("number", range(int(os.environ["TESTS"])))
    def test_case(number):
        saw("pid", os.getpid())
        prompt = f"{os.environ['ROUND']}-{number}"
        assert ask(prompt) == prompt
        assert "[DONE]" in post(CHAT, chat(prompt, stream=True))[1]
        saw(prompt, True)
"""
PYTEST = (sys.executable, "-m", "pytest", "-p", "lsproxy", "-p", "no:cacheprovider", "-q")


def engines(project):
    """The processes that serve this project."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (folder / "cwd").readlink() == project.root:
                found += [int(folder.name)] * (
                    b"lsproxy.engine" in (folder / "cmdline").read_bytes()
                )
    return found


def assert_whole(project):
    for name, data in project.files().items():
        loaded = cassette.loads(data, name)
        prompt = loaded.request.body.value["messages"][0]["content"]
        for answer in loaded.answers:
            body = answer.response.body
            said = answer.says or body.value["choices"][0]["message"]["content"]
            assert said == prompt and (body.kind == "json" or "[DONE]" in body.value[-1])


def start_recording(project, *arguments, round):
    project.forget_seen()
    process = project.spawn(*PYTEST, *arguments, env={"ROUND": round, "TESTS": 30})
    wait_until(lambda: f"{round}-0" in project.seen() or process.poll() is not None)
    return process


@pytest.fixture
def project(project, llm):
    llm.say = lambda prompt: prompt
    project.write("test_app.py", SUITE)
    return project


@pytest.mark.parametrize(
    "victim, moments", [("engine", 90), ("pytest", 90), ("worker", 20)], ids=str
)
def test_kill_9_at_seeded_moments_while_recording(project, llm, victim, moments):
    chance = random.Random(victim)
    for moment in range(moments):
        mode = chance.choice(["auto", "record"])
        round = moment if mode == "auto" else max(0, moment - 1)
        before = set(project.files())
        workers = ("-p", "xdist", "-n1", "--max-worker-restart=0") if victim == "worker" else ()
        process = start_recording(project, "-x", f"--lsproxy-mode={mode}", *workers, round=round)
        pids = {"engine": engines(project), "pytest": [process.pid]}
        time.sleep(chance.uniform(0, 0.03))
        for pid in pids.get(victim, [project.seen()["pid"]]):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        output = "".join(process.communicate(timeout=120))
        wait_until(lambda: not engines(project))
        assert "INTERNALERROR" not in output and "AssertionError" not in output, output
        assert_whole(project)
        after = set(project.files())
        assert mode == "record" or before <= after
        # A test that ended before the next began had both its calls stored.
        done = [name for name in project.seen() if name != "pid"][:-1]
        stored = b"".join(project.files().values())
        assert all(stored.count(f'"user", "content": "{name}"'.encode()) == 2 for name in done)
    final = {"ROUND": "last", "TESTS": 30}
    project.pytest(env=final).expect(passed=30)
    project.pytest(env=final, offline=True).expect(passed=30)
    project.commit()
    assert ".tmp" not in project.git("ls-files")


def test_ctrl_c_keeps_what_was_recorded_and_leaves_no_engine(project, llm):
    llm.on("*", lambda request: Reply(delay=600) if b"-5" in request.body else None)
    process = start_recording(project, round=0)
    wait_until(lambda: any(b"-5" in request.body for request in llm.requests))
    process.send_signal(signal.SIGINT)
    output = "".join(process.communicate(timeout=60))
    assert process.returncode == 2 and "10 recorded" in output and not engines(project)
    project.pytest(offline=True, env={"ROUND": 0, "TESTS": 5}).expect(passed=5)


def test_when_the_engine_dies_the_remaining_tests_fail_clearly_and_never_go_live(project, llm):
    llm.on("*", lambda request: Reply(delay=600) if b"-5" in request.body else None)
    process = start_recording(project, round=0)
    wait_until(lambda: any(b"-5" in request.body for request in llm.requests))
    os.kill(*engines(project), signal.SIGKILL)
    output = "".join(process.communicate(timeout=120))
    assert "1 failed, 5 passed, 24 errors" in output, output
    assert output.count("engine has stopped") >= 25 and len(llm.requests) == 11


def test_a_full_disk_fails_the_test_and_keeps_the_old_cassettes(project):
    project.env |= {"ROUND": 0, "TESTS": 1}
    project.pytest().expect(passed=1)
    before = project.files("cassettes/**/*")
    # No file may grow past 512 bytes, which fails a write just as a full disk does.
    limited = ("sh", "-c", 'ulimit -f 1; exec "$@"', "-", *PYTEST, "--lsproxy-mode=record")
    result = project.run(*limited, "-s", env={"PYTHONDONTWRITEBYTECODE": 1})
    result.refused("cannot be written", "Make room")
    assert project.files("cassettes/**/*") == before


def test_a_read_only_project_replays_and_says_why_it_cannot_record(project):
    project.env |= {"ROUND": 0, "TESTS": 2}
    project.pytest().expect(passed=2)
    project.run("rm", "-r", ".lsproxy").ok()
    project.run("chmod", "-R", "a-w", ".").ok()
    # Without these capabilities, root obeys permissions like anyone else.
    drop = ("setpriv", "--bounding-set=-dac_override,-fowner") if os.geteuid() == 0 else ()
    try:
        if project.run(*drop, "touch", "probe").code == 0 or project.run(*drop, "true").code:
            pytest.skip("permissions cannot be enforced here")
        project.run(*drop, *PYTEST, offline=True).expect(passed=2)
        project.run(*drop, *PYTEST, env={"TESTS": 3}).refused("cannot be written")
    finally:
        project.run("chmod", "-R", "u+w", ".")


def test_two_runs_at_once_record_each_call_whole(project):
    env = {"ROUND": 0, "TESTS": 30}
    runs = [project.spawn(*PYTEST, env=env) for _ in range(2)]
    assert all("30 passed" in run.communicate(timeout=120)[0] for run in runs)
    assert_whole(project)
    assert [len(json.loads(data)["answers"]) for data in project.files().values()] == [1] * 60


def prompt(text):
    return {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}]}


def test_a_checkout_or_an_edited_setting_takes_effect_at_once(project, llm):
    llm.reset()
    client = project.start()

    def answer(text):
        return client.post(CHAT, json=prompt(text)).json()

    project.commit()
    project.git("switch", "-qc", "one")
    one = answer("Hello")
    project.commit()
    project.git("switch", "-q", "main")
    main = answer("Hello")
    project.commit()
    project.git("switch", "-q", "one")
    assert answer("Hello") == one != main
    project.write("lsproxy.toml", "mask = ['day \\d']")
    assert answer("day 1") == answer("day 2")
    project.write("lsproxy.toml", "mode = 'replay'")
    assert "no recording" in answer("New")["message"]
    project.write("lsproxy.toml", "mode = ")
    assert "lsproxy.toml" in answer("New")["message"] and len(llm.requests) == 3


@pytest.mark.parametrize("comer", ["start", "pytest"])
def test_an_engine_of_an_older_version_is_replaced_on_its_port(project, tmp_path, comer):
    older = "import lsproxy; lsproxy.__version__ = '0.0.1'; from lsproxy.cli import main; main()"
    url = re.search(r"http\S+", project.python("-c", older, "start").ok().stdout)[0]
    (old,) = engines(project)
    try:
        if comer == "start":
            project.lsproxy("start").ok()
        else:
            project.pytest(env={"ROUND": 0, "TESTS": 1}).expect(passed=1)
        wait_until(lambda: old not in engines(project))
        project.lsproxy("status").ok().says(url)
    finally:
        project.lsproxy("stop")


def test_upstream_trouble_reaches_the_client_as_it_was_and_is_not_stored(project, llm):
    chunk = {"choices": [{"index": 0, "delta": {"content": "Hel"}}]}
    troubles = {
        "reset": stream([], cut=True),
        "stall": stream([event(chunk), 600]),
        "cut": stream([event(chunk)], cut=True),
        "unfinished": stream([event(chunk)]),
        "error": stream([event(chunk), event({"error": {"message": "Overloaded"}})]),
    }
    llm.on("*", lambda request: troubles[request.json["messages"][0]["content"]])
    project.write(
        "test_app.py",
        f"""
        import openai, pytest
        from calls import chat, saw

        @pytest.mark.parametrize("trouble", {list(troubles)})
        def test_trouble(trouble):
            create = openai.OpenAI(max_retries=0, timeout=3).chat.completions.create
            try:
                saw(trouble, len(list(create(**chat(trouble, stream=True)))))
            except openai.APIError as error:
                saw(trouble, type(error).__name__)
        """,
    )
    direct = project.pytest("--lsproxy-mode=off").expect(passed=5).seen
    assert direct["stall"] == "APITimeoutError" and direct["error"] == "APIError"
    assert project.pytest().expect(passed=5).seen == direct
    assert project.files() == {}
