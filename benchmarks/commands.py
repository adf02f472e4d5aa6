"""Every command that reads a whole cassette folder or run, small and large."""

import json
import time
from collections.abc import Iterator

import yaml

from benchmarks import folders, suites
from benchmarks.measure import Bench, Row
from tests.project import Project
from tests.report import browser, logs

_SIZES = (10_000, 100_000)
_MISSES = """
    import json, time
    from calls import CHAT, post, saw

    def test_case():
        for name, body in json.load(open("misses.json")).items():
            began = time.perf_counter()
            status, text = post(CHAT, body)
            saw(name, [time.perf_counter() - began, "briefly" in text])
"""
_CASES = """
    import pytest_lsproxy as ls

    @ls.each("cases.jsonl")
    def test_case(inputs, reference_outputs):
        ls.expect(inputs["question"]).to_be_relative_close_to(reference_outputs["answer"])
"""
_PEAK = """
    from calls import saw

    def pytest_unconfigure():
        saw("peak", int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
"""
_FILTER = """async ([name, value]) => {
    const main = document.querySelector("main"), field = document.forms[0].elements[name];
    const began = performance.now();
    field.value = value;
    field.dispatchEvent(new Event("input", {bubbles: true}));
    await new Promise(done => new MutationObserver(
        () => main.getAttribute("aria-busy") == "false" && done()
    ).observe(main, {attributes: true}));
    document.body.offsetHeight;
    return (performance.now() - began) / 1000;
}"""


def upkeep(bench: Bench) -> Iterator[Row]:
    """Once each at the larger size, which takes minutes."""
    for count, rounds in zip(map(bench.sized, _SIZES), (bench.rounds, 1), strict=True):
        row, project = Row(f"{count:,} cassettes"), bench.project().create()
        folders.fill(project, range(count))
        project.git("config", "gc.auto", "0")
        project.commit()
        misses = {"a run's first miss": count // 3, "a later miss": count // 3 + 7}
        bodies = {name: folders.body(number, edited=True) for name, number in misses.items()}
        project.write("misses.json", json.dumps(bodies))
        project.write("tests/test_new.py", _MISSES)
        for _ in range(rounds):
            for name, (seconds, explained) in project.pytest(env={"CI": 1}).seen.items():
                row.add(name, seconds, "" if explained else "not explained")
        folders.fill(project, range(0, count, 100), edited=True)
        commands = ["ls", "show --text #77", "check", "diff", "rekey -n", "prune -n"]
        for command in commands * rounds:
            row.add(f"`{command.split(' ')[0]}`", *_timed(project, *command.split(" ", 2)))
        yield row


def moving(bench: Bench) -> Iterator[Row]:
    row = Row("`import`, by calls in vcrpy files of ten")
    for count in map(bench.sized, (1000, 10_000)):
        project = bench.project().create()
        for start in range(0, count, 10):
            calls = {"interactions": [_vcr(n) for n in range(start, start + 10)], "version": 1}
            project.write(f"tapes/{start}.yaml", yaml.dump(calls, Dumper=yaml.CSafeDumper).encode())
        row.add(f"{count:,}", *_timed(project, "import", "tapes"))
    yield row


def cases(bench: Bench) -> Iterator[Row]:
    cost = Row("`ls.each`, by cases in one file: a whole run, for each case", "ms")
    memory = Row("`ls.each`, by cases in one file: pytest's peak memory", "MB")
    for count in map(bench.sized, (1000, 10_000)):
        project = bench.project().create()
        texts = (f"{suites.prose(number, 12)} #{number}" for number in range(count))
        rows = ({"inputs": {"question": t}, "reference_outputs": {"answer": t}} for t in texts)
        project.write("cases.jsonl", "\n".join(map(json.dumps, rows)).encode())
        project.write("test_cases.py", _CASES)
        project.write("conftest.py", _PEAK)
        for _ in range(bench.rounds):
            began = time.perf_counter()
            result = project.pytest("-q").expect(passed=count)
            cost.add(f"{count:,}", 1000 * (time.perf_counter() - began) / count)
            memory.add(f"{count:,}", result.seen["peak"] / 1000)
    yield from (cost, memory)


def runs(bench: Bench) -> Iterator[Row]:
    for count in map(bench.sized, _SIZES):
        row, project = Row(f"A run of {count:,} traced tests"), bench.project().create()
        logs.add_run(project.root / ".lsproxy", logs.many(count))
        row.add("`report`", *_timed(project, "report"))
        if browser.PROGRAM:
            with browser.chromium() as chromium:
                report, began = browser.Report(chromium.new_page()), time.perf_counter()
                report.open(project.root / ".lsproxy/report.html")
                row.add("opening it", time.perf_counter() - began)
                row.add("a filter", report.page.evaluate(_FILTER, ["outcome", "failed"]))
                row.add("a first search", report.page.evaluate(_FILTER, ["search", "parcel"]))
        yield row


def _timed(project: Project, *arguments: str) -> tuple[float, str]:
    began = time.perf_counter()
    result = project.lsproxy(*arguments, timeout=900)
    return time.perf_counter() - began, result.text.strip()[-200:] if result.code else ""


def _vcr(number: int) -> dict:
    headers = {"content-type": ["application/json"]}
    uri = "https://api.openai.com/v1/chat/completions"
    request = {"method": "POST", "uri": uri, "body": json.dumps(folders.body(number))}
    answer = {"body": {"string": json.dumps(folders.completion(number))}, "headers": dict(headers)}
    answer["status"] = {"code": 200, "message": "OK"}
    return {"request": request | {"headers": headers}, "response": answer}
