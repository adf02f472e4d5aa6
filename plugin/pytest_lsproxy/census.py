"""Telling the engine which tests exist, so that `lsproxy prune` can tell gone from not run."""

import time
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path

import pytest

from lsproxy.routing.link import Link
from pytest_lsproxy.naming import Naming


class Census:
    """The fields are those of `lsproxy.cassettes.usage.Census`."""

    def __init__(self, link: Link, naming: Naming, root: Path):
        self._link, self._name, self._root = link, naming.name, root
        self._started = time.time_ns()
        self._tests: dict[str, list[str]] = {}
        self._parameters: dict[str, set[str]] = defaultdict(set)
        self._skipped: list[str] = []
        self._failed: set[str] = set()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        name = self._name(collector)
        if report.failed:
            self._failed.add(name.partition("::")[0])
        elif report.skipped:
            self._skipped.append(name)
        elif isinstance(collector, pytest.File):
            self._tests.setdefault(name, [])
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        name = self._name(item)
        file, colons, inner = name.partition("::")
        if file in self._tests:
            self._tests[file].append(name)
        parameters = self._parameters[file + colons + inner.partition("[")[0]]
        if case := getattr(item, "callspec", None):
            parameters.update(case.params)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, config: pytest.Config) -> Generator[None, None, None]:
        """Unlike the hooks after it, this is not reached if collecting was interrupted."""
        # Every xdist worker collects the same tests.
        if getattr(config, "workerinput", {}).get("workerid", "gw0") == "gw0":
            self._send(config)
        return (yield)

    def _send(self, config: pytest.Config) -> None:
        # Both make pytest collect only a part of a file.
        partial = config.getoption("lf", False) or any("::" in word for word in config.args)
        known = () if partial else self._tests.keys() - self._failed
        census = {
            "tests": {file: self._tests[file] for file in known},
            "skipped": self._skipped,
            "parameters": {test: sorted(names) for test, names in self._parameters.items()},
            "patterns": config.getini("python_files"),
            "whole": not partial and not self._failed and self._looks_everywhere(config),
        }
        self._link.tell("census", started=self._started, census=census)

    def _looks_everywhere(self, config: pytest.Config) -> bool:
        if config.args_source is pytest.Config.ArgsSource.TESTPATHS:
            return True
        given = [(config.invocation_params.dir / word).resolve() for word in config.args]
        usual: list[Path] = [config.rootpath / path for path in config.getini("testpaths")]
        usual = usual or [self._root]
        return all(any(map(path.resolve().is_relative_to, given)) for path in usual)
