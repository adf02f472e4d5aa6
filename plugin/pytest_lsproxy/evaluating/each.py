"""`ls.each`: one traced test for each case of a list, a file or a LangSmith dataset."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from lsproxy.errors import LsproxyError, printable
from pytest_lsproxy.evaluating import datasets, rows
from pytest_lsproxy.evaluating.cases import BadRow, Case, Columns, cases
from pytest_lsproxy.evaluating.collecting import require_session
from pytest_lsproxy.session import Session

Source = str | os.PathLike[str] | Iterable[Mapping[str, Any]]


def each(
    cases: Source | None = None,
    *,
    input_keys: Sequence[str] = (),
    output_keys: Sequence[str] = (),
    dataset: str | None = None,
    split: str | None = None,
    client: Any = None,
) -> pytest.MarkDecorator:
    """Runs the test once for each case. The test may take `inputs` and `reference_outputs`.

    `cases` is a list of dicts, or the path of a JSON, JSONL, YAML or CSV file, from the test's
    folder or the project's root. In a flat row, `output_keys` names the reference outputs and the
    rest are inputs; with `input_keys`, the rest are metadata.

    `dataset` names a LangSmith dataset instead, and `client` a `langsmith.Client` to read it with.
    `split` keeps only the cases of that split.
    """
    session = require_session("ls.each")
    caller = sys._getframe(1)
    file = Path(caller.f_code.co_filename).resolve()
    try:
        if (cases is None) == (dataset is None) or (dataset and (input_keys or output_keys)):
            raise LsproxyError("ls.each takes either cases and their keys, or `dataset=`.")
        if cases is None:
            found = datasets.cases(str(dataset), client, file, session)
        else:
            columns = Columns(_names(input_keys), _names(output_keys))
            found = _read(cases, columns, file.parent, session)
        found = _of_split(found, split)
    except LsproxyError as error:
        where = f"{session.settings.shown(file)}:{caller.f_lineno}"
        raise pytest.Collector.CollectError(printable(f"{error}\n(ls.each at {where})")) from None
    marker = pytest.mark.langsmith
    parameters = [pytest.param(id=case.id, marks=marker(**case.arguments)) for case in found]
    return pytest.mark.parametrize((), parameters)


def _names(keys: Sequence[str]) -> Sequence[str]:
    return [keys] if isinstance(keys, str) else keys or ()


def _read(source: Source, columns: Columns, folder: Path, session: Session) -> list[Case]:
    if isinstance(source, str | os.PathLike):
        path = _find(Path(source), folder, session.settings.root)
        try:
            return cases(rows.read(path, columns, session), columns, path.parent)
        except BadRow as error:
            raise LsproxyError(f"{session.settings.shown(path)}:{error.line}: {error}") from None
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        raise LsproxyError(
            "Write `@ls.each([...])` or `@ls.each(PATH)`: "
            f"the cases cannot be a {type(source).__name__}."
        )
    try:
        return cases(enumerate(source, 1), columns, folder)
    except BadRow as error:
        raise LsproxyError(f"Case {error.line}: {error}") from None


def _find(path: Path, folder: Path, root: Path) -> Path:
    if path.suffix.lower() not in rows.SUFFIXES:
        raise LsproxyError(
            f"{str(path)!r} is not a case file ({', '.join(rows.SUFFIXES)}). Save it as one of "
            "those or, for a LangSmith dataset, write `ls.each(dataset=NAME)`."
        )
    tried = dict.fromkeys((folder / path, root / path))
    if found := next(filter(os.path.exists, tried), None):
        return found
    raise LsproxyError(f"There is no case file at {' or '.join(map(str, tried))}.")


def _of_split(found: list[Case], split: str | None) -> list[Case]:
    """With no cases pytest would skip the test, and a run that checked nothing would be green."""
    if not found:
        raise LsproxyError("There are no cases. Add one, or skip the test.")
    if kept := [case for case in found if split in (None, *case.splits)]:
        return kept
    splits = ", ".join(sorted({name for case in found for name in case.splits}))
    raise LsproxyError(f"No case is in the split {split!r}. The splits are: {splits or 'none'}.")
