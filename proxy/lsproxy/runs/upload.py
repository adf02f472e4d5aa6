"""Sends a run from the log to LangSmith, as it goes or later. See docs/uploading.md."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field

from lsproxy.records import Result, Run, Suite, UploadStatus
from lsproxy.runs import batches, destinations, traces
from lsproxy.runs.batches import Parcel
from lsproxy.runs.experiment import Experiment
from lsproxy.runs.log import RunLog
from lsproxy.runs.service import THREADS, Refused, Service, Trouble, Unavailable


@dataclass
class _Prepared:
    parcels: list[Parcel] = field(default_factory=list)
    arrived: list[int] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)


class Uploader:
    """Sends one run.

    `keys` are those of markers' own clients, and may grow. A `live` uploader is the first to
    see each test. With `redirect`, every test goes to the environment's LangSmith.
    """

    def __init__(
        self,
        environ: Mapping[str, str],
        keys: Sequence[str] = (),
        live: bool = False,
        redirect: bool = False,
        progress: Callable[[int], object] = lambda tests: None,
    ) -> None:
        self._key, self._keys = destinations.variable(environ, "API_KEY"), keys
        self._live, self._redirect, self._progress = live, redirect, progress
        self._pool = ThreadPoolExecutor(THREADS)
        self._lookups = ThreadPoolExecutor(THREADS)
        self._services: dict[tuple[str, ...], Service] = {}
        self._experiments: dict[tuple[str, ...], Experiment] = {}
        self._seen = self._sent = 0
        self._waiting: set[int] = set()
        self._postponed: dict[int, Service] = {}
        self._refused: list[str] = []
        self._cause = self._unstamped = ""

    def expect(self, suite: Suite) -> None:
        with contextlib.suppress(Trouble):
            self._lookups.submit(self._experiment(suite).look_up)

    def send(self, log: RunLog, run: Run, last: bool = True) -> None:
        """Sends the tests that have ended since the previous call, and any that it could not."""
        for service in self._services.values():
            service.revive(now=last)
        again = [number for number, service in self._postponed.items() if not service.resting]
        for number in again:
            del self._postponed[number]
        new = log.numbers(run["id"], self._seen)
        self._seen = max(new, default=self._seen)
        self._waiting.update(new)
        for page in log.pages(again + new):
            self._send_page(log, run, page)
        if last:
            opened = [each for each in self._experiments.values() if each.id]
            self._unstamped = max(self._pool.map(lambda e: _stamp(e, run), opened), default="")

    def status(self) -> UploadStatus:
        """Its `problem` is only the cause: see `destinations.problem`. Any thread may ask."""
        causes = [self._cause] if len(self._waiting) > len(self._refused) and self._cause else []
        if self._refused:
            more = len(self._refused) - 1
            causes.append(self._refused[0] + f", and {more} more were refused" * bool(more))
        opened = [each for each in list(self._experiments.values()) if each.id]
        return UploadStatus(
            sent=self._sent,
            unsent=len(self._waiting),
            urls={each.suite: each.url for each in opened},
            problem="; ".join(causes) or self._unstamped,
        )

    def close(self) -> None:
        for pool in (self._pool, self._lookups):
            pool.shutdown(wait=False, cancel_futures=True)

    def _experiment(self, suite: Suite) -> Experiment:
        destination = None if self._redirect else suite.get("destination")
        where = destinations.identity(destination)
        if where not in self._services:
            key: str | None = self._key or None
            if destination:
                keys = {destinations.key_hash(each): each for each in ("", self._key, *self._keys)}
                key = keys.get(destination["key_hash"])
            if key is None:
                raise Unavailable(
                    "a test's own client had another key; set LANGSMITH_API_KEY to that one, "
                    "or add --redirect"
                    if destination
                    else destinations.NO_KEY
                )
            self._services[where] = Service(destination, key)
        name = (suite["suite"], *where)
        if name not in self._experiments:
            self._experiments[name] = Experiment(self._services[where], suite["suite"])
        return self._experiments[name]

    def _send_page(self, log: RunLog, run: Run, page: dict[int, Result]) -> None:
        suites: dict[Experiment, dict[int, Result]] = defaultdict(dict)
        for number, result in page.items():
            try:
                suites[self._experiment(result)][number] = result
            except Unavailable as trouble:
                self._cause = str(trouble)
        uploads = log.uploads(page)
        preparing = {
            self._pool.submit(self._prepare, experiment, run, results, uploads): experiment
            for experiment, results in suites.items()
        }
        parcels: dict[Service, list[Parcel]] = defaultdict(list)
        for future, experiment in preparing.items():
            try:
                prepared = future.result()
            except Unavailable as trouble:
                self._postpone(list(suites[experiment]), experiment.service, trouble)
                continue
            except Refused as refusal:
                prepared = _Prepared(refused=dict.fromkeys(suites[experiment], str(refusal)))
            self._note_sent(log, [(number, experiment.id) for number in prepared.arrived])
            self._note_refused(page, prepared.refused)
            parcels[experiment.service] += prepared.parcels
        # Stamping now, where the dataset is as it was, leaves less to do after the last test.
        stamps = [
            self._pool.submit(_stamp, each, run)
            for each in suites
            if each.id and not each.examples.changed
        ]
        self._deliver(log, page, parcels)
        for stamp in stamps:
            stamp.result()

    def _prepare(
        self,
        experiment: Experiment,
        run: Run,
        results: dict[int, Result],
        uploads: dict[int, set[str]],
    ) -> _Prepared:
        experiment.open(run, list(results.values()))
        targets = {
            number: traces.Target(experiment.id, experiment.name, None, bool(uploads[number]))
            for number in results
            if experiment.id not in uploads[number]
        }
        doubtful = experiment.joined and not self._live
        if doubtful:
            roots = {traces.root_id(results[n], target): n for n, target in targets.items()}
            for root in experiment.arrived(list(roots)):
                del targets[roots[root]]
        prepared = _Prepared(arrived=[number for number in results if number not in targets])
        examples = experiment.examples.sync([results[number] for number in targets])
        for (number, target), example in zip(targets.items(), examples, strict=True):
            if isinstance(example, Refused):
                prepared.refused[number] = str(example)
                continue
            try:
                items = traces.items(results[number], target._replace(example_id=example))
            except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
                prepared.refused[number] = f"its record is malformed ({error!r})"
            else:
                prepared.parcels.append(Parcel(number, experiment.id, items, doubtful))
        return prepared

    def _deliver(
        self, log: RunLog, page: dict[int, Result], parcels: dict[Service, list[Parcel]]
    ) -> None:
        sending = {
            self._pool.submit(batches.deliver, service, batch): (service, batch)
            for service, some in parcels.items()
            for batch in batches.pack(service, some)
        }
        for future in as_completed(sending):
            service, batch = sending[future]
            try:
                refused = future.result()
            except Unavailable as trouble:
                self._postpone([parcel.number for parcel in batch], service, trouble)
                continue
            taken = [(each.number, each.experiment) for each in batch if each.number not in refused]
            self._note_sent(log, taken)
            self._note_refused(page, {number: str(why) for number, why in refused.items()})

    def _postpone(self, numbers: list[int], service: Service, trouble: Trouble) -> None:
        self._cause = str(trouble)
        self._postponed |= dict.fromkeys(numbers, service)

    def _note_sent(self, log: RunLog, tests: list[tuple[int, str]]) -> None:
        if tests:
            log.mark_uploaded(tests)
            self._sent += len(tests)
            self._waiting.difference_update(number for number, _ in tests)
            self._progress(len(tests))

    def _note_refused(self, page: dict[int, Result], causes: dict[int, str]) -> None:
        self._refused += [
            f"{page[n]['node_id']} was set aside, as {why}" for n, why in causes.items()
        ]


def _stamp(experiment: Experiment, run: Run) -> str:
    try:
        experiment.stamp(run)
    except Trouble as trouble:
        return f"the dataset's version was not tagged with the git revision, as {trouble}"
    return ""
