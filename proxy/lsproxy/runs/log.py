"""The run log: one SQLite file that several runs may write at once. See docs/run-log.md."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from lsproxy.errors import LsproxyError
from lsproxy.records import Result, Run

FILE = "runs.db"
FORMAT = 1
_PAGE_TESTS = 500
_PAGE_SIZE = 16 * 2**20
_AMONG = "in (select value from json_each(?))"
_LISTS = ("spans", "evaluator_spans", "feedback")

_TABLES: dict[str, dict[str, type]] = {
    "runs": {"id": str, "started": float, "record": str},
    "tests": {
        "number": int,
        "id": str,
        "run_id": str,
        "suite": str,
        "node_id": str,
        "outcome": str,
        "size": int,
        "record": str,
    },
    "spans": {"test": int, "evaluator": int, "record": str},
    "feedback": {"test": int, "key": str, "score": float, "record": str},
    "uploads": {"test": int, "experiment": str},
}
_KEYS = {"runs": "id", "tests": "number", "uploads": ("test", "experiment")}
_REFERENCES = {"run_id": ("runs", "id"), "test": ("tests", "number")}
_INDEXES = [
    ("tests", ["id"]),
    ("tests", ["run_id"]),
    ("tests", ["suite", "run_id"]),
    ("spans", ["test"]),
    ("feedback", ["test"]),
]


class Mean(NamedTuple):
    """A feedback key's mean score in one suite, and in the suite's previous run."""

    suite: str
    key: str
    mean: float
    scores: int
    previous: float | None


class RunLog:
    """`state` is the project's `.lsproxy` folder. Use one instance from one thread."""

    def __init__(self, state: Path) -> None:
        self.path = state / FILE
        with self._explained():
            self._db = sqlite3.connect(self.path, timeout=30, isolation_level=None)
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    @classmethod
    def existing(cls, state: Path) -> Self:
        """For commands that read: they should not leave an empty log behind."""
        if not (state / FILE).exists():
            raise LsproxyError(
                f"There is no run log in {state}. "
                "Run pytest on tests marked @pytest.mark.langsmith first."
            )
        return cls(state)

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def write(self, run: Run, results: Iterable[Result] = ()) -> None:
        """Stores or updates `run` and adds `results`, all or nothing. A known result is skipped."""
        with self._transaction() as connection:
            connection.execute(
                "insert into runs values (?, ?, ?) "
                "on conflict do update set record = excluded.record",
                (run["id"], run["started"], _dump(run)),
            )
            for result in results:
                _insert(connection, run["id"], result)

    def runs(self) -> list[Run]:
        """Newest first."""
        rows = self._rows("select record from runs order by started desc")
        return [json.loads(record) for (record,) in rows]

    def find(self, wanted: str | None = None) -> list[Run]:
        """The latest run, or the one whose id starts with `wanted`, or all that have that name."""
        runs = self.runs()
        if not runs:
            raise LsproxyError(f"{self.path} holds no run. Run pytest on marked tests first.")
        if not wanted:
            return runs[:1]
        if wanted in ("latest", "previous"):
            distinct = list(dict.fromkeys(run.get("name") or run["id"] for run in runs))
            if wanted == "previous" and len(distinct) < 2:
                raise LsproxyError(
                    "There is no previous run: the log holds only one. Run pytest again."
                )
            wanted = distinct[wanted == "previous"]
        if named := [run for run in runs if run.get("name") == wanted]:
            return named
        found = [run for run in runs if run["id"].startswith(wanted.lower())]
        if len(found) != 1:
            latest = ", ".join(run["id"][:8] for run in (found or runs)[:5])
            problem = "Several runs start with" if found else "No run has the id or name"
            raise LsproxyError(f"{problem} {wanted!r}. The latest are: {latest}.")
        return found

    def results(self, run_id: str) -> Iterator[Result]:
        """A run's tests in the order they ended, with their spans and feedback."""
        for page in self.pages(self.numbers(run_id)):
            yield from page.values()

    def numbers(self, run_id: str, after: int = 0) -> list[int]:
        """The row numbers of a run's tests. Later tests have higher ones."""
        query = "select number from tests where run_id = ? and number > ? order by number"
        return [number for (number,) in self._rows(query, run_id, after)]

    def pages(self, numbers: Sequence[int]) -> Iterator[dict[int, Result]]:
        """What `read` gives, a bounded amount at a time."""
        query = f"select number, size from tests where number {_AMONG} order by number"
        page: list[int] = []
        filled = 0
        for number, size in self._rows(query, json.dumps(list(numbers))):
            page.append(number)
            filled += size
            if len(page) == _PAGE_TESTS or filled >= _PAGE_SIZE:
                yield self.read(page)
                page, filled = [], 0
        if page:
            yield self.read(page)

    def read(self, numbers: Sequence[int]) -> dict[int, Result]:
        wanted = json.dumps(list(numbers))
        query = f"select number, record from tests where number {_AMONG} order by number"
        results = {
            number: json.loads(record) | {name: [] for name in _LISTS}
            for number, record in self._rows(query, wanted)
        }
        query = f"select test, evaluator, record from spans where test {_AMONG} order by rowid"
        for number, evaluator, record in self._rows(query, wanted):
            results[number]["evaluator_spans" if evaluator else "spans"].append(json.loads(record))
        query = f"select test, record from feedback where test {_AMONG} order by rowid"
        for number, record in self._rows(query, wanted):
            results[number]["feedback"].append(json.loads(record))
        return cast(dict[int, Result], results)

    def uploads(self, numbers: Iterable[int]) -> dict[int, set[str]]:
        """The ids of the experiments that these tests have been sent to."""
        found: dict[int, set[str]] = {number: set() for number in numbers}
        query = f"select test, experiment from uploads where test {_AMONG}"
        for number, experiment in self._rows(query, json.dumps(list(found))):
            found[number].add(experiment)
        return found

    def mark_uploaded(self, tests: Iterable[tuple[int, str]]) -> None:
        """Each is a test's number and an experiment's id."""
        with self._transaction() as connection:
            connection.executemany("insert or ignore into uploads values (?, ?)", tests)

    def outcomes(self, run_id: str) -> dict[str, int]:
        query = "select outcome, count(*) from tests where run_id = ? group by outcome"
        return dict(self._rows(query, run_id))

    def means(self, run_id: str) -> list[Mean]:
        """Sorted by suite and key. Feedback without a finite score does not count."""
        means = []
        query = "select distinct suite from tests where run_id = ? order by suite"
        for (suite,) in self._rows(query, run_id):
            before = self._means(self._previous(run_id, suite), suite)
            for key, (mean, scores) in self._means(run_id, suite).items():
                means.append(Mean(suite, key, mean, scores, before.get(key, (None,))[0]))
        return means

    def _previous(self, run_id: str, suite: str) -> str:
        rows = self._rows(
            "select id from runs where started < (select started from runs where id = ?) "
            "and exists (select 1 from tests where suite = ? and run_id = runs.id) "
            "order by started desc limit 1",
            run_id,
            suite,
        )
        return rows[0][0] if rows else ""

    def _means(self, run_id: str, suite: str) -> dict[str, tuple[float, int]]:
        rows = self._rows(
            "select key, avg(score), count(*) from tests join feedback on test = number "
            "where run_id = ? and suite = ? and score is not null group by key order by key",
            run_id,
            suite,
        )
        return {key: (mean, scores) for key, mean, scores in rows}

    def _prepare(self) -> None:
        found = self._rows("pragma user_version")[0][0]
        if found > FORMAT:
            raise LsproxyError(
                f"{self.path} has format {found}, and this lsproxy reads format {FORMAT}. "
                "Upgrade lsproxy, or move that file away."
            )
        # With a write-ahead log, this survives a killed process without waiting for the disk.
        self._db.execute("pragma synchronous = normal")
        if found < FORMAT:
            self._create()

    def _create(self) -> None:
        # sqlite-utils loads pandas and NumPy if it finds them. Only a new log pays for that.
        from filelock import FileLock
        from sqlite_utils.db import Database, Table

        # SQLite does not wait for the lock that a change of journal needs.
        with FileLock(f"{self.path}.lock", timeout=30):
            database = Database(self._db, execute_plugins=False)
            database.enable_wal()
            for name, columns in _TABLES.items():
                database.create_table(
                    name,
                    columns,
                    pk=_KEYS.get(name),
                    foreign_keys=[(c, *_REFERENCES[c]) for c in columns if c in _REFERENCES],
                    not_null=columns.keys() - {"score", "number"},
                    if_not_exists=True,
                )
            for name, indexed in _INDEXES:
                Table(database, name).create_index(
                    indexed, unique=indexed == ["id"], if_not_exists=True
                )
            database.execute(f"pragma user_version = {FORMAT}")

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._explained():
            return list(self._db.execute(query, values).fetchall())

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._db as connection:
            connection.execute("begin immediate")
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise LsproxyError(
                f"The run log {self.path} cannot be used: {error}. "
                "Check the disk and its permissions, or move that file away to start a new log."
            ) from None


def _insert(connection: sqlite3.Connection, run_id: str, result: Result) -> None:
    own = {name: value for name, value in result.items() if name not in _LISTS}
    columns = (result["id"], run_id, result["suite"], result["node_id"], result["outcome"])
    record = _dump(own)
    spans = [(False, _dump(span)) for span in result.get("spans", ())]
    spans += [(True, _dump(span)) for span in result.get("evaluator_spans", ())]
    feedback = [
        (_text(each["key"]), finite(each.get("score")), _dump(each))
        for each in result.get("feedback", ())
    ]
    size = len(record) + sum(len(row[1]) for row in spans) + sum(len(row[2]) for row in feedback)
    added = connection.execute(
        "insert or ignore into tests values (null, ?, ?, ?, ?, ?, ?, ?)",
        (*map(_text, columns), size, record),
    )
    if added.rowcount:
        test = added.lastrowid
        connection.executemany("insert into spans values (?, ?, ?)", [(test, *r) for r in spans])
        connection.executemany(
            "insert into feedback values (?, ?, ?, ?)", [(test, *row) for row in feedback]
        )


def finite(score: Any) -> float | None:
    """A score as a number that can be averaged, if it is one."""
    return float(score) if isinstance(score, int | float) and abs(score) < 1e300 else None


def _text(value: object) -> str:
    return str(value).encode(errors="backslashreplace").decode()


# The standard library keeps what stricter encoders refuse: huge integers, NaN, lone surrogates.
_dump = json.JSONEncoder(separators=(",", ":"), default=repr, check_circular=False).encode
