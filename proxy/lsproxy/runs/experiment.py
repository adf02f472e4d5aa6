"""One suite of one run in LangSmith: its dataset, its experiment and their git revision."""

import threading
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from langsmith import Client
from langsmith.schemas import TracerSession

from lsproxy.records import Result, Run
from lsproxy.runs.examples import Examples, curated
from lsproxy.runs.service import IDS_IN_A_URL, Refused, Service, chunks, in_parallel, refusal_of
from lsproxy.runs.values import derived_id, plain

_RUNNER = {"__ls_runner": "pytest"}  # LangSmith shows such an experiment as a test suite


class Experiment:
    """Nothing is created in LangSmith before `open`."""

    id = name = url = ""
    joined = False  # it was there already: another shard or an earlier upload made it
    examples: Examples

    def __init__(self, service: Service, suite: str) -> None:
        self.service, self.suite = service, plain(suite)
        self._looking = threading.Lock()
        self._looked = False
        self._metadata: dict[str, Any] = {}
        self._stored: dict[str, Any] = {}
        self._tagged: datetime | None = None

    def look_up(self) -> None:
        with self._looking:
            if not self._looked:
                refusal_of(self._read_dataset, 404)
                self._looked = True

    def open(self, run: Run, results: Sequence[Result]) -> None:
        for result in results:
            self._metadata |= result.get("experiment_metadata") or {}
        if self.id:
            return
        self.look_up()
        if not hasattr(self, "examples"):
            if any(map(curated, results)):
                raise Refused(404, f"this workspace has no dataset named {self.suite!r}")
            self._create_dataset(run)
        dataset = self.examples.dataset
        prefix = run.get("prefix") or run.get("name") or "TestSuiteResult"
        self.name = plain(f"{prefix}:{derived_id(dataset.id, run.get('name') or run['id'])[:8]}")
        project = self._create_project(self._described(run, dataset.modified_at))
        self._stored = project.metadata
        # The SDK learns the workspace from a project, and a new workspace had none.
        page = str(dataset.url)
        if "/o/" not in page:
            page = page.replace("/datasets/", f"/o/{project.tenant_id}/datasets/")
        self.url = f"{page}/compare?selectedSessions={project.id}"
        self.id = str(project.id)

    def arrived(self, roots: Sequence[str]) -> set[str]:
        """Those of these tests that LangSmith has whole."""

        def ask(some: Sequence[str]) -> list[str]:
            return self.service.call(
                lambda client: [
                    str(feedback.run_id)
                    for feedback in client.list_feedback(run_ids=some, feedback_key=["pass"])
                ]
            )

        return {id for ids in in_parallel(ask, chunks(roots, IDS_IN_A_URL)) for id in ids}

    def stamp(self, run: Run) -> None:
        """Ties the experiment and the git revision to the dataset's version, where they are not."""
        dataset, call = self.examples.dataset, self.service.call
        version = dataset.modified_at or dataset.created_at
        if self.examples.changed:
            version = call(
                lambda client: client.read_dataset_version(dataset_id=dataset.id, tag="latest")
            ).as_of
        metadata = self._stored | self._described(run, version)
        git = plain(run.get("git") or {})
        tags = [f"git:{name}:{git[name]}" for name in ("commit", "branch") if git.get(name)]

        def write(tag: str | None) -> None:
            if tag and version != self._tagged:
                call(lambda c: c.update_dataset_tag(dataset_id=dataset.id, as_of=version, tag=tag))
            elif not tag and metadata != self._stored:
                call(lambda client: client.update_project(self.id, metadata=metadata))

        in_parallel(write, [None, *tags])
        self._stored, self._tagged = metadata, version

    def _described(self, run: Run, version: datetime | None) -> dict[str, Any]:
        git = run.get("git") or {}
        metadata = (run.get("metadata") or {}) | self._metadata | git | _RUNNER
        if commit := git.get("commit"):
            metadata["revision_id"] = commit[:7] + "-dirty" * bool(git.get("dirty"))
        metadata |= {"dataset_version": version, "lsproxy_run": run.get("name") or run["id"]}
        described: dict[str, Any] = plain(metadata)
        return described

    def _read_dataset(self) -> None:
        dataset = self.service.call(lambda client: client.read_dataset(dataset_name=self.suite))
        self.examples = Examples(self.service, dataset, empty=False)

    def _create_dataset(self, run: Run) -> None:
        remote = (run.get("git") or {}).get("remote_url")
        description = f"Test suite for {remote}" if remote else "Test suite"

        def create(client: Client) -> None:
            dataset = client.create_dataset(self.suite, description=description, metadata=_RUNNER)
            self.examples = Examples(self.service, dataset, empty=True)

        if refusal_of(lambda: self.service.call(create), 409):
            self._read_dataset()

    def _create_project(self, metadata: dict[str, Any]) -> TracerSession:
        def create(client: Client) -> TracerSession:
            return client.create_project(
                self.name,
                description="Test Suite Results.",
                reference_dataset_id=self.examples.dataset.id,
                metadata=metadata,
            )

        try:
            return self.service.call(create)
        except Refused as refusal:
            if refusal.status != 409:
                raise
        self.joined = True
        found: TracerSession = self.service.call(lambda c: c.read_project(project_name=self.name))
        return found
