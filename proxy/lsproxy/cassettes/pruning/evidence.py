"""What past runs prove about a scope, and who might still borrow its cassettes.

Only a run that no file of the project has changed since can prove a cassette unused. Any run can
show that one is needed.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property

from lsproxy.cassettes import names, usage
from lsproxy.cassettes.lending import Holdings
from lsproxy.cassettes.pruning.sources import Sources
from lsproxy.cassettes.usage import Usage

_RUN_AGAIN = "Run the tests again."
_OR_FORCE = "or add --force."
_IF_GONE = "If it is gone for good, add --force."


@dataclass(frozen=True)
class Finding:
    """Either a reason to keep a folder, or how much of it was needed as of the time `since`."""

    keep: str = ""
    doubt: str = ""  # a reason that the user may overrule
    gone: bool = False
    since: int = 0
    needed: dict[str, int] = field(default_factory=dict)  # answers, by the latest run
    needed_before: dict[str, int] = field(default_factory=dict)  # by any run of the same code


class Evidence:
    def __init__(self, holdings: Holdings):
        self._holdings = holdings
        self._sources = Sources(holdings.store.settings)
        self._history = usage.history(holdings.store)
        self._runs = [run for run in self._history if run.census.patterns]  # those of pytest
        changes = [self._sources.change_since(run) for run in self._runs]
        self._fresh = [run for run, change in zip(self._runs, changes, strict=True) if not change]
        self.lacking = ""  # why nothing can be proved
        if not self._runs:
            self.lacking = "No test run has been noted here. Run the tests first."
        elif not self._fresh:
            self.lacking = f"{changes[0]} has changed since the tests last ran. {_RUN_AGAIN}"
        self._makes_names = cache(self._sources.makes_names)
        self._listed_parameters = cache(self._listed_parameters_of)

    @cached_property
    def scopes(self) -> dict[str, str]:
        """The scope of each folder, as far as runs have seen. Letter case may differ on disk."""
        found = {names.folder_of(test).lower(): test for test in self._unproven}
        for run in reversed(self._runs):
            found |= {use.folder.lower(): scope for scope, use in run.uses.items()}
        return found

    def finding(self, scope: str) -> Finding:
        path, inner, _ = names.split(scope)
        if scope != "@session" and (scope.startswith("@") or not inner):
            return Finding("they belong to no test")
        noted = [run for run in self._fresh if scope in run.uses]
        if noted:
            return self._of_noted(scope, noted)
        if inner and not self._sources.exists(path):
            ours = path.endswith(".py") or not usage.is_test(scope)
            doubt = "" if ours else f"their file is gone, but pytest may not own it. {_IF_GONE}"
            return Finding(doubt=doubt, gone=True, since=self._fresh[0].started)
        if usage.is_test(scope):
            return self._of_absent_test(scope)
        run = next((run for run in self._fresh if self._all_passed(scope, run)), None)
        if run is None:
            return Finding("not all the tests that share them ran and passed")
        doubt = ""
        if not inner or inner[-1][1:].removesuffix(".teardown") in self._sources.words:
            doubt = f"their fixture did not run, but may still be defined. {_IF_GONE}"
        return Finding(doubt=doubt, gone=True, since=run.started)

    def borrower(self, folder: str, key: str | None) -> str | None:
        """A scope that reads this cassette where it lies; with no key, any in the folder."""
        loans = self._loans.get(folder.lower(), {})
        return next(iter(loans.values()), None) if key is None else loans.get(key)

    def heir(self, scope: str, folder: str, *, gone: bool) -> str:
        """Why a test that has not passed yet may need what `scope` no longer does."""
        if self._unseen_files[0]:
            file = self._unseen_files[0][0]
            return f"{file} was not collected, and may borrow them. Run it, {_OR_FORCE}"
        path, inner, _ = names.split(scope)
        awake, asleep = self._without_cassettes
        heirs = awake[:1]
        if gone:
            name = inner[-1] if inner else ""
            heirs += asleep.get(path, []) + asleep.get(name, [])
            heirs += [f for f in self._unseen_files[1] if name and name in self._sources.text(f)]
            # One that failed halfway has copied only the first of them.
            heirs += [
                test
                for key in self._holdings.folders[folder]
                for test in self._unproven_holders.get(key, ())
            ]
        if not heirs:
            return ""
        return f"{heirs[0]} has not passed here, and may borrow them. Run it, {_OR_FORCE}"

    def _of_noted(self, scope: str, noted: list[Usage]) -> Finding:
        use = noted[0].uses[scope]
        if use.ending != "passed":
            ending = "was skipped" if use.ending == "skipped" else use.ending
            return Finding(f"their test {ending}")
        alone = usage.is_test(scope) or scope.endswith("::@import")
        if not alone and not self._all_passed(scope, noted[0]):
            return Finding("not all the tests that share them ran and passed")
        before: dict[str, int] = {}
        for run in noted:
            for key, count in run.uses[scope].played.items():
                before[key] = max(count, before.get(key, 0))
        return Finding(since=noted[0].started, needed=use.played, needed_before=before)

    def _of_absent_test(self, scope: str) -> Finding:
        path, inner, _ = names.split(scope)
        run = next((run for run in self._fresh if path in run.census.tests), None)
        if run is None or any(_is_inside(scope, skipped) for skipped in run.census.skipped):
            return Finding("their test's file was not collected")
        if scope in self._tests:
            return Finding("their test did not run")
        function = "::".join([path, *inner])
        doubt = ""
        if function not in run.census.parameters:
            plain = all(map(str.isidentifier, inner)) and not self._makes_names(path)
            if not (plain and self._holdings.is_gone(scope)):
                doubt = "their test was not collected, but its file may still define it"
        elif not self._listed_parameters(function).issuperset(run.census.parameters[function]):
            doubt = "their case was not collected, but its test's cases are computed"
        doubt = doubt and f"{doubt}. {_IF_GONE}"
        return Finding(doubt=doubt, gone=True, since=run.started)

    def _listed_parameters_of(self, function: str) -> set[str]:
        return self._sources.listed_parameters(*names.split(function)[:2])

    def _all_passed(self, scope: str, run: Usage) -> bool:
        """Whether every test that a wider scope serves ran and passed."""
        where = "" if scope.startswith("@") else scope.rpartition("::@")[0]
        census, path = run.census, where.partition("::")[0]
        if path not in census.tests and not census.whole:
            return False
        files = [path] if path in census.tests else census.tests
        return not any(_is_inside(skipped, where) for skipped in census.skipped) and all(
            test in run.uses and run.uses[test].ending == "passed"
            for file in files
            for test in census.tests[file]
            if _is_inside(test, where)
        )

    @cached_property
    def _files(self) -> dict[str, list[str]]:
        """The tests of each file that has been collected as it now is."""
        found: dict[str, list[str]] = {}
        fresh = {id(run) for run in self._fresh}
        for run in self._runs:
            for file, tests in run.census.tests.items():
                if id(run) in fresh or not (file in found or self._sources.is_newer(file, run)):
                    found.setdefault(file, []).extend(tests)
        return found

    @cached_property
    def _tests(self) -> set[str]:
        return {test for tests in self._files.values() for test in tests}

    @cached_property
    def _unproven(self) -> list[str]:
        """The tests that have never passed here, so that nobody knows what they borrow."""
        passed = {s for run in self._runs for s, use in run.uses.items() if use.ending == "passed"}
        return sorted(self._tests - passed)

    @cached_property
    def _unproven_holders(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for test in self._unproven:
            for key in self._holdings.folders.get(names.folder_of(test), ()):
                found.setdefault(key, [test])
        return found

    @cached_property
    def _without_cassettes(self) -> tuple[list[str], dict[str, list[str]]]:
        """Unproven tests with no folder: those that may run, and by file and name, the skipped.

        Most suites always skip some, so one of those counts only if it resembles the lender.
        """
        awake, asleep = [], defaultdict(list)
        for test in self._unproven:
            if names.folder_of(test) in self._holdings.folders:
                continue
            ending = next((run.uses[test].ending for run in self._runs if test in run.uses), "")
            if ending in ("skipped", "ran without lsproxy"):
                path, inner, _ = names.split(test)
                for sign in path, *inner[-1:]:
                    asleep[sign] = [test]
            else:
                awake.append(test)
        return awake, asleep

    @cached_property
    def _unseen_files(self) -> tuple[list[str], list[str]]:
        """Test files whose tests are unknown: those that may run, and those that pytest skips."""
        awake: list[str] = []
        asleep: list[str] = []
        for file in self._sources.test_files(self._runs[0].census.patterns):
            if file not in self._files:
                passed_over = any(
                    run.census.whole or any(_is_inside(file, s) for s in run.census.skipped)
                    for run in self._runs
                    if not self._sources.is_newer(file, run)
                )
                (asleep if passed_over else awake).append(file)
        return awake, asleep

    @cached_property
    def _loans(self) -> dict[str, dict[str, str]]:
        """By folder and key, the borrower. A loan stands until its borrower passes without it."""
        found: dict[str, dict[str, str]] = defaultdict(dict)
        settled: set[str] = set()
        for run in self._history:
            for scope, use in run.uses.items():
                if use.loans and scope not in settled and not self._holdings.is_gone(scope):
                    for key, folder in use.loans.items():
                        found[folder.lower()].setdefault(key, scope)
                if use.ending == "passed":
                    settled.add(scope)
        return found


def _is_inside(name: str, outer: str) -> bool:
    return outer in ("", ".", name) or name.startswith((f"{outer}/", f"{outer}::"))
