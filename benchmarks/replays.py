"""Whole pytest runs, start-up and shutdown included."""

import sys
import time
from collections.abc import Iterator

from benchmarks import suites
from benchmarks.contenders import CONTENDERS, Entry
from benchmarks.measure import Bench, Row, interleaved
from tests.project import LSPROXY
from tests.standins.langsmith import LangSmith

_ORDINARY = ["floor", "lsproxy", "lsproxy, started", "cassetter", "vcrpy"]
_TRACED = ["lsproxy, traced", "lsproxy, unmarked"]
_PEER_LIMIT = 240  # seconds, for langsmith[vcr], which can hang
_LIMIT = 900


def ordinary(bench: Bench) -> Iterator[Row]:
    for tests in (200, 2000):
        suite = suites.conversations(bench.sized(tests), own_clients=True)
        yield _race(bench, f"{suite.tests:,} ordinary tests", suite, _ORDINARY)


def shared(bench: Bench) -> Iterator[Row]:
    suite = suites.conversations(bench.sized(2000), own_clients=False)
    yield _race(bench, f"{suite.tests:,} tests, one shared client", suite, _ORDINARY)


def small(bench: Bench) -> Iterator[Row]:
    yield _race(bench, "An agent test of 100 calls", suites.agent(), _ORDINARY)
    one = suites.conversations(1, own_clients=False)
    yield _race(bench, "One test", one, _ORDINARY, rounds=3 * bench.rounds)


def traced(bench: Bench) -> Iterator[Row]:
    for tests, names in ((200, [*_TRACED, "langsmith[vcr]"]), (2000, _TRACED)):
        suite = suites.conversations(bench.sized(tests), own_clients=False)
        yield _race(bench, f"{suite.tests:,} traced tests", suite, names)


def idle(bench: Bench) -> Iterator[Row]:
    """What lsproxy costs when it has nothing to do."""
    project = bench.project().create(None)
    project.write("test_nothing.py", "def test_nothing(): pass")
    pytest = (sys.executable, "-m", "pytest", "-q")
    commands = {
        "pytest alone": pytest,
        "with lsproxy's plugin": (*pytest, "-p", "lsproxy"),
        "with LangSmith's plugin": (*pytest, "-p", "langsmith_plugin"),
        "`lsproxy --help`": (LSPROXY, "--help"),
        "`lsproxy status`": (LSPROXY, "status"),
    }
    row = Row("A project that has not opted in")
    for name in interleaved(list(commands), 5 * bench.rounds):
        began = time.perf_counter()
        result = project.run(*commands[name])
        row.add(name, time.perf_counter() - began, result.stderr)
    yield row


def _race(bench: Bench, work: str, suite: suites.Suite, names: list[str], rounds: int = 0) -> Row:
    row = Row(work)
    limits = {name: _PEER_LIMIT if name == "langsmith[vcr]" else _LIMIT for name in names}
    with LangSmith(latency=0.05) as smith:
        smith.per_minute = dict.fromkeys(smith.per_minute, 10**9)
        entries: dict[str, Entry] = {}
        for name in names:
            twin = entries["lsproxy"].project if CONTENDERS[name].warm else None
            entries[name] = Entry(CONTENDERS[name], suite, twin or bench.project(), smith.environ)
            if not twin and (trouble := entries[name].record(limits[name]).trouble):
                row.troubles.setdefault(name, []).append(f"while recording, {trouble}")
        for name in interleaved(names, rounds or bench.rounds):
            bench.llm.requests.clear()
            before = _traces(smith)
            timing = entries[name].replay(limits[name])
            trouble = timing.trouble or ("went live" if bench.llm.requests else "")
            if CONTENDERS[name].reports and (sent := _traces(smith) - before) != suite.tests:
                trouble = ", ".join(filter(None, [trouble, f"{sent} traces arrived"]))
            row.add(name, timing.seconds, trouble)
    return row


def _traces(smith: LangSmith) -> int:
    return sum(not run.get("parent_run_id") for run in list(smith.runs.values()))
