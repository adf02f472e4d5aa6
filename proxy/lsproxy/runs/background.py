"""The uploader's process. A `LiveRun` writes JSON lines to it, and reads one back at the end.

When its input closes, as it does if the run is killed, it has a bounded time left.
"""

import gc
import json
import os
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from lsproxy.records import Run, Suite, UploadStatus
from lsproxy.runs import live
from lsproxy.runs.log import RunLog

if TYPE_CHECKING:
    from lsproxy.runs.upload import Uploader

_ROUND = 0.3  # seconds between looks at the log


class _Background:
    def __init__(self, state: Path) -> None:
        self.state = state
        self.run: Run | None = None
        self.keys: list[str] = []
        self.suites: list[Suite] = []
        self.wait = live.WAIT
        self.uploader: Uploader | None = None
        self.started, self.ending = threading.Event(), threading.Event()
        self.progressed = threading.Event()
        self.leaving = threading.Lock()

    def listen(self) -> None:
        for line in sys.stdin.buffer:
            if not line.endswith(b"\n"):
                break
            message = json.loads(line)
            self.run = message.get("run", self.run)
            if "key" in message:
                self.keys.append(message["key"])
            if "suite" in message:
                self.suites.append(message["suite"])
            if "wait" in message:
                self.wait = message["wait"]
                break
        self.ending.set()
        if self.run is None:
            self.leave("")
        if not self.started.wait(live.START):
            self.leave("the uploader was too slow to start")
        deadline = time.monotonic() + self.wait * live.WAITS
        while (left := deadline - time.monotonic()) > 0:
            self.progressed.clear()
            if not self.progressed.wait(min(left, self.wait)):
                break
        self.leave("LangSmith is too slow to wait for")

    def work(self) -> None:
        # Loading the SDK makes many objects and no garbage.
        gc.disable()
        from lsproxy.runs.upload import Uploader

        gc.freeze()
        gc.enable()
        uploader = Uploader(os.environ, self.keys, live=True, progress=self.progress)
        self.uploader = uploader
        self.started.set()
        log = None
        while True:
            last = self.ending.is_set()
            while self.suites:
                uploader.expect(self.suites.pop(0))
            if self.run:
                log = log or RunLog(self.state)
                uploader.send(log, self.run, last)
            if last:
                return
            self.ending.wait(_ROUND if self.run else _ROUND / 10)

    def progress(self, tests: int) -> None:
        self.progressed.set()

    def leave(self, cause: str) -> NoReturn:
        """Its `problem` is the bare cause: only the `LiveRun` knows how many tests there are."""
        with self.leaving:
            status = UploadStatus(sent=0, unsent=0, urls={}, problem="")
            if self.uploader:
                status = self.uploader.status()
            status["problem"] = status["problem"] or cause
            try:
                print(json.dumps(status), flush=True)
            finally:
                os._exit(0)  # threads may still be waiting for LangSmith


def main() -> None:
    background = _Background(Path(sys.argv[1]))
    threading.Thread(target=background.listen, daemon=True).start()
    try:
        background.work()
    except Exception as error:
        background.leave(f"the uploader failed ({error!r})")
    background.leave("")


if __name__ == "__main__":
    main()
