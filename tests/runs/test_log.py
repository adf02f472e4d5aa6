"""The run log, and the formats that it must go on reading."""

import contextlib
import json
import math
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lsproxy.errors import LsproxyError
from lsproxy.runs.log import FILE, FORMAT, RunLog
from tests.manual import blocks, text_of
from tests.runs.samples import a_result, a_run, many

GOLDEN = Path(__file__).with_name("golden")
PAGE = text_of("docs/run-log.md")


def connect(state):
    return contextlib.closing(sqlite3.connect(state / FILE))


def restored(folder, format):
    (state := folder / "golden").mkdir()
    with connect(state) as database:
        database.executescript((GOLDEN / f"format-{format}.sql").read_text(encoding="utf-8"))
    return state


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_log_of_each_format_is_read_whole_added_to_and_uploaded(tmp_path, upload, smith, format):
    expected = json.loads((GOLDEN / f"format-{format}.json").read_text(encoding="utf-8"))
    with RunLog(restored(tmp_path, format)) as log:
        runs = log.runs()
        assert [{"run": run, "results": list(log.results(run["id"]))} for run in runs] == expected
        assert log.means(runs[0]["id"]) == [
            ("shop", "pass", 0, 1, 1),
            ("shop", "tone", 0.75, 1, 0.5),
        ]
        assert [len(each) for each in log.uploads([1, 2]).values()] == [1, 0]
        status = upload(a_result(), run=runs[0], log=log, redirect=True)
    assert (status["sent"], status["problem"], smith.refusals) == (3, "", [])


def test_the_queries_in_the_manual_answer_their_questions(tmp_path):
    with connect(restored(tmp_path, FORMAT)) as database:
        queries = blocks("docs/run-log.md", "sql")
        unpassed, tone, usage = (database.execute(query).fetchall() for query in queries)
    assert sorted(outcome for _, outcome in unpassed) == ["failed", "skipped"]
    assert tone == [("2026-09-21", 0.5), ("2026-09-22", 0.75)]
    assert usage == [("gpt-4o-mini", 12, 0.25)]


def test_the_manual_lists_every_table_and_column(log, tmp_path):
    with connect(tmp_path) as database:
        tables = database.execute("select name from sqlite_master where type = 'table'").fetchall()
        for (table,) in tables:
            columns = [f"`{row[1]}`" for row in database.execute(f"pragma table_info({table})")]
            assert f"| `{table}` | {', '.join(columns)} |" in PAGE
    assert tables and f"This is format {FORMAT}," in PAGE


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    with connect(tmp_path) as database:
        database.execute(f"pragma user_version = {FORMAT + 1}")
    before = (tmp_path / FILE).read_bytes()
    with pytest.raises(LsproxyError, match="Upgrade lsproxy"):
        RunLog(tmp_path)
    assert (tmp_path / FILE).read_bytes() == before


def test_it_keeps_values_that_strict_json_does_not_and_each_result_once(log):
    outputs = {"big": 2**70, "half": "\ud83d", "nul": "\0"}
    result = a_result("\ud83d", outputs=outputs, feedback=[{"key": "k", "score": math.nan}])
    log.write(run := a_run(), [result, result])
    (found,) = log.results(run["id"])
    assert (found["outputs"], found["node_id"]) == (outputs, result["node_id"])
    assert math.isnan(found["feedback"][0]["score"]) and log.means(run["id"]) == []


def test_large_results_are_read_a_few_at_a_time(log):
    log.write(run := a_run(), many(3, outputs={"text": "x" * 9_000_000}) + many(600))
    assert [len(page) for page in log.pages(log.numbers(run["id"]))] == [2, 500, 101]


def test_runs_that_start_together_all_write(tmp_path):
    def write(run):
        with RunLog(tmp_path) as log:
            for result in many(10):
                log.write(run, [result])
            return log.outcomes(run["id"])

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(write, [a_run() for _ in range(6)])) == [{"passed": 10}] * 6


def test_an_ambiguous_id_is_refused(log):
    for id in ("ab1", "ab2"):
        log.write(a_run(id=id))
    assert [run["id"] for run in log.find("AB2")] == ["ab2"]
    with pytest.raises(LsproxyError, match="Several runs start with 'ab'"):
        log.find("ab")
