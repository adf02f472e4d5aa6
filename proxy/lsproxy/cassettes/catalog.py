"""Reading many cassettes quickly, on several cores if there are enough of them to pay for it."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from lsproxy.cassettes.cassette import BrokenCassette, Cassette
from lsproxy.cassettes.store import Store

Item = TypeVar("Item")
Result = TypeVar("Result")
Place = tuple[str, str]  # a folder and a key

_BATCH = 250
_WORTH_SHARING = 2000
_MOST_WORKERS = 8

_work: Callable[[Any], Any]  # set in a worker only


@dataclass(frozen=True)
class Broken:
    """`message` names the file, the cause and the next step."""

    folder: str
    key: str
    message: str


def places(store: Store) -> list[Place]:
    """Every cassette, in order. Opens none."""
    return sorted((folder, key) for folder, keys in store.walk() for key in keys)


def scan(
    store: Store,
    visit: Callable[[str, Cassette], Result | None],
    among: Sequence[Place] | None = None,
    label: str = "Reading cassettes",
) -> Iterator[Result | Broken]:
    """`visit(folder, cassette)` for each cassette in order, less the Nones. See `spread`."""

    def read(place: Place) -> Result | Broken | None:
        try:
            cassette = store.read(*place)
        except BrokenCassette as error:
            return Broken(*place, str(error))
        return visit(place[0], cassette) if cassette else None

    results = spread(read, places(store) if among is None else among, label)
    return (result for result in results if result is not None)


def spread(work: Callable[[Item], Result], items: Sequence[Item], label: str) -> Iterator[Result]:
    """`map`, with progress on a terminal. `work` may run in a forked process, so it must change
    nothing in this one's memory, and should return little, which must pickle."""
    batches = [range(at, min(at + _BATCH, len(items))) for at in range(0, len(items), _BATCH)]

    def do(batch: range) -> list[Result]:
        return [work(items[at]) for at in batch]

    workers = min(os.cpu_count() or 1, _MOST_WORKERS)
    # Forking is unsafe beside other threads, and with the system libraries of macOS.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    if len(items) < _WORTH_SHARING or workers < 2 or not can_fork:
        yield from _with_progress(map(do, batches), len(items), label)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), partial(_start, do))
    try:
        yield from _with_progress(pool.map(_do, batches), len(items), label)
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(batch: range) -> Any:
    return _work(batch)


def _with_progress(batches: Iterable[list[Result]], total: int, label: str) -> Iterator[Result]:
    shown, done = total >= _WORTH_SHARING and sys.stderr.isatty(), 0
    try:
        for batch in batches:
            if shown:
                done += len(batch)
                print(f"\r{label}: {done:,} of {total:,}", end="", file=sys.stderr, flush=True)
            yield from batch
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
