"""init, start, stop, status, env and run, and the life of an engine."""

import re
import shutil
import signal
import socket
import sys
import tomllib
from urllib.parse import urlsplit

import pytest

from tests.project import LSPROXY, wait_until

CHAT = "https://api.openai.com/v1/chat/completions"
BODY = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Hello"}]}
SCRIPT = "from calls import ask, saw; saw('answers', [ask('Hello'), ask('Hello')])"
WAITS = """
    import os, time
    from calls import ask, saw

    def test_waits():
        ask("Hello")
        saw("proxy", os.environ["https_proxy"])
        time.sleep(float(os.environ.get("WAIT", 0)))
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def test_init_opts_in_keeps_what_is_there_and_can_be_repeated(make_project):
    project = make_project(None)
    own = "# Ours\n[project]\nname = 'app'"
    pyproject = project.write("pyproject.toml", own)
    project.lsproxy("init").ok()
    assert pyproject.read_text().startswith(own) and tomllib.loads(pyproject.read_text())
    assert project.cassettes.is_dir()
    project.commit()
    project.lsproxy("init").ok()
    assert project.changes() == []


def test_start_status_and_stop(project):
    assert project.lsproxy("status").code != 0
    project.commit()
    url = project.start().proxy_url
    project.lsproxy("start").ok().says(url)
    project.lsproxy("status").ok().says(url)
    assert not [change for change in project.changes() if ".lsproxy/" in change]
    project.lsproxy("stop").ok()
    assert not listening(url)
    assert project.lsproxy("status").code != 0
    project.lsproxy("stop").ok()


def test_starts_that_race_end_with_one_engine(project):
    racers = [project.spawn(LSPROXY, "start") for _ in range(3)]
    outputs = [racer.communicate()[0] for racer in racers]
    project.lsproxy("stop").ok()
    assert [racer.returncode for racer in racers] == [0, 0, 0]
    (url,) = {re.search(r"http://[\d.]+:\d+", output)[0] for output in outputs}
    assert not listening(url)


def test_two_projects_never_share_an_engine(make_project):
    one, other = make_project(), make_project()
    first, second = one.start(), other.start()
    assert first.proxy_url != second.proxy_url
    assert first.post(CHAT, json=BODY).json() != second.post(CHAT, json=BODY).json()
    one.lsproxy("stop").ok()
    assert listening(second.proxy_url)
    assert len(one.files()) == len(other.files()) == 1


def test_with_no_scope_the_last_answer_repeats(project, llm):
    client = project.start()
    assert len({client.post(CHAT, json=BODY).raise_for_status().json()["id"] for _ in "abc"}) == 1
    assert len(llm.requests) == 1


@posix
def test_start_in_the_foreground_on_a_chosen_port(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        project.lsproxy("start", "--port", port).refused(str(port))
    url = f"http://127.0.0.1:{port}"
    engine = project.spawn(LSPROXY, "start", "--foreground", "--port", port)
    wait_until(lambda: listening(url))
    wait_until(lambda: project.lsproxy("status").code == 0)
    engine.send_signal(signal.SIGINT)
    assert "Traceback" not in engine.communicate(timeout=60)[1]
    assert not listening(url)


@posix
def test_an_engine_that_was_killed_is_replaced(project):
    engine = project.spawn(LSPROXY, "start", "--foreground")
    wait_until(lambda: project.lsproxy("status").code == 0)
    engine.kill()
    wait_until(lambda: project.lsproxy("status").code != 0)
    assert project.start().post(CHAT, json=BODY).status_code == 200


SHELLS = {
    "bash": ("-c", 'eval "$(lsproxy env --shell bash)"; python app.py'),
    "zsh": ("-c", 'eval "$(lsproxy env --shell zsh)"; python app.py'),
    "fish": ("-c", "lsproxy env --shell fish | source; python app.py"),
    "pwsh": ("-c", "lsproxy env --shell powershell | Out-String | iex; python app.py"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_env_routes_a_real_shell_even_when_paths_need_quoting(project, tmp_path, llm, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    project.env["XDG_DATA_HOME"] = tmp_path / 'it\'s $HOME `id` \\ "here"'
    project.write("app.py", SCRIPT)
    project.lsproxy("start").ok()
    answers = project.run(shell, *SHELLS[shell]).ok().seen["answers"]
    assert answers[0] == answers[1] and len(llm.requests) == 1


def test_env_with_no_engine_says_to_start_one_and_prints_nothing_to_evaluate(project):
    assert project.lsproxy("env").refused("lsproxy start").stdout == ""


def test_run_records_and_replays_a_command_as_one_scope(project):
    project.write("app.py", SCRIPT)
    seen = project.lsproxy("run", "--", "python", "app.py").ok().seen
    assert len(set(seen["answers"])) == 2
    assert project.lsproxy("run", "--", "python", "app.py", offline=True).ok().seen == seen
    assert project.lsproxy("status").code != 0


def test_run_fails_on_a_miss_that_the_command_swallowed(project):
    project.write("app.py", "from calls import CHAT, chat, post; post(CHAT, chat('Hello'))")
    project.lsproxy("run", "--", "python", "app.py", env={"CI": 1}).refused("api.openai.com")


def test_run_passes_on_input_output_and_the_exit_status(project):
    code = "import sys; print(input(), sys.argv[1:]); sys.exit(42)"
    result = project.lsproxy("run", "--", "python", "-c", code, "--help", "a b", input="In\n")
    assert (result.code, result.stdout) == (42, "In ['--help', 'a b']\n")
    project.lsproxy("run", "--", "no-such-program").refused("no-such-program")


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_run_passes_on_signals(project, name):
    project.write(
        "app.py",
        f"""
        import os, signal, sys, time
        signal.signal(signal.{name}, lambda *_: sys.exit(7))
        print(os.environ["https_proxy"], flush=True)
        time.sleep(60)
        """,
    )
    process = project.spawn(LSPROXY, "run", "--", "python", "app.py")
    url = process.stdout.readline().strip()
    process.send_signal(getattr(signal, name))
    assert process.wait(50) == 7
    wait_until(lambda: not listening(url))


@posix
def test_run_reports_a_command_that_a_signal_ended(project):
    code = project.lsproxy("run", "--", "sh", "-c", "kill -TERM $$").code
    assert code in (128 + signal.SIGTERM, -signal.SIGTERM)


def test_pytest_inside_run_keeps_its_own_scopes(project, llm):
    project.write("test_app.py", WAITS)
    project.lsproxy("run", "--", "pytest", "-p", "lsproxy").expect(passed=1)
    assert [name.split("/")[-2] for name in project.files()] == ["test_waits"]
    assert len(llm.requests) == 1


def test_pytest_uses_a_running_engine_and_leaves_it_running(project):
    project.write("test_app.py", WAITS)
    url = project.start().proxy_url
    project.pytest().expect(passed=1)
    project.lsproxy("status").ok().says(url, "1 recorded")


def test_pytest_leaves_no_engine_behind(project):
    project.write("test_app.py", WAITS)
    url = project.pytest().expect(passed=1).seen["proxy"]
    wait_until(lambda: not listening(url))
    assert project.lsproxy("status").code != 0


@posix
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_no_engine_outlives_a_pytest_that_is_killed(project, name):
    project.write("test_app.py", WAITS)
    process = project.spawn(sys.executable, "-m", "pytest", "-p", "lsproxy", env={"WAIT": 120})
    url = wait_until(project.seen)["proxy"]
    table = project.run("ps", "-A", "-o", "pid=,ppid=").stdout.splitlines()
    children = [pid for pid, parent in map(str.split, table) if int(parent) == process.pid]
    assert children and listening(url)
    process.send_signal(getattr(signal, name))
    wait_until(lambda: not listening(url))
    states = ("ps", "-o", "stat=", "-p", ",".join(children))
    wait_until(lambda: all(state[0] == "Z" for state in project.run(*states).stdout.split()))
