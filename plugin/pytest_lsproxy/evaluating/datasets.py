"""A LangSmith dataset's examples as cases. The engine keeps a copy beside the cassettes."""

import importlib.util
import warnings
from pathlib import Path
from typing import Any

import pytest

from lsproxy.errors import LsproxyError
from lsproxy.records import DATASET
from lsproxy.settings import Mode
from pytest_lsproxy.evaluating.cases import Case, case_id
from pytest_lsproxy.session import Session


def cases(name: str, client: Any, test_file: Path, session: Session) -> list[Case]:
    # Like a wide fixture's calls, a dataset is shared with tests that may not be running.
    mode = session.naming.mode_within(test_file)
    return [_case(example, name) for example in _examples(name, client, mode, session)]


def _case(example: dict[str, Any], dataset: str) -> Case:
    arguments = {
        "id": example["id"],
        "test_suite_name": dataset,
        "inputs": example["inputs"],
        "split": example["split"],
        "reference_outputs": example["outputs"],
        # Tells the uploader to leave the example alone: this copy is redacted, and may be old.
        "metadata": example["metadata"] | {DATASET: dataset},
    }
    return Case(case_id(example["inputs"], example["id"]), arguments)


def _examples(name: str, client: Any, mode: Mode, session: Session) -> list[dict[str, Any]]:
    copy = session.link.ask("chore.read_dataset", name=name)
    examples: list[dict[str, Any]] | None = copy["examples"]
    if examples is not None and (copy["fresh"] or mode in ("auto", "replay")):
        return examples
    if mode == "replay":
        raise LsproxyError(
            f"The dataset {name!r} has no copy at {copy['path']}, and replay mode fetches nothing. "
            "Set LANGSMITH_API_KEY, run `pytest --lsproxy-mode=auto`, and commit that file."
        )
    try:
        fetched = _fetch(name, client)
    except LsproxyError as error:
        if examples is None:
            raise
        warnings.warn(pytest.PytestWarning(f"{error} Using {copy['path']}."), stacklevel=1)
        return examples
    examples = session.link.ask("chore.keep_dataset", name=name, examples=fetched)
    return examples or []


def _fetch(name: str, client: Any) -> list[dict[str, Any]]:
    if not importlib.util.find_spec("langsmith"):
        raise LsproxyError(f"Fetching the dataset {name!r} needs `pip install langsmith` here.")
    import langsmith
    from langsmith.utils import LangSmithError, LangSmithNotFoundError

    if client is None:
        with warnings.catch_warnings(action="ignore"):  # about a missing key, as said below
            client = langsmith.Client(auto_batch_tracing=False)
        if not client.api_key:
            raise LsproxyError(f"Set LANGSMITH_API_KEY to fetch the dataset {name!r}.")
    try:
        listed = {str(each.id): each for each in client.list_examples(dataset_name=name)}
    except LangSmithNotFoundError:
        raise LsproxyError(
            f"LangSmith has no dataset {name!r}. Check its name, and the key's workspace."
        ) from None
    except (LangSmithError, OSError, ValueError) as error:
        # The SDK's own message quotes a part of the key.
        raise LsproxyError(
            f"The dataset {name!r} could not be fetched ({type(error).__name__}). "
            "Check LANGSMITH_API_KEY, LANGSMITH_ENDPOINT and the network."
        ) from None
    examples = []
    for example in sorted(listed.values(), key=lambda each: (each.created_at, str(each.id))):
        metadata = dict(example.metadata or {})
        split = metadata.pop("dataset_split", None) or "base"
        examples.append(
            {
                "id": str(example.id),
                "inputs": example.inputs or {},
                "outputs": example.outputs,
                "metadata": metadata,
                "split": [split] if isinstance(split, str) else split,
            }
        )
    return examples
