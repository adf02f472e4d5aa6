"""The committed copy of a LangSmith dataset, which lets its tests run offline."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lsproxy.cassettes import names
from lsproxy.cassettes.redaction import Redactor
from lsproxy.cassettes.store import Store
from lsproxy.errors import LsproxyError
from lsproxy.providers.http import Body, Response

FOLDER = "@datasets"
_VERSION = 1
_FIELDS = {"id": str, "inputs": dict, "outputs": dict | None, "metadata": dict, "split": list}


def shown(store: Store, name: str) -> str:
    return store.shown(FOLDER, _stem(name))


def read(store: Store, name: str) -> list[Any] | None:
    try:
        data = json.loads(Path(store.path(FOLDER, _stem(name))).read_bytes())
        examples: list[Any] = data["examples"]
        fits = all(isinstance(each[k], kind) for each in examples for k, kind in _FIELDS.items())
        if fits and data["version"] == _VERSION:
            return examples
    except FileNotFoundError:
        return None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        pass
    raise LsproxyError(
        f"{shown(store, name)} is not a copy of a dataset that this lsproxy can read. "
        "Restore it from git, or delete it to fetch the dataset again."
    )


def write(store: Store, name: str, examples: list[Any], redactor: Redactor) -> list[Any]:
    """Returns what was kept, so that this run's tests see what a later run's will."""
    # Twice, as a credential field of one example may give away a secret in an earlier one.
    for _ in range(2):
        examples = [_redacted(example, redactor) for example in examples]
    if examples:  # a copy of an empty dataset would hide the examples that it gets next
        copy = {"version": _VERSION, "dataset": name, "examples": examples}
        text = json.dumps(copy, indent=2, ensure_ascii=False) + "\n"
        store.set_up()
        store.write_file(FOLDER, f"{_stem(name)}.json", text.encode(errors="backslashreplace"))
    return examples


def _redacted(example: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
    """As LangSmith's answer would be in a cassette, but with its id whatever `redact` matches."""
    answer = redactor.response(Response(200, {}, Body("json", example)))
    return {**answer.body.value, "id": example["id"]}


def _stem(name: str) -> str:
    return f"{names.folder_of('::' + quote(name, safe=' '))}.examples"
