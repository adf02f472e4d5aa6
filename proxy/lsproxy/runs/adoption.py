"""Which of a dataset's examples belongs to which case. The order is in docs/uploading.md."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any
from uuid import NAMESPACE_DNS, UUID, uuid5

from lsproxy.records import Result
from lsproxy.runs.values import derived_id, encode, plain

CASE = "lsproxy_case"  # in an example's metadata: the node id of the test that owns it
_LOOKS = 100  # candidates compared for one case, so that many alike cost linear time
# How LangSmith's plugin writes a client, a mock or a temporary folder among the inputs.
_MACHINERY = re.compile(r"<[\w.]+ .*>$|.*[/\\]pytest-of-", re.DOTALL)

Example = dict[str, Any]


class Adoption:
    def __init__(self, dataset_id: str, examples: Mapping[str, Example]) -> None:
        self._dataset, self._examples = dataset_id, dict(examples)
        self._by_case: dict[str, str] = {}
        self._owners: dict[str, str] = {}
        self._free: set[str] = set()
        self._used: set[str] = set()  # by a case of this run
        self._by_parameters: dict[bytes, str] = {}
        self._by_inputs: dict[bytes, list[str]] = defaultdict(list)
        self._by_input: dict[bytes, list[str]] = defaultdict(list)
        for id, example in examples.items():
            inputs = example.get("inputs") or {}
            if case := (example.get("metadata") or {}).get(CASE):
                self._owners[id] = str(case)
                self._by_case.setdefault(str(case), id)
                self._by_parameters[_unordered(str(case), inputs)] = id
                continue
            self._free.add(id)
            # Less than equal inputs is enough only for what LangSmith's plugin made: adopting
            # an example rewrites it.
            if UUID(id).version == 5:
                self._by_inputs[encode(_without_machinery(inputs), sort=True)].append(id)
                for item in inputs.items():
                    self._by_input[encode(item, sort=True)].append(id)
            elif inputs:
                self._by_inputs[encode(inputs, sort=True)].append(id)

    def reserve(self, ids: set[str]) -> None:
        self._free -= ids
        self._used |= ids

    def example_for(self, result: Result) -> str | None:
        """None when a later run, which knows the case's inputs, may yet find it an example."""
        case = plain(result["node_id"])
        id = self._by_case.get(case) or self._reordered(case, result)
        if not id and self._free:
            id = next((each for each in self._likely(result) if each in self._free), None)
            if not id and "inputs" not in result:
                return None
        if not id:
            id = derived_id(self._dataset, case)
            while id in self._owners:
                id = derived_id(id)
        self._by_case.pop(self._owners.get(id, ""), None)
        self._by_case[case], self._owners[id] = id, case
        self._free.discard(id)
        self._used.add(id)
        return id

    def _reordered(self, case: str, result: Result) -> str | None:
        inputs = result.get("inputs")
        id = self._by_parameters.get(_unordered(case, inputs)) if inputs else None
        return None if id in self._used else id

    def _likely(self, result: Result) -> Iterator[str]:
        """By the ids that LangSmith's plugin, old and new, gives this case; then by inputs."""
        inputs = result.get("inputs")
        yield derived_id(self._dataset, plain(result["node_id"]))
        path = plain(result["node_id"]).partition("::")[0]
        function = plain(result["name"]).partition("[")[0]
        for parameters in ("", encode(inputs).decode()):
            yield str(uuid5(NAMESPACE_DNS, f"{self._dataset}{path}::{function}{parameters}"))
        if inputs is None:
            return
        hashes = [hashlib.sha256(encode(each)).hexdigest() for each in (inputs, {})]
        yield str(uuid5(NAMESPACE_DNS, encode([self._dataset, *hashes]).decode()))
        equal = self._some_free(self._by_inputs[encode(inputs, sort=True)])
        expected = result.get("reference_outputs")
        yield from sorted(equal, key=lambda id: self._examples[id].get("outputs") != expected)
        # That plugin adds logged inputs to the fixtures, where ours replace them.
        items = plain(inputs).items()
        rarest = min(
            (self._by_input[encode(item, sort=True)] for item in items), key=len, default=[]
        )
        yield from (
            id for id in self._some_free(rarest) if items <= self._examples[id]["inputs"].items()
        )

    def _some_free(self, ids: list[str]) -> list[str]:
        while ids and ids[-1] not in self._free:
            ids.pop()
        return list(islice(reversed(ids), _LOOKS))


def _unordered(case: str, inputs: dict[str, Any]) -> bytes:
    """The same for `test[a-b]` and `test[b-a]`, as when two parametrize marks change places."""
    function, _, parameters = case.partition("[")
    return encode([function, sorted(parameters.removesuffix("]").split("-")), inputs], sort=True)


def _without_machinery(inputs: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in inputs.items() if not (isinstance(v, str) and _MACHINERY.match(v))}
