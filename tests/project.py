"""A user's project in a temporary git repository, and real processes run inside it."""

import contextlib
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.standins.llm import KEYS

CHECKOUT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
LSPROXY = shutil.which("lsproxy", path=BIN) or "lsproxy"
# An allow-list, so that no key, proxy, CA or CI setting of this machine reaches a test.
INHERITED = ("LANG", "LC_ALL", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT", "PATHEXT", "COMSPEC")

# `from calls import ask, post, saw` in a project's tests. It starts far sooner than an SDK.
CALLS = '''
import json, os, urllib.error, urllib.request

CHAT = "https://api.openai.com/v1/chat/completions"


def post(url, body=None, key=None, headers=(), timeout=60):
    """(status, text). With no body it is a GET."""
    key = key or os.environ.get("OPENAI_API_KEY", "")
    usual = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    request = urllib.request.Request(url, body and json.dumps(body).encode(), usual | dict(headers))
    try:
        with urllib.request.urlopen(request, timeout=timeout) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def chat(prompt, **fields):
    return {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": prompt}], **fields}


def ask(prompt, url=CHAT, key=None, **fields):
    status, text = post(url, chat(prompt, **fields), key)
    if status != 200:
        raise RuntimeError(f"{status}: {text}")
    return json.loads(text)["choices"][0]["message"]["content"]


def saw(name, value):
    """Tell the outer test, which reads `result.seen[name]`."""
    with open(os.environ["SEEN_FILE"], "a", encoding="utf-8") as file:
        file.write(json.dumps([name, value]) + "\\n")
    return value
'''


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str
    seen: dict

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def outcomes(self):
        """From pytest's last line: {"passed": 2, "failed": 1, "error": 1}."""
        lines = re.findall(r"(?m)^.*\d+ \w+.* in \d+\.\d+s.*$", self.stdout) or [""]
        pattern = r"(\d+) (passed|failed|error|skipped|xfailed|xpassed|rerun)"
        return {word: int(count) for count, word in re.findall(pattern, lines[-1])}

    @property
    def advised_command(self):
        """The last pytest command that the output tells the user to run."""
        commands = re.findall(r"\bpytest [^`\n]*--lsproxy-mode[^`\n]*", self.stdout)
        assert commands, self.text
        return commands[-1]

    def ok(self):
        assert self.code == 0, self.text
        return self

    def expect(self, **outcomes):
        """Exactly these pytest outcomes."""
        assert self.outcomes == outcomes, self.text
        assert bool(self.code) == bool({"failed", "error"} & set(outcomes)), self.text
        return self

    def says(self, *phrases):
        text = " ".join(self.text.split())
        for phrase in phrases:
            assert phrase in text, f"{phrase!r} is not in:\n{self.text}"
        return self

    def refused(self, *phrases):
        """Failed with a message for the user, not a traceback."""
        assert self.code != 0, self.text
        assert "Traceback" not in self.text and "INTERNALERROR" not in self.text, self.text
        return self.says(*phrases)


class Project:
    """Whatever runs a process takes the options of `environ`, and `cwd`."""

    def __init__(self, root, llm, dead_end, home):
        self.root, self.llm, self.dead_end, self.home = root.resolve(), llm, dead_end, home
        self.cassettes = self.root / "cassettes"
        self.env = {}  # for every process of this project
        self._seen = self.root.with_name(f"{self.root.name}.seen")
        self._cleanup = contextlib.ExitStack()

    def create(self, settings=""):
        """`settings` is the text of lsproxy.toml, or None for a project that has not opted in."""
        self.git("init", "-q", "-b", "main")
        self.write(".gitignore", "__pycache__/\n.pytest_cache/\n")
        self.write("pytest.ini", "[pytest]\npythonpath = .\n")
        self.write("calls.py", CALLS)
        if settings is not None:
            self.write("lsproxy.toml", settings)
        return self

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new).encode())

    def files(self, pattern="cassettes/**/*.json"):
        """{path from the root: bytes}. By default, the cassettes."""
        paths = sorted(path for path in self.root.glob(pattern) if path.is_file())
        paths = [path for path in paths if path.parent.name != ".keys"]
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}

    def environ(self, keys=None, offline=False, env=None):
        """`offline` puts a dead end in the stand-in's place, and by default takes the keys away.
        None in `env` unsets a variable."""
        upstream = (self.dead_end if offline else self.llm).url
        environ = {name: os.environ[name] for name in INHERITED if name in os.environ}
        environ |= dict.fromkeys(("HOME", "USERPROFILE"), self.home)
        environ |= dict.fromkeys(("XDG_DATA_HOME", "LOCALAPPDATA"), self.home / "data")
        environ |= {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": CHECKOUT / "tests/standins/fence",
            "PYTHONUTF8": "1",
            "COLUMNS": "200",
            "SEEN_FILE": self._seen,
            "SSL_CERT_FILE": self.llm.ca_file,
            "https_proxy": upstream,
            "http_proxy": upstream,
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_GCE_CHECK": "true",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        environ |= KEYS if (not offline if keys is None else keys) else {}
        environ |= self.env | (env or {})
        return {name: str(value) for name, value in environ.items() if value is not None}

    def spawn(self, *command, cwd=".", **options):
        """A process with text pipes, killed when the project closes."""
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=self.root / cwd,
            env=self.environ(**options),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def run(self, *command, input=None, timeout=300, **options):
        self.forget_seen()
        process = self.spawn(*command, **options)
        stdout, stderr = process.communicate(input, timeout)
        return Result(process.returncode, stdout, stderr, self.seen())

    def forget_seen(self):
        self._seen.write_text("")

    def seen(self):
        lines = self._seen.read_text(encoding="utf-8").splitlines() if self._seen.exists() else ()
        return dict(map(json.loads, lines))

    def pytest(self, *arguments, plugins=(), autoload=False, env=None, **options):
        """`plugins` are entry-point names, such as "xdist". `autoload` loads all, as users do."""
        names = () if autoload else ("lsproxy", *plugins)
        env = ({"PYTEST_DISABLE_PLUGIN_AUTOLOAD": None} if autoload else {}) | (env or {})
        flags = [word for name in names for word in ("-p", name)]
        flags += ["-p", "no:cassetter"] if autoload else []  # it clashes with pytest-recording
        return self.python("-m", "pytest", *flags, *arguments, env=env, **options)

    def python(self, *arguments, **options):
        return self.run(sys.executable, *arguments, **options)

    def lsproxy(self, *arguments, cwd=".", **options):
        if "start" in arguments:
            self._cleanup.callback(self.run, LSPROXY, "stop", cwd=cwd)
        return self.run(LSPROXY, *arguments, cwd=cwd, **options)

    def start(self, *arguments, **options):
        """Run `lsproxy start`, and return an httpx client that goes through the engine.
        Its `proxy_url` is the engine's address."""
        self.lsproxy("start", *arguments, **options).ok()
        shell = self.lsproxy("env", "--shell", "bash", **options).ok().stdout
        show = 'printf "%s\\n" "$https_proxy" "$REQUESTS_CA_BUNDLE"'
        url, bundle = self.run("bash", "-c", f"{shell}\n{show}").ok().stdout.splitlines()
        trust = ssl.create_default_context(cafile=bundle)
        headers = {"authorization": f"Bearer {KEYS['OPENAI_API_KEY']}"}
        client = httpx.Client(proxy=url, verify=trust, trust_env=False, headers=headers, timeout=60)
        client.proxy_url = url
        self._cleanup.callback(client.close)
        return client

    def git(self, *arguments):
        author = ("-c", "user.name=A User", "-c", "user.email=user@example.com")
        command = ["git", *author, *map(str, arguments)]
        return subprocess.check_output(command, cwd=self.root, env=self.environ(), text=True)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Work")

    def changes(self):
        """The lines of `git status --porcelain`."""
        return self.git("status", "--porcelain", "--untracked-files=all").splitlines()

    def close(self):
        self._cleanup.close()


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s"
        time.sleep(0.02)
    return value
