"""Samples, and the rows of the table that they make."""

import contextlib
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import suites
from tests.project import Project
from tests.standins.llm import LLM
from tests.standins.server import StandIn


@dataclass
class Row:
    """One piece of work, and each contender's samples."""

    work: str
    unit: str = "s"
    samples: dict[str, list[float]] = field(default_factory=dict)
    troubles: dict[str, list[str]] = field(default_factory=dict)

    def add(self, name: str, value: float, trouble: str = "") -> None:
        print(f"{self.work}: {name} {value:.3f} {self.unit} {trouble}", file=sys.stderr, flush=True)
        self.samples.setdefault(name, []).append(value)
        if trouble:
            self.troubles.setdefault(name, []).append(trouble)

    def median(self, name: str) -> float:
        return statistics.median(self.samples[name])


def interleaved(names: list[str], rounds: int) -> Iterator[str]:
    """Each name once a round, starting one further on each time, so that drift favours none."""
    for round in range(rounds):
        start = round % len(names)
        yield from names[start:] + names[:start]


@dataclass
class Bench:
    """`scale` shrinks the work, to check that the benchmark itself runs."""

    llm: LLM
    project: Callable[[], Project]
    rounds: int
    scale: float

    def sized(self, count: int) -> int:
        return max(1, round(count * self.scale))


@contextlib.contextmanager
def bench(rounds: int, scale: float) -> Iterator[Bench]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="benchmark-")))
        llm, dead_end = stack.enter_context(LLM()), stack.enter_context(StandIn(refuse=True))
        llm.say = suites.reply

        def project() -> Project:
            made = Project(Path(tempfile.mkdtemp(dir=folder)), llm, dead_end, folder / "home")
            stack.callback(made.close)
            return made

        yield Bench(llm, project, rounds, scale)
