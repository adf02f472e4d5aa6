"""A suite's dataset: one example for each case, kept up to date."""

import hashlib
from collections.abc import Sequence
from typing import Any

from langsmith.schemas import Dataset, ExampleCreate

from lsproxy.providers.fields import without
from lsproxy.records import DATASET, Result
from lsproxy.runs.adoption import CASE, Adoption, Example
from lsproxy.runs.service import (
    IDS_IN_A_URL,
    Refused,
    Service,
    chunks,
    in_parallel,
    refusal_of,
    sift,
)
from lsproxy.runs.values import as_files, as_object, derived_id, encode, plain, valid_id

_PAGE = 100
# In an example's metadata: a hash, which shows a change of attachments without fetching them.
_ATTACHED = "lsproxy_attachments"
_OUTPUTS = (
    "reference_outputs" if "reference_outputs" in ExampleCreate.__annotations__ else "outputs"
)


class Examples:
    """Use one instance from one thread at a time."""

    def __init__(self, service: Service, dataset: Dataset, empty: bool) -> None:
        self.dataset = dataset
        self.changed = False
        self._service, self._id = service, str(dataset.id)
        self._known: dict[str, Example] = {} if empty else self._list()
        self._elsewhere: set[str] = set()
        self._adoption = Adoption(self._id, self._known)

    def sync(self, results: Sequence[Result]) -> list[str | Refused | None]:
        """Creates or updates each result's example, and gives its id or why LangSmith refused."""
        named = {id for result in results if (id := valid_id(result.get("example_id") or ""))}
        self._adoption.reserve(named)
        self._fetch(sorted(named - self._known.keys() - self._elsewhere))
        ids = [self._identify(result) for result in results]
        pairs = zip(ids, results, strict=True)
        wanted = {id: self._wanted(id, each) for id, each in pairs if id and not curated(each)}
        changes = [each for id, each in wanted.items() if _differs(each, self._known.get(id))]
        new = [each for each in changes if each["id"] not in self._known]
        old = [each for each in changes if each["id"] in self._known]
        jobs = [(self._create, some) for some in chunks(new, _PAGE)]
        jobs += [(self._update, some) for some in chunks(old, _PAGE)]
        self.changed |= bool(jobs)
        refused = {
            example["id"]: refusal
            for refusals in in_parallel(lambda job: list(sift(*job)), jobs)
            for example, refusal in refusals
            if refusal.status != 409
        }
        return [refused.get(id, id) for id in ids]

    def _identify(self, result: Result) -> str | None:
        if given := result.get("example_id"):
            id = valid_id(given)
            if curated(result):
                return id if id in self._known else None
            # Moving an example here, as LangSmith's plugin does, would rob another dataset.
            return id if id and id not in self._elsewhere else derived_id(self._id, given)
        return self._adoption.example_for(result)

    def _wanted(self, id: str, result: Result) -> Example:
        """What the result does not say stays as it is."""
        known = self._known.get(id, {})
        metadata = (known.get("metadata") or {}) | (result.get("metadata") or {})
        if not (known and result.get("example_id")):
            metadata[CASE] = result["node_id"]
        if split := result.get("split"):
            metadata["dataset_split"] = split
        if attachments := result.get("attachments"):
            metadata[_ATTACHED] = hashlib.sha256(encode(attachments, sort=True)).hexdigest()[:16]
        outputs = as_object(result.get("reference_outputs"), "output")
        example: Example = plain(
            {
                "id": id,
                "inputs": result.get("inputs", known.get("inputs")) or {},
                "outputs": known.get("outputs") if outputs is None else outputs,
                "metadata": metadata,
            }
        )
        return example | {"attachments": attachments or {}}

    def _create(self, examples: Sequence[Example]) -> None:
        rows = [_row(each, _OUTPUTS) for each in examples]

        def create() -> None:
            self._service.call(lambda c: c.create_examples(dataset_id=self._id, examples=rows))
            self._remember(examples)

        if conflict := refusal_of(create, 409):
            # Another shard got there first.
            self._fetch([each["id"] for each in examples])
            rest = [each for each in examples if each["id"] not in self._known]
            if len(rest) == len(examples):
                raise conflict
            if rest:
                self._create(rest)

    def _update(self, examples: Sequence[Example]) -> None:
        rows = [_row(each, "outputs") for each in examples]
        self._service.call(lambda c: c.update_examples(dataset_id=self._id, updates=rows))
        self._remember(examples)

    def _remember(self, examples: Sequence[Example]) -> None:
        self._known |= {each["id"]: without(each, "attachments") for each in examples}

    def _list(self) -> dict[str, Example]:
        def page(offset: int) -> Any:
            return self._service.get("/examples", dataset=self._id, offset=offset, limit=_PAGE)

        pages = in_parallel(page, range(0, (self.dataset.example_count or 0) + 1, _PAGE))
        while len(pages[-1]) == _PAGE:
            pages.append(page(len(pages) * _PAGE))
        return {example["id"]: example for page in pages for example in page}

    def _fetch(self, ids: Sequence[str]) -> None:
        def page(some: Sequence[str]) -> Any:
            return self._service.get("/examples", id=some)

        for found in in_parallel(page, chunks(ids, IDS_IN_A_URL)):
            for example in found:
                if example["dataset_id"] == self._id:
                    self._known[example["id"]] = example
                else:
                    self._elsewhere.add(example["id"])


def curated(result: Result) -> bool:
    """Its case was read from the user's own dataset, which is never written to."""
    return "example_id" in result and DATASET in (result.get("metadata") or {})


def _differs(wanted: Example, known: Example | None) -> bool:
    return known is None or any(
        encode(wanted[field] or {}, sort=True) != encode(known.get(field) or {}, sort=True)
        for field in ("inputs", "outputs", "metadata")
    )


def _row(example: Example, outputs: str) -> dict[str, Any]:
    return {
        "id": example["id"],
        "inputs": example["inputs"],
        outputs: example["outputs"],
        "metadata": example["metadata"],
        "split": example["metadata"].get("dataset_split"),
        "attachments": as_files(example["attachments"]) or None,
    }
