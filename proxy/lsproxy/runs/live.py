"""A run in progress: a thread writes its results to the log, and a process uploads them."""

import contextlib
import json
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lsproxy.errors import LsproxyError, printable
from lsproxy.records import Destination, Result, Run, Suite, UploadStatus
from lsproxy.runs import destinations, revision
from lsproxy.runs.log import Mean, RunLog

WAIT = 5.0  # seconds that a run's end waits for LangSmith to take another batch
WAITS = 3  # however well it goes, the end waits no more than this many times as long
START = 20.0  # and this long for the uploader to start, on a machine that is overloaded
_GATHER = 0.1


class LiveRun:
    """`state` is the project's `.lsproxy` folder. Only `finish` blocks, and nothing raises."""

    def __init__(self, state: Path, run: Run) -> None:
        self.means: list[Mean] = []
        self._state, self._run = state, run.copy()
        self._environ: dict[str, str] | None = None
        self._log: RunLog | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._cause = destinations.NO_KEY
        self._unwritten: list[Result] = []
        self._written = self._lost = 0
        self._loss = ""
        self._status: UploadStatus | None = None
        self._finishing = threading.Lock()
        self._ending = threading.Event()
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="run log", daemon=True)
        self._thread.start()

    def upload(self, environ: Mapping[str, str]) -> None:
        """Starts the uploader if `environ`, the user's own, has a key and allows it."""
        copy = dict(environ)
        self._jobs.put(lambda: self._adopt(copy))

    def client(
        self,
        api_url: str,
        api_key: str | None,
        workspace_id: str | None = None,
        web_url: str | None = None,
    ) -> Destination:
        """Where a marker's own client sends. Its key stays in memory. Call `upload` first."""
        destination = Destination(
            api_url=api_url,
            key_hash=destinations.key_hash(api_key or ""),
            workspace_id=workspace_id,
            web_url=web_url,
        )
        self._jobs.put(self._start)
        self._jobs.put(lambda: self._tell(key=api_key or ""))
        return destination

    def expect(self, suite: Suite) -> None:
        """Has the suite's dataset looked up while its tests run."""
        self._jobs.put(lambda: self._tell(suite=suite))

    def add(self, result: Result) -> None:
        self._jobs.put(lambda: self._unwritten.append(result))

    def finish(self, wait: float = WAIT) -> UploadStatus:
        """Flushes the log, and waits for the uploader until `wait` seconds bring no progress."""
        with self._finishing:
            if self._status is None:
                self._jobs.put(lambda: self._end(wait))
                self._jobs.put(None)
                self._ending.set()
                self._thread.join()
                self._status = self._collect(wait)
            return self._status

    def _work(self) -> None:
        if "git" not in self._run and (git := revision.describe(self._state.parent)):
            self._run["git"] = git
        while job := self._jobs.get():
            job()
            if self._unwritten and self._jobs.empty():
                self._ending.wait(_GATHER)
                self._jobs.put(self._write)

    def _adopt(self, environ: dict[str, str]) -> None:
        if self._process:
            return
        self._environ = environ
        if project := destinations.variable(environ, "PROJECT"):
            self._run.setdefault("prefix", project)
        if (git := self._run.get("git")) and not git.get("branch"):
            git["branch"] = revision.branch_in_ci(environ)
        if not destinations.tracked(environ):
            self._cause = destinations.NOT_TRACKED
        elif destinations.variable(environ, "API_KEY"):
            self._start()

    def _start(self) -> None:
        if self._process or self._environ is None or not destinations.tracked(self._environ):
            return
        try:
            # A session of its own, so that Ctrl-C does not cut the upload short.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "lsproxy.runs.background", str(self._state)],
                cwd=self._state.parent,
                env=self._environ,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            self._cause = f"the uploader did not start ({error})"
            return
        self._cause = "the uploader stopped unexpectedly"
        if self._written:
            self._tell(run=self._run)

    def _tell(self, **message: Any) -> None:
        if self._process and self._process.stdin:
            with contextlib.suppress(OSError):
                self._process.stdin.write(json.dumps(message, default=repr).encode() + b"\n")
                self._process.stdin.flush()

    def _write(self) -> None:
        results, self._unwritten = self._unwritten, []
        if results:
            first = not self._written
            self._store(results)
            if first and self._written:
                self._tell(run=self._run)

    def _store(self, results: list[Result]) -> None:
        try:
            self._log = self._log or RunLog(self._state)
            self._log.write(self._run, results)
            self._written += len(results)
        except LsproxyError as error:
            self._lost, self._loss = self._lost + len(results), str(error)
        except Exception as error:
            if len(results) > 1:
                for result in results:
                    self._store([result])
            else:
                self._lost += len(results)
                self._loss = f"{[each.get('node_id') for each in results]} raised {error!r}."

    def _end(self, wait: float) -> None:
        self._run["ended"] = time.time()
        self._write()
        self._tell(wait=wait)
        if self._log:
            self._store([])
            with self._log, contextlib.suppress(LsproxyError):
                self.means = self._log.means(self._run["id"])

    def _collect(self, wait: float) -> UploadStatus:
        cause = self._cause if self._written else ""
        status = UploadStatus(sent=0, unsent=0, urls={}, problem=cause)
        if process := self._process:
            with contextlib.suppress(OSError), process:
                with contextlib.suppress(subprocess.TimeoutExpired, ValueError, IndexError):
                    report = process.communicate(timeout=START + wait * WAITS + 1)[0]
                    status = json.loads(report.splitlines()[-1])
                process.kill()
        status["unsent"] = self._written - status["sent"]
        problem = destinations.problem(self._run, status["unsent"], status["problem"])
        if self._lost:
            problem = printable(f"{self._lost} of the results were lost. {self._loss} {problem}")
        status["problem"] = problem.strip()
        return status
